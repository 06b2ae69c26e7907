"""pktrace on function_graph calls. The synthetic traces have times worked out by hand."""

import re
from collections import Counter
from pathlib import Path

import pytest

from harness import as_json, corpus, run, text
from synthetic import Recording
from tracing.trace_dat import Graph, trace_cmd

FIELDS = ("calls", "partial_calls", "total_ns", "self_ns", "avg_ns", "max_ns")


def rows_of(*arguments, **options):
    rows = as_json("pktrace", "--profile", *arguments, **options)["rows"]
    return {row["function"]: tuple(row[field] for field in FIELDS) for row in rows}


def profile(graph):
    """(calls, partial calls, total, self, mean, most) in microseconds, raw and as text alike."""
    raw = rows_of(graph.write("trace.dat"))
    assert rows_of(stdin=run("pktrace", "trace.dat").stdout) == raw
    return {name: (*row[:2], *(ns and ns / 1000 for ns in row[2:])) for name, row in raw.items()}


def partial(count=1):
    return (0, count, None, None, None, None)


def test_recursion_counts_once_in_the_total():
    graph = Graph()
    graph.enter(0, 0, "f")
    graph.enter(10, 1, "g")
    graph.leaf(20, 2, "f", 30)
    graph.leave(60, 1, "g", 50)
    graph.leave(100, 0, "f", 100)
    assert profile(graph) == {"f": (2, 0, 100, 80, 65, 100), "g": (1, 0, 50, 20, 50, 50)}


def test_a_call_follows_its_thread_to_another_cpu():
    graph = Graph()
    graph.enter(0, 0, "read", tid=1)
    graph.enter(5, 1, "schedule", tid=1)
    graph.enter(10, 0, "write", tid=2)
    graph.leave(45, 1, "schedule", 40, tid=1, cpu=1)
    graph.leave(50, 0, "read", 50, tid=1, cpu=1)
    graph.leave(70, 0, "write", 60, tid=2)
    assert profile(graph) == {"read": (1, 0, 50, 10, 50, 50), "write": (1, 0, 60, 60, 60, 60),
                              "schedule": (1, 0, 40, 40, 40, 40)}


def test_each_cpu_has_its_own_idle_thread():
    graph = Graph()
    graph.enter(0, 0, "idle", tid=0)
    graph.enter(1, 0, "idle", tid=0, cpu=1)
    graph.leaf(2, 1, "tick", 3, tid=0)
    graph.leave(10, 0, "idle", 10, tid=0)
    graph.leave(21, 0, "idle", 20, tid=0, cpu=1)
    assert profile(graph)["idle"] == (2, 0, 30, 27, 15, 20)


@pytest.mark.parametrize("moment", ["entering", "running", "returning"])
def test_an_interrupt_is_not_the_interrupted_functions_own_time(moment):
    graph = Graph()
    graph.enter(0, 0, "outer")
    if moment == "entering":
        graph.leaf(11, 2, "irq", 5)
    graph.enter(20, 1, "f")
    if moment != "entering":
        graph.leaf(21, 2 if moment == "running" else 1, "irq", 5)
    graph.leave(30, 1, "f", 20)
    graph.leave(50, 0, "outer", 50)
    assert profile(graph) == {"outer": (1, 0, 50, 30, 50, 50), "f": (1, 0, 20, 15, 20, 20),
                              "irq": (1, 0, 5, 5, 5, 5)}


def test_calls_open_at_either_end_add_no_time():
    graph = Graph()
    graph.leaf(1000, 1, "f", 10)
    graph.leave(1020, 0, "early", 900)
    graph.enter(1030, 0, "f")
    graph.leaf(1040, 1, "f", 20)
    assert profile(graph) == {"early": partial(), "f": (2, 1, 30, 30, 15, 20)}


def test_a_time_window_cuts_calls_as_the_traces_ends_do():
    graph = Graph()
    graph.enter(0, 0, "outer")
    for start in (100, 200, 300):
        graph.leaf(start, 1, "f", 50)
    graph.leave(400, 0, "outer", 400)
    assert rows_of("--time", "0.000120,0.000320", graph.write("trace.dat")) == {
        "f": (1, 2, 50000, 50000, 50000, 50000)}


def selected(*selection, path="trace.dat"):
    """Calls and partial calls, which are the same whichever command selects."""
    rows = rows_of(*selection, path)
    filtered = run("pkfilter", *selection, path).stdout
    assert rows_of(stdin=filtered) == rows
    assert rows_of(stdin=run("pksym", stdin=run("pkfilter", stdin=filtered).stdout).stdout) == rows
    return {name: row[:2] for name, row in rows.items()}


