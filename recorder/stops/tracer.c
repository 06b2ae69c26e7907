#include "recorder/stops/tracer.h"

#include <assert.h>
#include <errno.h>
#include <setjmp.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "format/command/command.h"
#include "recorder/stops/privileges.h"
#include "recorder/stops/registers.h"

enum {
    FRESH_STATUS_NS = 30000,
    CHECK_NS = 100000, /* how soon a tracee that has gone to sleep is noticed */
    SLOWEST_CHECK_NS = 1000000,
    LONGEST_WAIT_NS = 100000000, /* for one that wants a CPU, or is busy in the kernel */
    /*
     * A signal that comes just as the tracer ends would break a fragile call for good. So a brief
     * one is seen through instead.
     */
    LONGEST_FRAGILE_NS = 50000000,
    LONGEST_EXEC_NS = 900000000,
    WOKEN_CHECK_US = 50,
    LONGEST_WOKEN_NS = 200000000,
    OPTIONS = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD,
};

#define ALARM_SIGNAL SIGRTMIN

/* ---- Reports of stops ---- */

/* Where the alarm leads out of a call that would only be restarted. */
static _Thread_local sigjmp_buf *volatile way_out;

static void interrupt_wait(int number)
{
    (void)number;
    if (way_out)
        siglongjmp(*way_out, 1);
}

int pk_tracer_init(struct pk_tracer *tracer)
{
    *tracer = (struct pk_tracer){0};
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, ALARM_SIGNAL);
    sigaction(ALARM_SIGNAL, &(struct sigaction){.sa_handler = interrupt_wait}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = ALARM_SIGNAL, ._sigev_un._tid = gettid()};
    return timer_create(CLOCK_MONOTONIC, &event, &tracer->alarm) < 0 ? errno : 0;
}

static void set_alarm(const struct pk_tracer *tracer, long interval_ns)
{
    struct timespec interval = {.tv_nsec = interval_ns};
    timer_settime(tracer->alarm, 0, &(struct itimerspec){interval, interval}, NULL);
}

/* Exits are left alone: a launched command's status is for its real parent, which is us. */
static bool peek(siginfo_t *report, int flags)
{
    report->si_pid = 0;
    return waitid(P_ALL, 0, report, WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD | flags) == 0 &&
           report->si_pid;
}

/* ---- Letting go ---- */

static bool is_running(const struct pk_sleeper *sleeper)
{
    struct pk_thread_status status;
    return pk_thread_status_read(sleeper->status_fd, &status) && status.state == 'R' &&
           status.tracer == gettid();
}

/* Whether an ignored signal has woken a thread of ours, which has yet to stop for it. */
static bool expects_report(const struct pk_tracee *tracee)
{
    struct pk_thread_status status;
    if (!pk_thread_status_read(tracee->thread.status_fd, &status) ||
        !pk_thread_has_ignored_signal(&status))
        return false;
    pk_vec_each(sibling, &tracee->siblings.list)
        if (is_running(sibling))
            return true;
    return is_running(&tracee->thread);
}

static void await_expected(const struct pk_tracee *tracee)
{
    uint64_t deadline_ns = pk_monotonic_ns() + LONGEST_WOKEN_NS;
    while (expects_report(tracee) && pk_monotonic_ns() < deadline_ns)
        usleep(WOKEN_CHECK_US);
}

/* Far quicker than /proc, so that next to no time passes between this and the detach. */
static bool process_has_signal(int32_t tid)
{
    struct __ptrace_peeksiginfo_args first = {.flags = PTRACE_PEEKSIGINFO_SHARED, .nr = 1};
    siginfo_t info;
    return ptrace(PTRACE_PEEKSIGINFO, tid, &first, &info) > 0;
}

static void detach_tracee(struct pk_tracer *tracer, int32_t tid, long number)
{
    /* Were it to take the signal first, a woken sibling would fail without stopping. */
    if (tracer->has_siblings && tracer->tracee && process_has_signal(tid))
        await_expected(tracer->tracee);
    if (ptrace(PTRACE_DETACH, tid, 0, number) == 0)
        tracer->tracee = NULL;
}

/* ---- Whatever else a thread may stop for ---- */

