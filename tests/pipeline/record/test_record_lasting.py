"""A recorder that lasts keeps the files of what still runs, and lets go of the rest."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from harness import compile_workload, need_root, run, samples
from live_recording import (controlled, finished, functions, proceed,  # noqa: F401
                            programs_fixture, read_number, started, wait_until)


def install_library(version):
    """As a package manager does. The version is its function's own name."""
    compile_workload("stepper_library.c", "new.so", "-shared", "-fPIC",
                     f"-Dlibrary_work={version}", f"-Wl,--defsym,library_work={version}")
    os.rename("new.so", "libstep.so")


def held_by(process):
    count = 0
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            count += "churn" in os.readlink(link)
    return count


@pytest.mark.heavy
def test_an_upgraded_library_keeps_its_names_while_ended_programs_are_let_go(programs):
    need_root()
    install_library("v1")
    steps = programs / "stepper", "load=./libstep.so", "hello", "line", "library=100"
    with started(*steps) as old:
        read_number(old.stdout)
        with controlled("-a", "-F", 499, "-o", "run.pkd") as recorder:
            install_library("v2")
            # Too large to be copied, so that it is held under its name.
            compile_workload("stepper.c", "churn", f"-Wl,--build-id=0x{os.urandom(20).hex()}")
            os.truncate("churn", 9 << 20)
            with started("./churn", "hello", "line") as brief:
                read_number(brief.stdout)
                wait_until(lambda: held_by(recorder))
            os.unlink("churn")
            wait_until(lambda: not held_by(recorder))
            proceed(old)
            finished(old)
            new_pid = int(run(*steps, stdin=b"\n").stdout)
            recorder.send_signal(signal.SIGTERM)
            finished(recorder)
    for pid, version in ((old.pid, "v1"), (new_pid, "v2")):
        names = {name for sample in samples("--pid", pid, "run.pkd") for name in functions(sample)}
        assert names & {"v1", "v2"} == {version}
