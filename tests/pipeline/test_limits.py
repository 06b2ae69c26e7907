"""Input that asks for too much gets one clear message, in bounded memory and CPU time."""

import functools
import gzip
import lzma
import os
import struct
import zlib
from pathlib import Path

import pytest
import zstandard

from conformance.build import definitions, table_of
from conformance.cases import limits
from conformance.cases.parts import losing
from fuzz.seeds import perf, texts, trace_dat
from harness import ROOT, run, shell, text
from perf_data import (BRANCH_ANY, BRANCH_STACK, CALLCHAIN, CONTEXT_USER, REGS_USER, STACK_USER,
                       USUAL, Event, PerfData)
from synthetic import Frame, Recording

pytestmark = pytest.mark.unsanitized

BOUNDS = "ulimit -v 786432 -t 10 -f 524288"  # KiB of memory, CPU seconds, KiB a file
PIECE_BYTES = 32 << 20
COMPRESSORS = {"zstd": zstandard.compress, "gzip": gzip.compress,
               "xz": functools.partial(lzma.compress, preset=0)}
TEXTS = {"folded": texts.FOLDED, "script": texts.SCRIPT, "ftrace": texts.EVENTS,
         "graph": texts.GRAPH}


def bounded(command, feed="true", **options):
    """The feeder is outside the bounds, and ends when its reader has gone."""
    return shell(f"{{ {feed}; true; }} 2>/dev/null | ({BOUNDS}; exec {command})", timeout=100,
                 **options)


def assert_refused(words, content=None, feed="true"):
    if content is not None:
        Path("input").write_bytes(content)
    for command in "pkread", "pkinfo":
        done = bounded(command if content is None else f"{command} input", feed, status=None)
        message = done.stderr.decode().splitlines()[-1:]
        assert done.returncode in (1, 3) and words in message[0], done.stderr


# ---- Decompression bombs ----

