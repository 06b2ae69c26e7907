/*
 * A selection by CPU, time or event keeps the input's ids, and copies whole chunks where it can.
 * One by process, thread or name rebuilds the dictionary, so that nothing else is left in it.
 */
#include "filters/commands/filter.h"

#include "filters/commands/neighbours.h"
#include "filters/commands/sideband_hold.h"
#include "filters/select/selector.h"
#include "format/codec/batch.h"
#include "format/command/jobs.h"
#include "format/command/notes.h"
#include "format/writer/copier.h"
#include "format/writer/writer.h"

enum {
    FEW_RECORDS = 4096, /* do not repay a job */
    MOST_ENCODINGS = 6, /* at once; more would wait for the selection */
};

/* A batch on its way out. */
struct encoding {
    struct pk_job job;
    struct pk_batch_store store;
    struct pk_encoder encoder;
    struct pk_error *outcome;
};

struct filter {
    struct pk_selector selector;
    struct pk_writer *writer;
    struct encoding encodings[MOST_ENCODINGS]; /* a ring, whose batches precede any other chunk */
    size_t submitted, written;
    struct pk_copier *copier; /* when the dictionary is rebuilt */
    struct pk_sideband_hold hold;
    struct pk_neighbours neighbours; /* in use if it has its selector */
    uint64_t removed;                /* samples and trace records, of this run */
    bool dropped_unknown;
};

static void filter_deinit(struct filter *filter)
{
    for (struct encoding *encoding = filter->encodings;
         encoding < filter->encodings + MOST_ENCODINGS; encoding++) {
        pk_job_cancel(&encoding->job);
        pk_batch_store_deinit(&encoding->store);
        pk_encoder_deinit(&encoding->encoder);
        pk_error_free(encoding->outcome);
    }
    pk_selector_deinit(&filter->selector);
    pk_copier_destroy(filter->copier);
    pk_writer_destroy(filter->writer);
    pk_neighbours_deinit(&filter->neighbours);
    pk_hold_deinit(&filter->hold);
}

static struct pk_reader *reader_of(struct filter *filter)
{
    return pk_input_reader(filter->selector.input);
}

static void describe(struct filter *filter, const struct pk_run *input)
{
    struct pk_run run = *input;
    run.fact_count = 0;
    pk_writer_describe(filter->writer, &run);
    for (const struct pk_fact *fact = input->facts; fact && fact < input->facts + input->fact_count;
         fact++) {
        /* The command line may name the processes that are being left out. */
        bool leaks = pk_selection_is_private(filter->selector.selection) &&
                     strcmp(fact->key, PK_FACT_COMMAND) == 0;
        bool is_restated =
            strcmp(fact->key, PK_FACT_REMOVED) == 0 || strcmp(fact->key, PK_FACT_WINDOWS) == 0;
        if (!leaks && !is_restated)
            pk_writer_fact(filter->writer, fact->key, fact->value);
    }
    pk_vec_each(option, &filter->selector.filters)
        pk_writer_fact(filter->writer, PK_FACT_FILTER, *option);
    pk_gaps_write(&filter->selector.gaps, filter->writer);
    if (filter->neighbours.selector)
        pk_neighbours_describe(&filter->neighbours, input, filter->writer);
}

/* Whether a chunk can be dropped by its header alone. */
static bool holds_nothing_wanted(const struct pk_extent *extent, enum pk_coverage coverage)
{
    return coverage == PK_COVERS_NONE && !extent->has_comments &&
           !extent->counts[PK_RECORD_SIDEBAND] && !extent->counts[PK_RECORD_LOSS];
}

/* Of a chunk whose samples are all dropped, their columns are left undecoded. */
static uint32_t columns_for(enum pk_coverage coverage)
{
    return coverage == PK_COVERS_NONE
               ? PK_WANT_SIDEBAND | PK_WANT_TRACES | PK_WANT_LOSSES | PK_WANT_ORDER
               : PK_WANT_RECORDS | PK_WANT_SPARSE;
}

static void keep_marked(struct filter *filter, struct pk_batch *batch)
{
    size_t before = batch->samples.count + batch->trace_count;
    pk_batch_keep(batch, filter->selector.keep);
    filter->removed += before - batch->samples.count - batch->trace_count;
}

