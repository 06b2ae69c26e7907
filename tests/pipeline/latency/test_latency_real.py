"""pklatency on recordings of programs that know what held them up."""

import statistics
import subprocess
from pathlib import Path

import pytest

from harness import as_json, compile_workload, need_sampling, run, text
from live_recording import need_tracepoints

ROUNDS = 10


def rows(*argv):
    return as_json("pklatency", *argv)["rows"]


def functions(stack):
    return [frame["symbol"] for frame in stack]


@pytest.fixture(scope="module")
def four_waits(tmp_path_factory):
    return compile_workload("latency/four_waits.c", tmp_path_factory.mktemp("waits") / "four_waits")


@pytest.fixture(scope="module")
def waits(four_waits):
    need_tracepoints()
    recording = four_waits.with_suffix(".pkd")
    run("pkrec", "--sched", "-o", recording, "--", four_waits)
    return recording


def test_the_worst_delays_are_the_programs_own_and_name_the_culprit():
    need_tracepoints()
    program = compile_workload("latency/late_tick.c", "./late_tick").resolve()
    if run(program, "hog", status=None).returncode == 77:
        pytest.skip("real-time priority is refused")
    with subprocess.Popen(["pkrec", "--sched", "-o", "run.pkd", "--", program, "tick"],
                          stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as recorder:
        assert "ready\n" in recorder.stderr
        run(program, "hog", 9, 14, 11, 13, 12, 10, 15)
        recorder.stdin.close()
        late = [tuple(map(int, line.split()[1:])) for line in recorder.stderr
                if line.startswith("late ")]
    assert recorder.returncode == 0
    worst = rows("run.pkd", "--kind", "runqueue", "--comm", "ticker", "--worst", 99)
    delays = [row for row in worst
              if row["ran_instead"][0]["comm"] == "hog" and row["duration_ns"] > 5000000]
    assert len(delays) == 7
    errors = []
    for delay in delays:
        end_ns = delay["start_ns"] + delay["duration_ns"]
        own_ns, _ = min(late, key=lambda tick: abs(tick[1] - end_ns))
        errors.append(own_ns - delay["duration_ns"])
        assert delay["waker_interrupt"] and delay["waker_tid"] is None
    # The program's figure also has the timer's own lateness, which a hypervisor can stretch.
    assert min(errors) >= 0 and statistics.median(errors) < 100000


def test_the_default_table_tells_four_threads_waits_apart(waits):
    found = rows(waits)
    longest = {}
    for row in found:
        if row["kind"] == "wait":
            longest.setdefault(row["comm"], row)
    assert {comm: (longest[comm]["name"], longest[comm]["symbol"])
            for comm in ("keeper", "queuer", "reader")} == {
        "keeper": ("usleep", "hold_for_long"), "queuer": ("pthread_mutex_lock", "take_lock"),
        "reader": ("read", "reader")}
    assert longest["keeper"]["count"] == ROUNDS and longest["keeper"]["min_ns"] > 29000000
    spinners, = (row for row in found if (row["kind"], row["name"]) == ("runqueue", "spinner"))
    assert spinners["total_ns"] > 200000000


def test_the_worst_wait_for_a_lock_was_ended_by_its_holder(waits):
    argv = waits, "--kind", "wait", "--focus", "^take_lock$", "--worst", 1
    worst, = rows(*argv)
    assert (worst["comm"], worst["waker_comm"], worst["state"]) == ("queuer", "keeper", "sleep")
    assert "take_lock" in functions(worst["stack"])
    assert "hold_for_long" in functions(worst["waker_stack"])
    stack, waker = text("pklatency", *argv).split("Woken by keeper")
    assert "take_lock  four_waits.c:" in stack and "hold_for_long  four_waits.c:" in waker
    assert rows(waits, "--kind", "wait", "--symbol", "take_lock", "--worst", 1) == [worst]
    assert worst not in rows(waits, "--ignore", "take_lock", "--worst", 999)


@pytest.mark.parametrize("command, figure, selection", [
    ("pklatency", "total_ns", ("--kind", "wait")), ("pkreport", "self", ("--event", "off-cpu"))])
def test_waits_add_up_by_waker(waits, command, figure, selection):
    def waker_of(function):
        found = as_json(command, waits, *selection, "--focus", function, "--sort", "waker")["rows"]
        return max(found, key=lambda row: row[figure])["waker"]

    assert waker_of("^reader$") == waker_of("take_lock") == "keeper"
    assert waker_of("usleep").startswith("[")


def test_each_piece_of_a_long_wait_has_the_waker_that_came_later():
    need_tracepoints()
    run("pkrec", "--sched", "-o", "run.pkd", "--", "sh", "-c", "sleep 2.2; :")
    for window in ((), ("--time", "+0,+600ms")):
        argv = "pkreport", "run.pkd", "--event", "off-cpu", "--comm", "sh", *window
        found = as_json(*argv, "--sort", "waker")["rows"]
        assert len({row["waker"] for row in found}) == len(found)
        whole, = as_json(*argv, "--sort", "comm")["rows"]
        assert sum(row["self"] for row in found) == whole["self"]
        woken, = (row["self"] for row in found if row["waker"] == "sleep")
        assert woken > (300000000 if window else 2000000000)


def test_system_calls_have_names_arguments_results_and_errors():
    need_tracepoints()
    Path("calls.c").write_text('#include <unistd.h>\nint main(void) { for (int i = 0; i < 5; i++) '
                               'dup(i < 3 ? 900 + i : 0); }\n')
    run("gcc", "-g", "calls.c", "-o", "calls")
    run("pkrec", "--syscalls", "-g", "-o", "run.pkd", "--", "./calls")
    argv = "run.pkd", "--where", "name == dup"
    assert [(row["count"], row["errors"]) for row in rows(*argv)] == [(5, 3)]
    assert {(row["error"], row["symbol"]): row["count"]
            for row in rows(*argv, "--sort", "error,symbol")} == {("EBADF", "main"): 3,
                                                                  (None, "main"): 2}
    failed = rows(*argv, "--where", "error == EBADF", "--worst", 9, "--sort", "start_ns")
    assert [(row["fields"]["args"][0], row["fields"]["ret"], row["error"]) for row in failed] == [
        (900 + i, -9, "EBADF") for i in range(3)]


def test_switch_records_alone_give_waits_and_say_what_is_missing(four_waits):
    need_sampling()
    run("pkrec", "--off-cpu", "-o", "run.pkd", "--", four_waits)
    table = as_json("pklatency", "run.pkd", "--sort", "comm")
    assert "has no wake-ups" in table["notes"][0] and "--sched as root" in table["notes"][1]
    total = {kind: sum(row["total_ns"] for row in table["rows"]
                       if (row["kind"], row["comm"]) == (kind, comm))
             for kind, comm in (("wait", "keeper"), ("runqueue", "spinner"))}
    assert total["wait"] > ROUNDS * 29000000 and total["runqueue"] > 200000000
