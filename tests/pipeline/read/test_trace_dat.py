"""trace.dat and raw events. trace-cmd, which prints with libtraceevent, is the second opinion."""

import random
import re
import socket
import struct
from pathlib import Path

import pytest

from harness import as_json, corpus_files, records, run, shell, text
from tracing.trace_dat import TraceDat, trace_cmd

REAL_FILES = corpus_files("tracedat/*.dat", "guest/*.dat")
COLUMNS = re.compile(r" *(.*)-(\d+) +\[(\d+)\] (?:[^ \d]\S{4} )? *(\d+\.\d{9}): (.*)", re.S)


def events_in(listing):
    """(comm, tid, cpu, time, message) of each event, with the lines that continue it."""
    events = []
    for line in listing.splitlines():
        columns = COLUMNS.fullmatch(line)
        if columns:
            events.append(list(columns.groups()))
        elif events:
            events[-1][4] += " " + line
    return [(*event[:4], " ".join(event[4].split())) for event in events]


def messages(path):
    return [event[4] for event in events_in(text("pktrace", "--ns", path))]


def as_the_kernel_has_it(message):
    """trace-cmd names the tracers' own events, and puts addresses in stacks."""
    message = re.sub(r"^(b?print|bputs): ", "", message)
    if message.startswith("kernel_stack:"):
        return re.sub(r" \([0-9a-f]+\)|^kernel_stack: <stack trace ?>", "", message)
    return message.removeprefix("<stack trace>")


@pytest.mark.parametrize("path", corpus_files("tracedat/*.dat"))
def test_events_equal_trace_cmds(path):
    ours = events_in(text("pktrace", "--ns", path))
    plain = events_in(trace_cmd("report", "-t", "-N", path))
    with_plugins = events_in(trace_cmd("report", "-t", path))
    assert len(ours) == len(plain) == as_json("pkinfo", path)["trace_records"] > 0
    for event, theirs, refined in zip(ours, plain, with_plugins):
        expected = refined[4] if refined[4].startswith("kernel_stack") else theirs[4]
        assert event[1:4] == theirs[1:4]
        assert event[0] == refined[0] or refined[0] == "<...>"
        assert as_the_kernel_has_it(event[4]) == as_the_kernel_has_it(expected)


@pytest.mark.parametrize("path", corpus_files("guest/*.dat"))
@pytest.mark.parametrize("cpu", [0, 1])
def test_graphs_equal_trace_cmds(path, cpu):
    def calls(listing):
        """Unfolded, since trace-cmd does not fold every leaf. Durations are whole microseconds."""
        for duration, indent, name, ending in re.findall(
                r"(?:(\d+)\.?\d* us +)?\|  ( *)(?:(\S+)\(\) ?)?([{;}])", listing):
            if ending != "}":
                yield indent, name
            if ending != "{":
                yield indent, duration
    ours = list(calls(text("pktrace", "--cpu", cpu, path)))
    assert ours == list(calls(trace_cmd("report", "--cpu", cpu, path))) != []


@pytest.mark.parametrize("path", REAL_FILES)
def test_a_pipe_and_a_recording_read_as_the_file_does(path):
    direct = run("pktrace", path).stdout
    assert shell(f"cat {path} | pkread | pktrace").stdout == direct


@pytest.mark.parametrize("path", corpus_files("tracedat/lisa*.dat"))
def test_filters_keep_what_raw_events_need(path):
    expected = [event for event in events_in(text("pktrace", "--ns", path))
                if event[0] == "kworker/2:1"]
    filtered = shell(f"pkread {path} | pkfilter --comm kworker/2:1 | pktrace --ns").stdout
    assert events_in(filtered.decode()) == expected != []


def varied_trace(order="<", long_size=8):
    dat = TraceDat(order, long_size)
    dat.tasks[7] = "a b-1 [2]"
    dat.symbols = {0xc0001000: "first", 0xc0001100: "second [module]", 0xc0002000: "last"}
    event = dat.define("varied", [("long value", long_size), ("void * function", long_size),
                                  ("__data_loc char[] name", 4)],
                       '"value=%ld function=%ps name=%s", '
                       'REC->value, REC->function, __get_str(name)')
    for number in range(600):
        name = b"n" * (number % 150) + b"\0"
        body = dat.pack("LLI", -number % 2**(8 * long_size), 0xc0001004,
                        len(name) << 16 | 12 + 2 * long_size) + name
        dat.event(event, body, 10**9 + number**4, cpu=number % 3)
    return dat


