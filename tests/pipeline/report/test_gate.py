"""pkdiff passes only what it can judge. Recordings are synthetic unless a test runs pkrec."""

import csv
import io
import json

import pytest

from harness import compile_workload, need_sampling, run, text
from synthetic import NO_KERNEL, STACKS, Recording

MS = 10**6
USER_ONLY = [{"name": "cpu-clock", "flags": STACKS | NO_KERNEL}]


def record(path, costs, runs=5, unsampled=None, comm="app", exits=0, loss=None, named_pids=(),
           events=("cpu-clock",), **facts):
    """`costs` maps a stack, as "leaf;caller", to milliseconds; one that ends in ";" is truncated.
    With `unsampled` milliseconds the run has cpu_ns. A fact may be a list with each run's value."""
    if unsampled is not None:
        facts["cpu_ns"] = round((sum(costs.values()) + unsampled) * MS)
    recording = None
    for number in range(runs):
        own = [(key, str(value[number] if isinstance(value, list) else value))
               for key, value in facts.items()]
        if recording:
            recording.run(events=events, facts=own)
        else:
            recording = Recording(events=events, facts=own)
        for pid in named_pids:
            recording.sideband("comm", pid=pid)
        for stack, ms in costs.items():
            for _ in range(ms):
                recording.sample(stack.rstrip(";").split(";"), truncated=stack.endswith(";"))
        for tid in range(exits):
            recording.sideband("exit", tid=200 + tid)
        if loss:
            recording.loss(*loss)
        if unsampled:
            recording.unsampled(round(unsampled * MS), comm=comm)
    return recording.write(path)


class Gate:
    """The outcome of pkdiff --fail-above on base.pkd and new.pkd."""

    def __init__(self, *options, status, percent=5):
        done = run("pkdiff", "--format", "json", "--fail-above", percent, *options, "base.pkd",
                   "new.pkd", status=status)
        table = json.loads(done.stdout)
        self.message = done.stderr.decode()
        self.notes = "\n".join(table["notes"])
        self.total = table["total"]
        self.rows = {row.get("symbol"): row for row in table["rows"]}
        self.verdicts = {name: row["verdict"]
                         for name, row in {**self.rows, "[total]": self.total}.items()
                         if row["verdict"] != "unclear"}


# ---- How runs ended ----

@pytest.mark.parametrize("base, new, reason", [
    ({"exit_status": 0}, {"exit_status": 139, "signal": 11}, "run 1 of new.pkd died of SIGSEGV"),
    ({"exit_status": 0}, {"exit_status": 1}, "run 1 of new.pkd exited with status 1"),
    ({"exit_status": 2}, {"exit_status": 0}, "run 1 of base.pkd exited with status 2"),
    ({}, {"exit_status": 1}, "exit statuses differ"),
    ({"exit_status": 0}, {"exit_status": [0, 0, 0, 7, 0]}, "run 4 of new.pkd exited with status 7"),
    ({"exit_status": [0, 1, 0, 0, 0]}, {"exit_status": [0, 1, 0, 0, 0]}, "run 2 of base.pkd"),
    ({"exit_status": 143, "signal": 15}, {"exit_status": 143, "signal": 15}, "died of SIGTERM"),
    ({"exit_status": 134}, {"exit_status": 134}, "died of SIGABRT"),  # as format 1.0 tells it
    ({"ended_by": "command"}, {"ended_by": "duration"}, "new.pkd was stopped before"),
    ({"ended_by": "duration", "wall_ns": 7000 * MS}, {"ended_by": "signal", "wall_ns": 1000 * MS},
     "after 7.000 s in base.pkd and after 1.000 s in new.pkd"),
])
def test_runs_that_ended_differently_are_not_comparable(base, new, reason):
    record("base.pkd", {"f": 140}, **base)
    record("new.pkd", {"f": 20}, **new)
    gate = Gate(status=1)
    assert reason in gate.message and reason in gate.notes and not gate.verdicts


@pytest.mark.parametrize("facts", [
    {"exit_status": 1, "ended_by": "command"},
    {"exit_status": 130, "ended_by": "signal", "wall_ns": 1000 * MS},
    {"exit_status": 130},
])
def test_runs_that_ended_alike_are(facts):
    record("base.pkd", {"f": 140}, **facts)
    record("new.pkd", {"f": 20}, **facts)
    assert Gate(status=0).verdicts == {"f": "faster", "[total]": "faster"}


# ---- Wall time ----

