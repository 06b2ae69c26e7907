"""pkflame's page in Chromium and Firefox. Every test also fails on a console error or a request."""

import json
import random
import shlex
from pathlib import Path

import pytest

from browsers import BACKSPACE, DOWN, ENTER, ESCAPE, LEFT, RIGHT, in_both
from harness import as_json, run, text
from pictures import (GRAPH_TRACE, HOSTILE, MS, hostile_recording, known_recording, real_recording,
                      report, unsampled_recording, waiting_recording)
from synthetic import Frame, Recording
from tracing.trace_dat import Graph

pytestmark = pytest.mark.heavy


@pytest.fixture
def page(show):
    """Under main, from the left: draw 40%, parse 40%, and wait_for 20% with spin in it."""
    return show(known_recording("run.pkd"))


def samples_shown(page):
    return int(page.hover(0, 0.5)["Samples"][0].replace(",", ""))


@in_both
def test_tooltips_give_cost_object_and_line(page):
    assert page.text("#title") == "./app"
    assert page.text("#total") == "1.25 s in 1,250 samples"
    assert page.hover(2, 0.2) == {
        "name": "draw", "origin": "libdraw.so", "Total": ["500 ms", "40.00%"],
        "Self": ["500 ms", "40.00%"], "Samples": ["500"], "draw.c:20": ["100.00%"]}
    assert page.hover(2, 0.9)["Self"] == ["0 ns", "0.00%"]
    assert page.hover(3, 0.9)["origin"] == "app · inlined"
    assert "spin.h:3" in page.tooltip()
    assert page.hover(3, 0.2) is None


def test_a_click_zooms_and_escape_returns(page):
    page.click(page.on_graph(2, 0.9))
    assert [page.hover(depth, 0.05)["name"] for depth in range(4)] == [
        "app", "main", "wait_for", "spin"]
    page.press(ESCAPE)
    assert page.hover(2, 0.05)["name"] == "draw"


def test_keys_move_and_zoom(page):
    page.press(DOWN + DOWN + RIGHT)
    assert page.tooltip()["name"] == "parse"
    page.press(ENTER)
    assert page.hover(2, 0.05)["name"] == "parse"
    page.press(BACKSPACE)
    assert page.tooltip()["name"] == "main"
    assert page.hover(2, 0.05)["name"] == "draw"


@pytest.mark.parametrize("query, share", [
    ("parse", "40.00%"), ("wait_for|spin", "20.00%"), ("a", "100.00%"), ("Parse", "0.00%"),
    ("app", "0.00%")])
def test_search_counts_each_sample_once(page, query, share):
    page.press("/" + query)
    assert page.text("#matched") == f"{share} matched"


def test_search_marks_the_matches(page):
    page.press("/parse")
    assert page.color(2, 0.6) != page.color(2, 0.2) == page.color(2, 0.9)


def test_inverted_starts_from_the_leaves(page):
    page.press("i")
    assert [page.hover(depth, 0.9)["name"] for depth in (1, 2, 3)] == ["spin", "wait_for", "main"]
    assert page.tooltip()["Here"] == ["250 ms", "20.00%"]


@in_both
def test_dragging_narrows_to_what_the_shown_option_selects(page):
    page.drag(0.1, 0.4)
    assert page.hover(2, 0.05)["name"] == "parse"
    assert 350 < samples_shown(page) < 400
    options = shlex.split(page.text("#options"))
    assert "--time" in options
    assert as_json("pkinfo", *options, "run.pkd")["samples"] == samples_shown(page)
    page.click(page.on_timeline(0, 0.8))
    assert (page.text("#options"), samples_shown(page)) == ("--event cpu-clock", 1250)


def test_ranges_by_key_cover_every_sample_once(show):
    recording, chance = Recording(), random.Random(1)
    for time_ns in sorted(chance.randrange(10**9, 10**11) for _ in range(3000)):
        recording.sample("work", time_ns=time_ns, period=1000)
    page = show(recording.write("run.pkd"))
    page.press("-[")
    first = samples_shown(page)
    assert as_json("pkinfo", *page.text("#options").split(), "run.pkd")["samples"] == first
    page.press("]]")
    second = samples_shown(page)
    assert as_json("pkinfo", *page.text("#options").split(), "run.pkd")["samples"] == second
    assert first + second in (3000, 3001, 3002)  # an odd number of slices leaves one in both


