"""How soon pkflame's page opens, and how soon it draws after each kind of action, in Chromium."""

import collections
import statistics

from browsers import Browser, Page
from harness import as_json, run
from inputs import need
from timing import RUNS, Table, shown

MILLION = 10**6
SIZE = 1280, 720
PLACES = 20  # along a row, where something to click is looked for

# From an input's own time stamp until the frame that shows it has been drawn.
STOPWATCH = """
    window.taken = new Promise((done) => addEventListener(args[0], function listen(event) {
        if (event.type === "pointermove" && !event.buttons) return;
        removeEventListener(args[0], listen, true);
        requestAnimationFrame(() => setTimeout(() => done(performance.now() - event.timeStamp)));
    }, true));"""


def time_opening(page):
    page.open("about:blank")
    page.open(page.url)
    return page.js("""await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        return performance.now() / 1000""")


def time_action(page, view, event, act):
    page.go(**view)
    page.settle()
    before = page.address()
    page.js(STOPWATCH, event)
    act()
    seconds = page.js("return await taken") / 1000
    assert page.address() != before, "the action changed nothing"
    return seconds


def search(page):
    page.js("$('#search').focus()")
    page.press("e")


def tooltips(page, locate):
    """Points along the second row of the graph or timeline, each with its tooltip."""
    for along in range(1, PLACES):
        place = locate(1, along / PLACES)
        page.mouse(place)
        if tooltip := page.tooltip():
            yield place, tooltip


def common_actions(page):
    widest, _ = max(tooltips(page, page.on_graph),
                    key=lambda found: float(found[1]["Total"][1].rstrip("%")))
    return [("Zoom the graph", "click", lambda: page.click(widest)),
            ("Search", "input", lambda: search(page)),
            ("Drag over the timeline", "pointermove", lambda: page.drag(0.05, 0.95)),
            ("Zoom the timeline", "click", lambda: page.click("#zoom-in"))]


def span_actions(page):
    span, _ = next(tooltips(page, page.on_timeline))
    return [("Choose a span", "pointerup", lambda: page.click(span)),
            ("Go to the worst span", "click", lambda: page.click("#worst-spans tbody tr"))]


def time_page(page, has_spans):
    """Each action's times. Every round opens the page afresh, since it keeps what it has drawn."""
    view = {"panel": "spans"} if has_spans else {}
    actions = common_actions(page) + (span_actions(page) if has_spans else [])
    times = collections.defaultdict(list)
    for _ in range(RUNS):
        times["Open"].append(time_opening(page))
        for action, event, act in actions:
            times[action].append(time_action(page, view, event, act))
    return times


def count_spans(*argv):
    rows = as_json("pklatency", "--kind", "running,runqueue,wait", *argv)["rows"]
    return sum(row["count"] for row in rows)


def million_spans():
    """A round of the workload has four to six, by how its threads are placed."""
    path = need("switches.pkd")
    for percent in range(min(100, 100 * MILLION // count_spans(path)), 101, 2):
        argv = "--time", f"0%-{percent}%", path
        if (count := count_spans(*argv)) >= MILLION:
            return argv, count, "spans"
    return (path,), count_spans(path), "spans"


def million_samples():
    path = need("stacks.pkd")
    return (path,), as_json("pkinfo", path)["samples"], "samples"


def measure():
    table = Table("Page", "Action", "Takes", "Limit", "Of the limit", "Must", "Aim", "Reached")
    inputs = million_samples(), million_spans()
    browser = Browser("chromium")
    try:
        for argv, count, noun in inputs:
            run("pkflame", *argv, "-o", "page.html")
            page = Page(browser, "page.html", SIZE)
            if count < MILLION:
                table.held = False
                table.line(f"`{argv[-1]}`", f"HAS ONLY {count:,} {noun}")
            for action, times in time_page(page, noun == "spans").items():
                seconds, limit = statistics.median(times), 1 if action == "Open" else 0.1
                table.judge(f"{count:,} {noun}", action, shown(seconds), shown(limit),
                            ratio=seconds / limit, must=1, lower_is_better=True)
    finally:
        browser.close()
    return table.held
