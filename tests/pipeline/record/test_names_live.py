"""A recording names the code that ran, whatever becomes of its files."""

import os
import re
import resource
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import as_json, compile_workload, need_root, need_sampling, run, samples, text
from naming import described, layers, self_samples

x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the JIT emits x86-64 code")


@pytest.fixture(autouse=True)
def sampling():
    need_sampling()


def record(script, *options, **run_options):
    return text("pkrec", *options, "-o", "run.pkd", "--", "sh", "-c", script, **run_options)


def perf_record(*arguments):
    return text("perf", "record", "-q", "--no-bpf-event", "-e", "cpu-clock", "-F", "1000", "-o",
                "perf.data", *arguments)


@pytest.mark.parametrize("linker_option", ["--build-id", "--build-id=none"])
@pytest.mark.parametrize("afterwards", ["mv b a", "rm a", "cp b a", ": > a"])
def test_a_program_that_is_replaced_keeps_its_names(afterwards, linker_option):
    layers("a", f"-Wl,{linker_option}")
    layers("b", "-DNAME=beta", f"-Wl,{linker_option}")
    record(f"./a 80; {afterwards}")
    counts = self_samples("run.pkd", "a")
    assert counts["alpha"] > 20 and "beta" not in counts


@pytest.mark.parametrize("linker_option", ["--build-id", "--build-id=none"])
def test_two_programs_at_one_path_are_told_apart(linker_option):
    layers("a", f"-Wl,{linker_option}")
    layers("b", "-DNAME=beta", f"-Wl,{linker_option}")
    record("./a 100; cp b a; ./a 100")
    names = [sample["stack"] for sample in samples("run.pkd")]
    order = [frame["symbol"] for stack in names for frame in stack
             if frame["symbol"] in ("alpha", "beta")]
    assert order == sorted(order) and min(Counter(order)[name] for name in ("alpha", "beta")) > 20


@pytest.mark.parametrize("afterwards", ["cp b a", ": > a"])
def test_a_program_too_large_to_copy_keeps_its_names(afterwards):
    Path("padding").write_bytes(bytes(9 << 20))
    for name, *flags in (["a"], ["b", "-DNAME=beta"]):
        run("objcopy", "--add-section", ".padding=padding", layers(name, *flags))
    record(f"./a 400; {afterwards}")
    counts = self_samples("run.pkd", "a")
    assert counts["alpha"] > 20 and not {"beta", None} & set(counts)


def test_an_installed_program_that_is_rewritten_keeps_its_names():
    """Its last function is first sampled just before it ends."""
    need_root()
    Path("a.c").write_text("""
        #include <unistd.h>
        void early(void) { for (volatile int i = 0; i < 50000000; i++) continue; }
        void last(void) { for (volatile int i = 0; i < 30000000; i++) continue; }
        int main(void) { early(); sleep(2); last(); }""")
    run("gcc", "a.c", "-o", "a")
    record("unshare -m sh -c 'mount -t tmpfs none /usr/sbin && cp a /usr/sbin && /usr/sbin/a && "
           ": > /usr/sbin/a'")
    counts = self_samples("run.pkd", "a")
    assert counts["last"] and None not in counts


def test_the_report_is_the_same_once_the_binaries_are_gone():
    layers("libwork.so", "-shared", "-fPIC", "-DLIBRARY")
    layers("app", "-DNO_WORK", "-L.", "-lwork", "-Wl,-rpath,$ORIGIN")
    record("./app")
    report = ("pkreport", "--children", "--sort", "dso,symbol,srcline", "run.pkd")
    before = text(*report)
    os.remove("app")
    layers("libwork.so", "-shared", "-fPIC", "-DLIBRARY", "-DNAME=beta")
    assert text(*report) == before
    assert "scramble" in before and "layers.c:" in before


def test_a_program_in_its_own_mount_namespace():
    need_root()
    os.mkdir("inside")
    layers("real")
    layers("inside/app", "-DNAME=decoy")
    record("unshare -m sh -c 'mount -t tmpfs none inside && cp real inside/app && inside/app'")
    counts = self_samples("run.pkd", "app")
    assert counts["alpha"] > 20 and "decoy" not in counts


