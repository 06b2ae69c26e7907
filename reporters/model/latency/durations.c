#include "reporters/model/latency/durations.h"

#include <assert.h>

enum {
    BUCKETS_PER_DOUBLING = 1U << PK_BUCKET_BITS
};

void pk_durations_deinit(struct pk_durations *durations)
{
    pk_vec_free(&durations->exact);
    pk_vec_free(&durations->buckets);
    *durations = (struct pk_durations){0};
}

/* The shortest durations have a bucket each. */
static uint32_t bucket_of(uint64_t duration_ns)
{
    unsigned shift =
        63U - PK_BUCKET_BITS - (unsigned)__builtin_clzll(duration_ns | BUCKETS_PER_DOUBLING);
    return shift * BUCKETS_PER_DOUBLING + (uint32_t)(duration_ns >> shift);
}

static uint64_t middle_of(size_t bucket)
{
    size_t shift = PK_MAX(bucket / BUCKETS_PER_DOUBLING, 1U) - 1;
    return ((bucket - shift * BUCKETS_PER_DOUBLING) << shift) + (UINT64_C(1) << shift) / 2;
}

/* Grows by whole doublings, so at most 60 times. */
static void make_room(struct pk_durations *durations, uint32_t bucket)
{
    pk_u64_vec *buckets = &durations->buckets;
    uint32_t start = bucket - bucket % BUCKETS_PER_DOUBLING;
    if (!buckets->count)
        durations->first_bucket = start;
    if (start >= durations->first_bucket) {
        pk_vec_extend(buckets, start - durations->first_bucket + BUCKETS_PER_DOUBLING);
        return;
    }
    size_t kept = buckets->count, added = durations->first_bucket - start;
    pk_vec_extend(buckets, kept + added);
    memmove(buckets->items + added, buckets->items, kept * sizeof *buckets->items);
    memset(buckets->items, 0, added * sizeof *buckets->items);
    durations->first_bucket = start;
}

static inline void add_to_bucket(struct pk_durations *durations, uint32_t bucket, uint64_t count)
{
    if (bucket - durations->first_bucket >= durations->buckets.count)
        make_room(durations, bucket);
    durations->buckets.items[bucket - durations->first_bucket] += count;
}

static void give_up_exact(struct pk_durations *durations)
{
    pk_vec_each(duration_ns, &durations->exact)
        add_to_bucket(durations, bucket_of(*duration_ns), 1);
    pk_vec_free(&durations->exact);
}

static inline void add_figures(struct pk_durations *durations, const struct pk_durations *more)
{
    durations->least_ns =
        durations->count ? PK_MIN(durations->least_ns, more->least_ns) : more->least_ns;
    durations->most_ns = PK_MAX(durations->most_ns, more->most_ns);
    durations->total_ns += PK_MIN(more->total_ns, UINT64_MAX - 1 - durations->total_ns);
    durations->squares += more->squares;
    durations->count += more->count;
}

void pk_durations_add(struct pk_durations *durations, uint64_t duration_ns)
{
    add_figures(durations,
                &(struct pk_durations){1, duration_ns, duration_ns, duration_ns,
                                       .squares = (double)duration_ns * (double)duration_ns});
    if (durations->count <= PK_EXACT_DURATIONS) {
        pk_vec_push(&durations->exact, duration_ns);
        return;
    }
    if (durations->exact.count)
        give_up_exact(durations);
    add_to_bucket(durations, bucket_of(duration_ns), 1);
}

void pk_durations_merge(struct pk_durations *durations, const struct pk_durations *more)
{
    if (!more->count)
        return;
    add_figures(durations, more);
    pk_vec_append(&durations->exact, more->exact.items, more->exact.count);
    if (durations->count > PK_EXACT_DURATIONS)
        give_up_exact(durations);
    for (uint32_t i = 0; i < more->buckets.count; i++)
        add_to_bucket(durations, more->first_bucket + i, more->buckets.items[i]);
}

static int compare_durations(const void *first, const void *second)
{
    return PK_COMPARE(*(const uint64_t *)first, *(const uint64_t *)second);
}

uint64_t pk_durations_at_rank(struct pk_durations *durations, uint64_t rank)
{
    assert(rank >= 1 && rank <= durations->count);
    if (rank == 1 || rank == durations->count)
        return rank == 1 ? durations->least_ns : durations->most_ns;
    if (durations->exact.count) {
        pk_vec_sort(&durations->exact, compare_durations);
        return durations->exact.items[rank - 1];
    }
    size_t at = 0;
    for (; rank > durations->buckets.items[at]; at++)
        rank -= durations->buckets.items[at];
    uint64_t middle_ns = middle_of(durations->first_bucket + at);
    return PK_MIN(PK_MAX(middle_ns, durations->least_ns), durations->most_ns);
}

uint64_t pk_durations_percentile(struct pk_durations *durations, unsigned percent)
{
    return pk_durations_at_rank(durations, PK_MAX((durations->count * percent + 99) / 100, 1U));
}

void pk_durations_count_doublings(const struct pk_durations *durations,
                                  uint64_t counts[PK_DOUBLINGS])
{
    pk_vec_each(duration_ns, &durations->exact)
        counts[pk_doubling_of(*duration_ns)]++;
    for (size_t i = 0; i < durations->buckets.count; i++)
        counts[pk_doubling_of(middle_of(durations->first_bucket + i))] +=
            durations->buckets.items[i];
}
