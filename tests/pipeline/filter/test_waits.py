"""Waits are stretches of time: their pieces, how --time cuts them, and the table of them.

The synthetic recording has thread 100 asleep in stall() from +1 s to +4 s, and thread 101 waiting
for a CPU in burn() from +4.25 s to +4.5 s. A sample of cpu-clock begins and ends it, 5 s apart.
"""

import itertools
import os
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path
from unittest.mock import ANY

import pytest

from harness import as_json, compile_workload, need_root, run, samples, text
from live_recording import programs_fixture, started, unprivileged  # noqa: F401
from synthetic import CONTINUED, RUNNABLE, Frame, Recording

MS, SECOND = 10**6, 10**9
START = SECOND
IN_PIECES = [("wait_piece_ns", str(SECOND))]


def kernel(*names):
    return [Frame(name, dso="[kernel.kallsyms]", kind=2) for name in names]


def libc(*names):
    return [Frame(name, dso="/lib/libc.so.6") for name in names]


ASLEEP = [*kernel("schedule", "do_nanosleep", "__x64_sys_clock_nanosleep"),
          *libc("clock_nanosleep", "sleep"), "stall", "main"]
PREEMPTED = [*kernel("schedule", "irqentry_exit"), "burn", "main"]


def stalled(path, pieces):
    """Without `pieces` it is as 0.1.0 wrote it. Each record has a chunk to itself."""
    recording = Recording(events=("cpu-clock", "off-cpu"), run_id=(1, 2),
                          facts=IN_PIECES if pieces else ())

    def add(stack, end_ms, length_ms, **options):
        recording.sample(stack, time_ns=START + end_ms * MS, period=length_ms * MS, **options)
        recording.flush()

    add(["main"], 0, 1)
    for end in (2000, 3000, 4000) if pieces else (4000,):
        add(ASLEEP, end, 1000 if pieces else 3000, event="off-cpu",
            flags=CONTINUED * (pieces and end > 2000))
    add(PREEMPTED, 4500, 250, event="off-cpu", tid=101, flags=RUNNABLE * pieces)
    add(["main"], 5000, 1)
    return recording.write(path)


@pytest.fixture(params=[True, False], ids=["pieces", "whole"])
def stall(request):
    return stalled("stall.pkd", request.param)


def table(*argv, command="pkreport", **options):
    return as_json(command, "--event", "off-cpu", *argv, **options)["rows"]


def waited(*argv, **options):
    """For each function, its count of waits and their milliseconds."""
    return {row["symbol"]: (row["samples"], row["self"] / MS) for row in table(*argv, **options)}


WINDOWS = {
    ",": {"stall": (1, 3000), "burn": (1, 250)},
    "+2.25,+2.75": {"stall": (1, 500)},
    "+2,+3": {"stall": (1, 1000)},
    "+0.5,+1.25": {"stall": (1, 250)},
    "+3.75,+4.3": {"stall": (1, 250), "burn": (1, 50)},
    "+4,+4.25": {},
    "+2.5,+2.5": {},
    "+1.1,+1.2 +1.4,+1.6 +1.9,+3.5": {"stall": (3, 1900)},
    "+2.5,+3.5 +1.5,+2.5 +3,+3.75": {"stall": (1, 2250)},
    "10%/4": {"stall": (1, 500)},
    "0%-30%,70%-100%": {"stall": (2, 1000), "burn": (1, 250)},
}


@pytest.mark.parametrize("window", WINDOWS)
def test_a_window_has_the_part_of_a_wait_inside_it(stall, window):
    expected = WINDOWS[window]
    assert waited("--time", window, stall) == expected
    filtered = run("pkfilter", "--time", window, stall).stdout
    run("pkinfo", "--check", stdin=filtered)
    assert waited(stdin=filtered) == expected
    assert samples(stdin=filtered) == samples("--time", window, stall)
    own, passed = as_json("pkinfo", "--time", window, stall), as_json("pkinfo", stdin=filtered)
    for field in ("samples", "events", "first_ns", "last_ns", "late"):
        assert own[field] == passed[field]