def test_choice_of_thread_cpu_and_event(page):
    page.choose("#scope", "worker 101")
    assert (page.text("#options"), samples_shown(page)) == ("--event cpu-clock --tid 101", 250)
    page.choose("#rows", "By CPU")
    page.click(page.on_timeline(1, -0.1))
    assert (page.text("#options"), samples_shown(page)) == ("--event cpu-clock --cpu 0", 1000)
    page.click("#reset")
    page.choose("#event", "page-faults")
    assert page.text("#total") == "70 events in 10 samples"


def test_functions_too_thin_to_draw_leave_no_gap(show):
    folded = "".join(f"main;f{number} 1\n" for number in range(10000)) + "main 10000\n"
    page = show(stdin=folded.encode())
    assert page.color(2, 0.25) != page.color(2, 0.75) == [0, 0, 0]
    assert page.hover(2, 0.75) is None
    name = page.hover(2, 0.25)["name"]
    page.click(page.on_graph(2, 0.25))
    assert name.startswith("f") and page.hover(2, 0.9)["name"] == name


def test_the_theme_changes_page_and_frames(page):
    def brightness():
        background = page.js("return getComputedStyle(document.body).backgroundColor")
        return int(background.split("(")[1].split(",")[0]), sum(page.color(1, 0.5))

    light = brightness()
    page.press("t")
    assert all(dark < bright - 50 for dark, bright in zip(brightness(), light))


def test_losses_and_filters_are_stated(show):
    recording = Recording()
    recording.sample("work")
    recording.loss(42)
    recording.sample("work", truncated=True)
    notes = show("--cpu", "0", recording.write("run.pkd")).text("#notes")
    assert "Lost: 42" in notes and "--cpu 0" in notes and "Truncated stacks: 1" in notes


def test_function_graph_calls_draw(show):
    Path("trace.txt").write_text(GRAPH_TRACE)
    page = show("trace.txt")
    assert page.text("#total") == "10 µs in 4 calls"
    assert page.texts("#scope option") == ["All threads", "cat", "cat 7", "CPU 0"]
    assert page.hover(1, 0.5)["Self"] == ["2 µs", "20.00%"]
    assert page.hover(3, 0.6)["name"] == "security_check"


def test_a_range_has_the_part_of_each_call_inside_it(show):
    """Over 10 ms, outer runs its own code for the first 2 and the last 2. Between them come sleep,
    for 4 ms, and then 2 ms of which brief calls take half."""
    graph = Graph()
    graph.enter(0, 0, "outer")
    graph.leaf(2000, 1, "sleep", 4000)
    for time_us in range(6000, 8000, 2):
        graph.leaf(time_us, 1, "brief", 1)
    graph.leave(10000, 0, "outer", 10000)
    page = show(graph.write("trace.dat"))
    assert page.text("#total") == "10 ms in 1,002 calls"

    def shares(start, end):
        page.drag(start, end)
        shown, unit = page.text("#total").split()[:2]
        assert float(shown) * {"ms": 1, "µs": 0.001}[unit] == pytest.approx(10 * (end - start),
                                                                            abs=0.05)
        return float(page.hover(1, 0.5)["Self"][1].rstrip("%"))

    assert [shares(0.05, 0.15), shares(0.3, 0.5), shares(0.85, 0.95)] == [100, 0, 100]
    assert [shares(0.1, 0.5), shares(0.65, 0.75)] == pytest.approx([25, 50], abs=1)


def test_unsampled_time_is_drawn_and_is_no_sample(show):
    page = show(unsampled_recording("run.pkd"))
    assert page.text("#total") == "120 ms in 60 samples"
    tooltip = page.hover(2, 0.3)
    assert (tooltip["name"], tooltip["Total"], tooltip["Samples"]) == (
        "[unsampled] cc1", ["30 ms", "25.00%"], ["0"])


def test_off_cpu_time_draws(show):
    recording = Recording(events=("cpu-clock", "off-cpu"))
    recording.sample(["work", "main"])
    recording.sample(["nanosleep", "main"], period=700 * MS, time_ns=10**9 + 701 * MS,
                     event="off-cpu")
    page = show(recording.write("run.pkd"))
    page.choose("#event", "off-cpu")
    assert page.hover(2, 0.5)["Total"] == ["700 ms", "100.00%"]


def test_a_range_has_the_part_of_each_wait_inside_it(show):
    page = show(waiting_recording("run.pkd"))
    assert page.text("#total") == "4.5 s in 51 samples"
    for start, end in ((0.3, 0.4), (0.1, 0.5), (0.65, 0.95), (0.41, 0.42)):
        page.drag(start, end)
        [event] = as_json("pkinfo", *page.text("#options").split(), "run.pkd")["events"]
        shown, unit = page.hover(0, 0.5)["Total"][0].split()
        assert float(shown) * {"s": 1000, "ms": 1}[unit] == pytest.approx(event["period"] / MS,
                                                                          rel=0.005)
        assert samples_shown(page) == event["samples"]


