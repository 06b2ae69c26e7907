"""Stopped programs for the unwinder, files that hold others, and the files of JIT compilers."""

import io
import lzma
import platform
import struct
import tempfile
import zipfile
from pathlib import Path

from harness import run

HERE = Path(__file__).parent
STACK = 0x7000_0000
JIT_CODE = 0x100000
REGISTERS, STOPS = 33, 31
STACK_POINTERS = 7, 31  # among the registers that the unwinder asks of x86-64, and of arm64
MACHINE_AT, ARM64 = 18, 183  # in an ELF header

COMPILED = [
    ["-g"], ["-gdwarf-4", "-gz"], ["-fno-omit-frame-pointer", "-Wl,-z,ibtplt"],
    ["-g", "-fno-asynchronous-unwind-tables"], ["-Wl,--no-eh-frame-hdr"],
    ["-fno-asynchronous-unwind-tables"], ["-m32", "-g"], ["-g", "-xc++"],
    ["-gdwarf-2"], ["-g", "-gdwarf64"], ["-g", "-c"],
]


def stopped(program, addresses):
    """A walk starts at each address. Every other word of the stack returns to one of them."""
    registers = [STACK + 16] * REGISTERS
    for index in STACK_POINTERS:
        registers[index] = STACK
    stops = [addresses[index % len(addresses)] for index in range(STOPS)]
    stack = [word for index in range(64)
             for word in (STACK + 16 * index + 32, addresses[(index + 1) % len(addresses)])]
    return struct.pack("<192Q", *registers, *stops, *stack) + program


def places_to_stop(library):
    """The middle of each function, the labels called stop*, the stubs, and code in no file."""
    places = []
    for line in run("nm", "-S", "--synthetic", "--defined-only", library).stdout.splitlines():
        start, *size, kind, name = line.split()
        if name.endswith(b"@plt"):
            places += [int(start, 16), int(start, 16) + 11]
        elif name.startswith(b"stop") or kind in (b"T", b"t"):
            places.append(int(start, 16) + (int(size[0], 16) // 2 if size else 0))
    return places + [JIT_CODE]


def forms(library):
    """The file whole, stripped, and stripped with its symbols kept compressed as Fedora does."""
    yield library.read_bytes()
    symbols = library.with_name("symbols")
    run("objcopy", "--only-keep-debug", library, symbols)
    symbols.write_bytes(lzma.compress(symbols.read_bytes(), preset=0))
    run("strip", library)
    yield library.read_bytes()
    run("objcopy", "--add-section", f".gnu_debugdata={symbols}", library)
    yield library.read_bytes()


def stopped_in(source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "seed.so"
        run("gcc", "-O1", "-shared", "-nostdlib", "-fPIC", *flags,
            "-Wl,-z,noseparate-code,-z,norelro,-z,noexecstack,-z,max-page-size=16",
            HERE / source, "-o", library)
        places = places_to_stop(library)
        for program in map(bytearray, forms(library)):
            if source == "arm64.s":
                struct.pack_into("<H", program, MACHINE_AT, ARM64)
            yield stopped(program, places)


def stopped_programs():
    if platform.machine() != "x86_64":
        return list(stopped_in("callers.c", "-g"))
    builds = [("x86_64.s", "-Wl,-e,_start"), ("arm64.s", "-Wl,-e,_start"), ("go.s",),
              *(("callers.c", *flags) for flags in COMPILED)]
    return [seed for build in builds for seed in stopped_in(*build)]


def bundles():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, size in (("first", 8), ("lib/libx.so", 400)):
            writer.writestr(zipfile.ZipInfo(name), bytes(size))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run("gcc", "-O1", "-fPIC", "-gdwarf-4", "-gsplit-dwarf", "-c", HERE / "callers.c", "-o",
            folder / "seed.o")
        run("gcc", "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16",
            folder / "seed.o", "-o", folder / "seed.so")
        run("dwp", folder / "seed.dwo", "-o", folder / "seed.dwp")
        return [archive.getvalue(), (folder / "seed.so").read_bytes().ljust(8192, b"\0")
                + (folder / "seed.dwp").read_bytes()]


def jitdump(order):
    def record(kind, body):
        return struct.pack(order + "IIQ", kind, 16 + len(body), 5 + kind) + body

    return (struct.pack(order + "6I2Q", 0x4a695444, 1, 40, 62, 0, 7, 1, 0)
            + record(2, struct.pack(order + "3Q2I", 0x1000, 2, 0x1040, 3, 0) + b"a.js\0"
                     + struct.pack(order + "Q2I", 0x1042, 4, 0) + b"\xff\0")
            + record(4, struct.pack(order + "3Q", 24, 8, 0) + bytes(range(1, 25)))
            + record(0, struct.pack(order + "II4Q", 7, 7, 0x1000, 0x1000, 4, 1) + b"f\0code")
            + record(1, struct.pack(order + "II5Q", 7, 7, 0x2000, 0x1000, 0x2000, 4, 1))
            + record(3, b""))


def jit_files():
    return [jitdump("<"), jitdump(">"), b"40 80 JS:*f a.js:1\r\n0x80 0x2000 g\n40 10 h"]
