/* Runs, segments, and the order in which chunks leave. */
#include "format/writer/writer.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "format/reader/reader.h"
#include "format/stream.h"

#define SEGMENT_SPAN_NS 60000000000U

enum {
    SEGMENT_DEFINITION_BYTES = 16 << 20,
    SEGMENT_LEAST_RECORDS = 1024, /* sparse input would repeat its names for each record */

    /* Held for deferred frames: more than gathers while the kernel lists its symbols. */
    MOST_HELD_CHUNKS = 32,
    MOST_HELD_DEFINITION_BYTES = 8 << 20,
    MOST_UNSENT_BYTES = 8 << 20,
};

struct pk_error *pk_writer_create(int fd, const struct pk_writer_options *options,
                                  struct pk_writer **writer)
{
    struct pk_writer_options given = {0};
    if (options)
        memcpy(&given, options, options->size ? PK_MIN(options->size, sizeof given) : sizeof given);
    *writer = calloc(1, sizeof **writer);
    if (!*writer)
        return pk_error_no_memory();
    (*writer)->fd = fd;
    (*writer)->encoder.fast = given.fast;
    (*writer)->late_details = given.late_details;
    (*writer)->generation = 1;
    (*writer)->segment_first_ns = PK_NO_TIME;
    return NULL;
}

void pk_writer_destroy(struct pk_writer *writer)
{
    if (!writer)
        return;
    pk_error_free(writer->failure);
    pk_encoder_deinit(&writer->encoder);
    pk_vec_free(&writer->header);
    pk_vec_free(&writer->out);
    pk_vec_free(&writer->root_stacks);
    pk_run_store_deinit(&writer->run);
    pk_strings_deinit(&writer->strings);
    for (size_t table = 0; table < PK_COUNT(writer->tables); table++)
        pk_rows_deinit(&writer->tables[table]);
    pk_chains_deinit(&writer->depths);
    pk_held_chunks_clear(&writer->copied_definitions);
    pk_held_chunks_clear(&writer->held_records);
    pk_batch_store_deinit(&writer->records);
    free(writer);
}

void pk_writer_note(struct pk_writer *writer, struct pk_error *outcome)
{
    if (writer->failure)
        pk_error_free(outcome);
    else
        writer->failure = outcome;
}

struct pk_error *pk_writer_check(struct pk_writer *writer, struct pk_error *outcome)
{
    pk_writer_note(writer, outcome);
    return writer->failure ? pk_error_copy(writer->failure) : NULL;
}

/* ---- The run's description ---- */

static void note_description(struct pk_writer *writer, bool allocated)
{
    writer->run_changed = true;
    if (!allocated)
        pk_writer_note(writer, pk_error_no_memory());
    if (writer->run.events.count > PK_MAX_EVENTS || writer->run.facts.count > PK_MAX_FACTS)
        pk_writer_note(writer, pk_fail("a run has more than the limit of %u events or %d facts",
                                       PK_MAX_EVENTS, PK_MAX_FACTS));
}

void pk_writer_describe(struct pk_writer *writer, const struct pk_run *run)
{
    if (!writer->in_run) {
        writer->numbers = (struct pk_chunk_numbers){0};
        writer->latest_ns = 0;
    }
    struct pk_run described = *run;
    if (writer->numbers.sequence)
        memcpy(described.id, writer->run.run.id, sizeof described.id);
    writer->in_run = true;
    note_description(writer, pk_run_store_set(&writer->run, &described));
}

const struct pk_run *pk_writer_run(const struct pk_writer *writer)
{
    return writer->in_run ? &writer->run.run : NULL;
}

uint32_t pk_writer_event(struct pk_writer *writer, const struct pk_event *event)
{
    uint32_t index = (uint32_t)writer->run.events.count;
    note_description(writer, pk_run_store_add_event(&writer->run, event));
    return index;
}

void pk_writer_fact(struct pk_writer *writer, const char *key, const char *value)
{
    size_t before = writer->run.facts.count;
    bool allocated = pk_run_store_add_fact(&writer->run, key, value);
    if (!allocated || writer->run.facts.count != before)
        note_description(writer, allocated);
}

