"""Each reporter on one core and on two, and the dearest ones beside a report with callers."""

import os
import re
from pathlib import Path

from harness import as_json, run, shell, tool
from inputs import SETS, Unavailable, need
from timing import Table, medians, peak_megabytes, shown

# The input, and how many times over it makes a file of many segments.
SHARED = [
    ("pkreport", "flat", 10), ("pkreport --sort comm,srcline", "flat", 10),
    ("pkreport --children", "stacks", 2), ("pkreport --children", "whole-stacks", 40),
    ("pkscript", "flat", 3), ("pktrace", "events", 0), ("pkblocks --total-cycles", "lbr", 10),
    ("pkflame", "stacks", 2), ("pkfilter --cpu 0", "flat", 10),
    ("pkexport --format folded", "stacks", 2), ("pkexport --format pprof", "stacks", 2),
]


def repeated(name, times):
    if not times:
        return need(f"{name}.pkd")
    shell(f"{tool('repeat')} {need(f'{name}.pkd')} {times} > {name}-again.pkd", timeout=600)
    return f"{name}-again.pkd"


def two_cores(only=""):
    table = Table("Work", "On one core", "On two", "Ratio", "Must", "Aim", "Reached")
    first, *others = sorted(os.sched_getaffinity(0))
    for command, name, times in SHARED:
        if not re.search(only, command):
            continue
        try:
            if not others:
                raise Unavailable("there is one CPU")
            line = f"{command} {repeated(name, times)}"
        except Unavailable as reason:
            table.line(f"`{command}`", f"skipped: {reason}")
            continue
        seconds = medians(f"taskset -c {first} {line}", f"taskset -c {first},{others[0]} {line}")
        table.judge(f"`{command}` on {name}" + (f" × {times}" if times else ""),
                    *map(shown, seconds), ratio=seconds[0] / seconds[1], must=1.6, aim=1.9)
    return table.held


def dearest():
    table = Table("Work", "Takes", "`pkreport --children` on one", "Ratio", "At most", "Aim",
                  "Reached")
    for prefix in SETS:
        stacks, other = need(f"{prefix}stacks.pkd"), need(f"{prefix}flat.pkd")
        for cpu in 0, 1:
            run("pkfilter", "--cpu", cpu, stacks, "-o", f"{prefix}cpu{cpu}.pkd", timeout=600)
        busiest = as_json("pkreport", "--sort", "comm", stacks)["rows"][0]["comm"]
        run("pkfilter", "--comm", busiest, stacks, "-o", f"{prefix}comm.pkd", timeout=600)
        # Different runs are only copied, while the parts of one are joined record by record. A part
        # that was selected by name has its own ids, so the definitions are then made anew too.
        lines = (f"pkexport --format pprof {stacks}", f"pkmerge {stacks} {other}",
                 f"pkmerge {prefix}cpu0.pkd {prefix}cpu1.pkd",
                 f"pkmerge {prefix}cpu0.pkd {prefix}comm.pkd")
        report, *seconds = medians(f"pkreport --children {stacks}", *lines)
        for line, taken in zip(lines, seconds):
            table.judge(f"`{line}`", shown(taken), shown(report),
                        ratio=taken / report, must=2.5, aim=1.5, lower_is_better=True)
    Path("rows.pkd").write_bytes(run(tool("shape"), 10**6, 1, 1000, 2, 20000, 12).stdout)
    line = "pkreport --sort pid,tid,cpu,symbol rows.pkd"
    table.line(f"`{line}`, 940,000 rows",
               f"{shown(*medians(line))}, {peak_megabytes(line):.0f} MB", *[""] * 5)
    return table.held
