#include "filters/commands/covered.h"

#include "filters/spans/waits.h"

void pk_covered_deinit(struct pk_covered *covered)
{
    pk_map_deinit(&covered->number_of_thread);
    pk_vec_each(thread, &covered->threads)
        pk_vec_free(thread);
    pk_vec_free(&covered->threads);
    pk_vec_free(&covered->fresh);
}

static pk_range_vec *stretches_of(struct pk_covered *covered, int32_t tid)
{
    if (!pk_map_get(&covered->number_of_thread, (uint32_t)tid)) {
        pk_vec_extend(&covered->threads, covered->threads.count + 1);
        pk_map_put(&covered->number_of_thread, (uint32_t)tid, covered->threads.count);
    }
    return &covered->threads.items[pk_map_get(&covered->number_of_thread, (uint32_t)tid) - 1];
}

/* Puts `stretch` in place of the stretches from `first` up to `end`. */
static void replace(pk_range_vec *stretches, size_t first, size_t end, struct pk_range stretch)
{
    size_t after = stretches->count - end;
    pk_vec_reserve(stretches, stretches->count + 1);
    memmove(stretches->items + first + 1, stretches->items + end, after * sizeof stretch);
    stretches->items[first] = stretch;
    stretches->count = first + 1 + after;
}

/* Half at a time, so that moving the rest costs no more than adding them did. */
static void forget_before(pk_range_vec *stretches, uint64_t time_ns)
{
    size_t half = stretches->count / 2;
    if (half && stretches->items[half - 1].last < time_ns)
        replace(stretches, 0, half + 1, stretches->items[half]);
}

void pk_covered_add(struct pk_covered *covered, int32_t tid, struct pk_range stretch,
                    uint64_t longest_ns)
{
    pk_range_vec *stretches = stretches_of(covered, tid);
    forget_before(stretches, pk_wait_start_ns(stretch.last, longest_ns));
    size_t first = stretches->count;
    while (first && stretches->items[first - 1].last >= stretch.first)
        first--;

    covered->fresh.count = 0;
    struct pk_uncovered rest = {stretch, false};
    size_t end = first;
    for (; end < stretches->count && stretches->items[end].first <= stretch.last; end++) {
        struct pk_range known = stretches->items[end];
        if (rest.stretch.first < known.first)
            pk_vec_push(&covered->fresh, {{rest.stretch.first, known.first}, rest.continues});
        rest = (struct pk_uncovered){{known.last, rest.stretch.last}, true};
        stretch =
            (struct pk_range){PK_MIN(stretch.first, known.first), PK_MAX(stretch.last, known.last)};
    }
    if (rest.stretch.first < rest.stretch.last)
        pk_vec_push(&covered->fresh, rest);
    replace(stretches, first, end, stretch);
}
