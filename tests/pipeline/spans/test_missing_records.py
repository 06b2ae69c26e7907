"""Spans of synthetic records that are lost, cut off or filtered out. Times are in microseconds."""

import random

import pytest

from harness import run
from span_script import (APP, HOG, IDLE, OUT, PEER, START_NS, STATES, Script, all_spans, brief,
                         turns_beside_a_hog)


def one_of_each(script, start, end):
    script.enter(start, 0)
    script.call(start, "serve", 900)
    script.mark(start, "B|7|frame")
    script.request(start, "issue", 100)
    script.switch(start, APP, "R", IDLE)
    script.switch(end, IDLE, "R", APP)
    script.request(end, "complete", 100)
    script.mark(end, "E|7")
    script.call(end, "serve)", 900)
    script.leave(end, 0)


def whole_starts(spans):
    return [span[1] for span in brief(spans) if "cut" not in span]


def test_a_loss_on_any_cpu_makes_partial_what_is_open(script):
    for start in (0, 100, 200):
        one_of_each(script, start, start + 50)
    script.loss(120, cpu=1)
    script.event(120, HOG, "other:event", "a=1", cpu=1)
    spans = script.spans()
    assert whole_starts(spans) == [0] * 5 + [200] * 5
    assert sum(span[1:] == (100, 50, "cut") for span in brief(spans)) == 5


@pytest.mark.parametrize("is_piped", [False, True])
def test_no_span_reaches_across_a_gap_between_windows(script, is_piped):
    for start in (0, 100, 200, 300):
        one_of_each(script, start, start + 50)
    argv = script.write(), "--time", "1.0,1.00012 1.00022,1.0004"
    if is_piped:
        run("pkfilter", *argv, "-o", "cut.pkd")
    assert whole_starts(all_spans(*(["cut.pkd"] if is_piped else argv))) == [0] * 5 + [300] * 5


@pytest.mark.parametrize("resumed, whole", [(START_NS + 220000, [0] * 5 + [300] * 5), (1, [])])
def test_no_span_reaches_across_a_pause(recorded, resumed, whole):
    for start, end in ((0, 50), (100, 250), (300, 350)):
        one_of_each(recorded, start, end)
    recorded.facts.append(("paused", str(resumed)))
    assert whole_starts(recorded.spans()) == whole


def test_a_filter_that_may_hide_an_end_leaves_nothing_whole(script):
    for time, cpu in ((0, 0), (100, 1)):
        script.enter(time, 0, cpu=cpu)
        script.leave(time + 10, 0, cpu=1 - cpu)
    assert brief(script.spans("--cpu", 0)) == [("read", 0, 10)]
    run("pkfilter", "input", "--cpu", 0, "-o", "cut.pkd")
    assert brief(all_spans("cut.pkd")) == [("read", 0, 110, "cut")]


def test_a_selection_by_code_leaves_nothing_whole(recorded):
    recorded.enter(0, 0, stack=["load"])
    recorded.leave(10, 0)
    recorded.enter(100, 0)
    recorded.leave(110, 0, stack=["load"])
    run("pkfilter", recorded.write(), "--focus", "load", "-o", "cut.pkd")
    assert brief(all_spans("cut.pkd")) == [("read", 0, 110, "cut")]


@pytest.mark.parametrize("selection", [("--tid", "7,8"), ("--comm", "app,peer")])
def test_a_selection_by_thread_keeps_waits_apart_from_delays(script, selection):
    turns_beside_a_hog(script)
    run("pkfilter", script.write(), *selection, "-o", "cut.pkd")
    run("pkfilter", "cut.pkd", "--tid", 7, "-o", "again.pkd")
    assert {span["tid"] for span in all_spans("cut.pkd", "--kind", "wait,runqueue")} == {7, 8}
    for path, waker in ("cut.pkd", 8), ("again.pkd", None):
        assert [(*span["brief"][1:], span["waker_tid"]) for span in all_spans(path, *STATES)] == [
            (0, 0, "cut", None), (100, 30, None), (130, 10, None), (200, 30, waker),
            (230, 10, waker)]


