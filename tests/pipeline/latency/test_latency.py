"""pklatency on synthetic traces, whose spans are known."""

import csv
import json
import math
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from harness import as_json, run, text
from span_text import Trace
from synthetic import Recording
from terminal import Terminal

APP, HOG, BOSS, IDLE = ("app", 7), ("hog", 8), ("boss", 9), ("<idle>", 0)


def rows(*argv, **options):
    return as_json("pklatency", *argv, **options)["rows"]


def pick(found, *fields):
    return [tuple(row[field] for field in fields) for row in found]


@pytest.fixture
def scheduled():
    """The app sleeps for 1 ms, waits 0.7 ms behind two others, and later blocks for 3 ms."""
    trace = Trace()
    trace.switch(0, IDLE, "R", APP)
    trace.switch(100, APP, "S", BOSS)
    trace.wake(1100, BOSS, APP)
    trace.switch(1300, BOSS, "S", HOG)
    trace.switch(1800, HOG, "R", APP)
    trace.switch(2000, APP, "D", HOG)
    trace.wake(5000, HOG, APP)
    trace.switch(5010, HOG, "S", APP)
    return trace.write()


@pytest.fixture
def requests():
    """Jobs 0 to 9 take 1 to 10 ms. The odd ones fail, and end on another CPU. Job 10 never ends."""
    trace = Trace()
    for job in range(11):
        task = APP if job < 7 else HOG
        trace.event(job * 20000, task, "job_start", f"id={job} table=t{job % 3}")
        if job < 10:
            trace.event(job * 20000 + 1000 * (job + 1), task, "job_done",
                        f"id={job} ret={-(job % 2)}", cpu=job % 2)
    trace.event(250000, BOSS, "tick", "n=1")
    return "--between", "job_start,job_done", trace.write()


@pytest.mark.parametrize("count", [1, 100, 256, 5000])
def test_figures_are_those_of_the_sorted_durations(count):
    draw = random.Random(count)
    lengths = [int(draw.lognormvariate(6, 2)) + 1 for _ in range(count)]
    trace = Trace().regions("work", lengths).write()
    row, = rows(trace)
    ranked = sorted(length * 1000 for length in lengths)
    assert pick([row], "kind", "name", "count", "total_ns", "mean_ns", "min_ns", "max_ns", "errors",
                "partial") == [("region", "work", count, sum(ranked), sum(ranked) // count,
                                ranked[0], ranked[-1], 0, 0)]
    for percent in (50, 90, 99):
        assert row[f"p{percent}_ns"] == pytest.approx(ranked[math.ceil(count * percent / 100) - 1],
                                                      rel=0.008 if count > 256 else 0)
    assert [row["duration_ns"] for row in rows(trace, "--worst", 70)] == ranked[::-1][:70]
    buckets = rows(trace, "--histogram", "work")
    assert sum(bucket["calls"] for bucket in buckets) == count
    for bucket in buckets:
        assert bucket["calls"] == sum(bucket["from_ns"] <= ns < bucket["below_ns"] for ns in ranked)


def test_a_delay_names_what_ran_instead_and_a_wait_its_waker(scheduled):
    delay = rows(scheduled, "--kind", "runqueue", "--comm", "app", "--worst", 1)
    assert pick(delay, "name", "start_ns", "duration_ns", "tid", "cpu", "state", "waker_comm") == [
        ("app", 1001100000, 700000, 7, 0, "woken", "boss")]
    assert pick(delay[0]["ran_instead"], "tid", "comm", "ns") == [(8, "hog", 500000),
                                                                  (9, "boss", 200000)]
    waits = rows(scheduled, "--kind", "wait", "--tid", 7, "--worst", 5)
    assert pick(waits, "duration_ns", "state", "waker_tid", "waker_comm") == [
        (3000000, "uninterruptible", 8, "hog"), (1000000, "sleep", 9, "boss")]
    shown = text("pklatency", scheduled, "--kind", "runqueue", "--comm", "app", "--worst", 1)
    assert "Ran instead: hog (tid 8) for 500.00 us, boss (tid 9) for 200.00 us\n" in shown
    assert "Woken by boss (tid 9)\n" in shown


