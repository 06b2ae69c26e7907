#include "filters/select/scan.h"

#include <inttypes.h>

#include "filters/select/selector.h"
#include "filters/select/span_selector.h"
#include "filters/spans/window_marks.h"
#include "format/codec/batch.h"
#include "format/codec/coding.h"
#include "format/command/notes.h"
#include "format/stream.h"

enum {
    SAMPLE_COLUMNS = PK_WANT_TIME | PK_WANT_CPU | PK_WANT_THREAD | PK_WANT_COST | PK_WANT_STACK |
                     PK_WANT_BRANCHES | PK_WANT_EXTRAS
};

struct pk_scan {
    uint32_t want;
    uint32_t span_want;                  /* not yet in `want` */
    size_t events_judged;                /* of the run, as marking no spans */
    const struct pk_selection *of_spans; /* or NULL */
    struct pk_selection before_spans;
    struct pk_selector selector;
    struct pk_summary summary;
    struct pk_weigher weigher;
    struct pk_wakers *wakers; /* or NULL. It sees every record: a waker need not be selected */
    bool pairs_calls;
    bool keeps_whole; /* and the selection may take records that the pairing needs */
    struct pk_batch_store whole;
    struct pk_gaps whole_gaps;
    pk_text_vec whole_filters;
    bool has_excluded;  /* the run has window marks, or records that are only there to pair */
    bool has_set_aside; /* of the batch; then `calls` has all of it */
    struct pk_batch_store calls;
    pk_u8_vec shown[PK_RECORD_TYPES];
    bool segment_had_batch;
    bool has_unsampled; /* some batch so far */
};

/* The summary names the whole selection, whoever applies it. */
static struct pk_error *begin_summary(struct pk_scan *scan, const struct pk_scan_options *options)
{
    PK_CLEANUP(pk_vec_free) pk_text_vec whole = {0};
    if (scan->of_spans) {
        const char *time;
        PK_TRY(
            pk_selection_time(scan->of_spans, options->input_index, options->input_count, &time));
        pk_selection_describe(scan->of_spans, time, &scan->selector.arena, &whole);
    }
    pk_summary_init(&scan->summary, pk_input_name(scan->selector.input),
                    scan->of_spans ? &whole : &scan->selector.filters);
    return NULL;
}

struct pk_error *pk_scan_open(const struct pk_scan_options *options, struct pk_scan **opened)
{
    PK_CLEANUP(pk_scan_close_at) struct pk_scan *scan = PK_NEW(struct pk_scan);
    *opened = NULL;
    scan->wakers = options->want & PK_WANT_WAKERS ? pk_wakers_create() : NULL;
    scan->want = (options->want | (scan->wakers ? pk_wakers_wants(scan->wakers) : 0U)) &
                 ~(PK_WANT_CALLS | PK_WANT_WAKERS);
    scan->span_want = options->span_want;
    pk_weigher_init(&scan->weigher, options->weight, options->traces);
    scan->weigher.skips_calls = scan->pairs_calls = options->want & PK_WANT_CALLS;
    uint32_t want = scan->want | (pk_weigher_wants(&scan->weigher) & PK_WANT_DICTIONARY);
    const struct pk_selection *selection = options->selection;
    if (selection && options->selects_spans) {
        scan->of_spans = selection;
        scan->before_spans = pk_selection_before_spans(selection);
        selection = &scan->before_spans;
    }
    bool skims = selection && !scan->wakers &&
                 (selection->time || selection->runs.count || selection->hosts.count);
    want |= skims ? PK_WANT_SKIMMED : want & PK_WANT_DICTIONARY ? PK_WANT_LAZY : 0U;
    PK_TRY(pk_selector_open(&scan->selector, selection, &options->input, want, options->input_index,
                            options->input_count));
    PK_TRY(begin_summary(scan, options));
    scan->keeps_whole = options->keeps_whole && scan->selector.filters.count;
    if (scan->keeps_whole) {
        struct pk_selection before = pk_selection_before_spans(selection);
        pk_selection_describe(&before, "", &scan->selector.arena, &scan->whole_filters);
    }
    if (options->weight)
        scan->summary.weight.field = pk_arena_strdup(&scan->summary.arena, options->weight);
    *opened = PK_TAKE(scan);
    return NULL;
}

