"""pkrec --probe, against workloads whose calls are known."""

import contextlib
import os
import signal
from collections import Counter
from pathlib import Path

import pytest

from harness import WORKLOADS, as_json, compile_workload, run, samples, text
from live_recording import (MS, controlled, finished, functions, need_tracepoints, proceed,
                            programs_fixture, started, unprivileged, wait_until)

__all__ = ["programs_fixture"]

ON_X86 = os.uname().machine == "x86_64"
SHAPES = ["descend", "narrow", "leap", "forward", "dispatch", "mostly_hot", "cloned", "blended",
          "nothing", "pause_fiber", *["countdown", "branch_away", "split"] * ON_X86]
FAMILY_CALLS = 410


def in_tracefs(script):
    return text("unshare", "-m", "sh", "-c", f"mount -t tracefs none /mnt && cd /mnt && {script}")


@pytest.fixture(scope="module")
def calls(programs):
    return compile_workload("probes/calls.c", programs / "calls", "-fno-builtin")


def record(names, *argv, output="run.pkd", **options):
    need_tracepoints()
    return run("pkrec", "-o", output, *(f"--probe={name}" for name in names), *argv, **options)


def fields(event, recording="run.pkd"):
    return [sample["fields"] for sample in samples("--event", event, recording)]


def counts(recording="run.pkd"):
    """Whole and partial calls, by function."""
    rows = as_json("pklatency", "--kind", "call", recording)["rows"]
    return {row["name"]: (row["count"], row["partial"]) for row in rows}


def spans(name, recording="run.pkd"):
    rows = as_json("pklatency", "--kind", "call", "--worst", 2000, recording)["rows"]
    return [row for row in rows if row["name"] == name and not row.get("partial")]


def results(name, recording):
    return {row["fields"]["arg1"]: row["fields"].get("ret") for row in spans(name, recording)}


# ---- Calls ----

def test_slow_requests_are_listed_with_their_ids_and_stacks(calls):
    record(["handle"], "-g", "--", calls, "requests")
    assert counts() == {"handle": (300, 0)}
    slow = spans("handle")[:6]
    assert sorted(row["fields"]["arg1"] for row in slow) == [49, 99, 149, 199, 249, 299]
    for row in slow:
        assert row["duration_ns"] >= 200 * MS and row["fields"]["ret"] == 2 * row["fields"]["arg1"]
        assert functions(row)[:2] in (["handle", "main"], ["serve", "main"])


@pytest.fixture(scope="module")
def shapes(calls):
    output = calls.with_name("shapes.pkd")
    done = record(SHAPES, "--", calls, "shapes", output=output)
    assert done.stdout == b"done\n"
    return output, done.stderr.decode()


def test_each_call_counts_once_however_it_ends(shapes):
    wanted = {name: (40, 0) for name in SHAPES}
    wanted.update(descend=(200, 0), leap=(30, 10), pause_fiber=(15, 0))
    if ON_X86:
        wanted["split"] = (80, 0)
    assert counts(shapes[0]) == wanted


def test_recursion_and_fibers_pair_each_return_with_its_own_entry(shapes):
    assert results("descend", shapes[0]) == {depth: depth for depth in range(1, 201)}
    assert Counter((row["fields"]["arg1"], row["fields"]["ret"])
                   for row in spans("pause_fiber", shapes[0])) == {(0, 10): 5, (1, 11): 5,
                                                                   (2, 12): 5}


def test_a_tail_call_is_followed_to_its_return(shapes):
    assert results("forward", shapes[0]) == {id: id + 1001 for id in range(40)}
    assert min(row["duration_ns"] for row in spans("forward", shapes[0])) >= 2 * MS


def test_a_jump_to_another_file_ends_the_call_without_a_result(shapes):
    found = results("dispatch", shapes[0])
    assert [id for id in sorted(found) if found[id] is None] == [id for id in range(40)
                                                                 if id % 8 > 5]
    assert "dispatch can end by jumping" in shapes[1] and "forward can" not in shapes[1]
    if ON_X86:
        assert results("branch_away", shapes[0]) == {id: None if id % 2 else 0 for id in range(40)}


def test_values_have_their_declared_widths(shapes):
    assert results("narrow", shapes[0]) == {-id: -id for id in range(40)}
    assert {call["arg2"] for call in fields("probe:narrow", shapes[0])} == {200}
    assert results("mostly_hot", shapes[0]) == {id: id if id % 10 else -id for id in range(40)}


def test_inlined_copies_and_clones_are_told(shapes):
    assert "blended is also inlined in 1 place, such as" in shapes[1]
    assert "has cloned cloned" in shapes[1] and shapes[1].count("inlined") == 1


def test_exceptions_pass_through_a_probed_function(tmp_path):
    program = compile_workload("probes/throws.cc", tmp_path / "throws", compiler="g++")
    assert record(["Till::charge", "refund"], "--", program).stdout == b"caught 10\n"
    assert counts() == {"Till::charge": (20, 10), "shop::Till::refund(long)": (10, 0),
                        "shop::Till::refund(char const*)": (10, 0)}
    assert all(row["fields"]["ret"] == row["fields"]["arg2"] + 100 for row in spans("Till::charge"))
    assert b"near names: shop::Till::charge(long)" in record(["chrage"], "--", program,
                                                             status=125).stderr


