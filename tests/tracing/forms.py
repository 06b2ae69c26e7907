"""The events of known_writes.c, in every form that an event can come in."""

import os

import pytest

from harness import compile_workload, perf_record, run
from live_recording import need_ftrace

EVENTS = ["syscalls:sys_enter_pwrite64", "syscalls:sys_exit_pwrite64", "raw_syscalls:sys_enter",
          "raw_syscalls:sys_exit", "sched:sched_switch"]
FORMS = ["traced.pkd", "text.pkd", "sampled.pkd", "kernel.txt", "perf.data", "script.txt"]
MOUNT = "mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing"


@pytest.fixture(scope="module", name="forms")
def forms_fixture(tmp_path_factory):
    need_ftrace()
    folder = tmp_path_factory.mktemp("forms")
    workload = compile_workload("known_writes.c", folder / "known_writes")

    def record(*command):
        return run("unshare", "-m", "sh", "-c", f'{MOUNT} && exec "$@"', "-", *command, cwd=folder,
                   env={**os.environ, "HOME": str(folder)}).stdout

    def each(option):
        return [word for event in EVENTS for word in (option, event)]

    traced = ["-e", "none", *each("--ftrace-event"), "--", workload]
    record("pkrec", "-o", "traced.pkd", *traced)
    record("pkrec", "-o", "text.pkd", "--ftrace-text", *traced)
    record("pkrec", "-o", "sampled.pkd", *each("-e"), "--", workload)
    record(*perf_record("-o", "perf.data", *each("-e"), workload))
    (folder / "kernel.txt").write_bytes(record("pktrace", "text.pkd"))
    (folder / "script.txt").write_bytes(record("perf", "script", "-i", "perf.data"))
    return folder
