"""pkrec with trace events on this machine's kernel. tests/guest has the function tracers."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from conformance.decode import decode
from harness import as_json, compile_workload, records, run, shell, text
from live_recording import controlled, finished, need_ftrace, two_cpus
from tracing.outcomes import CHECKS, SCENARIOS, count_calls

GETSID = "syscalls:sys_enter_getsid"
MOUNT = "mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing"


def with_tracefs(command, **options):
    """Runs a shell command where tracefs is mounted, leaving this machine's mounts alone."""
    return run("unshare", "-m", "sh", "-c", f"{MOUNT} && {command}", **options)


@pytest.fixture(scope="module", autouse=True)
def workload_on_path(tmp_path_factory):
    need_ftrace()
    folder = tmp_path_factory.mktemp("bin")
    compile_workload("traced_calls.c", folder / "traced_calls")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=":")
        yield


def record(*arguments, **options):
    return run("pkrec", "-o", "run.pkd", *arguments, **options)


def traces(*arguments):
    return [record for record in records(*arguments) if record["type"] == "trace"]


@pytest.mark.parametrize("scenario, method", [(scenario, "events") for scenario in CHECKS] + [
    ("delay", "events-text"), ("thread", "events-text"), ("launch", "events-text")])
def test_scenario(scenario, method):
    with_tracefs(f"{SCENARIOS} {scenario} {method}", timeout=300)
    CHECKS[scenario](Path())


@pytest.mark.parametrize("commands, paused", [("enable disable", False),
                                              ("enable disable enable", True)])
def test_a_pause_is_stated(commands, paused):
    with controlled("-o", "run.pkd", "-D", -1, "--ftrace-event", GETSID, "-p", os.getpid()) as rec:
        for command in (*commands.split(), "stop"):
            rec.tell(command)
        finished(rec)
    assert ('"key":"paused"' in decode(Path("run.pkd").read_bytes())[0]) == paused


def test_tracefs_is_not_left_mounted():
    mounts = text("unshare", "-m", "sh", "-c",
                  "umount /sys/kernel/tracing /sys/kernel/debug/tracing;"
                  f"pkrec -o run.pkd --ftrace-event {GETSID} -- cat /proc/self/mounts &&"
                  "cat /proc/self/mounts")
    assert "proc" in mounts and "tracefs" not in mounts


def test_nothing_before_the_exec_is_traced():
    record("-e", "none", "--ftrace-event", "syscalls:*", "--", "traced_calls", "getsid:3")
    found = traces("run.pkd")
    assert "sys_exit_execve" in found[0]["text"]
    assert {trace["comm"] for trace in found} == {"traced_calls"}
    assert as_json("pkinfo", "run.pkd")["samples"] == 0


def test_filters_run_in_the_kernel():
    record("--ftrace-event", "raw_syscalls:sys_enter if id == 124", "--",
           "traced_calls", "getpgid:5", "getsid:7")
    assert re.findall(r"sys_enter: NR (\d+)", text("pktrace", "run.pkd")) == ["124"] * 7


def test_only_the_cpus_asked_for_are_traced():
    cpus = two_cpus()
    record("--ftrace-event", GETSID, "--cpu", cpus[1], "--", "sh", "-c",
           f"taskset -c {cpus[0]} traced_calls getsid:5;"
           f"taskset -c {cpus[1]} traced_calls getsid:7")
    assert [trace["cpu"] for trace in traces("run.pkd")] == [cpus[1]] * 7


def test_the_whole_machine_is_traced():
    record("-a", "-e", "none", "--ftrace-event", GETSID, "--", "traced_calls", "name:all-of-it",
           "getsid:9")
    assert len(traces("--comm", "all-of-it", "run.pkd")) == 9


def test_every_event_is_kept_or_counted_as_lost():
    record("-e", "none", "--ftrace-buffer", "8", "--ftrace-event", GETSID, "--",
           "traced_calls", "getsid:300000")
    summary = as_json("pkinfo", "run.pkd")
    assert summary["lost"] > 0
    assert summary["trace_records"] + summary["lost"] == 300000
    assert re.search(r"^CPU:\d+ \[LOST \d+ EVENTS\]$", text("pktrace", "run.pkd"), re.M)


def test_raw_events_print_as_the_kernel_prints_them():
    """Two recorders, one inside the other, take the same events as text and as pages."""
    events = "sched:sched_process_*,signal:*,task:*,exceptions:*,kmem:kmalloc,raw_syscalls:*"
    shell(f"pkrec -e none --ftrace-text --ftrace-event '{events}' -o text.pkd -- "
          f"pkrec -e none --ftrace-event '{events}' -o raw.pkd -- "
          "sh -c 'trap : USR1; traced_calls child getsid:2; kill -USR1 $$'")

    def lines(recording):
        """The two buffers take their own times, between which a reschedule may fall due, and the
        kernel's text hashes pointers."""
        lines = text("pktrace", recording).splitlines()
        noise = r"^.*?-(\d+ +\[\d+\] .).|\d+\.\d{6}:|ptr=\w+"
        return [re.sub(noise, r"\1", line) for line in lines]
    raw, kernels = lines("raw.pkd"), set(lines("text.pkd"))
    assert len(raw) > 100 and any("call_site=" in line for line in raw)
    assert [line for line in raw if line not in kernels] == []


