"""The same bytes on any number of threads. One thread gives the truth: it decodes nothing ahead."""

import random
from pathlib import Path

import pytest

from conformance import header
from harness import run
from synthetic import Frame, Recording

SAMPLES = (9000, 30, 14000, 6000)


@pytest.fixture(name="recording", scope="module")
def recording_fixture(tmp_path_factory):
    """Synthetic: two runs in four segments of several chunks, whose details come late. Its stacks
    come back in each segment under other ids, and some of its names are new each time."""
    chance, recording = random.Random(1), Recording(late_details=True)

    def frame(part):
        number = chance.randrange(40)
        name = f"f{number}" if number % 8 else f"new{part}_{chance.randrange(2000)}"
        return Frame(name, offset=chance.randrange(8), file="a.c", line=number + 1,
                     inlined=(("helper", "a.h", 3),) if number % 5 == 0 else ())

    for part, count in enumerate(SAMPLES):
        if part == 3:
            recording.run(host="other")
        for row in range(count):
            stack = [frame(part) for _ in range(chance.randint(1, 3))] + [Frame("main")]
            recording.sample(stack, period=1000 + row % 97 // 96, tid=7 + row % 2, cpu=row % 3,
                             branches=[(stack[0], stack[-1], row % 7)] * (row % 2))
            if row % 5000 == 4999 or part == 3 and row % 100 == 99:
                recording.flush()
        recording.end_segment()
    path = tmp_path_factory.mktemp("cores") / "run.pkd"
    recording.write(path)
    assert path.stat().st_size > 128 << 10, "a small file is not decoded ahead"
    return path


def on_any_threads(*command, status=0):
    one, *others = (run("env", f"PK_THREADS={count}", *command, status=status)
                    for count in (1, 2, 7))
    for other in others:
        assert (other.stdout, other.stderr) == (one.stdout, one.stderr)
    return one


@pytest.mark.parametrize("line", [
    "pkreport", "pkreport --children --sort tid,srcline,symbol", "pkreport --tree",
    "pkreport --sort symbol,offset,tid,cpu --format csv", "pkreport --time 40%-60% --format json",
    "pkreport --run 2 --cpu 1", "pkscript", "pkscript --format jsonl", "pkflame",
    "pkblocks --total-cycles", "pkinfo --check", "pkfilter --cpu 0,1", "pkfilter --tid 7",
    "pkdiff {}", "pkexport --format pprof", "pkexport --format firefox"])
def test_a_command(recording, line):
    assert len(on_any_threads(*line.format(recording).split(), recording).stdout) > 100


def test_every_sample_is_counted(recording):
    listing = on_any_threads("pkscript", "-G", "-F", "tid", recording).stdout
    assert listing.count(b"\n") == sum(SAMPLES)


def chunks_of(data):
    at = 0
    while at < len(data):
        chunk = header.read_header(data, at)
        yield at, chunk
        at = chunk.payload_at + chunk.stored_size


@pytest.mark.parametrize("kind", [2, 3], ids=["definitions", "records"])
@pytest.mark.parametrize("harm", ["payload", "header", "missing", "cut"])
def test_damage(recording, kind, harm):
    data = recording.read_bytes()
    at, chunk = [found for found in chunks_of(data) if found[1].kind == kind][4]
    end = chunk.payload_at + chunk.stored_size
    Path("damaged.pkd").write_bytes({
        "payload": data[:end - 8] + bytes(~byte & 255 for byte in data[end - 8:end]) + data[end:],
        "header": data[:at + 14] + bytes([data[at + 14] ^ 1]) + data[at + 15:],
        "missing": data[:at] + data[end:],
        "cut": data[:end - 8] + data,
    }[harm])
    for line in "pkreport --children", "pkscript --format csv --time 10%-90%":
        assert b"intact" in on_any_threads(*line.split(), "damaged.pkd", status=3).stderr
