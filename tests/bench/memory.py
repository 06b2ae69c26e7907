"""The peak memory of `pkrec -a` while this tree is built over and over."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import as_json, run
from timing import Table

ROOT = Path(__file__).resolve().parents[2]
LIMIT_MB = 150


def may_record_machine(table):
    refused = run("pkrec", "-a", "-o", "memory.out", "--", "true", status=None).returncode
    if refused:
        table.line("`pkrec -a`", "skipped: this user cannot record the whole machine")
    return not refused


@contextmanager
def building():
    folder = Path("rebuilt").resolve()
    loop = 'while make -B -s -j"$(nproc)" -C "$0" BUILD="$1"; do :; done'
    with subprocess.Popen(["sh", "-c", loop, ROOT, folder], start_new_session=True,
                          env=dict(os.environ, MAKEFLAGS="", CCACHE_DISABLE="1"),
                          stdout=subprocess.DEVNULL) as builds:
        try:
            yield
            assert builds.poll() is None, "the build failed"
        finally:
            if builds.poll() is None:
                os.killpg(builds.pid, signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)


def measure(seconds=600):
    """`memory=SECONDS` records for less than ten minutes. The peak includes all debug data."""
    table = Table("What", "Samples", "Peak", "Of the limit", "At most", "", "Reached")
    if not may_record_machine(table):
        return True
    with building():
        subprocess.run(["/usr/bin/time", "-o", "peak.txt", "-f", "%M", "pkrec", "-a", "--duration",
                        str(int(seconds) * 1000), "-o", "memory.out"], check=True)
    megabytes = int(Path("peak.txt").read_text()) / 1000
    summary = as_json("pkinfo", "memory.out")
    table.judge(f"`pkrec -a` for {seconds} s of builds",
                f"{summary['samples']}, {summary['lost']} lost", f"{megabytes:.0f} MB",
                ratio=megabytes / LIMIT_MB, must=1, lower_is_better=True)
    return table.held
