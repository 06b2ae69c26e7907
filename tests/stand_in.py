"""An empty program with the functions of one that the corpus recorded but does not hold."""

import csv
import re
from pathlib import Path

from harness import corpus, run

BUILD_IDS = {"old": "f7e25a78d0a7f2c2", "new": "572ac72487ae1966"}
SCRIPT = """
PHDRS { notes PT_LOAD FILEHDR PHDRS; code PT_LOAD; note PT_NOTE; }
SECTIONS {
    .note.gnu.build-id 0x200 : { *(.note.gnu.build-id) } :notes :note
    .text 0x1740 : { *(.text) } :code
    /DISCARD/ : { *(*) }
}
"""


def read_tsv(name):
    with corpus(name).open() as table:
        return list(csv.DictReader(table, delimiter="\t"))


def assemble(build, symfs):
    """Puts the stand-in for propeller-BUILD.data at its recorded path under `symfs`."""
    recorded = corpus(f"lbr/propeller-{build}.data").read_bytes()
    [path] = set(re.findall(rb"/[\w/.-]+/propeller_sample_1[\w.]*\.gen(?=\0)", recorded))
    program = Path(symfs) / path.decode().lstrip("/")
    program.parent.mkdir(parents=True, exist_ok=True)
    source = "".join(
        ".org {address} - 0x1740\n.type {symbol}, %function\n{symbol}: .skip {size}\n"
        ".size {symbol}, {size}\n".format(**function)
        for function in read_tsv(f"lbr/propeller-{build}.functions.tsv"))
    Path("stand-in.ld").write_text(SCRIPT)
    run("as", "-o", "stand-in.o", stdin=source.encode())
    run("ld", "-T", "stand-in.ld", "-z", "max-page-size=4096", "-e", "0x1740",
        f"--build-id=0x{BUILD_IDS[build]}", "stand-in.o", "-o", program)
    return symfs
