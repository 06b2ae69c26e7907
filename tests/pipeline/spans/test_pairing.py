"""Pairing, on synthetic records whose spans are known. Times are in microseconds."""

import resource
from pathlib import Path

import pytest

from harness import as_json, run
from span_script import (APP, EXEC, HOG, IDLE, OUT, PEER, PREEMPT, STATES, Script, all_spans, brief,
                         functions, kernel, turns_beside_a_hog)
from synthetic import CONTINUED, RUNNABLE, Frame


# ---- Thread states ----

def test_each_way_off_the_cpu_has_its_state(script):
    script.switch(0, IDLE, "R", APP)
    for i, state in enumerate(["S", "D", "D|K", "I", "T", "R", "R+"]):
        script.switch(100 * i + 10, APP, state, PEER)
        if state[0] != "R":
            script.wake(100 * i + 40, PEER, APP)
        script.switch(100 * i + 50, PEER, "R", APP)
    script.switch(700, APP, "Z", PEER)
    script.switch(900, PEER, "S", IDLE)
    woken = ("runqueue", "woken", 10)
    assert [(span["kind"], span["state"], *span["brief"][2:])
            for span in script.spans(*STATES)[1:]] == [
        ("wait", "sleep", 30), woken, *[("wait", "uninterruptible", 30), woken] * 2,
        ("wait", "sleep", 30), woken, ("wait", "stopped", 30), woken,
        *[("runqueue", "preempted", 40)] * 2]


def test_a_missing_switch_cuts_a_state_and_blames_nobody(script):
    script.switch(0, APP, "R", PEER)
    script.switch(900, HOG, "S", APP)
    script.switch(1000, APP, "S", PEER)
    script.switch(5000, APP, "R", PEER)
    script.switch(5100, PEER, "S", APP)
    first, *rest = script.spans(*STATES)
    assert brief([first, *rest]) == [("app", 0, 900), ("[sleeping]", 1000, 0, "cut"),
                                     ("app", 5000, 100)]
    assert [(share["tid"], share["ns"]) for share in first["ran_instead"]] == [(None, 900000)]


def test_a_second_wake_up_shows_that_the_thread_ran_unseen(script):
    script.switch(0, APP, "S", PEER)
    script.wake(10, PEER, APP)
    script.wake(5000, PEER, APP)
    script.switch(5020, PEER, "S", APP)
    assert brief(script.spans("--kind", "runqueue", "--tid", 7)) == [("app", 10, 0, "cut"),
                                                                     ("app", 5000, 20)]


def test_a_wake_up_before_the_switch_leaves_no_wait(script):
    script.switch(0, IDLE, "R", APP)
    script.wake(98, PEER, APP, cpu=1)
    script.switch(100, APP, "S", HOG)
    script.switch(400, HOG, "R", APP)
    _, delay, wait = script.spans(*STATES)
    assert brief([wait, delay]) == [("[sleeping]", 100, 0), ("app", 100, 300, "cut")]
    assert wait["waker_comm"] == "peer"


def test_what_ran_instead_follows_a_migration(script):
    script.switch(0, IDLE, "R", PEER, cpu=1)
    script.switch(100, APP, "R", HOG)
    script.event(800, HOG, "sched:sched_migrate_task",
                 "comm=app pid=7 prio=120 orig_cpu=0 dest_cpu=1")
    script.switch(1000, PEER, "S", APP, cpu=1)
    delay, = script.spans(*STATES)
    assert (delay["brief"], delay["cpu"]) == (("app", 100, 900), 1)
    assert [(share["comm"], share["ns"]) for share in delay["ran_instead"]] == [
        ("hog", 700000), ("peer", 200000)]


def test_what_ran_instead_is_exact_after_thousands_of_switches():
    script = Script("text")
    script.switch(0, APP, "R", HOG)
    for i in range(3000):
        script.switch(10 * i + 7, HOG, "S", PEER)
        script.switch(10 * i + 10, PEER, "S", HOG)
    script.switch(30000, HOG, "S", APP)
    delay, = script.spans(*STATES)
    assert [(share["comm"], share["ns"]) for share in delay["ran_instead"]] == [
        ("hog", 21000000), ("peer", 9000000)]


