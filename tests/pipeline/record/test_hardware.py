"""CPUs that this machine is not: made-up descriptions in sysfs, and synthetic records."""

import os
import struct
from pathlib import Path

import pytest

from harness import WORKLOADS, as_json, compile_workload, need_sampling, run, samples, text
from live_recording import need_mount_namespace
from perf_data import (ARCH, CALLCHAIN, CONTEXT_USER, MMAP, REGS_USER, SAMPLE_ID_ALL, STACK_USER,
                       USUAL, Event, PerfData)
from tracing.trace_dat import Graph

PRECISE = 16  # the bit of precise_ip that makes it 2
FORMATS = {"cpu/type": "4", "cpu/format/event": "config:0-7", "cpu/format/umask": "config:8-15",
           "cpu/format/ldlat": "config1:0-15"}


def with_sysfs(files):
    """The words that run a command where sysfs describes these PMUs."""
    need_mount_namespace()
    need_sampling()
    for name, content in {**FORMATS, **files}.items():
        Path("devices", name).parent.mkdir(parents=True, exist_ok=True)
        Path("devices", name).write_text(content + "\n")
    return ("unshare", "-m", "sh", "-c",
            'mount --bind devices /sys/bus/event_source/devices && exec "$@"', "sh")


def plan(prefix, *arguments):
    """For each heading that --dry-run prints, the words under it."""
    events = {}
    for line in text(*prefix, "pkrec", "--dry-run", *arguments).splitlines():
        if line.startswith(" "):
            name, value = line.strip().rsplit(None, 1)
            events[list(events)[-1]][name.strip()] = value
        elif line:
            events[line] = {}
    return events


def test_zen_3_samples_branches_with_its_own_event_at_a_fixed_period():
    zen = with_sysfs({"cpu/events/branch-brs": "event=0xc4", "cpu/caps/branches": "16"})
    event = plan(zen, "-b")["branch-brs"]
    assert (event["type"], event["config"], event["branch_sample_type"]) == ("4", "0xc4", "ANY")
    assert int(event["{ sample_period, sample_freq }"]) > 16
    assert "freq" not in event and "precise_ip" not in event
    said = run(*zen, "pkrec", "-b", "--branch-source", "hardware", "-e", "r1ffff", "true",
               status=125).stderr
    assert b"only for the event branch-brs" in said


def test_a_software_event_is_refused_hardware_branches_for_being_one():
    need_sampling()
    said = run("pkrec", "-b", "--branch-source", "hardware", "-e", "cpu-clock", "true", status=125)
    assert b"cpu-clock is a software event" in said.stderr


def test_stack_copies_are_not_paired_with_precise_samples_unasked():
    need_sampling()
    event = next(iter(plan((), "-b", "--branch-source", "hardware").values()))
    assert "STACK_USER" in event["sample_type"] and "precise_ip" not in event


@pytest.mark.parametrize("events, expected", [
    ("mem-loads:p", ["mem-loads-aux", "mem-loads:p (grouped with the event above)"]),
    ("cycles,{instructions,cpu/mem-loads/p}",
     ["cycles", "mem-loads-aux", "instructions (grouped with the event above)",
      "cpu/mem-loads/p (grouped with the event above)"]),
    ("{mem-loads-aux,mem-loads}", ["mem-loads-aux", "mem-loads (grouped with the event above)"])])
def test_the_auxiliary_event_leads_the_group_of_loads(events, expected):
    rapids = with_sysfs({"cpu/events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
                         "cpu/events/mem-loads-aux": "event=0x03,umask=0x82"})
    planned = plan(rapids, "-d", "-e", events)
    assert list(planned) == [*expected, "dummy (tracking)"]
    assert planned["mem-loads-aux"]["config"] == "0x8203"


def on_other_pmu(*arguments, prefix=()):
    """Records a busy shell under workloads/other_pmu.c."""
    need_sampling()
    shim = compile_workload("other_pmu.c", Path("pmu.so").resolve(), "-shared", "-fPIC")
    options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return run(*prefix, "env", f"LD_PRELOAD={shim}", f"ASAN_OPTIONS={options}", "pkrec", "-o",
               "run.pkd", *arguments, "--", "sh", "-c",
               "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done", status=None)


def test_a_pmu_that_cannot_count_in_guests_is_asked_not_to():
    assert on_other_pmu("-e", "instructions").returncode == 0
    assert samples("--event", "instructions", "run.pkd")
    assert b"cannot sample instructions:G" in on_other_pmu("-e", "instructions:G").stderr


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")
@pytest.mark.parametrize("depth, truncated", [(2, True), (16, False)])
def test_lbr_call_stacks_are_cut_at_the_depth_in_sysfs(depth, truncated):
    cpu = with_sysfs({"cpu/caps/branches": str(depth)})
    assert on_other_pmu("-e", "cycles", "--call-graph", "lbr", prefix=cpu).returncode == 0
    assert {"[truncated]" in stack for stack in names("run.pkd") if len(stack) > 1} == {truncated}


