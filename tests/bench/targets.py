"""Each target, beside its peer: the faster of the perfs that can do the work."""

import contextlib
import functools
import os
import re
import shutil
import time
from pathlib import Path

from floors import size_floor, time_floor
from harness import as_json, shell
from inputs import SETS, Unavailable, need
from timing import Table, medians, peak_megabytes, shown

PEERS = Path("peers/bin")
SMALL_REPORTERS = ["pkreport", "pkinfo", "pkscript", "pkblocks", "pkflame", "pkdiff small.pkd",
                   "pkexport --format pprof"]


def lines_of(command):
    return shell(command, timeout=600).stdout.decode(errors="replace").splitlines()


def same_top_function(peer, name, *options):
    """Of the functions in programs, since perf may call an unnamed one by its address."""
    report = lines_of(f"{peer} report -i {name}.data --stdio -n --no-children -g none "
                      "--no-inline --sort symbol")
    named = [match.group(1, 2) for line in report
             if (match := re.search(r"%\s+(\d+)\s+\[\.\] ([A-Za-z_]\w+)( |$)", line))]
    symbol = named[0][1]
    count = sum(int(samples) for samples, name in named if name == symbol)
    rows = as_json("pkreport", "--no-inline", "--sort", "symbol", *options, f"{name}.data")["rows"]
    return sum(row["samples"] for row in rows
               if re.fullmatch(rf"{symbol}(\(.*)?", row["symbol"] or "")) == count


def same_sample_count(peer, name, selection=""):
    theirs = lines_of(f"{peer} script -i {name}.data -G -F tid {selection}")
    return len(theirs) == as_json("pkinfo", *selection.split(), f"{name}.data")["samples"]


def same_top_block(peer, name):
    theirs = lines_of(f"{peer} report -i {name}.data --symfs symfs --stdio --total-cycles")
    top = as_json("pkblocks", f"{name}.pkd")["rows"][0]["sampled_cycles_percent"]
    return next(line for line in theirs if "->" in line).split()[0] == f"{top:.2f}%"


def same_event_count(_):
    theirs = lines_of("unshare -rm trace-cmd report -i events.dat | grep -c ' \\[00[0-9]\\] '")
    return int(theirs[0]) == as_json("pkinfo", "events.pkd")["trace_records"]


def rows_of_set(prefix):
    """The peer's command, a check that the answers agree, and ours with their musts and aims."""
    flat, base, stacks, dwarf, lbr = (prefix + name
                                      for name in ("flat", "base", "stacks", "dwarf", "lbr"))
    return [
        (f"perf report -i {flat}.data --stdio", lambda peer: same_top_function(peer, flat),
         (f"pkreport {flat}.pkd", 60, 100), (f"pkreport {flat}.data", 12, 20)),
        (f"perf report -i {stacks}.data --stdio --children -g none",
         lambda peer: same_top_function(peer, stacks, "--children"),
         (f"pkreport --children {stacks}.pkd", 100, 200),
         (f"pkreport --children {stacks}.data", 30, 50)),
        (f"perf report -i {dwarf}.data --stdio --children -g none --no-inline",
         lambda peer: same_top_function(peer, dwarf, "--children"),
         (f"pkreport --children --no-inline {dwarf}.data", 30, 50)),
        (f"perf diff --cpu 0 {base}.data {flat}.data",
         lambda peer: same_sample_count(peer, flat, "--cpu 0"),
         (f"pkfilter --cpu 0 {flat}.pkd | pkdiff {base}.pkd", 40, 60)),
        (f"perf report -i {lbr}.data --symfs symfs --stdio --total-cycles",
         lambda peer: same_top_block(peer, lbr), (f"pkblocks --total-cycles {lbr}.pkd", 60, 100)),
        (f"perf diff --symfs symfs -c cycles {lbr}.data {lbr}.data",
         lambda peer: same_sample_count(peer, lbr),
         (f"pkdiff -c cycles {lbr}.pkd {lbr}.pkd", 6, 12)),
        (f"perf script -i {flat}.data", lambda peer: same_sample_count(peer, flat),
         (f"pkscript {flat}.pkd", 10, 25)),
        (f"perf script -i {stacks}.data", lambda peer: same_sample_count(peer, stacks),
         (f"pkflame {stacks}.pkd", 25, 50)),
        (f"samply import --save-only -o /dev/null {dwarf}.data",
         lambda _: same_sample_count("perf", dwarf), (f"pkread {dwarf}.data", 1, 2)),
    ]


