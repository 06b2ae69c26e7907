#include "filters/commands/part.h"

#include <assert.h>

#include "filters/commands/covered.h"
#include "filters/commands/duplicates.h"
#include "filters/select/gaps.h"
#include "filters/spans/waits.h"
#include "filters/spans/window_marks.h"
#include "format/command/notes.h"
#include "format/command/output.h"
#include "format/reader/reader.h"

/* A part at its next record. */
struct cursor {
    struct pk_part_reader part;
    struct pk_copier *copier;
    struct pk_item item;
    struct pk_waits waits;
    struct pk_batch *batch; /* NULL once the run has ended */
    struct pk_batch_iter at;
    uint64_t time_ns; /* of the record, or of the one before if that is later */
    uint64_t records; /* samples and trace records so far */
    uint64_t segment; /* how many have ended */
};

struct join {
    struct pk_writer *writer;
    struct cursor cursors[PK_MOST_PARTS];
    size_t count;
    struct pk_duplicates duplicates;
    struct pk_covered covered;
    struct pk_gaps gaps;
    uint64_t records;
    bool keeps_marks; /* every part has had the same selection by spans */

    /* Parts that were selected by CPU or event have the same definitions, which are only copied. */
    bool shares_ids;
    struct pk_part_reader definitions;
    uint64_t segments_copied;
};

struct pk_error *pk_part_open(struct pk_part_reader *part, int spool_fd, uint64_t offset,
                              uint32_t want)
{
    *part = (struct pk_part_reader){0};
    pk_source_init(&part->source, spool_fd);
    /* The descriptor's own position is at the end, where writers append. */
    part->source.origin = 0;
    pk_source_seek(&part->source, offset);
    return pk_reader_create_on(&part->source, want, &part->reader);
}

void pk_part_deinit(struct pk_part_reader *part)
{
    pk_reader_destroy(part->reader);
    pk_source_deinit(&part->source);
}

static bool has_waits(const struct pk_run *run)
{
    for (size_t i = 0; i < run->event_count; i++)
        if (pk_event_is_wait(&run->events[i]))
            return true;
    return false;
}

struct pk_error *pk_part_find_next(struct pk_part_reader *spool, struct pk_part *part, bool *found)
{
    uint64_t offset = 0, definitions = 1;
    struct pk_item item;
    do {
        PK_TRY(pk_reader_next(spool->reader, &item));
        const struct pk_chunk *chunk = NULL;
        if (item.kind == PK_ITEM_RUN_BEGIN)
            offset = spool->source.offset;
        else if (item.kind == PK_ITEM_SEGMENT_END)
            definitions++;
        else if (item.kind == PK_ITEM_DEFINITIONS)
            PK_TRY(pk_reader_load(spool->reader, &chunk));
        if (chunk)
            definitions = pk_chunk_fingerprint(chunk, definitions);
    } while (item.kind < PK_ITEM_RUN_END);
    const struct pk_run *run = item.run;
    *found = item.kind == PK_ITEM_RUN_END;
    *part = (struct pk_part){{run->id[0], run->id[1]},
                             run->wall_ns,
                             run->start_ns,
                             offset,
                             has_waits(run) ? 0 : definitions};
    return NULL;
}

static void join_deinit(struct join *join)
{
    pk_part_deinit(&join->definitions);
    for (size_t i = 0; i < join->count; i++) {
        pk_part_deinit(&join->cursors[i].part);
        pk_vec_free(&join->cursors[i].waits.is_wait);
        pk_copier_destroy(join->cursors[i].copier);
    }
    pk_duplicates_deinit(&join->duplicates);
    pk_covered_deinit(&join->covered);
    pk_vec_free(&join->gaps.windows);
}

static bool is_filter(const struct pk_fact *fact)
{
    return strcmp(fact->key, PK_FACT_FILTER) == 0;
}

