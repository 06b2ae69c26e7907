"""pksym adds names and changes nothing else; --strip leaves nothing private."""

import json
import os
from pathlib import Path

import pytest

from conformance.decode import decode
from harness import as_json, need_sampling, records, run, shell, text
from naming import (chains, function_addresses, instructions, layers, name_addresses,
                    self_samples, unnamed_recording)
from synthetic import Frame, Recording

KERNEL = 0xffffffff81000000
KALLSYMS = f"""\ufeff$ cat /proc/kallsyms\r
{KERNEL:x} T _text\r
{KERNEL + 0x100:x} T __do_sys_read\r
{KERNEL + 0x100:x} T sys_read\r
\r
{KERNEL + 0x200:x} D some_data\r
ffffffffc0001000 t ext4_read\t[ext4]\r
ffffffffc0000000 t nat_hook\t[nf_nat]\r
"""


def without_names(recording):
    found = records(recording)
    for record in found:
        record["stack"] = [(frame["address"], frame["dso"]) for frame in record.get("stack", ())
                           if not frame["inlined"]]
    return found


@pytest.fixture
def stripped_run():
    """run.pkd, of a program whose symbols and DWARF were elsewhere, in root/."""
    need_sampling()
    os.mkdir("root")
    run("strip", layers("root/app"), "-o", "app")
    run("pkrec", "-o", "run.pkd", "--", "./app")
    os.remove("app")


def test_names_are_added_and_nothing_else_changes(stripped_run):
    before = self_samples("run.pkd", "app")
    run("pksym", "--symfs", "root", "run.pkd", "-o", "named.pkd")
    after = self_samples("named.pkd", "app")
    assert "alpha" not in before and after["alpha"] == max(before.values())
    assert "scramble" in {link[0] for chain in chains("named.pkd") for link in chain}
    assert without_names("named.pkd") == without_names("run.pkd")
    assert as_json("pkinfo", "named.pkd")["runs"] == as_json("pkinfo", "run.pkd")["runs"]
    again = shell("cat named.pkd | pksym --symfs root | pkscript --format jsonl").stdout
    assert list(map(json.loads, again.splitlines())) == records("named.pkd")


def test_what_cannot_be_found_again_is_kept():
    need_sampling()
    program = layers("app")
    run("pkrec", "-o", "run.pkd", "--", program)
    for change in ("strip app", "rm app"):
        shell(f"{change}; pksym run.pkd > same.pkd")
        assert records("same.pkd") == records("run.pkd")
        assert as_json("pkblocks", "same.pkd")["rows"] == as_json("pkblocks", "run.pkd")["rows"]


def test_code_travels_with_the_recording():
    program = layers("app")
    addresses = function_addresses(program, "alpha")
    name_addresses(program, addresses[:1], "--code")
    program.unlink()
    shell("pksym named.pkd > again.pkd")
    for recording in ("named.pkd", "again.pkd"):
        listing = text("pkannotate", "alpha", "-i", recording)
        assert "div" in listing and "ret" in listing


@pytest.mark.parametrize("target, objdump", [
    (None, "objdump"), pytest.param("aarch64-linux-gnu", "llvm-objdump", marks=pytest.mark.heavy)])
def test_blocks_are_cut_at_jumps_and_their_targets(target, objdump):
    source = b"""int g(int); int f(int *a, int n) { int s = 0;
        for (int i = 0; i < n; i++) { if (a[i] & 4) s += g(s); else s *= a[i]; } return s; }"""
    compiler = ["clang", f"--target={target}", "-fuse-ld=lld"] if target else ["gcc"]
    run(*compiler, "-O1", "-shared", "-nostdlib", "-xc", "-", "-o", "lib.so", stdin=source)
    code = instructions("lib.so", "-j", ".text", objdump=objdump)
    addresses = list(code)
    starts = {addresses[0]}
    for address, following in zip(addresses, addresses[1:] + [None]):
        words = code[address][1].split()
        if words[0] == "ret" or words[-1].startswith("<f+"):
            starts |= {following} | ({int(words[-2], 16)} if len(words) > 1 else set())
    name_addresses("lib.so", addresses)
    rows = as_json("pkblocks", "--percent-limit", "0", "named.pkd")["rows"]
    assert len(rows) > 3
    assert {addresses[0] + row["start_offset"] for row in rows} == starts - {None}


