"""debuginfod, against a server of the test's own on the loopback address."""

import http.server
import os
import threading
import time
from pathlib import Path

import pytest

import perf_data
from harness import as_json, run
from live_recording import PATIENCE_S
from naming import build_id, code_bias, function_addresses, layers

PROGRAMS = ["one", "two", "three"]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path, b"")
        if self.server.before():
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.server.send(self.wfile, content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Has the debug data of three stripped programs, of which perf.data has a sample each."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.files, server.ended = [], {}, threading.Event()
        server.before, server.send = lambda: True, lambda stream, content: stream.write(content)
        data = perf_data.PerfData(perf_data.Event())
        for pid, name in enumerate(PROGRAMS, 1):
            program = layers(name, f"-Wl,--build-id=0x{pid:02x}{'ab' * 19}").resolve()
            offset = function_addresses(program, "alpha")[0] - code_bias(program)
            server.files[f"/buildid/{build_id(program)}/debuginfo"] = program.read_bytes()
            run("strip", program)
            data.build_id(str(program), bytes.fromhex(build_id(program)))
            data.mmap(pid, 0x10000, 0x4000, str(program), time=pid)
            data.sample(0x10000 + offset, pid=pid, time=10 + pid)
        data.write()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", os.path.abspath("downloads"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("DEBUGINFOD_TIMEOUT", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.ended.set()
        server.shutdown()


def named_programs(recording="perf.data"):
    rows = as_json("pkreport", "--no-inline", "--sort", "dso,symbol", recording)["rows"]
    return sorted(row["dso"] for row in rows if row["symbol"] == "alpha")


def test_files_are_asked_for_side_by_side_and_once(server, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", str(PATIENCE_S))
    all_have_come = threading.Barrier(len(PROGRAMS), timeout=PATIENCE_S / 4)
    server.before = lambda: all_have_come.wait() >= 0
    assert named_programs() == named_programs() == sorted(PROGRAMS)
    assert sorted(server.asked) == sorted(server.files)


def test_a_silent_server_is_given_up_once_and_aloud(server):
    server.before = lambda: not server.ended.wait()
    done = run("pkdiff", "perf.data", "perf.data", timeout=PATIENCE_S / 4)
    said = done.stderr.decode()
    assert all(f"asking debuginfod for the debug data of {name}" in said for name in PROGRAMS)
    assert said.count("gave up on debuginfod") == 1 and "DEBUGINFOD_TIMEOUT" in said


def test_data_that_keeps_arriving_is_waited_for(server):
    def trickle(stream, content):
        step = len(content) // 15 + 1
        for at in range(0, len(content), step):
            stream.write(content[at:at + step])
            time.sleep(0.2)

    server.send = trickle
    assert named_programs() == sorted(PROGRAMS)


def test_a_large_file_arrives_whole(server):
    server.files = {path: content + bytes(8 << 20) for path, content in server.files.items()}
    assert named_programs() == sorted(PROGRAMS)


def test_pkinfo_never_asks(server):
    done = run("pkinfo", "-v", "perf.data")
    assert not server.asked and b"debuginfod" not in done.stderr
    assert not Path("downloads").exists()
