/* Follows the input's runs, and judges chunks by their headers. marks.c judges records. */
#include "filters/select/selector.h"

#include <inttypes.h>

#include "filters/fields/dimensions.h"
#include "format/command/command.h"
#include "format/command/output.h"

enum {
    MOST_NAMES_SHOWN = 10
};

static void widen(struct pk_range *span, const struct pk_extent *extent)
{
    pk_span_widen(&span->first, &span->last, extent->first_ns, extent->last_ns);
}

static void widen_wall(struct pk_range *span, const struct pk_item *item)
{
    if (!item->run->wall_ns || item->extent.first_ns == PK_NO_TIME)
        return;
    uint64_t first_ns = pk_run_unix_ns(item->run, item->extent.first_ns);
    uint64_t last_ns = pk_run_unix_ns(item->run, item->extent.last_ns);
    pk_span_widen(&span->first, &span->last, PK_MIN(first_ns, last_ns), PK_MAX(first_ns, last_ns));
}

/* A wait may begin before every record. Only the chunks that could hold such a one are decoded. */
static struct pk_error *measure_chunk(struct pk_selector *selector, const struct pk_extent *extent,
                                      struct pk_range *span)
{
    widen(span, extent);
    if (pk_waits_reach_ns(&selector->waits, extent) >= span->first)
        return NULL;
    struct pk_batch *batch;
    PK_TRY(pk_reader_batch(pk_input_reader(selector->input), PK_WANT_TIME | PK_WANT_COST, &batch));
    span->first = PK_MIN(span->first, pk_waits_earliest_ns(&selector->waits, &batch->samples));
    return NULL;
}

/* A first pass, mostly over the headers alone. */
static struct pk_error *measure_runs(struct pk_selector *selector)
{
    struct pk_range wall_span = {PK_NO_TIME, PK_NO_TIME};
    for (struct pk_item item = {0}; item.kind != PK_ITEM_STREAM_END;) {
        PK_TRY(pk_input_next(selector->input, &item));
        if (item.kind == PK_ITEM_RECORDS)
            widen_wall(&wall_span, &item);
        if (item.kind == PK_ITEM_RUN_BEGIN)
            pk_vec_push(&selector->spans, {PK_NO_TIME, PK_NO_TIME});
        if (item.kind == PK_ITEM_RUN_BEGIN || item.kind == PK_ITEM_RUN_UPDATE)
            pk_waits_describe(&selector->waits, item.run);
        else if (item.kind == PK_ITEM_RECORDS)
            PK_TRY(measure_chunk(selector, &item.extent,
                                 &selector->spans.items[selector->spans.count - 1]));
    }
    pk_time_choose_days(&selector->time_ranges,
                        wall_span.first == PK_NO_TIME ? (struct pk_range){0} : wall_span);
    return pk_input_rewind(selector->input);
}

/* A folder has one end for all its runs, and its files are chosen by the wall clock. */
static struct pk_error *fit_to_folder(struct pk_selector *selector,
                                      struct pk_input_options *options)
{
    if (!options->folder) {
        PK_TRY(pk_input_list_folder(options));
        selector->folder = options->folder;
    }
    if (!options->folder)
        return NULL;
    PK_TRY(pk_kept_find_end(options->folder));
    const struct pk_folder_end *end = selector->folder_end = &options->folder->end;
    if (!end->wall_span.last)
        return NULL;
    pk_time_set_end(&selector->time_ranges, end);
    pk_time_choose_days(&selector->time_ranges, end->wall_span);
    /* Runs are counted from the first file, and a span may begin in any. */
    if (selector->selection->runs.count || selector->selection->span_rules.count)
        return NULL;
    pk_time_wall_limits(&selector->time_ranges, end, &selector->wall_limits);
    options->wall_limits = &selector->wall_limits;
    return NULL;
}

