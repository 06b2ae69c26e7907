"""pkexport --format autofdo, llvm and bolt. The branch records are synthetic: those that a real
program takes when it is single-stepped."""

import re
from collections import Counter
from pathlib import Path

import pytest

from harness import WORKLOADS, corpus, run, samples, text
from pictures import known_recording, need
from stepping import DEPTH, record_div


@pytest.fixture(scope="module")
def stepped(tmp_path_factory):
    return record_div(tmp_path_factory.mktemp("div"))


def export(form, *argv):
    run("pkexport", "--format", form, *argv, "-o", "profile.txt")
    return Path("profile.txt").read_text()


def function_starts(program):
    return {name: int(address, 16)
            for address, name in re.findall(r"^(\w+) [Tt] (\S+)$", text("nm", program), re.M)}


def straight_runs(branches):
    """From each branch's target to the next branch, where one sample holds both."""
    return Counter((branch.target, following.source) for index, (branch, following)
                   in enumerate(zip(branches, branches[1:]), 1) if index % DEPTH)


def test_bolt_counts_each_branch_and_each_run_at_its_address(stepped):
    _, recording, branches = stepped
    found = {"B": Counter(), "F": Counter()}
    for kind, start, end, count, *_ in map(str.split, export("bolt", recording).splitlines()):
        found[kind][int(start, 16), int(end, 16)] = int(count)
    assert found["B"] == Counter((branch.source, branch.target) for branch in branches)
    assert found["F"] == straight_runs(branches)


@pytest.mark.heavy
def test_perf2bolt_finds_every_call(stepped):
    program, recording, branches = stepped
    export("bolt", recording)
    perf2bolt = need("/usr/lib/llvm-16/bin/perf2bolt")  # its name decides what it does
    told = text(perf2bolt, "--pa", "-p", "profile.txt", "-o", "div.fdata", program)
    assert "traces mismatching disassembled function contents: 0 " in told
    calls = re.search(r"^1 main \w+ 1 divide\S* 0 0 (\d+)$", Path("div.fdata").read_text(), re.M)
    divide = function_starts(program)["divide"]
    assert int(calls[1]) == sum(branch.target == divide for branch in branches) > 0


@pytest.mark.heavy
def test_create_gcov_counts_calls_and_lines(tmp_path):
    program, recording, branches = record_div(tmp_path, "-gdwarf-4")  # create_gcov reads no later
    export("autofdo", recording)
    run(need("create_gcov"), "--profiler=text", "--profile=profile.txt", f"--binary={program}",
        "--gcov=div.afdo")
    dump = text("dump_gcov", "div.afdo")
    divide = function_starts(program)["divide"]
    calls = sum(branch.target == divide for branch in branches)
    assert re.search(rf"^divide total:\d+ head:{calls}$", dump, re.M)

    lines = (WORKLOADS / "div.c").read_text().splitlines()
    division = next(number for number, line in enumerate(lines) if "/ value" in line)
    division -= next(number for number, line in enumerate(lines) if "unsigned divide(" in line)
    ran = sum(count for (start, _), count in straight_runs(branches).items() if start == divide)
    assert re.search(rf"^ +{division}: {ran}$", dump[dump.index("divide total"):], re.M)


def test_autofdo_counts_the_branches_of_a_real_recording():
    recording = corpus("lbr/propeller-new.data")
    within = Counter(branch["from_dso"] for sample in samples(recording)
                     for branch in sample["branches"] if branch["from_dso"] == branch["to_dso"])
    binary, total = within.most_common(1)[0]
    counts = re.findall(r"->\w+:(\d+)", export("autofdo", "--binary", binary, recording))
    assert sum(map(int, counts)) == total


def test_bolt_refuses_to_guess_the_addresses_of_a_missing_binary():
    done = run("pkexport", "--format", "bolt", corpus("lbr/propeller-new.data"), status=1)
    assert b"--symfs" in done.stderr and not done.stdout


def test_llvm_counts_from_the_first_page_of_code(stepped):
    program, recording, branches = stepped
    base = int(re.search(r"LOAD +\S+ (\S+) .* R E", text("readelf", "-lW", program))[1], 16) & ~4095
    profile = export("llvm", recording)
    for joint, expected in (("-", straight_runs(branches)),
                            ("->", Counter(branch[:2] for branch in branches))):
        assert {(base + int(start, 16), base + int(end, 16)): int(count) for start, end, count
                in re.findall(rf"^(\w+){joint}(\w+):(\d+)$", profile, re.M)} == expected


def test_llvm_needs_no_binary():
    recording = corpus("lbr/propeller-new.data")
    ranges = [sorted(re.findall(r"^\w+-\w+:(\d+)$", export(form, recording), re.M))
              for form in ("llvm", "autofdo")]
    assert ranges[0] == ranges[1] != []


@pytest.mark.parametrize("form", ["autofdo", "llvm", "bolt"])
def test_what_is_missing_is_named(stepped, form):
    assert b"pkrec -b" in run("pkexport", "--format", form, known_recording("run.pkd"),
                              status=1).stderr
    told = run("pkexport", "--format", form, "--binary", "other", stepped[1], status=1).stderr
    assert b"other" in told and b"/div" in told
