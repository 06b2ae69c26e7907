"""Folded stacks and the text of perf script as input."""

import itertools
import os
from pathlib import Path

import pytest

from harness import (as_json, compile_workload, need_sampling, perf_record, records, run, samples,
                     text)

FOLDED = """\
main;parse;operator new(unsigned long) 12
main;parse 3
main 1
[truncated];worker 2;run 4
"""

STACKS = """\
Web Content 2  4242/4243  [003] 100.000001:     250000 cpu-clock:u:\x20
\t            1130 helper+0x10 (inlined)
\t            1130 ns::f(int, void (*)(int)) const+0x10 (/opt/my app (old)/bin/app)
\t           2724a [unknown] (/usr/lib/libc.so.6)

dd     7/7     [000] 100.500000: sched:sched_switch: prev_comm=dd 1.5: ==> next_pid=0
\tffffffff81000010 schedule+0x10 ([kernel.kallsyms])
\t               0 [unknown] ([unknown])

"""

FLAT = """\
              dd    77   100.000001:       1000 cycles:P:      55d0c0de1130 add+0x10 (/bin/dd)
          :12345 12345   100.000002:       2000 cycles:P:  ffffffff81000010 [unknown] ([unknown])
"""

AS_SAVED = {
    "CRLF": lambda clean: clean.replace("\n", "\r\n"),
    "CR": lambda clean: clean.replace("\n", "\r"),
    "BOM": lambda clean: "\ufeff" + clean,
    "title": lambda clean: "Profile of build 12\nExported: 2024\n\n" + clean,
    "prompts": lambda clean: f"me@box:~$ head -n 20\n{clean}me@box:~$ ",
    "root prompt": lambda clean: f"[root@box tmp]# perf script | head -n 20\n{clean}",
    "blank lines": lambda clean: "\n\n" + clean.replace("\n", "\n\n"),
    "no last newline": lambda clean: clean.rstrip("\n"),
    "trailing blanks": lambda clean: clean.replace("\n", " \t\n"),
    "tabs as spaces": lambda clean: clean.expandtabs(),
}


def names(sample):
    return [frame["symbol"] for frame in sample["stack"]]


def read(content, **options):
    return samples(stdin=content.encode(), **options)


def test_folded_stacks():
    assert [(names(sample), sample["period"]) for sample in read(FOLDED)] == [
        (["operator new(unsigned long)", "parse", "main"], 12), (["parse", "main"], 3),
        (["main"], 1), (["run", "worker 2", "[truncated]"], 4)]
    assert as_json("pkinfo", stdin=FOLDED.encode())["truncated_stacks"] == 1


def test_reports_serve_folded_stacks():
    rows = as_json("pkreport", "--children", stdin=FOLDED.encode())["rows"]
    assert {row["symbol"]: row["total"] for row in rows}["parse"] == 15


def shares(content):
    rows = as_json("pkreport", stdin=content.encode())["rows"]
    return {row["symbol"]: row["self"] / sum(row["self"] for row in rows) for row in rows}


def message(content, status):
    return run("pkreport", stdin=content.encode(), status=status).stderr.decode()


@pytest.mark.parametrize("first, second", [
    ("0.45", "0.55"), ("4.5e-07", "5.5e-07"), (".9", "1.1"), ("9e+06", "11000000"), ("9", "11.0"),
    ("450000000000.5", "550000000000.5"), (9 * 2**59, 11 * 2**59)])
def test_folded_counts_keep_their_shares(first, second):
    assert shares(f"main;a {first}\nmain;b {second}\n") == pytest.approx({"a": 0.45, "b": 0.55})


@pytest.mark.parametrize("cut, whole, expected", [
    (90, 10, "90 (90.00%)"), (0.1, 0.9, "1 (10.00%)")])
def test_the_share_of_truncated_stacks_goes_by_counts(cut, whole, expected):
    content = f"[truncated];f {cut}\nmain;f {whole}\n".encode()
    assert f"Truncated stacks: {expected}" in text("pkreport", stdin=content)


def test_whole_counts_with_exponents_stay_counts():
    assert [(sample["event"], sample["period"]) for sample in read("a;b 1e+06\na 2.5E3\n")] == [
        ("samples", 10**6), ("samples", 2500)]


def test_fractions_far_into_a_file_keep_their_sum():
    content = f"{'a' * 1000};b 1\n" * 5000 + "a;c 0.25\n" * 20000
    assert shares(content) == {"b": 0.5, "c": 0.5}


