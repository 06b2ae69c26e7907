"""--focus, --ignore and --hide. Recordings are synthetic unless said."""

import re
from collections import Counter
from pathlib import Path

import pytest

from harness import (as_json, compile_workload, corpus_files, need_sampling, perf_record, records,
                     run, samples, text)
from pictures import GRAPH_TRACE, MS
from synthetic import CONTINUED, Frame, Recording
from tracing.trace_dat import Graph

US = 1000
SELECTIONS = [("--focus", "parse"), ("--ignore", "parse|^idle$"), ("--hide", "^std::"),
              ("--hide", "."), ("--focus", "^std::", "--hide", "^std::", "--ignore", "less")]


def folded(*argv, **options):
    output = text("pkexport", "--format", "folded", "--no-comm", *argv, **options)
    return {stack: int(weight) for stack, weight in
            (line.rsplit(" ", 1) for line in output.splitlines())}


def by_the_manual(stacks, selection):
    """The three options, applied to folded stacks."""
    given = dict(zip(selection[::2], selection[1::2]))

    def matches(option, name):
        is_marker = name in ("[truncated]", "[partial call]") or name.startswith("[unsampled]")
        return option in given and not is_marker and re.search(given[option], name)

    left = Counter()
    for stack, weight in stacks.items():
        names = stack.split(";")
        if any(matches("--ignore", name) for name in names):
            continue
        if "--focus" in given and not any(matches("--focus", name) for name in names):
            continue
        names = [name for name in names if not matches("--hide", name)]
        left[";".join(names + ["[hidden]"] * (names in ([], ["[truncated]"])))] += weight
    return dict(left)


def mixed_recording(path="run.pkd", **options):
    push = Frame("parse", offset=8, file="p.c", line=3, inlined=(("std::push", "v.h", 9),))
    less = Frame("std::sort", offset=4, file="a.h", line=1,
                 inlined=(("key", "p.c", 30), ("less", "p.c", 20), ("std::cmp", "a.h", 2)))
    caller = Frame("parse", offset=32, file="p.c", line=7)
    recording = Recording(facts=[("command", "app")], **options)
    for turn in range(3):
        recording.sideband("mmap", path=f"/lib/lib{turn}.so", address=4096, length=4096)
        recording.sample(["std::only"], period=1)
        recording.sample([push, "main"], period=2)
        recording.flush()
        recording.sample([less, caller, "main"], period=4)
        recording.sample(["std::move", "std::copy", caller, "main"], period=8, tid=101)
        recording.sample([f"late{turn}", "std::each", "main"], period=16, comm=f"new{turn}")
        recording.sample(["std::deep"], period=32, truncated=True)
        recording.sample(["idle", "main"], period=64)
        recording.unsampled(128)
        (recording.end_segment if turn else recording.flush)()
    return recording.write(path)


def test_hidden_functions_give_their_cost_to_their_callers():
    assert folded("--hide", "^std::", "--ignore", "late|unsampled", mixed_recording()) == {
        "[hidden]": 3, "main;parse": 30, "main;parse;less;key": 12, "[truncated];[hidden]": 96,
        "main;idle": 192}


@pytest.mark.parametrize("late_details", [False, True])
@pytest.mark.parametrize("selection", SELECTIONS)
def test_stacks_are_selected_as_the_manual_says(selection, late_details):
    path = mixed_recording(late_details=late_details)
    assert folded(*selection, path) == by_the_manual(folded(path), selection)


def without_inputs(output):
    return re.sub(rb"standard input|run\.pkd", b"", output)


@pytest.mark.parametrize("selection", SELECTIONS)
def test_a_filter_before_a_reporter_equals_the_reporters_own_option(selection):
    path = mixed_recording()
    filtered = run("pkfilter", *selection, path).stdout
    run("pkinfo", "--check", stdin=filtered)
    for reporter in (["pkreport", "--sort", "comm,symbol,srcline"], ["pkreport", "--tree"],
                     ["pkreport", "--no-inline", "--symbol", "parse"], ["pkscript"], ["pkblocks"],
                     ["pkexport", "--format", "csv"]):
        direct, piped = (re.sub(rb"# Filters:.*", b"", without_inputs(done.stdout)) for done in
                         (run(*reporter, *selection, path), run(*reporter, stdin=filtered)))
        assert direct == piped, reporter
    assert samples(*selection, path) == samples(stdin=filtered)


