"""--sort and --weight by dimensions and fields, and tables of trace records."""

import re
from collections import Counter

import pytest

from harness import ROOT, as_json, corpus, run, text
from synthetic import RUNNABLE, Recording
from tracing.forms import FORMS, forms_fixture  # noqa: F401
from tracing.trace_dat import TraceDat, trace_cmd

SAMPLED = ["sampled.pkd", "perf.data", "script.txt"]
# The kernel's text gives a thread the name that it has when the line is printed.
NAMED = [form for form in FORMS if form != "kernel.txt"]
EXITS = ["--event", "sys_exit_pwrite64"]
TRACE = b"""\
  db-10 [000] ..... 1.000001: io: ret=-2 path=/etc/a,b
  db-10 [001] ..... 1.000002: io: ret=8 path==cmd
  db-10 [001] ..... 1.000003: io: ret=18446744073709551615 path=x
  sh-20 [002] ..... 1.000004: io: ret=-1 path=x
  sh-20 [002] ..... 1.000005: io: ret=none path=x
  sh-20 [002] ..... 1.000006: io: path=x
  sh-20 [003] ..... 1.000007: wake: comm=db pid=10
"""


def table(keys, *argv, figure="samples", command="pkreport", **options):
    """The figure of each row, by its values for the keys."""
    rows = as_json(command, "--sort", keys, *argv, **options)["rows"]
    found = {tuple(row[key] for key in keys.split(",")): row[figure] for row in rows}
    assert len(found) == len(rows)
    return found


@pytest.mark.parametrize("form", NAMED)
def test_known_calls_by_their_fields(forms, form):
    assert table("comm,field:ret", *EXITS, "--where", "ret < 0", forms / form) == {
        ("post man", -9): 7, ("reader", -22): 3}
    assert table("field:args[0],field:args[2]", "--where", "args[0] == 99", forms / form) == {
        (99, 1): 7}
    rows = as_json("pkreport", *EXITS, forms / form)["rows"]
    assert sum(row["self"] for row in rows) == 50
    if form not in SAMPLED:
        assert {row["comm"]: row["samples"] for row in rows} == {"post man": 47, "reader": 3}


@pytest.mark.parametrize("form", NAMED)
def test_known_bytes_are_the_weight(forms, form):
    asked = ["--weight", "field:count", forms / form]
    assert table("comm", *asked, figure="self") == {("post man",): 820 + 7, ("reader",): 3}
    written = ["--weight", "field:ret", *EXITS, forms / form]
    assert table("comm", *written, figure="self") == {("post man",): 820, ("reader",): 0}
    assert table("comm", *written) == {("post man",): 47, ("reader",): 3}
    assert "Counted as 0: 10 negative values" in text("pkreport", *written)
    assert table("comm", "--comm", "reader", *asked, figure="self") == {("reader",): 3}


@pytest.mark.parametrize("form", NAMED)
def test_forms_do_not_differ(forms, form):
    rows = as_json("pkdiff", "--sort", "comm,field:ret", "--where", "ret < 0", *EXITS,
                   forms / FORMS[0], forms / form)["rows"]
    assert {(row["comm"], row["field:ret"], row["base"], row["new"]) for row in rows} == {
        ("post man", -9, 7, 7), ("reader", -22, 3, 3)}


def test_the_kernels_text_has_the_same_figures(forms):
    assert table("field:ret", *EXITS, "--where", "ret < 0", forms / "kernel.txt") == {
        (-9,): 7, (-22,): 3}
    assert table("event", "--weight", "field:count", forms / "kernel.txt", figure="self") == {
        ("syscalls:sys_enter_pwrite64",): 830}


@pytest.mark.parametrize("form", SAMPLED)
def test_pictures_and_exports_take_the_weight(forms, form):
    asked = ["--weight", "field:count", forms / form]
    lines = text("pkexport", "--no-comm", *asked).splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == 830
    assert "830, 100.00%" in text("pkflame", "--format", "svg", *asked)
    assert table("comm", "--comm", "reader", "--percentage", "absolute", *asked,
                 figure="self_percent") == {("reader",): pytest.approx(100 * 3 / 830)}
    assert b"no weights" in run("pkexport", "--format", "perf", *asked, status=2).stderr


@pytest.mark.parametrize("name", ["lisa-arm64-sched_load.v6.dat", "trappy-arm64-sched.v6.dat"])
def test_switches_equal_trace_cmds(name):
    path = corpus(f"tracedat/{name}")
    report = trace_cmd("report", "-R", path)
    switches = re.findall(r"\[(\d+)\] .* sched_switch: .* prev_state=(\w+) next_comm=(.*) "
                          r"next_pid=\d+ next_prio=(\d+)", report)
    assert len(switches) > 100
    expected = Counter((int(cpu), int(state, 0), comm) for cpu, state, comm, _ in switches)
    keys = "cpu,field:prev_state,field:next_comm"
    assert table(keys, "--event", "sched_switch", path) == expected
    for form in path.read_bytes(), report.encode():
        assert table("event", "--weight", "field:next_prio", "--event", "sched_switch", stdin=form,
                     figure="self").popitem()[1] == sum(int(each[3]) for each in switches)


def test_every_sort_of_value_keeps_its_type():
    assert list(table("event,field:ret", stdin=TRACE)) == [
        ("io", -2), ("io", -1), ("io", 8), ("io", 2**64 - 1), ("io", "none"), ("io", None),
        ("wake", None)]
    assert table("comm,field:comm", "--event", "wake", stdin=TRACE) == {("sh", "db"): 1}
    lines = text("pkreport", "--sort", "field:path", "--format", "csv", stdin=TRACE).splitlines()
    assert [line.split(",", 4)[4] for line in lines] == [
        "field:path", "x", '"/etc/a,b"', "'=cmd", ""]