def test_an_interrupt_is_the_waker_and_not_the_thread_under_it():
    script = Script("text")
    for i, flags in enumerate(["d..2.", "d.h3.", "d.s3.", "dNh3."]):
        script.switch(100 * i, APP, "S", HOG)
        script.wake(100 * i + 20, HOG, APP, flags=flags)
        script.switch(100 * i + 30, HOG, "R", APP)
    script.event(110, HOG, "irq:irq_handler_entry", "irq=24 name=nvme0q1")
    script.event(125, HOG, "irq:irq_handler_exit", "irq=24 ret=handled")
    script.event(210, HOG, "irq:softirq_entry", "vec=3 [action=NET_RX]")
    script.event(225, HOG, "irq:softirq_exit", "vec=3 [action=NET_RX]")
    assert [(span["waker_tid"], span["waker_interrupt"])
            for span in script.spans("--kind", "wait", "--tid", 7)] == [
        (9, None), (None, "nvme0q1"), (None, "softirq NET_RX"), (None, "interrupt")]


def test_text_that_does_not_mark_interrupts_says_so():
    for form, is_marked in (("text", True), ("samples", False)):
        script = Script(form)
        turns_beside_a_hog(script)
        shown = run("pklatency", script.write(), "--sort", "waker").stdout
        assert (b"does not mark interrupts" not in shown) == is_marked


@pytest.mark.parametrize("callees, name", [
    (["try_to_wake_up", "rcu_gp_kthread_wake", "rcu_core"], "softirq RCU"),
    (["try_to_wake_up"], "interrupt"),
    (["try_to_wake_up", "complete", "my_action"], "my_action")])
def test_an_interrupt_is_named_after_its_handler_and_shown_without_what_it_came_over(callees, name):
    script = Script()
    script.switch(0, APP, "S", IDLE)
    stack = kernel(*callees, "handle_softirqs", "irq_exit_rcu", "asm_common_interrupt", "do_idle")
    script.wake(20, IDLE, APP, stack=stack)
    assert [span["waker_interrupt"] for span in script.spans("--kind", "wait")] == [name]
    shown = run("pklatency", "input", "--kind", "wait", "--worst", 1).stdout
    assert b"handle_softirqs" in shown and b"do_idle" not in shown


def test_a_tracers_stack_belongs_to_the_event_before_it_on_its_cpu():
    def stack(cpu, *names):
        return f"app-7 [{cpu:03}] d.... 1.000001: <stack trace>\n" + "".join(
            f" => {name}\n" for name in names)

    script = Script("text")
    script.switch(0, APP, "S", HOG)
    script.wake(1, PEER, ("other", 11), cpu=1)
    script.wake(20, HOG, APP, flags="d.h3.")
    script.switch(30, HOG, "R", APP)
    script.switch(40, APP, "S", HOG)
    script.wake(50, HOG, APP)
    lines = list(script.as_text())
    lines[2:2] = [stack(1, "futex_wake"), stack(0, "schedule", "__x64_sys_nanosleep")]
    lines[5:5] = [stack(0, "try_to_wake_up+0x10/0x200", "hrtimer_wakeup")]
    Path("input").write_text("".join(lines))
    assert [(span["name"], functions(span["stack"]), span["waker_interrupt"],
             functions(span["waker_stack"]))
            for span in all_spans("input", "--kind", "wait", "--tid", 7)] == [
        ("nanosleep", ["schedule", "__x64_sys_nanosleep"], "timer",
         ["try_to_wake_up", "hrtimer_wakeup"]),
        ("[sleeping]", [], None, [])]


def test_a_wait_has_its_call_and_both_stacks(recorded):
    lock = Frame("lock_table", file="db.c", line=4, inlined=(("take", "lock.h", 9),))
    asleep = [*kernel("__schedule", "futex_wait", "__x64_sys_futex"),
              Frame("pthread_mutex_lock", dso="/lib/libc.so.6"), lock, "main"]
    recorded.switch(0, APP, "S", PEER, stack=asleep)
    recorded.wake(50, PEER, APP, stack=[*kernel("try_to_wake_up"), "unlock_table"])
    recorded.switch(60, PEER, "R", APP)
    recorded.switch(100, APP, "S", PEER, stack=asleep)
    recorded.wake(150, PEER, APP, stack=kernel("try_to_wake_up", "hrtimer_wakeup"))
    first, second = recorded.spans("--kind", "wait", "--tid", 7)
    assert (first["brief"], first["waker_tid"]) == (("pthread_mutex_lock", 0, 50), 8)
    assert functions(first["stack"])[3:] == ["pthread_mutex_lock", "take", "lock_table", "main"]
    assert functions(first["waker_stack"]) == ["try_to_wake_up", "unlock_table"]
    assert (second["waker_tid"], second["waker_interrupt"]) == (None, "timer")


