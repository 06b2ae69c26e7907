"""pkscript's formats and options, on synthetic recordings."""

import csv
import io

import pytest

from harness import records, run, samples, text
from synthetic import Frame, Recording

LEAF = Frame("parse", offset=0x10, start=0x1000, bias=0x550000, file="/src/parse.c", line=7,
             inlined=(("peek", "/src/lexer.h", 3),))
MAIN = Frame("main", offset=0x20, start=0x2000, bias=0x550000, file="/src/main.c", line=9)
NASTY = ["</script>", "a;b", "=1+1", 'say "a, b"', "two\nlines", "\x1b[31mred", "caf\udce9"]


@pytest.fixture
def recording():
    made = Recording()
    made.sideband("comm", flags=16)
    made.sideband("mmap", path="/bin/app", address=0x551000, length=0x2000, file_offset=0x1000)
    made.sample([LEAF, MAIN], period=250, cpu=3, tid=101, branches=[(MAIN, LEAF, 12, 1)])
    made.sideband("switch", flags=32)
    made.loss(5)
    made.sample([Frame(dso="", kind=0, offset=0xbad)], truncated=True)
    made.write("run.pkd")
    return "run.pkd"


def test_text_is_laid_out_as_perf_script(recording):
    assert text("pkscript", recording) == (
        "app   101 [003]     1.003000:        250 cpu-clock: \n"
        "\t            1010 peek+0x10 (inlined)\n"
        "\t            1010 parse+0x10 (/bin/app)\n"
        "\t            2020 main+0x20 (/bin/app)\n\n"
        "app   100 [000]     1.006000:    1000000 cpu-clock: \n"
        "\t             bad [unknown] ([unknown])\n"
        "\t               0 [truncated] ([unknown])\n\n")


@pytest.mark.parametrize("options, start", [
    ("-G -F ip,sym", "           551010 parse\n"),
    ("-G -F pid,tid,time --ns", "  100/101       1.003000000: \n"),
    ("-G -F ip,srcline", "           551010\n  lexer.h:3\n"),
    ("-G -F ip,srcline --full-source-path", "           551010\n  /src/lexer.h:3\n"),
    ("-G -F ip,dsoff", "           551010 (/bin/app+0x1010)\n"),
    ("-F ip,sym --no-inline --max-stack 1", "\n\t            1010 parse\n\n"),
    ("-F time --deltatime", "    0.000000: \n    0.003000: \n"),
    ("-F sw:period -F trace:comm", "       250 \n"),
    ("-G -F -comm,-cpu,-time,-event,-ip", "  101        250 \n"),
])
def test_fields(recording, options, start):
    assert text("pkscript", recording, *options.split()).startswith(start)


@pytest.mark.parametrize("option, message", [
    ("--show-mmap-events",
     "PERF_RECORD_MMAP2 100/100: [0x551000(0x2000) @ 0x1000 00:00 0 0]: r-xp /bin/app"),
    ("--show-task-events", "PERF_RECORD_COMM exec: app:100/100"),
    ("--show-switch-events", "PERF_RECORD_SWITCH OUT"),
    ("--show-lost-events", "PERF_RECORD_LOST lost 5"),
])
def test_each_show_option_adds_only_its_records(recording, option, message):
    lines = text("pkscript", recording, option).splitlines()
    assert [line[line.index("PERF_"):].strip() for line in lines if "PERF_" in line] == [message]


def test_json_lines(recording):
    found = records(recording)
    assert [record["type"] for record in found] == [
        "comm", "mmap", "sample", "switch", "lost", "sample"]
    frame = {"address": "0x551010", "dso": "app", "language": None}
    assert found[2] == {
        "type": "sample", "time_ns": 1_003_000_000, "cpu": 3, "pid": 100, "tid": 101, "comm": "app",
        "event": "cpu-clock", "period": 250,
        "stack": [{**frame, "symbol": "peek", "file": "/src/lexer.h", "line": 3, "inlined": True},
                  {**frame, "symbol": "parse", "file": "/src/parse.c", "line": 7, "inlined": False},
                  {"address": "0x552020", "dso": "app", "symbol": "main", "file": "/src/main.c",
                   "line": 9, "inlined": False, "language": None}],
        "branches": [{"from": "0x552020", "to": "0x551010", "from_dso": "app", "to_dso": "app",
                      "from_symbol": "main", "to_symbol": "parse", "cycles": 12,
                      "mispredicted": True}]}
    assert found[5]["stack"][0] == {"address": "0xbad", "dso": None, "symbol": None, "file": None,
                                    "line": None, "inlined": False, "language": None}


