"""Nothing is lost or leaked: stack copies, other writers, failed starts, modes and arguments."""

import json
import os
import re
import signal
import stat
import subprocess
from pathlib import Path

import pytest

import perf_data
from harness import as_json, need_root, need_sampling, run, shell, text
from live_recording import (controlled, finished, proceed, programs_fixture, started,  # noqa: F401
                            unprivileged, wait_until)
from synthetic import Recording

NO_TMPDIR = {"TMPDIR": "/nonexistent"}


def synthetic(command="./app", name="work"):
    recording = Recording(facts=[("command", command)])
    recording.sample([name, "main"])
    recording.write("run.pkd")
    return Path("run.pkd").read_bytes()


# ---- Stack copies ----

def test_a_flood_of_stack_copies_needs_no_tmpdir(programs):
    # The environment lies at the top of the stack, so it makes every copy a long one.
    environment = {**os.environ, **NO_TMPDIR, "BALLAST": "x" * 60000}
    run("pkrec", "-e", "faults", "-c", "1", "-g", "-o", "run.pkd", "--", programs / "stepper",
        "faults=20000", env=environment)
    summary = as_json("pkinfo", "run.pkd")
    assert summary["complete"] and summary["samples"] + summary["lost"] >= 20000


def test_the_recorder_dumps_no_core_and_its_workload_may(programs):
    """/proc gives root the files of a process that is not dumpable."""
    need_root()
    owners = "stat -c %u /proc/$PPID/maps /proc/$$/maps"
    with started(*unprivileged(programs), "--", "sh", "-c", owners,
                 stdout=subprocess.DEVNULL) as recorder:
        finished(recorder)
        assert re.findall(rb"^\d+$", recorder.stderr.read(), re.M) == [b"0", b"65534"]


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("pipeline", [
    "pkreport file.data", "cat file.data | pkreport", "cat pipe.data | pkreport",
    "zstd -1 < file.data | pkreport", "cat pipe.data | pkdiff file.data",
    "zstd -1 < pipe.data | pkdiff file.data"])
def test_perf_data_with_stack_copies_needs_no_tmpdir(pipeline, big_endian):
    """Synthetic: 42 MB in one round, and backwards, so all of it waits to be put in order."""
    event = perf_data.Event(sample_type=perf_data.USUAL | perf_data.STACK_USER)
    data = perf_data.PerfData(event, big_endian=big_endian)
    for time in range(700, 0, -1):
        data.sample(0x1000, time=time, period=time, stack=os.urandom(600) * 100)
    data.write("file.data")
    Path("pipe.data").write_bytes(data.as_pipe())
    report = json.loads(shell(f"{pipeline} --format json", env={**os.environ, **NO_TMPDIR}).stdout)
    for summary in report["inputs"]:
        assert (summary["samples"], summary["late"]) == (700, 0)
        assert summary["events"][0]["period"] == 700 * 701 // 2


# ---- Other writers ----

@pytest.mark.parametrize("second", [
    "pkrec -- touch ran >> out.pkd", "pkrec -o out.pkd -- touch ran", "pkrec -- touch ran >&$FD",
    "pkread run.pkd >> out.pkd", "pkfilter run.pkd -o out.pkd", "pkreport run.pkd >> out.pkd",
    "pkflame run.pkd -o out.pkd"])
@pytest.mark.parametrize("first", [(), ("-o", "out.pkd")], ids=["appending", "-o"])
def test_a_second_writer_is_refused(programs, first, second):
    synthetic()
    with open("out.pkd", "ab") as file, \
            controlled(*first, "--", programs / "stepper", "line", "first=50",
                       stdout=subprocess.DEVNULL if first else file) as recorder:
        done = shell(second.replace("$FD", str(file.fileno())), pass_fds=[file.fileno()],
                     status=None)
        assert done.returncode in (1, 125)
        assert f"process {recorder.pid} is writing" in done.stderr.decode()
        assert not Path("ran").exists()
        proceed(recorder)
        finished(recorder)
    summary = as_json("pkinfo", "--check", "out.pkd")
    assert summary["run_count"] == 1 and summary["samples"]