void pk_scan_close(struct pk_scan *scan)
{
    if (!scan)
        return;
    pk_selector_deinit(&scan->selector);
    pk_summary_deinit(&scan->summary);
    pk_weigher_deinit(&scan->weigher);
    pk_wakers_destroy(scan->wakers);
    pk_batch_store_deinit(&scan->calls);
    pk_batch_store_deinit(&scan->whole);
    pk_vec_free(&scan->whole_gaps.windows);
    pk_vec_free(&scan->whole_filters);
    for (size_t type = 0; type < PK_RECORD_TYPES; type++)
        pk_vec_free(&scan->shown[type]);
    free(scan);
}

/* Whether a wait in the chunk may begin before all that the run has shown so far. */
static bool may_begin_earlier(const struct pk_scan *scan, const struct pk_extent *extent)
{
    const struct pk_waits *waits = &scan->selector.waits;
    const struct pk_run_summary *run = &scan->summary.runs.items[scan->summary.runs.count - 1];
    return waits->longest_ns && pk_waits_reach_ns(waits, extent) < run->first_ns;
}

/* What to decode of a chunk, for the caller, the selection and the summary; 0 to pass it by. */
static uint32_t columns_for(const struct pk_scan *scan, const struct pk_extent *extent,
                            enum pk_coverage coverage)
{
    uint32_t want = scan->want | PK_WANT_LOSSES;
    if (scan->has_excluded)
        want |= PK_WANT_SIDEBAND | PK_WANT_ORDER | PK_WANT_THREAD;
    if (scan->pairs_calls && extent->counts[PK_RECORD_TRACE] && extent->counts[PK_RECORD_LOSS])
        want |= PK_WANT_ORDER;
    if (coverage != PK_COVERS_NONE)
        want |= pk_weigher_wants(&scan->weigher);
    if (coverage == PK_COVERS_ALL)
        return want | PK_WANT_COST | (extent->has_comments ? PK_WANT_TRACES : 0U) |
               (may_begin_earlier(scan, extent) ? PK_WANT_TIME : 0U);
    if (coverage == PK_COVERS_SOME)
        return want | PK_WANT_COST | PK_WANT_TIME | PK_WANT_TRACES |
               pk_selector_wants(&scan->selector) | (extent->branch_count ? PK_WANT_BRANCHES : 0U);
    bool needed = extent->counts[PK_RECORD_LOSS] || extent->has_comments ||
                  want & PK_WANT_VERIFIED ||
                  (want & PK_WANT_SIDEBAND && extent->counts[PK_RECORD_SIDEBAND]);
    bool needs_traces = want & PK_WANT_ORDER || extent->has_comments;
    return needed ? (want & ~(uint32_t)SAMPLE_COLUMNS) | (needs_traces ? PK_WANT_TRACES : 0U) : 0;
}

PK_VECTORISED static bool has_unsampled(const struct pk_samples *samples)
{
    uint32_t flags = 0;
    for (size_t i = 0; i < samples->count; i++)
        flags |= samples->flags[i];
    return flags & PK_SAMPLE_UNSAMPLED;
}

/* Unsampled time and waits are known by their thread, a column that most reports can do without. */
static struct pk_error *decode_batch(struct pk_scan *scan, uint32_t want, struct pk_batch **batch)
{
    struct pk_reader *reader = pk_input_reader(scan->selector.input);
    if (!(want & PK_WANT_COST))
        return pk_reader_batch(reader, want, batch);
    if (scan->selector.waits.longest_ns)
        want |= PK_WANT_THREAD;
    if (!scan->has_unsampled) {
        PK_TRY(pk_reader_batch(reader, want, batch));
        scan->has_unsampled = has_unsampled(&(*batch)->samples);
    }
    return scan->has_unsampled ? pk_reader_batch(reader, want | PK_WANT_THREAD, batch) : NULL;
}

/* Keeps the records that `shown` marks. */
static void keep_shown(const struct pk_scan *scan, struct pk_batch *batch)
{
    const uint8_t *keep[PK_RECORD_TYPES];
    for (size_t type = 0; type < PK_RECORD_TYPES; type++)
        keep[type] = scan->shown[type].count ? scan->shown[type].items : NULL;
    pk_batch_keep(batch, keep);
}

