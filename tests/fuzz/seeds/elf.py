"""Stopped programs for the unwinder, and the files of JIT compilers."""

import struct
import tempfile
from pathlib import Path

from harness import run

STACK = 0x7000_0000
JIT_CODE = 0x100000
# Where rsp and rip lie among the registers that the unwinder asks of x86-64.
STACK_POINTER, PROGRAM_COUNTER = 7, 8


def stopped(program, addresses):
    """In the first function. Every other word of the stack returns to one of them."""
    registers = [STACK + 16] * 64
    registers[STACK_POINTER], registers[PROGRAM_COUNTER] = STACK, addresses[0]
    stack = [word for index in range(64)
             for word in (STACK + 16 * index + 32, addresses[(index + 1) % len(addresses)])]
    return struct.pack("<192Q", *registers, *stack) + program


def stopped_programs():
    for flags in ["-g", "-fno-omit-frame-pointer"], ["-s", "-Wl,--no-eh-frame-hdr"]:
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder) / "callers.so"
            run("gcc", "-O1", "-shared", "-nostdlib", "-fPIC", *flags,
                "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16",
                Path(__file__).with_name("callers.c"), "-o", library)
            symbols = run("nm", "-D", "-S", "--defined-only", library).stdout.splitlines()
            middles = [int(start, 16) + int(size, 16) // 2
                       for start, size, *_ in map(bytes.split, symbols)] + [JIT_CODE]
            for first in range(len(middles)):
                yield stopped(library.read_bytes(), middles[first:] + middles[:first])


def jitdump(order):
    def record(kind, body):
        return struct.pack(order + "IIQ", kind, 16 + len(body), 5 + kind) + body

    return (struct.pack(order + "6I2Q", 0x4a695444, 1, 40, 62, 0, 7, 1, 0)
            + record(0, struct.pack(order + "II4Q", 7, 7, 0x1000, 0x1000, 4, 1) + b"f\0code")
            + record(1, struct.pack(order + "II5Q", 7, 7, 0x2000, 0x1000, 0x2000, 4, 1))
            + record(3, b""))


def jit_files():
    return [jitdump("<"), jitdump(">"), b"40 80 JS:*f a.js:1\r\n0x80 0x2000 g\n40 10 h"]
