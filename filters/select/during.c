/*
 * --during and --outside: a stage before the rest of the selection. One reader runs ahead and pairs
 * spans, and a second follows with the records whose spans have ended. So a file and a pipe, and a
 * reporter and pkfilter, give the same.
 */
#include <assert.h>

#include "filters/during/span_cutter.h"
#include "filters/during/span_finder.h"
#include "filters/select/selector.h"
#include "filters/spans/window_marks.h"
#include "format/stream.h"

struct pk_during {
    pk_span_rule_vec rules; /* those for this input; what they point to is the selection's */
    struct pk_input *input;
    struct pk_span_finder *finder;
    struct pk_span_cutter cutter;

    /* Of the reader that runs ahead. It never leaves the other's run. */
    struct pk_gaps gaps;
    uint64_t run_number;
    bool run_has_ended;
    uint64_t known_before_ns; /* every span that starts earlier has been found */
};

/* ---- Ahead ---- */

static struct pk_error *read_ahead(struct pk_during *during)
{
    static const pk_text_vec no_filters;
    struct pk_item item;
    struct pk_batch *batch;
    assert(!during->run_has_ended);
    PK_TRY(pk_input_next_ahead(during->input, &item));
    if (item.kind == PK_ITEM_RUN_BEGIN || item.kind == PK_ITEM_RUN_UPDATE) {
        pk_gaps_find(&during->gaps, item.run, &no_filters, NULL);
        pk_span_finder_describe(during->finder, item.run, during->run_number,
                                during->cutter.windows);
    } else if (item.kind == PK_ITEM_RECORDS) {
        PK_TRY(pk_reader_batch(pk_input_reader_ahead(during->input),
                               pk_span_finder_wants(during->finder) & PK_WANT_RECORDS, &batch));
        during->known_before_ns = pk_span_finder_add(during->finder, &item, &during->gaps, batch);
    } else if (item.kind == PK_ITEM_SEGMENT_END) {
        pk_span_finder_end_segment(during->finder);
    } else if (item.kind == PK_ITEM_RUN_END || item.kind == PK_ITEM_STREAM_END) {
        pk_span_finder_end_run(during->finder);
        during->run_has_ended = true;
    }
    return NULL;
}

/* PK_NO_TIME reaches the run's end. */
static struct pk_error *reach(struct pk_during *during, uint64_t time_ns)
{
    while (time_ns >= during->known_before_ns && !during->run_has_ended)
        PK_TRY(read_ahead(during));
    return pk_span_cutter_reach(&during->cutter, time_ns);
}

/* ---- Behind ---- */

static void describe(struct pk_during *during, const struct pk_run *input)
{
    struct pk_writer *writer = during->cutter.writer;
    struct pk_run run = *input;
    run.fact_count = 0;
    pk_writer_describe(writer, &run);
    for (size_t i = 0; i < input->fact_count; i++)
        if (strcmp(input->facts[i].key, PK_FACT_REMOVED) != 0 &&
            strcmp(input->facts[i].key, PK_FACT_THREADS_START) != 0)
            pk_writer_fact(writer, input->facts[i].key, input->facts[i].value);
    pk_vec_each(rule, &during->rules) {
        PK_AUTO_FREE char *filter = pk_format("%s '%s'", pk_span_rule_option(rule), rule->text);
        pk_writer_fact(writer, PK_FACT_FILTER, filter);
    }
    pk_writer_fact(writer, PK_FACT_THREADS_START,
                   pk_run_starts_selected(input) && !during->cutter.has_during ? "in" : "out");
    pk_span_cutter_describe(&during->cutter, input);
}

static void begin_run(struct pk_during *during, const struct pk_run *run)
{
    struct pk_span_cutter *cutter = &during->cutter;
    pk_windows_destroy(cutter->windows);
    cutter->windows = pk_windows_create(cutter->has_during, pk_run_starts_selected(run));
    pk_graph_text_deinit(&cutter->graph);
    cutter->removed = 0;
    during->run_number++;
    during->run_has_ended = false;
    during->known_before_ns = 0;
}

