#include "filters/select/summary.h"

#include "filters/select/time_ranges.h"
#include "filters/spans/waits.h"
#include "filters/spans/window_marks.h"
#include "format/codec/coding.h"
#include "format/stream.h"

void pk_summary_init(struct pk_summary *summary, const char *name, const pk_text_vec *own_filters)
{
    *summary = (struct pk_summary){.complete = true, .first_ns = PK_NO_TIME, .last_ns = PK_NO_TIME};
    summary->name = pk_arena_strdup(&summary->arena, name);
    pk_vec_each(filter, own_filters)
        pk_vec_push(&summary->filters, pk_arena_strdup(&summary->arena, *filter));
}

void pk_summary_deinit(struct pk_summary *summary)
{
    void *vectors[] = {&summary->events,  &summary->runs,     &summary->undecoded,
                       &summary->filters, &summary->warnings, &summary->run_events};
    for (size_t i = 0; i < PK_COUNT(vectors); i++)
        pk_vec_free(vectors[i]);
    pk_map_deinit(&summary->span_costs);
    pk_strings_deinit(&summary->event_names);
    pk_strings_deinit(&summary->undecoded_names);
    pk_strings_deinit(&summary->remarks);
    pk_arena_deinit(&summary->arena);
}

static struct pk_run_summary *open_run(struct pk_summary *summary)
{
    return &summary->runs.items[summary->runs.count - 1];
}

/* ---- Descriptions ---- */

static struct pk_event own_event(struct pk_summary *summary, struct pk_event event)
{
    event.name = pk_arena_strdup(&summary->arena, event.name);
    event.unit = pk_arena_strdup(&summary->arena, event.unit);
    return event;
}

/* Two units have a meaning that a field of the same name does not share. */
static const char *unit_of_field(const char *field)
{
    return !strcmp(field, "ns")        ? PK_FIELD_PREFIX "ns"
           : !strcmp(field, "samples") ? PK_FIELD_PREFIX "samples"
                                       : field;
}

static void add_event(struct pk_summary *summary, const struct pk_event *described)
{
    struct pk_event weighed = *described, *event = &weighed;
    if (summary->weight.field)
        weighed.unit = unit_of_field(summary->weight.field);
    /* Counts and periods do not add up, so a digit before the name keeps them apart. */
    PK_AUTO_FREE char *key = pk_format("%d%s", pk_event_lacks_periods(event), event->name);
    uint32_t index = pk_strings_intern_text(&summary->event_names, key) - 1;
    if (index == summary->events.count)
        pk_vec_push(&summary->events,
                    {.event = own_event(summary, *event), .is_wait = pk_event_is_wait(event)});
    struct pk_event_summary *counted = &summary->events.items[index];
    counted->run_count += counted->last_run != summary->runs.count;
    counted->last_run = summary->runs.count;
    struct pk_event *known = &counted->event;
    known->flags |= event->flags;
    if (event->flags & PK_EVENT_TRACKING && !summary->tracking_event)
        summary->tracking_event = known->name;
    pk_vec_push(&summary->run_events, index);
}

/* The summary's copy of the text, or NULL when it has been seen before. */
static const char *new_remark(struct pk_summary *summary, const char *text)
{
    size_t known = PK_MAX(summary->remarks.rows.count, 1U);
    uint32_t id = pk_strings_intern_text(&summary->remarks, text);
    return id < known ? NULL : pk_strings_get(&summary->remarks, id).data;
}

static void add_fact(struct pk_summary *summary, const struct pk_fact *fact)
{
    for (size_t i = 0; strcmp(fact->key, PK_FACT_SPAN_EVENT) == 0 && i < summary->events.count; i++)
        if (strcmp(summary->events.items[i].event.name, fact->value) == 0)
            summary->events.items[i].is_for_spans = true;
    bool is_filter = strcmp(fact->key, PK_FACT_FILTER) == 0;
    const char *text = is_filter || strcmp(fact->key, PK_FACT_WARNING) == 0
                           ? new_remark(summary, fact->value)
                           : NULL;
    if (!text)
        return;
    pk_text_vec *list = is_filter ? &summary->filters : &summary->warnings;
    size_t place = is_filter ? summary->carried_filters++ : list->count;
    pk_vec_push(list, NULL);
    memmove(list->items + place + 1, list->items + place, (list->count - 1 - place) * sizeof text);
    list->items[place] = text;
}

