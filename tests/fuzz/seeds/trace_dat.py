"""trace.dat in both versions, with made-up events that use every sort of field and directive."""

import struct
import zlib

from conformance import build, schema

PAGE_BYTES = 512
KERNEL = 0x81000000
KALLSYMS = b"81000000 T read_file\n81000100 t read_page\t[fs]\n81000200 T end\n"
PRINTK = b'0x81000300 : "%s %d %lx %*s %ps\\n"\n'
TASKS = b"7 app\n8 a b\n"
LATENCY = b"# tracer: irqsoff\n  app-7  1d..2  5us : f <-g\n"
CODES = {"char": "B", "u16": "H", "int": "i", "u32": "I", "u64": "Q"}

# Name: fields with their values, and the print format. Arrays of bytes and tails are bytes.
EVENTS = {
    "function": ([("long ip", KERNEL), ("long parent_ip", KERNEL + 0x110)],
                 '" %ps <-- %ps", (void *)REC->ip, (void *)REC->parent_ip'),
    "funcgraph_entry": ([("long func", KERNEL), ("int depth", 0)], '"%ps", REC->func'),
    "funcgraph_exit": ([("long func", KERNEL), ("int depth", 0), ("u64 calltime", 5),
                        ("u64 rettime", 900)], '"%ps", REC->func'),
    "print": ([("long ip", KERNEL), ("char buf[]", b"B|7|draw\n\0")], '"%s", REC->buf'),
    "bputs": ([("long ip", KERNEL), ("long str", KERNEL + 0x300)], '"%s", REC->str'),
    "bprint": ([("long ip", KERNEL), ("long fmt", KERNEL + 0x300),
                ("u32 buf[]", b"abc\0\1\0\0\0" + bytes(range(32)))], '"%s", REC->fmt'),
    "kernel_stack": ([("int size", 2), ("long caller[2]", bytes(range(16)))], '"%ps", REC->size'),
    "user_stack": ([("int tgid", 7), ("long caller[2]", bytes(range(16)))], '"%d", REC->tgid'),
    "sched_switch": (
        [("char prev_comm[8]", b"app\0\0\0\0\0"), ("int prev_pid", 7), ("long prev_state", 1),
         ("char next_comm[8]", b"sh\0\0\0\0\0\0"), ("int next_pid", 9)],
        '"prev_comm=%s prev_state=%s ==> next_pid=%d", REC->prev_comm, REC->prev_state & 3 ? '
        '__print_flags(REC->prev_state, "|", { 1, "S" }, { (1 << 1), "D" }) : "R", REC->next_pid'),
    "numbers": (
        [("int a", -5), ("u16 b", 3), ("u64 c", 2**63)],
        '"%-4d %+.3hhd %#llx %*u %c%% %o %s", REC->a / REC->b, (u8)~REC->a % 7, REC->c >> REC->b, '
        '4, !REC->a || REC->b <= sizeof(int) * 2, \'x\' ^ 1, __builtin_bswap16((REC)->b) - 010, '
        '__print_symbolic(__builtin_expect(REC->b, 0), { TIMER_SOFTIRQ, "t" }, { 3UL, "u" "v" })'),
    "arrays": (
        [("char raw[16]", bytes(range(16))), ("__data_loc char[] name", 4 << 16 | 8),
         ("__rel_loc long[] mask", 8 << 16), ("char rest[]", b"\2\0" + bytes(range(30)))],
        '"%s %s %s %s %d %pI4 %pI6c %pM %pU %pISpc %*phD %*pbl %pS %.*s", __get_str(name), '
        '__get_rel_bitmask(mask), __print_hex(REC->raw, __get_dynamic_array_len(name)), '
        '__print_array(__get_dynamic_array(name), 2, 2), REC->raw[1], REC->raw, REC->raw, '
        'REC->raw, REC->raw, REC->rest, 3, REC->raw, 9, REC->raw, REC->raw[2], 2, REC->raw'),
    "pointers": (
        [("long text", KERNEL + 0x300), ("__data_loc u8[] peer", 28 << 16 | 24),
         ("u8 six[32 + 2]", b"\0" * 4 + b"\12\0" * 15)],
        '"%s %pISpc %pi6 %pI4h %pUL %pmR %ph %-8s|%08X %p %s %s\\n", REC->text, '
        '__get_sockaddr(peer), REC->six, REC->six, REC->six, REC->six, REC->six, REC->text ?: "-", '
        '(unsigned long long)REC->text >= 1 && REC->six[4] != 2, (void *)vmemmap_base + 1, '
        '__print_dynamic_array(peer, 4), __print_hex_str(REC->six, 3)'),
    "unprintable": (
        [("u64 wide", 2**40), ("int small", -1), ("struct pair both[2]", bytes(8)),
         ("const char __attribute__((user)) * path", 1), ("char word[4]", b"word")],
        '"%u", jiffies_to_msecs(REC->small)'),
}


