"""Recordings and expected figures that the tests of pkflame and pkexport share."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import as_json, compile_workload, need_sampling, run
from synthetic import CONTINUED, NO_CPU, RUNNABLE, Frame, Recording

MS = 10**6

# Each name, and how it reads where control characters and stray bytes are written as \xNN.
HOSTILE = {
    "</script><script>throw 1</script>": "</script><script>throw 1</script>",
    "<!--<script>": "<!--<script>",
    "<img src=x onerror='throw 1'>&amp;]]>": "<img src=x onerror='throw 1'>&amp;]]>",
    "a;b": "a;b",
    "=1+1": "=1+1",
    'say "a,b" 12': 'say "a,b" 12',
    "two\nlines": "two\\x0alines",
    "\x1b[31mred": "\\x1b[31mred",
    "caf\udce9": "caf\\xe9",
    "caf\udce8": "caf\\xe8",
    "函数": "函数",
}


def in_json(name):
    """A name as JSON carries it: control characters stay, and stray bytes become \\xNN."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def hostile_recording(path):
    """The Nth name is the function, file, object and thread of one sample of N milliseconds."""
    recording = Recording(host="</script>\n", facts=[("command", "</title><script>throw 1")])
    for number, name in enumerate(HOSTILE, 1):
        dso = "/bin/" + name.replace("/", "")
        recording.sample([Frame(name, dso=dso, file=name, line=number), "main"],
                         period=number * MS, pid=number, comm=name)
    return recording.write(path)


def known_recording(path):
    """A second of thread 100, half in parse and half in draw, beside 250 ms of thread 101 in
    wait_for, all of which is in the inlined function spin; and page faults in draw."""
    parse = Frame("parse", file="parse.c", line=10, build_id="ab12cd34")
    draw = Frame("draw", dso="/lib/libdraw.so", file="draw.c", line=20, build_id="0badf00d")
    spin = Frame("wait_for", file="wait.c", line=30, inlined=(("spin", "spin.h", 3),),
                 build_id="ab12cd34")
    main = Frame("main", file="main.c", line=5, build_id="ab12cd34")
    recording = Recording(events=("cpu-clock", "page-faults"), facts=[("command", "./app 1")])
    for tick in range(1000):
        time_ns = 10**9 + tick * MS + 1
        recording.sample([parse if tick < 500 else draw, main], time_ns=time_ns)
        if tick % 4 == 0:
            recording.sample([spin, main], time_ns=time_ns, tid=101, comm="worker", cpu=1)
        if tick % 100 == 0:
            recording.sample([draw, main], period=7, time_ns=time_ns, event="page-faults")
        if tick == 600:
            recording.end_segment()
    return recording.write(path)


GRAPH_TRACE = """\
# tracer: function_graph
#
#     TIME        CPU  TASK/PID         DURATION                  FUNCTION CALLS
#      |          |     |    |           |   |                     |   |   |   |
  100.000000 |   0)     cat-7      |               |  vfs_read() {
  100.000000 |   0)     cat-7      |               |    rw_verify_area() {
  100.000000 |   0)     cat-7      |   2.000 us    |      security_check();
  100.000003 |   0)     cat-7      |   3.000 us    |    }
  100.000003 |   0)     cat-7      |   5.000 us    |    copy_page();
  100.000010 |   0)     cat-7      | + 10.000 us   |  }
"""


def waiting_recording(path):
    """Thread 100 sleeps from +1 s to +4 s, in pieces. 101 waits 30 ms for a CPU each tenth."""
    recording = Recording(events=("off-cpu",), facts=[("wait_piece_ns", str(1000 * MS))])
    for end_ms in range(100, 5001, 100):
        time_ns = 10**9 + end_ms * MS
        recording.sample(["burn", "main"], period=30 * MS + 1, time_ns=time_ns - 7, tid=101,
                         flags=RUNNABLE)
        if end_ms in (2000, 3000, 4000):
            recording.sample(["stall", "main"], period=1000 * MS, time_ns=time_ns,
                             flags=CONTINUED * (end_ms > 2000))
    return recording.write(path)


def unsampled_recording(path):
    """60 samples of 1 ms in make. Unsampled are 10 ms of it, and of tasks that share a name, and so
    have no ids, 30 ms of cc1 and 20 of as."""
    recording = Recording()
    recording.sideband("comm", comm="make")
    for _ in range(2):
        for _ in range(30):
            recording.sample(["parse", "main"], comm="make")
        for pid, comm, ms in (100, "make", 5), (-1, "cc1", 15), (-1, "as", 10):
            recording.unsampled(ms * MS, pid=pid, comm=comm, cpu=NO_CPU)
    return recording.write(path)


UNSAMPLED_PERIODS = {"parse": 60 * MS, "[unsampled] make": 10 * MS, "[unsampled] cc1": 30 * MS,
                     "[unsampled] as": 20 * MS}


def real_recording(folder, *options):
    """Records tests/workloads/three_parts.c."""
    need_sampling()
    program = compile_workload("three_parts.c", folder / "three_parts")
    run("pkrec", *options, "-o", folder / "run.pkd", "--", program, 100)
    return folder / "run.pkd"


def report(*argv, field="self", **options):
    """pkreport's figure for each function, under the name that a stack's frame has."""
    figures = Counter()
    for row in as_json("pkreport", *argv, **options)["rows"]:
        dso = row["dso"] or "unknown"
        figures[row["symbol"] or (dso if dso.startswith("[") else f"[{dso}]")] += row[field]
    return +figures


def need(program):
    path = shutil.which(program)
    if not path:
        pytest.skip(f"{program} is not installed")
    return path


def scheduling_trace(path):
    """Times are in ms from 5 s. On CPU 1, tick (7) runs from 0, waits in D from 1, is woken at 4 by
    disk (9), and runs from 14. In between, benign (8) comes, and a culprit (6) leaves that nothing
    shows to have come. Then tick fails to open a file, in a region."""
    def switch(previous, state, following):
        return ("sched_switch: prev_comm={} prev_pid={} prev_prio=120 ".format(*previous)
                + "prev_state={} ==> next_comm={} next_pid={} next_prio=120".format(state,
                                                                                    *following))
    idle, tick, benign, culprit = ("swapper/1", 0), ("tick", 7), ("benign", 8), ("culprit", 6)
    lines = [(0, 1, idle, switch(idle, "R", tick)), (1, 1, tick, switch(tick, "D", benign)),
             (4, 0, ("disk", 9), "sched_waking: comm=tick pid=7 prio=120 target_cpu=001"),
             (14, 1, culprit, switch(culprit, "S", tick)),
             (15, 1, tick, "tracing_mark_write: B|7|frame"),
             (16, 1, tick, "sys_enter: NR 257 (1, 2, 0, 0, 0, 0)"),
             (17, 1, tick, "sys_exit: NR 257 = -2"), (18, 1, tick, "tracing_mark_write: E|7"),
             (19, 1, tick, switch(tick, "X", idle))]
    Path(path).write_text("# tracer: nop\n" + "".join(
        f" {comm}-{tid} [{cpu:03}] ..... {5 + ms / 1000:.6f}: {event}\n"
        for ms, cpu, (comm, tid), event in lines))
    return path
