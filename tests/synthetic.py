"""Writes synthetic recordings with known contents, through the real writer.

    recording = Recording()                       # one run, with the event cpu-clock
    recording.sample(["leaf", "main"], period=1000, tid=7, comm="worker")
    recording.sample([Frame("f", dso="/lib/libx.so", file="x.c", line=3,
                            inlined=(("helper", "x.h", 9),))])
    recording.run(host="other")                   # ends that run and begins another
    recording.write("run.pkd")
"""

import zlib
from pathlib import Path
from typing import NamedTuple

from harness import run, tool

NO_TIME = 2**64 - 1
NO_CPU = NO_EVENT = 2**32 - 1
TRACKING, DUMMY, NO_KERNEL, NO_USER, STACKS, ALL_BRANCHES = (1 << bit for bit in range(6))
LACKS_TIME, LACKS_CPU, LACKS_PID, LACKS_TID, LACKS_COMM = (1 << bit for bit in range(5))
RUNNABLE, CONTINUED = 64, 1024
SIDEBAND_TYPES = {"mmap": 1, "comm": 2, "fork": 3, "exit": 4, "switch": 5}
LOSS_KINDS = {"records": 1, "samples": 2, "trace": 3, "throttle": 4, "undecoded": 5}


class Frame(NamedTuple):
    """A place in a function. `file` and `line` are the outermost position, in `symbol` itself."""

    symbol: str = ""                # "" for code without a name
    dso: str = "/bin/app"
    offset: int = 0                 # from the function's start
    file: str = ""
    line: int = 0
    inlined: tuple = ()             # (function, file, line), innermost first
    block: tuple = ()               # (first offset, last offset, first line, last line)
    start: int = None               # the function's file offset; by default one of its own
    size: int = 0x100
    build_id: str = ""
    kind: int = 1                   # enum pk_object_kind
    naming: int = 1                 # enum pk_naming
    bias: int = 0                   # address minus file offset, in the sample's process
    linkage: str = ""
    language: int = 0               # enum pk_language


TRUNCATED = Frame("[truncated]", dso="[truncated]", start=0, size=0, kind=6)
UNSAMPLED = TRUNCATED._replace(symbol="[unsampled]", dso="[unsampled]")


def word(value):
    if isinstance(value, str):
        value = value.encode(errors="surrogateescape")
    return "x" + value.hex() if isinstance(value, bytes) else str(value % 2**64)


