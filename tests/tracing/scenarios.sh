#!/bin/sh
# Records traced_calls in the ways that the tests check, on this machine or in a guest.
#
#   scenarios.sh SCENARIO METHOD
#
# Results go to the current folder. It needs root, tracefs mounted, and pkrec and traced_calls on
# PATH. It moves on by handshakes alone, so a slow machine changes nothing.
set -eu

TRACEFS=/sys/kernel/tracing
CALLS=__x64_sys_getpgid,__x64_sys_getsid
EVENTS=syscalls:sys_enter_getpgid,syscalls:sys_enter_getsid

# Replaces the shell, so that a background job's pid is pkrec's.
record() {
    case $method in
    events) exec pkrec --ftrace-event $EVENTS "$@" ;;
    events-text) exec pkrec --ftrace-text --ftrace-event $EVENTS "$@" ;;
    function | function_graph) exec pkrec --ftrace "$method" --trace-funcs $CALLS "$@" ;;
    graph-text) exec pkrec --ftrace-text --ftrace function_graph --trace-funcs $CALLS "$@" ;;
    graph-funcs) exec pkrec --ftrace function_graph --graph-funcs $CALLS --graph-depth 2 "$@" ;;
    esac
}

await() {
    tries=3000
    until "$@"; do
        tries=$((tries - 1))
        [ $tries -gt 0 ] || { echo "gave up waiting for: $*" >&2 && exit 1; }
        sleep 0.02
    done
}

# Whether the pkrec with this pid is tracing. Its buffer has the clock once tracing is off for set-up.
is_tracing() {
    for buffer in "$TRACEFS"/instances/pkrec-"$1"-*; do
        case $buffer in
        *-journal) [ "$(cat $TRACEFS/current_tracer)" = nop ] || buffer=$TRACEFS ;;
        esac
        grep -qs '\[mono\]' "$buffer/trace_clock" && grep -qs 1 "$buffer/tracing_on" && return
    done
    return 1
}

instances_of() {
    for buffer in "$TRACEFS"/instances/pkrec-"$1"-*; do
        [ ! -e "$buffer" ] || echo "$buffer"
    done
}

left_nothing() {
    [ -z "$(instances_of "$1")" ]
}

# Some kernels refuse to show some of these, which is then what stays the same.
settings() {
    cat /proc/self/mountinfo
    (cd $TRACEFS && grep -H '' current_tracer tracing_on trace_clock trace_options tracing_cpumask \
        buffer_size_kb tracing_thresh max_graph_depth set_* events/syscalls/*getsid/filter 2>&1) || true
}

finish() {
    status=0
    wait "$1" || status=$?
    echo $status >"$2"
}

# Its worker thread waits for the file "go", calls getsid 300 times and exits.
start_busy_process() {
    traced_calls thread tid:worker await:go getsid:300 &
    busy=$!
    trap 'kill $busy' EXIT
    await test -s worker
}

start_recorder() {
    record -e none --pid "$busy" -o run.pkd &
    recorder=$!
    await is_tracing $recorder
}

# ---- Scenarios ----

delay() {
    for delay_ms in 500 2000 8000 30000; do
        rm -f started go
        record --delay $delay_ms -o run.pkd -- \
            traced_calls getpgid:200 tid:started await:go getsid:300 child getsid:45 &
        await test -s started
        is_tracing $! && in_time=false || in_time=true
        await is_tracing $!
        touch go
        finish $! status
        ! $in_time || return 0
    done
}

thread() {
    start_busy_process
    record --tid "$(cat worker)" -o run.pkd &
    await is_tracing $!
    touch go
    finish $! status
}

launch() {
    (record -o run.pkd -- traced_calls getpgid:1 spin:100 getsid:1)
}

migration() {
    (record --trace-funcs __x64_sys_sched_setaffinity,sched_setaffinity -e none -o run.pkd -- \
        traced_calls hop:50)
}

signal() {
    start_busy_process
    settings >before
    start_recorder
    kill "-$1" $recorder
    finish $recorder status
    [ "$1" != KILL ] || await left_nothing $recorder
    { settings && instances_of $recorder; } >after
}

sigint() { signal INT; }
sigterm() { signal TERM; }
sigkill() { signal KILL; }

closed_pipe() {
    start_busy_process
    settings >before
    mkfifo pipe
    record -e none --pid "$busy" >pipe &
    recorder=$!
    await is_tracing $recorder <pipe
    finish $recorder status
    rm pipe
    { settings && instances_of $recorder; } >after
}

guardian_killed() {
    start_busy_process
    settings >before
    start_recorder
    # shellcheck disable=SC2046 # the guardian is its only child
    kill -KILL $(grep -ls "^PPid:.$recorder\$" /proc/[0-9]*/status | cut -d/ -f3) $recorder
    finish $recorder status
    pkrec -o next.pkd -- true
    { settings && instances_of $recorder; } >after
}

two_recorders() {
    start_busy_process
    settings >before
    start_recorder
    record -o second.pkd -- traced_calls getsid:77 2>second.errors &
    finish $! second.status
    is_tracing $recorder
    kill -TERM $recorder
    finish $recorder status
    settings >after
}

beside_users_events() {
    echo 1 >$TRACEFS/events/sched/sched_process_exit/enable
    settings >before
    record -o run.pkd -- traced_calls getsid:77 2>errors &
    finish $! status
    settings >after
    echo 0 >$TRACEFS/events/sched/sched_process_exit/enable
}

unknown_function() {
    settings >before
    record --notrace-funcs no_such_function -o run.pkd -- traced_calls 2>errors &
    finish $! status
    { settings && instances_of $!; } >after
}

# In a guest only: it reads the guest's disk.
spans() {
    pkrec --sched --syscalls --io -g -o run.pkd -- sh -c 'handoff ping 20 >sleeps
        dd if=/dev/nvme0n1 of=/dev/null iflag=direct bs=12288 count=30'
}

probes() {
    pkrec --probe descend --probe kernel:__x64_sys_sched_yield -o run.pkd -- calls family
    pkrec --probe nothing -o nothing.pkd -- calls shapes
    cat $TRACEFS/dynamic_events >left
}

# In a guest only, whose second CPU is off line.
changes() {
    pkrec -a -F 299 -o machine.pkd -- pkrec -F 299 -o command.pkd -- "$0" change_machine none
}

change_machine() {
    for program in on_new_cpu on_same_cpu; do
        cp /bin/three_parts /tmp/$program
        echo 1 >/sys/devices/system/cpu/cpu1/online
        sleep 0.6
        taskset 2 /tmp/$program 50
        echo 0 >/sys/devices/system/cpu/cpu1/online
    done
    insmod /brd.ko rd_nr=1 rd_size=65536
    dd if=/dev/zero of=/dev/ram0 oflag=direct bs=1M count=64
    for name in first second; do
        cp /bin/bpf_loop /tmp/bpf_$name
        /tmp/bpf_$name $name
    done
}

# For the guest alone, as it adds a user and changes a sysctl.
paranoid() {
    mkdir -p /etc
    echo 'user:x:1000:1000::/:/bin/sh' >/etc/passwd
    chmod 755 /
    work='pkrec -F 299 -- three_parts 50'
    cat /proc/sys/kernel/perf_event_paranoid >level
    su user -c "$work" >refused.pkd 2>refused.log || echo $? >refused.status
    $work >root.pkd
    sysctl -w kernel.perf_event_paranoid=2
    su user -c "$work" >remedied.pkd
}

method=$2
"$1"
