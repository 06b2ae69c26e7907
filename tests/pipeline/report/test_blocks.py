"""pkblocks: from real branch records, synthetic ones, and samples."""

import collections
import csv
import re

import pytest

import stand_in
import stepping
from harness import (as_json, compile_workload, corpus, corpus_files, need_sampling, run, samples,
                     shell, text)
from marked_source import line_of
from synthetic import STACKS, Frame, Recording

MISPREDICTED, PREDICTED = 1, 2
TOTAL_CYCLES = {"old": 456367, "new": 473518}


def rows_of(*argv, **options):
    return as_json("pkblocks", *argv, **options)["rows"]


def pick(rows, *fields):
    return [tuple(row[field] for field in fields) for row in rows]


def body(output):
    return [" ".join(line.split()) for line in output.splitlines() if line[:1] not in ("#", "")]


# ---- Real branch records ----

@pytest.mark.parametrize("build", ["old", "new"])
def test_reproduces_the_block_table(build):
    rows = rows_of("--symfs", stand_in.assemble(build, "symfs"), "--total-cycles",
                   corpus(f"lbr/propeller-{build}.data"))
    expected = stand_in.read_tsv(f"lbr/propeller-{build}.blocks.tsv")
    for row, wanted in zip(rows, expected):
        row["sampled_cycles_percent"] = f"{row['sampled_cycles_percent']:.2f}"
        assert {field: "" if row[field] is None else str(row[field]) for field in wanted} == wanted
    assert len(rows) > len(expected)
    assert sum(row["sampled_cycles"] for row in rows) == TOTAL_CYCLES[build]
    assert sum(row["avg_cycles_percent"] for row in rows) == pytest.approx(100)
    assert {row["source"] for row in rows} == {"branches"}


@pytest.mark.parametrize("build", ["old", "new"])
def test_cycles_are_right_without_the_binary(build):
    recording = corpus(f"lbr/propeller-{build}.data")
    done = shell(f"pkread {recording} | pkblocks --percent-limit 2 --format csv")
    assert re.search("No names in propeller.*--symfs", done.stderr.decode())
    rows = list(csv.DictReader(done.stdout.decode().splitlines()))
    expected = stand_in.read_tsv(f"lbr/propeller-{build}.blocks.tsv")
    fields = ("sampled_cycles", "count", "avg_cycles")
    assert pick(rows, *fields) == pick(expected, *fields)
    # main is at file offset 0x920.
    assert pick(rows, "symbol", "start", "end")[0] == ("", hex(0x920 + 186), hex(0x920 + 262))


def test_text_has_the_columns_of_perf_and_limits_by_what_is_shown():
    output = text("pkblocks", "--symfs", stand_in.assemble("new", "symfs"), "--percent-limit",
                  "3.23", corpus("lbr/propeller-new.data"))
    assert re.search(r"Sampled Cycles% +Sampled Cycles +Avg Cycles% +Avg Cycles +"
                     r"\[Program Block Range\] +Shared Object\n", output)
    lines = body(output)
    assert re.fullmatch(r"30.75% 145.6K \S+% 9 \[main\+186 -> main\+262\] propeller\S+", lines[0])
    # This block has 3.2297%.
    assert re.match(r"3.23% 15.3K \S+% 1 \[\? -> main\+320\]", lines[-1])


def test_a_row_is_split_by_its_starts_and_not_named_by_a_rare_one():
    argv = ["--symfs", stand_in.assemble("new", "symfs"), corpus("lbr/propeller-new.data")]
    [row] = [row for row in rows_of(*argv) if row["end"] == "main+334"]
    assert pick([row], "start", "range_start_offset", "start_offset") == [("main+325", 325, 55)]
    split = rows_of("--by-start", *argv)
    counts = {part["start_offset"]: part["count"] for part in split if part["end"] == "main+334"}
    # Eight more records start at +325, in samples that rule 1 skips.
    assert (counts[325], counts[55], sum(counts.values())) == (15039, 118, row["count"])
    assert sum(part["sampled_cycles"] for part in split) == TOTAL_CYCLES["new"]


