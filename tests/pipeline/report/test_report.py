"""pkreport and pkinfo on synthetic recordings, whose right answers are counted here."""

import csv
import io
import json
import random
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import as_json, run, text
from synthetic import LACKS_CPU, NO_CPU, NO_KERNEL, NO_USER, STACKS, Frame, Recording

MS = 10**6


def rows_of(recording, *options):
    return as_json("pkreport", *options, stdin=recording.bytes())["rows"]


def column(rows, field, key="symbol"):
    return {row[key]: row[field] for row in rows}


def recording_of(*stacks):
    """One sample for each stack, written leaf first with blanks."""
    recording = Recording()
    for stack in stacks:
        recording.sample(stack.split())
    return recording


def random_samples(seed):
    """A recording of several runs and segments, with recursion, and its samples as dicts."""
    chance = random.Random(seed)
    recording, samples = Recording(events=("cpu-clock", "cycles"), host="a"), []
    for number, host in enumerate("aab", 1):
        if number > 1:
            recording.run(events=("cycles", "cpu-clock"), host=host)
        for count in range(300):
            tid = chance.randrange(4)
            sample = {"stack": chance.choices("fghij", k=chance.randint(1, 8)),
                      "period": chance.randint(1, 1000), "cpu": chance.randrange(3),
                      "pid": 10 + tid // 2, "tid": 20 + tid, "comm": f"worker{tid % 3}",
                      "event": chance.choice(["cpu-clock", "cycles"])}
            recording.sample(**sample)
            samples.append({**sample, "host": host, "run": number})
            if count % 100 == 50:
                recording.end_segment()
    return recording, samples


@pytest.mark.parametrize("keys", ["", "comm", "pid,tid", "cpu", "host", "run,comm"])
def test_self_and_total_equal_a_plain_count(keys):
    recording, samples = random_samples(1)
    fields = ["event", *filter(None, keys.split(","))]
    own, total, whole = Counter(), Counter(), Counter()
    for sample in samples:
        context = tuple(sample[field] for field in fields)
        whole[sample["event"]] += sample["period"]
        own[(*context, sample["stack"][0])] += sample["period"]
        for symbol in set(sample["stack"]):
            total[(*context, symbol)] += sample["period"]

    def by_keys(rows, figure):
        return Counter({tuple(row[field] for field in fields + ["symbol"]): row[figure]
                        for row in rows})

    sort = ",".join(fields[1:] + ["symbol"])
    assert by_keys(rows_of(recording, "--sort", sort), "self") == own
    rows = rows_of(recording, "--sort", sort, "--children")
    assert (by_keys(rows, "self"), by_keys(rows, "total")) == (own, total)
    for row in rows:
        assert row["total_percent"] == pytest.approx(100 * row["total"] / whole[row["event"]])


def paths(rows):
    """The total of each row of a tree, by the names from its top down."""
    path, totals = [], {}
    for row in rows:
        path[row["depth"]:] = [row["symbol"]]
        assert tuple(path) not in totals
        totals[tuple(path)] = row["total"]
    return totals


def without_repeats(names):
    return [name for before, name in zip([None, *names], names) if name != before]


@pytest.mark.parametrize("view, path_of", [
    (["--tree"], lambda stack: stack[::-1]),
    (["--callers", "f"], lambda stack: without_repeats(stack[stack.index("f"):])),
    (["--callees", "f"], lambda stack: without_repeats(stack[::-1][stack[::-1].index("f"):])),
])
def test_trees_equal_a_plain_count(view, path_of):
    recording, samples = random_samples(2)
    expected = Counter()
    for sample in samples:
        if sample["event"] == "cycles" and (view == ["--tree"] or "f" in sample["stack"]):
            path = path_of(sample["stack"])
            for length in range(1, len(path) + 1):
                expected[tuple(path[:length])] += sample["period"]
    assert paths(rows_of(recording, *view, "--event", "cycles", "--percent-limit", 0)) == expected


