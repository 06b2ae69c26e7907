"""pkdiff --latency on synthetic runs, whose true change is known."""

import random
import statistics
from pathlib import Path

import pytest

from harness import as_json, run, text
from span_text import Trace


def write_side(path, runs=5, count=300, scale=1, tail=1, others=()):
    """Every 50th request is slow. The machine's speed varies by 1% from run to run."""
    draw, means = random.Random(path), []
    with open(path, "wb") as side:
        for _ in range(runs):
            speed = draw.gauss(scale, 0.01)
            lengths = [int(draw.gauss(1000, 50) * speed * (3 * tail if i % 50 == 49 else 1))
                       for i in range(count)]
            means.append(statistics.mean(lengths) * 1000)
            trace = Trace().regions("handle", lengths)
            for name, length in others:
                trace.regions(name, [length] * 30)
            side.write(run("pkread", stdin=trace.bytes()).stdout)
    return statistics.mean(means)


def compare(status, *argv, limit=10):
    return {row["name"]: row for row in as_json("pkdiff", "--latency", "--fail-above", limit, *argv,
                                                "base.pkd", "new.pkd", status=status)["rows"]}


@pytest.mark.parametrize("runs, change, verdicts, status", [
    (5, {}, ("unclear", "unclear", "unclear"), 0),
    (1, {}, ("unclear", "unclear", "unclear"), 0),
    (5, {"count": 900}, ("unclear", "unclear", "unclear"), 0),
    (5, {"scale": 1.07}, ("slower", None, "slower"), 0),
    (5, {"scale": 1.3}, ("slower", "slower", "slower"), 4),
    (1, {"scale": 2.5}, ("slower", "slower", "slower"), 4),
    (5, {"scale": 0.7}, ("faster", "faster", "faster"), 0),
    (5, {"tail": 1.4}, ("unclear", "slower", "slower"), 4),
    (5, {"scale": 0.5, "tail": 4}, ("faster", "slower", "slower"), 4),
    (1, {"scale": 1.35}, ("unclear", "unclear", "unclear"), 1),
])
def test_verdicts_and_the_gate_follow_the_true_change(runs, change, verdicts, status):
    means = write_side("base.pkd", runs), write_side("new.pkd", runs, **change)
    row = compare(status)["handle"]
    assert (row["base_mean_ns"], row["new_mean_ns"]) == pytest.approx(means)
    for field, verdict in zip(("mean_verdict", "p99_verdict", "verdict"), verdicts):
        assert verdict in (None, row[field])


def test_a_brief_span_is_gated_and_the_message_names_it():
    write_side("base.pkd", others=[("lookup", 10), ("old", 50)])
    write_side("new.pkd", others=[("lookup", 20), ("fresh", 50)])
    assert {name: row["verdict"] for name, row in compare(4).items()} == {
        "handle": "unclear", "lookup": "slower", "old": "gone", "fresh": "new"}
    done = run("pkdiff", "--latency", "--fail-above", 10, "base.pkd", "new.pkd", status=4)
    assert b"of region lookup is 100.0% slower in new.pkd" in done.stderr
    assert list(compare(0, "--where", "name == handle")) == ["handle"]
    assert "**slower**" in text("pkdiff", "--latency", "--format", "markdown", "base.pkd",
                                "new.pkd")


def test_the_gate_passes_nothing_that_it_cannot_judge():
    write_side("base.pkd")
    stuck = Trace().regions("other", [5])
    stuck.region(10, None, "handle")
    for new, words in [(Trace().regions("handle", [1000]), b"too few spans"),
                       (stuck, b"every span of region handle is partial")]:
        Path("new.txt").write_bytes(new.bytes())
        assert words in run("pkdiff", "--latency", "--fail-above", 10, "base.pkd", "new.txt",
                            status=1).stderr
    assert b"has no spans" in run("pkdiff", "--latency", "base.pkd", stdin=b"main;f 1\n",
                                  status=1).stderr


@pytest.mark.parametrize("argv", [("--kind", "wait"), ("--latency", "--children"),
                                  ("--latency", "--sort", "run")])
def test_options_that_do_not_fit_are_refused(argv):
    write_side("base.pkd", runs=1, count=1)
    assert argv[-2].encode() in run("pkdiff", *argv, "base.pkd", "base.pkd", status=2).stderr
