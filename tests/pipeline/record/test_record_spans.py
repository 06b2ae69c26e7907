"""pkrec --sched, --syscalls, --io and --descendants, against workloads' own counts and strace."""

import os
import re
import signal
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import as_json, compile_workload, run, samples, text
from live_recording import (controlled, finished, functions, need_ftrace, need_tracepoints, proceed,
                            programs_fixture, read_number, started, unprivileged, wait_until)

__all__ = ["programs_fixture"]

SWITCH, WAKING = "sched:sched_switch", "sched:sched_waking"
ENTER, EXIT = "raw_syscalls:sys_enter", "raw_syscalls:sys_exit"
ISSUE, COMPLETE = "block:block_rq_issue", "block:block_rq_complete"
GETPPID = 110 if os.uname().machine == "x86_64" else 173
IN_HARDIRQ = re.compile(r"\] .{2}[hH]")


@pytest.fixture(scope="module")
def handoff(programs):
    return compile_workload("handoff.c", programs / "handoff", "-fomit-frame-pointer")


def events(name, *argv):
    return samples("--event", name, *argv, "run.pkd")


def record(*argv):
    return run("pkrec", "-o", "run.pkd", *argv)


def is_whole():
    info = as_json("pkinfo", "run.pkd")
    return info["complete"] and not info["lost"]


def is_asleep(pid):
    return Path(f"/proc/{pid}/stat").read_text().split(") ")[1][0] == "S"


# ---- --sched ----

@pytest.mark.parametrize("target", [[], ["-a"]])
def test_sched_has_each_sleep_once_with_both_stacks(handoff, target):
    need_ftrace()
    tid, sleeps = map(int, record("--sched", *target, "--", handoff, "ping", 50).stdout.split())
    slept = [switch for switch in events(SWITCH, "--tid", tid)
             if switch["fields"]["prev_state"] in (1, 2)]
    in_read = [switch for switch in slept if "await_ping" in functions(switch)]
    assert is_whole() and sleeps - 5 <= len(in_read) <= sleeps <= len(slept)
    assert all("sleeper" in functions(switch) and "[truncated]" not in functions(switch)
               for switch in in_read)
    wakers = [wakeup for wakeup in events(WAKING, "--where", f"pid == {tid}")
              if "send_ping" in functions(wakeup)]
    assert len(in_read) - 5 <= len(wakers) <= 50
    assert all("main" in functions(wakeup) for wakeup in wakers)
    waits = [wait for wait in events("off-cpu", "--tid", tid) if "await_ping" in functions(wait)]
    left = [switch for switch in events(SWITCH, "--tid", tid) if "await_ping" in functions(switch)]
    assert sum(not wait.get("continued") for wait in waits) == len(left)


def test_a_plain_report_or_diff_has_the_samples_alone(programs):
    need_ftrace()
    record("--sched", "--syscalls", "--io", "--", programs / "stepper", "first=50", "nap=5")

    def shown(*argv):
        return list(dict.fromkeys(row["event"] for row in as_json(*argv, "run.pkd")["rows"]))

    assert shown("pkreport") == shown("pkdiff", "run.pkd") == ["cpu-clock", "off-cpu"]
    assert shown("pkreport", "--event", f"cpu-clock,{SWITCH}") == ["cpu-clock", SWITCH]
    assert ENTER in shown("pkreport", "--sort", "comm")
    assert "Tracepoints are left out" in text("pkreport", "run.pkd")


def test_one_thread_keeps_its_spans_and_nothing_of_its_waker(handoff):
    need_ftrace()
    tid = int(record("--sched", "--", handoff, "ping", 20).stdout.split()[0])
    run("pkfilter", "--tid", tid, "run.pkd", "-o", "cut.pkd")
    whole, cut = ([(row["kind"], row["start_ns"], row["duration_ns"]) for row in as_json(
        "pklatency", "--kind", "wait,runqueue", "--worst", 1000, *argv)["rows"]]
        for argv in (["--tid", tid, "run.pkd"], ["cut.pkd"]))
    assert whole and cut == whole
    assert {switch["fields"]["next_pid"] for switch in samples("--event", SWITCH, "cut.pkd")} <= {
        -1, 0}
    assert b"send_ping" not in run("zstd", "-dc", "cut.pkd").stdout


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_an_outside_waker_has_a_name_and_nothing_of_its_own_code(programs, option):
    need_ftrace()
    with started(programs / "stepper", "hello", "line", "nap=5", "hello", "line") as target:
        read_number(target.stdout)
        wait_until(lambda: is_asleep(target.pid))
        with controlled("--sched", option, target.pid, "-o", "run.pkd") as recorder:
            proceed(target)
            read_number(target.stdout)
            recorder.tell("stop")
            finished(recorder)
    wakeups = events(WAKING)
    assert {wakeup["fields"]["pid"] for wakeup in wakeups} == {target.pid}
    assert (wakeups[0]["tid"], wakeups[0]["pid"]) == (os.getpid(), None)
    assert wakeups[0]["comm"] == Path("/proc/self/comm").read_text().strip()
    assert any(IN_HARDIRQ.search(line) for line in text("pktrace", "run.pkd").splitlines())
    for event in samples("run.pkd"):
        assert event["pid"] in (target.pid, None)
        assert event["pid"] or all(frame["address"][:6] == "0xffff" for frame in event["stack"])
    assert "python" not in text("pkinfo", "run.pkd").split("Named objects")[1]