def test_people_see_the_word_for_a_number():
    trace = TraceDat()
    trace.symbols = {0xffffffff81000000: "expire", 0xffffffff81000100: "end"}
    timer = trace.define("timer", [("void * function", 8), ("int mode", 4)],
                         '"function=%ps mode=%s", REC->function, REC->mode ? "rel" : "abs"')
    for time_ns, mode in enumerate([1, 1, 0]):
        trace.event(timer, trace.pack("Qi", 0xffffffff81000000, mode), 10**9 + time_ns)
    keys = "field:function,field:mode"
    trace.write("trace.dat")
    assert table(keys, "trace.dat") == {(0xffffffff81000000, 1): 2, (0xffffffff81000000, 0): 1}
    lines = text("pkreport", "--sort", keys, "trace.dat").splitlines()
    assert [line.split()[-2:] for line in lines[-3:]] == [
        ["function", "mode"], ["expire", "rel"], ["expire", "abs"]]


def test_records_without_a_number_have_no_weight():
    asked = ["--weight", "field:ret", "--time", ",1.0000025 1.0000035,"]
    assert table("comm", *asked, stdin=TRACE, figure="self") == {("db",): 8, ("sh",): 0}
    assert ("Counted as 0: 2 negative values. Left out: 3 records without it"
            in text("pkreport", *asked, stdin=TRACE))


@pytest.mark.parametrize("argv, status, message", [
    (["pkreport", "--sort", "field:rte"], 1, "the fields are comm, path, pid, ret"),
    (["pkreport", "--live", "--sort", "field:rte"], 1, "the fields are comm, path, pid, ret"),
    (["pkreport", "--weight", "field:rte"], 1, "the fields are comm, path, pid, ret"),
    (["pkreport", "--weight", "field:path"], 1, "'path' is no number"),
    (["pkreport", "--weight", "field:ret"], 1, "more than 64 bits"),
    (["pkflame", "--format=svg", "--weight", "field:pid"], 1, "trace records have no stacks"),
    (["pkreport", "--weight", "ret"], 2, "not one of field:NAME, period"),
    (["pkreport", "--sort", "field:"], 2, "not one of"),
    (["pkreport", "--sort", "field:" + "x" * 66], 2, "at most 71"),
    (["pkreport", "--sort", ",".join(f"field:f{i}" for i in range(24))], 2, "at most 23"),
    (["pkdiff", "--profile", "--weight", "field:ret", "base"], 2, "leave out --weight"),
])
def test_errors_name_the_cause(argv, status, message):
    assert message in run(*argv, stdin=TRACE, status=status).stderr.decode()


def test_a_selection_of_nothing_is_no_missing_field():
    assert table("field:ret", "--weight", "field:ret", "--where", "ret == 5", stdin=TRACE) == {}


def mixed():
    """Trace records come first, and go on in a second segment."""
    recording = Recording(events=("cpu-clock", "io"))
    for _ in range(2):
        recording.trace("  db-10 [000] ..... 1.000001: io: ret=4\n", event="io", comm="db")
        recording.flush()
        recording.sample(["main"])
        recording.end_segment()
    return recording.bytes()


def test_beside_samples_trace_records_count_when_the_keys_describe_them():
    report = as_json("pkreport", stdin=mixed())
    assert [(row["symbol"], row["samples"]) for row in report["rows"]] == [("main", 2)]
    assert "comm" not in report["rows"][0] and "left out" in report["notes"][0]
    assert [event["period"] for event in report["inputs"][0]["events"]] == [2 * 10**6, 0]
    assert table("event,comm", stdin=mixed()) == {("cpu-clock", "app"): 2, ("io", "db"): 2}
    row, = as_json("pkreport", "--weight", "field:ret", stdin=mixed())["rows"]
    assert (row["comm"], row["self"]) == ("db", 8) and "symbol" not in row


@pytest.mark.parametrize("facts, expected", [
    ([("wait_piece_ns", str(10**9))], {("sleeping",): 5, ("runnable",): 7}), ([], {(None,): 5})])
def test_waits_by_state(facts, expected):
    recording = Recording(events=("off-cpu",), facts=facts)
    recording.sample(["nap"], period=2)
    recording.sample(["read"], period=3)
    if facts:
        recording.sample(["spin"], period=7, flags=RUNNABLE)
    assert table("state", stdin=recording.bytes(), figure="self") == expected


def test_the_gate_sees_more_bytes():
    for name, size in ("base.pkd", 100), ("new.pkd", 200):
        recording = Recording(events=("io",))
        for number in range(5):
            if number:
                recording.run(events=("io",))
            for _ in range(1000):
                recording.trace(f"  db-10 [000] ..... 1.000001: io: size={size}\n", event="io")
        recording.write(name)
    gate = ["pkdiff", "--fail-above", "20", "base.pkd", "new.pkd"]
    run(*gate)
    assert b"100.0% slower" in run(*gate, "--weight", "field:size", status=4).stderr


def test_the_manual_has_every_key():
    message = run("pkreport", "--sort", "?", status=2).stderr.decode()
    keys = re.search("one of (.*), self", message)[1].split(", ")
    manual = (ROOT / "spec" / "man" / "pkreport.md").read_text()
    assert [key for key in keys if f"`{key}`" not in manual] == []
