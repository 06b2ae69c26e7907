"""Names, lines and inline chains from files of every make, against binutils and LLVM."""

import http.server
import os
import random
import re
import threading
from pathlib import Path

import pytest

from harness import compile_workload, run, shell, text
from naming import (build_id, chains, code_bias, compile_rust, described, function_addresses,
                    instructions, layers, marked_line, name_addresses, reference_chains,
                    unnamed_recording)
from synthetic import Frame, Recording

heavy = pytest.mark.heavy


def truth_of(program, addr2line="addr2line"):
    addresses = function_addresses(program, "alpha")
    truth = reference_chains(program, addresses, addr2line)
    deepest = [("scramble", marked_line("scramble")), ("mix", marked_line("mix")),
               ("alpha", marked_line("hot"))]
    assert deepest in [[(name, line) for name, _, line in chain] for chain in truth]
    return addresses, truth


def split_debug(program, debug_file):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("strip", program)


def by_build_id(folder, program, suffix=".debug"):
    identity = build_id(program)
    path = Path(folder, ".build-id", identity[:2], identity[2:] + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@pytest.mark.parametrize("flags", [
    "-pie", "-no-pie", "-static", "-static-pie", "-fuse-ld=gold", "-Wl,-z,noseparate-code",
    "-gdwarf-2", "-gdwarf-4", "-gz=zlib", "-Wl,--build-id=md5", "-Wl,--build-id=0x0123456789abcdef",
    pytest.param("-fuse-ld=lld", marks=heavy), pytest.param("-fuse-ld=mold", marks=heavy),
    pytest.param("-fuse-ld=lld -no-pie", marks=heavy)])
def test_every_instruction_is_placed_as_addr2line_places_it(flags):
    program = layers("app", *flags.split())
    addresses, truth = truth_of(program)
    assert name_addresses(program, addresses) == truth


@heavy
@pytest.mark.parametrize("compiler, flags", [
    ("clang", ""), ("clang", "-gdwarf-4"), ("clang", "-gsplit-dwarf"), ("gcc", "-gsplit-dwarf"),
    ("gcc", "-gsplit-dwarf -gdwarf-4"), ("gcc", "-flto"), ("clang", "-gdwarf64")])
def test_other_kinds_of_dwarf(compiler, flags):
    # The same code with its DWARF in one piece gives the truth.
    whole = [flag for flag in flags.split() if flag != "-gsplit-dwarf"]
    addresses, truth = truth_of(layers("whole", *whole, compiler=compiler), "llvm-addr2line")
    layers("app.o", "-c", *flags.split(), compiler=compiler)
    run(compiler, "-O2", "-g", "app.o", "-o", "app")
    assert name_addresses("app", addresses) == truth


@heavy
@pytest.mark.parametrize("compiler, flags, packer", [
    ("clang", "", "llvm-dwp"), ("gcc", "-gdwarf-4", "dwp"),
    ("clang", "-gdwarf-4 -ffunction-sections", "llvm-dwp")])
def test_split_dwarf_in_a_package(compiler, flags, packer):
    def build(program, *more):
        # The unit that is looked at comes second, so that none of its parts is at offset 0.
        layers("first.o", "-c", "-DLIBRARY", "-DNAME=beta", "-Dwork=other", *more,
               compiler=compiler)
        layers("second.o", "-c", *more, compiler=compiler)
        run(compiler, "first.o", "second.o", "-o", program)
        return program

    addresses, truth = truth_of(build("whole", *flags.split()), "llvm-addr2line")
    build("app", "-gsplit-dwarf", *flags.split())
    run(packer, "first.dwo", "second.dwo", "-o", "app.dwp")
    shell("rm *.dwo")
    assert name_addresses("app", addresses) == truth
    package, chance = Path("app.dwp").read_bytes(), random.Random(1)
    for _ in range(5):
        Path("app.dwp").write_bytes(bytes(chance.randrange(256) if chance.random() < 0.003 else byte
                                          for byte in package))
        assert {chain[-1][0] for chain in name_addresses("app", addresses)} == {"alpha"}


@pytest.mark.parametrize("method", ["zlib-gnu", "zstd"])
def test_sections_compressed_in_other_ways(method):
    program = layers("app")
    addresses, truth = truth_of(program)
    run("objcopy", f"--compress-debug-sections={method}", program)
    assert name_addresses(program, addresses) == truth


def test_debug_file_by_build_id():
    program = layers("app")
    addresses, truth = truth_of(program)
    split_debug(program, by_build_id("root/usr/lib/debug", program))
    assert name_addresses(program, addresses, "--symfs", "root") == truth


@pytest.mark.parametrize("linker_option", ["--build-id", "--build-id=none"])
def test_debuglink_passes_over_a_stale_namesake(linker_option):
    program = layers("app", f"-Wl,{linker_option}")
    addresses, truth = truth_of(program)
    split_debug(program, ".debug/app.debug")
    run("objcopy", "--add-gnu-debuglink=.debug/app.debug", program)
    split_debug(layers("stale", "-DNAME=stale", f"-Wl,{linker_option}"), "app.debug")
    assert name_addresses(program, addresses, "--symfs", "/") == truth


@heavy
def test_dwz():
    program = layers("app")
    addresses, truth = truth_of(program)
    run("dwz", "-m", "shared.debug", "-r", program, layers("other", "-DNAME=beta"))
    assert "alt " in text("readelf", "--debug-dump=info,no-follow-links", program)
    assert name_addresses(program, addresses) == truth
    os.remove("shared.debug")
    os.mkfifo("shared.debug")
    assert {chain[-1][0] for chain in name_addresses(program, addresses)} == {"alpha"}


def test_a_fifo_in_place_of_a_dwo_file_does_not_block():
    program = layers("app", "-gsplit-dwarf")
    for dwo in Path().glob("*.dwo"):
        dwo.unlink()
        os.mkfifo(dwo)
    named = name_addresses(program, function_addresses(program, "alpha"))
    assert {chain[-1][0] for chain in named} == {"alpha"}
    assert marked_line("scramble") in {chain[0][2] for chain in named}


def test_mini_debug_info():
    program = layers("app")
    addresses = function_addresses(program, "alpha")
    split_debug(program, "mini")
    shell("objcopy -S --keep-symbol=alpha mini && xz mini && "
          "objcopy --add-section .gnu_debugdata=mini.xz app")
    assert {chain[0][0] for chain in name_addresses(program, addresses)} == {"alpha"}


def test_a_stripped_library_has_one_name_for_each_function():
    library = layers("libwork.so.1", "-shared", "-fPIC", "-DLIBRARY")
    hidden, exported = function_addresses(library, "alpha"), function_addresses(library, "work")
    run("strip", library)
    names = [chain[0][0] for chain in name_addresses(library, hidden + exported)]
    assert names == [f"[libwork+{hidden[0]:#x}]"] * len(hidden) + ["work"] * len(exported)


def test_the_order_among_aliases():
    groups = [["local l", "weak chosen_exported"], ["weak w", "globl chosen_global"],
              ["globl __under", "weak _chosen"], ["globl chosen64", "globl chosen"],
              ["local short", "local chosen_longer"]]
    source = ".text\n"
    for group in groups:
        for binding, name in map(str.split, group):
            source += f".{binding} {name}\n.type {name}, @function\n.size {name}, 1\n{name}:\n"
        source += "ret\n"
    run("gcc", "-shared", "-nostdlib", "-xassembler", "-", "-o", "lib.so", stdin=source.encode())
    named = name_addresses("lib.so", list(instructions("lib.so")))
    assert [chain[0][0] for chain in named] == [group[1].split()[1] for group in groups]


def called_stubs(program, **options):
    """{address: "f@plt"} of the stubs that objdump sees called."""
    calls = (re.search(r"([0-9a-f]+) <(\w+)[@$]plt(got)?>", instruction)
             for _, instruction in instructions(program, **options).values())
    return {int(call[1], 16): f"{call[2]}@plt" for call in calls if call}


@pytest.mark.parametrize("flags", [
    "-Wl,-z,lazy", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt", "-no-pie", "-fuse-ld=gold",
    pytest.param("-fuse-ld=lld", marks=heavy), pytest.param("-fuse-ld=mold", marks=heavy)])
def test_plt_stubs(flags):
    program = layers("app", *flags.split())
    stubs = called_stubs(program)
    assert "clock@plt" in stubs.values() and len(stubs) > 1
    run("strip", program)
    named = name_addresses(program, [address + into for address in stubs for into in (0, 5)])
    assert [chain[0][0] for chain in named] == [name for name in stubs.values() for _ in (0, 5)]


@heavy
@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "i386-linux-gnu"])
def test_plt_stubs_of_other_machines(target):
    run("clang", f"--target={target}", "-fuse-ld=lld", "-nostdlib", "-shared", "-fPIC", "-xc", "-",
        "-o", "lib.so", stdin=b"int a(void), b(void); int f(void) { return a() + b(); }")
    stubs = called_stubs("lib.so", objdump="llvm-objdump" if "aarch64" in target else "objdump")
    assert sorted(stubs.values()) == ["a@plt", "b@plt"]
    assert [chain[0][0] for chain in name_addresses("lib.so", stubs)] == list(stubs.values())