def table(*arguments):
    return list(csv.DictReader(io.StringIO(text("pkscript", "--format", "csv", *arguments))))


def test_csv(recording):
    rows = table(recording, "--show-lost-events")
    assert [row["type"] for row in rows] == ["sample", "lost", "sample"]
    assert rows[0] == {
        "type": "sample", "time_ns": "1003000000", "cpu": "3", "pid": "100", "tid": "101",
        "comm": "app", "event": "cpu-clock", "period": "250", "address": "0x551010", "dso": "app",
        "symbol": "peek", "file": "/src/lexer.h", "line": "3", "stack": "peek;parse;main",
        "text": ""}
    assert rows[1]["text"] == "PERF_RECORD_LOST lost 5"


def test_names_stay_text():
    made = Recording()
    for name in NASTY:
        made.sideband("comm", comm=name)
        made.sample(Frame(name, dso="/lib/" + name.replace("/", "")), comm=name)
    made.write("run.pkd")
    readable = [name.replace("\udce9", "\\xe9") for name in NASTY]
    assert [(sample["comm"], sample["stack"][0]["symbol"]) for sample in samples("run.pkd")] == [
        (name, name) for name in readable]
    plain = text("pkscript", "-G", "--show-task-events", "run.pkd")
    assert len(plain.splitlines()) == 2 * len(NASTY) and "\x1b" not in plain
    rows = table("run.pkd")
    assert [row["symbol"] for row in rows[:5]] == [*NASTY[:2], "'=1+1", *NASTY[3:5]]
    assert rows[1]["stack"] == "a:b"
    assert table("run.pkd", "--raw")[2]["symbol"] == "=1+1"


def test_names_follow_segments_runs_and_late_lines():
    made = Recording(late_details=True)
    for name in "first", "second":
        made.sample(Frame(name, file="x.c", line=len(name)), comm=name)
        made.end_segment()
    made.run(events=("cycles",))
    made.sample(Frame("third", file="x.c", line=1), comm="third")
    made.write("run.pkd")
    assert [(sample["event"], sample["comm"], sample["stack"][0]["symbol"],
             sample["stack"][0]["line"]) for sample in samples("run.pkd")] == [
        ("cpu-clock", "first", "first", 5), ("cpu-clock", "second", "second", 6),
        ("cycles", "third", "third", 1)]


def test_trace_records_lie_between_the_samples():
    line = "  app-100 [000] ..... 1.002000: tracing_mark_write: here"
    made = Recording()
    made.comment("# tracer: nop\n")
    made.sample("before")
    made.trace(line + "\n")
    made.sample("after")
    made.write("run.pkd")
    assert [record.get("text") for record in records("run.pkd")] == [None, line, None]
    assert text("pkscript", "-G", "run.pkd").splitlines()[1] == (
        "             app   100 [000]     1.002000: tracing_mark_write: here")


@pytest.mark.parametrize("options, status, complaint", [
    ("-F nonsense", 2, "brstack"), ("-F ip,+sym", 2, "+ or -"), ("-F ip --format csv", 2, "-F"),
    ("--reltime --deltatime", 2, "not both"), ("-F addr", 1, "'addr'"),
])
def test_refusals(recording, options, status, complaint):
    done = run("pkscript", recording, *options.split(), status=status)
    assert complaint in done.stderr.decode() and not done.stdout


@pytest.mark.parametrize("frame", [
    Frame("host", file="a.c", line=1, inlined=(("inner", "b.h", 2), ("", "c.h", 3))),
    Frame("host", inlined=(("inner", "b.h", 2),))], ids=["nameless link", "no outermost link"])
def test_listings_and_profiles_read_an_odd_inline_chain_alike(frame):
    made = Recording()
    made.sample(frame, period=5)
    path = made.write("odd.pkd")
    assert [level["symbol"] for level in samples(path)[0]["stack"]] == ["inner", "host"]
    assert text("pkexport", "--no-comm", "--symbol", "inner", path) == "host;inner 5\n"
