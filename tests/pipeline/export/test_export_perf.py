"""pkexport --format perf, read by perf and by pkread."""

import re
from collections import Counter
from pathlib import Path

import pytest

import perf_data
from harness import (as_json, compile_workload, corpus, corpus_files, need_sampling, perf_record,
                     run, samples, text)
from live_recording import need_ftrace, need_tracepoints
from pictures import MS, real_recording, report, unsampled_recording
from synthetic import Recording


def export(recording, *argv, output="export.data"):
    run("pkexport", "--format", "perf", *argv, recording, "-o", output)
    return output


def script(path, *argv):
    return text("perf", "script", "--force", "-i", path, "--ns", *argv)


def perf_report(path):
    output = text("perf", "report", "-i", path, "--stdio", "--no-children", "-g", "none", "-q",
                  "--dso", "three_parts", "-F", "period,symbol")
    rows = re.findall(r"(\d+) +\[.\] (\S+)", output)
    return Counter({name: int(period) for period, name in rows})


def essentials(path):
    """What perf.data can hold of each sample: no names, no inlined functions and no markers."""
    return [([sample[key] for key in ("time_ns", "cpu", "tid", "comm", "event", "period")],
             [(frame["address"], frame["dso"]) for frame in sample["stack"]
              if not frame["inlined"] and frame["symbol"] != "[truncated]"],
             [[branch[key] for key in ("from", "to", "cycles", "mispredicted")]
              for branch in sample["branches"]]) for sample in samples(path)]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """User space only: a sample may land in kernel code that no mapping describes."""
    return real_recording(tmp_path_factory.mktemp("real"), "-e", "cpu-clock:u")


def test_perf_report_has_pkreports_figures(recording):
    expected = report("--no-inline", "--dso", "three_parts", recording)
    found = perf_report(export(recording))
    assert all(found[name] == expected[name] > 0 for name in ("alone", "shared"))
    assert found.total() == expected.total()


def test_perf_has_unsampled_time_under_each_threads_name():
    done = run("pkexport", "--format", "perf", unsampled_recording("run.pkd"), "-o", "export.data")
    assert b"unsampled time as 6 samples at address 0" in done.stderr
    periods = Counter()
    for comm, period, address in map(str.split, script("export.data", "-G", "-F",
                                                       "comm,period,ip").splitlines()):
        periods[comm, address == "0"] += int(period)
    assert periods == {("make", False): 60 * MS, ("make", True): 10 * MS, ("cc1", True): 30 * MS,
                       ("as", True): 20 * MS}


def test_perf_script_shows_the_stacks_that_pkrec_unwound(recording):
    stacks = script(export(recording), "-F", "ip,sym", "--no-inline").strip().split("\n\n")
    assert len(stacks) == as_json("pkinfo", recording)["samples"]
    through_left = [stack for stack in stacks if re.search(r"shared\n.* left\n.* main\n", stack)]
    assert through_left and len(through_left) == sum(
        {"shared", "left", "main"} <= {frame["symbol"] for frame in sample["stack"]}
        for sample in samples(recording))


def test_perf_diff_agrees_with_pkdiff(recording):
    pid = samples(recording)[0]["pid"]
    run("pkfilter", "--tid", pid, recording, "-o", "main.pkd")
    output = text("perf", "diff", "-c", "ratio", export(recording),
                  export("main.pkd", output="main.data"))
    rows = as_json("pkdiff", "--no-inline", recording, "main.pkd")["rows"]
    expected = next(row["ratio"] for row in rows if row["symbol"] == "shared")
    assert float(re.search(r"([\d.]+) +three_parts +\[.\] shared", output)[1]) == pytest.approx(
        expected, abs=1e-5)


def test_pkread_gives_the_samples_back(recording):
    assert essentials(export(recording)) == essentials(recording)


def test_it_goes_through_a_pipe(recording):
    output = run("pkexport", "--format", "perf", recording).stdout
    assert output == Path(export(recording)).read_bytes()


def test_perf_sees_its_own_recording_unchanged():
    need_sampling()
    program = compile_workload("three_parts.c", "three_parts", "-fno-omit-frame-pointer")
    run(*perf_record("-g", "-e", "cpu-clock:u", "--sample-cpu", "--switch-events"),
        "-o", "perf.data", "--", program.resolve(), 30)
    fields = "-F", "comm,pid,tid,cpu,time,period,event,ip,sym,dso", "--no-inline"
    # Chains are compared where there are frame pointers; elsewhere they are noise.
    for options in ("-G", "--show-switch-events"), ("--symbols", "alone,shared"):
        expected = script("perf.data", *fields, *options)
        assert script(export("perf.data"), *fields, *options) == expected and "alone" in expected


