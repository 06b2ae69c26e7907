"""From a chunk's payload to the rows of its tables."""

from collections.abc import Iterator, Sequence

import zstandard

from . import schema
from .header import Cursor, Entry, Header, Listing, known_column, known_table, require
from .schema import U64, Column, Malformed, Row, Tables, Value

LANES = 1024
ESCAPE = 255
# A byte of zstd can make 32 KiB, so this bounds what a lying frame costs before it is noticed.
FEED_BYTES = 1024


def decompress(stored: bytes, raw_size: int) -> bytes:
    raw, at = bytearray(), 0
    while at < len(stored):
        frame = zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj()
        while not frame.eof:
            piece = stored[at:at + FEED_BYTES]
            require(piece, "a zstd frame is cut short")
            try:
                raw += frame.decompress(piece)
            except zstandard.ZstdError as error:
                raise Malformed(str(error)) from error
            require(len(raw) <= raw_size, "a column is larger than declared")
            at += len(piece) - len(frame.unused_data)
    require(len(raw) == raw_size, "a column is smaller than declared")
    return bytes(raw)


def byte_strings(raw: bytes, rows: int, column: Column) -> list[bytes]:
    cursor = Cursor(raw)
    values = [cursor.take(cursor.varint()) for _ in range(rows)]
    require(cursor.at == len(raw), "bytes follow a column's last row")
    require(max(map(len, values)) <= schema.MAX_VALUE_BYTES, "a value is too long")
    return [value.partition(b"\0")[0] for value in values] if column.type == "text" else values


def stored_values(raw: bytes, rows: int) -> list[int]:
    require(len(raw) % rows == 0 and len(raw) <= 8 * rows, "a column's width is not 0 to 8")
    return [int.from_bytes(raw[row::rows], "little") for row in range(rows)]


def through_palette(raw: bytes, rows: int) -> list[int]:
    cursor = Cursor(raw)
    width, size, indexes = cursor.fixed(1), cursor.fixed(1), cursor.take(rows)
    count, planes = size + indexes.count(ESCAPE), raw[cursor.at:]
    require(1 <= width <= 8 and len(planes) == width * count, "the list has the wrong size")
    require(all(index < size or index == ESCAPE for index in indexes), "an index is too high")
    listed = stored_values(planes, count)
    escaped = iter(listed[size:])
    return [next(escaped) if index == ESCAPE else listed[index] for index in indexes]


def signed(stored: int) -> int:
    return -(stored + 1) // 2 if stored % 2 else stored // 2


def integers(entry: Entry, stored: list[int], lanes: Sequence[int]) -> Iterator[int]:
    previous = fresh = entry.base
    last_in_lane: dict[int, int] = {}
    for row, s in enumerate(stored):
        if entry.method == schema.PLAIN:
            value = entry.base + s
        elif entry.method == schema.DELTA:
            value = previous + signed(s)
        elif entry.method == schema.FRESH:
            value = fresh + s if s < 32 else s - 32
            fresh = max(fresh, (value + 1) & U64)
        elif entry.method == schema.BACK:
            value = entry.base + row - s if s else 0
        else:
            lane = lanes[row] % LANES
            prediction = last_in_lane[lane] + entry.step if lane in last_in_lane else previous
            value = last_in_lane[lane] = prediction + signed(s)
        previous = value & U64
        yield previous


def lane_column(listing: Listing, entry: Entry) -> str:
    """The name of the column that picks the lanes of this one; empty in other codings."""
    if entry.method not in (schema.BY_CPU, schema.BY_THREAD):
        return ""
    table, picker = schema.TABLES[listing.number], entry.method - schema.BY_CPU
    require(table.name in ("samples", "sideband", "traces") and entry.label // 2 > picker,
            "a coding by lanes is not allowed here")
    return table.columns[picker].name


def table_rows(listing: Listing, present: dict[str, tuple[Entry, bytes]]) -> list[Row]:
    numbers: dict[str, list[int]] = {}
    values: dict[str, Sequence[Value]] = {}
    for column in schema.TABLES[listing.number].columns:
        if column.name not in present:
            require(column.low == 0, "a column that cannot be 0 is left out")
            values[column.name] = [b"" if column.holds_bytes else 0] * listing.rows
            continue
        entry, stored = present[column.name]
        require(column.holds_bytes == (entry.method == schema.BYTES), "a coding does not fit")
        raw = decompress(stored, entry.raw_size)
        if column.holds_bytes:
            values[column.name] = byte_strings(raw, listing.rows, column)
            continue
        lanes = numbers.get(lane_column(listing, entry)) or [0] * listing.rows
        unpack = through_palette if entry.coding >= schema.PALETTE else stored_values
        found = list(integers(entry, unpack(raw, listing.rows), lanes))
        require(column.low <= min(found) and max(found) <= column.high, "a value is out of range")
        if column.type == "i32":
            found = [(value ^ 2**31) - 2**31 for value in found]
        values[column.name] = numbers[column.name] = found
    if not present:
        return [{name: column[0] for name, column in values.items()}] * listing.rows
    return [dict(zip(values, row)) for row in zip(*values.values())]


def read_tables(header: Header, payload: bytes) -> Tables:
    """Every table of the chunk's kind, with no rows if it is left out."""
    tables: Tables = {t.name: [] for t in schema.TABLES.values() if t.kind == header.kind}
    cursor = Cursor(payload)
    for listing in header.directory:
        present = {}
        for entry in listing.entries:
            stored = cursor.take(entry.stored_size)
            if column := known_column(header.kind, listing, entry):
                present[column.name] = entry, stored
        if table := known_table(header.kind, listing):
            tables[table.name] = table_rows(listing, present)
    return tables