static struct pk_error *take_records(struct pk_during *during, const struct pk_item *item)
{
    if (item->run->lacks & PK_FIELD_TIME)
        return pk_fail("%s has no time field, which %s needs; record with pkrec, or perf record -T",
                       pk_input_name(during->input), pk_span_rule_option(during->rules.items));
    struct pk_batch *batch;
    PK_TRY(
        pk_reader_batch(pk_input_reader(during->input), PK_WANT_RECORDS | PK_WANT_SPARSE, &batch));
    pk_span_cutter_begin(&during->cutter, item->dictionary);
    for (struct pk_batch_iter at = {0}; at.order < batch->order_count;
         pk_batch_iter_advance(&at, batch)) {
        uint64_t time_ns = pk_batch_iter_time(&at, batch);
        /* A loss is not in time order. */
        if (time_ns != PK_NO_TIME && pk_batch_iter_type(&at, batch) != PK_RECORD_LOSS)
            PK_TRY(reach(during, time_ns));
        PK_TRY(pk_span_cutter_take(&during->cutter, item, batch, &at));
    }
    return NULL;
}

static struct pk_error *take_item(struct pk_during *during, const struct pk_item *item)
{
    struct pk_span_cutter *cutter = &during->cutter;
    switch (item->kind) {
    case PK_ITEM_RUN_BEGIN:
        begin_run(during, item->run);
        describe(during, item->run);
        return NULL;
    case PK_ITEM_RUN_UPDATE:
        describe(during, item->run);
        return NULL;
    case PK_ITEM_RECORDS:
        return take_records(during, item);
    case PK_ITEM_SEGMENT_END:
        pk_copier_forget(cutter->copier);
        return pk_writer_end_segment(cutter->writer);
    case PK_ITEM_RUN_END:
        PK_TRY(reach(during, PK_NO_TIME));
        pk_writer_number_fact(cutter->writer, PK_FACT_REMOVED,
                              pk_run_removed(item->run) + cutter->removed);
        return pk_writer_relay(cutter->writer, pk_input_reader(during->input), item);
    default:
        return NULL;
    }
}

static struct pk_error *run_stage(void *context, struct pk_writer *writer)
{
    struct pk_during *during = context;
    PK_CLEANUP(pk_copier_destroy_at) struct pk_copier *copier = pk_copier_create(writer, NULL);
    during->cutter.writer = writer;
    during->cutter.copier = copier;
    for (struct pk_item item = {0}; item.kind != PK_ITEM_STREAM_END;) {
        PK_TRY(pk_input_next(during->input, &item));
        PK_TRY(take_item(during, &item));
    }
    PK_TRY(pk_span_finder_check(during->finder, pk_input_name(during->input)));
    return pk_input_damage(during->input);
}

/* ---- For the selector ---- */

/* Several inputs share one --during, or have one each. */
static struct pk_error *pick_rules(const pk_span_rule_vec *rules, size_t index, size_t count,
                                   pk_span_rule_vec *picked)
{
    size_t given = pk_span_rules_count(rules, PK_DURING), passed = 0;
    bool has_one_each = count > 1 && given > 1;
    if (has_one_each && given != count)
        return pk_fail_usage("--during is given %zu times, for %zu inputs; give it once, or once "
                             "for each",
                             given, count);
    pk_vec_each(rule, rules)
        if (rule->use != PK_DURING || !has_one_each || passed++ == index)
            pk_vec_push(picked, *rule);
    return NULL;
}

struct pk_error *pk_during_start(const pk_span_rule_vec *rules, size_t index, size_t count,
                                 struct pk_input **input, struct pk_during **started)
{
    struct pk_during *during = *started = PK_NEW(struct pk_during);
    during->input = PK_TAKE(*input);
    PK_TRY(pick_rules(rules, index, count, &during->rules));
    during->cutter.has_during = pk_span_rules_count(&during->rules, PK_DURING);
    during->finder = pk_span_finder_create(&during->rules);
    during->cutter.spans = pk_span_finder_spans(during->finder);
    struct pk_stage stage = {run_stage, during, PK_COPIER_WANTS,
                             pk_span_finder_wants(during->finder)};
    return pk_input_add_stage(during->input, &stage, input);
}

void pk_during_destroy(struct pk_during *during)
{
    if (!during)
        return;
    pk_input_close(during->input);
    pk_span_finder_destroy(during->finder);
    pk_windows_destroy(during->cutter.windows);
    pk_span_cutter_deinit(&during->cutter);
    pk_vec_free(&during->gaps.windows);
    pk_vec_free(&during->rules);
    free(during);
}

bool pk_during_remark(const struct pk_during *during)
{
    return pk_span_finder_remark(during->finder, pk_input_name(during->input));
}
