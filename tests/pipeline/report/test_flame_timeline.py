"""The timeline and the spans of pkflame's page, against known stories and against pklatency."""

import json
import random
import shlex
from pathlib import Path

import pytest

from browsers import DOWN, ENTER, ESCAPE, LEFT, RIGHT, ROW_HEIGHT, TAB, in_both
from harness import as_json, corpus, run, text
from pictures import GRAPH_TRACE, HOSTILE, MS, known_recording, unsampled_recording
from span_text import Trace
from synthetic import Frame, Recording

pytestmark = pytest.mark.heavy

US, START_NS = 1000, 10**9
BOSS, WORKER, IDLE = ("boss", 100), ("worker", 101), ("swapper", 0)
WAITS_US = 300, 900, 600
BOSS_ROW, WORKER_ROW = 1, 2


def lock_story(path="run.pkd", blocked_in="take_lock"):
    """Synthetic. At each of seconds 1 to 3 the worker waits for a lock, while the boss spends that
    time in hold_N. Then the boss wakes it, and it is runnable for 200 µs. Both run on till 10 s."""
    recording = Recording(events=("cpu-clock", "off-cpu", "sched:sched_switch",
                                  "sched:sched_waking"))

    def add(time_us, task, stack, **more):
        recording.sample(stack, time_ns=START_NS + time_us * US, pid=100 if task[1] else 0,
                         tid=task[1], comm=task[0], **{"cpu": int(task == BOSS), **more})

    def switch(time_us, old, new, stack="", **more):
        add(time_us, old, stack, period=1, event="sched:sched_switch", **more, payload=(
            f"prev_comm={old[0]} prev_pid={old[1]} prev_prio=120 prev_state=S ==> "
            f"next_comm={new[0]} next_pid={new[1]} next_prio=120"))

    blocked = [Frame(blocked_in, file="lock.c", line=12), "serve"]
    switch(0, IDLE, BOSS, cpu=1)
    switch(0, IDLE, WORKER)
    for number, wait_us in enumerate(WAITS_US, 1):
        start_us, woken_us = number * 10**6, number * 10**6 + wait_us
        add(start_us - 1, BOSS, ["before", "main"], period=100 * US)
        switch(start_us, WORKER, IDLE, blocked)
        for time_us in range(start_us + 50, woken_us, 100):
            add(time_us, BOSS, [f"hold_{number}", "main"], period=100 * US)
        add(woken_us, BOSS, [Frame("unlock", file="lock.c", line=30), "main"], period=1,
            event="sched:sched_waking", payload="comm=worker pid=101 prio=120 target_cpu=000")
        add(woken_us + 1, BOSS, ["after", "main"], period=100 * US)
        add(woken_us + 200, WORKER, blocked, period=(wait_us + 200) * US, event="off-cpu")
        switch(woken_us + 200, IDLE, WORKER)
        recording.end_segment()
    switch(10**7, WORKER, IDLE)
    switch(10**7, BOSS, IDLE)
    return recording.write(path)


def busy_trace(seed):
    """Synthetic. Six threads take turns on two CPUs, wake each other, and mark nested regions."""
    chance, trace = random.Random(seed), Trace()
    idle = ("<idle>", 0)
    running, queue = [idle, idle], []
    asleep = [(name, 10 + number) for number, name in enumerate("db db web web log gc".split())]
    depths = dict.fromkeys(asleep, 0)
    for time_us in range(0, 60000, 20):
        time_us += chance.randrange(20)
        cpu, step = chance.randrange(2), chance.randrange(4)
        task = running[cpu]
        if step == 0 and asleep:
            queue.append(asleep.pop(chance.randrange(len(asleep))))
            trace.wake(time_us, task, queue[-1], cpu)
        elif step == 1 and (queue or task != idle):
            running[cpu], state = queue.pop(0) if queue else idle, chance.choice("SDR")
            trace.switch(time_us, task, state, running[cpu], cpu)
            (queue if state == "R" else asleep).extend([task] * (task != idle))
        elif task != idle:
            ends = chance.randrange(1, 5) <= depths[task]
            depths[task] += -1 if ends else 1
            mark = f"E|{task[1]}" if ends else f"B|{task[1]}|{chance.choice(('get', 'put', 'a,b'))}"
            trace.event(time_us, task, "tracing_mark_write", mark, cpu)
    return trace.write()


