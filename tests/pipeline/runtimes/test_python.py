"""Python's own frames, for root and an ordinary user, in each CPython that is installed."""

import os
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, WORKLOADS, as_json, compile_workload, need_sampling, run, samples, text
from live_recording import (controlled, finished, need_mount_namespace, need_tracepoints, proceed,
                            read_number, started, unprivileged)
from skips import FIRST_PID_NAMESPACE

SYSTEM = Path("/usr/bin/python3")
PREFIXES = map(Path, filter(None, os.environ.get("PK_RUNTIMES", "").split(":")))
OTHERS = [prefix / "bin/python3" for prefix in PREFIXES if (prefix / "bin/python3").exists()]
every_python = pytest.mark.parametrize("python", [SYSTEM, *OTHERS], ids=lambda path: path.parts[-3])
UNCONFIRMED = "[unconfirmed]"


def need_bpf():
    need_mount_namespace()
    if os.stat("/proc/self/ns/pid").st_ino != FIRST_PID_NAMESPACE:
        pytest.skip("BPF needs the host's PID namespace")


def ask(python, expression):
    return text(python, "-c", f"import sys, sysconfig; print({expression})").strip()


@pytest.fixture(scope="module")
def scripts():
    """A folder that anyone may read, with the workloads and a copy of pkrec."""
    need_sampling()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path in (*(WORKLOADS / "python").glob("*.py"), BUILD / "bin/pkrec"):
            shutil.copy(path, folder)
        compile_workload("python/native.c", folder / "native.so", "-shared", "-fPIC")
        for path in (folder, *folder.iterdir()):
            path.chmod(0o755)
        yield folder


@pytest.fixture(params=["root", "user"])
def pkrec(request, scripts):
    if request.param == "user":
        return unprivileged(scripts)
    need_bpf()
    return ["pkrec"]


def record(pkrec, *words, output="run.pkd"):
    """What the command printed. An ordinary user may not write here, so it goes through a pipe."""
    done = run(*pkrec, "-o", "-", *words, cwd="/")
    Path(output).write_bytes(done.stdout)
    return done.stderr.decode()


def shapes(scripts, *functions, python=SYSTEM):
    return ["--", python, scripts / "shapes.py", scripts / "native.so", *functions]


def stacks(*options):
    return [sample["stack"] for sample in samples("run.pkd", *options)
            if not sample.get("unsampled")]


def names(stack):
    return [frame["symbol"] for frame in stack]


def in_python(stack):
    return [frame for frame in stack if frame["language"] == "python"]


def line_of(script, mark):
    lines = (WORKLOADS / "python" / script).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}")]
    return number


def warnings():
    return " ".join(as_json("pkinfo", "run.pkd")["warnings"])


def assert_callers_cost_3_to_1(scripts, qualified):
    found = [stack for stack in stacks() if "work" in names(stack)]
    assert len(found) > 300
    assert sum(names(stack)[-1] == "_start" for stack in found) >= 0.99 * len(found)
    routes = Counter(tuple((frame["symbol"], frame["line"]) for frame in in_python(stack)[1:])
                     for stack in found)
    for caller, share in (("heavy", 0.75), ("light", 0.25)):
        route = ((f"Job.{caller}" if qualified else caller, line_of("callers.py", caller)),
                 ("main", line_of("callers.py", f"calls {caller}")),
                 ("<module>", line_of("callers.py", "start")))
        assert routes.pop(route) / len(found) == pytest.approx(share, abs=0.05)
    assert not routes
    leaves = Counter(in_python(stack)[0]["line"] for stack in found)
    assert leaves[line_of("callers.py", "loop")] + leaves[line_of("callers.py", "sum")] \
        > 0.98 * len(found)
    assert leaves.most_common(1)[0][0] == line_of("callers.py", "sum")
    assert {frame["file"] for stack in found for frame in in_python(stack)} == {
        str(scripts / "callers.py")}
    assert "Python" not in warnings()


@every_python
def test_two_callers_have_their_shares_and_lines(pkrec, scripts, python):
    record(pkrec, "--", python, scripts / "callers.py", 1)
    assert_callers_cost_3_to_1(scripts, ask(python, "sys.version_info >= (3, 11)") == "True")
    assert as_json("pkreport", "run.pkd")["rows"][0]["symbol"] == "work"


def shared_builds():
    """Debian's is always there, and not every other installation has one."""
    system = Path(ask(SYSTEM, "sysconfig.get_config_var('LIBDIR')"))
    yield Path("/usr"), system / f"libpython{ask(SYSTEM, 'sysconfig.get_python_version()')}.so.1.0"
    for python in OTHERS:
        yield from ((python.parents[1], path)
                    for path in python.parents[1].glob("lib/libpython3.*.so.1.0"))