def test_hiding_keeps_all_else_and_leaves_no_hidden_name():
    path = mixed_recording()
    filtered = run("pkfilter", "--hide", "^std::", path).stdout
    others = [record for record in records(path) if record["type"] != "sample"]
    assert others == [record for record in records(stdin=filtered) if record["type"] != "sample"]
    assert others == [record for record in records("--hide", "^std::", path)
                      if record["type"] != "sample"]
    assert "std::" not in text("pkscript", "--format", "jsonl", stdin=filtered).split("\n", 1)[1]
    assert folded(stdin=run("pkfilter", "--hide", "^std::", stdin=filtered).stdout) == folded(
        stdin=filtered)


def test_the_cost_of_a_hidden_call_is_on_the_line_that_made_it():
    rows = as_json("pkreport", "--hide", "^std::", "--symbol", "parse", "--sort", "srcline",
                   mixed_recording())["rows"]
    assert {row["srcline"]: row["self"] for row in rows} == {"p.c:7": 24, "p.c:3": 6}


def test_a_marker_matches_only_as_a_whole():
    path = mixed_recording()
    assert folded("--focus", "run|sample", path) == {}
    assert folded("--focus", "truncated", path) == {"[truncated];std::deep": 96}
    assert sum(folded("--focus", r"\[unsampled\]", path).values()) == 384
    assert folded("--hide", "truncated|unsampled", path) == folded(path)


def test_unnamed_code_matches_by_what_is_shown_for_it():
    recording = Recording()
    recording.sample([Frame("", dso="/lib/libz.so"), "main"], period=1)
    recording.sample([Frame("[libz+0x10]", dso="/lib/libz.so"), "main"], period=2)
    path = recording.write("run.pkd")
    assert folded("--hide", "libz", path) == {"main": 3}
    assert folded("--focus", "unknown", path) == {"main;[libz.so]": 1}


def test_repeated_patterns_are_a_union_and_absolute_shares_count_the_rest():
    report = as_json("pkreport", "--focus", "^idle", "--focus", "^late", "--percentage", "absolute",
                     mixed_recording())
    assert sum(row["self_percent"] for row in report["rows"]) == pytest.approx(100 * 80 / 255)
    assert report["inputs"][0]["filters"] == ["--focus ^idle|^late"]


def test_waits_are_judged_by_their_stacks_also_when_cut():
    recording = Recording(events=("off-cpu",), facts=[("wait_piece_ns", str(1000 * MS))])
    libc = [Frame(name, dso="/lib/libc.so.6") for name in ("epoll_wait", "fsync")]
    recording.sample([libc[0], "loop"], period=900 * MS, time_ns=2000 * MS, tid=101)
    for piece in range(2):
        recording.sample([libc[1], "flush", "save"], period=1000 * MS, flags=CONTINUED * piece,
                         time_ns=(2000 + 1000 * piece) * MS)
    rows = as_json("pkreport", "--ignore", "epoll", "--hide", "flush", "--time",
                   "1.2,1.3 1.5,1.6 2.5,2.6", recording.write("run.pkd"))["rows"]
    assert [(row["wait"], row["symbol"], row["self"]) for row in rows] == [
        ("fsync", "save", 300 * MS)]


def test_folded_text():
    Path("stacks.txt").write_text("a;b;c 1\na;c 2\nb 4\nd;b 8\n")
    assert folded("--hide", "b", "--ignore", "^d$", "stacks.txt") == {"a;c": 3, "[hidden]": 4}


@pytest.mark.parametrize("command", ["pkfilter", "pkreport", "pkflame", "pktrace"])
@pytest.mark.parametrize("option, pattern, cause", [
    ("--focus", "f(int", "not a regular expression"), ("--hide", "*alloc", r"write \.\*"),
    ("--ignore", "", "empty"), ("--focus", r"f\d+", r"use \[0-9\]")])
def test_a_bad_pattern_gets_one_message(command, option, pattern, cause):
    done = run(command, option, pattern, "missing.pkd", status=2)
    assert re.match(f"{command}: {option}.*{cause}", done.stderr.decode())
    assert done.stderr.count(option.encode()) == 1 and not done.stdout


def test_a_pattern_that_matches_nothing_says_so():
    assert b"--focus nope matches nothing" in run("pkreport", "--focus", "nope",
                                                  mixed_recording()).stderr