@pytest.mark.parametrize("windows", [[f"+{i * 700}ms,+{(i + 1) * 700}ms" for i in range(8)],
                                     [f"12.5%/{i + 1}" for i in range(8)]])
def test_adjacent_windows_add_up(stall, windows):
    assert sum(row["self"] for window in windows
               for row in table("--time", window, stall)) == 3250 * MS


def test_filters_commute(stall):
    filters = [("--time", "+1.5,+2.25 +2.5,+4.4"), ("--time", "+2,+3.5"), ("--tid", 100)]
    results = []
    for order in itertools.permutations(filters):
        data = stall.read_bytes()
        for options in order:
            data = run("pkfilter", *options, stdin=data).stdout
        assert waited(stdin=data) == {"stall": (2, 1250)}
        results.append([(wait["time_ns"], wait["period"]) for wait in samples(stdin=data)])
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize("windows, expected", [
    ([",+2.5", "+2.5,"], {"stall": (1, 3000), "burn": (1, 250)}),
    ([",+2.75", "+2.25,"], {"stall": (1, 3000), "burn": (1, 250)}),
    (["+2.1,+2.2", "+2.6,+2.7", "+1.5,+3.5"], {"stall": (ANY, 2000)}),
    (["+1.5,+2.25", "+2.5,+3"], {"stall": (2, 1250)})])
def test_merged_parts_have_each_instant_once(stall, windows, expected):
    parts = [f"part{number}.pkd" for number in range(len(windows))]
    for part, window in zip(parts, windows):
        run("pkfilter", "--time", window, stall, "-o", part)
    assert waited(stdin=run("pkmerge", *parts).stdout) == expected


def test_merged_parts_stay_filtered_while_they_lack_some_of_a_wait(stall):
    run("pkfilter", "--time", ",+2.4", stall, "-o", "first.pkd")
    for start, is_filtered in (("+2.4", False), ("+2.6", True)):
        run("pkfilter", "--time", f"{start},", stall, "-o", "second.pkd")
        merged = run("pkmerge", "first.pkd", "second.pkd").stdout
        assert bool(as_json("pkinfo", stdin=merged)["filters"]) == is_filtered


def test_shares_count_from_the_start_of_the_first_wait(stall):
    alone = run("pkfilter", "--event", "off-cpu", "--tid", 100, stall).stdout
    info = as_json("pkinfo", stdin=alone)
    assert (info["first_ns"], info["last_ns"]) == (START + SECOND, START + 4 * SECOND)
    assert waited("--time", "10%/1", stdin=alone) == {"stall": (1, 300)}


def test_chunks_more_than_a_piece_past_the_window_are_not_read():
    """Damage shows whether a chunk was read."""
    for pieces, status in ((True, 0), (False, 3)):
        recording = Recording(events=("off-cpu",), facts=IN_PIECES if pieces else ())
        for count in (1, 200):
            for i in range(count):
                recording.sample(ASLEEP, time_ns=recording.time_ns + 1500 * MS + i, period=SECOND)
            recording.flush()
        data = bytearray(recording.bytes())
        data[data.rindex(bytes.fromhex("5b2a4d18")) - 2] ^= 0xff
        Path("damaged.pkd").write_bytes(data)
        run("pkreport", "--time", "+1,+1.25", "damaged.pkd", status=status)


def test_exports_and_diffs_are_cut_too(stall):
    window = ("--event", "off-cpu", "--time", "+1.5,+3.25")
    folded = text("pkexport", "--format", "folded", *window, stall)
    assert folded.split()[1:] == [str(1750 * MS)]
    assert "1.75 s" in text("pkflame", "--format", "svg", *window, stall)
    rows = table("--time", "+1,+2:+1.5,+3.25", stall, stall, command="pkdiff")
    assert [(row["wait"], row["base"], row["new"]) for row in rows if row["symbol"] == "stall"] \
        == [("sleep", 1000 * MS, 1750 * MS)]


# ---- The table ----

