"""What the build does about the machine's libraries."""

import os
from pathlib import Path

from harness import make, run


def test_every_missing_header_is_named_before_anything_is_compiled():
    said = make("all", f"BUILD={Path.cwd()}/build", "CPPFLAGS=-nostdinc", status=2).stderr.decode()
    for words in ("zstd.h", "libzstd-dev", "capstone/capstone.h", "elfutils/libdw.h"):
        assert words in said
    assert not list(Path().rglob("*.o"))


def test_a_soname_is_that_of_the_library_which_the_linker_finds():
    run("cc", "-shared", "-xc", os.devnull, "-Wl,-soname,libcapstone.so.99", "-o", "libcapstone.so")
    plan = make("-n", "all", f"BUILD={Path.cwd()}/build", f"LDFLAGS=-L{Path.cwd()}").stdout
    assert b'"libcapstone.so.99"' in plan