struct pk_error *pk_selector_open(struct pk_selector *selector,
                                  const struct pk_selection *selection,
                                  const struct pk_input_options *input, uint32_t want, size_t index,
                                  size_t count)
{
    static const struct pk_selection everything;
    selection = selection ? selection : &everything;
    *selector = (struct pk_selector){.selection = selection,
                                     .matcher.selection = selection,
                                     .span_seen = {PK_NO_TIME, PK_NO_TIME},
                                     .wall_span_seen = {PK_NO_TIME, PK_NO_TIME}};
    const char *time;
    PK_TRY(pk_selection_time(selection, index, count, &time));
    PK_TRY(pk_time_parse(time, &selector->time_ranges));
    pk_selection_describe(selection, time, &selector->arena, &selector->filters);
    pk_vec_each(range, &selection->cpus) {
        pk_vec_extend(&selector->cpus, range->last + 1);
        memset(selector->cpus.items + range->first, true, range->last - range->first + 1);
    }

    if (pk_selection_is_private(selection))
        want |= PK_WANT_NAMES;
    if (selection->symbols.count)
        want |= PK_WANT_LINES | PK_WANT_SETTLED;
    if (pk_selection_has_patterns(selection))
        want |= PK_FOCUS_DICTIONARY;
    selector->where = pk_where_create(&selection->where, &selector->waits);
    want |= pk_record_parts_want(pk_where_parts(&selection->where)) & ~(uint32_t)PK_WANT_RECORDS;
    PK_TRY(pk_focus_init(&selector->focus, selection));
    struct pk_input_options options = *input;
    if (selector->time_ranges.count)
        PK_TRY(fit_to_folder(selector, &options));
    bool needs_span = pk_time_needs_span(&selector->time_ranges);
    options.rewindable |= needs_span;
    if (!selector->filters.count && !selection->span_rules.count && !options.keeps_chunks)
        options.unused = (PK_WANT_TIME | PK_WANT_CPU | PK_WANT_THREAD) & ~want;
    PK_TRY(pk_input_open(&options, want, &selector->input));
    if (needs_span)
        PK_TRY(measure_runs(selector));
    return selection->span_rules.count ? pk_during_start(&selection->span_rules, index, count,
                                                         &selector->input, &selector->during)
                                       : NULL;
}

void pk_selector_deinit(struct pk_selector *selector)
{
    pk_input_close(selector->input);
    pk_during_destroy(selector->during);
    pk_kept_destroy(selector->folder);
    pk_vec_free(&selector->wall_limits);
    pk_matcher_deinit(&selector->matcher);
    pk_focus_deinit(&selector->focus);
    pk_where_destroy(selector->where);
    pk_arena_deinit(&selector->arena);
    pk_map_deinit(&selector->survivors);
    pk_strings_deinit(&selector->names_seen);
    pk_vec_free(&selector->waits.is_wait);
    pk_vec_free(&selector->gaps.windows);
    pk_wait_cutter_deinit(&selector->cutter);
    void *vectors[] = {&selector->filters,   &selector->cpus,          &selector->time_ranges,
                       &selector->spans,     &selector->times,         &selector->before_names,
                       &selector->undecided, &selector->new_survivors, &selector->cpus_seen};
    for (size_t i = 0; i < PK_COUNT(vectors); i++)
        pk_vec_free(vectors[i]);
    for (size_t type = 0; type < PK_RECORD_TYPES; type++)
        pk_vec_free(&selector->marks[type]);
}

struct pk_error *pk_selector_check_fields(const struct pk_selector *selector,
                                          const struct pk_selection *selection,
                                          const struct pk_run *run)
{
    const struct {
        size_t used;
        enum pk_field field;
        const char *name, *option, *remedy;
    } fields[] = {
        {selection->cpus.count, PK_FIELD_CPU, "CPU", "--cpu", "pkrec, or perf record --sample-cpu"},
        {selector->time_ranges.count, PK_FIELD_TIME, "time", "--time", "pkrec, or perf record -T"},
        {selection->pids.count, PK_FIELD_PID, "pid", "--pid",
         "pkrec, or select by --tid or --comm"},
        {selection->tids.count, PK_FIELD_TID, "tid", "--tid", "pkrec"},
        {selection->comms.count, PK_FIELD_COMM, "comm", "--comm", "pkrec"},
    };
    for (size_t i = 0; i < PK_COUNT(fields); i++)
        if (fields[i].used && run->lacks & fields[i].field)
            return pk_fail("%s has no %s field, which %s needs; record with %s",
                           pk_input_name(selector->input), fields[i].name, fields[i].option,
                           fields[i].remedy);
    if (!run->wall_ns && pk_time_uses_wall_clock(&selector->time_ranges))
        return pk_fail(
            "%s does not say what the wall clock showed, which --time @ needs; count "
            "from its start (+5s) or end (-5s), or record with pkrec or perf record -k mono",
            pk_input_name(selector->input));
    return NULL;
}

static bool takes_every_cpu(const struct pk_selector *selector, const struct pk_run *run)
{
    size_t count = strtoul(pk_run_fact(run, PK_FACT_CPU_COUNT) ?: "", NULL, 10);
    return count && count <= selector->cpus.count && !memchr(selector->cpus.items, false, count);
}

