"""Synthetic branch records of a real program.

The branches are those that tests/workloads/div.c takes when it is single-stepped. The cycles come
from a model: a division takes 20, and every other instruction 1.
"""

import ctypes
import os
import platform
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import compile_workload, text
from perf_data import BRANCH_ANY, BRANCH_STACK, HOSTNAME, USUAL, Event, PerfData

DIVISION_CYCLES = 20
DEPTH = 16
TRACEME, PEEKUSER, CONT, SINGLESTEP = 0, 3, 7, 9
RIP_OFFSET = 128


class Branch(NamedTuple):
    source: int
    target: int
    cycles: int


def instructions(program):
    """Each address, with its mnemonic and the address after it, according to objdump."""
    found = re.findall(r"^ +([0-9a-f]+):\t(\S+)",
                       text("objdump", "-d", "--no-show-raw-insn", program), re.M)
    return {int(address, 16): (mnemonic, int(following, 16))
            for (address, mnemonic), (following, _) in zip(found, found[1:])}


def single_step(program, steps):
    """The addresses that the program executes after it stops itself."""
    ptrace = ctypes.CDLL(None).ptrace
    ptrace.argtypes, ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long
    child = subprocess.Popen([program], preexec_fn=lambda: ptrace(TRACEME, 0, 0, 0))
    addresses = []
    for request in [CONT] + [SINGLESTEP] * steps:
        if not os.WIFSTOPPED(os.waitpid(child.pid, 0)[1]):
            pytest.skip("ptrace is not allowed here")
        addresses.append(ptrace(PEEKUSER, child.pid, RIP_OFFSET, 0))
        ptrace(request, child.pid, 0, 0)
    child.kill()
    child.wait()
    return addresses


def taken_branches(program, steps):
    code = instructions(program)
    path = [address for address in single_step(program, steps) if address in code]
    branches, cycles = [], 0
    for address, following in zip(path, path[1:]):
        mnemonic, next_address = code[address]
        cycles += DIVISION_CYCLES if mnemonic.startswith("div") else 1
        if following != next_address:
            branches.append(Branch(address, following, cycles))
            cycles = 0
    return branches


def mapping_program(program, event):
    """A synthetic perf.data in which process 10 has mapped a program that is not PIE."""
    offset, address, size = (int(field, 16) for field in re.search(
        r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ R E", text("readelf", "-lW", program)).groups())
    data = PerfData(event)
    data.text_feature(HOSTNAME, os.uname().nodename)
    data.comm(10, program.name)
    data.mmap(10, address, size, str(program), offset=offset)
    return data


def perf_data(program, branches):
    """Of the event cycles, with every branch in exactly one sample."""
    data = mapping_program(program, Event(type=0, sample_type=USUAL | BRANCH_STACK,
                                          branch_type=BRANCH_ANY))
    for first in range(0, len(branches), DEPTH):
        stack = branches[first:first + DEPTH][::-1]
        data.sample(stack[0].target, time=first + 1,
                    branches=[(*branch, False) for branch in stack])
    return data.as_pipe()


def record_div(folder, *flags):
    """Returns the program, its perf.data and the branches in that."""
    if platform.machine() != "x86_64":
        pytest.skip("the single-stepper reads x86-64 registers")
    program = compile_workload("div.c", Path(folder) / "div", "-O0", "-no-pie", *flags)
    branches = taken_branches(program, 3000)
    recording = Path(folder) / "synthetic-div.data"
    recording.write_bytes(perf_data(program, branches))
    return program, recording, branches