@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++", marks=heavy)])
def test_cxx_names_are_distinct_and_intact(compiler):
    program = compile_workload("names/overloads.cc", "app", compiler=compiler)
    named = name_addresses(program, list(instructions(program, "-j", ".text")))
    names = {re.sub(r" \[clone .*", "", link[0] or "") for chain in named for link in chain}
    assert {"shapes::scale(int)", "shapes::scale(double)", "shapes::Box<int>::fill(int) const",
            "shapes::Box<float>::fill(float) const", "shapes::local(int)",
            "shapes::local(char const*)"} <= names
    assert len({name for name in names if name.startswith("apply<")}) == 2
    assert len({name for name in names if "::operator()" in name}) == 2


@heavy
@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_instances_of_a_rust_generic_are_distinct(flags):
    compile_rust("app", *flags)
    starts = [int(line.split()[0], 16) for line in text("nm", "app").splitlines()
              if "8describe" in line]
    names = {chain[-1][0] for chain in name_addresses("app", starts)}
    assert len(names) == 2
    assert all(re.fullmatch(r"generics::shapes::describe::(<u32>|<f64>|h[0-9a-f]{16})", name)
               for name in names)


# ---- Which file may name an address ----

def hot_recording(program, path, identity=None, **options):
    offset = function_addresses(program, "alpha")[0] - code_bias(program)
    return unnamed_recording(path, [offset], build_id(program) if identity is None else identity,
                             **options)