def test_a_tree_is_indented_dearest_first_and_limited():
    recording = recording_of("a main", "c b main", "c b main", "b main").bytes()

    def names(*options):
        lines = text("pkreport", "--tree", *options, stdin=recording).splitlines()
        start = next(line for line in lines if "Symbol" in line).index("Symbol")
        return [line[start:] for line in lines if not line.startswith("#")]

    assert names() == ["main", "  b", "    c", "  a"]
    assert names("--max-depth", 1) == ["main", "  b", "  a"]
    assert names("--percent-limit", 60) == ["main", "  b"]


def test_callers_of_a_function_that_is_not_there_is_an_error():
    done = run("pkreport", "--callers", "g", stdin=recording_of("f main").bytes(), status=1)
    assert b"'g'" in done.stderr and not done.stdout


def test_a_very_deep_recursion_counts_once():
    recording = Recording()
    recording.sample(["f", "g"] * 20000 + ["main"])
    assert column(rows_of(recording, "--children"), "total") == {"f": MS, "g": MS, "main": MS}
    assert len(rows_of(recording, "--callers", "f")) == 40001


def inlining(late_details=False):
    recording = Recording(late_details=late_details)
    recording.sample([Frame("outer", offset=1, file="/src/a.c", line=10), "main"])
    deep = Frame("outer", offset=2, file="/src/a.c", line=11,
                 inlined=(("inner", "/src/b.h", 3), ("middle", "/src/a.c", 5)))
    recording.sample([deep, "main"], period=2 * MS)
    recording.flush()
    return recording


@pytest.mark.parametrize("late_details", [False, True])
def test_inlined_functions_have_their_own_rows(late_details):
    recording = inlining(late_details)
    rows = rows_of(recording)
    assert column(rows, "self") == {"inner": 2 * MS, "outer": MS}
    assert column(rows, "inlined") == {"inner": True, "outer": False}
    assert column(rows_of(recording, "--no-inline"), "self") == {"outer": 3 * MS}
    assert list(paths(rows_of(recording, "--callers", "inner")))[-1] == (
        "inner", "middle", "outer", "main")


def test_source_lines_are_the_innermost():
    assert column(rows_of(inlining(), "--sort", "srcline"), "self", "srcline") == {
        "b.h:3": 2 * MS, "a.c:10": MS}


def test_code_without_a_name_is_one_row_an_object():
    recording = Recording()
    for offset in (0x10, 0x20):
        recording.sample(Frame(dso="/lib/libx.so", offset=offset, naming=0))
    assert [(row["dso"], row["symbol"], row["samples"]) for row in rows_of(recording)] == [
        ("libx.so", None, 2)]
    assert [row["offset"] for row in rows_of(recording, "--sort", "offset")] == ["0x10", "0x20"]


def test_limits_orders_and_percentages():
    recording = recording_of("a", "a", "a")
    recording.sample("b", period=7 * MS)
    assert list(column(rows_of(recording), "self")) == ["b", "a"]
    assert list(column(rows_of(recording, "--sort", "symbol,samples"), "self")) == ["a", "b"]
    assert len(rows_of(recording, "--percent-limit", 30)) == 2
    assert len(rows_of(recording, "--percent-limit", 30.1)) == len(rows_of(recording, "-E", 1)) == 1
    assert rows_of(recording, "--symbol", "a")[0]["self_percent"] == 100
    assert rows_of(recording, "--symbol", "a", "--percentage", "absolute")[0]["self_percent"] == 30


@pytest.mark.parametrize("options", [["--sort", "colour"], ["--sort", "total"], ["--sort", ""],
                                     ["--tree", "--callers", "f"], ["--format", "xml"],
                                     ["--tui", "--stdio"], ["-g", "graph,0.5,callee"],
                                     ["-gcolour"], ["-c", ""], ["--sort", "overhead,"]])
def test_wrong_usage_is_one_message(options):
    done = run("pkreport", *options, stdin=recording_of("f").bytes(), status=2)
    assert len(done.stderr.splitlines()) == 1 and not done.stdout


