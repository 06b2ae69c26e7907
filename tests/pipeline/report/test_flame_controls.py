"""The page's address, search, panels and keys."""

import os
import random
import re
from pathlib import Path

import pytest

from browsers import DOWN, END, ENTER, ESCAPE, FRAME_HEIGHT, HOME, RIGHT, SHIFT, TAB, in_both
from harness import as_json, run, text
from pictures import HOSTILE, MS, hostile_recording, known_recording
from synthetic import Frame, Recording

pytestmark = pytest.mark.heavy


@pytest.fixture
def page(show):
    """Under main, from the left: draw 40%, parse 40%, and wait_for 20% with spin in it."""
    return show(known_recording("run.pkd"))


def everything_shown(page):
    page.settle()
    return page.js("""return [
        $("body").innerText, $("#graph canvas").toDataURL(),
        ["#event", "#scope", "#search"].map((control) => $(control).value),
        $("#invert").getAttribute("aria-pressed"), location.hash]""")


def names(page, label="Functions"):
    return [row[-1] for row in page.rows(label)]


def first_frame(page, depth):
    return page.hover(depth, 0.02)["name"]


@in_both
def test_reload_back_and_forward_give_the_view_back(page):
    def seen():
        page.mouse((1, 1))
        page.address()
        return everything_shown(page)

    steps = [lambda: page.click(page.on_graph(2, 0.6)), lambda: page.drag(0.1, 0.6),
             lambda: page.choose("#scope", "app 100"), lambda: page.press("f"),
             lambda: page.click("#invert"), lambda: page.click("#tab-calls"),
             lambda: page.press("/pars"), lambda: page.choose("#event", "page-faults")]
    views = [seen()]
    for step in steps:
        step()
        views.append(seen())
        assert views[-1][0::2] != views[-2][0::2] or views[-1][1] != views[-2][1]
    for view in reversed(views[:-1]):
        page.travel(-1)
        assert everything_shown(page) == view
    page.travel(len(steps) - 1)
    assert everything_shown(page) == views[-2]
    page.open(page.address())
    assert everything_shown(page) == views[-2]


def test_an_edited_address_does_no_harm(page):
    for value in "<img src=x>", "__proto__", "9" * 30, "-1", "1-0", "a.b..c", "\0":
        page.go(**dict.fromkeys("event scope range focus hide inverted zoom invertedZoom panel "
                                "chosen sort rows".split(), value))
        assert page.text("#total") == "1.25 s in 1,250 samples"


def test_a_zoom_outlasts_a_range_and_inverting(page):
    page.click(page.on_graph(2, 0.9))
    page.drag(0.2, 0.4)
    assert first_frame(page, 2) == "wait_for"
    page.press("i")
    assert [first_frame(page, depth) for depth in (1, 2)] == ["spin", "wait_for"]
    page.press("i")
    assert first_frame(page, 2) == "wait_for"
    page.choose("#scope", "app 100")
    assert page.hover(2, 0.02)["Total"] == ["0 ns", "0.00%"]


def test_a_link_outlasts_making_the_page_again(show):
    first = show(stdin=b"main;b 1\nmain;c 3\n")
    first.click(first.on_graph(2, 0.1))
    view = first.address().split("#")[1]
    second = show(stdin=b"a 1\nmain;a 4\nmain;b 1\n")
    second.open(f"{second.url}#{view}")
    assert first_frame(second, 2) == second.card()["name"] == "b"


@in_both
def test_a_search_takes_names_as_they_are_shown(show):
    slow = "a_" * 40 + "free"
    page = show(stdin=f"[cc1plus+0x1b26e20] 1\nf::operator() 2\noperator new 4\nmalloc 8\n"
                      f"{slow} 85\n".encode())
    for query, matched in [
            ("[cc1plus+0x1b26e20]", "1.00% matched"), ("[cc1plus+0x1b", "1.00% matched"),
            ("[cc1plus+0x999]", "0.00% matched"), ("operator()", "2.00% matched"),
            ("g::operator()", "0.00% matched"), (r"(\w+_?)+alloc", "8.00% matched"),
            (r"^\S+$", "96.00% matched"), ("mal(", "Bad pattern: "), ("(?=m)a", "Bad pattern: "),
            ("(a{99}){99}", "Bad pattern: too complex")]:
        page.go(search=query)
        assert page.text("#matched").startswith(matched), query


