"""perf.data with known contents: every dialect, and the rules of threads and mappings."""

import os
import random
import select
import struct
import subprocess
from pathlib import Path

import pytest

import perf_data as perf
from harness import as_json, records, run, samples
from perf_data import Event, PerfData

KERNEL_TEXT = 0xffffffff81000000


def decode(data):
    return samples(data.write())


def places(sample):
    return [(frame["dso"], int(frame["address"], 16)) for frame in sample["stack"]]


def leaves(data):
    return [places(sample)[0] for sample in decode(data)]


def varied(**options):
    """Two events with different fields, a kernel, call chains and branches."""
    fields = perf.USUAL | perf.IDENTIFIER
    data = PerfData(
        Event(sample_type=fields | perf.CALLCHAIN, ids=(7,)),
        Event(type=0, sample_type=fields | perf.BRANCH_STACK, branch_type=perf.BRANCH_ANY, ids=(8,),
              flags=(perf.SAMPLE_ID_ALL, perf.EXCLUDE_KERNEL)), **options)
    data.mmap(-1, KERNEL_TEXT, 1 << 24, "[kernel.kallsyms]_text", offset=KERNEL_TEXT,
              misc=perf.KERNEL)
    data.comm(10, "app", time=1)
    data.mmap(10, 0x400000, 0x1000, "/nowhere/app", time=2)
    data.sample(0x400020, time=4, tid=11, cpu=3, period=77, event=1,
                branches=[(0x400010, 0x400020, 300, True), (0x400004, 0x400008, 2, False)])
    data.sample(KERNEL_TEXT + 5, time=3, mode=perf.KERNEL, chain=[
        perf.CONTEXT_KERNEL, KERNEL_TEXT + 5, KERNEL_TEXT + 9, perf.CONTEXT_USER, 0x400010])
    return data


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("dialect", ["file", "pipe", "PERFFILE", "file through a pipe"])
@pytest.mark.parametrize("attr_size", [80, 128, 200])
def test_every_dialect_gives_the_same_samples(dialect, big_endian, attr_size):
    data = varied(big_endian=big_endian, attr_size=attr_size)
    if "pipe" in dialect:
        first, second = samples(stdin=data.as_pipe() if dialect == "pipe" else data.as_file())
    else:
        first, second = samples(data.write(magic=b"PERFFILE" if dialect == "PERFFILE" else None))
    assert (first["event"], first["time_ns"], first["comm"]) == ("cpu-clock", 3, "app")
    assert places(first) == [("[kernel.kallsyms]", KERNEL_TEXT + 5),
                             ("[kernel.kallsyms]", KERNEL_TEXT + 9), ("app", 0x400010)]
    assert [second[key] for key in ("event", "time_ns", "pid", "tid", "cpu", "period")] == [
        "cycles:u", 4, 10, 11, 3, 77]
    assert [(branch["from"], branch["to"], branch["cycles"], branch["mispredicted"])
            for branch in second["branches"]] == [("0x400010", "0x400020", 300, True),
                                                  ("0x400004", "0x400008", 2, False)]


def test_a_mapping_replaces_only_what_it_covers():
    data = PerfData()
    data.mmap(10, 0x1000, 0x5000, "/x/wide", time=1)
    data.sample(0x3000, time=2)
    data.mmap(10, 0x3000, 0x1000, "/x/narrow", time=3)
    for address in 0xfff, 0x2fff, 0x3000, 0x3fff, 0x4000, 0x6000:
        data.sample(address, time=4)
    assert leaves(data) == [("wide", 0x3000), (None, 0xfff), ("wide", 0x2fff), ("narrow", 0x3000),
                            ("narrow", 0x3fff), ("wide", 0x4000), (None, 0x6000)]


def test_one_file_at_several_addresses_gives_each_back():
    data = PerfData()
    bases = [0x10000, 0x50000, 0x90000]
    for base in bases:
        data.mmap(10, base, 0x1000, "/x/lib.so", time=base)
        data.mmap(20, base * 16, 0x1000, "/x/lib.so", time=base)
    for base in bases * 2:
        data.sample(base + 4, time=1 << 20)
        data.sample(base * 16 + 4, time=1 << 20, pid=20)
    assert leaves(data) == [("lib.so", base * scale + 4) for base in bases * 2 for scale in (1, 16)]