@pytest.mark.parametrize("prefix, library", shared_builds(), ids=lambda path: path.name)
def test_a_shared_build(scripts, prefix, library):
    program = compile_workload("python/embed.c", "embed", library, f"-Wl,-rpath,{library.parent}")
    record(["env", f"PYTHONHOME={prefix}", "pkrec"], "--", program.resolve(),
           scripts / "callers.py", 1)
    assert_callers_cost_3_to_1(scripts, not re.search(r"3\.(9|10)\.", library.name))
    assert "main" in {frame["symbol"] for frame in stacks()[300] if frame["dso"] == "embed"}


def pairs(callers):
    """Of the samples in a native function: how many have the right caller, and the wrong one."""
    right = wrong = total = 0
    for stack in map(names, stacks()):
        for native, caller in callers.items():
            if native in stack:
                found = {name[:len(caller)] for name in stack if name} & set(callers.values())
                total += 1
                right += found == {caller}
                wrong += bool(found - {caller})
    assert total > 100
    return right / total, wrong / total


@every_python
def test_frames_are_those_of_the_instant(pkrec, scripts, python):
    record(pkrec, "--", python, scripts / "turns.py", scripts / "native.so", 0.8)
    right, wrong = pairs({"native_left": "left", "native_right": "right"})
    assert right > 0.95 and wrong < 0.002


@every_python
def test_new_code_is_not_taken_for_the_code_that_had_its_address(pkrec, scripts, python):
    record(pkrec, *shapes(scripts, "generated", python=python))
    right, wrong = pairs({"native_left": "even", "native_right": "odd_"})
    assert right > 0.95 and wrong == 0


ROUTES = {
    "through_native": "called_back native_bridge through_native <module>",
    "generators": "inner_generator outer_generator generators <module>",
    "coroutines": "awaited task coroutines <module>",
    "constructor": "__init__ constructor <module>",
    "größe_測": "größe_測 <module>",
    "recursion": "recurse " * 41 + "recursion <module>",
    "forked": "worker forked <module>",
    "red": "red",
    "blue": "blue",
}


@every_python
def test_every_way_to_reach_a_function(pkrec, scripts, python):
    printed = record(pkrec, *shapes(scripts, *list(ROUTES)[:-2], "threads", python=python))
    routes, threads = Counter(), set()
    for sample in samples("run.pkd"):
        own = [frame["symbol"].rpartition(".")[2] for frame in sample["stack"]
               if frame["dso"] in ("shapes.py", "native.so") and frame["symbol"]]
        if own[:1] == ["spin"] and "[truncated]" not in names(sample["stack"]):
            routes[" ".join(own[1:])] += 1
            threads |= {(own[1], str(sample["tid"]))} if own[1] in ("red", "blue") else set()
    assert set(routes) == set(ROUTES.values())
    assert min(routes.values()) >= 20
    assert threads == set(re.findall(r"^(red|blue) (\d+)$", printed, re.M))


@every_python
def test_lines_that_are_far_apart(pkrec, scripts, python):
    record(pkrec, *shapes(scripts, "far_lines", python=python))
    assert {in_python(stack)[1]["line"] for stack in stacks() if "spin" in names(stack)} == {
        3, 400, 5000}


def test_files_of_one_name_are_told_apart_by_their_packages(scripts):
    for package in ("one", "one/two"):
        Path(package).mkdir()
        shutil.copy(scripts / "callers.py", f"{package}/__init__.py")
    record(["env", f"PYTHONPATH={Path.cwd()}", "pkrec"], "--", SYSTEM, "-c",
           "import one.two; one.main(0.2); one.two.main(0.1)")
    rows = as_json("pkreport", "run.pkd")["rows"]
    assert [row["dso"] for row in rows if row["symbol"] == "work"] == [
        "one.__init__.py", "one.two.__init__.py"]
    listing = text("pkannotate", "--dso", "one.two.__init__.py", "work", "run.pkd")
    assert re.search(r"% +\d+ +9 +total \+= number", listing)
    assert "Instructions" not in listing and "binary" not in listing


def test_a_stack_beyond_the_limit_is_truncated(pkrec, scripts):
    record(pkrec, *shapes(scripts, "beyond_limits"))
    found = [names(stack) for stack in stacks() if "spin" in names(stack)]
    assert found
    for stack in found:
        assert stack[stack.index("spin") + 1:] == ["recurse"] * 1919 + ["[truncated]"]


