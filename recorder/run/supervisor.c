#include "recorder/run/supervisor.h"

#include <errno.h>
#include <poll.h>

enum {
    NS_PER_SECOND = 1000000000,
    TARGET_CHECK_NS = 20000000, /* no descriptor tells of a thread's end on every kernel */
};

enum watched {
    WATCH_SIGNALS,
    WATCH_CONTROL,
    WATCH_OUTPUT,
    WATCH_FAILURE,
    WATCH_METER,
    WATCH_COUNT,
};

struct supervisor {
    struct pk_recording *recording;
    struct pk_window *window;
};

static struct pk_error *obey(void *context, enum pk_control_command command)
{
    const struct supervisor *supervisor = context;
    if (command == PK_CONTROL_PING)
        return NULL;
    supervisor->recording->stopped |= command == PK_CONTROL_STOP;
    return pk_window_set(supervisor->window, command == PK_CONTROL_ENABLE);
}

static bool run_is_over(struct pk_recording *recording, const struct pk_window *window)
{
    recording->stopped |= pk_target_has_ended(&recording->target);
    return pk_workload_poll(&recording->workload) || recording->stopped ||
           recording->signals.interrupted_ns || pk_monotonic_ns() >= window->run_ends_at_ns;
}

static void wait_for_news(const struct supervisor *supervisor, struct pollfd *watched)
{
    uint64_t now_ns = pk_monotonic_ns();
    uint64_t due_ns =
        PK_MIN(pk_window_due_ns(supervisor->window), supervisor->window->counters->hotplug.due_ns);
    if (pk_target_is_attached(&supervisor->recording->target))
        due_ns = PK_MIN(due_ns, now_ns + TARGET_CHECK_NS);
    uint64_t wait_ns = due_ns > now_ns ? due_ns - now_ns : 0;
    struct timespec wait = {(time_t)(wait_ns / NS_PER_SECOND), (long)(wait_ns % NS_PER_SECOND)};
    ppoll(watched, WATCH_COUNT, &wait, NULL);
}

struct pk_error *pk_supervise(struct pk_recording *recording, struct pk_window *window,
                              int failure_fd)
{
    struct supervisor supervisor = {recording, window};
    while (!run_is_over(recording, window)) {
        PK_TRY(pk_window_tick(window));
        pk_window_follow_cpus(window);
        struct pollfd watched[WATCH_COUNT] = {
            [WATCH_SIGNALS] = {.fd = recording->signals.fd, .events = POLLIN},
            [WATCH_CONTROL] = {.fd = recording->control.command_fd, .events = POLLIN},
            [WATCH_OUTPUT] = {.fd = recording->options->output.destination.fd},
            [WATCH_FAILURE] = {.fd = failure_fd, .events = POLLIN},
            [WATCH_METER] = {.fd = pk_meter_fd(window->meter), .events = POLLIN},
        };
        wait_for_news(&supervisor, watched);
        pk_signals_take(&recording->signals, recording->workload.pid);
        if (watched[WATCH_OUTPUT].revents)
            return pk_fail_errno(EPIPE, "cannot write the recording");
        if (watched[WATCH_FAILURE].revents)
            break;
        if (watched[WATCH_CONTROL].revents)
            PK_TRY(pk_control_serve(&recording->control, obey, &supervisor));
    }
    return NULL;
}

void pk_supervise_until_readable(struct pk_recording *recording, int fd)
{
    struct pollfd watched[] = {{.fd = fd, .events = POLLIN},
                               {.fd = recording->signals.fd, .events = POLLIN}};
    while (!watched[0].revents) {
        poll(watched, PK_COUNT(watched), -1);
        pk_signals_take(&recording->signals, recording->workload.pid);
    }
}
