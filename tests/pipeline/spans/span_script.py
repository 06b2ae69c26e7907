"""Synthetic records whose spans are known, and the spans found. Times are in microseconds."""

import json
from pathlib import Path

from harness import run
from synthetic import Frame, Recording

APP, PEER, HOG, IDLE = ("app", 7), ("peer", 8), ("hog", 9), ("swapper", 0)
EXEC, OUT, PREEMPT = 16, 32, 64
START_NS = 10**9
STATES = "--kind", "wait,runqueue", "--tid", 7


class Script:
    """Events, to be written as ftrace text or as samples. Every thread is of the process 7."""

    def __init__(self, form="samples", arch="x86_64"):
        self.form, self.steps = form, []
        self.facts = [("arch", arch), ("wait_piece_ns", "1000000000")]

    def event(self, time, task, name, fields, cpu=0, stack=(), flags=".....", period=1):
        self.steps.append((time, "event", task, cpu, (name, fields, stack, flags, period)))

    def sideband(self, time, task, kind, cpu=0, **more):
        self.steps.append((time, "sideband", task, cpu, (kind, more)))

    def wait(self, time, length, task, stack, flags=0):
        self.steps.append((time, "wait", task, 0, (length, stack, flags)))

    def loss(self, time, cpu=0):
        self.steps.append((time, "loss", IDLE, cpu, ()))

    def switch(self, time, old, state, new, **more):
        self.event(time, old, "sched:sched_switch",
                   f"prev_comm={old[0]} prev_pid={old[1]} prev_prio=120 prev_state={state} ==> "
                   f"next_comm={new[0]} next_pid={new[1]} next_prio=120", **more)

    def wake(self, time, waker, woken, name="waking", target=0, **more):
        self.event(time, waker, f"sched:sched_{name}",
                   f"comm={woken[0]} pid={woken[1]} prio=120 target_cpu={target:03}", **more)

    def enter(self, time, number, task=APP, **more):
        self.event(time, task, "raw_syscalls:sys_enter", f"NR {number} (3, 0, 0, 0, 0, 0)", **more)

    def leave(self, time, number, result=0, task=APP, **more):
        self.event(time, task, "raw_syscalls:sys_exit", f"NR {number} = {result}", **more)

    def call(self, time, function, sp=None, task=APP, **more):
        """A function that ends in ")" returns."""
        name = function.replace(")", "__return")
        fields = f"ret={time}" if name != function else f"arg1={time}"
        self.event(time, task, f"probe:{name}", fields + f" sp={sp}" * bool(sp), **more)

    def mark(self, time, mark, task=APP):
        self.event(time, task, "ftrace:tracing_mark_write", mark)

    def request(self, time, stage, sector, count=8, task=APP, rwbs="W", error=0):
        middle, end = ("4096 ()", task[0]) if stage == "issue" else ("()", error)
        self.event(time, task, f"block:block_rq_{stage}",
                   f"8,16 {rwbs} {middle} {sector} + {count} [{end}]")

    def as_text(self):
        for time, sort, (comm, tid), cpu, more in self.steps:
            if sort == "loss":
                yield f"CPU:{cpu} [LOST 5 EVENTS]\n"
            else:
                name, fields, _, flags, _ = more
                yield (f"{comm:>16}-{tid:<7} ({7 if tid else 0:7}) [{cpu:03}] {flags} "
                       f"{1 + time / 1e6:.6f}: {name.split(':')[1]}: {fields}\n")

    def as_recording(self):
        names = {more[0] if sort == "event" else "off-cpu": None
                 for _, sort, _, _, more in self.steps if sort in ("event", "wait")}
        recording = Recording(events=["cpu-clock", *names], late_details=True, facts=self.facts)
        for time, sort, (comm, tid), cpu, more in self.steps:
            where = {"time_ns": START_NS + time * 1000, "cpu": cpu}
            who = {"pid": 7 if tid else 0, "tid": tid, "comm": comm, **where}
            if sort == "event":
                name, fields, stack, _, period = more
                recording.sample(list(stack) or "", period, event=name, payload=fields, **who)
            elif sort == "wait":
                recording.sample(more[1], more[0] * 1000, event="off-cpu", flags=more[2], **who)
            elif sort == "sideband":
                recording.sideband(more[0], **who, **more[1])
            else:
                recording.loss(5, **where)
            if self.form == "segments":
                recording.end_segment()
        return recording

    def write(self):
        self.steps.sort(key=lambda step: step[0])
        if self.form == "text":
            Path("input").write_text("".join(self.as_text()))
        else:
            self.as_recording().write("input")
        return "input"

    def spans(self, *argv):
        return all_spans(self.write(), *argv)


def all_spans(*argv):
    """By their starts, each with `brief`: name, start, length, and "cut" if partial."""
    found = []
    for cut in ((), ("cut",)):
        done = run("pklatency", *argv, "--worst", 100000, *["--partial"] * len(cut),
                   "--format", "json", status=None)
        assert done.returncode == 0 or b"no spans" in done.stderr, done.stderr
        for row in as_rows(done.stdout):
            row["brief"] = (row["name"], (row["start_ns"] - START_NS) // 1000,
                            row["duration_ns"] // 1000, *cut)
            found.append(row)
    return sorted(found, key=lambda row: (row["brief"][1], -row["brief"][2], row["name"]))


def as_rows(output):
    return json.loads(output)["rows"] if output else []


def brief(spans):
    return [span["brief"] for span in spans]


def functions(stack):
    return [frame["symbol"] for frame in stack]


def kernel(*names):
    return [Frame(name, dso="[kernel.kallsyms]", kind=2) for name in names]


def turns_beside_a_hog(script):
    """APP waits for 30 and is delayed for 10, twice. The hog's own delays all last 5."""
    script.switch(0, IDLE, "R", APP)
    for start, waker in ((100, HOG), (200, PEER)):
        script.wake(start - 5, APP, HOG)
        script.switch(start, APP, "S", HOG)
        script.switch(start + 20, HOG, "S", PEER)
        script.wake(start + 30, waker, APP, cpu=waker == HOG)
        script.switch(start + 40, PEER, "S", APP)
