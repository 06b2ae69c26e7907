"""perf.data as perf wrote it, read by pk and by perf: the corpus, and fresh recordings."""

import csv
import functools
import os
import re
import shutil
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import (as_json, compile_workload, corpus, corpus_files, need_root, need_sampling,
                     perf_record, records, run, samples, text)

pytestmark = pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")

CORPUS = corpus_files("perf/*.data", "lbr/*.data")
REPORTERS = ["pkscript --ns --show-mmap-events --show-task-events --show-switch-events",
             "pkreport --children --format csv", "pkblocks --format csv", "pkflame --format svg",
             "pkexport --format folded"]
PERF_LINE = re.compile(r" *(?P<pid>-?\d+)/(?P<tid>-?\d+) +(?:\[(?P<cpu>\d+)\] +)?"
                       r"(?:(?P<time>\d+\.\d{9}): +)?(?P<period>\d+) +(?P<event>\S+): +"
                       r"(?P<address>[0-9a-f]+) \((?P<dso>.*)\)")


def perf(*argv, **options):
    """perf mounts tracefs when it meets a tracepoint, so root gives it mounts of its own."""
    private = ["unshare", "-m"] if not os.geteuid() else []
    return run(*private, "perf", *argv, **options)


@functools.cache
def is_perf_6_1():
    return text("perf", "--version").startswith("perf version 6.1.")


def unversioned(line):
    """pkscript prints exactly as perf 6.1. Beside another perf, leave out what that has changed:
    widths, frames' addresses in place of offsets, branches' speculation and doubled names."""
    if is_perf_6_1():
        return line
    for pattern in r"^\t +\w*(\w{3} )", r"(LVL (\S+)) or \2", r"(/\d+/\w*)/-(?= )", r"(\w) (?=\()":
        line = re.sub(pattern, r"\1", line)
    return " ".join(line.split())


class Sample(NamedTuple):
    time_ns: int
    tid: int
    cpu: int
    period: int
    address: int
    dso: str


def object_key(name):
    """perf calls a module "[name]" when its file is not here."""
    return re.sub(r"\.ko(\.\w+)?$", "", os.path.basename(name).strip("[]")).replace("-", "_")


def our_samples(path, *selection):
    return [Sample(sample["time_ns"], -1 if sample["tid"] is None else sample["tid"], sample["cpu"],
                   sample["period"], int(sample["stack"][0]["address"], 16),
                   object_key(sample["stack"][0]["dso"] or "[unknown]"))
            for sample in samples(path, "--max-stack", 1, "--no-inline", *selection)]


def perf_samples(path, optional_fields, *selection):
    fields = ",".join(["pid,tid,period,event,ip,dso", *optional_fields])
    done = perf("script", "-i", path, "-G", "--ns", "--no-itrace", "-F", fields, *selection)
    lines = map(PERF_LINE.fullmatch, done.stdout.decode(errors="replace").splitlines())
    return [
        Sample(line["time"] and int(line["time"].replace(".", "")), int(line["tid"]),
               line["cpu"] and int(line["cpu"]), int(line["period"]), int(line["address"], 16),
               object_key(line["dso"])) for line in lines]


def compare(path, *selection, same_object=lambda sample: True):
    """Returns our samples."""
    ours = our_samples(path, *selection)
    timed = all(sample.time_ns is not None for sample in ours)
    placed = all(sample.cpu is not None for sample in ours)
    theirs = perf_samples(path, ["time"] * timed + ["cpu"] * placed, *selection)

    def comparable(found):
        return Counter(sample._replace(cpu=sample.cpu if placed else None,
                                       dso=sample.dso if same_object(sample) else None)
                       for sample in found)

    assert not list(comparable(ours) - comparable(theirs))[:3]
    assert len(ours) == len(theirs)
    return ours


def in_user_space(sample):
    return sample.address < 2**63


@pytest.mark.parametrize("path", CORPUS)
def test_corpus_count(path):
    with open(corpus("index.tsv")) as index:
        counts = {row["file"]: row["count"] for row in csv.DictReader(index, delimiter="\t")}
    info = as_json("pkinfo", path)
    assert info["complete"]
    assert info["samples"] == int(counts[f"{path.parent.name}/{path.name}"])


@pytest.mark.parametrize("path", CORPUS)
def test_corpus_samples_equal_perf_script(path):
    # perf loses the kernel's mapping in the first, and perf 6.12 a module's in the second.
    perf_errs = path.name in ("simpleperf-perf_merge1.data", "simpleperf-perf.data")
    if perf("script", "-i", path, "-G", "--no-itrace", "-F", "tid,ip", status=None).returncode:
        pytest.skip("this perf cannot read the file")
    compare(path, same_object=lambda sample: in_user_space(sample) or not perf_errs)


