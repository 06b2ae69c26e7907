/* Which binaries stay: descriptors and, while recording, memory are both limited. */
#include <assert.h>
#include <malloc.h>

#include "format/command/command.h"
#include "readers/symbols/binaries.h"

enum {
    TABLE_BUDGET_BYTES = 32 << 20,
    LARGEST_RENEWED_BYTES = 64 << 20,
    TRIM_INTERVAL_NS = 250000000,
    /* The pages that a busy program gives back are soon read again. */
    BUSY_SHRINK_INTERVAL_NS = 2000000000,
    SMALL_FILES_BYTES = 48 << 20,
    SHORTEST_IDLE_NS = 750000000,
    /* Tables are kept for about twenty times as long as it takes to make them again. */
    KEPT_NS_A_BYTE = 40,
};
static const uint64_t longest_idle_ns = 60000000000;
static const uint64_t unmapped_kept_ns = 5000000000; /* a build runs its tools again and again */

void pk_binaries_close(struct pk_binaries *binaries, struct pk_binary *binary)
{
    if (binary->program->pending_details)
        pk_details_flush(binaries->details, true);
    pk_program_destroy(PK_TAKE(binary->program));
    size_t at = 0;
    while (binaries->open.items[at] != binary)
        at++;
    binaries->open.items[at] = binaries->open.items[--binaries->open.count];
}

void pk_binaries_make_room(struct pk_binaries *binaries)
{
    if (binaries->open.count < binaries->most_open)
        return;
    struct pk_binary *oldest = binaries->open.items[0];
    pk_vec_each(binary, &binaries->open)
        if ((*binary)->last_use < oldest->last_use)
            oldest = *binary;
    pk_binaries_close(binaries, oldest);
}

static bool is_small(const struct pk_program *program)
{
    off_t debug_size = program->debug ? program->debug->status.st_size : 0;
    return !program->package && !program->supplement &&
           program->file->status.st_size + debug_size < SMALL_FILES_BYTES;
}

/* Brings `idle_ns` and `table_bytes` up to date, and returns the sum of the latter. */
static size_t survey(struct pk_binaries *binaries, uint64_t elapsed_ns)
{
    size_t total_bytes = 0;
    bool all_are_due =
        binaries->trimmed_ns % BUSY_SHRINK_INTERVAL_NS + elapsed_ns >= BUSY_SHRINK_INTERVAL_NS;
    pk_vec_each(item, &binaries->open) {
        struct pk_binary *binary = *item;
        bool is_idle =
            binary->last_use <= binaries->trimmed_at && !binary->program->pending_details;
        /* Its last details may have been found after the survey before. */
        if (is_idle ? !binary->idle_ns
                    : all_are_due || !binary->table_bytes || !is_small(binary->program))
            binary->table_bytes = pk_program_shrink(binary->program);
        binary->idle_ns = is_idle ? binary->idle_ns + elapsed_ns : 0;
        total_bytes += binary->table_bytes;
    }
    return total_bytes;
}

static int compare_recency(const void *a, const void *b)
{
    return PK_COMPARE((*(struct pk_binary *const *)b)->last_use,
                      (*(struct pk_binary *const *)a)->last_use);
}

/* It never waits for the thread that finds details, which may be busy for seconds. */
void pk_binaries_trim(struct pk_binaries *binaries)
{
    uint64_t elapsed_ns = pk_monotonic_ns() - binaries->trimmed_ns;
    if (!binaries->finder.live || elapsed_ns < TRIM_INTERVAL_NS)
        return;
    size_t total_bytes = survey(binaries, elapsed_ns);
    binaries->trimmed_at = binaries->clock;
    binaries->trimmed_ns += elapsed_ns;

    size_t open_count = binaries->open.count;
    pk_vec_sort(&binaries->open, compare_recency);
    for (size_t i = open_count; i--;) {
        struct pk_binary *binary = binaries->open.items[i];
        uint64_t kept_ns = total_bytes > TABLE_BUDGET_BYTES || binary->is_unmapped
                               ? binary->table_bytes * KEPT_NS_A_BYTE
                               : longest_idle_ns;
        if (binary->idle_ns < PK_MAX(kept_ns, (uint64_t)SHORTEST_IDLE_NS))
            continue;
        total_bytes -= binary->table_bytes;
        pk_binaries_close(binaries, binary);
    }
    if (binaries->open.count < open_count)
        malloc_trim(0);
}

void pk_binaries_release_unmarked(struct pk_binaries *binaries, uint64_t time_ns)
{
    assert(binaries->pins && !binaries->prefetch);
    uint64_t before_ns = time_ns - PK_MIN(time_ns, unmapped_kept_ns);
    PK_CLEANUP(pk_map_deinit) struct pk_map wanted_pins = {0};
    PK_CLEANUP(pk_vec_free) pk_u64_vec freed_keys = {0};
    for (size_t i = 0; i < binaries->by_key.capacity; i++) {
        struct pk_binary *binary = (void *)(uintptr_t)binaries->by_key.slots[i].value;
        if (!binary || binary->kind == PK_OBJECT_UNKNOWN)
            continue;
        binary->is_unmapped = !binary->is_marked && binary->mapped.time_ns < before_ns;
        binary->is_marked = false;
        if (!binary->is_unmapped) {
            pk_map_put(&wanted_pins, binary->pin, true);
        } else if (!binary->program && !binary->views && !binary->is_kept) {
            pk_vec_push(&freed_keys, binaries->by_key.slots[i].key);
            pk_binary_destroy(binary);
        }
    }
    pk_vec_each(key, &freed_keys)
        pk_map_remove(&binaries->by_key, *key);
    pk_pins_release(binaries->pins, &wanted_pins, before_ns);
}

/* A program that is never idle would in time hold what was found for each of its addresses. */
static void renew_if_over_budget(struct pk_binaries *binaries)
{
    size_t total_bytes = 0;
    pk_vec_each(binary, &binaries->open)
        total_bytes += (*binary)->table_bytes;
    for (size_t i = binaries->open.count; total_bytes > TABLE_BUDGET_BYTES && i--;)
        if (binaries->open.items[i]->table_bytes < LARGEST_RENEWED_BYTES)
            pk_binaries_close(binaries, binaries->open.items[i]);
    malloc_trim(0);
}

void pk_binaries_sweep(struct pk_binaries *binaries)
{
    if (binaries->finder.live) {
        pk_map_deinit(&binaries->plain_files);
        pk_map_deinit(&binaries->jit_rule_ids);
        renew_if_over_budget(binaries);
    }
    pk_jit_sweep(binaries->jit);
}
