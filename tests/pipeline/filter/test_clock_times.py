"""--time from the end and by the wall clock, on synthetic recordings with a sample a minute."""

import csv
import os
import re
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest

from harness import ROOT, as_json, compile_workload, need_sampling, perf_record, run, samples, text
from synthetic import Recording

SECOND = 10**9
MINUTE = 60 * SECOND
START = 500 * SECOND
MARK = "ftrace:tracing_mark_write"
BERLIN = {**os.environ, "TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
UNIX_NS = [int(datetime.fromisoformat(f"2026-01-02T{time_of_day}+01:00").timestamp()) * SECOND
           for time_of_day in ("12:00", "15:01", "14:02")]


def record(path, start, minutes, steps=()):
    """Sample n is n minutes after `start`, and has the period n + 1. A step is two counts of
    minutes: when it came, and how far the clock then was from where it would have been."""
    wall_ns = int(datetime.fromisoformat(start).timestamp()) * SECOND if start else 0
    facts = [("wall_step", f"{START + at * MINUTE} {wall_ns + (at + ahead) * MINUTE}")
             for at, ahead in steps]
    recording = Recording(start_ns=START, wall_ns=wall_ns, facts=facts, run_id=(1, 1))
    for minute in range(minutes + 1):
        recording.sample("f", period=minute + 1, time_ns=START + minute * MINUTE)
        recording.flush()
    return recording.write(path)


def minutes_in(times, *argv, **options):
    return [sample["period"] - 1
            for sample in samples("--time", times, *argv, env=BERLIN, **options)]


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """From 23:00 to 01:00 in Berlin."""
    return record(tmp_path_factory.mktemp("times") / "a.pkd", "2026-01-02T23:00+01:00", 120)


@pytest.mark.parametrize("times, first, last", [
    ("-90s,", 119, 120), ("-70m,-1h", 50, 60), ("+1.5h,-29m", 90, 91), ("-9h,+1m", 0, 1),
    ("-9h,-8h", 1, 0), ("@23:02:10,@23:04:00", 3, 4), ("@23:58,@0:01", 58, 61),
    ("@00:59,", 119, 120), (",@23:01", 0, 1), ("@22:00,", 0, 120), ("@01:30,", 1, 0),
    (",@01:30", 0, 120), ("@22:00,@23:00:59.9", 0, 0), ("@22:10Z,@22:11Z", 10, 11),
    ("@2026-01-02T17:10-05:00,@2026-01-03T03:41:00+0530", 10, 11),
    ("@2026-01-03,@00:02", 60, 62), ("@23:59,@2026-01-03T00:00", 59, 60),
    ("@2020-01-01,@2021-01-01", 1, 0)])
def test_ranges_in_a_file_and_a_pipe(night, times, first, last):
    expected = list(range(first, last + 1))
    assert minutes_in(times, night) == expected
    assert minutes_in(times, stdin=night.read_bytes()) == expected


def test_a_time_of_day_is_the_latest_one_also_when_summer_time_begins(tmp_path):
    days = record(tmp_path / "a.pkd", "2026-03-28T12:00+01:00", 26 * 60)
    assert minutes_in("@13:00,@13:00", days) == [24 * 60]
    assert minutes_in("@16:00,@16:00", days) == [4 * 60]


@pytest.mark.parametrize("times", ["-70m,-69m:-1m,", "@23:50,@23:51:00:@00:59:00,",
                                   "@2026-01-02T23:50+01:00,@23:51+01:00:@00:59,"])
def test_pkdiff_takes_a_part_for_each_input(night, times):
    row, = as_json("pkdiff", "--time", times, night, night, env=BERLIN)["rows"]
    assert {51 + 52, 120 + 121} <= {value for value in row.values() if isinstance(value, int)}


@pytest.mark.parametrize("times, message", [
    ("-1m,-2m", "reversed"), ("@14:02:40,@14:02:10", "reversed"), ("@24:00,", "not a time range"),
    ("@14:02:60,", "not a time range"), ("@2026-02-30,", "not a time range"),
    ("@14,", "not a time range"), ("-1d,", "not a time range")])
def test_mistakes_are_named(night, times, message):
    assert message in run("pkreport", "--time", times, night, status=2).stderr.decode()


def test_a_miss_gives_the_span_by_the_wall_clock(night):
    errors = run("pkreport", "--time", "@12:00,@12:01", night, env=BERLIN).stderr.decode()
    assert "@2026-01-02T23:00:00+0100,@2026-01-03T01:00:00+0100" in errors


def test_live_says_when_it_has_to_wait_for_the_end(night):
    words = "pkreport", "--live", "--time", "-30s,"
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, bufsize=0) as report:
        report.stdin.write(night.read_bytes())
        assert b"--window" in report.stderr.readline()
        report.communicate()
    assert run(*words, night).stderr == b""


def test_a_recording_without_a_wall_clock_says_so(tmp_path):
    path = record(tmp_path / "a.pkd", None, 3)
    assert b"wall clock" in run("pkreport", "--time", "@12:00,", path, status=1).stderr
    assert minutes_in("-1m,", path) == [2, 3]


