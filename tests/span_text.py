"""Synthetic ftrace text whose spans are known. Times are microseconds after the first second."""

from pathlib import Path


class Trace:
    def __init__(self):
        self.lines = []

    def event(self, time_us, task, name, fields, cpu=0):
        """A task is (comm, tid)."""
        head = f"{task[0]:>16}-{task[1]:<7} [{cpu:03}] ..... {1 + time_us / 1e6:.6f}"
        self.lines.append((time_us, len(self.lines), f"{head}: {name}: {fields}"))

    def switch(self, time_us, old, state, new, cpu=0):
        self.event(time_us, old, "sched_switch",
                   f"prev_comm={old[0]} prev_pid={old[1]} prev_prio=120 prev_state={state} ==> "
                   f"next_comm={new[0]} next_pid={new[1]} next_prio=120", cpu)

    def wake(self, time_us, waker, woken, cpu=0):
        self.event(time_us, waker, "sched_waking",
                   f"comm={woken[0]} pid={woken[1]} prio=120 target_cpu={cpu:03}", cpu)

    def region(self, time_us, length_us, name, task=("app", 7), cpu=0):
        """A length of None leaves it open."""
        self.event(time_us, task, "tracing_mark_write", f"B|{task[1]}|{name}", cpu)
        if length_us is not None:
            self.event(time_us + length_us, task, "tracing_mark_write", f"E|{task[1]}", cpu)

    def regions(self, name, lengths_us, task=("app", 7)):
        """One after the other, after all that there is."""
        time_us = max(self.lines, default=(0,))[0]
        for length_us in lengths_us:
            self.region(time_us + 1, length_us, name, task)
            time_us += length_us + 1
        return self

    def bytes(self):
        return "".join(f"{line}\n" for *_, line in sorted(self.lines)).encode()

    def write(self, path="trace.txt"):
        Path(path).write_bytes(self.bytes())
        return path
