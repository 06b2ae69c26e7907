"""perf.data of rarer options and kernels, and of programs that are not at their paths."""

import os
import struct
import subprocess
import time
from pathlib import Path

import pytest

import perf_data as perf
from harness import as_json, compile_workload, need_root, need_sampling, records, run, samples, text
from perf_data import Event, PerfData

MS = 10**6
START = 10**12
DUMMY_TIME = 2**64 - 2**32


def addresses(sample):
    return [frame["symbol"] or int(frame["address"], 16) - 0x400000 for frame in sample["stack"]]


# ---- perf record --off-cpu: synthetic, in the layouts of perf's bpf_off_cpu.c ----

class OffCpu(PerfData):
    def __init__(self, new, **options):
        fields = perf.USUAL | perf.IDENTIFIER
        super().__init__(Event(sample_type=fields, ids=(1,)),
                         Event(config=10, period=1, ids=(2,), flags=(perf.SAMPLE_ID_ALL,),
                               sample_type=fields | (perf.RAW if new else perf.CALLCHAIN)),
                         **options)
        self.new = new
        self.name_event(1, "offcpu-time")
        self.comm(77, "app", time=START)
        self.fork(77, 77, tid=70, time=START)
        self.mmap(77, 0x400000, 0x1000, "/x/app", time=START)
        self.sample(0x400010, pid=77, time=START + MS)
        self.sample(0x400010, pid=77, time=START + 900 * MS)
        self.end_round()

    def payload(self, ids, length, stack):
        return self.pack("ii", *ids) + self.words(
            [length, len(stack) + 1, perf.CONTEXT_USER, *stack, 0])

    def total(self, length, stack, tid=77):
        when = DUMMY_TIME + len(self.records)
        if self.new:
            self.sample(0, event=1, pid=0, period=0, time=when,
                        raw=self.payload((77, tid), length, stack))
        else:
            self.sample(stack[0] if stack else 0, event=1, pid=77, tid=tid, period=length,
                        time=when, chain=[perf.CONTEXT_USER, *stack])

    def waits(self):
        return samples("--event", "offcpu-time", stdin=self.as_pipe())


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("new", [False, True])
def test_off_cpu_totals_have_their_lengths_and_no_times(new, big_endian):
    data = OffCpu(new, big_endian=big_endian)
    data.total(300 * MS, [0x400020, 0x400030])
    data.total(100 * MS, [0x400040], tid=70)
    data.total(5 * MS, [])
    assert [(wait["comm"], wait["pid"], wait["tid"], wait["period"], wait["time_ns"], wait["cpu"],
             addresses(wait)) for wait in data.waits()] == [
        ("app", 77, 77, 300 * MS, None, None, [0x20, 0x30]),
        ("app", 77, 70, 100 * MS, None, None, [0x40]),
        ("app", 77, 77, 5 * MS, None, None, ["[no stack]"])]
    info = as_json("pkinfo", stdin=data.as_pipe())
    assert (info["first_ns"], info["last_ns"]) == (START + MS, START + 900 * MS)
    assert not info["undecoded"]


@pytest.mark.parametrize("ids", [(77, 70), (70, 77)], ids=["pid first", "tid first"])
def test_a_single_off_cpu_wait_ends_at_its_time(ids):
    data = OffCpu(new=True)
    data.sample(0xffffffff81000000, event=1, pid=0, period=1, mode=perf.KERNEL,
                time=START + 950 * MS, raw=data.payload(ids, 600 * MS, [0x400020, 0x400030]))
    wait, = data.waits()
    assert (wait["pid"], wait["tid"], wait["time_ns"], wait["period"], addresses(wait)) == (
        77, 70, START + 950 * MS, 600 * MS, [0x20, 0x30])


@pytest.mark.parametrize("new", [False, True])
def test_an_off_cpu_stack_that_fills_perfs_32_frames_is_marked(new):
    data = OffCpu(new)
    data.total(MS, [0x400020] * 31)
    data.total(MS, [0x400020] * 32)
    assert [addresses(wait)[-1] for wait in data.waits()] == [0x20, "[truncated]"]


def test_off_cpu_totals_name_threads_that_ended_long_before():
    data = OffCpu(new=False)
    for tid in [70, *range(100, 3000)]:
        data.exit(77, tid=tid, time=START + 901 * MS)
    data.total(MS, [0x400020], tid=70)
    assert [wait["comm"] for wait in data.waits()] == ["app"]


