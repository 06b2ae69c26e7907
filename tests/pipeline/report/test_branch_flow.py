"""Taken rates, trip counts and the time of blocks, in pkblocks and pkannotate."""

import csv
import shutil
from collections import Counter

import pytest

import stand_in
from harness import as_json, corpus, samples, text
from marked_source import line_of
from odds import SOURCE, TRIPS, record_odds
from synthetic import Frame, Recording


def rows_of(*argv, **options):
    return as_json("pkblocks", *argv, **options)["rows"]


def rows_in(rows, symbol):
    return [row for row in rows if row["symbol"] == symbol]


def one(rows, field):
    [row] = [row for row in rows if row[field] is not None]
    return row


# ---- Live software records of a workload whose truth is known ----

@pytest.fixture(scope="module", name="odds")
def odds_fixture(tmp_path_factory):
    return record_odds(tmp_path_factory.mktemp("odds"))[1]


def check_odds(rows):
    choice = one(rows_in(rows, "choose"), "taken_rate")
    assert choice["from"] == f"odds.c:{line_of(SOURCE, 'the choice')}"
    assert min(choice["taken_rate"], 100 - choice["taken_rate"]) == pytest.approx(25, abs=2)
    loop = one(rows_in(rows, "loop"), "trips")
    assert loop["from"] == f"odds.c:{line_of(SOURCE, 'the loop')}"
    assert loop["trips"] == pytest.approx(TRIPS, abs=0.2)
    assert loop["taken_rate"] == pytest.approx(100 - 100 / TRIPS, abs=1)
    # The way back from a rare call is no loop, and main's own is entered before any burst.
    assert not any(row["loop_iterations"] for row in rows_in(rows, "choose"))
    assert one(rows_in(rows, "main"), "loop_iterations")["loop_entries"] == 0


def test_rates_and_trips_are_the_programs(odds):
    rows = rows_of("--branches", odds)
    check_odds(rows)
    [leaving] = [row for row in rows_in(rows, "main") if row["taken_rate"] in (0, 100)]
    assert leaving["count"] + leaving["not_taken"] == pytest.approx(
        one(rows_in(rows, "loop"), "trips")["loop_entries"], rel=0.05)


def test_rates_and_trips_need_no_binary(tmp_path):
    program, recording = record_odds(tmp_path)
    shutil.move(program, "elsewhere")
    table = as_json("pkblocks", "--branches", recording)
    check_odds(table["rows"])
    assert "could not be read" in text("pkblocks", "--branches", recording)


def test_every_format_has_them(odds):
    expected = one(rows_in(rows_of("--branches", odds), "loop"), "trips")
    table = csv.DictReader(text("pkblocks", "--branches", "--format", "csv", odds).splitlines())
    assert [float(row["trips"]) for row in rows_in(table, "loop") if row["trips"]] == [
        pytest.approx(expected["trips"])]
    for form in ("text", "markdown"):
        shown = text("pkblocks", "--branches", "--format", form, odds)
        assert "Taken Rate" in shown and "Trips" in shown
        assert f"{expected['taken_rate']:.2f}%" in shown


def test_time_is_beside_executions_in_one_table(odds):
    rows = rows_of("--total-cycles", odds)
    assert {(row["event"], row["period_event"], row["sampled_cycles"], row["avg_cycles"])
            for row in rows} == {("branch-bursts", "cpu-clock", None, None)}
    sampled, found = Counter(), Counter()
    for row in rows_of("--from-samples", odds):
        sampled[row["symbol"]] += row["sampled_cycles"]
    for row in rows:
        found[row["symbol"]] += row["period"]
    assert dict(+found) == pytest.approx(dict(sampled), abs=len(rows))
    periods = [row["period"] for row in rows]
    assert periods == sorted(periods, reverse=True)
    [slow] = [row for row in rows_in(rows, "slow") if row["count"]]
    busiest = max(rows, key=lambda row: row["count"] or 0)
    assert busiest["symbol"] == "loop" and slow["period"] > busiest["period"]
    assert busiest["count"] / slow["count"] == pytest.approx(TRIPS - 1, rel=0.1)
    assert rows_of("--percent-limit", "1", odds) == [
        row for row in rows if round(row["period_percent"], 2) >= 1]


def test_bursts_are_samples_of_where_the_time_went(odds):
    shares = {}
    for event in ("cpu-clock", "branch-bursts"):
        leaves = Counter(sample["stack"][0]["symbol"]
                         for sample in samples("--event", event, "--dso", "odds", odds))
        shares[event] = leaves["slow"] / sum(leaves.values())
    assert shares["branch-bursts"] == pytest.approx(shares["cpu-clock"], abs=0.3)


@pytest.mark.parametrize("command", ["pkreport", "pkdiff"])
def test_bursts_have_a_table_only_if_asked_for(odds, command):
    inputs = [odds] * (2 if command == "pkdiff" else 1)
    assert "# branch-bursts" not in text(command, *inputs)
    for options, shown in (([], "cpu-clock"), (["--event", "branch-bursts"], "branch-bursts")):
        assert {row["event"] for row in as_json(command, *options, *inputs)["rows"]} == {shown}


