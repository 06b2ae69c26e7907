#include "recorder/stops/tracer.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "format/command/command.h"
#include "recorder/events/kernel.h"
#include "recorder/stops/privileges.h"
#include "recorder/stops/registers.h"
#include "recorder/stops/thread_status.h"

enum {
    /* The timer repeats while the thread is in the kernel, which a shorter one would starve. */
    TIMER_NS = 20000,
    CHECK_NS = 250000,          /* how soon a tracee that has gone to sleep is let go */
    LONGEST_WAIT_NS = 20000000, /* for one that wants a CPU, or is busy in the kernel */
    AVOIDED_ATTEMPTS = 64,
    MISSES_TO_REFUSE = AVOIDED_ATTEMPTS + 16,
};

#define ALARM_SIGNAL SIGRTMIN

/* ---- The tracee and its timer ---- */

bool pk_tracee_init(struct pk_tracee *tracee, int32_t tid)
{
    *tracee =
        (struct pk_tracee){.tid = tid, .status_fd = pk_thread_status_open(tid), .timer_fd = -1};
    return tracee->status_fd >= 0;
}

static void close_timer(struct pk_tracee *tracee)
{
    pk_close_at(&tracee->timer_fd);
    tracee->timer_fd = -1;
}

void pk_tracee_deinit(struct pk_tracee *tracee)
{
    close_timer(tracee);
    pk_close_at(&tracee->status_fd);
}

bool pk_tracee_exists(const struct pk_tracee *tracee)
{
    struct pk_thread_status status;
    return pk_thread_status_read(tracee->status_fd, &status);
}

/* Leaves it off. */
static bool prepare_timer(struct pk_tracee *tracee, int number)
{
    if (tracee->timer_fd >= 0 && tracee->timer_signal == number)
        return true;
    close_timer(tracee);
    struct perf_event_attr attr = pk_dummy_attr();
    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    attr.sample_period = TIMER_NS;
    int fd = pk_event_open(&attr, (struct pk_scope){.pid = tracee->tid, .cpu = -1}, -1);
    tracee->timer_fd = fd;
    tracee->timer_signal = number;
    if (fd >= 0 && fcntl(fd, F_SETSIG, number) == 0 &&
        fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tracee->tid}) == 0 &&
        fcntl(fd, F_SETFL, O_ASYNC) == 0)
        return true;
    int errnum = errno;
    close_timer(tracee);
    errno = errnum;
    return false;
}

/* A thread that blocks a signal now and then might do so just before the timer fires. */
static int choose_signal(struct pk_tracee *tracee, const struct pk_thread_status *status)
{
    if (status->blocked >> (SIGURG - 1) & 1) {
        tracee->avoided = status->blocked;
        tracee->avoided_for = AVOIDED_ATTEMPTS;
    } else if (tracee->avoided_for && !--tracee->avoided_for) {
        tracee->avoided = 0;
    }
    int number = pk_harmless_signal(status, tracee->avoided);
    tracee->misses = number ? 0 : tracee->misses + 1;
    return number;
}

/* ---- Waiting ---- */