def test_waits_are_grouped_and_selected_by_state_and_waker(scheduled):
    found = rows(scheduled, "--kind", "wait", "--comm", "app", "--sort", "state,waker")
    assert pick(found, "state", "waker", "total_ns") == [("uninterruptible", "hog", 3000000),
                                                         ("sleep", "boss", 1000000)]
    assert pick(rows(scheduled, "--where", "waker == boss"), "kind", "total_ns") == [
        ("runqueue", 700000), ("wait", 1000000)]
    assert pick(rows(scheduled, "--where", "state == preempted"), "name", "max_ns") == [
        ("hog", 200000)]


def test_the_worst_list_says_what_it_leaves_out(scheduled):
    table = as_json("pklatency", scheduled, "--worst", 1)
    assert pick(table["rows"], "kind", "duration_ns") == [("wait", 3000000)]
    assert "runqueue 700.00 us" in table["notes"][0] and "at least 3.71 ms" in table["notes"][1]
    assert pick(rows(scheduled, "--worst", 1, "--partial"), "comm", "duration_ns", "partial") == [
        ("boss", 3710000, True)]
    assert pick(rows(scheduled, "--worst", 1, "--sort", "kind,start_ns"), "kind") == [
        ("runqueue",), ("wait",)]


@pytest.mark.parametrize("selection, jobs, partial", [
    ((), range(10), 1),
    (("--cpu", 0), range(10), 1),
    (("--cpu", 1), [], 0),
    (("--comm", "hog"), [7, 8, 9], 1),
    (("--where", "ret < 0 && id > 1"), [3, 5, 7, 9], 0),
    (("--where", "table == t1 || tid == 8"), [1, 4, 7, 8, 9], 1),
    (("--where", "duration_ns > 8000000"), [8, 9], 1),
    (("--where", "duration_ns < 99000000"), range(10), 0),
    (("--time", "1.03,1.082"), [2, 3], 1),
])
def test_spans_are_selected_whole(requests, selection, jobs, partial):
    found = rows(*requests, *selection, "--worst", 99)
    assert pick(found, "duration_ns") == [(1000000 * (job + 1),) for job in reversed(jobs)]
    assert [row["fields"]["id"] for row in found] == list(reversed(jobs))
    assert sum(row["partial"] for row in rows(*requests, *selection)) == partial


def test_the_header_names_the_whole_selection(requests):
    table = as_json("pklatency", *requests, "--comm", "app", "--time", "1,2")
    assert table["inputs"][0]["filters"] == ["--comm app", "--time 1,2"]


def test_sort_takes_fields_and_a_figure(requests):
    found = rows(*requests, "--sort", "field:ret,comm,count")
    assert pick(found, "field:ret", "comm", "count") == [
        (0, "app", 4), (-1, "app", 3), (-1, "hog", 2), (0, "hog", 1), (None, "hog", 0)]
    assert pick(rows(*requests, "--sort", "field:table", "-E", 1), "field:table", "total_ns") == [
        ("t0", 22000000)]
    assert len(rows(*requests, "--sort", "comm", "--percent-limit", 50)) == 1


def test_a_traced_calls_stack_is_the_calls_around_it():
    graph = b" 0)  |  f() {\n 0)  2.000 us |    g();\n 0)  5.000 us |  }\n 0)  3.000 us |  g();\n"
    found = rows("--worst", 9, "--focus", "f", stdin=graph)
    assert [(row["duration_ns"], [frame["symbol"] for frame in row["stack"]]) for row in found] == [
        (5000, ["f"]), (2000, ["g", "f"])]
    assert pick(rows("--sort", "symbol", "--where", "name == g", stdin=graph), "symbol",
                "total_ns") == [(None, 3000), ("f", 2000)]


def test_every_format_keeps_users_text_as_text():
    name = "=a|b\x1b[31m<i>"
    trace = Trace()
    trace.event(0, APP, "go", f"what={name}")
    trace.event(5, APP, "stop", "n=1")
    trace.region(10, 20, name)
    argv = ["pklatency", trace.write(), "--between", "go,stop", "--worst", 2]
    listed = list(csv.DictReader(text(*argv, "--format", "csv").splitlines()))
    assert listed[0]["name"] == "'=a|b\\x1b[31m<i>"
    assert json.loads(listed[1]["fields"]) == {"what": name, "n": 1}
    assert text(*argv).count("=a|b\\x1b[31m<i>") == 3
    markdown = text(*argv, "--format", "markdown")
    assert markdown.count("=a\\|b\\\\x1b\\[31m&lt;i&gt;") == 3
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines()
                if line.startswith("|")}) == 1