static pk_u8_vec *clear_shown(struct pk_scan *scan)
{
    for (size_t type = 0; type < PK_RECORD_TYPES; type++)
        scan->shown[type].count = 0;
    return scan->shown;
}

/* By --time and --event alone. `event` is PK_NO_EVENT for sideband. */
static bool is_paired(const struct pk_selector *selector, uint64_t time_ns, uint32_t event)
{
    return (!selector->time_ranges.count || pk_ranges_contain(&selector->times, time_ns)) &&
           (event == PK_NO_EVENT || selector->matcher.events.items[event]);
}

static void keep_whole(struct pk_scan *scan, const struct pk_run *run, const struct pk_batch *batch)
{
    const struct pk_selector *selector = &scan->selector;
    pk_gaps_find(&scan->whole_gaps, run, &scan->whole_filters,
                 selector->time_ranges.count ? &selector->cutter.windows : NULL);
    pk_must(pk_batch_store_copy(&scan->whole, batch));
    pk_u8_vec *shown = clear_shown(scan);
    const struct pk_samples *samples = &batch->samples;
    for (size_t i = 0; i < samples->count; i++)
        pk_vec_push(&shown[PK_RECORD_SAMPLE],
                    samples->time_ns &&
                        is_paired(selector, samples->time_ns[i], samples->event[i]));
    for (size_t i = 0; i < batch->trace_count; i++)
        pk_vec_push(&shown[PK_RECORD_TRACE],
                    is_paired(selector, batch->traces[i].time_ns, batch->traces[i].event));
    for (size_t i = 0; i < batch->sideband_count; i++)
        pk_vec_push(&shown[PK_RECORD_SIDEBAND],
                    selector->keep[PK_RECORD_SIDEBAND][i] ||
                        is_paired(selector, batch->sideband[i].time_ns, PK_NO_EVENT));
    keep_shown(scan, &scan->whole.batch);
}

/* Leaves window marks, and the records that a filter has flagged, to the pairing of spans. */
static void set_aside(struct pk_scan *scan, struct pk_batch *batch)
{
    pk_must(pk_batch_store_copy(&scan->calls, batch));
    scan->has_set_aside = true;
    pk_u8_vec *shown = clear_shown(scan);
    for (size_t i = 0; i < batch->trace_count; i++)
        pk_vec_push(&shown[PK_RECORD_TRACE], !pk_trace_is_set_aside(&batch->traces[i]));
    for (size_t i = 0; batch->samples.flags && i < batch->samples.count; i++)
        pk_vec_push(&shown[PK_RECORD_SAMPLE], !(batch->samples.flags[i] & PK_RECORD_EXCLUDED));
    for (size_t i = 0; i < batch->sideband_count; i++)
        pk_vec_push(&shown[PK_RECORD_SIDEBAND],
                    !(batch->sideband[i].flags & (PK_RECORD_EXCLUDED | PK_SIDEBAND_WINDOW)));
    keep_shown(scan, batch);
}

static bool has_thread(const struct pk_scan *scan, const struct pk_dictionary *dictionary,
                       uint32_t id)
{
    if (!scan->of_spans)
        return pk_selector_has_thread(&scan->selector, dictionary, id);
    const struct pk_thread *thread = &dictionary->threads[id];
    return pk_selection_match_thread(scan->of_spans, thread->pid, thread->tid,
                                     pk_string(dictionary, thread->comm)) == PK_MATCH_THREAD;
}

/* A span counts if its thread and some of its time are selected, whether or not a record is. */
static void count_spans(struct pk_scan *scan, const struct pk_dictionary *dictionary,
                        const struct pk_batch *batch)
{
    const struct pk_gaps *gaps = &scan->selector.gaps;
    for (size_t i = 0; i < batch->sideband_count; i++) {
        struct pk_sideband mark = batch->sideband[i];
        if (!pk_is_window_mark(&mark) || !mark.length || !has_thread(scan, dictionary, mark.thread))
            continue;
        uint64_t end_ns = mark.time_ns + PK_MIN(mark.length, UINT64_MAX - mark.time_ns);
        uint64_t kept_ns = gaps->is_cut ? 0 : mark.length;
        for (size_t k = 0; gaps->is_cut && k < gaps->windows.count; k++) {
            struct pk_range window = gaps->windows.items[k];
            if (window.first < end_ns && window.last > mark.time_ns)
                kept_ns += PK_MIN(window.last, end_ns) - PK_MAX(window.first, mark.time_ns);
        }
        mark.flags |= kept_ns < mark.length ? PK_SIDEBAND_PARTIAL : 0U;
        mark.length = kept_ns;
        if (kept_ns)
            pk_summary_add_span(&scan->summary, &mark);
    }
}

