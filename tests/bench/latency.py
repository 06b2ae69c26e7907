"""pklatency beside perf sched latency and perf trace -s. Both need root."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

from harness import as_json, run, shell
from inputs import need
from timing import Table, medians, shown

# perf mounts tracefs and leaves it so. Both sides pay for the namespace.
APART = "unshare -m"
CALLS = "dd if=/dev/zero of=/dev/null bs=1 count=250000 status=none"


def same_delay_count(ours, peer):
    """Of the workload's threads. Older perfs take the switches, but miss the wake-ups."""
    theirs = re.search(r"sched-pipe\S* +\|[^|]+\| +(\d+) \|", shell(peer).stdout.decode())
    count = sum(row["count"] for row in as_json(*ours.split())["rows"]
                if row["name"] == "sched-pipe")
    return theirs and count >= int(theirs[1]) - 2


def same_call_counts(ours, peer):
    counts = Counter({row["name"]: row["count"] for row in
                      as_json("pklatency", stdin=shell(ours.split(" | ")[0]).stdout)["rows"]})
    theirs = run(*peer.split(), timeout=600).stderr.decode()
    # perf's default buffer may lose some.
    return all(0 < int(re.search(rf"^ +{name} +(\d+)", theirs, re.M)[1]) <= counts[name] < 251000
               and counts[name] >= 250000 for name in ("read", "write"))


def by_way_in():
    """The same events through each way in. pkreport shows what reading them costs."""
    recording, perf_data = need("sched.pkd"), need("sched.data")
    Path("sched.txt").write_bytes(run("pktrace", recording).stdout)
    shutil.rmtree("sched.kept", ignore_errors=True)
    run("pkkeep", "sched.kept", stdin=Path(recording).read_bytes())
    table = Table("Work", "File", "Pipe", "Folder", "perf.data", "Text")
    for command in ("pkreport", "pklatency", "pklatency --between sched_waking,sched_switch",
                    "pkreport --during 'runqueue if duration_ns > 20us'",
                    f"pkdiff --latency {recording}", "pkexport --format perfetto"):
        seconds = medians(f"{command} {recording}", f"cat {recording} | {command} -",
                          *(f"{command} {path}" for path in ("sched.kept", perf_data, "sched.txt")),
                          runs=3)
        table.line(f"`{command}`", *map(shown, seconds))


def measure():
    table = Table("Ours", "Takes", "Peer", "Takes", "Ratio", "Must", "Aim", "Reached")
    if os.geteuid():
        table.line("`pklatency`", "skipped: tracepoints need root")
        return True
    for ours, peer, must, aim, agrees in (
            (f"pklatency --kind runqueue {need('sched.pkd')}", "perf sched latency -i sched.data",
             3, 6, same_delay_count),
            (f"pkrec --syscalls -- {CALLS} | pklatency", f"perf trace -s {CALLS}", 10, 15,
             same_call_counts)):
        if not agrees(ours, f"{APART} {peer}"):
            table.held = False
            table.line(f"`{ours}`", "DISAGREES with", f"`{peer}`")
        seconds = medians(f"{APART} {ours}", f"{APART} {peer}")
        table.judge(f"`{ours}`".replace(CALLS, "dd ..."), shown(seconds[0]),
                    f"`{peer}`".replace(CALLS, "dd ..."), shown(seconds[1]),
                    ratio=seconds[1] / seconds[0], must=must, aim=aim)
    by_way_in()
    return table.held
