"""Each path that has threads, for ThreadSanitizer, whose report is a status that no test expects.
Nothing here depends on how fast a command is."""

import os
from pathlib import Path

import pytest

import many_cpus
from harness import as_json, compile_workload, need_sampling, perf_record, run, shell
from live_recording import need_ftrace
from seeded import seeded
from synthetic import Recording


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds ./cmd, and perf's recordings of it with frame pointers and with stack copies."""
    need_sampling()
    folder = tmp_path_factory.mktemp("recordings")
    compile_workload("../demo/example.c", folder / "cmd", "-fno-omit-frame-pointer")
    for method in "fp", "dwarf":
        run(*perf_record("-e", "cpu-clock", "-F", "499", "--call-graph", method),
            "-o", f"{method}.data", "./cmd", cwd=folder)
    return folder


@pytest.mark.parametrize("line", [
    "pkreport --children fp.data", "pkreport --sort symbol,srcline dwarf.data",
    "cat dwarf.data | pkreport --tree", "zstd -c fp.data | pkreport --time 0%-100%",
    "pkread dwarf.data | pkscript", "pksym --code fp.data | pkreport",
    "pkblocks --from-samples fp.data", "pkannotate hash_keys dwarf.data",
    "pkmerge fp.data dwarf.data | pkreport", "pkdiff fp.data dwarf.data",
    "pkflame --diff fp.data dwarf.data", "pkreplay --speed max fp.data | pkreport --live --stdio",
])
def test_conversion_names_and_details(folder, line):
    assert b"hash_keys" in shell(line, cwd=folder).stdout


def test_a_conversion_whose_reader_has_gone(folder):
    assert len(shell("pkscript dwarf.data | head -c 1", cwd=folder).stdout) == 1


def test_a_baseline_is_read_beside_the_new_recording():
    for seed, name in enumerate(["base.pkd", "new.pkd"]):
        Path(name).write_bytes(seeded(seed)[0])
    assert as_json("pkdiff", "base.pkd", "new.pkd")["rows"]
    run("pkdiff", "base.pkd", "missing.pkd", status=1)
    run("pkdiff", "missing.pkd", "new.pkd", status=1)


@pytest.mark.parametrize("options", ["", "--call-graph fp --repeat 2", "-F 2000 --delay 20"])
def test_recording(folder, options):
    shell(f"pkrec {options} -o run.pkd -- {folder}/cmd")
    assert as_json("pkinfo", "--check", "run.pkd")["samples"]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the workload emits x86-64 code")
@pytest.mark.parametrize("mode", ["map", "dump"])
def test_following_a_jit_compiler(mode):
    need_sampling()
    compile_workload("names/jit.c", "jit")
    run("pkrec", "-o", "run.pkd", "--", "sh", "-c", f"./jit {mode} & wait; rm -f /tmp/perf-$!.map")
    assert as_json("pkinfo", "--check", "run.pkd")["samples"]


def test_attaching_to_a_process_that_keeps_making_threads():
    need_sampling()
    compile_workload("stepper.c", "stepper")
    shell("./stepper first=100 thread=50 first=2 end join nap=1000 & pkrec -o run.pkd --pid $!")
    assert as_json("pkinfo", "--check", "run.pkd")["complete"]


def test_several_threads_unwind_in_the_rings_of_a_simulated_machine():
    """A burst is 200,000 frames, which no thread walks in the time before another is called."""
    need_sampling()
    many_cpus.build(".")
    _, recording, _ = many_cpus.record(".", 32, 300, 16, kept=20, play_ms=1500, burst_ms=20,
                                       wrapper=["env", "PK_THREADS=4"], options=["-m", "2M"])
    assert as_json("pkinfo", "--check", stdin=recording)["samples"]


def test_tracing_beside_sampling():
    need_ftrace()
    event = "syscalls:sys_enter_getsid"
    compile_workload("traced_calls.c", "traced_calls")
    run("unshare", "-m", "pkrec", "--ftrace-event", event, "-o", "run.pkd", "--",
        "./traced_calls", "getsid:100000")
    assert as_json("pkinfo", "--check", "run.pkd")["trace_records"]


def test_large_chunks_are_encoded_while_the_next_are_decoded():
    recording = Recording()
    for count in 20000, 20000, 10, 20000:
        for number in range(count):
            recording.sample([f"f{number % 3000}"], cpu=number % 2)
        recording.flush()
    recording.write("run.pkd")
    assert len(shell("pkfilter --cpu 0 run.pkd | pkscript -G -F cpu").stdout.split()) == 30005
    assert len(shell("pkfilter --cpu 0 run.pkd | head -c 1").stdout) == 1
    assert shell("pkreport run.pkd").stdout.count(b" app ") == 3000
