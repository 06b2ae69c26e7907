#include "recorder/run/window.h"

#include <errno.h>

#include "format/command/command.h"
#include "format/command/thread.h"
#include "recorder/rings/overflow.h"

/*
 * A task that is being forked while an event is turned on gets a copy that is off, and so would all
 * its descendants. Turning the event on again mends that, unless it too meets such a fork. So it is
 * repeated, at intervals that double. The same repeats find threads that an attach has missed.
 */
enum {
    SHORTEST_REPEAT_NS = 1000000,
    LONGEST_REPEAT_NS = 1000000000,
};

static void repeat_after(struct pk_window *window, uint64_t wait_ns)
{
    window->repeat_wait_ns = wait_ns;
    bool is_done = wait_ns > LONGEST_REPEAT_NS && !window->counters->parents.count;
    window->repeat_at_ns = is_done ? PK_NEVER : pk_monotonic_ns() + wait_ns;
}

/* Those with ids above `known_id` are new. */
static void turn_on_after(const struct pk_window *window, uint64_t known_id)
{
    struct pk_counters *counters = window->counters;
    pk_vec_each(added, &counters->open)
        if (added->id > known_id)
            pk_queue_add_event(window->queue, (struct pk_late_event){added->id, added->request});
    pk_counters_turn(counters, PK_DUTY_TRACKING, true);
    pk_counters_turn(counters, PK_DUTY_BLOCKING, true);
    pk_counters_turn(counters, PK_DUTY_SAMPLING, window->is_open);
}

static void turn_on(const struct pk_window *window)
{
    uint64_t known_id = window->counters->last_id;
    pk_counters_catch_up(window->counters);
    turn_on_after(window, known_id);
}

/* Whether events other than the spare clock were missing on the CPU since it came on line. */
static bool has_gap(const struct pk_counters *counters, uint64_t known_id)
{
    pk_vec_each(added, &counters->open)
        if (added->id > known_id &&
            counters->plan->requests.items[added->request].duty != PK_DUTY_FREE_CLOCK)
            return true;
    return false;
}

static void follow_cpu(struct pk_window *window, uint32_t cpu)
{
    struct pk_counters *counters = window->counters;
    uint64_t known_id = counters->last_id;
    /* All are listed before any gets an event, so that none has inherited one as well. */
    PK_CLEANUP(pk_vec_free) pk_u32_vec tids = {0};
    pk_meter_list_threads(window->meter, &tids);
    struct pk_error *error = pk_counters_follow_cpu(counters, cpu, &tids);
    turn_on_after(window, known_id);
    if (error && error->errnum == ENODEV)
        pk_hotplug_retry(&window->counters->hotplug, cpu);
    else if (error)
        pk_note("warning: CPU %u has come on line, but is not recorded: %s", cpu, error->message);
    pk_error_free(error);
    if (!has_gap(counters, known_id))
        return;
    PK_LOCKED(&counters->dedup.lock); /* so between two rounds of the drain */
    pk_report_gap(pk_counters_ring(counters, PK_RING_TRACKING, cpu), window->queue);
    pk_early_forget_all(window->early);
}

void pk_window_follow_cpus(struct pk_window *window)
{
    PK_CLEANUP(pk_vec_free) pk_u32_vec arrived = {0};
    pk_hotplug_check(&window->counters->hotplug, &arrived);
    pk_vec_each(cpu, &arrived)
        follow_cpu(window, *cpu);
}

static struct pk_error *trace(const struct pk_window *window, bool on)
{
    return window->tracing ? pk_tracing_enable(window->tracing, on) : NULL;
}

static struct pk_error *open_window(struct pk_window *window, bool with_counters)
{
    pk_meter_set_window(window->meter, true);
    pk_interpreters_turn(window->interpreters, true);
    pk_bursts_turn(window->bursts, true);
    window->opened_ns = pk_queue_change_window(window->queue, true);
    if (!window->has_opened && window->schedule.duration_ns)
        window->run_ends_at_ns = window->opened_ns + window->schedule.duration_ns;
    window->is_open = window->has_opened = true;
    window->opens_at_ns = PK_NEVER;
    if (with_counters) {
        turn_on(window);
        repeat_after(window, SHORTEST_REPEAT_NS);
    }
    return trace(window, true);
}

static struct pk_error *close_window(struct pk_window *window)
{
    pk_counters_turn(window->counters, PK_DUTY_SAMPLING, false);
    pk_interpreters_turn(window->interpreters, false);
    pk_bursts_turn(window->bursts, false);
    window->earlier_ns = pk_window_open_ns(window, pk_queue_change_window(window->queue, false));
    window->is_open = false;
    pk_meter_set_window(window->meter, false);
    return trace(window, false);
}

struct pk_error *pk_window_begin(struct pk_window *window, bool on_exec)
{
    window->opens_at_ns = window->repeat_at_ns = window->run_ends_at_ns = PK_NEVER;
    if (!on_exec) {
        pk_counters_turn(window->counters, PK_DUTY_BLOCKING, true);
        repeat_after(window, SHORTEST_REPEAT_NS);
    }
    return window->schedule.delay_ns ? NULL : open_window(window, !on_exec);
}

void pk_window_count_down(struct pk_window *window)
{
    if (!window->has_opened && window->schedule.delay_ns != PK_NEVER)
        window->opens_at_ns = pk_monotonic_ns() + window->schedule.delay_ns;
}

struct pk_error *pk_window_set(struct pk_window *window, bool open)
{
    if (open == window->is_open)
        return NULL;
    return open ? open_window(window, true) : close_window(window);
}

struct pk_error *pk_window_tick(struct pk_window *window)
{
    uint64_t known_id = window->counters->last_id;
    pk_meter_tick(window->meter);
    if (window->counters->last_id > known_id)
        turn_on_after(window, known_id);
    uint64_t now_ns = pk_monotonic_ns();
    if (now_ns >= window->repeat_at_ns) {
        turn_on(window);
        repeat_after(window, 2 * window->repeat_wait_ns);
    }
    return now_ns >= window->opens_at_ns ? open_window(window, true) : NULL;
}

uint64_t pk_window_due_ns(const struct pk_window *window)
{
    uint64_t due_ns = PK_MIN(window->opens_at_ns, window->run_ends_at_ns);
    return PK_MIN(due_ns, PK_MIN(window->repeat_at_ns, pk_meter_due_ns(window->meter)));
}

uint64_t pk_window_open_ns(const struct pk_window *window, uint64_t now_ns)
{
    return window->earlier_ns + (window->is_open ? now_ns - window->opened_ns : 0);
}
