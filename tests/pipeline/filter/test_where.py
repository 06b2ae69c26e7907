"""--where: its syntax, dimensions and errors, on synthetic recordings."""

from pathlib import Path

import pytest

from harness import as_json, records, run, samples, text, tool
from synthetic import Frame, Recording

TRACE = """\
  postgres-10 [000] ..... 1.000001: io: ret=-2 flags=0x11 path=/etc/passwd
  postgres-10 [001] ..... 1.000002: io: ret=8 flags=0x2 path=/tmp/a b
      bash-20 [002] ..... 1.000003: io: ret=-11 flags=0x4 path=12
      bash-20 [003] ..... 1.000004: wake: comm=postgres pid=10 cpu=0
      bash-20 [000] ..... 1.000005: tick: now=18446744073709551615
""".encode()


def kept(*options, stdin=TRACE):
    return [record["time_ns"] % 10**9 // 1000 for record in records(*options, stdin=stdin)]


@pytest.mark.parametrize("expression, expected", [
    ("ret < 0", [1, 3]), ("ret<=-11", [3]), ("ret > -2", [2]), ("ret >= -2", [1, 2]),
    ("ret == 8", [2]), ("ret == 010", [2]), ("ret != 0x8", [1, 3]), ("flags & 6", [2, 3]),
    ("ret == 0xfffffffffffffffe", [1]), ("now > 0", [5]), ("now == -1", [5]), ("now < -1", []),
    ('path == "/tmp/a b"', [2]), ("path != '/tmp/a b'", [1, 3]), ("path == /etc/passwd", [1]),
    ('path == "12"', [3]), ('path ~ "/*"', [1, 2]), ('path ~ "*pass??"', [1]),
    ('path ~ "/[d-f]tc*"', [1]), ('path ~ "!/tmp*"', [1, 3]), ('path ~ "/etc"', []),
    ('ret < 0 && comm ~ "post*"', [1]),
    ("ret == 8 || ret < 0 && flags == 4", [2, 3]), ("(ret == 8 || ret < 0) && flags == 4", [3]),
    # A record without the field matches neither a comparison nor its denial.
    ("!(ret < 0)", [2]), ("!!ret < 0", [1, 3]), ("ret == 8 || now > 0", [2, 5]),
    ("!(ret < 0 && CPU == 2)", [1, 2, 4, 5]),
    # An event's own field comes before the dimension of that name.
    ("comm == postgres", [1, 2, 4]), ("COMM == postgres", [1, 2]), ("field:comm ~ *", [4]),
    ("cpu == 0", [1, 4, 5]), ("common_cpu == 0", [1, 5]), ("CPU & CPUS{1,2-3}", [2, 3, 4]),
    ("common_pid == 20", [3, 4, 5]), ("tid == 10", [1, 2]), ("run == 1 && event == tick", [5]),
    ('event ~ "test:w*"', [4]), ('event != "test:io"', [4, 5]), ('event ~ "other:*"', []),
    ("(" * 64 + "ret == 8" + ")" * 64, [2]), (" || ".join(["ret == 8"] * 5000), [2]),
], ids=lambda value: str(value)[:40])
def test_expression(expression, expected):
    assert kept("--where", expression) == expected


def test_options_intersect():
    assert kept("--where", "ret < 0 || now > 0", "--where", "flags > 4 || flags == 2") == [1]
    assert kept("--where", "ret < 0", "--cpu", "2") == [3]


@pytest.mark.parametrize("marked, problem", [
    ("[HERE]", "expected the name of a field"), ("ret < [HERE]", "expected a number or a string"),
    ("ret [HERE]= 0", "expected one of =="), ("ret [HERE]&& x", "expected one of =="),
    ("ret < 0 && [HERE]", "expected the name"), ("[HERE]0 > ret", "expected the name"),
    ("ret < 0 [HERE]and x", "expected && or ||"), ("ret < 0[HERE])", "closes nothing"),
    ("a == 1 && [HERE](ret < 0", "is not closed"), ("(ret < 0 [HERE]x)", "expected &&, || or )"),
    ('comm == [HERE]"sh', "quote is not closed"), ('ret < [HERE]"a"', "expected a number"),
    ("ret == [HERE]1.5", "whole number"), ("ret == [HERE]18446744073709551616", "64 bits"),
    ("args[[HERE]x] == 1", "index"), ("cpu & CPUS{[HERE]x}", "expected CPUs"),
    ("name[HERE].ustring == a", "user memory"), ('a == "é" [HERE]b', "expected && or ||"),
])
def test_a_bad_expression_gets_one_message_that_points_at_the_spot(marked, problem):
    done = run("pkreport", "--where", marked.replace("[HERE]", ""), status=2)
    message, = done.stderr.decode().splitlines()
    assert problem in message and not done.stdout
    assert message.endswith(f"at column {marked.index('[HERE]') + 1}: {marked}")


@pytest.mark.parametrize("opening", "(!")
def test_nesting_is_limited(opening):
    message = run("pkscript", "--where", opening * 100000, status=2).stderr.decode()
    assert "limit of 64 levels at column 65" in message and len(message) < 200


@pytest.mark.parametrize("command", [
    "pkfilter", "pkinfo", "pkscript", "pkreport", "pktrace", "pkflame", "pkblocks",
    "pkexport --format perfetto"])
def test_an_unknown_field_is_an_error_that_lists_the_others(command):
    done = run(*command.split(), "--where", "retval < 0", "-o", "out", stdin=TRACE, status=1)
    message, = done.stderr.decode().splitlines()
    assert "'retval'; the fields are comm, cpu, flags, now, path, pid, ret; the dimen" in message
    run("test", "!", "-e", "out")


def test_a_field_of_records_that_other_options_leave_out_is_no_error():
    for options in (["--cpu", "9"], ["--time", "5,6"], ["--event", "tick"]):
        done = run("pkscript", "--where", "ret < 0", *options, stdin=TRACE)
        assert not done.stdout and b"matches nothing" in done.stderr


@pytest.mark.parametrize("expression, advice", [
    ("comm < 3", "comm is text"), ("TID == bash", "TID is a number")])
def test_a_comparison_that_fits_no_value_is_an_error(expression, advice):
    assert advice in run("pkscript", "--where", expression, stdin=TRACE, status=1).stderr.decode()


@pytest.fixture
def profile():
    recording = Recording(events=("cpu-clock", "off-cpu"))
    for _ in range(2):
        for i in range(1500):
            recording.sample([Frame("ns::work(int)", dso="/lib/libw.so"), "main"], cpu=i % 3)
        for pid, comm in ((200, "secret"), (100, "app")):
            recording.sideband("comm", pid=pid, comm=comm)
            recording.sideband("mmap", pid=pid, comm=comm, path=f"/bin/{comm}", length=4096)
            recording.sideband("switch", pid=pid, comm=comm)
        recording.sample("secret_function", pid=200, comm="secret", period=5)
        recording.sample("nap", event="off-cpu", period=9, flags=1 << 6)
        recording.end_segment()
    return recording.write("run.pkd")


@pytest.mark.parametrize("expression, count", [
    ("cpu == 1", 1000), ("pid == 200", 2), ("comm != app", 2), ("period < 10", 4),
    ("symbol == work", 3000), ('sym ~ "sec*"', 2), ("dso == libw.so && cpu > 0", 2000),
    ("event == off-cpu", 2), ("state == runnable", 2), ("host == host && run == 1", 3004)])
def test_dimensions_of_samples(profile, expression, count):
    assert len(samples("--where", expression, profile)) == count
    assert len(samples(stdin=run("pkfilter", "--where", expression, profile).stdout)) == count
    assert as_json("pkinfo", "--where", expression, profile)["samples"] == count


@pytest.mark.parametrize("expression", [
    "comm == app", "pid != 200", "symbol == work", "comm == app && period > 9"])
def test_selecting_a_process_leaks_no_other(profile, expression):
    run("pkfilter", "--where", expression, profile, "-o", "part.pkd")
    assert {record["pid"] for record in records("part.pkd")} == {100}
    assert "/bin/app" in [record.get("path") for record in records("part.pkd")]
    assert "secret" not in text(tool("dump"), stdin=Path("part.pkd").read_bytes())
    assert as_json("pkinfo", "part.pkd")["filters"] == [f"--where '{expression}'"]


def test_a_dimension_that_the_input_lacks_is_an_error():
    done = run("pkreport", "--where", "cpu == 0", stdin=b"main;work 3\n", status=1)
    assert b"has no cpu field" in done.stderr