def test_a_shortened_name_is_found_and_stays_short_on_its_card_and_chip(show):
    whole, brief = "std::map<int, std::vector<long> >::at(int const&)", "std::map<>::at()"
    page = show(stdin=f"{whole} 3\n[_json.cpython-311-x86_64-linux-gnu+0x5a20] 1\n".encode())
    assert page.texts("#panel-functions .rows .name") == [brief, "[_json+0x5a20]"]
    for query, share in ("[_json+0x5a20]", 25), (whole, 75), (r"^std::map<>::\w", 75), (brief, 75):
        page.go(search=query)
        assert page.text("#matched") == f"{share}.00% matched", query
    assert page.texts("#legend span") == ["matched"]
    page.press("nf")
    assert page.text("#chosen-name") == page.text(".chip b") == brief
    assert page.js("return $('#chosen-name').title") == whole


def test_patterns_match_what_pythons_do(show):
    chance = random.Random(1)
    functions = sorted({"".join(chance.choices("ab_:", k=chance.randint(1, 6))) for _ in range(25)})
    page = show(stdin="".join(f"{name} 1\n" for name in functions).encode(), size=(1280, 1400))

    def pattern(depth):
        atoms = ["a", "b", ".", r"\w", "[^a]", "[_:]"] + [None] * depth
        parts = [(chance.choice(atoms) or f"({pattern(depth - 1)}|{pattern(depth - 1)})")
                 + chance.choice(["", "", "*", "+", "?", "{2}", "{1,2}", "+?", r"\b"])
                 for _ in range(chance.randint(1, 3))]
        return "".join(parts)

    for _ in range(40):
        query = chance.choice(["", "^"]) + pattern(2) + chance.choice(["", "$"])
        page.go(search=query, sort="name")
        assert names(page) == [name for name in functions if re.search(query, name)], query


@in_both
def test_a_search_lists_its_matches_and_steps_to_each(show):
    folded = "".join(f"main;f{number} 10\n" for number in range(2000))
    page = show(stdin=(folded + "main;f7;malloc 3\nmain;f9;x;xmalloc 2\n").encode())
    page.press("/malloc")
    assert [(row[1], row[-1]) for row in page.rows("Functions")] == [
        ("3", "malloc"), ("2", "xmalloc")]
    page.press(ENTER)
    assert (page.text("#place"), page.card()["name"]) == ("1 of 2 functions", "malloc")
    assert first_frame(page, 3) == "malloc"
    page.press(ENTER)
    assert first_frame(page, 4) == "xmalloc"
    page.press(ENTER, holding=SHIFT)
    assert page.card()["name"] == "malloc"


def test_the_table_sorts_by_each_column(page):
    assert page.rows("Functions")[2] == ["20.00%", "250 ms", "20.00%", "250 ms", "spin"]
    for column, first in (3, "main"), (3, "wait_for"), (5, "draw"), (5, "wait_for"), (1, "draw"):
        page.click(f"#panel-functions .head > :nth-child({column}) button")
        assert names(page)[0] == first


def test_made_up_names_keep_their_offsets_in_sight(show):
    page = show(stdin=b"[_json.cpython-311-x86_64-linux-gnu+0x5a20] 2\n[libstdc+++0xd4490] 1\n")
    assert page.texts("#panel-functions .rows .name") == ["[_json+0x5a20]", "[libstdc+++0xd4490]"]


def test_an_inverted_frame_has_the_functions_self_and_total(show):
    page = show("--inverted", stdin=b"main;work 6\nmain;work;leaf 4\n")
    tooltip = page.hover(1, 0.1)
    assert (tooltip["name"], tooltip["Self"][1], tooltip["Total"][1]) == (
        "work", "60.00%", "100.00%")


@in_both
def test_the_keys_lead_from_the_table_to_a_caller_and_hide_it(page):
    page.js("$('#tab-functions').focus()")
    page.press(TAB * 4 + END + HOME + DOWN * 2 + ENTER)
    assert (page.card()["name"], names(page, "Callers")) == ("spin", ["wait_for"])
    page.press(TAB + DOWN + ENTER)
    assert [names(page, label) for label in ("Callers", "Callees")] == [["main"], ["spin"]]
    page.press("fh")
    assert page.text("#options").endswith("--focus '^wait_for$' --hide '^wait_for$'")
    assert (page.text("#total"), first_frame(page, 2)) == ("250 ms in 250 samples", "spin")
    page.click(".chip")
    assert page.text("#total") == "1.25 s in 1,250 samples"