def test_a_window_cuts_a_single_off_cpu_wait():
    data = OffCpu(new=True)
    data.sample(0, event=1, time=START + 950 * MS, raw=data.payload((77, 77), 600 * MS, [0x400020]))
    wait, = samples("--event", "offcpu-time", "--time", "1000.4,1000.5", stdin=data.as_pipe())
    assert wait["period"] == 100 * MS


@pytest.mark.parametrize("command", ["pkreport", "pkfilter"])
def test_a_window_says_that_it_leaves_out_off_cpu_totals(command):
    data = OffCpu(new=False)
    data.total(300 * MS, [0x400020])
    assert b"have no time" in run(command, "--time", "0%-100%", stdin=data.as_pipe()).stderr
    assert b"have no time" not in run(command, stdin=data.as_pipe()).stderr


def test_an_off_cpu_payload_shorter_than_its_stack_is_damage():
    data = OffCpu(new=True)
    data.sample(0, event=1, time=DUMMY_TIME, raw=data.words([77, MS, 9, perf.CONTEXT_USER]))
    assert b"malformed" in run("pkscript", stdin=data.as_pipe(), status=3).stderr


# ---- Deferred call chains: synthetic ----

@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("rounds_later", [0, 5])
def test_deferred_chains_join_their_samples(rounds_later, big_endian):
    data = PerfData(Event(sample_type=perf.USUAL | perf.CALLCHAIN,
                          flags=(perf.MMAP, perf.SAMPLE_ID_ALL, perf.DEFER_CALLCHAIN)),
                    big_endian=big_endian)
    for cookie in range(1, 40):
        now = START + cookie * 100 * MS
        data.sample(0x400f00, time=now, mode=perf.KERNEL,
                    chain=[perf.CONTEXT_KERNEL, 0x400f00, perf.CONTEXT_DEFERRED, cookie])
        data.sample(0x400001, time=now + 1, chain=[perf.CONTEXT_DEFERRED, cookie])
        done = cookie - rounds_later
        data.stamped(22, data.words([done % 2**64, 2, 0x400001, 0x400100 + done]), time=now + 2)
        data.end_round()
    expected = [[*kernel, 1, 0x100 + cookie] if cookie < 40 - rounds_later
                else [*(kernel or [1]), "[truncated]"]
                for cookie in range(1, 40) for kernel in ([0xf00], [])]
    assert list(map(addresses, samples(data.write()))) == expected
    assert not as_json("pkinfo", "perf.data")["undecoded"]


# ---- perf record -z ----

def unflushed(kind, last_size):
    """Ten samples in a whole zstd block, then a block of which one record holds the start."""
    data = PerfData()
    for tick in range(1, 2000):
        data.sample(0x1000, time=tick)
    blocks = [b"".join(part) for part in (data.records[:10], data.records[10:])]
    first, second = (struct.pack("<I", len(block) << 3)[:3] + block for block in blocks)
    data.records = []
    for piece in bytes.fromhex("28b52ffd0058") + first, second[:last_size]:
        data.record(kind, piece if kind == 81 else data.pack("Q", len(piece)) + piece)
    return data


