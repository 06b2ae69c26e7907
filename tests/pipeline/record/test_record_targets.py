"""Whom and when pkrec records: targets, windows, repeats and time off the CPU."""

import os
import re
import resource
import signal
from collections import Counter
from pathlib import Path

import pytest

from harness import as_json, compile_workload, need_root, records, run, samples, shell, text
from live_recording import (MS, controlled, finished, functions, leaves,  # noqa: F401
                            need_ftrace, need_mount_namespace, period_under, proceed,
                            programs_fixture, read_number, started, two_cpus, unprivileged,
                            wait_until)

EACH_FAULT = ("-e", "faults", "-c", "1")
TRACKERS = ["dummy", "faults"]


def faults_by(key, path="run.pkd"):
    """Stepper's deliberate page faults, counted by a field of the sample."""
    return Counter(sample[key] for sample in samples(path) if functions(sample)[0] == "touch_pages")


@pytest.mark.parametrize("tracker", ["dummy", "cpu-clock", "task-clock"])
def test_delay_skips_the_start_and_still_names_what_it_loaded(programs, tracker):
    printed = run("pkrec", "--delay", "500", "-e", "cpu-clock,task-clock", "--tracking-event",
                  tracker, "-o", "run.pkd", "--", programs / "stepper", "start_up=100", "fork",
                  f"load={programs}/libstep.so", "name=renamed", "start_up=300", "time",
                  "library=350").stdout
    recorded = records("run.pkd")
    opened_ns = next(item["time_ns"] for item in recorded if item["type"] == "comm") + 500 * MS
    taken = [item for item in recorded if item["type"] == "sample"]
    assert min(sample["time_ns"] for sample in taken) >= opened_ns
    # On a busy machine the start-up itself can overrun the delay.
    started_up_ns = max(map(int, printed.split()))
    assert not leaves(taken)["start_up"] or started_up_ns > opened_ns
    working = [sample for sample in taken if functions(sample)[0] == "library_work"]
    assert len(working) > 0.7 * sum(sample["time_ns"] > started_up_ns for sample in taken)
    assert leaves(taken)[None] < 0.01 * len(taken)
    assert len({sample["pid"] for sample in working}) == 2
    assert {sample["comm"] for sample in working} == {"renamed"}
    assert as_json("pkinfo", "run.pkd")["tracking_event"] == tracker


@pytest.mark.usefixtures("programs")
def test_a_delay_longer_than_the_run_is_said_now_and_in_reports():
    done = run("pkrec", "--delay", "600000", "--", "true")
    assert b"delay" in done.stderr
    report = run("pkreport", stdin=done.stdout, status=None)
    assert b"delay" in report.stdout + report.stderr


def test_the_delay_can_be_interrupted(programs):
    with started(programs / "stepper", "line") as workload, \
            controlled("--delay", "600000", "-p", workload.pid, "-o", "run.pkd") as recorder:
        recorder.send_signal(signal.SIGINT)
        finished(recorder)
        assert workload.poll() is None
    assert as_json("pkinfo", "run.pkd")["complete"]


def test_duration_closes_the_recording_and_then_waits_for_the_workload(programs):
    with started("pkrec", "--duration", "100", "--", "sh", "-c", "read word; exit 7") as recorder:
        assert as_json("pkinfo", stdin=recorder.stdout.read())["complete"]
        assert recorder.poll() is None
        proceed(recorder)
        finished(recorder, 7)


@pytest.mark.parametrize("tracker", TRACKERS)
def test_control_opens_and_closes_the_window(programs, tracker):
    steps = [word for count in (1, 20, 300, 4000, 50000)
             for word in ("line", f"faults={count}", "hello")]
    with controlled(*EACH_FAULT, "--tracking-event", tracker, "-D", "-1", "-o", "run.pkd", "--",
                    programs / "stepper", *steps) as recorder:
        for command in ("ping", "enable", "disable", "enable", "stop"):
            recorder.tell(command)
            proceed(recorder)
            read_number(recorder.stdout)
        finished(recorder)
    assert faults_by("event") == {"faults": 4020}


def test_control_through_fifos(programs):
    script = ("exec 3<>ctl 4<>ack; echo enable >&3; read answer <&4; "
              f"{programs}/stepper faults=33; echo disable >&3; read answer <&4; "
              f"{programs}/stepper faults=500")
    os.mkfifo("ctl")
    os.mkfifo("ack")
    run("pkrec", *EACH_FAULT, "-D", "-1", "--control", "fifo:ctl,ack", "-o", "run.pkd", "--",
        "sh", "-c", script)
    assert faults_by("comm") == {"stepper": 33}


