"""Small streams that declare or unpack to too much."""

from collections.abc import Iterator
from dataclasses import replace

from .. import schema
from ..build import (Chunk, Stored, Table, Vector, chunk, coded, definitions, frame, raw_column,
                     records, refused, table, table_of, varint, varints)
from ..schema import MAX_PAYLOAD_BYTES, MAX_TABLE_ROWS, MAX_VALUE_BYTES, NUMBERS, U64
from .parts import EVENT, IDENTITY, holding, losing, refusing, sample, samples, whole


def blank(name: str, count: int) -> Table:
    """So many rows of zeros, which no reader is to deliver."""
    return Table(NUMBERS[name], count, {})


def chain(name: str, depth: int) -> Chunk:
    """Each row's caller is the row before it."""
    return definitions(table_of(name, caller=range(depth))
                       .storing(caller=coded(schema.FRESH, [0] * depth)))


def zeros(size: int) -> Stored:
    return Stored(schema.BYTES, len(varint(size)) + size, frame(varint(size)) + frame(bytes(size)))


def declared_sizes() -> Iterator[Vector]:
    one = samples(period=[1])
    yield refused("an empty input", [], "empty")
    for name, size in ("one too many", 1), ("2^64 - 1", U64):
        yield refusing(f"stored bytes: {name}", "limit",
                       replace(sample(1), stored_size=min(MAX_PAYLOAD_BYTES + size, U64)))
        yield refusing(f"raw bytes: {name}", "limit", records(one.storing(
            payload=Stored(schema.BYTES, min(MAX_PAYLOAD_BYTES + size, U64), frame(b"")))))
        yield refusing(f"rows: {name}", "limit",
                       records(blank("samples", min(MAX_TABLE_ROWS + size, U64))))
    half = Stored(40, MAX_PAYLOAD_BYTES // 2 + 1, b"", required=False)
    yield refusing("raw bytes of unknown columns add up", "limit",
                   records(one.adding(20, half).adding(21, half)))
    yield refusing("rows of an unknown table", "limit", records(Table(30, MAX_TABLE_ROWS + 1, {})))
    yield losing("2^64 - 1 tables", replace(sample(1), directory=varints(U64)))
    yield losing("2^64 - 1 columns", replace(sample(1), directory=varints(1, 17, 1, U64)))
    yield losing("a length of 2^64 - 1",
                 records(one.storing(payload=raw_column(schema.BYTES, varint(U64)))))


def bombs() -> Iterator[Vector]:
    one = samples(period=[1])
    yield losing("64 MiB in a column that declares one byte", records(
        one.storing(period=Stored(schema.PLAIN, 1, frame(bytes(MAX_PAYLOAD_BYTES))))))
    yield losing("a frame that declares 2^62 bytes", records(one.storing(period=Stored(
        schema.PLAIN, 1, bytes.fromhex("28b52ffd e0 0000000000000040 090000 01")))))
    yield losing("a value of 16 MiB and a byte",
                 records(one.storing(payload=zeros(MAX_VALUE_BYTES + 1))))
    ballast = definitions(Table(30, 1, {0: Stored(40, MAX_PAYLOAD_BYTES, b"", required=False)}))
    yield holding("512 MiB of definitions", *[ballast] * 8)
    yield refusing("more than 512 MiB of definitions", "limit", *[ballast] * 8, definitions())
    tables = [name for name in schema.DICTIONARY if name != "details"]
    yield refusing("2^24 dictionary rows and one", "limit",
                   *[definitions(blank("strings", rows)) for rows in [MAX_TABLE_ROWS] * 4 + [1]],
                   definitions(*(blank(name, MAX_TABLE_ROWS) for name in tables)))


def counts() -> Iterator[Vector]:
    for name, depth in schema.MAX_DEPTH.items():
        yield refusing(f"{name} one too deep", "limit", chain(name, depth + 1), sample(1))
    yield losing("65,537 events", chunk(schema.RUN, IDENTITY, blank("events", 65537)))
    yield losing("65,537 facts", chunk(schema.RUN, IDENTITY, EVENT, blank("facts", 65537)))
    yield losing("4,097 branches", records(samples(branch_count=[4097]), blank("branches", 4097)))
    yield losing("CPU 65,536", records(table("losses", {"cpu": 65536, "kind": 1})))
    yield holding("CPU 65,535", records(table("losses", {"cpu": 65535, "kind": 1})))


def vectors() -> Iterator[Vector]:
    for group in (declared_sizes, bombs, counts):
        yield from group()


def large_vectors() -> Iterator[Vector]:
    """Those whose stream or content is too large to keep."""
    for name, depth in schema.MAX_DEPTH.items():
        yield holding(f"{name} at their deepest", chain(name, depth), sample(1))
    yield whole("65,536 events and facts", [chunk(
        schema.RUN, IDENTITY, table_of("events", type=[0] * 65536),
        table_of("facts", key=[b""] * 65536))])
    yield holding("4,096 branches",
                  records(samples(branch_count=[4096]), table_of("branches", jump=[0] * 4096)))
    yield holding("a sample on CPU 65,535", records(samples(cpu=[65535])))
    yield holding("a value of 16 MiB", records(samples(payload=[b"x" * MAX_VALUE_BYTES])))
    room = schema.MAX_HEADER_BYTES - len(bytes(sample(5)))
    yield holding("a header of 64 KiB", replace(sample(5), extension=bytes(room)))
    yield losing("a header of 64 KiB and a byte", replace(sample(5), extension=bytes(room + 1)))
