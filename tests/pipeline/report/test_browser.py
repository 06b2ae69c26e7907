"""The browser in tmux, by keys and screen contents. Recordings are synthetic unless said."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

import stand_in
import stepping
from harness import corpus, text
from marked_source import line_of
from synthetic import Frame, Recording
from terminal import Terminal

READY = r"\?: help  q: quit"


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    opened.close()


def write_profile(path="run.pkd", parse_samples=50):
    recording = Recording(events=["cpu-clock", "page-faults"])
    copy = Frame("copy", dso="/lib/libc.so.6")
    for stack, count, tid, comm in [(["parse", "load", "main"], parse_samples, 100, "app"),
                                    ([copy, "parse", "load", "main"], 20, 100, "app"),
                                    ([copy, "zip", "work"], 10, 101, "worker"),
                                    (["zip", "work"], 15, 101, "worker"),
                                    (["alloc", "main"], 5, 100, "app")]:
        for _ in range(count):
            recording.sample(stack, tid=tid, comm=comm)
    recording.sample(["touch", "main"], event="page-faults", period=1)
    recording.write(path)


def rows(output):
    """The lines that begin with a number, with their blanks squeezed."""
    return [" ".join(line.split()) for line in output.splitlines()
            if re.match(r" +[-+]?\d+\.\d+(%| ms)", line)]


def expect_symbols(terminal, *symbols):
    terminal.until(lambda: [row.split()[-1] for row in rows(terminal.screen())] == list(symbols))


def expect_rows_of(terminal, *argv):
    """Compares with the first event's rows."""
    expected = rows(text(*argv, "--stdio").split("\n\n")[0])
    assert expected
    terminal.until(lambda: rows(terminal.screen()) == expected)


def expect_cursor_on(terminal, pattern):
    """The cursor's row is the reversed line between the two bars."""
    def found():
        lines = terminal.screen("-e").splitlines()[1:-1]
        return any(re.search(r"\x1b\[(\d;)*7m", line) and re.search(pattern, line)
                   for line in lines)
    terminal.until(found)


@pytest.fixture
def report(terminal):
    write_profile()
    terminal.start("pkreport")
    terminal.wait_for(READY, "parse")
    yield terminal
    terminal.press("q")
    assert terminal.finish() == 0


def test_real_blocks_through_a_pipe(terminal):
    recording, symfs = corpus("lbr/propeller-new.data"), stand_in.assemble("new", "symfs")
    terminal.resize(140, 30)
    terminal.start(f"pkread --symfs {symfs} {recording} | "
                   "pkblocks --total-cycles --percent-limit 1")
    terminal.wait_for(r"Sampled Cycles% +Sampled Cycles +Avg Cycles% +Avg Cycles +"
                      r"\[Program Block Range\] +Shared Object")
    expect_rows_of(terminal, "pkblocks", "--symfs", symfs, "--percent-limit", "1", recording)
    terminal.resize(80, 24)
    terminal.wait_for(r"24.49% +116.0K +\S+% +20 \[compute_flag\+0 -> compute_flag\+36\] +prop",
                      r"Cycles% +Cycles +Cycles% +Cycles +\[Program Block Range\] +Object",
                      READY)
    terminal.press("q")
    assert terminal.finish() == 0


def test_a_key_splits_blocks_by_their_starts(terminal):
    recording, symfs = corpus("lbr/propeller-new.data"), stand_in.assemble("new", "symfs")
    terminal.resize(140, 50)
    terminal.start(f"pkread --symfs {symfs} {recording} | pkblocks")
    rare, usual = r"\[main\+55 -> main\+334\]", r"\[main\+325 -> main\+334\]"
    terminal.wait_for(usual, READY, without=rare)
    terminal.press(*["Down"] * 6, "b")
    terminal.wait_for(usual, rare)
    expect_cursor_on(terminal, usual)
    terminal.press("t", "Enter", "b")
    terminal.wait_for(usual, without=f"{rare}|Each start")
    terminal.press("b", "t")
    terminal.wait_for(usual, rare)
    terminal.press("q")
    assert terminal.finish() == 0


@pytest.mark.parametrize("command", ["pkreport --children run.pkd", "pkreport --tree run.pkd",
                                     "pkblocks run.pkd", "pkdiff base.pkd run.pkd"])
def test_shows_the_rows_of_stdio(terminal, command):
    write_profile()
    write_profile("base.pkd", parse_samples=25)
    terminal.resize(180, 40)
    terminal.start(command)
    expect_rows_of(terminal, *command.split())
    terminal.press("q")
    assert terminal.finish() == 0


