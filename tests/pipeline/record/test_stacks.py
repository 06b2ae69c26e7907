"""Whole stacks from code without frame pointers."""

import re
import shutil
from pathlib import Path

import pytest

from harness import (WORKLOADS, as_json, compile_workload, need_kernel_symbol, need_root,
                     need_sampling, perf_record, run, samples, text, tool)
from naming import compile_rust

heavy = pytest.mark.heavy
OWN = re.findall(r"^FUNCTION \w+ \*?(\w+)", (WORKLOADS / "names/stacks.c").read_text(), re.M)
OWN += ["main", "_start"]
ROUTES = {
    "callback": ["spin", "compare", "callback", "main", "_start"],
    "interrupted": ["spin", "handler", "interrupted", "main", "_start"],
    "threaded": ["spin", "worker"],
    "large_array": ["spin", "large_array", "main", "_start"],
    "realigned": ["spin", "realigned", "main", "_start"],
    "recursive": ["spin", *["recurse"] * 21, "recursive", "main", "_start"],
    "in_vdso": ["in_vdso", "main", "_start"],
}
BUILDS = {
    "dynamic": [], "static": ["-static"], "unoptimised": ["-O0"],
    "debug_frame": ["-fno-asynchronous-unwind-tables", "-gz"],
    "no_tables": ["-fno-asynchronous-unwind-tables", "-g0"],
    "frame_pointers_only": ["-O0", "-fno-asynchronous-unwind-tables", "-g0"],
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stacks")
    return {name: compile_workload("names/stacks.c", folder / name, *flags)
            for name, flags in BUILDS.items()}


def record(*command, **options):
    need_sampling()
    run("pkrec", "-o", "run.pkd", "--", *command, **options)


def functions(sample):
    return [(frame["symbol"] or "").split(".")[0] for frame in sample["stack"]
            if not frame["inlined"]]


def assert_whole(stacks, expected):
    # The kernel copies no stack while it is faulting in the stack's newest page.
    whole = [stack for stack in stacks if stack[-1] != "[truncated]"]
    assert len(whole) >= len(stacks) - 3
    assert {tuple(name for name in stack if name in OWN) for stack in whole} == {tuple(expected)}


@pytest.mark.parametrize("build, route", [
    *(("dynamic", route) for route in ROUTES), ("static", "callback"), ("static", "interrupted"),
    ("static", "threaded"), ("unoptimised", "realigned"), ("debug_frame", "callback"),
    *(("no_tables", route) for route in ("callback", "large_array", "recursive")),
    ("frame_pointers_only", "callback")])
def test_every_stack_is_whole_and_right(programs, build, route):
    record(programs[build], route)
    expected = ROUTES[route]
    stacks = [stack for stack in map(functions, samples("run.pkd")) if expected[0] in stack]
    assert len(stacks) > 50
    assert_whole(stacks, expected)


def test_a_stack_deeper_than_the_copy_is_marked_and_counted(programs):
    need_sampling()
    run(*perf_record("-q", "-e", "cpu-clock:u", "-F", "1000", "-o", "perf.data"),
        "--call-graph", "dwarf", programs["dynamic"], "too_deep")
    run("pkread", "perf.data", "-o", "run.pkd")
    stacks = list(map(functions, samples("run.pkd")))
    deep = [stack[stack.index("spin") + 1:] for stack in stacks if "spin" in stack]
    assert len(deep) > 50
    assert {stack[-1] for stack in deep} == {"[truncated]"}
    assert {name for stack in deep for name in stack[:-1]} == {"recurse"}
    assert as_json("pkinfo", "run.pkd")["truncated_stacks"] == sum(
        stack[-1] == "[truncated]" for stack in stacks)


def test_stacks_are_whole_inside_clone(programs):
    need_root()
    need_kernel_symbol("kernel_clone")
    run("pkrec", "-F", "4000", "-o", "run.pkd", "--", programs["dynamic"], "many_threads")
    stacks = [stack for stack in map(functions, samples("run.pkd")) if "kernel_clone" in stack]
    assert len(stacks) > 5
    assert_whole(stacks, ["many_threads", "main", "_start"])


def test_recursion_counts_once_in_a_total(programs):
    record(programs["dynamic"], "recursive")
    rows = {row["symbol"]: row for row in as_json("pkreport", "--children", "run.pkd")["rows"]}
    assert 80 < rows["recurse"]["total_percent"] <= rows["recursive"]["total_percent"] <= 100


@pytest.mark.parametrize("route", ["callback", "interrupted", "threaded", "in_vdso"])
def test_frames_equal_perfs_wherever_perf_finishes(programs, route):
    need_sampling()
    run(*perf_record("-q", "-e", "cpu-clock:u", "-F", "1000", "-o", "perf.data"),
        "--call-graph", "dwarf", programs["dynamic"], route)
    theirs = text("perf", "script", "-i", "perf.data", "--no-inline", "-F",
                  "tid,ip,sym").strip("\n").split("\n\n")
    ours = samples("perf.data")
    assert len(ours) == len(theirs)
    compared = 0
    for sample, block in zip(ours, theirs):
        frames = [line.split(None, 1) for line in block.splitlines() if line.startswith("\t")]
        # Above a thread's function are two of libc's, which have no names without its debug file.
        names = [name for _, name in frames]
        if ROUTES[route][0] not in names or (names[-1] != "_start" and names[-3:-2] != ["worker"]):
            continue
        # perf prints file offsets, and those of callers less one.
        addresses = [int(frame["address"], 16) for frame in sample["stack"] if not frame["inlined"]]
        assert len(addresses) == len(frames)
        assert all((address - int(offset, 16)) % 4096 <= 1
                   for address, (offset, _) in zip(addresses, frames))
        compared += 1
    assert compared


def python_command():
    return ["/usr/bin/python3", "-c", """if True:
        import json, re, time, zlib
        while time.process_time() < 0.8:
            text = json.dumps([{"a": i, "b": str(i) * 3} for i in range(3000)])
            json.loads(text), re.findall("[0-9]+", text), zlib.compress(text.encode())"""]


def sqlite_command():
    return ["sqlite3", ":memory:", """create table t(a, b);
        with recursive c(x) as (select 1 union all select x + 1 from c where x < 700000)
        insert into t select x, hex(randomblob(8)) from c; create index i on t(b)"""]


def compiler_command():
    Path("a.cc").write_text('#include <regex>\nint main() { std::regex("a"); }')
    return ["g++", "-c", "a.cc"]


def node_command():
    return ["node", "-e", """const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
        while (process.cpuUsage().user < 1e6) JSON.parse(JSON.stringify([fib(20), "text"]))"""]


def rust_command():
    return [compile_rust("app")]


@heavy
@pytest.mark.parametrize("needed, command", [
    ("/usr/bin/python3", python_command), ("sqlite3", sqlite_command), ("g++", compiler_command),
    ("node", node_command), ("rustc", rust_command)])
def test_real_programs_reach_their_entry(needed, command):
    if not shutil.which(needed):
        pytest.skip(f"{needed} is not installed")
    record(*command())
    info = as_json("pkinfo", "run.pkd")
    # A sample or two may fall inside exec, where the registers are not yet the program's.
    assert info["truncated_stacks"] <= 0.01 * info["samples"] + 3
    assert info["samples"] > 30


@heavy
@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-fno-omit-frame-pointer",
                                   "-mbranch-protection=pac-ret"])
def test_arm64_through_a_signal_handler(flags):
    run("clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-static", "-O2",
        "-funwind-tables", flags, WORKLOADS / "names/snapshot_arm64.c", "-o", "app")
    snapshot = run("qemu-aarch64", "-cpu", "max", "app").stdout
    unwind = (tool("unwind_snapshot"), Path("app").resolve())
    assert text(*unwind, stdin=snapshot).split() == [
        "snapshot", "handler", "restore", "middle", "outer", "_start", "whole"]
    assert text(*unwind, stdin=snapshot[:33 * 8 + 100]).split() == [
        "snapshot", "handler", "restore", "truncated"]
