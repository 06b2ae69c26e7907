"""What the tests of names share: binutils' view of a program, and ours."""

import os
import pwd
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import WORKLOADS, as_json, compile_workload, run, samples, text
from synthetic import Frame, Recording

LAYERS = "names/layers.c"


def layers(output, *flags, **options):
    return compile_workload(LAYERS, output, *flags, **options).resolve()


def compile_rust(output, *flags):
    """Builds the Rust workload; skips the test without a compiler."""
    # rustup keeps its toolchains in the real home folder.
    environment = dict(os.environ, HOME=pwd.getpwuid(os.getuid()).pw_dir)
    if not shutil.which("rustc") or run("rustc", "-V", env=environment, status=None).returncode:
        pytest.skip("rustc is not installed")
    run("rustc", "-O", *flags, WORKLOADS / "names/generics.rs", "-o", output, env=environment)
    return Path(output).resolve()


def marked_line(mark):
    lines = (WORKLOADS / LAYERS).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"line: {mark} " in line)


def build_id(program):
    found = re.search(r"Build ID: (\w+)", text("readelf", "-n", program))
    return found[1] if found else ""


def code_bias(program):
    """The link-time address of its code minus the file offset."""
    segments = text("readelf", "-lW", program)
    offset, address = re.search(r"LOAD +(\S+) (\S+) .* R E", segments).groups()
    return int(address, 16) - int(offset, 16)


def instructions(program, *options, objdump="objdump"):
    """{address: (label, instruction)} as objdump shows them."""
    found, label = {}, None
    for line in text(objdump, "-d", "--no-show-raw-insn", *options, program).splitlines():
        if header := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            label = header[1]
        elif row := re.match(r" *([0-9a-f]+):\s+(.*)", line):
            found[int(row[1], 16)] = (label, row[2])
    return found


def function_addresses(program, name):
    return list(instructions(program, f"--disassemble={name}"))


def unnamed_recording(path, offsets, identity="", kind=1, output="unnamed.pkd", **run_options):
    """A synthetic recording with one nameless sample at each offset of `path`."""
    recording = Recording(**run_options)
    for offset in offsets:
        recording.sample(Frame("", dso=str(path), offset=offset, build_id=identity, kind=kind,
                               naming=0))
    recording.write(output)
    return output


def name_addresses(program, addresses, *options, path=None, **run_options):
    """Our (function, file, line) chain, innermost first, for each link-time address."""
    bias = code_bias(program)
    unnamed = unnamed_recording(path or Path(program).resolve(), [at - bias for at in addresses],
                                build_id(program))
    run("pksym", *options, unnamed, "-o", "named.pkd", **run_options)
    return chains("named.pkd")


def chains(*arguments):
    return [[(frame["symbol"], frame["file"], frame["line"]) for frame in sample["stack"]]
            for sample in samples(*arguments)]


def reference_chains(program, addresses, addr2line="addr2line"):
    found = []
    lines = iter(text(addr2line, "-afie", program, *map(hex, addresses)).splitlines())
    for line in lines:
        if line.startswith("0x"):
            found.append([])
            continue
        file, number = re.match(r"(.*):(\d+|\?)", next(lines)).groups()
        found[-1].append((line, file, int(number.replace("?", "0")) or None))
    return found


def self_samples(recording, dso, *options):
    rows = as_json("pkreport", "--no-inline", *options, recording)["rows"]
    return Counter({row["symbol"]: row["samples"] for row in rows if row["dso"] == dso})


def described(recording, dso, *options):
    """What pkinfo says of each object of this name."""
    return [row for row in as_json("pkinfo", *options, recording)["objects"] if row["dso"] == dso]
