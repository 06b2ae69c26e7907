"""Writes synthetic trace.dat files. trace-cmd reads those of version 6 too."""

import os
import struct
import zlib
from pathlib import Path

from harness import run

PAGE = 4096
COMMON = ("unsigned short common_type", 2), ("unsigned char common_flags", 1), \
    ("unsigned char common_preempt_count", 1), ("int common_pid", 4)


def trace_cmd(*arguments):
    """Given the right to, it would leave tracefs mounted."""
    apart = [] if os.geteuid() else ["unshare", "-m"]
    return run(*apart, "trace-cmd", *arguments).stdout.decode(errors="replace")


def field_lines(fields, offset):
    for declaration, size in fields:
        signed = int(declaration.split()[0] in ("int", "long", "short"))
        yield f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n"
        offset += size


class TraceDat:
    def __init__(self, order="<", long_size=8):
        self.order, self.long_size = order, long_size
        self.long = "Q" if long_size == 8 else "I"
        self.formats = {"ftrace": []}
        self.symbols, self.strings, self.tasks = {}, {}, {}
        self.pages = {}
        self.options = []

    def pack(self, layout, *values):
        """L in the layout is the kernel's long."""
        return struct.pack(self.order + layout.replace("L", self.long), *values)

    def define(self, name, fields, print_format, system="test"):
        """Returns the event's id. Fields are (declaration, size), with no padding between."""
        number = sum(map(len, self.formats.values())) + 1
        self.formats.setdefault(system, []).append(
            f"name: {name}\nID: {number}\nformat:\n{''.join(field_lines(COMMON, 0))}\n"
            f"{''.join(field_lines(fields, 8))}\nprint fmt: {print_format}\n")
        return number

    def new_page(self, cpu, time_ns, lost=None):
        """`lost` events came before it; 0 for an unknown number."""
        self.pages.setdefault(cpu, []).append(
            {"start": time_ns, "last": time_ns, "lost": lost, "data": b""})

    def header(self, kind, delta):
        return self.pack("I", kind | delta << 5 if self.order == "<" else kind << 27 | delta)

    def event(self, number, body, time_ns, cpu=0, tid=7):
        payload = self.pack("HBBi", number, 0, 0, tid) + body + bytes(-len(body) % 4)
        if cpu not in self.pages or len(self.pages[cpu][-1]["data"] + payload) > PAGE - 48:
            self.new_page(cpu, time_ns)
        page = self.pages[cpu][-1]
        delta, page["last"] = time_ns - page["last"], time_ns
        if delta >> 27:
            page["data"] += self.header(30, delta % 2**27) + self.pack("I", delta >> 27)
            delta = 0
        page["data"] += (self.header(len(payload) // 4, delta) if len(payload) <= 112 else
                         self.header(0, delta) + self.pack("I", len(payload) + 4)) + payload

    def page_bytes(self, page):
        flags = 0 if page["lost"] is None else 3 << 30 if page["lost"] else 1 << 31
        return (self.pack("QL", page["start"], len(page["data"]) | flags) + page["data"] +
                self.pack("L", page["lost"] or 0)).ljust(PAGE, b"\0")

    def sized(self, layout, text):
        return self.pack(layout, len(text.encode())) + text.encode()

    def system(self, name):
        return self.pack("I", len(self.formats[name])) + b"".join(
            self.sized("Q", text) for text in self.formats[name])

    def opening(self, version):
        return b"\x17\x08\x44tracing%d\0" % version + self.pack(
            "BBI", self.order == ">", self.long_size, PAGE)

    def sections(self):
        page_header = "".join(field_lines([
            ("u64 timestamp", 8), ("local_t commit", self.long_size), ("int overwrite", 0),
            ("char data", PAGE - 8 - self.long_size)], 0)).replace("field:", "field: ")
        systems = [name.encode() + b"\0" + self.system(name)
                   for name in self.formats if name != "ftrace"]
        return [
            b"header_page\0%sheader_event\0%s" % (self.sized("Q", page_header),
                                                  self.sized("Q", "#")),
            self.system("ftrace"), self.pack("I", len(systems)) + b"".join(systems),
            self.sized("I", "".join(f"{at:x} t {name}\n" for at, name in self.symbols.items())),
            self.sized("I", "".join(f'{at:#x} : "{text}"\n' for at, text in self.strings.items())),
            self.sized("Q", "".join(f"{tid} {name}\n" for tid, name in self.tasks.items()))]

    def description(self):
        return b"".join([
            self.opening(6), *self.sections(),
            self.pack("I", max(self.pages, default=0) + 1), b"options  \0",
            *(self.pack("HI", kind, len(data)) + data for kind, data in self.options),
            self.pack("H", 0)])

    def as_zlib_instances(self):
        """Version 7, with each CPU in an instance of its own. Debian's trace-cmd lacks zlib."""
        def chunk(data):
            packed = zlib.compress(data)
            return self.pack("II", len(packed), len(data)) + packed

        def section(kind, content, compressed=1):
            return self.pack("HHIQ", kind, compressed, 0, len(content)) + content
        head = self.opening(7) + b"zlib\0" + b"1\0"
        start, body, options = len(head) + 8, b"", b""
        for kind, content in enumerate(self.sections(), 16):
            options += self.pack("HIQ", kind, 8, start + len(body))
            body += section(kind, chunk(content))
        for cpu, pages in self.pages.items():
            chunks = b"".join(chunk(self.page_bytes(page)) for page in pages)
            offset = start + len(body)
            option = (self.pack("Q", offset) + b"instance%d\0local\0" % cpu +
                      self.pack("IIIQQ", PAGE, 1, cpu, offset + 16, len(chunks)))
            options += self.pack("HI", 3, len(option)) + option
            body += section(3, self.pack("I", len(pages)) + chunks)
        return (head + self.pack("Q", start + len(body)) + body +
                section(0, options + self.pack("HIQ", 0, 8, 0), compressed=0))

    def buffer(self, offset, cpus):
        """The table of a version 6 buffer that lies at `offset`, and the pages of those CPUs."""
        streams = [b"".join(map(self.page_bytes, self.pages.get(cpu, []))) if cpu in cpus else b""
                   for cpu in range(max(self.pages) + 1)]
        table = b"flyrecord\0"
        at = start = -(-(offset + len(table) + 16 * len(streams)) // PAGE) * PAGE
        for data in streams:
            table += self.pack("QQ", at, len(data))
            at += len(data)
        return table.ljust(start - offset, b"\0") + b"".join(streams)

    def write(self, path, instance_cpus=()):
        """Version 6. The events of `instance_cpus` go in an instance, the rest at the top level."""
        top_cpus = self.pages.keys() - instance_cpus
        if instance_cpus:
            self.options.append((3, bytes(8) + b"second\0"))
            size = len(self.description())
            size += len(self.buffer(size, top_cpus))
            self.options[-1] = 3, self.pack("Q", size) + b"second\0"
        data = self.description()
        data += self.buffer(len(data), top_cpus)
        if instance_cpus:
            data += self.buffer(len(data), instance_cpus)
        Path(path).write_bytes(data)
        return Path(path)


class Graph(TraceDat):
    """A function_graph trace. Times are in microseconds."""

    def __init__(self, entry="funcgraph_entry"):
        super().__init__()
        call = [("unsigned long func", 8), ("int depth", 4)]
        self.entry = self.define(entry, call, '"%ps", REC->func', "ftrace")
        self.exit = self.define("funcgraph_exit", call + [
            ("unsigned int overrun", 4), ("unsigned long long calltime", 8),
            ("unsigned long long rettime", 8)], '"%ps", REC->func', "ftrace")
        self.addresses = {}
        self.symbols[0xffffffff81100000] = "_etext"

    def address(self, function):
        at = self.addresses.setdefault(function, 0xffffffff81000000 + 64 * len(self.addresses))
        self.symbols[at] = function
        return at

    def enter(self, time_us, depth, function, **where):
        self.event(self.entry, self.pack("Qi", self.address(function), depth), time_us * 1000,
                   **where)

    def leave(self, time_us, depth, function, took_us, **where):
        """Its own times are on another clock than the record's, as the kernel's are."""
        body = self.pack("QiIQQ", self.address(function), depth, 0, 5, 5 + took_us * 1000)
        self.event(self.exit, body, time_us * 1000, **where)

    def leaf(self, time_us, depth, function, took_us, **where):
        self.enter(time_us, depth, function, **where)
        self.leave(time_us + took_us, depth, function, took_us, **where)