void pk_writer_number_fact(struct pk_writer *writer, const char *key, uint64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, value);
    pk_writer_fact(writer, key, digits);
}

/* ---- Chunks ---- */

/* Queues the header just formatted, and its payload. */
static struct pk_error *queue_chunk(struct pk_writer *writer, bool formatted,
                                    const struct pk_chunk *chunk, const uint8_t *payload)
{
    if (!formatted ||
        !pk_vec_try_append(&writer->out, writer->header.items, writer->header.count) ||
        !pk_vec_try_append(&writer->out, payload, chunk->stored_size))
        return pk_error_no_memory();
    writer->numbers.sequence++;
    writer->numbers.definitions += chunk->kind == PK_CHUNK_DEFINITIONS;
    writer->segment_begun = true;
    return NULL;
}

static struct pk_error *send(struct pk_writer *writer)
{
    assert(writer->out_sent <= writer->out.count);
    size_t size = writer->out.count - writer->out_sent;
    int errnum = size ? pk_write_all(writer->fd, writer->out.items + writer->out_sent, size) : 0;
    writer->out.count = writer->out_sent = 0;
    return errnum ? pk_fail_errno(errnum, "cannot write the recording") : NULL;
}

/* What a descriptor that does not block will not take yet may wait, so that neither end idles. */
static struct pk_error *send_some(struct pk_writer *writer)
{
    size_t size = writer->out.count - writer->out_sent;
    if (!size || writer->out.count > MOST_UNSENT_BYTES)
        return send(writer);
    ssize_t written = write(writer->fd, writer->out.items + writer->out_sent, size);
    bool is_full = written < 0 ? errno == EAGAIN : (size_t)written < size;
    writer->out_sent += (size_t)PK_MAX(written, 0);
    return is_full ? NULL : send(writer);
}

static bool hold_records(struct pk_writer *writer, const struct pk_encoder *encoder)
{
    struct pk_chunk chunk = encoder->chunk;
    chunk.header_size = writer->header.count;
    if (!pk_vec_try_append(&writer->header, encoder->payload.items, chunk.stored_size))
        return false;
    chunk.bytes = writer->header.items;
    return pk_chunk_hold(&chunk, &writer->held_records);
}

static struct pk_error *end_chunk(struct pk_writer *writer, struct pk_encoder *encoder)
{
    assert(writer->in_run);
    assert(encoder->chunk.stored_size == encoder->payload.count);
    encoder->chunk.numbers = writer->numbers;
    encoder->chunk.hash = pk_chunk_hash(encoder->payload.items, encoder->payload.count);
    bool formatted = pk_chunk_format(&encoder->chunk, &encoder->cpus, &writer->header);
    if (writer->fill_frames && encoder->chunk.kind == PK_CHUNK_RECORDS)
        return formatted && hold_records(writer, encoder) ? NULL : pk_error_no_memory();
    return queue_chunk(writer, formatted, &encoder->chunk, encoder->payload.items);
}

struct pk_error *pk_writer_end_chunk(struct pk_writer *writer)
{
    return end_chunk(writer, &writer->encoder);
}

static struct pk_error *write_description(struct pk_writer *writer)
{
    struct pk_run_store *store = &writer->run;
    struct pk_encoder *encoder = &writer->encoder;
    if (!store->run.id[0] && !store->run.id[1])
        pk_writer_derive_id(writer, store->run.id);
    writer->numbers.run_tag = (uint32_t)store->run.id[0];
    pk_encoder_begin(encoder, PK_CHUNK_RUN);
    PK_TRY(pk_encoder_add(encoder, PK_TABLE_RUN, (struct pk_slice){&store->run, 1, 0}));
    PK_TRY(pk_encoder_add(encoder, PK_TABLE_EVENTS,
                          (struct pk_slice){store->events.items, store->events.count, 0}));
    PK_TRY(pk_encoder_add(encoder, PK_TABLE_FACTS,
                          (struct pk_slice){store->facts.items, store->facts.count, 0}));
    writer->run_changed = false;
    return pk_writer_end_chunk(writer);
}