class Machine:
    def __init__(self, order="<", long_bytes=8):
        self.order, self.long_bytes = order, long_bytes
        self.codes = CODES | {"long": "Q" if long_bytes == 8 else "I"}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def sized(self, code, data):
        return self.pack(code, len(data)) + data

    def event(self, name):
        """Its format file and a payload."""
        number = list(EVENTS).index(name) + 1
        fields, printing = EVENTS[name]
        text, payload = f"name: {name}\nID: {number}\nformat:\n", b""
        for field, value in [("u16 common_type", number), ("char common_flags", 1),
                             ("char common_preempt_count", 2), ("int common_pid", 7), *fields]:
            data = value if isinstance(value, bytes) else self.pack(
                self.codes.get(field.split()[0], "I"), value)
            size = 0 if field.endswith("[]") else len(data)
            text += (f"\tfield:{field};\toffset:{len(payload)};\tsize:{size};"
                     f"\tsigned:{int(field.startswith('int'))};\n")
            payload += data
        return f"{text}\nprint fmt: {printing}\n".encode(), payload + bytes(-len(payload) % 4)

    def entry(self, kind, delta=1000):
        return self.pack("I", kind | delta << 5 if self.order == "<" else kind << 27 | delta)

    def page(self, names):
        """With both forms of time, padding, both forms of length, and a count of lost events."""
        data = self.entry(30) + self.pack("I", 1) + self.entry(29) + self.pack("I", 4)
        data += self.entry(31) + self.pack("I", 9)
        for index, name in enumerate(names):
            payload = self.event(name)[1]
            data += (self.entry(0) + self.pack("I", len(payload) + 4) if index % 2
                     else self.entry(len(payload) // 4)) + payload
        word = self.codes["long"]
        return (self.pack("Q" + word, 10**9, len(data) | 3 << 30) + data
                + self.pack(word, 3)).ljust(PAGE_BYTES, b"\0")

    def start(self, version):
        return (b"\x17\x08Dtracing" + version + b"\0"
                + self.pack("?BI", self.order == ">", self.long_bytes, PAGE_BYTES))

    def sections(self, names):
        def formats(own):
            texts = [self.sized("Q", self.event(name)[0]) for name in names
                     if own == (list(EVENTS).index(name) < list(EVENTS).index("sched_switch"))]
            return self.pack("I", len(texts)) + b"".join(texts)

        commit = b"\tfield: local_t commit;\toffset:8;\tsize:%d;\tsigned:1;\n" % self.long_bytes
        return [b"header_page\0" + self.sized("Q", commit) + b"header_event\0" + bytes(8),
                formats(True), self.pack("I", 1) + b"sched\0" + formats(False),
                self.sized("I", KALLSYMS), self.sized("I", PRINTK), self.sized("Q", TASKS)]

    def option(self, number, data):
        return self.pack("H", number) + self.sized("I", data)

    def options(self):
        return b"".join(self.option(*each) for each in [
            (1, b"0x10\0"), (2, b"dropped events: 2\0"), (4, b"local [mono]\0"),
            (5, b"Linux there 6.1.0 x86_64\0"), (14, self.pack("IIQ", 2, 1, 0))])

    def version_6(self, names, text=None, pages=1):
        """Its two CPUs share their pages, and its instance shares its table."""
        head = (self.start(b"6") + b"".join(self.sections(names)) + self.pack("I", 2)
                + b"options  \0" + self.options())
        if text:
            return head + bytes(2) + b"latency  \0" + text
        head += self.option(3, self.pack("Q", len(head) + 16)) + bytes(2)
        place = self.pack("QQ", len(head) + 42, pages * PAGE_BYTES)
        return head + b"flyrecord\0" + place * 2 + self.page(names) * pages

    def version_7(self, names, method=b"none", compress=None, text=None):
        def block(data):
            return self.pack("II", len(compress(data)), len(data)) + compress(data)

        def section(number, data, flags=int(bool(compress))):
            return self.pack("HHI", number, flags, 0) + self.sized("Q", data)

        head = self.start(b"7") + method + b"\0" + b"1\0"
        body, options = b"", self.options()
        for number, data in enumerate(self.sections(names), 16):
            options += self.option(number, self.pack("Q", len(head) + 8 + len(body)))
            body += section(number, block(data) if compress else data)
        at = len(head) + 8 + len(body)
        pages = text or self.page(names)
        pages = self.pack("I", 1) + block(pages) if compress else pages
        body += section(3, pages)
        options += self.option(22 if text else 3, self.pack("Q", at) + b"\0mono\0"
                               + self.pack("IIIQQ", PAGE_BYTES, 1, 0, at + 16, len(pages)))
        return (head + self.pack("Q", len(head) + 8 + len(body)) + body
                + section(0, options + self.option(0, bytes(8)), 0))


def files():
    usual, calls = Machine(), ["funcgraph_entry", "function", "funcgraph_exit"]
    return [*(usual.version_6([name]) for name in EVENTS), usual.version_6(calls, pages=2),
            Machine(">", 4).version_6(["numbers", "bprint"]), usual.version_7(calls),
            usual.version_7(["print"], b"zstd", build.frame),
            usual.version_7(["print"], b"zlib", lambda data: zlib.compress(data, 0)),
            usual.version_6([], LATENCY), usual.version_7([], text=LATENCY)]


def as_pkd():
    """Raw events with the attachments that print them."""
    names = ["funcgraph_entry", "funcgraph_exit", "sched_switch"]
    formats, payloads = zip(*map(Machine().event, names))
    return b"".join(map(bytes, build.run([
        build.chunk(schema.RUN, build.table("run", {"id0": 7}), build.table_of(
            "events", name=[b"ftrace:funcgraph_entry", b"ftrace:funcgraph_exit",
                            b"sched:sched_switch"])),
        build.definitions(
            build.table_of("strings", bytes=[b"ftrace", b"sched", b"main", *formats]),
            build.table("threads", {"pid": 7, "tid": 7, "comm": 3}),
            build.table_of("attachments", kind=[1, 2, 2, 2, 3], key=[8, 2, 3, 9, KERNEL],
                           name=[0, 1, 1, 2, 3], data=[0, 4, 5, 6, 0])),
        build.records(build.table_of("traces", thread=[1] * 3, time_ns=[1, 2, 3], event=[0, 1, 2],
                                     flags=[4] * 3, payload=payloads))])))
