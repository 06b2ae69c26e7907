"""The memory of a CPython with one thread in one function, for fuzz_python.c."""

import struct

BASE = 0x10000
ANCHOR, INTERPRETER, THREAD, FRAME, CODE, TEXT, LINES, ROOT, END = range(0x100, 0xa00, 0x100)
CODE_TYPE, STRING_TYPE, BYTES_TYPE = 1, 2, 3
TABLES = {9: b"\x00\x01\x04\x01", 10: b"\x04\x01\x02\x80\x08\xff"}
LOCATIONS = b"\x80\x00\xd9\x04\x08\xe8\x43\x01\xf8\xf1\x02\x00\x01\x01"


def image(minor, loops_back):
    memory = bytearray(END)

    def put(at, *words):
        struct.pack_into(f"<{len(words)}Q", memory, at, *words)

    def point(at, *targets):
        put(at, *(BASE + target for target in targets))

    table = TABLES.get(minor, LOCATIONS)
    put(TEXT + 8, STRING_TYPE, 4, 0, 0x64)
    memory[TEXT + 40:TEXT + 52] = b"name" * 3
    put(LINES + 8, BYTES_TYPE, len(table))
    memory[LINES + 32:LINES + 32 + len(table)] = table
    put(CODE + 8, CODE_TYPE, 16)
    point(32 if minor < 11 else 40, INTERPRETER)
    point(INTERPRETER + {9: 8, 10: 8, 11: 16}.get(minor, 72), THREAD)
    if minor < 11:
        point(THREAD + 24, FRAME)
        point(FRAME + 32, CODE)
        point(CODE + 104, TEXT, TEXT, LINES)
    else:
        point(FRAME + 32 * (minor == 11), CODE)
        point(FRAME + 56, CODE + 210)
        point(CODE + 112, TEXT, TEXT, TEXT, LINES)
    if minor == 11:
        point(THREAD + 56, ANCHOR)
        point(ANCHOR + 8, FRAME, ROOT)
    elif minor > 11:
        point(THREAD + 56, ROOT, ROOT, FRAME)
        point(ROOT, FRAME)
        point(FRAME + 8, ANCHOR)
        memory[ANCHOR + 70] = memory[ANCHOR + 74] = 3
    if loops_back:
        point(THREAD + 8, THREAD)
        point(FRAME + {9: 24, 10: 24, 11: 48}.get(minor, 8), FRAME)
    return bytes([minor, 1, 1, 3, 2, 1, 1, 1]) + memory


def images():
    return [image(minor, loops_back) for minor in range(9, 16) for loops_back in (False, True)]
