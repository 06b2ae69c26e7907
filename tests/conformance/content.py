"""The rules that tie a chunk's rows to each other and to the chunks before it."""

from itertools import islice

from . import schema
from .columns import read_tables
from .header import Header, known_table, limit, require
from .schema import U32, U64, Line, Row, Tables


def numbers(rows: list[Row], name: str) -> list[int]:
    return [value for row in rows if isinstance(value := row[name], int)]


def check_description(tables: Tables, before: Tables | None) -> None:
    require(len(tables["run"]) == 1, "not exactly one run row")
    require(max(map(len, tables.values())) <= schema.MAX_DESCRIPTION_ROWS, "too many rows")
    require(not before or len(tables["events"]) >= len(before["events"]), "events were removed")


def check_references(tables: Tables, last_ids: dict[str, int]) -> None:
    for name, rows in tables.items():
        for column in schema.TABLES[schema.NUMBERS[name]].columns:
            if column.target == name:
                ids = enumerate(numbers(rows, column.name), last_ids[name] - len(rows) + 1)
                require(all(target < own for own, target in ids), "a chain loops")
            elif column.target:
                highest = max(numbers(rows, column.name), default=0)
                require(highest <= last_ids[column.target], "an id is not defined")


def check_extent(header: Header, tables: Tables) -> None:
    traces = tables["traces"]
    plain = [row for row, flags in zip(traces, numbers(traces, "flags"))
             if not flags & schema.COMMENT]
    times, cpus = (set(numbers(tables["samples"] + plain, name)) for name in ("time_ns", "cpu"))
    flags = (schema.LACKS_TIME * (U64 in times) | schema.LACKS_CPU * (U32 in cpus)
             | schema.HAS_COMMENTS * (len(plain) < len(traces)))
    times.discard(U64)
    cpus.discard(U32)
    first, span = (min(times) + 1, max(times) - min(times)) if times else (0, 0)
    bits = sum(1 << cpu for cpu in cpus)
    bitmap = bits.to_bytes((bits.bit_length() + 7) // 8, "little")
    mask = schema.LACKS_TIME | schema.LACKS_CPU | schema.HAS_COMMENTS
    require((header.flags & mask, header.first, header.span, header.cpus)
            == (flags, first, span, bitmap), "the header does not describe the records")


def check_records(tables: Tables, event_count: int) -> None:
    for name in schema.RECORD_TYPES:
        cpus, events = (set(numbers(tables[name], column)) for column in ("cpu", "event"))
        require(all(cpu <= schema.MAX_CPU or cpu == U32 for cpu in cpus), "a CPU is too high")
        require(all(event < event_count or (event == U32 and name != "samples")
                    for event in events), "an event is not described")
    require(sum(numbers(tables["samples"], "branch_count")) == len(tables["branches"]),
            "samples do not take every branch")


def in_order(tables: Tables) -> list[Line]:
    """The records, each sample followed by its branches."""
    grouped = [index for index, name in enumerate(schema.RECORD_TYPES) for _ in tables[name]]
    order = numbers(tables["order"], "type") or grouped
    require(sorted(order) == grouped, "the order does not take every row")
    rows = {name: iter(rows) for name, rows in tables.items()}
    branch_counts = iter(numbers(tables["samples"], "branch_count"))
    lines: list[Line] = []
    for name in (schema.RECORD_TYPES[index] for index in order):
        lines.append((name, next(rows[name])))
        if name == "samples":
            lines += (("branches", row) for row in islice(rows["branches"], next(branch_counts)))
    return lines


class Segment:
    def __init__(self, number: int) -> None:
        self.number = number
        self.definition_chunks = self.definition_bytes = 0
        self.dictionary: Tables = {name: [] for name in schema.DICTIONARY}
        self.depths = {name: [0] for name in schema.MAX_DEPTH}
        self.records: list[Line] = []

    def add_definitions(self, header: Header, payload: bytes) -> None:
        size = max(header.raw_size, header.size + header.stored_size)
        new_rows = sum(listing.rows for listing in header.directory
                       if known_table(header.kind, listing))
        limit(self.definition_bytes + size, schema.MAX_DEFINITION_BYTES)
        limit(sum(map(len, self.dictionary.values())) + new_rows, schema.MAX_DICTIONARY_ROWS)
        tables = read_tables(header, payload)
        last_ids = {name: len(rows) + len(tables[name]) for name, rows in self.dictionary.items()}
        check_references(tables, last_ids)
        require(last_ids["details"] <= last_ids["frames"], "more details than frames")
        for name, depths in self.depths.items():
            for caller in numbers(tables[name], "caller"):
                depths.append(depths[caller] + 1)
                limit(depths[-1], schema.MAX_DEPTH[name])
        for name, rows in tables.items():
            self.dictionary[name] += rows
        self.definition_chunks += 1
        self.definition_bytes += size

    def add_records(self, header: Header, payload: bytes, event_count: int) -> None:
        tables = read_tables(header, payload)
        check_references(tables, {name: len(rows) for name, rows in self.dictionary.items()})
        check_records(tables, event_count)
        check_extent(header, tables)
        self.records += in_order(tables)

    def lines(self) -> list[Line]:
        return self.records + [(name, row) for name, rows in self.dictionary.items()
                               for row in rows]