static void interrupt_wait(int number)
{
    (void)number;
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

void pk_tracer_deinit(struct pk_tracer *tracer)
{
    timer_delete(tracer->alarm);
}

static void set_alarm(const struct pk_tracer *tracer, long interval_ns)
{
    struct timespec interval = {.tv_nsec = interval_ns};
    timer_settime(tracer->alarm, 0, &(struct itimerspec){interval, interval}, NULL);
}

/* Reaping an exit would take the status from a launched command's real parent, which is us. */
static bool peek(siginfo_t *report, int flags)
{
    report->si_pid = 0;
    return waitid(P_ALL, 0, report, WEXITED | WNOWAIT | __WALL | __WNOTHREAD | flags) == 0 &&
           report->si_pid;
}

static bool await_report(const struct pk_tracer *tracer, const struct pk_tracee *tracee,
                         siginfo_t *report)
{
    uint64_t deadline_ns = pk_monotonic_ns() + LONGEST_WAIT_NS;
    bool reported;
    struct pk_thread_status status;
    set_alarm(tracer, CHECK_NS);
    do
        reported = peek(report, 0);
    while (!reported && errno == EINTR && pk_monotonic_ns() < deadline_ns &&
           pk_thread_status_read(tracee->status_fd, &status) && strchr("RD", status.state));
    set_alarm(tracer, 0);
    return reported;
}

/* ---- Whatever else it may stop for ---- */

static void detach(struct pk_tracer *tracer, int32_t tid, int number)
{
    tracer->must_end |= ptrace(PTRACE_DETACH, tid, 0, (long)number) < 0;
}

static enum pk_stop_refusal see_exec_through(int32_t pid)
{
    if (!pk_exec_lost_privileges(pid))
        return PK_STOP_NOT_REFUSED;
    /* The call's result has yet to be stored, over any register that is set now. */
    siginfo_t report;
    bool at_exit = ptrace(PTRACE_SYSCALL, pid, 0, 0) == 0 && peek(&report, 0);
    return at_exit && pk_exec_repeat(pid) ? PK_STOP_PRIVILEGED : PK_STOP_UNPRIVILEGED;
}

/* Only a tracee is woken by a signal that it ignores, or told of a SIGCONT by a trap. */
static enum pk_stop_refusal let_go(struct pk_tracer *tracer, const struct pk_tracee *tracee,
                                   const siginfo_t *report, bool is_ours)
{
    int32_t tid = report->si_pid;
    int event = report->si_status >> 8, number = report->si_status & 0xff;
    struct pk_thread_status status;
    enum pk_stop_refusal refusal = PK_STOP_NOT_REFUSED;
    if (event == PTRACE_EVENT_EXEC)
        refusal = see_exec_through(tid);
    else if (event ? number == SIGTRAP
                   : pk_thread_status_read(tracee->status_fd, &status) &&
                         pk_thread_ignores(&status, number))
        pk_registers_undo_interruption(tid);
    detach(tracer, tid, event || is_ours ? 0 : number);
    return refusal;
}

static bool is_from_timer(const struct pk_tracee *tracee, const siginfo_t *report)
{
    siginfo_t info;
    return report->si_status == tracee->timer_signal &&
           ptrace(PTRACE_GETSIGINFO, report->si_pid, 0, &info) == 0 &&
           (info.si_code == POLL_HUP || info.si_code == SI_SIGIO) && info.si_fd == tracee->timer_fd;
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

static bool seize(struct pk_tracee *tracee, enum pk_stop_refusal *refusal)
{
    struct pk_thread_status status;
    if (!pk_thread_status_read(tracee->status_fd, &status))
        return false;
    if (status.tracer)
        *refusal = judge_tracer(status.tracer);
    if (status.tracer || status.state != 'R')
        return false;
    int number = choose_signal(tracee, &status);
    if (!number) {
        if (tracee->misses >= MISSES_TO_REFUSE)
            *refusal = PK_STOP_NO_SIGNAL;
        return false;
    }
    long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
    if (prepare_timer(tracee, number) && ptrace(PTRACE_SEIZE, tracee->tid, 0, options) == 0)
        return true;
    int errnum = errno;
    /* It may have exited meanwhile, or got a tracer. */
    if (errnum != ESRCH && pk_thread_status_read(tracee->status_fd, &status) && !status.tracer &&
        !strchr("ZX", status.state))
        *refusal = errnum == EPERM || errnum == EACCES ? PK_STOP_FORBIDDEN : PK_STOP_NO_TIMER;
    return false;
}

bool pk_tracer_stop(struct pk_tracer *tracer, struct pk_tracee *tracee, struct pk_stop *stop,
                    enum pk_stop_refusal *refusal)
{
    assert(!tracer->must_end);
    *refusal = PK_STOP_NOT_REFUSED;
    if (!seize(tracee, refusal))
        return false;
    siginfo_t report;
    ioctl(tracee->timer_fd, PERF_EVENT_IOC_REFRESH, 1);
    if (!await_report(tracer, tracee, &report))
        ioctl(tracee->timer_fd, PERF_EVENT_IOC_DISABLE, 0);
    bool stopped = (report.si_pid || peek(&report, WNOHANG)) && report.si_code == CLD_TRAPPED;
    bool is_ours = stopped && is_from_timer(tracee, &report);
    stop->time_ns = pk_monotonic_ns();
    /* After a system call, the signal has been kept waiting by a mask: that is no fair sample. */
    if (is_ours && pk_registers_get(tracee->tid, &stop->registers) &&
        !pk_registers_in_system_call(&stop->registers))
        return true;
    /* A timer that has not fired would fire twice the next time. */
    close_timer(tracee);
    if (stopped)
        *refusal = let_go(tracer, tracee, &report, is_ours);
    else
        tracer->must_end = true;
    return false;
}

void pk_tracer_resume(struct pk_tracer *tracer, const struct pk_tracee *tracee)
{
    detach(tracer, tracee->tid, 0);
}
