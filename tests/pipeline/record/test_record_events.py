"""What pkrec asks the kernel for: event syntax, attributes and refusals."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import as_json, compile_workload, need_root, need_sampling, run, samples, text
from live_recording import (functions, leaves, need_mount_namespace,  # noqa: F401
                            need_tracepoints, programs_fixture)

TRACKING_BITS = {"mmap", "mmap2", "comm", "comm_exec", "task"}
RATE = "{ sample_period, sample_freq }"


def fields(block):
    """Those that are not 0. A newer perf adds the names of some values."""
    found = re.findall(r"^  (\{.*\}|\w+) +(\S+)(?: \(.*\))?$", block, re.M)
    return {name: value for name, value in found if value != "0"}


def plan(*arguments, prefix=()):
    """For each heading that --dry-run prints, the attributes under it."""
    need_sampling()
    printed = text(*prefix, "pkrec", "--dry-run", *arguments)
    return {block.split("\n")[0]: fields(block) for block in re.split(r"\n(?=\S)", printed)}


def first_event(*arguments, **options):
    return next(iter(plan(*arguments, **options).values()))


def perfs_first_event(*arguments):
    if Path("/sys/bus/event_source/devices/cpu_atom").exists():
        pytest.skip("on a hybrid CPU, perf and pkrec list the kinds of core in different orders")
    said = run("perf", "record", "-vv", "--no-bpf-event", "-N", "-B", "-o", "/dev/null",
               *arguments, "true", status=None).stderr.decode()
    blocks = [fields(block) for block in said.split("perf_event_attr:")[1:]]
    return next(block for block in blocks if RATE in block)


def refusal(*arguments, status=125):
    need_sampling()
    said = run("pkrec", *arguments, "--", "touch", "ran", status=status)
    assert not said.stdout and not Path("ran").exists()
    assert said.stderr.count(b"\n") == 1
    return said.stderr.decode()


@pytest.mark.parametrize("arguments", [
    "-b", "-j any_call,u", "-j cond,k,save_type", "-j any_ret,ind_call",
    "--call-graph lbr"])
def test_branch_attributes_are_perfs(arguments):
    need_root()
    ours, perfs = first_event(*arguments.split()), perfs_first_event(*arguments.split())
    assert ours["branch_sample_type"] == perfs["branch_sample_type"]
    assert set(perfs["sample_type"].split("|")) <= set(ours["sample_type"].split("|"))
    assert "BRANCH_STACK" in ours["sample_type"]
    assert ours.get("type") is perfs.get("type") is None
    assert int(ours.get("config", "0"), 16) & 0xffffffff == 0, "cycles"


@pytest.mark.parametrize("event", [
    "task-clock", "faults:u", "cs:k", "instructions:upp", "branch-misses:kh", "r1a8", "LLC-loads",
    "dTLB-store-misses", "L1-icache-load-misses", "mem:0x1000/8:w", "mem:0x1000:x",
    "software/config=5/u", "cycles:ID"])
def test_events_mean_what_they_do_to_perf(event):
    need_root()
    ours, perfs = first_event("-e", event), perfs_first_event("-e", event)
    for field in ("type", "config", "exclude_user", "exclude_kernel", "exclude_hv", "precise_ip",
                  "exclude_idle", "pinned", "bp_type", "{ bp_addr, config1 }",
                  "{ bp_len, config2 }"):
        assert ours.get(field) == perfs.get(field), field


def test_the_default_is_the_cpu_clock_with_stack_copies():
    event = plan()["cpu-clock"]
    assert (event["type"], event.get("config")) == ("1", None)
    assert (event["freq"], event[RATE]) == ("1", "999")
    assert {"TID", "TIME", "CPU", "REGS_USER", "STACK_USER"} <= set(event["sample_type"].split("|"))
    assert int(event["sample_stack_user"]) >= 32768


@pytest.mark.parametrize("arguments, tracker", [
    ("", "dummy"), ("--delay 5", "dummy"), ("--off-cpu -e cs,faults", "dummy"),
    ("-e cs,faults --tracking-event faults", "faults"),
    ("-e cs,faults:u --tracking-event faults --delay 5", "faults:u"),
    ("--tracking-event cpu-clock", "cpu-clock"), ("-e dummy,cs", "dummy")])
def test_exactly_one_event_tracks(arguments, tracker):
    events = plan(*arguments.split())
    tracking = [name for name, event in events.items() if TRACKING_BITS & set(event)]
    assert tracking == [f"{tracker} (tracking)"]
    assert TRACKING_BITS | {"enable_on_exec"} <= set(events[tracking[0]])


def test_terms_and_groups():
    events = plan("-c", "7", "-e", "{faults/period=3,name=three/,cs}:u,cpu-clock/freq=50/")
    leader, member, clock, _ = events.values()
    assert list(events)[:2] == ["three", "cs (grouped with the event above)"]
    assert (leader[RATE], member[RATE], clock[RATE], clock["freq"]) == ("3", "7", "50", "1")
    assert "exclude_kernel" in leader and "exclude_kernel" in member
    assert "disabled" in leader and "disabled" not in member


@pytest.fixture(name="hybrid")
def hybrid_fixture():
    """Runs a command where sysfs describes a made-up CPU with two kinds of core."""
    need_mount_namespace()
    files = {"cpu_core/type": "4", "cpu_core/cpus": "0", "cpu_atom/type": "10",
             "cpu_atom/cpus": "1-3", "cpu_core/format/event": "config:0-7,32-35",
             "cpu_core/format/umask": "config:8-15", "cpu_core/format/edge": "config:18",
             "cpu_core/format/ldlat": "config1:0-15",
             "cpu_core/perf_event_mux_interval_ms": "4",  # by which libpfm knows a PMU
             "cpu_core/events/mem-loads": "event=0xcd,umask=0x1,ldlat=3"}
    for name, content in files.items():
        Path("devices", name).parent.mkdir(parents=True, exist_ok=True)
        Path("devices", name).write_text(content + "\n")
    return ("unshare", "-m", "sh", "-c",
            'mount --bind devices /sys/bus/event_source/devices && exec "$@"', "sh")


def test_a_hybrid_cpu_gets_a_group_for_each_kind_of_core(hybrid):
    events = plan("-e", "{cycles,instructions}", prefix=hybrid)
    assert {name: event["config"] for name, event in events.items()} == {
        "cpu_atom/cycles/ on CPUs 1-3": "0xa00000000",
        "cpu_atom/instructions/ (grouped with the event above) on CPUs 1-3": "0xa00000001",
        "cpu_core/cycles/ on CPUs 0-0": "0x400000000",
        "cpu_core/instructions/ (grouped with the event above) on CPUs 0-0": "0x400000001",
        "dummy (tracking)": "0x9"}


@pytest.mark.parametrize("event, config, config1", [
    ("cpu_core/event=0x1c2,umask=3,edge/", "0x1000403c2", None), ("mem-loads:p", "0x1cd", "0x3"),
    ("cpu_core/mem-loads,ldlat=30/u", "0x1cd", "0x1e"),
    ("cpu_core/instructions/", "0x400000001", None)])
def test_sysfs_names_and_fields(hybrid, event, config, config1):
    attributes = first_event("-e", event, prefix=hybrid)
    assert (attributes["config"], attributes.get("{ bp_addr, config1 }")) == (config, config1)


def test_a_vendors_name_comes_from_libpfm():
    event = first_event("-e", "skl::INST_RETIRED:ANY_P", prefix=("env", "LIBPFM_FORCE_PMU=skl"))
    assert (event["type"], int(event["config"], 16) & 0xffff) == ("4", 0xc0)


def test_a_vendors_event_stays_on_the_kind_of_core_that_it_is_for(hybrid):
    events = plan("-e", "skl::INST_RETIRED:ANY_P", prefix=(*hybrid, "env", "LIBPFM_FORCE_PMU=skl"))
    assert list(events) == ["skl::INST_RETIRED:ANY_P on CPUs 0-0", "dummy (tracking)"]


def test_a_group_follows_its_member_that_has_a_kind_of_core(hybrid):
    events = plan("-e", "{cycles,cpu_core/event=0xc0/}", prefix=hybrid)
    assert [name.split()[-1] for name in events] == ["0-0", "0-0", "(tracking)"]


def test_a_name_that_both_kinds_of_core_know_leads_a_group_on_each(hybrid):
    Path("devices/cpu_atom/events").mkdir()
    Path("devices/cpu_atom/events/mem-loads").write_text("config=0x5d0\n")
    assert list(plan("-e", "{mem-loads,cycles}", prefix=hybrid))[:4] == [
        "mem-loads on CPUs 1-3", "cpu_atom/cycles/ (grouped with the event above) on CPUs 1-3",
        "mem-loads on CPUs 0-0", "cpu_core/cycles/ (grouped with the event above) on CPUs 0-0"]


@pytest.mark.parametrize("events, words", [
    ("cycles,cycles", b"twice"), ("{cycles,cpu_core/cycles/,cpu_atom/cycles/}", b"kinds of core")])
def test_refusals_on_a_hybrid_cpu(hybrid, events, words):
    assert words in run(*hybrid, "pkrec", "--dry-run", "-e", events, "--", "true", status=2).stderr


def test_list():
    need_sampling()
    names = [line.split()[0] for line in text("pkrec", "--list").splitlines()]
    assert {"cpu-clock", "page-faults"} <= set(names)
    assert text("pkrec", "--list", "task-clock").split() == ["task-clock", "software"]


@pytest.mark.parametrize("arguments, words, status", [
    ("-e nonesuch", "--list", 125), ("-e {cs,faults", "closing }", 2), ("-e cs,", "name", 2),
    ("-e cs/period=x/", "number", 2), ("-e cs/period=1", "closing /", 2), ("-e cs/a=1/", "term", 2),
    ("-e cs/period=1/z", "modifier", 2), ("-e mem:", "ADDRESS", 2), ("-e cs -e cs", "twice", 2),
    ("-e none", "nothing", 2), ("-F 0", "from 1", 2), ("-F 9 -c 9", "not both", 2),
    ("-c 100", "nanoseconds", 2), ("-j sideways", "any_call", 2), ("--call-graph up", "dwarf", 2),
    ("--call-graph dwarf,99999", "65528", 2), ("--tracking-event cs", "-e cs", 2),
    ("-e cs --filter a==1", "tracepoint", 2), ("-C 3-1", "CPU list", 2),
    ("-C 60000", "online", 125),
    ("-p 1 -t 1", "not both", 2), ("-p 2147483647", "no process", 125), ("-D -1", "--control", 2),
    ("-D soon", "milliseconds", 2), ("--control fifo:none", "mkfifo", 125),
    ("--control fd:987", "not open", 125), ("-m 3X", "size", 2), ("-G no/such", "cgroup", 125),
    ("-b --branch-source hardware -e cpu-clock", "software", 125),
    ("--call-graph lbr -e cpu-clock", "LBR", 125)])
def test_a_refusal_is_one_line_and_the_command_does_not_run(arguments, words, status):
    assert words in refusal(*arguments.split(), status=status)


def test_branches_without_lbr():
    need_sampling()
    if run("perf", "record", "-b", "-N", "-B", "--no-bpf-event", "-o", "/dev/null", "true",
           status=None).returncode == 0:
        pytest.skip("this machine has branch records")
    said = refusal("-b", "--branch-source", "hardware")
    assert "LBR" in said and "--branch-source software" in said


def test_several_events_are_kept_apart(programs):
    # Without stacks, all the samples fit in the ring, however late pkrec comes to read it.
    run("pkrec", "-e", "{cpu-clock,faults/period=10/}", "--call-graph", "none", "-o", "run.pkd",
        "--", programs / "stepper", f"cpu={min(os.sched_getaffinity(0))}", "first=100",
        "faults=5000")
    by_event = {name: [sample for sample in samples("run.pkd") if sample["event"] == name]
                for name in ("cpu-clock", "faults/period=10/")}
    assert leaves(by_event["cpu-clock"])["first"] > 10
    assert leaves(by_event["faults/period=10/"])["touch_pages"] in (500, 501)
    assert {sample["period"] for sample in by_event["faults/period=10/"]} == {10}


@pytest.mark.parametrize("method, has_main", [("dwarf", True), ("none", False)])
def test_call_graph(programs, method, has_main):
    run("pkrec", "--call-graph", method, "-d", "-o", "run.pkd", "--", programs / "stepper",
        "first=100")
    stacks = [functions(sample) for sample in samples("run.pkd") if functions(sample)[0] == "first"]
    assert Counter("main" in stack for stack in stacks) == {has_main: len(stacks)}
    assert len(stacks) > 10


def test_a_breakpoint_sees_each_write(programs):
    if not Path("/sys/bus/event_source/devices/breakpoint").exists():
        pytest.skip("this machine has no hardware breakpoints")
    address = re.search(r"(\w+) B watched", text("nm", programs / "stepper"))[1]
    done = run("pkrec", "-e", f"mem:0x{address}/8:w:u", "--", programs / "stepper", "writes=300")
    assert leaves(samples(stdin=done.stdout)) == {"write_watched": 300}


def test_a_tracepoint_carries_its_format(programs):
    need_tracepoints()
    mounts = Path("/proc/self/mounts").read_text()
    run("pkrec", "-e", "sched:sched_switch", "--filter", 'prev_comm == "napper"', "-o", "run.pkd",
        "--", programs / "stepper", "nap=1", "name=napper", "nap=1", "nap=1")
    lines = text("pkscript", "run.pkd").splitlines()
    assert len(lines) >= 2 and all("prev_comm=napper" in line for line in lines)
    assert Path("/proc/self/mounts").read_text() == mounts


def test_a_tracepoint_glob_and_its_counts(programs):
    need_tracepoints()
    run("pkrec", "-e", "syscalls:sys_e*_getppid", "-o", "run.pkd", "--", programs / "stepper",
        "getppid=1234")
    counts = {event["name"]: event["samples"] for event in as_json("pkinfo", "run.pkd")["events"]}
    assert counts["syscalls:sys_enter_getppid"] == counts["syscalls:sys_exit_getppid"] == 1234


def test_a_leader_samples_for_its_group(programs):
    run("pkrec", "-e", "{cpu-clock,faults}:S", "--no-inherit", "-o", "run.pkd", "--",
        programs / "stepper", f"cpu={min(os.sched_getaffinity(0))}", "faults=3000", "first=50")
    periods = {event["name"]: event["period"] for event in as_json("pkinfo", "run.pkd")["events"]}
    assert 3000 <= periods["faults"] < 4000 and periods["cpu-clock"] > 25_000_000


def test_frame_pointers():
    need_sampling()
    compile_workload("stepper.c", "stepper", "-O0", "-fno-omit-frame-pointer")
    run("pkrec", "--call-graph", "fp", "-o", "run.pkd", "--", "./stepper", "first=100")
    stacks = Counter(tuple(functions(sample)[:4]) for sample in samples("run.pkd"))
    assert stacks["first", "take_step", "run_steps", "main"] > 10
