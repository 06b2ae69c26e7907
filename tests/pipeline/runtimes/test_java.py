"""Java's own frames, for root and an ordinary user, in each JVM that is installed."""

import os
import re
import shutil
import signal
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from fuzz.seeds import hotspot
from harness import (BUILD, WORKLOADS, as_json, compile_workload, need_root, need_sampling, run,
                     samples)
from live_recording import controlled, finished, proceed, read_number, started, unprivileged
from marked_source import line_of

PREFIXES = map(Path, filter(None, os.environ.get("PK_RUNTIMES", "").split(":")))
JAVAS = ["java", *(str(path / "bin/java") for path in PREFIXES if (path / "bin/java").exists())]
every_java = pytest.mark.parametrize("java", JAVAS)
pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")

EXACT = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
G1 = ["-XX:+UseG1GC"]  # the default, but for the smallest machines; its loops have safepoints
TIERS = {"interpreter": ["-Xint"], "c1": ["-XX:TieredStopAtLevel=1"], "default": G1,
         "exact": [*EXACT, "-XX:+UseSerialGC"]}
STEPS = 1_500_000


@pytest.fixture(scope="module")
def classes():
    """A folder that anyone may read, with the workloads and a copy of pkrec."""
    need_sampling()
    if not shutil.which("javac"):
        pytest.skip("javac is not installed")
    include = Path(shutil.which("javac")).resolve().parents[1] / "include"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run("javac", "--release", "11", "-d", folder, WORKLOADS / "java/Shapes.java")
        for library in ("native", "future"):
            compile_workload(f"java/{library}.c", folder / f"{library}.so", "-shared", "-fPIC",
                             f"-I{include}", f"-I{include}/linux")
        shutil.copy(BUILD / "bin/pkrec", folder)
        for path in (folder, *folder.iterdir()):
            path.chmod(0o755)
        yield folder


def shape(classes, *words, java="java", flags=()):
    return [java, *flags, "-cp", classes, "Shapes", *words]


def record(command, *options, pkrec=("pkrec",), output="run.pkd"):
    """What the command printed. An ordinary user may not write here, so it goes through a pipe."""
    done = run(*pkrec, *options, "-o", "-", "--", *command, cwd="/")
    Path(output).write_bytes(done.stdout)
    return done.stderr.decode()


def stacks(*options):
    return [sample["stack"] for sample in samples("run.pkd", *options)
            if not sample.get("unsampled")]


def names(stack):
    return [frame["symbol"] for frame in stack]


def place(function, mark):
    return f"Shapes.{function}", "Shapes.java", line_of("java/Shapes.java", mark)


def route(stack):
    return [(frame["symbol"], frame["file"], frame["line"]) for frame in stack
            if frame["language"] == "java"]


def warnings():
    return " ".join(as_json("pkinfo", "run.pkd")["warnings"])


def assert_whole(found, least=100):
    """Each ends at the start of a thread."""
    assert len(found) > least
    ends = Counter(stack[-1]["dso"] for stack in found)
    assert ends["libc.so.6"] >= 0.99 * len(found), ends


def with_java(found):
    return [stack for stack in found if any(frame["language"] == "java" for frame in stack)]


def assert_callers_cost_3_to_1():
    everything = with_java(stacks())
    assert_whole(everything)
    found = [route(stack) for stack in everything if "Shapes.callers" in names(stack)]
    assert len(found) > 200
    for caller, share in (("heavy", 0.75), ("light", 0.25)):
        expected = [place("work", "work"), place(caller, caller),
                    place("callers", f"calls {caller}")]
        assert sum(frames[:3] == expected for frames in found) / len(found) == pytest.approx(
            share, abs=0.05)


@every_java
@pytest.mark.parametrize("tier", TIERS)
def test_callers_have_their_shares_and_lines(classes, java, tier):
    steps = STEPS // 8 if tier == "interpreter" else STEPS
    record(shape(classes, "callers", steps, java=java, flags=TIERS[tier]))
    assert_callers_cost_3_to_1()


@every_java
def test_an_ordinary_user_gets_the_same(classes, java):
    record(shape(classes, "callers", STEPS, java=java, flags=G1), pkrec=unprivileged(classes))
    assert_callers_cost_3_to_1()


def record_attached(command, pkrec=("pkrec",)):
    with started(*command, cwd="/") as jvm, open("run.pkd", "wb") as output:
        pid = read_number(jvm.stdout)
        with controlled("-p", pid, "-o", "-", pkrec=pkrec, stdout=output, cwd="/") as recorder:
            proceed(jvm)
            read_number(jvm.stdout)
            recorder.tell("stop")
            finished(recorder)


@every_java
@pytest.mark.parametrize("who", ["root", "user"])
def test_a_running_jvm(classes, java, who):
    *as_user, pkrec = unprivileged(classes) if who == "user" else need_root() or ["pkrec"]
    command = shape(classes, "attached", STEPS, java=java, flags=G1)
    record_attached([*as_user, *command], [*as_user, pkrec])
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if who == "user" and scope.exists() and int(scope.read_text()):
        assert "ptrace_scope" in warnings()
    else:
        assert_callers_cost_3_to_1()


