"""pkrec -b in software: what it records, and that the workload comes to no harm.

PK_KILLS raises the number of times that pkrec is killed, and PK_SIGNALS that of ignored signals.
"""

import os
import platform
import random
import re
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import pytest

from harness import as_json, compile_workload, need_root, need_sampling, run, samples, text
from live_recording import (PATIENCE_S, controlled, finished, programs_fixture,  # noqa: F401
                            read_number, started, unprivileged, wait_until)

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

SOFTWARE = ["--branch-source", "software"]
OFTEN = ["-b", *SOFTWARE, "--branch-rate", "3000000"]
SHELL_LOOP = "i=0; while [ $i -lt 250000 ]; do i=$((i + 1)); done"


@pytest.fixture(scope="module", name="conduct")
def conduct_fixture(programs):
    program = compile_workload("branches/conduct.c", programs / "conduct")
    program.chmod(0o755)
    return program


def bursts(*argv):
    return samples("--event", "branch-bursts", *argv)


def summary(recording):
    return as_json("pkinfo", "--event", "branch-bursts", recording)


def facts(recording):
    return {fact["key"]: fact["value"] for fact in as_json("pkinfo", recording)["runs"][0]["facts"]}


def status_of(tid, key):
    return re.search(rf"{key}:\s*(\S+)", Path(f"/proc/{tid}/status").read_text())[1]


def let_run(pid, seconds):
    """Until it and its children have had that much more CPU time."""
    def used():
        return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:17]))
    goal = used() + seconds * os.sysconf("SC_CLK_TCK")
    wait_until(lambda: used() >= goal)


def assert_unharmed(process):
    """Ends conduct, which may be pkrec's command."""
    process.stdin.close()
    noticed = {name: int(count)
               for name, count in re.findall(r"(\w+) (-?\d+)", process.stdout.read().decode())}
    assert noticed.pop("rounds") > 1
    assert {name: count for name, count in noticed.items() if count} == {}