void pk_summary_update_run(struct pk_summary *summary, const struct pk_run *run)
{
    summary->is_of_spans |= !pk_run_starts_selected(run);
    summary->run_events.count = 0;
    for (size_t i = 0; i < run->event_count; i++)
        add_event(summary, &run->events[i]);
    for (size_t i = 0; i < run->fact_count; i++)
        add_fact(summary, &run->facts[i]);
}

/* Without events and facts, which may still change. */
static struct pk_run own_run(struct pk_summary *summary, struct pk_run run)
{
    run.host = pk_arena_strdup(&summary->arena, run.host);
    run.clock = pk_arena_strdup(&summary->arena, run.clock);
    run.events = NULL;
    run.facts = NULL;
    run.event_count = run.fact_count = 0;
    return run;
}

void pk_summary_begin_run(struct pk_summary *summary, const struct pk_run *run, uint64_t number)
{
    pk_vec_push(&summary->runs, {.run = own_run(summary, *run),
                                 .number = number,
                                 .first_ns = PK_NO_TIME,
                                 .last_ns = PK_NO_TIME});
    pk_summary_update_run(summary, run);
}

static void end_span_cost(struct pk_summary *summary, uint32_t event, uint64_t cost)
{
    summary->events.items[summary->run_events.items[event]].span_squares +=
        (double)cost * (double)cost;
}

void pk_summary_end_run(struct pk_summary *summary, const struct pk_run *run, bool complete)
{
    for (size_t i = 0; i < summary->span_costs.capacity; i++) {
        struct pk_map_slot slot = summary->span_costs.slots[i];
        if (slot.value)
            end_span_cost(summary, (uint32_t)slot.key, slot.value);
    }
    pk_map_clear(&summary->span_costs);
    struct pk_arena *arena = &summary->arena;
    struct pk_event *events = pk_arena_alloc(arena, run->event_count * sizeof *events);
    struct pk_fact *facts = pk_arena_alloc(arena, run->fact_count * sizeof *facts);
    for (size_t i = 0; i < run->event_count; i++)
        events[i] = own_event(summary, run->events[i]);
    for (size_t i = 0; i < run->fact_count; i++)
        facts[i] = (struct pk_fact){pk_arena_strdup(arena, run->facts[i].key),
                                    pk_arena_strdup(arena, run->facts[i].value)};
    struct pk_run_summary *ended = open_run(summary);
    ended->run = own_run(summary, *run);
    ended->run.events = events;
    ended->run.event_count = run->event_count;
    ended->run.facts = facts;
    ended->run.fact_count = run->fact_count;
    ended->complete = complete;
    summary->removed += pk_run_removed(run);
    summary->complete &= complete;
}

/* ---- Records ---- */

static struct pk_event_summary *event_at(struct pk_summary *summary, uint32_t event)
{
    return &summary->events.items[summary->run_events.items[event]];
}

static void add_cost(struct pk_summary *summary, uint32_t event, uint32_t flags, uint64_t count,
                     uint64_t period)
{
    struct pk_event_summary *counted = event_at(summary, event);
    if (flags & PK_SAMPLE_CONTINUED)
        count = 0;
    counted->period += period;
    counted->period_all_names += period;
    if (flags & PK_SAMPLE_UNSAMPLED) {
        counted->unsampled_ns += period;
        summary->unsampled_ns += period;
        open_run(summary)->unsampled_ns += period;
        return;
    }
    counted->samples += count;
    counted->truncated_period += flags & PK_SAMPLE_TRUNCATED ? period : 0;
    if (flags & PK_SAMPLE_COMPANION)
        return;
    summary->samples += count;
    open_run(summary)->samples += count;
    if (flags & PK_SAMPLE_TRUNCATED) {
        uint32_t reason = flags >> PK_TRUNCATION_SHIFT & PK_TRUNCATION_MASK;
        summary->truncated_stacks += count;
        summary->truncated_by[reason < PK_COUNT(summary->truncated_by) ? reason : 0] += count;
    }
    /* Cutting a wait puts it out of order, which is no fault of the recording. */
    summary->late += flags & PK_RECORD_LATE && !counted->is_wait ? count : 0;
}

