"""Runs each cmocka program as one test."""

import pytest

from harness import BUILD, ROOT, run


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/test_*.c")))
def test_unit(name):
    done = run(BUILD / "tests" / "unit" / name, status=None, timeout=300)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