def test_every_switch_on_the_targets_cpu_is_there(programs):
    need_ftrace()
    cpu = f"cpu={max(os.sched_getaffinity(0))}"
    busy = [programs / "stepper", cpu, "name=neighbour", "hello", "first=60000"]
    with started(*busy) as neighbour, started(*busy) as another:
        read_number(neighbour.stdout)
        read_number(another.stdout)
        record("--sched", "--", programs / "stepper", cpu, "first=30", "nap=100", "first=30")
    switches = events(SWITCH, "--cpu", cpu[4:])
    assert (neighbour.pid, "neighbour") in {(switch["tid"], switch["comm"]) for switch in switches}
    assert all(switch["tid"] == switch["fields"]["prev_pid"] for switch in switches)
    # Some kernels give no events at all while certain of their own threads run.
    heard = {switch["tid"] for switch in switches}
    assert all(before["fields"]["next_pid"] == after["tid"]
               for before, after in zip(switches, switches[1:])
               if before["fields"]["next_pid"] in heard)
    assert any(not switch["pid"] and switch["fields"]["next_comm"] != "stepper"
               for switch in switches), "no switch is between two outsiders"


def test_children_left_out_by_no_inherit_are_outsiders(programs):
    need_ftrace()
    record("--sched", "-i", "--", "sh", "-c", f"{programs}/stepper nap=5; true")
    assert {switch["comm"] for switch in events(SWITCH) if switch["pid"]} == {"sh"}


def test_an_ordinary_user_gets_waits_and_is_told_the_rest(programs):
    pkrec = unprivileged(programs)
    done = run(*pkrec, "--sched", "--", programs / "stepper", "nap=50")
    assert b"Wakers" in done.stderr and b"run as root" in done.stderr
    assert sum(wait["period"] for wait in samples("--event", "off-cpu", stdin=done.stdout)) >= 49e6
    for option in "--syscalls", "--io":
        refused = run(*pkrec, option, "--", "echo", "ran", status=125)
        assert option.encode() + b" needs" in refused.stderr and b"run as root" in refused.stderr
        assert b"ran\n" not in refused.stderr + refused.stdout


# ---- --syscalls ----

def by_strace(*command):
    """Each call's number and whether it failed, for those that return."""
    run("strace", "-f", "-n", "-ff", "-o", "strace.out", *command)
    lines = "".join(path.read_text() for path in Path().glob("strace.out.*"))
    return Counter((int(number), result == "-1") for number, result in
                   re.findall(r"^\[ *(\d+)\] \w+\(.* = (-1|\d\w*)", lines, re.M))


def recorded_calls():
    open_calls, calls = {}, Counter()
    for event in samples("--event", f"{ENTER},{EXIT}", "run.pkd"):
        if event["event"] == ENTER:
            open_calls[event["tid"]] = event["fields"]["id"]
        elif event["tid"] in open_calls:
            calls[open_calls.pop(event["tid"]), -4096 < event["fields"]["ret"] < 0] += 1
    return calls


def test_calls_and_errors_are_straces_from_the_exec_on(handoff, monkeypatch):
    need_tracepoints()
    monkeypatch.setenv("PATH", f"/no/such/folder:{os.environ['PATH']}:{handoff.parent}")
    record("--syscalls", "-c", 1000000, "--", "handoff", "calls", 1000)
    assert recorded_calls() == by_strace("handoff", "calls", 1000)


def test_a_list_keeps_only_those_calls(handoff):
    need_tracepoints()
    record(f"--syscalls=rt_sigreturn,{GETPPID},execve", "-e", "none", "--", handoff, "calls", 10)
    assert recorded_calls() == by_strace("-e", "rt_sigreturn,getppid,execve", handoff, "calls", 10)


# A BPF program records all calls, and perf's events a list of them.
BOTH_WAYS = pytest.mark.parametrize("syscalls", ["--syscalls", "--syscalls=getppid"])


def getppid_counts(*selection):
    shown = text("pktrace", *selection, "run.pkd")
    return shown.count(f"sys_enter: NR {GETPPID} "), shown.count(f"sys_exit: NR {GETPPID} ")