def test_a_child_inherits_and_then_goes_its_own_way():
    data = PerfData()
    data.comm(10, "parent", time=1)
    data.mmap(10, 0x1000, 0x1000, "/x/old", time=1)
    data.fork(20, 10, time=2)
    data.fork(10, 10, tid=11, time=2)
    data.mmap(10, 0x8000, 0x1000, "/x/later", time=3)
    data.sample(0x1000, time=4, pid=20)
    data.sample(0x8000, time=5, pid=20)
    data.sample(0x8000, time=6, tid=11)
    data.comm(20, "child", execs=True, time=7)
    data.mmap(20, 0x4000, 0x1000, "/x/new", time=8)
    data.sample(0x4000, time=9, pid=20)
    data.sample(0x1000, time=10, pid=20)
    data.sample(0x1000, time=11)
    assert [(sample["comm"], sample["stack"][0]["dso"]) for sample in decode(data)] == [
        ("parent", "old"), ("parent", None), ("parent", "later"), ("child", "new"),
        ("child", None), ("parent", "old")]


def test_the_caller_of_exec_is_named_while_exec_runs():
    data = PerfData(Event(sample_type=perf.USUAL | perf.CALLCHAIN))
    data.mmap(10, 0x1000, 0x1000, "/x/shell", time=1)
    data.comm(10, "new", execs=True, time=2)
    data.sample(KERNEL_TEXT, time=3, mode=perf.KERNEL,
                chain=[perf.CONTEXT_KERNEL, KERNEL_TEXT, perf.CONTEXT_USER, 0x1008])
    assert places(decode(data)[0])[1] == ("shell", 0x1008)


def test_a_thread_that_has_no_user_stack_has_no_truncated_one():
    stack_pointer_and_ip = 0b11 << 7
    fields = perf.USUAL | perf.CALLCHAIN | perf.REGS_USER | perf.STACK_USER
    data = PerfData(Event(sample_type=fields, user_registers=stack_pointer_and_ip))
    data.text_feature(perf.ARCH, "x86_64")

    def in_kernel(time, user_ip, stack=b""):
        data.sample(KERNEL_TEXT, time=time, mode=perf.KERNEL, registers=[0x7000, user_ip],
                    chain=[perf.CONTEXT_KERNEL, KERNEL_TEXT], stack=stack)

    data.mmap(10, 0x1000, 0x1000, "/x/shell", time=1)
    in_kernel(2, 0x1008)
    data.comm(10, "new", execs=True, time=3)
    in_kernel(4, 0x1008)
    data.mmap(10, 0x3000, 0x1000, "/x/new", time=5)
    in_kernel(6, 0x1008)
    in_kernel(7, 0x3008)
    data.exit(10, time=8)
    in_kernel(9, 0x3008, stack=bytes(8))
    in_kernel(10, 0x3008)
    stacks = {sample["time_ns"]: sample["stack"] for sample in decode(data)}
    assert [time for time in stacks if len(stacks[time]) == 1] == [4, 6, 10]
    assert [time for time in stacks if stacks[time][-1]["symbol"] == "[truncated]"] == [2, 7, 9]


def test_a_thread_is_known_after_its_exit_and_a_reused_pid_starts_afresh():
    data = PerfData()
    data.comm(1, "init", time=1)
    data.comm(10, "first", time=1)
    data.mmap(10, 0x1000, 0x1000, "/x/first", time=1)
    data.exit(10, time=2)
    data.sample(0x1000, time=3)
    data.fork(10, 1, time=4)
    for other in range(100, 3000):
        data.exit(other, time=5)
    data.sample(0x1000, time=6)
    assert [(sample["comm"], sample["stack"][0]["dso"]) for sample in decode(data)] == [
        ("first", "first"), ("init", None)]


def test_without_sample_id_all_sideband_keeps_its_place_in_the_file():
    data = PerfData(Event(flags=(perf.MMAP,)))
    data.mmap(10, 0x1000, 0x1000, "/x/a")
    data.sample(0x1000, time=5)
    data.mmap(10, 0x1000, 0x1000, "/x/b")
    data.sample(0x1000, time=6)
    assert leaves(data) == [("a", 0x1000), ("b", 0x1000)]


