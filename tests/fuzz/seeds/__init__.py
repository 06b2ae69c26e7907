"""Small inputs for each target to start from. All are synthetic."""

import hashlib
from pathlib import Path

from conformance.generate import TOPICS

from . import elf, hotspot, perf, python, texts, trace_dat

FINDINGS = Path(__file__).parent.parent / "findings"


def pkd():
    """The vectors store their columns uncompressed, so that a mutation changes one value."""
    return [vector.stream for topic, vectors in TOPICS.items() if topic != "limits"
            for vector in vectors()] + [trace_dat.as_pkd()]


MAKERS = {"pkd": pkd, "perf_data": perf.files, "trace_dat": trace_dat.files,
          "ftrace_text": texts.ftrace, "stack_text": texts.stacks, "selection": texts.selections,
          "where": texts.conditions, "jit": elf.jit_files, "unwind": elf.stopped_programs,
          "python": python.images, "hotspot": hotspot.images, "bundle": elf.bundles}


def write(target, folder):
    """Writes the seeds and the kept findings, and returns their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    inputs = [*MAKERS[target](), *(path.read_bytes() for path in FINDINGS.glob(f"{target}-*"))]
    paths = {folder / hashlib.sha1(data).hexdigest(): data for data in inputs}
    for path, data in paths.items():
        path.write_bytes(data)
    return list(paths)
