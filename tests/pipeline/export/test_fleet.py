"""Runs the statements of spec/fleet.md against two ClickHouse servers on loopback."""

import json
import os
import re
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import ROOT, as_json, run, shell, text
from pictures import (HOSTILE, MS, hostile_recording, need, real_recording, report,
                      unsampled_recording, waiting_recording)
from synthetic import LACKS_CPU, LACKS_TIME, NO_CPU, NO_TIME, Frame, Recording

pytestmark = pytest.mark.heavy

PAGE = (ROOT / "spec" / "fleet.md").read_text()
SCHEMA, BY_HOST, BY_BUILD, RELEASES, WAITS, STACKS, SHARDS = re.findall(
    r"```sql\n(.*?)```", PAGE, re.S)
LOAD, FLAME = re.findall(r"```text\n(.*?)\n```", PAGE, re.S)
SCRIPT, OVERRIDE = re.findall(r"```(?:bash|ini)\n(.*?)```", PAGE, re.S)

CONFIGURATION = """<yandex>
  <listen_host>127.0.0.1</listen_host><tcp_port>{port}</tcp_port>
  <path>{folder}/data/</path><mark_cache_size>100000000</mark_cache_size>
  <logger><level>warning</level><console>1</console></logger>
  <users_config>config.xml</users_config>
  <profiles><default/></profiles><quotas><default/></quotas>
  <users><default>
    <password/><networks><ip>127.0.0.1</ip></networks>
    <profile>default</profile><quota>default</quota>
  </default></users>
  <remote_servers><profiles>{shards}</profiles></remote_servers>
</yandex>"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


class Server:
    def __init__(self, folder, port, ports):
        self.folder, self.port = folder, port
        (folder / "config.xml").write_text(CONFIGURATION.format(
            port=port, folder=folder, shards="".join(map(SHARD.format, ports))))
        self.start()

    def start(self):
        self.process = subprocess.Popen([need("/usr/sbin/clickhouse-server"), "--config-file",
                                         self.folder / "config.xml"], cwd=self.folder)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def query(self, statement, **options):
        return text("clickhouse-client", "--host", "127.0.0.1", "--port", self.port, "--query",
                    statement, **options)

    def answers(self):
        assert self.process.poll() is None, "the server did not start"
        return self.query("SELECT 1", status=None) == "1\n"


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    need("clickhouse-client")
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = [a.getsockname()[1], b.getsockname()[1]]
    with ExitStack() as stack:
        started = []
        for port in ports:
            started.append(Server(tmp_path_factory.mktemp("clickhouse"), port, ports))
            stack.callback(started[-1].kill)
        for server in started:
            until(server.answers)
        yield started


@pytest.fixture(autouse=True)
def empty_table(servers, in_own_folder):
    Path("clickhouse-client.xml").write_text(
        f"<config><host>127.0.0.1</host><port>{servers[0].port}</port></config>")
    query("DROP TABLE IF EXISTS samples")
    query(SCHEMA)


def query(statement):
    return text("clickhouse-client", "--query", statement)


def rows(statement):
    output = text("clickhouse-client", "--output_format_json_quote_64bit_integers=0", "--format",
                  "JSONEachRow", "--query", statement)
    return [json.loads(line) for line in output.splitlines()]


def load(recording, label="v1.2"):
    shell(LOAD.replace("run.pkd", str(recording)).replace("v1.2", label))


def figures(table, *keys):
    return {tuple(row[key] or "" for key in keys): (row["samples"], row["self"]) for row in table}


def host_recording(host, build_id, parse_ms):
    """Every host has the same pids and times, and some samples share a nanosecond."""
    recording = Recording(host=host, wall_ns=1_700_000_000 * 10**9)
    for tick in range(300):
        name, ms = [("parse", parse_ms), ("draw", 2), ("", 1)][tick % 3]
        recording.sample([Frame(name, build_id=build_id), Frame("main", build_id=build_id)],
                         period=ms * MS, time_ns=10**9 + tick // 2 * MS)
    return recording.write(f"{host}.pkd")


@pytest.fixture
def fleet(empty_table):
    """Three hosts on two releases. One is loaded twice, and a part of another again."""
    recordings = {host_recording("web1", "aa11", 3): "v1.1",
                  host_recording("web2", "aa11", 5): "v1.1",
                  host_recording("web3", "bb22", 9): "v1.2"}
    run("pkfilter", "--time", "+0.05,+0.1", "web2.pkd", "-o", "part.pkd")
    for recording, label in [*recordings.items(), ("web1.pkd", "v1.1"), ("part.pkd", "v1.1")]:
        load(recording, label)
    run("pkmerge", *recordings, "-o", "merged.pkd")


def test_top_functions_by_host_equal_pkreports(fleet):
    expected = as_json("pkreport", "--sort", "host,dso,symbol", "merged.pkd")["rows"]
    keys = "host", "dso", "symbol"
    assert figures(rows(BY_HOST), *keys) == figures(expected, *keys)
    assert sum(row["samples"] for row in expected) == 900


def test_top_functions_by_build(fleet):
    found = figures(rows(BY_BUILD), "build_id", "symbol")
    assert found["aa11", "parse"] == (200, 800 * MS) and found["bb22", "parse"] == (100, 900 * MS)


def test_two_releases_differ_as_pkdiff_says(fleet):
    shell("cat web1.pkd web2.pkd > base.pkd")
    expected = as_json("pkdiff", "base.pkd", "web3.pkd")["rows"]
    found = rows(RELEASES)
    assert ({row["symbol"]: (row["base"], row["new"]) for row in found} ==
            {row["symbol"] or "": (row["base"], row["new"]) for row in expected})
    assert (found[0]["symbol"], found[0]["change"]) == ("parse", 500 * MS)


def test_stacks_go_back_into_pkflame(fleet):
    Path("stacks.sql").write_text(STACKS)
    shell(FLAME)
    assert '"name": "parse"' in Path("fleet.html").read_text()
    assert report(stdin=query(STACKS).encode()) == report("merged.pkd")


def minutes_of(host, first, last):
    """A sample a second, each with a period of its own."""
    recording = Recording(host=host, wall_ns=1_700_000_000 * 10**9, run_id=(first + 1, 7))
    for second in range(60 * first, 60 * last):
        recording.sample("work", period=second + 1, time_ns=(second + 1) * 10**9)
    return recording.bytes()


def service_options():
    """The page's options for pkkeep. Its script's first success is passed off as a failure."""
    Path("pk-load").write_text(SCRIPT.replace("clickhouse.example", "127.0.0.1"))
    Path("unsure").write_text('#!/bin/sh\n./pk-load "$1" && ! mkdir "${1%/*}.once" 2>/dev/null\n')
    run("chmod", "+x", "pk-load", "unsure")
    options = re.search(r'"PKKEEP_OPTIONS=(.*)"', OVERRIDE)[1]
    return options.replace("/usr/local/bin/pk-load", "./unsure").split()


def test_hosts_load_two_shards_through_an_outage_with_nothing_lost_or_doubled(servers):
    near, far = servers
    far.query(SCHEMA)
    query(SHARDS)
    hosts = query("SELECT min(host) FROM (SELECT concat('web', toString(number)) AS host FROM "
                  "numbers(9)) GROUP BY cityHash64(host) % 2 AS shard ORDER BY shard").split()
    for server in servers:  # so that a copy would stay in sight
        server.query("SYSTEM STOP MERGES")

    def counts():
        return [int(server.query("SELECT count() FROM samples FINAL")) for server in servers]

    options = service_options()
    with ExitStack() as stack:
        keepers = [stack.enter_context(subprocess.Popen(
            ["pkkeep", host, *options], stdin=subprocess.PIPE, bufsize=0,
            stderr=stack.enter_context(open(f"{host}.log", "wb")))) for host in hosts]

        def record(first, last):
            for host, keeper in zip(hosts, keepers):
                keeper.stdin.write(minutes_of(host, first, last))

        record(0, 1)
        until(lambda: int(query("SELECT count() FROM fleet")) == 4 * 60)
        far.kill()
        record(1, 3)
        until(lambda: f"failed on {hosts[1]}/0000000003-" in Path(f"{hosts[1]}.log").read_text())
        far.start()
        until(far.answers)
        record(3, 4)
        until(lambda: counts() == [240, 240])
    assert [keeper.returncode for keeper in keepers] == [0, 0]
    assert rows("SELECT host, period, count() AS copies FROM fleet FINAL GROUP BY host, period "
                "ORDER BY host, period") == [{"host": host, "period": second + 1, "copies": 1}
                                             for host in sorted(hosts) for second in range(240)]
    assert figures(rows(BY_HOST.replace("FROM samples", "FROM fleet")), "host") == {
        (host,): (240, sum(range(241))) for host in hosts}


def test_the_script_succeeds_on_the_file_of_a_killed_recorder_but_not_on_a_missing_one():
    service_options()
    Path("clickhouse-client").write_text("#!/bin/sh\nexec cat >loaded.csv\n")
    Path("clickhouse-client").chmod(0o755)
    client = {**os.environ, "PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
    run("pkkeep", "cut", "--exec", "./pk-load", stdin=minutes_of("web", 0, 1)[:-1], env=client,
        status=3)
    assert len(Path("loaded.csv").read_text().splitlines()) == 1 + 60
    run("./pk-load", "missing.pkd", env=client, status=1)


def test_a_real_recording_loads_with_pkreports_figures(tmp_path):
    recording = real_recording(tmp_path)
    load(recording)
    found = rows(BY_HOST.replace("LIMIT 20 BY host", ""))
    expected = as_json("pkreport", recording)["rows"]
    assert figures(found, "dso", "symbol") == figures(expected, "dso", "symbol")


def test_unsampled_time_has_pkreports_figures():
    recording = unsampled_recording("run.pkd")
    load(recording)
    assert figures(rows(BY_HOST), "dso", "symbol") == figures(
        as_json("pkreport", recording)["rows"], "dso", "symbol")


@pytest.mark.parametrize("windows, sleep_ms", [
    (["+1.2,+2.6", "+2.3,+3.5"], 2300), (["+1.5,+1.6", "+1.7,+1.9"], 300),
    (["+0,+9", "+1.5,+2.5", "+3.2,+3.4"], 3000)])
def test_overlapping_parts_of_a_wait_count_once(windows, sleep_ms):
    recording = waiting_recording("run.pkd")
    for window in windows:
        run("pkfilter", "--time", window, recording, "-o", "part.pkd")
        load("part.pkd")
    assert {row["stack"]: row["waited"] for row in rows(WAITS)}["main;stall"] == sleep_ms * MS


def test_samples_without_time_or_cpu_are_all_kept():
    recording = Recording(lacks=LACKS_TIME | LACKS_CPU)
    for _ in range(5):
        recording.sample("work", time_ns=NO_TIME, cpu=NO_CPU)
    load(recording.write("run.pkd"))
    assert query("SELECT count() FROM samples FINAL") == "5\n"


def test_hostile_names_arrive_whole():
    load(hostile_recording("run.pkd"))
    found = rows("SELECT symbol, comm, file FROM samples FINAL ORDER BY period")
    expected = [name.replace("\\x0a", "\n") for name in HOSTILE.values()]
    assert found == [dict(symbol=name, comm=name, file=name) for name in expected]
    assert len(query(STACKS).splitlines()) == len(HOSTILE)