def test_stdio_prints_and_tui_browses_wherever_the_output_goes(terminal):
    write_profile()
    terminal.start("pkblocks --stdio")
    assert terminal.finish() == 0
    terminal.wait_for("^# .*Program Block Range")
    terminal.start("pkblocks --tui >output")
    terminal.wait_for(READY)
    terminal.press("q")
    assert terminal.finish() == 0 and not Path("output").read_text()


def test_moving_and_paging(terminal):
    recording = Recording()
    for number in range(1, 201):
        recording.sample(f"f{number}", period=1000 - number)
    recording.write("run.pkd")
    terminal.start("pkreport")
    page = len(rows(terminal.wait_for(r" f1 +1/200")))
    for keys, row in [(["Down", "Down", "Up"], 2), (["NPage", "Space"], 2 + 2 * page),
                      (["PPage"], 2 + page), (["End", "Down"], 200), (["Home", "Up"], 1)]:
        terminal.press(*keys)
        terminal.wait_for(rf" f{row} +{row}/200")
        expect_cursor_on(terminal, rf"f{row}\b")
    terminal.press("End")
    for size in [(3, 2), (200, 60), (1, 1), (80, 24)]:
        terminal.resize(*size)
        terminal.press("Up")
    terminal.wait_for(r"\A(.*\n){23} f196 +196/200  \?: help  q: quit$")
    expect_cursor_on(terminal, "f196")
    terminal.press("q")
    assert terminal.finish() == 0


def test_search(report):
    report.press("/", "OPx", "BSpace", "Enter")
    expect_symbols(report, "copy")
    report.press("/", "absent", "Enter")
    report.wait_for("No row is left")
    report.press("Enter", "c", "d", "n", "s", "End", "Escape")
    report.wait_for("parse", "alloc", without="Search")


def test_sort(report):
    report.press("5")
    expect_symbols(report, "alloc", "copy", "parse", "zip")
    report.press("r")
    expect_symbols(report, "zip", "parse", "copy", "alloc")
    report.press("<")
    report.wait_for("Sorted by Shared Object")
    expect_symbols(report, "parse", "zip", "alloc", "copy")
    report.press("0")
    expect_symbols(report, "parse", "copy", "zip", "alloc")


def test_percent_limit(report):
    report.press("L", "20", "Enter")
    expect_symbols(report, "parse", "copy")
    report.press("L", "lots", "Enter")
    report.wait_for("lots", without="Percent limit:")
    report.press("L", "0", "Enter")
    expect_symbols(report, "parse", "copy", "zip", "alloc")


def test_switching_event(report):
    report.press("Tab")
    report.wait_for("page-faults")
    expect_symbols(report, "touch")
    report.press("BTab")
    expect_symbols(report, "parse", "copy", "zip", "alloc")


def test_zoom_to_an_object(report):
    report.press("d")
    expect_symbols(report, "parse", "zip", "alloc")
    report.press("d", "Down", "d")
    report.wait_for("Object: libc.so.6")
    expect_symbols(report, "copy")


@pytest.mark.parametrize("command, selection", [("pkreport", "--tid=101"),
                                                ("pkblocks", "--tid=101"),
                                                ("pkdiff base.pkd", "--comm=worker")])
def test_zoom_to_a_thread_of_a_pipe(terminal, command, selection):
    write_profile()
    write_profile("base.pkd", parse_samples=25)
    terminal.resize(180, 40)
    terminal.start(f"cat run.pkd | {command}")
    terminal.wait_for(READY)
    terminal.press("t", "Down", "Enter")
    terminal.wait_for("Thread: worker")
    expect_rows_of(terminal, *command.split(), "run.pkd", selection)
    terminal.press("t")
    expect_rows_of(terminal, *command.split(), "run.pkd")
    terminal.press("q")
    assert terminal.finish() == 0


def test_callers_and_callees_unfold_in_place(report):
    report.press("Down", "c")
    report.wait_for("Callers of copy", r"20.00%.* \+ parse$", r"10.00%.* \+ zip$")
    report.press("c")
    report.wait_for(r"20.00%.*  parse$", r"20.00%.* \+ load$", r"10.00%.* \+ zip$")
    expect_cursor_on(report, "load")
    report.press("Up", "+")
    report.wait_for(r"20.00%.* \+ parse$", without="load")
    report.press("E")
    expect_rows_of(report, "pkreport", "--callers", "copy", "run.pkd")
    report.press("C")
    report.wait_for("Callees of parse")
    expect_symbols(report, "parse", "copy")
    report.press("q", "-")
    report.wait_for("Callers of copy", r"\+ zip$", without="work$")
    report.press("q")
    expect_symbols(report, "parse", "copy", "zip", "alloc")


