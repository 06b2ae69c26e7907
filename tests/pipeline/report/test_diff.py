"""pkdiff on synthetic recordings, whose right answers are known."""

import random

import pytest

from harness import as_json, run, shell, text
from synthetic import NO_KERNEL, NO_USER, STACKS, Frame, Recording

MS = 10**6


def record(path, costs, runs=5, period=MS, seed=None, **description):
    """`costs` maps a frame, or a tuple for a stack, to milliseconds. A seed adds 2% of noise."""
    chance = random.Random(seed)
    recording = Recording(**description)
    for number in range(runs):
        if number:
            recording.run(**description)
        for place, ms in costs.items():
            noise = 1 if seed is None else chance.gauss(1, 0.02)
            for count in range(round(ms * noise * MS / period)):
                recording.sample(list(place) if type(place) is tuple else place, period=period,
                                 cpu=count % 2)
    return recording.write(path)


def diff(base, new, *options, status=0, **description):
    record("base.pkd", base, **description)
    record("new.pkd", new, **description)
    return as_json("pkdiff", *options, "base.pkd", "new.pkd", status=status)


def column(table, field, key="symbol"):
    values = {row[key]: row[field] for row in table["rows"]}
    assert len(values) == len(table["rows"])
    return values


def test_rows_rank_by_absolute_change_with_verdicts():
    table = diff({"same": 400, "slow": 200, "fast": 300, "gone": 100, "stray": 2},
                 {"same": 400, "slow": 400, "fast": 150, "new": 50, "odd": 3})
    assert list(column(table, "verdict").items()) == [
        ("slow", "slower"), ("fast", "faster"), ("gone", "gone"), ("new", "new"),
        ("odd", "unclear"), ("stray", "unclear"), ("same", "unclear")]
    assert column(table, "delta")["gone"] == pytest.approx(-100 * 100 / 1002)
    assert column(table, "ratio")["new"] is None
    assert all(row["change_low"] < row["change"] < row["change_high"] for row in table["rows"])


@pytest.mark.parametrize("runs", [1, 5])
def test_twice_as_long_is_plus_100_percent(runs):
    table = diff({"a": 300, "b": 200}, {"a": 600, "b": 400}, runs=runs)
    for row in [table["total"], *table["rows"]]:
        assert (row["change_percent"], row["delta"], row["verdict"]) == (100, 0, "slower")
    assert any("--repeat" in note for note in table["notes"]) == (runs == 1)


