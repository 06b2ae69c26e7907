"""What later versions may write."""

from collections.abc import Iterator
from dataclasses import replace

from .. import schema
from ..build import (END, Chunk, Stored, Table, Vector, chunk, content, damaged, definitions, frame,
                     intact, records, refused, run, sealed, table)
from ..schema import Row
from .parts import DESCRIPTION, EVENT, IDENTITY, holding, refusing, sample, samples, string, whole

UNKNOWN_KIND = Chunk(9, flags=0, minor=1, directory=b"\xffits own", payload=frame(b"new kind"))
RUNNABLE, CONTINUED, UNSAMPLED = 64, 1024, 2048
EXCLUDED, HIDDEN, WINDOW, PARTIAL, OUT = 4096, 8192, 16384, 32768, 32
MARKER = 6
ALIASES = [(5, 1, 2), (6, 1, 3), (5, 2, 2), (6, 2**40, 2)]
ALIAS_ROWS: list[Row] = [{"kind": kind, "key": key, "name": 1, "data": data}
                         for kind, key, data in ALIASES]


def optional(mark: bytes) -> Stored:
    """In a coding that version 1.0 does not have."""
    return Stored(40, len(mark), frame(mark), required=False)


def extended(kind: int, name: bytes, *tables: Table) -> Chunk:
    """With a further column, table, flag and header field, each marked by `name`."""
    tables = (*tables[:-1], tables[-1].adding(300, optional(b"new column in " + name)),
              Table(500, 3, {0: optional(b"new table in " + name)}))
    built = records(*tables) if kind == schema.RECORDS else chunk(kind, *tables)
    return replace(built, minor=1, flags=built.flags | 1 << 40, extension=b"new field in " + name)


NEWER_CHUNKS = [
    extended(schema.RUN, b"RUN", IDENTITY, EVENT),
    UNKNOWN_KIND,
    extended(schema.DEFINITIONS, b"DEFINITIONS", table("strings", {"bytes": b"a"})),
    extended(schema.RECORDS, b"RECORDS", samples(period=[1, 2])),
]


def described(events: Table, **facts: bytes) -> Chunk:
    rows: list[Row] = [{"key": key.encode(), "value": value} for key, value in facts.items()]
    return replace(chunk(schema.RUN, IDENTITY, events, table("facts", *rows)), minor=1)


def additions() -> Iterator[Vector]:
    """The flags and facts of version 1.1."""
    clock = table("events", {"name": b"cpu-clock", "unit": b"ns"})
    waits = table("events", {"name": b"off-cpu", "unit": b"ns"})
    yield whole("a wait in pieces, and one for a CPU", [
        described(waits, wait_piece_ns=b"1000"),
        replace(records(samples(time_ns=[2000, 3000, 3400, 3500], period=[1000, 1000, 400, 100],
                                flags=[0, CONTINUED, CONTINUED, RUNNABLE])), minor=1)])
    yield whole("a wait that is cut to two windows", [
        described(waits, wait_piece_ns=b"1000000000", filter=b"--time 1,1.25 1.5,2",
                  windows=b"1.000000000,1.250000000 1.500000000,2.000000000"),
        replace(records(samples(time_ns=[1_250_000_000, 2_000_000_000],
                                period=[250_000_000, 500_000_000])), minor=1)])
    steps = table("facts", {"key": b"wall_step", "value": b"2000 1700000000000000000"},
                  {"key": b"wall_step", "value": b"3000 1600000000000000000"})
    yield whole("the wall clock is set forward, and then back", [
        replace(chunk(schema.RUN, IDENTITY, clock, steps), minor=1),
        replace(records(samples(time_ns=[1999, 2000, 3500], period=[1, 1, 1])), minor=1)])
    yield whole("traced calls that a filter excludes and hides", [
        described(clock, filter=b"--ignore a --hide b"),
        replace(records(table(
            "traces",
            {"time_ns": 1000, "flags": EXCLUDED, "payload": b" 0)   1.000 us    |  a();\n"},
            {"time_ns": 2000, "flags": HIDDEN, "payload": b" 0)   1.000 us    |  b();\n"})),
            minor=1)])
    yield whole("the marks around a selected span", [
        described(clock, filter=b"--during 'handle'", threads_start=b"out"),
        replace(records(table(
            "sideband",
            {"time_ns": 1000, "type": 2, "flags": WINDOW | PARTIAL, "length": 500},
            {"time_ns": 1500, "type": 2, "flags": WINDOW | OUT, "length": 0})), minor=1)])
    yield whole("unsampled time, and how a run ended", [
        described(clock, cpu_ns=b"3500", missed_samples=b"1", paused=b"1", ended_by=b"command",
                  exit_status=b"139", signal=b"11"),
        definitions(table("strings", {"bytes": b"[unsampled]"}, {"bytes": b"cc1"}),
                    table("objects", {"path": 1, "kind": MARKER}),
                    table("symbols", {"object": 1, "name": 1}), table("frames", {"symbol": 1}),
                    table("stacks", {"frame": 1}),
                    table("threads", {"pid": -1, "tid": -1, "comm": 2})),
        replace(records(samples(time_ns=[1000, 2000], period=[1000, 2500], cpu=[0, schema.U32],
                                thread=[0, 1], stack=[0, 1], flags=[0, UNSAMPLED])), minor=1)])


