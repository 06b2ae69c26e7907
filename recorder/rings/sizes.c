#include "recorder/rings/sizes.h"

#include <ctype.h>
#include <errno.h>

#include "format/support/scanner.h"
#include "recorder/events/kernel.h"

enum {
    SPAN_MS = 64, /* how long the drain may be kept from a busy CPU's ring */
    SMALLEST_RING = 64 << 10,
    SMALLEST_WANTED = 1 << 20,
    LARGEST_WANTED = 16 << 20,
    WANTED_ON_ALL_CPUS = 256 << 20,
    STACK_RING_FACTOR = 4, /* a copy takes its whole length in a ring, however short the stack */
    STACK_RINGS_ON_ALL_CPUS = 512 << 20,
    SMALLEST_QUEUE = 32 << 20,
    LARGEST_QUEUE = 256 << 20,
    QUEUE_SPAN_MS = 250, /* how long the decoder may be kept from its work, as by a new program */
    LARGEST_RING = 1 << 30,
    /* With it, two CPUs' default rings fit the usual limit of 8 MiB and 516 KiB a CPU. */
    ROOMY_TRACKING_RING = 256 << 10,
};

size_t pk_ring_size_wanted(const struct pk_plan *plan, size_t cpu_count)
{
    uint64_t needed = pk_plan_bytes_per_second(plan) * SPAN_MS / 1000;
    size_t size = SMALLEST_WANTED;
    while (size < needed && size < LARGEST_WANTED && 2 * size * cpu_count <= WANTED_ON_ALL_CPUS)
        size *= 2;
    return size;
}

size_t pk_queue_size_wanted(const struct pk_plan *plan, size_t cpu_count)
{
    uint64_t needed = pk_plan_bytes_per_second(plan) * cpu_count * QUEUE_SPAN_MS / 1000;
    return PK_MIN(PK_MAX(needed, (uint64_t)SMALLEST_QUEUE), (uint64_t)LARGEST_QUEUE);
}

static size_t tracking_size(const struct pk_plan *plan, size_t sample_bytes)
{
    if (!pk_request_is_software(pk_plan_tracking(plan), PERF_COUNT_SW_DUMMY))
        return sample_bytes;
    return sample_bytes >= SMALLEST_WANTED ? ROOMY_TRACKING_RING : SMALLEST_RING;
}

static size_t stacks_size(size_t sample_bytes, size_t cpu_count)
{
    size_t size = sample_bytes * STACK_RING_FACTOR;
    while (size > sample_bytes && size * cpu_count > STACK_RINGS_ON_ALL_CPUS)
        size /= 2;
    return size;
}

static int map_each(pk_ring_vec *rings, const pk_u32_vec *cpus, enum pk_ring_use use, size_t size,
                    size_t wake_bytes)
{
    pk_vec_each(cpu, cpus) {
        int errnum = pk_rings_add(rings, *cpu, size, (uint32_t)wake_bytes);
        if (errnum)
            return errnum;
        rings->items[rings->count - 1].use = use;
    }
    return 0;
}

static int map_all(pk_ring_vec *rings, const struct pk_plan *plan, const pk_u32_vec *cpus,
                   size_t sample_bytes)
{
    int errnum = map_each(rings, cpus, PK_RING_TRACKING, tracking_size(plan, sample_bytes), 1);
    if (!errnum)
        errnum = map_each(rings, cpus, PK_RING_SAMPLES, sample_bytes, sample_bytes / 4);
    size_t stack_bytes = stacks_size(sample_bytes, cpus->count);
    if (!errnum && pk_plan_has_stack_events(plan))
        errnum = map_each(rings, cpus, PK_RING_STACKS, stack_bytes, stack_bytes / 8);
    if (errnum)
        pk_rings_deinit(rings);
    return errnum;
}

struct pk_error *pk_rings_map(pk_ring_vec *rings, struct pk_plan *plan, const pk_u32_vec *cpus,
                              size_t sample_bytes)
{
    size_t size = sample_bytes ? sample_bytes : pk_ring_size_wanted(plan, cpus->count);
    int errnum = map_all(rings, plan, cpus, size);
    while (errnum == ENOMEM && !sample_bytes && size > SMALLEST_RING)
        errnum = map_all(rings, plan, cpus, size /= 2);
    if (errnum == ENOMEM)
        return pk_fail("cannot lock a ring of %zu KiB for each of %zu CPUs; %sraise `ulimit -l` "
                       "or the sysctl kernel.perf_event_mlock_kb",
                       size >> 10, cpus->count, sample_bytes ? "lower -m, or " : "");
    if (errnum) {
        struct pk_request owner = {.name = "dummy", .attr = pk_dummy_attr()};
        return pk_explain_refusal(&owner, (struct pk_scope){.pid = 0, .cpu = -1}, errnum);
    }
    pk_plan_fit_stacks(plan, size);
    return NULL;
}

struct pk_error *pk_parse_ring_size(const char *text, void *field)
{
    static const char units[] = "BKMG";
    struct pk_scanner scanner = pk_scanner_over(pk_text_of(text));
    uint64_t number = 0;
    bool valid = pk_scanner_digits(&scanner, 10, &number) && number && number <= LARGEST_RING;
    const char *at = scanner.at;
    const char *unit = *at ? strchr(units, toupper((unsigned char)*at)) : NULL;
    uint64_t bytes = unit ? number << 10 * (unit - units) : number * (uint64_t)getpagesize();
    if (!valid || at[!!unit] || bytes > LARGEST_RING)
        return pk_fail_usage("'%s' is not a number of pages, or a size up to 1G such as 8M", text);
    size_t *size = field;
    for (*size = SMALLEST_RING; *size < bytes;)
        *size *= 2;
    return NULL;
}