def test_a_deep_tree_of_callers_keeps_its_folds_as_it_grows(terminal):
    recording = Recording()
    chain = [f"f{level}" for level in range(20)]
    recording.sample(chain, period=3 * 10**6)
    recording.sample(["f0", "side", "open", "shut", "unseen"])
    recording.write("run.pkd")
    terminal.start("pkreport")
    terminal.wait_for(READY, "f0")
    terminal.press("c", "Down", "c", "c", "Home", *["c"] * 20)
    terminal.wait_for("This row has no callers", r"\+ shut$", without="unseen")
    shown = re.findall(r"app[ +]+(\w+)$", terminal.screen(), re.M)
    assert shown == chain + ["side", "open", "shut"]
    expect_cursor_on(terminal, "f19")
    terminal.press("q", "q")
    assert terminal.finish() == 0


def test_help_and_header(report):
    report.press("?")
    report.wait_for("Annotate", "callers", "Zoom to a thread", "percent limit", "q: back")
    report.press("q", "i")
    report.wait_for("Header", "run.pkd: 101 samples")
    report.press("q")


def test_the_header_wraps_after_a_word_that_is_wider_than_the_screen(terminal):
    name = "x" * 130 + ".pkd"
    write_profile(name)
    terminal.start(f"pkreport {name}")
    terminal.wait_for(READY)
    terminal.press("i")
    terminal.wait_for("Header", r"^ +101 samples")


def test_folding_a_tree(terminal):
    write_profile()
    terminal.start("pkreport --tree")
    terminal.wait_for(READY, "load")
    terminal.press("+")
    terminal.wait_for(r"^\+.* main$", "zip", without="load")
    terminal.press("C")
    terminal.wait_for(r"^\+.* work$", without="zip")
    terminal.press("E", "/", "zip", "Enter")
    expect_cursor_on(terminal, "zip")
    terminal.press("q")
    assert terminal.finish() == 0


def test_annotation_of_a_block(terminal, tmp_path):
    _, recording, _ = stepping.record_div(tmp_path)
    terminal.start(f"pkblocks <{recording}")
    terminal.wait_for(READY)
    terminal.press("Enter")
    terminal.wait_for("Instructions of divide", r"return 1000000 / value;", r"^\|.* div ")
    expect_cursor_on(terminal, r"\+0 ")
    terminal.press("s")
    terminal.wait_for("Source of divide", without=" div +%")
    expect_cursor_on(terminal, rf" {line_of('div.c', 'entry')} +{{")
    terminal.press("q", "/", "main", "Enter", "a", "Home", "/", "^ j", "Enter")
    [target] = re.findall(r"\^ j\w+ +\+(\d+)", terminal.wait_for(r"Search: \^ j", r"\^ j\w+ +\+"))
    terminal.press("Enter")
    expect_cursor_on(terminal, rf"> \+{target} ")
    terminal.press("/", "<divide>", "Enter", "Enter")
    terminal.wait_for("Instructions of divide")
    terminal.press("H")
    expect_cursor_on(terminal, "100.00%")
    terminal.press("q", "q", "q")
    assert terminal.finish() == 0


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_names_stay_text_and_columns_stay_aligned(terminal, locale):
    recording = Recording()
    recording.sample(Frame("first", dso="/計算.so"), period=4)
    recording.sample(Frame("second", dso="/e\u0301tude"), period=3)
    recording.sample("\x1b[2Jline\nbreak\udcff", period=2)
    recording.sample("長" * 70 + "end", period=1)
    recording.sample(f"std::map<{'Key, ' * 20}>::at(int)", period=1)
    recording.write("run.pkd")
    terminal.resize(80, 24)
    terminal.start(f"LC_ALL={locale} pkreport")
    terminal.wait_for("計算.so {7}first", "e\u0301tude {9}second",
                      re.escape(r"\x1b[2Jline\x0abreak\xff"), "長…", r"map<>::at\(\)$", READY)
    terminal.press(*["Right"] * 10)
    terminal.wait_for("長end$")
    terminal.press("/", "計", "Enter")
    terminal.wait_for("Search: 計", "first", "1/1")
    terminal.press("q")
    assert terminal.finish() == 0


@pytest.mark.parametrize("setting, colored", [("", True), ("NO_COLOR=1", False),
                                              ("TERM=not-in-terminfo", True)])
def test_color(terminal, setting, colored):
    write_profile()
    terminal.start(f"{setting} pkreport")
    terminal.wait_for(READY)
    assert ("\x1b[31m" in terminal.screen("-e")) == colored