@pytest.mark.parametrize("content, cause", [
    ("main;work 30 50\nmain;other;work 10 40\n", "two counts"),
    ("Title\nmain;work 0 1.5\n", "two counts"),
    ("main;a 1,200\nmain;b 5\n", "line 1 has a separator"),
    ("main;b 5\nmain;a 0,45\n", "line 2 has a separator"),
    (f"main;a {2**64}\n", "line 1 add up to more"),
    ("main;a 1e999\n", "line 1 add up to more"),
    (f"main;a {2**63}\nmain;b 1\nmain;c {2**63}\n", "line 3 add up to more"),
])
def test_folded_counts_that_cannot_be_kept_are_refused(content, cause):
    assert cause in message(content, 1)


@pytest.mark.parametrize("content, expected", [
    (" 50\nmain;f 10\n", [(["[no stack]"], 50), (["f", "main"], 10)]),
    ("Web Content 900\nWeb Content;f 10\n", [(["Web Content"], 900), (["f", "Web Content"], 10)]),
    ("main;worker 2 5\nmain 1\n", [(["worker 2", "main"], 5), (["main"], 1)]),
    ("main;a           1200\nmain              345\n", [(["a", "main"], 1200), (["main"], 345)]),
])
def test_a_first_folded_line_counts(content, expected):
    assert [(names(sample), sample["period"]) for sample in read(content)] == expected


@pytest.mark.parametrize("line", ["Web Content 900", "main;a 12x", "2024"])
def test_a_title_that_may_be_data_is_named(line):
    assert "line 2 was taken for a title" in message(f"A title\n{line}\nmain;f 10\n", 0)


def test_selecting_by_what_folded_stacks_lack_is_an_error():
    assert b"cpu" in run("pkscript", "--cpu", 0, stdin=FOLDED.encode(), status=1).stderr.lower()


def test_script_text_with_stacks():
    first, second = read(STACKS)
    assert [first[key] for key in ("comm", "pid", "tid", "cpu", "time_ns", "period", "event")] == [
        "Web Content 2", 4242, 4243, 3, 100_000_001_000, 250000, "cpu-clock:u"]
    assert [(frame["symbol"], frame["dso"], frame["address"], frame["inlined"])
            for frame in first["stack"]] == [
        ("helper", "app", "0x1130", True),
        ("ns::f(int, void (*)(int)) const", "app", "0x1130", False),
        (None, "libc.so.6", "0x2724a", False)]
    assert (second["comm"], second["event"], second["text"], second["period"]) == (
        "dd", "sched:sched_switch", "prev_comm=dd 1.5: ==> next_pid=0", 1)
    assert names(second) == ["schedule", None]


def test_flat_script_text_comes_back_as_it_was():
    assert text("pkscript", stdin=FLAT.encode()) == FLAT
    assert [(sample["comm"], names(sample)) for sample in read(FLAT)] == [
        ("dd", ["add"]), (None, [None])]


@pytest.mark.parametrize("content, expected", [
    ("java 12 cpu-clock: \n\t 1f f (/x)\n", {"comm": "java", "tid": 12, "period": 1}),
    ("java    12     250000 cycles: \n\t 1f f (/x)\n", {"tid": 12, "period": 250000}),
    ("java 12 [001] 5.25: cycles: \n\t 1f f (/x)\n", {"cpu": 1, "time_ns": 5_250_000_000}),
    ("a b    12/13 \n\t 1f f\n", {"comm": "a b", "pid": 12, "tid": 13, "event": "samples"}),
    ("x 1 U     2.0:  7 page-faults:     7ffc00001000      55d0c0de1130 f+0x1 (/x)\n", {"tid": 1}),
    ("x 1 2.0:                1130 f (/x)\n", {"period": 1}),
])
def test_script_text_with_other_fields(content, expected):
    sample, = read(content)
    assert {key: sample[key] for key in expected} == expected
    assert names(sample) == ["f"]


SPIN = """volatile long n;
void leaf(void) { while (n < 30000000) n++; }
int main(void) { leaf(); }
"""
HEADING_FIELDS = ["comm", "tid", "cpu", "time", "period", "event"]
EXTRA_FIELDS = ["insn,insnlen", "srccode", "srcline", "misc", "tod", "iregs", "uregs", "addr",
                "data_src,weight", "phys_addr", "phys_addr,data_page_size,code_page_size"]


