"""ftrace text: it comes back byte for byte, and its columns serve the filters."""

import csv
import re
from pathlib import Path

import pytest

from harness import as_json, corpus, corpus_files, records, run, shell

REAL_FILES = corpus_files("ftrace/*", "guest/*.txt")

# A line, and its comm, pid, tid, CPU and time.
LAYOUTS = {
    "            bash-1203    [001] d..2.    14.413776: vfs_read <-ksys_read":
        ("bash", None, 1203, 1, 14413776000),
    "          atrace-14662 [000] 50260.647576: sched_wakeup: pid=95":
        ("atrace", None, 14662, 0, 50260647576000),
    "kworker/u16:7-347 (  340) [004] d..3   538.802729: cpu_idle: state=1":
        ("kworker/u16:7", 340, 347, 4, 538802729000),
    "          <idle>-0      (-----) [000] d..4  1.5: cpu_idle: state=1":
        ("<idle>", None, 0, 0, 1500000000),
    "a-1 [2] 3.4: b c-12      [003] .....     5.000001: e: x-9 [008] 7.0: y":
        ("a-1 [2] 3.4: b c", None, 12, 3, 5000001000),
    "         #worker-8       [002] .....     6.000000: e: x=1": ("#worker", None, 8, 2, 6 * 10**9),
    "  <idle>-0       2d.s2   17us+: _raw_spin_lock <-run_timer": ("<idle>", None, 0, 2, 17000),
    "   sleep-77     12d.h2.  76.211513123: irq_handler_entry: irq=1":
        ("sleep", None, 77, 12, 76211513123),
    "my-instance:        a task-5     [001]    76.211513: sched_wakeup:  pid=1":
        ("a task", None, 5, 1, 76211513000),
    "            bash-9       [001] .....       123456: e: counter clock":
        ("bash", None, 9, 1, 123456),
    "  384.905506 |   1)   a|b c-15    |  d..2 | + 15.986 us   |  finish_task_switch();":
        ("a|b c", None, 15, 1, 384905506000),
    "   21.818373 |   3)               |  exit_to_user() {": (None, None, None, 3, 21818373000),
    "   12 us |   0)   sh-4   |  d..1 |   0.250 us    |  f [ext4]();": ("sh", None, 4, 0, 12000),
    " 10)   5.379 us    |  } /* f = 0x0 */": (None, None, None, 10, None),
}

STACKS = """\
# tracer: nop
#
              sh-10      [000] d..2.     1.000000: sched_switch: prev_comm=sh
              sh-10      [000] d..2.     1.000001: <stack trace>
 => __schedule
 => do_wait
             cat-20      [001] d..2.     2.000000: <stack trace>
 => vfs_read
             cat-20      [001] .....     3.000000: tracing_mark_write: one
and two
"""


def as_saved_by_a_user(trace):
    return b"\xef\xbb\xbfMy trace\r\nroot@box:~# cat trace\r\n" + trace.replace(b"\n", b"\r\n\r\n")


def columns(*arguments, **options):
    return [tuple(record[key] for key in ("comm", "pid", "tid", "cpu", "time_ns"))
            for record in records(*arguments, **options) if record["type"] == "trace"]


@pytest.mark.parametrize("path", REAL_FILES)
def test_real_text_comes_back(path):
    assert shell(f"cat {path} | pkread | pktrace").stdout == path.read_bytes()


@pytest.mark.parametrize("path", corpus_files("ftrace/*"))
def test_real_text_has_its_count(path):
    with corpus("index.tsv").open() as index:
        counts = {row["file"]: row["count"] for row in csv.DictReader(index, delimiter="\t")}
    assert as_json("pkinfo", path)["trace_records"] == int(counts[f"ftrace/{path.name}"])


@pytest.mark.parametrize("path", REAL_FILES)
def test_saving_changes_no_record(path):
    saved = as_saved_by_a_user(path.read_bytes())
    assert columns(stdin=saved) == columns(path) != []
    assert run("pktrace", stdin=saved).stdout == saved


@pytest.mark.parametrize("line", LAYOUTS)
def test_columns(line):
    assert columns(stdin=line.encode()) == [LAYOUTS[line]]


# Two of the names are told from columns and comments by their width in bytes alone.
@pytest.mark.parametrize("line", [line for line in LAYOUTS if not re.search(r"\[2]|#", line)])
def test_columns_with_no_break_spaces(line):
    assert columns(stdin=line.replace(" ", "\xa0").encode()) == [LAYOUTS[line]]


@pytest.mark.parametrize("path", REAL_FILES)
def test_no_break_spaces_change_no_record_or_call(path):
    pasted = path.read_bytes().replace(b" ", "\xa0".encode())
    assert columns(stdin=pasted) == columns(path)
    profiles = [run("pktrace", "--profile", "--format", "csv", stdin=trace)
                for trace in (pasted, path.read_bytes())]
    assert profiles[0].stdout == profiles[1].stdout
    assert not any(b"retyped" in profile.stderr for profile in profiles)
    assert run("pktrace", stdin=pasted).stdout == pasted


FLAT = "              sh-10      [000] d..2.     1.000000: vfs_read <-ksys_read\n"
LATENCY = "  <idle>-0       2d.s2   17us+: _raw_spin_lock <-run_timer\n"
LEAF = "   21.818325 |   0)    sh-252    | + 83.607 us   |  mutex_unlock();\n"
ENTRY = " 0)               |  vfs_read() {\n"
REPORTED = "   sh-7  [000]  5.000001: funcgraph_entry:        1.000 us   |  f();\n"


