"""A small made-up JVM, for fuzz_hotspot.c. A stub is called by A.inner, which is inlined in the
compiled A.outer, which the interpreted A.main calls."""

import re
import struct
from collections import Counter
from pathlib import Path

BASE, STACK = 0x10000, 0x800000
SEGMENT, SEGMENTS = 256, 8
LAYOUT = Path(__file__).parents[3] / "readers/runtimes/hotspot/layout.c"
VERSIONS = {"V11": 1, "V17": 2, "V21": 4, "V25": 8, "TO_21": 7, "ALL": 15}
FAMILIES = {"CompiledMethod": "CodeBlob", "nmethod": "CodeBlob", "InstanceKlass": "Klass",
            "GenericGrowableArray": "GrowableArray<int>", "GrowableArrayBase": "GrowableArray<int>"}
FIXED = {"heap_segment_map": 16, "heap_segment_shift": 32, "block_size": 16, "pc_desc_size": 16,
         "const_method_size": 48, "pool_size": 32, "flag_size": 16}
FRAMES = ["copy", "A.inner:21", "A.outer:310", "A.main:31"]


class Jvm:
    """Each field that the reader asks for gets a word of its own."""

    def __init__(self, version):
        self.version, self.memory, self.layout = version, bytearray(24), {}
        fields, types, counts = [], [], Counter()
        rows = re.findall(r'ROW\((\w+), ([^,]+), "(.+?)", (?:"(.+?)"|NULL)\)', LAYOUT.read_text())
        for member, versions, kind, field in rows:
            if not eval(versions, dict(VERSIONS)) & VERSIONS[f"V{version}"]:
                continue
            if not field:
                self.layout[member] = FIXED[member]
                types += [self.text(kind), 0, 0, 0, FIXED[member]]
                continue
            is_static = member.endswith("_at")
            family = FAMILIES.get(kind, kind)
            place = self.words(0) if is_static else FIXED.get(member, 8 * counts[family])
            counts[family] += not is_static
            self.layout[member] = place
            fields += [self.text(kind), self.text(field), 0, is_static, place, place]
        self.put(BASE, self.words(*fields, *[0] * 6), self.words(*types, *[0] * 5))
        self.set(0, version_at=version)

    def add(self, data):
        self.memory += data + bytes(-len(data) % 8)
        return BASE + len(self.memory) - len(data) - -len(data) % 8

    def text(self, text):
        data = text.encode() + b"\0"
        return BASE + self.memory.index(data) if data in self.memory else self.add(data)

    def words(self, *words):
        return self.add(struct.pack(f"<{len(words)}Q", *words))

    def write(self, address, data):
        self.memory[address - BASE:address - BASE + len(data)] = data

    def put(self, address, *words):
        self.write(address, struct.pack(f"<{len(words)}Q", *words))

    def set(self, address, **members):
        for member, value in members.items():
            if member in self.layout:
                self.put(address + self.layout[member], value)
        return address

    def new(self, size, **members):
        return self.set(self.add(bytes(size)), **members)

    def symbol(self, text):
        return self.new(16, symbol_length=len(text),
                        symbol_body=int.from_bytes(text.encode(), "little"))

    def numbers(self, *values):
        """Each is below 12,000."""
        least = self.version >= 20
        low = 192 - least
        return b"".join(bytes([value + least] if value < low else
                              [low + least + (value - low) % 64, (value - low) // 64 + least])
                        for value in values)

    def method(self, name, line):
        """Eight bytecodes, of which the last four are on the next line."""
        holder = self.new(16, class_name=self.symbol("A"), class_source_index=2)
        symbols = self.symbol(name), self.symbol("A.java")
        pool = self.new(32, pool_holder=holder, pool_cache=7, pool_length=3, pool_source_index=2)
        self.words(0, *symbols)
        constant = self.new(56, constants=pool, code_size=8, name_index=1, const_method_flags=1,
                            const_method_words=8)
        self.add(b"\xff" + self.numbers(0, 2 * line) + bytes([4 << 3 | 1, 0]))
        return self.new(8, const_method=constant), constant + 48

    def blob(self, block, name, code, frame_words=0):
        """Takes two segments. Returns its header and its code."""
        begin, code_begin = block + 16, block + 240
        self.set(block, block_used=1)
        self.write(code_begin, code)
        self.set(begin, blob_size=496, blob_name=self.text(name), blob_frame_words=frame_words,
                 code_begin=code_begin, code_end=code_begin + len(code), code_offset=224,
                 data_offset=224 + len(code), verified_entry=code_begin, stubs=496,
                 blob_frame_complete=5)
        return begin, code_begin


def compiled(jvm, block, stub):
    """Returns its code, and the address that the stub returns to."""
    call = b"\x49\xba" + struct.pack("<Q", stub) + b"\x41\xff\xd2"
    begin, code = jvm.blob(block, "nmethod", bytes.fromhex("554883ec10") + call
                           + bytes.fromhex("4883c4105dc3"), 4)
    (outer, _), (inner, _) = jvm.method("outer", 310), jvm.method("inner", 20)
    metadata, scopes, pcs = begin + 320, begin + 336, begin + 352
    jvm.put(metadata, outer, inner)
    jvm.write(scopes, b"\1" + jvm.numbers(0, 1, 1, 1, 2, 6))
    jvm.put(pcs, 18, 4)
    jvm.set(begin, method=outer, compile_id=1, metadata=320, scopes_data_begin=scopes,
            scopes_pcs=352, dependencies=368)
    if jvm.version == 25:
        jvm.write(pcs + 16, jvm.memory[scopes - BASE:pcs - BASE])
        jvm.set(begin, mutable_data=metadata, mutable_size=16, immutable_data=pcs, scopes_pcs=0,
                scopes_data=16, immutable_size=32)
    return code, code + 18


def image(version, stop):
    jvm = Jvm(version)
    low = jvm.add(bytes(SEGMENT * SEGMENTS))
    high = low + SEGMENT * SEGMENTS
    heap = jvm.words(low, high, jvm.add(b"\0\1\0\1\0\1\xff\xff"), 0, 8)
    flag = jvm.new(16, flag_name=jvm.text("DebugNonSafepoints"), flag_address=jvm.words(1))
    counters = jvm.new(16, counters_first=16, counters_count=1)
    jvm.new(32, counter_size=64, counter_name=32, counter_data=24)
    jvm.add(b"java.cls.unloadedClasses\0")
    jvm.set(0, heaps_at=jvm.new(16, array_length=1, array_data=jvm.words(heap)), low_bound_at=low,
            high_bound_at=high, flags_at=flag, flag_count_at=1, counters_at=counters)

    _, stub = jvm.blob(low, "StubRoutines", bytes.fromhex("55488bec90c9c3"))
    jvm.put(BASE + 16, jvm.words(0, 0, jvm.text("copy"), stub, stub + 7))
    code, return_address = compiled(jvm, low + 2 * SEGMENT, stub)
    _, codelet = jvm.blob(low + 4 * SEGMENT, "Interpreter", bytes(16) + bytes.fromhex(
        "5055488bec4155909090c9415d488be341ffe5"))
    jvm.set(codelet, codelet_size=35, codelet_description=jvm.text("method entry point"))
    jvm.set(0, interpreter_at=jvm.new(16, queue_buffer=codelet, queue_end=35))
    main, bytecodes = jvm.method("main", 30)

    fp = STACK + 120
    stack = [0, return_address, 0, 0, fp, codelet + 24, 0, bytecodes + 5, 0, 7, 0, 0, main]
    pc = {"stub": stub + 4, "prologue": code + 1, "entry": codelet + 16, "exit": codelet + 27}[stop]
    registers = [0, main, 0, 0, 0, 0, STACK, STACK, pc, *[0] * 8]
    return struct.pack("<17Q64Q", *registers, *stack, *[0] * (64 - len(stack))) + jvm.memory


def images():
    return [image(version, stop) for version in (11, 17, 21, 25)
            for stop in ("stub", "prologue", "entry", "exit")]