@pytest.mark.unsanitized  # a sanitized drain is slower than the calls come
@BOTH_WAYS
def test_half_a_million_calls_lose_nothing(handoff, syscalls):
    need_tracepoints()
    record(syscalls, "--", handoff, "calls", 500000)
    assert is_whole() and getppid_counts() == (500000, 500000)


def test_both_ways_store_the_same_events(handoff):
    need_tracepoints()
    stored = []
    for options in [], ["--call-graph", "fp"]:
        record("--syscalls", "-e", "none", *options, "--", "setarch", "-R", handoff, "calls", 3)
        calls = events(f"{ENTER},{EXIT}", "--comm", "handoff", "--where", "id > 1")
        assert all(call["pid"] == call["tid"] and call["period"] == 1 for call in calls)
        stored.append(Counter((call["event"], *call["fields"], call["fields"]["id"],
                               min(call["fields"].get("ret", 0), 0)) for call in calls))
    assert stored[0] == stored[1]


def test_arguments_and_results_are_whole():
    need_tracepoints()
    arguments = [2**40 + i for i in range(6)]
    script = f"from ctypes import *; CDLL(None).syscall(*map(c_long, {[GETPPID, *arguments]}))"
    record("--syscalls", "-e", "none", "--", sys.executable, "-S", "-c", script)
    entry, result = events(f"{ENTER},{EXIT}", "--where", f"id == {GETPPID}")
    assert entry["fields"]["args"] == arguments
    assert 1 < result["fields"]["ret"] != entry["pid"] and entry["time_ns"] < result["time_ns"]


@pytest.mark.parametrize("options, calls", [([], 30), (["--no-inherit"], 0)])
def test_calls_are_those_of_the_target_and_its_children(programs, handoff, options, calls):
    need_tracepoints()
    script = f"echo $$; read x; {handoff} calls 10; ({handoff} calls 20; true); echo 1; read x"
    with started("/bin/sh", "-c", script) as target:
        read_number(target.stdout)
        with controlled("--syscalls", *options, "-p", target.pid, "-o", "run.pkd") as recorder:
            run(handoff, "calls", 500)
            proceed(target)
            read_number(target.stdout)
            recorder.tell("stop")
            finished(recorder)
    assert getppid_counts() == (calls, calls) and events(ENTER, "--pid", target.pid)


def test_calls_that_find_no_room_are_counted(handoff):
    """The recorder is stopped for the first 20,000, and a ring holds 512 events."""
    need_tracepoints()
    script = f"kill -STOP $PPID; {handoff} calls 20000; kill -CONT $PPID; sleep 0.2"
    told = record("--syscalls", "-m", "64K", "-e", "none", "--", "sh", "-c", script)
    info = as_json("pkinfo", "run.pkd")
    assert info["lost"] > 30000 and f"{info['lost']} records were lost".encode() in told.stderr
    assert 40000 < info["lost"] + info["samples"] < 42000


def test_stacks_that_find_no_room_cost_no_calls(handoff):
    """With the recorder stopped, the ring for stacks holds 69 copies."""
    need_tracepoints()
    script = f"kill -STOP $PPID; {handoff} calls 1000; kill -CONT $PPID"
    told = record("--syscalls=getppid", "-g", "-m", "1M", "-e", "none", "--", "sh", "-c", script)
    calls = events(ENTER, "--comm", "handoff")
    whole = [call for call in calls if "[truncated]" not in functions(call)]
    assert is_whole() and len(calls) == 1000 and 0 < len(whole) < 1000
    assert all({"ask_parent", "main"} <= set(functions(call)) for call in whole)
    assert int(os.uname().release.split(".")[0]) < 6 or b"stacks came too fast" in told.stderr


@BOTH_WAYS
@pytest.mark.parametrize("option", ["launched", "-p", "-t", "-a"])
def test_calls_count_only_while_the_window_is_open(programs, option, syscalls):
    need_tracepoints()
    steps = [programs / "stepper", "hello"]
    for count in 1, 10, 100, 1000:
        steps += ["line", f"getppid={count}", "hello"]
    with started(*steps, "line") as process:
        others = {"launched": ["--", *steps, "line"], "-a": ["-a"]}
        target = others.get(option, [option, process.pid])
        with controlled(syscalls, "-D", "-1", "-o", "run.pkd", *target) as recorder:
            process = recorder if option == "launched" else process
            pid = read_number(process.stdout)
            for command in "ping", "enable", "disable", "enable":
                recorder.tell(command)
                proceed(process)
                read_number(process.stdout)
            recorder.tell("stop")
            proceed(process)
            finished(recorder)
    assert getppid_counts("--pid", pid) == (1010, 1010)
    assert re.search(r"paused +\d", text("pkinfo", "run.pkd"))


