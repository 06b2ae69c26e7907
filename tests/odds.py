"""Live software branch records of workloads/branches/odds.c, whose truth is known."""

import platform
from pathlib import Path

import pytest

from harness import WORKLOADS, compile_workload, need_sampling, run

SOURCE = WORKLOADS / "branches/odds.c"
ROUNDS = 1_500_000
TRIPS = 7


def record_odds(folder, *flags, compiler="gcc"):
    """Returns the program and its recording."""
    if platform.machine() != "x86_64":
        pytest.skip("software takes branch records only on x86-64")
    need_sampling()
    program = compile_workload(SOURCE, Path(folder) / "odds", *flags, compiler=compiler)
    recording = Path(folder) / "odds.pkd"
    run("pkrec", "-b", "--branch-source", "software", "--branch-rate", "1000000", "-e", "cpu-clock",
        "-o", recording, "--", program, str(ROUNDS))
    return program, recording
