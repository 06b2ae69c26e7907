"""Runs libFuzzer on one target, and logs the CPU time since its last finding.

    python3 -m fuzz.campaign BUILD SECONDS TARGET

BUILD keeps each target's corpus, findings and output, so that a later campaign carries on.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from . import seeds

# With whole commands as targets, the entropic schedule spends a third of the time on its counts.
OPTIONS = ["-timeout=20", "-rss_limit_mb=2560", "-max_len=16384", "-close_fd_mask=3",
           "-print_final_stats=1", "-entropic=0"]


def clean_seconds(log):
    total = 0
    for line in log.read_text().splitlines():
        seconds, _runs, outcome = line.split()
        total = total + int(seconds) if outcome == "clean" else 0
    return total


def fuzz(build, seconds, target):
    """Returns whether the target came through without a finding."""
    folder = build / target
    seeds.write(target, folder / "corpus")
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder),
                   "UBSAN_OPTIONS": "print_stacktrace=1"}
    with open(folder / "output", "w") as output:
        status = subprocess.call(
            [build / "tests" / "fuzz" / f"fuzz_{target}", *OPTIONS, f"-max_total_time={seconds}",
             f"-artifact_prefix={folder}/", folder / "corpus"], stderr=output, env=environment)
    used = os.times().children_user + os.times().children_system
    runs = re.findall(r"number_of_executed_units: (\d+)", (folder / "output").read_text("latin-1"))
    with open(folder / "log", "a") as log:
        print(int(used), runs[-1] if runs else 0, "finding" if status else "clean", file=log)
    print(f"{target}: see the finding in {folder / 'output'}" if status else
          f"{target}: clean for {clean_seconds(folder / 'log')} CPU seconds", flush=True)
    return status == 0


if __name__ == "__main__":
    sys.exit(not fuzz(Path(sys.argv[1]).resolve(), int(sys.argv[2]), sys.argv[3]))
