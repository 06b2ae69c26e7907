"""Software branch records are true: against the CPU, single-stepping and callgrind.

PK_BURSTS and PK_INSTRUCTIONS raise the counts, and PK_SEED picks other instructions.
"""

import os
import platform
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import ROOT, compile_workload, need_sampling, run, text, tool

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

QUERIES = """create table t(a integer primary key, b text, c real);
with recursive n(i) as (select 1 union all select i + 1 from n where i < {rows})
insert into t select i, printf('%x-%d', i * 2654435761 % 1000003, i), i * 1.5 / 7 from n;
create index i on t(b);
select count(*), sum(c) from t where b like '%ab%';
select count(*) from (select substr(b, 1, 3), avg(c) from t group by 1);"""
SCRIPT = """import json, math, re
while True:
    words = [f'{math.sqrt(i):.3f}' * (i % 9) for i in range(999)]
    re.findall(r'1\\d', json.dumps(sorted(words)))"""


def totals(line):
    return {name: int(number) for name, number in re.findall(r"(\w+) (\d+)", line)}


def test_each_instruction_agrees_with_the_cpu():
    seed, count = os.environ.get("PK_SEED", 1), os.environ.get("PK_INSTRUCTIONS", 1_000_000)
    *differences, last = text(tool("check_instructions"), seed, count, timeout=3600).splitlines()
    assert differences == []
    found = totals(last)
    assert found["names"] > 400 and found["agreed"] > 5000 and found["faults"] > 100
    assert found["held"] > found["agreed"] / 3


def numeric(*flags):
    return [compile_workload("branches/numeric.c", "./numeric", "-O3", *flags, "-lm").resolve(),
            10**9]


PROGRAMS = {
    "sqlite": lambda: ["sqlite3", ":memory:", QUERIES.format(rows=3_000_000)],
    "python": lambda: ["/usr/bin/python3", "-c", SCRIPT],
    "g++": lambda: [text("g++", "-print-prog-name=cc1plus").strip(), "-quiet", "-O2",
                    "-imultiarch", "x86_64-linux-gnu", "-D_GNU_SOURCE",
                    ROOT / "tests/bench/workloads/templates.cc", "-o", "/dev/null"],
    "zstd": lambda: ["zstd", "-qq", "--single-thread", "-b3", "-e12", "-i1",
                     os.path.realpath("/usr/bin/python3")],
    "numeric": numeric,
    "numeric-sse2": lambda: [
        "env", "GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2,-AVX512F,-FMA,-FMA4,-AVX", *numeric()],
    "numeric-native": lambda: numeric("-march=native", "-mno-avx512f"),
}


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[] if name in ("python", "numeric") else pytest.mark.heavy)
    for name in PROGRAMS])
@pytest.mark.parametrize("stop", ["traced", "held"])
def test_bursts_agree_with_single_stepping(name, stop, monkeypatch):
    command = PROGRAMS[name]()
    if stop == "held":
        monkeypatch.setenv("PK_HELD", "1")
    for count, branches in ((int(os.environ.get("PK_BURSTS", 40)), 32), (1, 2048)):
        found = totals(run(tool("check_bursts"), count, branches, *command,
                           timeout=3600).stderr.decode().splitlines()[-1])
        print(name, found)
        assert found["bursts"] == count and found["wrong"] == 0
        assert found["unhandled"] <= 1 + count / 20
        # These loops branch on numbers in registers, which a hold does not give.
        may_be_short = count == 1 or (stop == "held" and "numeric" in name)
        assert may_be_short or found["branches"] > count * branches / 2


def exact_counts(library, *command):
    """How often each conditional branch of the library is taken and is run, by address."""
    run("valgrind", "--tool=callgrind", "--collect-jumps=yes", "--dump-instr=yes", "--dump-line=no",
        "--compress-pos=no", "--compress-strings=no", "--callgrind-out-file=counts", *command,
        timeout=3600)
    taken, runs, inside = Counter(), Counter(), False
    lines = iter(Path("counts").read_text().splitlines())
    for line in lines:
        if line.startswith("ob="):
            inside = line[3:] == library
        elif line.startswith("calls="):
            next(lines)
        elif inside and line.startswith("jcnd="):
            taken[int(next(lines).split()[0], 16)] += int(re.match(r"jcnd=(\d+)", line)[1])
        elif inside and line.startswith("0x") and " " in line.strip():
            runs[int(line.split()[0], 16)] += int(line.split()[1])
    listing = text("objdump", "-d", "--no-show-raw-insn", library)
    branches = (int(address, 16) for address in re.findall(r"(?m)^ *(\w+):\tj(?!mp)", listing))
    return {address: (taken[address], runs[address]) for address in branches if runs[address]}


def recorded_shares(library, recording, addresses):
    """From the ranges that ran straight through, and the branches at their ends."""
    ranges = [(int(first, 16), int(last, 16), int(count)) for first, last, count in re.findall(
        r"(?m)^(\w+)-(\w+):(\d+)$",
        text("pkexport", "--format", "autofdo", "--binary", library, recording))]
    shares = {}
    for address in addresses:
        through = [(last, count) for first, last, count in ranges if first <= address <= last]
        if through:
            shares[address] = (sum(count for last, count in through if last == address)
                               / sum(count for _, count in through))
    return shares


@pytest.mark.heavy
def test_taken_shares_agree_with_callgrind():
    need_sampling()
    command = ["sqlite3", ":memory:", QUERIES.format(rows=os.environ.get("PK_ROWS", 30_000))]
    library = os.path.realpath(re.search(r"\S*/libsqlite3\S*", text("ldd", "/usr/bin/sqlite3"))[0])
    exact = exact_counts(library, *command)
    run("pkrec", "-b", "--branch-source", "software", "--branch-rate", 1_000_000, "--repeat", 15,
        "--call-graph", "none", "-o", "run.pkd", "--", *command)
    shares = recorded_shares(library, "run.pkd", exact)
    close = sum(runs for address, (taken, runs) in exact.items()
                if abs(shares.get(address, 2) - taken / runs) <= 0.05)
    share = close / sum(runs for _, runs in exact.values())
    print(f"{share:.1%} of executions are in branches that are within 5 points")
    assert share >= 0.95