def test_a_return_from_the_kernel_has_no_share_of_the_averages():
    rows = rows_of(corpus("lbr/propeller-new.data"))
    [kernel] = [row for row in rows if row["end"].startswith("0xffff")]
    assert (kernel["avg_cycles"], kernel["avg_cycles_percent"]) == (9436, 0)
    averages = sum(row["avg_cycles"] for row in rows if row is not kernel)
    assert rows[1]["avg_cycles_percent"] == pytest.approx(100 * 20 / averages)


def test_a_diff_of_cycles_has_unrounded_averages():
    symfs = [stand_in.assemble(build, "symfs") for build in ("old", "new")][0]
    argv = ["pkdiff", "-c", "cycles", "--symfs", symfs,
            *(corpus(f"lbr/propeller-{build}.data") for build in ("old", "new"))]
    old, new = [next(int(row["sampled_cycles"]) / int(row["count"])
                     for row in stand_in.read_tsv(f"lbr/propeller-{build}.blocks.tsv")
                     if (row["symbol"], row["end_offset"]) == ("compute_flag", "19"))
                for build in ("old", "new")]
    [row] = [row for row in as_json(*argv)["rows"] if row["end"] == "compute_flag+19"]
    assert (row["base"], row["new"], row["cycles"]) == pytest.approx((old, new, new - old))
    assert re.search(rf"{old:.3f} +{new:.3f} +{new - old:.3f} ", text(*argv))


@pytest.mark.parametrize("path", corpus_files("lbr/*.data"))
def test_branches_are_those_that_pkscript_prints(path):
    entries = sum(len(sample["branches"]) for sample in samples(path))
    rows = rows_of("--branches", path)
    assert 0 < sum(row["count"] for row in rows) <= entries
    assert rows_of(path) == rows_of(stdin=run("pkread", path).stdout) != []


def test_old_hardware_gives_execution_counts():
    rows = rows_of(corpus("lbr/quipper-callgraph_and_branch-3.4.data"))
    assert set(pick(rows, "source", "sampled_cycles", "avg_cycles")) == {("branches", None, None)}
    assert sum(row["count_percent"] for row in rows) == pytest.approx(100)


# ---- Synthetic branch records ----

def test_ranges_are_source_lines(tmp_path):
    program, recording, branches = stepping.record_div(tmp_path)
    expected = collections.Counter()
    for branch in branches:
        expected[branch.source] += branch.cycles
    address = {name: int(value, 16) for value, name in re.findall(r"(\w+) [tT] (\w+)",
                                                                  text("nm", program))}
    rows = rows_of(recording)
    assert {address[row["symbol"]] + row["end_offset"]: row["sampled_cycles"]
            for row in rows if row["symbol"] in address} == expected

    def shown(first, last):
        return f"[div.c:{line_of('div.c', first)} -> div.c:{line_of('div.c', last)}] div"

    lines = body(text("pkblocks", "--total-cycles", "--percent-limit", "1", recording))
    assert lines[0].endswith(shown("entry", "return"))
    # The loop's test comes after its body, so this range runs backwards.
    assert any(line.endswith(shown("call", "loop")) for line in lines)
    assert rows[0]["avg_cycles"] > stepping.DIVISION_CYCLES


def f(offset):
    return Frame("f", offset=offset)


def g(offset):
    return Frame("g", offset=offset)


def branch_recording(*stacks, **event):
    """Each stack is given oldest first."""
    recording = Recording(events=[{"name": "cycles", **event}])
    for stack in stacks:
        recording.sample("f", branches=stack[::-1])
    return recording


def blocks_of(recording, *argv):
    return pick(rows_of(*argv, stdin=recording.bytes()),
                "symbol", "start_offset", "end_offset", "sampled_cycles", "count")


@pytest.mark.parametrize("stacks, expected", [
    pytest.param([[(f(90), f(10), 3), (f(20), f(0), 7)]],
                 [("f", 10, 20, 7, 1), ("f", None, 90, 3, 1)], id="oldest has no start"),
    pytest.param([[(f(90), g(10), 3), (f(20), f(0), 7)]],
                 [("f", None, 20, 7, 1), ("f", None, 90, 3, 1)], id="start in another function"),
    pytest.param([[(f(90), f(20), 3), (f(20), f(30), 7), (f(25), f(0), 5)]],
                 [("f", None, 20, 7, 1), ("f", None, 25, 5, 1), ("f", None, 90, 3, 1)],
                 id="start not before the end"),
    pytest.param([[(f(90), f(10), 0), (f(20), f(0), 7)]], [("f", 10, 20, 7, 1)],
                 id="entry without cycles"),
    pytest.param([[(f(90), f(0), 3), (f(20), f(0), 0)], [(f(90), f(10), 0), (f(20), f(0), 7)],
                  [(f(90), f(0), 3), (f(20), f(0), 0)]],
                 [("f", 10, 20, 7, 1)], id="newest without cycles"),
    pytest.param([[(f(90), f(10), 0), (f(20), f(4), 7), (f(20), g(0), 2)], [(f(20), f(4), 1)]],
                 [("f", 4, 20, 10, 3)], id="merged by end"),
])
def test_rules(stacks, expected):
    assert blocks_of(branch_recording(*stacks)) == expected


