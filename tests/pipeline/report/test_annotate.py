"""pkannotate, against objdump, addr2line and the samples that pkscript prints."""

import collections
import os
import re
import shutil
from pathlib import Path

import pytest

import stepping
from harness import WORKLOADS, as_json, compile_workload, need_sampling, run, samples, text
from marked_source import line_of
from perf_data import Event
from synthetic import Frame, Recording


def rows_of(kind, *argv, **options):
    return [row for row in as_json("pkannotate", *argv, **options)["rows"] if row["kind"] == kind]


def record_loops(folder):
    """Builds and records a copy of two_loops.c, which a test may then change."""
    need_sampling()
    source = shutil.copy(WORKLOADS / "two_loops.c", folder)
    program = compile_workload(source, folder / "two_loops", "-no-pie")
    run("pkrec", "-o", folder / "run.pkd", "--", program)
    return folder / "run.pkd"


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    return record_loops(tmp_path_factory.mktemp("loops"))


def objdump(program, symbol):
    """Each instruction's address, with its target if that lies in the function."""
    listing = text("objdump", f"--disassemble={symbol}", "--no-show-raw-insn", program)
    return {int(address, 16): int(target, 16) if target else None for address, target in
            re.findall(rf"^ +(\w+):\t(?:.*<{symbol}\+0x(\w+)>)?", listing, re.M)}


def test_instructions_and_jumps_are_those_of_objdump(loops):
    rows = rows_of("instruction", "two_loops", loops)
    expected = objdump(loops.parent / "two_loops", "two_loops")
    assert {int(row["address"], 16): row["target_offset"] for row in rows} == expected
    targets = {row["offset"] for row in rows if row["jump_target"]}
    assert targets == set(expected.values()) - {None} != set()
    assert all(row["instruction"] for row in rows)


def test_lines_are_those_of_addr2line(loops):
    rows = rows_of("instruction", "host", loops)
    found = text("addr2line", "-e", loops.parent / "two_loops", *(row["address"] for row in rows))
    assert [row["line"] for row in rows] == [int(n) for n in re.findall(r"\.c:(\d+)", found)]


def test_costs_are_those_of_the_samples(loops):
    leaves = [sample["stack"][0] for sample in samples(loops)]
    expected = collections.Counter(leaf["address"] for leaf in leaves
                                   if leaf["symbol"] == "two_loops")
    rows = rows_of("instruction", "two_loops", loops)
    assert {row["address"]: row["samples"] for row in rows if row["samples"]} == expected
    lines = rows_of("line", "two_loops", loops)
    assert sum(row["percent"] for row in lines) == pytest.approx(100)
    hottest = max(lines, key=lambda row: row["samples"])
    assert "/* long" in hottest["source"]


def test_text_marks_jumps_and_inlined_calls(loops):
    output = text("pkannotate", "host", loops)
    call = line_of("two_loops.c", "inlined call")
    assert re.search(rf" {call} +state = mix\(state\);.*\[inlines mix\]", output)
    assert f"[mix, inlined at two_loops.c:{call}]" in output
    [target] = re.findall(r" \^ \S+ +\+(\d+)$", output, re.M)
    assert f"> +{target} " in output


def test_a_limit_keeps_the_captions_of_what_it_keeps(loops):
    output = text("pkannotate", "--percent-limit", "0.01", "--no-source", "two_loops", loops)
    lines = [line for line in output.splitlines() if not line.startswith("#")]
    kinds = "".join("c" if "two_loops.c:" in line else "i" for line in lines)
    assert re.fullmatch("(ci+)+", kinds)
    assert all(re.match(r" +\d+\.\d+%", line) for line in lines if "two_loops.c:" not in line)


def test_calls_are_named(loops):
    callees = {row["callee"] for row in rows_of("instruction", "main", loops)}
    assert {"two_loops", "host", "clock@plt"} <= callees


def test_an_inlined_function_is_shown_in_its_host(loops):
    lines = rows_of("line", "mix", loops)
    assert {row["symbol"] for row in lines} == {"host"}
    [mixing] = [row for row in lines if row["inlined"] == "mix"]
    assert mixing["line"] == line_of("two_loops.c", "mixing") and mixing["samples"] > 0
    assert all(row["instruction"] for row in rows_of("instruction", "mix", loops))


def test_what_is_missing_is_said_and_the_rest_is_shown(tmp_path):
    recording = record_loops(tmp_path)
    source, program = Path("two_loops.c"), Path("two_loops")
    run("pksym", "--code", "-o", "with-code.pkd", recording)

    def costs(rows):
        return {row["offset"]: (row["line"], row["samples"]) for row in rows if row["samples"]}

    expected = costs(rows_of("instruction", "two_loops", recording))

    def check(note, *argv, has_source=False, has_code=True):
        table = as_json("pkannotate", "two_loops", *argv)
        rows = [row for row in table["rows"] if row["kind"] == "instruction"]
        assert note in " ".join(table["notes"]) if note else not table["notes"]
        assert costs(rows) == expected
        assert {row["source"] is not None for row in rows if row["samples"]} == {has_source}
        assert {row["instruction"] is not None for row in rows} == {has_code}

    Path("checkout").mkdir()
    shutil.copy2(source, "checkout")
    os.utime(source, (0, program.stat().st_mtime + 100))
    check("newer than the binary", recording)
    check(None, recording, "--newer-source", has_source=True)
    source.unlink()
    check("two_loops.c is missing", recording)
    check(None, recording, "--source-dir", "checkout", has_source=True)
    os.mkfifo(source)
    check("two_loops.c is missing", recording)
    compile_workload("two_loops.c", program, "-O0")
    check("Only the recorded addresses", recording, has_code=False)
    program.unlink()
    check("Only the recorded addresses", recording, has_code=False)
    check(None, "with-code.pkd", "--source-dir", "checkout", has_source=True)