@pytest.mark.parametrize("kept", [False, True])
def test_times_are_right_across_a_suspend_and_a_step_back(tmp_path, kept):
    """The clock shows 12:00 to 12:09, 15:10 to 15:19, and 15:12 to 15:22."""
    path = record(tmp_path / "a.pkd", "2026-01-02T12:00+01:00", 30, [(10, 180), (20, 172)])
    if kept:
        run("pkkeep", tmp_path / "kept", path, "--max-size", "10M")
        path = tmp_path / "kept"
        assert len(os.listdir(path)) > 10
    assert minutes_in("@12:08,@15:11", path) == [8, 9, 10, 11]
    assert minutes_in("@15:13,@15:14", path) == [13, 14, 21, 22]
    assert minutes_in("@13:00,@14:00", path) == []
    assert minutes_in("-4m,", path) == [26, 27, 28, 29, 30]
    assert minutes_in("-21m,-20m", path) == [9, 10]
    first, *_, last = csv.reader(text("pkexport", "--format", "csv", path).splitlines()[1:])
    assert int(last[3]) - int(first[3]) == 202 * MINUTE


def test_pkrec_states_a_step_of_the_clock():
    need_sampling()
    shim = Path("clock.so").absolute()
    compile_workload(ROOT / "tests/workloads/stepped_clock.c", shim, "-shared", "-fPIC")
    options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    workload = "until read -t 0; do sleep 0.1; done"

    def wait_for(words):
        deadline = time.monotonic() + 60
        while words not in (done := run("pkinfo", "--format", "json", "kept", status=None)).stdout:
            assert time.monotonic() < deadline, done.stderr
            time.sleep(0.2)

    with subprocess.Popen(f"pkrec -- bash -c '{workload}' | pkkeep kept --max-age 1h", shell=True,
                          stdin=subprocess.PIPE,
                          env={**os.environ, "LD_PRELOAD": shim, "ASAN_OPTIONS": options}):
        wait_for(b"pkrec")
        Path("stepped").touch()
        wait_for(b"wall_step")
    made, = as_json("pkinfo", "kept")["runs"]
    step, = [fact["value"] for fact in made["facts"] if fact["key"] == "wall_step"]
    time_ns, unix_ns = map(int, step.split())
    ahead_ns = unix_ns - time_ns - (time.time_ns() - time.monotonic_ns())
    assert ahead_ns == pytest.approx(60 * MINUTE, abs=SECOND)


@pytest.fixture(scope="module", params=["a.pkd", "kept"])
def stepped(request, tmp_path_factory):
    """A sample, and a region of a second, at 12:00, 15:01 and 14:02 in Berlin."""
    folder = tmp_path_factory.mktemp("stepped")
    steps = [("wall_step", f"{START + minute * MINUTE} {UNIX_NS[minute]}") for minute in (1, 2)]
    recording = Recording(start_ns=START, wall_ns=UNIX_NS[0], run_id=(1, 1), facts=steps,
                          events=("cpu-clock", MARK))
    for time_ns in range(START + 1500, START + 3 * MINUTE, MINUTE):
        for after, mark in ((0, "B|100|draw"), (SECOND, "E|100")):
            recording.trace(f"app-100 [000] ..... {(time_ns + after) / SECOND:.6f}: "
                            f"tracing_mark_write: {mark}\n", time_ns=time_ns + after,
                            event=MARK)
            if not after:
                recording.sample("f", time_ns=time_ns)
        recording.flush()
    run("pkkeep", folder / "kept", recording.write(folder / "a.pkd"))
    return folder / request.param


def times_in(*argv):
    return re.findall(r"2026-01-02.(\d\d:[\d:.+]*\d)", text(*argv, env=BERLIN))


def test_reports_show_the_wall_clock_across_steps(stepped):
    shown = [f"{time_of_day}:00.000001+0100" for time_of_day in ("12:00", "15:01", "14:02")]
    assert times_in("pktrace", "--wall", stepped)[::2] == shown
    assert times_in("pklatency", "--wall", "--worst", 3, stepped)[2:] == shown
    assert times_in("pkscript", "--wall", "--event", "cpu-clock", stepped) == shown
    assert times_in("pkscript", "-F", "tod", "--ns", stepped)[3] == "15:01:00.000001500"
    for command in ("pkinfo", "pkreport"):
        assert times_in(command, stepped)[:2] == ["12:00:00+0100", "15:01:59+0100"]
    assert times_in("pkreport", "--time", "@12:00,@12:00:30", stepped)[-1] == "12:00:01+0100"


def test_data_has_unix_times_across_steps(stepped):
    expected = [unix_ns + 1500 for unix_ns in UNIX_NS]
    assert [sample["unix_ns"] for sample in samples("--wall", stepped)] == expected
    table = csv.DictReader(text("pkscript", "--wall", "--format", "csv", stepped).splitlines())
    assert [int(row["unix_ns"]) for row in table if row["type"] == "sample"] == expected
    worst = as_json("pklatency", "--worst", 3, stepped)["rows"]
    assert [row["start_unix_ns"] for row in worst] == expected
    assert as_json("pkinfo", stepped)["first_unix_ns"] == expected[0]


@pytest.mark.parametrize("command", ["pkscript", "pktrace", "pklatency"])
def test_wall_needs_a_wall_clock(command):
    recording = Recording()
    recording.sample("f")
    recording.trace("app-100 [000] ..... 1.000000: tracing_mark_write: B|100|draw\n")
    assert b"--wall needs" in run(command, "--wall", stdin=recording.bytes(), status=1).stderr


def test_tod_equals_perfs():
    need_sampling()
    run(*perf_record("-k", "mono", "-e", "cpu-clock", "-o", "perf.data", "--", "sh", "-c",
                     "seq 9000000 >/dev/null"))
    ours, perfs = (text(*command, "-F", "tod,time", "-i", "perf.data", env=BERLIN).split()
                   for command in (["pkscript"], ["perf", "script", "--force"]))
    assert ours == perfs != []
