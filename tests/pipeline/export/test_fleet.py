"""Runs the statements of spec/fleet.md against a ClickHouse server on loopback."""

import json
import re
import socket
import subprocess
import time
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
  <remote_servers><profiles><shard><replica>
    <host>127.0.0.1</host><port>{port}</port>
  </replica></shard></profiles></remote_servers>
</yandex>"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    need("clickhouse-client")
    folder, number = tmp_path_factory.mktemp("clickhouse"), free_port()
    (folder / "config.xml").write_text(CONFIGURATION.format(port=number, folder=folder))
    command = [need("/usr/sbin/clickhouse-server"), "--config-file", folder / "config.xml"]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            while run("clickhouse-client", "--host", "127.0.0.1", "--port", number, "--query",
                      "SELECT 1", status=None).returncode:
                assert server.poll() is None, "the server did not start"
                time.sleep(0.1)
            yield number
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def empty_table(port, in_own_folder):
    Path("clickhouse-client.xml").write_text(
        f"<config><host>127.0.0.1</host><port>{port}</port></config>")
    query("DROP TABLE IF EXISTS samples")
    query(SCHEMA)


def query(statement):
    return text("clickhouse-client", "--query", statement)


def rows(statement):
    output = text("clickhouse-client", "--output_format_json_quote_64bit_integers=0", "--format",
                  "JSONEachRow", "--query", statement)
    return [json.loads(line) for line in output.splitlines()]


def load(recording, label="v1.2", table="samples"):
    shell(LOAD.replace("run.pkd", str(recording)).replace("v1.2", label)
          .replace("INTO samples", f"INTO {table}"))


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


def test_the_sharded_table_counts_a_recording_once():
    query(SHARDS)
    recording = host_recording("web1", "aa11", 3)
    load(recording, table="fleet")
    load(recording, table="fleet")
    assert query("SELECT count() FROM fleet FINAL") == "300\n"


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