@pytest.mark.parametrize("path", CORPUS)
def test_corpus_reports_the_same_through_pkread(path):
    Path("straight").symlink_to(path)
    os.mkdir("converted")
    run("pkread", "-o", "converted/straight", stdin=path.read_bytes())
    for reporter in REPORTERS:
        straight = run(*reporter.split(), "straight", status=None)
        converted = run(*reporter.split(), "straight", status=straight.returncode, cwd="converted")
        assert straight.returncode in (0, 1) and straight.stdout == converted.stdout, reporter


@pytest.mark.parametrize("name, fields", [
    ("lbr/quipper-branch-4.14.data", "comm,pid,tid,time,period,event,ip,brstack"),
    ("lbr/quipper-branch-4.14.data", "brstacksym"),
    ("lbr/propeller-new.data", "ip,dso,brstack"),
    ("lbr/propeller-new.data", "brstackoff"),
    ("perf/quipper-weight_struct.data", "tid,addr,data_src,weight,ins_lat"),
])
def test_corpus_fields_equal_perf_script(name, fields):
    theirs = perf("script", "-i", corpus(name), "-F", fields).stdout.splitlines()
    ours = run("pkscript", "-F", fields, corpus(name)).stdout.splitlines()
    assert len(ours) == len(theirs)
    for our_line, their_line in zip(ours, theirs):
        assert unversioned(our_line.decode()) == unversioned(their_line.decode())


def test_corpus_header_facts():
    info = text("pkinfo", corpus("lbr/quipper-branch-4.14.data"))
    header = perf("report", "--header-only", "-i", corpus("lbr/quipper-branch-4.14.data")).stdout
    for label in "hostname", "os release", "cpudesc", "cmdline":
        assert re.search(f"# {label} : (.*)", header.decode())[1].strip() in info


def test_corpus_hardware_trace_is_counted():
    undecoded = [record for record in records(corpus("perf/quipper-intel_pt-4.14.data"))
                 if record["type"] == "undecoded" and "Intel PT" in record["what"]]
    assert [record["count"] for record in undecoded] == [2]


def test_corpus_simpleperf_names_come_from_the_file():
    stacks = [[frame["symbol"] for frame in sample["stack"]] for sample in
              samples(corpus("perf/simpleperf-runtest_two_functions_arm64_perf.data"))]
    assert {stack[0] for stack in stacks} == {"Function1()", "Function2()"}


def test_corpus_tracepoints_print_their_fields():
    switches = [sample for sample in
                samples(corpus("perf/simpleperf-perf_with_tracepoint_event.data"))
                if sample["event"] == "sched:sched_switch"]
    assert switches
    assert all(f"prev_pid={sample['tid']} " in sample["text"] for sample in switches)


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    need_sampling()
    return compile_workload("perf_family.c", tmp_path_factory.mktemp("family") / "family",
                            "-fno-omit-frame-pointer", "-falign-functions=256")


def record(workload, options):
    """PIPE among the options asks for perf's pipe mode."""
    options = options.split()
    if any(word in ("-a", "--namespaces", "--phys-data") or "sched:" in word for word in options):
        need_root()
    if "-e" not in options:
        options += ["-e", "cpu-clock"]
    piped = "PIPE" in options
    options = [word for word in options if word != "PIPE"]
    done = perf(*perf_record("-q", "-N", "-o", "-" if piped else "perf.data", *options)[1:],
                "--", workload)
    if piped:
        Path("perf.data").write_bytes(done.stdout)
    return "perf.data"


@pytest.mark.parametrize("options", [
    "", "-g", "--call-graph dwarf,1024", "-z", "-z -g --sample-cpu", "PIPE", "PIPE -g --sample-cpu",
    "PIPE -z", "--threads", "--threads -z -g", "-a", "-c 100000", "-F 12000 -m 8",
    "-e cpu-clock -e page-faults", "-e {cpu-clock,page-faults}", "-e {cpu-clock,task-clock}:S",
    "-e page-faults -c 1 -d", "-W -d --phys-data --data-page-size", "-I --user-regs=ip,sp",
    "-e cpu-clock/call-graph=fp/ -e task-clock/period=300000/", "--all-user", "-s",
    "--switch-events --namespaces --all-cgroups", "--buildid-mmap", "-k mono", "--no-inherit",
    "--per-thread", "--sample-identifier -R", "-e sched:sched_switch -e cpu-clock --sample-cpu -g",
    "--overwrite", "--aio -B",
])
def test_fresh_recordings_agree_with_perf(workload, options):
    path = record(workload, options)
    family = {sample["tid"] for sample in samples(path, "--comm", "family", "-G")}
    # The kernel and other programs may run code that they made, which the two name differently.
    assert compare(path, same_object=lambda sample: in_user_space(sample) and sample.tid in family)


