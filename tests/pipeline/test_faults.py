"""Each command is run once for each place where it allocates, maps, writes or starts a thread, and
that one call fails. It must give the right answer or a message, and leave no file behind."""

import os
import shutil
from pathlib import Path

import pytest

from fuzz.seeds import perf, texts, trace_dat
from harness import ROOT, compile_workload, need_sampling, records, run, text
from perf_data import CALLCHAIN, CONTEXT_USER, REGS_USER, STACK_USER, USUAL, Event, PerfData
from seeded import seeded

pytestmark = pytest.mark.unsanitized

LINES = [
    *(f"pkread {name}" for name in [
        "perf.data", "pipe.data", "perf-z.data", "trace.dat", "ftrace.txt", "graph.txt",
        "script.txt", "folded.txt", "run.pkd.zst", "run.pkd.gz", "run.pkd.xz", "program.data",
        "stacks.data"]),
    "pkfilter --cpu 0 --time 10%-90% run.pkd", "pkfilter --comm beta run.pkd",
    "pkmerge run.pkd samples.pkd", "pksym --strip run.pkd", "pksym --code program.data",
    "pkreplay --speed max run.pkd", "pkinfo --check --verbose run.pkd",
    "pkinfo --format json run.pkd", "pkscript run.pkd", "pkscript --format jsonl run.pkd",
    "pkreport --sort comm,symbol,srcline run.pkd", "pkreport --tree --format json run.pkd",
    "pkreport --children perf.data", "pkdiff run.pkd samples.pkd",
    "pkdiff -c cycles branches.pkd branches.pkd", "pkblocks branches.pkd",
    "pkblocks --branches branches.pkd", "pkannotate main program.data", "pktrace trace.dat",
    "pklatency --sort comm graph.txt", "pklatency --worst 2 graph.txt",
    "pktrace --profile graph.txt", "pkflame run.pkd", "pkflame --format svg --diff run.pkd run.pkd",
    *(f"pkexport --format {name} run.pkd" for name in [
        "folded", "pprof", "firefox", "perfetto", "perf", "csv"]),
    *(f"pkexport --format {name} branches.pkd" for name in ["autofdo", "bolt"]),
]


def sampled_in(program, with_stacks=False):
    """A sample in each function of a program that has debug data."""
    data = PerfData(Event(sample_type=USUAL | CALLCHAIN | REGS_USER | STACK_USER,
                          user_registers=7 << 6) if with_stacks
                    else Event(sample_type=USUAL | CALLCHAIN))
    if with_stacks:
        data.text_feature(6, "x86_64")
    data.build_id(str(program), bytes(range(20)))
    data.mmap(10, 0, 1 << 20, str(program), time=1)
    for line in text("nm", "--defined-only", program).splitlines():
        address, kind, _ = line.split()
        if kind in "tT" and with_stacks:
            data.sample(int(address, 16), time=2, registers=[0, 0x7000, int(address, 16)],
                        stack=data.words([int(address, 16) + 1] * 4))
        elif kind in "tT":
            data.sample(int(address, 16), time=2, chain=[CONTEXT_USER, int(address, 16)])
    return data.as_file()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    program = compile_workload("two_loops.c", folder / "program",
                               f"-Wl,--build-id=0x{bytes(range(20)).hex()}")
    recording = seeded(1)[0]
    for name, content in {
            "run.pkd": recording, "perf.data": perf.stacks().as_file(),
            "pipe.data": perf.every_field().as_pipe(), "perf-z.data": perf.compressed().as_file(),
            "trace.dat": trace_dat.Machine().version_7(["sched_switch", "numbers", "bprint"]),
            "ftrace.txt": texts.EVENTS.encode(), "graph.txt": texts.GRAPH.encode(),
            "script.txt": texts.SCRIPT.encode(), "folded.txt": texts.FOLDED.encode(),
            "run.pkd.zst": run("zstd", stdin=recording).stdout,
            "run.pkd.gz": run("gzip", stdin=recording).stdout,
            "run.pkd.xz": run("xz", "-0", stdin=recording).stdout,
            "program.data": sampled_in(program),
            "stacks.data": sampled_in(program, with_stacks=True)}.items():
        (folder / name).write_bytes(content)
    for name in "samples.pkd", "branches.pkd":
        shutil.copy(ROOT / "tests/releases/0.1.0" / name, folder)
    return folder


class Injector:
    def __init__(self, library):
        self.library = library
        self.tried = set()

    def run(self, argv, folder, **orders):
        """Returns the process and what it wrote, if anything."""
        output = Path("output").absolute()
        done = run(argv[0], "-o", output, *argv[1:], status=None, timeout=60, cwd=folder,
                   env={**os.environ, "LD_PRELOAD": self.library, "MALLOC_PERTURB_": "165",
                        **orders})
        written = output.read_bytes() if output.exists() else None
        output.unlink(missing_ok=True)
        assert set(os.listdir()) <= {"sites"}
        return done, written

    def each_fault(self, argv, folder):
        """Yields each run with a fault, but for the sites of an earlier line of this command."""
        done, _ = self.run(argv, folder, FAULT_LIST=str(Path("sites").absolute()))
        assert done.returncode == 0, done.stderr
        for site in dict.fromkeys(Path("sites").read_text().splitlines()):
            if (argv[0], site) not in self.tried:
                self.tried.add((argv[0], site))
                yield site, *self.run(argv, folder, FAULT_SITE=site.split()[1])


@pytest.fixture(scope="module")
def injector(tmp_path_factory):
    library = tmp_path_factory.mktemp("injector") / "faults.so"
    return Injector(str(compile_workload("inject_faults.c", library, "-shared", "-fPIC")))


def names_the_cause(done):
    return any(cause in done.stderr for cause in [
        b"out of memory", b"Cannot allocate memory", b"No space left", b"temporarily unavailable"])


def is_same(written, expected):
    """Without a thread for them, a recording has its details in other chunks."""
    return written == expected or (expected[8:11] == b"pkd"
                                   and records(stdin=written) == records(stdin=expected))


@pytest.mark.parametrize("line", LINES)
def test_a_fault_gives_the_right_answer_or_a_message(line, injector, inputs):
    _, expected = injector.run(line.split(), inputs)
    wrong, refusals = [], 0
    for site, done, written in injector.each_fault(line.split(), inputs):
        refused = done.returncode == 1 and names_the_cause(done)
        refusals += refused
        right = written is not None and is_same(written, expected)
        if not (right and done.returncode == 0 or refused and (right or written is None)):
            wrong.append((site, done.returncode, done.stderr))
    assert not wrong, "\n".join(map(str, wrong))
    assert refusals


def test_the_recorder_fails_with_a_message_or_writes_a_whole_recording(injector, inputs):
    need_sampling()
    wrong, refusals = [], 0
    for site, done, written in injector.each_fault(["pkrec", "--", "true"], inputs):
        refused = done.returncode == 125 and names_the_cause(done)
        refusals += refused
        if not refused and (done.returncode or run(
                "pkinfo", "--check", stdin=written, status=None).returncode):
            wrong.append((site, done.returncode, done.stderr))
    assert not wrong, "\n".join(map(str, wrong))
    assert refusals
