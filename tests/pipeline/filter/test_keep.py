"""pkkeep: the folder is a contiguous end of a synthetic stream, under its limits."""

import os
import random
import re
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest

from harness import as_json, records, run, shell
from live_recording import need_mount_namespace
from synthetic import Frame, Recording

SEEDS = range(int(os.environ.get("PK_KEEP_SEEDS", 2)))
NOON_NS = 1_700_049_600 * 10**9  # 2023-11-15 12:00:00 UTC
CAP = 96 << 10
KEEP = Path("keep")


@cache
def stream(seed, count=2500):
    """About 200 KB that do not compress, in chunks of which some are too large for one file."""
    chance = random.Random(seed)
    recording = Recording(late_details=True, run_id=(seed + 1, 7), wall_ns=NOON_NS,
                          start_ns=(seed + 1) * 10**12)
    for _ in range(count):
        pid = chance.choice((10, 20))
        leaf = Frame(f"f{chance.randrange(50)}", dso=f"/lib/{pid}.so", file="a.c", line=pid,
                     bias=pid << 32)
        recording.sample([leaf, "main"], pid=pid, period=chance.getrandbits(30),
                         payload=chance.randbytes(64), branches=[(leaf, "main", 3)])
        if chance.random() < 0.05:
            recording.sideband(chance.choice(("mmap", "switch")), pid=pid, path=leaf.dso)
            recording.trace(f"line {chance.random()}\n", pid=pid)
        if chance.random() < 0.006:
            chance.choice((recording.flush, recording.flush, recording.end_segment))()
    return recording.bytes()


def paced(seconds):
    """A sample a second."""
    recording = Recording(wall_ns=NOON_NS, start_ns=10**9, facts=[("cpu_ns", "5")])
    for second in range(seconds):
        recording.sample("f", time_ns=(second + 1) * 10**9)
        recording.flush()
    return recording.bytes()


def content(data, status=0):
    """Every record, without the number of its run."""
    shown = records("--show-mmap-events", "--show-switch-events", "--show-lost-events", stdin=data,
                    status=status)
    return [{key: value for key, value in record.items() if key != "run"} for record in shown
            if record["type"] != "run"]


def files():
    return sorted(KEEP.glob("*Z*.pkd"))


def kept():
    """A run is complete only if all that it uses is between its own first and last chunks."""
    data = b"".join(path.read_bytes() for path in files())
    assert as_json("pkinfo", "--check", stdin=data)["complete"]
    return content(data)


def is_end_of(part, whole):
    return part and part == whole[-len(part):]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextmanager
def keeper(*options):
    with open("errors", "wb") as errors, subprocess.Popen(
            ["pkkeep", KEEP, *options], stdin=subprocess.PIPE, stderr=errors, bufsize=0) as stage:
        try:
            yield stage
        finally:
            stage.kill()


@contextmanager
def watching_size(cap):
    """Newer files are measured first, so the sum is never more than the folder held at once."""
    sizes, done = [0], threading.Event()

    def watch():
        while not done.wait(0.0005):
            size = 0
            for path in reversed(files()):
                with suppress(FileNotFoundError):
                    size += path.stat().st_size
            sizes.append(size)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    assert max(sizes) <= cap


def test_with_room_for_all_nothing_is_lost_or_doubled():
    data = stream(0) + stream(1)
    run("pkkeep", KEEP, "--max-size", "700K", stdin=data, umask=0)
    assert len(files()) > 6 and kept() == content(data)
    assert {path.stat().st_mode & 0o7777 for path in files()} == {0o600}
    assert KEEP.stat().st_mode & 0o777 == 0o700


