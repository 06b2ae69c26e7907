#include "reporters/model/timeline/span_lanes.h"

#include <assert.h>

enum {
    CROWDED_COUNT = 2000000,
    FIRST_JOINED_NS = 1000,
    MOST_DEPTH = 100, /* the spans of the deepest lane may overlap */
};

/* Times beyond this, 52 days, are taken for damage. A double holds any sum of two. */
#define LONGEST_NS (UINT64_C(1) << 52)

struct group {
    uint32_t run, tid;
    uint32_t first_depth; /* plus 1, so that no group is the row of zeros */
};

static int64_t end_of(const struct pk_placed_span *span)
{
    return span->start_ns + (int64_t)span->duration_ns;
}

static uint32_t intern_traits(struct pk_span_lanes *lanes, const struct pk_span_traits *traits)
{
    uint32_t id = pk_rows_intern(&lanes->traits, traits, sizeof *traits);
    pk_vec_extend(&lanes->group_of_traits, (size_t)id + 1);
    return id;
}

/* ---- Too many spans ---- */

/* Adds a span at `*count`, or to the joined span that ends just before it. */
static void place(struct pk_span_lanes *lanes, struct pk_placed_span span, size_t *count)
{
    const struct pk_span_traits *traits = pk_span_traits(lanes, span.traits);
    if (span.duration_ns < lanes->joined_ns || traits->kind == PK_JOINED_SPANS) {
        uint32_t *latest = &lanes->joined_of_group.items[span.lane];
        struct pk_placed_span *joined = *latest ? &lanes->spans.items[*latest - 1] : NULL;
        if (joined && span.start_ns - end_of(joined) < (int64_t)lanes->joined_ns) {
            int64_t end_ns = PK_MAX(end_of(joined), end_of(&span));
            joined->start_ns = PK_MIN(joined->start_ns, span.start_ns);
            joined->duration_ns = (uint64_t)(end_ns - joined->start_ns);
            return;
        }
        span.traits = intern_traits(lanes, &(struct pk_span_traits){.kind = PK_JOINED_SPANS,
                                                                    .cpu = PK_NO_CPU,
                                                                    .task = traits->task});
        *latest = (uint32_t)*count + 1;
    }
    lanes->spans.items[(*count)++] = span;
}

/* The limit goes 1, 2, 10, 20, 100... microseconds, which reads well in a note. */
static void thin_out(struct pk_span_lanes *lanes)
{
    while (lanes->spans.count > lanes->crowded_count / 4 * 3 && lanes->joined_ns < LONGEST_NS) {
        lanes->joined_ns = lanes->joined_ns ? pk_next_round_ns(lanes->joined_ns) : FIRST_JOINED_NS;
        lanes->joined_of_group.count = 0;
        pk_vec_extend(&lanes->joined_of_group, lanes->groups.count);
        size_t kept = 0;
        pk_vec_each(span, &lanes->spans)
            place(lanes, *span, &kept);
        lanes->spans.count = kept;
    }
    lanes->crowded_count = PK_MAX(lanes->crowded_count, lanes->spans.count / 4 * 5);
}

/* ---- Taking spans ---- */

static uint32_t other_task(struct pk_span_lanes *lanes, struct pk_span_thread thread)
{
    return thread.tid == PK_NO_PID ? 0 : pk_timeline_spans_task(&lanes->source, thread);
}

static struct pk_span_traits traits_of(struct pk_span_lanes *lanes, const struct pk_span *span,
                                       uint32_t task)
{
    struct pk_spans *spans = lanes->source.spans;
    struct pk_span_traits traits = {.kind = span->kind,
                                    .state = span->state,
                                    .is_partial = span->is_partial,
                                    .error = span->error,
                                    .cpu = span->cpu,
                                    .name = span->name,
                                    .stack = pk_spans_stack(spans, span->stack),
                                    .task = task};
    if (span->waker) {
        traits.interrupt = span->waker->interrupt;
        traits.waker = other_task(lanes, span->waker->thread);
        traits.waker_stack = pk_spans_stack(spans, span->waker->stack);
        traits.hides_waker =
            span->waker->thread.tid == PK_NO_PID ||
            !pk_span_selector_has_thread(&lanes->source.selector, span->waker->thread);
    }
    if (span->kind == PK_SPAN_RUNQUEUE) {
        const pk_cpu_share_vec *shares = pk_span_ran_instead(spans, span);
        traits.ran_instead = shares->count ? other_task(lanes, shares->items[0].thread) : 0;
    }
    return traits;
}

static uint32_t group_of(struct pk_span_lanes *lanes, const struct pk_span *span, uint32_t traits)
{
    uint32_t *known = &lanes->group_of_traits.items[traits];
    if (!*known) {
        bool is_state = PK_SPAN_BIT(span->kind) & PK_THREAD_STATE_SPANS;
        struct group group = {lanes->source.run, (uint32_t)span->thread.tid, is_state ? 1 : 2};
        *known = pk_rows_intern(&lanes->groups, &group, sizeof group);
        pk_vec_extend(&lanes->joined_of_group, lanes->groups.count);
    }
    return *known;
}

