"""Times whole processes, and prints results beside their targets."""

import shlex
import statistics
import subprocess
import time
from pathlib import Path

RUNS = 5


def run_once(pipeline, wrapper=()):
    """Seconds from the first stage's start to the last one's end. No shell is timed."""
    stages = [[*wrapper, *shlex.split(stage)] for stage in pipeline.split(" | ")]
    processes, feed = [], subprocess.DEVNULL
    start = time.perf_counter()
    for stage in stages:
        output = subprocess.DEVNULL if stage is stages[-1] else subprocess.PIPE
        processes.append(subprocess.Popen(stage, stdin=feed, stdout=output,
                                          stderr=subprocess.DEVNULL))
        if feed is not subprocess.DEVNULL:
            feed.close()
        feed = processes[-1].stdout
    statuses = [process.wait() for process in processes]
    if any(statuses):
        raise ChildProcessError(f"`{pipeline}` exited {statuses}")
    return time.perf_counter() - start


def medians(*pipelines, runs=RUNS):
    """Each one's median, taken in turns so that the machine's drift hits all alike."""
    times = [[] for _ in pipelines]
    for _ in range(runs):
        for pipeline, taken in zip(pipelines, times):
            taken.append(run_once(pipeline))
    return [statistics.median(taken) for taken in times]


def peak_megabytes(pipeline):
    """The sum of the stages' peak resident sizes. It also warms the cache."""
    log = Path("peak.txt")
    log.write_text("")
    run_once(pipeline, ("/usr/bin/time", "-a", "-o", str(log), "-f", "%M"))
    return sum(map(int, log.read_text().split())) / 1000


def shown(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


class Table:
    """Markdown rows, and whether every "must reach" has held."""

    def __init__(self, *headings):
        self.held = True
        print()
        self.line(*headings)
        self.line(*["---"] * len(headings))

    @staticmethod
    def line(*cells):
        print("| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |", flush=True)

    def judge(self, *cells, ratio, must, aim=None, lower_is_better=False):
        def reaches(target):
            return ratio <= target if lower_is_better else ratio >= target

        self.held &= not must or reaches(must)
        verdict = ("" if not must else "aim" if aim and reaches(aim)
                   else "must" if reaches(must) else "MISSED")
        self.line(*cells, *(f"{value:.3g}×" if value else "" for value in (ratio, must, aim)),
                  verdict)