@pytest.fixture(params=["cap", "disk"])
def max_size(request):
    """What limits the folder to CAP: this option, or a tmpfs of another mount namespace."""
    if request.param == "cap":
        yield CAP
        return
    need_mount_namespace()
    os.mkdir("disk")
    script = f"mount -t tmpfs -o size={CAP} none disk && mkdir disk/keep && echo && exec cat"
    with subprocess.Popen(["unshare", "-m", "sh", "-c", script], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        KEEP.symlink_to(f"/proc/{holder.pid}/cwd/disk/keep")
        yield 1 << 30


@contextmanager
def disk_filled_up(is_wanted):
    if is_wanted:
        run("dd", "if=/dev/zero", f"of={KEEP}/other", "bs=4k", "count=100", status=1)
    yield
    (KEEP / "other").unlink(missing_ok=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_folder_is_a_contiguous_end_of_the_stream_through_kills(seed, max_size):
    chance = random.Random(seed)
    expected = []
    with watching_size(CAP):
        for data in (stream(seed), stream(seed + 1)):
            whole = content(data)
            before = files()[-1:]
            with keeper("--max-size", str(max_size)) as stage:
                stage.stdin.write(data[:chance.randrange(len(data) // 2, len(data) - 100)])
                until(lambda: len([path for path in files() if [path] > before]) > 2)
                time.sleep(chance.random() / 50)
            for path in KEEP.glob("*.open.pkd"):  # as after a power cut
                os.truncate(path, max(path.stat().st_size - chance.choice((0, 9, 10**6)), 0))
            after = stream(seed + 2, 20)
            with disk_filled_up(max_size != CAP):
                run("pkkeep", KEEP, "--max-size", max_size, stdin=after)
            assert not list(KEEP.glob("*.open.pkd"))
            found = kept()
            loss = found.pop(-len(content(after)) - 1)
            assert loss["type"] == "lost"
            last = found[-len(content(after)) - 1]
            expected += whole[:whole.index(last) + 1] + content(after)
            assert is_end_of([record for record in found if record["type"] != "lost"], expected)
        run("pkkeep", KEEP, "--max-size", max_size, stdin=stream(seed))
    assert is_end_of(kept(), content(stream(seed)))
    assert CAP // 2 < sum(path.stat().st_size for path in files())
    assert int(shell("du -sB1 keep/").stdout.split()[0]) <= CAP


def on_small_disk(script):
    """Runs with a tmpfs of 128 KiB at `disk`, and copies `disk/keep` out of it."""
    need_mount_namespace()
    os.mkdir("disk")
    return run("unshare", "-m", "bash", "-ec",
               f"mount -t tmpfs -o size=128k none disk; {script}; cp -r disk/keep .").stderr


@pytest.mark.parametrize("seed", SEEDS)
def test_a_full_disk_takes_the_oldest_files(seed):
    Path("in.pkd").write_bytes(stream(seed))
    errors = on_small_disk(f"head -c {20000 + seed % 5 * 9000} /dev/zero >disk/other; "
                           "pkkeep disk/keep in.pkd --max-size 1G")
    assert errors.count(b"is full") == 1
    assert is_end_of(kept(), content(stream(seed))) and len(kept()) > 200


def test_without_any_room_records_are_counted_as_lost_until_there_is_some():
    Path("first.pkd").write_bytes(stream(0, 300))
    Path("second.pkd").write_bytes(stream(1, 20))
    errors = on_small_disk("""head -c 128K /dev/zero >disk/other
        { cat first.pkd; timeout 60 sh -c 'until test -s log; do sleep .01; done'
          rm disk/other; cat second.pkd; } | pkkeep disk/keep 2>log
        cat log >&2""")
    loss, *rest = kept()
    whole = content(stream(0, 300) + stream(1, 20))
    assert errors.count(b"counted as lost") == 1
    assert is_end_of(rest, whole) and loss["count"] == len(whole) - len(rest)


def test_a_record_that_is_too_large_for_the_cap_is_lost_alone():
    recording = Recording()
    for size in (10, 100_000, 10):
        recording.sample("f", payload=random.Random(1).randbytes(size))
    run("pkkeep", KEEP, "--max-size", "64K", stdin=recording.bytes())
    assert [(record["type"], record.get("count")) for record in kept()] == [
        ("sample", None), ("lost", 1), ("sample", None)]


def test_files_are_named_linked_and_aged_by_their_records():
    run("pkkeep", KEEP, "--max-age", "10m", stdin=paced(900))
    assert [path.name for path in files()] == [
        f"{minute + 1:010}-20231115T12{minute:02}00Z.pkd" for minute in range(4, 15)]
    assert [record["time_ns"] // 10**9 for record in kept()] == list(range(241, 901))
    facts = [re.findall(r"\b(file|follows|continues|cpu_ns)\W+(\d+)",
                        run("pkinfo", "--verbose", path).stdout.decode()) for path in files()[-2:]]
    assert facts == [[("file", "14"), ("follows", "13"), ("continues", "1")],
                     [("file", "15"), ("follows", "14")]]


def test_a_later_file_has_what_a_perf_export_needs():
    recording = Recording()
    leaf = Frame("f", dso="/lib/libx.so", start=0x5000, offset=8, bias=1 << 40)
    recording.sideband("comm", comm="worker")
    recording.sideband("mmap", comm="worker", path=leaf.dso, address=1 << 40, length=1 << 20)
    for minute in (0, 2):
        recording.sample(leaf, comm="worker", time_ns=(2 + 60 * minute) * 10**9)
    run("pkkeep", KEEP, stdin=recording.bytes())
    run("pkexport", "--format", "perf", files()[1], "-o", "perf.data")
    shown = run("perf", "script", "--force", "-F", "comm,ip,dso").stdout.split()
    # A newer perf prints the address, and an older one the offset.
    assert shown in ([b"worker", ip, b"(/lib/libx.so)"] for ip in (b"5008", b"10000005008"))


def test_only_its_own_files_are_deleted():
    run("pkkeep", KEEP, stdin=paced(100))
    first, second = files()
    strangers = {KEEP / "notes.txt": b"mine", KEEP / "saved.pkd": first.read_bytes(),
                 KEEP / "0000000000-20200101T000000Z.pkd": first.read_bytes(),
                 KEEP / "0000000007-20200101T000000Z.open.pkd": paced(1),
                 KEEP / "0000000008-20200101T000000Z.open.pkd": b"mine"}
    for path, data in strangers.items():
        path.write_bytes(data)
    for path in (first, *strangers):
        os.utime(path, (0, 0))
    run("pkkeep", KEEP, "--max-age", "1h", stdin=paced(1))
    assert set(KEEP.iterdir()) == {*strangers, second, KEEP / "0000000009-20231115T120000Z.pkd"}
    assert all(path.read_bytes() == data for path, data in strangers.items())


def test_chunks_arrive_at_once_a_second_writer_is_refused_and_a_signal_ends_it_well():
    with keeper() as stage:
        stage.stdin.write(paced(5)[:-1])
        until(lambda: files() and len(content(files()[0].read_bytes(), None)) == 5)
        assert files()[0].name.endswith(".open.pkd")
        assert b"another pkkeep" in run("pkkeep", KEEP, stdin=paced(1), status=1).stderr
        stage.send_signal(signal.SIGUSR2)
        stage.send_signal(signal.SIGTERM)
        assert stage.wait(60) == 0
    assert len(kept()) == 5 and not list(KEEP.glob("*.open.pkd"))


def test_its_own_folder_is_no_input():
    run("pkkeep", KEEP, stdin=paced(100))
    assert b"another folder" in run("pkkeep", KEEP, f"{KEEP}/", status=2).stderr
    assert len(kept()) == 100


def test_a_cut_input_is_kept_and_exits_3():
    data = paced(20)
    run("pkkeep", KEEP, stdin=data[:len(data) // 2], status=3)
    assert content(files()[0].read_bytes(), 3) == content(data[:len(data) // 2], 3) != []


def test_a_file_that_awaits_its_command_is_one_that_gzip_takes_under_any_umask():
    Path("run.pkd").write_bytes(paced(1))
    KEEP.mkdir()
    shell(f"umask 177; ! pkkeep {KEEP} run.pkd --exec false")
    run("pkkeep", KEEP, "run.pkd", "--exec", "gzip")
    assert [path.suffix for path in KEEP.iterdir()] == [".gz", ".gz"]


def test_exec_succeeds_once_on_each_file_even_across_a_restart():
    failing = run("pkkeep", "a b", "--exec", "test ! -e", stdin=paced(300), status=1)
    assert b"5 of the files" in failing.stderr
    flaky = 'f() { mkdir tried 2>/dev/null && return 1; echo "$1" >>sent; }; f'
    run("pkkeep", "a b", "--exec", flaky, stdin=paced(1))
    run("pkkeep", "a b", "--exec", flaky, stdin=paced(1))
    sent = sorted(Path("sent").read_text().splitlines())
    assert len(sent) == 7 and sent == sorted(map(str, Path("a b").iterdir()))


@pytest.mark.parametrize("command", ["sleep 600; :", "false"])
def test_a_hung_or_failing_exec_holds_nothing_up_and_evictions_are_reported(command):
    with keeper("--max-age", "10m", "--exec", command) as stage:
        stage.stdin.write(paced(900))
        until(lambda: (KEEP / "0000000015-20231115T121400Z.pkd").exists())
        stage.send_signal(signal.SIGSTOP)
        for child in Path(f"/proc/{stage.pid}/task/{stage.pid}/children").read_text().split():
            with suppress(ProcessLookupError):
                os.killpg(int(child), signal.SIGKILL)
    evicted = re.findall(r"keep/(\d+)-\S+ was evicted before", Path("errors").read_text())
    assert list(map(int, evicted)) == [1, 2, 3, 4]


@pytest.mark.parametrize("words", ["", "keep --max-age 10", "keep --max-size 1K",
                                   "keep --max-size 2X", "keep --max-age ''", "keep --exec ''"])
def test_wrong_usage_makes_nothing(words):
    shell(f"pkkeep {words}", status=2)
    assert not KEEP.exists()
