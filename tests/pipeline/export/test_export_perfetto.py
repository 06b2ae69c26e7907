"""pkexport --format perfetto. Perfetto's trace processor is in no package registry that the tests
use, so they decode the bytes themselves, by the field numbers of its published schema, and keep
to the rules that it states for interned data and slices."""

from collections import Counter, defaultdict
from pathlib import Path

from harness import run
from pictures import (GRAPH_TRACE, HOSTILE, MS, UNSAMPLED_PERIODS, hostile_recording,
                      known_recording, real_recording, report, scheduling_trace,
                      unsampled_recording, waiting_recording)
from synthetic import Recording

TIMESTAMP, SEQUENCE, TRACK_EVENT, INTERNED, FLAGS = 8, 10, 11, 12, 13
DEFAULTS, TRACK, PERF_SAMPLE, TASK_STATE = 59, 60, 66, 117
NAMES, FRAMES, STACKS, BUILD_IDS, PATHS, MAPPINGS = 5, 6, 7, 16, 17, 19
BEGIN, END, INSTANT = 1, 2, 3
RUNNABLE, RUNNING, ASLEEP, UNINTERRUPTIBLE, GONE = 2, 3, 4, 5, 8
FLOWS, ENDING_FLOWS = 36, 42


class Message:
    """Protobuf's wire format. `message[n]` is field n's last value, and `all(n)` every one."""

    def __init__(self, data):
        self.fields, self.data, self.at = defaultdict(list), data, 0
        while self.at < len(data):
            number, wire_type = divmod(self.varint(), 8)
            value = self.varint()
            assert wire_type in (0, 2)
            if wire_type == 2:
                value, self.at = data[self.at:self.at + value], self.at + value
            self.fields[number].append(value)
        assert self.at == len(data)

    def varint(self):
        value = shift = 0
        while True:
            byte, self.at = self.data[self.at], self.at + 1
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value

    def all(self, number):
        return self.fields.get(number, [])

    def __getitem__(self, number):
        return self.all(number)[-1] if self.all(number) else None

    def child(self, *path):
        message = self
        for number in path:
            message = Message(message[number])
        return message


class Trace:
    def __init__(self, *argv, **options):
        self.samples, self.slices, self.instants, self.states, self.lost = [], [], [], [], 0
        self.tracks, self.sequences, self.open = {}, {}, defaultdict(list)
        self.unsampled, self.notes, self.flows = Counter(), {}, defaultdict(list)
        output = run("pkexport", "--format", "perfetto", *argv, **options).stdout
        for packet in map(Message, Message(output).all(1)):
            self.read(packet)
        assert not any(self.open.values())

    def read(self, packet):
        assert packet[SEQUENCE]
        if packet[FLAGS] == 1:
            event = packet.child(DEFAULTS, 12, 1)[10].decode()
            self.sequences[packet[SEQUENCE]] = dict(event=event, counts=Counter())
        sequence = self.sequences[packet[SEQUENCE]] if packet[FLAGS] else None
        if packet[INTERNED]:
            for table, entries in packet.child(INTERNED).fields.items():
                for entry in map(Message, entries):
                    assert entry[1] and (table, entry[1]) not in sequence
                    sequence[table, entry[1]] = entry
        elif packet[PERF_SAMPLE]:
            self.read_sample(packet[TIMESTAMP], packet.child(PERF_SAMPLE), sequence)
        elif packet[TRACK]:
            self.tracks[packet.child(TRACK)[1]] = packet.child(TRACK)
        elif packet[TRACK_EVENT]:
            self.read_track_event(packet[TIMESTAMP], packet.child(TRACK_EVENT))
        elif packet[TASK_STATE]:
            state = packet.child(TASK_STATE)
            self.states.append((packet[TIMESTAMP], state[1], state[3], state[2].decode(), state[4]))

    def read_sample(self, time_ns, sample, sequence):
        if sample[17]:
            self.lost += sample[17]
            return
        frames = [sequence[FRAMES, frame] for frame in sequence[STACKS, sample[4]].all(2)]
        mapping = sequence[MAPPINGS, frames[-1][3]]
        self.samples.append(dict(
            time_ns=time_ns, event=sequence["event"], cpu=sample[1], pid=sample[2], tid=sample[3],
            period=sample[6] - sequence["counts"][sample[1]],
            stack=[sequence[NAMES, frame[2]][2].decode() for frame in frames],
            path="".join("/" + sequence[PATHS, part][2].decode() for part in mapping.all(7)),
            build_id=sequence[BUILD_IDS, mapping[2]][2].hex()))
        sequence["counts"][sample[1]] = sample[6]

    def read_track_event(self, time_ns, event):
        assert event[11] in self.tracks
        stack = self.open[event[11]]
        for flow in event.all(FLOWS) + event.all(ENDING_FLOWS):
            track = self.tracks[self.tracks[event[11]][5] or event[11]]
            self.flows[flow].append((time_ns, track[4] and track.child(4)[2]))
        if event[9] == BEGIN:
            self.notes[event[23].decode(), time_ns] = {
                note[10].decode(): note[6].decode() if note[6] is not None else note[3] or note[4]
                for note in map(Message, event.all(4))}
            stack.append((event[23].decode(), time_ns))
        elif event[9] == END:
            name, start_ns = stack.pop()
            assert start_ns <= time_ns
            self.slices.append((name, len(stack), start_ns, time_ns - start_ns))
        elif event.child(4)[10] == b"cpu_ns":
            self.unsampled[event[23].decode()] += event.child(4)[3]
        else:
            self.instants.append((time_ns, event[23].decode(), event.child(4)[6].decode()))

    def threads(self):
        threads = [track.child(4) for track in self.tracks.values() if track[4]]
        return {(thread[1], thread[2]): thread[5].decode() for thread in threads}

    def self_periods(self, event="cpu-clock"):
        periods = Counter()
        for sample in self.samples:
            periods[sample["stack"][-1]] += sample["period"] * (sample["event"] == event)
        return +periods