def test_more_programs_than_descriptors():
    layers("app", "-Wl,--build-id=none")
    for number in range(120):
        shutil.copy("app", f"app{number}")
    limit = 88 + 6 * os.cpu_count()
    record("for each in app?*; do ./$each 30; done",
           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))
    frames = [frame for sample in samples("run.pkd") for frame in sample["stack"]
              if (frame["dso"] or "").startswith("app")]
    assert len({frame["dso"] for frame in frames if frame["symbol"] == "alpha"}) > 100
    assert all(frame["symbol"] for frame in frames)


@pytest.mark.parametrize("options, afterwards, why", [
    ([], "mv b a", "another build ID"), ([], "rm a", "No such file"),
    (["-B"], "mv b a", "replaced"), (["-B"], "cp b a; touch -d tomorrow a", "changed since")])
def test_perf_data_says_why_a_file_is_not_named(options, afterwards, why):
    layers("a")
    layers("b", "-DNAME=beta")
    perf_record("-N", *options, "./a")
    assert described("perf.data", "a")[0]["names"] == ("unverified" if options else "verified")
    run("sh", "-c", afterwards)
    assert set(self_samples("perf.data", "a")) == {None}
    assert why in described("perf.data", "a")[0]["problem"]


def test_perf_data_is_named_from_the_cache_that_perf_fills():
    layers("a")
    perf_record("./a")
    os.remove("a")
    assert self_samples("perf.data", "a")["alpha"] > 20


def test_a_debug_file_alone_names_a_program():
    layers("a", "-no-pie")
    perf_record("-N", "./a")
    os.mkdir("root")
    run("objcopy", "--only-keep-debug", "a", "root/a")
    os.remove("a")
    assert self_samples("perf.data", "a", "--symfs", "root")["alpha"] > 20


def test_symbols_equal_perfs_in_libc_and_the_kernel():
    perf_record("sh", "-c", "for i in $(seq 30); do ls -lR /usr/include | sort; done > /dev/null")
    theirs = text("perf", "script", "-i", "perf.data", "-F", "ip,sym,dso").splitlines()
    ours = samples("perf.data")
    assert len(ours) == len(theirs)
    compared = Counter()
    for sample, line in zip(ours, theirs):
        symbol, dso = re.fullmatch(r" *\w+ (.*) \((.*)\)", line).groups()
        # perf gives PLT stubs to _init, or to the wrong function.
        name = sample["stack"][-1]["symbol"] or ""
        if ("libc.so" in dso or "kernel" in dso) and symbol != "[unknown]" and "@plt" not in name:
            compared[name, symbol] += 1
    assert compared.total() > 10
    for name, symbol in compared:
        # perf may show another of the function's names.
        assert name == symbol or name in {
            sample["stack"][-1]["symbol"] for sample in samples("-S", symbol, "perf.data")}


def test_the_vdso_has_names():
    compile_workload("names/stacks.c", "stacks")
    record("./stacks in_vdso")
    counts = self_samples("run.pkd", "[vdso]")
    assert counts and None not in counts
    assert any("clock_gettime" in (frame["symbol"] or "") for sample in samples("run.pkd")
               for frame in sample["stack"] if frame["dso"] == "[vdso]")


def jit_samples(recording, *options):
    return [sample for sample in samples(*options, recording)
            if (sample["stack"][0]["dso"] or "").startswith("perf-")]


def check_reuse(found, change_ns):
    for name, period in (("first /home/someone/a.js:1", range(change_ns)),
                         ("second", range(change_ns, 2**63))):
        names = [sample["stack"][0]["symbol"] for sample in found if sample["time_ns"] in period]
        assert len(names) > 50 and set(names) == {name}


def check_lines(found):
    assert {(sample["stack"][0]["file"], sample["stack"][0]["line"]) for sample in found} == {
        ("a.js", len("first /home/someone/a.js:1")), ("a.js", len("second"))}


@x86_only
@pytest.mark.parametrize("mode", ["map", "dump"])
def test_jit_code_has_the_name_of_its_time_after_the_list_is_gone(mode):
    compile_workload("names/jit.c", "jit")
    output = record(f"./jit {mode} & wait; rm -f /tmp/perf-$!.map jit-$!.dump")
    found = jit_samples("run.pkd")
    check_reuse(found, int(output.split()[1]))
    if mode == "dump":
        check_lines(found)
    callers = Counter(tuple(frame["symbol"] for frame in sample["stack"][1:3]) for sample in found)
    assert callers["interpret", "main"] > 0.95 * len(found)