def test_a_wait_without_a_stack_is_named_after_its_system_call(script):
    script.enter(0, 74)
    script.switch(10, APP, "D", PEER)
    script.wake(50, PEER, APP)
    script.leave(70, 74)
    assert brief(script.spans("--kind", "wait")) == [("fsync", 10, 40)]


def test_switch_records_and_pieces_make_whole_waits(recorded):
    asleep = [Frame("nanosleep", dso="/lib/libc.so.6"), "main"]
    recorded.wait(40, 40, APP, asleep)
    recorded.sideband(40, APP, "switch")
    recorded.sideband(100, APP, "switch", flags=OUT)
    recorded.wait(600, 500, APP, asleep)
    recorded.wait(900, 300, APP, asleep, CONTINUED)
    recorded.sideband(900, APP, "switch")
    recorded.sideband(1000, APP, "switch", flags=OUT | PREEMPT)
    recorded.wait(1200, 200, APP, ["main"], RUNNABLE)
    recorded.sideband(1200, APP, "switch")
    recorded.sideband(1300, APP, "switch", flags=OUT)
    recorded.wait(1500, 200, APP, asleep)
    assert brief(recorded.spans(*STATES)) == [("nanosleep", 0, 40, "cut"), ("nanosleep", 100, 800),
                                              ("app", 1000, 200), ("nanosleep", 1300, 200, "cut")]


@pytest.mark.parametrize("functions, name", [
    (["LinuxWaitBarrier::wait(int)", "SafepointSynchronize::block(JavaThread*)"], "[safepoint]"),
    (["SafepointSynchronize::block(JavaThread*)", "MemAllocator::allocate() const"],
     "[garbage collection]"),
    (["ObjectMonitor::enter(JavaThread*)", "InterpreterRuntime::monitorenter()"], "[monitor]"),
    (["Parker::park(bool, long)", "Unsafe_Park"], "java.util.HashMap.put")])
def test_a_wait_that_the_jvm_imposes_is_named_after_its_cause(recorded, functions, name):
    stack = [*(Frame(function, dso="/jdk/libjvm.so") for function in functions),
             "java.util.HashMap.put", "App.main"]
    recorded.switch(0, APP, "S", PEER, stack=stack)
    recorded.wake(20, PEER, APP)
    assert brief(recorded.spans("--kind", "wait", "--tid", 7)) == [(name, 0, 20)]


# ---- System calls ----

def test_calls_have_names_fields_and_errors_across_cpus(script):
    script.enter(0, 0)
    script.enter(5, 257, PEER, cpu=1)
    script.leave(10, 257, -2, PEER)
    script.leave(30, 0, 512, cpu=1)
    script.enter(40, 15)
    script.leave(41, -1, -4)
    script.enter(50, 9999)
    script.leave(52, 9999, -38)
    spans = script.spans()
    assert brief(spans) == [("read", 0, 30), ("openat", 5, 5), ("rt_sigreturn", 40, 1),
                            ("syscall_0x270f", 50, 2)]
    assert [span["error"] for span in spans] == [None, "ENOENT", "EINTR", "ENOSYS"]
    assert spans[0]["fields"] == {"id": 0, "args": [3, 0, 0, 0, 0, 0], "ret": 512}


@pytest.mark.parametrize("arch, names", [("x86_64", ["uname", "clone3"]),
                                         ("aarch64", ["read", "clone3"]),
                                         ("i686", ["dup2", "clone3"]),
                                         ("s390x", ["syscall_0x3f", "syscall_0x1b3"])])
def test_names_are_those_of_the_recordings_architecture(arch, names):
    script = Script(arch=arch)
    for time, number in ((0, 63), (10, 435)):
        script.enter(time, number)
        script.leave(time + 1, number, 1)
    assert [span["name"] for span in script.spans()] == names


def test_an_exec_can_change_the_table_of_calls(recorded):
    for time, entered, left in ((0, 59, 11), (10, 4, 4), (20, 11, 59), (30, 4, 4)):
        recorded.enter(time, entered)
        recorded.leave(time + 1, left)
    assert brief(recorded.spans()) == [("execve", 0, 1), ("write", 10, 1), ("execve", 20, 1),
                                       ("stat", 30, 1)]