def two_calls():
    graph = Graph()
    for start in (0, 1000):
        graph.enter(start, 0, "f")
        graph.leaf(start + 10, 1, "g", 10)
        graph.leaf(start + 60, 1, "g", 10)
        graph.leave(start + 100, 0, "f", 100)
    return graph.write("trace.dat")


@pytest.mark.parametrize("times, expected", [
    pytest.param("0,50us 1050us,1", {"f": (0, 2), "g": (2, 0)}, id="two calls"),
    pytest.param("1050us,1 0,50us", {"f": (0, 2), "g": (2, 0)}, id="in any order"),
    pytest.param("0%-5% 95%-100%", {"f": (0, 2), "g": (2, 0)}, id="shares"),
    pytest.param("0,50us 90us,500us", {"f": (0, 2), "g": (1, 0)}, id="a gap in one call"),
    pytest.param("0,50us 50001ns,500us", {"f": (1, 0), "g": (2, 0)}, id="no gap"),
    pytest.param("0%-5% 5%-100%", {"f": (2, 0), "g": (4, 0)}, id="neighbouring shares"),
])
def test_no_call_is_paired_across_a_gap_between_ranges(times, expected):
    two_calls()
    assert selected("--time", times) == expected


def test_gaps_follow_a_recording_through_filters_and_merges():
    path = two_calls()
    for name, times in [("early", "0,50us"), ("middle", "40us,95us"), ("late", "90us,1")]:
        run("pkfilter", "--time", times, path, "-o", name)
    run("pkmerge", "early", "late", "-o", "ends")
    assert selected("--time", "0,500us", path="ends") == {"f": (0, 2), "g": (1, 0)}
    assert rows_of(stdin=run("pkmerge", "ends", "middle").stdout) == rows_of(path)


def test_a_brace_after_a_gap_is_a_partial_call_of_no_known_function():
    Path("trace.txt").write_text("".join(f"""\
    {second}.000000 |   0)    cat-451     |               |  f() {{
    {second}.000010 |   0)    cat-451     |     10.000 us |    g();
    {second}.000100 |   0)    cat-451     |    100.000 us |  }}
""" for second in (1, 2)))
    assert selected("--time", "1,1.00005 2.000005,3", path="trace.txt") == {
        "f": (0, 1), "g": (2, 0), "[unknown]": (0, 1)}


@pytest.mark.parametrize("facts, expected", [((), (1, 0)), ([("paused", "1")], (0, 2))])
def test_no_call_is_paired_across_a_pause(facts, expected):
    recording = Recording(facts=facts)
    recording.trace("    1.000000 |   0)    cat-451     |               |  f() {\n", 10**9)
    recording.trace("    2.000100 |   0)    cat-451     |    100.000 us |  } /* f */\n", 2000100000)
    assert rows_of(recording.write("run.pkd"))["f"][:2] == expected


def test_calls_that_left_the_selected_cpu_are_partial():
    graph = Graph()
    graph.enter(0, 0, "outer")
    graph.enter(10, 1, "schedule")
    graph.leave(100, 1, "schedule", 90, cpu=1)
    graph.leaf(110, 1, "work", 500, cpu=1)
    graph.enter(700, 1, "schedule", cpu=1)
    graph.leave(800, 1, "schedule", 100)
    graph.leaf(810, 1, "work", 20)
    graph.leave(900, 0, "outer", 900)
    graph.write("trace.dat")
    assert selected("--cpu", "0") == {"outer": (0, 2), "schedule": (0, 2), "work": (1, 0)}


@pytest.mark.parametrize("name", ["graph-v7-6.1.dat", "graph-v7-6.12.dat",
                                  "graph-abstime-proc-6.1.txt"])
def test_selecting_every_cpu_cuts_no_real_call(name):
    assert rows_of("--cpu", "0-63", corpus(f"guest/{name}")) == rows_of(corpus(f"guest/{name}"))


def test_no_call_is_paired_across_a_loss():
    graph = Graph()
    graph.enter(0, 0, "f")
    graph.enter(1, 0, "elsewhere", cpu=1, tid=8)
    graph.new_page(0, 500000, lost=9)
    graph.leave(500, 0, "f", 7)
    graph.leaf(600, 0, "f", 10)
    graph.leave(701, 0, "elsewhere", 700, cpu=1, tid=8)
    assert profile(graph) == {"f": (1, 2, 10, 10, 10, 10), "elsewhere": (1, 0, 700, 700, 700, 700)}


