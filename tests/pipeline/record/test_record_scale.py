"""Many busy CPUs, which are simulated: real samples of one thread, repeated in made-up rings."""

import os
import re
import resource

import pytest

import many_cpus
from harness import as_json, compile_workload, run, text
from live_recording import programs_fixture, unprivileged  # noqa: F401


@pytest.fixture(scope="module", name="machine")
def machine_fixture(programs):
    many_cpus.build(programs)
    for path in programs.iterdir():
        path.chmod(0o755)
    return programs


def stacks_of(recording):
    """How many samples have each stack."""
    lines = text("pkexport", "--format", "folded", "--samples", stdin=recording).splitlines()
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


@pytest.mark.parametrize("frames, frame_bytes", [(20, 2800), (300, 16), (40, 2800), (1, 100000)])
def test_each_sample_of_each_cpu_has_its_true_stack(machine, frames, frame_bytes):
    kernel, recording, _ = many_cpus.record(machine, 8, frames, frame_bytes, kept=30, play_ms=400,
                                            burst_ms=10)
    assert kernel["copy_bytes"] >= 32768
    summary = as_json("pkinfo", "--check", stdin=recording)
    assert summary["samples"] + summary["lost"] == kernel["released"] > 0
    rows = as_json("pkreport", "--sort", "cpu", stdin=recording)["rows"]
    assert len([row for row in rows if row["samples"]]) == 8
    true = re.compile(rf";_start;.*;main;(descend;){{{frames}}}sort_numbers(;|$)")
    wrong = {stack: count for stack, count in stacks_of(recording).items()
             if not true.search(stack) and not re.search(r"\[(unsampled|truncated)\]", stack)}
    assert not wrong and any(map(true.search, stacks_of(recording)))


@pytest.mark.parametrize("cpus, ring_kib, copy_kib", [(4, 2048, 60), (64, 512, 32), (192, 512, 32),
                                                      (256, 256, 16)])
def test_an_ordinary_users_copies_fit_the_rings(machine, cpus, ring_kib, copy_kib):
    if resource.getpagesize() != 4096:
        pytest.skip("pages are not of 4 KiB")
    *wrapper, pkrec = unprivileged(machine)
    kernel, _, messages = many_cpus.record(machine, cpus, 3, 100, kept=3, play_ms=3,
                                           wrapper=wrapper, pkrec=pkrec)
    assert (kernel["ring_bytes"], kernel["copy_bytes"]) == (ring_kib << 10, copy_kib << 10)
    assert ("cut to 16 KiB" in messages) == (copy_kib == 16)
    assert not re.search(r"-m\b|ulimit|mlock", messages)


def test_the_largest_ring_that_a_refusal_names_is_not_refused_for_its_size(programs):
    pkrec = unprivileged(programs)
    refusal = run(*pkrec, "-m", "1G", "--", "true", status=125).stderr.decode()
    most_kib = int(re.search(r"give -m (\d+)K at most", refusal)[1])
    # Other recordings of this user may hold its allowance just now.
    assert b"at most" not in run(*pkrec, "-m", f"{most_kib}K", "--", "true", status=None).stderr
    assert b"at most" in run(*pkrec, "-m", f"{2 * most_kib}K", "--", "true", status=125).stderr


def test_a_soft_limit_on_locked_memory_binds_the_workload_alone(programs):
    limit, _, *pkrec = unprivileged(programs)
    plans = [text(limit, f"--memlock={soft}:8388608", *pkrec, "-F", "3000", "--dry-run")
             for soft in (0, 8388608)]
    assert plans[0] == plans[1]
    done = run(limit, "--memlock=65536:8388608", *pkrec, "-o", os.devnull, "--",
               "sh", "-c", "ulimit -l")
    assert done.stdout == b"64\n"


def test_long_chains_at_a_high_rate_do_not_outrun_a_small_ring():
    """These samples are real. They are four times as long as the usual one without a copy."""
    compile_workload("deep_chain.c", "deep", "-fno-omit-frame-pointer")
    done = run("pkrec", "--call-graph", "fp", "-F", 20000, "-m", "512K", "--", "./deep")
    summary = as_json("pkinfo", stdin=done.stdout)
    assert summary["lost"] < summary["samples"] / 10