/* A thread that is first seen as it gets a CPU may not have existed for the delay that is assumed.
 */
static bool shows_nothing(const struct pk_span *span)
{
    return span->is_partial &&
           (!span->duration_ns || (span->kind == PK_SPAN_RUNQUEUE && span->state == PK_STATE_NONE));
}

static void take_span(void *context, const struct pk_span *span, uint32_t task)
{
    struct pk_span_lanes *lanes = context;
    uint64_t start_ns = span->start_ns - lanes->run_start_ns;
    if (span->start_ns == PK_NO_TIME || start_ns + LONGEST_NS > 2 * LONGEST_NS ||
        span->duration_ns > LONGEST_NS || shows_nothing(span))
        return;
    struct pk_span_traits traits = traits_of(lanes, span, task);
    struct pk_placed_span placed = {(int64_t)start_ns, span->duration_ns,
                                    .traits = intern_traits(lanes, &traits)};
    placed.lane = group_of(lanes, span, placed.traits);
    pk_vec_reserve(&lanes->spans, lanes->spans.count + 1);
    place(lanes, placed, &lanes->spans.count);
    if (lanes->spans.count > lanes->crowded_count)
        thin_out(lanes);
}

/* ---- Laying them out ---- */

/* Of two that start together, the outer one comes first. */
static int compare_spans(const void *left, const void *right)
{
    const struct pk_placed_span *a = left, *b = right;
    int order = PK_COMPARE(a->lane, b->lane) ?: PK_COMPARE(a->start_ns, b->start_ns);
    return order ?: PK_COMPARE(b->duration_ns, a->duration_ns) ?: PK_COMPARE(b->traits, a->traits);
}

/* Gives each span of a group the first lane that is free, which for nested ones is their depth. */
static void lay_out_group(struct pk_span_lanes *lanes, struct pk_placed_span *spans, size_t count)
{
    uint32_t first_depth = ((const struct group *)lanes->groups.items)[spans->lane].first_depth - 1;
    uint32_t used = 0;
    uint32_t last = first_depth ? MOST_DEPTH - 1 : 0, first_lane = (uint32_t)lanes->lanes.count;
    int64_t free_from_ns[MOST_DEPTH];
    for (struct pk_placed_span *span = spans; span < spans + count; span++) {
        uint32_t level = 0;
        while (level < PK_MIN(used, last) && free_from_ns[level] > span->start_ns)
            level++;
        if (level == used)
            pk_vec_push(&lanes->lanes, {.depth = first_depth + used++});
        free_from_ns[level] = end_of(span);
        span->lane = first_lane + level;
        lanes->lanes.items[span->lane].count++;
    }
    assert(used && used <= MOST_DEPTH);
    if (used > 1)
        qsort(spans, count, sizeof *spans, compare_spans);
}

static void lay_out(struct pk_span_lanes *lanes)
{
    pk_vec_sort(&lanes->spans, compare_spans);
    struct pk_placed_span *spans = lanes->spans.items;
    for (size_t first = 0, end = 0; first < lanes->spans.count; first = end) {
        while (end < lanes->spans.count && spans[end].lane == spans[first].lane)
            end++;
        lay_out_group(lanes, spans + first, end - first);
    }
}

struct pk_error *pk_span_lanes_init(struct pk_span_lanes *lanes, struct pk_timeline *timeline,
                                    const struct pk_selection *selection)
{
    *lanes = (struct pk_span_lanes){.crowded_count = CROWDED_COUNT};
    struct pk_timeline_spans_options options = {.timeline = timeline,
                                                .selection = selection,
                                                .details = PK_DETAIL_STACKS,
                                                .with_calls = true,
                                                .ended = take_span,
                                                .context = lanes};
    return pk_timeline_spans_init(&lanes->source, &options);
}

void pk_span_lanes_deinit(struct pk_span_lanes *lanes)
{
    pk_timeline_spans_deinit(&lanes->source);
    pk_rows_deinit(&lanes->traits);
    pk_rows_deinit(&lanes->groups);
    pk_vec_free(&lanes->spans);
    pk_vec_free(&lanes->lanes);
    pk_vec_free(&lanes->group_of_traits);
    pk_vec_free(&lanes->joined_of_group);
}

void pk_span_lanes_ask(const struct pk_span_lanes *lanes, struct pk_scan_options *options)
{
    /* Stacks are shown by their names alone. */
    uint32_t wants = pk_timeline_spans_wants(&lanes->source) & ~(uint32_t)PK_WANT_ADDRESSES;
    options->keeps_whole = true;
    options->want |= wants & (PK_WANT_DICTIONARY | PK_WANT_SETTLED);
    options->span_want = wants;
}

void pk_span_lanes_step(struct pk_span_lanes *lanes, const struct pk_step *step)
{
    if (step->kind == PK_STEP_BATCH)
        lanes->run_start_ns = step->run->start_ns;
    pk_timeline_spans_step(&lanes->source, step);
    if (step->kind == PK_STEP_END)
        lay_out(lanes);
}
