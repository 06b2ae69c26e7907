"""pkexport --format firefox, read by Mozilla's profiler-cli, which has the site's importer."""

import json
import os
import re
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import ROOT, run, text
from pictures import (GRAPH_TRACE, HOSTILE, MS, hostile_recording, in_json, known_recording, need,
                      real_recording, report, scheduling_trace, waiting_recording)

pytestmark = pytest.mark.heavy

PROFILER = ROOT / "build/node/node_modules/.bin/profiler-cli"


@pytest.fixture(scope="module", autouse=True)
def installed():
    if int(text(need("node"), "--version")[1:].split(".")[0]) < 20:
        pytest.skip("profiler-cli does not run on Node.js before 20")
    run(ROOT / "tests/setup/install-node-tools", timeout=600)


def load(settings):
    """`load` gives the daemon only half a second to start. On a busy machine, wait on."""
    done = run(PROFILER, "load", "profile.json", env=settings, status=None)
    assert not done.returncode or b"did not become ready" in done.stderr, done.stderr
    deadline = time.monotonic() + 120
    while done.returncode:
        assert time.monotonic() < deadline, done.stderr
        done = run(PROFILER, "thread", "list", env=settings, status=None)


@contextmanager
def loaded(recording):
    """Gives a function that asks the profiler, whose daemon listens in a folder of its own."""
    run("pkexport", "--format", "firefox", recording, "-o", "profile.json")
    with tempfile.TemporaryDirectory() as folder:
        settings = {**os.environ, "PROFILER_CLI_SESSION_DIR": folder,
                    "PROFILER_CLI_NO_SYMBOLICATE": "1"}
        try:
            load(settings)
            yield lambda *argv: json.loads(text(PROFILER, *argv, "--json", env=settings))
        finally:
            run(PROFILER, "stop", "--all", env=settings, status=None)


def functions(ask, field="selfSamples"):
    """For each thread by name, the weight of each function."""
    threads = {}
    for thread in ask("thread", "list")["threads"]:
        weights = threads.setdefault(thread["name"], Counter())
        listed = ask("thread", "functions", "--thread", thread["threadHandle"], "--limit", 0)
        for row in filter(lambda row: row[field], listed["functions"]):
            # It is "library!function", and a hostile name holds "<!".
            weights[re.split("(?<!<)!", row["nameWithLibrary"], maxsplit=1)[-1]] += row[field]
    return threads


def test_each_event_of_each_thread_is_a_track():
    with loaded(known_recording("run.pkd")) as ask:
        assert functions(ask) == {"app": dict(parse=500, draw=500), "worker": dict(spin=250),
                                  "app (page-faults)": dict(draw=70)}
        assert functions(ask, "totalSamples")["worker"] == dict(main=250, wait_for=250, spin=250)


def test_a_real_recording_has_pkreports_figures(tmp_path):
    recording = real_recording(tmp_path)
    with loaded(recording) as ask:
        found = sum(functions(ask).values(), Counter())
    assert found == pytest.approx({name: ns / MS for name, ns in report(recording).items()})


def test_function_graph_calls_have_their_own_time():
    Path("trace.txt").write_text(GRAPH_TRACE)
    with loaded("trace.txt") as ask:
        assert functions(ask)["cat"] == pytest.approx(dict(
            vfs_read=0.002, rw_verify_area=0.001, security_check=0.002, copy_page=0.005))


def test_a_wait_in_pieces_is_one_marker():
    run("pkfilter", "--tid", 100, waiting_recording("run.pkd"), "-o", "one.pkd")
    with loaded("one.pkd") as ask:
        assert functions(ask) == {"app": dict(stall=3000)}
        [marker] = ask("thread", "markers", "--thread", "t-0", "--list")["flatMarkers"]
    assert (marker["name"], marker["duration"]) == ("off-cpu", 3000)


def test_states_and_spans_are_markers_even_without_samples():
    run("pkfilter", scheduling_trace("trace.txt"), "-o", "run.pkd")
    with loaded("run.pkd") as ask:
        [thread] = [thread["threadHandle"] for thread in ask("thread", "list")["threads"]
                    if thread["name"] == "tick"]
        markers = ask("thread", "markers", "--thread", thread, "--list")["flatMarkers"]
        assert [(marker["name"], marker["duration"]) for marker in markers] == [
            ("running", 1), ("off-cpu (uninterruptible)", 3), ("off-cpu (runnable)", 10),
            ("running", 5), ("frame", 3), ("openat", 1)]
        delay = json.dumps(ask("marker", "info", markers[2]["handle"])["fields"])
    assert "disk (9)" in delay and "unknown for 10000000 ns" in delay


def test_hostile_names_stay_one_name():
    with loaded(hostile_recording("run.pkd")) as ask:
        assert functions(ask) == {
            name: {name: number} for number, name in enumerate(map(in_json, HOSTILE), 1)}