def test_a_call_that_lacks_an_end_takes_no_other_calls(script):
    script.mark(0, "the trace begins")
    script.leave(20, 7)
    script.enter(30, 0)
    script.enter(50, 1)
    script.leave(60, 3)
    script.leave(70, 56, 0, PEER)
    script.enter(80, 231, PEER)
    script.enter(90, 202)
    script.mark(200, "the trace ends")
    assert brief(script.spans()) == [("poll", 0, 20, "cut"), ("read", 30, 0, "cut"),
                                     ("write", 50, 0, "cut"), ("close", 60, 0, "cut"),
                                     ("futex", 90, 110, "cut")]


def test_a_thread_that_calls_exec_takes_the_leaders_tid(script):
    script.enter(0, 202)
    script.enter(10, 59, PEER)
    script.event(20, APP, "sched:sched_process_exit", "comm=app pid=7 prio=120")
    script.event(30, APP, "sched:sched_process_exec", "filename=/bin/new pid=7 old_pid=8")
    script.leave(40, 59)
    assert brief(script.spans()) == [("futex", 0, 20, "cut"), ("execve", 10, 30)]


def test_events_of_single_calls_pair_under_straces_names():
    Path("trace").write_text("".join(
        f"app-7 [000] ..... 1.0000{time}: {message}\n" for time, message in (
            (10, "sys_newfstat(fd: 3, statbuf: 7ffc0)"),
            (15, "sys_newfstat -> 0xfffffffffffffff7"))))
    span, = all_spans("trace")
    assert (span["brief"], span["error"], span["fields"]["fd"]) == (("fstat", 10, 5), "EBADF", 3)


# ---- Block requests ----

def test_requests_pair_by_sector_in_whichever_thread_they_end(script):
    script.request(0, "issue", 100)
    script.request(5, "issue", 200, 16, PEER, "RA")
    script.request(6, "issue", 100, task=HOG)
    script.request(10, "complete", 200, 8, IDLE, "RA")
    script.request(20, "complete", 208, 8, IDLE, "RA")
    script.request(25, "requeue", 100)
    script.request(26, "issue", 100, task=PEER)
    script.request(30, "complete", 100, task=PEER, error=-5)
    script.request(31, "complete", 100, task=PEER)
    script.request(40, "issue", 0, 0, rwbs="FF")
    script.request(50, "complete", 2**64 - 1, 0, IDLE, "FF")
    script.request(51, "complete", 0, 0, IDLE, "WS")
    script.request(60, "issue", 300)
    script.request(70, "complete", 999, task=IDLE)
    assert [(*span["brief"], span["tid"], span["error"]) for span in script.spans()] == [
        ("write 8,16", 0, 30, 7, "EIO"), ("read 8,16", 5, 15, 8, None),
        ("write 8,16", 6, 25, 9, None), ("flush 8,16", 40, 10, 7, None),
        ("write 8,16", 60, 10, "cut", 7, None)]


# ---- Probed calls ----

@pytest.mark.parametrize("has_sp", [True, False])
def test_recursion_pairs_each_return_with_its_own_entry(has_sp):
    script = Script("text")
    for depth in range(200):
        script.call(depth, "walk", has_sp and 90000 - 16 * depth)
        script.call(1000 - depth, "walk)", has_sp and 90000 - 16 * depth)
    spans = script.spans()
    assert brief(spans) == [("walk", depth, 1000 - 2 * depth) for depth in range(200)]
    assert (spans[7]["fields"]["arg1"], spans[7]["fields"]["ret"]) == (7, 993)
    row, = as_json("pktrace", "--profile", "input")["rows"]
    assert (row["calls"], row["total_ns"], row["self_ns"]) == (200, 1000000, 1000000)


def test_calls_that_a_longjmp_leaves_are_partial(script):
    for time, function, sp in ((0, "outer", 900), (10, "inner", 800), (20, "inner", 700),
                               (30, "inner", 800), (40, "inner)", 800), (50, "inner", 600),
                               (60, "outer)", 900)):
        script.call(time, function, sp)
    script.mark(5000, "the trace ends")
    spans = script.spans()
    assert [span for span in brief(spans) if span[2]] == [("outer", 0, 60), ("inner", 30, 10)]
    assert [span[1] for span in brief(spans) if "cut" in span] == [10, 20, 50]


