"""The page's figures for seeded random views, against those of the command that it shows."""

import json
import random
import re
from collections import Counter

import pytest

from browsers import in_both
from harness import as_json, text
from pictures import MS
from synthetic import Frame, Recording
from tracing.trace_dat import Graph

pytestmark = pytest.mark.heavy

TALL = 1280, 1400  # so that the table has every row in sight
UNITS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
FUNCTIONS = [
    Frame("parse"), Frame("parse", dso="/lib/libx.so"), Frame("parser"), Frame("operator()"),
    Frame("std::map<int, a*>::at(int) [clone]"), Frame("it's\x1b$(odd)"),
    Frame("", dso="/lib/libx.so"), Frame("host", file="h.c", line=1, inlined=(("part", "p.h", 2),)),
    Frame("part"), Frame("do_read", dso="[kernel.kallsyms]", kind=2)]
SHOWN_NAMES = ["main", "parse", "parser", "operator()", "std::map<int, a*>::at(int) [clone]",
               "it's\\x1b$(odd)", "[libx.so]", "host", "part", "do_read"]
THREADS = [(100, 100, "app"), (100, 101, "pool,1"), (100, 102, "pool"), (200, 200, "1"),
           (200, 201, "a'\",b")]


def random_recording(path, seed, runs=2, slower=None, events=("cpu-clock", "cpu-clock:u")):
    """Runs of about two seconds, with recursion, truncated stacks and unsampled time."""
    clocks = [{"name": name, "unit": "ns"} for name in events]
    chance, recording = random.Random(seed), Recording(events=clocks)
    for number in range(runs):
        if number:
            recording.run(events=clocks)
        for pid, tid, comm in THREADS:
            recording.sideband("comm", pid=pid, tid=tid, comm=comm)
        for tick in range(1, 600):
            pid, tid, comm = chance.choice(THREADS)
            where = dict(pid=pid, tid=tid, comm=comm, cpu=chance.randrange(2),
                         time_ns=10**9 + (9 + tick * 3) * MS + chance.randrange(MS))
            stack = chance.choices(FUNCTIONS, k=chance.randint(1, 4))
            truncated = chance.random() < 0.01
            for _ in range(3 if stack[0].symbol == slower else 1):
                recording.sample(stack + ["main"] * (not truncated), truncated=truncated,
                                 event=chance.choice(events), **where)
            if tick % 200 == 0:
                recording.unsampled(2 * MS, **where)
    return recording.write(path)


def random_view(chance, page):
    menus = page.js("""return ["#event", "#scope"].map((menu) =>
        [...$(menu).options].map((option) => option.value))""")
    start_ms = chance.randrange(1500)
    view = {"event": chance.choice(menus[0]), "scope": chance.choice(menus[1]),
            "range": f"{start_ms * MS}-{(start_ms + chance.randrange(100, 900)) * MS}",
            "focus": chance.choice(SHOWN_NAMES), "hide": chance.sample(SHOWN_NAMES, 2)}
    return {name: value for name, value in view.items() if chance.random() < 0.55}


def run_shown(page, options):
    command = re.sub("(pkreport|pkdiff) ", rf"\1 --format json {options} ", page.text("#command"))
    return json.loads(text("bash", "-c", command))


def name_of(row):
    name = row["symbol"] or f"[{row['dso']}]"
    return name.replace("\x1b", "\\x1b")


def ns(shown):
    number, unit = shown.replace("−", "-").split()
    return float(number) * UNITS[unit]


def share(shown):
    return float(shown.rstrip("%") or 0)


def check_view(page, view):
    """Returns whether the view has any samples."""
    page.go(**view)
    rows = run_shown(page, "--children")["rows"]
    whole = sum(row["self"] for row in rows)
    expected = sorted((name_of(row), 100 * row["self"] / whole, 100 * row["total"] / whole)
                      for row in rows)
    shown = sorted((name, share(own), share(total))
                   for own, _, total, _, name in page.rows("Functions"))
    assert [row[0] for row in shown] == [row[0] for row in expected], view
    for row, wanted in zip(shown, expected):
        assert row[1:] == pytest.approx(wanted[1:], abs=0.0051), view
    cost, samples = re.fullmatch(r"(.*) in ([\d,]+) samples?", page.text("#total")).groups()
    assert ns(cost) == pytest.approx(whole, rel=0.001), view
    assert int(samples.replace(",", "")) == sum(row["samples"] for row in rows), view
    return bool(rows)


def check_views(page, seed, count):
    chance = random.Random(seed)
    assert sum(check_view(page, random_view(chance, page)) for _ in range(count)) > count / 3


@in_both
def test_random_views_have_pkreports_figures(show):
    check_views(show(random_recording("my run.pkd", 1), size=TALL), 2, 25)


@pytest.mark.parametrize("options", [
    ["--comm", "app,pool", "--cpu", "0,1", "--run", "2"], ["--dso", "app"],
    ["--event", "cpu-clock:u", "--hide", "parser"], ["--focus", "pars", "--ignore", "host"],
    ["--time", "+0.2003,+1.7007", "--run", "1"], ["--time", "+0,+0.5 +0.7,+2"],
    ["--where", 'symbol != "part"', "--tid", "100,101"]], ids=" ".join)
def test_the_command_keeps_the_selection_that_the_page_was_made_with(show, options):
    check_views(show(*options, random_recording("run.pkd", 3), size=TALL), options[1], 8)