@in_both
def test_tab_reaches_every_control_and_marks_it(page):
    page.press("/parse" + ENTER)
    wanted = page.js("""
        window.controls = [...document.querySelectorAll("button, select, input, [tabindex='0']")]
            .filter((control) => control.getClientRects().length && control.tabIndex >= 0);
        window.marked = new Set();
        addEventListener("keyup", () => {
            const { activeElement: active } = document;
            const list = active.matches(".scroller") && active.closest(".list");
            if (list ? getComputedStyle(list, "::after").borderTopStyle !== "none"
                : getComputedStyle(active).outlineStyle !== "none") marked.add(active);
        });
        controls[1].focus();
        return controls.length""")
    page.press(TAB, holding=SHIFT)
    page.press(TAB * (wanted - 1))
    assert wanted > 15
    assert page.js("return controls.filter((c) => !marked.has(c)).map((c) => c.outerHTML)") == []


def test_keys_work_after_a_menu_and_escape_leaves_a_thread(page):
    page.choose("#scope", "worker 101")
    page.press("i")
    assert first_frame(page, 1) == "spin"
    page.press(ESCAPE)
    assert page.text("#total") == "1.25 s in 1,250 samples"


def test_reset_turns_back_and_scrolls_back(show):
    page = show(stdin=(";".join(f"level{depth}" for depth in range(200)) + " 1\n").encode())
    page.press("i" + DOWN * 60 + "0")
    assert page.js("return [$('#graph').scrollTop, location.hash]") == [0, ""]
    assert first_frame(page, 1) == "level0"


def lines_recording(path):
    Path("work.c").write_text("".join(f"\ttext <b>{line}</b>\n" for line in range(1, 40)))
    recording, source = Recording(), os.path.abspath("work.c")
    for line, offset, block, count in (10, 4, (0, 8, 9, 10), 6), (20, 20, (16, 24, 20, 21), 3):
        for _ in range(count):
            recording.sample([Frame("work", file=source, line=line, offset=offset, block=block)])
    recording.sample(["leaf", Frame("work", file=source, line=20, offset=21)])
    return recording.write(path)


@in_both
def test_a_function_has_its_lines_and_pkblocks_blocks(show):
    page = show(lines_recording("run.pkd"))
    page.click(page.on_graph(1, 0.5))
    page.click("#tab-calls")
    page.press(RIGHT)
    assert [(own, total, place[-2:]) for own, total, place in page.rows("Lines")] == [
        ("60.00%", "60.00%", "10"), ("30.00%", "40.00%", "20")]
    assert page.rows("Blocks") == [
        [f"{row['sampled_cycles_percent']:.2f}%", f"{row['samples']} samples",
         f"[{row['start']} -> {row['end']}]"]
        for row in as_json("pkblocks", "run.pkd")["rows"] if row["symbol"] == "work"]


def test_only_source_embeds_the_text_and_only_near_the_samples(show):
    assert "text \\u003cb" not in text("pkflame", lines_recording("run.pkd"))
    assert b"--source" in run("pkflame", "--source-dir", ".", "run.pkd", status=2).stderr
    page = show("--source", "run.pkd")
    page.click(page.on_graph(1, 0.5))
    page.click("#tab-lines")
    assert [line.strip() for line in page.texts("#panel-lines code")] == [
        f"text <b>{line}</b>" for line in (8, 9, 10, 11, 12, 18, 19, 20, 21, 22)]
    assert "30" not in re.findall(r"b\W+(?:u003e)?(\d+)", page.text("[data-section=source]"))


def test_root_frames_name_their_process(show):
    recording = Recording()
    recording.sideband("comm", pid=7, comm="server")
    recording.sample(["work", "main"], pid=7, tid=8, comm="worker", period=2 * MS)
    recording.sample(["work", "main"], pid=7, tid=9, comm="logger")
    for pid in 20, 21:
        recording.sample(["work", "main"], pid=pid, comm="cc1")
    page = show(recording.write("run.pkd"))
    assert [(tip["name"], tip["Total"][0]) for tip in (page.hover(1, 0.2), page.hover(1, 0.8))] == [
        ("cc1", "2 ms"), ("server", "3 ms")]
    assert names(page) == ["work", "main"]
    page.go(scope="process 1 7")
    assert (page.text("#options"), page.text("#total")) == ("--pid 7", "3 ms in 2 samples")
    assert first_frame(show("--pid", "7", "run.pkd"), 0) == "server"