def lines(page, table):
    return page.js("""return [...document.querySelectorAll(`${args[0]} tbody tr`)].map((row) =>
        [...row.cells].map((cell) => cell.textContent))""", table)


def facts(page):
    return {"title": page.text("#span-details h2"),
            **dict(zip(page.texts("#span-details th"), page.texts("#span-details td")))}


def nanoseconds(shown):
    number, unit = shown.split()
    return float(number) * {"ns": 1, "µs": US, "ms": MS, "s": 1000 * MS}[unit]


def rounded(ns):
    """The page shows four digits."""
    return pytest.approx(ns, rel=0.00051)


def answer(command):
    return json.loads(text("bash", "-c", f"{command} --format json"))


def functions_in_view(page):
    """By the page's own command, whose total must be the page's."""
    rows = answer(page.text("#command"))["rows"]
    assert nanoseconds(page.text("#total").split(" in ")[0]) == sum(row["self"] for row in rows)
    return {row["symbol"]: row["self"] for row in rows}


def styles(page, row, *alongs):
    """Which of the legend's colours a row has, at its foot."""
    return page.js("""
        const canvas = $("#timeline canvas"), [row, height, alongs] = args;
        const setting = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);
        const left = parseFloat(setting("labels")), width = canvas.width - left - 8;
        return alongs.map((along) => {
          const pixel = canvas.getContext("2d").getImageData(
            left + along * width, (row + 1) * height - 2, 1, 1).data;
          const color = `#${[...pixel.slice(0, 3)].map((part) =>
            part.toString(16).padStart(2, "0")).join("")}`;
          return ["running", "runqueue", "wait", "region", "call"].find((name) =>
            setting(name) === color) ?? null;
        });""", row, ROW_HEIGHT, alongs)


def between(start_us, end_us):
    return f"{start_us * US}-{end_us * US}"


@in_both
def test_a_wait_shows_its_stack_and_leads_to_its_waker(show):
    page = show(lock_story())
    page.go(window=between(1999500, 2001500))
    assert styles(page, WORKER_ROW, 0.24, 0.26, 0.69, 0.71, 0.79, 0.81) == [
        "running", "wait", "wait", "runqueue", "runqueue", "running"]
    page.mouse(page.on_timeline(WORKER_ROW, 0.75))
    assert (page.tooltip()["name"], page.tooltip()["Lasts"]) == ("Runnable", ["200 µs"])

    page.click(page.on_timeline(WORKER_ROW, 0.5))
    assert facts(page).items() >= {"Lasts": "900 µs", "From": "2 s", "Thread": "worker 101",
                                   "State": "sleep", "Woken by": "boss 100"}.items()
    assert page.texts("#span-stack li") == ["take_lock lock.c:12", "serve app"]
    assert page.texts("#waker-stack li") == ["unlock lock.c:30", "main app"]

    page.click("#to-waker")
    assert facts(page).items() >= {"title": "Running", "Thread": "boss 100", "CPU": "1"}.items()
    assert "moment=2000900000" in page.address()
    assert functions_in_view(page) == {"hold_2": 900 * US}
    page.open(page.address())
    assert (facts(page)["Thread"], page.text("#total")) == ("boss 100", "900 µs in 9 samples")


@in_both
def test_the_worst_lead_to_each_span_and_escape_returns(show):
    page = show(lock_story())
    page.go(panel="spans", kind="wait")
    listed, whole = lines(page, "#worst-spans"), page.text("#total")
    assert [line[0] for line in listed] == ["900 µs", "600 µs", "300 µs"]
    for place, (second, wait_us) in enumerate([(2, 900), (3, 600), (1, 300)], 1):
        page.click(f"#worst-spans tbody tr:nth-child({place})")
        assert facts(page)["From"] == f"{second} s" and lines(page, "#worst-spans") == listed
        assert functions_in_view(page) == {"take_lock": wait_us * US}
        page.mouse(page.on_timeline(WORKER_ROW, 0.6))
        assert page.tooltip()["Lasts"] == [f"{wait_us} µs"]
    page.press(ESCAPE)
    assert not page.shows("#span-details") and page.text("#total") == whole
    assert page.address().endswith("#panel=spans&kind=wait")


