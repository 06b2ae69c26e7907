"""How often pkdiff's verdict is right on real runs, with perf diff on the same runs beside it.

Needs build/bin on PATH. To try a few trials: python3 tests/bench/verdict.py 3
"""

import json
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "workloads" / "thirds.c"
REPEATS = 5
SLOWED = "inlined_part"
SLOWDOWN = 1.2
GATE_PERCENT = 5
WALL = "wall time"
BRIEF_SECONDS = 0.005


def output(*argv, statuses=(0,)):
    done = subprocess.run([str(word) for word in argv], capture_output=True,
                          stdin=subprocess.DEVNULL)
    if done.returncode not in statuses:
        raise RuntimeError(f"{argv} exited {done.returncode}: {done.stderr.decode()}")
    return done


def steps_a_part_for_one_second(program):
    """In millions."""
    probe = 200
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    output(program, "steps", probe, probe, probe)
    return probe / (resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before)


def record_alternately(folder, program, steps, slowdown):
    sides = {folder / "base.pkd": 1, folder / "new.pkd": slowdown}
    runs = {path: b"" for path in sides}
    for _ in range(REPEATS):
        for path, factor in sides.items():
            runs[path] += output("pkrec", "--", program, "steps", steps, steps,
                                 steps * factor).stdout
    for path, recording in runs.items():
        path.write_bytes(recording)
    return list(sides)


def perf_deltas(recordings):
    """perf diff's change in share for each function that both sides have, in points."""
    exports = [path.with_suffix(".data") for path in recordings]
    for path, export in zip(recordings, exports):
        output("pkexport", "--format", "perf", "-o", export, path)
    table = output("perf", "diff", "--force", "--sort", "symbol", *exports).stdout.decode()
    return {symbol: float(delta)
            for delta, symbol in re.findall(r"%\s+([-+][\d.]+)%\s+\[.\] (\S+)", table)}


def trial(folder, program, steps, slowdown):
    recordings = record_alternately(folder, program, steps, slowdown)
    done = output("pkdiff", "--format", "json", "--fail-above", GATE_PERCENT, *recordings,
                  statuses=(0, 1, 4))
    table = json.loads(done.stdout)
    verdicts = {row["symbol"]: row["verdict"] for row in [table["total"], *table["rows"]]
                if row["verdict"] != "unclear"}
    if table["total"]["wall_verdict"] != "unclear":
        verdicts[WALL] = table["total"]["wall_verdict"]
    return {"verdicts": verdicts, "status": done.returncode, "perf": perf_deltas(recordings)}


def count_alarms(results):
    """Any verdict is one, on wall time too, and so is a gate that does not pass."""
    return sum(bool(result["verdicts"] or result["status"]) for result in results)


def report(equal, brief, slowed):
    count = len(equal)
    alarms = count_alarms(equal)
    named = sum(result["verdicts"].get(SLOWED) == "slower" for result in slowed)
    noise = [sum(delta != 0 for delta in result["perf"].values()) for result in equal]
    print(f"A program against itself, {count} trials of {REPEATS} runs a side:")
    print(f"  pkdiff gave a verdict or failed the gate in {alarms} (target: at most 1 in 20)")
    print(f"  of those, on wall time: {sum(WALL in result['verdicts'] for result in equal)}")
    print(f"  on runs of {BRIEF_SECONDS * 1000:g} ms: {count_alarms(brief)} (the same target)")
    print(f"  perf diff showed {min(noise)} to {max(noise)} changed rows, unmarked")
    print(f"An inlined third of it made {SLOWDOWN - 1:.0%} slower, {count} trials:")
    print(f"  pkdiff named it in {named} (target: at least 19 in 20), and --fail-above "
          f"{GATE_PERCENT} exited 4 in {sum(result['status'] == 4 for result in slowed)}")
    print(f"  perf diff named it in {sum(SLOWED in result['perf'] for result in slowed)}, and "
          "showed an unchanged function as over a point faster in "
          f"{sum(result['perf'].get('first_part', 0) < -1 for result in slowed)}")
    return max(alarms, count_alarms(brief)) * 20 <= count and named * 20 >= count * 19


def measure(trials=20):
    """Prints the counts, and returns whether the targets hold. A trial takes about 20 seconds."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = folder / "thirds"
        output("gcc", "-O2", "-g", "-pthread", SOURCE, "-o", program)
        steps = steps_a_part_for_one_second(program)
        equal = [trial(folder, program, steps, 1) for _ in range(trials)]
        brief = [trial(folder, program, steps * BRIEF_SECONDS, 1) for _ in range(trials)]
        slowed = [trial(folder, program, steps, SLOWDOWN) for _ in range(trials)]
    return report(equal, brief, slowed)


if __name__ == "__main__":
    sys.exit(not measure(*map(int, sys.argv[1:])))