def name_given(recording, *options, **run_options):
    run("pksym", *options, recording, "-o", "named.pkd", timeout=20, **run_options)
    return chains("named.pkd")[0][-1][0]


def test_a_file_with_another_build_id_names_nothing():
    recording = hot_recording(layers("app"), Path("app").resolve())
    layers("app", "-DNAME=beta")
    assert name_given(recording) is None


@pytest.mark.parametrize("place", ["root/opt/bin/app", "root/app", "cache"])
def test_a_build_id_is_looked_for_under_symfs_and_in_the_cache(place):
    program = layers("built", "-Wl,--build-id=md5")
    recording = hot_recording(program, "/opt/bin/app", build_id(program) + "00000000")
    os.makedirs("root/opt/bin")
    program.rename(by_build_id("home/.debug", program, "/elf") if place == "cache" else place)
    environment = dict(os.environ, HOME=os.path.abspath("home"))
    assert name_given(recording, "--symfs", "root", env=environment) == "alpha"
    assert described("named.pkd", "app")[0]["names"] == "verified"


@pytest.mark.parametrize("host, wall_ns, name", [
    (os.uname().nodename, 0, "alpha"), ("another-host", 0, None),
    (os.uname().nodename, 10**18, None)])
def test_without_a_build_id_the_path_serves_unless_contradicted(host, wall_ns, name):
    program = layers("app")
    recording = hot_recording(program, program, "", host=host, wall_ns=wall_ns)
    assert name_given(recording) == name
    assert name_given(recording, "--symfs", "/") == "alpha"
    assert described("named.pkd", "app")[0]["names"] == "unverified"


@pytest.mark.parametrize("identity", ["", "ab" * 20])
@pytest.mark.parametrize("kind", ["fifo", "folder", "device", "text", "cut"])
def test_paths_that_are_not_programs_name_nothing(kind, identity):
    path = Path("app").resolve()
    {"fifo": lambda: os.mkfifo(path), "folder": path.mkdir,
     "device": lambda: path.symlink_to("/dev/zero"), "text": lambda: path.write_text("text " * 99),
     "cut": lambda: path.write_bytes(Path("/bin/sh").read_bytes()[:200])}[kind]()
    assert name_given(unnamed_recording(path, [0x1000], identity, host="")) is None