def test_the_list_follows_the_menu_while_a_span_is_visited(show):
    page = show(lock_story())
    page.go(panel="spans")
    page.click("#worst-spans tbody tr")
    page.choose("#scope", "boss 100")
    assert "--tid 100" in page.text("#span-command")


def test_the_lists_command_keeps_the_times_that_the_page_was_made_with(show):
    page = show("--time", "+0,+1.5 +2.5,+4", lock_story())
    page.go(panel="spans", kind="wait", range=between(500000, 3500000))
    assert [row["duration_ns"] for row in check_against_pklatency(page)] == [600 * US, 300 * US]


def test_a_waker_that_is_not_selected_keeps_its_code_out_of_the_page(show):
    page = show("--tid", "101", lock_story())
    page.go(panel="spans")
    page.click("#worst-spans tbody tr")
    assert facts(page)["Woken by"] == "boss 100" and not page.shows("#to-waker")
    data = "".join(page.texts("script[data-section]"))
    assert "take_lock" in data and "unlock" not in data and "hold_" not in data


def test_the_keyboard_reaches_spans_threads_and_wakers(show):
    page = show(lock_story())

    def tab_to(selector):
        for _ in range(30):
            if page.js("return document.activeElement.matches(args[0])", selector):
                return
            page.press(TAB)
        pytest.fail(f"Tab never reaches {selector}")

    page.js("$('#search').focus()")
    tab_to("#timeline")
    page.press(DOWN * WORKER_ROW + " ")
    assert "--tid 101" in page.text("#options")
    page.press(ESCAPE)
    assert "--tid" not in page.text("#options")
    page.press(RIGHT * 6 + LEFT + ENTER)
    assert functions_in_view(page) == {"take_lock": 900 * US}
    tab_to("#worst-spans tr")
    page.press(DOWN + ENTER)
    assert facts(page)["Lasts"] == "600 µs"
    tab_to("#to-waker")
    page.press(ENTER)
    assert functions_in_view(page) == {"hold_3": 600 * US}
    tab_to("#copy-span-command")
    page.press(ENTER)
    assert page.js("return String(getSelection())") == page.text("#span-command")


def check_against_pklatency(page):
    command = page.text("#span-command")
    worst = answer(command)["rows"]
    listed = lines(page, "#worst-spans")
    assert [(nanoseconds(lasts), kind, name, int(thread.split()[-1]))
            for lasts, kind, name, thread in listed] == [
        (rounded(row["duration_ns"]), row["kind"], row["name"], row["tid"]) for row in worst]
    sums = answer(command.replace("--worst 20", "--sort name"))["rows"]
    wanted = {(row["kind"], row["name"]): (rounded(row["total_ns"]), row["count"],
                                           rounded(row["max_ns"])) for row in sums if row["count"]}
    shown = {(kind, name): (nanoseconds(total), int(count.replace(",", "")), nanoseconds(longest))
             for total, kind, name, count, longest in lines(page, "#span-sums")}
    if "--where" in command:
        shown = {key: shown[key] for key in wanted}
    assert len(shown) == min(50, len(wanted)) and shown == {key: wanted[key] for key in shown}
    return worst


def check_details(page, place, row):
    page.js("$(args[0]).click()", f"#worst-spans tbody tr:nth-child({place + 1})")
    shown = facts(page)
    waker = (f"{row['waker_comm']} {row['waker_tid']}" if row["waker_tid"]
             else "an interrupt" if row["waker_interrupt"] else "")
    assert shown.get("Woken by", "").startswith(waker) and bool(waker) == ("Woken by" in shown)
    assert (shown.get("State"), int(shown["CPU"])) == (row["state"] or None, row["cpu"])
    # A delay's stack is where its thread stopped, which --time may have cut off.
    if row["stack"] or row["kind"] != "runqueue":
        assert page.texts("#span-stack li span") == [each["symbol"] for each in row["stack"] or []]


