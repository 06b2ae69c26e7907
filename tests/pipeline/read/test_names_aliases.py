"""Several names for one address, and symbols without a size."""

import csv
import platform
import re
import shutil
from pathlib import Path

import pytest

from harness import as_json, compile_workload, need_sampling, run, samples, shell, text
from naming import name_addresses
from synthetic import Frame, Recording


def addresses(program, *options):
    lines = text("nm", "--defined-only", *options, program).splitlines()
    return {name: int(address, 16) for address, _, name in map(str.split, lines)}


def shown(program, wanted):
    return [chain[-1][0] for chain in name_addresses(program, wanted)]


def count(*options):
    return len(samples(*options))


@pytest.fixture
def folded():
    """A recording of a program with folded functions, which is gone afterwards."""
    need_sampling()
    if not shutil.which("ld.gold"):
        pytest.skip("no linker that folds functions is installed")
    program = compile_workload("names/folded.c", "folded", "-O1", "-ffunction-sections",
                               "-fuse-ld=gold", "-Wl,--icf=all")
    at = addresses(program)
    assert at["never_called"] == at["called_in_its_place"]
    run("pkrec", "-o", "folded.pkd", "--", "./folded")
    run("pksym", "--code", "folded.pkd", "-o", "code.pkd")
    program.unlink()
    return "folded.pkd"


def test_libc_has_the_names_that_people_call():
    libc = Path(text("gcc", "-print-file-name=libc.so.6").strip()).resolve()
    at = {name.split("@")[0]: address for name, address in addresses(libc, "-D").items()}
    called = ["free", "malloc", "write", "open", "mmap", "strdup", "raise", "strtol"]
    assert shown(libc, [at[name] for name in called]) == called
    for alias in "__libc_free", "free@@GLIBC_2.2.5", "__libc_f*":
        assert [row["stack"][-1]["symbol"] for row in samples("-S", alias, "named.pkd")] == ["free"]


@pytest.mark.parametrize("flags", [[], ["-s"]], ids=["symtab", "dynsym"])
def test_an_obsolete_version_is_not_the_name(flags):
    Path("v.c").write_text('int current(void) { return 1; }\n'
                           '__asm__(".symver current,old@V1");\n')
    Path("v.map").write_text("V1 { global: current; old; local: *; };")
    run("gcc", "-shared", "-fPIC", *flags, "v.c", "-Wl,--version-script=v.map", "-o", "libv.so")
    assert shown("libv.so", [addresses("libv.so", "-D")["current@@V1"]]) == ["current"]
    assert count("-S", "old", "named.pkd") == 1


@pytest.mark.parametrize("stage", ["cat", "pkfilter --comm folded", "pkmerge", "pksym",
                                   "pksym --strip"])
def test_any_alias_selects_after_any_stage(folded, stage):
    shell(f"{stage} {folded} > staged.pkd")
    for names in ("never_called", "called_in_its_place"), ("alone", "other_name"):
        truth = sum(row["stack"][0]["symbol"] in names for row in samples(folded))
        assert truth and [count("-S", name, "staged.pkd") for name in names] == [truth] * 2


def test_only_a_folded_function_is_marked_as_shared(folded):
    report = text("pkreport", "--dso", "folded", folded)
    assert re.findall(r"(\w+) \(shared\)$", report, re.M) == ["never_called"]
    assert "never_called has those of called_in_its_place" in report and "alone" in report


def test_any_alias_has_callers(folded):
    for name in "never_called", "called_in_its_place", "other_name":
        rows = as_json("pkreport", "--callers", name, folded)["rows"]
        assert [row["symbol"] for row in rows if row["depth"] == 1] == ["main"]


@pytest.mark.parametrize("name", ["^never_called$", "^called_in_its_place$"])
def test_a_pattern_matches_any_alias(folded, name):
    own = count("-S", "never_called", folded)
    assert count("--focus", name, folded) >= own > 0
    assert count("--ignore", name, "-S", "never_called", folded) == 0
    assert count("--hide", name, "-S", "never_called", folded) == 0
    assert count("--hide", "^main$", "-S", name.strip("^$"), folded) == own


def test_any_alias_is_annotated(folded):
    for name in "never_called", "called_in_its_place", "other_n*":
        assert re.search(r"\bret\b", text("pkannotate", name, "code.pkd"))


def test_selecting_a_process_leaves_out_the_aliases_of_others(folded):
    def unpacked(*selection):
        return run("zstd", "-dc", stdin=run("pkfilter", *selection, folded).stdout).stdout

    assert b"other_name" in unpacked("--comm", "folded")
    assert b"other_name" not in unpacked("--comm", "another")


UNSIZED = """
    .text
    .globl never_runs, has_a_loop, tail_call
    .hidden hidden
never_runs: ret
    .fill 8,1,0xcc
after_return: dec %rdi
    ret
has_a_loop: jmp 2f
    .p2align 4
loop_body: dec %rdi
2:  test %rdi, %rdi
    jnz loop_body
    ret
after_loop: ret
tail_call: jmp hidden
    .fill 100000,1,0xcc
hidden: ret
    .section .note.GNU-stack,"",@progbits
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is x86-64")
@pytest.mark.parametrize("how", ["--strip-all", "--discard-all"])
def test_an_unsized_symbol_ends_with_its_own_code(how):
    Path("k.s").write_text(UNSIZED)
    run("gcc", "-shared", "-nostdlib", "k.s", "-o", "libk.so")
    at = addresses("libk.so")
    run("strip", how, "libk.so")
    truth = {"hidden": None, "after_return": None, "never_runs": "never_runs", "after_loop": None,
             "loop_body": "has_a_loop", "tail_call": "tail_call"}
    assert shown("libk.so", [at[label] for label in truth]) == list(truth.values())


@pytest.mark.parametrize("order", [1, -1], ids=["old baseline", "new baseline"])
def test_a_diff_pairs_a_function_with_its_alias(order):
    """Synthetic: one side has names as 0.1.0 chose them, and no aliases."""
    Path("v.c").write_text('int current(void) { return 1; }\n'
                           '__asm__(".symver current,old@V1");\n'
                           'int put(void) { return 2; }\n'
                           'int __put(void) __attribute__((alias("put")));\n')
    Path("v.map").write_text("V1 { global: current; old; put; local: *; };")
    run("gcc", "-shared", "-fPIC", "v.c", "-Wl,--version-script=v.map", "-o", "libv.so")
    at = addresses("libv.so", "-D")
    assert shown("libv.so", [at["current@@V1"], at["put@@V1"]]) == ["current", "put"]
    earlier = Recording()
    for name in "old@V1", "__put":
        earlier.sample(Frame(name, dso="/lib/libv.so"))
    earlier.write("earlier.pkd")
    rows = as_json("pkdiff", *["earlier.pkd", "named.pkd"][::order])["rows"]
    assert sorted(row["symbol"] for row in rows) == ["current", "put"]


def test_json_and_csv_say_that_a_function_is_shared(folded):
    rows = as_json("pkreport", "--dso", "folded", folded)["rows"]
    assert [row["symbol"] for row in rows if row["shared"]] == ["never_called"]
    lines = text("pkreport", "--format", "csv", "--dso", "folded", folded).splitlines()
    assert [row["symbol"] for row in csv.DictReader(lines) if row["shared"] == "true"] == [
        "never_called"]
