"""pkmerge and pkreplay, on synthetic recordings and on the corpus."""

import resource
import signal
import subprocess
from pathlib import Path

import pytest

from harness import as_json, corpus, records, run, samples, shell
from seeded import filtered, seeded
from synthetic import NO_TIME, Recording


def in_any_order(found):
    return sorted(map(str, found))


def merged(*parts, status=0):
    for index, part in enumerate(parts):
        Path(f"{index}.pkd").write_bytes(part)
    return run("pkmerge", *(f"{index}.pkd" for index in range(len(parts))), status=status).stdout


def test_parts_split_by_cpu_give_back_the_recording():
    data, _ = seeded(1)
    whole = merged(*(filtered(data, ("--cpu", cpu)) for cpu in "3120"))
    assert in_any_order(records(stdin=whole)) == in_any_order(records(stdin=data))
    times = [sample["time_ns"] for sample in samples(stdin=whole)]
    assert times == sorted(times)
    assert as_json("pkreport", "--children", stdin=whole) == as_json("pkreport", "--children",
                                                                     stdin=data)


@pytest.mark.parametrize("seed", range(4))
def test_overlapping_parts_by_cpu_give_back_the_recording(seed):
    """With all seeds but 0 the parts have the same definitions, and so keep their ids."""
    data, _ = seeded(seed)
    whole = merged(*(filtered(data, ("--cpu", cpus)) for cpus in ("0-2", "1-3", "0,1,3")))
    assert in_any_order(records(stdin=whole)) == in_any_order(records(stdin=data))
    times = [sample["time_ns"] for sample in samples(stdin=whole)]
    assert times == sorted(times)
    assert not as_json("pkinfo", "--check", stdin=whole)["filters"]


def test_samples_without_a_time_are_told_apart_by_their_stacks():
    recording = Recording()
    for symbol, cpu in ("f", 0), ("g", 0), ("f", 1), ("g", 2):
        recording.sample(symbol, time_ns=NO_TIME, cpu=cpu)
    whole = merged(*(filtered(recording.bytes(), ("--cpu", cpus)) for cpus in ("0,1", "0,2")))
    assert sorted((sample["stack"][0]["symbol"], sample["cpu"]) for sample in samples(stdin=whole)
                  ) == [("f", 0), ("f", 1), ("g", 0), ("g", 2)]


def test_a_real_recording_split_by_cpu_gives_back_its_report():
    path = corpus("perf/quipper-callgraph-3.8.data")
    parts = [run("pkfilter", "--cpu", cpus, path).stdout for cpus in ("0", "1-2", "3-63")]
    assert (as_json("pkreport", "--children", stdin=merged(*parts))["rows"]
            == as_json("pkreport", "--children", path)["rows"])


def test_shared_records_count_once_and_what_is_still_missing_is_stated():
    data, truth = seeded(2)
    selections = [("--cpu", "0,1"), ("--tid", "11")] * 10
    whole = merged(*(filtered(data, selection) for selection in selections))
    summary = as_json("pkinfo", stdin=whole)
    assert summary["samples"] == sum(s["cpu"] < 2 or s["tid"] == 11 for s in truth)
    assert "--cpu 0,1 or --tid 11" in summary["filters"][0]


def test_records_that_only_look_alike_are_all_kept():
    recording = Recording()
    for time_ns in (5, 5, NO_TIME, NO_TIME):
        recording.sample("f", time_ns=time_ns)
    assert as_json("pkinfo", stdin=merged(*[recording.bytes()] * 2))["samples"] == 4


def test_folded_profiles_with_the_same_names_and_counts_are_different_runs():
    assert as_json("pkinfo", stdin=merged(b"a;b 1\na 1\n", b"a;b 1\nb 1\n"))["samples"] == 4


def one_sample(number, **description):
    recording = Recording(run_id=(number + 1, 1), **description)
    recording.sample(f"f{number}")
    return recording.bytes()