@pytest.mark.heavy
@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]])
def test_goroutines_keep_their_calls_as_stacks_move(tmp_path, flags):
    run("go", "build", *flags, "-o", "grow", WORKLOADS / "probes/grow.go", timeout=600,
        env={**os.environ, "GOCACHE": str(tmp_path.parent / "go-cache"), "GO111MODULE": "off"})
    assert record(["main.grow"], "--", "./grow").stdout == b"done\n"
    assert counts() == {"main.grow": (800, 0)}
    found = spans("main.grow")
    assert all(row["fields"]["ret"] == row["fields"]["arg2"] and row["duration_ns"] >= MS
               for row in found)
    assert len({(row["fields"]["arg1"], row["fields"]["arg2"]) for row in found}) == 800


# ---- Names ----

def test_aliases_globs_and_libraries(calls):
    assert b"put FILE: in front" in record(["serve"], "--", "env", calls, "requests",
                                           status=125).stderr
    record(["serve", "libc:usleep", "puts", f"{calls}:ma[i]n"], "--", calls, "requests")
    assert counts() == {"serve": (300, 0), "usleep": (6, 0), "puts": (1, 0), "main": (1, 0)}


@pytest.mark.parametrize("name, message", [
    ("handel", "near names: handle"),
    ("dissolved", "dissolved is inlined everywhere"),
    ("libc:strlen", "only picks one of several versions"),
    ("libc:*", "narrow it"),
    ("nowhere:handle", "nowhere is not a file"),
    ("/etc/passwd:handle", "is not a program or a library"),
    ("usdt:shop:nothing", "no static probe shop:nothing"),
    ("kernel:no_such_function", "the kernel has no function|this kernel has no kprobes"),
])
def test_a_probe_that_cannot_be_is_refused_before_the_workload_runs(calls, name, message):
    done = record([name], "--", calls, "requests", status=125)
    assert any(part in done.stderr.decode() for part in message.split("|"))
    assert not done.stdout and not Path("run.pkd").exists()


def test_an_ordinary_user_is_told_that_it_takes_root(programs, calls):
    done = run(*unprivileged(programs), "--probe", "handle", "--", calls, "requests", status=125)
    assert b"--probe takes root" in done.stderr and not done.stdout


# ---- Static probes ----

def test_static_probes_have_arguments_text_and_semaphores(tmp_path):
    program = compile_workload("probes/static.c", tmp_path / "static")
    assert record(["usdt:shop:order*"], "--", program).stdout == b"semaphore 1\n"
    assert [(order["arg1_text"], order["arg2"], order["arg3"], order["arg5"])
            for order in fields("sdt_shop:order__start")] == [
        ("tea", 0, -5, -77), ("crème brûlée", -1, -5, -77), ("", -2, -5, -77)]
    # The kernel cannot index an array. A value that it could not read is absent, and never 0.
    assert fields("sdt_shop:order__start")[2].get("arg4", -77) == -77
    assert [order["arg1"] for order in fields("sdt_shop:order__done")] == [0, 1, 2, 99]
    with started(program, "wait") as process:
        wait_until(lambda: "libc" in Path(f"/proc/{process.pid}/maps").read_text())
        record(["usdt:shop:order-start"], "-p", process.pid, "--duration", 10)
        proceed(process)
        assert process.stdout.read() == b"semaphore 0\n"


# ---- Targets, and what is left behind ----

def test_probes_follow_threads_and_forks(calls):
    record(["descend"], "--", calls, "family")
    assert counts() == {"descend": (FAMILY_CALLS, 0)}


@contextlib.contextmanager
def attached(program):
    need_tracepoints()
    with started(program, "family", "wait") as process:
        wait_until(lambda: "libc" in Path(f"/proc/{process.pid}/maps").read_text())
        os.unlink(program)
        with controlled("--probe", "descend", "-p", process.pid, "-o", "run.pkd") as recorder:
            yield process, recorder


@pytest.fixture
def own_copy(calls, tmp_path):
    run("cp", calls, "a copy")
    return tmp_path / "a copy"


def test_attaching_follows_them_too_and_nobody_else(calls, own_copy):
    os.link(own_copy, "other")
    with attached(own_copy) as (process, recorder):
        run("./other", "family")
        proceed(process)
        finished(recorder)
    assert counts() == {"descend": (FAMILY_CALLS, 0)}


def probes_of(recorder):
    return in_tracefs("cat uprobe_events").count(f":pkrec_{recorder.pid}_")


@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL", "SIGKILL to the guardian too"])
def test_only_the_users_own_probes_are_left(calls, own_copy, ending):
    need_tracepoints()
    users = f"users_{os.getpid()}/own"
    in_tracefs(f"echo 'p:{users} {calls}:0' >> uprobe_events")
    try:
        with attached(own_copy) as (process, recorder):
            run("pkrec", "-o", "/dev/null", "--", "true")
            assert probes_of(recorder) >= 2
            if "guardian" in ending:
                children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text()
                os.kill(int(children), signal.SIGKILL)
            recorder.send_signal(getattr(signal, ending.split()[0]))
            recorder.wait()

            def is_clean():
                if "guardian" in ending:
                    run("pkrec", "-o", "/dev/null", "--", "true")
                return not probes_of(recorder)

            wait_until(is_clean)
            proceed(process)
            assert process.stdout.read() == b"done\n"
        assert users in in_tracefs("cat uprobe_events")
    finally:
        in_tracefs(f"echo '-:{users}' >> uprobe_events")