@pytest.mark.parametrize("runs", [1, 2, 5])
def test_noise_alone_gets_no_verdict(runs):
    costs = {f"f{number}": 400 // number for number in range(1, 60)}
    table = as_json("pkdiff", "--fail-above", 0, record("a.pkd", costs, runs, seed=1),
                    record("b.pkd", costs, runs, seed=2))
    assert {row["verdict"] for row in [table["total"], *table["rows"]]} == {"unclear"}


def test_means_do_not_depend_on_rate_or_number_of_runs():
    table = as_json("pkdiff", record("a.pkd", {"f": 100}, runs=3),
                    record("b.pkd", {"f": 100}, runs=6, period=MS // 4))
    assert (table["total"]["base"], table["total"]["new"]) == (100 * MS, 100 * MS)


def test_a_run_with_no_samples_left_counts_in_the_mean():
    recording = Recording()
    recording.sample("f", cpu=0, period=8 * MS)
    recording.run()
    recording.sample("f", cpu=1)
    path = recording.write("two.pkd")
    assert as_json("pkdiff", "--cpu", 0, path, path)["total"]["base"] == 4 * MS


def test_the_total_comes_first_with_wall_time():
    record("base.pkd", {"f": 100}, facts=[("wall_ns", str(200 * MS))])
    record("new.pkd", {"f": 150}, facts=[("wall_ns", str(300 * MS))])
    lines = text("pkdiff", "base.pkd", "new.pkd").splitlines()
    assert "# Wall time of a run: 200.00 ms -> 300.00 ms (+50.0%)" in lines
    first = next(line for line in lines if not line.startswith("#"))
    assert all(part in first for part in ["[total]", "+50.00 ms", "+50.00%", "slower"])
    assert as_json("pkdiff", "base.pkd", "new.pkd")["total"]["new_wall_ns"] == 300 * MS
    cells = [line.split("|") for line in text("pkdiff", "--format", "markdown", "base.pkd",
                                              "new.pkd").splitlines() if line.startswith("|")]
    assert len(cells) == 4 and len({len(line) for line in cells}) == 1
    assert "total" in cells[2][-2] and " **slower** " in cells[3]


@pytest.mark.parametrize("new, percent, status", [
    ({"a": 700, "b": 450}, 20, 4),               # one function, though the total is within 20%
    ({"a": 700, "b": 450}, 49, 0),               # 50% slower, but not surely above 49%
    ({"a": 700, "b": 150}, 0, 0),
    ({"a": 700, "b": 300, "c": 300}, 20, 4),     # the total
    ({"a": 700, "c": 300}, 0, 0),                # a function was renamed
    ({"a": 700, "b": 300, "tiny": 9}, 5, 0),
    ({}, 5, 1),
])
def test_the_gate(new, percent, status):
    table = diff({"a": 700, "b": 300, "tiny": 1}, new, "--fail-above", percent,
                 "--percent-limit", 99, status=status)
    assert table["total"]["base"] == 1001 * MS


@pytest.mark.parametrize("description, reason", [
    ({"facts": [("delay_ns", str(500 * MS))]}, "delays differ"),
    ({"events": [{"name": "cpu-clock:u", "unit": "ns", "flags": STACKS | NO_KERNEL}]},
     "lacks kernel time"),
    ({"events": [{"name": "cpu-clock:k", "unit": "ns", "flags": STACKS | NO_USER}]},
     "lacks user time"),
    ({"events": [{"name": "cpu-clock:u", "unit": "ns", "flags": STACKS | NO_KERNEL},
                 {"name": "cpu-clock:k", "unit": "ns", "flags": STACKS | NO_USER}]},
     "lacks kernel time"),
])
def test_totals_that_are_not_comparable_rank_by_share(description, reason):
    inputs = [record("base.pkd", {"a": 600, "b": 300, "c": 100}),
              record("new.pkd", {"a": 60, "b": 10, "c": 20}, **description)]
    table = as_json("pkdiff", "--fail-above", 5, *inputs, status=1)
    assert list(column(table, "verdict").items()) == [(name, "unclear") for name in "bca"]
    assert reason in text("pkdiff", *inputs)


def test_a_filter_on_one_side_matters_only_if_it_removed_samples():
    record("base.pkd", {"f": 100})
    record("run.pkd", {"f": 400})
    pipeline = "pkfilter --cpu {} < run.pkd | pkdiff --fail-above 5 base.pkd"
    header = shell(pipeline.format("0"), status=1).stdout.decode()
    assert "Filters: --cpu 0" in header and "give such options to pkdiff" in header
    shell(pipeline.format("0,1"), status=4)
    run("pkdiff", "--cpu", 0, "--fail-above", 5, "base.pkd", "run.pkd", status=4)


def test_a_time_range_for_each_side_is_comparable_and_has_no_wall_time():
    path = record("a.pkd", {"f": 100, "g": 100}, facts=[("wall_ns", str(200 * MS))])
    options = ["--time", "0%-50%:50%-100%", path, path]
    table = as_json("pkdiff", "--fail-above", 5, *options)
    assert column(table, "verdict") == {"f": "gone", "g": "new"}
    assert table["total"]["base_wall_ns"] is None
    assert not any(words in text("pkdiff", *options) for words in ("not comparable", "Wall time"))
    done = run("pkdiff", "--fail-above", 5, "--time", ":50%-100%", path, path, status=1)
    assert b"--time has a range for" in done.stderr


def test_our_own_selection_does_not_make_an_idle_filter_matter():
    record("base.pkd", {"f": 100, "g": 100})
    shell("pkfilter --cpu 0,1 base.pkd | pkdiff --symbol f --fail-above 5 base.pkd")


def test_perfs_spellings():
    costs = {"f": 10, "g": 20}
    assert diff(costs, costs, "-f", "--force", "-s", "sym") == diff(costs, costs, "-s", "symbol")


def test_different_events_are_refused_by_name():
    done = run("pkdiff", record("a.pkd", {"f": 1}), record("b.pkd", {"f": 1}, events=["cycles"]),
               status=1)
    assert b"cpu-clock" in done.stderr and b"cycles" in done.stderr and not done.stdout


def test_several_inputs_and_a_time_range_for_each():
    inputs = [record(f"{ms}.pkd", {"f": ms}, runs=1) for ms in (10, 20, 30)]
    table = as_json("pkdiff", *inputs)
    assert column(table, "ratio", "input") == {"20.pkd": 2, "30.pkd": 3}
    assert [row["new"] for row in table["totals"]] == [20 * MS, 30 * MS]
    table = as_json("pkdiff", "--time", ",1.002:,1.004:,1.008", *inputs)
    assert column(table, "ratio", "input") == {"20.pkd": 2, "30.pkd": 4}


@pytest.mark.parametrize("before, after", [
    (Frame("f", "/old/app_v1"), Frame("f", "/new/app_v2")),
    (Frame("f", "/bin/before"), Frame("f", "/bin/after")),
    (Frame("f", "/lib/libx.so.1.2"), Frame("f", "/lib/libx.so.1.3")),
    (Frame("", "/lib/libx-2.31.so"), Frame("", "/lib/libx-2.36.so")),
    (Frame("f.isra.0"), Frame("f.constprop.1.part.0")),
    (Frame("f.llvm.123456"), Frame("f.llvm.987")),
    (Frame("n::f(int) [clone .isra.0] [clone .cold]"), Frame("n::f(int)")),
    (Frame("malloc@@GLIBC_2.2.5"), Frame("malloc")),
    (Frame("app::f::h0123456789abcdef"), Frame("app::f::hfedcba9876543210")),
    (Frame("app[0123456789abcdef]::f"), Frame("app[fedcba9876543210]::f")),
    (Frame("bpf_prog_0123456789abcdef_f"), Frame("bpf_prog_fedcba9876543210_f")),
    (Frame("JS:*f /a/x.js:3:14", "/tmp/perf-1.map", kind=5),
     Frame("JS:~f /b/x.js:9:14", "/tmp/perf-2.map", kind=5)),
    (Frame("[libz+0x100]", "/lib/libz.so", build_id="aa"),
     Frame("[libz+0x180]", "/lib/libz.so", build_id="bb")),
])
def test_rows_pair_across_builds(before, after):
    [row] = diff({before: 10}, {after: 10}, runs=1)["rows"]
    assert row["ratio"] == 1


@pytest.mark.parametrize("first, second", [
    (Frame("f(int)"), Frame("f(long)")),
    (Frame("f"), Frame("f@plt")),
    (Frame("main.func1"), Frame("main.func2")),
    (Frame("pkg.partition"), Frame("pkg")),
    (Frame("f", "/lib/libx1.so"), Frame("f", "/lib/libx2.so")),
    (Frame("[libz+0x100]", "/lib/libz.so"), Frame("[libz+0x180]", "/lib/libz.so")),
])
def test_different_functions_stay_apart(first, second):
    table = diff({first: 10, second: 10}, {first: 20, second: 30}, runs=1)
    assert [row["ratio"] for row in table["rows"]] == [3, 2]


def test_the_inlined_function_that_changed_is_named():
    own = Frame("outer", file="a.c", line=3)
    inlined = Frame("outer", offset=8, file="a.c", line=4, inlined=(("inner", "a.h", 9),))
    base = {(own, "main"): 300, (inlined, "main"): 300}
    new = {**base, (inlined, "main"): 600}
    assert column(diff(base, new), "verdict") == {"inner": "slower", "outer": "unclear"}
    assert column(diff(base, new, "--no-inline"), "change") == {"outer": 300 * MS}
    assert column(diff(base, new, "--children"), "ratio") == {"inner": 2, "outer": 1.5, "main": 1.5}
    assert column(diff(base, new, "--sort", "srcline"), "ratio", "srcline") == {
        "a.h:9": 2, "a.c:3": 1}


def loop_recording(path, dso, first_line, stretch, cycles):
    """Synthetic branches: two blocks of one function, which take these cycles, run in turn."""
    def at(offset, line):
        return Frame("loop", dso, offset * stretch, "div.c", first_line + line)

    recording = Recording(events=["cycles"])
    first, second = (at(8, 1), at(16, 3), cycles[0]), (at(24, 6), at(0, 0), cycles[1])
    recording.sample(at(0, 0), branches=[second, first, second, first, second])
    return recording.write(path)


@pytest.mark.parametrize("first_line", [10, 13, 40])
def test_blocks_pair_by_lines_across_a_rebuild(first_line):
    table = as_json("pkdiff", "-c", "cycles", loop_recording("a.pkd", "/bin/v1", 10, 1, (10, 30)),
                    loop_recording("b.pkd", "/bin/v2", first_line, 3, (12, 25)))
    assert [(row["start"], row["base"], row["cycles"]) for row in table["rows"]] == [
        (f"div.c:{first_line + 3}", 30, -5), (f"div.c:{first_line}", 10, 2)]


def test_cycles_need_branch_records():
    path = record("a.pkd", {"f": 1})
    assert b"pkrec -b" in run("pkdiff", "-c", "cycles", path, path, status=1).stderr


def graph_trace(path, calls, child_us):
    lines = ["# tracer: function_graph", "#"]
    for _ in range(calls):
        lines += [" 0)               |  vfs_read() {",
                  f" 0)   {child_us}.000 us    |    rw_verify_area();",
                  f" 0)   {child_us + 1}.000 us    |  }}"]
    path.write_text("\n".join(lines) + "\n")
    return path


def test_profile_compares_calls_and_time(tmp_path):
    inputs = [graph_trace(tmp_path / "a.txt", 10, 2), graph_trace(tmp_path / "b.txt", 20, 5)]
    table = as_json("pkdiff", "--profile", *inputs)
    assert [(row["function"], row["base_calls"], row["new_calls"], row["base"], row["new"])
            for row in table["rows"]] == [("rw_verify_area", 10, 20, 20000, 100000),
                                          ("vfs_read", 10, 20, 10000, 20000)]
    table = as_json("pkdiff", "--profile", "--children", *inputs)
    assert column(table, "new")["vfs_read"] == table["total"]["new"] == 120000


def test_traces_without_profile_are_refused(tmp_path):
    trace, sampled = graph_trace(tmp_path / "a.txt", 1, 2), record("a.pkd", {"f": 1})
    for inputs in [(trace, trace), (trace, sampled), (sampled, trace)]:
        done = run("pkdiff", *inputs, status=1)
        assert b"--profile" in done.stderr and not done.stdout


@pytest.mark.parametrize("options", [[], ["-"], ["-c", "wdiff:1", "a"], ["-c", "mean", "a"],
                                     ["-c", "cycles", "--fail-above", 1, "a"], ["-s", "run", "a"]])
def test_wrong_usage_is_one_message(options):
    assert len(run("pkdiff", *options, status=2).stderr.splitlines()) == 1


def test_counts_of_samples_are_not_compared_with_periods():
    record("base.pkd", {"f": 100})
    record("new.pkd", {"f": 100 / MS}, period=1, events=[{"name": "cpu-clock", "unit": "samples"}])
    errors = run("pkdiff", "base.pkd", "new.pkd", status=1).stderr
    assert b"new.pkd has no periods for cpu-clock" in errors


def test_a_run_that_did_not_record_an_event_is_no_part_of_its_mean():
    clock = record("clock.pkd", {"f": 100}).read_bytes()
    cycles = record("cycles.pkd", {"f": 10}, events=["cycles"]).read_bytes()
    total = as_json("pkdiff", "-", "clock.pkd", stdin=clock + cycles)["total"]
    assert (total["base"], total["new"]) == (100 * MS, 100 * MS)


def test_user_and_kernel_halves_of_an_event_each_find_their_own():
    for path, precision in (("base.pkd", ""), ("new.pkd", "pp")):
        names = ["cycles:u" + precision, "cycles:k" + precision]
        recording = Recording(events=[{"name": names[0], "flags": NO_KERNEL},
                                      {"name": names[1], "flags": NO_USER}])
        recording.sample("user", period=7, event=names[0])
        recording.sample("kernel", period=3, event=names[1])
        recording.write(path)
    table = as_json("pkdiff", "base.pkd", "new.pkd")
    assert [(total["base"], total["new"]) for total in table["totals"]] == [(7, 7), (3, 3)]


def test_totals_with_callees_are_not_judged_against_a_side_without_stacks():
    record("base.pkd", {"main": 20, "f": 200}, events=[{"name": "cpu-clock", "flags": 0}])
    record("new.pkd", {"main": 20, ("f", "main"): 200})
    run("pkdiff", "--fail-above", 5, "base.pkd", "new.pkd")
    done = run("pkdiff", "--children", "--fail-above", 5, "base.pkd", "new.pkd", status=1)
    assert b"only new.pkd has callers" in done.stderr and b"slower" not in done.stdout


def test_a_selection_that_leaves_one_side_no_run_is_named_as_the_cause():
    done = run("pkdiff", "--run", 2, record("a.pkd", {"f": 5}, runs=1), record("b.pkd", {"f": 5}),
               status=1)
    assert b"the selection leaves no run of a.pkd" in done.stderr
