"""pkreport and pkdiff on real recordings: beside perf, and on programs whose costs are known."""

import functools
import re
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from harness import as_json, compile_workload, corpus, need_sampling, perf_record, run, text
from naming import build_id

MS = 10**6
PARTS = {"first_part", "second_part"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    need_sampling()
    return compile_workload("thirds.c", tmp_path_factory.mktemp("thirds") / "thirds",
                            "-fno-omit-frame-pointer")


@pytest.fixture(scope="module")
def perf_files(program):
    paths = [program.with_name("old.data"), program.with_name("new.data")]
    for path, amounts in zip(paths, [(60, 40, 20), (50, 90, 30)]):
        run(*perf_record("-e", "cpu-clock:u", "-F", 4000, "-g", "--sample-cpu", "-N"),
            "-o", path, "--", program, "ms", *amounts, 2)
    return paths


def perf_table(*argv):
    """The cells of perf's rows for the workload's own functions, by function."""
    lines = text("perf", *argv, "--sort", "dso,symbol", "--field-separator", ";").splitlines()
    rows = [[cell.strip() for cell in line.split(";")] for line in lines if line[:1] not in "#"]
    return {part: row[:row.index("thirds")] for part in PARTS for row in rows
            if f"[.] {part}" in row}


def own_rows(*argv):
    return {row["symbol"]: row for row in as_json(*argv, "--no-inline")["rows"]
            if row["dso"] == "thirds"}


def percent(cell):
    return pytest.approx(float(cell.rstrip("%")), abs=0.0051)


@pytest.mark.parametrize("on_one_cpu", [False, True])
def test_samples_and_shares_equal_perf_report(perf_files, on_one_cpu):
    busiest = as_json("pkreport", "--sort", "cpu", perf_files[0])["rows"][0]["cpu"]
    selection = ["--cpu", busiest] if on_one_cpu else []
    expected = perf_table("report", "-i", perf_files[0], "--stdio", "--no-children", "-g", "none",
                          "--no-inline", "--show-nr-samples", *selection)
    rows = own_rows("pkreport", perf_files[0], *selection)
    assert expected and expected.keys() == PARTS & rows.keys()
    for symbol, (share, samples) in expected.items():
        assert rows[symbol]["samples"] == int(samples)
        assert rows[symbol]["self_percent"] == percent(share)


def test_totals_equal_perf_report(perf_files):
    expected = perf_table("report", "-i", perf_files[0], "--stdio", "--children", "-g", "none",
                          "--no-inline")
    rows = own_rows("pkreport", "--children", perf_files[0])
    for symbol in PARTS:
        assert [rows[symbol]["total_percent"], rows[symbol]["self_percent"]] == [
            percent(cell) for cell in expected[symbol]]


@pytest.mark.parametrize("compute, field, tolerance", [
    ("delta", "delta", 0.0051), ("delta-abs", "delta", 0.0051), ("ratio", "ratio", 1e-6),
    ("wdiff:2,3", "wdiff", 0)])
@pytest.mark.parametrize("selection", [[], ["--symbol", "first_part,second_part"]])
def test_figures_equal_perf_diff(perf_files, compute, field, tolerance, selection):
    for_perf = [word.replace("--symbol", "--symbols") for word in selection]
    expected = perf_table("diff", "-c", compute, *for_perf, *perf_files)
    rows = own_rows("pkdiff", "-c", compute, *selection, *perf_files)
    for symbol in PARTS:
        share, figure = expected[symbol]
        assert rows[symbol]["base_percent"] == percent(share)
        assert rows[symbol][field] == pytest.approx(float(figure.rstrip("%")), abs=tolerance)


@pytest.fixture(scope="module")
def varied_files(tmp_path_factory):
    """Two recordings with samples all over libc and, where it may be sampled, the kernel."""
    need_sampling()
    program = compile_workload("library_calls.c", tmp_path_factory.mktemp("calls") / "calls")
    paths = [program.with_name("old.data"), program.with_name("new.data")]
    for path, ms in zip(paths, [400, 600]):
        run("perf", "record", "-e", "cpu-clock", "-c", 200000, "-N", "--no-bpf-event", "-o", path,
            "--", program, ms)
    return paths


def perf_rows(*argv):
    """Each row of perf's as its two figures and its common_key()."""
    lines = text("perf", *argv, "--sort", "dso,symbol", "--field-separator", ";").splitlines()
    for line in lines:
        if line[:1] not in "#":
            *figures, dso, symbol = [cell.strip() for cell in line.split(";")[:4]]
            yield figures, common_key(dso, symbol[len("[.] "):])


@functools.cache
def first_names(dso):
    """For each name in nm's or the kernel's list, the first in order of those at its address."""
    if dso == "libc.so.6":
        libc = re.search(r"/\S+/libc.so.6", Path("/proc/self/maps").read_text())[0]
        identity = build_id(libc)
        debug = f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
        listing = text("nm", debug, status=None) + text("nm", "-D", libc)
    else:
        listing = Path("/proc/kallsyms").read_text() if dso == "[kernel.kallsyms]" else ""
    names = defaultdict(set)
    for address, name in re.findall(r"^0*([1-9a-f]\w*) [tTwWi] ([^@\s]+)", listing, re.MULTILINE):
        names[address].add(name)
    return {name: min(aliases) for aliases in names.values() for name in aliases}


def common_key(dso, symbol):
    """Only functions of the workload, libc and the kernel keep their names. perf shows addresses
    where no symbol is, takes stubs for others or for the _init before them, and has its own choice
    among a function's aliases."""
    is_named = symbol and not re.match(r"0x|0+$|\[|.*@plt$|_init$", symbol)
    is_compared = is_named and dso in ("calls", "libc.so.6", "[kernel.kallsyms]")
    if not is_compared:
        return None, None
    name = symbol.split("@")[0]
    return dso, first_names(dso).get(name, name)


def test_every_symbols_samples_equal_perf_report(varied_files):
    expected, found = Counter(), Counter()
    for (_, samples), key in perf_rows("report", "-i", varied_files[0], "--stdio", "--no-inline",
                                       "--show-nr-samples"):
        expected[key] += int(samples)
    for row in as_json("pkreport", "--no-inline", varied_files[0])["rows"]:
        found[common_key(row["dso"], row["symbol"])] += row["samples"]
    assert found.total() == expected.total()
    del expected[None, None]
    assert {key: found[key] for key in expected} == expected
    assert {"calls", "libc.so.6"} <= {dso for dso, _ in expected}


def stem(dso, symbol):
    return dso, symbol and re.split("[.@]", symbol)[0]


def test_every_symbols_change_equals_perf_diff(varied_files):
    rows = as_json("pkdiff", "--no-inline", "-c", "wdiff:2,3", *varied_files)["rows"]
    found = {stem(*common_key(row["dso"], row["symbol"])): row["wdiff"] for row in rows}
    theirs = list(perf_rows("diff", "-c", "wdiff:2,3", *varied_files))
    # We pair functions without suffixes and versions, where perf has a row for each namesake.
    # It has a figure only for what both sides sampled.
    keys = [stem(*key) for _, key in theirs]
    expected = {key: int(figure) for key, ((share, figure), _) in zip(keys, theirs)
                if key[1] and keys.count(key) == 1 and share and figure not in ("", "N/A")}
    assert {key: found.get(key) for key in expected} == expected
    assert {"calls", "libc.so.6"} <= {dso for dso, _ in expected}


def record(path, *command):
    run("pkrec", "-e", "cpu-clock:u", "-o", path, "--", *command)
    return path


def test_a_renamed_binary_pairs_and_its_inlined_function_is_named(program):
    shutil.copy(program, "app_v1")
    compile_workload("thirds.c", "app_v2", "-O1")
    table = as_json("pkdiff", record("a.pkd", "./app_v1", "ms", 150, 150, 150),
                    record("b.pkd", "./app_v2", "ms", 150, 150, 900))
    top = table["rows"][0]
    assert (top["dso"], top["symbol"], top["verdict"]) == ("app_v2", "inlined_part", "slower")
    assert top["change"] == pytest.approx(750 * MS, rel=0.35)
    assert all(row["base"] and row["new"] for row in table["rows"] if row["symbol"] in PARTS)


def test_library_versions_and_compiler_suffixes_pair(program):
    paths = []
    for version, suffix in [("1.2", "isra.0"), ("1.3", "llvm.4242")]:
        library = compile_workload("thirds.c", f"libx.so.{version}", "-shared", "-fPIC", "-g0")
        run("objcopy", "--redefine-sym", f"first_part=first_part.{suffix}", library)
        run("gcc", library.resolve(), "-o", "app")
        paths.append(record(f"{version}.pkd", "./app", "ms", 100, 0, 0))
    [row] = [row for row in as_json("pkdiff", *paths)["rows"]
             if (row["symbol"] or "").startswith("first_part")]
    assert row["dso"] == "libx.so.1.3" and row["base"] and row["new"]


def test_the_same_binary_twice_gets_no_verdict(program):
    paths = [record(name, program, "ms", 200, 200, 200) for name in ("a.pkd", "b.pkd")]
    table = as_json("pkdiff", *paths)
    assert {row["verdict"] for row in [table["total"], *table["rows"]]} == {"unclear"}


@pytest.mark.heavy
def test_two_node_runs_pair():
    need_sampling()
    Path("hot.js").write_text("""
        function hot(n) { let x = 1; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
        const start = process.cpuUsage();
        while (process.cpuUsage(start).user < 400000) hot(1e6);
        console.log(process.pid);
    """)
    for name in ("a.pkd", "b.pkd"):
        pid = int(text("pkrec", "-o", name, "--", "node", "--perf-basic-prof", "hot.js"))
        Path(f"/tmp/perf-{pid}.map").unlink()
    [row] = [row for row in as_json("pkdiff", "a.pkd", "b.pkd")["rows"]
             if row["symbol"] == "JS:hot"]
    assert min(row["base_percent"], row["new_percent"]) > 20


def test_every_real_block_is_in_the_cycles_diff_once():
    paths = [corpus(f"lbr/propeller-{build}.data") for build in ("old", "new")]
    rows = as_json("pkdiff", "-c", "cycles", *paths)["rows"]
    for side, path in zip(("base", "new"), paths):
        blocks = as_json("pkblocks", path)["rows"]
        # pkblocks rounds its averages down, as perf does.
        assert Counter(int(row[side]) for row in rows if row[side] is not None) == Counter(
            block["avg_cycles"] for block in blocks)
    assert {row["cycles"] for row in as_json("pkdiff", "-c", "cycles", paths[0], paths[0])["rows"]
            } == {0}