@pytest.mark.parametrize("browser, source, options", [
    ("chromium", "synthetic", []), ("firefox", "synthetic", ["--comm", "db,web"]),
    ("chromium", "tracedat/langraph-x86_64-stacks.v7-zstd.dat", [])], indirect=["browser"])
def test_random_views_have_pklatencys_figures(show, source, options):
    path = busy_trace(1) if source == "synthetic" else corpus(source)
    run("pkread", path, "-o", "run.pkd")
    page, chance = show(*options, "run.pkd"), random.Random(len(source) + len(options))
    info = as_json("pkinfo", "run.pkd")
    scopes, kinds = (page.js("return [...$(args[0]).options].map(({ value }) => value)", menu)
                     for menu in ("#scope", "#span-kind"))
    compared = 0
    for turn in range(8):
        start_ns, end_ns = sorted(chance.sample(range(info["last_ns"] - info["first_ns"]), 2))
        page.go(scope=chance.choice(scopes) if turn % 2 else "", kind=chance.choice(kinds),
                range=f"{start_ns}-{end_ns}" if turn else "")
        worst = check_against_pklatency(page)
        compared += len(worst)
        if worst:
            place = chance.randrange(len(worst))
            check_details(page, place, worst[place])
    assert compared >= 80


def test_a_name_narrows_the_list(show):
    page = show(busy_trace(2))
    page.js("""[...document.querySelectorAll("#span-sums tbody tr")].find((row) =>
        row.cells[2].textContent === "a,b").click()""")
    assert {row["name"] for row in check_against_pklatency(page)} == {"a,b"}


@in_both
def test_a_trace_without_samples_has_its_events_and_spans(show):
    page = show(busy_trace(3))
    assert page.shows("#worst-spans") and "no samples" not in page.text("#notes")
    assert page.texts("#span-legend span") == [
        "running", "runnable", "blocked", "uninterruptible", "region"]
    page.choose("#event", "sched_switch")
    page.drag(0.2, 0.6)
    count = int(page.text("#total").split()[0])
    rows = answer(page.text("#command"))["rows"]
    assert 100 < count == sum(row["samples"] for row in rows)
    page.click("#tab-functions")
    assert {name: int(own) for _, own, _, _, name in page.rows("Functions")} == {
        row["comm"]: row["samples"] for row in rows}


def test_a_trace_opens_on_the_event_that_most_threads_have(show):
    trace = Trace()
    for time_us in range(10):
        trace.event(time_us, ("<idle>", 0), "cpu_idle", "state=1 cpu_id=0")
    trace.switch(20, BOSS, "S", WORKER)
    trace.switch(30, WORKER, "S", BOSS)
    page = show(trace.write())
    assert page.text("#total") == "2 records"
    page.choose("#event", "cpu_idle")
    page.open(page.address())
    assert page.text("#total") == "10 records"


def test_without_stacks_the_timeline_takes_the_graphs_room(show):
    assert show(busy_trace(3)).box("#timeline")["height"] > 900 / 4


def test_a_focus_passes_over_trace_records(show):
    record = "  100.000011 |   0)  cat-7  |  |  /* irq_handler_exit: irq=1 ret=handled */\n"
    Path("trace.txt").write_text(GRAPH_TRACE + record)
    page = show("trace.txt")
    page.go(focus="copy_page")
    assert page.shows(".chip")
    page.choose("#event", "irq_handler_exit")
    assert page.text("#total") == "1 record" and not page.shows(".chip")
    assert [row["samples"] for row in answer(page.text("#command"))["rows"]] == [1]


def test_nested_spans_lie_under_each_other_and_fold(show):
    trace = Trace()
    for depth in range(4):
        trace.region(100 * depth, 1000 - 200 * depth, f"level{depth}")
    trace.region(0, 10, "other", task=("idler", 8))
    page = show(trace.write())
    assert styles(page, 3, 0.05, 0.5) == [None, "region"] and styles(page, 4, 0.5) == [None]
    page.click(page.on_timeline(1, -0.1))
    assert styles(page, 5, 0.25, 0.5, 0.75) == [None, "region", None]
    page.click(page.on_timeline(5, 0.5))
    assert facts(page).items() >= {"title": "Region level3", "Lasts": "400 µs"}.items()


