"""The benchmark's inputs, made on first use in the current folder."""

import functools
import os
import shutil
import struct
from pathlib import Path

import stand_in
from harness import CORPUS, run, shell, tool
from perf_data import split_records

MIXED = Path(__file__).resolve().parent / "workloads" / "mixed"
JOBS = MIXED.parent / "jobs"
# Each name's prefix. The second set has other programs, rates, depths and many more processes.
SETS = "", "jobs-"
RECORD = "perf record -q -e cpu-clock --sample-cpu"
RECIPES = {
    "flat.data": f"{RECORD} -F 20000 -o $OUT {MIXED} 28",
    "base.data": f"{RECORD} -F 20000 -o $OUT {MIXED} 28",
    "flat-z.data": f"{RECORD} -F 20000 -z -o $OUT {MIXED} 28",
    "stacks.data": f"{RECORD} -F 20000 -g -o $OUT {MIXED} 28",
    "dwarf.data": f"{RECORD} -F 1000 --call-graph dwarf -o $OUT {MIXED} 10",
    "dwarf-z.data": f"{RECORD} -F 1000 --call-graph dwarf -z -o $OUT {MIXED} 9",
    "jobs-flat.data": f"{RECORD} -F 8000 -o $OUT {JOBS} 30",
    "jobs-base.data": f"{RECORD} -F 8000 -o $OUT {JOBS} 30",
    "jobs-flat-z.data": f"{RECORD} -F 8000 -z -o $OUT {JOBS} 30",
    "jobs-stacks.data": f"{RECORD} -F 8000 -g -o $OUT {JOBS} 30",
    "jobs-dwarf.data": f"{RECORD} -F 500 --call-graph dwarf,16384 -o $OUT {JOBS} 20",
    "whole-stacks.pkd": f"pkrec -o $OUT -- {MIXED} 9",
    "processes.data": f"{RECORD} -F 20000 -g -o $OUT sh -c 'seq 10000 | xargs -P2 -n1 true'",
    "sched.data": "unshare -m perf sched record -q -m 16M -o $OUT -- "
                  "perf bench sched pipe -l 62000",
    "switches.pkd": "pkrec --sched -o $OUT -- perf bench sched pipe -l 270000 > /dev/null",
    "small.data": f"{RECORD} -F 300 -o $OUT /usr/bin/python3 {MIXED.parent}/objects.py",
}
SAMPLE, FINISHED_ROUND = 9, 68


class Unavailable(Exception):
    """Why a row cannot be measured here."""


def from_corpus(name):
    if CORPUS is None:
        raise Unavailable("PK_CORPUS is not set")
    return (CORPUS / name).read_bytes()


def repeat_samples(recording, times, keeps_rounds=False):
    """A perf.data whose samples come again and again, later each time. For timing only."""
    data_at, data_size = struct.unpack_from("<QQ", recording, 40)
    data = recording[data_at:data_at + data_size]
    kept = {SAMPLE, FINISHED_ROUND} if keeps_rounds else {SAMPLE}
    records = [record for kind, record in split_records(data) if kind in kept]
    # A sample begins with its header, address, and pid and tid; its time follows.
    stamps = [int.from_bytes(record[24:32], "little") for record in records]
    span = max(stamps) - min(filter(None, stamps)) + 1
    lasting = b"".join(record for kind, record in split_records(data) if kind != 4)  # no exit
    data = lasting + b"".join(
        b"".join(record[:24] + struct.pack("<Q", stamp + turn * span) + record[32:]
                 if stamp else record for record, stamp in zip(records, stamps))
        + struct.pack("<IHH", FINISHED_ROUND, 0, 8) for turn in range(1, times))
    features = bytearray(recording[data_at + data_size:])
    for index in range(int.from_bytes(recording[72:104], "little").bit_count()):
        offset, = struct.unpack_from("<Q", features, 16 * index)
        struct.pack_into("<Q", features, 16 * index, offset + len(data) - data_size)
    return recording[:48] + struct.pack("<Q", len(data)) + recording[56:data_at] + data + features


def repeat_pages(trace, times, cpus=6, page_size=4096):
    """A version 6 trace.dat whose pages come again and again, later each time."""
    table_at = trace.index(b"flyrecord\0") + 10
    places = list(struct.iter_unpack("<QQ", trace[table_at:table_at + 16 * cpus]))
    head, body = bytearray(trace[:places[0][0]]), bytearray()
    for cpu, (offset, size) in enumerate(places):
        struct.pack_into("<QQ", head, table_at + 16 * cpu, len(head) + len(body), size * times)
        for turn in range(times):
            for page in range(offset, offset + size, page_size):
                stamp, = struct.unpack_from("<Q", trace, page)
                body += struct.pack("<Q", stamp + turn * 10**9) + trace[page + 8:page + page_size]
    return head + body


def make_branches(build, times):
    data = repeat_samples(from_corpus(f"lbr/propeller-{build}.data"), times)
    stand_in.assemble(build, "symfs")
    return data


def record_calls():
    if os.geteuid():
        raise Unavailable("tracepoints need root")
    return run("unshare", "-m", "perf", "record", "-q", "-m", "8M", "-e", "raw_syscalls:*", "-o",
               "-", "--", "find", "/usr/share", "-size", "+9G", timeout=600).stdout


MAKERS = {
    "calls.data": record_calls,
    "calls-text.data": lambda: run("pktrace", need("calls.data")).stdout,
    "lbr.data": lambda: make_branches("new", 24),
    "jobs-lbr.data": lambda: make_branches("old", 12),
    "events.dat": lambda: repeat_pages(from_corpus("tracedat/lisa-arm64-sched_load.v6.dat"), 269),
    "events-10.dat": lambda: repeat_pages(from_corpus("tracedat/lisa-arm64-sched_load.v6.dat"),
                                          2690),
    "flat-10.data": lambda: repeat_samples(Path(need("flat.data")).read_bytes(), 10, True),
    "stacks-10.data": lambda: repeat_samples(Path(need("stacks.data")).read_bytes(), 10, True),
}


@functools.cache
def need(name):
    """Recordings are kept between benchmarks; a .pkd is converted afresh by the build at hand."""
    path = Path(name)
    if name in RECIPES or name in MAKERS:
        if not path.exists():
            if name in MAKERS:
                Path("draft").write_bytes(MAKERS[name]())
            else:
                shell(f"OUT=draft; {RECIPES[name]}", timeout=600)
            shutil.move("draft", path)
    elif name == "flat-100.pkd":
        shell(f"{tool('repeat')} {need('flat-10.pkd')} 10 > {name}", timeout=600)
    else:
        source = path.with_suffix(".dat" if name.startswith("events") else ".data")
        where = ["--symfs", "symfs"] if name.endswith("lbr.pkd") else []
        run("pkread", need(str(source)), *where, "-o", path, timeout=600)
    return name