def test_threads_and_children_are_followed_unless_told_not_to(programs):
    steps = (programs / "stepper", "fork", "thread", "faults=30", "end", "join", "faults=7")
    run("pkrec", *EACH_FAULT, "-o", "run.pkd", "--", *steps)
    assert sorted(faults_by("tid").values()) == [7, 7, 30, 30]
    run("pkrec", *EACH_FAULT, "--no-inherit", "-o", "run.pkd", "--", *steps)
    assert list(faults_by("tid").values()) == [7]


def record_attached(workload, *arguments):
    """Attaches, lets stepper past its `line`, and expects pkrec to end when its target does."""
    with controlled(*arguments, "-o", "run.pkd") as recorder:
        proceed(workload)
        finished(recorder)


def test_pid_takes_old_and_new_threads(programs):
    with started(programs / "stepper", "thread", "name=old)", "hello", "await", "faults=11", "end",
                 "line", "thread", "name=new", "faults=5", "end", "post", "join") as workload:
        read_number(workload.stdout)
        record_attached(workload, *EACH_FAULT, "--pid", workload.pid)
    assert faults_by("comm") == {"old)": 11, "new": 5}


def test_pid_whose_first_thread_has_exited(programs):
    with started(programs / "stepper", "thread", "line", "faults=11", "end", "leave") as workload:
        wait_until(lambda: ") Z " in Path(f"/proc/{workload.pid}/stat").read_text())
        record_attached(workload, *EACH_FAULT, "--pid", workload.pid)
    assert faults_by("pid") == {workload.pid: 11}