@pytest.mark.parametrize("output", [">> out.pkd", "-o out.pkd"])
def test_of_recorders_that_start_together_one_runs(output):
    need_sampling()
    # The winner's workload waits for the other to have been refused.
    one = (f"pkrec {output} -- sh -c 'echo >> ran; until [ -e refused ]; do sleep 0.02; done' "
           "|| touch refused")
    shell(f"{one} & {one} & wait")
    assert Path("ran").read_text() == "\n"
    assert as_json("pkinfo", "--check", "out.pkd")["run_count"] == 1


def test_another_programs_lock_is_no_obstacle():
    synthetic()
    shell("flock out.pkd sh -c 'pkread run.pkd >> out.pkd; pkread run.pkd >> out.pkd'")
    assert as_json("pkinfo", "out.pkd")["run_count"] == 2


def test_a_recorder_whose_file_is_emptied_fails(programs):
    with open("out.pkd", "wb") as file, \
            controlled("--", programs / "stepper", "line", stdout=file) as recorder:
        wait_until(lambda: os.path.getsize("out.pkd"))
        recorder.tell("ping")
        os.truncate("out.pkd", 0)
        proceed(recorder)
        finished(recorder, 125)
        assert b"has emptied" in recorder.stderr.read()


# ---- Failed starts ----

@pytest.mark.unsanitized
@pytest.mark.parametrize("limit, values", [
    ("as", range(16 << 20, 120 << 20, 8 << 20)), ("nofile", range(4, 30, 2)), ("fsize", [0, 40]),
    ("nproc", range(1, 6))])
def test_a_failed_start_keeps_the_old_file(programs, limit, values):
    old, failures = synthetic(), 0
    # Threads are counted by user, so this one runs nothing else.
    user = ["setpriv", "--reuid=61234", "--regid=61234", "--clear-groups"] * (limit == "nproc")
    if user:
        need_root()
        unprivileged(programs)
    folder = programs / limit
    folder.mkdir()
    folder.chmod(0o777)
    for value in values:
        (folder / "keep.pkd").write_bytes(old)
        (folder / "keep.pkd").chmod(0o666)
        done = run(*user, "prlimit", f"--{limit}={value}", programs / "pkrec", "-o", "keep.pkd",
                   "--", "true", cwd=folder, status=None)
        assert ((folder / "keep.pkd").read_bytes() == old) == bool(done.returncode), done.stderr
        assert os.listdir(folder) == ["keep.pkd"]
        failures += done.returncode == 125
    assert failures


@pytest.mark.unsanitized
def test_a_start_without_memory_leaves_no_empty_file():
    need_sampling()
    failures = 0
    for limit in range(8 << 20, 64 << 20, 1 << 19):
        done = run("prlimit", f"--as={limit}", "pkrec", "-o", "new.pkd", "--", "true", status=None)
        failures += b"out of memory" in done.stderr
        assert all(path.stat().st_size for path in Path().iterdir()), done.stderr
        Path("new.pkd").unlink(missing_ok=True)
    assert failures


def test_a_killed_recorder_has_replaced_the_old_file(programs):
    old = synthetic()
    with controlled("-o", "run.pkd", "--", programs / "stepper", "first=50", "line") as recorder:
        wait_until(lambda: Path("run.pkd").read_bytes() != old)
        recorder.send_signal(signal.SIGKILL)
    assert as_json("pkinfo", "run.pkd", status=3)["runs"][0]["source"] == "pkrec"


# ---- An output that is an input ----

REPORTERS = ["pkinfo", "pkscript", "pkreport", "pkflame", "pkexport", "pkexport --format perf",
             "pkdiff other.pkd", "pkflame --diff other.pkd"]


