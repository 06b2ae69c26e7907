"""pkrec accounts for all CPU time, against getrusage and workloads whose shares are known."""

import os
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from harness import as_json, compile_workload, need_root, run, samples
from live_recording import (MS, controlled, finished, functions, period_under,  # noqa: F401
                            programs_fixture, started, two_cpus, unprivileged, wait_until)

PHASES = ("parse", "lookup", "render")
SHELL_LOOP = ["sh", "-c", "for i in $(seq 600); do /bin/true; done"]
# Shares are exact only while the workload and the recorder get a CPU when they ask for one.
AHEAD_OF_OTHERS = ["nice", "-n", "-20"]


@pytest.fixture(scope="module", name="brief")
def brief_fixture(programs):
    path = compile_workload("brief.c", programs / "brief")
    path.chmod(0o755)
    programs.chmod(0o777)
    return path


@pytest.fixture(params=["root", "user"], name="pkrec")
def pkrec_fixture(request, programs):
    if request.param == "user":
        return unprivileged(programs)
    need_cpu_timers()
    return ["pkrec"]


def need_cpu_timers():
    need_root()
    capabilities = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())
    if os.stat("/proc/self/ns/pid").st_ino != 0xeffffffc or not int(capabilities[1], 16) >> 21 & 1:
        pytest.skip("needs BPF and the host's PID namespace")


def record(pkrec, brief, command, *options):
    """Records into run.pkd. Returns getrusage's nanoseconds, and what pkrec said."""
    usage = brief.parent / "usage"
    usage.unlink(missing_ok=True)
    done = run(*pkrec, *options, "--", brief, "usage", usage, *command, cwd=brief.parent)
    Path("run.pkd").write_bytes(done.stdout)
    return int(usage.read_text()), done.stderr.decode()


def total(found):
    return sum(sample["period"] for sample in found)


def unsampled_by_name(found):
    names = Counter()
    for sample in found:
        if functions(sample) == ["[unsampled]"]:
            names[sample["comm"]] += sample["period"]
    return names


def assert_totals_near(found, truth_ns):
    """A virtual machine's stolen time is sampled and not charged, so the top is looser."""
    assert 0.95 * truth_ns < total(found) < 1.1 * truth_ns
    assert as_json("pkinfo", "run.pkd")["cpu_ns"] == pytest.approx(truth_ns, rel=0.03)


@pytest.mark.parametrize("workload", ["threads", "loop", "find"])
def test_brief_tasks_add_up_to_getrusage(pkrec, brief, workload):
    for number in range(500 * (workload == "find")):
        (brief.parent / f"file{number}").touch()
    command = {"threads": [brief, "threads", 3000, 34, 66, 100], "loop": SHELL_LOOP,
               "find": ["find", brief.parent, "-name", "file*", "-exec", "true", "{}", ";"]}
    truth_ns, _ = record(pkrec, brief, command[workload])
    found = samples("run.pkd")
    assert_totals_near(found, truth_ns)
    if pkrec == ["pkrec"]:
        assert sum(unsampled_by_name(found).values()) < 0.15 * truth_ns
    elif workload != "threads":
        assert unsampled_by_name(found).most_common(1)[0][0] == "true"


def test_brief_threads_after_a_second_of_steady_work_add_up_too(pkrec, brief):
    """The recorder looks at steady tasks less often, and must notice at once when that ends."""
    script = f"{brief} inline 1000 400 300 300; {brief} threads 3000 34 66 100"
    truth_ns, _ = record(pkrec, brief, ["sh", "-c", script])
    found = samples("run.pkd")
    assert_totals_near(found, truth_ns)
    assert not as_json("pkinfo", "run.pkd")["lost"]
    if pkrec == ["pkrec"]:
        assert sum(unsampled_by_name(found).values()) < 0.1 * truth_ns


def test_children_that_nobody_reaps_are_counted(pkrec, brief):
    """Their own clocks stop short of their exits, which makes the truth a lower bound."""
    done = run(*pkrec, "--", brief, "unreaped", 1000, 600)
    Path("run.pkd").write_bytes(done.stdout)
    least_ns = int(re.search(rb"^\d+$", done.stderr, re.M)[0])
    assert 0.95 * least_ns < as_json("pkinfo", "run.pkd")["cpu_ns"] < 1.4 * least_ns
    assert 0.95 * least_ns < total(samples("run.pkd")) < 1.4 * least_ns


