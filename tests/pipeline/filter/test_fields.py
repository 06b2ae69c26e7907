"""An event's fields are the same in every form that it can come in."""

import re
from collections import Counter

import pytest

from harness import as_json, corpus, corpus_files, records, run, text
from tracing.trace_dat import TraceDat, trace_cmd
from tracing.forms import EVENTS, FORMS, forms_fixture  # noqa: F401


def fields(*arguments, **options):
    return [record["fields"] for record in records(*arguments, **options) if "fields" in record]


@pytest.mark.parametrize("form", FORMS)
def test_known_calls(forms, form):
    def where(expression):
        return fields("--where", expression, forms / form)

    exits = "event == sys_exit_pwrite64"
    assert [each["ret"] for each in where(exits)] == [*range(1, 41), *[-9] * 7, *[-22] * 3]
    assert Counter(each["ret"] for each in where(f"{exits} && ret < 0")) == {-9: 7, -22: 3}
    assert [each["count"] for each in where("count >= 10 && count < 18")] == list(range(10, 18))
    assert len(where("fd == 99")) == len(where("args[0] == 99 && args[2] == 1")) == 7
    assert [len(each["args"]) for each in where("args[3] == -1 && args[2] == 1")] == [6] * 3
    assert len(where("pos == -1")) == len(where("id >= 0 && ret == -22")) == 3
    sleeps = where("prev_comm == reader && prev_state == S")
    assert len(sleeps) >= 1 and sleeps == where('prev_comm ~ "re*" && prev_state & 1')
    assert all(type(each["next_pid"]) is int and each["prev_pid"] > 0 for each in sleeps)


@pytest.mark.parametrize("form", ["sampled.pkd", "perf.data", "script.txt"])
def test_reports_count_the_selected_samples(forms, form):
    where = ["--where", 'event == "syscalls:sys_exit_pwrite64" && ret < 0']
    rows = as_json("pkreport", *where, "--sort", "comm", forms / form)["rows"]
    assert {row["comm"]: row["samples"] for row in rows} == {"post man": 7, "reader": 3}
    assert text("pktrace", *where, forms / form).count("sys_exit_pwrite64: 0xffff") == 10


@pytest.mark.parametrize("form", FORMS)
def test_a_filtered_recording_keeps_its_fields(forms, form):
    for expression in ("ret == -9", 'ret == -9 && comm ~ "*"'):
        part = run("pkfilter", "--where", expression, forms / form).stdout
        assert [each["ret"] for each in fields(stdin=part)] == [-9] * 14


def test_the_kernel_filters_alike(forms):
    expression = "(count & 3 || count == 0x28) && !(count < 010) && fd != 99"
    run("pkrec", "-o", "run.pkd", "-e", "none", "--ftrace-event", f"{EVENTS[0]} if {expression}",
        "--", forms / "known_writes")
    theirs = [each["count"] for each in fields("run.pkd")]
    assert [each["count"] for each in fields("--where", expression, forms / FORMS[0])] == theirs
    assert len(theirs) == 25


@pytest.mark.parametrize("path", corpus_files("tracedat/*.dat"))
def test_numbers_equal_trace_cmds(path):
    theirs = [line for line in trace_cmd("report", "-R", path).splitlines()
              if re.search(r" \[\d+\] .*\d\.\d+: ", line)]
    ours = [record for record in records(path) if record["type"] == "trace"]
    assert len(ours) == len(theirs)
    compared = 0
    for record, line in zip(ours, theirs):
        for name, number in re.findall(r" (\w+)=(-?\d+|0x[0-9a-f]+)(?= \w+=|$)", line):
            if type(record["fields"].get(name)) is int:
                assert record["fields"][name] == int(number, 16 if "x" in number else 10), line
                compared += 1
    assert compared >= 100


@pytest.mark.parametrize("style", [[], ["-N"], ["-R"]])
def test_sched_text_has_the_raw_events_fields(style):
    path = corpus("tracedat/lisa-arm64-sched_load.v6.dat")
    report = trace_cmd("report", *style, path).encode()
    where = ["--where", "next_pid > 0 && prev_state == 1"]

    def switches(found):
        return [{**each, "prev_state": 1} for each in found]

    theirs = trace_cmd("report", "-F", "sched_switch: next_pid > 0 && prev_state == 1", path)
    raw = fields(*where, path)
    assert len(raw) == theirs.count(" sched_switch: ") > 0
    assert switches(fields(*where, stdin=report)) == raw


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("long_size", [4, 8])
def test_types_of_every_kind_of_kernel(order, long_size):
    trace = TraceDat(order, long_size)
    number = trace.define("all", [
        ("long ret", long_size), ("unsigned long address", long_size), ("short small", 2),
        ("unsigned short port", 2), ("int levels[3]", 12), ("u8 mac[4]", 4), ("char name[8]", 8),
        ("__data_loc char[] path", 4), ("__data_loc u16[] words", 4)], '"ret=%ld", REC->ret')
    top = 2**(8 * long_size)
    end = 8 + 2 * long_size + 36
    for time_ns, ret in enumerate((-2, 5)):
        trace.event(number, trace.pack("LLhH3i4s8sII4s2H", ret % top, top - 2, -3, 65535, 1, -1, 7,
                                       b"\1\0\2\xff", b'a"b\0junk', 4 << 16 | end,
                                       4 << 16 | end + 4, b"/x\xff\0", 258, 3), 1000 + time_ns)
    trace.write("trace.dat")
    expected = {"ret": -2, "address": top - 2, "small": -3, "port": 65535, "levels": [1, -1, 7],
                "mac": [1, 0, 2, 255], "name": 'a"b', "path": "/x\\xff", "words": [258, 3]}
    assert fields("trace.dat") == [expected, {**expected, "ret": 5}]
    assert fields("--where", f"ret < 0 && address > 0 && small == 0xfffd && address == {top - 2} "
                  "&& port == -1 && port != 0x1ffff && levels[1] < 0 && words[0] == 258 "
                  "&& path ~ '/x*'", "trace.dat") == [expected]
    for expression, advice in (("levels == 1", b"is an array"), ("ret == ENOENT", b"is a number")):
        assert advice in run("pkscript", "--where", expression, "trace.dat", status=1).stderr