@pytest.mark.parametrize("stack, length", [
    (["nap", "app::handle(int)", "main"], 900), (["idle", "main"], 0),
    (kernel("do_exit", "do_syscall_64"), 900)])
def test_a_last_call_that_was_left_does_not_last_until_the_end(recorded, stack, length):
    recorded.call(0, "handle", sp=64)
    recorded.call(10, "handle)", sp=64)
    recorded.call(100, "handle", sp=64)
    recorded.wait(1000, 800, APP, stack)
    assert brief(recorded.spans("--kind", "call"))[1:] == [("handle", 100, length, "cut")]
    slow = run("pkreport", "input", "--during", "handle if duration_ns > 500000")
    assert (b"matches nothing" in slow.stderr) == (length == 0)


def test_fibers_interleave_and_change_threads(script):
    script.call(0, "serve", 9000)
    script.call(10, "serve", 5000)
    script.call(20, "serve)", 9000)
    script.call(50, "serve)", 5000, PEER)
    assert brief(script.spans()) == [("serve", 0, 20), ("serve", 10, 40)]


@pytest.mark.parametrize("kind, flags", [("exit", 0), ("comm", EXEC)])
def test_exit_and_exec_cut_what_is_open(recorded, kind, flags):
    recorded.call(0, "serve", 900, stack=["serve", "main"])
    recorded.mark(5, "B|7|frame")
    recorded.sideband(30, APP, kind, flags=flags)
    recorded.call(90, "serve)", 900)
    spans = recorded.spans()
    assert {("serve", 0, 30, "cut"), ("frame", 5, 25, "cut")} < set(brief(spans))
    assert all("cut" in span for span in brief(spans))
    assert ["serve", "main"] in [functions(span["stack"] or []) for span in spans]


# ---- Regions ----

def test_marks_nest_in_a_thread_or_pair_by_cookie(script):
    for time, mark, task in ((0, "C|7|count|1", APP), (5, "E|7", APP), (10, "B|7|draw a|b", APP),
                             (12, "B|7|other", PEER), (15, "B|7|blit", APP), (18, "E", APP),
                             (20, "S|7|load|1", APP), (21, "S|7|load|2", APP), (30, "E|7", APP),
                             (40, "F|7|load|1", PEER), (50, "F|7|load|2", HOG)):
        script.mark(time, mark, task)
    assert brief(script.spans()) == [
        ("[unknown]", 0, 5, "cut"), ("draw a|b", 10, 20), ("other", 12, 38, "cut"),
        ("blit", 15, 3), ("load", 20, 20), ("load", 21, 29)]


def test_a_region_whose_end_never_comes_spoils_no_later_one(script):
    for time, name in ((0, "start"), (100, "start"), (110, "done"), (200, "start"), (230, "done")):
        script.event(time, APP, f"db:{name}", "id=1")
    expected = [("db:start", 0, 0, "cut"), ("db:start", 100, 10), ("db:start", 200, 30)]
    for pairing in ("db:start,done", "db:start,db:done,id"):
        assert brief(script.spans("--between", pairing)) == expected
    assert brief(script.spans("--between", "start,start"))[:2] == [("start", 0, 100),
                                                                   ("start", 100, 100)]


# ---- Any kind ----

@pytest.mark.parametrize("bound, count", [("1.5ms", 2), ("1501us", 1), ("2000000ns", 1), ("1s", 0)])
def test_a_duration_may_have_a_unit(bound, count):
    script = Script()
    for i, length in enumerate([1499, 1500, 2000]):
        script.enter(10000 * i, 0)
        script.leave(10000 * i + length, 0)
    assert len(script.spans("--where", f"duration_ns >= {bound}")) == count


@pytest.mark.unsanitized
def test_memory_does_not_grow_with_the_threads_that_have_gone():
    def touched_kb(count):
        script = Script("text")
        for tid in range(100, 100 + count):
            script.enter(2 * tid, 0, ("app", tid))
            script.leave(2 * tid + 1, 0, 0, ("app", tid))
        run("pkfilter", script.write(), "-o", "run.pkd")
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
        # Other threads hold a bounded number of chunks, but only of the larger file.
        run("env", "PK_THREADS=1", "pklatency", "run.pkd")
        pages = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - before
        return pages * resource.getpagesize() / 1000

    # A thread's state is over 400 bytes, and its row in the recording under 100.
    assert touched_kb(60000) - touched_kb(20000) < 40000 * 0.2
