"""What the tests of pkrec share: a scriptable workload, and a recorder to shake hands with."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, compile_workload, need_root, need_sampling, run

PATIENCE_S = 60
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
MS = 1_000_000


@pytest.fixture(scope="module", name="programs")
def programs_fixture():
    """A folder that anyone may read, with stepper, libstep.so and a copy of pkrec."""
    need_sampling()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compile_workload("stepper.c", folder / "stepper", "-no-pie", "-Wl,-z,now")
        compile_workload("stepper_library.c", folder / "libstep.so", "-shared", "-fPIC")
        shutil.copy(BUILD / "bin" / "pkrec", folder)
        for path in (folder, *folder.iterdir()):
            path.chmod(0o755)
        yield folder


def unprivileged(programs):
    """The words that run pkrec as an ordinary user under the usual limits."""
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2":
        pytest.skip("kernel.perf_event_paranoid is not 2")
    return ["prlimit", "--memlock=8388608", *([] if os.geteuid() else AS_NOBODY),
            programs / "pkrec"]


def need_mount_namespace():
    need_root()
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("cannot make a mount namespace")


def need_tracepoints():
    need_mount_namespace()
    if run("unshare", "-m", "sh", "-c", "mount -t tracefs none /mnt && ls /mnt/events/syscalls",
           status=None).returncode:
        pytest.skip("needs tracefs with system call events")


def need_ftrace():
    need_tracepoints()
    if os.stat("/proc/self/ns/pid").st_ino != 0xeffffffc:
        pytest.skip("ftrace needs the host's PID namespace")


def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    return cpus[:2]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def functions(sample):
    return [frame["symbol"] for frame in sample["stack"]]


def leaves(samples):
    """How many samples each function has of its own."""
    return Counter(functions(sample)[0] for sample in samples)


def period_under(samples, function):
    return sum(sample["period"] for sample in samples if function in functions(sample))


@contextlib.contextmanager
def started(*argv, **options):
    """A process in a group of its own, of which nothing is left afterwards."""
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([str(word) for word in argv], bufsize=0, start_new_session=True,
                          **{**streams, **options}) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def read_number(stream):
    """What stepper's `hello` or `time` printed."""
    assert select.select([stream], [], [], PATIENCE_S)[0], "gave up waiting"
    return int(stream.readline())


def proceed(process):
    """Lets stepper past a `line`."""
    process.stdin.write(b"\n")


def finished(process, status=0):
    assert process.wait(PATIENCE_S) == status, process.stderr.read().decode()


@contextlib.contextmanager
def controlled(*arguments, pkrec=("pkrec",), **options):
    """A pkrec that has started to record. Its `tell` sends a command and awaits the answer."""
    command_read, command_write = os.pipe()
    ack_read, ack_write = os.pipe()
    with open(command_write, "wb", 0) as commands, open(ack_read, "rb", 0) as acks, \
            started(*pkrec, "--control", f"fd:{command_read},{ack_write}", *arguments,
                    pass_fds=(command_read, ack_write), **options) as recorder:
        os.close(command_read)
        os.close(ack_write)

        def tell(command):
            commands.write(command.encode() + b"\n")
            assert select.select([acks], [], [], PATIENCE_S)[0], "gave up waiting"
            assert acks.read(5) == b"ack\n\0", recorder.stderr.read().decode()

        recorder.tell = tell
        tell("ping")
        yield recorder
