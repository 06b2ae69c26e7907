"""What no implementation could avoid, measured beside each row."""

import collections
import lzma
import math
import re

from harness import as_json, run, shell
from timing import medians

DECOMPRESSORS = ("libzstd", "libdeflate")
PROFILED_RUNS = 5


def compression_seconds(pipeline):
    """A run's CPU time in the compression libraries, as pkrec sees it."""
    shell(f"pkrec -F 5000 --call-graph none --repeat {PROFILED_RUNS} -o floor.pkd -- "
          f"sh -c '{pipeline} >/dev/null'", timeout=600)
    rows = as_json("pkreport", "--sort", "dso", "floor.pkd")["rows"]
    return sum(row["self"] for row in rows
               if (row["dso"] or "").startswith(DECOMPRESSORS)) / PROFILED_RUNS / 1e9


def time_floor(pipeline):
    """Seconds to start a process, read the inputs, decompress, and make the output's bytes."""
    if pipeline.startswith("pkrec"):
        return medians("true")[0]
    names = re.findall(r"[\w-]+\.(?:pkd|data|dat)\b", pipeline)
    written = int(shell(f"{pipeline} | wc -c", timeout=600).stdout)
    reading, writing, starting = medians(f"cat {' '.join(names)}", f"head -c {written} /dev/zero",
                                         "true")
    from_pkd = all(name.endswith(".pkd") for name in names)
    return (reading + max(writing - starting, 0)
            + (compression_seconds(pipeline) if from_pkd else 0))


def entropy_bytes(counts):
    total = sum(counts.values())
    return -sum(count * math.log2(count / total) for count in counts.values()) / 8


def gaps_of(name):
    """How often each time between two samples of a CPU occurs."""
    gaps, last_ns = collections.Counter(), {}
    for line in run("pkscript", "-G", "-F", "cpu,time", "--ns", name).stdout.splitlines():
        cpu, time = line.split()
        time_ns = int(time.rstrip(b":").replace(b".", b""))
        gaps[time_ns - last_ns.get(cpu, time_ns)] += 1
        last_ns[cpu] = time_ns
    return gaps


def size_floor(name):
    """Bytes a sample: the entropy of its stack and of its time, and its share of the names in xz.

    What the stacks are made of counts for nothing, so no encoding can reach this.
    """
    listing = run("pkscript", "-F", "ip,sym,symoff", name).stdout
    listing = re.sub(rb"(?m)^[ \t]*[0-9a-f]+ ", b"", listing).strip()
    stacks = collections.Counter(re.split(rb"\n\n+" if b"\n\n" in listing else b"\n", listing))
    names = {frame.rpartition(b"+")[0] for stack in stacks for frame in stack.splitlines()}
    return (entropy_bytes(stacks) + entropy_bytes(gaps_of(name))
            + len(lzma.compress(b"\n".join(sorted(names))))) / sum(stacks.values())