def start_with_pid(terminal):
    write_profile()
    terminal.start("sh -c 'ulimit -c 0; echo $$ >pid; exec pkreport'")
    terminal.wait_for(READY)
    assert not terminal.is_restored()
    return int(Path("pid").read_text())


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGABRT"])
def test_a_signal_restores_the_terminal(terminal, name):
    os.kill(start_with_pid(terminal), signal.Signals[name])
    assert terminal.finish() == 128 + signal.Signals[name]


def test_one_ctrl_c_ends_the_browser_of_a_pipe(terminal):
    write_profile()
    terminal.start("cat run.pkd | pkreport")
    terminal.wait_for(READY)
    terminal.press("C-c")
    assert terminal.finish() == 128 + signal.SIGINT


def test_ctrl_z_and_back(terminal):
    write_profile()
    terminal.press("pkreport", "Enter")
    terminal.wait_for(READY)
    terminal.press("C-z")
    terminal.wait_for("Stopped")
    assert terminal.is_restored()
    terminal.press("fg", "Enter")
    terminal.wait_for(READY)
    terminal.press("Down")
    expect_cursor_on(terminal, "copy")


def start_unending(terminal, recording, command):
    """Pipes a recording to a command. The pipe stays open as long as the file returned."""
    os.mkfifo("gate")
    terminal.start(f"cat {recording} gate | {command}")
    return open("gate", "wb")


def test_waits_for_the_end_of_its_input_through_a_ctrl_c(terminal):
    write_profile()
    # More than a pipe holds, so that pkreport is reading by the time that all is written.
    Path("long.pkd").write_bytes(Path("run.pkd").read_bytes() * 4000)
    with start_unending(terminal, "long.pkd", "pkreport"):
        assert terminal.is_restored()
        terminal.press("C-c")
        terminal.wait_for(READY, "parse")
    terminal.press("q")
    assert terminal.finish() == 0


def test_ends_when_the_terminal_is_gone_even_under_nohup():
    write_profile()
    with contextlib.closing(Terminal()) as terminal:
        # A hangup's SIGCONT can cancel the SIGSTOP that LeakSanitizer waits for at exit.
        terminal.start("trap '' HUP; ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 pkreport")
        terminal.wait_for(READY)
    terminal.until(lambda: Path("status").exists() and Path("status").read_text())
    assert Path("status").read_text() == "0\n"


def test_a_cut_recording_is_browsed_and_reported(terminal):
    write_profile()
    Path("cut.pkd").write_bytes(Path("run.pkd").read_bytes()[:-1])
    terminal.start("pkblocks cut.pkd")
    terminal.wait_for(READY, "Incomplete", "parse")
    terminal.press("q")
    assert terminal.finish() == 3
    terminal.wait_for("^pkblocks: .*cut")


def test_live_reports_a_cut_stream_when_it_is_left(terminal):
    write_profile()
    Path("cut.pkd").write_bytes(Path("run.pkd").read_bytes()[:-1])
    terminal.start("pkreport --live cut.pkd")
    terminal.wait_for(READY, "Incomplete", "parse")
    terminal.press("q")
    assert terminal.finish() == 3


def test_live_serves_keys_while_it_waits(terminal):
    write_profile()
    with start_unending(terminal, "run.pkd", "pkreport --live"):
        terminal.wait_for(READY, "parse")
        terminal.press("/", "zip", "Enter")
        expect_symbols(terminal, "zip")
        terminal.press("a")
        terminal.wait_for("cannot be read again")
        terminal.press("q")
        terminal.until(terminal.is_restored)
    assert terminal.finish() == 0


def test_live_keeps_its_table_after_ctrl_c(terminal):
    write_profile()
    with start_unending(terminal, "run.pkd", "pkreport --live"):
        terminal.wait_for(READY, "parse")
        terminal.press("C-c")
        terminal.press("Down")
        expect_cursor_on(terminal, "copy")
        terminal.press("q")
        assert terminal.finish() == 0


def test_rows_by_a_field_sort_by_its_value_and_zoom_to_a_thread(terminal):
    Path("trace.txt").write_text("".join(
        f"  {comm}-{len(comm)} [000] ..... 1.000001: io: ret={ret}\n" * count
        for comm, ret, count in [("db", -2, 3), ("db", 10, 2), ("shell", 9, 1)]))
    terminal.start("pkreport --sort comm,field:ret trace.txt")
    expect_symbols(terminal, "-2", "10", "9")
    terminal.press("5")
    expect_symbols(terminal, "10", "9", "-2")
    terminal.press("t")
    expect_symbols(terminal, "10", "-2")
    terminal.press("q")
    assert terminal.finish() == 0
