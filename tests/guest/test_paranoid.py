"""Debian's own kernel, which by default lets only root record."""

import pytest

from guest.machine import fetch_kernel, run_scenarios
from harness import as_json


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    results = run_scenarios(fetch_kernel("6.1"), [("paranoid", "none")],
                            tmp_path_factory.mktemp("guest")) / "paranoid-none"
    assert (results / "finished").exists(), (results / "log").read_text()
    assert (results / "level").read_text() == "3\n"
    return results


def test_an_ordinary_user_is_told_the_remedy(folder):
    assert (folder / "refused.status").read_text() == "125\n"
    assert "perf_event_paranoid=2" in (folder / "refused.log").read_text()


@pytest.mark.parametrize("recording", ["root.pkd", "remedied.pkd"])
def test_root_records_and_so_does_the_user_after_the_remedy(folder, recording):
    rows = as_json("pkreport", "--dso", "three_parts", "--no-inline", folder / recording)["rows"]
    assert {"alone", "shared"} & {row["symbol"] for row in rows}