@pytest.mark.parametrize("perfs, ours", [
    ("-n -f --force --no-children", ""),
    ("-g none", ""),
    ("--children --call-graph=none", "--children"),
    ("-g", "--tree"),
    ("-g --stdio", "--tree"),
    ("--call-graph graph,5,caller -s overhead,sym", "--tree --percent-limit 5 -s symbol"),
    ("-g fractal --callers f", "--callers f"),
    ("-c worker0 --comms worker1", "--comm worker0 --comm worker1"),
    ("--children -s overhead,period,sym", "--children -s symbol,self"),
    ("-s sample", "-s samples"),
])
def test_perfs_spellings(perfs, ours):
    path = random_samples(4)[0].write("run.pkd")
    expected = text("pkreport", *ours.split(), path)
    assert text("pkreport", *perfs.split(), path) == expected
    assert text("pkreport", path, *perfs.split()) == expected


def test_samples_are_shown_beside_totals_on_request():
    data = recording_of("f main").bytes()
    assert "Samples" not in text("pkreport", "--children", stdin=data)
    assert "Samples" in text("pkreport", "--children", "--show-nr-samples", stdin=data)


def test_text_has_one_count_of_folded_samples():
    folded = b"a;b 1234\na;c 2\nd;c 3\n"
    lines = text("pkreport", "--sort", "symbol,samples", stdin=folded).splitlines()
    assert {"# standard input: 1239 samples", "# samples: 1239 samples"} < set(lines)
    assert [line.split()[-2:] for line in lines[-2:]] == [["1234", "b"], ["5", "c"]]
    assert column(as_json("pkreport", stdin=folded)["rows"], "samples") == {"b": 1, "c": 2}
    lines = [line.split() for line in text("pkinfo", stdin=folded).splitlines()]
    assert ["sample", "records", "3"] in lines
    assert ["samples", "1239", "samples,", "with", "stacks"] in lines


@pytest.mark.parametrize("command", [["pkreport"], ["pkdiff", "run.pkd"]])
def test_a_key_whose_field_the_input_lacks_is_noted(command):
    recording = Recording(lacks=LACKS_CPU)
    recording.sample("f", cpu=NO_CPU)
    path = recording.write("run.pkd")
    assert text(*command, "--sort", "cpu", path).count("run.pkd lacks the field cpu") == 1
    assert "lacks" not in text(*command, "--sort", "tid", path)


@pytest.mark.parametrize("user, kernel, options, is_missing", [
    ("cpu-clock:u", "cpu-clock:k", [], False),
    ("cpu/cycles/u", "cpu/cycles/kpp", [], False),
    ("cycles:u", "cpu-clock:k", [], True),
    ("cycles:u", "cpu-clock:k", ["--event", "cpu-clock:k"], False),
])
def test_kernel_time_is_missing_only_if_no_event_has_it(user, kernel, options, is_missing):
    recording = Recording(events=[{"name": user, "flags": NO_KERNEL},
                                  {"name": kernel, "flags": NO_USER}])
    recording.sample("f", event=user)
    recording.sample("g", event=kernel)
    path = recording.write("run.pkd")
    assert as_json("pkinfo", *options, path)["kernel_time_missing"] == is_missing
    said = [line for line in text("pkreport", *options, path).splitlines() if "missing" in line]
    assert [line.split()[-1] for line in said] == [user] * is_missing


def test_pkinfo_counts_each_events_trace_records():
    recording = Recording(events=["cpu-clock", "sched:sched_switch"])
    recording.sample("f")
    for _ in range(3):
        recording.trace("prev_pid=1", event="sched:sched_switch")
    path = recording.write("run.pkd")
    assert "sched:sched_switch 3 trace records" in text("pkinfo", path)
    assert [event["trace_records"] for event in as_json("pkinfo", path)["events"]] == [0, 3]
    assert as_json("pkreport", path)["inputs"][0]["events"][1]["trace_records"] in (3, None)