def test_a_selection_by_thread_blanks_the_others_and_hides_their_records(script):
    turns_beside_a_hog(script)
    run("pkfilter", script.write(), "--tid", "7,8", "-o", "cut.pkd")
    stored = run("zstd", "-dc", "cut.pkd").stdout
    assert b"peer" in stored and b"hog" not in stored and b"pid=9" not in stored
    shown = run("pktrace", "cut.pkd").stdout
    assert shown.count(b"sched_") == run("pktrace", "input", "--tid", "7,8").stdout.count(b"sched_")
    assert shown.count(b"next_comm=<...> next_pid=-1") == 2


def test_merged_threads_have_their_waits_and_delays(script):
    turns_beside_a_hog(script)
    run("pkfilter", script.write(), "-o", "whole.pkd")
    for tid in 7, 8:
        run("pkfilter", "whole.pkd", "--tid", tid, "-o", f"{tid}.pkd")
    for order in ("7.pkd", "8.pkd"), ("8.pkd", "7.pkd"):
        run("pkmerge", *order, "-o", "both.pkd")
        assert brief(all_spans("both.pkd", *STATES)) == brief(all_spans("whole.pkd", *STATES))


def test_a_wait_whose_wake_up_is_missing_is_partial(script):
    script.switch(0, APP, "S", PEER)
    script.wake(20, PEER, APP)
    script.switch(30, PEER, "R", APP)
    script.switch(100, APP, "S", PEER)
    script.switch(150, PEER, "R", APP)
    assert [span["brief"][1:] for span in script.spans(*STATES)] == [
        (0, 20), (20, 10), (100, 50, "cut")]


def test_a_selection_without_the_wake_ups_says_so(script):
    turns_beside_a_hog(script)
    assert b"no wake-ups" not in run("pklatency", script.write()).stdout
    assert b"no wake-ups" in run("pklatency", "input", "--event", "sched_switch").stdout


def test_a_stripped_recording_has_the_spans_of_its_switch_records(recorded):
    recorded.switch(0, IDLE, "R", APP)
    recorded.sideband(1, APP, "switch")
    recorded.call(10, "handle", sp=64)
    recorded.switch(100, APP, "S", IDLE)
    recorded.sideband(101, APP, "switch", flags=OUT)
    recorded.switch(140, IDLE, "R", APP)
    recorded.wait(141, 40, APP, ["nap", "main"])
    recorded.sideband(141, APP, "switch")
    recorded.call(150, "handle)", sp=64)
    run("pksym", "--strip", recorded.write(), "-o", "public.pkd")
    assert [span["brief"][1:] for span in all_spans("public.pkd") if not span["partial"]] == [
        (101, 40)]
    assert b"pksym --strip has removed" in run("pklatency", "public.pkd").stdout
    assert b"pksym --strip has" in run("pkreport", "--during", "handle", "public.pkd").stderr


def test_events_that_were_only_sampled_make_nothing_whole():
    script = Script()
    script.enter(0, 0, period=50)
    script.leave(900, 0, period=50)
    assert brief(script.spans()) == [("read", 0, 900, "cut")]


@pytest.mark.parametrize("seed", range(3))
def test_whatever_is_lost_a_whole_span_is_a_true_one(seed):
    draw, script, truth = random.Random(seed), Script("text"), set()
    for start in range(0, 30000, 100):
        length = draw.randrange(1, 90)
        one_of_each(script, start, start + length)
        truth.add((start, length))
    steps, script.steps = script.steps, []
    while steps:
        kept, lost = draw.randrange(1, 60), draw.randrange(1, 25)
        script.steps += steps[:kept]
        script.loss(script.steps[-1][0])
        steps = steps[kept + lost:]
    whole = [span[1:] for span in brief(script.spans()) if "cut" not in span]
    assert len(whole) > 300 and set(whole) <= truth