def test_a_cpu_shows_whose_turn_it_was(show):
    page = show(lock_story())
    page.go(rows="cpu", window=between(1999500, 2001500))
    assert styles(page, 1, 0.1, 0.5, 0.9) == ["running", None, "running"]
    page.click(page.on_timeline(2, 0.5))
    assert facts(page)["Thread"] == "boss 100"


def test_a_wait_is_shown_on_its_thread_though_the_rows_were_cpus(show):
    page = show(lock_story())
    page.go(rows="cpu", panel="spans")
    page.click("#worst-spans tbody tr")
    page.mouse(page.on_timeline(WORKER_ROW, 0.5))
    assert page.tooltip().items() >= {"name": "Blocked", "Lasts": ["900 µs"]}.items()
    page.press(ESCAPE)
    assert page.js("return $('#rows').value") == "cpu"


def test_a_link_puts_no_name_of_its_own_in_a_command(show):
    page = show(lock_story())
    page.go(panel="spans", kind="wait", **dict.fromkeys(
        ["name", "event", "scope", "focus", "hide"], "\x1b[201~\nstranger"))
    assert "stranger" not in page.js("return document.body.innerText")


def test_a_threads_bar_is_full_when_it_ran_all_the_time(show):
    """Whatever the others did, and though its unsampled time comes all at once."""
    recording = Recording()
    for tick in range(1, 101):
        for tid in range(100, 108):
            recording.sample("work", time_ns=START_NS + tick * MS, tid=tid)
    recording.unsampled(2 * MS, time_ns=START_NS + 100 * MS, tid=100)
    page = show(recording.write("run.pkd"))
    heights = page.js("""const pen = $("#timeline canvas").getContext("2d");
        return [1, 2].map((row) => pen.getImageData(600, row * args[0], 1, args[0]).data
            .filter((alpha, at) => at % 4 === 3 && alpha).length)""", ROW_HEIGHT)
    assert heights[0] == heights[1] > ROW_HEIGHT / 2


def test_the_timeline_grows_to_show_more_threads(show):
    page = show(busy_trace(4), size=(1280, 720))
    height = page.box("#timeline")["height"]
    page.press("e")
    page.open(page.address())
    assert page.box("#timeline")["height"] > height


def test_a_traced_call_narrows_the_graph_to_itself(show):
    Path("trace.txt").write_text(GRAPH_TRACE)
    page = show("trace.txt")
    page.go(panel="spans")
    worst = check_against_pklatency(page)
    page.click("#worst-spans tbody tr")
    assert worst[0]["name"] == "vfs_read" and page.text("#total") == "10 µs in 4 calls"


def test_switch_records_alone_give_states_however_late_they_begin(show):
    recording = Recording()
    for _ in range(3):
        recording.sample("work")
        recording.flush()
    for time_ms, flags in (10, 0), (20, 32), (50, 0), (60, 32):
        recording.sideband("switch", time_ns=START_NS + time_ms * MS, flags=flags)
    page = show(recording.write("run.pkd"))
    page.go(panel="spans")
    assert [row["duration_ns"] for row in check_against_pklatency(page)] == [30 * MS]


def test_names_of_spans_stay_text(show):
    trace = Trace()
    names = [name for name in HOSTILE if name.isprintable()] + ["a\u202eb"]
    for number, name in enumerate(names):
        trace.regions(name, [100 - number], task=("<b>x</b>", 7))
    page = show(trace.write())
    assert [line[2:] for line in lines(page, "#worst-spans")] == [
        [HOSTILE.get(name, "a\\xe2\\x80\\xaeb"), "<b>x</b> 7"] for name in names]
    for place, name in enumerate(names, 1):
        page.js("$(args[0]).click()", f"#span-sums tbody tr:nth-child({place})")
        assert [row["name"] for row in answer(page.text("#span-command"))["rows"]] == [name]
    page.open(page.address())
    assert len(lines(page, "#worst-spans")) == 1

    page = show(lock_story(blocked_in=names[0]))
    page.go(panel="spans")
    page.click("#worst-spans tbody tr")
    assert page.texts("#span-stack span")[0] == names[0]
    page.go(span="1e9", window="9-1", back="#back=x", moment="<i>", kind="x", rows="y")
    assert styles(page, BOSS_ROW, 0.5) == ["running"]


