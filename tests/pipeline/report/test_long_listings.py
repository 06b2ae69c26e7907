"""Long batches are printed on every core. One thread gives the truth."""

import random
from pathlib import Path

import pytest

from fuzz.seeds import trace_dat
from harness import run
from synthetic import Frame, Recording


def printed(*command):
    run("env", "PK_THREADS=3", *command, "-o", "all.txt")
    run("env", "PK_THREADS=1", *command, "-o", "one.txt")
    assert Path("all.txt").read_bytes() == Path("one.txt").read_bytes()
    return Path("all.txt").read_text()


@pytest.fixture(name="long_recording", scope="module")
def long_recording_fixture(tmp_path_factory):
    """Synthetic. Ids change meaning between its segments and runs, and some text is very long."""
    chance, recording = random.Random(1), Recording()
    for part, (count, name) in enumerate([(9001, "a"), (10, "b"), (6000, "c" * 900), (5000, "d")]):
        if part == 3:
            recording.run(events=("a-longer-name", "cycles"))
        for row in range(count):
            stack = [Frame(f"{name}{chance.randrange(50)}") for _ in range(chance.randint(1, 3))]
            recording.sample(stack, period=row + 1, comm=f"t{part}", cpu=row % 3,
                             branches=[(stack[0], stack[-1], row % 7)] * (row % 3))
            if row % 1000 == 0:
                recording.sideband("switch")
        recording.end_segment()
    path = tmp_path_factory.mktemp("long") / "run.pkd"
    recording.write(path)
    return path


@pytest.mark.parametrize("options", [
    "", "--format csv", "--format jsonl", "--deltatime", "--reltime",
    "--show-switch-events --header"])
def test_pkscript(long_recording, options):
    assert printed("pkscript", *options.split(), long_recording).count("\n") > 20011


def test_every_sample_comes_once_and_in_order(long_recording):
    periods = printed("pkscript", "-F", "period", long_recording).split()
    assert periods == [str(row + 1) for count in (9001, 10, 6000, 5000) for row in range(count)]


@pytest.mark.parametrize("command", ["pktrace", "pkscript"])
def test_trace_events(command):
    trace = trace_dat.Machine().version_6(["sched_switch", "numbers"], pages=3000)
    Path("trace.dat").write_bytes(trace)
    run("pkread", "trace.dat", "-o", "run.pkd")
    assert printed(command, "run.pkd").count("sched_switch: ") == 2 * 2 * 3000  # buffers, CPUs
