"""Lays out streams by hand, right or wrong, and states what a reader must find in them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import xxhash

from . import schema
from .schema import U32, U64, Line, Row, Value

BLOCK_BYTES = 128 << 10


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def varints(*values: int) -> bytes:
    return b"".join(map(varint, values))


def frame(raw: bytes) -> bytes:
    """A zstd frame of raw and run-length blocks, which no version of a compressor changes."""
    blocks = [raw[at:at + BLOCK_BYTES] for at in range(0, len(raw), BLOCK_BYTES)] or [b""]
    stored = b"\x28\xb5\x2f\xfd\x00\x38"
    for count, block in enumerate(blocks, 1):
        repeats = len(block) > 8 and block.count(block[0]) == len(block)
        stored += (len(block) << 3 | repeats << 1 | (count == len(blocks))).to_bytes(3, "little")
        stored += block[:1] if repeats else block
    return stored


@dataclass(frozen=True)
class Stored:
    """A column as it lies in the stream."""

    coding: int
    raw_size: int
    data: bytes
    base: int = 0
    step: int = 0
    required: bool = True


def raw_column(coding: int, raw: bytes, base: int = 0, step: int = 0) -> Stored:
    return Stored(coding, len(raw), frame(raw) if raw else b"", base, step)


def coded(coding: int, stored: Sequence[int], base: int = 0, step: int = 0,
          width: int = 0) -> Stored:
    width = width or (max(stored).bit_length() + 7) // 8
    planes = bytes(value >> 8 * plane & 255 for plane in range(width) for value in stored)
    return raw_column(coding, planes, base, step)


def simplest(values: Sequence[Value]) -> Stored:
    if numbers := [value % 2**32 if value < 0 else value for value in values
                   if isinstance(value, int)]:
        base = min(numbers)
        return coded(schema.PLAIN, [value - base for value in numbers], base)
    return raw_column(schema.BYTES, b"".join(varint(len(value)) + value for value in values
                                             if isinstance(value, bytes)))


@dataclass(frozen=True)
class Table:
    number: int
    count: int
    columns: dict[int, Stored]
    lines: list[Line] = field(default_factory=list)

    def storing(self, **columns: Stored) -> "Table":
        """The same stated rows, with these columns stored in another way."""
        names = [column.name for column in schema.TABLES[self.number].columns]
        return replace(self, columns=self.columns | {
            names.index(name): stored for name, stored in columns.items()})

    def adding(self, number: int, stored: Stored) -> "Table":
        return replace(self, columns=self.columns | {number: stored})


def table(name: str, *rows: Row) -> Table:
    number = schema.NUMBERS[name]
    empty: Row = {column.name: b"" if column.holds_bytes else 0
                  for column in schema.TABLES[number].columns}
    whole = [empty | row for row in rows]
    assert all(len(row) == len(empty) for row in whole)
    columns = {index: simplest([row[column] for row in whole])
               for index, column in enumerate(empty) if any(row[column] for row in whole)}
    return Table(number, len(rows), columns, [(name, row) for row in whole])


def table_of(name: str, /, **columns: Sequence[Value]) -> Table:
    """The same, given by columns."""
    return table(name, *(dict(zip(columns, row)) for row in zip(*columns.values(), strict=True)))


@dataclass(frozen=True)
class Chunk:
    kind: int
    tables: Sequence[Table] = ()
    lines: Sequence[Line] = ()
    flags: int = schema.REQUIRED
    major: int = 1
    minor: int = 0
    run_tag: int = 0
    sequence: int = 0
    segment: int = 0
    definitions: int = 0
    first: int = 0
    span: int = 0
    cpus: bytes = b""
    extension: bytes = b""
    directory: bytes | None = None  # These three replace what the tables would give
    payload: bytes | None = None
    stored_size: int | None = None

    def __bytes__(self) -> bytes:
        columns = [stored for each in self.tables for _, stored in sorted(each.columns.items())]
        payload = b"".join(c.data for c in columns) if self.payload is None else self.payload
        return sealed(
            bytes([self.major])
            + varints(self.minor, self.kind, self.flags, self.run_tag, self.sequence, self.segment,
                      self.definitions, self.stored_size or len(payload))
            + xxhash.xxh3_64_intdigest(payload).to_bytes(8, "little")
            + varints(self.first, self.span, len(self.cpus)) + self.cpus
            + (directory(self.tables) if self.directory is None else self.directory)
            + self.extension) + payload


def directory(tables: Sequence[Table]) -> bytes:
    listing = varint(len(tables))
    for each in tables:
        listing += varints(each.number, each.count, len(each.columns))
        for number, stored in sorted(each.columns.items()):
            listing += varints(2 * number + stored.required, stored.coding, stored.base,
                               stored.step, stored.raw_size, len(stored.data))
    return listing


def sealed(fields: bytes, signature: bytes = b"pkd") -> bytes:
    """A header around the bytes from `major` to the checksum."""
    header = schema.MAGIC + (len(fields) + 7).to_bytes(4, "little") + signature + fields
    return header + xxhash.xxh32_intdigest(header).to_bytes(4, "little")


def chunk(kind: int, *tables: Table) -> Chunk:
    return Chunk(kind, tables, [line for each in tables for line in each.lines])


def definitions(*tables: Table) -> Chunk:
    return chunk(schema.DEFINITIONS, *tables)


def records(*tables: Table) -> Chunk:
    """With the extent of the stated rows."""
    built = chunk(schema.RECORDS, *tables)
    flags, times, cpus = schema.REQUIRED, [], 0
    for name, row in built.lines:
        if name == "traces" and int(row["flags"]) & schema.COMMENT:
            flags |= schema.HAS_COMMENTS
        elif name in ("samples", "traces"):
            time_ns, cpu = int(row["time_ns"]), int(row["cpu"])
            flags |= schema.LACKS_TIME * (time_ns == U64) | schema.LACKS_CPU * (cpu == U32)
            times += [time_ns] * (time_ns != U64)
            cpus |= 0 if cpu == U32 else 1 << cpu
    return replace(built, flags=flags, first=min(times, default=-1) + 1,
                   span=max(times, default=0) - min(times, default=0),
                   cpus=cpus.to_bytes((cpus.bit_length() + 7) // 8, "little"))


END = Chunk(schema.END)


def run(*segments: Sequence[Chunk], end: Chunk = END) -> list[Chunk]:
    """Gives each chunk its place in a run, whose id is that of the first."""
    tag = next((int(row["id0"]) & U32 for name, row in segments[0][0].lines if name == "run"), 0)
    placed: list[Chunk] = []
    for number, segment in enumerate(segments):
        for index, each in enumerate(segment):
            before = sum(other.kind == schema.DEFINITIONS for other in segment[:index])
            placed.append(replace(each, run_tag=tag, sequence=len(placed), segment=number,
                                  definitions=before))
    return [*placed, replace(end, run_tag=tag, sequence=len(placed))]


def content(*segments: Sequence[Chunk], incomplete: bool = False) -> list[Line]:
    """What a reader finds in a run of which it accepts exactly these chunks."""
    def lines(kind: int, chunks: Iterable[Chunk]) -> list[Line]:
        return [line for each in chunks if each.kind == kind for line in each.lines]

    found: list[Line] = []
    for segment in segments:
        defined = sorted(lines(schema.DEFINITIONS, segment), key=lambda row: schema.NUMBERS[row[0]])
        if rows := lines(schema.RECORDS, segment) + defined:
            found += [*rows, ("segment_end", {})]
    description = [each for segment in segments for each in segment if each.kind == schema.RUN][-1]
    return [*found, *description.lines, ("run_end", {"incomplete": int(incomplete)})]


@dataclass(frozen=True)
class Vector:
    name: str
    stream: bytes
    lines: list[Line]
    cause: str = ""  # Of a refusal


Pieces = Iterable[Chunk | bytes]


def intact(name: str, stream: Pieces, lines: list[Line]) -> Vector:
    return Vector(name, b"".join(map(bytes, stream)), [*lines, ("intact", {})])


def damaged(name: str, stream: Pieces, lines: list[Line]) -> Vector:
    return Vector(name, b"".join(map(bytes, stream)), [*lines, ("damaged", {})])


def refused(name: str, stream: Pieces, cause: str) -> Vector:
    return Vector(name, b"".join(map(bytes, stream)), [("refused", {})], cause)
