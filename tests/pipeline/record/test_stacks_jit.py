"""Whole stacks through generated code that keeps no frame pointer."""

import os
import platform
from pathlib import Path

import pytest

from harness import compile_workload, need_sampling, perf_record, samples, text
from live_recording import functions

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the JIT emits x86-64 code")
PREFIXES = ["/usr", *filter(None, os.environ.get("PK_RUNTIMES", "").split(":"))]
PYTHONS = [path for path in (Path(prefix, "bin/python3") for prefix in PREFIXES) if path.exists()]
every_recorder = pytest.mark.parametrize("recorder", [
    "pkrec", pytest.param("perf", marks=pytest.mark.heavy)])

SCRIPT = """
import os, time
def inner():
    while time.process_time() < 0.4:
        for _ in range(100000): pass
def outer(): inner()
print(os.getpid())
outer()
"""


def stacks_of(recorder, *command):
    """Of a command that prints its pid; root first."""
    need_sampling()
    words = ["pkrec"] if recorder == "pkrec" else \
        perf_record("-e", "cpu-clock", "-F", "500", "-k", "mono", "--call-graph", "dwarf", "-N")
    pid = int(text(*words, "-o", "run.out", "--", *command))
    found = [[name or "" for name in reversed(functions(sample))] for sample in samples("run.out")]
    for name in (f"perf-{pid}.map", f"jit-{pid}.dump"):
        Path("/tmp", name).unlink(missing_ok=True)
    return found


@every_recorder
@pytest.mark.parametrize("mode, callers", [
    ("table", ["main", "framed"]),
    ("trampoline", ["main", "py::outer:a.py", "middle", "py::inner:a.py"])])
def test_generated_code_has_its_callers(recorder, mode, callers):
    compile_workload("names/jit_frames.c", "jit")
    stacks = [stack for stack in stacks_of(recorder, "./jit", mode) if stack[-1] == "spin"]
    assert len(stacks) > 50
    assert {(stack[0], *stack[-len(callers) - 1:-1]) for stack in stacks} == {("_start", *callers)}


def python_cases():
    """perf.data has Python's functions only through the trampolines, which came with 3.12."""
    for python in PYTHONS:
        minor = int(text(python, "-c", "import sys; print(sys.version_info.minor)"))
        for option, since in (("perf", 12), ("perf_jit", 13)):
            name = f"{python.parts[-3]}-{option}"
            if minor >= since or option == "perf":
                yield pytest.param(python, option, "pkrec", id=name)
            if minor >= since:
                yield pytest.param(python, option, "perf", id=f"{name}-data",
                                   marks=pytest.mark.heavy)


@pytest.mark.parametrize("python, option, recorder", list(python_cases()))
def test_python_shows_each_function_once(python, option, recorder):
    stacks = stacks_of(recorder, python, "-X", option, "-c", SCRIPT)
    plain = [[name.removeprefix("py::").split(":")[0] for name in stack] for stack in stacks]
    inside = [[name for name in stack if name in ("[truncated]", "<module>", "outer", "inner")]
              for stack in plain if "inner" in stack]
    assert len(inside) > 50
    assert inside.count(["<module>", "outer", "inner"]) >= 0.98 * len(inside)
