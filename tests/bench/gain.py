"""What Clang gains from software branch records, beside instrumented PGO, as pkdiff judges it.

The programs are the Duktape JavaScript engine and nlohmann's JSON library. Training and timing use
different data. `gain=0.1` runs a tenth of the work, which shows only that the steps succeed.
"""

import math
import platform
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import as_json, run, text
from timing import Table, shown

HERE = Path(__file__).resolve().parent / "workloads"
DUKTAPE = Path("/usr/share/duktape")
FLAGS = ["-O2", "-gline-tables-only", "-fdebug-info-for-profiling"]
TRAINING_RATE = 1_000_000
TRAINING_SEED, TIMING_SEED = 1, 2
RUNS = 11
TIMED_SHARE = 0.25  # of the training's rounds

# The compiler's words, and the rounds of work in a few seconds.
PROGRAMS = {
    "duktape": (["clang", f"-I{DUKTAPE}", DUKTAPE / "duktape.c", HERE / "javascript.c", "-lm"], 80),
    "json": (["clang++", HERE / "documents.cc"], 200),
}


def llvm_tool(name):
    """The one of Clang's own version."""
    return Path(shutil.which("clang")).resolve().with_name(name)


def build(folder, compiler, *variants):
    """Each variant is a name and its flags. They are compiled at once."""
    def compile_one(variant):
        run(*compiler, *FLAGS, *variant[1:], "-o", folder / variant[0], timeout=1800)
        return folder / variant[0]

    with ThreadPoolExecutor() as pool:
        return list(pool.map(compile_one, variants))


def profile_by_samples(folder, plain, training):
    run("pkrec", "-b", "--branch-source", "software", "--branch-rate", str(TRAINING_RATE),
        "-o", folder / "training.pkd", "--", plain, *training)
    run("pkexport", "--format", "llvm", "--binary", plain, "-o", folder / "branches.txt",
        folder / "training.pkd")
    run(llvm_tool("llvm-profgen"), f"--binary={plain}", f"--output={folder}/sampled.prof",
        f"--unsymbolized-profile={folder}/branches.txt")
    return "sampled", f"-fprofile-sample-use={folder}/sampled.prof"


def profile_by_counters(folder, counting, training):
    shutil.rmtree(folder / "counts", ignore_errors=True)
    run(counting, *training)
    run(llvm_tool("llvm-profdata"), "merge", "-o", folder / "counted.prof", folder / "counts")
    return "counted", f"-fprofile-use={folder}/counted.prof"


def compare(builds, arguments):
    """pkdiff's total for each build after the first. The builds take turns."""
    if len({text(program, *arguments) for program in builds}) != 1:
        raise RuntimeError(f"the builds in {builds[0].parent} give different results")
    turns = [[run("pkrec", "-e", "cpu-clock", "--", program, *arguments).stdout
              for program in builds] for _ in range(RUNS)]
    recordings = [program.with_suffix(".pkd") for program in builds]
    for path, runs in zip(recordings, zip(*turns)):
        path.write_bytes(b"".join(runs))
    return [as_json("pkdiff", "--sort", "comm", recordings[0], path)["total"]
            for path in recordings[1:]]


def measure_program(table, name, compiler, rounds):
    folder = Path(f"gain-{name}").resolve()
    folder.mkdir(exist_ok=True)
    training = [str(rounds), str(TRAINING_SEED)]
    plain, counting = build(folder, compiler, ["plain"],
                            ["counting", f"-fprofile-generate={folder}/counts"])
    guided = build(folder, compiler, profile_by_samples(folder, plain, training),
                   profile_by_counters(folder, counting, training))
    totals = compare([plain, *guided], [str(math.ceil(rounds * TIMED_SHARE)), str(TIMING_SEED)])
    ours, theirs = (1 - total["new"] / total["base"] for total in totals)
    is_shown = totals[0]["verdict"] == "faster"
    table.judge(f"CPU time saved in {name}, of {shown(totals[0]['base'] / 1e9)}",
                *(f"{gain:.1%}, {total['verdict']}" for gain, total in zip((ours, theirs), totals)),
                ratio=0 if not is_shown else ours / theirs if theirs > 0 else 1, must=2 / 3, aim=1)


def measure(scale="1"):
    table = Table("What", "From `pkrec -b`", "Instrumented PGO", "Ratio", "Must", "Aim", "Reached")
    if platform.machine() != "x86_64":
        table.line("Gain of a Clang build", "skipped: needs x86-64")
        return True
    for name, (compiler, rounds) in PROGRAMS.items():
        measure_program(table, name, compiler, max(1, round(rounds * float(scale))))
    return table.held
