"""Small chunks, and the shapes of stream that many vectors share."""

from collections.abc import Sequence

from .. import schema
from ..build import (Chunk, Table, Vector, chunk, content, damaged, definitions, intact, records,
                     refused, run, table, table_of)
from ..schema import Value

IDENTITY = table("run", {"id0": 7})
EVENT = table("events", {"name": b"e"})
DESCRIPTION = chunk(schema.RUN, IDENTITY, EVENT)


def sample(period: int) -> Chunk:
    return records(table("samples", {"period": period}))


def samples(**columns: Sequence[Value]) -> Table:
    return table_of("samples", **columns)


def string(value: bytes) -> Chunk:
    return definitions(table("strings", {"bytes": value}))


def whole(name: str, *segments: Sequence[Chunk]) -> Vector:
    return intact(name, run(*segments), content(*segments))


def holding(name: str, *chunks: Chunk) -> Vector:
    return whole(name, [DESCRIPTION, *chunks])


def losing(name: str, bad: Chunk, *before: Chunk) -> Vector:
    """`bad` is lost, and the sample after it is not."""
    kept = [DESCRIPTION, *before, sample(1)]
    return damaged(name, run([*kept[:-1], bad, kept[-1]]), content(kept, incomplete=True))


def losing_segment(name: str, bad: Chunk, *before: Chunk) -> Vector:
    """The definitions `bad` are lost, and the sample after them, but not the next segment."""
    kept, later = [DESCRIPTION, *before], [DESCRIPTION, sample(2)]
    return damaged(name, run([*kept, bad, sample(1)], later), content(kept, later, incomplete=True))


def refusing(name: str, cause: str, *chunks: Chunk) -> Vector:
    return refused(name, run([DESCRIPTION, *chunks]), cause)
