"""What it costs to record all day with `pkrec -a -F 99 | pkkeep`, and to look at the last 30 s."""

import os
import shutil
import statistics
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from harness import as_json, run, shell
from memory import building, may_record_machine
from synthetic import Recording
from timing import Table, medians, shown

ALWAYS_ON = "`pkrec -a -F 99 | pkkeep`"
SECOND = 10**9


class Usage(NamedTuple):
    """Of both processes together."""
    time_s: float
    cpu_s: float
    megabytes: float
    descriptors: int
    kept_bytes: int


def sizes_of(paths):
    for path in paths:
        with suppress(FileNotFoundError):
            yield path, path.stat().st_size


def usage_of(stages, folder):
    """Memory is what is resident, and the copies of programs that pkrec keeps in memory files."""
    ticks = size = descriptors = 0
    for process in (Path(f"/proc/{stage.pid}") for stage in stages):
        fields = (process / "stat").read_text().rpartition(")")[2].split()
        ticks += int(fields[11]) + int(fields[12])
        size += int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        files = {}
        for path in (process / "fd").iterdir():
            descriptors += 1
            with suppress(FileNotFoundError):
                if os.readlink(path).startswith("/memfd:"):
                    status = path.stat()
                    files[status.st_ino] = status.st_blocks * 512
        size += sum(files.values())
    kept = {path.name[:10]: size for path, size in sizes_of(sorted(folder.iterdir()))}
    return Usage(time.monotonic(), ticks / os.sysconf("SC_CLK_TCK"), size / 1e6, descriptors,
                 sum(kept.values()))


def watch(folder, seconds):
    """Records into a new folder, and returns the usage of each second."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with (subprocess.Popen(["pkrec", "-a", "-F", "99"], stdout=subprocess.PIPE) as recorder,
          subprocess.Popen(["pkkeep", folder], stdin=recorder.stdout) as keeper):
        try:
            end, usages = time.monotonic() + seconds, []
            while time.monotonic() < end:
                time.sleep(1)
                usages.append(usage_of((recorder, keeper), folder))
            return usages
        finally:
            recorder.terminate()


def cpu_percent(usages):
    first, last = usages[0], usages[-1]
    return 100 * (last.cpu_s - first.cpu_s) / (last.time_s - first.time_s) / os.cpu_count()


@contextmanager
def every_cpu_busy():
    with ExitStack() as stack:
        for _ in range(os.cpu_count()):
            noise = stack.enter_context(open("/dev/urandom", "rb"))
            worker = stack.enter_context(
                subprocess.Popen(["xz", "-T1", "-1"], stdin=noise, stdout=subprocess.DEVNULL))
            stack.callback(worker.kill)
        yield


def make_day(latest, day):
    """A real recording after a synthetic day. Its files are small, as only their names are read."""
    start_ns = as_json("pkinfo", latest)["first_unix_ns"] - 86400 * SECOND
    earlier = Recording(wall_ns=start_ns, start_ns=SECOND)
    for minute in range(1440):
        earlier.sample("f", time_ns=(1 + 60 * minute) * SECOND)
    shutil.rmtree(day, ignore_errors=True)
    for source in (earlier.write("earlier.pkd"), latest):
        run("pkkeep", day, source, "--max-size", "1G")


def judge_last_seconds(table, latest):
    make_day(latest, "day")
    shell("rm -rf only; pkfilter --time -30s, day | pkkeep only")
    ours, alone = medians("pkreport --time -30s, day", "pkreport only", runs=51)
    table.judge(f"`pkreport --time -30s,` on {len(os.listdir('day'))} files",
                shown(ours), f"twice {shown(alone)}, on a folder with only those",
                ratio=ours / alone, must=2, lower_is_better=True)


def measure():
    """The first seconds, which read the kernel's symbols, count for memory alone."""
    table = Table("What", "Measured", "Limit", "Ratio", "At most", "Aim", "Reached")
    if not may_record_machine(table):
        return True
    with every_cpu_busy():
        usages = watch(Path("busy"), 75)
    percent, peak = cpu_percent(usages[5:]), max(usage.megabytes for usage in usages)
    table.judge(f"{ALWAYS_ON}, every CPU busy: CPU time", f"{percent:.2f}%", "0.5%",
                ratio=percent / 0.5, must=1, aim=0.5, lower_is_better=True)
    table.judge("The same: memory", f"{peak:.0f} MB", "100 MB", ratio=peak / 100, must=1, aim=0.6,
                lower_is_better=True)
    judge_last_seconds(table, "busy")
    return table.held


def judge_lasting(table, seconds):
    """Compares the time around a sixth of the run with its end: minutes 3 to 7 and 26 to 30."""
    usages = watch(Path("lasting"), seconds)
    count = len(usages)
    early, late = usages[count * 3 // 30:count * 7 // 30], usages[count * 26 // 30:]

    def median(part, field):
        return statistics.median(getattr(usage, field) for usage in part)

    def rate(part):
        minutes = (part[-1].time_s - part[0].time_s) / 60
        return (part[-1].kept_bytes - part[0].kept_bytes) / 1e6 / minutes

    # A shorter run has not yet filled a file, nor met all that it will.
    must = 1.1 if seconds >= 1800 else None
    for what, form, before, after, limit in (
            ("Memory, MB", ".0f", median(early, "megabytes"), median(late, "megabytes"), must),
            ("Descriptors", ".0f", median(early, "descriptors"), median(late, "descriptors"), None),
            ("Kept, MB a minute", ".2f", rate(early), rate(late), None)):
        table.judge(what, f"{before:{form}}", f"{after:{form}}", ratio=after / before, must=limit,
                    lower_is_better=True)
    summary = as_json("pkinfo", "--check", "lasting")
    table.held &= summary["complete"] and not summary["lost"]
    print(f"\n{summary['samples']} samples, {summary['lost']} lost; {cpu_percent(usages):.2f}% of "
          f"the CPU; at most {max(usage.megabytes for usage in usages):.0f} MB")


def lasting():
    """PK_LASTING_SECONDS is the run's length. From 1800 on, its memory must be flat."""
    seconds = int(os.environ.get("PK_LASTING_SECONDS", 60))
    table = Table(f"{ALWAYS_ON} for {seconds} s of builds", "After a sixth", "At the end", "Ratio",
                  "At most", "", "Reached")
    if may_record_machine(table):
        with building():
            judge_lasting(table, seconds)
    return table.held