def named_start(recording, end):
    [row] = [row for row in rows_of(stdin=recording.bytes())
             if (row["symbol"], row["end_offset"]) == ("f", end)]
    return row["start"]


@pytest.mark.parametrize("others, start", [(10, "f+4"), (11, "f+10")])
def test_a_rare_start_does_not_name_the_row(others, start):
    stacks = [[(f(90), f(first), 0), (f(20), f(0), 1)] for first in [4] + [10] * others]
    assert named_start(branch_recording(*stacks), 20) == start


@pytest.mark.parametrize("callee, back, start", [
    pytest.param("g", f(15), "f+15", id="call"),
    pytest.param("g", Frame("main", offset=15), "f+0", id="conditional tail call"),
    pytest.param("f.cold", f(15), "f+0", id="cold part"),
])
def test_no_block_runs_past_a_call(callee, back, start):
    away = [(f(90), f(0), 0), (f(10), Frame(callee, offset=0), 1),
            (Frame(callee, offset=8), back, 1), (f(40), f(0), 1)]
    straight = [(f(90), f(0), 0), (f(40), f(0), 1)]
    assert named_start(branch_recording(away, straight), 40) == start


def test_every_pair_of_many_branches_is_counted():
    stacks = [[(f(9000), f(start), 0), (f(end), f(0), start + end)]
              for start in range(40) for end in range(100, 140)]
    assert sorted(blocks_of(branch_recording(*stacks, *stacks), "--by-start")) == [
        ("f", start, end, 2 * (start + end), 2) for start in range(40) for end in range(100, 140)]


def test_starts_are_unknown_unless_all_branches_were_taken():
    recording = branch_recording([(f(90), f(10), 0), (f(20), f(0), 7)], flags=STACKS)
    assert blocks_of(recording) == [("f", None, 20, 7, 1)]


def test_blocks_merge_across_segments_and_runs_but_not_events():
    recording = Recording(events=["cycles", "branches"])
    recording.sample("f", branches=[(f(20), f(0), 7), (f(90), f(10), 0)])
    recording.sample("f", branches=[(f(20), f(0), 100)], event="branches")
    recording.end_segment()
    recording.sample("g", branches=[(f(20), f(0), 2), (g(90), f(4), 0)])
    recording.run(events=["branches", "cycles"])
    recording.sample("g", branches=[(f(20), f(0), 2)], event="cycles")
    assert pick(rows_of(stdin=recording.bytes()), "event", "start_offset", "sampled_cycles",
                "avg_cycles", "sampled_cycles_percent") == [("cycles", 4, 11, 3, 100),
                                                            ("branches", None, 100, 100, 100)]


def test_selection_applies():
    recording = Recording(events=["cycles"])
    recording.sample("f", cpu=0, branches=[(f(20), f(0), 7), (f(30), f(0), 1)])
    recording.sample("f", cpu=1, branches=[(g(40), f(0), 5)])
    assert blocks_of(recording, "--cpu", "1") == [("g", None, 40, 5, 1)]


def test_without_cycles_blocks_are_counted():
    recording = branch_recording([(f(90), f(10), 0), (f(20), f(10), 0), (f(20), f(0), 0)])
    assert blocks_of(recording) == [("f", 10, 20, None, 2), ("f", None, 90, None, 1)]
    output = text("pkblocks", stdin=recording.bytes())
    assert "Executions%" in output and "have no cycles" in output
    assert body(output)[0] == "66.67% 2 [f+10 -> f+20] app f"


