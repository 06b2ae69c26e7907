"""Cuts, flipped bits, lost chunks and malformed headers."""

from collections.abc import Iterator
from dataclasses import replace

from .. import schema
from ..build import (END, Chunk, Table, Vector, chunk, content, damaged, records, run, sealed,
                     table, varints)
from .parts import DESCRIPTION, EVENT, IDENTITY, losing, sample, samples, string

ONE, TWO = [DESCRIPTION, sample(1)], [DESCRIPTION, sample(2)]
OTHER = [chunk(schema.RUN, table("run", {"id0": 8}), EVENT), sample(3)]
# Its payload is not empty, and is larger than the run ONE.
LARGE = records(samples(payload=[bytes(range(200))]))


def flipped(each: Chunk, at: int) -> bytes:
    data = bytearray(bytes(each))
    data[at] ^= 1
    return bytes(data)


def cuts() -> Iterator[Vector]:
    opening, first, large, end = run([*ONE, LARGE])
    kept = content(ONE, incomplete=True)
    yield damaged("cut in the first magic", [bytes(opening)[:2]], [])
    yield damaged("cut between chunks", [opening, first], kept)
    yield damaged("cut in a header", [opening, first, bytes(large)[:20]], kept)
    yield damaged("cut in a payload", [opening, first, bytes(large)[:-1]], kept)
    yield damaged("cut in END", [opening, first, large, bytes(end)[:-1]],
                  content([*ONE, LARGE], incomplete=True))
    yield damaged("a run follows a cut between chunks", [opening, first, *run(OTHER)],
                  kept + content(OTHER))
    yield damaged("the same run follows a cut", [opening, first, *run(TWO)], kept + content(TWO))
    for place, size in ("header", 20), ("payload", -200):
        yield damaged(f"a run follows a cut in a {place}",
                      [opening, first, bytes(large)[:size], *run(OTHER)], kept + content(OTHER))
    yield damaged("END says INCOMPLETE",
                  run(ONE, end=replace(END, flags=END.flags | schema.INCOMPLETE)), kept)


def flips() -> Iterator[Vector]:
    opening, bad, first, end = run([DESCRIPTION, records(samples(period=[5, 6])), sample(1)])
    payload_at = 8 + bytes(bad)[4]
    for place, at in {"magic": 0, "size": 5, "signature": 8, "major": 11, "sequence": 16,
                      "checksum": payload_at - 1, "payload": -1}.items():
        yield damaged(f"a flipped bit in the {place}", [opening, flipped(bad, at), first, end],
                      content(ONE, incomplete=True))


def stray_bytes() -> Iterator[Vector]:
    opening, first, end = run(ONE)
    yield damaged("no chunk at all", [b"not a recording"], [])
    yield damaged("stray bytes before a run", [b"x", *run(ONE)], content(ONE, incomplete=True))
    yield damaged("stray bytes in a run", [opening, schema.MAGIC, first, end],
                  content(ONE, incomplete=True))
    yield damaged("stray bytes between runs", [*run(ONE), b"x", *run(TWO)],
                  content(ONE) + content(TWO, incomplete=True))
    yield damaged("stray bytes after the last run", [*run(ONE), b"x"], content(ONE))


def missing_chunks() -> Iterator[Vector]:
    def without(name: str, index: int, *kept: list[Chunk]) -> Vector:
        return damaged(name, chunks[:index] + chunks[index + 1:], content(*kept, incomplete=True))

    update = chunk(schema.RUN, IDENTITY, EVENT, table("facts", {"key": b"late"}))
    first = [DESCRIPTION, string(b"a"), sample(1), string(b"b"), sample(3)]
    chunks = run(first, TWO)
    yield without("the first description is missing", 0, TWO)
    yield without("definitions are missing", 1, TWO)
    yield without("records are missing", 2, first[:2] + first[3:], TWO)
    yield without("later definitions are missing", 3, first[:3], TWO)
    yield without("a segment's description is missing", 5, first, TWO[1:])
    chunks = run([DESCRIPTION, string(b"a"), update])
    yield without("a description outlives missing definitions", 1, [update])
    chunks = run([DESCRIPTION, string(b"a"), update, sample(1)])
    yield without("a description opens a run in mid-segment", 0, [update])
    yield damaged("the last run has no description", run(ONE) + run(OTHER)[1:], content(ONE))


def misplaced_chunks() -> Iterator[Vector]:
    opening, first, end = run(ONE)
    kept = content(ONE, incomplete=True)
    yield damaged("a chunk comes twice", [opening, first, first, end], kept)
    yield damaged("a chunk has another run's tag",
                  [opening, first, replace(first, run_tag=8, sequence=2)], kept)
    for name, second in ("definitions", string(b"b")), ("records", sample(1)):
        opening, defined, placed, end = run([DESCRIPTION, string(b"a"), second])
        yield damaged(f"{name} count too few definitions",
                      [opening, defined, replace(placed, definitions=0), end],
                      content([DESCRIPTION, string(b"a")], incomplete=True))


def bad_headers() -> Iterator[Vector]:
    opening, first, end = run(ONE)
    for name, header in {"a header without fields": sealed(b"\1"),
                         "another signature": sealed(b"\2", b"pkx")}.items():
        yield damaged(name, [opening, header, first, end], content(ONE, incomplete=True))
    good = records(samples(period=[5, 6]))
    column = varints(9, 0, 5, 0, 0, 0)
    directories = {
        "a directory cut short": varints(2, 17, 1, 0),
        "table 0": varints(1, 0, 1, 0),
        "a table twice": varints(2, 17, 1, 0, 17, 1, 0),
        "a table without rows": varints(1, 17, 0, 0),
        "a column twice": varints(1, 17, 1, 2) + column + column,
    }
    for name, directory in directories.items():
        yield losing(name, replace(sample(5), directory=directory))
    yield losing("columns smaller than the payload", replace(sample(5), payload=b"x"))
    yield losing("columns larger than the payload", replace(good, payload=b"x"))
    yield losing("a span without a first time",
                 replace(records(Table(30, 1, {})), first=0, span=1))


def vectors() -> Iterator[Vector]:
    for group in (cuts, flips, stray_bytes, missing_chunks, misplaced_chunks, bad_headers):
        yield from group()
