#include "recorder/rings/sizes.h"

#include <ctype.h>
#include <errno.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "format/command/notes.h"
#include "format/support/scanner.h"
#include "recorder/events/kernel.h"
#include "recorder/system/system_files.h"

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
    /* With this one, rings of 512 KiB for samples fit that limit on 227 CPUs, and not only 120. */
    TIGHT_TRACKING_RING = 32 << 10,
    USUAL_SAMPLE_RING = 512 << 10,
    USUAL_ALLOWANCE_KB = 516,
};

static size_t sample_size_wanted(const struct pk_plan *plan, size_t cpu_count)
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

static size_t stacks_size(size_t sample_bytes, size_t cpu_count)
{
    size_t size = sample_bytes * STACK_RING_FACTOR;
    while (size > sample_bytes && size * cpu_count > STACK_RINGS_ON_ALL_CPUS)
        size /= 2;
    return size;
}

/* ---- What may be locked ---- */

static bool may_lock_any_amount(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    return (syscall(SYS_capget, &header, sets) == 0 && sets->effective & 1U << CAP_IPC_LOCK) ||
           pk_kernel_setting("perf_event_paranoid", 0) < 0;
}

/* A user has an allowance for each CPU, and past that a process has its own limit. */
static size_t lockable_bytes(size_t cpu_count)
{
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (may_lock_any_amount() || limit.rlim_cur > SIZE_MAX / 2)
        return SIZE_MAX;
    size_t allowance_kb = (size_t)pk_kernel_setting("perf_event_mlock_kb", USUAL_ALLOWANCE_KB);
    return (allowance_kb << 10) * cpu_count + limit.rlim_cur;
}

/* Each ring has a page more, for its head and tail. */
static size_t locked_by(struct pk_ring_sizes sizes, size_t cpu_count)
{
    size_t heads = (sizes.stacks ? 3 : 2) * (size_t)getpagesize();
    return (sizes.tracking + sizes.samples + sizes.stacks + heads) * cpu_count;
}

/* ---- Sizes that fit ---- */

static struct pk_ring_sizes sizes_with(const struct pk_plan *plan, size_t cpu_count,
                                       size_t sample_bytes, size_t lockable)
{
    struct pk_ring_sizes sizes = {
        .tracking = sample_bytes,
        .samples = sample_bytes,
        .stacks = pk_plan_has_stack_events(plan) ? stacks_size(sample_bytes, cpu_count) : 0,
    };
    if (!pk_request_is_software(pk_plan_tracking(plan), PERF_COUNT_SW_DUMMY))
        return sizes;
    sizes.tracking = sample_bytes >= SMALLEST_WANTED ? ROOMY_TRACKING_RING : SMALLEST_RING;
    if (sample_bytes == USUAL_SAMPLE_RING && pk_plan_stack_copies(plan).size &&
        locked_by(sizes, cpu_count) > lockable)
        sizes.tracking = PK_MAX((size_t)TIGHT_TRACKING_RING, (size_t)getpagesize());
    return sizes;
}

static bool fits(const struct pk_plan *plan, size_t cpu_count, size_t sample_bytes, size_t lockable)
{
    return locked_by(sizes_with(plan, cpu_count, sample_bytes, lockable), cpu_count) <= lockable;
}

static struct pk_ring_sizes largest_sizes(const struct pk_plan *plan, size_t cpu_count,
                                          size_t sample_bytes, size_t lockable)
{
    while (sample_bytes > SMALLEST_RING && !fits(plan, cpu_count, sample_bytes, lockable))
        sample_bytes /= 2;
    struct pk_ring_sizes sizes = sizes_with(plan, cpu_count, sample_bytes, lockable);
    sizes.may_grow = fits(plan, cpu_count, 2 * sample_bytes, lockable);
    return sizes;
}

struct pk_ring_sizes pk_ring_sizes_choose(const struct pk_plan *plan, size_t cpu_count,
                                          size_t sample_bytes)
{
    size_t lockable = lockable_bytes(cpu_count);
    if (sample_bytes && !fits(plan, cpu_count, sample_bytes, lockable))
        return sizes_with(plan, cpu_count, sample_bytes, lockable);
    return largest_sizes(plan, cpu_count, sample_bytes ?: sample_size_wanted(plan, cpu_count),
                         lockable);
}

/* ---- Mapping ---- */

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

static int map_all(pk_ring_vec *rings, const pk_u32_vec *cpus, const struct pk_ring_sizes *sizes)
{
    int errnum = map_each(rings, cpus, PK_RING_TRACKING, sizes->tracking, 1);
    if (!errnum)
        errnum = map_each(rings, cpus, PK_RING_SAMPLES, sizes->samples, sizes->samples / 4);
    if (!errnum && sizes->stacks)
        errnum = map_each(rings, cpus, PK_RING_STACKS, sizes->stacks, sizes->stacks / 8);
    if (errnum)
        pk_rings_deinit(rings);
    return errnum;
}

/* The soft limit has been raised already, so only root could allow more. */
static struct pk_error *explain_no_memory(const struct pk_plan *plan, size_t cpu_count, size_t size)
{
    size_t lockable = lockable_bytes(cpu_count);
    size_t most = largest_sizes(plan, cpu_count, size, lockable).samples;
    PK_AUTO_FREE char *remedy =
        most < size ? pk_format("`ulimit -l` and kernel.perf_event_mlock_kb let this user lock "
                                "%zu KiB in all, so give -m %zuK at most",
                                lockable >> 10, most >> 10)
        : size > SMALLEST_RING ? pk_strdup("lower -m, or leave it out")
        : fits(plan, cpu_count, size, lockable)
            ? pk_strdup("end this user's other recordings, which hold the memory")
            : pk_strdup("ask root to raise the sysctl kernel.perf_event_mlock_kb");
    return pk_fail("cannot lock a ring of %zu KiB for each of %zu CPUs; %s", size >> 10, cpu_count,
                   remedy);
}

struct pk_error *pk_rings_map(pk_ring_vec *rings, struct pk_plan *plan, const pk_u32_vec *cpus,
                              size_t sample_bytes, struct pk_ring_sizes *sizes)
{
    *sizes = pk_ring_sizes_choose(plan, cpus->count, sample_bytes);
    int errnum = map_all(rings, cpus, sizes);
    while (errnum == ENOMEM && !sample_bytes && sizes->samples > SMALLEST_RING) {
        *sizes =
            largest_sizes(plan, cpus->count, sizes->samples, locked_by(*sizes, cpus->count) - 1);
        errnum = map_all(rings, cpus, sizes);
    }
    if (errnum == ENOMEM)
        return explain_no_memory(plan, cpus->count, sizes->samples);
    if (errnum) {
        struct pk_request owner = {.name = "dummy", .attr = pk_dummy_attr()};
        return pk_explain_refusal(&owner, (struct pk_scope){.pid = 0, .cpu = -1}, errnum);
    }
    uint32_t cut_bytes = pk_plan_fit_stacks(plan, sizes->samples);
    if (cut_bytes)
        pk_note(
            "stack copies are cut to %u KiB to fit rings of %zu KiB%s; for longer ones, lower -F%s",
            cut_bytes >> 10, sizes->samples >> 10,
            sizes->may_grow ? "" : ", the most that this user may lock",
            sizes->may_grow ? " or raise -m" : "");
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