def builds(base_runs=1):
    """From base to new, dropped goes, grew doubles, same stays and shrank halves."""
    def write(path, program, runs, costs):
        recording = Recording()
        for number in range(runs):
            if number:
                recording.run()
            for name, ms in costs.items():
                for _ in range(ms * 4):
                    recording.sample([Frame(name, dso=program), Frame("main", dso=program)],
                                     MS // 4)
        recording.write(path)

    write("base.pkd", "/bin/app_v1", base_runs, dict(dropped=100, grew=100, same=100, shrank=200))
    write("new.pkd", "/bin/app_v2", 1, {"grew.isra.0": 200, "same": 100, "shrank": 100})


@pytest.mark.parametrize("base_runs", [1, 3])
def test_a_diff_colours_by_absolute_change_and_keeps_what_vanished(show, base_runs):
    builds(base_runs)
    page = show("--diff", "base.pkd", "new.pkd")
    assert page.text("#total") == "500 ms → 400 ms (−100 ms)"
    assert page.hover(2, 0.05)["origin"] == "app_v2 · gone"
    assert page.hover(2, 0.3)["Total"][:3] == ["100 ms", "200 ms", "+100 ms"]
    grew, same, shrank = (page.color(2, along) for along in (0.3, 0.55, 0.9))
    assert grew[0] > grew[2] + 100 and shrank[2] > shrank[0] + 100 and len(set(same)) == 1


def test_a_diff_filtered_on_one_side_goes_by_share(show):
    builds()
    filtered = run("pkfilter", "--symbol", "same,shrank", "new.pkd").stdout
    page = show("--diff", "base.pkd", stdin=filtered)
    assert "share" in page.text("#notes")
    assert page.hover(2, 0.3)["Total"] == ["20.00%", "50.00%", "+30.00%", "", "unclear"]


def test_hostile_names_stay_text(show):
    page = show(hostile_recording("run.pkd"))
    assert page.text("#title") == page.js("return document.title") == "</title><script>throw"
    page.press(DOWN * 3 + LEFT * len(HOSTILE))
    seen = {}
    for _ in HOSTILE:
        tooltip = page.tooltip()
        seen[tooltip["name"]] = tooltip
        page.press(RIGHT)
    for number, name in enumerate(HOSTILE.values(), 1):
        assert seen[name]["Total"][0] == f"{number} ms" and f"{name}:{number}" in seen[name]
    page.choose("#scope", "a;b")
    assert page.text("#options") == "--comm 'a;b'"


def test_no_name_reorders_the_page_and_its_options_still_select(show):
    name, shown = "a'\u202eb", "a'\\xe2\\x80\\xaeb"
    recording = Recording(events=(name, "other"), host=name)
    recording.sample(Frame("work", file=name, line=1), comm=name)
    recording.sample("rest", pid=7, event="other")
    recording.run(host=name, events=(name, "other"))
    recording.sample("rest", pid=7)
    page = show(recording.write(f"{name}.pkd"))
    page.choose("#scope", shown)
    assert f"{shown}:1" in page.hover(2, 0.5)
    assert "\u202e" not in page.text("body") and "\\u202e" not in page.text("[data-section=sides]")
    selected = text("bash", "-c", f"pkinfo --format json {page.text('#options')} *.pkd")
    assert json.loads(selected)["samples"] == 1


def test_input_without_times_or_samples(show):
    page = show(stdin=b"main;work 3\nmain 1\n")
    assert not page.shows("#time")
    assert page.hover(2, 0.5)["Total"][1] == "75.00%"
    assert "no samples" in show(Recording().write("empty.pkd")).text("#notes")


def test_a_deep_stack_scrolls_into_view(show):
    recording = Recording()
    recording.sample([f"level{depth}" for depth in range(10000, 0, -1)])
    page = show(recording.write("run.pkd"))
    page.press(DOWN * 70)
    assert page.tooltip()["name"] == "level70"


def test_a_real_recording_has_pkreports_figures(show, tmp_path):
    recording = real_recording(tmp_path)
    page = show(recording)
    totals, whole = report("--children", recording, field="total"), report(recording).total()
    page.press("/^shared$")
    assert float(page.text("#matched").split("%")[0]) == pytest.approx(
        100 * totals["shared"] / whole, abs=0.006)
    assert samples_shown(page) == report(recording, field="samples").total()
