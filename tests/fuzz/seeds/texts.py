"""Text in each dialect that the readers take."""

EVENTS = """\
# tracer: nop
#
# entries-in-buffer/entries-written: 4/9   #P:2
#           TASK-PID     CPU#  |||||  TIMESTAMP  FUNCTION
             app-7       [000] d..2.     5.000001: sched_switch: prev_comm=app prev_pid=7 \
prev_prio=120 prev_state=S ==> next_comm=a b next_pid=8 next_prio=120
CPU:1 [LOST 20 EVENTS]
           <...>-8       (      7) [001] .....     5.000002: read_page <-read_file
             a b-8       (-------) [001] .....     5.000003: sys_read(fd: 3, count: 10)
             a b-8       [001] .....     5.000004: sys_read -> 0x10
          <idle>-0       [001] dNh3.     5.000005: sched_wakeup: comm=app pid=7 prio=120
             app-7       [000] .....     5.000006: tracing_mark_write: B|7|draw
             app-7       [000] .....     5.000007: <stack trace>
 => read_page
 => read_file
"""
GRAPH = """\
# tracer: function_graph
# CPU  DURATION                  FUNCTION CALLS
 0)               |  read_file() {
 0)   0.500 us    |    read_page();
 0)   ==========> |
 0)               |    /* note */
 ------------------------------------------
 0)     app-7     =>    sh-12
 ------------------------------------------
 0) + 12.250 us   |  } /* read_file */
"""
TIMED_GRAPH = """\
# tracer: function_graph
    5.000001 |   1)     app-7      |  d..1. |               |  read_file [fs]() {
    5.000002 |   1)     app-7      |  d..1. |   0.500 us    |    read_page(); /* = 0x0 */
    5.000200 |   1)     app-7      |  d..1. | ! 199.000 us  |  }
"""
LATENCY = """\
# tracer: irqsoff
# latency: 20 us, #2/2, CPU#1 | (M:preempt VP:0, KP:0, SP:0 HP:0 #P:2)
     app-7       1d..2    5us+: read_page <-read_file
     app-7       1d..2   20us : read_file <-main
"""
REPORT = """\
version = 6
cpus=2
   app-7  [000]  5.000001000: funcgraph_entry:                   |  read_file() {
   app-7  [000]  5.000002000: funcgraph_exit:         1.000 us   |  }
CPU:1 [20 EVENTS DROPPED]
   app-7  [000]  5.000003000: function:             read_page
   app-7  [000]  5.000004000: sched_switch:         app:7 [120] S ==> swapper/0:0 [120]
"""
PAGE = ('<!DOCTYPE html>\n<title>Android System Trace</title>\n<script class="trace-data">\n'
        + EVENTS + "</script>\n")
PASTED = TIMED_GRAPH.replace("  ", " \xa0") + " 1) 0,250 \xb5s | f\uff08\uff09;\n5,000201\uff1a\n"

FOLDED = "app;main;f(int, char);leaf_[k] 12\napp;main 3\n[unknown];lib`g+0x10;inner_[i] 1.5\n"
SCRIPT = """\
# ========
# hostname : there
# ========
a b 7/8 [001] 5.000001: 1000 cpu-clock:u:
\tffffffff81000010 read_page+0x10 ([kernel.kallsyms])
\t            1010 inner+0x4 (inlined)
  app.h:3
\t            1010 f<a, b>(int)+0x10 (/bin/app (deleted))
  app.c:12
\t            2000 [unknown] ([unknown])

app 7 [000] 5.000002: sched:sched_switch: prev_comm=app prev_pid=7 ==> next_pid=8
\t            1020 main (/bin/app)

"""
FLAT_SCRIPT = """\
  app 7 5.000000: PERF_RECORD_MMAP2 7/7: [0x1000(0x1000) @ 0 08:01 5 0]: r-xp /bin/app
  app 7 5.000001: 10 cycles:ppp:  1010 main+0x10 (/bin/app)
  app 7 5.000002: PERF_RECORD_LOST lost 3
  app 7 5.000003: 10 cycles:ppp:  1010 main (/bin/app) 0x1010/0x1020/P/-/-/3/
"""


def as_saved(*texts):
    """Each as it is, and the first as an editor might save it from a terminal."""
    saved = "\ufeff$ cat it\r\n" + texts[0].replace("\n", "\r\n")
    return [text.encode() for text in [*texts, saved]]


def ftrace():
    return as_saved(EVENTS, GRAPH, TIMED_GRAPH, LATENCY, REPORT, PAGE, PASTED)


def stacks():
    return as_saved(SCRIPT, FLAT_SCRIPT, FOLDED)


def selections():
    return [b"cpu=0,2-3\npid=7,9\ntid=8", b"time=1.000000001,2 2.5,", b"time=+500ms,+2s ,+1us",
            b"time=10%/2,50%-100%", b"time=,2:1,", b"comm=app,sh\ndso=x.so\nrun=1",
            b"symbol=f<a, b>,main\nevent=cyc*,cpu-clock", b"host=there",
            b"focus=^main$\nignore=f<\nhide=a.n|\\["]


def conditions():
    return [b'ret < 0 && comm ~ "s*"', b"!(args[1] & 0xf0 || id >= 010) && field:ptr != -1",
            b"prev_state == S || event ~ 'sched:*' || COMM ~ '![a-c]?'", b"cpu & CPUS{0,2-3}",
            b"call_site.function == f && symbol != main", b"((nothing <= 1", b"ret == \"\xc3\xa9"]