@pytest.mark.parametrize("path, kind, address, name", [
    ("[kernel.kallsyms]", 2, KERNEL + 0x110, "sys_read"),
    ("[kernel.kallsyms]", 2, KERNEL + 0x210, None),
    ("/lib/modules/6.1/nf-nat.ko.xz", 3, 0xffffffffc0000010, "nat_hook"),
    ("[ext4]", 3, 0xffffffffc0001010, "ext4_read"),
    ("[xfs]", 3, 0xffffffffc0001010, None)])
def test_kallsyms(path, kind, address, name):
    Path("kallsyms").write_text(KALLSYMS)
    recording = unnamed_recording(path, [address], kind=kind)
    assert chains("--kallsyms", "kallsyms", recording)[0][0][0] == name


@pytest.mark.parametrize("host, identity", [("another-host", ""), (os.uname().nodename, "ab" * 20)])
def test_another_kernel_is_not_named_from_this_one(host, identity):
    address = next(int(line.split()[0], 16) for line in open("/proc/kallsyms")
                   if line.endswith(" schedule\n"))
    if not address or not os.path.exists("/sys/kernel/notes"):
        pytest.skip("the kernel hides its addresses or its build ID")
    kernel = dict(path="[kernel.kallsyms]", offsets=[address], kind=2,
                  facts=[("kernel", os.uname().release)])
    unnamed_recording(**kernel, host=os.uname().nodename, output="here.pkd")
    unnamed_recording(**kernel, host=host, identity=identity, output="there.pkd")
    shell("cat here.pkd there.pkd | pksym > named.pkd")
    assert [chain[0][0] for chain in chains("named.pkd")] == ["schedule", None]


def test_strip():
    recording = Recording(host="secret-host", facts=[
        ("command", "./app --password secret"), ("kernel", "6.1.0"), ("device", "secret"),
        ("warning", "cannot read /home/secret/x"), ("filter", "--host secret-host")])
    stack = [Frame("operator/(A, A)", dso="/home/secret user/app", file="../secret/a.c", line=3,
                   inlined=(("helper", "/home/secret/a.h", 9),)),
             Frame("JS:*f file:///home/secret/my app/f.js:1", dso="/tmp/perf-1.map", kind=5)]
    for _ in range(2):
        recording.sideband("mmap", path="/home/secret/lib.so")
        recording.comment("# secret header\n")
        recording.trace("sh-1 [000] 1.0: open: /home/secret\n")
        recording.sample(stack, comm="kworker/0:1", payload=b"secret")
        recording.end_segment()
    recording.end_run("cut at /home/secret/run.pkd")
    recording.write("run.pkd")
    assert b"secret" in run("zstd", "-dc", "run.pkd").stdout
    run("pksym", "--strip", "run.pkd", "-o", "public.pkd", status=3)
    assert b"secret" not in shell("zstd -dc public.pkd; cat public.pkd").stdout
    kept = records("public.pkd", status=3)
    assert [record["type"] for record in kept] == ["mmap", "trace", "sample"] * 2
    assert kept[-1]["comm"] == "kworker/0:1"
    assert [(frame["symbol"], frame["dso"], frame["file"]) for frame in kept[-1]["stack"]] == [
        ("helper", "app", "a.h"), ("operator/(A, A)", "app", "a.c"),
        ("JS:*f file:f.js:1", "perf-1.map", None)]
    assert as_json("pkinfo", "public.pkd", status=3)["runs"][0]["kernel"] == "6.1.0"