@pytest.mark.parametrize("line, old, new", [
    (FLAT, "[", "\uff3b"), (FLAT, "-10", " 10"), (FLAT, "1.0", "1,0"), (FLAT, ":", "\uff1a"),
    (FLAT, "vfs", "\x1b[31mvfs"), (FLAT, "    sh", '"               sh'),
    (FLAT, FLAT, FLAT.upper()), (LATENCY, "-0", "\u20130"), (LATENCY, "us", "US"),
    (LEAF, "us", "US"), (LEAF, "us", "\xb5s"), (LEAF, "|", "\t"), (LEAF, "83.", "83,"),
    (LEAF, "()", "\uff08\uff09"), (LEAF, "_", " "), (LEAF, "ck();", ""),
    (ENTRY, "0)", "0\uff09"), (ENTRY, "|", "\u2502"), (REPORTED, "();", ""),
])
@pytest.mark.parametrize("place", [1, 2])
def test_a_spoiled_record_is_pointed_out(line, old, new, place):
    lines = [line, line, line]
    assert run("pktrace", stdin="".join(lines).encode()).stderr == b""
    lines[place - 1] = line.replace(old, new)
    trace = "".join(lines).encode()
    listed = run("pktrace", stdin=trace)
    assert listed.stdout == trace
    assert b"line %d looks like a trace record" % place in listed.stderr


def test_a_graph_with_only_durations_draws_no_warning():
    assert run("pktrace", stdin=b"  0.500 us    |  f();\n").stderr == b""


def test_a_title_with_bars_is_no_record():
    assert columns(stdin=f"Before | | after\n{LEAF}".encode()) == columns(stdin=LEAF.encode())


@pytest.mark.parametrize("save", [bytes, as_saved_by_a_user])
def test_lines_that_continue_a_record_stay_with_it(save):
    Path("trace").write_bytes(save(STACKS.encode()))
    assert as_json("pkinfo", "trace")["trace_records"] == 4
    for selection, kept, dropped in [("--cpu 0", b"=> do_wait", b"vfs_read"),
                                     ("--comm cat", b"and two", b"__schedule"),
                                     ("--time 1.5,2.5", b"=> vfs_read", b"and two")]:
        listing = shell(f"pkfilter {selection} trace | pktrace").stdout
        assert kept in listing and dropped not in listing


def test_a_switch_ornament_goes_with_its_cpu():
    rule = " " + "-" * 42 + "\n"
    switch = f"{rule} 1)   sh-5   =>   cat-6  \n{rule}\n 1)   1.000 us    |  g();\n"
    trace = f" 0)   2.000 us    |  f();\n{switch}".encode()
    assert run("pktrace", "--cpu", "1", stdin=trace).stdout.decode() == switch


def test_selecting_by_a_missing_column_is_an_error():
    failed = run("pktrace", "--tid", "5", stdin=b" 0)   2.000 us    |  f();\n", status=None)
    assert failed.returncode in (1, 2) and b"--tid" in failed.stderr


def test_losses_are_counted_and_not_printed_twice():
    trace = (b"# entries-in-buffer/entries-written: 2/12   #P:2\n"
             b"sh-1 [000] 1.0: e: a\nCPU:0 [LOST 5 EVENTS]\nCPU:1 [7 EVENTS DROPPED]\n"
             b"sh-1 [000] 2.0: e: b\n")
    assert as_json("pkinfo", stdin=trace)["lost"] == 22
    assert run("pktrace", stdin=trace).stdout == trace


def test_a_header_alone_is_an_empty_trace():
    assert as_json("pkinfo", stdin=b"# tracer: nop\n#\n")["trace_records"] == 0


def test_a_systrace_page_may_begin_with_megabytes_of_script():
    page = (b"<html>\n<title>Android System Trace</title>\n" + b"var a = b - 1;\n" * 100000 +
            b"  sh-1 (1) [000] ...1 1.0: e: a\n  </script>\n</html>")
    assert columns(stdin=page) == [("sh", 1, 1, 0, 10**9)]
    assert run("pktrace", stdin=page).stdout == page


def test_an_endless_line_is_refused():
    failed = run("pkread", stdin=b"# tracer: nop\n" + b"x" * (9 << 20), status=1)
    assert b"longer than the limit" in failed.stderr


def test_text_that_would_pass_for_an_empty_trace_does_not():
    failed = run("pkread", stdin=STACKS.replace("\n", "\r").encode(), status=1)
    assert b"CR alone" in failed.stderr
    assert b"no line has the columns" in run("pkread", stdin=b"# tracer: function\nf <-g\n").stderr


def test_a_compilers_message_is_no_trace():
    assert b"not a recording" in run("pkread", stdin=b"   12 |   f();\n", status=1).stderr


@pytest.mark.parametrize("line, warns", [
    ("  sh-9  [001] .....   123456: e: x", True), ("  sh-9  [001] .....   1.234560: e: x", False),
    ("  sh-9   1d.s2   17us+: f <-g", False), ("  123456 |  1)  0.250 us  |  f();", True)])
def test_ticks_do_not_pass_for_nanoseconds(line, warns):
    done = run("pktrace", stdin=f"# tracer: nop\n{line}\n".encode())
    assert (b"counts ticks" in done.stderr) == warns
