"""A seeded synthetic recording with every kind of record, for tests of the filters."""

import random

from harness import run
from synthetic import Frame, Recording

START_NS = 5 * 10**9
THREADS = [(10, 10, "alpha"), (10, 11, "beta"), (10, 12, "beta"), (20, 20, "gamma"),
           (30, 30, "with space")]
EVENTS = ("cpu-clock", "sched:sched_switch")


def seeded(seed):
    """A recording of several chunks and segments, and its samples as plain facts."""
    chance = random.Random(seed)
    recording = Recording(late_details=True, start_ns=START_NS, events=EVENTS)
    for pid, tid, comm in THREADS:
        recording.sideband("comm", time_ns=START_NS, pid=pid, tid=tid, comm=comm)
    truth, time_ns = [], START_NS
    for _ in range(600):
        time_ns += chance.choice((0, 1, 999, 10**6))
        pid, tid, comm = chance.choice(THREADS)
        place = dict(time_ns=time_ns, cpu=chance.randrange(4), pid=pid, tid=tid, comm=comm)
        symbol, event = f"{comm}_{chance.randrange(5)}", chance.choice(EVENTS)
        leaf = Frame(symbol, dso=f"/lib/{comm}.so", file="a.c", line=len(symbol), bias=pid << 32)
        recording.sample([leaf, "main"], **place, event=event, period=chance.randrange(1, 99),
                         branches=[(leaf, "main", cycles) for cycles in range(chance.randrange(3))])
        truth.append({**place, "symbol": symbol, "event": event})
        if chance.random() < 0.05:
            recording.sideband(chance.choice(("mmap", "switch")), **place, path=leaf.dso)
            recording.trace(f"line of {comm}\n", **place)
        if chance.random() < 0.01:
            recording.loss(3, time_ns=time_ns, since_ns=time_ns - 10**6, cpu=place["cpu"])
        if chance.random() < 0.04:
            chance.choice((recording.flush, recording.flush, recording.end_segment))()
    return recording.bytes(), truth


def filtered(data, *selections):
    for selection in selections:
        data = run("pkfilter", *selection, stdin=data).stdout
    return data