@pytest.mark.parametrize("ending", [{"ended_by": "command"}, {"exit_status": 0}])
@pytest.mark.parametrize("runs", [1, 5])
def test_a_sleep_fails_the_gate(ending, runs):
    record("base.pkd", {"f": 60}, runs, wall_ns=62 * MS, **ending)
    record("new.pkd", {"f": 60}, runs, wall_ns=1062 * MS, **ending)
    gate = Gate(status=4)
    assert "wall time is 1612.9% slower" in gate.message
    assert (gate.total["verdict"], gate.total["wall_verdict"]) == ("unclear", "slower")
    for form in ("text", "markdown"):
        lines = text("pkdiff", "--format", form, "base.pkd", "new.pkd").splitlines()
        assert [line.endswith(", slower") for line in lines if "Wall time" in line] == [True]
    [row] = csv.DictReader(io.StringIO(text("pkdiff", "--format", "csv", "base.pkd", "new.pkd")))
    assert row["wall_verdict"] == "slower"


def test_a_longer_sleep_fails_though_nothing_was_sampled():
    record("base.pkd", {}, wall_ns=100 * MS, exit_status=0)
    record("new.pkd", {}, wall_ns=200 * MS, exit_status=0)
    assert "wall time is 100.0% slower" in Gate(status=4).message


@pytest.mark.parametrize("ending, options", [
    ({"ended_by": "control", "exit_status": 0}, []), ({"ended_by": "target"}, []), ({}, []),
    ({"ended_by": "command"}, ["--time", "0%-100%"])])
def test_a_length_that_no_command_set_gets_no_verdict(ending, options):
    record("base.pkd", {"f": 60}, wall_ns=62 * MS, **ending)
    record("new.pkd", {"f": 60}, wall_ns=1062 * MS, **ending)
    assert Gate(*options, status=0).total["wall_verdict"] is None


@pytest.mark.parametrize("costs", [{}, {"f": 1}])
def test_a_millisecond_at_the_start_is_no_regression(costs):
    record("base.pkd", costs, unsampled=0.5, wall_ns=2 * MS, ended_by="command")
    record("new.pkd", costs, unsampled=1.5, wall_ns=3 * MS, ended_by="command")
    gate = Gate(status=0)
    assert (gate.verdicts, gate.total["wall_verdict"]) == ({}, "unclear")


# ---- Truncated stacks ----

WHOLE = {"work;copy;phase_a;main": 150, "work;phase_b;main": 50}
CUT = {"work;copy;": 150, "work;phase_b;main": 50}


@pytest.mark.parametrize("base, new", [(WHOLE, CUT), (CUT, WHOLE), (CUT, CUT)])
def test_no_verdict_that_cut_stacks_could_overturn(base, new):
    record("base.pkd", base)
    record("new.pkd", new)
    gate = Gate("--children", status=1)
    assert not gate.verdicts and "truncated stacks" in gate.message
    assert ("No verdict on" in gate.notes) == (base != new)
    assert not Gate(status=0).verdicts


def test_verdicts_that_cut_stacks_cannot_overturn_stand():
    record("base.pkd", CUT)
    record("new.pkd", {**CUT, "work;copy;": 250})
    assert Gate("--children", status=4).verdicts == dict.fromkeys(["work", "copy", "[total]"],
                                                                  "slower")


def test_a_few_cut_stacks_do_not_stop_the_gate():
    for path in ("base.pkd", "new.pkd"):
        record(path, {**WHOLE, "work;": 1})
    assert not Gate("--children", status=0).verdicts


# ---- Missing time ----

def test_work_that_moves_into_unsampled_time_is_slower():
    record("base.pkd", {"setup": 100, "handle": 200}, unsampled=1)
    record("new.pkd", {"setup": 100}, unsampled=410)
    gate = Gate(status=4)
    assert gate.verdicts == {"[total]": "slower", "[unsampled] app": "slower"}
    assert gate.total["change"] == 209 * MS
    assert "No verdict on handle: unsampled time could overturn it" in gate.notes
    assert "unsampled time" in Gate("--symbol", "handle", status=1).message


def test_it_may_hide_among_much_more():
    record("base.pkd", {"f": 100, "g": 100}, unsampled=1000, events=USER_ONLY)
    record("new.pkd", {"g": 100}, unsampled=1180, events=USER_ONLY)
    assert "f may be over 20% slower, given unsampled time" in Gate(percent=20, status=1).message


@pytest.mark.parametrize("ms, status, verdicts", [
    (100, 0, {}), (150, 4, {"f": "slower"}), (50, 0, {"f": "faster"})])
