#include "recorder/stops/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>

#include "recorder/events/kernel.h"

enum {
    TIMER_NS = 15000, /* it repeats while the thread is in the kernel, which less would starve */
    AVOIDED_ATTEMPTS = 16,
    FAILURES_TO_REFUSE = 3,
    SPARED_STOPS = 16,
};

bool pk_tracee_init(struct pk_tracee *tracee, int32_t tid)
{
    *tracee =
        (struct pk_tracee){.tid = tid, .status_fd = pk_thread_status_open(tid), .timer_fd = -1};
    return tracee->status_fd >= 0;
}

void pk_tracee_deinit(struct pk_tracee *tracee)
{
    pk_close_at(&tracee->timer_fd);
    pk_close_at(&tracee->status_fd);
}

bool pk_tracee_exists(const struct pk_tracee *tracee)
{
    struct pk_thread_status status;
    return pk_thread_status_read(tracee->status_fd, &status);
}

/* It may have exited meanwhile, been replaced by an exec, or got a tracer. */
enum pk_stop_refusal pk_tracee_judge(struct pk_tracee *tracee, int errnum)
{
    struct pk_thread_status status;
    bool is_lasting = errnum && errnum != ESRCH &&
                      pk_thread_status_read(tracee->status_fd, &status) && !status.tracer &&
                      !strchr("ZX", status.state);
    tracee->failures = is_lasting ? tracee->failures + 1 : 0;
    if (tracee->failures < FAILURES_TO_REFUSE)
        return PK_STOP_NOT_REFUSED;
    return errnum == EPERM || errnum == EACCES ? PK_STOP_FORBIDDEN : PK_STOP_NO_TIMER;
}

void pk_tracee_close_timer(struct pk_tracee *tracee)
{
    pk_close_at(&tracee->timer_fd);
    tracee->timer_fd = -1;
}

/* Returns 0 or an errno. */
static int open_timer(struct pk_tracee *tracee, int number)
{
    pk_tracee_close_timer(tracee);
    struct perf_event_attr attr = pk_dummy_attr();
    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    attr.sample_period = TIMER_NS;
    int fd = pk_event_open(&attr, (struct pk_scope){.pid = tracee->tid, .cpu = -1}, -1);
    tracee->timer_fd = fd;
    tracee->timer_signal = number;
    if (fd >= 0 && fcntl(fd, F_SETSIG, number) == 0 &&
        fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tracee->tid}) == 0 &&
        fcntl(fd, F_SETFL, O_ASYNC) == 0)
        return 0;
    int errnum = errno;
    pk_tracee_close_timer(tracee);
    return errnum;
}

/* A thread that blocks signals now and then might do so just before the timer fires. */
static int choose_signal(struct pk_tracee *tracee, const struct pk_thread_status *status)
{
    if (pk_program_blocks_signals(status)) {
        tracee->avoided = status->blocked;
        tracee->avoided_for = AVOIDED_ATTEMPTS;
    } else if (tracee->avoided_for && !--tracee->avoided_for) {
        tracee->avoided = 0;
    }
    return pk_harmless_signal(status, tracee->avoided);
}

bool pk_tracee_prepare(struct pk_tracee *tracee, const struct pk_thread_status *status,
                       enum pk_stop_refusal *refusal)
{
    int number = choose_signal(tracee, status);
    if (!number)
        pk_tracee_spare(tracee);
    if (!number || (tracee->timer_fd >= 0 && tracee->timer_signal == number))
        return number;
    int errnum = open_timer(tracee, number);
    if (errnum)
        *refusal = pk_tracee_judge(tracee, errnum);
    return !errnum;
}

void pk_tracee_spare(struct pk_tracee *tracee)
{
    tracee->spared_for = SPARED_STOPS;
}

void pk_tracee_put_off(struct pk_tracee *tracee)
{
    tracee->spared_for = tracee->last_wait = PK_MIN(2 * tracee->last_wait ?: 1, SPARED_STOPS);
}

void pk_tracee_shun(struct pk_tracee *tracee)
{
    static const unsigned stops[] = {SPARED_STOPS, 1024, UINT_MAX};
    tracee->spared_for = stops[tracee->near_misses];
    tracee->near_misses += tracee->near_misses < PK_COUNT(stops) - 1;
}

void pk_tracee_spare_for_good(struct pk_tracee *tracee)
{
    tracee->spared_for = UINT_MAX;
}

void pk_tracee_arm(const struct pk_tracee *tracee)
{
    ioctl(tracee->timer_fd, PERF_EVENT_IOC_REFRESH, 1);
}

/* No descriptor of the program's own has reason to send this signal with these codes. */
bool pk_tracee_timer_sent(const struct pk_tracee *tracee, const siginfo_t *info)
{
    return info->si_signo == tracee->timer_signal &&
           (info->si_code == POLL_HUP || info->si_code == SI_SIGIO);
}