@pytest.mark.parametrize("stacks", [["-g"], []], ids=["stacks", "flat"])
def test_each_choice_of_fields_reads_as_its_perf_data(stacks):
    need_sampling()
    Path("spin.c").write_text(SPIN)
    compile_workload(Path("spin.c").resolve(), "dd", "-O0")  # a name that is a number too
    memory = ["--phys-data"] * (os.geteuid() == 0)
    run(*perf_record("-N", "-o", "perf.data", "-e", "cpu-clock:u", "-F", 500), *stacks, *memory,
        "--sample-cpu", "-d", "-W", "--data-page-size", "--code-page-size", "-k", "mono",
        "--intr-regs", "--user-regs", "./dd")
    choices = [[*fields, "ip", "sym"] for count in range(7)
               for fields in itertools.combinations(HEADING_FIELDS, count)]
    choices += [[*fields, "ip", "sym", "dso", extra] for extra in EXTRA_FIELDS
                for fields in ([], ["comm"], HEADING_FIELDS) if memory or "phys" not in extra]
    truth = samples("perf.data")
    assert any(names(sample)[0] == "leaf" for sample in truth)
    for fields in choices:
        def kept(sample):
            frames = [frame for frame in sample["stack"] if not frame["inlined"]]
            return [len(frames), frames[0]["symbol"] == "leaf", *(
                sample[key] for key in ("comm", "tid", "cpu", "period", "event") if key in fields)]
        content = text("perf", "script", "-i", "perf.data", "--no-inline", "-F", ",".join(fields))
        assert list(map(kept, read(content))) == list(map(kept, truth)), fields


@pytest.mark.parametrize("heading, comm", [
    ("app 10 cycles:\n", "app"), ("dd 10 1.5: 7 cycles:\n", "dd"), ("dd\n", "dd"), ("", None)])
def test_frames_that_lost_their_indentation(heading, comm):
    content = "\n".join(f"{heading}{at} leaf (/bin/app)\n401200 main (/bin/app)\n"
                        for at in (401100, 401104))
    assert [(sample["comm"], names(sample)) for sample in read(content)] == [
        (comm, ["leaf", "main"])] * 2


def test_without_tids_a_number_is_part_of_the_name():
    content = "".join(f"{comm} 1.5: cycles: \n\t 1f f (/x)\n\n" for comm in ("worker 2", "app"))
    assert [(sample["comm"], sample["tid"]) for sample in read(content)] == [
        ("worker 2", None), ("app", None)]


def test_one_address_may_have_several_inline_chains():
    content = ("app 10 1.0: 1 cycles:\n\t1100 helper+0x4 (inlined)\n\t1100 holder+0x4 (/app)\n"
               "\t1100 holder+0x4 (/app)\n\t1100 other+0x4 (inlined)\n\t1100 holder+0x4 (/app)\n")
    for stage in "pkread", "pkmerge":
        recording = run(stage, "-", stdin=content.encode()).stdout
        assert text("pkexport", stdin=recording) == "app;holder;other;holder;holder;helper 1\n"
    assert shares(content + content.replace("helper", "second")) == {"helper": 0.5, "second": 0.5}


def test_names_that_perf_left_mangled_or_marked():
    sample, = read("app 10 1.0: 1 cycles:\n\t1100 _ZN4demo2inEi+0x4 (inlined)\n"
                   "\t1100 _RNvCs1234_4demo4work+0x4 (/bin/app (deleted))\n"
                   "\t1020 _Znwm@plt+0x0 (/bin/app)\n\t1200 _start+0x9 (/bin/app)\n")
    assert names(sample) == [
        "demo::in(int)", "demo::work", "operator new(unsigned long)@plt", "_start"]
    assert {frame["dso"] for frame in sample["stack"]} == {"app"}


def test_the_made_up_times_of_off_cpu_text_are_no_times():
    content = FLAT + "dd 77 [000] 18446744069.414584: 300 offcpu-time: 1130 read (/bin/dd)\n"
    assert [(sample["time_ns"], sample["period"]) for sample in read(content)] == [
        (100_000_001_000, 1000), (100_000_002_000, 2000), (None, 300)]


def test_a_metric_is_no_sample():
    assert read(FLAT + "dd    77   100.000002:    metric:    0.52  insn per cycle\n") == read(FLAT)


@pytest.mark.parametrize("reads, count", [
    (["ab", "ab", "a", "ab"], 4), (["a", "b", "ab"], 4), (["aa"], 2)])
