"""The stacks of threads that are blocked already when pkrec attaches."""

import os
from pathlib import Path

import pytest

from harness import compile_workload, run, samples, text
from live_recording import (AS_NOBODY, functions, need_tracepoints, programs_fixture,  # noqa: F401
                            read_number, started, unprivileged, wait_until)

OWN = {"[truncated]", "[no stack]", "main", "worker", "plain", "dynamic", "indirect"}


def all_sleep(pid):
    return all(") S " in stat.read_text() for stat in Path(f"/proc/{pid}/task").glob("*/stat"))


@pytest.mark.parametrize("as_root, option, flag", [
    (True, "--off-cpu", "-O2"), (True, "--sched", "-fno-omit-frame-pointer"),
    (False, "--off-cpu", "-O0"), (False, "--sched", "-O2")])
def test_each_has_its_whole_stack_however_brief_the_recording(programs, as_root, option, flag):
    if as_root:
        need_tracepoints()
    program = compile_workload("blocked_threads.c", programs / f"blocked{as_root}{flag}", flag)
    program.chmod(0o755)
    with started(*AS_NOBODY * (not as_root and not os.geteuid()), program) as process:
        pid = read_number(process.stdout)
        wait_until(lambda: all_sleep(pid))
        done = run(*(["pkrec"] if as_root else unprivileged(programs)), option, "-p", pid,
                   "-o", "-", "--", "sleep", "0.02", cwd="/")
    stacks = {tuple(name for name in functions(sample) if name in OWN)
              for sample in samples("--event", "off-cpu", "-", stdin=done.stdout)}
    assert stacks == {("plain", "main"), ("plain", "worker"), ("dynamic", "worker"), ("indirect",)}
    waits = text("pklatency", "--kind", "wait", "--worst", 20, "--partial", "-", stdin=done.stdout)
    assert all(name in waits for name in ("plain", "dynamic", "indirect"))
