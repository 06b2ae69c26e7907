"""How pkrec treats its workload, its output and its user when things go wrong."""

import fcntl
import os
import pty
import re
import signal
import stat
import termios
from pathlib import Path

import pytest

from harness import as_json, need_root, run, samples, shell, text
from live_recording import (controlled, finished, functions, leaves,  # noqa: F401
                            need_ftrace, need_mount_namespace, proceed, programs_fixture,
                            read_number, started, unprivileged, wait_until)

pytestmark = pytest.mark.usefixtures("programs")
PIPE_BYTES = 1 << 20


def samples_so_far(path):
    """Of a recording that is still being written, or was cut."""
    done = run("pkscript", "--format", "jsonl", path, status=None)
    return sum(b'"first"' in line for line in done.stdout.splitlines())


@pytest.mark.parametrize("command, status", [
    ("true", 0), ("sh -c 'exit 42'", 42), ("sh -c 'kill -USR1 $$'", 128 + signal.SIGUSR1),
    ("./missing", 127), ("/dev/null", 126)])
def test_exit_status(command, status):
    shell(f"pkrec -o run.pkd -- {command}", status=status)
    assert Path("run.pkd").exists() == (status not in (126, 127))


@pytest.mark.parametrize("before", ["", "trap '' PIPE INT CHLD HUP; ulimit -Sn 300;"])
def test_the_workload_sees_what_it_would_without_pkrec(before):
    probes = ["cat", "env -u _", "grep -E ^Sig[BI] /proc/self/status", "ls /proc/self/fd",
              "grep files /proc/self/limits"]

    def seen(recorder):
        script = "; ".join(f"{recorder} {probe}" for probe in probes)
        return shell(f"{before} {script}; true", stdin=b"typed\n").stdout

    assert seen("pkrec -o run.pkd --") == seen("")


@pytest.mark.parametrize("output", [(), ("-o", "-"), ("-o", "/dev/stdout")])
def test_the_workloads_output_stays_out_of_the_recording(output):
    done = run("pkrec", *output, "--", "echo", "spoken")
    assert b"spoken\n" in done.stderr
    assert as_json("pkinfo", stdin=done.stdout)["complete"]


@pytest.mark.parametrize("line", [
    "pkrec -- touch ran > out 2>&1", "pkrec -- touch ran 2>&1 | cat > out",
    "pkrec -- touch ran >> out 2>> out", "pkrec -o /dev/stdout -- touch ran 2>&1 | cat > out",
    "pkrec -p $$ --duration 1 > out 2>&1"])
def test_standard_error_may_not_share_the_recording(line):
    shell(line, status=2)
    assert "-o FILE" in Path("out").read_text()
    assert not Path("ran").exists()


@pytest.mark.parametrize("line", ["pkrec -- touch ran > /dev/null 2>&1",
                                  "pkrec -o run.pkd -- touch ran > log 2>&1"])
def test_standard_error_may_share_what_keeps_no_recording(line):
    shell(line)
    assert Path("ran").exists()


def test_on_a_terminal_it_writes_run_pkd_and_keeps_the_last():
    Path("run.pkd").write_text("the last one")
    outer, inner = pty.openpty()
    with open(outer, "rb", 0), open(inner, "wb", 0) as terminal:
        with started("pkrec", "--", "./missing", stdout=terminal) as recorder:
            finished(recorder, 127)
        assert os.listdir() == ["run.pkd"]
        with started("pkrec", "--", "true", stdout=terminal) as recorder:
            finished(recorder)
            assert b"run.pkd" in recorder.stderr.read()
    assert Path("run.pkd.old").read_text() == "the last one"
    assert as_json("pkinfo", "run.pkd")["complete"]


def test_a_failed_start_keeps_the_old_file_and_a_new_one_is_private():
    Path("out").write_text("precious")
    Path("out").chmod(0o644)
    run("pkrec", "-o", "out", "--", "./missing", status=127)
    run("pkrec", "-o", "out", "-b", "--branch-source", "hardware", "-e", "cpu-clock", "--", "true",
        status=125)
    assert os.listdir() == ["out"] and Path("out").read_text() == "precious"
    run("pkrec", "-o", "out", "--", "true")
    assert stat.S_IMODE(Path("out").stat().st_mode) == 0o600


def test_the_run_describes_itself():
    run("pkrec", "--delay", "1", "-o", "run.pkd", "--", "sh", "-c", "sleep 0.1; exit 3", status=3)
    shown = text("pkinfo", "run.pkd")
    for fact in ("sh -c sleep 0.1; exit 3", os.uname().release, os.uname().nodename):
        assert fact in shown


