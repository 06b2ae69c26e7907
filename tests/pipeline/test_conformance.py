"""libpkd and the second decoder give what the vectors state, and agree on real recordings."""

import base64
import json
import re
from pathlib import Path

import pytest

from conformance import generate
from conformance.canonical import COMPACT, json_text
from conformance.cases import limits
from conformance.decode import decode
from harness import ROOT, compile_workload, corpus_files, need_sampling, run, tool

FOLDER = ROOT / "spec" / "vectors"
VECTORS = {entry["name"]: entry for path in sorted(FOLDER.glob("*.jsonl"))
           for entry in map(json.loads, path.read_text().splitlines())}
READABLE = [name for name, entry in VECTORS.items() if "cause" not in entry]
WORD_FOR_CAUSE = {"version": "a newer pk", "limit": "limit", "empty": "empty"}
STATUS = {"intact": 0, "damaged": 3, "refused": 1}


def stream_of(name):
    return base64.b64decode(VECTORS[name]["stream"])


def expected_text(name):
    return "".join(json.dumps(line, separators=COMPACT) + "\n"
                   for line in VECTORS[name]["expected"])


def dump(stream):
    return run(tool("dump"), stdin=stream, status=None)


def assert_same_lines(found, expected):
    """Names the first difference at once, however long the texts are."""
    for pair in zip(found.splitlines(), expected.splitlines()):
        assert pair[0][:2000] == pair[1][:2000]
    same = found == expected
    assert same


def assert_decoders_agree(stream):
    text, _ = decode(stream)
    assert text.endswith('["run_end",{}]\n["intact",{}]\n')
    assert_same_lines(dump(stream).stdout.decode(), text)
    return text


def test_the_vectors_are_those_that_the_generator_writes(tmp_path):
    generate.write(tmp_path)
    written = {path.name: path.read_text() for path in tmp_path.glob("*.jsonl")}
    assert written == {path.name: path.read_text() for path in FOLDER.glob("*.jsonl")}
    assert len(VECTORS) == sum(text.count("\n") for text in written.values())


@pytest.mark.parametrize("name", VECTORS)
def test_second_decoder(name):
    assert decode(stream_of(name)) == (expected_text(name), VECTORS[name].get("cause", ""))


@pytest.mark.parametrize("name", VECTORS)
def test_libpkd(name):
    done = dump(stream_of(name))
    cause = VECTORS[name].get("cause")
    assert (done.stdout.decode(), done.returncode) == (expected_text(name), int(bool(cause)))
    assert WORD_FOR_CAUSE.get(cause, "") in done.stderr.decode()


@pytest.mark.parametrize("name", VECTORS)
def test_check_of_a_file(name):
    Path("vector.pkd").write_bytes(stream_of(name))
    foreign = name == "no chunk at all"
    outcome = "refused" if foreign else VECTORS[name]["expected"][-1][0]
    run("pkinfo", "--check", "vector.pkd", status=STATUS[outcome])


@pytest.mark.parametrize("name", [name for name in READABLE if name != "no chunk at all"])
def test_a_filter_passes_on_the_records_and_the_damage(name):
    def records(text):
        return re.findall(r'^\["(?:samples|sideband|traces|losses|branches)".*', text, re.M)

    text, _ = decode(run("pkfilter", stdin=stream_of(name), status=None).stdout)
    assert records(text) == records(expected_text(name))
    assert text.splitlines()[-1] == expected_text(name).splitlines()[-1]


@pytest.mark.parametrize("selection", [[], ["--cpu", "0"]], ids=["all", "by CPU"])
def test_a_filter_passes_on_unknown_optional_parts(selection):
    stream = stream_of("unknown optional parts in every kind")
    marks = [b"new kind", b"\xffits own"] + [
        b"new %s in %s" % (part, kind) for part in (b"column", b"table", b"field")
        for kind in (b"DEFINITIONS", b"RECORDS")]
    assert all(mark in stream for mark in marks)
    output = run("pkfilter", *selection, stdin=stream).stdout
    assert [mark for mark in marks if mark not in output] == []
    assert_decoders_agree(output)


@pytest.mark.parametrize("command", ["pkfilter --pid 1", "pksym", "pksym --strip",
                                     "pkmerge newer.pkd"])
def test_a_stage_that_rewrites_the_dictionary_says_what_it_drops(command):
    Path("newer.pkd").write_bytes(stream_of("unknown optional parts in every kind"))
    done = run(*command.split(), "newer.pkd")
    assert b"new kind" not in done.stdout
    assert done.stderr.count(b"dropped optional parts") == 1


def test_streams_at_the_limits():
    for vector in limits.large_vectors():
        expected = json_text(vector.lines)
        assert_same_lines(decode(vector.stream)[0], expected)
        assert_same_lines(dump(vector.stream).stdout.decode(), expected)


@pytest.mark.heavy
@pytest.mark.parametrize("path", corpus_files("perf/*", "lbr/*.data", "tracedat/*", "ftrace/*"))
def test_the_decoders_agree_on_converted_recordings(path):
    assert_decoders_agree(run("pkread", path).stdout)


def test_the_decoders_agree_on_a_live_recording():
    need_sampling()
    program = compile_workload("thirds.c", "./thirds")
    text = assert_decoders_agree(run("pkrec", "--", program.resolve(), "ms", 20, 20, 20).stdout)
    assert '["samples"' in text and '["locations"' in text