def addresses(program, disassembler="objdump"):
    """Of each function, and of each return from one to another, as (caller, callee)."""
    found, function, call = {}, None, None
    for line in text(disassembler, "-d", "--no-show-raw-insn", program).splitlines():
        words = line.split()
        if line.endswith(">:"):
            function = words[1][1:-2]
            found[function] = int(words[0], 16)
        elif words and words[0].endswith(":") and line.startswith(" "):
            if call:
                found[call] = int(words[0][:-1], 16)
            call = words[1:2] in (["call"], ["bl"]) and (function, words[-1][1:-1])
    return found


def names(path):
    return [[frame["symbol"] for frame in sample["stack"] if not frame["inlined"]]
            for sample in samples("--symfs", "/", path)]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")
def test_a_precise_sample_drops_a_caller_that_a_later_call_has_left():
    program = compile_workload("names/alternating.c", Path("app").resolve(), "-fno-ipa-cp")
    at = addresses(program)
    data = PerfData(Event(sample_type=USUAL | REGS_USER | STACK_USER, user_registers=0x180,
                          flags=(MMAP, SAMPLE_ID_ALL, PRECISE)))
    data.text_feature(ARCH, "x86_64")
    data.mmap(10, 0x10000, 0x10000, str(program), time=1)
    for time, callee in enumerate(["first", "second"], 2):
        data.sample(0x10000 + at["first"], time=time, registers=[0x7000, 0x10000 + at["first"]],
                    stack=struct.pack("<Q", 0x10000 + at["main", callee]))
    assert names(data.write()) == [["first", "main", "[truncated]"], ["first", "[truncated]"]]


@pytest.fixture(name="arm64")
def arm64_fixture():
    run("clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-static", "-O2",
        "-funwind-tables", "-Wl,-z,max-page-size=4096,-z,separate-code",
        WORKLOADS / "names/snapshot_arm64.c", "-o", "app")
    return addresses("app", "llvm-objdump")


def arm64_data(event, address_bits):
    data = PerfData(event)
    data.text_feature(ARCH, "aarch64")
    data.mmap(10, 0x200000, 0x10000, str(Path("app").resolve()), time=1)
    data.mmap(10, (1 << address_bits) - 0x20000, 0x1000, "[vdso]", time=1)
    return data


@pytest.mark.heavy
def test_a_frameless_arm64_leaf_keeps_its_caller(arm64):
    data = arm64_data(Event(sample_type=USUAL | CALLCHAIN | REGS_USER, user_registers=1 << 30), 48)
    outermost = arm64["_start", "outer"]
    data.sample(arm64["middle"] + 4, time=2, chain=[CONTEXT_USER, arm64["middle"] + 4, outermost],
                registers=[arm64["outer", "middle"]])
    # This one has a frame, and its link register is that of a call that has returned.
    data.sample(arm64["outer", "middle"], time=3, registers=[arm64["outer", "middle"]],
                chain=[CONTEXT_USER, arm64["outer", "middle"], outermost])
    assert names(data.write()) == [["middle", "outer", "_start"], ["outer", "_start"]]


@pytest.mark.heavy
@pytest.mark.parametrize("address_bits", [39, 42, 47, 48])
def test_authentication_codes_of_any_width(arm64, address_bits):
    data = arm64_data(Event(sample_type=USUAL | REGS_USER | STACK_USER, user_registers=7 << 30),
                      address_bits)
    signed = arm64["outer", "middle"] | (1 << 55) - (1 << address_bits)
    data.sample(arm64["middle"], time=2, registers=[signed, 0x7000, arm64["middle"]],
                stack=bytes(8))
    assert names(data.write())[0][:2] == ["middle", "outer"]


def test_entries_with_return_addresses_are_calls():
    profiles = []
    for entry in "funcgraph_entry", "fgraph_retaddr_entry":
        graph = Graph(entry)
        graph.enter(10, 0, "outer")
        graph.leaf(12, 1, "inner", 3)
        graph.leave(20, 0, "outer", 10)
        graph.write("trace.dat")
        profiles.append((as_json("pktrace", "--profile", "trace.dat")["rows"],
                         text("pktrace", "trace.dat"), text("pkexport", "trace.dat")))
    assert profiles[0] == profiles[1] and len(profiles[0][0]) == 2
