"""Measures pk beside its peers, and fails where a "must reach" does not hold.

Arguments pick parts. `speed=PATTERN` takes only the rows whose command matches. Recordings are kept
in build/bench; remove that folder to record them afresh. Run it on a quiet machine. PK_PEERS lists
more folders with a perf to try, as PATH does.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import busy_cpus
import cores
import cpu_time
import gain
import keeping
import latency
import memory
import page
import python
import recording
import runtimes
import shapes
import targets
import verdict
from harness import BUILD

PARTS = {"speed": targets.speed, "size": targets.size, "scaling": targets.scaling,
         "busy-cpus": busy_cpus.keeping_up, "own-time": busy_cpus.own_time,
         "cores": cores.two_cores, "dearest": cores.dearest,
         "window": targets.window, "recording": recording.measure, "shapes": shapes.measure,
         "verdict": verdict.measure, "cpu-time": cpu_time.measure, "memory": memory.measure,
         "java": runtimes.java, "go": runtimes.go, "python": python.measure,
         "latency": latency.measure,
         "where": targets.where, "gain": gain.measure, "page": page.measure,
         "keep": keeping.measure, "lasting": keeping.lasting}


def install_peers():
    """Debian's perf crashes on two of the rows, and Debian has no samply or py-spy."""
    if not targets.PEERS.exists() and shutil.which("micromamba"):
        print("Installing the peers from conda-forge into", Path("peers").resolve())
        subprocess.run(["micromamba", "create", "-y", "-q", "-p", Path("peers").resolve(),
                        "-c", "conda-forge", "linux-perf", "samply", "py-spy"], check=True)


def main(words):
    folder = BUILD / "bench"
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    install_peers()
    os.environ.update(PATH=f"{BUILD / 'bin'}:{os.environ['PATH']}", HOME=str(folder))
    os.environ.pop("DEBUGINFOD_URLS", None)
    held = [PARTS[name](*arguments)
            for name, *arguments in (word.split("=", 1) for word in words or PARTS)]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