def test_samples_have_stacks_threads_and_periods():
    trace = Trace(known_recording("run.pkd"))
    assert trace.samples[1] == dict(
        time_ns=10**9 + 1, event="cpu-clock", cpu=1, pid=100, tid=101, period=MS,
        stack=["main", "wait_for", "spin"], path="/bin/app", build_id="ab12cd34")
    assert trace.self_periods() == dict(parse=500 * MS, draw=500 * MS, spin=250 * MS)
    assert trace.self_periods("page-faults") == dict(draw=70)
    assert trace.threads() == {(100, 100): "app", (100, 101): "worker"}


def test_a_real_recording_has_pkreports_figures_and_its_switches(tmp_path):
    recording = real_recording(tmp_path, "--off-cpu")
    trace = Trace(recording)
    assert trace.self_periods() + trace.unsampled == report("--event", "cpu-clock", recording)
    assert trace.self_periods("off-cpu") == report("--event", "off-cpu", "--sort", "dso,symbol",
                                                   recording)
    assert RUNNING in {state[-1] for state in trace.states}


def test_unsampled_time_is_an_instant_and_no_sample():
    trace = Trace(unsampled_recording("run.pkd"))
    assert [sample["period"] for sample in trace.samples] == [MS] * 60
    assert trace.self_periods() + trace.unsampled == UNSAMPLED_PERIODS


def test_function_graph_calls_are_nested_slices():
    start_ns = 100 * 10**9
    assert Trace(stdin=GRAPH_TRACE.encode()).slices == [
        ("security_check", 2, start_ns, 2000), ("rw_verify_area", 1, start_ns, 3000),
        ("copy_page", 1, start_ns + 3000, 5000), ("vfs_read", 0, start_ns, 10000)]


def test_sched_switch_is_scheduling_and_other_events_are_instants():
    Path("trace.txt").write_text(
        "# tracer: nop\n"
        " sh-7 [001] d..2. 5.000001: sched_switch: prev_comm=sh prev_pid=7 prev_prio=120 "
        "prev_state=R+ ==> next_comm=a b next_pid=8 next_prio=120\n"
        " a b-8 [001] ..... 5.000002: sys_enter: NR 1 (1, 2)\n"
        " a b-8 [001] d..2. 5.000003: sched_switch: prev_comm=a b prev_pid=8 prev_prio=120 "
        "prev_state=S ==> next_comm=swapper/1 next_pid=0 next_prio=120\n")
    trace = Trace("trace.txt")
    assert trace.states == [(5000001000, 1, 7, "sh", RUNNABLE), (5000001000, 1, 8, "a b", RUNNING),
                            (5000003000, 1, 8, "a b", ASLEEP)]
    assert trace.instants == [(5000002000, "sys_enter", "sys_enter: NR 1 (1, 2)")]


def at(ms):
    return 5 * 10**9 + ms * MS


def test_a_woken_thread_is_runnable_and_an_unseen_culprit_is_unknown():
    trace = Trace(scheduling_trace("trace.txt"))
    assert [(time_ns, state) for time_ns, _, tid, _, state in trace.states if tid == 7] == [
        (at(0), RUNNING), (at(1), UNINTERRUPTIBLE), (at(4), RUNNABLE), (at(14), RUNNING),
        (at(19), GONE)]
    assert [(time_ns, comm) for time_ns, _, _, comm, state in trace.states if state == RUNNING] == [
        (at(0), "tick"), (at(1), "unknown"), (at(14), "tick")]
    assert trace.notes["off-cpu (runnable)", at(4)] == dict(
        state="woken", waker="disk (9)", ran_instead="unknown for 10000000 ns")
    assert list(trace.flows.values()) == [[(at(4), 9), (at(4), 7)]]


def test_spans_are_slices_and_a_selection_leaves_them_whole():
    trace = Trace("--tid", 7, scheduling_trace("trace.txt"))
    assert sorted(trace.slices, key=lambda piece: piece[2]) == [
        ("off-cpu (uninterruptible)", 0, at(1), 3 * MS), ("off-cpu (runnable)", 0, at(4), 10 * MS),
        ("frame", 0, at(15), 3 * MS), ("openat", 0, at(16), MS)]
    assert trace.notes["openat", at(16)].items() >= dict(error="ENOENT", ret=2**64 - 2).items()
    assert {name for name, *_ in Trace("--during", "frame", "trace.txt").slices} == {
        "frame", "openat"}


def test_losses_are_kept():
    recording = Recording()
    recording.sample("work")
    recording.loss(42)
    assert Trace(recording.write("run.pkd")).lost == 42


def test_input_without_times_is_refused():
    assert b"time" in run("pkexport", "--format", "perfetto", stdin=b"a;b 1\n", status=1).stderr


def test_a_wait_in_pieces_is_one_slice():
    recording = waiting_recording("run.pkd")
    assert Trace("--tid", 100, recording).slices == [("off-cpu", 0, 2000 * MS, 3000 * MS)]
    assert Trace("--tid", 100, "--time", "+1.5,+3.25", recording).slices == [
        ("off-cpu", 0, 2500 * MS, 1750 * MS)]
    assert Counter(name for name, *_ in Trace(recording).slices) == {
        "off-cpu": 1, "off-cpu (runnable)": 50}


def test_hostile_names_stay_one_name_in_valid_utf8():
    trace = Trace(hostile_recording("run.pkd"))
    assert list(trace.self_periods()) == list(trace.threads().values()) == list(HOSTILE.values())
