"""What Python's frames cost the workload, for root and an ordinary user, beside py-spy."""

import os
import re
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from harness import BUILD, shell
from live_recording import AS_NOBODY
from targets import PEERS
from timing import Table

ROUNDS, PEER_ROUNDS = 21, 3
DEPTHS = (5, 50)


def own_seconds(command):
    """py-spy may end with an error once its child has gone."""
    return float(re.search(rb"elapsed (\S+)", shell(command, status=None, cwd="/").stderr)[1])


def measure_depth(table, folder, depth):
    work = f"{sys.executable} {folder}/timed.py {depth}"
    ours = f"{folder}/pkrec -o - -- {work} >/dev/null"
    commands = {"bare": work, "an ordinary user": ours}
    if not os.geteuid():
        commands |= {"root": ours, "an ordinary user": " ".join([*AS_NOBODY, ours])}
    turns = [{who: own_seconds(command) for who, command in commands.items()}
             for _ in range(ROUNDS)]
    peer = "not installed"
    if py_spy := shutil.which("py-spy") or shutil.which("py-spy", path=PEERS.resolve()):
        spied = f"{py_spy} record --native -r 999 -f raw -o /dev/null -- {work}"
        ratio = statistics.median(own_seconds(spied) / own_seconds(work)
                                  for _ in range(PEER_ROUNDS))
        peer = f"{ratio - 1:+.0%}"
    for who, must, aim in (("root", 1.05, 1.02), ("an ordinary user", 1.15, 1.05)):
        if who in commands:
            ratio = statistics.median(turn[who] / turn["bare"] for turn in turns)
            table.judge(f"Slowdown of Python under {depth} callers, for {who}", f"{ratio - 1:+.1%}",
                        peer, ratio=ratio, must=must, aim=aim, lower_is_better=True)


def measure():
    table = Table("What", "Ours", "`py-spy --native`", "Ratio", "Must", "Aim", "Reached")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for path in (BUILD / "bin/pkrec", Path(__file__).parent / "workloads/timed.py"):
            os.chmod(shutil.copy(path, folder), 0o755)
        for depth in DEPTHS:
            measure_depth(table, folder, depth)
    return table.held