static size_t ring_size(void)
{
    return PK_MIN(pk_cores(), (size_t)MOST_ENCODINGS);
}

static struct pk_error *write_oldest(struct filter *filter)
{
    struct encoding *encoding = &filter->encodings[filter->written++ % ring_size()];
    pk_job_wait(&encoding->job);
    PK_TRY(PK_TAKE(encoding->outcome));
    return pk_writer_encoded_batch(filter->writer, &encoding->encoder);
}

static struct pk_error *finish_writing(void *context)
{
    struct filter *filter = context;
    while (filter->written < filter->submitted)
        PK_TRY(write_oldest(filter));
    return NULL;
}

static struct pk_error *relay(struct filter *filter, const struct pk_item *item)
{
    PK_TRY(finish_writing(filter));
    return pk_writer_relay(filter->writer, reader_of(filter), item);
}

static void encode(struct pk_job *job, size_t core)
{
    (void)core;
    struct encoding *encoding = (struct encoding *)job;
    encoding->outcome = pk_records_encode(&encoding->encoder, &encoding->store.batch, 0);
}

static struct pk_error *write_batch(struct filter *filter, const struct pk_batch *batch)
{
    if (batch->order_count + batch->branches.count <= FEW_RECORDS || pk_cores() == 1) {
        PK_TRY(finish_writing(filter));
        return pk_writer_batch(filter->writer, batch);
    }
    if (filter->submitted - filter->written == ring_size())
        PK_TRY(write_oldest(filter));
    struct encoding *encoding = &filter->encodings[filter->submitted++ % ring_size()];
    pk_reader_trade_batch(reader_of(filter), &encoding->store);
    encoding->job.run = encode;
    pk_job_submit(&encoding->job);
    return NULL;
}

static struct pk_error *pass_records(struct filter *filter, const struct pk_item *item,
                                     enum pk_coverage coverage)
{
    struct pk_selector *selector = &filter->selector;
    struct pk_reader *reader = reader_of(filter);
    struct pk_batch *batch;
    if (coverage == PK_COVERS_ALL) {
        PK_TRY(pk_reader_batch(reader, PK_WANT_SIDEBAND | PK_WANT_LOSSES, &batch));
        if (pk_selector_mark(selector, item, coverage, batch))
            return relay(filter, item);
    }
    PK_TRY(pk_reader_batch(reader, columns_for(coverage), &batch));
    if (pk_selector_mark(selector, item, coverage, batch))
        return relay(filter, item);
    filter->dropped_unknown |= pk_reader_has_unknown_columns(reader);
    keep_marked(filter, batch);
    if (batch->order_count > PK_MAX_CHUNK_ROWS)
        return pk_fail("--time cuts the waits of one chunk into more than %d pieces; give fewer "
                       "ranges",
                       PK_MAX_CHUNK_ROWS);
    return write_batch(filter, batch);
}

static struct pk_error *tend_hold(struct filter *filter, const struct pk_dictionary *dictionary,
                                  const struct pk_batch *batch)
{
    pk_vec_each(key, &filter->selector.new_survivors)
        PK_TRY(pk_hold_release(&filter->hold, *key, filter->writer));
    const pk_u32_vec *undecided = &filter->selector.undecided;
    for (size_t row = 0, next = 0; row < batch->sideband_count; row++) {
        const struct pk_sideband *record = &batch->sideband[row];
        const struct pk_thread *thread = &dictionary->threads[record->thread];
        if (next < undecided->count && undecided->items[next] == row) {
            pk_hold_add(&filter->hold, dictionary, record,
                        pk_selector_has_thread(&filter->selector, dictionary, record->thread));
            next++;
        }
        if (record->type == PK_SIDEBAND_EXIT && thread->pid == thread->tid)
            pk_hold_drop(&filter->hold, thread->pid);
    }
    return NULL;
}

