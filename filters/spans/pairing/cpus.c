/*
 * What ran instead of a runnable thread. Each CPU remembers its latest slices, so a switch costs
 * the same however many threads wait, and a delay is looked into only if someone asks.
 */
#include <assert.h>

#include "filters/spans/pairing/pairer.h"

enum {
    MOST_SLICES = 2048
};

static void add_share(struct pk_spans *spans, pk_cpu_share_vec *shares,
                      struct pk_span_thread thread, uint64_t ns)
{
    if (!ns)
        return;
    uint64_t at = pk_map_get(&spans->share_of_tid, (uint32_t)thread.tid);
    if (!at) {
        pk_vec_push(shares, {thread, 0});
        pk_map_put(&spans->share_of_tid, (uint32_t)thread.tid, at = shares->count);
    }
    shares->items[at - 1].thread = thread;
    shares->items[at - 1].ns += ns;
}

/* The thread that has the CPU now. */
static struct pk_span_thread running_on(const struct pk_spans *spans,
                                        const struct pk_paired_cpu *cpu)
{
    struct pk_span_thread unknown = {PK_NO_PID, PK_NO_PID, 0};
    if (!cpu || !cpu->running || pk_pairer_may_lack(spans, cpu->losses))
        return unknown;
    if (cpu->running == PK_IDLE_KEY)
        return (struct pk_span_thread){.comm = spans->idle_name};
    const struct pk_paired_thread *thread = pk_map_get_pointer(&spans->thread_of_key, cpu->running);
    return thread && thread->phase == PK_PHASE_RUNNING ? thread->id : unknown;
}

static void add_shares(struct pk_spans *spans, pk_cpu_share_vec *shares, uint32_t number,
                       uint64_t from_ns, uint64_t to_ns)
{
    const struct pk_paired_cpu *cpu =
        number < spans->cpus.count ? &spans->cpus.items[number] : NULL;
    assert(!spans->share_of_tid.count);
    for (size_t i = 0; i < shares->count; i++)
        pk_map_put(&spans->share_of_tid, (uint32_t)shares->items[i].thread.tid, i + 1);
    size_t count = cpu ? cpu->slices.count : 0, first = count;
    while (first && cpu->slices.items[first - 1].end_ns > from_ns)
        first--;
    for (size_t i = first; i < count && from_ns < to_ns; i++) {
        uint64_t end_ns = PK_MIN(cpu->slices.items[i].end_ns, to_ns);
        add_share(spans, shares, cpu->slices.items[i].thread, pk_elapsed_ns(from_ns, end_ns));
        from_ns = PK_MAX(from_ns, end_ns);
    }
    add_share(spans, shares, running_on(spans, cpu), pk_elapsed_ns(from_ns, to_ns));
    pk_vec_each(share, shares)
        pk_map_remove(&spans->share_of_tid, (uint32_t)share->thread.tid);
}

void pk_cpus_count(struct pk_spans *spans, struct pk_paired_thread *thread, uint64_t end_ns)
{
    if (!(spans->options.details & PK_DETAIL_RAN_INSTEAD) || end_ns <= thread->counted_ns)
        return;
    add_shares(spans, &thread->ran_instead, thread->cpu, thread->counted_ns, end_ns);
    thread->counted_ns = end_ns;
}

/* The first slice that stays stands for all that is forgotten. */
static void forget_older_half(struct pk_spans *spans, uint32_t number)
{
    struct pk_paired_cpu *cpu = &spans->cpus.items[number];
    struct pk_cpu_slice *kept = &cpu->slices.items[MOST_SLICES / 2];
    pk_vec_each(thread, &spans->threads)
        if ((*thread)->phase == PK_PHASE_RUNNABLE && (*thread)->cpu == number)
            pk_cpus_count(spans, *thread, kept->end_ns);
    kept->thread = (struct pk_span_thread){PK_NO_PID, PK_NO_PID, 0};
    cpu->slices.count -= MOST_SLICES / 2;
    memmove(cpu->slices.items, kept, cpu->slices.count * sizeof *kept);
}

void pk_cpus_add_slice(struct pk_spans *spans, uint32_t cpu, struct pk_cpu_slice slice)
{
    if (spans->cpus.items[cpu].slices.count == MOST_SLICES)
        forget_older_half(spans, cpu);
    pk_vec_push(&spans->cpus.items[cpu].slices, slice);
}

static int longest_first(const void *left, const void *right)
{
    const struct pk_cpu_share *a = left, *b = right;
    return PK_COMPARE(b->ns, a->ns) ?: PK_COMPARE(a->thread.tid, b->thread.tid);
}

const pk_cpu_share_vec *pk_span_ran_instead(struct pk_spans *spans, const struct pk_span *span)
{
    const struct pk_paired_thread *thread = span->delayed;
    spans->shares.count = 0;
    if (!thread || !(spans->options.details & PK_DETAIL_RAN_INSTEAD))
        return &spans->shares;
    pk_vec_append(&spans->shares, thread->ran_instead.items, thread->ran_instead.count);
    add_shares(spans, &spans->shares, thread->cpu, PK_MAX(thread->counted_ns, span->start_ns),
               span->start_ns + span->duration_ns);
    pk_vec_sort(&spans->shares, longest_first);
    return &spans->shares;
}