@pytest.fixture
def debuginfod():
    """A loopback server for the files under ./served, and the paths it was asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=os.path.abspath("served"))

        def log_request(self, *_):
            asked.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield dict(os.environ, DEBUGINFOD_URLS=f"http://127.0.0.1:{server.server_port}",
                   DEBUGINFOD_CACHE_PATH=os.path.abspath("downloads"), no_proxy="127.0.0.1"), asked
        server.shutdown()


def test_debuginfod_serves_pksym_but_not_the_recorder(debuginfod):
    environment, asked = debuginfod
    program = layers("app")
    addresses, truth = truth_of(program)
    split_debug(program, f"served/buildid/{build_id(program)}/debuginfo")
    run("pkrec", "-o", "run.pkd", "--", program, env=environment, status=None)
    assert not asked
    assert name_addresses(program, addresses, env=environment) == truth


def test_damaged_programs_never_crash_the_namer():
    image = layers("app", "-gz=none").read_bytes()
    offsets = [at - code_bias("app") for at in list(instructions("app"))[::3]]
    generator, recording = random.Random(1), Recording()
    os.mkdir("root")
    for number in range(300):
        damaged = bytearray(image)
        # The tables and DWARF lie at the file's two ends.
        for _ in range(generator.choice([1, 4, 30])):
            damaged[generator.randrange(-6000, 2000)] = generator.choice([0, 1, 127, 128, 255])
        Path(f"root/{number}").write_bytes(damaged)
        for offset in offsets:
            recording.sample(Frame("", dso=f"/{number}", offset=offset, naming=0))
    recording.write("unnamed.pkd")
    run("pksym", "--code", "--symfs", "root", "unnamed.pkd", "-o", "named.pkd")
    assert "scramble" in text("pkreport", "named.pkd")


def test_kernel_lines_come_from_a_vmlinux_that_was_loaded_elsewhere():
    os.mkdir("root")
    image = layers("root/vmlinux", "-no-pie")
    addresses, truth = truth_of(image)
    slide, recording = 0xffffffff80000000, Recording()
    recording.sideband("mmap", path="[kernel.kallsyms]work", flags=1 << 7,
                       file_offset=function_addresses(image, "work")[0] + slide)
    for address in addresses:
        recording.sample(Frame("", dso="[kernel.kallsyms]", offset=address + slide, kind=2,
                               naming=0, build_id=build_id(image)))
    recording.write("run.pkd")
    assert chains("--symfs", "root", "run.pkd") == truth


MODULE_ADDRESS = 0xffffffffc0123000
WITH_MODULES = ["--symfs", "root", "--kallsyms", "kallsyms", "run.pkd"]


def build_module(*flags):
    """Synthetic: an object file stands for the module, with each function in its own section."""
    layers("work.o", "-c", "-fno-pie", "-ffunction-sections", *flags)
    run("ld", "-r", "--build-id", "work.o", "-o", "work.ko")
    return Path("work.ko")


def record_modules(names, offsets):
    """A sample in a kernel that has its vmlinux, then one at each offset of each module's alpha."""
    image = layers("root/vmlinux", "-no-pie", "-DNAME=beta")
    kernel, recording = 0xffffffff81000000, Recording()
    listing = f"{kernel:x} T work\n"
    recording.sideband("mmap", path="[kernel.kallsyms]work", flags=1 << 7, file_offset=kernel)
    recording.sample(Frame("", dso="[kernel.kallsyms]", offset=kernel, kind=2, naming=0,
                           build_id=build_id(image)))
    identity = build_id("work.ko")
    for number, name in enumerate(names):
        start = MODULE_ADDRESS + 8192 * number
        listing += f"{start:x} t alpha\t[{name}]\n{start + 4096:x} t work\t[{name}]\n"
        for offset in offsets:
            recording.sample(Frame("", dso=f"/{name}.ko", kind=3, naming=0, offset=start + offset,
                                   build_id=identity))
    Path("kallsyms").write_text(listing)
    recording.write("run.pkd")


@pytest.mark.parametrize("flags, compression", [("-g", "none"), ("-gdwarf-4", "zlib")])
def test_module_lines_come_from_its_unlinked_file(flags, compression):
    addresses, truth = truth_of(layers("linked", "-no-pie", "-fno-pie"))
    module = build_module(flags)
    run("objcopy", f"--compress-debug-sections={compression}", module,
        by_build_id("root/usr/lib/debug", module))
    record_modules(["work"], [address - addresses[0] for address in addresses])
    assert chains(*WITH_MODULES)[1:] == truth


def test_damaged_modules_never_crash_the_namer():
    image, generator = build_module().read_bytes(), random.Random(1)
    names = [f"module{number}" for number in range(300)]
    os.mkdir("root")
    for name in names:
        damaged = bytearray(image)
        for _ in range(generator.choice([1, 4, 30])):
            damaged[generator.randrange(len(image))] = generator.choice([0, 1, 127, 128, 255])
        Path(f"root/{name}.ko").write_bytes(damaged)
    record_modules(names, range(0, 96, 8))
    assert "scramble" in text("pkreport", *WITH_MODULES)