static struct pk_error *rebuild_records(struct filter *filter, const struct pk_item *item,
                                        enum pk_coverage coverage)
{
    struct pk_batch *batch;
    uint32_t dense = filter->neighbours.has_events ? PK_WANT_SPARSE : 0;
    PK_TRY(pk_reader_batch(reader_of(filter), columns_for(coverage) & ~dense, &batch));
    pk_focus_apply(&filter->selector.focus, batch);
    pk_selector_mark(&filter->selector, item, coverage, batch);
    PK_TRY(tend_hold(filter, item->dictionary, batch));
    if (filter->neighbours.selector)
        pk_neighbours_blank(&filter->neighbours, item, batch);
    keep_marked(filter, batch);
    for (struct pk_batch_iter at = {0}; at.order < batch->order_count;
         pk_batch_iter_advance(&at, batch)) {
        const struct pk_sideband *sideband = pk_batch_iter_type(&at, batch) == PK_RECORD_SIDEBAND
                                                 ? &batch->sideband[at.rows[PK_RECORD_SIDEBAND]]
                                                 : NULL;
        PK_TRY(sideband && !pk_selector_has_thread(&filter->selector, item->dictionary,
                                                   sideband->thread)
                   ? pk_write_unnamed(filter->writer, item->dictionary, sideband)
                   : pk_copier_record(filter->copier, item->dictionary, batch, &at));
    }
    return pk_writer_flush(filter->writer);
}

static struct pk_error *take_records(struct filter *filter, const struct pk_item *item)
{
    enum pk_coverage coverage = pk_selector_coverage(&filter->selector, &item->extent);
    if (holds_nothing_wanted(&item->extent, coverage)) {
        filter->removed +=
            item->extent.counts[PK_RECORD_SAMPLE] + item->extent.counts[PK_RECORD_TRACE];
        return NULL;
    }
    return filter->copier ? rebuild_records(filter, item, coverage)
                          : pass_records(filter, item, coverage);
}

static void finish_run(struct filter *filter, const struct pk_run *input)
{
    if (pk_run_fact(pk_writer_run(filter->writer), PK_FACT_FILTER))
        pk_writer_number_fact(filter->writer, PK_FACT_REMOVED,
                              pk_run_removed(input) + filter->removed);
    filter->removed = 0;
    pk_hold_deinit(&filter->hold);
}

static struct pk_error *take_item(struct filter *filter, const struct pk_item *item)
{
    if (item->kind != PK_ITEM_RECORDS)
        PK_TRY(finish_writing(filter));
    switch (item->kind) {
    case PK_ITEM_RUN_BEGIN:
    case PK_ITEM_RUN_UPDATE:
        describe(filter, item->run);
        return NULL;
    case PK_ITEM_RECORDS:
        return take_records(filter, item);
    case PK_ITEM_DEFINITIONS:
    case PK_ITEM_UNKNOWN:
        if (filter->copier)
            return NULL;
        break;
    case PK_ITEM_SEGMENT_END:
        if (filter->copier)
            pk_copier_forget(filter->copier);
        pk_neighbours_end_segment(&filter->neighbours);
        break;
    case PK_ITEM_RUN_END:
        finish_run(filter, item->run);
        break;
    case PK_ITEM_STREAM_END:
        break;
    }
    return relay(filter, item);
}

struct pk_error *pk_filter(const struct pk_input_options *input,
                           const struct pk_selection *selection, int fd)
{
    PK_CLEANUP(filter_deinit) struct filter filter = {0};
    bool rebuilds = pk_selection_is_private(selection) || selection->hide.count;
    struct pk_input_options options = *input;
    options.keeps_chunks = true;
    PK_TRY(pk_selector_open(&filter.selector, selection, &options, rebuilds ? PK_COPIER_WANTS : 0,
                            0, 0));
    PK_TRY(pk_writer_create(fd, NULL, &filter.writer));
    /* A failed write must not wait for more input to be noticed. */
    pk_input_on_idle(filter.selector.input, finish_writing, &filter);
    if (rebuilds)
        filter.copier = pk_copier_create(filter.writer, NULL);
    if (pk_selection_is_private(selection))
        filter.neighbours.selector = &filter.selector;
    for (struct pk_item item = {0}; item.kind != PK_ITEM_STREAM_END;) {
        PK_TRY(pk_selector_next(&filter.selector, &item));
        PK_TRY(take_item(&filter, &item));
    }
    if (rebuilds ? pk_reader_met_unknown(reader_of(&filter)) : filter.dropped_unknown)
        pk_note_dropped_unknown();
    pk_selector_remark(&filter.selector);
    return pk_writer_pass_end(filter.writer, pk_input_damage(filter.selector.input));
}
