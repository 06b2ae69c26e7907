"""--during and --outside on synthetic recordings, against what the generator knows."""

import os
import random
import select
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import as_json, need_root, need_sampling, records, run, samples, text
from pictures import GRAPH_TRACE
from seeded import filtered
from synthetic import CONTINUED, NO_CPU, Recording

MS = 10**6
START = 10**9
MARK = "tracing_mark_write"
EVENTS = ("cpu-clock", "off-cpu", MARK, "raw_syscalls:sys_enter", "raw_syscalls:sys_exit",
          "sched:sched_switch", "sched:sched_waking")
PIECE_NS = 4 * MS
SLOW = "handle if duration_ns > 5000000"


class Server(Recording):
    """Its trace records are lines of ftrace text, and its spans systrace's regions."""

    def __init__(self, events=EVENTS[:5], **options):
        self.description = dict(events=events, facts=[("wait_piece_ns", str(PIECE_NS)),
                                                      ("arch", "x86_64")])
        super().__init__(**self.description, **options)

    def next_run(self):
        self.run(**self.description)

    def line(self, event, body, time_ns, tid=100, cpu=0):
        label = event.split(":")[-1]
        self.trace(f" app-{tid} [{cpu:03}] ..... {time_ns / 10**9:.6f}: {label}: {body}\n",
                   time_ns, cpu=cpu, tid=tid, event=event)

    def begin(self, name, time_ns, **where):
        self.line(MARK, f"B|100|{name}", time_ns, **where)

    def end(self, time_ns, **where):
        self.line(MARK, "E|100", time_ns, **where)

    def enter(self, number, time_ns, **where):
        self.line(EVENTS[3], f"NR {number} (0, 0, 0, 0, 0, 0)", time_ns, **where)

    def leave(self, number, result, time_ns, **where):
        self.line(EVENTS[4], f"NR {number} = {result}", time_ns, **where)

    def switch(self, previous, state, following, time_ns):
        self.line(EVENTS[5], f"prev_comm=app prev_pid={previous} prev_prio=120 prev_state={state} "
                  f"==> next_comm=app next_pid={following} next_prio=120", time_ns, tid=previous)

    def request(self, *parts, name="handle", tid=100):
        """Each part is a function and the milliseconds that it takes."""
        self.begin(name, self.time_ns + MS, tid=tid)
        for function, ms in parts:
            for _ in range(ms):
                self.sample([function, "handle"], tid=tid)
        self.end(self.time_ns, tid=tid)
        self.sample("poll", tid=tid)


def report(*argv, **options):
    rows = as_json("pkreport", "--event", "cpu-clock", "--sort", "symbol", *argv, **options)["rows"]
    return {row["symbol"]: row["samples"] for row in rows}


def latencies(*argv, **options):
    return {(row["kind"], row["name"]): (row["count"], row["partial"], row["max_ns"])
            for row in as_json("pklatency", *argv, **options)["rows"]}


@pytest.fixture(name="server")
def server_fixture():
    """Of 100 requests, each twentieth is slow."""
    server = Server()
    for number in range(100):
        server.request(("parse", 2), ("compact", 30 * (number % 20 == 19)))
        if number % 30 == 0:
            server.end_segment()
    return server.write("run.pkd")


def test_only_the_slow_requests(server):
    assert report("--during", SLOW, server) == dict(compact=150, parse=10)
    assert report("--outside", SLOW, server) == dict(parse=190, poll=100)
    assert report("--during", "handle", "--outside", SLOW, server) == dict(parse=190)
    assert "Selected: 5 spans, lasting 160" in text("pkreport", "--during", SLOW, server)


def test_a_pipe_gives_what_a_file_gives(server):
    whole = server.read_bytes()
    expected = records("--during", SLOW, server)
    assert len(expected) == 160 + 2 * 5
    assert records("--during", SLOW, stdin=whole) == expected
    assert records(stdin=filtered(whole, ["--during", SLOW])) == expected
    assert records(stdin=filtered(whole, ["--during", "han*"], ["--during", SLOW])) == expected
    packed = run("zstd", stdin=whole).stdout
    assert records("--during", SLOW, stdin=packed) == expected


