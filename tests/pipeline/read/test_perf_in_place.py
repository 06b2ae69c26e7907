"""What is left unread of a perf.data, or is read where it lies, for the sake of speed."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from harness import as_json, kernel_address, need_kernel_symbol, run, samples, text
from perf_data import CALLCHAIN, CONTEXT_USER, KERNEL, RAW, USUAL, Event, PerfData


def test_rounds_of_any_size_keep_every_sample_in_order():
    """Synthetic: many small rounds, one that is too large to stay mapped, and small ones again."""
    data, time = PerfData(Event(sample_type=USUAL | RAW)), 0
    for count in [40] * 8 + [400] + [40] * 8:
        for cpu in 1, 0:
            for moment in range(time + 1 + cpu, time + count + 1, 2):
                data.sample(moment, time=moment, cpu=cpu, period=moment,
                            raw=bytes(50000 if count > 40 else 20000))
        data.end_round()
        time += count
    assert [sample["period"] for sample in samples(data.write())] == list(range(1, time + 1))


def test_a_file_that_is_emptied_while_it_is_read_ends_in_a_message():
    data, numbers = PerfData(Event(type=2, sample_type=USUAL | RAW)), random.Random(1)
    for time in range(1, 200):
        data.sample(0x1000, time=time, raw=numbers.randbytes(50000))
    with subprocess.Popen(["pkread", data.write()], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as reader:
        os.read(reader.stdout.fileno(), 1)  # it cannot end before the rest is taken
        os.truncate("perf.data", 0)
        assert b"a file became shorter" in reader.communicate()[1]
    assert reader.returncode == 1


def moved(lines, distance):
    return [f"{int(line[:16], 16) + distance:016x}{line[16:]}" for line in lines]


@pytest.mark.parametrize("change, is_used", [
    (lambda lines: lines, True),
    (lambda lines: moved(lines, -0x200000) + ["ffffffffc0000000 t gone\t[old]\n"], True),
    (lambda lines: lines[:len(lines) // 2] + [lines[len(lines) // 2][:21]], True),
    (lambda lines: ["0" * 16 + line[16:] for line in lines], False),
    (lambda lines: [], False),
], ids=["same boot", "other boot", "cut", "hidden", "empty"])
def test_perfs_copy_of_kallsyms_names_as_the_running_kernel_does(change, is_used):
    """Synthetic samples all over this kernel. One name is changed to see whose list was read."""
    need_kernel_symbol("_text")
    notes = Path("/sys/kernel/notes").read_bytes()
    identity = re.search(rb"(?s)\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0(.{20})", notes)[1]
    start = kernel_address("_text")
    lines = [line for line in Path("/proc/kallsyms").read_text().splitlines(True)
             if "[" not in line and int(line[:16], 16) >= start]
    addresses = [int(line[:16], 16) for line in lines]
    marked = next(i for i in range(100, len(lines))
                  if addresses[i - 1] < addresses[i] < addresses[i + 1] and lines[i][17] in "tT")
    data = PerfData()
    data.build_id("[kernel.kallsyms]", identity)
    data.mmap(-1, start, addresses[-1] - start, "[kernel.kallsyms]_text", offset=start, misc=KERNEL)
    for time, address in enumerate([addresses[marked], *addresses[200::97], start, addresses[-1]]):
        for offset in 0, -1:
            data.sample(address + offset, time=time + 1, mode=KERNEL)
    data.write()
    environment = dict(os.environ, PERF_BUILDID_DIR=os.path.abspath("cache"))
    truth = text("pkscript", "-F", "ip,sym,symoff", "perf.data", env=environment)

    copy = Path("cache/[kernel.kallsyms]", identity.hex(), "kallsyms")
    run("mkdir", "-p", copy.parent)
    lines[marked] = lines[marked][:19] + "FROM_THE_COPY" + lines[marked][19:]
    copy.write_text("".join(change(lines)))
    found = text("pkscript", "-F", "ip,sym,symoff", "perf.data", env=environment)
    assert ("FROM_THE_COPY" in found) == is_used
    assert found.replace("FROM_THE_COPY", "") == truth


def test_a_flat_report_goes_without_callers_unless_the_selection_needs_them():
    """Synthetic: each sample is in /leaf, under up to three frames of /caller."""
    data = PerfData(Event(sample_type=USUAL | CALLCHAIN, max_stack=4))
    data.mmap(10, 0x1000, 0x1000, "/leaf")
    data.mmap(10, 0x2000, 0x1000, "/caller")
    for callers in range(4):
        data.sample(0x1010, time=1 + callers, chain=[CONTEXT_USER, 0x1010, *[0x2010] * callers])
    flat = as_json("pkreport", "--sort", "dso", data.write())
    assert [(row["dso"], row["samples"]) for row in flat["rows"]] == [("leaf", 4)]
    assert flat["inputs"][0]["truncated_stacks"] == 1
    focused = as_json("pkreport", "--sort", "dso", "--focus", "caller", "perf.data")
    assert [(row["dso"], row["samples"]) for row in focused["rows"]] == [("leaf", 3)]
