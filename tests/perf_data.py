"""Writes synthetic perf.data with known contents, in any of its dialects.

    data = PerfData()                              # one event, cpu-clock
    data.comm(10, "app", time=1)
    data.mmap(10, 0x1000, 0x1000, "/bin/app", time=2)
    data.sample(0x1010, time=3, pid=10)
    data.write("perf.data")                        # or data.as_pipe()
"""

import struct
from pathlib import Path
from typing import NamedTuple

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER,
 STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER) = (1 << bit for bit in range(17))
USUAL = IP | TID | TIME | CPU | PERIOD
KERNEL, USER, GUEST_KERNEL = 1, 2, 4
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
FORMAT_ID, FORMAT_GROUP, FORMAT_LOST = 4, 8, 16
BRANCH_ANY, BRANCH_CALL_STACK = 1 << 3, 1 << 11
EXCLUDE_KERNEL, MMAP, FREQ, SAMPLE_ID_ALL, DEFER_CALLCHAIN = 5, 8, 10, 18, 38
HOSTNAME, KERNEL_RELEASE, ARCH = 3, 4, 6


class Event(NamedTuple):
    type: int = 1
    config: int = 0
    period: int = 1000
    sample_type: int = USUAL
    read_format: int = 0
    flags: tuple = (MMAP, SAMPLE_ID_ALL)    # bit numbers
    branch_type: int = 0
    max_stack: int = 0
    ids: tuple = ()
    user_registers: int = 0


