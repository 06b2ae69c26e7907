"""Folders in pkkeep's layout, and recordings that are being written. The data is synthetic."""

import fcntl
import json
import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest

from harness import as_json, run, samples
from synthetic import Recording

SECOND = 10**9
NOON = 1767355200   # 2026-01-02T12:00:00Z
UTC = {**os.environ, "TZ": "UTC"}


def minute_file(minute, booted=0):
    """A sample every ten seconds, whose period is 1 + its seconds since noon."""
    follows = [("follows", str(minute - 1))] if minute > booted else []
    recording = Recording(run_id=(7, booted), start_ns=SECOND,
                          wall_ns=(NOON + booted * 60) * SECOND,
                          facts=[("file", str(minute)), *follows])
    for second in range(minute * 60, minute * 60 + 60, 10):
        recording.sample(f"f{minute}", period=second + 1,
                         time_ns=(second - booted * 60 + 1) * SECOND)
        recording.flush()
    return recording.bytes()


def name(minute, ending=".pkd"):
    return time.strftime(f"{minute:010}-%Y%m%dT%H%M%SZ{ending}", time.gmtime(NOON + minute * 60))


@pytest.fixture(scope="module")
def files():
    """Eight minutes, with a reboot after five."""
    return [minute_file(minute, 0 if minute < 5 else 5) for minute in range(8)]


@pytest.fixture(name="folder")
def make_folder(tmp_path, files):
    (tmp_path / "kept").mkdir()
    for minute, data in enumerate(files):
        (tmp_path / "kept" / name(minute)).write_bytes(data)
    (tmp_path / "kept" / "notes.pkd").write_text("not one of them")
    return tmp_path / "kept"


@contextmanager
def being_written(path):
    with open(path, "wb", buffering=0) as file:
        fcntl.lockf(file, fcntl.LOCK_EX, 1, 0x706b64)
        yield file


def seconds(*argv, **options):
    return [sample["period"] - 1 for sample in samples(*argv, env=UTC, **options)]


def test_files_of_one_run_are_joined(folder):
    assert seconds(folder) == list(range(0, 480, 10))
    assert len(as_json("pkinfo", "--check", folder)["runs"]) == 2
    assert seconds("--run", "2", "--time", "-4m,", folder) == list(range(300, 480, 10))
    for command in (["pkread"], ["pkfilter"], ["pkmerge"], ["pksym", "--symfs", folder]):
        assert seconds(stdin=run(*command, folder).stdout) == list(range(0, 480, 10))


@pytest.mark.parametrize("times, expected", [
    ("-30s,", range(440, 480, 10)), ("-3m,-160s", [290, 300, 310]),
    ("@12:01:50,@12:02:10", [110, 120, 130]), ("@12:00,@12:00 @12:04,@12:04", [0, 240]),
    ("+10s,+10s", [10, 310]), ("0%-1%", [0, 300]), ("@11:00,@11:30", [])])
def test_times_count_over_the_whole_folder(folder, times, expected):
    assert seconds("--time", times, folder) == list(expected)


@pytest.mark.parametrize("times, misses", [("@11:00,@11:30", True), ("@13:00,@13:30", True),
                                           ("@12:07,@13:30", False)])
def test_times_that_the_folder_lacks_bring_those_that_it_has(folder, times, misses):
    errors = run("pkreport", "--time", times, folder, env=UTC).stderr.decode()
    assert ("holds @2026-01-02T12:00:00+0000,@2026-01-02T12:07:50+0000" in errors) == misses


def test_only_the_needed_files_are_read(folder, files):
    (folder / name(2)).write_bytes(files[2][:-5])
    assert name(2, "").encode() in run("pkreport", folder, status=3).stderr
    assert not run("pkreport", "--time", "-30s,", folder).stderr
    assert len(as_json("pkinfo", "--time", "@12:00,@12:00:30Z @12:04Z,@12:04:10Z", folder,
                       env=UTC)["runs"]) == 1


def test_a_deleted_file_parts_the_run(folder):
    (folder / name(0)).unlink()
    assert not run("pkreport", folder).stderr
    (folder / name(2)).unlink()
    (folder / name(2)).symlink_to("listed, and gone when it is opened")
    done = run("pkinfo", "--format", "json", folder)
    assert b"has a gap" in done.stderr and len(json.loads(done.stdout)["runs"]) == 3


@pytest.mark.parametrize("in_folder", [False, True])
def test_what_is_written_so_far_is_read(folder, in_folder):
    data, path = minute_file(8, 5), folder / name(8, ".open.pkd")
    source, before = (folder, list(range(0, 480, 10))) if in_folder else (path, [])
    counts = []
    with being_written(path) as file:
        for size in [*range(7, len(data) - 1, len(data) // 12), len(data) - 1]:
            file.write(data[file.tell():size])
            done = run("pkscript", "--format", "jsonl", source)
            assert done.stderr.count(b"still being written") == 1
            found = [json.loads(line)["period"] - 1 for line in done.stdout.splitlines()]
            assert found == (before + list(range(480, 540, 10)))[:max(len(found), len(before))]
            counts.append(len(found) - len(before))
        assert counts == sorted(counts) and set(counts) >= {0, 3, 6}
        assert seconds("--time", "-10s,", source) == [520, 530]
        assert len(seconds(stdin=run("pkread", source).stdout)) == len(before) + 6
    errors = run("pkreport", source, status=0 if in_folder else 3).stderr
    assert (b"pkkeep was stopped" if in_folder else b"cut short") in errors


@contextmanager
def following(*argv):
    with subprocess.Popen(["pkscript", "--follow", "--format", "jsonl", *argv],
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                          stdout=subprocess.PIPE) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        try:
            yield process, (json.loads(line)["period"] - 1 for line in process.stdout)
        finally:
            watchdog.cancel()
            process.kill()


def test_follow_ends_with_the_files_writer(tmp_path, files):
    with being_written(tmp_path / "a.pkd") as file:
        file.write(files[0][:len(files[0]) * 2 // 3])
        with following(tmp_path / "a.pkd") as (process, found):
            assert next(found) == 0
            file.write(files[0][file.tell():])
            file.close()
            assert list(found) == [10, 20, 30, 40, 50] and process.wait() == 0


def test_follow_goes_from_file_to_file_until_it_is_interrupted(folder):
    with following("--time", "-10s,", folder) as (process, found):
        assert [next(found), next(found)] == [460, 470]
        with being_written(folder / name(8, ".open.pkd")) as file:
            file.write(minute_file(8, 5)[:-9])
            assert [next(found) for _ in range(6)] == list(range(480, 540, 10))
            process.send_signal(signal.SIGINT)
            assert not list(found) and process.wait() == 0