/* Each segment opens with the description, so that it can be read without those before it. */
static struct pk_error *describe_if_due(struct pk_writer *writer, uint64_t next_kind)
{
    if (!writer->in_run)
        return pk_fail("no run is open; call pk_writer_describe() first");
    bool opens_segment = !writer->segment_begun && next_kind != PK_CHUNK_END;
    return writer->run_changed || opens_segment ? write_description(writer) : NULL;
}

struct pk_error *pk_writer_begin_chunk(struct pk_writer *writer, enum pk_chunk_kind kind)
{
    PK_TRY(describe_if_due(writer, kind));
    pk_encoder_begin(&writer->encoder, kind);
    return NULL;
}

static struct pk_error *copy(struct pk_writer *writer, const struct pk_chunk *chunk)
{
    PK_TRY(describe_if_due(writer, chunk->kind));
    bool formatted = pk_chunk_renumber(chunk, &writer->numbers, &writer->header);
    return queue_chunk(writer, formatted, chunk, chunk->bytes + chunk->header_size);
}

static struct pk_error *release(struct pk_writer *writer, pk_held_chunks *chunks)
{
    pk_vec_each(held, chunks) {
        struct pk_chunk chunk;
        PK_TRY(pk_chunk_parse(&chunk, held->bytes, held->offset));
        PK_TRY(copy(writer, &chunk));
    }
    pk_held_chunks_clear(chunks);
    return NULL;
}

/* A segment's definitions are copied only once something follows that may use them. */
static struct pk_error *release_definitions(struct pk_writer *writer)
{
    writer->segment_has_records = true;
    return release(writer, &writer->copied_definitions);
}

static struct pk_error *write_gathered(struct pk_writer *writer)
{
    if (writer->copied_definitions.count && writer->records.batch.order_count)
        PK_TRY(release_definitions(writer));
    if (writer->run_changed)
        PK_TRY(describe_if_due(writer, PK_CHUNK_RUN));
    if (!writer->fill_frames) {
        PK_TRY(pk_writer_write_definitions(writer));
        PK_TRY(release(writer, &writer->held_records));
    }
    return pk_writer_write_own_records(writer);
}

static struct pk_error *flush(struct pk_writer *writer,
                              struct pk_error *(*sender)(struct pk_writer *))
{
    struct pk_error *outcome = writer->failure ? NULL : write_gathered(writer) ?: sender(writer);
    pk_writer_forget_records(writer);
    return pk_writer_check(writer, outcome);
}

struct pk_error *pk_writer_flush(struct pk_writer *writer)
{
    pk_writer_fill_frames(writer);
    return flush(writer, send);
}

struct pk_error *pk_writer_flush_full(struct pk_writer *writer)
{
    /* Bytes that are kept must not depend on how fast another thread has been. */
    if (writer->held_records.count >= MOST_HELD_CHUNKS ||
        writer->definition_bytes >= MOST_HELD_DEFINITION_BYTES)
        pk_writer_fill_frames(writer);
    else if (writer->encoder.fast && writer->fill_frames &&
             writer->fill_frames(writer->fill_context, false))
        writer->fill_frames = NULL;
    return flush(writer, writer->encoder.fast ? send_some : send);
}

/* ---- Ends ---- */

bool pk_writer_segment_due(const struct pk_writer *writer)
{
    return writer->definition_bytes >= SEGMENT_DEFINITION_BYTES ||
           (writer->segment_records >= SEGMENT_LEAST_RECORDS &&
            writer->latest_ns >= writer->segment_first_ns &&
            writer->latest_ns - writer->segment_first_ns >= SEGMENT_SPAN_NS);
}

