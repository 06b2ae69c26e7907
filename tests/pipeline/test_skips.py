"""--strict-skips, on which CI relies."""

import os
import sys
from pathlib import Path

import pytest

from harness import ROOT, run

SOURCES = {
    "body": "def test_it():\n    pytest.skip({!r})",
    "mark": "@pytest.mark.skip(reason={!r})\ndef test_it():\n    pass",
    "module": "pytest.skip({!r}, allow_module_level=True)",
}


def passes(where, reason, *options):
    Path("test_a.py").write_text("import pytest\n" + SOURCES[where].format(reason))
    Path("test_b.py").write_text("def test_other():\n    pass")
    settings = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), "PYTEST_ADDOPTS": ""}
    return run(sys.executable, "-B", "-m", "pytest", "-p", "skips", *options, env=settings,
               status=None).returncode == 0


@pytest.mark.parametrize("where", SOURCES)
def test_an_unknown_reason_fails(where):
    assert passes(where, "too few samples")
    assert not passes(where, "too few samples", "--strict-skips")


def test_a_known_reason_passes_only_where_it_is_true():
    assert passes("body", "needs root", "--strict-skips") == (os.geteuid() != 0)
    assert passes("body", "x86-64 only", "--strict-skips") == (os.uname().machine != "x86_64")
    assert passes("body", "rustc is not installed", "--strict-skips")
