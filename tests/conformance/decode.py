"""Prints a .pkd as canonical JSON. In tests/: python3 -m conformance.decode < FILE"""

import sys
from collections.abc import Iterator

import xxhash

from . import schema
from .canonical import json_text
from .columns import read_tables
from .content import Segment, check_description
from .header import Header, read_header, require
from .schema import Line, Malformed, Refused, Tables

Chunk = tuple[Header, bytes]


def chunks(stream: bytes) -> Iterator[Chunk | None]:
    """Each intact chunk, and None wherever bytes are passed over."""
    at = 0
    while 0 <= at < len(stream):
        search_from = at + 1
        try:
            header = read_header(stream, at)
            search_from = header.payload_at
            payload = stream[header.payload_at:header.payload_at + header.stored_size]
            require(len(payload) == header.stored_size, "the payload is cut short")
            require(xxhash.xxh3_64_intdigest(payload) == header.hash, "the hash fails")
        except Malformed:
            yield None
            at = stream.find(schema.MAGIC, search_from)
        else:
            yield header, payload
            at = header.payload_at + header.stored_size


class Run:
    def __init__(self, header: Header, description: Tables) -> None:
        self.tag, self.sequence = header.run_tag, header.sequence
        self.description = description
        self.segment = Segment(header.segment)
        self.lines: list[Line] = []

    def continues_with(self, header: Header) -> bool:
        return header.run_tag == self.tag and header.sequence > self.sequence

    def add(self, header: Header, payload: bytes) -> None:
        if header.segment != self.segment.number:
            self.end_segment()
            self.segment = Segment(header.segment)
        require(header.kind == schema.RUN or header.definitions == self.segment.definition_chunks,
                "definitions were lost")
        if header.kind == schema.RUN:
            tables = read_tables(header, payload)
            check_description(tables, self.description)
            self.description = tables
        elif header.kind == schema.DEFINITIONS:
            self.segment.add_definitions(header, payload)
        elif header.kind == schema.RECORDS:
            self.segment.add_records(header, payload, len(self.description["events"]))

    def end_segment(self) -> None:
        if lines := self.segment.lines():
            self.lines += [*lines, ("segment_end", {})]

    def finish(self, incomplete: bool) -> list[Line]:
        self.end_segment()
        described = [(name, row) for name, rows in self.description.items() for row in rows]
        return [*self.lines, *described, ("run_end", {"incomplete": int(incomplete)})]


class Reader:
    def __init__(self) -> None:
        self.run: Run | None = None
        self.damaged = False
        self.damaged_since_last_run = False
        self.lines: list[Line] = []

    def note_damage(self, found: object = True) -> None:
        if found:
            self.damaged = self.damaged_since_last_run = True

    def close_run(self, cleanly: bool) -> None:
        if self.run:
            self.note_damage(not cleanly)
            self.lines += self.run.finish(self.damaged_since_last_run)
            self.run, self.damaged_since_last_run = None, False

    def open_run(self, header: Header, payload: bytes) -> None:
        require(header.kind == schema.RUN, "no run is open")
        description = read_tables(header, payload)
        check_description(description, None)
        self.note_damage(header.sequence != 0)
        self.run = Run(header, description)

    def add(self, header: Header, payload: bytes) -> None:
        if not (self.run and self.run.continues_with(header)):
            self.close_run(cleanly=False)
            self.open_run(header, payload)
            return
        self.note_damage(header.sequence != self.run.sequence + 1)
        self.run.sequence = header.sequence
        if header.kind == schema.END:
            self.close_run(cleanly=not header.flags & schema.INCOMPLETE)
        else:
            self.run.add(header, payload)


def read(stream: bytes) -> list[Line]:
    if not stream:
        raise Refused("empty")
    reader = Reader()
    for chunk in chunks(stream):
        try:
            if chunk is None:
                raise Malformed("bytes were passed over")
            reader.add(*chunk)
        except Malformed:
            reader.note_damage()
    reader.close_run(cleanly=False)
    return [*reader.lines, ("damaged" if reader.damaged else "intact", {})]


def decode(stream: bytes) -> tuple[str, str]:
    """The canonical JSON, and the cause if the stream is refused."""
    try:
        return json_text(read(stream)), ""
    except Refused as refusal:
        return json_text([("refused", {})]), str(refusal)


if __name__ == "__main__":
    text, cause = decode(sys.stdin.buffer.read())
    sys.stdout.write(text)
    sys.exit(f"refused: {cause}" if cause else None)