def readable() -> Iterator[Vector]:
    yield holding("a newer minor", replace(sample(1), minor=200))
    yield holding("an unknown optional kind", string(b"a"), UNKNOWN_KIND, sample(1))
    yield holding("kind 0 is unknown", replace(UNKNOWN_KIND, kind=0), sample(1))
    yield intact("unknown optional parts in every kind",
                 run(NEWER_CHUNKS, end=replace(END, minor=1, extension=b"more")),
                 content(NEWER_CHUNKS))
    yield holding("an unknown table without columns", records(Table(30, 1, {})))
    yield holding("an optional table of another kind",
                  definitions(Table(17, 1, {0: optional(b"x")})))
    yield holding("a known column that is optional", records(
        samples(period=[5]).storing(period=Stored(schema.PLAIN, 0, b"", 5, required=False))))
    yield holding("unknown flags and attachments",
                  definitions(table("frames", {"flags": 1 << 31}),
                              table("attachments", {"kind": 2**40})),
                  records(samples(flags=[1 << 31])))
    yield holding("aliases of version 1.1, and two whose symbols were renumbered", replace(
        definitions(table("strings", {"bytes": b"free"}, {"bytes": b"cfree"}, {"bytes": b"twin"}),
                    table("symbols", {"name": 1}, {"name": 3}),
                    table("attachments", *ALIAS_ROWS)), minor=1))
    opening, _, last, end = run([DESCRIPTION, UNKNOWN_KIND, sample(1)])
    yield damaged("an unknown chunk is missing", [opening, last, end],
                  content([DESCRIPTION, last], incomplete=True))


def unreadable() -> Iterator[Vector]:
    required = replace(optional(b"x"), required=True, coding=schema.PLAIN)
    one = samples(period=[1])
    yield refused("a newer major", [sealed(b"\2laid out anew")], "version")
    yield refused("major 0", [sealed(b"\0")], "version")
    yield refused("a newer major after a run", [*run([DESCRIPTION]), sealed(b"\2")], "version")
    for name, bad in {
        "an unknown required kind": replace(UNKNOWN_KIND, flags=schema.REQUIRED),
        "an unknown required column": records(one.adding(12, required)),
        "a required column of an unknown table": records(Table(23, 1, {0: required})),
        "a required column of another kind's table": definitions(one),
        "coding 7": records(one.storing(period=replace(required, coding=7))),
        "coding 14": records(one.storing(period=replace(required, coding=14))),
        "an unknown coding in a known optional column": records(one.storing(period=optional(b"x"))),
    }.items():
        yield refusing(name, "version", bad)


def vectors() -> Iterator[Vector]:
    yield from readable()
    yield from additions()
    yield from unreadable()