/* Takes in a part's events and facts. What filters did is told at the end, for all the parts. */
static void describe(struct pk_writer *writer, const struct pk_run *run)
{
    if (!pk_writer_run(writer)) {
        struct pk_run bare = *run;
        bare.event_count = bare.fact_count = 0;
        pk_writer_describe(writer, &bare);
    }
    for (size_t i = pk_writer_run(writer)->event_count; i < run->event_count; i++)
        pk_writer_event(writer, &run->events[i]);
    for (size_t i = 0; i < run->fact_count; i++)
        if (!is_filter(&run->facts[i]) && strcmp(run->facts[i].key, PK_FACT_REMOVED) != 0 &&
            strcmp(run->facts[i].key, PK_FACT_WINDOWS) != 0 &&
            strcmp(run->facts[i].key, PK_FACT_THREADS_START) != 0)
            pk_writer_fact(writer, run->facts[i].key, run->facts[i].value);
}

static struct pk_error *next_batch(struct cursor *cursor, struct pk_writer *writer)
{
    cursor->at = (struct pk_batch_iter){0};
    for (cursor->batch = NULL; !cursor->batch || !cursor->batch->order_count;) {
        cursor->batch = NULL;
        PK_TRY(pk_reader_next(cursor->part.reader, &cursor->item));
        enum pk_item_kind kind = cursor->item.kind;
        if (kind == PK_ITEM_RUN_END || kind == PK_ITEM_STREAM_END)
            return NULL;
        if (kind == PK_ITEM_RUN_BEGIN || kind == PK_ITEM_RUN_UPDATE) {
            describe(writer, cursor->item.run);
            pk_waits_describe(&cursor->waits, cursor->item.run);
        } else if (kind == PK_ITEM_SEGMENT_END) {
            pk_copier_forget(cursor->copier);
            cursor->segment++;
        } else if (kind == PK_ITEM_RECORDS) {
            PK_TRY(pk_reader_batch(cursor->part.reader, PK_WANT_RECORDS | PK_WANT_SPARSE,
                                   &cursor->batch));
        }
    }
    return NULL;
}

static struct pk_error *settle_on_record(struct cursor *cursor, struct pk_writer *writer)
{
    if (!cursor->batch || cursor->at.order == cursor->batch->order_count)
        PK_TRY(next_batch(cursor, writer));
    if (!cursor->batch || pk_batch_iter_type(&cursor->at, cursor->batch) == PK_RECORD_LOSS)
        return NULL;
    uint64_t time_ns = pk_batch_iter_time(&cursor->at, cursor->batch);
    if (time_ns != PK_NO_TIME)
        cursor->time_ns = PK_MAX(cursor->time_ns, time_ns);
    return NULL;
}

static bool precedes(const struct join *join, const struct cursor *one, const struct cursor *other)
{
    return join->shares_ids && one->segment != other->segment ? one->segment < other->segment
                                                              : one->time_ns < other->time_ns;
}

static struct cursor *earliest(struct join *join)
{
    struct cursor *found = NULL;
    for (struct cursor *cursor = join->cursors; cursor < join->cursors + join->count; cursor++)
        if (cursor->batch && (!found || precedes(join, cursor, found)))
            found = cursor;
    return found;
}

static uint64_t time_of_others(const struct join *join, const struct cursor *own)
{
    uint64_t time_ns = PK_NO_TIME;
    for (const struct cursor *part = join->cursors; part < join->cursors + join->count; part++)
        if (part->batch && part != own)
            time_ns = PK_MIN(time_ns, part->time_ns);
    return time_ns;
}

static struct pk_error *copy_next_definitions(struct join *join)
{
    PK_TRY(pk_writer_end_segment(join->writer));
    join->segments_copied++;
    for (struct pk_item item = {0}; item.kind < PK_ITEM_SEGMENT_END;) {
        PK_TRY(pk_reader_next(join->definitions.reader, &item));
        if (item.kind == PK_ITEM_DEFINITIONS)
            PK_TRY(pk_writer_relay(join->writer, join->definitions.reader, &item));
    }
    return NULL;
}

static struct pk_error *copy_record(struct join *join, struct cursor *cursor)
{
    while (join->shares_ids && join->segments_copied <= cursor->segment)
        PK_TRY(copy_next_definitions(join));
    if (!join->shares_ids && pk_writer_segment_due(join->writer))
        PK_TRY(pk_writer_end_segment(join->writer));
    return pk_copier_record(cursor->copier, cursor->item.dictionary, cursor->batch, &cursor->at);
}