/* 0 for a sample of the batch's first event that has no flags. */
static inline uint32_t oddities(const struct pk_samples *samples, size_t row)
{
    return (samples->event[row] ^ samples->event[0]) | samples->flags[row];
}

PK_VECTORISED static void add_samples(struct pk_summary *summary, const struct pk_samples *samples)
{
    if (!samples->count)
        return;
    /* Most batches are of one event and have no flags: one vectorisable pass finds out. */
    uint64_t period = 0;
    uint32_t unusual = 0;
    for (size_t i = 0; i < samples->count; i++) {
        period += samples->period[i];
        unusual |= oddities(samples, i);
    }
    uint64_t count = samples->count;
    for (size_t i = 0; unusual && i < samples->count; i++) {
        if (!oddities(samples, i))
            continue;
        add_cost(summary, samples->event[i], samples->flags[i], 1, samples->period[i]);
        count--;
        period -= samples->period[i];
    }
    add_cost(summary, samples->event[0], 0, count, period);
}

void pk_summary_add_all_names(struct pk_summary *summary, const struct pk_samples *samples,
                              const uint8_t *before_names, const uint8_t *selected)
{
    for (size_t i = 0; i < samples->count; i++) {
        if (!before_names[i] || selected[i])
            continue;
        event_at(summary, samples->event[i])->period_all_names += samples->period[i];
        if (samples->flags[i] & PK_SAMPLE_UNSAMPLED)
            open_run(summary)->unsampled_left_out_ns += samples->period[i];
    }
}

void pk_summary_count_traces(struct pk_summary *summary, const struct pk_samples *traces)
{
    summary->counted_traces += traces->count;
    for (size_t i = 0; i < traces->count; i++) {
        struct pk_event_summary *counted = event_at(summary, traces->event[i]);
        counted->counted_traces++;
        counted->period += traces->period[i];
        counted->period_all_names += traces->period[i];
    }
}

void pk_summary_uncount_traces(struct pk_summary *summary)
{
    summary->counted_traces = 0;
    pk_vec_each(event, &summary->events) {
        event->period -= event->counted_traces;
        event->period_all_names -= event->counted_traces;
        event->counted_traces = 0;
    }
}

static void add_undecoded(struct pk_summary *summary, const struct pk_loss *loss)
{
    uint32_t id = pk_strings_intern(&summary->undecoded_names, loss->what, strlen(loss->what) + 1);
    if (id > summary->undecoded.count)
        pk_vec_push(&summary->undecoded, {pk_strings_get(&summary->undecoded_names, id).data, 0});
    summary->undecoded.items[id - 1].count += loss->count;
}

static void add_loss(struct pk_summary *summary, const struct pk_loss *loss)
{
    uint64_t count = PK_MAX(loss->count, 1U);
    if (loss->kind == PK_LOSS_UNDECODED) {
        add_undecoded(summary, loss);
    } else if (loss->kind == PK_LOSS_THROTTLE) {
        summary->throttles += count;
        open_run(summary)->throttles += count;
    } else {
        summary->lost += count;
        summary->lost_more |= !loss->count;
        open_run(summary)->lost += count;
    }
}

void pk_summary_add_task_names(struct pk_summary *summary, const struct pk_dictionary *dictionary,
                               const struct pk_batch *batch)
{
    struct pk_run_summary *run = open_run(summary);
    for (size_t i = 0; batch->sideband && i < batch->sideband_count; i++) {
        const struct pk_sideband *record = &batch->sideband[i];
        if (record->type != PK_SIDEBAND_COMM ||
            record->flags & (PK_SIDEBAND_EXEC | PK_SIDEBAND_WINDOW))
            continue;
        run->names_init |= dictionary->threads[record->thread].pid == 1;
        run->names_kthreadd |= dictionary->threads[record->thread].pid == 2;
    }
}