def test_the_count_of_spans_follows_later_selections(server):
    def count(*selections):
        cut = filtered(server.read_bytes(), ["--during", "handle"], *selections)
        info = as_json("pkinfo", stdin=cut)
        return info["spans"], info["partial_spans"]
    assert count() == count(["--symbol", "compact"]) == (100, 0)
    assert count(["--time", ",+10ms"]) == (3, 1)
    assert count(["--tid", 7]) == (0, 0)
    assert count(["--during", SLOW]) == (5, 0)


def test_spans_are_paired_before_any_other_selection(server):
    assert report("--during", SLOW, "--symbol", "parse", server) == dict(parse=10)
    assert report("--during", SLOW, "--where", "symbol == compact", server) == dict(compact=150)
    # The first slow request lasts from +77 ms to +109 ms.
    assert report("--during", SLOW, "--time", "+100ms,+102ms", server) == dict(compact=3)


def tangled(seed):
    """Threads whose regions nest and recurse. Gives the samples, and the spans of each name."""
    chance = random.Random(seed)
    server = Server(late_details=True)
    stacks, free_ns = {tid: [] for tid in (100, 101, 102)}, Counter()
    spans, made, now = [], [], START
    for number in range(500):
        now += chance.choice((0, 1000, MS))
        tid = chance.choice(list(stacks))
        what = chance.random()
        if what < 0.15:
            stacks[tid].append((chance.choice("ab"), now))
            server.begin(stacks[tid][-1][0], now, tid=tid)
        elif what < 0.35 and stacks[tid]:
            spans.append((tid, *stacks[tid].pop(), now))
            server.end(now, tid=tid)
        elif what < 0.5 and now > max(free_ns[tid], START):
            length = min(PIECE_NS, now - max(free_ns[tid], START))
            server.sample(f"f{number}", length, now, tid=tid, event="off-cpu")
            made.append((f"f{number}", tid, now, length, True))
            free_ns[tid] = now
        else:
            server.sample(f"f{number}", 7, now, tid=tid, cpu=chance.randrange(3))
            made.append((f"f{number}", tid, now, 7, False))
        if chance.random() < 0.08:
            chance.choice((server.flush, server.flush, server.end_segment))()
    for tid, stack in stacks.items():
        while stack:
            spans.append((tid, *stack.pop(), now))
            server.end(now, tid=tid)
    return server.bytes(), made, spans


def cost_inside(made, spans):
    costs = Counter()
    for name, tid, end, period, is_wait in made:
        own = sorted((first, last) for thread, _, first, last in spans if thread == tid)
        reached = end - period
        for first, last in own:
            if is_wait:
                costs[name] += max(0, min(last, end) - max(first, reached))
                reached = max(reached, last)
            elif first <= end <= last:
                costs[name] = period
    return +costs


def costs_of(*argv, **options):
    costs = Counter()
    for sample in samples(*argv, **options):
        costs[sample["stack"][0]["symbol"]] += sample["period"]
    return costs


@pytest.mark.parametrize("seed", range(6))
def test_during_and_outside_add_up_to_the_whole(seed):
    data, made, spans = tangled(seed)
    rule = "a if duration_ns > 2000000"
    inside = cost_inside(made, [span for span in spans
                                if span[1] == "a" and span[3] - span[2] > 2 * MS])
    whole = Counter({name: period for name, _, _, period, _ in made})
    assert inside and whole - inside
    assert costs_of("--during", rule, stdin=data) == inside
    assert costs_of(stdin=filtered(data, ["--outside", rule])) == whole - inside
    assert costs_of("--during", "a", "--during", "b", stdin=data) == cost_inside(made, spans)

    def lines(*argv):
        return Counter(line for line in text("pktrace", *argv, stdin=data).splitlines()
                       if "tracing_mark" in line)
    assert lines("--during", rule) + lines("--outside", rule) == lines()

    Path("in.pkd").write_bytes(filtered(data, ["--during", rule]))
    Path("out.pkd").write_bytes(filtered(data, ["--outside", rule]))
    joined = run("pkmerge", "in.pkd", "out.pkd").stdout
    assert costs_of(stdin=joined) == whole
    assert costs_of("--during", rule, stdin=joined) == inside