# ---- Ranges and the ruler ----


def shown_range(page):
    options = shlex.split(page.text("#options"))
    return [float(end or 0) for end in options[options.index("--time") + 1].split(",")]


def test_a_range_is_dragged_in_a_zoomed_timeline_and_by_its_edge(show):
    page = show(known_recording("run.pkd"))
    page.drag(0.2, 0.4)
    page.press("z")
    page.drag(0.5, 0.75)
    assert shown_range(page) == pytest.approx([0.3, 0.355], abs=0.003)
    page.drag(0.75, 0.9)
    assert shown_range(page) == pytest.approx([0.3, 0.388], abs=0.003)
    x, y = map(round, page.on_timeline(0, 0.5))
    ticks = page.texts("#ticks span")
    page.act("wheel", [{"type": "scroll", "x": x, "y": y, "deltaX": 300, "deltaY": 0}])
    page.settle()
    assert page.texts("#ticks span") != ticks
    page.press("sssd")
    assert "window" not in page.address() and page.texts("#ticks span")[0] == "0"


@pytest.mark.parametrize("make, window", [(known_recording, "+0.5,+1"),
                                          (unsampled_recording, "+0.03,+0.06")])
def test_a_window_of_time_fills_the_timeline(show, make, window):
    page = show("--time", window, make("run.pkd"))
    page.drag(0.1, 0.9)
    start, end = map(float, window.split(","))
    assert shown_range(page) == pytest.approx(
        [start + along * (end - start) for along in (0.1, 0.9)], abs=0.05 * (end - start))


@in_both
def test_a_narrow_page_has_times_that_do_not_overlap(show):
    page = show(lock_story(), size=(400, 800))
    for window in "", between(2000001, 2000002):
        page.go(window=window)
        page.settle()
        boxes = page.js("""return [...document.querySelectorAll("#ticks span")]
            .filter((tick) => tick.textContent).map((tick) => tick.getBoundingClientRect())""")
        edges = [edge for box in boxes for edge in (box["left"], box["right"])]
        assert len(boxes) >= (1 if window else 3) and edges == sorted(edges) and edges[-1] < 400


def test_the_ruler_starts_at_zero_though_the_first_sample_is_a_little_later(show):
    recording = Recording()
    for time_ms in 3, 2000:
        recording.sample("work", time_ns=START_NS + time_ms * MS)
    assert show(recording.write("run.pkd")).texts("#ticks span")[0] == "0"


def test_a_narrow_page_cuts_a_threads_name_and_not_its_id(show):
    recording = Recording()
    for tid in 54321, 54322:
        recording.sample("work", tid=tid, comm="a_long_name_too")
    page = show(recording.write("run.pkd"), size=(400, 800))
    written = page.js("""const written = [];
        $("#timeline canvas").getContext("2d").fillText = (text) => written.push(text);
        $("#theme").click();
        return written""")
    assert [label.split("…")[-1] for label in written[1:3]] == [" 54321", " 54322"]


def test_a_comparison_shows_where_each_side_ends_and_warns_beyond(show):
    for path, count in ("base.pkd", 100), ("new.pkd", 200):
        recording = Recording()
        for _ in range(count):
            recording.sample(["work", "main"])
        recording.write(path)
    page = show("--diff", "base.pkd", "new.pkd")
    assert page.texts("#ends b") == ["new ends", "base ends"]
    assert page.box("#ends .base")["right"] == pytest.approx(page.on_timeline(0, 0.5)[0], abs=4)
    page.drag(0.1, 0.4)
    assert page.text("#hint") == ""
    page.drag(0.6, 0.9)
    assert page.text("#hint").startswith("The baseline ends at 100") and page.shows("#hint")