void pk_summary_add_span(struct pk_summary *summary, const struct pk_sideband *mark)
{
    struct pk_span_summary *sums[] = {&summary->spans, &open_run(summary)->spans};
    for (size_t i = 0; i < PK_COUNT(sums); i++) {
        sums[i]->count++;
        sums[i]->partial += !!(mark->flags & PK_SIDEBAND_PARTIAL);
        sums[i]->ns += (double)mark->length;
        sums[i]->ns_squares += (double)mark->length * (double)mark->length;
    }
}

static void begin_span_costs(struct pk_summary *summary, int32_t tid)
{
    for (uint32_t event = 0; event < summary->run_events.count; event++) {
        uint64_t key = pk_pair((uint32_t)tid, event), cost = pk_map_get(&summary->span_costs, key);
        if (cost) {
            end_span_cost(summary, event, cost);
            pk_map_remove(&summary->span_costs, key);
        }
    }
}

void pk_summary_add_span_costs(struct pk_summary *summary, const struct pk_dictionary *dictionary,
                               const struct pk_batch *batch)
{
    const struct pk_samples *samples = &batch->samples;
    for (size_t i = 0, rows[PK_RECORD_TYPES] = {0}; i < batch->order_count; i++) {
        size_t row = rows[batch->order[i]]++;
        if (batch->order[i] == PK_RECORD_SIDEBAND) {
            const struct pk_sideband *record = &batch->sideband[row];
            if (pk_is_window_mark(record) && record->length)
                begin_span_costs(summary, dictionary->threads[record->thread].tid);
        } else if (batch->order[i] == PK_RECORD_SAMPLE &&
                   !(samples->flags[row] & PK_RECORD_EXCLUDED)) {
            uint64_t key = pk_pair((uint32_t)dictionary->threads[samples->thread[row]].tid,
                                   samples->event[row]);
            uint64_t cost = pk_map_get(&summary->span_costs, key) + samples->period[row];
            if (cost)
                pk_map_put(&summary->span_costs, key, cost);
        }
    }
}

void pk_summary_begin_by(struct pk_summary *summary, uint64_t time_ns)
{
    summary->first_ns = PK_MIN(summary->first_ns, time_ns);
    open_run(summary)->first_ns = PK_MIN(open_run(summary)->first_ns, time_ns);
}

void pk_summary_add(struct pk_summary *summary, const struct pk_batch *batch,
                    const struct pk_extent *whole)
{
    uint64_t first_ns = whole ? whole->first_ns : PK_NO_TIME;
    uint64_t last_ns = whole ? whole->last_ns : PK_NO_TIME;
    uint64_t traces = whole && !batch->traces ? whole->counts[PK_RECORD_TRACE] : 0;
    add_samples(summary, &batch->samples);
    for (size_t i = 0; !whole && i < batch->samples.count; i++)
        pk_span_widen(&first_ns, &last_ns, batch->samples.time_ns[i], batch->samples.time_ns[i]);
    for (size_t i = 0; batch->traces && i < batch->trace_count; i++) {
        const struct pk_trace *trace = &batch->traces[i];
        if (trace->flags & PK_TRACE_COMMENT)
            continue;
        traces++;
        pk_span_widen(&first_ns, &last_ns, trace->time_ns, trace->time_ns);
        if (trace->event != PK_NO_EVENT)
            event_at(summary, trace->event)->trace_records++;
    }
    for (size_t i = 0; i < batch->loss_count; i++)
        add_loss(summary, &batch->losses[i]);

    struct pk_run_summary *run = open_run(summary);
    for (size_t i = 0; batch->sideband && i < batch->sideband_count; i++)
        run->task_exits += batch->sideband[i].type == PK_SIDEBAND_EXIT;
    summary->branches += whole ? whole->branch_count : batch->branches.count;
    summary->trace_records += traces;
    run->trace_records += traces;
    pk_span_widen(&summary->first_ns, &summary->last_ns, first_ns, last_ns);
    pk_span_widen(&run->first_ns, &run->last_ns, first_ns, last_ns);
}