@pytest.mark.parametrize("argv, status, words", [
    (("--kind", "sleep"), 2, "runqueue"),
    (("--sort", "offset"), 2, "waker"),
    (("--worst", 0), 2, "at least 1"),
    (("--worst", 1, "--histogram", "x"), 2, "not both"),
    (("--partial",), 2, "--worst"),
    (("--where", "rett < 0"), 1, "the fields are id, ret, table"),
    (("--where", "table > 1"), 1, "is text"),
    (("--sort", "field:rett"), 1, "the fields are id, ret, table"),
    (("--histogram", "nothing"), 1, "no whole span"),
    (("--pid", 7), 1, "no pid field"),
    (("--comm", "nobody"), 0, "matches nothing"),
    (("--kind", "syscall"), 0, "pkrec --syscalls"),
])
def test_what_cannot_be_shown_gets_a_message(requests, argv, status, words):
    assert words in run("pklatency", *requests, *argv, status=status).stderr.decode()


def test_samples_alone_are_told_what_to_record():
    recording = Recording()
    recording.sample(["main"], truncated=True)
    assert b"Truncated" not in run("pklatency", stdin=recording.bytes()).stdout
    done = run("pklatency", "--format", "json", stdin=recording.bytes())
    assert json.loads(done.stdout)["rows"] == []
    assert b"has no spans; record with pkrec --sched, --syscalls" in done.stderr


def test_pkreport_on_the_schedulers_events_points_here(scheduled):
    assert any("pklatency" in note for note in as_json("pkreport", scheduled)["notes"])


def test_live_tables_follow_a_stream_and_forget():
    def until(holds):
        for line in live.stdout:
            if holds(line.decode()):
                return
        pytest.fail("the output ended")

    early, late = (run("pkread", stdin=Trace().regions(name, [5, 7]).bytes()).stdout
                   for name in ("early", "late"))
    with subprocess.Popen(["pklatency", "--live", "--interval", "20", "--window", "500"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as live:
        live.stdin.write(early)
        live.stdin.flush()
        until(lambda line: re.match(r" +2 +12.00 us .* early", line))
        until(lambda line: "Live: the spans of the last 500" in line)
        live.stdin.write(late)
        live.stdin.close()
        rest = live.stdout.read().decode()
    assert live.returncode == 0 and "late" in rest and "early" not in rest


def test_the_live_browser_lists_the_worst_spans_so_far():
    run("pkread", "-o", "first.pkd", stdin=Trace().regions("job", [5, 7]).bytes())
    os.mkfifo("more")
    terminal = Terminal()
    try:
        terminal.start("cat first.pkd more | pklatency --live --interval 20")
        terminal.wait_for(r"2 +12.00 us .* job")
        terminal.press("Enter")
        terminal.wait_for("The worst of region job", r"7.00 us .*\n +5.00 us")
        Path("more").write_bytes(run("pkread", stdin=Trace().regions("job", [9]).bytes()).stdout)
        terminal.press("q")
        terminal.wait_for(r"3 +21.00 us .* job")
        terminal.press("Enter")
        terminal.wait_for(r"9.00 us .*\n +7.00 us")
        terminal.press("q", "q")
        assert terminal.finish() == 0
    finally:
        terminal.close()


def test_the_browser_goes_from_a_row_to_its_worst_spans(scheduled):
    terminal = Terminal()
    try:
        terminal.start(f"cat {scheduled} | pklatency --comm app")
        terminal.wait_for("runqueue: ready to run", r"2 +710.00 us .* app")
        terminal.press("Enter")
        terminal.wait_for("The worst of runqueue app", r"700.00 us .*\n +10.00 us")
        terminal.press("Enter")
        terminal.wait_for(r"Ran instead: hog \(tid 8\)", r"Woken by boss")
        terminal.press("q", "q", "Tab")
        terminal.wait_for("wait: blocked", "uninterruptible")
        terminal.press("?")
        terminal.wait_for("List the row's worst spans", without="Annotate")
        terminal.press("q", "q")
        assert terminal.finish() == 0
    finally:
        terminal.close()
