"""Every kind of chunk, table and column, and the rules on their values."""

from collections.abc import Iterator
from dataclasses import replace

from .. import schema
from ..build import (Chunk, Table, Vector, chunk, content, damaged, definitions, intact, records,
                     run, table, table_of)
from ..schema import U32, U64
from .parts import (DESCRIPTION, EVENT, IDENTITY, holding, losing, losing_segment, sample, samples,
                    string, whole)

STRINGS = [b"/bin/app", b"0123abcd", b"main", b"app.c", b"app", b"helper()", b"_Z6helperv",
           b"gone", b"\x55\x74\x00\xc3", b"sched",
           b"name: tick\nID: 5\nformat:\n\tfield:int n;\toffset:8;\tsize:4;\tsigned:1;\n\n"
           b'print fmt: "n=%d", REC->n\n']

FULL_DESCRIPTION = chunk(
    schema.RUN,
    table("run", {"id0": 2**63 + 7, "id1": U64, "host": b"host", "clock": b"mono",
                  "start_ns": 1000, "wall_ns": 1_700_000_000 * 10**9}),
    table_of("events", name=[b"cpu-clock", b"sched:tick"], unit=[b"ns", b"events"], type=[1, 2],
             config=[0, 5], period=[0, 1], frequency_hz=[1000, 0], sample_type=[0x9a7, 0x587],
             branch_filter=[8, 0], flags=[49, 0]),
    table_of("facts", key=[b"source", b"warning", b"warning"], value=[b"hand", b"one", b"two"]))

FULL_DICTIONARY = definitions(
    table_of("strings", bytes=STRINGS),
    table_of("objects", path=[1, 5], build_id=[2, 0], kind=[1, 6], naming=[2, 0], problem=[0, 8],
             machine=[62, 0], link_bias=[0x400000, 0], instance=[0, 2**40]),
    table_of("symbols", object=[1, 1], name=[3, 6], linkage=[0, 7], offset=[0x1000, 2**33],
             size=[4, 64]),
    table_of("frames", symbol=[1, 2, 1], offset=[3, 16, 1], flags=[1, 0, 0]),
    table_of("stacks", frame=[1, 2, 3], caller=[0, 1, 0]),
    table_of("jumps", **{"from": [3, 2], "to": [2, 3]}),
    table_of("threads", pid=[10, -1], tid=[11, -1], comm=[5, 0], space=[1, 0]),
    table("placements", {"space": 1, "object": 1, "bias": 0x5500_0000_0000}),
    table_of("locations", function=[0, 6], file=[4, 4], line=[12, 3], caller=[0, 1]),
    table("blocks", {"start_offset": 1, "length": 2, "start_location": 1, "end_location": 2}),
    table_of("details", location=[1, 0, 2], block=[0, 0, 1]),
    table("code", {"symbol": 1, "offset": 1, "bytes": 9, "location": 1}),
    table_of("attachments", kind=[1, 2, 3, 4], key=[8, 5, 2**63, 2**63 + 64], name=[0, 10, 3, 0],
             data=[0, 11, 0, 8]))


def full_records() -> Chunk:
    raw_event = b"\5\0\0\0\x0b\0\0\0\xff\xff\xff\xff"
    taken = samples(cpu=[0, 9], thread=[1, 2], time_ns=[1100, 1400], event=[0, 1], period=[100, 1],
                    flags=[0, 2], stack=[3, 2], branch_count=[2, 1], data_address=[U64, 0],
                    weight=[2**40, 0], data_source=[5, 0], payload=[b"", raw_event])
    sideband = table_of(
        "sideband", cpu=[0, 1], thread=[1, 1], time_ns=[1000, 1500], event=[0, U32], type=[1, 5],
        flags=[0, 288], address=[0x5500_0000_0000, 0], length=[2**34, 0], file_offset=[4096, 0],
        path=[1, 0], build_id=[2, 0], protection=[5, 0], map_flags=[2, 0], other_pid=[0, -1],
        other_tid=[0, 12])
    traces = table_of("traces", cpu=[U32, 1], thread=[0, 1], time_ns=[U64, 1200], event=[U32, 1],
                      flags=[8, 4], payload=[b"# tracer: nop\n", raw_event])
    losses = table("losses", {"cpu": 1, "kind": 5, "time_ns": 1300, "event": 1, "since_ns": 1250,
                              "count": 2**32, "what": b"aux"})
    branches = table_of("branches", jump=[1, 2, 1], cycles=[7, 65536, 0], flags=[1, 2, 0x1c])
    order = table_of("order", type=[2, 1, 0, 2, 3, 0, 1])
    return replace(records(taken, sideband, traces, losses, branches, order), lines=[
        traces.lines[0], sideband.lines[0], taken.lines[0], *branches.lines[:2], traces.lines[1],
        losses.lines[0], taken.lines[1], branches.lines[2], sideband.lines[1]])