@pytest.mark.parametrize("count, lengths", [(2500, (800, 400, 700)), (24000, (34, 66, 100))])
def test_each_phase_of_a_brief_thread_gets_its_share(pkrec, brief, count, lengths):
    need_root()
    if pkrec != ["pkrec"]:  # a strobe does not see a thread's first 30 microseconds
        lengths = sorted(lengths, reverse=True)
    record([*AHEAD_OF_OTHERS, *pkrec], brief, [brief, "threads", count, *lengths])
    found = samples("run.pkd")
    spent = [period_under(found, phase) for phase in PHASES]
    assert [100 * ns / sum(spent) for ns in spent] == pytest.approx(
        [100 * length / sum(lengths) for length in lengths], abs=5)


def test_the_gate_fails_when_slower_work_moves_to_brief_threads(pkrec, brief):
    for side, words in (("old", ("inline", 500, 400, 0, 0)), ("new", ("threads", 500, 800, 0, 0))):
        Path(f"{side}.pkd").write_bytes(run(*pkrec, "--repeat", 5, "--", brief, *words).stdout)
    result = as_json("pkdiff", "--fail-above", 5, "old.pkd", "new.pkd", status=4)
    assert result["total"]["verdict"] == "slower"
    assert result["total"]["ratio"] > 1.5


LEAVES_A_CPU = """
import os, sys, threading, time
def spin(cpu, seconds):
    os.sched_setaffinity(0, {int(cpu)})
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(9999))
threading.Thread().start()
spin(sys.argv[1], 0.3)
spin(sys.argv[2], 0)
time.sleep(2.5)
spin(sys.argv[1], 0.06)
"""


def test_spare_samples_of_a_strobe_are_no_loss_however_late_the_kernel_tells(programs):
    """Strobes overflow the small ring of a CPU, whose next record comes after they have ended."""
    done = run(*unprivileged(programs), "-F", 20, "-m", "64K", "--repeat", 4, "--",
               "/usr/bin/python3", "-c", LEAVES_A_CPU, *two_cpus())
    assert as_json("pkinfo", stdin=done.stdout)["lost"] == 0


def test_long_lived_work_keeps_its_own_clock(brief):
    need_root()
    truth_ns, _ = record(["pkrec"], brief, [brief, "inline", 500, 1000, 0, 0])
    found = samples("run.pkd")
    assert_totals_near(found, truth_ns)
    assert sum(unsampled_by_name(found).values()) < 0.03 * truth_ns


def test_kernel_time_that_a_user_may_not_sample_goes_under_its_thread(programs, brief):
    truth_ns, _ = record(unprivileged(programs), brief, [brief, "named"])
    found = samples("run.pkd")
    assert_totals_near(found, truth_ns)
    names = unsampled_by_name(found)
    assert names["reader"] > 400 * MS and names["adder"] < 100 * MS
    # It is written as it accrues, so a window has its part.
    assert sum(unsampled_by_name(samples("--time", "0%-80%", "run.pkd")).values()) > 100 * MS


def test_time_at_a_level_that_was_left_out_is_not_missing(programs, brief):
    record(unprivileged(programs), brief, [brief, "named"], "-e", "cpu-clock:u")
    assert not unsampled_by_name(samples("run.pkd"))


def test_freeing_memory_at_exit_is_sampled_or_stated(pkrec, brief):
    truth_ns, _ = record(pkrec, brief, [brief, "hoard", 2000])
    found = samples("run.pkd")
    assert_totals_near(found, truth_ns)
    if pkrec == ["pkrec"]:
        assert period_under(found, "do_exit") > 20 * MS
        assert sum(unsampled_by_name(found).values()) < 0.03 * truth_ns


