"""Folded stacks and the text of perf script as input."""

import pytest

from harness import as_json, records, run, samples, text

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
