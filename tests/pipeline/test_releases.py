"""Recordings that each release wrote, with its reports of them, open whole in every later one.

Never regenerate these files. branches.pkd is synthetic; pkrec made the others.
"""

import csv
import io

import pytest

from harness import ROOT, as_json, text

RELEASES = ROOT / "tests" / "releases"
OPTIONS = {"pkreport": ["--children", "--sort", "run,dso,symbol,srcline"], "pkblocks": []}


def each(pattern):
    return [pytest.param(path, id=str(path.relative_to(RELEASES)))
            for path in sorted(RELEASES.glob(pattern))]


@pytest.mark.parametrize("recording", each("*/*.pkd"))
def test_it_opens_whole(recording):
    summary = as_json("pkinfo", "--check", recording)
    assert summary["complete"] and summary["samples"] + summary["trace_records"] > 0


@pytest.mark.parametrize("report", each("*/*.csv"))
def test_its_tables_keep_their_rows(report):
    """A later release may add columns, and order rows differently."""
    name, command, _ = report.name.split(".")
    then = csv.DictReader(io.StringIO(report.read_text()))
    now = csv.DictReader(io.StringIO(
        text(command, *OPTIONS[command], "--format", "csv", report.with_name(f"{name}.pkd"))))
    rows = [sorted([row[field] for field in then.fieldnames] for row in table)
            for table in (then, now)]
    assert rows[0] and rows[0] == rows[1]


@pytest.mark.parametrize("report", each("*/*.txt"))
def test_its_trace_prints_the_same(report):
    name, command, _ = report.name.split(".")
    assert text(command, report.with_name(f"{name}.pkd")) == report.read_text()