class PerfData:
    def __init__(self, *events, big_endian=False, attr_size=128):
        self.events = events or (Event(),)
        self.big_endian = big_endian
        self.attr_size = attr_size
        self.records = []
        self.features = {}
        self.text_feature(HOSTNAME, "elsewhere")

    def pack(self, layout, *values):
        return struct.pack((">" if self.big_endian else "<") + layout, *values)

    def bit_fields(self, *fields):
        """A word of (first bit, width, value) fields, as a C compiler lays them out."""
        return self.pack("Q", sum(value << (64 - first - width if self.big_endian else first)
                                  for first, width, value in fields))

    def text_feature(self, number, value):
        self.features[number] = self.pack("I", len(padded(value))) + padded(value)

    def build_id(self, path, identity):
        """Listed as before perf 5.11: padded to 20 bytes, with no size."""
        body = self.pack("i", -1) + identity.ljust(24, b"\0") + padded(path)
        self.features[2] = self.features.get(2, b"") + self.framed(0, body, USER)

    def framed(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def record(self, kind, body=b"", misc=0):
        self.records.append(self.framed(kind, body, misc))

    def fields(self, event, parts):
        return b"".join(part for bit, part in parts if self.events[event].sample_type & bit)

    def event_id(self, event):
        return self.pack("Q", (self.events[event].ids or (0,))[0])

    def stamped(self, kind, body, *, misc=0, time=0, pid=0, tid=None, cpu=0, event=0):
        stamp = self.fields(event, [
            (TID, self.pack("ii", pid, pid if tid is None else tid)), (TIME, self.pack("Q", time)),
            (ID, self.event_id(event)), (CPU, self.pack("II", cpu, 0)),
            (IDENTIFIER, self.event_id(event))])
        self.record(kind, body + stamp * (SAMPLE_ID_ALL in self.events[event].flags), misc)

    def comm(self, pid, name, *, tid=None, execs=False, **stamp):
        self.stamped(3, self.pack("ii", pid, tid or pid) + padded(name), misc=execs << 13, pid=pid,
                     tid=tid, **stamp)

    def mmap(self, pid, address, length, path, *, offset=0, misc=USER, **stamp):
        self.stamped(1, self.pack("iiQQQ", pid, pid, address, length, offset) + padded(path),
                     misc=misc, pid=pid, **stamp)

    def mmap2(self, pid, address, length, path, *, protection=(5, 2), **stamp):
        """Before Linux 3.16 it had no `protection`, which is the pair of prot and flags."""
        body = self.pack(f"iiQQQ24x{len(protection)}I", pid, pid, address, length, 0, *protection)
        self.stamped(10, body + padded(path), misc=USER, pid=pid, **stamp)

    def fork(self, pid, parent, *, tid=None, time):
        self.stamped(7, self.pack("iiiiQ", pid, parent, tid or pid, parent, time), time=time,
                     pid=parent)

    def exit(self, pid, *, tid=None, time):
        self.stamped(4, self.pack("iiiiQ", pid, 1, tid or pid, 1, time), time=time, pid=pid)

    def lost(self, count, **stamp):
        self.stamped(2, self.pack("QQ", 0, count), **stamp)

    def name_event(self, event, name):
        """As a pipe does."""
        self.record(78, self.pack("Q", 2) + self.event_id(event) + padded(name))

    def end_round(self):
        self.record(68)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def sample(self, ip, *, time=0, pid=10, tid=None, cpu=0, period=1000, mode=USER, event=0,
               chain=(), branches=(), counters=(), registers=(), stack=b"", raw=b""):
        """Branches are (from, to, cycles, mispredicted); counters are (value, id)."""
        entries = b"".join(self.words([source, target]) + self.bit_fields(
            (0, 1, missed), (1, 1, not missed), (4, 16, cycles))
            for source, target, cycles, missed in branches)
        self.record(9, self.fields(event, [
            (IDENTIFIER, self.event_id(event)), (IP, self.pack("Q", ip)),
            (TID, self.pack("ii", pid, pid if tid is None else tid)), (TIME, self.pack("Q", time)),
            (ID, self.event_id(event)), (CPU, self.pack("II", cpu, 0)),
            (PERIOD, self.pack("Q", period)),
            (READ, self.words([len(counters), *(word for pair in counters for word in pair)])),
            (CALLCHAIN, self.words([len(chain), *chain])),
            (RAW, self.pack("I", len(raw) + 4) + raw + bytes(4)),
            (BRANCH_STACK, self.pack("Q", len(branches)) + entries),
            (REGS_USER, self.words([2, *registers] if registers else [0])),
            (STACK_USER, self.words([len(stack)]) + stack + self.words([len(stack)] * bool(stack)))
        ]), mode)

    def attr(self, event):
        whole = (self.pack("IIQQQQ", event.type, self.attr_size, event.config, event.period,
                           event.sample_type, event.read_format)
                 + self.bit_fields(*((bit, 1, 1) for bit in event.flags))
                 + self.pack("24xQQ20xH", event.branch_type, event.user_registers, event.max_stack))
        return whole.ljust(self.attr_size, b"\0")[:self.attr_size]

    def magic(self):
        return self.pack("Q", int.from_bytes(b"PERFILE2", "little"))

    def pipe_header(self):
        attrs = [self.framed(64, self.attr(event) + self.words(event.ids)) for event in self.events]
        features = [self.framed(80, self.pack("Q", number) + content)
                    for number, content in self.features.items()]
        return b"".join([self.magic(), self.pack("Q", 16), *attrs, *features])

    def as_pipe(self):
        return self.pipe_header() + b"".join(self.records)

    def as_file(self, magic=None, finished=True):
        ids, attrs = b"", b""
        for event in self.events:
            attrs += self.attr(event) + self.pack("QQ", 104 + len(ids), 8 * len(event.ids))
            ids += self.words(event.ids)
        data = b"".join(self.records)
        data_at = 104 + len(ids) + len(attrs)
        table, sections = b"", b""
        for _, content in sorted(self.features.items()):
            at = data_at + len(data) + 16 * len(self.features) + len(sections)
            table += self.pack("QQ", at, len(content))
            sections += content
        header = (magic or self.magic()) + self.words([
            104, self.attr_size + 16, 104 + len(ids), len(attrs), data_at, len(data) * finished, 0,
            0, *(sum(1 << number % 64 for number in self.features if number // 64 == word)
                 for word in range(4))])
        return header + ids + attrs + data + (table + sections) * finished

    def write(self, path="perf.data", **options):
        Path(path).write_bytes(self.as_file(**options))
        return path


def padded(value):
    raw = value.encode(errors="surrogateescape")
    return raw + b"\0" * (8 - len(raw) % 8)


def split_records(data):
    """The type and the bytes of each record in a run of them."""
    at = 0
    while at < len(data):
        kind, _, size = struct.unpack_from("<IHH", data, at)
        yield kind, data[at:at + size]
        at += size
