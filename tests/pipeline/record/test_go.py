"""Go programs: names, lines, inlined calls and callers from the table that every build keeps."""

import json
import os
import re
import shutil
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from harness import WORKLOADS, need_sampling, perf_record, run, samples, text

pytestmark = [pytest.mark.heavy,
              pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")]
SOURCES = WORKLOADS / "go"
LINES = {match[1]: number
         for number, line in enumerate((SOURCES / "main.go").read_text().splitlines(), 1)
         if (match := re.search(r"\S // (\w+)$", line))}
COMPILERS = ["go"] + [f"{prefix}/bin/go" for prefix in os.environ.get("PK_RUNTIMES", "").split(":")
                      if prefix and Path(prefix, "bin/go").exists()]
STRIPPED = "-ldflags=-s -w"
BUILDS = {
    "stripped": [STRIPPED, "main.go"],
    "unstripped": ["main.go"],
    "cgo": [STRIPPED, "main.go", "c.go"],
    "pie": [STRIPPED, "-buildmode=pie", "main.go"],
    "lld": ["-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=lld", "-buildmode=pie",
            "main.go", "c.go"],
}
ROOTS = ["main.main", "runtime.main", "runtime.goexit"]


@pytest.fixture(scope="module", params=COMPILERS)
def build(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    compiler = request.param
    caches = os.environ.get("GOCACHE", str(tmp_path_factory.getbasetemp() / "go-cache"))

    @cache
    def built(name):
        with_c = "c.go" in BUILDS[name]
        environment = {**os.environ, "GOCACHE": caches, "GOPROXY": "off", "CC": "gcc",
                       "CGO_ENABLED": str(int(with_c))}
        run(compiler, "build", "-o", folder / name, *BUILDS[name], cwd=SOURCES, env=environment,
            timeout=600)
        return folder / name
    return built


def record(program, route):
    need_sampling()
    run("pkrec", "-F", "4000", "-o", "run.pkd", "--", program, route)
    return "run.pkd"


def go_frames(sample):
    return [frame for frame in sample["stack"] if frame.get("language") == "go"]


def stacks_with(recording, function):
    """The Go functions, inlined ones aside, of each sample in `function` or under it."""
    stacks = ([frame["symbol"] for frame in go_frames(sample) if not frame["inlined"]]
              for sample in samples(recording))
    found = [stack[stack.index(function):] for stack in stacks if function in stack]
    assert len(found) > 20
    return found


def assert_nearly_all(stacks, expected):
    """What is not whole is a beginning of the whole: no caller is invented."""
    assert all(len(stack) <= len(expected) and
               all(name in (right, "[unconfirmed]") for name, right in zip(stack, expected))
               for stack in stacks), Counter(map(tuple, stacks))
    assert stacks.count(expected) >= 0.99 * len(stacks) - 1


def assert_shares_and_lines(recording):
    stacks = [[(frame["symbol"], Path(frame["file"]).name, frame["line"], frame["inlined"])
               for frame in go_frames(sample)] for sample in samples(recording)]
    callers = Counter(caller for stack in stacks for callee, caller in zip(stack, stack[1:])
                      if callee[0] == "main.spin")
    heavy, light = (callers[f"main.{name}", "main.go", LINES[name], False]
                    for name in ("heavy", "light"))
    assert heavy + light > 0.9 * len(stacks)
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.05)
    inlined = [("main.mix", "main.go", LINES["mix"], True),
               ("main.spin", "main.go", LINES["spin"], False)]
    assert sum(stack[:2] == inlined for stack in stacks) > 0.3 * len(stacks)


@pytest.mark.parametrize("name", BUILDS)
def test_two_callers_have_their_shares_and_lines(build, name):
    assert_shares_and_lines(record(build(name), "shares"))


def test_perf_data_is_named_and_unwound_too(build):
    need_sampling()
    run(*perf_record("-F", "2000", "--call-graph", "dwarf", "-o", "perf.data", "--",
                     build("stripped"), "shares"))
    assert_shares_and_lines("perf.data")


def test_the_recording_reads_the_same_with_the_program_gone(build):
    shutil.copy(build("stripped"), "gone")
    before = text("pkscript", record("./gone", "shares"))
    os.remove("gone")
    assert "main.spin" in before and text("pkscript", "run.pkd") == before


def test_positions_are_those_of_the_debug_data(build):
    program = build("unstripped")
    frames = {}
    for sample in samples(record(program, "garbage")):
        chain = sample["stack"][:1 + [frame["inlined"] for frame in sample["stack"]].index(False)]
        if chain[-1].get("language") == "go":
            frames[chain[-1]["address"]] = [(frame["file"], frame["line"]) for frame in chain]
    assert len(frames) > 100 and max(map(len, frames.values())) > 1
    answers = json.loads(text("llvm-symbolizer", "--output-style=JSON", "-e", program, *frames))
    assert list(frames.values()) == [[(link["FileName"], link["Line"]) for link in answer["Symbol"]]
                                     for answer in answers]


@pytest.mark.parametrize("name, route, expected", [
    ("stripped", "system", ["runtime.callers.func1", "runtime.systemstack", "runtime.callers",
                            "main.onSystemStack"]),
    ("cgo", "c", ["runtime.asmcgocall", "runtime.cgocall", "main._Cfunc_c_outer", "main.inC"]),
    ("cgo", "callback", ["runtime.cgocallback", "runtime.systemstack_switch", "runtime.cgocall",
                         "main._Cfunc_c_outer", "main.throughC"])])
def test_callers_are_found_across_a_switch_of_stacks(build, name, route, expected):
    # The runtime goes the same ways when it starts a thread. Until cgocallback has switched stacks,
    # and once it has switched back, its caller is crosscall2.
    others = {"runtime.newm", "runtime.newm1", "runtime.mcommoninit", "crosscall2"}
    stacks = [stack for stack in stacks_with(record(build(name), route), expected[0])
              if not others & set(stack)]
    assert_nearly_all(stacks, expected + ROOTS)


@pytest.mark.parametrize("name, route, caller", [
    ("stripped", "vdso", "main.inVdso"), ("stripped", "signal", "main.signalled"),
    ("cgo", "signal", "main.signalled"), ("stripped", "deep", "main.deep"),
    ("stripped", "garbage", "runtime.gcBgMarkWorker"), ("stripped", "barrier", "main.barriers")])
def test_stacks_are_whole(build, name, route, caller):
    assert stacks_with(record(build(name), route), caller)[0][-1] == "runtime.goexit"
    stacks = [sample["stack"] for sample in samples("run.pkd")]
    assert sum(stack[-1]["symbol"] == "[truncated]" for stack in stacks) <= 0.01 * len(stacks) + 3


def test_a_handler_has_the_interrupted_code_as_its_caller(build):
    stacks = stacks_with(record(build("stripped"), "signal"), "runtime.sigtramp")
    assert sum(stack[-4:] == ["main.signalled", *ROOTS] for stack in stacks) > 0.8 * len(stacks)