def test_samples_with_only_an_address():
    data = PerfData(Event(sample_type=perf.IP, period=500))
    data.sample(0x20)
    data.sample(0x10)
    assert [(sample["time_ns"], sample["cpu"], sample["tid"], sample["period"], places(sample))
            for sample in decode(data)] == [(None, None, None, 500, [(None, 0x20)]),
                                            (None, None, None, 500, [(None, 0x10)])]


def test_records_are_ordered_across_rounds_and_a_late_one_is_flagged():
    data = PerfData()
    for times in [(10, 30), (20, 50), (40, 60), (5,)]:
        for time in times:
            data.sample(time, time=time)
        data.end_round()
    assert [(sample["time_ns"], "late" in sample) for sample in decode(data)] == [
        (10, False), (20, False), (30, False), (40, False), (50, False), (5, True), (60, False)]


def test_addresses_survive_the_end_of_a_segment():
    data = PerfData()
    data.comm(10, "app", time=1)
    data.mmap(10, 0x7000, 0x1000, "/x/app", time=1)
    seconds = range(1, 30000)
    for second in seconds:
        data.sample(0x7000 + second % 7, time=second * 10**9)
    assert [(sample["comm"], *places(sample)) for sample in decode(data)] == [
        ("app", ("app", 0x7000 + second % 7)) for second in seconds]


def chain_of(ip, chain, mode=perf.USER, branches=(), **event):
    fields = perf.USUAL | perf.CALLCHAIN | (perf.BRANCH_STACK if branches else 0)
    data = PerfData(Event(sample_type=fields, **event))
    data.sample(ip, time=1, mode=mode, chain=chain, branches=branches)
    return [frame["symbol"] or int(frame["address"], 16) for frame in decode(data)[0]["stack"]]


def test_a_stack_follows_the_mappings_though_its_addresses_stay():
    data = PerfData(Event(sample_type=perf.USUAL | perf.CALLCHAIN))
    for time, name in enumerate(["old", "new"], 1):
        data.mmap(10, 0x1000, 0x1000, f"/x/{name}", time=time)
        for chain in [0x1001, 0x1002, 0x1003], [0x1004, 0x1003], [0x1001, 0x1002, 0x1003]:
            data.sample(chain[0], time=time, chain=[perf.CONTEXT_USER, *chain])
    assert [places(sample) for sample in decode(data)] == [
        [(name, 0x1000 + offset) for offset in chain]
        for name in ("old", "new") for chain in ([1, 2, 3], [4, 3], [1, 2, 3])]


@pytest.mark.parametrize("between", [0, 100_000, 1_100_000])
def test_this_kernel_is_named_however_many_records_wait_for_it(between):
    listed = {line.split()[2]: int(line.split()[0], 16) for line in open("/proc/kallsyms")
              if line.endswith((" schedule\n", " do_exit\n"))}
    if not all(listed.values()):
        pytest.skip("the kernel hides its addresses")
    data = PerfData()
    data.text_feature(perf.HOSTNAME, os.uname().nodename)
    data.text_feature(perf.KERNEL_RELEASE, os.uname().release)
    data.mmap(-1, 1 << 63, 1 << 63, "[kernel.kallsyms]", misc=perf.KERNEL)
    data.sample(listed["schedule"], time=1, mode=perf.KERNEL)
    data.sample(0x10, time=2)
    data.records[-1] *= between
    data.sample(listed["do_exit"], time=3, mode=perf.KERNEL)
    run("pkread", data.write(), "-o", "run.pkd")
    assert as_json("pkinfo", "--check", "run.pkd")["samples"] == between + 2
    rows = as_json("pkreport", "run.pkd")["rows"]
    assert {row["symbol"]: row["samples"] for row in rows if row["symbol"]} == {
        "schedule": 1, "do_exit": 1}


def test_a_precise_address_replaces_the_start_of_its_chain():
    assert chain_of(1, [perf.CONTEXT_USER, 2, 3]) == [1, 3]
    assert chain_of(1, [perf.CONTEXT_KERNEL, KERNEL_TEXT, perf.CONTEXT_USER, 2, 3]) == [1, 3]
    assert chain_of(KERNEL_TEXT, [perf.CONTEXT_USER, 2, 3], perf.KERNEL) == [KERNEL_TEXT, 2, 3]
    assert chain_of(1, []) == [1]


