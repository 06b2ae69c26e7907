"""Traced calls in pkreport and in folded stacks. The synthetic traces are worked out by hand."""

import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from harness import as_json, corpus, corpus_files, run, text
from pictures import GRAPH_TRACE, MS, report
from synthetic import Recording
from tracing.trace_dat import Graph

SVG = "{http://www.w3.org/2000/svg}"
MARK = "[partial call]"
TRACE = GRAPH_TRACE.encode()
SELF_NS = dict(vfs_read=2000, rw_verify_area=1000, security_check=2000, copy_page=5000)
EVENT = b"  100.000011 |   0)     cat-7      |               |  /* sys_exit: NR 0 = 1 */\n"


def folded(*argv, **options):
    lines = text("pkexport", *argv, **options).splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def test_a_table_has_self_and_total_times():
    assert report(stdin=TRACE) == SELF_NS
    assert report("--children", field="total", stdin=TRACE) == dict(
        SELF_NS, vfs_read=10000, rw_verify_area=3000)
    table = text("pkreport", stdin=TRACE)
    assert re.search(r"function_graph: 4 calls, 10.0* [uµ]s", table) and "funcgraph" not in table
    assert re.search(r"50.00% +5.0* [uµ]s +1 .* copy_page", table)


def test_callers():
    table = as_json("pkreport", "--callers", "security_check", stdin=TRACE)
    assert [(row["symbol"], row["total"]) for row in table["rows"]] == [
        ("security_check", 2000), ("rw_verify_area", 2000), ("vfs_read", 2000)]
    assert not any("Trace records" in note for note in table["notes"])


def test_folded_stacks_weigh_time_or_count_calls():
    assert folded(stdin=TRACE) == {
        "cat;vfs_read": 2000, "cat;vfs_read;rw_verify_area": 1000, "cat;vfs_read;copy_page": 5000,
        "cat;vfs_read;rw_verify_area;security_check": 2000}
    assert list(folded("--samples", stdin=TRACE).values()) == [1] * 4


def test_calls_are_kept_apart_by_thread_and_run_and_end_with_it():
    graph = Graph()
    graph.enter(0, 0, "read", tid=1)
    graph.leaf(10, 0, "read", 20, tid=2, cpu=1)
    graph.leaf(40, 1, "copy", 60, tid=1)
    both = run("pkread", graph.write("trace.dat")).stdout + run("pkread", "trace.dat").stdout
    rows = as_json("pkreport", "--sort", "run,tid,cpu,symbol", stdin=both)["rows"]
    assert {(row["run"], row["tid"], row["cpu"], row["symbol"]): row["self"] for row in rows} == {
        (number, *key): us * 1000 for number in (1, 2) for key, us in {
            (1, 0, MARK): 40, (1, 0, "copy"): 60, (2, 1, "read"): 20}.items()}


def test_other_events_are_counted_after_the_calls():
    rows = as_json("pkreport", stdin=TRACE + EVENT)["rows"]
    assert [(row["event"], row["symbol"]) for row in rows[::4]] == [
        ("function_graph", "copy_page"), ("sys_exit", None)]


@pytest.mark.parametrize("live", [[], ["--live", "--interval", "1000000"]])
def test_samples_come_first_and_take_no_calls_away(live):
    recording = Recording()
    recording.sample("work")
    both = run("pkread", stdin=TRACE + EVENT).stdout + recording.bytes()
    assert list(report(*live, stdin=both).items())[0] == ("work", MS)
    assert report(*live, stdin=both) == dict(SELF_NS, work=MS)
    done = run("pkexport", stdin=both)
    assert done.stdout == b"app;work 1000000\n" and b"--event picks another" in done.stderr
    assert folded("--event", "function_graph", stdin=both) == folded(stdin=TRACE)


def test_text_without_a_task_column_has_threads_from_its_switches():
    table = as_json("pkreport", "--sort", "comm", corpus("guest/graph-plain-6.1.txt"))
    assert table["rows"][0]["comm"] == "mthr" and "lacks" not in str(table["notes"])


def test_the_function_tracers_calls_are_counted():
    path = corpus("guest/function-6.1.txt")
    assert report(path) == Counter(re.findall(r": (\S+) <-", path.read_text()))


@pytest.mark.parametrize("path", corpus_files("guest/graph-*", "ftrace/packt-function_graph-*"))
def test_a_real_trace_has_the_figures_of_pktrace_and_pkflame(path):
    own = Counter({row["symbol"]: row["self"] for row in as_json("pkreport", path)["rows"]
                   if row["event"] == "function_graph"})
    whole = Counter({row["function"]: row["self_ns"] or 0
                     for row in as_json("pktrace", "--profile", path)["rows"]})
    assert own - Counter({MARK: own[MARK]}) == +whole
    stacks = folded("--no-comm", path)
    assert sum(stacks.values()) == own.total()

    def boxes(*argv, **options):
        picture = ElementTree.fromstring(text("pkflame", "--format", "svg", *argv, **options))
        return sorted((group.find(f"{SVG}title").text.split("\n")[0],
                       *map(group.find(f"{SVG}rect").get, ("x", "y", "width")))
                      for group in picture.iter(f"{SVG}g"))

    assert boxes(path) == boxes(stdin=run("pkexport", "--no-comm", path).stdout)
