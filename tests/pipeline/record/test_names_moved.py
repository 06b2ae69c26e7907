"""Code that runs from a copy in anonymous memory, or from inside an archive."""

import os
import platform
import random
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from harness import compile_workload, need_sampling, perf_record, run, samples
from live_recording import functions, read_number, started
from naming import build_id, chains, function_addresses, unnamed_recording

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
SOURCE = "names/moved_code.c"
PAGE = 4096
RECORDERS = ["pkrec", pytest.param("perf", marks=pytest.mark.heavy)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("moved")
    for name in ("library", "opened", "replace"):
        compile_workload(SOURCE, folder / f"lib{name}.so", "-shared", "-fPIC",
                         f"-DLIBRARY=in_{name}")
    compile_workload(SOURCE, folder / "app", f"-L{folder}", "-llibrary", "-Wl,-rpath,$ORIGIN")
    return folder


@pytest.fixture(autouse=True)
def programs(built):
    need_sampling()
    for path in built.iterdir():
        shutil.copy(path, ".")


def record(recorder, *target):
    words = ["pkrec"] if recorder == "pkrec" else \
        perf_record("-e", "cpu-clock", "-F", "500", "--call-graph", "dwarf", "-N")
    run(*words, "-o", "run.out", *target)
    return samples("run.out")


def attach(recorder, *command):
    with started(*command, env=dict(os.environ, WAIT="1")) as process:
        read_number(process.stdout)
        return record(recorder, "-p", process.pid, "--", "sleep", "0.5")


def assert_runs_in(recorded, function, share=0.7):
    stacks = [functions(sample) for sample in recorded if functions(sample)[0] == function]
    assert len(stacks) > share * len(recorded)
    assert sum(stack[1:3] == ["drive", "main"] and stack[-1] == "_start"
               for stack in stacks) >= 0.95 * len(stacks)
    assert all(sample["stack"][0]["line"] for sample in recorded
               if functions(sample)[0] == function)


@pytest.mark.parametrize("recorder", RECORDERS)
@pytest.mark.parametrize("what, function", [("segment", "in_program"), ("linked", "in_library")])
def test_copied_code_keeps_its_names_and_callers(recorder, what, function):
    assert_runs_in(record(recorder, "--", "./app", what), function)


@pytest.mark.parametrize("recorder, words, function", [
    ("pkrec", "segment", "in_program"), ("pkrec", "opened ./libopened.so", "in_opened"),
    ("perf", "program", "in_program")])
def test_code_that_was_copied_before_an_attach(recorder, words, function):
    assert_runs_in(attach(recorder, "./app", *words.split()), function)


@pytest.mark.parametrize("recorder", RECORDERS)
def test_other_code_in_the_place_of_an_unloaded_library_is_not_named_after_it(recorder):
    recorded = record(recorder, "--", "./app", "unloaded", "./libopened.so")
    objects = Counter(sample["stack"][0]["dso"] for sample in recorded)
    assert sum(count for dso, count in objects.items() if (dso or "").startswith("perf-")) > 5
    assert objects["libopened.so"] <= 1


@pytest.mark.heavy
def test_node_on_large_pages():
    recorded = record("pkrec", "--", "node", "--use-largepages=silent", "-e",
                      "for (let i = 0; i < 300; i++) JSON.stringify(Array(9000).fill(0.1 + i))")
    assert sum(any("JsonStringif" in (name or "") for name in functions(sample))
               for sample in recorded) > len(recorded) / 3


def write_zip(path, names):
    """Stores each file at a page boundary, as Android's zipalign does."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("README", "text " * 999, zipfile.ZIP_DEFLATED)
        for name in names:
            entry = zipfile.ZipInfo(f"lib/{name}")
            padding = -(archive.fp.tell() + 30 + len(entry.filename) + 4) % PAGE
            entry.extra = b"\xff\xff" + padding.to_bytes(2, "little") + bytes(padding)
            archive.writestr(entry, Path(name).read_bytes())


def write_bundle(path, names):
    contents = [b"no format", *(Path(name).read_bytes() for name in names)]
    Path(path).write_bytes(b"".join(part + bytes(-len(part) % PAGE) for part in contents))


def pack(write):
    """Returns the command that runs both libraries, and where they are."""
    names = {"liblibrary.so": "in_library", "libopened.so": "in_opened"}
    write("app.pack", names)
    offsets = [Path("app.pack").read_bytes().index(Path(name).read_bytes()) for name in names]
    entries = [function_addresses(name, function)[0] for name, function in names.items()]
    return ["./app", "archive", "app.pack", offsets[0], entries[0], offsets[1], entries[1]], offsets


@pytest.mark.parametrize("recorder, write", [
    ("pkrec", write_zip), ("perf", write_zip), ("pkrec", write_bundle)])
def test_libraries_inside_an_archive(recorder, write):
    command, offsets = pack(write)
    recorded = record(recorder, "--", *command)
    assert_runs_in(recorded, "in_library", 0.3)
    assert_runs_in(recorded, "in_opened", 0.3)
    assert {sample["stack"][0]["dso"] for sample in recorded
            if functions(sample)[0] == "in_opened"} == \
        {"libopened.so" if write is write_zip else f"+{offsets[1]:#x}"}


@pytest.mark.heavy
def test_an_archive_that_was_rewritten_names_nothing():
    record("perf", "--", *pack(write_zip)[0])
    shutil.copytree(".", f"kept/{os.getcwd()}", ignore=shutil.ignore_patterns("kept"))
    write_zip("app.pack", ["libreplace.so"])
    assert not any((functions(sample)[0] or "").startswith("in_") for sample in samples("run.out"))
    assert_runs_in(samples("--symfs", "kept", "run.out"), "in_library", 0.3)


def test_pksym_reads_a_library_from_its_archive_and_survives_damage():
    write_zip("app.apk", ["libopened.so"])
    unnamed = unnamed_recording(f"{os.getcwd()}/app.apk!/lib/libopened.so",
                                function_addresses("libopened.so", "in_opened")[:1],
                                build_id("libopened.so"))

    def name():
        run("pksym", unnamed, "-o", "named.pkd")
        return chains("named.pkd")[0][0][0]

    assert name() == "in_opened"
    whole, chance = Path("app.apk").read_bytes(), random.Random(1)
    for _ in range(20):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[-chance.randrange(1, 150)] = chance.choice([0, 1, 255])
        Path("app.apk").write_bytes(damaged)
        assert name() in ("in_opened", None)
