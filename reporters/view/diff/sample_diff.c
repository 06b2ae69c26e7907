/* The diff of sampled cost, by sort keys. */
#include "reporters/model/profile/pairing.h"
#include "reporters/model/profile/sums.h"
#include "reporters/model/summary/events.h"
#include "reporters/view/diff/baseline.h"
#include "reporters/view/diff/rows.h"
#include "reporters/view/table/header.h"
#include "reporters/view/table/unnamed.h"

/* What makes a row, in the pairing's terms. */
struct label {
    uint32_t context; /* of the measurements */
    uint32_t key;     /* a projected named frame */
};

struct measured {
    struct pk_series series[PK_SIDES];
    uint64_t truncated[PK_SIDES]; /* the part of each sum whose stacks are truncated */
};

/* What a key stands for. */
enum content {
    CODE,
    UNSAMPLED,
    TRUNCATION,
    EVERYTHING, /* the keys do not tell named frames apart */
};

/* The baseline and one new input. */
struct pair {
    struct pk_diff *diff;
    size_t input;
    bool is_comparable;
    const struct pk_profile *profiles[PK_SIDES];
    struct pk_pairing *pairing;
    struct pk_projection projection;
    pk_u8_vec content_of_key;  /* enum content */
    pk_sum_vec sums[PK_SIDES]; /* by projected named frame; each is of one run */
};

static void pair_deinit(struct pair *pair)
{
    pk_projection_deinit(&pair->projection);
    pk_vec_free(&pair->content_of_key);
    pk_vec_free(&pair->sums[PK_BASE]);
    pk_vec_free(&pair->sums[PK_NEW]);
}

static void destroy_pairing(void *pairing)
{
    pk_pairing_deinit(pairing);
    free(pairing);
}

static void classify_keys(struct pair *pair, const struct pk_keys *keys)
{
    const struct pk_named_frames *named_frames = &pair->pairing->named_frames;
    bool by_named_frame = pk_keys_parts(keys) & PK_PARTS_OF_FRAME;
    for (uint32_t id = 0; id < pair->projection.of_named_frame.count; id++) {
        uint32_t key = pair->projection.of_named_frame.items[id];
        pk_vec_extend(&pair->content_of_key, key + 1);
        if (!by_named_frame)
            pair->content_of_key.items[key] = EVERYTHING;
        else if (pk_named_frames_get(named_frames, id).flags & PK_NAMED_FRAME_UNSAMPLED)
            pair->content_of_key.items[key] = UNSAMPLED;
        else if (pk_named_frame_is_truncation(named_frames, id))
            pair->content_of_key.items[key] = TRUNCATION;
    }
}

static void sum_by_common_named_frames(struct pair *pair, const struct pk_keys *keys)
{
    struct pk_pairing *pairing = pair->pairing = PK_NEW(struct pk_pairing);
    pk_pairing_init(pairing, &pair->profiles[PK_BASE]->tree.named_frames,
                    &pair->profiles[PK_NEW]->tree.named_frames);
    pk_table_keep(pair->diff->table, pairing, destroy_pairing);
    pk_projection_init(&pair->projection, keys, &pairing->named_frames);
    classify_keys(pair, keys);
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++) {
        pk_u32_vec *keys_of_named_frames = side == PK_BASE ? &pairing->of_base : &pairing->of_new;
        pk_vec_each(named_frame, keys_of_named_frames)
            *named_frame = pair->projection.of_named_frame.items[*named_frame];
        pk_profile_sum(pair->profiles[side], keys_of_named_frames, &pair->sums[side]);
    }
}

/* How many independent samples a cost is made of; 0 when it has no sampling error. */
static uint64_t samples_behind(const struct pk_event *event, struct pk_cost cost)
{
    if (pk_event_is_wait(event))
        return 0;
    return pk_samples_taken(event->unit, cost.samples, cost.period);
}

static void measure_whole(struct pk_comparison *comparison, const struct pk_profile *profile,
                          enum pk_side side, uint32_t event)
{
    const struct pk_summary *summary = comparison->summaries[side];
    PK_AUTO_FREE struct pk_cost *runs = pk_alloc(summary->runs.count, sizeof *runs);
    const struct pk_context *contexts = profile->contexts.items;
    for (size_t tag = 1; tag < profile->contexts.count; tag++)
        if (contexts[tag].event == event)
            pk_cost_add(&runs[contexts[tag].run], profile->cost_of_context.items[tag]);
    const struct pk_event_summary *totals = &summary->events.items[event];
    for (size_t run = 0; run < summary->runs.count; run++)
        pk_series_add_spans(&comparison->whole[side], (double)runs[run].period,
                            samples_behind(&totals->event, runs[run]), &summary->runs.items[run]);
    if (!summary->weight.field && !totals->counted_traces)
        comparison->span_squares[side] = totals->span_squares;
    /* An event that is recorded each time has no sampling error. */
    double period = pk_usual_period(totals);
    comparison->periods[side] =
        !totals->is_wait && period > 1 && !summary->weight.field ? period : 0;
    comparison->whole[side].unsampled = (double)totals->unsampled_ns;
    comparison->gaps[side] = pk_gap_in_total(summary, totals);
    comparison->run_counts[side] = totals->run_count;
    comparison->share_basis[side] =
        (double)(comparison->diff->options->absolute ? totals->period_all_names : totals->period);
}