def test_an_address_is_compared_by_its_function():
    path = corpus("guest/graph-v7-6.1.dat")
    report = trace_cmd("report", "-R", path)
    name, count = Counter(re.findall(r" func=([a-z_]\w+)", report)).most_common(1)[0]
    assert len(fields("--where", f"func.function == {name}", path)) == count


SWITCH = {"prev_comm": "a b:1 [2]", "prev_pid": 7, "prev_prio": -1, "prev_state": "R+",
          "next_comm": "42", "next_pid": 0, "next_prio": 120}


@pytest.mark.parametrize("message, expected", [
    ("sched_switch: prev_comm=a b:1 [2] prev_pid=7 prev_prio=-1 prev_state=R+ ==> next_comm=42 "
     "next_pid=0 next_prio=120", SWITCH),
    ("sched_switch:  a b:1 [2]:7 [-1] R+ ==> 42:0 [120]", SWITCH),
    ("sched_wakeup: comm=x pid=1 pid=9 prio=120 target_cpu=010",
     {"comm": "x pid=1", "pid": 9, "prio": 120, "target_cpu": 10}),
    ("sched_wakeup:  kworker/0:1:25 [120] success=1 CPU:003",
     {"comm": "kworker/0:1", "pid": 25, "prio": 120, "success": 1, "target_cpu": 3}),
    ("sched_wakeup:  sh:25 [120]<CANT FIND FIELD success> CPU:003",
     {"comm": "sh", "pid": 25, "prio": 120, "target_cpu": 3}),
    ("sched_stat_runtime: comm=7 pid=7 runtime=30 [ns] vruntime=9 [ns]",
     {"comm": "7", "pid": 7, "runtime": 30, "vruntime": 9}),
    ("sched_process_fork: comm=sh pid=1 child_comm=sh child_pid=2",
     {"parent_comm": "sh", "parent_pid": 1, "child_comm": "sh", "child_pid": 2}),
    ("sys_read(fd: a, buf: 7ffd10, count: 400)", {"fd": 10, "buf": 0x7ffd10, "count": 1024}),
    ('sys_open(filename: 0x10 "/a, b: c", flags: 2)', {"filename": 16, "flags": 2}),
    ("sys_enter_read:   fd: 0x00000003, count: 0x00000400", {"fd": 3, "count": 1024}),
    ("sys_exit_read:   0xfffffffffffffff5", {"ret": -11}),
    ("sys_exit_read:   __syscall_nr=0 ret=-11", {"ret": -11}),
    ("sys_read -> 0xfffffffffffffff5", {"ret": -11}), ("sys_read -> 0xfffffff5", {"ret": -11}),
    ("sys_lseek -> 0xfffffff5", {"ret": 2**32 - 11}), ("sys_getpid()", None),
    ("sys_enter: NR 1 (1, ff, 10, 0, 0, 0)", {"id": 1, "args": [1, 255, 16, 0, 0, 0]}),
    ("softirq_entry: vec=1 [action=TIMER]", {"vec": 1, "action": "TIMER"}),
    ("kfree: call_site=f+0x1/0x9 ptr=00000000c0de0010",
     {"call_site": "f+0x1/0x9", "ptr": 0xc0de0010}),
    ("block_rq_issue: 8,0 WS 4096 () 64 + 8 be,0,4 [jbd2/sda]",
     {"dev": "8,0", "rwbs": "WS", "bytes": 4096, "cmd": "", "sector": 64, "nr_sector": 8,
      "comm": "jbd2/sda"}),
    ("mmc_blk_rw_end: cmd=25,addr=0x0010", {"cmd": 25, "addr": 16}),
    ("f2fs_write_end: dev = (7,0), ino = 121", {"dev": "(7,0)", "ino": 121}),
    ("ext4_sync_file_exit: dev 8,13 ino 58 ret -5", {"dev": "8,13", "ino": 58, "ret": -5}),
    ("vfs_read <-ksys_read", {"ip": "vfs_read", "parent_ip": "ksys_read"}),
    ("tracing_mark_write: B|1|a=b", {"buf": "B|1|a=b"}), ("note: doing some work", None),
])
def test_fields_of_text(message, expected):
    record, = records(stdin=f"  sh-7 [000] ..... 1.000001: {message}\n".encode())
    assert record.get("fields") == expected