def site(stack, **options):
    recording = Recording(events=("off-cpu",), facts=IN_PIECES)
    recording.sample(stack, comm="worker", **options)
    [row] = table(stdin=recording.bytes())
    return row["wait"], row["symbol"]


FUTEX = kernel("schedule", "futex_wait", "__x64_sys_futex")
NO_STACK = [Frame("[no stack]", dso="[no stack]", start=0, size=0, kind=6)]


@pytest.mark.parametrize("stack, flags, expected", [
    (ASLEEP, 0, ("sleep", "stall")),
    (ASLEEP, RUNNABLE, ("[waiting for a CPU]", "stall")),
    ([*FUTEX, *libc("__lll_lock_wait", "pthread_mutex_lock"),
      Frame("push", file="queue.cc", line=9,
            inlined=(("__gthread_mutex_lock", "gthr.h", 1), ("std::mutex::lock", "mutex", 1)))],
     0, ("std::mutex::lock", "push")),
    ([*FUTEX, *libc("syscall"), "park", "main"], 0, ("futex", "park")),
    ([*FUTEX, "runtime.futex", "runtime.mstart"], 0, ("futex", "runtime.futex")),
    ([*kernel("schedule"), "clock_nanosleep", "__nanosleep", "usleep", "linked_statically"], 0,
     ("usleep", "linked_statically")),
    ([*kernel("schedule", "io_schedule", "filemap_fault", "exc_page_fault"), *libc("memcpy"),
      "load"], 0, ("[page fault]", "load")),
    (kernel("schedule", "worker_thread", "kthread"), 0, ("[sleeping]", "worker_thread")),
    (NO_STACK, 0, ("[sleeping]", "[no stack] worker")),
    (NO_STACK, RUNNABLE, ("[waiting for a CPU]", "[no stack] worker"))])
def test_a_row_is_the_call_and_the_function_that_made_it(stack, flags, expected):
    assert site(stack, flags=flags) == expected


def test_only_the_table_of_waits_has_their_column(stall):
    assert [row["wait"] for row in table(stall)] == ["sleep", "[waiting for a CPU]"]
    on_cpu, off_cpu = text("pkreport", stall).split("# off-cpu")
    assert "Wait" not in on_cpu and "Wait" in off_cpu
    assert [row["symbol"] for row in table("--sort", "symbol", stall)] == ["schedule"]
    assert [(row["tid"], row["wait"]) for row in table("--sort", "tid,wait", stall)] == [
        (100, "sleep"), (101, "[waiting for a CPU]")]
    totals = {row["symbol"]: row["total_samples"] for row in table("--children", stall)}
    assert (totals["main"], totals["do_nanosleep"]) == (2, 1)


# ---- Live ----

@pytest.fixture(scope="module")
def program(programs):
    path = compile_workload("waits.c", programs / "waits")
    path.chmod(0o755)
    return path


def pieces_of(*argv, **options):
    return samples("--event", "off-cpu", *argv, **options)


def test_a_long_wait_is_one_wait_in_pieces(program):
    began, ended = map(int, run("pkrec", "--off-cpu", "-o", "run.pkd", "--", program, "stall",
                                2500).stdout.split())
    [recorded] = as_json("pkinfo", "run.pkd")["runs"]
    assert {"key": "wait_piece_ns", "value": str(SECOND)} in recorded["facts"]
    inside = f"{began + 300 * MS}ns,{began + 2400 * MS}ns"
    pieces = pieces_of("--time", inside, "run.pkd")
    assert [piece.get("continued", False) for piece in pieces[:3]] == [False, True, True]
    assert max(piece["period"] for piece in pieces_of("run.pkd")) <= SECOND
    assert list(waited("--time", inside, "run.pkd").values()) == [(1, 2100)]
    whole = sum(piece["period"] for piece in pieces_of("--time", f"{began}ns,{ended}ns", "run.pkd"))
    assert 2490 * MS < whole <= ended - began


