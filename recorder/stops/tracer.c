#include "recorder/stops/tracer.h"

#include <assert.h>
#include <errno.h>
#include <setjmp.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "format/command/command.h"
#include "recorder/stops/exposure.h"
#include "recorder/stops/privileges.h"
#include "recorder/stops/registers.h"

enum {
    CHECK_NS = 100000, /* how soon a tracee that has gone to sleep is noticed */
    SLOWEST_CHECK_NS = 1000000,
    LONGEST_WAIT_NS = 100000000, /* for one that wants a CPU, or is busy in the kernel */
    LONGEST_EXEC_NS = 900000000,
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

static void detach(struct pk_tracer *tracer, int32_t tid, long number)
{
    if (ptrace(PTRACE_DETACH, tid, 0, number) == 0)
        tracer->tracee = NULL;
}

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

static bool is_from_timer(const struct pk_tracee *tracee, const siginfo_t *report)
{
    siginfo_t info;
    return report->si_pid == tracee->tid && report->si_status == tracee->timer_signal &&
           ptrace(PTRACE_GETSIGINFO, report->si_pid, 0, &info) == 0 &&
           pk_tracee_timer_sent(tracee, &info);
}

/* After a waking that only a tracee has. A write raises SIGPIPE or SIGXFSZ by itself. */
static void mend_call(struct pk_tracer *tracer, int number)
{
    enum pk_call_fate fate = pk_registers_restart(tracer->tracee->tid);
    if (fate == PK_CALL_UNHARMED || number == SIGPIPE || number == SIGXFSZ)
        return;
    pk_tracee_spare_for_good(tracer->tracee);
    if (fate == PK_CALL_CUT_SHORT)
        tracer->refusal = PK_STOP_CUT_WRITE;
}

/* Only a tracee is woken by a signal that it ignores, or told of a SIGCONT by a trap. */
static void let_go(struct pk_tracer *tracer, const siginfo_t *report)
{
    struct pk_tracee *tracee = tracer->tracee;
    int event = report->si_status >> 8, number = report->si_status & 0xff;
    struct pk_thread_status status;
    pk_tracee_close_timer(tracee);
    if (event == PTRACE_EVENT_EXEC)
        tracer->refusal = see_exec_through(report->si_pid);
    else if (event ? number == SIGTRAP
                   : pk_thread_status_read(tracee->status_fd, &status) &&
                         pk_thread_ignores(&status, number))
        mend_call(tracer, number);
    detach(tracer, report->si_pid, event || is_from_timer(tracee, report) ? 0 : number);
}

/* ---- Waiting ---- */

/* One that has slept at all is in a system call, which a signal might cut short. */
static bool is_worth_waiting_for(const struct pk_tracer *tracer)
{
    struct pk_thread_status status;
    return pk_thread_status_read(tracer->tracee->status_fd, &status) &&
           (status.state == 't' || (status.state == 'R' && status.sleeps == tracer->sleeps));
}

/* True if it has stopped. False if it has been let go, sleeps, or takes too long. */
static bool await_timer(struct pk_tracer *tracer, siginfo_t *report)
{
    uint64_t deadline_ns = pk_monotonic_ns() + LONGEST_WAIT_NS;
    bool fired = false, waits = true;
    /* Checking often would take the very CPU that it is waiting for. */
    for (long check_ns = CHECK_NS; waits && !fired && tracer->tracee;
         check_ns = PK_MIN(2 * check_ns, SLOWEST_CHECK_NS)) {
        set_alarm(tracer, check_ns);
        if (!peek(report, 0))
            waits =
                errno == EINTR && pk_monotonic_ns() < deadline_ns && is_worth_waiting_for(tracer);
        else if (!(fired = is_from_timer(tracer->tracee, report)))
            let_go(tracer, report);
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

static bool is_free(struct pk_tracer *tracer, const struct pk_tracee *tracee,
                    struct pk_thread_status *status)
{
    if (!pk_thread_status_read(tracee->status_fd, status))
        return false;
    if (status->tracer)
        tracer->refusal = judge_tracer(status->tracer);
    return !status->tracer;
}

static bool seize(struct pk_tracer *tracer, struct pk_tracee *tracee)
{
    struct pk_thread_status status;
    if (!is_free(tracer, tracee, &status))
        return false;
    if (pk_thread_is_exposed(tracee->tid, &status)) {
        pk_tracee_put_off(tracee);
        return false;
    }
    /* The thread may have run meanwhile, and the signal must be one that it does not block now. */
    if (!is_free(tracer, tracee, &status) || status.state != 'R' ||
        !pk_tracee_prepare(tracee, &status, &tracer->refusal))
        return false;
    tracer->pid = status.pid;
    tracer->sleeps = status.sleeps;
    if (ptrace(PTRACE_SEIZE, tracee->tid, 0, (long)OPTIONS) == 0)
        tracer->tracee = tracee;
    tracer->refusal = pk_tracee_judge(tracee, tracer->tracee ? 0 : errno);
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
    if (!await_timer(tracer, &report))
        return false;
    stop->time_ns = pk_monotonic_ns();
    /* After a system call, the signal has been kept waiting by a mask: that is no fair sample. */
    if (pk_registers_get(tracee->tid, &stop->registers) &&
        !pk_registers_in_system_call(&stop->registers))
        return true;
    let_go(tracer, &report);
    return false;
}

void pk_tracer_resume(struct pk_tracer *tracer)
{
    detach(tracer, tracer->tracee->tid, 0);
}

/*
 * An exec that began while the thread was traced goes without privileges even if we end. A second
 * seize fails, but first waits for any exec to have replaced the program, unless that waits for us.
 */
static void await_privileged_exec(struct pk_tracer *tracer)
{
    struct pk_thread_status status;
    if (geteuid() == 0 ||
        (pk_thread_status_read(tracer->tracee->status_fd, &status) && status.state == 'Z'))
        return;
    sigjmp_buf escape;
    if (!sigsetjmp(escape, true)) {
        set_alarm(tracer, LONGEST_WAIT_NS);
        way_out = &escape;
        ptrace(PTRACE_SEIZE, tracer->tracee->tid, 0, (long)OPTIONS);
    }
    way_out = NULL;
    if (!pk_exec_lost_privileges(tracer->pid))
        return;
    siginfo_t report;
    set_alarm(tracer, LONGEST_EXEC_NS);
    peek(&report, 0);
}

void pk_tracer_end(struct pk_tracer *tracer)
{
    if (tracer->tracee) {
        if (pk_thread_is_in_fragile_call(tracer->tracee->tid))
            pk_tracee_shun(tracer->tracee);
        await_privileged_exec(tracer);
        pk_tracee_close_timer(tracer->tracee);
    }
    timer_delete(tracer->alarm);
    siginfo_t report;
    if (tracer->tracee && peek(&report, WNOHANG))
        let_go(tracer, &report);
}
