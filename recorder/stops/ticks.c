#include "recorder/stops/ticks.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "format/command/thread.h"
#include "recorder/events/kernel.h"
#include "recorder/stops/registers.h"

struct tick_record {
    struct perf_event_header header;
    uint64_t id;
    int32_t pid, tid;
    uint64_t time_ns;
    uint64_t abi, registers[PK_SAMPLED_REGISTER_COUNT];
    uint64_t stack_room;
    char stack[PK_TICK_STACK_BYTES];
    uint64_t stack_size;
};

struct switch_record {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t time_ns, id;
};

int pk_ticks_add_rings(struct pk_ticks *ticks, const pk_u32_vec *cpus)
{
    PK_LOCKED(&ticks->lock);
    pk_vec_each(cpu, cpus) {
        int errnum =
            pk_rings_add(&ticks->rings, *cpu, 4 * (size_t)getpagesize(), (uint32_t)getpagesize());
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
    attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = PK_SAMPLED_REGISTERS;
    attr.sample_stack_user = PK_TICK_STACK_BYTES;
    attr.wakeup_events = 1;
    attr.context_switch = attr.sample_id_all = 1;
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

bool pk_tick_read(struct pk_ticks *ticks, const struct pk_ring *ring,
                  const struct perf_event_header *record, struct pk_tick *tick)
{
    const struct tick_record *fields = (const void *)record;
    if (record->type != PERF_RECORD_SAMPLE || record->size != sizeof *fields)
        return false;
    PK_LOCKED(&ticks->lock);
    *tick = (struct pk_tick){.pid = fields->pid,
                             .tid = fields->tid,
                             .cpu = ring->cpu,
                             .source = pk_map_get(&ticks->source_of_id, fields->id),
                             .time_ns = fields->time_ns,
                             .registers = pk_registers_from_perf(fields->registers),
                             .stack_size = fields->stack_size};
    memcpy(tick->stack, fields->stack, sizeof tick->stack);
    return true;
}

int32_t pk_switching_thread(const struct perf_event_header *record)
{
    return record->type == PERF_RECORD_SWITCH ? ((const struct switch_record *)record)->tid : 0;
}

void pk_tick_follow(struct pk_tick *tick, const struct perf_event_header *record)
{
    uint64_t time_ns = ((const struct switch_record *)record)->time_ns;
    if (time_ns < tick->time_ns)
        return;
    if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT))
        tick->has_resumed = true;
    else if (!tick->preempted_ns)
        tick->preempted_ns = time_ns;
}