@functools.cache
def piece(compressor, filler):
    return COMPRESSORS[compressor](filler * (PIECE_BYTES // len(filler)))


HEADS = {
    "nothing": (b"", b"\0", "not a recording"),
    "pkd": ((ROOT / "tests/releases/0.1.0/text.pkd").read_bytes(), b"\0", "limit"),
    "perf-file": (perf.stacks().as_file(), b"\0", "limit"),
    "perf-pipe": (perf.stacks().as_pipe(), b"\0", "limit"),
    "trace-dat": (trace_dat.Machine().version_6(["print"]), b"\0", "limit"),
    "folded": (texts.FOLDED.encode(), b"a", "limit"),
}


@pytest.mark.parametrize("compressor, start", [
    *(("zstd", start) for start in HEADS), ("gzip", "pkd"), ("xz", "pkd")])
def test_8_gib_compressed_whole(compressor, start):
    head, filler, words = HEADS[start]
    assert_refused(words, COMPRESSORS[compressor](head) + piece(compressor, filler) * 256)


def test_a_compressed_stream_that_declares_a_huge_window():
    assert_refused("window", bytes.fromhex("28b52ffd 00 a8 090000 61"))
    packed = bytearray(lzma.compress(b"main 1\n", preset=0))
    packed[16] = 40  # the first block's dictionary: 4 GiB
    packed[20:24] = struct.pack("<I", zlib.crc32(packed[12:20]))
    assert_refused("window", packed)


@pytest.mark.parametrize("first, words", [
    (b"", "something else"), (struct.pack("<IHHI4x", 66, 0, 16, 2**32 - 1), "something else"),
    (struct.pack("<IHH", 81, 0, 8), "nested")], ids=["zeros", "huge-record", "nested"])
def test_8_gib_in_the_compressed_records_of_perf(first, words):
    data = perf.compressed()
    data.records = [data.framed(81, stored)
                    for stored in [zstandard.compress(first), *[piece("zstd", b"\0")] * 256]]
    assert_refused(words, data.as_file())


@pytest.mark.parametrize("declared, words", [(None, "be decompressed"), (2**32 - 1, "limit")])
@pytest.mark.parametrize("method", ["zstd", "zlib"])
def test_a_bomb_in_each_section_of_trace_dat(method, declared, words):
    bomb = piece("zstd", b"\0") * 64 if method == "zstd" else zlib.compress(bytes(PIECE_BYTES))
    content = bytearray(trace_dat.Machine().version_7(["print"], method.encode(), lambda _: bomb))
    if declared:
        struct.pack_into("<I", content, content.index(bomb) - 4, declared)
    assert_refused(words, content)


@pytest.mark.parametrize("vector", [vector for vector in limits.vectors()
                                    if not vector.name.startswith(("an empty", "512 MiB", "CPU"))],
                         ids=lambda vector: vector.name)
def test_a_pkd_that_declares_or_unpacks_too_much(vector):
    Path("input").write_bytes(vector.stream)
    done = bounded("pkinfo --check input", status=None)
    assert done.returncode in (1, 3) and b"memory" not in done.stderr


# ---- Declared counts ----

def with_each_word_huge(content, step):
    """Counts, sizes and offsets are all words, so this makes each of them huge in its turn."""
    for at in range(0, len(content) - 4, step):
        yield at, content[:at] + struct.pack("<I", 2**31 - 8) + content[at + 4:]


@pytest.mark.parametrize("content, step", [
    (perf.stacks().as_file(), 4), (perf.features().as_file(), 4), (perf.simpleperf().as_pipe(), 4),
    (trace_dat.Machine().version_6([]), 1), (trace_dat.Machine().version_7([]), 1),
], ids=["perf-records", "perf-features", "simpleperf", "trace-dat-6", "trace-dat-7"])
def test_no_declared_size_is_believed(content, step):
    for at, changed in with_each_word_huge(content, step):
        Path(str(at)).write_bytes(changed)
    done = shell(f"{BOUNDS}; for name in *; do pkread $name 2>&1 >/dev/null; echo status $?; done",
                 timeout=600)
    lines = done.stdout.splitlines()
    statuses = {line for line in lines if line.startswith(b"status ")}
    assert {b"status 0"} < statuses <= {b"status 0", b"status 1", b"status 3"}
    assert not [line for line in lines if b"memory" in line]


@pytest.mark.parametrize("field", [CALLCHAIN, BRANCH_STACK, STACK_USER])
def test_a_sample_that_declares_more_than_it_holds(field):
    data = PerfData(Event(sample_type=USUAL | field, branch_type=BRANCH_ANY))
    data.record(9, data.words([0x1000, 1, 1, 0, 1, 2**61]), 2)
    assert_refused("malformed", data.as_file())


# ---- Loops ----

@pytest.mark.parametrize("callers", [[1], [0, 3, 2]])
@pytest.mark.parametrize("table", ["stacks", "locations"])
def test_a_stack_or_inline_chain_that_loops(table, callers):
    Path("input").write_bytes(losing("", definitions(table_of(table, caller=callers))).stream)
    for command in "pkinfo --check", "pkreport --children", "pkscript":
        assert b"at byte" in bounded(f"{command} input", status=3).stderr


def test_trace_dat_options_that_lead_back_to_themselves():
    content = trace_dat.Machine().version_7(["print"])
    first_options = content[content.index(b"none\0" b"1\0") + 7:][:8]
    assert_refused("options is malformed", content[:-8] + first_options)


def test_a_frame_pointer_that_points_at_itself_ends_the_stack():
    data = PerfData(Event(sample_type=USUAL | CALLCHAIN | REGS_USER | STACK_USER,
                          user_registers=7 << 6))
    data.text_feature(6, "x86_64")
    data.mmap(10, 0x4000, 0x1000, "//anon", time=1)
    data.sample(0x4010, time=2, registers=[0x7000, 0x7000, 0x4010],
                stack=data.words([0x7000, 0x4020] * 64))
    data.write()
    stack = bounded("pkexport --no-comm perf.data").stdout.split()[0].split(b";")
    assert stack[0] == b"[truncated]" and len(stack) == 3


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="assembles x86-64 code")
@pytest.mark.parametrize("table", ["indexed", "late_index", "unindexed",
                                   "sectionless", "debug_frame"])
@pytest.mark.parametrize("rules, stack", [
    (".cfi_offset 900, -16", b"spin"), (".cfi_offset 100000000, -16", b"[truncated];spin"),
    (".rept 5000; .cfi_remember_state; .cfi_restore_state; .endr", b"spin"),
    (".cfi_escape 0x0f, 2, 0x77, 8; nop; .cfi_restore 100000000", b"[truncated];spin"),
    (".cfi_offset 900, -16; .rept 100000; .cfi_remember_state; .endr", b"[truncated];spin")])
def test_unwind_rules_that_would_fill_the_memory_are_not_used(rules, stack, table):
    Path("spin.s").write_text(
        (".cfi_sections .debug_frame; " if table == "debug_frame" else "") +
        f".type spin, @function; spin: .cfi_startproc; .cfi_undefined rip; {rules}\n"
        "nop; 1: jmp 1b; .cfi_endproc; .size spin, . - spin\n")
    Path("late.ld").write_text(
        "SECTIONS { .eh_frame_hdr : { *(.eh_frame_hdr) } } INSERT AFTER .eh_frame;")
    layout = {"unindexed": ["-Wl,--no-eh-frame-hdr"], "late_index": ["-Wl,-T,late.ld"]}
    run("gcc", "-shared", "-nostdlib", f"-Wl,--build-id=0x{bytes(range(20)).hex()}", "spin.s",
        "-o", "spin.so", *layout.get(table, []))
    address = int(text("nm", "spin.so").partition(" t spin")[0][-16:], 16) + 1
    if table == "sectionless":
        image = bytearray(Path("spin.so").read_bytes())
        image[0x28:0x30], image[0x3c:0x40] = bytes(8), bytes(4)  # e_shoff; e_shnum, e_shstrndx
        Path("spin.so").write_bytes(image)
    data = PerfData(Event(sample_type=USUAL | CALLCHAIN | REGS_USER | STACK_USER,
                          user_registers=7 << 6))
    data.text_feature(6, "x86_64")
    data.build_id(os.path.abspath("spin.so"), bytes(range(20)))
    data.mmap(10, 0, 1 << 20, os.path.abspath("spin.so"), time=1)
    data.sample(address, time=2, registers=[0, 0x7000, address], stack=data.words([0] * 8))
    data.write()
    frames = bounded("pkexport --no-comm perf.data").stdout.split()[0].split(b";")
    assert frames[:-1] == stack.split(b";")[:-1]
    assert b"spin" in frames[-1]


# ---- Endless text ----

@pytest.mark.parametrize("form", TEXTS)
def test_an_endless_line(form):
    Path("head").write_text(TEXTS[form])
    assert_refused("longer than the limit", feed="cat head; tr '\\0' a </dev/zero")


def test_a_sample_with_endless_lines():
    Path("head").write_text(texts.SCRIPT + "app 7 [000] 6.000000: 1 cpu-clock:\n")
    assert_refused("limit", feed="cat head; yes $'\\t1020 main (/bin/app)'")


def test_a_folded_stack_that_is_too_deep():
    assert_refused("65536", b"main 1\n" + b"f;" * 10**6 + b"g 1\n")


@pytest.mark.parametrize("command", ["pkreport", "pkreport --time 10%-20%", "pkannotate main"])
def test_an_endless_input_that_is_no_recording(command):
    assert b"not a recording" in bounded(f"{command} /dev/zero", status=1).stderr


# ---- Recorded paths ----

@pytest.fixture(params=["fifo", "device"])
def trap(request):
    """A path that blocks whoever opens it, or that never ends."""
    if request.param == "device":
        return "/dev/zero"
    os.mkfifo("fifo")
    return os.path.abspath("fifo")


@pytest.mark.parametrize("identity", [b"", b"\1" * 20], ids=["no-build-id", "build-id"])
def test_a_mapped_file_that_is_no_file(trap, identity):
    data = PerfData(Event(sample_type=USUAL | CALLCHAIN))
    data.text_feature(3, os.uname().nodename)
    if identity:
        data.build_id(trap, identity)
    data.mmap(10, 0x1000, 0x1000, trap, time=1)
    data.sample(0x1010, time=2, chain=[CONTEXT_USER, 0x1010])
    data.write()
    for command in "pkreport", "pkreport --symfs /", "pksym --code", "pkblocks --from-samples":
        bounded(f"{command} perf.data")


def test_a_binary_or_source_that_is_no_file(trap):
    recording = Recording(host=os.uname().nodename)
    recording.sample(Frame("main", dso=trap, file=trap, line=3))
    recording.write("run.pkd")
    before = os.listdir()
    for command in "pkannotate main", "pksym --code", "pkreport --sort srcline", "pkflame":
        assert bounded(f"{command} run.pkd").stdout
    assert os.listdir() == before
