"""Code that takes the place of other code never has the other's name."""

import os
import shutil
from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest

from harness import as_json, compile_workload, need_sampling, records, run, samples, text
from naming import code_bias, described, function_addresses
from perf_data import CPU, USUAL, Event, PerfData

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


def map_file(data, base, path, function, pid=10):
    """Returns the addresses of the function's instructions."""
    data.mmap2(pid, base, 0x4000, str(path), time=MILLISECOND)
    return [base + address - code_bias(path) for address in function_addresses(path, function)]


def inside_an_instruction(addresses):
    return next(address + 1 for address in addresses if address + 1 not in addresses)


def named(data):
    return leaves("--symfs", "/", "--pid", "10", data.write())


@pytest.mark.parametrize("linked, other_ms, name", [
    (False, 500, "in_a"), (True, 2, "in_a"), (False, 2, None)],
    ids=["idle long before", "linked with it", "loading"])
def test_a_process_that_was_not_sampled_before_a_loss(linked, other_ms, name):
    """Synthetic: the last sample of another process on that CPU shows when the loss began."""
    old = library("a")
    program = library("main", *["-Wl,--no-as-needed", "-L.", "-la"] * linked)
    data = PerfData()
    map_file(data, 1 << 24, program, "in_main")
    addresses = map_file(data, 2 << 24, old, "in_a")
    data.sample(1, pid=11, time=other_ms * MILLISECOND)
    data.lost(100, time=600 * MILLISECOND)
    data.sample(addresses[0], time=601 * MILLISECOND)
    assert named(data) == [name]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the code is x86-64")
@pytest.mark.parametrize("replaced, names", [
    (0, [None, None, None]), (1, [None, "in_main", None])], ids=["program", "library"])
def test_a_sample_that_does_not_fit_the_old_code_after_a_loss(replaced, names):
    """Synthetic: the process had long finished loading."""
    data = PerfData()
    code = [map_file(data, 1 << 24, library("main"), "in_main"),
            map_file(data, 2 << 24, library("a"), "in_a")]
    data.sample(code[1][0], time=500 * MILLISECOND)
    data.lost(100, time=600 * MILLISECOND)
    for address in inside_an_instruction(code[replaced]), code[0][0], code[1][0]:
        data.sample(address, time=601 * MILLISECOND)
    assert named(data) == ["in_a", *names]


@pytest.mark.parametrize("flag, name", [("-no-pie", None), ("-pie", "in_main")])
def test_a_child_that_runs_unknown_code_after_a_loss(flag, name):
    """Synthetic: its exec was lost, and the new program may lie where a fixed one did."""
    Path("main.c").write_text("int main(void) { return 0; }")
    program = compile_workload("names/swap.c", "app", "main.c", "-DNAME=in_main", "-fPIE", flag)
    data = PerfData()
    addresses = map_file(data, 1 << 24, program.resolve(), "in_main", pid=9)
    data.fork(10, 9, time=500 * MILLISECOND)
    data.lost(100, time=600 * MILLISECOND)
    for address in 9 << 24, addresses[0]:
        data.sample(address, time=601 * MILLISECOND)
    assert named(data) == [None, name]


@pytest.mark.parametrize("ring_bytes, room, reported, name", [
    (512 << 10, 0, False, None), (64 << 10, 0, True, None), (64 << 10, 0, False, "in_a"),
    (512 << 10, 4096, True, "in_a")], ids=["never reported", "reported late", "chance", "not full"])