/* No event announces switch records, so the sideband is searched for them. */
static struct pk_error *look_for_spans(struct pk_scan *scan, const struct pk_item *item)
{
    bool found = false;
    while (!found && scan->events_judged < item->run->event_count)
        found = pk_event_marks_spans(&item->run->events[scan->events_judged++]);
    if (!found && item->extent.counts[PK_RECORD_SIDEBAND]) {
        struct pk_batch *batch;
        PK_TRY(pk_reader_batch(pk_input_reader(scan->selector.input), PK_WANT_SIDEBAND, &batch));
        for (size_t i = 0; batch->sideband && i < batch->sideband_count; i++)
            found |= batch->sideband[i].type == PK_SIDEBAND_SWITCH;
    }
    if (found) {
        scan->want |= scan->span_want;
        scan->span_want = 0;
    }
    return NULL;
}

static struct pk_error *select_batch(struct pk_scan *scan, const struct pk_item *item,
                                     const struct pk_batch **selected)
{
    struct pk_selector *selector = &scan->selector;
    enum pk_coverage coverage = pk_selector_coverage(selector, &item->extent);
    if (scan->wakers)
        coverage = PK_MAX(coverage, PK_COVERS_SOME);
    /* The header counts the records that are set aside. */
    if (scan->has_excluded)
        coverage = PK_MIN(coverage, PK_COVERS_SOME);
    if (scan->span_want)
        PK_TRY(look_for_spans(scan, item));
    bool keeps_whole = scan->keeps_whole && !scan->span_want;
    if (keeps_whole && selector->cpus.count)
        coverage = PK_COVERS_SOME;
    uint32_t want = columns_for(scan, &item->extent, coverage);
    struct pk_batch *batch;
    size_t before =
        (size_t)item->extent.counts[PK_RECORD_SAMPLE] + item->extent.counts[PK_RECORD_TRACE];
    if (!want) {
        scan->summary.removed += before;
        return NULL;
    }
    PK_TRY(decode_batch(scan, want, &batch));
    /* Losses are always decoded, so without them the chunk was damaged. */
    if (!batch->losses)
        return NULL;
    pk_focus_apply(&selector->focus, batch);
    if (scan->wakers)
        pk_wakers_add(scan->wakers, item->run, item->dictionary, batch);
    pk_summary_add_task_names(&scan->summary, item->dictionary, batch);
    bool all = !selector->filters.count || pk_selector_mark(selector, item, coverage, batch);
    if (selector->before_names.count) {
        pk_weigher_set_periods(&scan->weigher, item, &batch->samples);
        pk_summary_add_all_names(&scan->summary, &batch->samples, selector->before_names.items,
                                 selector->keep[PK_RECORD_SAMPLE]);
    }
    if (scan->has_excluded)
        count_spans(scan, item->dictionary, batch);
    if (keeps_whole)
        keep_whole(scan, item->run, batch);
    if (!all)
        pk_batch_keep(batch, selector->keep);
    if (scan->summary.is_of_spans && scan->has_excluded && scan->want & PK_WANT_SIDEBAND &&
        scan->want & PK_WANT_NAMES && coverage != PK_COVERS_NONE)
        pk_summary_add_span_costs(&scan->summary, item->dictionary, batch);
    scan->has_set_aside = false;
    if (scan->has_excluded || (selector->focus.flags_calls && batch->trace_count))
        set_aside(scan, batch);
    if (coverage != PK_COVERS_ALL)
        scan->summary.removed +=
            before + selector->cutter.added - batch->samples.count - batch->trace_count;
    PK_TRY(pk_weigher_weigh(&scan->weigher, item, batch, &scan->summary));
    pk_summary_add(&scan->summary, batch, coverage == PK_COVERS_ALL ? &item->extent : NULL);
    if (batch->samples.time_ns && may_begin_earlier(scan, &item->extent))
        pk_summary_begin_by(&scan->summary,
                            pk_waits_earliest_ns(&selector->waits, &batch->samples));
    *selected = batch;
    return NULL;
}