static struct pk_error *follow_description(struct pk_selector *selector, const struct pk_run *run)
{
    selector->takes_every_cpu = takes_every_cpu(selector, run);
    pk_matcher_judge_events(&selector->matcher, run);
    pk_waits_describe(&selector->waits, run);
    if (selector->where)
        pk_where_describe(selector->where, run, selector->run_number);
    selector->start_ns = run->start_ns;
    struct pk_range span = {0};
    if (selector->run_number <= selector->spans.count)
        span = selector->spans.items[selector->run_number - 1];
    if (span.first == PK_NO_TIME)
        span = (struct pk_range){0};
    PK_CLEANUP(pk_vec_free) pk_time_ranges placed = {0};
    pk_time_place(&selector->time_ranges, run, span, selector->folder_end, &placed);
    PK_TRY(
        pk_time_resolve(&placed, run->start_ns, span, &selector->times, &selector->cutter.windows));
    pk_gaps_find(&selector->gaps, run, &selector->filters,
                 selector->time_ranges.count ? &selector->cutter.windows : NULL);
    return NULL;
}

static void note_extent(struct pk_selector *selector, const struct pk_extent *extent)
{
    selector->records_seen += extent->counts[PK_RECORD_SAMPLE] + extent->counts[PK_RECORD_TRACE];
    widen(&selector->span_seen, extent);
    selector->left_out_untimed |= selector->time_ranges.count && selector->run_is_selected &&
                                  selector->waits.longest_ns && extent->some_lack_time &&
                                  extent->counts[PK_RECORD_SAMPLE];
    pk_vec_extend(&selector->cpus_seen, extent->cpu_bytes);
    for (size_t i = 0; i < extent->cpu_bytes; i++)
        selector->cpus_seen.items[i] |= extent->cpus[i];
}

static void note_names(struct pk_selector *selector, const struct pk_run *run)
{
    if (selector->selection->hosts.count)
        pk_strings_intern_text(&selector->names_seen, run->host);
    for (size_t i = 0; selector->selection->events.count && i < run->event_count; i++)
        if (!(run->events[i].flags & PK_EVENT_DUMMY))
            pk_strings_intern_text(&selector->names_seen, run->events[i].name);
}

static struct pk_error *follow(struct pk_selector *selector, const struct pk_item *item)
{
    if (item->kind == PK_ITEM_RUN_BEGIN) {
        selector->run_is_selected =
            pk_matcher_accepts_run(&selector->matcher, item->run, ++selector->run_number);
        pk_map_clear(&selector->survivors);
    }
    if (item->kind == PK_ITEM_RECORDS) {
        note_extent(selector, &item->extent);
        if (selector->time_ranges.count)
            widen_wall(&selector->wall_span_seen, item);
    }
    if (item->kind == PK_ITEM_RUN_END && !selector->matched)
        note_names(selector, item->run);
    if (item->kind == PK_ITEM_SEGMENT_END)
        pk_matcher_forget(&selector->matcher);
    if (item->kind == PK_ITEM_SEGMENT_END && selector->where)
        pk_where_forget(selector->where);
    if (item->kind == PK_ITEM_STREAM_END && selector->where)
        return pk_where_check(selector->where, pk_input_name(selector->input));
    if (!selector->run_is_selected)
        return NULL;
    if (item->kind == PK_ITEM_RUN_BEGIN || item->kind == PK_ITEM_RUN_UPDATE)
        return follow_description(selector, item->run);
    return item->kind == PK_ITEM_RECORDS
               ? pk_selector_check_fields(selector, selector->selection, item->run)
               : NULL;
}

struct pk_error *pk_selector_next(struct pk_selector *selector, struct pk_item *item)
{
    do {
        PK_TRY(pk_input_next(selector->input, item));
        pk_focus_follow(&selector->focus, item);
        PK_TRY(follow(selector, item));
    } while (!selector->run_is_selected && item->kind != PK_ITEM_STREAM_END);
    return NULL;
}

static enum pk_coverage coverage(bool any_in, bool any_out)
{
    return !any_out ? PK_COVERS_ALL : any_in ? PK_COVERS_SOME : PK_COVERS_NONE;
}

static enum pk_coverage cpu_coverage(const struct pk_selector *selector,
                                     const struct pk_extent *extent)
{
    bool found[2] = {0};
    found[selector->takes_every_cpu] = extent->some_lack_cpu;
    if (!selector->cpus.count)
        return PK_COVERS_ALL;
    for (size_t cpu = 0; cpu < extent->cpu_bytes * 8; cpu++)
        if (extent->cpus[cpu / 8] >> cpu % 8 & 1)
            found[cpu < selector->cpus.count && selector->cpus.items[cpu]] = true;
    return coverage(found[true], found[false]);
}

static enum pk_coverage time_coverage(const struct pk_selector *selector,
                                      const struct pk_extent *extent)
{
    bool overlaps = false;
    bool contained = !selector->time_ranges.count;
    /* A piece that starts with a range is changed too: it continues nothing any more. */
    uint64_t first_ns = pk_waits_reach_ns(&selector->waits, extent);
    if (first_ns && first_ns < extent->first_ns)
        first_ns--;
    pk_vec_each(range, &selector->times) {
        overlaps |= range->first <= extent->last_ns && range->last >= first_ns;
        contained |=
            range->first <= first_ns && range->last >= extent->last_ns && !extent->some_lack_time;
    }
    return coverage(overlaps, !contained);
}

