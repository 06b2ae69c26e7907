"""pkfilter and the selection, on seeded synthetic recordings whose every record is known."""

import itertools
import random
import subprocess
from pathlib import Path

import pytest

from conformance import schema
from conformance.header import read_header
from harness import as_json, records, run, samples
from seeded import START_NS, filtered, seeded
from synthetic import LACKS_CPU, LACKS_TIME, NO_CPU, Frame, Recording


def seconds(time_ns):
    return f"{time_ns // 10**9}.{time_ns % 10**9:09}"


def facts_of(found):
    return [{"symbol": sample["stack"][0]["symbol"],
             **{key: sample[key] for key in ("time_ns", "cpu", "pid", "tid", "comm", "event")}}
            for sample in found]


def random_selections(seed, truth):
    """For each option, its arguments and the samples that it must keep."""
    chance = random.Random(seed)
    cpus, tids = chance.sample(range(4), 2), chance.sample([10, 11, 12, 20], 3)
    first, last = sorted(sample["time_ns"] for sample in chance.sample(truth, 2))
    return [
        (("--cpu", ",".join(map(str, cpus))), lambda sample: sample["cpu"] in cpus),
        (("--tid", ",".join(map(str, tids))), lambda sample: sample["tid"] in tids),
        (("--time", f"{seconds(first)},{seconds(last)}"),
         lambda sample: first <= sample["time_ns"] <= last),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_filters_commute_are_idempotent_and_treat_files_as_pipes(seed):
    data, truth = seeded(seed)
    selections, tests = zip(*random_selections(seed, truth))
    Path("in.pkd").write_bytes(data)
    at_once = run("pkfilter", *itertools.chain(*selections), "in.pkd").stdout
    expected = records(stdin=at_once)
    assert facts_of(samples(stdin=at_once)) == [
        sample for sample in truth if all(test(sample) for test in tests)]
    assert filtered(data, list(itertools.chain(*selections))) == at_once
    for order in itertools.permutations(selections):
        assert records(stdin=filtered(data, *order)) == expected
    assert records(stdin=filtered(at_once, *selections)) == expected


@pytest.mark.parametrize("selection, test", [
    (("--cpu", "0,2-3"), lambda s: s["cpu"] != 1),
    (("--pid", "10", "--pid", "30"), lambda s: s["pid"] != 20),
    (("--comm", "beta,with space"), lambda s: s["tid"] in (11, 12, 30)),
    (("--event", "sched:*"), lambda s: s["event"] != "cpu-clock"),
    (("--event", "sched_switch"), lambda s: s["event"] != "cpu-clock"),
    (("--dso", "gamma.so,/lib/alpha.so"), lambda s: s["comm"] in ("alpha", "gamma")),
    (("--symbol", "beta_1", "--tid", "12"), lambda s: (s["symbol"], s["tid"]) == ("beta_1", 12)),
    (("--time", "+20ms,+0.05"), lambda s: 20 * 10**6 <= s["time_ns"] - START_NS <= 50 * 10**6),
    (("--time", ",5.01 5.1,"), lambda s: not 10**7 < s["time_ns"] - START_NS < 10**8),
])
def test_pkfilter_and_reporters_keep_exactly_the_selected_samples(selection, test):
    data, truth = seeded(9)
    expected = list(filter(test, truth))
    kept = samples(stdin=filtered(data, selection))
    assert expected and facts_of(kept) == expected
    assert samples(*selection, stdin=data) == kept
    summary = as_json("pkinfo", *selection, stdin=data)
    assert (summary["samples"], summary["first_ns"], summary["last_ns"]) == (
        len(expected), expected[0]["time_ns"], expected[-1]["time_ns"])
    assert summary["branches"] == sum(len(sample["branches"]) for sample in kept)


def test_long_stretches_of_equal_values_are_filtered_row_for_row():
    """Stretches are read and dropped in bulk, so some here fill a block and some just miss."""
    chance, recording, truth = random.Random(1), Recording(), []
    for length in (1024, 1025, 1, 2047, 255, 3000, 1023, 257):
        period, cpus = chance.choice((7, 70000)), chance.choice(([0], [1], [0, 1]))
        for _ in range(length):
            truth.append({"time_ns": 1000 * len(truth), "cpu": chance.choice(cpus),
                          "period": period})
            recording.sample(["f"], **truth[-1])
        recording.sideband("switch", time_ns=truth[-1]["time_ns"], cpu=1)
    found = records(stdin=filtered(recording.bytes(), ("--cpu", "1")))
    assert [record["time_ns"] for record in found] == sorted(each["time_ns"] for each in found)
    assert sum(record["type"] == "switch" for record in found) == 8
    assert [{key: record[key] for key in truth[0]} for record in found
            if record["type"] == "sample"] == [sample for sample in truth if sample["cpu"] == 1]


def test_chunks_keep_their_order_whether_copied_or_encoded_on_either_thread():
    recording, kept = Recording(), []
    chunks = [(9000, [0, 1]), (5, [1]), (9000, [0, 1]), (6, [0, 1]), (9000, [0, 1]), (9000, [0, 1])]
    for number, (count, cpus) in enumerate(chunks):
        for row in range(count):
            recording.sample([f"f{number}"], cpu=cpus[row % len(cpus)])
            kept += [(recording.time_ns, f"f{number}")] * cpus[row % len(cpus)]
        recording.end_segment() if number == 4 else recording.flush()
    found = samples(stdin=filtered(recording.bytes(), ("--cpu", "1")))
    assert [(sample["time_ns"], sample["stack"][0]["symbol"]) for sample in found] == kept


def test_a_failed_write_of_a_large_chunk_does_not_wait_for_more_input():
    recording = Recording()
    for row in range(9000):
        recording.sample(["f"], cpu=row % 2)
    data = recording.bytes()
    header = read_header(data, 0)
    while header.kind != schema.RECORDS:
        header = read_header(data, header.payload_at + header.stored_size)
    with open("/dev/full", "wb") as full, subprocess.Popen(
            ["pkfilter", "--cpu", "0"], stdin=subprocess.PIPE, stdout=full) as process:
        process.stdin.write(data[:header.payload_at + header.stored_size])
        process.stdin.flush()
        assert process.wait(60) == 1


@pytest.mark.parametrize("cpu", [0, 31, 32, 33, 64])
def test_a_cpu_is_not_taken_for_one_32_higher(cpu):
    recording = Recording()
    for each in (*range(100), NO_CPU):
        recording.sample(["f"], cpu=each)
    assert [sample["cpu"] for sample in samples("--cpu", cpu, stdin=recording.bytes())] == [cpu]


def test_a_window_of_a_file_checks_the_definitions_that_it_uses_and_no_others():
    recording = Recording()
    for second, symbol in enumerate(("first", "second"), 1):
        recording.sample([symbol], time_ns=second * 10**9)
        recording.end_segment()
    data = bytearray(recording.bytes())
    header = read_header(data, 0)
    while header.kind != schema.DEFINITIONS:
        header = read_header(data, header.payload_at + header.stored_size)
    data[header.payload_at + header.stored_size // 2] ^= 1
    Path("run.pkd").write_bytes(data)
    assert [row["symbol"] for row in as_json("pkreport", "--time", "2,", "run.pkd")["rows"]] == [
        "second"]
    assert as_json("pkreport", "--time", ",1", "run.pkd", status=3)["rows"] == []


def test_percent_slices_partition_a_piped_recording():
    data, truth = seeded(3)
    slices = [facts_of(samples("--time", f"25%/{index}", stdin=data)) for index in (1, 2, 3, 4)]
    assert all(slices) and sum(slices, []) == truth
    assert facts_of(samples("--time", "0%-25%,50%-75%", stdin=data)) == slices[0] + slices[2]


def test_relative_times_count_from_each_runs_start_which_filters_keep():
    recording = Recording(start_ns=10**9)
    for start_ns in (10**9, 7 * 10**9):
        for offset_ms in (100, 600, 900):
            recording.sample("f", time_ns=start_ns + offset_ms * 10**6)
        recording.run(start_ns=7 * 10**9)
    later = filtered(recording.bytes(), ("--time", "+500ms,"))
    assert [sample["time_ns"] for sample in samples("--time", ",+0.7", stdin=later)] == [
        1_600_000_000, 7_600_000_000]


@pytest.mark.parametrize("selection", [
    ("--pid", "20"), ("--tid", "20"), ("--comm", "gamma"), ("--dso", "gamma.so"),
    ("--symbol", "gamma_1")])
def test_selecting_a_process_leaks_nothing_of_the_others(selection):
    data, _ = seeded(5)
    assert b"alpha" in run("zstd", "-dc", stdin=data).stdout
    plain = run("zstd", "-dc", stdin=filtered(data, selection)).stdout
    assert b"gamma" in plain and b"alpha" not in plain and b"beta" not in plain


def test_a_thread_keeps_the_mappings_that_its_process_made_segments_earlier():
    recording = Recording(facts=[("command", "launcher --password")])
    recording.sideband("mmap", pid=10, comm="launcher", path="/lib/needed.so")
    recording.sideband("mmap", pid=20, comm="other", path="/lib/secret.so")
    recording.end_segment()
    recording.sample("work", pid=10, tid=11, comm="worker")
    data = filtered(recording.bytes(), ("--tid", "11"))
    assert [record["type"] for record in records(stdin=data)] == ["mmap", "sample"]
    plain = run("zstd", "-dc", stdin=data).stdout
    assert b"needed.so" in plain and b"secret" not in plain and b"launcher" not in plain


def test_a_symbol_matches_where_it_was_inlined_even_if_lines_come_late():
    recording = Recording(late_details=True)
    for line in range(3):
        recording.sample(Frame("outer", offset=line, file="a.c", line=line,
                               inlined=(("ns::f(int, int)", "a.h", 2),)))
        recording.sample(Frame("outer", offset=8, file="a.c", line=3))
        recording.flush()
    data = recording.bytes()
    for name, count in (("ns::f", 3), ("ns::f(int, int),nothing", 3), ("outer", 6)):
        assert len(samples(stdin=filtered(data, ("--symbol", name)))) == count


def test_an_event_matches_with_its_modifiers_and_on_each_kind_of_core():
    events = ("cycles:u", "cpu_core/cycles/", "cpu_atom/cycles/u", "ref-cycles", "cycles_t")
    recording = Recording(events=events)
    for event in events:
        recording.sample("f", event=event)
    kept = samples("--event", "cycles", stdin=recording.bytes())
    assert tuple(sample["event"] for sample in kept) == events[:3]


def test_losses_survive_where_they_overlap_the_selection():
    recording = Recording(start_ns=0)
    recording.loss(1, cpu=0, since_ns=10**9, time_ns=3 * 10**9)
    recording.loss(10, cpu=1, since_ns=10**9, time_ns=3 * 10**9)
    recording.loss(100, cpu=NO_CPU, since_ns=4 * 10**9, time_ns=5 * 10**9)
    recording.sample("f", time_ns=6 * 10**9)
    for *selection, lost in (("--cpu", "0", 101), ("--time", "2,2.5", 11), ("--pid", "9", 111)):
        assert as_json("pkinfo", stdin=filtered(recording.bytes(), selection))["lost"] == lost


def test_the_filters_applied_are_recorded_once():
    data = filtered(seeded(1)[0], ("--cpu", "0,1"), ("--pid", "10"), ("--cpu", "0,1"))
    assert as_json("pkinfo", "--time", "+0,", stdin=data)["filters"] == [
        "--cpu 0,1", "--pid 10", "--time +0,"]


def test_runs_are_selected_by_host_and_number():
    recording = Recording(host="a")
    for count, host in ((1, "b"), (2, "a"), (4, "c")):
        for _ in range(count):
            recording.sample("f")
        recording.run(host=host)
    for selection, count in ((("--host", "a"), 5), (("--run", "2,3"), 6), (("--host", "z"), 0)):
        assert as_json("pkinfo", stdin=filtered(recording.bytes(), selection))["samples"] == count


@pytest.mark.parametrize("option, value, words", [
    ("--cpu", "0,,1", "not a CPU list"), ("--cpu", "3-1", "not a CPU list"),
    ("--cpu", "1,", "not a CPU list"), ("--cpu", "99999999", "not a CPU list"),
    ("--tid", "abc", "not a list of ids"), ("--time", "2,1", "reversed"),
    ("--time", "+2s,+500ms", "reversed"), ("--time", "50%-10%", "reversed"),
    ("--time", "+9,1", "reversed"), ("--time", "10%/11", "not a time range"),
    ("--time", "1.0000000001,2", "not a time range"), ("--time", "1,2,3", "not a time range"),
    ("--time", "1,2:3,4", "2 parts"),
])
def test_a_bad_selection_gets_one_clear_message(option, value, words):
    done = run("pkfilter", option, value, stdin=Recording().bytes(), status=2)
    assert words in done.stderr.decode() and done.stderr.count(b"\n") == 1 and not done.stdout


def test_a_selection_that_matches_nothing_names_what_the_recording_spans():
    data, truth = seeded(2)
    for command in ("pkfilter", "pkreport"):
        remark = run(command, "--time", "900,901", stdin=data).stderr.decode()
        assert "matches nothing" in remark and seconds(truth[-1]["time_ns"]) in remark
    assert (f"+ counts from {seconds(START_NS)} s"
            in run("pkreport", "--time", "+900,", stdin=data).stderr.decode())
    assert b"cpu-clock, sched:sched_switch" in run("pkinfo", "--event", "x", stdin=data).stderr


@pytest.mark.parametrize("option, value, lacks, field", [
    ("--cpu", "0", LACKS_CPU, "CPU"), ("--time", "1,2", LACKS_TIME, "time")])
def test_selecting_by_a_field_that_the_input_lacks_names_it(option, value, lacks, field):
    recording = Recording(lacks=lacks)
    recording.sample("f")
    done = run("pkfilter", option, value, stdin=recording.bytes(), status=1)
    assert f"no {field} field" in done.stderr.decode()


@pytest.mark.parametrize("command", ["pkfilter", "pkscript", "pkreport"])
def test_the_remark_on_no_match_counts_no_comment_as_a_record(command):
    recording = Recording()
    recording.comment("# tracer: nop\n")
    recording.trace("event\n")
    assert b"has 1 record and" in run(command, "--cpu", 5, stdin=recording.bytes()).stderr


def test_a_run_with_nearly_the_most_facts_keeps_each_once():
    facts = [("note", str(number)) for number in range(65000)]
    recording = Recording(facts=[*facts, facts[7], ("not", "e7")])
    recording.sample(["f"])
    found = as_json("pkinfo", stdin=filtered(recording.bytes(), ("--cpu", "0")))["runs"][0]["facts"]
    assert [(fact["key"], fact["value"]) for fact in found][:-2] == [*facts, ("not", "e7")]
