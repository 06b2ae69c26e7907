"""pkexport's folded stacks and CSV, and what all of its formats have in common."""

import csv
import io
import re
from collections import Counter

import pytest

from harness import as_json, corpus, run, samples, text
from pictures import (GRAPH_TRACE, HOSTILE, MS, hostile_recording, known_recording, need,
                      real_recording, report)
from synthetic import Frame, Recording

SAMPLE_FORMATS = ["folded", "pprof", "firefox", "perfetto", "perf", "csv"]


def folded(*argv, **options):
    lines = text("pkexport", "--format", "folded", *argv, **options).splitlines()
    stacks = {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}
    assert len(stacks) == len(lines)
    return stacks


def rows(*argv):
    return list(csv.DictReader(io.StringIO(text("pkexport", "--format", "csv", *argv))))


def test_folded_stacks_start_with_the_thread_and_weigh_the_period():
    assert folded(known_recording("run.pkd")) == {
        "app;main;parse": 500 * MS, "app;main;draw": 500 * MS,
        "worker;main;wait_for;spin": 250 * MS}


def test_folded_options():
    known_recording("run.pkd")
    assert folded("--samples", "--no-comm", "--no-inline", "--tid", 101, "run.pkd") == {
        "main;wait_for": 250}
    assert folded("--event", "page-faults", "run.pkd") == {"app;main;draw": 70}
    assert b"--event" in run("pkexport", "run.pkd").stderr


def test_folded_stacks_that_read_alike_are_one_line():
    recording = Recording()
    for dso in "/bin/a", "/bin/b":
        recording.sample(Frame("main", dso=dso), period=5)
    assert folded(recording.write("run.pkd")) == {"app;main": 10}


def test_folded_stacks_read_back_with_the_same_report():
    recording = corpus("lbr/propeller-new.data")
    assert report(stdin=run("pkexport", recording).stdout) == report(recording)


def test_hostile_names_stay_one_folded_name():
    names = [name.replace(";", ":") for name in HOSTILE.values()]
    assert folded(hostile_recording("run.pkd")) == {
        f"{name};main;{name}": number * MS for number, name in enumerate(names, 1)}


@pytest.mark.heavy
def test_flamegraph_pl_draws_pkreports_totals(tmp_path):
    recording = real_recording(tmp_path)
    picture = text(need("perl"), "/usr/share/perl5/Devel/NYTProf/flamegraph.pl", "--minwidth", 0,
                   stdin=run("pkexport", recording).stdout)
    drawn = Counter()
    for name, weight in re.findall(r"<title>(.*) \(([\d,]+) samples", picture):
        drawn[name] += int(weight.replace(",", ""))
    totals = report("--children", recording, field="total")
    assert drawn["all"] == report(recording).total()
    assert all(drawn[name] == totals[name] > 0 for name in ("alone", "shared", "left", "mix"))


def test_a_csv_row_holds_all_of_a_sample():
    recording = Recording(host="web1", wall_ns=5 * 10**9, run_id=(1, 2))
    leaf = Frame("wait_for", start=0x1000, offset=4, bias=0x400000, build_id="ab12", file="w.c",
                 line=3, inlined=(("spin", "spin.h", 9),))
    for _ in range(2):
        recording.sample([leaf, "main"], period=7, time_ns=10**9 + 11, cpu=3, tid=101)
    first, second = rows("--label", "v1", recording.write("run.pkd"))
    assert first == dict(
        host="web1", run_id=f"{1:016x}{2:016x}", label="v1", unix_ns="5000000011",
        time_ns="1000000011", ordinal="0", cpu="3", pid="100", tid="101", comm="app",
        event="cpu-clock", period="7", address="0x401004", dso="app", build_id="ab12",
        symbol="spin", file="spin.h", line="9", stack="main;wait_for;spin")
    assert second == {**first, "ordinal": "1"}


def test_csv_rows_are_the_samples_of_a_real_recording():
    recording = corpus("lbr/propeller-new.data")
    assert ([(int(row["time_ns"]), row["cpu"], int(row["period"]), row["address"])
             for row in rows(recording)] ==
            [(sample["time_ns"], "", sample["period"], sample["stack"][0]["address"])
             for sample in samples(recording)])


def test_hostile_names_stay_one_csv_field():
    names = [name.replace("\\x0a", "\n") for name in HOSTILE.values()]
    raw = rows("--raw", hostile_recording("run.pkd"))
    assert [(row["symbol"], row["file"], row["comm"]) for row in raw] == [
        (name,) * 3 for name in names]
    guarded = [field for row in rows("run.pkd") for field in row.values()]
    assert "'=1+1" in guarded and not any(field.startswith(tuple("=+-@")) for field in guarded)


@pytest.mark.parametrize("form", SAMPLE_FORMATS)
def test_a_cut_recording_is_exported_with_status_3(form):
    cut = known_recording("run.pkd").read_bytes()[:-200]
    assert as_json("pkinfo", stdin=cut, status=3)["samples"]
    assert run("pkexport", "--format", form, stdin=cut, status=3).stdout


@pytest.mark.parametrize("form", SAMPLE_FORMATS)
def test_a_selection_that_matches_nothing_says_so(form):
    done = run("pkexport", "--format", form, "--cpu", 9, known_recording("run.pkd"), status=None)
    assert done.returncode in (0, 1) and b"match" in done.stderr


EVENT_TRACE = "# tracer: nop\n sh-7 [001] ..... 5.000002: sys_enter: NR 1 (1, 2)\n"


@pytest.mark.parametrize("form, trace", [("folded", EVENT_TRACE), ("pprof", EVENT_TRACE),
                                         ("csv", GRAPH_TRACE)])
def test_a_format_refuses_a_trace_that_it_cannot_hold(form, trace):
    done = run("pkexport", "--format", form, stdin=trace.encode(), status=1)
    assert b"no samples" in done.stderr and b"perfetto" in done.stderr


@pytest.mark.parametrize("form", ["perf", "perfetto"])
def test_formats_of_one_host_refuse_two(form):
    recording = Recording(host="web1")
    recording.sample("work")
    recording.run(host="web2")
    recording.sample("work")
    recording.write("run.pkd")
    assert b"--host" in run("pkexport", "--format", form, "run.pkd", status=1).stderr
    run("pkexport", "--format", form, "--host", "web2", "run.pkd")


def test_an_unknown_format_lists_the_known_ones():
    assert b"folded, pprof" in run("pkexport", "--format", "json", status=2).stderr


def test_no_stacks_keeps_each_samples_function_and_weight():
    recording = known_recording("run.pkd")
    expected = Counter()
    for line in text("pkexport", "--no-comm", recording).splitlines():
        stack, weight = line.rsplit(" ", 1)
        expected[stack.split(";")[-1]] += int(weight)
    assert ";" in text("pkexport", "--no-comm", recording)
    assert sorted(text("pkexport", "--no-comm", "--no-stacks", recording).splitlines()) == sorted(
        f"{name} {weight}" for name, weight in expected.items())
    table = text("pkexport", "--format", "csv", "--no-stacks", recording)
    assert {row["stack"] for row in csv.DictReader(table.splitlines())} >= set(expected)