def test_kernel_time_on_both_sides_leaves_the_gate_usable(ms, status, verdicts):
    record("base.pkd", {"f": 100, "g": 100}, unsampled=1800, events=USER_ONLY, comm="old")
    record("new.pkd", {"f": ms, "g": 100}, unsampled=1800, events=USER_ONLY, comm="new")
    gate = Gate(status=status)
    assert gate.verdicts == verdicts and gate.rows["[unsampled] new"]["ratio"] == 1


@pytest.mark.parametrize("gap, cause", [
    ({"exits": 500}, "brief tasks"),
    ({"missed_samples": 400}, "missed samples"),
    ({"loss": (40, "throttle")}, "throttled samples"),
])
def test_time_that_a_recording_without_cpu_ns_lacks(gap, cause):
    record("base.pkd", {"setup": 100, "handle": 200})
    record("new.pkd", {"setup": 100}, **gap)
    gate = Gate(status=1)
    assert not gate.verdicts and cause in gate.message and cause in gate.notes
    assert gate.total["change_high"] > 200 * MS


def test_a_small_loss_may_hold_a_small_row():
    record("base.pkd", {"f": 4000, "g": 100})
    record("new.pkd", {"f": 4000}, loss=(110,))
    assert "No verdict on g: lost records" in Gate(status=0, percent=50).notes


@pytest.mark.parametrize("description", [
    {"exits": 4}, {"exits": 500, "unsampled": 0}, {"exits": 500, "named_pids": (1, 2)}])
def test_tasks_that_hide_nothing(description):
    """They are few, or their time is charged, or whole CPUs were sampled."""
    record("base.pkd", {"f": 300}, **description)
    record("new.pkd", {"f": 200}, **description)
    assert Gate(status=0).verdicts == {"f": "faster", "[total]": "faster"}


# ---- Too little to go by ----

def test_too_few_samples():
    record("base.pkd", {"f": 2}, runs=1)
    record("new.pkd", {"f": 2}, runs=1)
    assert "too few samples" in Gate(status=1).message


@pytest.mark.parametrize("ms, status", [(105, 0), (130, 1), (150, 1), (300, 4)])
def test_one_run_a_side(ms, status):
    record("base.pkd", {"f": 100}, runs=1)
    record("new.pkd", {"f": ms}, runs=1)
    assert ("record more runs" in Gate(status=status).message) == (status == 1)


def test_a_limit_below_the_smallest_verdict():
    record("base.pkd", {"f": 1000})
    record("new.pkd", {"f": 1020})
    assert not Gate(status=0).verdicts
    assert Gate(percent=1, status=4).verdicts == {"f": "slower", "[total]": "slower"}


@pytest.mark.parametrize("new, status", [
    ({"a": 900, "c": 200}, 4),            # b became c, and twice as slow
    ({"a": 900, "b": 20, "c": 180}, 4),   # most of it did
    ({"a": 900, "c": 100}, 0),
    ({"a": 700, "c": 300}, 0),            # c took work from a too
    ({"a": 900, "b": 100, "c": 100}, 0),  # more work, which counts through the total
])
def test_a_regression_that_moves_into_a_new_function(new, status):
    record("base.pkd", {"a": 900, "b": 100})
    record("new.pkd", new)
    assert ("such as c, make" in Gate(percent=20, status=status).message) == (status == 4)


def test_a_cost_that_the_baseline_lacks_altogether():
    record("base.pkd", {"f": 100})
    record("new.pkd", {"f": 100, "g": 100})
    assert "and the baseline none" in Gate("--symbol", "g", status=4).message


# ---- Real programs ----

def record_requests(base, new):
    need_sampling()
    program = compile_workload("requests.c", "requests").resolve()
    with open("base.pkd", "wb") as base_file, open("new.pkd", "wb") as new_file:
        for _ in range(5):
            for file, way in ((base_file, base), (new_file, new)):
                file.write(run("pkrec", "--", program, way, status=None).stdout)


def test_requests_that_move_to_brief_threads_and_take_twice_as_long():
    record_requests("inline", "threads")
    gate = Gate(status=4)
    assert gate.total["verdict"] == "slower" and gate.total["change"] > 150 * MS


def test_a_build_that_crashes_early():
    record_requests("inline", "crash")
    gate = Gate(status=1)
    assert not gate.verdicts and "new.pkd died of SIGABRT" in gate.message


def test_a_build_that_sleeps():
    record_requests("setup", "sleep")
    assert Gate(status=4).total["wall_verdict"] == "slower"


def test_a_build_whose_stacks_outgrow_the_copy():
    record_requests("inline", "big-frame")
    table = json.loads(text("pkdiff", "--children", "--format", "json", "base.pkd", "new.pkd"))
    assert [row["verdict"] for row in table["rows"] if row["symbol"] == "main"] == ["unclear"]