def test_names_stay_text():
    names = ["</script>", "a;b", "=1+1", "two\nlines", "\x1b[2Jclear", 'a,"b"', "x|y*z*", "\udcff"]
    recording = Recording()
    for name in names:
        recording.sample(name)
    data = recording.bytes()
    assert set(column(rows_of(recording), "self")) == {*names[:-1], "\\xff"}

    def csv_names(*options):
        table = text("pkreport", "--format", "csv", *options, stdin=data)
        return {row["symbol"] for row in csv.DictReader(io.StringIO(table))}

    assert {"'=1+1", "two\nlines", 'a,"b"'} < csv_names() and "=1+1" in csv_names("--raw")
    plain = text("pkreport", stdin=data)
    assert "\x1b" not in plain
    assert sum(not line.startswith("#") for line in plain.splitlines()) == len(names)
    markdown = text("pkreport", "--format", "markdown", stdin=data)
    assert "x\\|y\\*z\\*" in markdown and "</script>" not in markdown


def test_markdown_mentions_no_user_and_links_no_issue():
    recording = Recording()
    recording.sample(["{lambda#1} @someone"])
    markdown = text("pkreport", "--format", "markdown", stdin=recording.bytes())
    assert "#&#8203;1} @&#8203;someone" in markdown


def test_csv_has_the_fields_and_values_of_json():
    data = random_samples(3)[0].bytes()
    options = ["--children", "--sort", "comm,symbol"]
    lines = list(csv.DictReader(io.StringIO(
        text("pkreport", *options, "--format", "csv", stdin=data))))
    rows = as_json("pkreport", *options, stdin=data)["rows"]
    assert lines == [{field: value if isinstance(value, str) else json.dumps(value)
                      for field, value in row.items()} for row in rows]


def flawed():
    recording = Recording(events=[{"name": "cpu-clock", "flags": STACKS | NO_KERNEL}],
                          facts=[("filter", "--cpu 0"), ("kernel", "6.1.0-test")])
    recording.sample(["f", Frame("g", dso="/lib/libguess.so", naming=2)], truncated=True)
    recording.sample(Frame(dso="/lib/libgone.so", naming=0))
    recording.loss(42)
    recording.loss(3, kind="undecoded", what="Intel PT")
    recording.end_run(damage="the recorder was killed")
    return recording.write("flawed.pkd")


@pytest.mark.parametrize("command", [
    ["pkinfo"], ["pkreport"], ["pkreport", "--format", "markdown"], ["pkreport", "--format", "csv"],
    ["pkdiff", "flawed.pkd"]])
def test_every_report_states_what_is_missing(command):
    done = run(*command, flawed(), status=3)
    said = (done.stderr if "csv" in command else done.stdout).decode()
    for fact in ["Filters: --cpu 0", "Incomplete", "Lost: 42", "Truncated stacks: 1",
                 "Kernel time is missing", "Intel PT (3)"]:
        assert fact in said


def test_pkinfo_describes_runs_and_objects():
    info = as_json("pkinfo", flawed(), status=3)
    counts = {"complete": False, "samples": 2, "branches": 0, "trace_records": 0, "lost": 42,
              "truncated_stacks": 1, "first_ns": 1001 * MS, "last_ns": 1002 * MS,
              "filters": ["--cpu 0"], "undecoded": [{"what": "Intel PT", "count": 3}]}
    assert {field: info[field] for field in counts} == counts
    assert [(event["name"], event["period"]) for event in info["events"]] == [("cpu-clock", 2 * MS)]
    assert [(each["host"], each["kernel"]) for each in info["runs"]] == [("host", "6.1.0-test")]
    assert {each["dso"]: (each["names"], each["samples"]) for each in info["objects"]} == {
        "app": ("verified", 1), "libguess.so": ("unverified", 0), "libgone.so": ("none", 1)}
    assert as_json("pkreport", "flawed.pkd", status=3)["inputs"][0].items() <= info.items()
    [line] = csv.DictReader(io.StringIO(text("pkinfo", "--format", "csv", "flawed.pkd", status=3)))
    assert (line["samples"], line["lost"], line["complete"]) == ("2", "42", "false")