def test_branches_by_count_and_by_misses():
    stack = [(f(20), f(0), 1, PREDICTED)] * 6 + [(f(20), f(0), 1, MISPREDICTED)]
    stack += [(f(30), g(0), 0, MISPREDICTED)] * 3
    recording = branch_recording(stack).bytes()
    assert pick(rows_of("--branches", stdin=recording), "from", "to", "count", "mispredicted",
                "mispredicted_percent") == [("f+20", "f+0", 7, 1, 25), ("f+30", "g+0", 3, 3, 75)]
    hottest, missed = text("pkblocks", "--branches", stdin=recording).split("most mispredicted")
    assert body(hottest)[0] == "70.00% 7 25.00% 1 14.29% 1 85.71% 0 [f+20 -> f+0] app f"
    assert body(missed)[1] == "30.00% 3 75.00% 3 100.00% [f+30 -> g+0] app f"


def test_misses_are_unknown_without_flags():
    rows = rows_of("--branches", stdin=branch_recording([(f(20), f(0), 1)]).bytes())
    assert pick(rows, "count", "mispredicted", "miss_rate") == [(1, None, None)]


# ---- Samples ----

def sampled_recording(**run_options):
    recording = Recording(**run_options)
    for offset, block in [(4, (0, 8, 1, 2)), (8, (0, 8, 1, 2)), (12, (10, 30, 3, 5))]:
        recording.sample(Frame("f", offset=offset, file="/src/a.c", line=1, block=block),
                         period=offset * 10**6)
        recording.flush()
    recording.sample(Frame("schedule", dso="[kernel.kallsyms]", offset=3, kind=2), period=10**6)
    return recording


@pytest.mark.parametrize("late_details", [False, True])
def test_samples_are_summed_by_basic_block(late_details):
    rows = rows_of(stdin=sampled_recording(late_details=late_details).bytes())
    assert pick(rows, "symbol", "start", "end", "end_offset", "sampled_cycles", "samples") == [
        ("f", "a.c:1", "a.c:2", 8, 12 * 10**6, 2),
        ("f", "a.c:3", "a.c:5", 30, 12 * 10**6, 1),
        ("schedule", None, None, None, 10**6, 1)]
    assert set(pick(rows, "source", "unit", "avg_cycles", "avg_cycles_percent")) == {
        ("samples", "ns", None, None)}


@pytest.mark.parametrize("event, title", [("cpu-clock", "Sampled Time%"),
                                          ("page-faults", "Sampled Events%")])
def test_columns_are_named_for_the_unit(event, title):
    output = text("pkblocks", stdin=sampled_recording(events=[event]).bytes())
    assert title in output and "Cycles" not in output and "Made from samples" in output
    assert "[all of schedule]" in output


def test_two_loops_are_found_after_the_program_is_gone():
    need_sampling()
    program = compile_workload("two_loops.c", "two_loops")
    run("pkrec", "-F", "4000", "-o", "run.pkd", "--", "./two_loops")
    program.unlink()
    long, short = [row for row in rows_of("--total-cycles", "--percent-limit", "1", "run.pkd")
                   if row["symbol"] == "two_loops"][:2]
    for row, loop in [(long, "long"), (short, "short")]:
        lines = {f"two_loops.c:{line_of('two_loops.c', f'{loop} {part}')}"
                 for part in ("loop", "body")}
        assert {row["start"], row["end"]} <= lines
    assert 2.2 < long["sampled_cycles"] / short["sampled_cycles"] < 4


# ---- Bad input ----

def test_a_cut_recording_gives_what_is_intact():
    whole = sampled_recording().bytes()
    assert rows_of(stdin=whole[:-1], status=3) == rows_of(stdin=whole)


@pytest.mark.parametrize("argv, status, message", [
    (["--branches"], 1, "pkrec -b"),
    (["--branches", "--from-samples"], 2, "--from-samples"),
    (["--branches", "--by-start"], 2, "--by-start"),
    (["--sort", "heat"], 2, "avg_cycles"),
    (["--tui", "--format", "csv"], 2, "--tui"),
    (["--tui"], 1, "--stdio"),
])
def test_refusals_name_the_remedy(argv, status, message):
    done = run("pkblocks", *argv, stdin=sampled_recording().bytes(), status=status,
               start_new_session=True)
    assert message in done.stderr.decode() and not done.stdout
