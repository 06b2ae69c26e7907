"""Code that takes the place of other code never has the other's name."""

import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import as_json, compile_workload, need_sampling, records, run, samples
from naming import code_bias, function_addresses
from perf_data import PerfData

MILLISECOND = 10**6


def library(name, *flags):
    return compile_workload("names/swap.c", f"lib{name}.so", f"-DNAME=in_{name}", "-shared",
                            "-fPIC", *flags).resolve()


def leaves(*arguments):
    return [sample["stack"][0]["symbol"] for sample in samples(*arguments)]


def test_mappings_are_read_anew_after_a_loss():
    need_sampling()
    library("a"), library("b")
    compile_workload("names/swap.c", "swap", "-ldl")
    run("pkrec", "-o", "run.pkd", "--", "./swap")
    assert any(record["type"] == "lost" for record in records("run.pkd"))
    found = Counter(leaves("run.pkd"))
    assert found["in_b"] > 20 * found[None] and not found["in_a"]


@pytest.mark.parametrize("last_sample_ms, name", [(2, None), (500, "in_a")],
                         ids=["while loading", "long after loading"])
def test_a_loss_in_perf_data(last_sample_ms, name):
    """Synthetic: a process maps its program and a library, and records are lost."""
    program, old = library("main"), library("a")
    data, addresses = PerfData(), []
    for base, path, function in (1 << 24, program, "in_main"), (2 << 24, old, "in_a"):
        data.mmap2(10, base, 0x4000, str(path), time=MILLISECOND)
        addresses.append(base + function_addresses(path, function)[0] - code_bias(path))
    data.sample(addresses[1], time=last_sample_ms * MILLISECOND)
    data.lost(100, time=600 * MILLISECOND)
    for address in addresses:
        data.sample(address, time=601 * MILLISECOND)
    assert leaves("--symfs", "/", data.write()) == ["in_a", "in_main", name]
    assert ("loaded libraries" in str(as_json("pkinfo", "perf.data"))) == (name is None)


@pytest.mark.parametrize("padding", [0, 9 << 20], ids=["copied", "too large to copy"])
def test_builds_without_ids_that_are_swapped_by_cp_p(padding):
    need_sampling()
    Path("main.c").write_text(f"const char padding[{padding} + 1] = {{1}};\n"
                              "void entry(void); int sleep(int);\n"
                              "int main(void) { entry(); return sleep(1); }\n")
    for name in "ab":
        compile_workload("names/swap.c", name, "main.c", f"-DNAME=in_{name}", "-Wl,--build-id=none")
        os.utime(name, (10**9, 10**9))
    assert os.path.getsize("a") == os.path.getsize("b")
    shutil.copy2("a", "program")
    run("pkrec", "-o", "run.pkd", "--", "sh", "-c", "./program; cp -p b program; ./program")
    names = {}
    for sample in samples("--dso", "program", "-S", "in_?", "run.pkd"):
        names.setdefault(sample["pid"], set()).add(sample["stack"][0]["symbol"])
    assert list(names.values()) == [{"in_a"}, {"in_b"}]
