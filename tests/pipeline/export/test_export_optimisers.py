"""Live recordings, through pkexport, into the tools that optimise a program from them."""

import re
from collections import Counter
from pathlib import Path

import pytest

from harness import compile_workload, run, samples, text
from marked_source import line_of
from odds import SOURCE, TRIPS, record_odds
from pictures import need

pytestmark = pytest.mark.heavy

# lld puts code at addresses that differ from its file offsets, and not at the start of a page.
LINKS = {"pie": ["-fPIE", "-pie"], "fixed": ["-no-pie"], "lld": ["-fPIE", "-pie", "-fuse-ld=lld"]}
BOLT = "/usr/lib/llvm-16/bin"  # a program's name there decides what it does
CALLED = ("choose", "seldom", "loop", "slow")


def export(form, *argv):
    run("pkexport", "--format", form, *argv, "-o", f"profile.{form}")
    return f"profile.{form}"


def entries(recording):
    """How often the records enter each function at its lowest address, as pkscript has them."""
    targets = Counter((int(branch["to"], 16), branch["to_symbol"] or "")
                      for sample in samples("--event", "branch-bursts", recording)
                      for branch in sample["branches"]
                      if branch["from_symbol"] != branch["to_symbol"])
    found = {name: count for (_, name), count in sorted(targets.items(), reverse=True)}
    assert found["seldom"] > 100 and found["choose"] == pytest.approx(4 * found["seldom"], rel=0.05)
    return found


@pytest.mark.parametrize("link", LINKS)
def test_clang_gets_the_odds_through_llvm_profgen(tmp_path, link):
    flags = ["-gdwarf-5", "-fno-unroll-loops", *LINKS[link]]
    program, recording = record_odds(tmp_path, *flags, compiler=need("clang"))
    profgen = need(Path(need("clang")).resolve().with_name("llvm-profgen"))
    run(profgen, f"--binary={program}", f"--unsymbolized-profile={export('llvm', recording)}",
        "--format=text", "--output=odds.prof")
    heads = dict(re.findall(r"^(\w+):\d+:(\d+)$", Path("odds.prof").read_text(), re.M))
    expected = entries(recording)
    for name in (*CALLED, "compare"):  # only libc calls the last
        assert int(heads[name]) == expected[name] > 0

    use = ["-fprofile-sample-use=odds.prof", *flags]
    code = text("clang", "-O2", "-S", "-emit-llvm", "-o", "-", *use, SOURCE)

    def likelier_side(function):
        node = re.search(rf"^define [^\n]*@{function}\(.*?br i1 [^\n]*!prof (!\d+)", code,
                         re.M | re.S)[1]
        weights = re.search(rf'^{node} = .*"branch_weights", i32 (\d+), i32 (\d+)', code, re.M)
        return max(map(int, weights.groups())) / sum(map(int, weights.groups()))

    assert likelier_side("choose") == pytest.approx(3 / 4, abs=0.05)
    assert likelier_side("loop") == pytest.approx(1 - 1 / TRIPS, abs=0.05)
    rebuilt = compile_workload(SOURCE, tmp_path / "rebuilt", *use, compiler="clang")
    assert text(rebuilt, "1000") == text(program, "1000")


@pytest.mark.parametrize("link", ["pie", "fixed"])
def test_create_gcov_gets_the_calls_and_the_trips(tmp_path, link):
    """create_gcov 0.19 reads no DWARF 5, so it gets the same code with DWARF 4."""
    _, recording = record_odds(tmp_path, "-gdwarf-5", *LINKS[link])
    twin = compile_workload(SOURCE, tmp_path / "twin", "-gdwarf-4", *LINKS[link])
    run(need("create_gcov"), "--profiler=text", f"--profile={export('autofdo', recording)}",
        f"--binary={twin}", "--gcov=odds.afdo")
    dump = text("dump_gcov", "odds.afdo")
    heads = dict(re.findall(r"^(\w+) total:\d+ head:(\d+)$", dump, re.M))
    expected = entries(recording)
    assert {name: int(heads[name]) for name in CALLED} == {name: expected[name] for name in CALLED}
    line = line_of(SOURCE, "the loop") - line_of(SOURCE, "loops")
    ran = re.search(rf"^ +{line}(\.\d+)?: (\d+)$", dump[dump.index("loop total"):], re.M)[2]
    assert int(ran) / expected["loop"] == pytest.approx(TRIPS, rel=0.05)


@pytest.mark.parametrize("link", LINKS)
def test_bolt_rewrites_the_program_from_either_export(tmp_path, link):
    program, recording = record_odds(tmp_path, "-gdwarf-5", "-Wl,--emit-relocs", *LINKS[link])
    expected = entries(recording)
    profiles = [["--pa", "-p", export("bolt", recording)]]
    if link != "lld":  # in a perf.data, BOLT 16 misplaces code that shares its first page with data
        profiles.append(["-p", export("perf", recording)])
    for profile in profiles:
        told = text(need(f"{BOLT}/perf2bolt"), *profile, "-o", "odds.fdata", program)
        # BOLT does not disassemble the PLT, through which each comparison is reached.
        assert int(re.search(r"mismatching .* contents: (\d+)", told)[1]) < 2 * expected["compare"]
        calls = Counter()
        for name, count in re.findall(r" 1 (\w+) 0 0 (\d+)$", Path("odds.fdata").read_text(), re.M):
            calls[name] += int(count)
        assert all(calls[name] == expected[name] for name in (*CALLED, "compare"))
    told = text(f"{BOLT}/llvm-bolt", program, "-data=odds.fdata", "-reorder-blocks=ext-tsp",
                "-reorder-functions=hfsort", "-o", "bolted")
    assert int(re.search(r"(\d+) out of \d+ functions .* non-empty execution", told)[1]) >= 6
    assert text("./bolted", "1000") == text(program, "1000")


def test_perf2bolt_reads_plain_samples(tmp_path):
    program, recording = record_odds(tmp_path)
    assert b"--event" in run("pkexport", "--format", "perf", recording, "-o", "all.data").stderr
    with_callers = export("perf", "--event", "cpu-clock", recording)
    assert "__libc_start_main" in text("pkexport", with_callers)
    profile = export("perf", "--no-stacks", "--event", "cpu-clock", recording)
    run(need(f"{BOLT}/perf2bolt"), "-nl", "-p", profile, "-o", "odds.fdata", program)
    counts = re.findall(r"^1 slow \w+ (\d+)$", Path("odds.fdata").read_text(), re.M)
    in_slow = samples("--event", "cpu-clock", "--symbol", "slow", recording)
    assert sum(map(int, counts)) == len(in_slow) > 0