/* Turns an item into a step, unless the caller has no use for it. */
static struct pk_error *take_item(struct pk_scan *scan, const struct pk_item *item,
                                  struct pk_step *step, bool *taken)
{
    struct pk_summary *summary = &scan->summary;
    uint64_t counted_traces = summary->counted_traces;
    *taken = true;
    if (item->kind == PK_ITEM_RUN_BEGIN || item->kind == PK_ITEM_RUN_UPDATE)
        scan->has_excluded =
            pk_run_has_window_marks(item->run) || pk_run_fact(item->run, PK_FACT_NEIGHBOURS);
    switch (item->kind) {
    case PK_ITEM_RUN_BEGIN:
        step->kind = PK_STEP_RUN_BEGIN;
        scan->events_judged = 0;
        pk_summary_begin_run(summary, item->run, scan->selector.run_number);
        return NULL;
    case PK_ITEM_RUN_UPDATE:
        pk_summary_update_run(summary, item->run);
        break;
    case PK_ITEM_RECORDS:
        step->kind = PK_STEP_BATCH;
        if (scan->of_spans)
            PK_TRY(pk_selector_check_fields(&scan->selector, scan->of_spans, item->run));
        PK_TRY(select_batch(scan, item, &step->batch));
        step->calls = scan->has_set_aside ? &scan->calls.batch : step->batch;
        step->whole = scan->span_want ? NULL : scan->keeps_whole ? &scan->whole.batch : step->calls;
        step->whole_gaps = scan->keeps_whole ? &scan->whole_gaps : &scan->selector.gaps;
        step->has_unsampled = scan->has_unsampled;
        step->traces = scan->weigher.traces.count ? &scan->weigher.traces : NULL;
        step->takes_back_traces = summary->counted_traces < counted_traces;
        scan->segment_had_batch |= *taken = step->batch != NULL;
        return NULL;
    case PK_ITEM_SEGMENT_END:
        step->kind = PK_STEP_SEGMENT_END;
        if (scan->wakers)
            pk_wakers_end_segment(scan->wakers);
        pk_field_reader_forget(&scan->weigher.reader);
        *taken = scan->segment_had_batch;
        scan->segment_had_batch = false;
        return NULL;
    case PK_ITEM_RUN_END:
        step->kind = PK_STEP_RUN_END;
        if (scan->wakers)
            pk_wakers_end_run(scan->wakers);
        pk_summary_end_run(summary, item->run, item->complete);
        return NULL;
    case PK_ITEM_STREAM_END: {
        step->kind = PK_STEP_END;
        struct pk_error *damage = pk_input_damage(scan->selector.input);
        summary->complete &= !damage;
        pk_error_free(damage);
        return pk_weigher_check(&scan->weigher, summary);
    }
    default:
        break;
    }
    *taken = false;
    return NULL;
}

struct pk_error *pk_scan_next(struct pk_scan *scan, struct pk_step *step)
{
    for (bool taken = false; !taken;) {
        struct pk_item item;
        PK_TRY(pk_selector_next(&scan->selector, &item));
        *step = (struct pk_step){.run = item.run, .dictionary = item.dictionary};
        PK_TRY(take_item(scan, &item, step, &taken));
    }
    step->run_index = PK_MAX(scan->summary.runs.count, 1U) - 1;
    step->run_number = scan->selector.run_number;
    step->gaps = &scan->selector.gaps;
    step->events = scan->summary.run_events.items;
    step->wakers = scan->wakers;
    step->waits = &scan->selector.waits;
    return NULL;
}

struct pk_input *pk_scan_input(struct pk_scan *scan)
{
    return scan->selector.input;
}

const struct pk_summary *pk_scan_summary(const struct pk_scan *scan)
{
    return &scan->summary;
}

struct pk_error *pk_scan_finish(struct pk_scan *scan)
{
    const struct pk_summary *summary = &scan->summary;
    pk_vec_each(warning, &summary->warnings)
        pk_note("warning: %s", *warning);
    if (summary->lost)
        pk_note("warning: %s lost %s%" PRIu64 " record%s while it was recorded", summary->name,
                summary->lost_more ? "at least " : "", summary->lost,
                summary->lost == 1 ? "" : "s");
    pk_selector_remark(&scan->selector);
    return pk_input_damage(scan->selector.input);
}
