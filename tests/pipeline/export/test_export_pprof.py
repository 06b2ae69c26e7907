"""pkexport --format pprof, read by pprof."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import compile_workload, need_sampling, run, text
from pictures import (GRAPH_TRACE, HOSTILE, MS, UNSAMPLED_PERIODS, hostile_recording,
                      known_recording, need, real_recording, report, unsampled_recording)

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def pprof(tmp_path_factory):
    """Debian ships pprof as source."""
    program = tmp_path_factory.mktemp("pprof") / "pprof"
    settings = dict(GO111MODULE="off", GOPATH="/usr/share/gocode")
    run(need("/usr/lib/go/bin/go"), "build", "-o", program, "github.com/google/pprof",
        env={**os.environ, **settings}, timeout=600)

    def export_and_read(recording, *argv, export=()):
        run("pkexport", "--format", "pprof", *export, recording, "-o", "profile.pb.gz")
        return text(program, *argv, "profile.pb.gz")

    return export_and_read


def top(pprof, recording, *argv, unit="ns"):
    """The flat and the cumulative figure of each name."""
    output = pprof(recording, "-top", "-nodefraction=0", f"-unit={unit}", *argv)
    flat, cumulative = Counter(), Counter()
    for own, total, name in re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+%  (.*)$", output,
                                       re.M):
        name = re.sub(r" \((partial-)?inline\)$", "", name)
        flat[name] += int(own)
        cumulative[name] += int(total)
    return +flat, cumulative


def test_a_real_recording_has_pkreports_figures(pprof, tmp_path):
    recording = real_recording(tmp_path)
    flat, cumulative = top(pprof, recording)
    assert flat == report(recording) and flat.most_common(1)[0][0] == "mix"
    totals = report("--children", recording, field="total")
    assert all(cumulative[name] == totals[name] > 0 for name in ("alone", "shared", "left"))
    assert top(pprof, recording, "-noinlines")[0] == report("--no-inline", recording)


def test_each_event_has_a_count_and_a_period(pprof):
    recording = known_recording("run.pkd")
    assert top(pprof, recording, "-sample_index=samples", unit="count")[0] == dict(
        parse=500, draw=500, spin=250)
    assert top(pprof, recording, "-sample_index=page-faults", unit="count")[0] == dict(draw=70)


def test_unsampled_time_has_a_period_and_no_count(pprof):
    recording = unsampled_recording("run.pkd")
    assert top(pprof, recording)[0] == UNSAMPLED_PERIODS
    assert top(pprof, recording, "-sample_index=samples", unit="count")[0] == dict(parse=60)


def test_function_graph_calls_have_their_times(pprof):
    Path("trace.txt").write_text(GRAPH_TRACE)
    flat, cumulative = top(pprof, "trace.txt")
    assert flat == dict(vfs_read=2000, rw_verify_area=1000, security_check=2000, copy_page=5000)
    assert (cumulative["vfs_read"], cumulative["rw_verify_area"]) == (10000, 3000)


def test_lines_inlines_and_build_ids(pprof):
    recording = known_recording("run.pkd")
    assert top(pprof, recording, "-lines")[0] == {
        "parse parse.c:10": 500 * MS, "draw draw.c:20": 500 * MS, "spin spin.h:3": 250 * MS}
    raw = pprof(recording, "-raw")
    assert re.search(r"spin spin.h:3 s=0\S*\n +wait_for wait.c:30", raw)
    assert "/lib/libdraw.so 0badf00d" in raw
    assert "File: app\nBuild ID: ab12cd34" in pprof(recording, "-top")


def test_labels_select_threads(pprof):
    recording = known_recording("run.pkd")
    assert top(pprof, recording, "-tagfocus=comm=worker")[0] == {"spin": 250 * MS}
    tags = pprof(recording, "-tags", export=("--label", "v1.2"))
    assert re.search(r"tid: .*\n.*80.00%\): 100\n.*20.00%\): 101\n", tags) and ": v1.2" in tags


def test_filters_are_comments(pprof):
    assert "--cpu 1" in pprof(known_recording("run.pkd"), "-comments", export=("--cpu", "1"))


def test_hostile_names_stay_one_name(pprof):
    assert top(pprof, hostile_recording("run.pkd"))[0] == {
        name: number * MS for number, name in enumerate(HOSTILE.values(), 1)}


@pytest.mark.parametrize("patterns", [
    {"focus": "^goes_before"}, {"ignore": "^sort_numbers"}, {"hide": "^(std|__gnu_cxx)::"},
    {"focus": "^std::sort", "ignore": "^std::__final", "hide": "^std::"}])
def test_focus_ignore_and_hide_are_pprofs(pprof, patterns):
    need_sampling()
    program = compile_workload("names/containers.cc", "app", compiler="g++").resolve()
    run("pkrec", "-g", "-e", "cpu-clock:u", "-o", "whole.pkd", "--", program)
    ours = [word for name, pattern in patterns.items() for word in (f"--{name}", pattern)]
    flat, cumulative = top(pprof, "whole.pkd", "-symbolize=none", "-nodecount=0",
                           *(f"-{name}={pattern}" for name, pattern in patterns.items()))
    assert flat and flat == report(*ours, "whole.pkd")
    assert cumulative == report("--children", *ours, "whole.pkd", field="total")
