"""A chunk's header and directory."""

from dataclasses import dataclass, field

import xxhash

from . import schema
from .schema import Malformed, Refused


def require(condition: object, rule: str) -> None:
    if not condition:
        raise Malformed(rule)


def limit(amount: int, most: int) -> None:
    if amount > most:
        raise Refused("limit")


class Cursor:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data, self.at = data, at

    def take(self, size: int) -> bytes:
        require(self.at + size <= len(self.data), "a field is cut short")
        self.at += size
        return self.data[self.at - size:self.at]

    def fixed(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.fixed(1)
            value |= (byte & 127) << shift
            if byte < 128:
                return value & schema.U64
        raise Malformed("a varint has more than ten bytes")


@dataclass
class Entry:
    label: int
    coding: int
    base: int
    step: int
    raw_size: int
    stored_size: int

    @property
    def method(self) -> int:
        """The coding, whether or not it has a palette."""
        return self.coding % schema.PALETTE


@dataclass
class Listing:
    number: int
    rows: int
    entries: list[Entry]


@dataclass
class Header:
    payload_at: int
    kind: int
    flags: int
    run_tag: int
    sequence: int
    segment: int
    definitions: int
    stored_size: int
    hash: int
    first: int
    span: int
    cpus: bytes
    size: int
    directory: list[Listing] = field(default_factory=list)

    @property
    def raw_size(self) -> int:
        return sum(entry.raw_size for listing in self.directory for entry in listing.entries)


def read_header(stream: bytes, at: int) -> Header:
    fields = checked_fields(stream, at)
    if fields.fixed(1) != 1:
        raise Refused("version")
    _minor, kind, flags, tag, sequence, segment, definitions, stored_size = (
        fields.varint() for _ in range(8))
    size = len(fields.data) + 4
    header = Header(at + size, kind, flags, tag, sequence, segment, definitions, stored_size,
                    fields.fixed(8), fields.varint(), fields.varint(),
                    fields.take(fields.varint()), size)
    require((header.first - 1) % 2**64 + header.span <= schema.U64, "the last time overflows")
    limit(stored_size, schema.MAX_PAYLOAD_BYTES)
    if schema.RUN <= kind <= schema.END:
        read_directory(fields, header)
    elif flags & schema.REQUIRED:
        raise Refused("version")
    return header


def checked_fields(stream: bytes, at: int) -> Cursor:
    """The part that no version changes. The result stands at `major` and ends at `checksum`."""
    cursor = Cursor(stream, at)
    require(cursor.take(4) == schema.MAGIC, "no magic")
    size = cursor.fixed(4)
    require(8 <= size <= schema.MAX_HEADER_BYTES - 8, "the header's size is out of range")
    require(cursor.take(size - 4).startswith(b"pkd"), "no signature")
    covered = stream[at:cursor.at]
    require(cursor.fixed(4) == xxhash.xxh32_intdigest(covered), "the checksum fails")
    return Cursor(covered, 11)


def read_directory(fields: Cursor, header: Header) -> None:
    last_number = stored_size = 0
    for _ in range(fields.varint()):
        listing = Listing(fields.varint(), fields.varint(), [])
        require(listing.number > last_number, "table numbers do not rise")
        require(listing.rows, "a table has no rows")
        limit(listing.rows, schema.MAX_TABLE_ROWS)
        last_number, last_column = listing.number, -1
        for _ in range(fields.varint()):
            entry = Entry(*(fields.varint() for _ in range(6)))
            require(entry.label // 2 > last_column, "column numbers do not rise")
            last_column = entry.label // 2
            stored_size += entry.stored_size
            check_understood(header.kind, listing, entry)
            listing.entries.append(entry)
        header.directory.append(listing)
    limit(header.raw_size, schema.MAX_PAYLOAD_BYTES)
    require(stored_size == header.stored_size, "the columns do not add up to the payload")


def known_table(kind: int, listing: Listing) -> schema.Table | None:
    table = schema.TABLES.get(listing.number)
    return table if table and table.kind == kind else None


def known_column(kind: int, listing: Listing, entry: Entry) -> schema.Column | None:
    table = known_table(kind, listing)
    if table is None or entry.label // 2 >= len(table.columns):
        return None
    return table.columns[entry.label // 2]


def check_understood(kind: int, listing: Listing, entry: Entry) -> None:
    known = known_column(kind, listing, entry)
    if entry.coding not in schema.CODINGS if known else entry.label & 1:
        raise Refused("version")