@pytest.mark.parametrize("command", REPORTERS)
def test_no_report_replaces_its_input(command):
    Path("other.pkd").write_bytes(synthetic())
    Path("run.txt").write_text("main;work 1\n")
    shell("ln -s run.txt soft; ln run.txt hard")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for form in ("{} run.pkd -o run.pkd", "cat run.pkd | {} -o run.pkd", "{} run.pkd >> run.pkd",
                 "{} run.txt -o ./run.txt", "{} run.txt -o soft", "{} hard -o run.txt",
                 "{} -o run.txt < run.txt", "{} run.pkd --kallsyms run.txt -o run.txt"):
        if "other.pkd" not in command or "run.pkd" in form:
            assert b"left as it was" in shell(form.format(command), status=2).stderr, form
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_filter_may_replace_its_input_but_not_append_to_it():
    before = synthetic()
    shell("pkfilter run.pkd >> run.pkd", status=2)
    assert Path("run.pkd").read_bytes() == before
    run("pkfilter", "--cpu", "1", "run.pkd", "-o", "run.pkd")
    assert as_json("pkinfo", "run.pkd")["samples"] == 0


# ---- Modes ----

@pytest.mark.parametrize("how", ["-o", ">", ">>"])
@pytest.mark.parametrize("command, mode", [
    *((command, 0o600)
      for command in ("pkread", "pkfilter", "pksym", "pkmerge", "pkscript", "pkinfo")),
    *((f"pkexport --format {name}", 0o600)
      for name in ("csv", "perf", "perfetto", "pprof", "firefox")),
    ("pklatency --worst 1", 0o600), ("pklatency", 0o644),
    ("pkreport", 0o644), ("pkflame", 0o644), ("pkexport --format folded", 0o644)])
def test_modes(command, mode, how):
    synthetic()
    shell(f"umask 022; {command} run.pkd {how} out")
    assert stat.S_IMODE(os.stat("out").st_mode) == mode


def test_a_redirected_recording_is_private_and_a_log_keeps_its_mode():
    need_sampling()
    shell("umask 022; pkrec -- true > run.pkd; pkinfo run.pkd > log 2>&1; pkinfo run.pkd >> log")
    assert [stat.S_IMODE(os.stat(name).st_mode) for name in ("run.pkd", "log")] == [0o600, 0o644]


# ---- What is made to be shared ----

@pytest.mark.parametrize("line", [
    "./server --password=secret", "./server secret -- secret",
    "/usr/bin/perf record -F 99 -g -- ./server secret", "perf record -g ./server -- secret",
    "perf record -gF 99 -ecycles:u ./server secret", "pkrec -a --delay 5 -- ./server secret"])
def test_shared_output_names_the_program_alone(line):
    synthetic(line)
    for command in ("pkflame", "pkflame --format svg", "pkexport --format firefox",
                    "pkexport --format perf"):
        output = shell(f"{command} run.pkd").stdout
        assert b"./server" in output and b"secret" not in output, command
    for command in ("pkexport --format pprof | gunzip", "pkexport --format perfetto",
                    "pkexport --format csv", "pkreport --format markdown", "pkreport --format json",
                    "pkdiff --format markdown run.pkd", "pkflame --diff run.pkd"):
        assert b"secret" not in shell(f"< run.pkd {command}").stdout, command


@pytest.mark.parametrize("character", "\u202e\u2066\u200f\u061c\u2028\u200b\ufeff\U000e0041")
def test_characters_that_reorder_or_hide_are_escaped(character):
    name = f"a{character}é\u200dz"
    synthetic(name, name)
    escaped = "a" + "".join(f"\\x{byte:02x}" for byte in character.encode()) + "é\u200dz"
    for command in ("pkreport", "pkreport --format csv", "pkscript", "pkinfo",
                    "pkflame --format svg", "pkexport --format folded"):
        output = text(*command.split(), "run.pkd")
        assert escaped in output and character not in output, command
    assert json.dumps(escaped, ensure_ascii=False) in text("pkflame", "run.pkd")
    output = text("pkreport", "--format", "json", "run.pkd")
    assert character not in output and name in [row["symbol"] for row in json.loads(output)["rows"]]
