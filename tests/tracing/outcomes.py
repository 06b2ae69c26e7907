"""What the scenarios of scenarios.sh must leave in their folder, wherever they ran."""

import re
from pathlib import Path

from harness import as_json, records, text

SCENARIOS = Path(__file__).with_name("scenarios.sh")


def count_calls(recording, call):
    """Lines of pktrace that show the system call being entered, by any method."""
    pattern = rf"(sys_enter_{call}:|sys_{call}\(|sys_{call} <-)"
    return len(re.findall(pattern, text("pktrace", recording)))


def status(folder, name="status"):
    return int((folder / name).read_text())


def check_delay(folder):
    assert status(folder) == 0
    assert count_calls(folder / "run.pkd", "getpgid") == 0
    assert count_calls(folder / "run.pkd", "getsid") == 300 + 45
    summary = as_json("pkinfo", folder / "run.pkd")
    assert (summary["complete"], summary["lost"]) == (True, 0)


def check_thread(folder):
    assert status(folder) == 0
    traces = [record for record in records(folder / "run.pkd") if record["type"] == "trace"]
    assert {(trace["tid"], trace["comm"]) for trace in traces} == {
        (status(folder, "worker"), "traced_calls")}
    assert count_calls(folder / "run.pkd", "getsid") == 300


def check_launch(folder):
    """The samples of spin() lie between the system calls that mark its start and its end."""
    order = ""
    for record in records(folder / "run.pkd"):
        if record["type"] == "trace":
            order += "(" * ("getpgid" in record["text"]) + ")" * ("getsid" in record["text"])
        elif record["type"] == "sample" and record["stack"][0]["symbol"] == "spin":
            order += "s"
    assert re.fullmatch(r"\(+s+\)+", order)


def check_as_found(folder):
    assert "current_tracer:nop" in (folder / "before").read_text()
    assert (folder / "after").read_text() == (folder / "before").read_text()


def check_ended_cleanly(folder):
    check_as_found(folder)
    assert as_json("pkinfo", folder / "run.pkd")["complete"]


def check_killed(folder):
    check_as_found(folder)
    assert status(folder) == 128 + 9


def check_two_recorders(folder):
    check_ended_cleanly(folder)
    assert status(folder, "second.status") == 0
    assert count_calls(folder / "second.pkd", "getsid") == 77
    assert count_calls(folder / "run.pkd", "getsid") == 0


CHECKS = {
    "delay": check_delay,
    "thread": check_thread,
    "launch": check_launch,
    "sigint": check_ended_cleanly,
    "sigterm": check_ended_cleanly,
    "sigkill": check_killed,
    "closed_pipe": check_as_found,
    "guardian_killed": check_killed,
    "two_recorders": check_two_recorders,
}