def test_the_interpreter_is_hidden_unless_it_is_asked_for(pkrec, scripts):
    for options, shown in (([], False), (["--runtime-frames"], True)):
        record(pkrec, *options, *shapes(scripts, "through_native"))
        found = [names(stack) for stack in stacks() if "spin" in names(stack)]
        assert found
        for stack in found:
            assert stack.count("_PyEval_EvalFrameDefault") == 2 * shown
            assert "ffi_call" in stack
            if shown:
                assert stack[stack.index("called_back") + 1] == "_PyEval_EvalFrameDefault"


def test_without_runtimes_the_frames_are_native_and_the_recording_says_so(pkrec, scripts):
    record(pkrec, "--no-runtimes", *shapes(scripts, "red"))
    assert not any(map(in_python, stacks()))
    assert any("_PyEval_EvalFrameDefault" in names(stack) for stack in stacks())
    assert re.search("native frames only, not Python's: .*--no-runtimes", warnings())


def test_frame_pointers_give_native_frames_and_the_recording_says_so(scripts):
    record(["pkrec"], "--call-graph", "fp", *shapes(scripts, "red"))
    assert re.search("native frames only, not Python's: .*--call-graph dwarf", warnings())


def test_an_unknown_version_is_explained(scripts):
    """A copy of the interpreter that calls itself 3.99."""
    image = bytearray(SYSTEM.read_bytes())
    address = int(re.search(r"(\w+) R Py_Version", text("nm", "-D", SYSTEM))[1], 16)
    section = re.search(r"\.rodata +\w+ +(\w+) +(\w+)", text("readelf", "-SW", SYSTEM))
    image[address - int(section[1], 16) + int(section[2], 16) + 2] = 99
    future = Path("python3.99").resolve()
    future.write_bytes(image)
    future.chmod(0o755)
    record(["env", "PYTHONHOME=/usr", "pkrec"], *shapes(scripts, "red", python=future))
    assert stacks() and not any(map(in_python, stacks()))
    assert re.search("python3.99 has native frames only.* 3.9 to 3.15", warnings())


def test_a_running_process_is_attached_to(pkrec, scripts):
    with started(*pkrec[:-1], *shapes(scripts, "when_told")[1:], cwd="/") as process, \
            open("run.pkd", "wb") as output, \
            controlled("-o", "-", "-p", read_number(process.stdout), pkrec=pkrec, stdout=output,
                       cwd="/") as recorder:
        proceed(process)
        finished(process)
        finished(recorder)
    routes = Counter(tuple(names(in_python(stack))) for stack in stacks())
    assert routes["spin", "when_told", "<module>"] > 100


def test_waits_from_before_an_attach_give_no_warning(scripts):
    need_bpf()
    with started(*shapes(scripts, "naps")[1:]) as process:
        record(["pkrec"], "--off-cpu", "-p", read_number(process.stdout), "--duration", 100)
    assert sum("naps" in names(stack) for stack in stacks()) > 5
    assert UNCONFIRMED not in warnings()


def test_a_container_with_its_own_pids_and_files(scripts):
    need_mount_namespace()
    Path("inside").mkdir()
    hidden = Path("inside/python3").resolve()
    record(["pkrec"], "--", "unshare", "-mpf", "sh", "-c",
           f"mount -t tmpfs none {hidden.parent} && cp {SYSTEM} {hidden} && PYTHONHOME=/usr "
           f"{hidden} {scripts}/shapes.py - threads forked")
    callers = {names(in_python(stack))[1] for stack in stacks() if "spin" in names(stack)}
    assert callers == {"red", "blue", "worker"}


def test_what_python_execs_is_not_held(pkrec, scripts):
    assert re.search(r"TracerPid:\s*0\n", record(pkrec, *shapes(scripts, "becomes_shell")))
    assert any("becomes_shell" in names(stack) for stack in stacks())


def test_a_program_that_has_a_tracer_has_its_frames(scripts):
    """So pkrec does not trace it, which could wake its threads for signals that it ignores."""
    record(unprivileged(scripts), "--", "strace", "-o", "/dev/null", "-e", "trace=none",
           *shapes(scripts, *["red"] * 8)[1:])
    assert sum("red" in names(stack) for stack in stacks()) > 20


def slept_on(stack):
    return [(frame["symbol"], frame["line"]) for frame in in_python(stack)[:1]]