def test_strip_keeps_the_facts_that_qualify_figures():
    facts = [("missed_samples", "40"), ("paused", "1"), ("cpu_ns", "5000000")]
    recording = Recording(facts=facts)
    recording.sample(["main"])
    kept, _ = decode(run("pksym", "--strip", recording.write("run.pkd")).stdout)
    assert all(f'"key":"{key}","value":"{value}"' in kept for key, value in facts)


@pytest.mark.parametrize("name, stripped", [
    ("RegExp:^secret/(a|b)$", "RegExp"), ("RegExp.> src: 'secret' flags: ''", "RegExp"),
    ("JS:~f secret/lib/f.js:1:2", "JS:~f f.js:1:2"), ("f (../secret/tool)", "f (tool)"),
    ("py::C.f:secret dir/bin/tool", "py::C.f:tool"), ("f@secret/x.rb", "f@x.rb"),
    ("[unknown 0xffffffff81234567]", "[unknown 0x?]"),
    *((name, name) for name in ("github.com/a/b.(*T).Run", "Ljava/lang/String;::hashCode",
                                "net/http.Serve", "A::operator/=(A)", "buffer_diff"))])
def test_strip_of_names(name, stripped):
    recording = Recording()
    recording.sample(Frame(name, dso="/tmp/perf-1.map", kind=5))
    recording.write("run.pkd")
    run("pksym", "--strip", "run.pkd", "-o", "public.pkd")
    assert chains("public.pkd")[0][0][0] == stripped


def test_strip_does_not_tell_where_the_kernel_was():
    def stripped(base):
        recording = Recording(run_id=(1, 2))
        kernel = {"dso": "[kernel.kallsyms]", "kind": 2}
        recording.sideband("mmap", path="[kernel.kallsyms]_text", flags=1 << 7, address=base,
                           length=2**64 - 1 - base, file_offset=base)
        recording.sample([Frame("read", start=base + 0x100, offset=4, **kernel),
                          Frame("", offset=base + 0x900, **kernel),
                          Frame("", dso="", kind=0, offset=base + 0x9000),
                          Frame("open", dso="ext4.ko", kind=3, start=0x40, bias=base + 2**24),
                          "main"], address=base + 0x5000)
        recording.write("run.pkd")
        return run("pksym", "--strip", "run.pkd").stdout

    assert stripped(0xffffffff81000000) == stripped(0xffffffff9a200000)
    run("pksym", "--strip", "run.pkd", "-o", "public.pkd")
    names = [link[0] for link in chains("public.pkd")[0]]
    assert (names[0], *names[3:]) == ("read", "open", "main")


@pytest.mark.parametrize("trace, lines, script_lines", [
    ("# tracer: nop\n sh-7 [001] d..2. 5.000250: sched_waking: comm=secret pid=9\n"
     "CPU:1 [LOST 3 EVENTS]\n",
     ["sh-7 [001] 5.000250: sched_waking: [stripped]", "CPU:1 [LOST 3 EVENTS]"],
     ["sh 7 [001] 5.000250: sched_waking: [stripped]"]),
    (" 1)               |  secret() {\n", ["[001] funcgraph_entry: [stripped]"], None)])
def test_a_stripped_trace_prints_what_is_left(trace, lines, script_lines):
    def printed(command):
        output = shell(f"pksym --strip | {command}", stdin=trace.encode()).stdout.decode()
        return [" ".join(line.split()) for line in output.splitlines()]
    assert printed("pktrace") == lines
    assert script_lines is None or printed("pkscript") == script_lines


def test_strip_keeps_the_report_of_a_real_recording(stripped_run):
    shell("pksym --strip --symfs root run.pkd > public.pkd")
    assert self_samples("public.pkd", "app") == self_samples("run.pkd", "app", "--symfs", "root")
    assert os.getcwd().encode() not in run("zstd", "-dc", "public.pkd").stdout