def test_check_sees_damage_in_what_other_commands_skip():
    data = inlining().bytes()
    assert as_json("pkinfo", "--check", stdin=data)["checked"]
    for offset in range(64, len(data), 23):
        Path("bad.pkd").write_bytes(data[:offset] + bytes([data[offset] ^ 4]) + data[offset + 1:])
        assert not as_json("pkinfo", "--check", "bad.pkd", status=3)["complete"]


def live_tables(process):
    """Each JSON table that a live report prints, as its functions' sample counts."""
    document = ""
    for line in process.stdout:
        document += line.decode()
        if line == b"]}\n":
            yield column(json.loads(document)["rows"], "samples")
            document = ""


def start_live(*options):
    return subprocess.Popen(["timeout", "60", "pkreport", "--live", "--format", "json",
                             "--interval", "10", *options],
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def test_a_live_report_shows_samples_before_the_input_ends():
    with start_live("--window", "0") as process:
        tables = live_tables(process)
        process.stdin.write(recording_of("a", "a").bytes())
        assert {"a": 2} in tables
        process.stdin.write(recording_of("a", "b").bytes())
        process.stdin.close()
        assert list(tables)[-1] == {"a": 3, "b": 1}
    assert process.returncode == 0


def test_a_live_report_forgets_what_has_left_its_window():
    with start_live("--window", "100") as process:
        tables = live_tables(process)
        process.stdin.write(recording_of("a").bytes())
        assert {} in tables
        process.stdin.write(recording_of("b").bytes())
        process.stdin.close()
        assert all("a" not in table for table in tables)
    assert process.returncode == 0


def test_counts_of_samples_are_not_added_to_periods():
    recording = recording_of("timed")
    recording.run(events=[{"name": "cpu-clock", "unit": "samples"}])
    recording.sample("counted", period=3)
    assert column(rows_of(recording), "self_percent") == {"timed": 100, "counted": 100}


def test_a_sample_of_no_thread_is_not_the_idle_thread_s():
    recording = Recording()
    recording.sample("nobody", pid=0, comm="")
    recording.sample("idle", pid=0, comm="swapper")
    rows = rows_of(recording, "--sort", "pid,tid,symbol")
    assert column(rows, "pid") == column(rows, "tid") == {"nobody": None, "idle": 0}


def test_an_address_in_no_object_has_no_offset():
    recording = Recording()
    recording.sample(Frame(dso="", kind=0, offset=0x1234))
    recording.sample(Frame(offset=0x10))
    rows = rows_of(recording, "--sort", "dso,offset")
    assert column(rows, "offset", "dso") == {None: None, "app": "0x10"}


@pytest.mark.parametrize("view", ["--callers", "--callees"])
def test_overloads_that_call_each_other_each_count_a_sample_once(view):
    recording = recording_of("f(int) f(long) f(int) main", "g f(long) f(int) f(long) main",
                             "g f(int) main", "main")
    tops = [row for row in rows_of(recording, view, "f") if row["depth"] == 0]
    assert column(tops, "total_samples") == {"f(int)": 3, "f(long)": 2}


@pytest.mark.parametrize("wide", [0, 9000, 19999])
def test_a_long_table_is_in_order_and_aligned_wherever_its_widest_cell_is(wide):
    recording = Recording()
    for rank in range(20000):
        dso = "/lib/" + ("libvery-wide-\u00e9-name.so" if rank == wide else "app")
        recording.sample([Frame(f"f{rank}", dso=dso)], period=30000 - rank)
    lines = [line for line in text("pkreport", stdin=recording.bytes()).splitlines()
             if not line.startswith("#")]
    assert [line.split()[-1] for line in lines] == [f"f{rank}" for rank in range(20000)]
    assert len({line.rindex(" ") for line in lines}) == 1