def test_a_threads_name_stays_text():
    record("--ftrace-event", f"{GETSID},task:task_rename", "--", "traced_calls", "name:a\n\x1b[2J",
           "getsid:1")
    lines = text("pktrace", "run.pkd").splitlines()
    assert "\x1b" not in "".join(lines)
    assert r"newcomm=a\x0a\x1b[2J " in lines[-2] and r"a\x0a\x1b[2J-" in lines[-1]


@pytest.mark.parametrize("form", [(), ("--ftrace-text",)])
@pytest.mark.parametrize("event", ["sched_switch", "sched_waking"])
def test_a_thread_outside_the_recording_is_named(event, form):
    """The two share a CPU and take turns, so the outsider wakes the workload and yields to it."""
    Path("outsider").symlink_to(shutil.which("bash"))
    os.mkfifo("there")
    os.mkfifo("back")
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    turns = "exec >there <back; for turn in $(seq 40); do echo; read -r line; done"
    # An answer given at once may find the workload still runnable, with no need of waking.
    answers = "exec <there >back; while read -r line; do read -r -t 0.005 line; echo; done"
    with subprocess.Popen([*pinned, "./outsider", "-c", answers]) as outsider:
        try:
            record("--ftrace-event", f"sched:{event}", *form, "--", *pinned, "sh", "-c", turns)
        finally:
            outsider.kill()
    theirs = traces("--tid", outsider.pid, "run.pkd")
    named = text("pktrace", "--comm", "outsider", "run.pkd").splitlines()
    assert named and all(f" outsider-{outsider.pid} " in line for line in named)
    assert {trace["comm"] for trace in theirs[-len(named):]} == {"outsider"}
    assert all(trace["comm"] for trace in theirs)


def test_sampled_tracepoints_print_their_fields():
    record("-e", GETSID, "--", "traced_calls", "getsid:4")
    assert text("pktrace", "run.pkd").count("sys_enter_getsid: pid: 0x00000000\n") == 4
    stripped = shell("pksym --strip run.pkd | pktrace").stdout.decode()
    assert stripped.count(": sys_enter_getsid: [stripped]\n") == 4


def test_tracepoints_of_perf_print_their_fields():
    with_tracefs(f"perf record -q -o perf.data -e {GETSID} -- traced_calls getsid:4")
    assert count_calls("perf.data", "getsid") == 4


def test_kernel_addresses_in_the_fields_of_perfs_tracepoints_are_named():
    with_tracefs("perf record -q -N -o perf.data -e kmem:kmalloc -- ls /")
    theirs = with_tracefs("perf script -F trace").stdout.decode()
    ours = shell("pkread perf.data | pkscript").stdout.decode()
    sites = [sorted(re.findall(r"call_site=\(?([A-Za-z_][\w.]*\+0x[0-9a-f]+)", listing))
             for listing in (ours, theirs)]
    assert sites[0] and sites[0] == sites[1]


def files_of_children(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [fd for child in children for fd in Path(f"/proc/{child}/fd").iterdir()]


def test_the_guardian_holds_no_pipe_of_the_pipeline():
    with subprocess.Popen(["pkrec", "-e", "none", "--ftrace-event", GETSID, "-a"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        try:
            deadline = time.monotonic() + 60
            while len(held := files_of_children(recorder.pid)) != 1:
                assert time.monotonic() < deadline, held
                time.sleep(0.01)
            for pipe in (recorder.stdout, recorder.stderr):
                assert os.readlink(held[0]) != os.readlink(f"/proc/self/fd/{pipe.fileno()}")
        finally:
            recorder.terminate()
            recorder.stdout.read()


@pytest.mark.parametrize("arguments, message", [
    (["--ftrace-event", "sched:no_such_event"], "no trace event matches sched:no_such_event"),
    (["--ftrace-event", "../x:y"], "not a trace event"),
    (["--ftrace-event", f"{GETSID} if nothing == 1"], "refuses the filter.*[Ff]ield not found"),
    (["--ftrace-text"], "nothing to trace"),
    (["--ftrace", "function", "--graph-depth", "2"], "need --ftrace function_graph"),
    (["--trace-funcs", "vfs_read:traceoff"], "not a function's name"),
])
def test_a_bad_request_is_explained(arguments, message):
    failed = record(*arguments, "--", "touch", "ran", status=None)
    assert failed.returncode in (2, 125) and not Path("ran").exists()
    assert re.search(message, failed.stderr.decode())


@pytest.mark.parametrize("tracer", ["function", "function_graph"])
def test_a_tracer_works_or_its_refusal_is_explained(tracer):
    done = record("--ftrace", tracer, "--trace-funcs", "*sys_getsid", "--", "traced_calls",
                  "getsid:3", status=None)
    if done.returncode:
        assert re.search(f"without the {tracer} tracer|{tracer} tracer is not allowed|top level",
                         done.stderr.decode())
    else:
        assert count_calls("run.pkd", "getsid") >= 3
