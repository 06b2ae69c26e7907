"""What recording costs the workload, how many trace events it takes, and how true a replay runs."""

import platform
import statistics
import subprocess
from pathlib import Path

from harness import as_json, compile_workload, shell
from inputs import need
from timing import Table, medians, shown

ROUNDS = 9
SYSTEM_CALLS = 3_000_000


def own_seconds(command):
    """The wall time that the workload measured for its own work."""
    subprocess.run(command, shell=True, check=True, capture_output=True)
    return float(Path("elapsed.txt").read_text())


def slowdown(table):
    work = f"./{compile_workload(Path(__file__).parent / 'workloads/timed.c', 'timed')} compute"
    for rate, mode, theirs in ((1000, "dwarf", "dwarf,32768"), (4000, "dwarf", "dwarf,32768"),
                               (4000, "fp", "fp")):
        commands = [work, f"pkrec -F {rate} --call-graph {mode} -o cost.out -- {work}",
                    f"perf record -e cpu-clock -F {rate} --call-graph {theirs} -o cost.out {work}"]
        turns = [[own_seconds(command) for command in commands] for _ in range(ROUNDS)]
        bare, ours, peer = map(statistics.median, zip(*turns))
        # A hundredth is within this measurement's noise.
        table.judge(f"Slowdown at {rate} Hz, `--call-graph {mode}`", f"{ours / bare - 1:+.1%}",
                    f"{peer / bare - 1:+.1%}", ratio=ours / peer, must=1.01, lower_is_better=True)


def software_branches(table):
    """The slowdown is the whole of pkrec's, with its samples and stacks."""
    work = "./timed compute"
    turns = []
    for _ in range(ROUNDS):
        bare = own_seconds(work)
        ours = own_seconds(f"pkrec -b --branch-source software -o cost.out -- {work}")
        turns.append((bare, ours, as_json("pkinfo", "cost.out")["branches"] / ours))
    bare, ours, rate = map(statistics.median, zip(*turns))
    table.judge("Software branch records a second", f"{rate:,.0f}", "", ratio=rate / 50_000, must=1,
                aim=2.6)
    table.judge("Slowdown with them", f"{ours / bare - 1:+.1%}", "", ratio=ours / bare, must=1.05,
                aim=1.03, lower_is_better=True)


def event_rate(command):
    """Events a second of the workload's time, and how many were lost."""
    seconds = own_seconds(f"{command} -- ./timed calls {SYSTEM_CALLS}")
    summary = as_json("pkinfo", "events.out")
    return (summary["samples"] + summary["trace_records"]) / seconds, summary["lost"]


def trace_events(table):
    commands = ("pkrec -e none --ftrace-event 'raw_syscalls:*' -o events.out",
                "unshare -m perf record -e 'raw_syscalls:*' -o events.out")
    turns = [[event_rate(command) for command in commands] for _ in range(5)]
    rates = [statistics.median(rate for rate, _ in side) for side in zip(*turns)]
    lost = [sum(count for _, count in side) for side in zip(*turns)]
    table.judge("Trace events a second",
                *(f"{rate / 1e6:.2f} M, {count} lost" for rate, count in zip(rates, lost)),
                ratio=0 if lost[0] else rates[0] / rates[1], must=1.5, aim=2)


def replay(table):
    summary = as_json("pkinfo", need("small.pkd"))
    span = (summary["last_ns"] - summary["first_ns"]) / 1e9
    seconds, = medians("pkreplay small.pkd")
    table.judge("A paced replay, and the recording's span", shown(seconds), shown(span),
                ratio=max(seconds / span, span / seconds), must=1.05, lower_is_better=True)


def measure():
    table = Table("What", "Ours", "Peer", "Ratio", "Must", "Aim", "Reached")
    slowdown(table)
    if platform.machine() == "x86_64":
        software_branches(table)
    if shell("pkrec -e none --ftrace-event 'raw_syscalls:*' -- true", status=None).returncode:
        table.line("Trace events a second", "skipped: this user cannot trace")
    else:
        trace_events(table)
    replay(table)
    return table.held
