#include "recorder/stops/ticks.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "format/command/thread.h"
#include "recorder/events/kernel.h"

struct tick_record {
    struct perf_event_header header;
    uint64_t id;
    int32_t pid, tid;
};

int pk_ticks_add_rings(struct pk_ticks *ticks, const pk_u32_vec *cpus)
{
    PK_LOCKED(&ticks->lock);
    pk_vec_each(cpu, cpus) {
        int errnum = pk_rings_add(&ticks->rings, *cpu, (size_t)getpagesize(), 1);
        if (errnum)
            return errnum;
    }
    return 0;
}

/* A clock hangs up once its thread and all that inherited it have gone. */
static void close_ended_clocks(struct pk_ticks *ticks)
{
    size_t kept = 0;
    pk_vec_each(clock, &ticks->clocks) {
        struct pollfd watched = {.fd = clock->fd};
        if (poll(&watched, 1, 0) <= 0) {
            ticks->clocks.items[kept++] = *clock;
            continue;
        }
        pk_map_remove(&ticks->source_of_id, clock->id);
        close(clock->fd);
    }
    ticks->clocks.count = kept;
    ticks->sweep_at = 2 * kept;
}

static struct perf_event_attr clock_attr(const struct pk_ticks *ticks)
{
    struct perf_event_attr attr = pk_dummy_attr();
    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    attr.sample_period = ticks->period_ns;
    attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID;
    attr.inherit = ticks->inherit;
    attr.remove_on_exec = ticks->end_at_exec;
    attr.disabled = 0;
    return attr;
}

int pk_ticks_add(struct pk_ticks *ticks, int32_t tid)
{
    PK_LOCKED(&ticks->lock);
    if (ticks->clocks.count > ticks->sweep_at)
        close_ended_clocks(ticks);
    struct perf_event_attr attr = clock_attr(ticks);
    uint64_t source = ++ticks->source_count;
    pk_vec_each(ring, &ticks->rings) {
        struct pk_tick_clock clock = {
            .fd = pk_event_open(&attr, (struct pk_scope){.pid = tid, .cpu = (int)ring->cpu}, -1)};
        if (clock.fd < 0)
            return errno;
        if (ioctl(clock.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 ||
            ioctl(clock.fd, PERF_EVENT_IOC_ID, &clock.id) < 0) {
            int errnum = errno;
            close(clock.fd);
            return errnum;
        }
        pk_vec_push(&ticks->clocks, clock);
        pk_map_put(&ticks->source_of_id, clock.id, source);
    }
    return 0;
}

void pk_ticks_deinit(struct pk_ticks *ticks)
{
    pk_vec_each(clock, &ticks->clocks)
        close(clock->fd);
    pk_vec_free(&ticks->clocks);
    pk_map_deinit(&ticks->source_of_id);
    pk_rings_deinit(&ticks->rings);
}

bool pk_tick_read(struct pk_ticks *ticks, const struct perf_event_header *record,
                  struct pk_tick *tick)
{
    if (record->type != PERF_RECORD_SAMPLE)
        return false;
    const struct tick_record *fields = (const void *)record;
    PK_LOCKED(&ticks->lock);
    *tick =
        (struct pk_tick){fields->pid, fields->tid, pk_map_get(&ticks->source_of_id, fields->id)};
    return true;
}
