"""The tree keeps the order of spec/architecture.md."""

import re

import pytest

from harness import ROOT

MAY_USE = {
    "format/support": ["format/pkd.h"],
    "format": [],
    "readers": ["format"],
    "recorder": ["format", "readers"],
    "filters": ["format", "readers"],
    "reporters": ["format", "readers", "filters"],
}


def includes(path):
    """A name without a folder is that of a generated file."""
    return re.findall(r'^#include "(.*/.*)"', path.read_text(), re.MULTILINE)


@pytest.mark.parametrize("folder", MAY_USE)
def test_no_include_goes_against_the_order_of_folders(folder):
    found = [(path.name, name) for path in (ROOT / folder).rglob("*.[ch]")
             for name in includes(path)]
    allowed = (f"{folder}/", *MAY_USE[folder])
    assert found and [pair for pair in found if not pair[1].startswith(allowed)] == []
