"""Finds the lines of a workload by the comments that mark them."""

from harness import WORKLOADS


def line_of(source, mark):
    lines = (WORKLOADS / source).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if f"/* {mark} */" in line]
    return number