def test_a_ring_that_filled_before_its_loss_was_reported(ring_bytes, room, reported, name):
    """Synthetic: mappings fill one ring, and the process goes on in the next."""
    data = PerfData(Event(sample_type=USUAL & ~CPU))
    map_file(data, 1 << 24, library("main"), "in_main")
    addresses = map_file(data, 2 << 24, library("a"), "in_a")
    data.end_round()
    earlier = len(data.records)
    data.sample(1, pid=11, time=2 * MILLISECOND + 5000)  # it interrupted the next
    data.mmap2(10, 3 << 24, 4096, "//anon", time=2 * MILLISECOND)
    left = ring_bytes - room - 1 - sum(map(len, data.records[earlier:]))
    data.records += data.records[-1:] * (left // len(data.records[-1]))
    data.sample(1, pid=11, time=MILLISECOND)
    data.sample(addresses[0], time=100 * MILLISECOND)
    data.end_round()
    if reported:
        data.lost(100, time=600 * MILLISECOND)
    assert named(data) == [name]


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


def builds_without_ids(*flags):
    """`a` and `b` differ only in the name of their function. `program` is a copy of `a`."""
    need_sampling()
    for name in "ab":
        compile_workload("names/swap.c", name, *flags, f"-DNAME=in_{name}", "-DROUNDS=30000000",
                         "-Wl,--build-id=none")
        os.utime(name, (10**9, 10**9))
    shutil.copy2("a", "program")


def programs_without_ids():
    Path("main.c").write_text("void entry(void); int main(void) { entry(); }")
    builds_without_ids("main.c")


def names_in_turn(*arguments):
    """The names that `program` had, with repeats left out."""
    return [name for name, _ in groupby(leaves("--dso", "program", *arguments))
            if name in (None, "in_a", "in_b")]


def test_a_program_that_is_swapped_before_it_can_be_opened():
    programs_without_ids()
    run("pkrec", "-o", "run.pkd", "--", "sh", "-c",
        "kill -STOP $PPID; while grep -qv ') T ' /proc/$PPID/task/*/stat; do sleep 0.01; done; "
        "./program; cp -p b program; ./program; kill -CONT $PPID")
    assert names_in_turn("run.pkd") == [None, "in_b"]
    assert "rewritten before it could be read" in text("pkinfo", "run.pkd")


def test_one_process_loads_two_builds_at_one_address():
    builds_without_ids("-shared", "-fPIC")
    Path("host.c").write_text("""
        #include <dlfcn.h>
        #include <stdlib.h>
        void use(void) {
            void *library = dlopen("./program", RTLD_NOW);
            ((void (*)(void))dlsym(library, "entry"))();
            dlclose(library);
        }
        int main(void) { use(); system("cp -p b program"); use(); }""")
    run("gcc", "host.c", "-o", "host", "-ldl")
    run("pkrec", "-o", "run.pkd", "--", "./host")
    assert names_in_turn("run.pkd") in (["in_a", "in_b"], [None, "in_b"])


def perf_record(*arguments):
    run("perf", "record", "-q", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "perf.data",
        *arguments)


@pytest.mark.parametrize("afterwards", ["cp -p b program", "chmod go= program"])
def test_perf_data_distrusts_a_file_that_changed_afterwards(afterwards):
    programs_without_ids()
    perf_record("./program")
    assert names_in_turn("perf.data") == ["in_a"]
    run("sh", "-c", afterwards)
    run("pksym", "perf.data", "-o", "named.pkd")
    run("pksym", "named.pkd", "-o", "again.pkd")
    assert names_in_turn("perf.data") == names_in_turn("again.pkd") == [None]
    assert "--symfs /" in described("perf.data", "program")[0]["problem"]
    shutil.copy2("a", "program")
    assert names_in_turn("--symfs", "/", "perf.data") == ["in_a"]


@pytest.mark.parametrize("options", [[], ["-k", "mono"]], ids=["perf's clock", "monotonic"])
def test_perf_data_of_builds_that_were_swapped_meanwhile(options):
    programs_without_ids()
    perf_record(*options, "sh", "-c", "./program; cp -p b program; sleep 0.1; ./program")
    # Without a clock that ties it to the wall, the second may not be sure either.
    assert names_in_turn("perf.data") in [[None, "in_b"]] + [[None]] * (not options)