def test_block_cycles_stand_at_the_last_instruction(tmp_path):
    _, recording, branches = stepping.record_div(tmp_path)
    [last] = [row for row in rows_of("instruction", "divide", recording) if row["cycles"]]
    cycles = [branch.cycles for branch in branches if branch.source == int(last["address"], 16)]
    assert last["instruction"].startswith("ret")
    assert (last["cycles"], last["count"]) == (sum(cycles), len(cycles))
    assert "Block Cycles%" in text("pkannotate", "divide", recording)


@pytest.mark.heavy
def test_arm64(tmp_path):
    """A real program, with one synthetic sample on each instruction."""
    source = b"""int g(int n) { return n / 7; }
        int _start(int *a, int n) { int s = 0;
            for (int i = 0; i < n; i++) s = a[i] & 4 ? g(s) : s * a[i];
            return s; }"""
    run("clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-O1", "-fno-inline", "-g",
        "-static", "-nostdlib", "-xc", "-", "-o", "app", stdin=source)
    listing = text("llvm-objdump", "--disassemble-symbols=_start", "--no-show-raw-insn", "app")
    expected = {int(address, 16): (mnemonic, int(target, 16) if target else None)
                for address, mnemonic, target in
                re.findall(r"^ +(\w+): *\t(\S+)(?:.*<_start\+0x(\w+)>)?", listing, re.M)}
    data = stepping.mapping_program(tmp_path / "app", Event())
    for address in expected:
        data.sample(address, time=address)
    rows = rows_of("instruction", "_start", stdin=data.as_pipe())
    assert {int(row["address"], 16): row["target_offset"] for row in rows} == {
        address: target for address, (_, target) in expected.items()}
    assert {row["samples"] for row in rows} == {1}
    for row in rows:
        if row["target_offset"] is not None:
            assert row["instruction"].startswith(expected[int(row["address"], 16)][0])
            assert row["instruction"].endswith(f" +{row['target_offset']}")
    assert [row["callee"] for row in rows if row["callee"]] == ["g"]


def test_a_cut_recording_is_said_to_be_so_when_the_function_is_lost():
    recording = Recording()
    recording.sample("f")
    errors = run("pkannotate", "g", stdin=recording.bytes()[:-1], status=3).stderr.decode()
    assert "called g" in errors and "cut" in errors


def test_source_as_users_save_it():
    Path("a.c").write_bytes(b"\xef\xbb\xbfone\r\n\ttwo \x1b[2J\xff\r\n\r\nfour")
    recording = Recording()
    for line in (1, 2, 4, 9):
        recording.sample(Frame("f", offset=line, file=str(Path("a.c").resolve()), line=line))
    data = recording.bytes()
    assert [row["source"] for row in rows_of("line", "f", stdin=data)] == [
        "one", "        two \x1b[2J\\xff", "four", None]
    assert "two \\x1b[2J\\xff" in text("pkannotate", "f", stdin=data)


def test_the_exact_name_comes_before_a_dearer_clone():
    recording = Recording()
    recording.sample("f")
    recording.sample("f.part.0", period=10**7)
    rows = rows_of("instruction", "f", stdin=recording.bytes())
    assert [row["symbol"] for row in rows] == ["f", "f.part.0"]


def test_functions_of_one_name_and_events_stay_apart():
    recording = Recording(events=["cpu-clock", "page-faults"])
    for _ in range(2):
        recording.sample(Frame("f(int)", dso="/lib/a.so", offset=4))
        recording.sample(Frame("f(long)", dso="/lib/b.so", offset=8), period=10**7)
        recording.sample(Frame("f(int)", dso="/lib/a.so", offset=6), event="page-faults")
        recording.sample("g")
        recording.end_segment()
    rows = rows_of("instruction", "f", stdin=recording.bytes())
    assert [(row["event"], row["symbol"], row["offset"], row["samples"], row["percent"])
            for row in rows if row["samples"]] == [("cpu-clock", "f(long)", 8, 2, 100),
                                                   ("cpu-clock", "f(int)", 4, 2, 100),
                                                   ("page-faults", "f(int)", 6, 2, 100)]


@pytest.mark.parametrize("argv, status, message", [
    ([], 2, "name a function"),
    (["run.pkd"], 2, "name a function"),
    (["absent"], 1, "pkreport lists"),
    (["F"], 1, "such as f"),
    (["f", "--no-asm", "--no-source"], 2, "drop one"),
])
def test_refusals_name_the_remedy(argv, status, message):
    recording = Recording()
    recording.sample("f")
    done = run("pkannotate", *argv, stdin=recording.write("run.pkd").read_bytes(), status=status)
    assert message in done.stderr.decode() and not done.stdout
