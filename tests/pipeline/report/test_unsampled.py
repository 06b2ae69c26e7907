"""How reporters show unsampled time and failed runs, on synthetic recordings."""

import csv
import io

import pytest

from harness import as_json, records, run, text
from synthetic import NO_CPU, NO_KERNEL, STACKS, Recording

MS = 10**6


@pytest.fixture
def build():
    """60 ms in samples, 30 unsampled in two tasks called cc1, and 10 in one called as."""
    recording = Recording(events=[{"name": "cpu-clock", "flags": STACKS | NO_KERNEL}],
                          facts=[("cpu_ns", str(100 * MS)), ("cpus", "2")])
    for pid, comm, ms in [(101, "cc1", 20), (102, "cc1", 10), (103, "as", 10)]:
        for _ in range(20):
            recording.sample(["parse", "main"], pid=pid, comm=comm)
        recording.flush()
        recording.unsampled(ms * MS, pid=pid, comm=comm, cpu=NO_CPU)
        recording.sample(["parse", "main"], pid=pid, comm=comm, period=0)
    return recording.write("build.pkd")


@pytest.mark.parametrize("view", [[], ["--children"], ["--tree"], ["--sort", "symbol"]])
def test_one_row_a_thread_name(build, view):
    rows = [row for row in as_json("pkreport", *view, build)["rows"] if row["self"]]
    assert {row["symbol"]: (row["self_percent"], row["samples"]) for row in rows} == {
        "parse": (60, 63), "[unsampled] cc1": (30, 0), "[unsampled] as": (10, 0)}


@pytest.mark.parametrize("cpus, total_ms", [("0", 60), ("0,2", 60), ("0,1", 100), ("0-7", 100)])
def test_it_stays_if_every_cpu_is_selected(build, cpus, total_ms):
    filtered = run("pkfilter", "--cpu", cpus, build).stdout
    for report in as_json("pkreport", stdin=filtered), as_json("pkreport", "--cpu", cpus, build):
        assert sum(row["self"] for row in report["rows"]) == total_ms * MS
    said = run("pkdiff", build, "-", stdin=filtered).stdout
    assert (b"not comparable" in said) == (total_ms < 100)


@pytest.mark.parametrize("key", ["dso", "srcline"])
def test_it_is_not_unknown_code(build, key):
    rows = as_json("pkreport", "--sort", key, build)["rows"]
    assert [row["self"] for row in rows if row[key] == "[unsampled]"] == [40 * MS]


def test_a_column_of_thread_names_takes_the_name(build):
    rows = as_json("pkreport", "--sort", "comm,symbol", "--symbol", "[unsampled]", build)["rows"]
    assert [(row["comm"], row["symbol"], row["self"]) for row in rows] == [
        ("cc1", "[unsampled]", 30 * MS), ("as", "[unsampled]", 10 * MS)]


def test_a_recording_of_nothing_else_still_has_its_table():
    recording = Recording()
    recording.unsampled(MS // 2, comm="true")
    [row] = as_json("pkreport", recording.write("true.pkd"))["rows"]
    assert (row["symbol"], row["self"]) == ("[unsampled] true", MS // 2)


def test_the_header_gives_its_share_and_cause(build):
    header = text("pkreport", build)
    assert "Unsampled: 40.00 ms (40.00%) of the CPU time, spent in the kernel" in header
    assert "cpu-clock: 63 samples, 100.00 ms" in header
    assert "Truncated" not in header and "No names" not in header


def test_a_trace_of_it_is_not_worth_a_line():
    recording = Recording()
    recording.sample("f", period=1000 * MS)
    recording.unsampled(MS)
    assert "Unsampled" not in text("pkreport", recording.write("run.pkd"))


def test_pkinfo(build):
    info = as_json("pkinfo", build)
    for part in (info, info["runs"][0]):
        assert (part["cpu_ns"], part["unsampled_ns"], part["samples"]) == (100 * MS, 40 * MS, 63)
    assert [item["dso"] for item in info["objects"]] == ["app"]
    [row] = csv.DictReader(io.StringIO(text("pkinfo", "--format", "csv", build)))
    assert (row["cpu_ns"], row["unsampled_ns"]) == (str(100 * MS), str(40 * MS))
    lines = [line.split() for line in text("pkinfo", build).splitlines()]
    assert "CPU time 100.00 ms".split() in lines and "unsampled 40.00 ms".split() in lines
    one_run_lacks_it = build.read_bytes() + Recording().bytes()
    assert as_json("pkinfo", stdin=one_run_lacks_it)["cpu_ns"] is None


def test_folded_stacks_weigh_it_but_do_not_count_it(build):
    lines = text("pkexport", "--format", "folded", build).splitlines()
    assert {f"cc1;[unsampled] {30 * MS}", f"as;[unsampled] {10 * MS}"} < set(lines)
    assert "unsampled" not in text("pkexport", "--format", "folded", "--samples", build)


def test_a_listing_marks_it_and_reads_back(build):
    assert [record["period"] for record in records(build) if record.get("unsampled")] == [
        20 * MS, 10 * MS, 10 * MS]
    info = as_json("pkinfo", stdin=run("pkscript", build).stdout)
    assert (info["samples"], info["unsampled_ns"]) == (63, 40 * MS)


def test_it_is_no_block(build):
    [row] = as_json("pkblocks", build)["rows"]
    assert (row["symbol"], row["samples"]) == ("parse", 63)
    assert "Left out: 40.00 ms of unsampled time" in text("pkblocks", build)


def test_pkannotate_gives_a_function_its_share_of_all_the_time(build):
    assert "60.00%" in text("pkannotate", "parse", build)


def failed(*facts_of_runs):
    recording = Recording(facts=facts_of_runs[0])
    for facts in facts_of_runs[1:]:
        recording.sample("f")
        recording.run(facts=facts)
    recording.sample("f")
    return recording.write("run.pkd")


@pytest.mark.parametrize("command", [
    ["pkreport"], ["pkreport", "--format", "markdown"], ["pkreport", "--format", "csv"], ["pkinfo"],
    ["pkblocks"], ["pkannotate", "f"], ["pkflame"], ["pkdiff", "run.pkd"]])
def test_every_header_gives_a_failed_runs_status(command):
    done = run(*command, failed([("exit_status", "3")]))
    assert b"Failed: the command exited with status 3" in done.stdout + done.stderr
    done = run(*command, failed([("exit_status", "0")]))
    assert b"Failed: the command" not in done.stdout + done.stderr


def test_a_signal_is_named_and_failures_are_counted():
    path = failed([("exit_status", "0")], [("exit_status", "139"), ("signal", "11")],
                  [("exit_status", "1")])
    assert "died of SIGSEGV (status 139) in run 2; 2 of 3 runs failed" in text("pkreport", path)
    assert as_json("pkreport", path)["inputs"][0]["failed_runs"] == [
        {"run": 2, "exit_status": 139, "signal": 11}, {"run": 3, "exit_status": 1, "signal": None}]
