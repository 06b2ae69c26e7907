"""Stacks that the unwind tables and the copy of the stack do not give by themselves."""

import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import (WORKLOADS, as_json, compile_workload, need_root, need_sampling, run, samples,
                     text)

heavy = pytest.mark.heavy
pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")
STACKS = "names/stacks.c"


def record(*command, options=(), **settings):
    need_sampling()
    run("pkrec", *options, "-o", "run.pkd", "--", *command, **settings)


def stacks_with(function):
    """From that function outwards, without inlined ones."""
    stacks = ([(frame["symbol"] or "").split(".")[0] for frame in sample["stack"]
               if not frame["inlined"]] for sample in samples("run.pkd"))
    found = [tuple(stack[stack.index(function):]) for stack in stacks if function in stack]
    assert len(found) > 30
    return found


def own(stack):
    return tuple(name for name in stack if name and not name.startswith(("_", "[lib", "libc_"))
                 and name not in ("raise", "pthread_kill", "gsignal"))


def assert_mostly(function, expected, share):
    """The rest are truncated, and right as far as they go."""
    stacks = Counter(map(own, stacks_with(function)))
    for stack in stacks:
        assert stack == expected or (stack[-1] == "[truncated]"
                                     and stack[:-1] == expected[:len(stack) - 1]), stacks
    assert stacks[expected] >= share * stacks.total(), stacks


@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("function", ["in_scratch_register", "in_red_zone", "widely_aligned",
                                      "undescribed", "overlooked_push"])
def test_hand_written_assembly(function, flags):
    compile_workload("names/hand_written.c", "app", WORKLOADS / "names/hand_written.s", flags)
    record("./app", function)
    stacks = Counter(map(own, stacks_with(function)))
    for caller in "directly", "through_pointer":
        assert stacks.pop((function, caller, "main")) > 15
    assert stacks.total() <= 2 and all(stack[-1] == "[truncated]" for stack in stacks)


def test_a_fiber_is_whole_at_its_planted_return_address():
    record(compile_workload(STACKS, Path("app").resolve()), "switched")
    assert_mostly("spin", ("spin", "fiber"), 0.95)


@pytest.mark.parametrize("route, expected, share", [
    ("sparse_array", ("spin", "sparse_array", "main"), 0.95),
    ("huge_array", ("spin", "huge_array", "main"), 0.4),
    ("on_other_stack", ("spin", "handler", "on_other_stack", "main"), 0.4),
    ("too_deep", ("spin", *["recurse"] * 1001, "too_deep", "main"), 0.4)])
def test_what_the_copy_lacks_is_read_from_the_process(route, expected, share):
    """The last samples are decoded when the process is gone."""
    record(compile_workload(STACKS, Path("app").resolve()), route, "600")
    assert_mostly("spin", expected, share)


def test_callers_that_change_beyond_the_copy_are_given_up():
    record(compile_workload("names/alternating.c", Path("app").resolve()))
    late = [own(stack) for function in ("for_first", "for_second")
            for stacks in [stacks_with(function)] for stack in stacks[len(stacks) * 3 // 4:]]
    assert {stack[1:] for stack in late} == {("huge_array", "[truncated]")}
    info = as_json("pkinfo", "run.pkd")
    assert info["truncated_reasons"]["copy_end"] > 0.9 * info["truncated_stacks"]
    assert "--call-graph fp" in text("pkinfo", "run.pkd")


def test_frame_pointers_give_the_callers_of_each_instant():
    record(compile_workload("names/alternating.c", Path("app").resolve(),
                            "-fno-omit-frame-pointer"))
    for caller in "first", "second":
        stacks = [stack[1:4] for stack in stacks_with(f"for_{caller}")]
        assert stacks.count(("huge_array", caller, "main")) >= len(stacks) - 3


@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_under_a_return_probe(flags):
    need_root()
    if not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("needs tracefs")
    need_sampling()
    program = compile_workload("names/alternating.c", Path("app").resolve(), flags,
                               "-DARRAY_SIZE=64")
    probe = compile_workload("names/return_probe.c", Path("probe").resolve())
    offset = next(line.split()[0] for line in text("nm", program).splitlines()
                  if line.split()[-1].startswith("huge_array"))
    with subprocess.Popen([probe, program, offset], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as probing:
        if probing.stdout.readline() != b"ready\n":
            pytest.skip("needs tracefs")
        record(program)
        assert int(probing.communicate()[0]) >= 1
    for caller in "first", "second":
        assert_mostly(f"for_{caller}", (f"for_{caller}", "huge_array", caller, "main"), 0.95)


@heavy
def test_a_retpoline_stub_has_its_name_and_caller():
    Path("l.c").write_text("void nothing(void) {}")
    Path("p.c").write_text("void nothing(void);"
                           "int main(void) { for (long i = 0; i < 20000000; i++) nothing(); }")
    run("gcc", "-O2", "-shared", "-fPIC", "l.c", "-o", "libl.so")
    run("gcc", "-O1", "-fuse-ld=lld", "-Wl,-z,retpolineplt", "p.c", "-L.", "-ll",
        "-Wl,-rpath,$ORIGIN", "-o", "app")
    record("./app", options=["-F", "4000"])
    stacks = [[frame["symbol"] or "" for frame in sample["stack"]] for sample in samples("run.pkd")]
    stubs = Counter(tuple(stack[:2]) for stack in stacks
                    if stack[0] in ("nothing@plt", "[resolver]@plt"))
    assert {caller for _, caller in stubs} == {"main"}


@heavy
@pytest.mark.parametrize("compiler, flags", [
    ("musl-gcc", []), ("musl-gcc", ["-static"]), ("gcc", ["-m32"]), ("gcc", ["-m32", "-static"])])
@pytest.mark.parametrize("route, expected", [
    ("callback", ("spin", "compare", "callback", "main")), ("threaded", ("spin", "worker"))])
def test_musl_and_32_bit_programs(compiler, flags, route, expected):
    record(compile_workload(STACKS, Path("app").resolve(), *flags, compiler=compiler), route, "300")
    stacks = stacks_with("spin")
    whole = [stack for stack in stacks if stack[-1] != "[truncated]"]
    assert len(whole) >= 0.99 * len(stacks) - 1
    assert {tuple(name for name in stack if name in expected) for stack in whole} == {expected}


@heavy
@pytest.mark.parametrize("command", [
    "openssl speed -seconds 1 -bytes 16384 -evp aes-128-gcm",
    "openssl speed -seconds 1 -bytes 16384 -evp sha512", "wc -l zeros"])
def test_real_programs_are_whole(command):
    assert shutil.which(command.split()[0])
    with open("zeros", "wb") as file:
        file.truncate(2 << 30)
    record(*command.split())
    info = as_json("pkinfo", "run.pkd")
    assert info["samples"] > 30 and info["truncated_stacks"] <= 0.01 * info["samples"] + 3


def test_a_stripped_program_without_tables_is_whole_at_its_entry():
    source = b""".globl _start
    _start: xor %ebp, %ebp; call work; mov $60, %eax; xor %edi, %edi; syscall; ret
    work: push %rbp; mov %rsp, %rbp; mov $300000000, %ecx; 1: dec %ecx; jnz 1b; pop %rbp; ret
    """
    run("gcc", "-nostdlib", "-static", "-s", "-xassembler", "-", "-o", "app", stdin=source)
    record("./app")
    stacks = Counter(tuple(frame["dso"] for frame in sample["stack"])
                     for sample in samples("run.pkd") if sample["stack"][0]["dso"] == "app")
    assert stacks["app", "app"] >= max(10, 0.95 * stacks.total())