def test_threads_born_during_the_attach_are_each_recorded_once(programs):
    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    count = max(1, min(600, min(descriptors, 12000) // (3 * os.cpu_count())))
    with started(programs / "stepper", "hello", f"thread={count}", "await", "faults=5", "end",
                 "hello", "line", f"post={count}", "join") as workload:
        read_number(workload.stdout)
        with controlled(*EACH_FAULT, "-D", "-1", "--pid", workload.pid, "-o",
                        "run.pkd") as recorder:
            # The window opens after the last birth, so that the counts depend on the attach alone.
            read_number(workload.stdout)
            recorder.tell("enable")
            proceed(workload)
            finished(recorder)
    faults = list(faults_by("tid").values())
    assert max(faults) == 5 and faults.count(5) == count


def test_no_inherit_leaves_out_a_thread_that_a_busy_parent_makes_after_the_attach(programs):
    with started(programs / "stepper", "hello", "first=300", "line", "thread", "await", "faults=9",
                 "end", "faults=5", "hello", "line", "post", "join") as workload:
        read_number(workload.stdout)
        with controlled(*EACH_FAULT, "--no-inherit", "--pid", workload.pid, "-o",
                        "run.pkd") as recorder:
            proceed(workload)
            read_number(workload.stdout)
            recorder.tell("disable")
            recorder.tell("enable")
            proceed(workload)
            finished(recorder)
    assert faults_by("tid") == {workload.pid: 5}


@pytest.mark.parametrize("tracker", TRACKERS)
def test_tid_takes_one_thread_and_ends_with_it(programs, tracker):
    with started(programs / "stepper", "thread", "hello", "await", "faults=40", "end", "line",
                 "faults=900", "post", "line") as workload:
        worker = read_number(workload.stdout)
        record_attached(workload, *EACH_FAULT, "--tracking-event", tracker, "--tid", worker)
        assert workload.poll() is None
    assert faults_by("tid") == {worker: 40}
    assert {sample["tid"] for sample in samples("run.pkd")} == {worker}


def test_tid_has_the_names_of_a_library_that_another_thread_loads(programs):
    with started(programs / "stepper", "thread", "hello", "await", "library=150", "end", "line",
                 f"load={programs}/libstep.so", "post", "first=50", "line") as workload:
        record_attached(workload, "--tid", read_number(workload.stdout))
    counts = leaves(samples("run.pkd"))
    assert counts["library_work"] > 0.8 * sum(counts.values()) > 20
    assert not counts["first"]


@pytest.mark.parametrize("tracker", TRACKERS)
@pytest.mark.parametrize("user", ["root", "ordinary"])
def test_cpu_samples_only_there_but_tracks_everywhere(programs, tracker, user):
    if user == "root":
        need_root()
    pkrec = ["pkrec"] if user == "root" else unprivileged(programs)
    away, chosen = two_cpus()
    done = run("taskset", "-c", away, *pkrec, *EACH_FAULT, "--tracking-event", tracker, "--cpu",
               chosen, "--", programs / "stepper", "name=mover", "faults=500", f"cpu={chosen}",
               "faults=21")
    Path("run.pkd").write_bytes(done.stdout)
    assert faults_by("comm")["mover"] == 21
    assert {sample["cpu"] for sample in samples("run.pkd")} == {chosen}


def test_a_default_recording_can_be_cut_by_cpu(programs):
    one, other = two_cpus()
    run("pkrec", "-o", "run.pkd", "--", programs / "stepper", f"cpu={one}", "first=60",
        f"cpu={other}", "second=60")
    counts = leaves(samples("--cpu", other, "run.pkd"))
    assert counts["second"] and not counts["first"]


def test_all_cpus_names_a_process_that_was_already_running(programs):
    need_root()
    with started(programs / "stepper", "hello", "line", "first=100", "hello", "line") as workload:
        read_number(workload.stdout)
        with controlled("-a", "-o", "run.pkd") as recorder:
            proceed(workload)
            read_number(workload.stdout)
            recorder.send_signal(signal.SIGTERM)
            finished(recorder)
    taken = samples("--pid", workload.pid, "run.pkd")
    assert period_under(taken, "first") > 20 * MS and period_under(taken, "main") > 20 * MS
    assert {sample["comm"] for sample in taken} == {"stepper"}


@pytest.mark.usefixtures("programs")
def test_kernel_workers_have_the_kernels_names_and_not_those_of_proc():
    need_root()
    if "kworker/" not in text("ps", "-e", "-o", "comm"):
        pytest.skip("this PID namespace hides kernel threads")
    recording = run("pkrec", "-a", "--call-graph", "none", "--", "true").stdout
    workers = {item["comm"] for item in records(stdin=recording)
               if item["type"] == "comm" and re.match(r"kworker/u?\d", item["comm"] or "")}
    assert workers
    assert [name for name in workers if not re.fullmatch(r"kworker/u?\d+:\d+H?", name)] == []


@pytest.fixture(name="cgroup")
def cgroup_fixture():
    need_root()
    roots = [line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()
             if line.split()[2] == "cgroup2"]
    if not roots or "perf_event" in Path("/proc/self/cgroup").read_text():
        pytest.skip("the perf_event controller is not on a unified hierarchy")
    folder = Path(roots[0], f"pk-test-{os.getpid()}")
    try:
        folder.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error}")
    yield folder
    folder.rmdir()


def test_cgroup(programs, cgroup):
    script = (f"{programs}/stepper faults=500; "
              f"sh -c 'echo $$ > {cgroup}/cgroup.procs; exec {programs}/stepper faults=17'")
    run("pkrec", *EACH_FAULT, "--cgroup", cgroup.name, "-o", "run.pkd", "--", "sh", "-c", script)
    assert faults_by("comm") == {"stepper": 17}


def test_repeats_and_appended_recordings_are_separate_runs(programs):
    record = f"pkrec {' '.join(EACH_FAULT)}"
    shell(f"{record} --repeat 3 -- {programs}/stepper faults=10 > run.pkd")
    shell(f"{record} -- ./missing >> run.pkd", status=127)
    shell(f"{record} -- {programs}/stepper faults=4 >> run.pkd")
    assert as_json("pkinfo", "run.pkd")["complete"]
    assert [leaves(samples("--run", number, "run.pkd"))["touch_pages"]
            for number in (1, 2, 3, 4)] == [10, 10, 10, 4]


@pytest.mark.usefixtures("programs")
def test_repeat_gives_the_first_failing_status():
    run("pkrec", "--repeat", "3", "--", "sh", "-c",
        "echo >> runs; exit $(($(wc -l < runs) % 3 * 5))", status=5)
    assert Path("runs").read_text() == "\n" * 3


def test_off_cpu_shows_300_ms_of_work_and_700_ms_of_sleep():
    need_root()
    program = compile_workload("work_then_sleep.c", Path("work_then_sleep").absolute())
    printed = text("pkrec", "--off-cpu", "-o", "run.pkd", "--", program)
    running, preempted, stalled, asleep = map(int, printed.split())
    on_cpu, off_cpu = (samples("--event", name, "run.pkd") for name in ("cpu-clock", "off-cpu"))
    # A stall swallows timer samples, so it may show in whole, in part or not at all.
    assert 0.95 * running < period_under(on_cpu, "work") < 1.05 * (running + stalled)
    assert (0.95 * (running + preempted) < period_under(on_cpu + off_cpu, "work")
            < 1.05 * (running + preempted + stalled))
    assert 0.95 * 700 * MS < period_under(off_cpu, "nap") < 1.05 * asleep


def test_a_short_wait_without_privilege_has_the_time_but_no_stack(programs):
    done = run(*unprivileged(programs), "--off-cpu", "--", programs / "stepper", "nap=40")
    waits = samples("--event", "off-cpu", stdin=done.stdout)
    assert {tuple(functions(sample)) for sample in waits} == {("[no stack]",)}
    assert period_under(waits, "[no stack]") >= 0.95 * 40 * MS


def test_off_cpu_counts_a_wait_that_is_open_from_start_to_end(programs):
    with started(programs / "stepper", "hello", "line") as workload:
        read_number(workload.stdout)
        done = run("pkrec", "--off-cpu", "--pid", workload.pid, "--duration", "200")
    waits = samples("--event", "off-cpu", stdin=done.stdout)
    assert sum(sample["period"] for sample in waits) >= 0.95 * 200 * MS
    assert {sample["tid"] for sample in waits} == {workload.pid}


TRACE_GETPPID = ("-e", "none", "--ftrace-event", "syscalls:sys_enter_getppid", "-o", "run.pkd")


def test_tracing_obeys_the_same_window_and_threads(programs):
    need_ftrace()
    with started(programs / "stepper", "thread", "hello", "await", "getppid=5", "hello", "await",
                 "getppid=70", "end", "line", "post", "line", "getppid=900", "post",
                 "line") as workload:
        worker = read_number(workload.stdout)
        with controlled(*TRACE_GETPPID, "--tid", worker, "-D", "-1") as recorder:
            proceed(workload)
            read_number(workload.stdout)
            recorder.tell("enable")
            proceed(workload)
            finished(recorder)
    summary = as_json("pkinfo", "run.pkd")
    assert (summary["samples"], summary["trace_records"]) == (0, 70)


def test_tracing_a_process_takes_old_and_new_threads_and_no_bystander(programs):
    need_ftrace()
    with started(programs / "stepper", "thread", "hello", "await", "getppid=11", "end", "line",
                 "thread", "getppid=5", "end", "post", "join", "getppid=2") as workload:
        read_number(workload.stdout)
        with controlled(*TRACE_GETPPID, "--pid", workload.pid) as recorder:
            run(programs / "stepper", "getppid=900")
            proceed(workload)
            finished(recorder)
    calls = Counter(item["tid"] for item in records("run.pkd") if item["type"] == "trace")
    assert sorted(calls.values()) == [2, 5, 11]


def test_duration_ends_a_trace(programs):
    need_ftrace()
    with controlled(*TRACE_GETPPID, "-D", "-1", "--duration", "1", "--", programs / "stepper",
                    "line", "getppid=900") as recorder:
        recorder.tell("enable")
        wait_until(lambda: run("pkinfo", "run.pkd", status=None).returncode == 0)
        proceed(recorder)
        finished(recorder)
    assert as_json("pkinfo", "run.pkd")["trace_records"] == 0


def test_cpu_takes_bystanders_too(programs):
    need_root()
    cpu = min(os.sched_getaffinity(0))
    with started(programs / "stepper", f"cpu={cpu}", "hello", "line", "faults=9") as bystander:
        read_number(bystander.stdout)
        with controlled(*EACH_FAULT, "--cpu", cpu, "-o", "run.pkd", "--", "cat") as recorder:
            proceed(bystander)
            finished(bystander)
            recorder.stdin.close()
            finished(recorder)
    assert faults_by("pid")[bystander.pid] == 9


def test_pid_of_a_program_in_a_container_whose_file_only_it_can_see(programs):
    need_mount_namespace()
    os.mkdir("inside")
    script = (f"mount -t tmpfs none inside && cp {programs}/stepper inside && "
              "exec inside/stepper hello line faults=13")
    with started("unshare", "--mount", "--pid", "--fork", "sh", "-c", script) as container:
        assert read_number(container.stdout) == 1
        pid = int(text("pgrep", "-P", container.pid))
        record_attached(container, *EACH_FAULT, "--pid", pid)
    assert faults_by("pid") == {pid: 13}