@pytest.mark.parametrize("form", [PerfData.as_file, PerfData.as_pipe])
@pytest.mark.parametrize("kind, size", [(81, 65527), (83, 65512), (81, 3 + 48 * 1365)])
def test_what_perf_left_in_its_compressor_is_a_loss(kind, size, form):
    data = unflushed(kind, size)
    data.end_round()
    found = [record["type"] for record in records(stdin=form(data))]
    assert found == ["sample"] * (10 + (size - 3) // 48) + ["lost"]
    assert b"last compressed record was full" in run("pkreport", stdin=form(data)).stderr


@pytest.mark.parametrize("size", [1000, 65527])
def test_a_pipe_that_ends_inside_a_compressed_block_is_cut(size):
    assert b"cut short" in run("pkscript", stdin=unflushed(81, size).as_pipe(), status=3).stderr


# ---- Mappings ----

@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("protection", [(), (5, 2), (0, 0)], ids=["before 3.16", "set", "unset"])
@pytest.mark.parametrize("path", ["/a", "[vdso]", "/usr/lib64/libc-2.17.so"])
def test_mmap2_with_and_without_its_protection(path, protection, big_endian):
    data = PerfData(big_endian=big_endian)
    data.mmap2(10, 0x400000, 0x1000, path, protection=protection, time=1)
    data.sample(0x400010, time=2)
    assert text("pkscript", data.write()).endswith(f" ({path})\n")


@pytest.mark.parametrize("feature", [128, 132], ids=["file", "file2"])
def test_simpleperfs_symbols_name_a_module(feature):
    """Synthetic: the module's address 0x10 lies 0x40 into its mapping, and `poll` is at 0x20."""
    data = PerfData()
    if feature == 128:
        entry = b"/w.ko\0" + data.pack("IQIQI5sQ", 1, 0x10, 1, 0x20, 8, b"poll", 0x40)
    else:
        entry = b"\x0a\5/w.ko\x10\1\x18\x10\x22\x0a\x08\x20\x10\x08\x1a\4poll\x3a\2\x08\x40"
    data.features[feature] = data.pack("I", len(entry)) + entry
    module = 0xffffffffc0000000
    data.mmap(-1, module, 0x1000, "/w.ko", misc=perf.KERNEL)
    for offset in 0x24, 0x54:
        data.sample(module + offset, time=offset, mode=perf.KERNEL)
    unnamed, named = text("pkscript", data.write()).splitlines()
    assert unnamed.endswith(" [unknown] (/w.ko)") and named.endswith(" poll+0x4 (/w.ko)")


SPIN = "volatile long n; void leaf(void) { for (;;) n++; } int main(void) { leaf(); }"


@pytest.fixture
def start():
    """Builds ./spin, and gives a function that starts a command which becomes `name`."""
    need_sampling()
    Path("spin.c").write_text(SPIN)
    compile_workload(Path("spin.c").resolve(), "spin", "-O0")
    started = []

    def start_as(name, *command):
        started.append(subprocess.Popen(command))
        while Path(f"/proc/{started[-1].pid}/comm").read_text() != name + "\n":
            assert started[-1].poll() is None
            time.sleep(0.01)
        return started[-1]

    yield start_as
    for process in started:
        process.kill()
        process.wait()


def attach(process, *options):
    run("perf", "--buildid-dir", "cache", "record", "-N", "-e", "cpu-clock:u", *options, "-p",
        process.pid, "-o", "perf.data", "--", "sleep", "0.5")


def hottest(*options):
    row = as_json("pkreport", "perf.data", *options, env={**os.environ, "PERF_BUILDID_DIR": "cache"}
                  )["rows"][0]
    return row["dso"], row["symbol"]


@pytest.mark.parametrize("options", [(), ("-B",), ("--buildid-mmap",)], ids=str)
def test_a_deleted_program_is_named_by_its_process_or_a_copy(start, options):
    copy = Path("copy" + os.getcwd())
    copy.mkdir(parents=True)
    run("cp", "spin", copy)
    process = start("spin", "./spin")
    os.remove("spin")
    attach(process, *options)
    assert hottest() == ("spin", "leaf")
    process.kill()
    process.wait()
    assert hottest("--symfs", "copy") == ("spin", "leaf")


def test_a_deleted_program_is_not_named_by_its_successor():
    Path("spin.c").write_text(SPIN)
    program = compile_workload(Path("spin.c").resolve(), "spin", "-O0").resolve()
    data = PerfData()
    data.text_feature(perf.HOSTNAME, os.uname().nodename)
    leaf = int(next(line for line in text("nm", program).splitlines() if "leaf" in line)[:16], 16)
    for pid, mark in (10, ""), (11, " (deleted)"):
        data.mmap(pid, 0x400000, 0x2000, f"{program}{mark}", time=1)
        data.sample(0x400000 + leaf, pid=pid, time=2)
    assert [sample["stack"][0]["symbol"] for sample in samples(data.write())] == ["leaf", None]


@pytest.mark.parametrize("options", [(), ("-B",)], ids=["build ID", "none"])
def test_a_program_in_a_running_container_is_named(start, options):
    need_root()
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("mount namespaces are not allowed here")
    os.mkdir("root")
    attach(start("inside", "unshare", "-m", "sh", "-c",
                 "mount -t tmpfs none root && cp spin root/inside && exec root/inside"), *options)
    assert hottest() == ("inside", "leaf")
