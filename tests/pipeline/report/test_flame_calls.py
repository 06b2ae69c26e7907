"""Traced calls in pictures. The synthetic traces have times worked out by hand."""

from collections import Counter
from xml.etree import ElementTree

import pytest

from harness import text
from tracing.trace_dat import Graph

SVG = "{http://www.w3.org/2000/svg}"
MARK = "[partial call]"


def shares(graph, *argv):
    """Each name's part of the whole width."""
    picture = text("pkflame", "--format", "svg", *argv, graph.write("trace.dat"))
    widths = Counter()
    for group in ElementTree.fromstring(picture).iter(f"{SVG}g"):
        name = group.find(f"{SVG}title").text.split("\n")[0]
        widths[name] += float(group.find(f"{SVG}rect").get("width"))
    whole = widths.pop("all")
    return pytest.approx({name: width / whole for name, width in widths.items()}, abs=0.002)


def test_open_calls_share_no_instant():
    graph = Graph()
    for depth, name in enumerate("abc"):
        graph.enter(100 * depth, depth, name)
    graph.leaf(900, 3, "whole", 100)
    assert shares(graph) == {"a": 1, "b": 0.9, "c": 0.8, "whole": 0.1, MARK: 0.9}


@pytest.mark.parametrize("name, share", [("schedule", 0.9), ("do_exit", 0.5)])
def test_an_open_call_lasts_to_the_end_of_the_trace_unless_its_thread_is_gone(name, share):
    graph = Graph()
    graph.enter(0, 0, name, tid=1)
    graph.leaf(0, 1, "last", 100, tid=1)
    graph.leaf(800, 0, "other", 100, tid=2)
    expected = {name: share, "last": 1 - share, "other": 1 - share}
    assert shares(graph) == ({**expected, MARK: 0.8} if name == "schedule" else expected)


def test_a_call_that_was_open_at_first_is_drawn_from_the_start_of_the_trace():
    graph = Graph()
    graph.leaf(5000, 0, "other", 100, tid=2)
    graph.leave(5900, 0, "read", 4000, tid=1)
    assert shares(graph) == {"other": 0.1, "read": 0.9, MARK: 0.9}


def test_a_call_without_its_return_takes_no_time_from_a_whole_caller():
    graph = Graph()
    graph.enter(0, 0, "whole")
    graph.enter(100, 1, "cut")
    graph.leaf(700, 2, "leaf", 100)
    graph.leave(1000, 0, "whole", 1000)
    assert shares(graph) == {"whole": 1, "cut": 0.1, "leaf": 0.1}


def test_the_gap_between_ranges_is_not_drawn():
    graph = Graph()
    graph.enter(0, 0, "f")
    graph.leaf(100, 1, "g", 100)
    graph.leaf(9000, 0, "other", 200, tid=2)
    assert shares(graph, "--time", "0,1ms 8ms,1") == {"f": 0.5, "g": 0.25, MARK: 0.25, "other": 0.5}