def test_a_chain_that_ends_at_address_0_keeps_that_frame():
    """As after a jump to NULL. A report converts more coarsely than pkread, and must agree."""
    assert chain_of(KERNEL_TEXT, [perf.CONTEXT_USER, 0], perf.KERNEL) == [KERNEL_TEXT, 0]
    run("pkread", "perf.data", "-o", "run.pkd")
    direct, kept = (run("pkexport", "--no-comm", name).stdout for name in ("perf.data", "run.pkd"))
    assert direct == kept and kept.startswith(b"[unknown];")


def test_a_chain_that_the_kernel_cut_is_marked():
    assert chain_of(1, [perf.CONTEXT_USER, 1, 2], max_stack=3) == [1, 2]
    assert chain_of(1, [perf.CONTEXT_USER, 1, 2, 3], max_stack=3) == [1, 2, 3, "[truncated]"]
    assert as_json("pkinfo", "perf.data")["truncated_stacks"] == 1


def test_a_branch_call_stack_gives_the_callers():
    calls = [(0x210, 0x100, 0, False), (0x310, 0x200, 0, False)]
    lbr = {"branches": calls, "branch_type": perf.BRANCH_CALL_STACK}
    from_kernel = [perf.CONTEXT_KERNEL, KERNEL_TEXT, perf.CONTEXT_USER, 0x108, 0xbad]
    assert chain_of(0x108, [], **lbr) == [0x108, 0x210, 0x310]
    assert chain_of(KERNEL_TEXT, from_kernel, perf.KERNEL, **lbr) == [
        KERNEL_TEXT, 0x108, 0x210, 0x310]
    assert chain_of(0x108, [], **{**lbr, "branches": calls * 16})[-1] == "[truncated]"


def test_a_group_read_is_a_sample_of_each_counter_that_moved():
    reads = {"sample_type": perf.USUAL | perf.ID | perf.READ,
             "read_format": perf.FORMAT_ID | perf.FORMAT_GROUP}
    data = PerfData(Event(ids=(1,), **reads), Event(config=2, ids=(2,), **reads))
    for time, (clock, faults) in enumerate([(100, 4), (250, 4), (300, 9)], 1):
        data.sample(0x10, time=time, counters=[(clock, 1), (faults, 2)])
    assert [(sample["event"], sample["period"]) for sample in decode(data)] == [
        ("cpu-clock", 100), ("page-faults", 4), ("cpu-clock", 150), ("cpu-clock", 50),
        ("page-faults", 5)]
    assert as_json("pkinfo", "perf.data")["samples"] == 3


@pytest.mark.parametrize("restated", [12, 15])
def test_losses_that_perf_restates_at_its_exit_count_once(restated):
    data = PerfData(Event(read_format=perf.FORMAT_ID | perf.FORMAT_LOST))
    data.sample(1, time=10)
    data.lost(12, time=20)
    data.stamped(13, data.pack("Q", restated))
    assert as_json("pkinfo", data.write())["lost"] == restated


def test_what_is_not_decoded_is_counted_and_named():
    data = PerfData(Event(sample_type=perf.USUAL | perf.ID, ids=(1,)),
                    Event(sample_type=perf.USUAL | perf.ID, ids=(2,)))
    data.records.append(data.framed(71, data.words([24, 0, 0, 0, 0])) + b"\x09" * 24)
    data.record(60, bytes(8))
    data.record(200, bytes(8))
    data.record(9, data.words([1, 10, 5, 99, 0, 1]))
    data.sample(1, time=10)
    found = records(data.write())
    assert [record["time_ns"] for record in found if record["type"] == "sample"] == [10]
    assert {record["what"].split(" (")[0]: record["count"] for record in found
            if record["type"] == "undecoded"} == {
        "hardware trace payloads": 1, "records of unknown types": 2, "samples of unknown events": 1}


def test_a_short_build_id_loses_its_padding():
    data = PerfData()
    data.build_id("/x/app", bytes.fromhex("0102030405060700"))
    data.mmap(10, 0x1000, 0x1000, "/x/app", time=1)
    assert records(data.write())[0]["build_id"] == "0102030405060700"


def counted(count):
    data = PerfData()
    for time in range(1, count + 1):
        data.sample(time, time=time)
    return data