class Recording:
    def __init__(self, late_details=False, **first_run):
        """With `late_details` each flush carries the details of the flush before it."""
        self.lines = []
        self.late_details = late_details
        self.open = False
        self.run(**first_run)

    def emit(self, command, *values):
        self.lines.append(" ".join([command, *map(word, values)]))

    def run(self, events=("cpu-clock",), host="host", start_ns=10**9, wall_ns=0, lacks=0,
            run_id=None, facts=()):
        """An event is a name, or the arguments of event() as a dict. Facts are (key, value)."""
        self.end_run()
        self.open = True
        self.time_ns = start_ns
        self.events = []
        self.forget()
        self.emit("run", *(run_id or (0, 0)), host, "mono", start_ns, wall_ns, lacks)
        for event in events:
            self.event(**(event if isinstance(event, dict) else {"name": event}))
        for key, value in facts:
            self.emit("facts", key, value)

    def event(self, name, unit=None, flags=STACKS | ALL_BRANCHES, frequency_hz=1000, period=0):
        clock = name in ("cpu-clock", "task-clock", "off-cpu")
        unit = unit or ("ns" if clock else "cycles" if name == "cycles" else "events")
        self.events.append(name)
        self.emit("events", name, unit, int(clock), 0, period, frequency_hz, 0, 0, flags)

    def forget(self):
        self.ids = {}
        self.details, self.due_details = [], []

    def intern(self, table, *row):
        if not any(row):
            return 0
        rows = self.ids.setdefault(table, {})
        if row not in rows:
            rows[row] = len(rows) + 1
            self.emit(table, *row)
        return rows[row]

    def string(self, text):
        return self.intern("strings", text.encode(errors="surrogateescape")
                           if isinstance(text, str) else text)

    def location(self, function, file, line, caller=0):
        return self.intern("locations", self.string(function), self.string(file), line, caller)

    def detail(self, frame):
        location = self.location("", frame.file, frame.line)
        for link in reversed(frame.inlined):
            location = self.location(*link, location)
        if not frame.block:
            return location, 0
        first, last, *lines = frame.block
        ends = [self.location("", frame.file, line) for line in lines]
        return location, self.intern("blocks", first, last - first, *ends)

    def frame(self, frame, space, returns=False):
        frame = frame if isinstance(frame, Frame) else Frame(frame)
        name = self.string(frame.symbol)
        dso = self.intern("objects", self.string(frame.dso), self.string(frame.build_id),
                          frame.kind, frame.naming, 0, 62 if frame.kind == 1 else 0, 0, 0)
        if frame.bias:
            self.intern("placements", space, dso, frame.bias)
        start = frame.start
        if start is None:
            start = zlib.crc32(word(frame.symbol).encode()) << 12 if name else 0
        symbol = self.intern("symbols", dso, name, self.string(frame.linkage), start,
                             frame.size if name else 0)
        known = len(self.ids.get("frames", ()))
        number = self.intern("frames", symbol, frame.offset, int(returns) | frame.language << 8)
        if number > known:
            self.details.append(self.detail(frame))
            if not self.late_details:
                self.emit("details", *self.details.pop())
        return number

    def thread(self, pid, tid, comm):
        return self.intern("threads", pid, pid if tid is None else tid, self.string(comm), pid)

    def tick(self, time_ns):
        """A record comes a millisecond after the last one unless told otherwise."""
        self.time_ns = self.time_ns + 10**6 if time_ns is None else time_ns
        return self.time_ns

    def index(self, event, default):
        return default if event is None else self.events.index(event)

    def sample(self, stack, period=10**6, time_ns=None, cpu=0, pid=100, tid=None, comm="app",
               event=None, branches=(), truncated=False, address=0, weight=0, payload=b"",
               flags=0):
        """`stack` is leaf first: names or Frames, or one of them. Frames that differ only in
        their lines are one frame, so give them different offsets. `branches` are newest first:
        (from, to, cycles) or (from, to, cycles, flags)."""
        frames = list(stack) if isinstance(stack, list) else [stack]
        number = self.intern("stacks", self.frame(TRUNCATED, pid), 0) if truncated else 0
        for depth in reversed(range(len(frames))):
            number = self.intern("stacks", self.frame(frames[depth], pid, depth > 0), number)
        jumps = []
        for source, target, cycles, *outcome in branches:
            jump = self.intern("jumps", self.frame(source, pid), self.frame(target, pid))
            jumps += [jump, cycles, *(outcome or [0])]
        self.emit("samples", cpu, self.thread(pid, tid, comm), self.index(event, 0),
                  2 * truncated | flags, number, len(branches), self.tick(time_ns), period,
                  address, weight, 0, payload, *jumps)

    def unsampled(self, period, **where):
        """CPU time that no sample stands for. `where` is as for sample()."""
        self.sample(UNSAMPLED, period, flags=1 << 11, **where)

    def sideband(self, kind, time_ns=None, cpu=0, pid=100, tid=None, comm="app", flags=0, path="",
                 address=0, length=0, file_offset=0, other=(0, 0)):
        self.emit("sideband", cpu, self.thread(pid, tid, comm), self.tick(time_ns), NO_EVENT,
                  SIDEBAND_TYPES[kind], flags, address, length, file_offset, self.string(path),
                  0, 5 if path else 0, 2 if path else 0, *other)

    def trace(self, text, time_ns=None, cpu=0, pid=100, tid=None, comm="app", event=None):
        self.emit("traces", cpu, self.thread(pid, tid, comm), self.tick(time_ns),
                  self.index(event, NO_EVENT), 0, text)

    def comment(self, text):
        self.emit("traces", NO_CPU, 0, NO_TIME, NO_EVENT, 8, text)

    def loss(self, count, kind="records", time_ns=None, since_ns=None, cpu=0, what=""):
        since_ns = self.time_ns if since_ns is None else since_ns
        self.emit("losses", cpu, LOSS_KINDS[kind], self.tick(time_ns), NO_EVENT, since_ns, count,
                  what)

    def settle(self):
        for detail in self.due_details:
            self.emit("details", *detail)
        self.due_details, self.details = self.details, []

    def flush(self):
        """Ends the chunk."""
        self.settle()
        self.emit("flush")

    def end_segment(self):
        self.flush()
        self.settle()
        self.emit("end_segment")
        self.forget()

    def end_run(self, damage=""):
        if self.open:
            self.end_segment()
            self.emit("end_run", damage)
        self.open = False

    def bytes(self):
        self.end_run()
        return run(tool("synthesize"), stdin="\n".join(self.lines + [""]).encode()).stdout

    def write(self, path):
        Path(path).write_bytes(self.bytes())
        return Path(path)
