"""Spans of real recordings, against perf, strace and the kernel's own accounts."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import (ROOT, as_json, compile_workload, corpus, need_sampling, records, run, shell,
                     text)
from live_recording import need_ftrace, need_tracepoints

PEERS = ROOT / "tests" / "peers"


def rows(*argv):
    return as_json("pklatency", *argv)["rows"]


def test_delays_are_those_of_perf_sched_latency():
    """perf also counts a thread's first switch in as a delay of 0, where that is all it has."""
    theirs = {int(tid): (int(count), float(most)) for tid, count, most in re.findall(
        r":(\d+) *\|[^|]*\| *(\d+) \|[^|]*\| max: *([\d.]+) ms",
        (PEERS / "sched.latency.txt").read_text())}
    recording = PEERS / "sched.data.xz"
    first = {}
    for event in records(recording):
        fields = event.get("fields") or {}
        for key in ("prev_pid", "pid", "next_pid"):
            if key in fields and "migrate" not in event["event"]:
                first.setdefault(fields[key], key)
    counts, most = Counter(), Counter()
    for row in rows(recording, "--kind", "runqueue", "--sort", "tid"):
        counts[row["tid"]] += row["count"]
        most[row["tid"]] = max(most[row["tid"]], row["max_ns"] or 0)
    assert len(theirs) > 10 and sum(counts.values()) > 1000 and set(+counts) <= set(theirs)
    for tid, (count, most_ms) in theirs.items():
        assert counts[tid] + (first[tid] == "next_pid") == count, tid
        assert most[tid] / 1e6 == pytest.approx(most_ms, abs=0.0006), tid


def test_a_trace_and_its_text_have_the_same_spans():
    trace = corpus("tracedat/langraph-x86_64-stacks.v7-zstd.dat")
    Path("trace.txt").write_text(text("pktrace", "--ns", trace))
    raw, printed = ([(row["kind"], row["tid"], row["state"], row["count"], row["total_ns"],
                      row["partial"]) for row in rows(path, "--sort", "tid,state")]
                    for path in (trace, "trace.txt"))
    assert len(raw) > 50 and raw == printed


# ---- System calls ----

@pytest.fixture(scope="module")
def known_calls(tmp_path_factory):
    return compile_workload("latency/known_calls.c", tmp_path_factory.mktemp("calls") / "calls")


def by_strace(program):
    run("strace", "-f", "-c", "-U", "name,calls,errors", "-o", "strace.out", program)
    return {name: (int(calls), int(errors or 0)) for name, calls, errors in re.findall(
        r"^(?!total)(\w+) +(\d+) *(\d*)$", Path("strace.out").read_text(), re.M)}


def by_pklatency(recording):
    return {row["name"]: (row["count"], row["errors"])
            for row in rows(recording, "--kind", "syscall") if row["count"]}


def test_counts_and_errors_are_straces(known_calls):
    need_tracepoints()
    run("pkrec", "--syscalls", "-o", "run.pkd", "--", known_calls)
    ours, theirs = by_pklatency("run.pkd"), by_strace(known_calls)
    # The exec can end the first thread before it has left these.
    for name in ("rt_sigprocmask", "clone3"):
        assert ours.pop(name, (0,))[0] == pytest.approx(theirs.pop(name, (0,))[0], abs=1)
    assert ours == theirs and ours["execve"] == (3, 1) and ours["rt_sigsuspend"] == (7, 7)


@pytest.mark.parametrize("words", ["trace record", "record -e syscalls:sys_*_openat,"
                                   "syscalls:sys_*_newfstat,syscalls:sys_*_newuname"])
def test_perfs_recordings_have_straces_counts_too(known_calls, words):
    need_tracepoints()
    run("unshare", "-m", "perf", *words.split(), "--no-bpf-event", "-N", "-o", "perf.data", "--",
        known_calls)
    ours, theirs = by_pklatency("perf.data"), by_strace(known_calls)
    for name in ("openat", "fstat", "uname"):
        assert ours[name] == theirs[name] and ours[name][0] >= 60