def test_an_unfinished_file_is_read_to_its_last_whole_record():
    Path("perf.data").write_bytes(counted(5).as_file(finished=False)[:-3])
    assert len(samples("perf.data", status=3)) == 4
    assert b"did not finish" in run("pkscript", "perf.data", status=3).stderr


def test_a_file_cut_anywhere_gives_what_is_intact():
    whole = counted(3).as_file()
    data_at = 104 + 128 + 16
    for size in range(9, len(whole), 7):
        Path("perf.data").write_bytes(whole[:size])
        assert len(samples("perf.data", status=3)) == min(3, max(0, size - data_at) // 48), size


@pytest.mark.parametrize("dialect", [PerfData.as_file, PerfData.as_pipe])
@pytest.mark.parametrize("junk", [bytes(48), b"\xff" * 13, b"a stray message\n", bytes(1 << 20)],
                         ids=len)
def test_reading_resumes_after_damage(dialect, junk):
    data = counted(20)
    data.records[7] = junk
    assert [sample["time_ns"] for sample in samples(stdin=dialect(data), status=3)] == [
        time for time in range(1, 21) if time != 8]


def test_a_malformed_sample_costs_only_itself():
    data = counted(2)
    data.records.insert(1, data.framed(9, bytes(16)))
    assert len(samples(data.write(), status=3)) == 2


@pytest.mark.parametrize("tail", [b"\0", b"\n", b"[ perf record: Woken up 1 times ]\n"])
def test_stray_bytes_after_a_pipe_are_only_a_warning(tail):
    done = run("pkscript", stdin=counted(2).as_pipe() + tail)
    assert len(done.stdout.splitlines()) == 2
    assert b"stray" in done.stderr


@pytest.mark.parametrize("kept", [1, 3, 8, 47])
def test_a_pipe_cut_inside_a_record_is_damaged(kept):
    assert len(samples(stdin=counted(2).as_pipe()[:kept - 48], status=3)) == 1


def test_flipped_bits_never_crash():
    generator = random.Random(1)
    for whole in varied().as_file(), varied().as_pipe():
        for _ in range(40):
            flipped = bytearray(whole)
            flipped[generator.randrange(8, len(whole))] ^= 1 << generator.randrange(8)
            assert run("pkscript", stdin=flipped, status=None).returncode in (0, 1, 3)


def zstd_frame(content):
    """One stored block and no end, as perf leaves its stream."""
    return bytes.fromhex("28b52ffd0058") + struct.pack("<I", len(content) << 3)[:3] + content


@pytest.mark.parametrize("kind", [81, 83])
def test_records_may_straddle_compressed_records(kind):
    data = counted(20)
    stream = zstd_frame(b"".join(data.records))
    data.records = []
    for at in range(0, len(stream), 101):
        piece = stream[at:at + 101]
        data.record(kind, piece if kind == 81 else data.pack("Q", len(piece)) + piece + bytes(3))
    assert [sample["time_ns"] for sample in decode(data)] == list(range(1, 21))


def write_folder(parts):
    data = PerfData()
    data.features[24] = data.pack("Q", 1)
    data.mmap(10, 0, 0x1000, "/x/app")
    os.mkdir("perf.data")
    data.write("perf.data/data")
    for number, times in parts.items():
        data.records = []
        for time in times:
            data.sample(time, time=time)
        Path(f"perf.data/data.{number}").write_bytes(b"".join(data.records))


def test_the_parts_of_a_folder_are_merged():
    write_folder({0: [2, 5], 1: [], 2: [1, 3, 4]})
    for name in "perf.data", "perf.data/data":
        assert [places(sample) for sample in samples(name)] == [[("app", n)] for n in range(1, 6)]


def test_a_missing_part_is_damage():
    write_folder({0: [2], 2: [1]})
    assert len(samples("perf.data", status=3)) == 2


def test_a_pipe_with_rounds_streams():
    data = PerfData()
    for time in range(1, 4):
        data.sample(time, time=time)
        data.end_round()
    with subprocess.Popen(["pkscript"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as script:
        script.stdin.write(data.as_pipe())
        script.stdin.flush()
        arrived = select.select([script.stdout], [], [], 60)[0]
        script.stdin.close()
        assert len(script.stdout.readlines()) == 3
    assert arrived