def test_without_inlines_focus_and_hide_still_match_inlined_copies(show):
    page = show("--no-inline", random_recording("run.pkd", 3), size=TALL)
    for view in ({}, {"focus": "part"}, {"hide": "part"}, {"hide": "host"},
                 {"hide": ["host", "part", "main"]}):
        assert check_view(page, view)


def test_random_views_of_waits_have_pkreports_figures(show):
    chance, recording = random.Random(8), Recording(events=("off-cpu",))
    for tick in range(1, 200):
        pid, tid, comm = THREADS[tick % len(THREADS)]
        recording.sample([*chance.choices(FUNCTIONS, k=2), "main"], chance.randrange(1, 45 * MS),
                         10**9 + (50 + tick * 10) * MS, pid=pid, tid=tid, comm=comm)
    check_views(show(recording.write("run.pkd"), size=TALL), 9, 10)


def test_focus_and_hide_treat_traced_calls_as_pkreport_does(show):
    graph = Graph()
    graph.enter(0, 0, "outer")
    graph.enter(100, 1, "middle")
    graph.leaf(200, 2, "inner", 300)
    graph.leave(700, 1, "middle", 600)
    graph.leaf(800, 1, "inner", 50)
    graph.leave(1000, 0, "outer", 1000)
    page = show(graph.write("trace.dat"))
    for view in {}, {"focus": "middle"}, {"hide": "middle"}, {"focus": "inner", "hide": "inner"}:
        page.go(**view)
        assert {name: ns(total) for _, _, _, total, name in page.rows("Functions")} == {
            row["symbol"]: row["total"] for row in run_shown(page, "--children")["rows"]}, view


@in_both
def test_callers_and_callees_count_a_sample_once(show):
    page = show("--run", "1", random_recording("run.pkd", 4, events=("cpu-clock",)), size=TALL)
    page.press("/^parser$\ue007")
    page.click("#tab-calls")
    callers, callees, whole = Counter(), Counter(), 0
    for line in text("pkexport", "--format", "folded", "--run", "1", "run.pkd").splitlines():
        stack, cost = line.rsplit(" ", 1)
        frames = [name.removesuffix("_[k]").removesuffix("_[i]") for name in stack.split(";")]
        calls = set(zip(frames, frames[1:]))
        callers.update({caller: int(cost) for caller, callee in calls if callee == "parser"})
        callees.update({callee: int(cost) for caller, callee in calls if caller == "parser"})
        whole += int(cost)
    for label, expected in ("Callers", callers), ("Callees", callees):
        shown = {name: share(total) for total, _, name in page.rows(label)}
        for name in "parser", "part", "operator()", "do_read":
            assert shown[name] == pytest.approx(100 * expected[name] / whole, abs=0.0051)


@pytest.fixture
def comparison(show):
    """Five runs a side, alike but for chance and for parser, which costs three times as much."""
    random_recording("base.pkd", 5, runs=5, events=("cpu-clock",))
    random_recording("new.pkd", 6, runs=5, events=("cpu-clock",), slower="parser")
    return show("--diff", "base.pkd", "new.pkd", size=TALL)


@in_both
def test_a_comparison_has_pkdiffs_verdicts_and_intervals(comparison):
    page, shown = comparison, []
    page.click("#panel-functions .rows .row")
    for _ in page.rows("Functions"):
        shown.append(page.card())
        page.press("\ue015")
    for title, options in ("Self", []), ("Total", ["--children"]):
        report = as_json("pkdiff", *options, "base.pkd", "new.pkd")
        assert {row["verdict"] for row in report["rows"]} == {"slower", "unclear"}
        for row in report["rows"]:
            base, new, _, interval, verdict = min(
                (card[title] for card in shown if card["name"] == name_of(row)),
                key=lambda cells: abs(ns(cells[0]) - row["base"]) + abs(ns(cells[1]) - row["new"]))
            assert [ns(base), ns(new)] == pytest.approx([row["base"], row["new"]], rel=0.001)
            assert verdict == row["verdict"]
            bounds = [row[end] for end in ("change_low", "change_high") if row[end] is not None]
            assert [ns(end) for end in interval.split(" to ") if end] == pytest.approx(bounds,
                                                                                       rel=0.006)
    assert page.text("#verdict").split()[0] == report["total"]["verdict"] == "slower"


def test_a_narrow_comparison_has_room_for_names(comparison):
    comparison.browser.resize(400, 720)
    comparison.settle()
    assert comparison.box("#panel-functions .rows .name")["width"] > 150
    assert comparison.box("#notes")["width"] > 350


def test_noise_is_not_coloured(comparison):
    comparison.press("i")
    colors = {}
    for step in range(20):
        along = (step + 0.5) / 20
        colors[comparison.hover(1, along)["name"]] = comparison.color(1, along)
    red, _, blue = colors.pop("parser")
    assert red > blue + 100
    assert len(colors) > 5 and all(len(set(color)) == 1 for color in colors.values())


def test_random_views_of_a_comparison_have_pkdiffs_changes(comparison):
    page, chance = comparison, random.Random(7)
    for _ in range(10):
        view = random_view(chance, page)
        page.go(**view)
        rows = page.rows("Functions")
        expected = sorted((name_of(row), row["change"])
                          for row in run_shown(page, "--children")["rows"])
        shown = sorted((name, ns(total)) for _, _, total, _, name in rows)
        assert [name for name, _ in shown] == [name for name, _ in expected], view
        assert [change for _, change in shown] == pytest.approx(
            [change for _, change in expected], rel=0.006, abs=1), view
        if page.text("#options"):
            assert not any(row[1] or row[3] for row in rows), "a verdict on a part"
