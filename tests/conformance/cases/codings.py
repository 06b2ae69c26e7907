"""How columns are stored. The rows state the values, and the stored numbers are worked by hand."""

from collections.abc import Iterator
from dataclasses import replace

from ..build import Stored, Vector, coded, definitions, frame, raw_column, records, table, table_of
from ..schema import BACK, BY_CPU, BY_THREAD, BYTES, DELTA, FRESH, PALETTE, PLAIN, U32, U64
from .parts import holding, losing, losing_segment, samples

# What zstd 1.5 makes of the bytes 1, 2, 3 repeated eight times, with a size and a checksum.
COMPRESSED = bytes.fromhex("28b52ffd24184d00001801020301007e6e08fcd4002b")
SKIPPABLE = bytes.fromhex("502a4d18 01000000 ff")


def periods(name: str, values: list[int], stored: Stored) -> Vector:
    return holding(name, records(samples(period=values).storing(period=stored)))


def integers() -> Iterator[Vector]:
    yield periods("PLAIN of width 0", [9, 9], coded(PLAIN, [0, 0], base=9))
    yield periods("PLAIN in planes", [0x0103, 0x0305], raw_column(PLAIN, b"\2\4\1\3", base=1))
    yield periods("PLAIN wider than it need be", [1, 2], coded(PLAIN, [1, 2], width=5))
    yield periods("PLAIN of width 8 wraps", [1, U64], coded(PLAIN, [U64, U64 - 2], base=2))
    yield periods("DELTA", [100, 103, 101, 100], coded(DELTA, [0, 6, 3, 1], base=100))
    yield periods("DELTA of width 0 ignores step", [4, 4], coded(DELTA, [0, 0], base=4, step=1))
    yield periods("DELTA wraps", [U64, 2**63 - 1], coded(DELTA, [1, U64]))
    yield periods("FRESH", [5, 0, 6, 5, 9], coded(FRESH, [0, 32, 0, 37, 2], base=5))
    yield periods("FRESH goes on from the highest value", [36, 100, 7, 101],
                  coded(FRESH, [31, 132, 39, 0], base=5))
    yield periods("FRESH stays where it would wrap", [U64, U64, 0], coded(FRESH, [0, 0, 1], U64))
    yield periods("FRESH of width 0", [5, 6, 7], coded(FRESH, [0, 0, 0], base=5))
    yield periods("BACK", [0, 10, 9, 0, 13], coded(BACK, [0, 1, 3, 0, 1], base=10))
    yield periods("BACK of width 0", [0, 0], coded(BACK, [0, 0], base=10))
    yield holding("a u32 is coded in 64 bits", records(
        samples(flags=[1]).storing(flags=coded(PLAIN, [2], base=U64))))


def lanes() -> Iterator[Vector]:
    yield holding("BY_CPU", records(
        samples(cpu=[0, 1, 0, 1, 0], time_ns=[1001, 1005, 1100, 1107, 1200])
        .storing(time_ns=coded(BY_CPU, [2, 8, 1, 4, 0], base=1000, step=100))))
    yield holding("BY_CPU takes the lane modulo 1024", records(
        table_of("sideband", cpu=[1023, 1, U32, 1025], type=[4] * 4, time_ns=[5, 6, 15, 16])
        .storing(time_ns=coded(BY_CPU, [0, 2, 0, 0], base=5, step=10))))
    again = records(samples(period=[5, 15]).storing(period=coded(BY_CPU, [0, 0], 5, step=10)))
    yield holding("lanes start anew in each chunk, and without their column", again, again)
    yield holding("BY_THREAD", definitions(table_of("threads", tid=[1, 2])), records(
        table_of("traces", thread=[1, 2, 2, 1], time_ns=[10, 11, 14, 14])
        .storing(thread=coded(FRESH, [0, 0, 34, 33], base=1),
                 time_ns=coded(BY_THREAD, [0, 2, 0, 2], base=10, step=3))))
    yield holding("BY_CPU picks the lanes of BY_THREAD",
                  definitions(table_of("threads", tid=[1, 2])), records(
                      samples(cpu=[0, 1, 0], thread=[1, 2, 1], period=[7, 9, 7])
                      .storing(thread=coded(BY_CPU, [2, 2, 0]),
                               period=coded(BY_THREAD, [14, 4, 0]))))
    one = samples(period=[5])
    yield losing("BY_CPU on cpu", records(one.storing(cpu=coded(BY_CPU, [0]))))
    yield losing("BY_THREAD on thread", records(one.storing(thread=coded(BY_THREAD, [0]))))
    yield losing("BY_CPU in losses",
                 records(table("losses", {"kind": 1}).storing(count=coded(BY_CPU, [0]))))
    yield losing_segment("BY_CPU in definitions",
                         definitions(table("frames", {}).storing(offset=coded(BY_CPU, [0]))))


