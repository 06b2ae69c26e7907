"""What recording costs a Java and a Go program, and whether javac's profile agrees with JFR's."""

import json
import shutil
import statistics
from collections import Counter
from pathlib import Path

from harness import compile_workload, run, samples
from recording import ROUNDS, own_seconds
from timing import Table

WORKLOADS = Path(__file__).parent / "workloads"
LEADING = 20
METHOD = """
    static <T extends Comparable<T>> Map<String, List<T>> m{0}(List<T> all, int least) {{
        return all.stream().filter(x -> x.hashCode() > least).sorted()
            .collect(Collectors.groupingBy(x -> "k" + x + {0}));
    }}"""


def slowdown(table, language, timed):
    works = [timed, f"./{compile_workload(WORKLOADS / 'timed.c', 'timed')} compute"]
    turns = [[own_seconds(f"pkrec -o cost.out -- {work}") / own_seconds(work) for work in works]
             for _ in range(ROUNDS)]
    ours, c = map(statistics.median, zip(*turns))
    # A hundredth is within this measurement's noise.
    table.judge(f"Slowdown of {language}, and of C", f"{ours - 1:+.1%}", f"{c - 1:+.1%}",
                ratio=ours / c, must=1.01, lower_is_better=True)


def record_javac():
    """Both profilers watch one run. Returns their stacks of Java code on the main thread."""
    sources = [Path(f"Source{number}.java") for number in range(400)]
    for source in sources:
        source.write_text(f"import java.util.*; import java.util.stream.*; class {source.stem} {{"
                          + "".join(map(METHOD.format, range(10))) + "}")
    flags = ["+UnlockDiagnosticVMOptions", "+DebugNonSafepoints",
             "FlightRecorderOptions=stackdepth=2048",
             "StartFlightRecording=filename=javac.jfr,settings=none,"
             "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=2ms"]
    run("pkrec", "-o", "javac.pkd", "--", "javac", *(f"-J-XX:{flag}" for flag in flags), "-d",
        "classes", *sources, timeout=600)
    events = json.loads(run("jfr", "print", "--json", "--stack-depth", "2048", "--events",
                            "jdk.ExecutionSample", "javac.jfr", timeout=600).stdout)
    theirs = [[f"{frame['method']['type']['name']}.{frame['method']['name']}".replace("/", ".")
               for frame in event["values"]["stackTrace"]["frames"]]
              for event in events["recording"]["events"]]
    # JFR takes no samples in the JVM's own code or in stubs.
    ours = [[frame["symbol"] for frame in sample["stack"]] for sample in samples("javac.pkd")
            if sample["stack"][0]["language"] == "java"]
    return [[stack for stack in side if "com.sun.tools.javac.Main.main" in stack]
            for side in (ours, theirs)]


def agreement(table):
    sides = record_javac()
    for what, functions in (("self", lambda stack: stack[:1]), ("total", set)):
        ours, theirs = (Counter(name for stack in side for name in functions(stack)
                                if "Lambda" not in name) for side in sides)
        leading = [name for name, _ in theirs.most_common(LEADING if what == "self" else 200)]
        worst = max(abs(ours[name] / len(sides[0]) - theirs[name] / len(sides[1]))
                    for name in leading)
        table.held &= worst <= 0.05
        table.line(f"javac: the largest difference from JFR in the {what} shares of its "
                   f"{len(leading)} leading methods", f"{100 * worst:.1f} points",
                   f"{len(sides[0])} and {len(sides[1])} samples", "", "5 points", "",
                   "must" if worst <= 0.05 else "MISSED")


def java():
    table = Table("What", "Ours", "Peer", "Ratio", "Must", "Aim", "Reached")
    if shutil.which("javac"):
        run("javac", "-d", ".", WORKLOADS / "Timed.java")
        slowdown(table, "Java", "java -cp . Timed")
        agreement(table)
    else:
        table.line("Java", "skipped: javac is not installed")
    return table.held


def go():
    table = Table("What", "Ours", "Peer", "Ratio", "Must", "Aim", "Reached")
    run("go", "build", "-o", "timed-go", WORKLOADS / "timed.go", timeout=600)
    slowdown(table, "Go", "./timed-go")
    return table.held
