"""What every test uses: running the commands, finding the corpus, building workloads."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PK_BUILD", ROOT / "build"))
WORKLOADS = ROOT / "tests" / "workloads"
CORPUS = Path(os.environ["PK_CORPUS"]) if os.environ.get("PK_CORPUS") else None
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


def run(*argv, status=0, stdin=None, timeout=120, **options):
    """Runs a command to its end. `stdin` is bytes, given through a pipe. None allows any status."""
    feed = {"stdin": subprocess.DEVNULL} if stdin is None else {"input": stdin}
    done = subprocess.run([str(word) for word in argv], capture_output=True, timeout=timeout,
                          **feed, **options)
    errors = done.stderr.decode(errors="replace")
    assert status in (None, done.returncode), f"{argv} exited {done.returncode}:\n{errors}"
    return done


def shell(pipeline, **options):
    """Runs a pipeline as a user would type it. Any stage's failure is its status."""
    return run("bash", "-o", "pipefail", "-c", pipeline, **options)


def text(*argv, **options):
    return run(*argv, **options).stdout.decode()


def as_json(*argv, **options):
    """The output of pkinfo or a table, parsed."""
    return json.loads(run(*argv, "--format", "json", **options).stdout)


def records(*argv, **options):
    """Every record that pkscript prints for these arguments."""
    output = run("pkscript", "--format", "jsonl", *argv, **options).stdout
    return [json.loads(line) for line in output.splitlines()]


def samples(*argv, **options):
    return [record for record in records(*argv, **options) if record["type"] == "sample"]


def corpus(name):
    """A file of the corpus of real recordings; skips the test without one."""
    if CORPUS is None:
        pytest.skip("PK_CORPUS does not name the corpus of real recordings")
    return CORPUS / name


def corpus_files(*patterns):
    """Parameters for a test of each matching file; one skipped case without the corpus."""
    if CORPUS is None:
        return [pytest.param(None, marks=pytest.mark.skip(reason="PK_CORPUS is not set"))]
    return [pytest.param(path, id=path.name)
            for pattern in patterns for path in sorted(CORPUS.glob(pattern))]


def compile_workload(source, output, *flags, compiler="gcc"):
    """Builds tests/workloads/SOURCE with -O2 -g and then `flags`."""
    run(compiler, "-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{ROOT}", WORKLOADS / source,
        *flags, "-o", output)
    return Path(output)


def tool(name):
    """A program built from tests/tools/NAME.c."""
    return BUILD / "tests" / "tools" / name


def make(*words, **options):
    """On the plain build, whatever the other tests run on: that is the one that ships."""
    plain = {key: value for key, value in os.environ.items()
             if key not in ("MAKEFLAGS", "MFLAGS", "BUILD", "SANITIZE", "CFLAGS")}
    return run("make", "-s", f"-j{os.cpu_count()}", "-C", ROOT, *words, env=plain, timeout=900,
               **options)


def is_sanitized():
    return b"san_init" in (BUILD / "bin" / "pkinfo").read_bytes()


def paranoid_level():
    return int(PARANOID.read_text())


def need_sampling():
    """Skips the test where the kernel lets this user sample nothing."""
    if not PARANOID.exists() or (os.geteuid() and paranoid_level() > 2):
        pytest.skip("perf_event_open is not allowed here")


def perf_record(*arguments):
    """The words that run `perf record`. Some kernels refuse an ordinary user's request for stacks
    unless it leaves out the kernel's part."""
    return ["perf", "record", "--no-bpf-event", *["--user-callchains"] * (os.geteuid() != 0),
            *arguments]


def need_root():
    if os.geteuid():
        pytest.skip("needs root")


def kernel_address(symbol):
    """0 where the kernel lacks the symbol, or hides its addresses."""
    with open("/proc/kallsyms") as listing:
        return next((int(line.split()[0], 16) for line in listing
                     if line.endswith(f" {symbol}\n")), 0)


def need_kernel_symbol(symbol):
    if not kernel_address(symbol):
        pytest.skip("the kernel hides its addresses")