SPEED = [
    *(row for prefix in SETS for row in rows_of_set(prefix)),
    ("unshare -rm trace-cmd report -i events.dat", same_event_count,
     ("pktrace events.pkd", 4, 10), ("pktrace events.dat", 4, 10)),
    ("perf record -o true.out true", None, ("pkrec -o true.out -- true", 25, 120)),
    ("perf record --no-bpf-event -o true.out true", None, ("pkrec -o true.out -- true", 1, None)),
    ("perf report -i small.data --stdio", None,
     *((f"{reporter} small.pkd", 10, 20) for reporter in SMALL_REPORTERS)),
]


def prepare(*commands):
    for name in re.findall(r"[\w-]+\.(?:pkd|data|dat)\b", " ".join(commands)):
        need(name)


@functools.cache
def fastest_peer(command):
    """The command as the quickest of the installed peers runs it, and its megabytes."""
    program, arguments = command.split(" ", 1)
    timed = []
    for folder in (None, PEERS, *os.environ.get("PK_PEERS", "").split(":")):
        if candidate := shutil.which(program, path=folder and str(folder)):
            start = time.perf_counter()
            with contextlib.suppress(ChildProcessError):  # some crash on some work
                megabytes = peak_megabytes(f"{candidate} {arguments}")
                timed.append((time.perf_counter() - start, f"{candidate} {arguments}", megabytes))
    if not timed:
        raise Unavailable(f"no {program} here can do it; see spec/performance.md")
    return min(timed)[1:]


def measure_speed(table, theirs, agrees, rows):
    commands = [command for command, _, _ in rows]
    prepare(theirs, *commands)
    peer, peer_megabytes = fastest_peer(theirs)
    program = peer.split()[0]
    if agrees and not agrees(program):
        table.held = False
        table.line(f"`{commands[0]}`", "DISAGREES with", f"`{peer}`")
    peaks = list(map(peak_megabytes, commands))
    peer_seconds, *seconds = medians(peer, *commands)
    which = f" ({lines_of(f'{program} --version')[0].split()[-1]})" if "perf " in theirs else ""
    for (ours, must, aim), taken, megabytes in zip(rows, seconds, peaks):
        floor = time_floor(ours)
        table.judge(f"`{ours}`", f"{shown(taken)}, {megabytes:.0f} MB",
                    f"{shown(floor)} ({taken / floor:.1f}×)", f"`{theirs}`{which}",
                    f"{shown(peer_seconds)}, {peer_megabytes:.0f} MB",
                    ratio=peer_seconds / taken, must=must, aim=aim)


def speed(only=""):
    table = Table("Ours", "Takes", "Floor", "Peer", "Takes", "Ratio", "Must", "Aim", "Reached")
    for theirs, agrees, *rows in SPEED:
        try:
            if rows := [row for row in rows if re.search(only, row[0])]:
                measure_speed(table, theirs, agrees, rows)
        except Unavailable as reason:
            table.line(f"`{rows[0][0]}`", f"skipped: {reason}")
    return table.held


def bytes_a_sample(name):
    return Path(need(name)).stat().st_size / as_json("pkinfo", name)["samples"]


