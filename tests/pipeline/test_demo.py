"""What `make demo` shows."""

import re

from harness import ROOT, need_sampling, text


def test_the_demo_finds_the_slower_function_and_its_loop():
    need_sampling()
    steps = text(ROOT / "tests" / "demo" / "show", "demo").split("\n$ ")
    report, diff, blocks = steps[3:]
    assert "count_buckets" in report and "hash_keys" in report
    # Shares are compared if the filter has removed something, as it may on more than two CPUs.
    assert re.search(r"\+[\d.]+( ms|%) .* count_buckets", diff), diff
    assert re.search(r"\[example\.c:\d+ -> example\.c:\d+\] .* count_buckets", blocks)