@x86_only
def test_a_map_that_is_flushed_at_exit_still_names_the_code():
    compile_workload("names/jit.c", "jit")
    record("./jit buffered & wait; rm /tmp/perf-$!.map")
    assert {sample["stack"][0]["symbol"] for sample in jit_samples("run.pkd")} == {
        "first /home/someone/a.js:1"}
    assert {tuple(frame["inlined"] for frame in sample["stack"] if frame["dso"] == leaf["dso"])
            for sample in jit_samples("run.pkd") for leaf in sample["stack"][:1]} == {(False,)}
    rows = as_json("pkreport", "--children", "run.pkd")["rows"]
    assert [(row["symbol"], row["inlined"]) for row in rows
            if (row["dso"] or "").startswith("perf-")] == [("first /home/someone/a.js:1", False)]


@x86_only
def test_a_map_without_times_gives_both_names_of_a_reused_address():
    compile_workload("names/jit.c", "jit")
    listing = Path(f"/tmp/perf-{perf_record('./jit', 'map').split()[0]}.map")
    found = jit_samples("perf.data")
    listing.unlink()
    assert {sample["stack"][0]["symbol"] for sample in found} == {
        "[one of] second | first /home/someone/a.js:1"}


@x86_only
def test_pksym_gives_jit_code_the_name_of_its_time():
    compile_workload("names/jit.c", "jit")
    pid, change_ns = perf_record("-k", "mono", "./jit", "dump").split()
    os.rename(f"jit-{pid}.dump", "away")
    run("pkread", "perf.data", "-o", "run.pkd")
    assert {sample["stack"][0]["symbol"] for sample in jit_samples("run.pkd")} == {None}
    os.rename("away", f"jit-{pid}.dump")
    run("pksym", "run.pkd", "-o", "named.pkd")
    check_reuse(jit_samples("named.pkd"), int(change_ns))
    check_lines(jit_samples("named.pkd"))


@x86_only
def test_perf_data_with_a_jitdump():
    compile_workload("names/jit.c", "jit")
    output = perf_record("-k", "mono", "./jit", "dump")
    check_reuse(jit_samples("perf.data"), int(output.split()[1]))
    check_lines(jit_samples("perf.data"))


@x86_only
def test_pksym_names_jit_code_from_a_map_saved_on_windows():
    compile_workload("names/jit.c", "jit")
    original = Path(f"/tmp/perf-{perf_record('./jit', 'buffered').split()[0]}.map")
    listing = original.read_text()
    original.unlink()
    run("pkread", "perf.data", "-o", "run.pkd")
    assert {sample["stack"][0]["symbol"] for sample in jit_samples("run.pkd")} == {None}
    os.makedirs("root/tmp")
    Path("root/tmp", original.name).write_text("\ufeff" + listing.replace("\n", "\r\n\r\n"))
    named = jit_samples("run.pkd", "--symfs", "root")
    assert {sample["stack"][0]["symbol"] for sample in named} == {"first /home/someone/a.js:1"}


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
@pytest.mark.parametrize("option", ["--perf-basic-prof", "--perf-prof"])
def test_node(option):
    Path("hot.js").write_text("""
        function hot(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) % 1009; return s }
        for (const start = process.cpuUsage(); process.cpuUsage(start).user < 4e5;) hot(1e6)""")
    record(f"node {option} hot.js & wait; rm -f /tmp/perf-$!.map jit-$!.dump")
    leaves = [sample["stack"][0] for sample in jit_samples("run.pkd")]
    names = [leaf["symbol"] or "" for leaf in leaves]
    assert sum("hot" in name for name in names) > max(100, 0.9 * len(names))
    # Node 20 writes damaged line records, which must give no lines rather than wrong ones.
    places = Counter((Path(leaf["file"]).name, leaf["line"]) for leaf in leaves if leaf["file"])
    assert places["hot.js", 2] >= 0.8 * sum(places.values())


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_node_without_a_map_is_told_the_flag():
    record("node -e 'let s = 0; for (let i = 0; i < 1e8; i++) s = (s * 31 + i) % 1009'")
    assert "node with --perf-basic-prof" in text("pkreport", "run.pkd")