def test_a_wait_has_the_line_that_slept(pkrec, scripts):
    record(pkrec, "--off-cpu", *shapes(scripts, "sleeper"))
    waited = sum(sample["period"] for sample in samples("run.pkd", "--event", "off-cpu")
                 if slept_on(sample["stack"]) == [("sleeper", line_of("shapes.py", "sleep"))])
    assert waited > 0.5e9
    first = as_json("pkreport", "--event", "off-cpu", "--where", "state == sleeping", "--sort",
                    "wait,symbol,srcline", "run.pkd")["rows"][0]
    assert first["symbol"] == "sleeper"
    assert first["srcline"].endswith(f"shapes.py:{line_of('shapes.py', 'sleep')}")


def test_a_wait_at_the_very_start_has_its_line(scripts):
    need_bpf()
    record(["pkrec"], "--off-cpu", "--", SYSTEM, "-S", "-c", "import time\ntime.sleep(0.2)")
    longest = max(samples("run.pkd", "--event", "off-cpu", "--where", "state == sleeping"),
                  key=lambda sample: sample["period"])
    assert slept_on(longest["stack"]) == [("<module>", 2)]


def test_a_wait_is_named_after_the_caller_of_the_standard_library(scripts):
    need_bpf()
    record(["pkrec"], "--off-cpu", *shapes(scripts, "read"))
    rows = as_json("pkreport", "--event", "off-cpu", "run.pkd")["rows"]
    assert ("Event.wait", "read") in [(row["wait"], row["symbol"]) for row in rows]


@pytest.mark.heavy
def test_a_function_made_a_fifth_slower_is_named(pkrec, scripts):
    for name, seconds in (("old", 0.25), ("new", 0.3)) * 3:
        record(pkrec, "--", SYSTEM, "-S", scripts / "versions.py", seconds)
        with open(f"{name}.pkd", "ab") as runs:
            runs.write(Path("run.pkd").read_bytes())
    rows = as_json("pkdiff", "old.pkd", "new.pkd")["rows"]
    slower = [row["symbol"] for row in rows if row["verdict"] == "slower"]
    assert "changed" in slower and "unchanged" not in slower


def test_a_process_that_cannot_be_stopped_has_native_frames_and_a_reason(scripts):
    record(unprivileged(scripts), *shapes(scripts, "undumpable", "red"))
    assert sum("_PyEval_EvalFrameDefault" in names(stack) for stack in stacks()) > 20
    assert "red" not in {name for stack in stacks() for name in names(stack)}
    assert re.search("native frames only, not Python's: ptrace is not allowed", warnings())


def test_frames_that_were_not_captured_are_marked_and_explained(scripts):
    record(unprivileged(scripts), "-e", "cpu-clock", "-e", "page-faults/period=2/",
           *shapes(scripts, "red"))
    found = [set(names(in_python(stack))) for stack in stacks("--event", "page-faults/period=2/")]
    # A stop that falls on a faulting instruction serves that fault too.
    assert found.count({UNCONFIRMED}) >= 0.9 * len(list(filter(None, found))) > 0
    assert f"have {UNCONFIRMED} in place of frames" in warnings()


def test_a_tracepoint_has_python_frames(scripts):
    need_bpf()
    need_tracepoints()
    record(["pkrec"], "-g", "-e", "syscalls:sys_enter_clock_nanosleep", *shapes(scripts, "sleeper"))
    assert [*map(slept_on, stacks())] == [[("sleeper", line_of("shapes.py", "sleep"))]]


def test_a_tracepoint_keeps_its_python_frames_after_a_child_has_exited(scripts):
    need_bpf()
    need_tracepoints()
    record(["pkrec"], "-g", "-e", "syscalls:sys_enter_clock_nanosleep",
           *shapes(scripts, "forked", "sleeper"))
    assert [*map(slept_on, stacks())] == [[("sleeper", line_of("shapes.py", "sleep"))]]


@pytest.mark.parametrize("options", [[], ["-b", "--branch-source", "software"]])
def test_a_stop_is_no_sleep_of_the_program(scripts, options):
    record(unprivileged(scripts), "--off-cpu", *options, "--", SYSTEM, "-S", scripts / "callers.py",
           0.3)
    assert sum("work" in names(stack) for stack in stacks("--event", "cpu-clock")) > 100
    sleeps = as_json("pklatency", "--kind", "wait", "run.pkd")["rows"]
    assert sum(row["count"] for row in sleeps) < 10 + len(stacks("--event", "cpu-clock")) / 20


def test_only_names_are_stored_and_they_outlast_the_program(pkrec, scripts):
    record(pkrec, *shapes(scripts, "secret"))
    contents = run("zstd", "-dc", "run.pkd").stdout
    assert b"secret" in contents and b"correct-horse" not in contents
    assert text("pkscript", "run.pkd") == text("pkscript", stdin=run("pkmerge", "run.pkd").stdout)