VARIED = [f"varied: value={-number} function=first name={'n' * (number % 150)}"
          for number in range(600)]


@pytest.mark.parametrize("order, long_size", [("<", 8), ("<", 4), (">", 8), (">", 4)])
def test_each_byte_order_and_word_size(order, long_size):
    events = events_in(text("pktrace", "--ns", varied_trace(order, long_size).write("trace.dat")))
    assert [event[4] for event in events] == VARIED
    assert [int(event[3].replace(".", "")) for event in events] == [
        10**9 + number**4 for number in range(600)]
    assert {event[0] for event in events} == {"a b-1 [2]"}


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_version_7(compression):
    trace_cmd("convert", "-i", varied_trace().write("6.dat"), "-o", "7.dat", "--file-version", "7",
              "--compression", compression)
    assert messages("7.dat") == VARIED


def test_zlib_and_several_instances():
    Path("7.dat").write_bytes(varied_trace(">").as_zlib_instances())
    assert messages("7.dat") == VARIED


def test_version_6_with_an_instance():
    varied_trace().write("6.dat", instance_cpus={1})
    trace_cmd("convert", "-i", "6.dat", "-o", "7.dat", "--file-version", "7")
    for path in "6.dat", "7.dat":
        theirs = trace_cmd("report", "-t", path)
        assert theirs.count("second:") == 200
        ours = events_in(text("pktrace", "--ns", path))
        assert [event[4] for event in ours] == VARIED
        assert ours == events_in(theirs.replace("second:", ""))


@pytest.mark.parametrize("first_tick", [0, 10**9])
def test_tsc_ticks_become_the_times_that_trace_cmd_gives(first_tick):
    dat = varied_trace()
    dat.options = [(14, dat.pack("IIQ", round(2**31 / 2.8), 31, first_tick)), (7, b"12345\0")]
    ours = events_in(text("pktrace", "--ns", dat.write("trace.dat")))
    assert ours == events_in(trace_cmd("report", "-t", "trace.dat"))
    assert ours[0][3] == "0.357155202"  # 10**9 ticks at 2.8 GHz, and the offset


@pytest.mark.parametrize("clocks, converted, warns", [
    (b"local [x86-tsc]", False, True), (b"local [x86-tsc]", True, False),
    (b"[local] x86-tsc", False, False)])
def test_ticks_do_not_pass_for_nanoseconds(clocks, converted, warns):
    dat = varied_trace()
    dat.options = [(4, clocks + b"\0")] + [(14, dat.pack("IIQ", 1, 1, 0))] * converted
    assert (b"counts ticks" in run("pktrace", dat.write("trace.dat")).stderr) == warns


def test_only_what_is_used_is_embedded():
    dat = varied_trace()
    dat.define("unused_event", [], '"nothing"')
    Path("run.pkd").write_bytes(run("pkread", dat.write("trace.dat")).stdout)
    stored = run("zstd", "-dc", "run.pkd").stdout
    assert b"first" in stored and b"second" not in stored and b"unused_event" not in stored


def test_a_time_offset_and_the_host_are_taken_from_the_options():
    dat = varied_trace()
    dat.options = [(7, b"-500\0"), (5, b"Linux box 6.1.0 x86_64\0")]
    dat.write("trace.dat")
    assert as_json("pkinfo", "trace.dat")["first_ns"] == 10**9 - 500
    assert "box" in text("pkinfo", "trace.dat")


LATENCY_TEXT = b"# tracer: irqsoff\n" + b"".join(
    b"  <idle>-0       0d.s2 %4dus+: _raw_spin_lock <-run_timer\n" % time for time in range(3000))


def test_a_latency_tracers_text_comes_back():
    Path("trace.dat").write_bytes(TraceDat().description() + b"latency  \0" + LATENCY_TEXT)
    assert run("pktrace", "trace.dat").stdout == LATENCY_TEXT


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_a_latency_tracers_text_in_version_7(compression):
    Path("6.dat").write_bytes(TraceDat().description() + b"latency  \0" + LATENCY_TEXT)
    trace_cmd("convert", "-i", "6.dat", "-o", "7.dat", "--file-version", "7",
              "--compression", compression)
    assert LATENCY_TEXT.decode() in trace_cmd("report", "7.dat")
    assert run("pktrace", "7.dat").stdout == LATENCY_TEXT