struct pk_error *pk_writer_end_segment(struct pk_writer *writer)
{
    struct pk_error *outcome = pk_writer_flush(writer);
    assert(outcome || !writer->out.count);
    pk_writer_forget_definitions(writer);
    pk_held_chunks_clear(&writer->copied_definitions);
    writer->numbers.segment += writer->segment_begun;
    writer->numbers.definitions = 0;
    writer->segment_begun = writer->segment_has_records = false;
    writer->segment_first_ns = PK_NO_TIME;
    writer->segment_records = 0;
    writer->generation = writer->generation % INT32_MAX + 1;
    return outcome;
}

uint32_t pk_writer_generation(const struct pk_writer *writer)
{
    return writer->generation;
}

static struct pk_error *write_end(struct pk_writer *writer, bool complete)
{
    PK_TRY(pk_writer_begin_chunk(writer, PK_CHUNK_END));
    writer->encoder.chunk.flags |= complete ? 0 : PK_CHUNK_INCOMPLETE;
    PK_TRY(pk_writer_end_chunk(writer));
    return send(writer);
}

struct pk_error *pk_writer_end_run(struct pk_writer *writer, const char *damage)
{
    writer->wrote_damage |= damage != NULL;
    if (damage)
        pk_writer_fact(writer, PK_FACT_DAMAGE, damage);
    PK_TRY(pk_writer_end_segment(writer));
    struct pk_error *outcome = write_end(writer, !damage);
    writer->in_run = writer->segment_begun = false;
    return pk_writer_check(writer, outcome);
}

struct pk_error *pk_writer_end_stream(struct pk_writer *writer, const char *damage)
{
    /* Damage that no run has owned up to, as after the last one, needs a run to carry it. */
    if (!writer->in_run && (!writer->numbers.sequence || (damage && !writer->wrote_damage)))
        pk_writer_describe(writer, &(struct pk_run){0});
    return writer->in_run ? pk_writer_end_run(writer, damage) : NULL;
}

/* ---- Passing a stream on ---- */

static struct pk_error *pass_chunk(struct pk_writer *writer, const struct pk_chunk *chunk)
{
    if (chunk->kind == PK_CHUNK_DEFINITIONS && !writer->segment_has_records)
        return pk_chunk_hold(chunk, &writer->copied_definitions) ? NULL : pk_error_no_memory();
    PK_TRY(release_definitions(writer));
    PK_TRY(copy(writer, chunk));
    return send(writer);
}

struct pk_error *pk_writer_relay(struct pk_writer *writer, struct pk_reader *reader,
                                 const struct pk_item *item)
{
    switch (item->kind) {
    case PK_ITEM_RUN_BEGIN:
    case PK_ITEM_RUN_UPDATE:
        pk_writer_describe(writer, item->run);
        return pk_writer_check(writer, NULL);
    case PK_ITEM_SEGMENT_END:
        return pk_writer_end_segment(writer);
    case PK_ITEM_RUN_END:
        return pk_writer_end_run(writer, pk_reader_run_damage(reader));
    case PK_ITEM_STREAM_END:
        return NULL;
    default:
        break;
    }
    const struct pk_chunk *chunk;
    PK_TRY(pk_reader_load(reader, &chunk));
    return pk_writer_check(writer, chunk && !writer->failure ? pass_chunk(writer, chunk) : NULL);
}

static struct pk_error *pass_batch(struct pk_writer *writer, const struct pk_batch *batch)
{
    PK_TRY(release_definitions(writer));
    PK_TRY(pk_writer_write_records(writer, batch));
    return send(writer);
}

struct pk_error *pk_writer_batch(struct pk_writer *writer, const struct pk_batch *batch)
{
    return pk_writer_check(
        writer, batch->order_count && !writer->failure ? pass_batch(writer, batch) : NULL);
}

static struct pk_error *pass_encoded(struct pk_writer *writer, struct pk_encoder *encoder)
{
    PK_TRY(release_definitions(writer));
    PK_TRY(describe_if_due(writer, PK_CHUNK_RECORDS));
    PK_TRY(end_chunk(writer, encoder));
    return send(writer);
}

struct pk_error *pk_writer_encoded_batch(struct pk_writer *writer, struct pk_encoder *encoder)
{
    return pk_writer_check(writer, writer->failure ? NULL : pass_encoded(writer, encoder));
}
