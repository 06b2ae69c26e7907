"""perf.data with every sort of record, sample field and feature."""

from conformance.build import frame
from perf_data import (BRANCH_ANY, BRANCH_STACK, CALLCHAIN, CONTEXT_KERNEL, CONTEXT_USER,
                       FORMAT_GROUP, FORMAT_ID, IDENTIFIER, KERNEL, READ, STREAM_ID, USUAL, Event,
                       PerfData, padded)

from .trace_dat import KALLSYMS, Machine

KERNEL_TEXT = 0xffffffff81000000


def tasks(data):
    data.comm(10, "app", execs=True, time=1)
    data.mmap(10, 0x1000, 0x2000, "/none/app", time=2)
    data.mmap(-1, KERNEL_TEXT, 0x1000, "[kernel.kallsyms]_text", offset=KERNEL_TEXT, misc=KERNEL)
    data.fork(11, 10, time=3)
    return data


def stacks(**dialect):
    data = tasks(PerfData(
        Event(sample_type=USUAL | IDENTIFIER | CALLCHAIN | BRANCH_STACK, branch_type=BRANCH_ANY,
              ids=(1,)),
        Event(config=1, sample_type=USUAL | IDENTIFIER | READ, ids=(2,),
              read_format=FORMAT_GROUP | FORMAT_ID), **dialect))
    data.build_id("/none/app", b"\1" * 20)
    data.sample(KERNEL_TEXT, time=5, mode=KERNEL,
                chain=[CONTEXT_KERNEL, KERNEL_TEXT, CONTEXT_USER, 0x1010, 0x1200],
                branches=[(0x1020, 0x1000, 3, 1), (0x1200, 0x1010, 5, 0)])
    data.end_round()
    data.sample(0x1010, time=4, pid=11, event=1, counters=[(5, 2), (7, 1)])
    data.lost(3, time=6)
    data.exit(11, time=7)
    return data


def sideband():
    data = tasks(PerfData(Event(ids=(1,))))
    pack, words = data.pack, data.words
    for misc, identity in (2, words([1, 2, 3])), (2 | 1 << 14, pack("I", 20) + b"\2" * 20):
        data.stamped(10, pack("iiQQQ", 10, 10, 0x1800, 0x1000, 0) + identity + pack("II", 5, 2)
                     + padded("//anon" if misc == 2 else "[vdso]"), misc=misc, time=4)
    for kind, body in [(5, words([5, 1, 1])), (6, words([6, 1, 1])), (11, words([0, 8, 0])),
                       (13, words([2])), (14, b""), (15, pack("ii", 10, 10)),
                       (17, pack("QIHH", KERNEL_TEXT + 0x2000, 64, 1, 0) + padded("bpf_prog_1"))]:
        data.stamped(kind, body, time=5, pid=10)
    data.record(78, words([2, 1]) + padded("renamed"))
    data.record(65, words([0]) + b"named".ljust(64, b"\0"))
    data.record(71, words([8, 0, 0, 0, 0]))
    data.records.append(bytes(8))
    data.sample(0x1810, time=8)
    return data


def features():
    data = tasks(PerfData(Event(ids=(1,))))
    pack = data.pack
    for number in 4, 5, 6, 8:
        data.text_feature(number, "x86_64")
    text = data.features[4]
    data.features |= {
        7: pack("II", 2, 2), 11: pack("I", 2) + text * 2, 28: pack("I", 1) + text * 2,
        12: pack("II", 1, 128) + data.attr(data.events[0]) + pack("I", 1) + text + pack("Q", 1),
        29: pack("IIQQ", 1, 1, 10**18, 1)}
    data.sample(0x1010, time=5)
    return data


def simpleperf():
    data = tasks(PerfData(Event(ids=(1,))))
    sized = Machine().sized
    data.features |= {
        128: sized("I", b"/none/app\0" + data.pack("IQIQI", 2, 0, 1, 0, 64) + b"main\0" + bytes(8)),
        129: b"event_type_info\0cpu-clock,1,0\0simpleperf_version\0one\0",
        132: sized("I", b"\n\2/x\x10\2\x18\0\x22\7\x08\1\x10\2\x1a\1f\x32\2\x08\0")}
    data.record(32769, sized("I", KALLSYMS))
    data.sample(0x1010, time=5)
    return data


def compressed():
    data = stacks()
    stored = frame(b"".join(data.records))
    data.features[27] = data.pack("5I", 0, 1, 1, 1, 4096)
    data.records = [data.framed(81, stored[:50]),
                    data.framed(83, Machine().sized("Q", stored[50:]) + bytes(-len(stored) % 8))]
    return data


class WithRegisters(PerfData):
    """Asks for the frame pointer, the stack pointer and the program counter."""

    def attr(self, event):
        plain = super().attr(event)
        return plain[:80] + self.pack("QI4xQ", 7 << 6, 32, 1) + plain[104:]


def every_field():
    """A tracepoint sample with nearly all the fields up to the page sizes, and its tracing data."""
    fields = (1 << 24) - 1 - STREAM_ID
    data = tasks(WithRegisters(Event(2, 8, sample_type=fields, read_format=7, ids=(1,))))
    machine, words = Machine(), data.words
    data.text_feature(6, "x86_64")
    data.features[1] = machine.start(b"0.6") + b"".join(machine.sections(["sched_switch"]))
    data.mmap(10, 0x4000, 0x1000, "//anon", time=4)
    raw = machine.event("sched_switch")[1] + bytes(4)
    data.record(9, words([1, 0x4010, 10 << 32 | 10, 5, 0, 1, 0, 1, 9, 9, 9, 1, 0])
                + machine.sized("I", raw) + words([0, 2, 0x7000, 0x7000, 0x4010])
                + words([32, 0x7010, 0x4020, 0, 0x1010, 32]) + words([1, 2, 3, 2, *range(6)]), 2)
    return data


def files():
    recordings = [stacks(), stacks(big_endian=True, attr_size=80), sideband(), features(),
                  compressed(), every_field()]
    return [*(form for data in recordings for form in (data.as_file(), data.as_pipe())),
            simpleperf().as_pipe(), stacks().as_file(finished=False)]
