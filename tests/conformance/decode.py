"""Prints a .pkd as canonical JSON. In tests/: python3 -m conformance.decode < FILE"""

import sys
from collections.abc import Iterator

import xxhash

from . import schema
from .canonical import json_line
from .columns import read_tables
from .content import Line, Segment, check_description
from .header import Header, read_header, require
from .schema import Malformed, Refused, Tables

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
        self.complete = header.sequence == 0
        self.description = description
        self.segment = Segment(header.segment)
        self.lines: list[Line] = []

    def continues_with(self, header: Header) -> bool:
        return header.run_tag == self.tag and header.sequence > self.sequence

    def add(self, header: Header, payload: bytes) -> None:
        self.complete &= header.sequence == self.sequence + 1
        self.sequence = header.sequence
        if header.kind == schema.END:
            return
        if header.segment != self.segment.number:
            self.end_segment()
            self.segment = Segment(header.segment)
        require(header.definitions == self.segment.definition_chunks, "definitions were lost")
        tables = read_tables(header, payload)
        if header.kind == schema.RUN:
            check_description(header, tables, self.description)
            self.description = tables
        elif header.kind == schema.DEFINITIONS:
            self.segment.add_definitions(header, tables)
        elif header.kind == schema.RECORDS:
            self.segment.add_records(header, tables, len(self.description["events"]))

    def end_segment(self) -> None:
        if lines := self.segment.lines():
            self.lines += [*lines, ("segment_end", {})]

    def finish(self) -> list[Line]:
        self.end_segment()
        described = [(name, row) for name, rows in self.description.items() for row in rows]
        return [*self.lines, *described, ("run_end", {"incomplete": int(not self.complete)})]


class Reader:
    def __init__(self) -> None:
        self.run: Run | None = None
        self.damaged = False
        self.lines: list[Line] = []

    def note_damage(self) -> None:
        self.damaged = True
        if self.run:
            self.run.complete = False

    def close_run(self, cleanly: bool) -> None:
        if self.run:
            if not (cleanly and self.run.complete):
                self.note_damage()
            self.lines += self.run.finish()
            self.run = None

    def add(self, header: Header, payload: bytes) -> None:
        if self.run and self.run.continues_with(header):
            self.run.add(header, payload)
            if header.kind == schema.END:
                self.close_run(cleanly=not header.flags & schema.INCOMPLETE)
            return
        self.close_run(cleanly=False)
        require(header.kind == schema.RUN and not header.definitions, "no run is open")
        description = read_tables(header, payload)
        check_description(header, description, None)
        self.run = Run(header, description)


def read(stream: bytes) -> list[Line]:
    if not stream:
        raise Refused("foreign")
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


def decode(stream: bytes) -> str:
    try:
        return "".join(json_line(name, row) for name, row in read(stream))
    except Refused as refusal:
        return json_line("refused", {"cause": str(refusal).encode()})


if __name__ == "__main__":
    sys.stdout.write(decode(sys.stdin.buffer.read()))
