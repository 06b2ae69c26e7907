"""What is shipped: the installed tree, libpkd, the manual's examples, completion, the package."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import (ROOT, as_json, compile_workload, make, need_root, need_sampling, perf_record,
                     run, shell, text)

PAGES = sorted((ROOT / "spec" / "man").glob("*.md"))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


def test_uninstall_removes_all_that_install_put_there():
    where = (f"DESTDIR={Path.cwd()}", "PREFIX=/opt/pk")
    make("install", *where)
    assert "pkrec" in text("opt/pk/bin/pkrec", "--version")
    make("uninstall", *where)
    assert not text("find", ".", "!", "-type", "d")


@pytest.mark.parametrize("linking", ["", "--static"])
def test_the_examples_work_against_the_installed_library(prefix, linking):
    env = {**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
           "LD_LIBRARY_PATH": f"{prefix}/lib"}
    for name in ("read", "write"):
        shell(f"cc -std=c11 -Wall -Wextra -Werror {linking} {ROOT}/spec/examples/{name}.c "
              f"$(pkg-config {linking} --cflags --libs pkd) -o {name}", env=env)
    assert shell("./write | ./read parse", env=env).stdout == b"30\n"
    rows = as_json("pkreport", stdin=run("./write", env=env).stdout)["rows"]
    assert [(row["symbol"], row["self"]) for row in rows] == [("parse", 30e6), ("render", 10e6)]


def test_the_libraries_export_the_header_and_never_exit(prefix):
    header = text("cc", "-E", "-P", prefix / "include/pkd.h")
    declared = set(re.findall(r"\b(pk_\w+)\(", re.sub(r"static inline.*?\n}", "", header,
                                                      flags=re.DOTALL)))
    for option, library in (("-D", "libpkd.so"), ("-g", "libpkd.a")):
        symbols = text("nm", option, prefix / "lib" / library)
        assert set(re.findall(r" [TiDBR] (\w+)", symbols)) == declared
    assert "exit" not in text("nm", "-Du", prefix / "lib/libpkd.so")
    run("g++", "-fsyntax-only", "-Wall", "-Werror", "-x", "c++", prefix / "include/pkd.h")


@pytest.mark.parametrize("page", [page for page in PAGES if page.stem != "pk"],
                         ids=lambda page: page.stem)
def test_a_page_is_installed_and_covers_every_option(prefix, page):
    assert page.stem in text("man", "-M", prefix / "share/man", page.stem)
    documented = page.read_text() + (page.parent / "pk.md").read_text()
    options = re.findall(r"^  (?:-.,|   ) (--[\w-]+)", text(page.stem, "--help"), re.MULTILINE)
    assert options and [option for option in options if option not in documented] == []


@pytest.fixture(scope="module")
def example_folder(tmp_path_factory):
    need_sampling()
    folder = tmp_path_factory.mktemp("examples")
    compile_workload(ROOT / "tests/demo/example.c", folder / "cmd")
    shell("pkrec -o base.pkd -- ./cmd && pkrec -o run.pkd -- ./cmd", cwd=folder)
    run(*perf_record("-q", "-g", "-e", "cpu-clock", "-F", 999, "--sample-cpu", "-o", "perf.data"),
        "./cmd", cwd=folder)
    return folder


@pytest.mark.heavy
@pytest.mark.parametrize("page", PAGES + [ROOT / "spec/guide.md"], ids=lambda page: page.stem)
def test_the_examples_of_the_manual_run(example_folder, page):
    examples = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    assert examples
    for index, example in enumerate(examples):
        shutil.copytree(example_folder, str(index))
        run("bash", "-e", "-o", "pipefail", "-c", example, cwd=str(index))


@pytest.mark.parametrize("line, expected", [
    ("pkreport --chi pkreport", ["--children"]),
    ("pkfilter --sym pkfilter", ["--symbol", "--symfs"]),
    ("pkreport js --format", ["json"]),
])
def test_bash_completes_options_and_values(prefix, line, expected):
    script = prefix / "share/bash-completion/completions" / line.split()[0]
    words = text("bash", "-c", f'. {script}; _pk_complete {line}; echo "${{COMPREPLY[@]}}"')
    assert sorted(words.split()) == expected


@pytest.mark.heavy
def test_systemd_finds_no_fault_in_the_unit(prefix):
    checked = run("systemd-analyze", "verify", prefix / "lib/systemd/system/pk.service",
                  env={**os.environ, "MANPATH": f"{prefix}/share/man"})
    assert b"pk.service" not in checked.stdout + checked.stderr


def test_the_units_command_keeps_a_recording_and_ends_well_when_stopped(prefix):
    need_root()
    unit = (prefix / "lib/systemd/system/pk.service").read_text()
    settings = dict(word.split("=") for word in shlex.split(re.search("Environment=(.*)", unit)[1]))
    command = re.search("ExecStart=(.*)", unit)[1].replace("$$", "$").replace("/var/lib/", "")
    with subprocess.Popen(shlex.split(command), env=settings, stderr=subprocess.PIPE,
                          start_new_session=True) as service:
        while not list(Path().glob("pk/*.pkd")):
            assert service.poll() is None, service.stderr.read()
            time.sleep(0.05)
        os.killpg(service.pid, signal.SIGUSR2)
        os.killpg(service.pid, signal.SIGTERM)
        service.communicate()
    assert service.returncode != -signal.SIGUSR2
    assert not list(Path().glob("pk/*.open.pkd")) and as_json("pkinfo", "--check", "pk")["complete"]


@pytest.mark.heavy
def test_zsh_registers_the_completion(prefix):
    script = (f"fpath=({prefix}/share/zsh/site-functions $fpath); autoload -U compinit; "
              "compinit -u -D; echo $_comps[pkreport]")
    assert text("zsh", "-f", "-c", script) == "_pk\n"


@pytest.mark.heavy
def test_the_package_declares_its_conflict_and_holds_working_commands():
    make("deb")
    package = max((ROOT / "build").glob("pk_*.deb"), key=os.path.getmtime)
    assert text("dpkg-deb", "-f", package, "Conflicts") == "pktools\n"
    assert "libzstd1" in text("dpkg-deb", "-f", package, "Depends")
    run("dpkg-deb", "-x", package, "root")
    rows = as_json("root/usr/bin/pkreport", stdin=b"main;work 3\n")["rows"]
    assert [(row["symbol"], row["self"]) for row in rows] == [("work", 3)]


@pytest.mark.heavy
def test_the_source_archive_builds_and_installs():
    if run("git", "-C", ROOT, "ls-files", "--error-unmatch", "Makefile", status=None).returncode:
        pytest.skip("`make dist` needs a git checkout")
    make("dist", f"BUILD={Path.cwd()}")
    (archive,) = Path().glob("pk-*.tar.gz")
    run("tar", "xf", archive)
    source = Path(archive.name.removesuffix(".tar.gz")).absolute()
    make("-C", source, "install", "CFLAGS=-O0", f"PREFIX={Path.cwd()}/root")
    rows = as_json("root/bin/pkreport", stdin=b"main;work 3\n")["rows"]
    assert [(row["symbol"], row["self"]) for row in rows] == [("work", 3)]