@pytest.mark.parametrize("argv, cause", [
    (["--syscalls=read,reed"], b"'reed' is not a system call"),
    (["--syscalls=read,"], b"'' is not a system call"),
    (["--descendants"], b"needs --pid"),
    (["--sched", "-G", "/"], b"--cgroup does not go with"),
])
def test_wrong_usage_names_its_cause(argv, cause):
    assert cause in run("pkrec", *argv, "-o", "run.pkd", "--", "true", status=2).stderr


# ---- --io ----

@pytest.fixture
def direct_read():
    """The command that reads a file past the cache, in blocks of a given size."""
    need_tracepoints()
    if not os.major(os.stat(".").st_dev):
        pytest.skip("the temporary folder is on no block device")
    run("dd", "if=/dev/zero", "of=data", "bs=1M", "count=2", "conv=fsync")
    return lambda size: ["dd", "if=data", "of=/dev/null", "iflag=direct", f"bs={size}", "count=40"]


def extents(name):
    return Counter((event["pid"], event["fields"]["sector"], event["fields"]["nr_sector"])
                   for event in events(name))


@pytest.mark.parametrize("options", [["--io", "-g"], ["--ftrace-event", "block:*"]])
def test_each_request_of_the_target_completes_and_no_other(direct_read, options):
    if "--io" not in options:
        need_ftrace()
    with started("sh", "-c", f"while :; do {' '.join(direct_read(8192))}; done 2>/dev/null"):
        record(*options, "--", *direct_read(12288))
    issued = extents(ISSUE)
    completed = set(extents(COMPLETE))
    # A completion can interrupt a thread in which the kernel gives no events.
    assert is_whole() and completed <= set(issued) and len(set(issued) - completed) <= 3
    reads = {(event["fields"]["sector"], event["fields"]["bytes"]) for event in events(ISSUE)
             if event["fields"]["rwbs"] in ("R", "RS")}
    assert sum(size for _, size in reads) == 40 * 12288
    assert len({pid for pid, _, _ in issued}) == 1
    if "-g" in options:
        assert sum("read" in functions(event) for event in events(ISSUE)) >= 40
    else:
        assert text("pktrace", "run.pkd").count("block_bio_queue:") >= 40


# ---- --ftrace-event ----

def test_g_gives_ftrace_events_their_stacks(handoff):
    need_ftrace()
    record("-g", "--ftrace-event", "syscalls:sys_enter_getppid", "--", handoff, "calls", 25)
    calls = events("syscalls:sys_enter_getppid")
    assert len(calls) == text("pktrace", "run.pkd").count("getppid") == 25
    assert all({"ask_parent", "main"} <= set(functions(call)) for call in calls)


def test_an_event_that_two_options_ask_for_is_there_once(handoff):
    need_ftrace()
    record("--syscalls", "--ftrace-event", "raw_syscalls,signal", "--", handoff, "calls", 25)
    trace = text("pktrace", "run.pkd")
    assert trace.count(f"sys_enter: NR {GETPPID} ") == 25 and "signal_deliver" in trace


def test_no_ending_leaves_a_mount_or_an_instance(programs):
    need_ftrace()
    mounts = Path("/proc/self/mounts").read_text()
    with controlled("--sched", "--syscalls", "--io", "-a", "-o", "run.pkd") as recorder:
        listed = text("unshare", "-m", "sh", "-c", "mount -t tracefs none /mnt; ls /mnt/instances")
        recorder.send_signal(signal.SIGKILL)
        recorder.wait()
    assert f"pkrec-{recorder.pid}-" not in listed
    assert Path("/proc/self/mounts").read_text() == mounts


# ---- --descendants ----

@pytest.mark.parametrize("descendants", [[], ["--descendants"]])
def test_existing_children_are_followed_or_told_of(programs, descendants):
    grandchild = f"{programs}/stepper hello line first=50 hello line"
    with started("sh", "-c", f"sh -c '{grandchild}; true'; true") as parent:
        pid = read_number(parent.stdout)
        with controlled("-p", parent.pid, *descendants, "-o", "run.pkd") as recorder:
            proceed(parent)
            read_number(parent.stdout)
            recorder.tell("stop")
            finished(recorder)
            told = recorder.stderr.read()
    found = {sample["pid"] for sample in samples("run.pkd") if "first" in functions(sample)}
    assert found == ({pid} if descendants else set())
    assert (b"has a child" in told and b"--descendants" in told) == (not descendants)


def test_the_recorder_is_no_child_to_follow(programs):
    done = run("sh", "-c", "pkrec -p $$ --duration 1 -o run.pkd; true")
    assert b"child" not in done.stderr
