"""What the recorder itself costs: how many busy CPUs it keeps up with, and its own CPU time."""

import os
import subprocess
import time
from pathlib import Path

import many_cpus
from harness import as_json, run, shell
from inputs import MIXED
from timing import Table, shown

COPY_BYTES = 60 << 10
PLAY_MS = 3000
SECONDS = 30


def cost_on(cpus, frames, frame_bytes):
    """CPU microseconds a sample; or None if one was lost or cut short, or the pace was not held."""
    # Past 128 CPUs the default rings take shorter copies, as do an ordinary user's much sooner.
    options = ["--call-graph", f"dwarf,{COPY_BYTES}", *(["-m", "2M"] if cpus > 128 else [])]
    kernel, recording, messages = many_cpus.record(".", cpus, frames, frame_bytes, kept=1500,
                                                   play_ms=PLAY_MS, options=options)
    samples = as_json("pkinfo", stdin=recording)["samples"]
    kept_up = (not kernel["overflowed"] and samples == kernel["released"]
               and "came faster" not in messages and kernel["played_ns"] < 1.05e6 * PLAY_MS)
    return kernel["cpu_ns"] / 1000 / samples if kept_up else None


def keeping_up():
    """The CPUs are simulated: see many_cpus.py. Each trial begins with no rule or name known."""
    table = Table("Simulated busy CPUs at 999 Hz, with 60 KiB copies, on two cores", "Kept up with",
                  "CPU time a sample", "Ratio to 64", "Must", "Aim", "Reached")
    if os.geteuid():
        table.line("skipped: only root may lock such rings")
        return True
    many_cpus.build(".")
    for what, frames, frame_bytes, must in (("30 frames that fill the copy", 20, 2800, 1),
                                            ("110 frames that fill the copy", 100, 500, 1),
                                            ("A stack twice as long as the copy", 40, 2800, None)):
        most, cost = 0, None
        for cpus in 16, 32, 64, 128, 256:
            trial = cost_on(cpus, frames, frame_bytes) or cost_on(cpus, frames, frame_bytes)
            if not trial:
                break
            most, cost = cpus, trial
        table.judge(what, most, f"{cost:.1f} µs" if cost else "", ratio=most / 64, must=must,
                    aim=must and 2)
    return table.held


def own_seconds(command):
    """The CPU time of a process's threads, without its children's."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        # The clock that clock_getcpuclockid(3) would give.
        return time.clock_gettime(~process.pid << 3 | 2)


def own_time():
    table = Table(f"The recorder's own CPU time over {SECONDS} s of", "`pkrec`",
                  "`perf record -z --call-graph dwarf`", "Ratio", "Must", "Aim", "Reached")
    compiler = run("g++", "-print-prog-name=cc1plus").stdout.decode().strip()
    for what, workload in (
            ("xz on two threads", ["timeout", str(SECONDS), "xz", "-T2", "-c", *[compiler] * 50]),
            ("g++, Python and SQLite", [MIXED, str(SECONDS)])):
        ours = own_seconds(["pkrec", "-o", "own.pkd", "--", *workload])
        peer = own_seconds(["perf", "record", "-e", "cpu-clock", "-F", "999", "-z", "--call-graph",
                            "dwarf", "-o", "own.data", "--", *workload])
        assert as_json("pkinfo", "own.pkd")["samples"] and Path("own.data").stat().st_size
        table.judge(what, shown(ours), shown(peer), ratio=ours / peer, must=0.5, aim=0.3,
                    lower_is_better=True)
    shell("rm own.pkd own.data")
    return table.held