/* The thread whose wait the cursor is at; else 0 or less. */
static int32_t waiting_tid(const struct cursor *cursor)
{
    const struct pk_samples *samples = &cursor->batch->samples;
    size_t row = cursor->at.rows[PK_RECORD_SAMPLE];
    return pk_batch_iter_type(&cursor->at, cursor->batch) == PK_RECORD_SAMPLE &&
                   pk_waits_has(&cursor->waits, samples, row)
               ? cursor->item.dictionary->threads[samples->thread[row]].tid
               : 0;
}

/* Copies what no part has given yet of a wait. */
static struct pk_error *take_wait(struct join *join, struct cursor *cursor, int32_t tid)
{
    struct pk_samples *samples = &cursor->batch->samples;
    size_t row = cursor->at.rows[PK_RECORD_SAMPLE];
    uint32_t flags = samples->flags[row] & ~(uint32_t)PK_RECORD_LATE;
    pk_covered_add(&join->covered, tid, pk_wait_stretch(samples, row), cursor->waits.longest_ns);
    pk_vec_each(part, &join->covered.fresh) {
        samples->time_ns[row] = part->stretch.last;
        samples->period[row] = part->stretch.last - part->stretch.first;
        samples->flags[row] = flags | (part->continues ? PK_SAMPLE_CONTINUED : 0U);
        /* The rest of a sample that was cut is no further record of the whole run. */
        join->records += samples->flags[row] == flags;
        PK_TRY(copy_record(join, cursor));
    }
    return NULL;
}

/* Whether the record is there only for a selection by spans. */
static bool serves_marks(const struct cursor *cursor, enum pk_record_type type)
{
    const struct pk_batch *batch = cursor->batch;
    size_t row = cursor->at.rows[type];
    uint32_t flags = type == PK_RECORD_SAMPLE     ? batch->samples.flags[row]
                     : type == PK_RECORD_SIDEBAND ? batch->sideband[row].flags
                     : type == PK_RECORD_TRACE    ? batch->traces[row].flags
                                                  : 0;
    return flags & (PK_RECORD_EXCLUDED | PK_SIDEBAND_WINDOW) &&
           pk_run_has_window_marks(cursor->item.run);
}

/* Whether it is a blanked copy of another thread's record: see neighbours.h. */
static bool is_blanked(const struct cursor *cursor, enum pk_record_type type)
{
    const struct pk_batch *batch = cursor->batch;
    size_t row = cursor->at.rows[type];
    if (type == PK_RECORD_SAMPLE)
        return batch->samples.flags[row] & PK_RECORD_EXCLUDED && !batch->samples.thread[row];
    return batch->traces[row].flags & PK_RECORD_EXCLUDED && !batch->traces[row].thread;
}

static struct pk_error *take_record(struct join *join, struct cursor *cursor)
{
    const struct pk_dictionary *dictionary = join->shares_ids ? NULL : cursor->item.dictionary;
    enum pk_record_type type = pk_batch_iter_type(&cursor->at, cursor->batch);
    bool counts = type == PK_RECORD_SAMPLE || type == PK_RECORD_TRACE;
    cursor->records += counts;
    int32_t tid = waiting_tid(cursor);
    if (tid > 0) {
        PK_TRY(take_wait(join, cursor, tid));
    } else if ((join->keeps_marks || !serves_marks(cursor, type)) &&
               pk_duplicates_admit(&join->duplicates, (size_t)(cursor - join->cursors), dictionary,
                                   cursor->batch, &cursor->at, time_of_others(join, cursor))) {
        PK_TRY(copy_record(join, cursor));
        join->records += counts && !is_blanked(cursor, type);
    }
    pk_batch_iter_advance(&cursor->at, cursor->batch);
    return settle_on_record(cursor, join->writer);
}

static void list_filters(struct pk_output *out, const struct pk_run *run)
{
    for (size_t i = 0, listed = 0; i < run->fact_count; i++)
        if (is_filter(&run->facts[i]))
            pk_output_printf(out, "%s%s", listed++ ? " " : "", run->facts[i].value);
}

