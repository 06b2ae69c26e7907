"""Long and missing names in tables. Recordings are synthetic unless said."""

import re

import pytest

from harness import as_json, compile_workload, need_sampling, run, text
from synthetic import Frame, Recording

STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
SHOWN = {
    f"std::vector<{STRING} >::push_back({STRING} const&)": "std::vector<>::push_back()",
    f"load({STRING} const&, int)": "load(std::__cxx11::basic_string<> const&, int)",
    f"load({STRING} const&, long)": "load(std::__cxx11::basic_string<> const&, long)",
    f"Parser::Parser({STRING})": "Parser::Parser(...)",
    "Parser::Parser()": "Parser::Parser()",
    "std::less<int>::operator()(int, int)": "std::less<int>::operator()(int, int)",
    f"sum<std::pair<{STRING}, int> >()": r"sum<>() [id ....]",
    f"sum<std::pair<{STRING}, long> >()": r"sum<>() [id ....]",
    "core::ptr::drop_in_place::<alloc::vec::Vec<alloc::string::String>>":
        "core::ptr::drop_in_place::<>",
    "example.com/some/rather/long/path/to/a/package.(*Server).ServeHTTP":
        "example.com/some/rather/long/path/to/a/package.(*Server).ServeHTTP",
}


@pytest.fixture
def path():
    recording = Recording()
    for rank, name in enumerate(SHOWN):
        recording.sample([Frame(name, block=(0, 8, 0, 0)), "main"], period=(100 - rank) * 10**6)
    return recording.write("run.pkd")


def names(*argv):
    return re.findall(r"^ .* app +(.*)$", text(*argv), re.M)


def test_text_has_short_names_that_differ_and_select_their_functions(path):
    shown = names("pkreport", path)
    assert [re.sub(r"id \w{4}", "id ....", name) for name in shown] == list(SHOWN.values())
    for short, whole in zip(shown, SHOWN):
        assert [row["symbol"] for row in as_json("pkreport", "-S", short, path)["rows"]] == [whole]
        callers = as_json("pkreport", "--callers", short, path)["rows"]
        assert [row["symbol"] for row in callers] == [whole, "main"]


@pytest.mark.parametrize("argv", [["pkreport"], ["pkreport", "--tree"], ["pkblocks"],
                                  ["pkdiff", "run.pkd"]])
@pytest.mark.parametrize("form", ["text", "markdown"])
def test_every_table_shortens_unless_told_not_to(path, argv, form):
    short = text(*argv, "--format", form, path)
    assert "push_back()" in short and "char_traits" not in short
    assert "char_traits" in text(*argv, "--format", form, "--full-names", path)


def test_data_formats_keep_whole_names(path):
    assert names("pkreport", "--full-names", path) == list(SHOWN)
    assert [row["symbol"] for row in as_json("pkreport", path)["rows"]] == list(SHOWN)
    assert all(name in text("pkreport", "--format", "csv", path) for name in SHOWN)


def test_a_little_time_in_a_stripped_file_draws_no_advice():
    recording = Recording()
    for stack in ["main"] * 19 + [Frame("[libz+0x10]", dso="/lib/libz.so")]:
        recording.sample(stack)
    assert "stripped" not in text("pkreport", recording.write("run.pkd"))


def test_the_advice_for_a_real_stripped_program_works(tmp_path):
    need_sampling()
    (tmp_path / "copy").mkdir()
    compile_workload("names/containers.cc", "copy/app", "-Wl,--build-id", compiler="g++")
    run("strip", "copy/app", "-o", "app")
    run("pkrec", "-o", "run.pkd", "--", "./app")
    assert re.search("^# app is stripped.*pksym.*--symfs", text("pkreport", "run.pkd"), re.M)
    named = text("pkreport", "--symfs", "copy", "run.pkd")
    assert "app is stripped" not in named and "goes_before" in named