def record_conduct(*arguments, pkrec=("pkrec",), seconds=0.5):
    """Returns what pkrec said."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        with started(*pkrec, *OFTEN, "-o", f"{folder}/run.pkd", *arguments) as recorder:
            let_run(read_number(recorder.stdout), seconds)
            assert_unharmed(recorder)
            finished(recorder)
            shutil.copy(f"{folder}/run.pkd", ".")
            return recorder.stderr.read().decode()


# ---- What is recorded ----

def test_an_ordinary_user_gets_branch_records_and_is_told_their_source(programs):
    done = run(*unprivileged(programs), "-b", *SOFTWARE, "--", "sh", "-c",
               f"sh -c '{SHELL_LOOP}' & {SHELL_LOOP}; wait; exit 3", status=3)
    assert len([line for line in done.stderr.decode().splitlines() if "branch" in line]) == 1
    Path("run.pkd").write_bytes(done.stdout)
    found, known = bursts("run.pkd"), facts("run.pkd")
    assert len({burst["pid"] for burst in found}) == 2 and known["branch_source"] == "software"
    ends = {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", known["burst_ends"])}
    assert ends["full"] == sum(len(burst["branches"]) == 2048 for burst in found)
    assert {(branch["cycles"], branch["mispredicted"])
            for burst in found for branch in burst["branches"]} == {(0, None)}
    # Newest first: each branch lies a little after the target of the one that follows it.
    for burst in found:
        for newer, older in zip(burst["branches"], burst["branches"][1:]):
            assert 0 <= int(newer["from"], 16) - int(older["to"], 16) < 4096
    assert "xecutions" in text("pkblocks", "--event", "branch-bursts", "run.pkd")


def test_tasks_that_are_briefer_than_a_period_get_bursts(programs):
    brief = SHELL_LOOP.replace("250000", "20000")
    run("pkrec", "-b", *SOFTWARE, "--branch-rate", 8000, "-o", "run.pkd", "--", "sh", "-c",
        f"for n in $(seq 40); do sh -c '{brief}'; done")
    assert summary("run.pkd")["branches"]


def test_software_is_the_default_without_hardware(programs):
    if run("pkrec", "-b", "--branch-source", "hardware", "--", "true", status=None).returncode == 0:
        pytest.skip("this machine has branch records")
    assert "in software, as this machine has no LBR" in run("pkrec", "-b", "true").stderr.decode()


@pytest.mark.parametrize("kinds, pattern", [
    ("any_call", r"call"), ("any_ret,u", r"ret"), ("cond", r"j(?!mp)"), ("ind_jmp", r"jmp +\*"),
    ("ind_call,call", r"call")])
def test_a_filter_keeps_only_its_kind(programs, kinds, pattern):
    program = compile_workload("branches/numeric.c", "numeric", "-no-pie", "-O1", "-lm").resolve()
    run("pkrec", "-j", kinds, *SOFTWARE, "--branch-rate", 200_000, "-o", "run.pkd", program,
        300_000)
    listing = text("objdump", "-d", "--no-show-raw-insn", program)
    code = {int(address, 16): instruction for address, instruction in re.findall(
        r"(?m)^ *(\w+):\t(?:bnd |notrack )?(.*)", listing)}
    sources = {int(branch["from"], 16)
               for burst in bursts("run.pkd") for branch in burst["branches"]}
    assert sources and (kinds == "any_ret,u" or sources & code.keys())
    assert [code[at] for at in sources & code.keys() if not re.match(pattern, code[at])] == []


@pytest.mark.parametrize("arguments, words, status", [
    ("-b --branch-source software -a", "whole CPUs", 125),
    ("-j any,k --branch-source software", "only in user space", 125),
    ("-j in_tx --branch-source software", "in_tx", 125),
    ("--branch-source software", "need -b", 2), ("-b --branch-source both", "hardware", 2),
    ("-b --branch-rate 5", "from 1000", 2),
    ("-b --branch-source hardware --branch-rate 5000", "-F", 2)])
def test_what_software_cannot_do_is_refused(programs, arguments, words, status):
    said = run("pkrec", *arguments.split(), "--", "touch", "ran", status=status).stderr.decode()
    assert words in said and said.count("\n") == 1 and not Path("ran").exists()


@pytest.mark.parametrize("target", ["--pid", "--tid"])
def test_attaching_and_the_window(conduct, target):
    with started(conduct, "worker") as process:
        pid = read_number(process.stdout)
        wait_until(lambda: status_of(pid, "Threads") == "2")
        worker, = {int(tid) for tid in os.listdir(f"/proc/{pid}/task")} - {pid}
        with controlled(*OFTEN, target, pid if target == "--pid" else worker, "--delay", -1, "-o",
                        "run.pkd") as recorder:
            let_run(pid, 0.05)
            opened_ns = time.monotonic_ns()
            recorder.tell("enable")
            let_run(pid, 0.1)
            recorder.tell("disable")
            closed_ns = time.monotonic_ns()
            let_run(pid, 0.05)
            recorder.tell("stop")
            finished(recorder)
        assert status_of(worker, "TracerPid") == "0"
        assert_unharmed(process)
    rows = as_json("pkreport", "--event", "branch-bursts", "--sort", "tid", "run.pkd")["rows"]
    assert [row["tid"] for row in rows] == [worker]
    found = summary("run.pkd")
    assert opened_ns < found["first_ns"] <= found["last_ns"] < closed_ns


def test_a_duration_lets_go_of_the_command(conduct):
    with started("pkrec", *OFTEN, "--delay", 50, "--duration", 300, "-o", "run.pkd", conduct,
                 "worker") as recorder:
        pid = read_number(recorder.stdout)
        wait_until(lambda: b"duration" in run("pkinfo", "run.pkd", status=None).stdout)
        let_run(pid, 0.05)
        assert_unharmed(recorder)
        finished(recorder)
    assert summary("run.pkd")["branches"]


def record_floating(programs, mode):
    """Returns what pkrec said, and how many full bursts the main and the other thread have.

    A traced thread has about 70. A held one has one only if it stops just before the loop.
    """
    program = compile_workload("branches/floating.c", programs / "floating")
    program.chmod(0o755)
    done = run(*unprivileged(programs), "-b", *SOFTWARE, "--branch-rate", 500_000, "--", program,
               mode)
    Path("run.pkd").write_bytes(done.stdout)
    full = [burst["tid"] == burst["pid"] for burst in bursts("run.pkd")
            if len(burst["branches"]) == 2048]
    return done.stderr.decode(), full.count(True), full.count(False)


def test_floating_point_is_followed_in_every_thread_of_a_numeric_program(programs):
    _, in_main, in_worker = record_floating(programs, "plain")
    assert in_main > 15 and in_worker > 15


def test_beside_an_event_loop_workers_are_followed_and_the_rest_is_told(programs):
    said, in_main, in_worker = record_floating(programs, "epoll")
    assert in_worker > 15 and in_main < in_worker / 3
    assert "too few executions" in said and "too few executions" in text("pkinfo", "run.pkd")


@pytest.mark.parametrize("mode", ["socket", "writer"])
def test_the_main_thread_is_not_traced_beside_one_that_may_do_io(programs, mode):
    said, in_main, in_worker = record_floating(programs, mode)
    assert in_worker > 15 and in_main < in_worker / 3 and "too few executions" in said


# ---- No harm ----

def test_a_life_of_epoll_signals_fork_and_exec_is_unchanged(programs, conduct):
    record_conduct(conduct, "events", pkrec=unprivileged(programs), seconds=1)
    assert summary("run.pkd")["samples"] > 20


@pytest.mark.parametrize("mode", ["sleeper", "waiter", "events"])
def test_ignored_signals_during_stops_wake_nobody(conduct, mode):
    """Were the main thread traced, a tenth of them would."""
    with started("pkrec", *OFTEN, "-o", "run.pkd", conduct, mode) as recorder:
        pid = read_number(recorder.stdout)
        let_run(pid, 0.1)
        for _ in range(int(os.environ.get("PK_SIGNALS", 1000))):
            os.kill(pid, signal.SIGWINCH)
            time.sleep(0.0003)
        assert_unharmed(recorder)
        finished(recorder)
    assert summary("run.pkd")["samples"] > 20


def test_a_thread_that_is_traced_into_fragile_calls_is_soon_left_untraced():
    need_sampling()
    program = compile_workload("branches/fragile.c", "fragile").resolve()
    assert int(run("pkrec", *OFTEN, "-o", "run.pkd", program).stdout) < 60
    assert summary("run.pkd")["samples"]


def test_children_that_exit_during_stops_wake_nobody(programs, conduct):
    record_conduct(conduct, "forker", pkrec=unprivileged(programs))
    assert summary("run.pkd")["samples"] > 20


def test_another_thread_may_exec_during_a_stop(programs, conduct):
    said = run(*unprivileged(programs), *OFTEN, conduct, "relay", 40, status=7).stderr
    assert b"missing" not in said


def test_a_thread_that_blocks_every_signal_has_bursts_too(conduct):
    assert "missing" not in record_conduct(conduct, "blocked")
    assert summary("run.pkd")["samples"] > 20


@pytest.mark.parametrize("mode", ["events", "spinner"])
def test_killing_pkrec_changes_nothing(conduct, mode):
    """The first is held, and the second traced."""
    chance, kills = random.Random(1), int(os.environ.get("PK_KILLS", 25))
    with started(conduct, mode) as process:
        pid = read_number(process.stdout)
        for _ in range(kills):
            with controlled(*OFTEN, "--pid", pid, "-o", "/dev/null") as recorder:
                # Half of the time, wait for a moment at which it is traced.
                deadline = time.monotonic() + chance.uniform(0.01, 0.03)
                aims = chance.random() < 0.5
                while time.monotonic() < deadline:
                    if aims and status_of(pid, "TracerPid") != "0":
                        break
                    time.sleep(0.0001)
                recorder.kill()
                recorder.wait()
            assert status_of(pid, "TracerPid") == "0"
        assert_unharmed(process)
        finished(process)


def test_a_command_outlives_a_killed_pkrec(conduct):
    with started("pkrec", *OFTEN, "-o", "run.pkd", conduct, "events") as recorder:
        pid = read_number(recorder.stdout)
        let_run(pid, 0.1)
        recorder.kill()
        let_run(pid, 0.1)
        assert_unharmed(recorder)


def test_job_control_stops_and_continues_it(conduct):
    with started(conduct, "worker") as process:
        pid = read_number(process.stdout)
        with controlled(*OFTEN, "--pid", pid, "-o", "run.pkd") as recorder:
            for _ in range(10):
                let_run(pid, 0.01)
                process.send_signal(signal.SIGSTOP)
                assert os.WSTOPSIG(os.waitpid(pid, os.WUNTRACED)[1]) == signal.SIGSTOP
                wait_until(lambda: {status_of(tid, "State")
                                    for tid in os.listdir(f"/proc/{pid}/task")} == {"T"})
                process.send_signal(signal.SIGCONT)
                assert os.WIFCONTINUED(os.waitpid(pid, os.WCONTINUED)[1])
            process.terminate()
            process.stdin.close()
            assert process.wait(PATIENCE_S) == -signal.SIGTERM
            finished(recorder)
    assert summary("run.pkd")["branches"]


def test_a_debugged_program_is_named_and_not_hindered(programs):
    done = run("pkrec", *OFTEN, "-o", "run.pkd", "--", "strace", "-o", "calls", sys.executable,
               "-c", "import os; sum(range(9000000)); os.getppid()", status=None)
    if done.returncode and b"Operation not permitted" in done.stderr:
        pytest.skip("ptrace is not allowed")
    assert done.returncode == 0 and "getppid" in Path("calls").read_text()
    assert "it is being debugged or traced" in done.stderr.decode()


def test_a_program_gains_its_privileges_even_in_the_middle_of_a_stop(programs, conduct):
    need_root()
    if os.statvfs(programs).f_flag & os.ST_NOSUID:
        pytest.skip("the folder is mounted nosuid")
    privileged = Path(shutil.copy(conduct, programs / "privileged"))
    privileged.chmod(0o4755)
    try:
        assert "privileges" in record_conduct(conduct, "exec", privileged, "privileged",
                                              pkrec=unprivileged(programs), seconds=1)
    finally:
        privileged.unlink()