def test_a_setgid_child_is_sampled_or_stated(pkrec, brief):
    need_root()
    if os.statvfs(brief.parent).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    privileged = shutil.copy(brief, brief.parent / "privileged")
    os.chown(privileged, 0, 1)
    os.chmod(privileged, 0o2755)
    truth_ns, said = record(pkrec, brief, [privileged, "inline", 1500, 1000, 0, 0])
    found = samples("run.pkd")
    assert_totals_near(found, truth_ns)
    if pkrec == ["pkrec"]:
        assert period_under(found, "parse") > 0.85 * truth_ns and "privileges" not in said
    else:
        assert unsampled_by_name(found)["privileged"] > 0.9 * truth_ns
        assert "privileged gained privileges" in said


def test_a_child_that_outlives_the_command_is_named_with_what_to_type(pkrec):
    script = "sleep 60 >/dev/null 2>&1 & until grep -q sleep /proc/$!/comm; do :; done; echo $!"
    done = run(*pkrec, "--", "sh", "-c", script)
    pid = int(re.search(rb"^\d+$", done.stderr, re.MULTILINE)[0])
    os.kill(pid, signal.SIGKILL)
    assert f"sleep (pid {pid}) outlived the command" in done.stderr.decode()
    assert f"`pkrec -p {pid}`" in done.stderr.decode()
    assert b"outlived" not in run(*pkrec, "--", "sh", "-c", "sleep 0.1 & wait").stderr


def test_the_rest_of_a_busy_machine_is_not_recorded(brief):
    need_cpu_timers()
    outsider = shutil.copy(brief, "outsider")
    with started(f"./{outsider}", "inline", 100000, 1000, 0, 0), \
            started("sh", "-c", f"while :; do ./{outsider} inline 1 1000 0 0; done"):
        truth_ns, _ = record(["pkrec"], brief, SHELL_LOOP)
    found = samples("run.pkd")
    assert {sample["comm"] for sample in found} <= {"brief", "sh", "seq", "true", "pkrec"}
    assert_totals_near(found, truth_ns)


def process_cpu_ns(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) * 10**9 // os.sysconf("SC_CLK_TCK")


def test_an_attach_counts_only_the_time_in_its_window(brief):
    with started(brief, "threads", 10**6, 100, 100, 100) as server:
        wait_until(lambda: process_cpu_ns(server.pid) > 200 * MS)
        with controlled("-p", server.pid, "-D", -1, "-o", "run.pkd") as recorder:
            server.send_signal(signal.SIGSTOP)
            recorder.tell("enable")
            before_ns = process_cpu_ns(server.pid)
            server.send_signal(signal.SIGCONT)
            wait_until(lambda: process_cpu_ns(server.pid) > before_ns + 1000 * MS)
            server.send_signal(signal.SIGSTOP)
            recorder.tell("disable")
            truth_ns = process_cpu_ns(server.pid) - before_ns
            server.send_signal(signal.SIGCONT)
            wait_until(lambda: process_cpu_ns(server.pid) > before_ns + 1200 * MS)
            recorder.tell("stop")
            finished(recorder)
    assert_totals_near(samples("run.pkd"), truth_ns)


def test_the_whole_machine_was_charged_at_least_its_command(brief):
    need_root()
    truth_ns, _ = record(["pkrec"], brief, [brief, "inline", 500, 1000, 0, 0], "-a")
    info = as_json("pkinfo", "run.pkd")
    wall_ns = info["last_ns"] - info["first_ns"]
    assert 0.8 * truth_ns < info["cpu_ns"] < 1.2 * os.cpu_count() * wall_ns


@pytest.mark.parametrize("options, script, status, facts", [
    ((), "exit 3", 3, {"ended_by": "command", "exit_status": "3"}),
    ((), "kill -SEGV $$", 139, {"ended_by": "command", "exit_status": "139", "signal": "11"}),
    (("--duration", 20), "sleep 1", 0, {"ended_by": "duration"}),
    ((), "kill -TERM $PPID; exec sleep 9", 143, {"ended_by": "signal"}),
])
def test_a_run_says_how_it_ended(programs, options, script, status, facts):
    run("pkrec", *options, "-o", "run.pkd", "--", "sh", "-c", script, status=status)
    stored = {fact["key"]: fact["value"]
              for fact in as_json("pkinfo", "run.pkd")["runs"][0]["facts"]}
    assert {key: stored.get(key) for key in {*facts, "signal"}} == {"signal": None, **facts}