static enum pk_stop_refusal see_exec_through(int32_t pid)
{
    /* A thread that has taken its process's id obeys no request until this stop has been reaped. */
    siginfo_t report;
    waitid(P_PID, (id_t)pid, &report, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
    if (!pk_exec_lost_privileges(pid))
        return PK_STOP_NOT_REFUSED;
    /* The call's result has yet to be stored, over any register that is set now. */
    ptrace(PTRACE_SYSCALL, pid, 0, 0);
    while (!peek(&report, 0) && errno == EINTR)
        continue;
    return pk_exec_repeat(pid) ? PK_STOP_PRIVILEGED : PK_STOP_UNPRIVILEGED;
}

static const struct pk_sleeper *find_sleeper(const struct pk_tracee *tracee, int32_t tid)
{
    pk_vec_each(sibling, &tracee->siblings.list)
        if (sibling->tid == tid)
            return sibling;
    return &tracee->thread;
}

static bool is_from_timer(const struct pk_tracee *tracee, const siginfo_t *report)
{
    siginfo_t info;
    return report->si_pid == tracee->thread.tid && report->si_status == tracee->timer_signal &&
           ptrace(PTRACE_GETSIGINFO, report->si_pid, 0, &info) == 0 &&
           pk_tracee_timer_sent(tracee, &info);
}

/* Only a tracee is woken by a signal that it ignores, or told of a SIGCONT by a trap. */
static void let_go(struct pk_tracer *tracer, struct pk_tracee *tracee, const siginfo_t *report)
{
    int32_t tid = report->si_pid;
    int event = report->si_status >> 8, number = report->si_status & 0xff;
    const struct pk_sleeper *sleeper = find_sleeper(tracee, tid);
    bool is_tracee = tid == tracee->thread.tid || event == PTRACE_EVENT_EXEC;
    if (is_tracee)
        pk_tracee_close_timer(tracee);
    struct pk_thread_status status;
    if (event == PTRACE_EVENT_EXEC)
        tracer->refusal = see_exec_through(tid);
    else if (event ? number == SIGTRAP
                   : pk_thread_status_read(sleeper->status_fd, &status) &&
                         pk_thread_ignores(&status, number))
        pk_sleeper_restart(sleeper);
    long passed_on = event || is_from_timer(tracee, report) ? 0 : number;
    if (is_tracee)
        detach_tracee(tracer, tid, passed_on);
    else
        ptrace(event || !tracer->tracee ? PTRACE_DETACH : PTRACE_CONT, tid, 0, passed_on);
}

/* ---- Waiting ---- */

/* One that has slept at all is in a system call, which a signal might cut short. */
static bool is_worth_waiting_for(const struct pk_tracer *tracer, bool while_fragile)
{
    struct pk_sleeper *thread = &tracer->tracee->thread;
    struct pk_thread_status status;
    if (!pk_sleeper_observe(thread, &status))
        return false;
    if (status.state == 't')
        return true;
    if (while_fragile)
        return status.state == 'R' || pk_sleeper_is_fragile(thread);
    return status.state == 'R' && status.sleeps == tracer->sleeps;
}

/* True if it has stopped. False if it has been let go, sleeps, or takes too long. */
static bool await_timer(struct pk_tracer *tracer, siginfo_t *report, bool while_fragile)
{
    struct pk_tracee *tracee = tracer->tracee;
    uint64_t deadline_ns =
        pk_monotonic_ns() + (while_fragile ? LONGEST_FRAGILE_NS : LONGEST_WAIT_NS);
    bool fired = false, waits = true;
    /* Checking often would take the very CPU that it is waiting for. */
    for (long check_ns = while_fragile ? SLOWEST_CHECK_NS : CHECK_NS;
         waits && !fired && tracer->tracee; check_ns = PK_MIN(2 * check_ns, SLOWEST_CHECK_NS)) {
        set_alarm(tracer, check_ns);
        if (!peek(report, 0))
            waits = errno == EINTR && pk_monotonic_ns() < deadline_ns &&
                    is_worth_waiting_for(tracer, while_fragile);
        else if (!(fired = is_from_timer(tracee, report)))
            let_go(tracer, tracee, report);
    }
    set_alarm(tracer, 0);
    return fired;
}

/* ---- Stopping ---- */

/* Another of our threads may be stopping it, or may not have quite ended. */
static enum pk_stop_refusal judge_tracer(int32_t tid)
{
    PK_AUTO_CLOSE int fd = pk_thread_status_open(tid);
    struct pk_thread_status status;
    return pk_thread_status_read(fd, &status) && status.pid && status.pid != getpid()
               ? PK_STOP_DEBUGGED
               : PK_STOP_NOT_REFUSED;
}

static void seize_tracee(struct pk_tracer *tracer, struct pk_tracee *tracee)
{
    if (ptrace(PTRACE_SEIZE, tracee->thread.tid, 0, (long)OPTIONS) == 0)
        tracer->tracee = tracee;
    else
        tracer->seize_errnum = errno;
}

/*
 * An exec waits for us to let go of the threads that it kills, while a further seize waits for the
 * exec. The alarm gets us out of that.
 */
static void seize_with_siblings(struct pk_tracer *tracer, struct pk_tracee *tracee, bool all)
{
    sigjmp_buf escape;
    tracer->has_siblings = true;
    if (!sigsetjmp(escape, true)) {
        set_alarm(tracer, LONGEST_WAIT_NS);
        way_out = &escape;
        pk_vec_each(sibling, &tracee->siblings.list)
            if (all || !sibling->has_children)
                ptrace(PTRACE_SEIZE, sibling->tid, 0, (long)OPTIONS);
        seize_tracee(tracer, tracee);
    }
    way_out = NULL;
}

static bool is_ready(struct pk_tracer *tracer, struct pk_tracee *tracee,
                     struct pk_thread_status *status)
{
    if (!pk_thread_status_read(tracee->thread.status_fd, status))
        return false;
    if (status->tracer)
        tracer->refusal = judge_tracer(status->tracer);
    return !status->tracer && status->state == 'R' &&
           pk_tracee_prepare(tracee, status, &tracer->refusal);
}

static bool seize(struct pk_tracer *tracer, struct pk_tracee *tracee)
{
    struct pk_thread_status status;
    uint64_t read_ns = pk_monotonic_ns();
    if (!is_ready(tracer, tracee, &status))
        return false;
    /*
     * A signal for a process goes first to its main thread, or to a child's parent. Tracing a
     * sibling exposes that to its own, so it is done only where the tracee is as likely a target.
     */
    int32_t tid = tracee->thread.tid;
    bool has_children = status.thread_count > 1 && pk_thread_has_children(tid);
    bool exposes_siblings = has_children || (status.thread_count > 1 && tid == status.pid);
    if (exposes_siblings)
        pk_siblings_search(&tracee->siblings, tid);
    /* The thread may be running meanwhile, and come to block the signal that was chosen. */
    if (pk_monotonic_ns() - read_ns > FRESH_STATUS_NS && !is_ready(tracer, tracee, &status))
        return false;
    tracer->seize_errnum = 0;
    tracer->pid = status.pid;
    tracer->sleeps = status.sleeps;
    if (exposes_siblings && tracee->siblings.list.count)
        seize_with_siblings(tracer, tracee, has_children);
    else
        seize_tracee(tracer, tracee);
    tracer->refusal = pk_tracee_judge(tracee, tracer->seize_errnum);
    return tracer->tracee;
}

bool pk_tracer_stop(struct pk_tracer *tracer, struct pk_tracee *tracee, struct pk_stop *stop)
{
    assert(!pk_tracer_must_end(tracer));
    tracer->refusal = PK_STOP_NOT_REFUSED;
    if (!seize(tracer, tracee))
        return false;
    stop->asked_ns = pk_monotonic_ns();
    pk_tracee_arm(tracee);
    siginfo_t report;
    if (!await_timer(tracer, &report, false))
        return false;
    stop->time_ns = pk_monotonic_ns();
    /* After a system call, the signal has been kept waiting by a mask: that is no fair sample. */
    if (pk_registers_get(tracee->thread.tid, &stop->registers) &&
        !pk_registers_in_system_call(&stop->registers))
        return true;
    let_go(tracer, tracee, &report);
    return false;
}

void pk_tracer_resume(struct pk_tracer *tracer)
{
    detach_tracee(tracer, tracer->tracee->thread.tid, 0);
}

/*
 * An exec that began while the thread was traced goes without privileges even if we end. A second
 * seize fails, but first waits for any exec to have replaced the program, unless that waits for us.
 */
static void await_privileged_exec(struct pk_tracer *tracer)
{
    struct pk_thread_status status;
    if (geteuid() == 0 ||
        (pk_thread_status_read(tracer->tracee->thread.status_fd, &status) && status.state == 'Z'))
        return;
    sigjmp_buf escape;
    if (!sigsetjmp(escape, true)) {
        set_alarm(tracer, LONGEST_WAIT_NS);
        way_out = &escape;
        ptrace(PTRACE_SEIZE, tracer->tracee->thread.tid, 0, (long)OPTIONS);
    }
    way_out = NULL;
    if (!pk_exec_lost_privileges(tracer->pid))
        return;
    siginfo_t report;
    set_alarm(tracer, LONGEST_EXEC_NS);
    peek(&report, 0);
}

void pk_tracer_end(struct pk_tracer *tracer, struct pk_tracee *tracee)
{
    siginfo_t report;
    if (tracer->tracee && pk_sleeper_is_fragile(&tracee->thread) &&
        await_timer(tracer, &report, true))
        let_go(tracer, tracee, &report);
    if (tracer->tracee) {
        await_privileged_exec(tracer);
        pk_tracee_close_timer(tracee);
    }
    timer_delete(tracer->alarm);
    if (!pk_tracer_must_end(tracer))
        return;
    await_expected(tracee);
    while (peek(&report, WNOHANG))
        let_go(tracer, tracee, &report);
}