@pytest.mark.parametrize("recorder", ["pkrec", "perf"])
def test_a_real_program_with_inlined_functions(recorder):
    need_sampling()
    program = compile_workload("names/containers.cc", "app", compiler="g++").resolve()
    run(*(["pkrec", "-g"] if recorder == "pkrec" else
          perf_record("-e", "cpu-clock:u", "-F", "500", "--call-graph", "dwarf")),
        "-o", "data", "--", program)
    whole = folded("data")
    for selection in [("--hide", "^(std|__gnu_cxx)::"), ("--focus", "^goes_before"),
                      ("--ignore", "^sort_numbers")]:
        expected = by_the_manual(whole, selection)
        assert expected and expected != whole
        assert folded(*selection, "data") == expected
        assert folded(stdin=run("pkfilter", *selection, "data").stdout) == expected


# ---- Traced calls ----

def profile(*argv, **options):
    rows = as_json("pktrace", "--profile", *argv, **options)["rows"]
    return {row["function"]: (row["total_ns"] / US, row["self_ns"] / US) for row in rows}


def graph_trace(form):
    if form == "text":
        Path("trace").write_text(GRAPH_TRACE)
        return "trace"
    graph = Graph()
    graph.enter(0, 0, "vfs_read")
    graph.enter(0, 1, "rw_verify_area")
    graph.leaf(0, 2, "security_check", 2)
    graph.leave(3, 1, "rw_verify_area", 3)
    graph.leaf(3, 1, "copy_page", 5)
    graph.leave(10, 0, "vfs_read", 10)
    return graph.write("trace")


@pytest.mark.parametrize("form", ["text", "trace.dat"])
@pytest.mark.parametrize("selection, expected, listed", [
    (("--focus", "^rw_"), {"vfs_read": (3, 0), "rw_verify_area": (3, 1), "security_check": (2, 2)},
     ["rw_verify_area", "security_check"]),
    (("--ignore", "^rw_"), {"vfs_read": (7, 2), "copy_page": (5, 5)}, ["vfs_read", "copy_page"]),
    (("--hide", "^rw_"), {"vfs_read": (10, 3), "security_check": (2, 2), "copy_page": (5, 5)},
     ["vfs_read", "security_check", "copy_page"]),
    (("--hide", "^(vfs|rw)_"), {"[hidden]": (3, 3), "security_check": (2, 2), "copy_page": (5, 5)},
     ["security_check", "copy_page"]),
    (("--focus", "^rw_", "--hide", "^rw_"), {"vfs_read": (3, 1), "security_check": (2, 2)},
     ["security_check"]),
])
def test_traced_calls(form, selection, expected, listed):
    path = graph_trace(form)
    filtered = run("pkfilter", *selection, path).stdout
    assert profile(*selection, path) == profile(stdin=filtered) == expected
    listing = text("pktrace", *selection, path)
    assert re.findall(r"(\w+)\(\)", listing) == listed
    assert listing == text("pktrace", stdin=filtered)


def whole_calls(stacks):
    """A hidden call that the trace cuts is not marked when its caller is whole."""
    merged = Counter()
    for stack, weight in stacks.items():
        merged[re.sub(r";?\[partial call\]", "", stack) or "[hidden]"] += weight
    return dict(merged)


@pytest.mark.parametrize("path",
                         corpus_files("guest/graph-*", "guest/function-*", "ftrace/packt-*"))
@pytest.mark.parametrize("selection", [("--focus", "alloc|lock"), ("--ignore", "sched|rcu"),
                                       ("--hide", "^_|lock|sys")])
def test_real_traces(path, selection):
    expected = whole_calls(by_the_manual(folded(path), selection))
    assert whole_calls(folded(*selection, path)) == expected
    assert whole_calls(folded(stdin=run("pkfilter", *selection, path).stdout)) == expected


def test_a_caller_is_kept_when_all_of_its_chunk_is_left_out():
    recording = Recording()
    for line in GRAPH_TRACE.splitlines(keepends=True)[4:]:
        recording.trace(line, time_ns=int(line[:12].replace(".", "")) * US)
        recording.flush()
    assert folded("--focus", "copy_page", recording.write("run.pkd")) == {
        "vfs_read;copy_page": 5 * US}