struct measurements {
    struct pk_rows contexts;  /* without event and run */
    struct pk_strings values; /* of those */
    struct pk_rows labels;
    PK_VEC(struct measured) of_label;
    uint64_t truncated[PK_SIDES];      /* the cost of all truncated stacks, where callers count */
    struct pk_gap unsampled[PK_SIDES]; /* what may have gone from any row of code */
    double jitter;                     /* of CPU time that was charged rather than sampled */
};

static uint32_t common_context(struct pair *pair, struct measurements *rows, enum pk_side side,
                               uint32_t root)
{
    const struct pk_profile *profile = pair->profiles[side];
    struct pk_context context =
        pk_context_copy(pk_profile_context(profile, root), &profile->grouping, &rows->values);
    context.event = context.run = 0;
    return pk_rows_intern(&rows->contexts, &context, sizeof context);
}

static void measure_rows(struct pair *pair, struct measurements *rows, enum pk_side side,
                         const struct pk_summary *summary, uint32_t event)
{
    struct label label = {0};
    uint32_t root = 0;
    pk_vec_each(sum, &pair->sums[side]) {
        struct pk_context context = pk_profile_context(pair->profiles[side], sum->root);
        if (context.event != event)
            continue;
        if (sum->root != root)
            label.context = common_context(pair, rows, side, root = sum->root);
        label.key = sum->key;
        uint32_t id = pk_rows_intern(&rows->labels, &label, sizeof label);
        pk_vec_extend(&rows->of_label, id + 1);
        pk_series_add_spans(&rows->of_label.items[id].series[side], (double)sum->total.period,
                            samples_behind(&summary->events.items[event].event, sum->total),
                            &summary->runs.items[context.run]);
        rows->of_label.items[id].truncated[side] += sum->truncated;
        if (pair->content_of_key.items[sum->key] == TRUNCATION)
            rows->truncated[side] += sum->truncated;
    }
}

/* Any function may be among the callers that a truncated stack lacks, or in unsampled time. */
static void add_gaps(const struct pk_comparison *comparison, const struct measurements *rows,
                     const struct measured *measured, struct pk_diff_row *row)
{
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++) {
        double cut = (double)(rows->truncated[side] - measured->truncated[side]) /
                     (double)PK_MAX(comparison->run_counts[side], 1U);
        pk_comparison_add_gap(comparison, row, side, (struct pk_gap){cut, "truncated stacks"});
        row->gaps[side] = pk_gap_add(row->gaps[side], rows->unsampled[side]);
    }
}

/* Whether the selection names code, and so leaves out unsampled time that may be that code's. */
static bool selects_code(const struct pk_diff *diff)
{
    return diff->selection && (diff->selection->symbols.count || diff->selection->dsos.count);
}

static void add_total(const struct pk_comparison *comparison, const struct measurements *rows)
{
    struct pk_diff_row total = pk_comparison_total(comparison);
    total.jitter = rows->jitter;
    if (rows->jitter == 0)
        total.fewest_samples =
            PK_MIN(comparison->whole[PK_BASE].samples, comparison->whole[PK_NEW].samples);
    for (enum pk_side side = PK_BASE; side < PK_SIDES && selects_code(comparison->diff); side++)
        total.gaps[side] = pk_gap_add(total.gaps[side], rows->unsampled[side]);
    pk_section_set_total(comparison->diff->table, comparison->section, &total, sizeof total);
}

static void add_rows(const struct pair *pair, const struct pk_comparison *comparison,
                     const struct measurements *rows)
{
    struct pk_table *table = pair->diff->table;
    struct pk_row_source source =
        pk_row_source_make(table, &pair->pairing->named_frames, &pair->projection, &rows->values);
    const struct pk_context *contexts = rows->contexts.items;
    const struct label *labels = rows->labels.items;
    for (size_t id = 1; id < rows->of_label.count; id++) {
        struct pk_diff_row row = {
            .keyed = pk_keyed_row_make(&source, &contexts[labels[id].context], labels[id].key)};
        pk_comparison_fill(comparison, &row, rows->of_label.items[id].series);
        enum content content = pair->content_of_key.items[labels[id].key];
        if (content == CODE)
            add_gaps(comparison, rows, &rows->of_label.items[id], &row);
        else if (content == TRUNCATION)
            row.has_interval = false; /* it tells of the unwinder, not of the program */
        else
            row.jitter = rows->jitter;
        pk_section_add(table, comparison->section, &row, sizeof row);
    }
}