def valid() -> Iterator[Vector]:
    yield whole("the smallest run", [chunk(schema.RUN, IDENTITY)])
    yield whole("every table and column", [FULL_DESCRIPTION, FULL_DICTIONARY, full_records()])
    yield whole("a run that lacks fields", [
        chunk(schema.RUN, table("run", {"id0": 7, "lacks": 31}), EVENT),
        records(samples(cpu=[U32], time_ns=[U64]))])
    yield holding("chunks without tables", definitions(), records())
    yield holding("definitions without records", string(b"a"))
    yield holding("ids count across chunks", string(b"a"), sample(1), string(b"b"),
                  definitions(table("threads", {"comm": 2})), records(samples(thread=[1])))
    yield holding("details after their records",
                  definitions(table_of("frames", offset=[1, 2]), table("stacks", {"frame": 1})),
                  records(samples(stack=[1])),
                  definitions(table("locations", {"line": 3}), table("details", {"location": 1})))
    yield holding("records follow one another without an order", records(
        samples(time_ns=[1]), table_of("sideband", type=[2, 3, 4]), table("traces", {"time_ns": 3}),
        table_of("losses", kind=[1, 2, 3, 4])))
    yield holding("a late record", records(samples(time_ns=[9, 0], flags=[0, 1])))
    yield whole("a later description replaces the first", [
        chunk(schema.RUN, IDENTITY, table("facts", {"key": b"old"})), DESCRIPTION, sample(1)])
    yield whole("each segment has its own ids", *(
        [DESCRIPTION, string(name), definitions(table("threads", {"comm": 1}))]
        for name in (b"a", b"b")))
    one = [DESCRIPTION, sample(1)]
    yield intact("a run twice", run(one) + run(one), content(one) + content(one))


def dangling_references() -> Iterator[Vector]:
    """One vector for each column of ids. No table has a row 2."""
    for each in schema.TABLES.values():
        least = {column.name: column.low for column in each.columns if column.low}
        for column in (column for column in each.columns if column.target):
            name = f"{each.name}.{column.name} is not defined"
            bad = table(each.name, {**least, column.name: 2})
            if each.name == "details":
                yield losing_segment(name, definitions(table("frames", {}), bad))
            elif each.name == "branches":
                yield losing(name, records(samples(branch_count=[1]), bad))
            elif each.kind == schema.RECORDS:
                yield losing(name, records(bad))
            else:
                yield losing_segment(name, definitions(bad))


def bad_definitions() -> Iterator[Vector]:
    bad: dict[str, Table] = {
        "a stack is its own caller": table_of("stacks", caller=[1]),
        "two stacks call each other": table_of("stacks", caller=[2, 1]),
        "a location is its own caller": table_of("locations", caller=[1]),
        "an inline chain loops": table_of("locations", caller=[0, 3, 2]),
        "more details than frames": table("details", {}),
        "objects.kind is 7": table("objects", {"kind": 7}),
        "objects.naming is 3": table("objects", {"naming": 3}),
        "an i32 has 33 bits": table("threads", {"pid": 2**32}),
    }
    for name, each in bad.items():
        yield losing_segment(name, definitions(each))
    yield losing_segment("malformed definitions are lost whole", definitions(
        table("strings", {"bytes": b"b"}), table("stacks", {"caller": 1})), string(b"a"))


def bad_records() -> Iterator[Vector]:
    one = samples(period=[5])
    bad: dict[str, list[Table]] = {
        "a u32 has 33 bits": [samples(flags=[2**32])],
        "an event is not described": [samples(event=[1])],
        "a sample has no event": [samples(event=[U32])],
        "a trace's event is not described": [table("traces", {"event": 1})],
        "sideband.type is left out": [table("sideband", {})],
        "sideband.type is 6": [table("sideband", {"type": 6})],
        "losses.kind is left out": [table("losses", {})],
        "losses.kind is 6": [table("losses", {"kind": 6})],
        "a branch belongs to no sample": [one, table("branches", {})],
        "a sample's branch is missing": [samples(branch_count=[2]), table("branches", {})],
        "order.type is 4": [one, table("order", {"type": 4})],
        "the order leaves a row": [samples(period=[5, 6]), table("order", {})],
        "the order takes a missing row": [one, table("order", {"type": 2})],
    }
    for name, tables in bad.items():
        yield losing(name, records(*tables))
    yield losing("an id is defined after its use", records(samples(thread=[1])))
    first = [DESCRIPTION, definitions(table("threads", {"pid": 1}))]
    yield damaged("an id of the segment before",
                  run(first, [DESCRIPTION, records(samples(thread=[1]))]),
                  content(first, incomplete=True))


def bad_extents() -> Iterator[Vector]:
    good = records(samples(cpu=[0, 1], time_ns=[10, 12]))
    yield losing("first is wrong", replace(good, first=10, span=3))
    yield losing("span is wrong", replace(good, span=3))
    yield losing("cpus is wrong", replace(good, cpus=b"\1"))
    yield losing("cpus ends in a zero", replace(good, cpus=b"\3\0"))
    for name, flag in ("LACKS_TIME", 2), ("LACKS_CPU", 4), ("HAS_COMMENTS", 8):
        yield losing(f"{name} is wrong", replace(good, flags=good.flags | flag))


def bad_descriptions() -> Iterator[Vector]:
    yield losing("a description has no run row", chunk(schema.RUN, EVENT))
    yield losing("a description has two run rows",
                 chunk(schema.RUN, table_of("run", id0=[7, 7]), EVENT))
    yield losing("an event is removed", chunk(schema.RUN, IDENTITY))


def vectors() -> Iterator[Vector]:
    for group in (valid, dangling_references, bad_definitions, bad_records, bad_extents,
                  bad_descriptions):
        yield from group()