def test_languages_have_their_own_colours(show):
    recording = Recording()
    for language in range(4):
        recording.sample(Frame(f"f{language}", language=language))
    page = show(recording.write("run.pkd"))
    places = [(quarter + 0.5) / 4 for quarter in range(4)]
    assert page.texts("#legend span") == ["program", "Python", "Java", "Go"]
    assert [page.hover(1, along)["origin"] for along in places] == [
        "app", "app · Python", "app · Java", "app · Go"]
    colors = [page.color(1, along) for along in places]
    assert len({tuple(sorted(range(3), key=color.__getitem__)) for color in colors}) == 4


@pytest.mark.parametrize("keys", ["", "t"])
def test_every_label_has_contrast_when_zoomed(show, keys):
    recording = Recording()
    recording.sample([Frame(f"WWW{number}", language=number % 4, kind=1 + number // 4 % 2)
                      for number in range(8)] * 2)
    page = show(recording.write("run.pkd"))
    page.press(keys)
    page.click(page.on_graph(8, 0.5))
    page.settle()
    rows = page.js("""const pen = $("#graph canvas").getContext("2d");
        return Array.from({ length: 17 }, (_, row) =>
            [...pen.getImageData(4, row * 20 + 4, 40, 12).data])""")

    def luminance(pixel):
        linear = [c / 3294.6 if c < 11 else ((c / 255 + 0.055) / 1.055) ** 2.4 for c in pixel]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    for depth, row in enumerate(rows):
        levels = [luminance(row[at:at + 3]) for at in range(0, len(row), 4)]
        assert max(levels) / min(levels) >= 4.5, depth


@in_both
def test_nothing_sticks_out_at_400_px(show):
    page = show(hostile_recording("run.pkd"), size=(400, 720))
    page.press("/script" + ENTER + ESCAPE + "f")
    assert page.js("return document.documentElement.scrollWidth") <= 400
    assert page.box("#graph")["width"] > 350 and page.box("#side")["width"] > 350


@pytest.mark.parametrize("width", [400, 1280])
def test_a_long_command_can_be_read_whole(show, width):
    page = show(known_recording("run.pkd"), size=(width, 720))
    page.go(scope="name worker", focus="wait_for", hide=["main", "spin"])
    assert page.js("""const box = $("#command");
        return box.scrollWidth <= box.clientWidth && box.scrollHeight <= box.clientHeight""")


def test_a_narrow_page_scrolls_to_a_match_and_opens_the_keys_at_their_top(show):
    stack = ";".join(f"level{depth}" for depth in range(40))
    page = show(stdin=f"{stack} 1\n".encode(), size=(400, 400))
    page.press("?")
    assert page.js("return $('#help').scrollTop") == 0
    page.press(ESCAPE + "/level30" + ENTER)
    graph, scrolled = page.box("#graph"), page.js("return $('#graph').scrollTop")
    assert 0 <= graph["top"] + 31 * FRAME_HEIGHT - scrolled <= 400 - FRAME_HEIGHT


@in_both
def test_hostile_names_stay_text_in_the_panels_the_address_and_the_command(show):
    page = show(hostile_recording("run.pkd"), size=(1280, 1400))
    elements = "return document.querySelectorAll('img, script').length"
    before = page.js(elements)
    assert names(page) == [*reversed(HOSTILE.values()), "main"]
    for number, name in enumerate(HOSTILE.values(), 1):
        page.go(search=name, focus=name, scope=f"name {name}", hide="main")
        page.click("#next")
        assert page.card()["name"] == page.texts(".chip b")[0] == name
        assert re.fullmatch(r"#[\w%+*.=&-]*", page.js("return location.hash"), re.ASCII)
        shown = text("bash", "-c", page.text("#command") + " --format csv --sort pid")
        assert page.text("#total").startswith(f"{number} ms") and str(number * MS) in shown
        assert len(shown.splitlines()) == 2 and page.js(elements) == before