def test_a_wait_is_cut_at_a_span_and_counts_once_there():
    server = Server()
    server.begin("handle", START + 3 * MS)
    for end_ms in 4, 8:
        server.sample("read", 4 * MS, START + end_ms * MS, event="off-cpu",
                      flags=CONTINUED * (end_ms == 8))
    server.end(START + 9 * MS)
    [row] = as_json("pkreport", "--during", "handle", "--event", "off-cpu",
                    stdin=server.bytes())["rows"]
    assert (row["self"], row["samples"]) == (5 * MS, 1)


def test_unsampled_time_is_in_no_span():
    server = Server()
    server.begin("handle", START)
    server.unsampled(5 * MS, cpu=NO_CPU)
    server.end(START + 9 * MS)
    data = server.bytes()
    assert [as_json("pkinfo", option, "handle", stdin=data)["unsampled_ns"]
            for option in ("--during", "--outside")] == [0, 5 * MS]


def test_an_open_span_is_never_taken_for_a_short_one():
    server = Server()
    server.begin("handle", START)
    for _ in range(3):
        server.sample("work")
    data = server.bytes()
    assert report("--during", "handle if duration_ns > 1000000", stdin=data) == dict(work=3)
    assert report("--during", "handle if duration_ns < 9000000", stdin=data) == {}
    assert "1 span (1 partial)" in text("pkreport", "--during", "handle", stdin=data)


def test_other_spans_are_cut_and_never_paired_across_a_gap():
    """As with trace_marker, each mark is made inside a write. A read lies between them."""
    server = Server()
    for base in (START, START + 100 * MS):
        server.enter(1, base)
        server.begin("handle", base + MS)
        server.leave(1, 9, base + 2 * MS)
        server.enter(0, base + 3 * MS)
        server.leave(0, -11, base + 7 * MS)
        server.enter(1, base + 8 * MS)
        server.end(base + 9 * MS)
        server.leave(1, 9, base + 10 * MS)
    data = server.bytes()
    found = latencies("--during", "handle", stdin=data)
    assert found == latencies(stdin=filtered(data, ["--during", "handle"]))
    assert found["region", "handle"] == (2, 0, 8 * MS)
    assert found["syscall", "read"] == (2, 0, 4 * MS)
    assert found["syscall", "write"][:2] == (0, 4)
    outside = latencies("--outside", "handle", stdin=data)
    assert {key: value[:2] for key, value in outside.items()} == {("syscall", "write"): (0, 4)}
    assert len(records("--during", "read if ret == -11 && tid == 100", stdin=data)) == 4


def test_a_wake_up_by_another_thread_still_ends_a_selected_wait():
    server = Server(EVENTS)
    for base, name in (START, "handle"), (START + 100 * MS, "other"), (START + 200 * MS, "handle"):
        server.begin(name, base)
        server.switch(100, "D", 101, base + MS)
        server.line(EVENTS[6], "comm=app pid=100 prio=120 target_cpu=000", base + 4 * MS, tid=101)
        server.switch(101, "R", 100, base + 6 * MS)
        server.end(base + 7 * MS)
    cut = filtered(server.bytes(), ["--during", "handle"])
    assert {record["tid"] for record in records(stdin=cut)} == {100}
    waits = as_json("pklatency", "--kind", "wait", "--worst", 9, stdin=cut)["rows"]
    assert [(row["tid"], row["duration_ns"], row["waker_tid"]) for row in waits] == [
        (100, 3 * MS, 101)] * 2
    delays = as_json("pklatency", "--kind", "runqueue", "--worst", 9, stdin=cut)["rows"]
    assert [(row["duration_ns"], row["ran_instead"][0]["tid"]) for row in delays] == [
        (2 * MS, 101)] * 2


@pytest.mark.parametrize("rule, status, words", [
    ("handel", 0, "no span named 'handel'; the nearest names are handle"),
    ("handle if duration_ns > 99000000", 0, "has 100 spans of that name, up to 32000000 ns"),
    ("handle if colour == 1", 1, "colour"),
    ("handle if", 2, "--during"),
    ("if ret < 0", 2, "give the name of a span"),
])
def test_mistakes_are_explained(server, rule, status, words):
    for command in "pkreport", "pkfilter":
        assert words in run(command, "--during", rule, server, status=status).stderr.decode()


