"""The recorder's drain, fed through a ring that a test program writes in the kernel's place."""

import struct

import pytest

from harness import corpus_files, run, tool
from perf_data import split_records

LOST, COMM, SAMPLE, FIRST_USER_TYPE = 2, 3, 9, 64
NO_LIMIT = 1 << 30


def record(kind, body):
    return struct.pack("<IHH", kind, 0, 8 + len(body)) + body


def drain(data, ring_bytes, queue_bytes=NO_LIMIT, copy_bytes=0):
    """What comes out, how many records wrapped, and how many were lost.

    The notices of a full ring are left out: they are the LOST records that have a `misc`.
    """
    done = run(tool("through_ring"), ring_bytes, queue_bytes, copy_bytes, stdin=data)
    kept = [data for kind, data in split_records(done.stdout) if kind != LOST or not any(data[4:6])]
    return b"".join(kept), *map(int, done.stderr.split())


@pytest.mark.parametrize("path", corpus_files("lbr/*.data"))
@pytest.mark.parametrize("ring_bytes", [4096, 16384])
def test_real_branch_records_wrap_and_come_out_unchanged(path, ring_bytes):
    content = path.read_bytes()
    offset, size = struct.unpack_from("<QQ", content, 40)
    from_kernel = [data for kind, data in split_records(content[offset:offset + size])
                   if kind < FIRST_USER_TYPE]
    # Repeats meet the ring's end at other places.
    written = b"".join(from_kernel) * (1 + 200000 // size)
    drained, wrapped, lost = drain(written, ring_bytes)
    assert drained == written
    assert wrapped > 5 and lost == 0


def test_a_full_queue_drops_samples_before_sideband_and_counts_them():
    sample, comm = record(SAMPLE, bytes(56)), record(COMM, bytes(48))
    drained, _, lost = drain(sample * 1000 + comm * 10, 4096, queue_bytes=100 * len(sample))
    kinds = [kind for kind, _ in split_records(drained)]
    assert kinds == [SAMPLE] * 100 + [COMM] * 10 + [LOST]
    assert struct.unpack_from("<Q", drained, len(drained) - 40) == (900,) == (lost,)


def test_a_full_ring_is_told_of_with_the_time_of_its_last_record():
    comms = [record(COMM, bytes(32) + struct.pack("<Q16x", time)) for time in range(1, 65)]
    done = run(tool("through_ring"), 4096, NO_LIMIT, 0, stdin=b"".join(comms))
    (kind, first), *_ = split_records(done.stdout)
    assert kind == LOST and first[-24:-16] == comms[-1][-24:-16]


def test_the_kernels_count_survives_a_queue_too_full_for_its_record():
    comm, kernel_loss = record(COMM, bytes(56)), record(LOST, struct.pack("<QQ32x", 1, 77))
    drained, _, lost = drain(comm * 6 + kernel_loss, 4096, queue_bytes=4 * len(comm))
    assert [kind for kind, _ in split_records(drained)] == [COMM] * 5 + [LOST]
    assert lost == 78


@pytest.mark.parametrize("used, kept", [(0, 8), (100, 104), (4090, 4096), (4096, 4096)])
def test_only_the_used_part_of_a_stack_copy_is_queued(used, kept):
    head, stack = bytes(range(48)), bytes(range(256)) * 16

    def with_copy(size):
        return record(SAMPLE, head + struct.pack("<Q", size) + stack[:size]
                      + struct.pack("<Q", used))

    without_copy = record(SAMPLE, head + bytes(8))
    drained, wrapped, _ = drain((with_copy(4096) + without_copy) * 8, 8192, copy_bytes=4096)
    assert drained == (with_copy(kept) + without_copy) * 8
    assert wrapped