def test_a_killed_recorder_leaves_the_wait_so_far(program):
    """It waits for the output, as a busy machine can hold a recorder up for any time."""
    with subprocess.Popen(["pkrec", "--off-cpu", "-o", "run.pkd", "--", program, "stall", "60000"],
                          stdout=subprocess.PIPE, start_new_session=True) as recorder:
        began = int(recorder.stdout.readline())
        behind = []
        while time.monotonic_ns() < began + 3 * SECOND or len(behind) < 3:
            time.sleep(0.1)
            now = time.monotonic_ns()
            behind.append(now - max([began, *(piece["time_ns"] for piece in pieces_of(
                "run.pkd", status=None))]))
        os.killpg(recorder.pid, signal.SIGKILL)
    assert sorted(behind)[len(behind) // 2] < SECOND
    assert sum(row["self"] for row in table("run.pkd", status=3)) > 1500 * MS


def test_idle_threads_cost_few_bytes(program):
    data = run("pkrec", "--off-cpu", "-e", "none", "--", program, "idle", 1000).stdout
    start = as_json("pkinfo", stdin=data)["last_ns"] - 1500 * MS
    window = f"{start}ns,{start + SECOND}ns"
    assert sum(row["self"] for row in table("--time", window, stdin=data)) >= 990 * SECOND
    assert len(data) < 200_000


def test_a_thread_that_is_not_followed_has_no_waits(program):
    data = run("pkrec", "--off-cpu", "--no-inherit", "--", program, "mixed").stdout
    assert {piece["comm"] for piece in pieces_of(stdin=data)} == {"waits"}
    assert len({piece["tid"] for piece in pieces_of(stdin=data)}) == 1


def by_site(data):
    sums = Counter()
    for row in table("--no-inline", stdin=data):
        sums[row["wait"].split("@")[0].strip("_"), row["symbol"]] += row["self"] / MS
    return sums


def check_sleepers(sums):
    assert sums["usleep", "stall"] > 1000
    assert sum(ms for (call, function), ms in sums.items()
               if function == "take_lock" and "mutex_lock" in call) > 1000
    assert sum(ms for (call, function), ms in sums.items()
               if function == "read_pipe" and "read" in call) > 1000


def test_the_table_tells_real_waits_apart(program):
    need_root()
    sums = by_site(run("pkrec", "--off-cpu", "--", program, "mixed").stdout)
    check_sleepers(sums)
    assert sums["[waiting for a CPU]", "spin"] > 1000


def test_an_ordinary_users_long_waits_have_stacks(programs, program):
    sums = by_site(run(*unprivileged(programs), "--off-cpu", "--", program, "mixed").stdout)
    check_sleepers(sums)
    assert sums["[waiting for a CPU]", "[no stack] spinner"] > 1000


def test_a_wait_from_before_an_attach_has_its_stack(program):
    need_root()
    with started(program, "stall", 60000) as workload:
        workload.stdout.readline()
        data = run("pkrec", "--off-cpu", "--pid", workload.pid, "--duration", 1500).stdout
    assert by_site(data)["usleep", "stall"] > 900


@pytest.mark.parametrize("selection, expected", [
    ("--symbol stall", {"stall"}), ("--symbol burn", {"burn"}), ("--symbol sleep", {"stall"}),
    ("--symbol schedule", {"stall", "burn"}), ("--dso libc.so.6", {"stall"}),
    ("--dso app --symbol burn", {"burn"}), ("--symbol main", set())])
def test_what_the_table_shows_of_a_wait_selects_it(stall, selection, expected):
    whole = waited(stall)
    rows = {function: whole[function] for function in expected}
    assert waited(*selection.split(), stall) == rows
    assert waited(stdin=run("pkfilter", *selection.split(), stall).stdout) == rows


def test_a_sample_with_the_stack_of_a_wait_is_selected_by_its_own_address():
    recording = Recording(events=("cpu-clock", "off-cpu"))
    recording.sample(ASLEEP)
    recording.sample(ASLEEP, event="off-cpu")
    found = samples("--symbol", "stall", recording.write("run.pkd"))
    assert [sample["event"] for sample in found] == ["off-cpu"]