@pytest.mark.parametrize("options", ["", "-g", "PIPE -g", "--call-graph dwarf,1024"])
def test_fresh_recordings_report_the_same_through_pkread(workload, options):
    run("pkread", record(workload, options), "-o", "run.pkd")
    for arguments in [], ["--no-inline", "--children"], ["--sort", "tid,symbol,offset"]:
        assert (as_json("pkreport", "perf.data", *arguments)["rows"]
                == as_json("pkreport", "run.pkd", *arguments)["rows"])
    assert text("pkscript", "perf.data") == text("pkscript", "run.pkd")
    assert (samples("--time", "50%/2", stdin=Path("perf.data").read_bytes())
            == samples("--time", "50%/2", "run.pkd"))


def test_selections_keep_what_perf_script_shows(workload):
    everything = our_samples(record(workload, "--sample-cpu --all-user"))
    start, middle, stop = (everything[len(everything) * quarter // 4] for quarter in (1, 2, 3))
    window = ",".join(f"{end.time_ns // 10**9}.{end.time_ns % 10**9:09}" for end in (start, stop))
    pid = samples("perf.data", "--tid", middle.tid)[0]["pid"]
    assert middle in compare("perf.data", "--cpu", middle.cpu)
    for selection in ["--tid", middle.tid], ["--pid", pid], ["--time", window]:
        kept = compare("perf.data", *selection)
        assert middle in kept and len(kept) < len(everything)


def workload_lines(output):
    """Leaves out frames but the workload's, whose names no alias or debug file changes."""
    return [unversioned(line) for line in output.splitlines()
            if not line.endswith(")") or re.search(r" (spin|work)\+0x[1-9a-f]", line)]


@pytest.mark.parametrize("options, arguments", [
    ("", ""), ("-g --sample-cpu", ""), ("-g", "-G --ns"), ("", "-F +pid,-period"),
    ("-g", "-F comm,tid,ip,sym,symoff,dso --max-stack 2"),
    ("-e sched:sched_process_fork -e cpu-clock --sample-cpu", ""),
])
def test_text_equals_perf_script(workload, options, arguments):
    path = record(workload, options)
    theirs = workload_lines(perf("script", "-i", path, *arguments.split()).stdout.decode())
    ours = workload_lines(text("pkscript", path, *arguments.split()))
    assert any("spin" in line for line in ours)
    assert sorted(ours) == sorted(theirs)


def test_unwound_text_equals_perf_script_where_perf_unwinds(workload):
    path = record(workload, "--call-graph dwarf,2048 -F 1000")

    def stacks(output):
        return {tuple(workload_lines(block)) for block in output.split("\n\n") if "work+" in block}

    theirs = stacks(perf("script", "-i", path, "--no-inline").stdout.decode())
    assert theirs and theirs <= stacks(text("pkscript", path, "--no-inline"))


def test_sideband_text_equals_perf_script(workload):
    path = record(workload, "--switch-events --sample-cpu")
    arguments = ["-i", path, "--show-mmap-events", "--show-task-events", "--show-switch-events"]

    def timed_messages(output):
        lines = re.sub(r" (<\w+>|\w+:\w+ \d+ \d+)\]", "]", output.decode()).splitlines()
        return sorted(unversioned(line) for line in lines
                      if "PERF_RECORD" in line and " 0.000000:" not in line)

    ours = timed_messages(run("pkscript", *arguments).stdout)
    assert {re.search(r"PERF_RECORD_([A-Z2]+)", line)[1] for line in ours} == {
        "COMM", "MMAP2", "FORK", "EXIT", "SWITCH"}
    assert ours == timed_messages(perf("script", *arguments).stdout)


@pytest.mark.parametrize("options, arguments", [
    ("", ""), ("-g --sample-cpu", "--header -F +pid"), ("--call-graph dwarf", "--no-inline"),
    ("-g", "--show-task-events --show-mmap-events"),
])
def test_perf_script_text_reads_as_its_recording(workload, options, arguments):
    path = record(workload, options)
    script = perf("script", "-i", path, "--ns", *arguments.split()).stdout

    def essence(found):
        return sorted((sample["time_ns"], sample["tid"], sample["comm"], sample["period"],
                       sample["event"], sample["stack"][0]["symbol"] == "spin") for sample in found)

    # perf prints no frame for a sample that it cannot unwind.
    from_text = [sample for sample in samples(stdin=script)
                 if sample["stack"][0]["symbol"] != "[no stack]"]
    kept = {(sample["time_ns"], sample["tid"]) for sample in from_text}
    direct = samples(path, "--no-inline")
    assert len(from_text) > len(direct) / 2
    assert essence(from_text) == essence(sample for sample in direct
                                         if (sample["time_ns"], sample["tid"]) in kept)