def test_it_streams_and_kill_9_loses_nothing_that_was_flushed(programs):
    with started("pkrec", "-o", "run.pkd", "--", programs / "stepper", "first=200", "hello",
                 "line") as recorder:
        read_number(recorder.stdout)
        wait_until(lambda: samples_so_far("run.pkd") > 20)
        flushed = samples_so_far("run.pkd")
        recorder.kill()
        recorder.wait()
    assert not as_json("pkinfo", "run.pkd", status=3)["complete"]
    assert samples_so_far("run.pkd") >= flushed


def test_sigusr2_flushes_and_ends_neither_recorder_nor_workload(programs):
    with started("pkrec", "-o", "run.pkd", "--", programs / "stepper", "first=200", "hello",
                 "line") as recorder:
        read_number(recorder.stdout)
        recorder.send_signal(signal.SIGUSR2)
        wait_until(lambda: samples_so_far("run.pkd") > 20)
        recorder.send_signal(signal.SIGUSR2)
        proceed(recorder)
        assert recorder.wait() == 0
    assert as_json("pkinfo", "run.pkd")["complete"]


def test_kill_9_leaves_no_tracing_behind():
    need_ftrace()

    def instances():
        return text("unshare", "-m", "sh", "-c",
                    "mkdir -p tracing && mount -t tracefs none tracing && ls tracing/instances")

    with controlled("--ftrace-event", "sched:sched_switch", "--", "cat") as recorder:
        assert f"pkrec-{recorder.pid}-" in instances()
        recorder.kill()
        wait_until(lambda: f"pkrec-{recorder.pid}-" not in instances())


def assert_every_fault_is_sampled_or_counted(recording, faults):
    summary = as_json("pkinfo", stdin=recording)
    assert summary["lost"] > 0
    # Starting the program takes some faults too.
    assert faults <= summary["samples"] + summary["lost"] < faults + 1000
    filtered = run("pkfilter", "--event", "faults", stdin=recording).stdout
    assert as_json("pkreport", stdin=filtered)["inputs"][0]["lost"] == summary["lost"]


def test_a_stalled_consumer_costs_counted_losses(programs):
    read_end, write_end = os.pipe()
    fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    os.write(write_end, bytes(PIPE_BYTES))
    # The environment lies at the top of the stack, so it makes every copy a long one.
    with open(read_end, "rb") as pipe, \
            started("pkrec", "-e", "faults", "-c", "1", "-g", "--", programs / "stepper",
                    "nap=1200", "faults=20000", "hello", stdout=write_end,
                    env={**os.environ, "BALLAST": "x" * 30000}) as recorder:
        os.close(write_end)
        while not recorder.stderr.readline().strip().isdigit():
            assert recorder.poll() is None
        recording = pipe.read()[PIPE_BYTES:]
        finished(recorder)
        assert b"lost" in recorder.stderr.read()
    assert_every_fault_is_sampled_or_counted(recording, 20000)


def test_a_loss_at_the_very_end_is_counted(programs):
    if int(os.uname().release.split(".")[0]) < 6:
        pytest.skip("before Linux 6.0 an event does not count its losses")
    with controlled("-e", "faults", "-c", "1", "-m", "64K", "-o", "run.pkd", "--",
                    programs / "stepper", "line", "faults=20000", "hello") as recorder:
        recorder.send_signal(signal.SIGSTOP)
        os.waitpid(recorder.pid, os.WUNTRACED)
        proceed(recorder)
        pid = read_number(recorder.stdout)
        wait_until(lambda: ") Z " in Path(f"/proc/{pid}/stat").read_text())
        recorder.send_signal(signal.SIGCONT)
        finished(recorder)
    assert_every_fault_is_sampled_or_counted(Path("run.pkd").read_bytes(), 20000)


def catches_interrupts(pid):
    caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(caught, 16) >> (signal.SIGINT - 1) & 1


def test_ctrl_c_on_a_pipeline_still_gives_the_report(programs):
    need_root()
    restore = ("env", "--default-signal=INT")
    with controlled("-a", pkrec=(*restore, "pkrec")) as recorder, \
            started(*restore, "pkreport", "--comm", "stepper", stdin=recorder.stdout) as reporter:
        run(programs / "stepper", "first=100")
        wait_until(lambda: catches_interrupts(reporter.pid))
        for process in (reporter, recorder):
            process.send_signal(signal.SIGINT)
        assert b" first" in reporter.stdout.read()
        finished(recorder)
        finished(reporter)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_recording_cleanly_and_reaches_the_workload(programs, number):
    with started("env", "--default-signal", "pkrec", "-o", "run.pkd", "--", programs / "stepper",
                 "first=50", "hello", "line") as recorder:
        read_number(recorder.stdout)
        recorder.send_signal(number)
        finished(recorder, 128 + number)
    assert leaves(samples("run.pkd"))["first"] > 0