def test_lost_events_are_counted_and_shown():
    dat = TraceDat()
    event = dat.define("tick", [], '"tock"')
    dat.event(event, b"", 1000)
    dat.new_page(0, 2000, lost=41)
    dat.event(event, b"", 2000)
    assert as_json("pkinfo", dat.write("trace.dat"))["lost"] == 41
    assert text("pktrace", "trace.dat").splitlines()[1] == "CPU:0 [LOST 41 EVENTS]"


def test_a_cut_file_gives_what_is_intact():
    whole = varied_trace().write("trace.dat").read_bytes()
    listing = run("pktrace", "--ns", stdin=whole[:-6000], status=3).stdout.decode()
    found = [event[4] for event in events_in(listing)]
    assert 500 < len(found) < 600 and set(found) <= set(VARIED)
    assert b"cut" in run("pktrace", stdin=whole[:200], status=3).stderr


def test_damage_never_crashes():
    whole = varied_trace().write("trace.dat").read_bytes()
    generator = random.Random(3)
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(4):
            damaged[generator.randrange(generator.choice([1100, 4200]))] = generator.randrange(256)
        assert run("pktrace", stdin=bytes(damaged), status=None).returncode in (0, 1, 3)


def ticks_around(entry):
    """Two events with `entry` between them on one page, and a third on the next."""
    dat = TraceDat()
    event = dat.define("tick", [("int n", 4)], '"%d", REC->n')
    dat.event(event, dat.pack("i", 1), 1000)
    dat.pages[0][0]["data"] += entry(dat)
    dat.event(event, dat.pack("i", 2), 2000)
    dat.new_page(0, 9000)
    dat.event(event, dat.pack("i", 3), 9000)
    return dat.write("trace.dat")


@pytest.mark.parametrize("kind", [0, 29])
@pytest.mark.parametrize("length", [0, 5000, 2**31, 2**32 - 4, 2**32 - 20])
def test_a_false_length_costs_the_rest_of_its_page(kind, length):
    path = ticks_around(lambda dat: dat.header(kind, 1) + dat.pack("I", length))
    listing = run("pktrace", path, status=3).stdout.decode()
    assert re.findall(r"tick: (\d)|LOST", listing) == ["1", "", "3"]


@pytest.mark.parametrize("kind, words", [(29, [12, 0, 0]), (30, [0]), (31, [0])])
def test_padding_and_times_between_events_equal_trace_cmds(kind, words):
    path = ticks_around(lambda dat: dat.header(kind, 1500) + dat.pack("I" * len(words), *words))
    ours = events_in(text("pktrace", "--ns", path))
    assert len(ours) == 3 and ours == events_in(trace_cmd("report", "-t", path))


def test_a_loss_is_counted_on_a_page_that_begins_with_a_time_extension():
    dat = TraceDat()
    dat.new_page(0, 0, lost=41)
    dat.event(dat.define("tick", [], '"tock"'), b"", 10**9)
    assert as_json("pkinfo", dat.write("trace.dat"))["lost"] == 41


@pytest.mark.parametrize("declaration", [
    "const char __attribute__((user)) * a", "__attribute__((", "a", "a [", "a LOCAL_PR_FMT",
    "int a[\x01", "char a[sizeof(int) + 4]", pytest.param("long " * 9000, id="endless")])
def test_an_odd_declaration_spoils_no_field_before_it(declaration):
    dat = TraceDat()
    event = dat.define("e", [("int n", 4), (declaration, 8)], '"%d", REC->n')
    dat.event(event, dat.pack("iQ", -3, 0), 1)
    assert messages(dat.write("trace.dat")) == ["e: -3"]


FIELDS = [("int minus", 4), ("unsigned int mask", 4), ("unsigned long text", 8), ("u8 ip[4]", 4),
          ("u8 ip6[16]", 16), ("u8 peer[16]", 16), ("u16 pair[2]", 4), ("char word[8]", 8),
          ("unsigned long code", 8)]
BODY = (struct.pack("<iIQ", -5, 0x16, 0xffff1000) + socket.inet_aton("10.0.0.1") +
        socket.inet_pton(socket.AF_INET6, "fe80::1") +
        struct.pack("<H", 2) + struct.pack(">H", 80) + socket.inet_aton("1.2.3.4") + bytes(8) +
        struct.pack("<HH", 1, 0xabc) + b"fullword" + struct.pack("<Q", 0xffff2010))