def with_palette(coding: int, size: int, indexes: list[int], planes: bytes, width: int = 1,
                 base: int = 0, step: int = 0) -> Stored:
    return raw_column(PALETTE + coding, bytes([width, size, *indexes]) + planes, base, step)


def palettes() -> Iterator[Vector]:
    yield periods("a palette", [0x0603, 0x0704, 0x0502, 0x0603, 0x0805],
                  with_palette(PLAIN, 2, [1, 255, 0, 1, 255], bytes(range(1, 9)), width=2, base=1))
    yield periods("an empty palette", [4, 5], with_palette(PLAIN, 0, [255, 255], b"\4\5"))
    yield periods("a full palette", [254, 255],
                  with_palette(PLAIN, 255, [254, 255], bytes(range(256))))
    for name, coding, values in [
            ("DELTA", DELTA, [11, 11, 12]), ("FRESH", FRESH, [12, 13, 16]),
            ("BACK", BACK, [8, 0, 10]), ("BY_CPU", BY_CPU, [11, 16, 22]),
            ("BY_THREAD", BY_THREAD, [11, 16, 22])]:
        yield periods(f"{name} with a palette", values,
                      with_palette(coding, 1, [0, 255, 0], b"\2\0", base=10, step=5))
    one = samples(period=[1])
    for name, stored in {
        "a palette without its indexes": with_palette(PLAIN, 1, [], b""),
        "a palette of width 0": with_palette(PLAIN, 1, [0], b"", width=0),
        "a palette of width 9": with_palette(PLAIN, 1, [0], bytes(9), width=9),
        "a list that is not whole": with_palette(PLAIN, 1, [0], bytes(3), width=2),
        "an index past the palette": with_palette(PLAIN, 1, [1], b"\1"),
        "a list shorter than its palette": with_palette(PLAIN, 2, [0], b"\1"),
        "a list too short for its escapes": with_palette(PLAIN, 1, [255], b"\1"),
        "a list with a value to spare": with_palette(PLAIN, 1, [0], b"\1\2"),
    }.items():
        yield losing(name, records(one.storing(period=stored)))
    yield losing("a palette on bytes",
                 records(one.storing(payload=with_palette(PLAIN, 1, [0], b"\0"))))


def byte_strings() -> Iterator[Vector]:
    yield holding("BYTES", records(samples(payload=[b"", b'\0"\\\n\x7f\x80\xff', b"x" * 128])))
    yield holding("text ends at a NUL", records(
        table("losses", {"kind": 5, "what": b"a"}).storing(what=raw_column(BYTES, b"\3a\0b"))))
    one = samples(payload=[b"a"])
    for name, length in ("a padded varint", b"\x81\0"), (
            "a varint drops bits past 64", b"\x81" + b"\x80" * 8 + b"\x7e"):
        yield holding(name, records(one.storing(payload=raw_column(BYTES, length + b"a"))))
    for name, raw in {"a varint of eleven bytes": b"\x81" + b"\x80" * 9 + b"\0a",
                      "BYTES without a length": b"", "BYTES cut short": b"\2a",
                      "BYTES with more after its last row": b"\1a\0"}.items():
        yield losing(name, records(one.storing(payload=raw_column(BYTES, raw))))
    yield losing("BYTES on integers", records(one.storing(period=raw_column(BYTES, b"\0"))))
    yield losing("PLAIN on bytes", records(one.storing(payload=raw_column(PLAIN, b"\0"))))


def frames() -> Iterator[Vector]:
    yield periods("a compressed block", [1, 2, 3] * 8, Stored(PLAIN, 24, COMPRESSED))
    yield periods("several frames in a column", [1, 2],
                  Stored(PLAIN, 2, frame(b"\1") + frame(b"") + SKIPPABLE + frame(b"\2")))
    yield periods("a frame of nothing", [3], Stored(PLAIN, 0, frame(b""), base=3))
    good = raw_column(PLAIN, b"\1\2")
    bad = {
        "a width that is not whole": raw_column(PLAIN, b"\1\2\3"),
        "a width of 9": coded(PLAIN, [1, 2], width=9),
        "a column shorter than raw_size": replace(good, raw_size=4),
        "a column longer than raw_size": replace(good, raw_size=0),
        "a column with no frame": replace(good, data=b""),
        "a column that is not zstd": replace(good, data=b"not zstd at all"),
        "a frame cut short": replace(good, data=good.data[:-1]),
        "a stray byte after a frame": replace(good, data=good.data + b"\0"),
        "zstd's checksum fails": Stored(PLAIN, 24, COMPRESSED[:-4] + bytes(4)),
    }
    for name, stored in bad.items():
        rows = 24 if stored.raw_size == 24 else 2
        yield losing(name, records(samples(period=[1] * rows).storing(period=stored)))


def vectors() -> Iterator[Vector]:
    for group in (integers, lanes, palettes, byte_strings, frames):
        yield from group()