static void list_span_filters(struct pk_output *out, const struct pk_run *run)
{
    for (size_t i = 0; i < run->fact_count; i++) {
        const char *value = run->facts[i].value;
        if (is_filter(&run->facts[i]) &&
            (strstr(value, "--during '") || strstr(value, "--outside '")))
            pk_output_printf(out, "%s\n", value);
    }
}

static bool have_same_marks(const struct join *join)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output first = PK_OUTPUT_IN_MEMORY;
    list_span_filters(&first, join->cursors[0].item.run);
    for (const struct cursor *part = join->cursors; part < join->cursors + join->count; part++) {
        PK_CLEANUP(pk_output_deinit) struct pk_output own = PK_OUTPUT_IN_MEMORY;
        list_span_filters(&own, part->item.run);
        if (!pk_run_has_window_marks(part->item.run) ||
            strcmp(pk_output_string(&own), pk_output_string(&first)) != 0)
            return false;
    }
    return true;
}

/* Parts that add up to the whole run are filtered no longer. Otherwise any one's filters apply. */
static void describe_filters(struct join *join)
{
    /* A part that was stopped early knows only that it lacks something. */
    uint64_t whole = 0;
    for (const struct cursor *part = join->cursors; part < join->cursors + join->count; part++)
        whole = PK_MAX(whole, part->records + pk_run_removed(part->item.run));
    /* A gap may lie within one piece of a wait, and so take no record away. */
    bool cuts_waits = join->cursors[0].waits.longest_ns && join->gaps.windows.count > 1;
    if (join->records >= whole && !cuts_waits)
        return;
    PK_CLEANUP(pk_output_deinit) struct pk_output all = PK_OUTPUT_IN_MEMORY;
    for (size_t i = 0; i < join->count; i++) {
        pk_output_text(&all, i ? " or " : "");
        list_filters(&all, join->cursors[i].item.run);
    }
    pk_writer_fact(join->writer, PK_FACT_FILTER, pk_output_string(&all));
    pk_gaps_write(&join->gaps, join->writer);
    pk_writer_number_fact(join->writer, PK_FACT_REMOVED, whole - join->records);
}

struct pk_error *pk_parts_join(int spool_fd, const struct pk_part *parts, size_t count,
                               struct pk_writer *writer)
{
    assert(count);
    PK_CLEANUP(join_deinit) struct join join = {.writer = writer, .gaps.is_cut = true};
    join.shares_ids = parts->definitions;
    for (size_t i = 1; i < count; i++)
        join.shares_ids &= parts[i].definitions == parts->definitions;
    if (join.shares_ids)
        PK_TRY(pk_part_open(&join.definitions, spool_fd, parts->offset, 0));
    while (join.count < count) {
        struct cursor *cursor = &join.cursors[join.count];
        cursor->copier =
            pk_copier_create(writer, &(struct pk_copier_hooks){.keeps_ids = join.shares_ids});
        PK_TRY(pk_part_open(&cursor->part, spool_fd, parts[join.count++].offset,
                            join.shares_ids ? 0 : PK_COPIER_WANTS));
        PK_TRY(settle_on_record(cursor, writer));
        pk_gaps_add_part(&join.gaps, cursor->item.run);
    }
    /* Readers must know of a gap before they come to it. */
    join.keeps_marks = have_same_marks(&join);
    if (join.keeps_marks)
        pk_writer_fact(writer, PK_FACT_THREADS_START,
                       pk_run_fact(join.cursors[0].item.run, PK_FACT_THREADS_START));
    if (join.gaps.windows.count > 1)
        pk_gaps_write(&join.gaps, writer);
    for (struct cursor *cursor; (cursor = earliest(&join));)
        PK_TRY(take_record(&join, cursor));
    describe_filters(&join);
    const char *damage = NULL;
    bool met_unknown = false;
    for (size_t i = 0; i < count; i++) {
        damage = damage ? damage : pk_reader_run_damage(join.cursors[i].part.reader);
        met_unknown |= pk_reader_met_unknown(join.cursors[i].part.reader);
    }
    if (met_unknown)
        pk_note_dropped_unknown();
    return pk_writer_end_run(writer, damage);
}
