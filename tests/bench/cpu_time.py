"""Whether brief tasks get all of their CPU time and their true shares, and at what cost.

The total is held against getrusage. Threads' shares are known by construction. For the other
workloads root's truth is `perf record -a` around it, and an ordinary user's is root's user-mode
samples.
"""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import BUILD, ROOT, as_json, compile_workload, run, samples
from live_recording import AS_NOBODY, functions, period_under
from timing import Table

PHASES = ("parse", "lookup", "render")
TOLERANCE = 5


def workloads():
    """Each has a name, a command, the rounds to time it for, and its phases' lengths or None."""
    for count, lengths in ((10000, (34, 66, 100)), (1500, (800, 400, 800))):
        yield (f"Threads of {sum(lengths) / 1000:g} ms", ["./brief", "threads", count, *lengths],
               3, lengths)
    yield "A shell loop", ["sh", "-c", "for i in $(seq 10000); do /bin/true; done"], 3, None
    yield ("`find -exec`", ["find", "tree", "-name", "*.[ch]", "-exec", "grep", "-q", "xyzzy", "{}",
                            ";", "-o", "-name", "*.[ch]", "-exec", "wc", "{}", ";"], 3, None)
    yield ("A parallel build", ["sh", "-c", "make -s -B -C tree -j$(nproc) CFLAGS=-O0 "
                                "BUILD=build/$(id -u) build/$(id -u)/libpk-internal.a"], 1, None)


def timed(recorder, command, output="/dev/null"):
    """Seconds until the workload's end, which leaves out the recorder's, and getrusage's ns."""
    Path("usage").unlink(missing_ok=True)
    with open(output, "wb") as out:
        start = time.time()
        subprocess.run([str(word) for word in (*recorder, "./brief", "usage", "usage", *command)],
                       stdout=out, stderr=subprocess.DEVNULL, check=True,
                       env={"PATH": "/usr/bin:/bin"})
    return Path("usage").stat().st_mtime - start, int(Path("usage").read_text())


def in_percent(costs):
    return Counter({name: 100 * ns / sum(costs.values()) for name, ns in costs.items()})


def function_shares(path, *options, user_mode=False):
    costs = Counter()
    for row in as_json("pkreport", "--no-inline", "--sort", "dso,symbol", *options, path)["rows"]:
        in_kernel = "kernel" in (row["dso"] or "")
        if row["dso"] != "[unsampled]" and not (user_mode and in_kernel):
            costs[row["dso"], row["symbol"]] += row["self"]
    return in_percent(costs)


def true_shares(user, command, lengths):
    if lengths:
        return in_percent(dict(zip(PHASES, lengths)))
    if user == "user":
        return function_shares("root.pkd", user_mode=True)
    # The same run, since the events that each task inherits are themselves a few points of it.
    timed([shutil.which("perf"), "record", "-q", "-N", "--no-bpf-event", "-a", "-e", "cpu-clock",
           "-F", 1499, "-o", "truth.data", "--", "./pkrec", "--"], command, "root.pkd")
    names = {row["comm"] for row in as_json("pkreport", "--sort", "comm", "root.pkd")["rows"]}
    return function_shares("truth.data", "--comm", ",".join(names - {None, "pkrec"}))


def judge(table, user, name, command, rounds, lengths):
    prefix = AS_NOBODY if user == "user" else []
    turns = [(timed(prefix, command), timed([*prefix, "./pkrec", "--"], command, f"{user}.pkd"))
             for _ in range(rounds)]
    slowdown = statistics.median(ours[0] / bare[0] for bare, ours in turns) - 1
    found = samples(f"{user}.pkd")
    total_ns = sum(sample["period"] for sample in found)
    total = 100 * total_ns / turns[-1][1][1]
    unsampled = 100 * sum(sample["period"] for sample in found
                          if functions(sample) == ["[unsampled]"]) / total_ns
    truth = true_shares(user, command, lengths)
    shares = (in_percent({phase: period_under(found, phase) for phase in PHASES}) if lengths
              else function_shares(f"{user}.pkd"))
    error = max(abs(shares[key] - truth[key]) for key in {*shares, *truth})
    held = max(abs(total - 100), error, unsampled if user == "root" else 0) < TOLERANCE
    table.held &= held
    table.line(name, user, f"{total:.1f}%", f"{unsampled:.1f}%", f"{error:.1f}", f"{slowdown:+.0%}",
               "yes" if held else "MISSED")


def measure(only=""):
    table = Table("Workload", "As", "Total, of getrusage's", "Unsampled",
                  "Largest error of a share, in points", "Slowdown", f"Within {TOLERANCE}")
    if os.geteuid():
        table.line("Brief tasks", "skipped: needs root")
        return True
    home = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        shutil.copytree(ROOT, "tree", ignore=shutil.ignore_patterns("build", ".git", "node"))
        shutil.copy(BUILD / "bin" / "pkrec", ".")
        compile_workload("brief.c", "brief")
        Path("tree/build").mkdir()
        run("chmod", "-R", "a+rwX", ".")
        for workload in workloads():
            for user in ("root", "user") if only in workload[0] else ():
                judge(table, user, *workload)
        os.chdir(home)
    return table.held