def on_a_terminal(terminal, *argv):
    """Starts a command that leads the terminal's session."""
    return started(*argv, preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0))


def test_a_hang_up_reaches_the_workload_when_pkrec_leads_the_session(programs):
    outer, inner = pty.openpty()
    with open(outer, "rb", 0) as keyboard, open(inner, "wb", 0), \
            on_a_terminal(inner, "env", "--default-signal", "pkrec", "-o", "run.pkd", "--",
                          programs / "stepper", "hello", "line") as recorder:
        read_number(recorder.stdout)
        keyboard.close()
        finished(recorder, 128 + signal.SIGHUP)
    assert as_json("pkinfo", "run.pkd")["complete"]


def test_ctrl_c_spares_a_workload_that_inherited_it_ignored(programs):
    outer, inner = pty.openpty()
    with open(outer, "wb", 0) as keyboard, open(inner, "wb", 0), \
            on_a_terminal(inner, "env", "--ignore-signal=INT", "pkrec", "-o", "run.pkd", "--",
                          programs / "stepper", "hello", "line") as recorder:
        read_number(recorder.stdout)
        keyboard.write(b"\x03")
        wait_until(lambda: run("pkinfo", "run.pkd", status=None).returncode == 0)
        proceed(recorder)
        finished(recorder)


def sleeps_with_its_handlers_set(pid):
    """pkrec sets a handler for SIGBUS just before it opens the output."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = dict(line.split(":\t", 1) for line in lines if ":\t" in line)
    return status["State"][0] == "S" and int(status["SigCgt"], 16) >> (signal.SIGBUS - 1) & 1


def test_the_wait_for_a_fifos_reader_can_be_ended():
    os.mkfifo("fifo")
    with started("env", "--default-signal", "pkrec", "-o", "fifo", "--", "touch",
                 "ran") as recorder:
        wait_until(lambda: sleeps_with_its_handlers_set(recorder.pid))
        recorder.terminate()
        finished(recorder, -signal.SIGTERM)
    assert not Path("ran").exists()


def test_a_closed_pipe_is_reported_and_the_workload_is_left_to_finish():
    with controlled("--", "sh", "-c", "read word; touch done") as recorder:
        recorder.stdout.close()
        while b"closed the pipe" not in recorder.stderr.readline():
            assert recorder.poll() is None
        proceed(recorder)
        finished(recorder, 125)
    assert Path("done").exists()


def test_a_full_disk_is_reported_and_what_was_written_reads(programs):
    need_mount_namespace()
    os.mkdir("disk")
    # The workload fills the disk once a part of the recording is on it.
    workload = (f"{programs}/stepper first=100; "
                "until pkscript disk/run.pkd 2>&- | grep -q first; do sleep 0.1; done; "
                f"cat /dev/zero > disk/filler 2>&-; {programs}/stepper second=100; "
                "for i in $(seq 600); do /bin/true; done")
    done = run("unshare", "-m", "sh", "-c", "mount -t tmpfs -o size=1m none disk; "
               'pkrec -o disk/run.pkd -- sh -c "$0"; status=$?; cp disk/run.pkd .; exit $status',
               workload, status=125)
    assert b"No space left" in done.stderr
    assert leaves(samples("run.pkd", status=3))["first"] > 0


def test_an_ordinary_user_gets_whole_stacks_and_is_told_what_is_missing(programs):
    done = run(*unprivileged(programs), "--", programs / "stepper", "first=200")
    assert b"perf_event_paranoid" in done.stderr
    assert sum(functions(sample)[0] == "first" and "main" in functions(sample)
               for sample in samples(stdin=done.stdout)) > 20
    report = run("pkreport", stdin=done.stdout)
    assert b"kernel time" in (report.stdout + report.stderr).lower()


def test_an_ordinary_user_needs_no_locked_memory_of_their_own(programs):
    limit, _, *pkrec = unprivileged(programs)
    done = run(limit, "--memlock=0", *pkrec, "--", programs / "stepper", "first=100")
    assert leaves(samples(stdin=done.stdout))["first"] > 0


@pytest.mark.parametrize("arguments, remedy", [
    ("-a", "perf_event_paranoid=0"), ("-e cpu-clock:k", "perf_event_paranoid=1"),
    ("-m 512M", "ulimit -l"), ("-p 1", "owner"), ("-e sched:sched_switch", "root")])
def test_each_refusal_to_an_ordinary_user_names_the_remedy(programs, arguments, remedy):
    done = run(*unprivileged(programs), *arguments.split(), "--", "true", status=125)
    assert remedy in done.stderr.decode()