def test_input_without_spans_or_times_is_explained():
    recording = Recording()
    recording.sample("work")
    assert b"has no spans" in run("pkreport", "--during", "f", stdin=recording.bytes()).stderr
    assert b"no time field" in run("pkreport", "--during", "f", stdin=b"a;b 1\n", status=1).stderr


def test_a_cut_input_gives_what_is_intact_and_says_so(server):
    done = run("pkfilter", "--during", SLOW, stdin=server.read_bytes()[:-300], status=3)
    assert done.stderr.count(b"standard input") == 1
    assert report(stdin=done.stdout, status=3)["compact"] >= 90


def test_records_go_on_while_the_input_is_still_open(server):
    with subprocess.Popen(["pkscript", "--during", SLOW], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as script:
        script.stdin.write(server.read_bytes()[:-300])
        script.stdin.flush()
        is_ready = select.select([script.stdout], [], [], 20)[0]
        assert is_ready and b"app" in script.communicate(timeout=60)[0]


@pytest.mark.heavy
def test_records_that_wait_for_a_span_are_spooled(tmp_path):
    server = Server()
    server.begin("handle", START)
    noise = random.Random(1)
    for _ in range(40):
        server.sample("work", payload=noise.randbytes(1 << 20))
    server.end(server.time_ns)
    server.sample("poll")
    data = server.bytes()
    spool = tmp_path / "spool"
    assert report("--during", "handle", Path(server.write("run.pkd")),
                  env={**os.environ, "TMPDIR": str(spool)}) == dict(work=40)
    message = run("pkreport", "--during", "handle", stdin=data, status=1,
                  env={**os.environ, "TMPDIR": str(spool)}).stderr.decode()
    assert "wait for a span to end" in message and "TMPDIR" in message
    spool.mkdir()
    assert report("--during", "handle", stdin=data,
                  env={**os.environ, "TMPDIR": str(spool)}) == dict(work=40)
    assert not list(spool.iterdir())


# ---- pkdiff ----

def verdicts(*argv, **options):
    diff = as_json("pkdiff", "--sort", "symbol", *argv, **options)
    return diff["total"], {row["symbol"]: (row["base"], row["new"], row["verdict"])
                           for row in diff["rows"]}


def test_slow_requests_against_fast_ones_of_the_same_file(server):
    fast = "handle if duration_ns <= 5000000"
    total, rows = verdicts("--during", fast, "--during", SLOW, server, server)
    assert rows == dict(compact=(0, 30 * MS, "new"), parse=(2 * MS, 2 * MS, "unclear"))
    assert [total[key] for key in ("base_spans", "new_spans", "verdict", "wall_verdict")] == [
        95, 5, "slower", "slower"]
    assert (total["base_wall_ns"], total["new_wall_ns"]) == (2 * MS, 32 * MS)
    Path("fast.pkd").write_bytes(filtered(server.read_bytes(), ["--during", fast]))
    assert verdicts("fast.pkd", stdin=filtered(server.read_bytes(), ["--during", SLOW]))[1] == rows


def requests(path, *runs):
    server = Server()
    for number, lengths in enumerate(runs):
        if number:
            server.next_run()
        for ms in lengths:
            server.request(("work", ms))
    return server.write(path)


def test_more_requests_are_no_regression_and_longer_ones_are():
    base = requests("base.pkd", *([20] * count for count in (10, 14, 12, 9, 11)))
    more = requests("more.pkd", *([20] * count for count in (30, 20, 41, 25, 33)))
    longer = requests("longer.pkd", *([26] * count for count in (5, 9, 7, 6, 8)))
    gate = ("pkdiff", "--during", "handle", "--fail-above", 10)
    assert verdicts("--during", "handle", base, more)[1] == dict(work=(20 * MS, 20 * MS, "unclear"))
    run(*gate, base, more)
    run(*gate, base, longer, status=4)


def test_one_long_span_among_few_gives_no_verdict():
    base, new = requests("base.pkd", [10] * 6), requests("new.pkd", [10] * 5 + [250])
    assert verdicts("--during", "handle", base, new)[1] == dict(work=(10 * MS, 50 * MS, "unclear"))


def test_a_preemption_in_one_span_does_not_blur_the_cpu_time():
    server = Server()
    for number in range(6):
        server.begin("handle", server.time_ns + MS)
        for _ in range(10):
            server.sample("work")
        server.end(server.time_ns + 200 * MS * (number == 3))
    total, rows = verdicts("--during", "handle", requests("base.pkd", [1] * 50),
                           server.write("new.pkd"))
    assert (rows["work"][2], total["wall_verdict"]) == ("slower", "unclear")


def test_one_span_is_judged_by_how_the_other_side_varies():
    one = requests("one.pkd", [100])
    for lengths, verdict in ([10] * 30, "slower"), ([2, 3, 1, 2, 120] * 6, "unclear"):
        assert verdicts("--during", "handle", requests("base.pkd", lengths), one)[0][
            "verdict"] == verdict


def test_pkdiff_refuses_what_has_no_cost_of_a_span(server):
    def error(status, *argv):
        return run("pkdiff", *argv, status=status).stderr.decode()
    assert "once for each" in error(2, *["--during", "handle"] * 3, server, server)
    assert "nearest names are handle" in error(1, "--during", "handel", server, server)
    Path("cut.pkd").write_bytes(filtered(server.read_bytes(), ["--during", SLOW]))
    assert "only cut.pkd was filtered" in error(1, "--fail-above", 5, server, "cut.pkd")


# ---- Real programs ----

def test_the_calls_of_a_function_trace_add_up():
    def self_times(*argv):
        rows = as_json("pktrace", "--profile", *argv, stdin=GRAPH_TRACE.encode())["rows"]
        return +Counter({row["function"]: row["self_ns"] for row in rows})
    assert self_times("--during", "rw_verify_area") == dict(rw_verify_area=1000,
                                                            security_check=2000)
    assert self_times("--outside", "rw_verify_area") == dict(vfs_read=2000, copy_page=5000)


def test_the_slow_calls_of_a_probed_function():
    need_root()
    need_sampling()
    Path("server.c").write_text("""
        #include <time.h>
        __attribute__((noipa)) void spin(long ms) {
            for (clock_t end = clock() + ms * 1000; clock() < end;) {}
        }
        __attribute__((noipa)) long handle(long id, long ms) { spin(ms); return id; }
        int main(void) {
            for (long id = 0; id < 300; id++) handle(id, id % 50 == 49 ? 30 : 0);
            spin(100);
        }""")
    run("gcc", "-O1", "server.c", "-o", "server")
    run("pkrec", "--probe", "handle", "-o", "run.pkd", "--", "./server")
    total = verdicts("--event", "cpu-clock", "--during", "handle if arg2 == 0",
                     "--during", "handle if arg2 == 30", "run.pkd", "run.pkd")[0]
    assert (total["base_spans"], total["new_spans"]) == (294, 6)
    # The fast calls take about a millisecond in all, so they may have no sample.
    assert total["verdict"] in ("slower", "new")
    assert total["new"] == pytest.approx(30 * MS, rel=0.4)


def test_the_slow_reads_of_a_real_program():
    """Each tenth read is of much more than the others, and is known by its size."""
    need_root()
    need_sampling()
    program = ("import os\nnoise = os.open('/dev/urandom', os.O_RDONLY)\n"
               "for n in range(50): os.read(noise, 9000001 if n % 10 == 9 else 77)")
    run("pkrec", "--sched", "--syscalls", "-o", "run.pkd", "--", sys.executable, "-c", program)
    large = "read if kind == syscall && args[2] == 9000001"
    cut = filtered(Path("run.pkd").read_bytes(), ["--during", large])
    assert as_json("pkinfo", stdin=cut)["spans"] == 5
    assert [(key, found[:2]) for key, found in latencies("--kind", "syscall", stdin=cut).items()
            ] == [(("syscall", "read"), (5, 0))]
    inside, outside = Counter(report(stdin=cut)), Counter(report("--outside", large, "run.pkd"))
    assert inside and inside + outside == +Counter(report("run.pkd"))
    total = verdicts("--event", "cpu-clock", "--during", large.replace("9000001", "77"),
                     "--during", large, "run.pkd", "run.pkd")[0]
    assert (total["base_spans"], total["new_spans"]) == (45, 5)
    assert total["new"] > 10 * total["base"]
