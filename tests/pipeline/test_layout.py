"""The tree keeps the order of spec/architecture.md."""

import re
from collections import Counter, defaultdict

import pytest

from harness import ROOT

# A folder uses only itself and those before it. The recorder and the filters do not use each other.
ORDER = {
    "format": "support codec reader writer command",
    "readers": "elf dwarf code files jit symbols process unwind/rules unwind runtimes "
               "runtimes/python runtimes/hotspot foreign ftrace/raw "
               "ftrace/print ftrace/text ftrace/dat ftrace/events perf/records perf/decode "
               "perf/file text input",
    "recorder": "system events rings target cputime tracing probes stops python proc "
                "branches/memory branches/x86 branches run",
    "filters": "fields spans spans/pairing where during select keep commands",
    "reporters": "model/summary model/calls model/profile model/blocks model/timeline model/diff "
                 "model/latency view/json view/table view/report view/blocks view/annotate "
                 "view/latency view/trace view/diff "
                 "view/script view/info view/browser view/page export export/perfetto commands",
}
FOLDERS = ["format"] + [f"{top}/{name}" for top, names in ORDER.items() for name in names.split()]
SOURCES = sorted(path.relative_to(ROOT) for top in ORDER for path in (ROOT / top).rglob("*.[ch]"))
MOST_IN_A_FOLDER = 28


def included_folders(path):
    """A name without a folder is that of a generated file."""
    return re.findall(r'^#include "(.*)/.*"', (ROOT / path).read_text(), re.MULTILINE)


def may_use(user, used):
    if used.startswith("recorder/") and not user.startswith("recorder/"):
        return False
    # The two headers of format/ itself declare what its sub-folders define.
    if user == "format":
        return used in ("format", "format/support")
    return FOLDERS.index(used) <= FOLDERS.index(user)


def test_every_source_is_in_a_known_folder():
    assert {str(path.parent) for path in SOURCES} - set(FOLDERS) == set()


@pytest.mark.parametrize("top", ORDER)
def test_no_include_goes_against_the_order_of_folders(top):
    found = [(path, used) for path in SOURCES if path.parts[0] == top
             for used in included_folders(path)]
    assert found
    assert [f"{path} uses {used}" for path, used in found
            if not may_use(str(path.parent), used)] == []


def test_no_folder_is_a_pile():
    tests = [path.relative_to(ROOT) for pattern in ("*.[ch]", "*.py")
             for path in (ROOT / "tests").rglob(pattern) if "node_modules" not in path.parts]
    sizes = Counter(path.parent for path in SOURCES + tests)
    assert {str(folder): size for folder, size in sizes.items() if size > MOST_IN_A_FOLDER} == {}


def test_a_type_name_has_one_meaning():
    homes = defaultdict(list)
    for path in SOURCES:
        for tag in re.findall(r"\b(?:struct|enum|union) (pk_\w+) \{", (ROOT / path).read_text()):
            homes[tag].append(str(path))
    assert homes and {tag: paths for tag, paths in homes.items() if len(paths) > 1} == {}


def users_of(pattern):
    """The sources, other than the commands' mains, whose code matches."""
    def code(path):
        return re.sub(r"""/\*.*?\*/|'(?:\\.|[^'\\])'|"(?:\\.|[^"\\])*\"""", "",
                      (ROOT / path).read_text(), flags=re.DOTALL)
    return {str(path) for path in SOURCES
            if not path.match("pk*.c") and re.search(pattern, code(path))}


def test_only_commands_print():
    calls = r"(?<![\w.>])(v?[fd]?printf|f?puts|putchar|perror|v?warnx?|v?errx?|error)\("
    assert users_of(rf"{calls}|\b(stdout|stderr)\b|[(=] ?STDERR_FILENO") == {
        "format/command/command.c",  # notes and the final error, for every main
        "format/command/options.c",  # --help and --version
        "format/command/destination.c",  # asks which file standard error is
        "recorder/target/workload.c",  # gives it to the workload
    }
    assert users_of(r"\b(pk_command_(begin|status)|pk_options_parse)\(") == {
        f"format/command/{name}.{end}" for name in ("command", "options") for end in "ch"}


def test_only_commands_exit():
    assert users_of(r"(?<![\w.>])(_?exit|_Exit|quick_exit|abort)\(") == {
        "format/command/command.c",  # a mapped file has shrunk
        "format/command/options.c",  # after --help or a bad option
        "format/support/memory.c",  # exhausted memory
        "recorder/target/workload.c", "recorder/tracing/guardian.c",  # forked children
    }


def test_threads_are_started_in_one_place():
    assert users_of(r"\bpthread_(create|join)\(") == {"format/command/thread.c"}


def test_the_manual_names_every_folder():
    manual = (ROOT / "spec" / "architecture.md").read_text()
    assert [folder for folder in FOLDERS if f"`{folder.rsplit('/')[-1]}/`" not in manual] == []