def test_runs_come_in_time_order_and_stay_apart():
    whole = merged(one_sample(0, host="late", wall_ns=9 * 10**17, start_ns=5),
                   one_sample(1, host="early", wall_ns=10**17, start_ns=10**12))
    assert [sample["stack"][0]["symbol"] for sample in samples(stdin=whole)] == ["f1", "f0"]
    rows = as_json("pkreport", "--sort", "host,pid", stdin=whole)["rows"]
    assert sorted((row["host"], row["pid"]) for row in rows) == [("early", 100), ("late", 100)]


def test_a_thousand_inputs_need_few_descriptors():
    for index, data in enumerate([one_sample(number) for number in range(10)] * 100):
        Path(f"{index}.pkd").write_bytes(data)
    done = run("pkmerge", *Path().glob("*.pkd"),
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16)))
    assert as_json("pkinfo", stdin=done.stdout)["samples"] == 10


def test_a_damaged_input_stays_marked_after_a_merge():
    whole = merged(one_sample(0), one_sample(1)[:-3], status=3)
    summary = as_json("pkinfo", stdin=whole, status=3)
    assert (summary["samples"], summary["complete"]) == (2, False)


@pytest.mark.parametrize("speed", ["max", "3"])
def test_a_replay_equals_its_input_record_for_record(speed):
    data = seeded(3)[0] + seeded(4)[0]
    replayed = run("pkreplay", "--speed", speed, stdin=data).stdout
    assert records(stdin=replayed) == records(stdin=data)


@pytest.mark.parametrize("stage", ["cat", "pkread", "pkfilter --cpu 0", "pkfilter --comm app"])
def test_stages_pass_a_record_on_while_the_next_is_still_an_hour_away(stage):
    recording = Recording()
    recording.sample("now")
    recording.sample("later", time_ns=3600 * 10**9)
    recording.write("run.pkd")
    replay = subprocess.Popen(["pkreplay", "run.pkd"], stdout=subprocess.PIPE)
    rest = subprocess.Popen(f"{stage} | pkscript", shell=True, stdin=replay.stdout,
                            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    try:
        subprocess.run(["grep", "-q", "now"], stdin=rest.stdout, timeout=60, check=True)
    finally:
        replay.kill()
        replay.wait()
        rest.communicate()


def replay_interrupted(before=b""):
    """Replays `before`, then a run that is stopped after its first sample."""
    recording = Recording(run_id=(1, 2))
    recording.sample("now")
    recording.sample("later", time_ns=3600 * 10**9, cpu=1)
    recording.sample("last", cpu=2)
    Path("run.pkd").write_bytes(before + recording.bytes())
    replay = subprocess.Popen(["pkreplay", "run.pkd"], stdout=subprocess.PIPE, bufsize=0,
                              preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    first = replay.stdout.read(1)
    replay.send_signal(signal.SIGINT)
    return first + replay.communicate(timeout=60)[0], replay.returncode


def test_an_interrupted_replay_ends_cleanly_and_says_so():
    stream, status = replay_interrupted()
    summary = as_json("pkinfo", stdin=stream)
    assert (summary["samples"], summary["filters"], status) == (1, ["replay stopped early"], 0)


def test_an_interrupted_replay_puts_no_clean_end_on_damage():
    stream, status = replay_interrupted(before=Recording().bytes()[:30])
    assert (status, as_json("pkinfo", stdin=stream, status=3)["complete"]) == (3, False)


def test_a_part_that_does_not_know_what_it_lacks_does_not_make_the_run_whole():
    stopped, _ = replay_interrupted()
    summary = as_json("pkinfo", stdin=merged(stopped, run("pkfilter", "-C", 1, "run.pkd").stdout))
    assert (summary["samples"], summary["filters"]) == (2, ["replay stopped early or --cpu 1"])


def test_a_bad_speed_is_refused():
    assert b"not a speed" in shell("pkreplay --speed fast", status=2).stderr