# Arguments of a print format, and what the kernel's printf makes of them.
AS_LIBTRACEEVENT = {
    '"%d %u %x", REC->minus, REC->minus, REC->mask': "-5 4294967291 16",
    '"%5d|%-5d|%05d|%#x|%.4X|%o", 1, 2, REC->minus, 255, 255, 8': "1|2 |-0005|0xff|00FF|10",
    '"%s", REC->mask & 2 ? "two" : "other"': "two",
    '"%s", __print_flags(REC->mask, "|", { 2, "B" }, { 1 << 2, "C" })': "B|C|0x10",
    '"%s %s", __print_symbolic(REC->mask, { 0x16, "X" }), __print_symbolic(3, { 4, "Y" })': "X 0x3",
    '"%s %s", __print_hex(REC->ip, 4), __print_hex_str(REC->ip, 2)': "0a 00 00 01 0a00",
    '"%pI4 %pI6c %pISpc", REC->ip, REC->ip6, REC->peer': "10.0.0.1 fe80::1 1.2.3.4:80",
    '"%pU", REC->ip6': "fe800000-0000-0000-0000-000000000001",
    '"%s 100%%", REC->word': "fullword 100%",
    '"%s %ps", REC->text, (void *)REC->code': "constant handler",
    '"%u", REC->pair[1]': "2748",
}
AS_ONLY_THE_KERNEL = {
    '"%pM", REC->ip6': "fe:80:00:00:00:00",
    '"%d", 1 + 2 * 3 << 1 | 1': "15",
    '"%d %d %d", REC->minus / 2, REC->minus >> 1, REC->minus < 0': "-2 -3 1",
    '"%d %d", REC->minus - 1 - 1, 2 * (REC->minus + 1)': "-7 -8",
    '"%d %u", REC->minus < 1U, (u8)REC->minus': "0 251",
    '"%s", REC->mask == 1 ? "a" : REC->mask == 2 ? "b" : "c"': "c",
    '"%.*s|%*d|%c", 4, REC->word, -3, 1, \'x\'': "full|1 |x",
    '"%s", __print_array(REC->pair, 2, sizeof(u16))': "{0x1,0xabc}",
    '"%pS %p", REC->code, REC->code': "handler+0x10/0x40 00000000ffff2010",
    '"%*phC %*pbl", 2, REC->ip, 8, &REC->mask': "0a:00 1-2,4",
    '"page=%p", (struct page *)vmemmap_base + REC->mask': "page=?",
    '"%s", __print_symbolic(REC->mask, { UNKNOWN, "U" }, { 22, "K" }, { -1, ((void *)0) })': "K",
    # What would read outside the event, or trap, does neither.
    '"%d %d %s", 1 / 0, REC->pair[999], __print_hex(REC->ip, 99999)': "0 0 0a 00 00 01",
}


def printed(print_formats):
    dat = TraceDat()
    dat.symbols = {0xffff2000: "handler", 0xffff2040: "next"}
    dat.strings[0xffff1000] = "constant"
    for time_ns, print_format in enumerate(print_formats):
        dat.event(dat.define("e", FIELDS, print_format), BODY, time_ns)
    return [message.removeprefix("e: ") for message in messages(dat.write("trace.dat"))]


def test_print_formats_agree_with_libtraceevent():
    assert printed(AS_LIBTRACEEVENT) == list(AS_LIBTRACEEVENT.values())
    assert events_in(trace_cmd("report", "-t", "trace.dat")) == events_in(
        text("pktrace", "--ns", "trace.dat"))


def test_print_formats_follow_c_and_the_kernel():
    assert printed(AS_ONLY_THE_KERNEL) == list(AS_ONLY_THE_KERNEL.values())


def test_a_format_beyond_the_helpers_prints_its_fields():
    for message in printed(['"%u", jiffies_to_msecs(REC->mask)', '"%d", ' + "(" * 50000, '"%d',
                            '"%d", REC->mask' + " + 1" * 20000]):
        assert message.startswith("minus=-5 mask=22 text=4294905856 ip={10,0,0,1} ")


def test_trace_printk_unpacks_its_arguments():
    dat = TraceDat()
    dat.symbols = {0xffff2000: "caller", 0xffff2040: "next"}
    dat.strings[0xffff1000] = r"%c %s %d \"%llx\" %ps\n"
    event = dat.define("bprint", [("unsigned long ip", 8), ("const char * fmt", 8),
                                  ("u32 buf[]", 0)], '"%ps: %s", REC->ip, REC->fmt', "ftrace")
    dat.event(event, dat.pack("QQ", 0xffff2004, 0xffff1000) + b"xhello\0\0" +
              dat.pack("iQQ", -1, 2**40, 0xffff2004), 1)
    assert records(dat.write("trace.dat"))[0]["text"].endswith(
        'caller: x hello -1 "10000000000" caller')
