"""Puts the build on PATH, and gives each test its own folder and HOME."""

import os
import tempfile

import pytest

from browsers import browser, browsers, show  # noqa: F401
from harness import BUILD, is_sanitized
from skips import (pytest_addoption, pytest_make_collect_report,  # noqa: F401
                   pytest_runtest_makereport)

os.environ["PATH"] = f"{BUILD / 'bin'}:{os.environ['PATH']}"
os.environ.pop("DEBUGINFOD_URLS", None)
# A sanitizer's report must not pass for the status 1 that a test expects.
for sanitizer in ("ASAN", "UBSAN", "TSAN"):
    os.environ.setdefault(f"{sanitizer}_OPTIONS", "exitcode=99")


def pytest_runtest_setup(item):
    if item.get_closest_marker("unsanitized") and is_sanitized():
        pytest.skip("runs on a build without sanitizers")


@pytest.fixture(autouse=True, scope="session")
def private_home():
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", home)
        yield


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