def size():
    table = Table("What", "Ours", "Floor", "Peer", "Ratio", "Must", "Aim", "Reached")
    for what, ours, theirs, must, aim in (
            *((f"`{prefix}flat`, with names, lines and blocks; `perf record -z`",
               f"{prefix}flat-z.pkd", f"{prefix}flat-z.data", 0.5, None) for prefix in SETS),
            ("`pkrec`'s whole stacks; `perf record -z --call-graph dwarf`", "whole-stacks.pkd",
             "dwarf-z.data", 1 / 10, 1 / 25)):
        sizes = bytes_a_sample(ours), bytes_a_sample(theirs)
        floor = size_floor(ours)
        table.judge(what, f"{sizes[0]:.2f} B a sample", f"{floor:.2f} B ({sizes[0] / floor:.1f}×)",
                    f"{sizes[1]:.2f} B a sample",
                    ratio=sizes[0] / sizes[1], must=must, aim=aim, lower_is_better=True)
    for theirs, _, (ours, *_), *_ in (row for prefix in SETS for row in rows_of_set(prefix)[:2]):
        prepare(ours, theirs)
        peaks = peak_megabytes(ours), fastest_peer(theirs)[1]
        table.judge(f"Peak memory of `{ours}`", f"{peaks[0]:.0f} MB", "", f"{peaks[1]:.0f} MB",
                    ratio=peaks[0] / peaks[1], must=1 / 5, lower_is_better=True)
    return table.held


def scaling():
    table = Table("Work", "On the input", "On ten times it", "Ratio", "At most", "", "Reached")
    for command in ("pkreport flat{}.pkd", "pkreport --children stacks{}.pkd",
                    "pkreport flat{}.data", "pkread flat{}.data", "pkfilter --cpu 0 flat{}.pkd",
                    "pkscript flat{}.pkd", "pktrace events{}.pkd", "pkread events{}.dat"):
        pair = command.format(""), command.format("-10")
        prepare(*pair)
        peaks = [peak_megabytes(each) for each in pair]
        seconds = medians(*pair)
        table.judge(f"`{pair[0]}`",
                    *(f"{shown(taken)}, {peak:.0f} MB" for taken, peak in zip(seconds, peaks)),
                    ratio=seconds[1] / seconds[0], must=11, lower_is_better=True)
    return table.held


def window():
    table = Table("Work", "All of it", "1% of its time", "That 1% as a file", "Ratio", "At most",
                  "", "Reached")
    for command, name, must in (("pkreport", "flat-100.pkd", 0.05),
                                ("pkreport", "flat-10.pkd", None),
                                ("pkscript", "flat-10.pkd", 0.05),
                                ("pkfilter --cpu 0", "flat-10.pkd", 0.05)):
        summary = as_json("pkinfo", need(name))
        hundredth = (summary["last_ns"] - summary["first_ns"]) // 100
        selection = f"--time +{55 * hundredth}ns,+{56 * hundredth}ns"
        # Selecting processes drops the names that the window does not use.
        pids = ",".join(str(row["pid"]) for row in as_json(
            "pkreport", "--sort", "pid", *selection.split(), name)["rows"])
        shell(f"pkfilter {selection} --pid {pids} {name} -o window.pkd")
        seconds = medians(f"{command} {name}", f"{command} {selection} {name}",
                          f"{command} window.pkd")
        table.judge(f"`{command}`, {summary['samples'] / 1e6:.0f} M samples", *map(shown, seconds),
                    ratio=seconds[1] / seconds[0], must=must, lower_is_better=True)
    return table.held


def where():
    table = Table("Work", "Without it", "With `--where`", "Ratio", "Must", "Aim", "Reached")
    for command, expression in (("pktrace events.pkd", "load >= 0"),
                                ("pkscript events.pkd", "load >= 0"),
                                ("pkreport events.pkd", "next_pid > 0"),
                                ("pkreport events.dat", 'next_comm ~ "kworker*"'),
                                ("pkreport flat.pkd", "cpu == 0"),
                                ("pkreport calls.pkd", "ret < 0"),
                                ("pktrace calls-text.pkd", "ret < 0")):
        try:
            prepare(command)
        except Unavailable as reason:
            table.line(f"`{command}`", f"skipped: {reason}")
            continue
        seconds = medians(command, f"{command} --where '{expression}'")
        table.judge(f"`{command}`, `{expression}`", *map(shown, seconds),
                    ratio=seconds[1] / seconds[0], must=1.5, lower_is_better=True)
    return table.held
