"""The constants, tables and limits of spec/format.md."""

from dataclasses import dataclass

MAGIC = (0x184D2A5B).to_bytes(4, "little")
RUN, DEFINITIONS, RECORDS, END = 1, 2, 3, 4
REQUIRED, LACKS_TIME, LACKS_CPU, HAS_COMMENTS, INCOMPLETE = 1, 2, 4, 8, 16
PLAIN, DELTA, FRESH, BACK, BY_CPU, BY_THREAD, BYTES = range(7)
PALETTE = 8  # Added to a coding of integers
CODINGS = {*range(BYTES + 1), *range(PALETTE, PALETTE + BYTES)}
COMMENT = 8
U32, U64 = 2**32 - 1, 2**64 - 1

MAX_HEADER_BYTES = 64 << 10
MAX_PAYLOAD_BYTES = 64 << 20
MAX_VALUE_BYTES = 16 << 20
MAX_DEFINITION_BYTES = 512 << 20
MAX_TABLE_ROWS = 1 << 20
MAX_DICTIONARY_ROWS = 1 << 24
MAX_DESCRIPTION_ROWS = 65536
MAX_CPU = 65535
MAX_DEPTH = {"stacks": 65536, "locations": 1024}

Value = int | bytes
Row = dict[str, Value]
Tables = dict[str, list[Row]]
Line = tuple[str, Row]


class Malformed(Exception):
    """The bytes break a rule, and count as damage."""


class Refused(Exception):
    """Reading must stop. The argument is the cause: empty, version or limit."""


@dataclass(frozen=True)
class Column:
    name: str
    type: str = "u32"
    low: int = 0
    high: int = U32
    target: str = ""  # The table whose ids it holds

    @property
    def holds_bytes(self) -> bool:
        return self.type in ("bytes", "text")


@dataclass(frozen=True)
class Table:
    name: str
    kind: int
    columns: tuple[Column, ...]


def column(notation: str) -> Column:
    """Reads `name`, `name:type`, `name:low-high` or `name>table`."""
    if ">" in notation:
        name, target = notation.split(">")
        return Column(name, target=target)
    name, _, kind = notation.partition(":")
    if "-" in kind:
        low, high = kind.split("-")
        return Column(name, low=int(low), high=int(high))
    return Column(name, kind or "u32", high=U64 if kind == "u64" else U32)


def table(name: str, kind: int, columns: str) -> Table:
    return Table(name, kind, tuple(column(notation) for notation in columns.split()))


TABLES = dict(enumerate([
    table("run", RUN, "id0:u64 id1:u64 host:text clock:text start_ns:u64 wall_ns:u64 lacks"),
    table("events", RUN, "name:text unit:text type:u64 config:u64 period:u64 frequency_hz:u64 "
          "sample_type:u64 branch_filter:u64 flags"),
    table("facts", RUN, "key:text value:text"),
    table("strings", DEFINITIONS, "bytes:bytes"),
    table("objects", DEFINITIONS, "path>strings build_id>strings kind:0-6 naming:0-2 "
          "problem>strings machine link_bias:u64 instance:u64"),
    table("symbols", DEFINITIONS, "object>objects name>strings linkage>strings offset:u64 size"),
    table("frames", DEFINITIONS, "symbol>symbols offset:u64 flags"),
    table("stacks", DEFINITIONS, "frame>frames caller>stacks"),
    table("jumps", DEFINITIONS, "from>frames to>frames"),
    table("threads", DEFINITIONS, "pid:i32 tid:i32 comm>strings space"),
    table("placements", DEFINITIONS, "space object>objects bias:u64"),
    table("locations", DEFINITIONS, "function>strings file>strings line caller>locations"),
    table("blocks", DEFINITIONS, "start_offset length start_location>locations "
          "end_location>locations"),
    table("details", DEFINITIONS, "location>locations block>blocks"),
    table("code", DEFINITIONS, "symbol>symbols offset bytes>strings location>locations"),
    table("attachments", DEFINITIONS, "kind:u64 key:u64 name>strings data>strings"),
    table("samples", RECORDS, "cpu thread>threads time_ns:u64 event period:u64 flags stack>stacks "
          "branch_count:0-4096 data_address:u64 weight:u64 data_source:u64 payload:bytes"),
    table("sideband", RECORDS, "cpu thread>threads time_ns:u64 event type:1-5 flags address:u64 "
          "length:u64 file_offset:u64 path>strings build_id>strings protection map_flags "
          "other_pid:i32 other_tid:i32"),
    table("traces", RECORDS, "cpu thread>threads time_ns:u64 event flags payload:bytes"),
    table("losses", RECORDS, "cpu kind:1-5 time_ns:u64 event since_ns:u64 count:u64 what:text"),
    table("branches", RECORDS, "jump>jumps cycles flags"),
    table("order", RECORDS, "type:0-3"),
], start=1))
NUMBERS = {table.name: number for number, table in TABLES.items()}
DICTIONARY = [table.name for table in TABLES.values() if table.kind == DEFINITIONS]
RECORD_TYPES = ["samples", "sideband", "traces", "losses"]
