"""pkrec on a made-up machine whose CPUs are all busy. workloads/many_cpus.c plays its kernel."""

import json
import os
from pathlib import Path

import pytest

from harness import compile_workload, run
from live_recording import started


def build(folder):
    compile_workload("many_cpus.c", Path(folder) / "many_cpus.so", "-shared", "-fPIC")
    compile_workload("wide_stacks.c", Path(folder) / "wide_stacks")


def record(folder, cpus, frames, frame_bytes, *, kept, play_ms, burst_ms=1, wrapper=(),
           pkrec="pkrec", options=()):
    """Returns what the kernel says, the recording, and pkrec's messages. Each copy is filled."""
    real = [cpu for cpu in sorted(os.sched_getaffinity(0)) if cpu < cpus][:2]
    if not real:
        pytest.skip("needs one of the first CPUs")
    folder = Path(folder).resolve()
    wrapper = ["taskset", "-c", ",".join(map(str, real)), *wrapper]
    with started(*wrapper, folder / "wide_stacks", frames, frame_bytes,
                 env={**os.environ, "FILLING": "x" * 65536}) as workload:
        assert workload.stdout.readline()
        done = run(*wrapper, "env", f"LD_PRELOAD={folder}/many_cpus.so",
                   f"MANY_CPUS={cpus} {kept} {play_ms} {burst_ms}",
                   f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0",
                   pkrec, *options, "--pid", workload.pid, timeout=60)
    lines = done.stderr.decode().splitlines()
    kernel, = (json.loads(line) for line in lines if line.startswith("{"))
    return kernel, done.stdout, "\n".join(line for line in lines if not line.startswith("{"))