@every_java
@pytest.mark.parametrize("collector", ["G1", pytest.param("Parallel", marks=pytest.mark.heavy)])
def test_stubs_exceptions_and_the_collector(classes, java, collector):
    flags = [f"-XX:+Use{collector}GC", "-Xmx300m", "-Xmn30m"]
    record(shape(classes, "library", 800_000, java=java, flags=flags))
    found = with_java(stacks())
    assert_whole(found + [stack for stack in stacks() if "arraycopy" in str(names(stack)[0])])
    collecting = [sample["stack"] for sample in samples("run.pkd")
                  if re.match("GC Thread|ParGC", sample["comm"] or "")
                  and any(frame["dso"] == "libjvm.so" for frame in sample["stack"])]
    assert_whole(collecting, least=10)
    assert any("arraycopy" in (stack[0]["symbol"] or "") and stack[0]["dso"] == "[jvm]"
               and "Shapes.library" in names(stack) for stack in found)
    puts = [frames[index:index + 2] for frames in map(route, found)
            for index, frame in enumerate(frames[:-1])
            if frame[0] == "java.util.HashMap.put" and frames[index + 1][0] == "Shapes.library"]
    assert puts and {(put[1], caller) for put, caller in puts} == {
        ("java/util/HashMap.java", place("library", "put"))}
    # No caller is left out or made up, however little of a frame there is yet.
    for frames in map(route, found):
        own = [frame[0] for frame in frames if frame[0].startswith("Shapes")]
        if "Shapes.brief" in own:
            assert own[-2:] == ["Shapes.library", "Shapes.main"]
            assert set(own[own.index("Shapes.brief"):-2]) == {"Shapes.brief"}
            assert own.count("Shapes.brief") <= 21


@every_java
def test_java_calls_c_which_calls_java(classes, java):
    record(shape(classes, "native", 5000, classes / "native.so", java=java))
    found = with_java(stacks())
    assert_whole(found)
    wanted = {"Java_Shapes_inC", "work_in_c", "Shapes.work", "Shapes.fromC", "Shapes.inC",
              "Shapes.main"}
    routes = Counter(tuple(name for name in names(stack) if name in wanted) for stack in found)
    outer = ("Java_Shapes_inC", "Shapes.inC", "Shapes.main")
    assert routes[("work_in_c", *outer)] > 10
    assert routes[("Shapes.work", "Shapes.fromC", *outer)] > 50
    assert {frames[-3:] for frames in routes if len(frames) > 2} == {outer}


def generations_seen(printed):
    """Checks that each is named only while it ran."""
    times = {name: range(int(start), int(end))
             for name, start, end in re.findall(r"(Generation\d+) (\d+) (\d+)", printed)}
    seen = set()
    for sample in samples("run.pkd"):
        for name in re.findall(r"(Generation\d+)\.", str(names(sample["stack"]))):
            assert sample["time_ns"] in times[name]
            seen.add(name)
    return seen


@every_java
@pytest.mark.parametrize("steps, flags", [
    (12000, []), (1000, ["-Xint"]),
    pytest.param(12000, ["-XX:-UsePerfData"], marks=pytest.mark.heavy)], ids=str)
def test_no_sample_is_given_to_the_class_that_took_its_place(classes, java, steps, flags):
    printed = record(shape(classes, "generations", steps, 20, java=java,
                           flags=["-XX:+UseSerialGC", *flags]))
    assert len(generations_seen(printed)) >= 10


@every_java
def test_nor_when_the_recorder_falls_behind(classes, java):
    command = shape(classes, "generations", 6000, 30, java=java, flags=["-XX:+UseSerialGC"])
    with started("pkrec", "-o", "run.pkd", "--", *command) as recorder:
        printed = b""
        for _ in range(3):
            for action in (signal.SIGCONT, signal.SIGSTOP):
                recorder.send_signal(action)
                printed += b"".join(recorder.stderr.readline() for _ in range(4))
        recorder.send_signal(signal.SIGCONT)
        printed += recorder.stderr.read()
        finished(recorder)
    assert generations_seen(printed.decode())
    assert "[unconfirmed]" in warnings()


@every_java
@pytest.mark.parametrize("exact", [False, True])
def test_inlined_methods_are_approximate_without_the_flag(classes, java, exact):
    record(shape(classes, "inlined", 20000, java=java, flags=["-Xbatch", *EXACT * exact]))
    found = [stack for stack in stacks() if "Shapes.inlined" in names(stack)]
    marked = sum(stack[0].get("approximate", False) for stack in found)
    assert ("-XX:+DebugNonSafepoints" in warnings()) != exact
    if exact:
        expected = [place("thrice", "thrice"), place("inlined", "inlined")]
        assert not marked
        assert sum(route(stack)[:2] == expected and stack[0]["inlined"]
                   for stack in found) > 0.7 * len(found)
    else:
        assert marked > 0.8 * len(found)