enum pk_coverage pk_selector_coverage(const struct pk_selector *selector,
                                      const struct pk_extent *extent)
{
    const struct pk_selection *selection = selector->selection;
    /* Whether a call is in focus may depend on any record before it. */
    if (selector->focus.flags_calls && extent->counts[PK_RECORD_TRACE])
        return PK_COVERS_SOME;
    if (selector->where && pk_where_is_searching(selector->where))
        return PK_COVERS_SOME;
    enum pk_coverage by_cpu = cpu_coverage(selector, extent);
    enum pk_coverage by_time = time_coverage(selector, extent);
    bool by_content = pk_selection_is_private(selection) || selection->hide.count ||
                      selection->events.count || selector->where;
    return PK_MIN(PK_MIN(by_cpu, by_time), by_content ? PK_COVERS_SOME : PK_COVERS_ALL);
}

uint32_t pk_selector_wants(const struct pk_selector *selector)
{
    const struct pk_selection *selection = selector->selection;
    return (selection->cpus.count ? PK_WANT_CPU : 0U) |
           (selector->time_ranges.count ? PK_WANT_TIME | PK_WANT_COST : 0U) |
           (pk_selection_is_private(selection) ? PK_WANT_THREAD : 0U) |
           (selection->events.count || selector->waits.longest_ns ? PK_WANT_COST : 0U) |
           (selector->where ? PK_WANT_COST | pk_where_wants(selector->where) : 0U) |
           (selector->focus.flags_calls ? PK_FOCUS_COLUMNS : 0U) |
           (selection->dsos.count || selection->symbols.count ? PK_WANT_STACK : 0U);
}

static bool has_cpu(const pk_u8_vec *bitmap, size_t cpu)
{
    return cpu / 8 < bitmap->count && bitmap->items[cpu / 8] >> cpu % 8 & 1;
}

static void describe_cpus(struct pk_output *out, const pk_u8_vec *bitmap)
{
    const char *before = " on CPUs ";
    for (size_t cpu = 0; cpu < bitmap->count * 8; cpu++) {
        if (!has_cpu(bitmap, cpu))
            continue;
        pk_output_printf(out, "%s%zu", before, cpu);
        before = ",";
        size_t first = cpu;
        while (has_cpu(bitmap, cpu + 1))
            cpu++;
        if (cpu > first)
            pk_output_printf(out, "-%zu", cpu);
    }
}

void pk_selector_remark(const struct pk_selector *selector)
{
    if (selector->left_out_untimed)
        pk_note("warning: --time leaves out the waits in %s that have no time, as perf's "
                "sums have none; record with `pkrec --off-cpu` to time each wait",
                pk_input_name(selector->input));
    if (selector->during && pk_during_remark(selector->during))
        return;
    if (selector->matched || !selector->filters.count)
        return;
    PK_CLEANUP(pk_output_deinit) struct pk_output out = PK_OUTPUT_IN_MEMORY;
    pk_vec_each(filter, &selector->filters)
        pk_output_printf(&out, "%s ", *filter);
    pk_output_printf(&out, "matches nothing: %s%s has %" PRIu64 " record%s",
                     selector->wall_limits.count ? "what was read of " : "",
                     pk_input_name(selector->input), selector->records_seen,
                     selector->records_seen == 1 ? "" : "s");
    if (selector->span_seen.first != PK_NO_TIME)
        pk_output_printf(&out, " and spans %s to %s s", pk_seconds(selector->span_seen.first).text,
                         pk_seconds(selector->span_seen.last).text);
    describe_cpus(&out, &selector->cpus_seen);
    for (uint32_t id = 1; id < selector->names_seen.rows.count && id <= MOST_NAMES_SHOWN; id++)
        pk_output_printf(&out, "%s%s", id > 1 ? ", " : ", from ",
                         pk_strings_get(&selector->names_seen, id).data);
    if (selector->names_seen.rows.count > MOST_NAMES_SHOWN + 1)
        pk_output_text(&out, " and more");
    if (selector->selection->time && strchr(selector->selection->time, '+'))
        pk_output_printf(&out, "; + counts from %s s", pk_seconds(selector->start_ns).text);
    struct pk_range wall_span = selector->wall_span_seen;
    if (pk_time_uses_wall_clock(&selector->time_ranges) && wall_span.first != PK_NO_TIME)
        pk_output_printf(&out, "; by the wall clock that is @%s,@%s",
                         pk_wall_text(wall_span.first).text, pk_wall_text(wall_span.last).text);
    pk_note("%s", pk_output_string(&out));
}