def test_a_32_bit_program_has_its_own_names():
    need_tracepoints()
    if os.uname().machine != "x86_64":
        pytest.skip("needs x86-64")
    calls = "".join(f"mov ${number}, %eax; mov $-1, %ebx; int $0x80\n" for number in (20, 6, 6, 1))
    Path("old.s").write_text(f".globl _start\n_start:\n{calls}")
    shell("as --32 old.s -o old.o && ld -m elf_i386 old.o -o old")
    if shell("./old", status=None).returncode != 255:
        pytest.skip("the kernel runs no 32-bit programs")
    run("pkrec", "--syscalls", "-o", "run.pkd", "--", "./old", status=None)
    assert by_pklatency("run.pkd") == {"execve": (1, 0), "getpid": (1, 0), "close": (2, 2)}


# ---- Thread states ----

@pytest.mark.parametrize("option", ["--sched", "--off-cpu"])
def test_a_threads_states_add_up_to_its_life(option):
    """Its life is from the kernel's record of its fork to that of its exit."""
    need_tracepoints() if option == "--sched" else need_sampling()
    compile_workload("latency/four_waits.c", "waits")
    run("pkrec", option, "-o", "run.pkd", "--", "./waits")
    times = {(record["type"], record["tid"]): record["time_ns"]
             for record in records("run.pkd", "--show-task-events")}
    lives = {tid: (time_ns, times["exit", tid])
             for (kind, tid), time_ns in times.items() if kind == "fork"}
    spans = [span for partial in ((), ("--partial",))
             for span in rows("run.pkd", "--kind", "running,runqueue,wait", "--worst", 10**6,
                              *partial)]
    assert len(lives) >= 4
    for tid, (born_ns, ended_ns) in lives.items():
        own = sorted((span["start_ns"], span["start_ns"] + span["duration_ns"])
                     for span in spans if span["tid"] == tid)
        assert all(before[1] <= after[0] for before, after in zip(own, own[1:]))
        inside = sum(max(0, min(end, ended_ns) - max(start, born_ns)) for start, end in own)
        assert inside == pytest.approx(ended_ns - born_ns, rel=0.01)


def test_the_waits_of_a_trace_have_its_stacks():
    trace = corpus("tracedat/langraph-x86_64-stacks.v7-zstd.dat")
    worst = rows(trace, "--kind", "wait", "--comm", "gmain", "--worst", 5)
    assert len(worst) == 5
    for wait in worst:
        assert (wait["name"], wait["waker_interrupt"]) == ("poll", "timer")
        assert "do_sys_poll" in [frame["symbol"] for frame in wait["stack"]]
        assert "hrtimer_wakeup" in [frame["symbol"] for frame in wait["waker_stack"]]


@pytest.mark.parametrize("recorder", [
    "perf record --no-bpf-event -e sched:sched_switch -e sched:sched_waking",
    "pkrec -e sched:sched_switch -e sched:sched_waking",
    "pkrec --ftrace-event sched:sched_switch --ftrace-event sched:sched_waking",
    "pkrec --ftrace-event sched:sched_switch --ftrace-event sched:sched_waking --ftrace-text",
    "pkrec --ftrace-event sched:sched_switch --ftrace-event sched:sched_waking -g"])
def test_a_recording_of_one_command_has_no_states_of_the_threads_beside_it(recorder):
    """They come and go unseen, so a delay from one sighting to the next would be made up."""
    need_ftrace()
    mounted = "mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec"
    # The late reader makes both block. A thread that never leaves its CPU has no switch.
    work = "yes | head -c 3000000 | (sleep 0.01; head -c 3000000 > /dev/null); sleep 0.01"
    run("unshare", "-m", "sh", "-c", f"{mounted} {recorder} -o run -- sh -c '{work}'")
    states = rows("run", "--kind", "runqueue,wait,running", "--sort", "comm")
    names = {row["comm"] for row in states}
    assert {"yes", "head"} <= names <= {"sh", "yes", "head", "sleep", "perf-exec", "pkrec"}