def test_perf_sees_real_branch_stacks_and_sideband_unchanged():
    original = corpus("lbr/propeller-new.data")
    options = "-F", "comm,tid,time,period,event,ip,dso,brstack"
    assert script(export(original), *options) == script(original, *options)
    listed = set(text("perf", "buildid-list", "-i", "export.data").split())
    assert any(word.startswith("572ac72487ae1966") for word in listed)


def test_perf_prints_the_fields_of_tracepoints():
    need_tracepoints()
    run("pkrec", "-e", "sched:sched_process_exec", "-o", "run.pkd", "--", "sh", "-c", "/bin/true")
    assert "filename=/bin/true" in text("unshare", "-m", "perf", "script", "-i", export("run.pkd"))


def test_perf_prints_the_events_of_a_trace():
    need_ftrace()
    run("pkrec", "-e", "none", "--ftrace-event", "sched:sched_switch,sched:sched_process_exec",
        "-o", "run.pkd", "--", "sh", "-c", "sleep 0.01; /bin/true")
    printed = text("unshare", "-m", "perf", "script", "-i", export("run.pkd"), "--ns")
    assert re.search(r"true +\d+ .* sched:sched_process_exec: filename=/bin/true", printed)
    assert len(printed.splitlines()) == as_json("pkinfo", "run.pkd")["trace_records"]
    assert not re.search(r"^ *:\d+ ", printed, re.M), "a thread has no name"
    # perf 6.12 forgets a name at the exit, and 6.1 does not. Either shows whether it is said again.
    tasks = text("unshare", "-m", "perf", "script", "-i", "export.data", "--show-task-events")
    assert re.search(r"PERF_RECORD_EXIT\((\d+):.*PERF_RECORD_COMM: sleep:\1/", tasks, re.S)


def test_perf_reads_tracepoints_whose_format_was_not_recorded():
    original = corpus("perf/simpleperf-perf_with_trace_offcpu.data")
    lines = script(export(original), "-G", "-F", "event").splitlines()
    assert len(lines) == as_json("pkinfo", original)["samples"]


@pytest.mark.parametrize("original", corpus_files("lbr/*.data", "perf/quipper-lost_samples*"))
def test_pkread_gives_back_the_samples_of_real_files(original):
    assert essentials(export(original)) == essentials(original)


def test_an_address_in_no_object_gains_none():
    data = perf_data.PerfData()
    data.mmap(-1, 0xffff << 48, 0x1000, "[kernel.kallsyms]", misc=perf_data.KERNEL)
    data.mmap(10, 0x1000, 0x1000, "/x/app", time=1)
    data.fork(20, 10, time=2)
    for address in 0x1004, 0x5000, 0xffff << 48, 0xfffe << 48:
        data.sample(address, time=3, pid=20, mode=perf_data.GUEST_KERNEL)
    assert [sample["stack"][0]["dso"] for sample in samples(export(data.write()))] == [None] * 4


def test_a_run_that_overlaps_the_one_before_is_moved_after_it():
    both = b""
    for name in "first", "second":
        data = perf_data.PerfData()
        data.mmap(10, 0x1000, 0x1000, f"/x/{name}")
        for tick in range(70_000):
            data.sample(0x1004, time=10**9 + tick * len(name) * 1000)
        both += run("pkread", data.write()).stdout
    Path("both.pkd").write_bytes(both)
    assert b"moved run 2 later by 1 s" in run("pkexport", "--format", "perf", "both.pkd", "-o",
                                              "out.data").stderr
    done = run("perf", "script", "--force", "-i", "out.data", "-F", "ip,dso")
    assert b"order" not in done.stderr
    assert Counter(done.stdout.split()[1::2]) == {b"(/x/first)": 70_000, b"(/x/second)": 70_000}


def test_losses_are_kept_and_gaps_are_told():
    recording = Recording()
    recording.sample("work")
    recording.loss(42)
    recording.trace("a line\n")
    told = run("pkexport", "--format", "perf", recording.write("run.pkd"), "-o", "out.data").stderr
    assert b"no mappings" in told and b"1 trace records" in told
    assert as_json("pkinfo", "out.data")["lost"] == 42
