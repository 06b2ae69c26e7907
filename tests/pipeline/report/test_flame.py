"""pkflame's still picture, and the command's behaviour. The page is in test_flame_page.py."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import as_json, corpus, run, text
from pictures import GRAPH_TRACE, HOSTILE, MS, hostile_recording, known_recording, report
from synthetic import Frame, Recording

SVG = "{http://www.w3.org/2000/svg}"


def frames(*argv, **options):
    """(depth, name, start, width, colour) of each frame; positions are shares of the whole."""
    groups = ElementTree.fromstring(text("pkflame", "--format", "svg", *argv, **options))
    boxes = [(group.find(f"{SVG}title").text.split("\n")[0], group.find(f"{SVG}rect").attrib)
             for group in groups.iter(f"{SVG}g")]
    left, top, whole = (float(boxes[0][1][key]) for key in ("x", "y", "width"))
    return [(round((float(box["y"]) - top) / 18), name, (float(box["x"]) - left) / whole,
             float(box["width"]) / whole, bytes.fromhex(box["fill"][1:])) for name, box in boxes]


def outline(*argv, **options):
    return sorted((depth, name, round(start, 2), round(width, 2))
                  for depth, name, start, width, _ in frames(*argv, **options))


def description(page):
    return json.loads(re.search(r'data-section="about"[^>]*>(.*?)</script>', page, re.S)[1])


def test_frames_are_as_wide_as_their_cost():
    assert outline(known_recording("run.pkd")) == [
        (0, "all", 0, 1), (1, "main", 0, 1), (2, "draw", 0, 0.4), (2, "parse", 0.4, 0.4),
        (2, "wait_for", 0.8, 0.2), (3, "spin", 0.8, 0.2)]


def test_inverted_selected_and_without_inlines():
    known_recording("run.pkd")
    assert outline("--inverted", "--no-inline", "--time", "+0.5,", "run.pkd") == [
        (0, "all", 0, 1), (1, "draw", 0, 0.8), (1, "wait_for", 0.8, 0.2), (2, "main", 0, 0.8),
        (2, "main", 0.8, 0.2)]


def test_inverted_puts_the_dearest_first():
    assert outline("--inverted", stdin=b"a 1\nb 3\n")[1:] == [
        (1, "a", 0.75, 0.25), (1, "b", 0, 0.75)]


def test_function_graph_calls_are_as_wide_as_their_time():
    assert outline(stdin=GRAPH_TRACE.encode()) == [
        (0, "all", 0, 1), (1, "vfs_read", 0, 1), (2, "copy_page", 0, 0.5),
        (2, "rw_verify_area", 0.5, 0.3), (3, "security_check", 0.5, 0.2)]


def test_the_leaves_of_a_real_recording_have_pkreports_shares():
    recording = corpus("lbr/propeller-new.data")
    expected = report(recording)
    name, period = expected.most_common(1)[0]
    drawn = sum(width for depth, leaf, _, width, _ in frames("--inverted", recording)
                if (depth, leaf) == (1, name))
    assert drawn == pytest.approx(period / expected.total(), abs=0.003)


def write_runs(path, **costs):
    """Each function, under main, has a list of its samples in each run."""
    recording = Recording()
    for number, counts in enumerate(zip(*costs.values())):
        if number:
            recording.run()
        for name, count in zip(costs, counts):
            for _ in range(count):
                recording.sample([name, "main"])
    return recording.write(path)


def tint(color):
    red, green, blue = color
    if red == green == blue:
        return "grey"
    if red > blue:
        return "red" if green - blue < (red - blue) / 4 else "orange"
    return "blue" if green > red else "purple"


def tints(drawn):
    return {name: {tint(color) for _, other, _, _, color in drawn if other == name}
            for _, name, *_ in drawn}


@pytest.mark.parametrize("options, mains", [([], {"red"}),
                                            (["--inverted"], {"red", "grey", "blue"})])
def test_a_diff_colours_only_what_pkdiff_is_sure_of(options, mains):
    write_runs("base.pkd", a=[200] * 5, b=[200] * 5, gone=[100] * 5, noisy=[20, 180, 40, 160, 100])
    write_runs("new.pkd", a=[400] * 5, b=[400] * 5, noisy=[40, 220, 60, 200, 130])
    rows = as_json("pkdiff", "base.pkd", "new.pkd")["rows"]
    assert {row["symbol"]: row["verdict"] for row in rows} == dict(
        a="slower", b="slower", gone="gone", noisy="unclear")
    drawn = frames(*options, "--diff", "base.pkd", stdin=Path("new.pkd").read_bytes())
    assert tints(drawn) == dict(all={"red"}, main=mains, a={"red"}, b={"red"}, gone={"blue"},
                                noisy={"grey"})


def test_only_what_is_wide_enough_is_outlined_as_gone():
    write_runs("base.pkd", kept=[500], wide=[100], thin=[1])
    picture = text("pkflame", "--format", "svg", "--diff", "base.pkd",
                   write_runs("new.pkd", kept=[500]))
    assert "<title>thin" in picture
    assert re.findall(r"<title>(\w+)[^/]*/title><rect[^>]*dasharray", picture) == ["wide"]


def test_a_change_in_share_is_neither_red_nor_blue():
    write_runs("base.pkd", a=[10], b=[30])
    write_runs("new.pkd", a=[30], b=[10], c=[10])
    filtered = run("pkfilter", "--symbol", "a,b", "new.pkd").stdout
    assert tints(frames("--diff", "base.pkd", stdin=filtered)) == dict(
        all={"grey"}, main={"grey"}, a={"orange"}, b={"purple"})


def test_a_run_that_did_not_record_the_event_does_not_lower_its_mean():
    recording = Recording()
    recording.sample("work", 10 * MS)
    recording.write("base.pkd")
    recording.run()
    recording.sample("work", 10 * MS)
    recording.run(events=["page-faults"])
    picture = text("pkflame", "--format", "svg", "--diff", "base.pkd", stdin=recording.bytes())
    assert "10.00 ms → 10.00 ms" in picture


def test_a_diff_of_different_events_is_refused_by_name():
    for event in "cycles", "cpu-clock":
        recording = Recording(events=[event])
        recording.sample("work")
        recording.write(event)
    message = run("pkflame", "--diff", "cycles", "cpu-clock", status=1).stderr
    assert b"cycles" in message and b"cpu-clock" in message


def test_hostile_names_stay_one_name_in_svg_and_html():
    hostile_recording("run.pkd")
    assert {name for depth, name, *_ in frames("run.pkd") if depth == 2} == set(HOSTILE.values())
    page, plain = text("pkflame", "run.pkd"), text("pkflame", known_recording("plain.pkd"))
    assert page.count("<") == plain.count("<") and "\x1b" not in page


def test_a_character_that_xml_forbids_is_escaped():
    assert frames(stdin="a\uffffb 1\n".encode())[1][1] == "a\\xef\\xbf\\xbfb"


def test_the_page_grows_with_stacks_and_not_with_samples():
    def size(samples):
        recording = Recording()
        for tick in range(samples):
            recording.sample(f"f{tick % 2}", time_ns=10**9 + tick * 10**9 // samples)
        return len(run("pkflame", stdin=recording.bytes()).stdout)

    assert size(80000) < 1.1 * size(20000)


def test_a_file_and_a_pipe_give_one_picture():
    recording = known_recording("run.pkd")
    assert frames(recording) == frames(stdin=recording.read_bytes())


def test_a_cut_recording_is_drawn_and_says_so():
    cut = known_recording("run.pkd").read_bytes()[:-200]
    page = text("pkflame", stdin=cut, status=3)
    assert any("Incomplete" in note for note in description(page)["notes"])
    assert int(re.search(r'"cells" data-rows="(\d+)', page)[1])


def test_the_output_name_picks_the_format():
    run("pkflame", known_recording("run.pkd"), "-o", "flame.svg")
    assert Path("flame.svg").read_text().startswith("<svg")


def test_a_terminal_is_told_what_to_type():
    ours, theirs = pty.openpty()
    done = subprocess.run(["pkflame", known_recording("run.pkd")], stdout=theirs,
                          stderr=subprocess.PIPE, timeout=60)
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 2 and b"-o flame.html" in done.stderr


def test_a_large_recording_has_blocks_only_when_asked():
    recording = Recording()
    recording.sample(Frame("work", block=(0, 8, 0, 0)), time_ns=10**9)
    recording.lines += recording.lines[-1:] * 100000
    recording.write("run.pkd")
    assert ["[work+0 -> work+8]" in text("pkflame", *options, "run.pkd").replace("\\u003e", ">")
            for options in ([], ["--blocks"])] == [False, True]
