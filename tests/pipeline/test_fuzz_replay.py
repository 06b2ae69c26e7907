"""Each fuzz target takes its seeds, and the inputs that once broke it, without a fault."""

import pytest

from fuzz import seeds
from harness import BUILD, ROOT, as_json, run

TARGETS = [path.stem.removeprefix("fuzz_") for path in sorted(ROOT.glob("tests/fuzz/fuzz_*.c"))]


@pytest.mark.parametrize("target", TARGETS)
def test_replay(target, tmp_path):
    paths = seeds.write(target, tmp_path)
    done = run(BUILD / "tests" / "fuzz" / f"fuzz_{target}", *paths, status=None)
    last_input = done.stderr.decode(errors="replace").rpartition("replaying ")[2]
    assert done.returncode == 0, last_input
    assert last_input.startswith(str(paths[-1]))


def test_every_finding_has_a_target():
    assert {path.name.partition("-")[0] for path in seeds.FINDINGS.glob("*")} <= set(TARGETS)


@pytest.mark.parametrize("target", ["perf_data", "trace_dat", "ftrace_text", "stack_text"])
def test_seeds_get_as_far_as_records(target):
    for index, seed in enumerate(seeds.MAKERS[target]()):
        found = as_json("pkinfo", stdin=seed, status=None)
        assert found["samples"] + found["trace_records"], index
