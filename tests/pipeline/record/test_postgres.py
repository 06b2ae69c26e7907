"""The guide's task on a real Postgres, which listens only on a socket in a folder of its own."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import as_json, run, text
from live_recording import (AS_NOBODY, MS, controlled, finished, functions, need_tracepoints,
                            started, wait_until)

pytestmark = pytest.mark.heavy
QUERY = "sdt_postgresql:query__start,sdt_postgresql:query__done"
LOCK = "sdt_postgresql:lock__wait__start,sdt_postgresql:lock__wait__done"
UPDATE = "UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1;"
SLEEP = "SELECT pg_sleep(0.2);"
CLIENTS, TRANSACTIONS = 3, 3
LOCKTAG_TUPLE, LOCKTAG_TRANSACTION = 4, 5


@contextlib.contextmanager
def server():
    """Its pid, and a function that runs one of its clients."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/postgres")).parent
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, 65534)
        run(*AS_NOBODY, programs / "initdb", "--no-sync", "-A", "trust", "-U", "pk", "-D", "data",
            cwd=folder)
        environment = {"PGHOST": folder, "PGUSER": "pk", "PGDATABASE": "postgres",
                       "PATH": os.environ["PATH"]}

        def client(name, *argv, **options):
            return run(programs / name, *argv, env=environment, **options)

        with open("log", "wb") as log, \
                started(*AS_NOBODY, programs / "postgres", "-D", "data", "-k", folder, "-F", "-c",
                        "listen_addresses=", cwd=folder, stderr=log, env=environment) as postgres:
            try:
                wait_until(lambda: not client("pg_isready", status=None).returncode)
                yield postgres.pid, client
            finally:
                postgres.terminate()
                postgres.wait(60)


def test_a_contended_row_and_the_slowest_queries_are_named():
    need_tracepoints()
    Path("hot_row.sql").write_text(f"BEGIN;\n{UPDATE}\n{SLEEP}\nCOMMIT;\n")
    with server() as (pid, client):
        client("pgbench", "--initialize", "--init-steps", "dtp")
        client("psql", "-c", "INSERT INTO pgbench_branches VALUES (1, 0)")
        table = int(client("psql", "-Atc", "SELECT 'pgbench_branches'::regclass::oid").stdout)
        with controlled("-g", "--probe", "usdt:postgresql:query__start", "--probe",
                        "usdt:postgresql:query__done", "--probe", "usdt:postgresql:lock__wait__*",
                        "-p", pid, "--descendants", "-o", "pg.pkd") as recorder:
            client("pgbench", "-n", "-c", CLIENTS, "-t", TRANSACTIONS, "-f", "hot_row.sql")
            recorder.tell("stop")
            finished(recorder)

    regions = ("pklatency", "pg.pkd", "--between")
    queries = as_json(*regions, QUERY, "--sort", "field:arg1_text")["rows"]
    assert [row["field:arg1_text"] for row in queries[:2]] == [UPDATE, SLEEP]
    assert [row["count"] for row in queries[:2]] == [CLIENTS * TRANSACTIONS] * 2
    slowest = as_json(*regions, QUERY, "--worst", 1)["rows"][0]
    assert slowest["fields"]["arg1_text"] == UPDATE and slowest["duration_ns"] > 200 * MS
    assert UPDATE in text(*regions, QUERY, "--worst", 1)

    locks = as_json(*regions, LOCK, "--worst", 100)["rows"]
    assert any(row["fields"]["arg5"] == LOCKTAG_TRANSACTION and
               "XactLockTableWait" in functions(row) for row in locks)
    rows = [row["fields"] for row in locks if row["fields"]["arg5"] == LOCKTAG_TUPLE]
    assert rows and {(row["arg2"], row["arg3"]) for row in rows} == {(table, 0)}
