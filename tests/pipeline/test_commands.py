"""What every command promises: its inputs, its output file, terminals, signals and bad input."""

import os
import pty
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, ROOT, as_json, run, shell, text
from seeded import seeded

COMMANDS = sorted(path.stem for folder in ("recorder", "readers", "filters", "reporters")
                  for path in (ROOT / folder).rglob("pk*.c"))
FILTERS = ["pkread", "pkfilter", "pkmerge", "pksym", "pkreplay --speed max"]
REPORTERS = ["pkinfo", "pkscript", "pkreport", "pkblocks", "pktrace", "pkflame", "pklatency",
             "pkexport --format folded"]


@pytest.fixture(scope="module")
def recording():
    return seeded(1)[0]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_version_and_wrong_usage(command):
    assert f"Usage: {command} " in text(command, "--help")
    examples = text(command, "--help").split("Examples:\n")[1]
    assert f"{command} " in examples and all(line[:2] == "  " for line in examples.splitlines())
    assert text(command, "--version").startswith(f"{command} 0.")
    assert b"No space left" in shell(f"{command} --help >/dev/full", status=1).stderr
    done = run(command, "--no-such-option", status=None)
    assert done.returncode in (2, 125) and b"--no-such-option" in done.stderr


@pytest.mark.parametrize("command", FILTERS + REPORTERS)
@pytest.mark.parametrize("content, words", [(b"", "empty"), (b"\x7fELF" + bytes(999), "not a rec")])
def test_an_empty_or_foreign_input_gets_one_clear_message(command, content, words):
    Path("input").write_bytes(content)
    done = shell(f"{command} input", status=1)
    assert words in done.stderr.decode() and done.stderr.count(b"\n") == 1 and not done.stdout


@pytest.mark.parametrize("command", FILTERS + REPORTERS)
def test_a_cut_input_delivers_what_is_intact_and_exits_3(command, recording):
    done = shell(command, stdin=recording[:len(recording) // 2], status=3)
    assert done.stdout and f"cut short at byte {len(recording) // 2}".encode() in done.stderr
    if command in FILTERS:
        intact = as_json("pkinfo", stdin=recording[:len(recording) // 2], status=3)["samples"]
        salvaged = as_json("pkinfo", "--check", stdin=done.stdout, status=3)
        assert 0 < intact == salvaged["samples"] and not salvaged["complete"]


def test_a_recording_is_a_zstd_stream_and_concatenates(recording):
    run("zstd", "-t", stdin=recording)
    summary = as_json("pkinfo", "--check", stdin=recording * 2)
    assert (summary["samples"], summary["complete"]) == (1200, True)


@pytest.mark.parametrize("selection", [(), ("--cpu", "9")])
def test_a_run_appended_to_a_cut_one_is_whole(recording, selection):
    for size in range(700, len(recording), len(recording) // 7):
        Path("both.pkd").write_bytes(recording[:size] + recording)
        assert as_json("pkinfo", "both.pkd", "--run", "2", status=3)["samples"] == 600
        assert not as_json("pkinfo", "both.pkd", *selection, status=3)["complete"]


@pytest.mark.parametrize("compressor", ["zstd", "gzip", "xz"])
def test_input_compressed_whole_reads(recording, compressor):
    packed = run(compressor, stdin=recording).stdout
    assert as_json("pkinfo", stdin=packed * 2)["samples"] == 1200
    for command in ("pkinfo", "pkread"):
        assert compressor.encode() in run(command, stdin=packed[:-2], status=3).stderr


def test_the_output_may_be_the_input_and_a_failure_destroys_nothing(recording):
    Path("run.pkd").write_bytes(recording)
    run("pkfilter", "missing.pkd", "-o", "run.pkd", status=1)
    assert Path("run.pkd").read_bytes() == recording
    expected = as_json("pkinfo", "--cpu", "0", "run.pkd")["samples"]
    run("pkfilter", "--cpu", "0", "-i", "run.pkd", "-o", "run.pkd")
    assert as_json("pkinfo", "run.pkd")["samples"] == expected
    assert os.listdir() == ["run.pkd"] and stat.S_IMODE(os.stat("run.pkd").st_mode) == 0o600


def test_a_command_that_is_killed_leaves_no_draft(recording):
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no nameless files")
    with subprocess.Popen(["pkread", "-o", "run.pkd"], stdin=subprocess.PIPE) as stage:
        stage.stdin.write(recording * (2**21 // len(recording)))  # more than a pipe holds
        stage.stdin.flush()
        stage.kill()
    assert os.listdir() == []


@pytest.mark.parametrize("closed", ["<&-", "2>&-"])
def test_a_closed_standard_descriptor_does_not_spoil_the_output(recording, closed):
    Path("run.pkd").write_bytes(recording)
    shell(f"pkfilter --cpu 9 run.pkd -o out.pkd {closed}")
    assert as_json("pkinfo", "--check", "out.pkd")["complete"]


def test_a_flood_of_false_chunks_is_refused():
    false_header = b"\x5b\x2a\x4d\x18\xf0\xff\0\0pkd\1"
    assert b"false chunks" in run("pkinfo", stdin=false_header * 10**5, status=1).stderr


@pytest.mark.parametrize("command", FILTERS + REPORTERS)
def test_a_full_disk_is_an_error_and_a_closed_pipe_is_not(command, recording):
    assert b"No space left" in shell(f"{command} > /dev/full", stdin=recording, status=1).stderr
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command.split(), input=recording, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.returncode == 0 and b"pipe" not in done.stderr


def on_terminal(command, *streams):
    master, terminal = pty.openpty()
    files = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    done = subprocess.run(command.split(), **{**files, **dict.fromkeys(streams, terminal)},
                          timeout=60)
    os.close(master)
    os.close(terminal)
    return done


@pytest.mark.parametrize("command", FILTERS)
def test_binary_never_goes_to_a_terminal(command, recording):
    Path("run.pkd").write_bytes(recording)
    done = on_terminal(f"{command} run.pkd", "stdout")
    assert done.returncode == 2 and b"-o FILE" in done.stderr


def test_on_a_terminal_the_input_is_run_pkd_or_perf_data(recording):
    done = on_terminal("pkreport", "stdin")
    assert done.returncode == 1 and b"pkrec -- COMMAND" in done.stderr
    for name in ("perf.data", "run.pkd"):
        Path(name).write_bytes(recording)
        done = on_terminal("pkreport", "stdin")
        assert f"reading ./{name}".encode() in done.stderr and b"alpha_1" in done.stdout


def wait_until_sigint_is(caught, pid):
    deadline = time.monotonic() + 60
    while True:
        status = dict(line.split(":", 1) for line in open(f"/proc/{pid}/status"))
        if bool(int(status["SigCgt"], 16) & 1 << signal.SIGINT - 1) == caught:
            return
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("interrupts, status", [(1, 0), (2, -signal.SIGINT)])
def test_a_stage_reading_a_pipe_outlives_one_interrupt(recording, interrupts, status):
    stage = subprocess.Popen([BUILD / "bin" / "pkreport"], stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE,
                             preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    for caught in (True, False)[:interrupts]:
        wait_until_sigint_is(caught, stage.pid)
        stage.send_signal(signal.SIGINT)
    report, _ = stage.communicate(recording, timeout=60)
    assert (stage.returncode, b"alpha_1" in report) == (status, status == 0)