static void compare_event(struct pair *pair, struct pk_event_pair events)
{
    const struct pk_summary *base = pk_scan_summary(pair->diff->scans.items[0]);
    const struct pk_event *event = &base->events.items[events.base].event;
    struct pk_comparison comparison =
        pk_comparison_begin(pair->diff, pair->input, event->name, event->unit);
    comparison.is_comparable = pair->is_comparable;
    struct measurements rows = {.jitter = PK_START_JITTER_NS};
    for (enum pk_side side = PK_BASE; side < PK_SIDES; side++) {
        uint32_t index = side == PK_BASE ? events.base : events.newer;
        measure_whole(&comparison, pair->profiles[side], side, index);
        const struct pk_summary *summary = comparison.summaries[side];
        measure_rows(pair, &rows, side, summary, index);
        if (pk_total_is_charged(summary, &summary->events.items[index]))
            rows.unsampled[side] = pk_gap_of_unsampled(
                summary, comparison.summaries[side == PK_BASE ? PK_NEW : PK_BASE],
                selects_code(pair->diff));
        else
            rows.jitter = 0;
    }
    add_rows(pair, &comparison, &rows);
    add_total(&comparison, &rows);
    pk_rows_deinit(&rows.contexts);
    pk_strings_deinit(&rows.values);
    pk_rows_deinit(&rows.labels);
    pk_vec_free(&rows.of_label);
}

static struct pk_error *read_profile(void *profile, struct pk_scan *scan)
{
    return pk_profile_read(profile, scan);
}

/* The sideband tells how many tasks ended. */
static uint32_t wants_of(const struct pk_profile_options *options)
{
    return pk_profile_wants(options) | PK_WANT_SIDEBAND;
}

static struct pk_error *compare_input(struct pk_diff *diff, const struct pk_keys *keys,
                                      struct pk_baseline *baseline, size_t input)
{
    const struct pk_profile *base = baseline->figures;
    PK_CLEANUP(pk_profile_deinit) struct pk_profile newer;
    pk_profile_init(&newer, &base->options);
    PK_TRY(pk_diff_open_scan(diff, input, wants_of(&newer.options)));
    PK_TRY(pk_profile_read(&newer, diff->scans.items[input]));
    PK_TRY(pk_worker_wait(&baseline->worker));
    if (input == 1)
        pk_note_unnamed_objects(diff->table, base);
    pk_note_unnamed_objects(diff->table, &newer);
    if (base->tree.named_frames.left_out_approximate ||
        newer.tree.named_frames.left_out_approximate)
        pk_table_note_once(diff->table,
                           "Approximate lines and inlined methods get no verdict, and count as the "
                           "method that holds them. For exact ones, run java with "
                           "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints");
    PK_CLEANUP(pk_vec_free) pk_event_pair_vec events = {0};
    PK_TRY(pk_diff_pair_events(diff, input, &events));
    PK_CLEANUP(pair_deinit)
    struct pair pair = {.diff = diff,
                        .input = input,
                        .is_comparable = pk_diff_check_totals(diff, input),
                        .profiles = {base, &newer}};
    sum_by_common_named_frames(&pair, keys);
    const struct pk_summary *summary = pk_scan_summary(diff->scans.items[0]);
    pk_vec_each(event, &events) {
        if (keys->is_default &&
            pk_event_is_left_to_spans(summary, &summary->events.items[event->base]))
            pk_table_note_once(diff->table, "Tracepoints are left out: --latency compares how long "
                                            "things took, and --event their counts");
        else
            compare_event(&pair, *event);
    }
    return NULL;
}

struct pk_error *pk_diff_samples(struct pk_diff *diff, const struct pk_keys *keys)
{
    struct pk_profile_options options = {.keys = *keys,
                                         .by_run = true,
                                         .exact_only = true,
                                         .granularity =
                                             pk_keys_granularity(keys, !diff->options->no_inline),
                                         .stacks = diff->options->children};
    PK_CLEANUP(pk_profile_deinit) struct pk_profile base;
    pk_profile_init(&base, &options);
    PK_CLEANUP(pk_baseline_deinit)
    struct pk_baseline baseline = {.read = read_profile, .figures = &base};
    PK_TRY(pk_baseline_start(&baseline, diff, wants_of(&options)));
    for (size_t input = 1; input < diff->inputs->count; input++)
        PK_TRY(compare_input(diff, keys, &baseline, input));
    pk_diff_add_columns(diff);
    pk_keys_add_columns(keys, diff->table);
    pk_table_note_lacking_fields(diff->table);
    return NULL;
}
