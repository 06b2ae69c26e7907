"""Every command on inputs of many sizes and shapes, to find the worst gap. One run of each."""

import re
from pathlib import Path

from harness import BUILD, ROOT, run, shell, tool
from inputs import Unavailable, need
from timing import Table, peak_megabytes, run_once

# Synthetic: samples, processes, threads, CPUs, distinct stacks, depth.
SYNTHETIC = {
    "10k-processes": (10**6, 10000, 1, 2, 20000, 12),
    "1k-threads": (10**6, 1, 1000, 2, 20000, 12),
    "256-cpus": (10**6, 1, 256, 256, 20000, 12),
    "500-deep": (10**5, 1, 1, 2, 20000, 500),
    "1m-stacks": (2 * 10**6, 1, 1, 2, 10**6, 12),
}
REAL = ["small.pkd", "flat.pkd", "flat.data", "flat-10.pkd", "stacks.pkd", "stacks.data",
        "processes.data", "lbr.pkd"]
COMMANDS = [
    "pkinfo {}", "pkinfo --check {}", "./read-example {}",
    "pkreport {}", "cat {} | pkreport", "pkreport --format json {}", "pkreport --format csv {}",
    "pkreport --children {}", "pkreport --tree {}", "pkreport --sort pid,tid,cpu,symbol {}",
    "pkreport --sort srcline {}", "pkreport --time 10%/5 {}", "pkreport --symbol malloc {}",
    "pkdiff {} {}", "pkdiff --children {} {}", "pkblocks {}",
    "pkread {}", "pkfilter --time 0%-50% {}", "pkfilter --comm cc1plus,synthetic {}",
    "pkmerge {} {}", "pksym --strip {}",
    "pkscript {}", "pkscript --format jsonl {}", "pkflame {}", "pkflame --format svg {}",
    *[f"pkexport --format {name} {{}}"
      for name in ("folded", "pprof", "firefox", "perfetto", "perf", "csv")],
]


def cell(command, name):
    if command.startswith("./read-example"):
        if not name.endswith(".pkd"):
            return ""
        command = "cat {} | ./read-example"
    line = command.replace("{}", name)
    try:
        return f"{run_once(line) * 1000:.0f} / {peak_megabytes(line):.0f}"
    except ChildProcessError:
        return "refused"


def inputs():
    for name in REAL:
        try:
            yield need(name)
        except Unavailable as reason:
            print(f"{name} is skipped: {reason}")
    for name, numbers in SYNTHETIC.items():
        Path(f"{name}.pkd").write_bytes(run(tool("shape"), *numbers).stdout)
        yield f"{name}.pkd"


def measure(only=""):
    shell(f"cc -O2 -I{ROOT}/format {ROOT}/spec/examples/read.c {BUILD}/lib/libpkd.a -lzstd "
          "-o read-example")
    names = list(inputs())
    table = Table("Milliseconds / peak MB", *names)
    for command in COMMANDS:
        if re.search(only, command):
            table.line(f"`{command.replace(' {}', '')}`", *(cell(command, name) for name in names))
    return True