def test_annotations_mark_them_beside_the_samples(odds):
    rows = as_json("pkannotate", "loop", odds)["rows"]
    assert {row["event"] for row in rows} == {"cpu-clock"}
    for kind in ("line", "instruction"):
        listed = [row for row in rows if row["kind"] == kind and row["symbol"] == "loop"]
        closing = one(listed, "trips")
        assert closing is one(listed, "taken_rate")
        assert closing["line"] == line_of(SOURCE, "the loop")
        assert closing["trips"] == pytest.approx(TRIPS, abs=0.2)
        assert closing["executions"] / listed[0]["executions"] == pytest.approx(TRIPS, abs=0.2)
    assert all(title in text("pkannotate", "loop", odds) for title in ("Taken", "Trips"))


# ---- Synthetic records ----

def f(offset):
    return Frame("f", offset=offset)


def g(offset):
    return Frame("g", offset=offset)


def bursts(path, *sampled):
    """One burst of the branches in `path`, oldest first, and a sample of 1 ms at each place."""
    recording = Recording(events=["cpu-clock", "branch-bursts"])
    recording.sample(g(0), event="branch-bursts", branches=[(*jump, 0) for jump in path[::-1]])
    for frame in sampled:
        recording.sample(frame, event="cpu-clock", period=10**6)
    return recording.bytes()


CALL, RETURN = [(g(10), f(0))], [(f(99), g(15))]
INNER = [(f(30), f(20))] * 4


@pytest.mark.parametrize("body, expected", [
    pytest.param(INNER, {30: 5}, id="simple"),
    pytest.param((INNER + [(f(40), f(10))]) * 2 + INNER, {30: 5, 40: 3}, id="nested"),
    pytest.param([(f(5), f(20))] + [(f(30), f(10))] * 5, {30: 6}, id="entered in the middle"),
    pytest.param(([(f(20), Frame("h")), (Frame("h", offset=9), f(25)), (f(30), f(10))] * 4)[:-1],
                 {30: 4}, id="with a call"),
    pytest.param([(f(30), f(10))] * 3 + [(f(20), f(10))] * 2, {30: 6}, id="two ways back"),
    pytest.param([(f(10), f(120)), (f(130), f(15))], {}, id="out of line"),
    pytest.param([(f(20), f(0))] * 2 + [(f(10), f(90))] + [(f(99), f(25))] * 2, {}, id="recursion"),
])
def test_loops(body, expected):
    rows = rows_of("--branches", stdin=bursts((CALL + body + RETURN) * 3))
    assert {row["from_offset"]: row["trips"]
            for row in rows_in(rows, "f") if row["loop_iterations"]} == expected


def test_a_sample_is_shared_between_the_blocks_that_hold_it():
    path = (CALL + [(f(20), g(15))]) * 3 + CALL + RETURN
    rows = rows_of(stdin=bursts(path, *[f(10)] * 4, f(50), Frame("h")))
    assert [(row["symbol"], row["end_offset"], row["count"], row["period"], row["source"])
            for row in rows[:3]] == [("f", 20, 3, 3 * 10**6, "branches"),
                                     ("f", 99, 1, 2 * 10**6, "branches"),
                                     ("h", None, None, 10**6, "samples")]


# ---- Real hardware records ----

def test_hardware_rates_are_those_of_the_printed_records():
    recording = corpus("lbr/propeller-new.data")
    ranges = Counter((int(older["to"], 16) & 4095, int(newer["from"], 16) & 4095)
                     for sample in samples(recording)
                     for newer, older in zip(sample["branches"], sample["branches"][1:])
                     if older["to_dso"] == newer["from_dso"] == "propeller_sample_1.bin.gen")
    rates = {row["from_offset"]: row["taken_rate"]
             for row in rows_of("--branches", "--percent-limit", "1", recording)}
    # The others are calls, returns and jumps, which a few faulty records seem to run past.
    assert {offset for offset, rate in rates.items() if rate is not None} == {0x8e3, 0x9de}
    for offset in (0x8e3, 0x9de):
        ran = {end: 0 for _, end in ranges}
        for (start, end), count in ranges.items():
            ran[end] += count * (start <= offset <= end)
        assert rates[offset] == pytest.approx(100 * ran[offset] / sum(ran.values()), abs=0.1)


def test_hardware_blocks_have_the_period_of_their_samples():
    recording = corpus("lbr/propeller-new.data")
    symfs = ["--symfs", stand_in.assemble("new", "symfs")]
    found, sampled = Counter(), Counter()
    for row in rows_of(*symfs, recording):
        found[row["symbol"]] += row["period_percent"]
    for row in rows_of(*symfs, "--from-samples", recording):
        sampled[row["symbol"]] += row["sampled_cycles_percent"]
    for symbol, percent in sampled.most_common(2):
        assert found[symbol] == pytest.approx(percent, abs=1)
