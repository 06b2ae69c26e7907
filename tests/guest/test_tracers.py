"""The function tracers for real, on a kernel that has function_graph only at the top level (6.1)
and on one that has it in instances (6.12). Each boots once; the checks run on this machine."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from guest.machine import PACKAGES, fetch_kernel, run_scenarios
from harness import as_json, records, run, samples, text
from live_recording import functions
from tracing.outcomes import CHECKS, check_as_found, count_calls, status

TRACERS = ("function", "function_graph")
EVERY_TRACER = ("delay", "thread", "sigint", "sigterm", "sigkill", "closed_pipe")
COMMON = [(scenario, tracer) for scenario in EVERY_TRACER for tracer in TRACERS] + [
    ("launch", "function_graph"), ("launch", "graph-text"), ("two_recorders", "function"),
    ("guardian_killed", "function_graph"),
]
PLAN = COMMON + [
    ("two_recorders", "function_graph"), ("beside_users_events", "function_graph"),
    ("unknown_function", "function_graph"), ("delay", "graph-funcs"),
    ("two_recorders", "graph-funcs"), ("spans", "events"), ("probes", "events"),
]


@pytest.fixture(scope="module", params=PACKAGES)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    with ThreadPoolExecutor() as pool:
        return {version: pool.submit(run_scenarios, fetch_kernel(version), PLAN,
                                     tmp_path_factory.mktemp("guest")) for version in PACKAGES}


@pytest.fixture
def result(guests, version):
    def folder_of(scenario, method):
        folder = guests[version].result() / f"{scenario}-{method}"
        assert (folder / "finished").exists(), (folder / "log").read_text()
        return folder
    return folder_of


def profile(folder):
    rows = as_json("pktrace", "--profile", folder / "run.pkd")["rows"]
    return {row["function"]: row for row in rows}


def check_second_is_refused(folder):
    check_as_found(folder)
    assert status(folder, "second.status") == 125
    assert "another pkrec" in (folder / "second.errors").read_text()
    assert count_calls(folder / "run.pkd", "getsid") == 0


@pytest.mark.parametrize("scenario, method", COMMON)
def test_scenario(result, scenario, method):
    CHECKS[scenario](result(scenario, method))


@pytest.mark.parametrize("method", TRACERS)
def test_profile_counts_every_call(result, method):
    row = profile(result("delay", method))["__x64_sys_getsid"]
    assert row["calls"] == 345
    assert (row["total_ns"] is not None) == (method == "function_graph")


def test_graph_funcs_and_depth_replace_the_users_own(result):
    folder = result("delay", "graph-funcs")
    CHECKS["delay"](folder)
    lines = text("pktrace", folder / "run.pkd").splitlines()
    assert {len(re.search(r"\|  ( *)[^|]*$", line)[1]) for line in lines} == {0, 2}
    rows = profile(folder)
    assert rows["pid_vnr"]["calls"] == 345
    assert 0 < rows["__x64_sys_getsid"]["self_ns"] < rows["__x64_sys_getsid"]["total_ns"]


def test_two_graphs_need_instances(result, version):
    check = check_second_is_refused if version == "6.1" else CHECKS["two_recorders"]
    check(result("two_recorders", "function_graph"))


def test_two_recorders_cannot_share_graph_settings(result):
    check_second_is_refused(result("two_recorders", "graph-funcs"))


def test_a_top_level_in_use_is_left_alone(result, version):
    folder = result("beside_users_events", "function_graph")
    check_as_found(folder)
    if version == "6.1":
        assert status(folder) == 125
        assert "events are on" in (folder / "errors").read_text()
    else:
        assert count_calls(folder / "run.pkd", "getsid") == 77


def test_a_failed_start_is_explained_and_undone(result):
    folder = result("unknown_function", "function_graph")
    check_as_found(folder)
    assert status(folder) == 125
    assert "no_such_function matches no function" in (folder / "errors").read_text()


def test_calls_that_return_on_another_cpu_are_whole(tmp_path):
    plan = [("migration", "function_graph"), ("migration", "graph-text")]
    results = run_scenarios(fetch_kernel("6.12"), plan, tmp_path, cpus=2)
    raw, as_text = (results / f"migration-{method}" for _, method in plan)
    cpus = [record["cpu"] for record in records(raw / "run.pkd") if record["type"] == "trace"]
    assert sum(cpu != following for cpu, following in zip(cpus, cpus[1:])) >= 40
    outer, inner = (profile(raw)[f"{prefix}sched_setaffinity"] for prefix in ("__x64_sys_", ""))
    # The kernel's own text folds some inner entries with the exit of another call.
    for row in outer, inner, profile(as_text)["__x64_sys_sched_setaffinity"]:
        assert (row["calls"], row["partial_calls"]) == (50, 0)
    assert 0 < outer["self_ns"] == outer["total_ns"] - inner["total_ns"]
    listed = as_json("pktrace", "--profile", stdin=run("pktrace", raw / "run.pkd").stdout)
    assert [row["calls"] for row in listed["rows"]] == [50, 50]


def test_sched_syscalls_and_io_have_their_stacks(result):
    """These kernels also show a wake-up to the events of the thread that is woken."""
    folder = result("spans", "events")
    tid, sleeps = map(int, (folder / "sleeps").read_text().split())

    def under(function, event, condition):
        found = samples("--event", event, "--where", condition, folder / "run.pkd")
        return sum(function in functions(sample) for sample in found)

    assert sleeps - 3 <= under("await_ping", "sched_switch", f"prev_pid == {tid}")
    assert sleeps - 3 <= under("send_ping", "sched_waking", f"pid == {tid}") <= 20
    assert under("send_ping", "sys_enter", "id == 1") == 20
    assert under("blk_mq_submit_bio", "block_rq_issue", "nr_sector == 24") == 30
    assert len(samples("--event", "block_rq_complete", folder / "run.pkd")) == 30


def test_probes_count_user_and_kernel_calls_and_are_removed(result):
    folder = result("probes", "events")
    rows = [row for name in ("run.pkd", "nothing.pkd")
            for row in as_json("pklatency", "--kind", "call", folder / name)["rows"]]
    assert {row["name"]: (row["count"], row["partial"]) for row in rows} == {
        "descend": (410, 0), "__x64_sys_sched_yield": (410, 0), "nothing": (40, 0)}
    assert not (folder / "left").read_text()