def test_approximate_frames_get_no_verdict(classes):
    flags = ["-Xcomp", "-XX:-TieredCompilation", "-XX:+UseG1GC",
             *(f"-XX:CompileCommand={command}" for command in (
                 "quiet", "compileonly,Shapes::*", "dontinline,Shapes::heavy",
                 "dontinline,Shapes::light", "inline,Shapes::work"))]
    record(shape(classes, "callers", STEPS // 4, flags=flags))
    inlined = [stack for stack in stacks() if stack[0]["inlined"] and stack[0].get("approximate")]
    assert len(inlined) > 50 and {stack[0]["symbol"] for stack in inlined} >= {"Shapes.work"}
    diff = as_json("pkdiff", "run.pkd", "run.pkd")
    assert "-XX:+DebugNonSafepoints" in " ".join(diff["notes"])
    shares = {row["symbol"]: row["base_percent"] for row in diff["rows"]}
    assert shares.get("Shapes.work", 0) < shares["Shapes.heavy"]


@pytest.mark.heavy
def test_pkdiff_names_a_method_that_is_a_fifth_slower(classes):
    flags = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Shapes::*"]
    with open("100.pkd", "wb") as base, open("120.pkd", "wb") as slower:
        for percent, output in [(100, base), (120, slower)] * 8:
            record(shape(classes, "two", STEPS, percent, flags=flags))
            output.write(Path("run.pkd").read_bytes())
    rows = {row["symbol"]: row for row in as_json("pkdiff", "100.pkd", "120.pkd")["rows"]}
    assert rows["Shapes.work"]["verdict"] == "slower"
    assert rows["Shapes.work"]["change_percent"] == pytest.approx(20, abs=10)
    assert rows["Shapes.steady"]["verdict"] == "unclear"


@every_java
def test_a_wait_is_named_after_the_line_that_slept(classes, java):
    record(shape(classes, "nap", 0, java=java), "--off-cpu")
    rows = as_json("pkreport", "--event", "off-cpu", "run.pkd")["rows"]
    assert "Shapes.nap" in str(rows)
    assert any(place("nap", "nap") in route(stack) for stack in stacks("--event", "off-cpu"))


@every_java
def test_a_virtual_thread_is_above_its_carrier(classes, java):
    if int(re.search(r'version "(\d+)', run(java, "-version").stderr.decode())[1]) < 21:
        pytest.skip("Java before 21 has no virtual threads")
    record(shape(classes, "virtual", STEPS, java=java))
    found = [stack for stack in stacks() if "Shapes.work" in names(stack)]
    assert_whole(found)
    assert all("jdk.internal.vm.Continuation.run" in names(stack) for stack in found)


def test_a_stack_past_the_copy_is_truncated_for_that_reason(classes):
    record(shape(classes, "deep", 5_000_000, flags=["-Xint"]))
    found = [names(stack) for stack in stacks() if "Shapes.work" in names(stack)]
    assert found and all(stack.count("Shapes.descend") > 200 for stack in found)
    assert {stack[-1] for stack in found} == {"[truncated]"}
    reasons = as_json("pkinfo", "run.pkd")["truncated_reasons"]
    assert reasons["copy_end"] >= len(found)


def test_the_recording_needs_neither_the_jvm_nor_the_classes(classes):
    shutil.copytree(classes, "copy")
    record(shape(Path("copy").resolve(), "callers", STEPS // 4))
    before = run("pkscript", "run.pkd").stdout
    shutil.rmtree("copy")
    assert b"Shapes.work" in before and run("pkscript", "run.pkd").stdout == before


def test_an_unknown_version_is_explained_and_not_read(classes):
    record_attached(shape(classes, "attached", STEPS // 10, classes / "future.so"))
    assert "its version is 99" in warnings()
    assert not with_java(stacks())


@pytest.mark.parametrize("option", [["--no-runtimes"], ["--call-graph", "fp"]], ids=str)
def test_a_map_that_is_written_at_exit_names_the_code(classes, option):
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
    record(["sh", "-c", '"$@" & wait; sleep 0.2; rm /tmp/perf-$!.map', "sh",
            *shape(classes, "callers", STEPS, flags=flags)], *option)
    leaves = [stack[0]["symbol"] or "" for stack in stacks() if "perf-" in (stack[0]["dso"] or "")]
    assert sum("Shapes." in name for name in leaves) > max(100, 0.8 * len(leaves))
    assert "no perf map" not in run("pkreport", "run.pkd").stdout.decode()


@pytest.mark.parametrize("version", [11, 17, 21, 25])
def test_each_versions_encodings_in_a_synthetic_jvm(version):
    """The last of the three walks is of a process that has gone."""
    Path("image").write_bytes(hotspot.image(version, "stub"))
    printed = run(BUILD / "tests/fuzz/fuzz_hotspot", "image").stdout.decode().splitlines()
    assert printed == 3 * hotspot.FRAMES