def test_graph_lines_nest_and_fold_across_other_cpus():
    graph = Graph()
    graph.tasks = {7: "sh", 8: "cat"}
    mark = graph.define("mark", [], '"here"')
    graph.enter(1, 0, "outer")
    graph.enter(2, 1, "leaf")
    graph.leave(3, 0, "unseen", 1500, cpu=1, tid=8)
    graph.leave(14, 1, "leaf", 12)
    graph.event(mark, b"", 15000)
    graph.leave(16, 0, "outer", 9)
    assert text("pktrace", graph.write("trace.dat")) == """\
    0.000001 |   0)          sh-7          |               |  outer() {
    0.000002 |   0)          sh-7          | + 12.000 us   |    leaf();
    0.000003 |   1)         cat-8          | # 1500.000 us |  } /* unseen */
    0.000015 |   0)          sh-7          |               |    /* mark: here */
    0.000016 |   0)          sh-7          |   9.000 us    |  }
"""


def test_a_long_graph_loses_no_line_while_one_cpu_waits():
    graph = Graph()
    graph.enter(0, 0, "sleeps", cpu=1, tid=8)
    for number in range(30000):
        graph.leaf(1 + 2 * number, 0, f"f{number % 7}", 1)
    graph.leave(70000, 0, "sleeps", 70000, cpu=1, tid=8)
    lines = text("pktrace", graph.write("trace.dat")).splitlines()
    calls = [line.split("|  ")[-1] for line in lines]
    assert calls == ["sleeps() {", *(f"f{number % 7}();" for number in range(30000)), "}"]


def test_histogram():
    graph = Graph()
    for number, took_us in enumerate([3, 3, 3, 20]):
        graph.leaf(100 * number, 0, "f", took_us)
    rows = as_json("pktrace", "--histogram", "f", graph.write("trace.dat"))["rows"]
    assert [(row["from_ns"], row["calls"]) for row in rows] == [
        (2048, 3), (4096, 0), (8192, 0), (16384, 1)]
    assert b"no call of g" in run("pktrace", "--histogram", "g", "trace.dat", status=1).stderr


def test_switch_ornaments_serve_as_well_as_a_task_column():
    assert rows_of(corpus("guest/graph-plain-6.1.txt")) == rows_of(
        corpus("guest/graph-abstime-proc-6.1.txt")) != {}


def test_trace_cmds_text_has_the_calls_of_its_file():
    path = corpus("guest/graph-v7-6.12.dat")
    report = trace_cmd("report", path).encode()
    assert {name: row[:2] for name, row in rows_of(stdin=report).items()} == {
        name: row[:2] for name, row in rows_of(path).items()}


def test_the_function_tracer_gives_calls_without_times():
    path = corpus("guest/function-6.1.txt")
    expected = Counter(re.findall(r": (\S+) <-", path.read_text()))
    assert rows_of(path) == {name: (calls, 0, None, None, None, None)
                             for name, calls in expected.items()}


@pytest.mark.parametrize("tid, leaves", [(7, 0), (0, 1)])
def test_an_entry_folds_only_with_its_own_exit(tid, leaves):
    """A thread leaves CPU 0 in one call and comes back in the next. Idle threads never move."""
    graph = Graph()
    graph.enter(10, 0, "move", cpu=0, tid=tid)
    graph.leave(20, 0, "move", 10, cpu=1, tid=tid)
    graph.enter(30, 0, "move", cpu=1, tid=tid)
    graph.leave(45, 0, "move", 15, cpu=0, tid=tid)
    assert text("pktrace", graph.write("trace.dat")).count("move();") == leaves


@pytest.mark.parametrize("count, shown", [("41 ", "41"), ("", "at least 1")])
def test_a_loss_of_unknown_size_is_not_called_one_record(count, shown):
    trace = f" 0)   2.000 us    |  f();\nCPU:0 [LOST {count}EVENTS]\n 0)   2.000 us    |  f();\n"
    assert f"Lost: {shown} record" in text("pktrace", "--profile", stdin=trace.encode())
    assert f"lost {shown} record".encode() in run("pkscript", stdin=trace.encode()).stderr
    assert ("1 or more" in text("pkinfo", stdin=trace.encode())) == (not count)
