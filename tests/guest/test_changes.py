"""What changes under a recorder that lasts: CPUs, modules and BPF programs.

The guest boots with its second CPU off line. `machine.pkd` is of `pkrec -a`, and `command.pkd` of
the commands alone.
"""

import re

import pytest

from guest.machine import fetch_kernel, run_scenarios
from harness import as_json, samples


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    results = run_scenarios(fetch_kernel("6.12"), [("changes", "none")],
                            tmp_path_factory.mktemp("guest"), spare_cpu=True) / "changes-none"
    assert (results / "finished").exists(), (results / "log").read_text()
    return results


def rows(recording, *options):
    return as_json("pkreport", *options, recording)["rows"]


@pytest.mark.parametrize("recording", ["machine.pkd", "command.pkd"])
@pytest.mark.parametrize("program", ["on_new_cpu", "on_same_cpu"])
def test_a_cpu_is_recorded_once_it_comes_on_line_and_when_it_returns(folder, recording, program):
    found = rows(folder / recording, "--cpu", 1, "--dso", program, "--no-inline")
    assert {"alone", "shared"} & {row["symbol"] for row in found}
    # It runs for 150 ms, so twice the events would show.
    assert sum(row["self"] for row in found) < 225e6


def test_the_time_before_a_cpu_is_noticed_is_a_loss(folder):
    assert as_json("pkinfo", folder / "machine.pkd")["lost"] >= 2


def test_a_module_that_is_loaded_later_has_its_names(folder):
    named = {(frame["dso"], frame["symbol"]) for sample in samples(folder / "machine.pkd")
             for frame in sample["stack"]}
    assert ("[brd]", "brd_submit_bio") in named


@pytest.mark.parametrize("name", ["first", "second"])
def test_bpf_programs_that_take_turns_have_their_own_names(folder, name):
    found = rows(folder / "machine.pkd", "--comm", f"bpf_{name}")
    symbols = " ".join(row["symbol"] or "" for row in found)
    assert re.findall("bpf_prog_[0-9a-f]{16}_(first|second)", symbols) == [name]