def test_events_that_always_coincide_are_one_group_read(reads, count):
    content = "".join(f"app 10 1.00000{tick}: 5 {event}-clock: 1000 work (/x/app)\n"
                      for tick, events in enumerate(reads) for event in events).encode()
    info = as_json("pkinfo", stdin=content)
    assert info["samples"] == count
    assert sum(event["samples"] for event in info["events"]) == len("".join(reads))


def test_source_lines_are_kept():
    sample, = read("x 1 2.0: 3 cycles: \n\t 1f in+0x1\n  in.h:4 (inlined)\n"
                   "\t 1f f+0x1 (/x)\n  f.c:9\n\t 2f g (/x)\n  x[2f]\n")
    assert [(frame["symbol"], frame["file"], frame["line"]) for frame in sample["stack"]] == [
        ("in", "in.h", 4), ("f", "f.c", 9), ("g", None, None)]


def test_losses_in_script_text_count_and_other_records_are_named():
    content = ("x 1 1.0: PERF_RECORD_COMM exec: x:1/1\nx 1 1.5: PERF_RECORD_LOST lost 17\n" + FLAT)
    found = records(stdin=content.encode())
    assert [(record["type"], record.get("count")) for record in found] == [
        ("lost", 17), ("sample", None), ("sample", None), ("undecoded", 1)]


@pytest.mark.parametrize("clean", [FOLDED, STACKS, FLAT], ids=["folded", "stacks", "flat"])
@pytest.mark.parametrize("change", AS_SAVED)
def test_text_as_users_save_it(clean, change):
    assert read(AS_SAVED[change](clean)) == read(clean)


@pytest.mark.parametrize("clean", [FOLDED, STACKS, FLAT], ids=["folded", "stacks", "flat"])
def test_a_bad_line_is_reported_and_costs_only_itself(clean):
    broken = clean + "not data\n" + clean
    assert len(read(broken, status=3)) == 2 * len(read(clean))
    message = run("pkscript", stdin=broken.encode(), status=3).stderr.decode()
    assert f"line {len(clean.splitlines()) + 1}" in message


def test_script_text_cut_within_a_frame_is_damaged():
    assert [names(sample) for sample in read(FLAT[:-5], status=3)] == [["add"]]
    assert names(read(STACKS[:-8], status=3)[1]) == ["schedule"]


@pytest.mark.parametrize("content", [
    "The answer is 42\n", "name;count\na;1\nb;2\n", "int main(void)\n{\n    return 0;\n}\n",
    "Jan 1 10:00:00 box kernel: [    1.234567] usb 1-1: new device 3\n" * 20,
])
def test_other_text_is_refused(content):
    assert b"not a recording" in run("pkscript", stdin=content.encode(), status=1).stderr


def test_a_stack_past_the_limit_is_refused():
    assert b"limit" in run("pkscript", stdin=b"a;" * 70000 + b"a 1\n", status=1).stderr


@pytest.mark.parametrize("stacks, cut", [
    ([(126, "f"), (127, "f"), (127, "_start")], [False, True, False]),
    ([(128, "f"), (127, "f")], [False, False]),
    ([(128, "[truncated]"), (127, "f")], [True, True])])
def test_a_stack_at_perfs_depth_limit_is_truncated(stacks, cut):
    """Synthetic: each stack is its depth and its outermost function."""
    Path("deep.txt").write_text("".join(
        "app 7 1.000000: 1 cpu-clock:\n" + "\t10 f+0x1 (/bin/app)\n" * (depth - 1)
        + f"\t20 {root} (/bin/app)\n\n" for depth, root in stacks))
    assert [names(sample).count("[truncated]") for sample in samples("deep.txt")] == cut


def test_text_marks_the_stacks_that_its_perf_data_does():
    need_sampling()
    Path("deep.c").write_text("""
        int down(int n) {
            for (volatile int i = 0; i < 1000000; i++) continue;
            return n ? down(n - 1) + 1 : 0;
        }
        int main(void) { return !down(250); }""")
    run("gcc", "-O0", "deep.c", "-o", "deep")
    run(*perf_record("-qg", "-e", "cpu-clock:u", "-o", "perf.data", "./deep"))
    Path("deep.txt").write_bytes(run("perf", "script", "-i", "perf.data").stdout)
    ours, truth = ([names(sample)[-1] == "[truncated]" for sample in samples(path)]
                   for path in ("deep.txt", "perf.data"))
    assert ours == truth and set(truth) == {False, True}
