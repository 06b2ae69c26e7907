/* Turns chunks into items: where runs and segments begin and end, and what damage takes along. */
#include "format/reader/reader.h"

#include <assert.h>

#include "format/stream.h"

enum {
    MOST_BYTES_AHEAD = 64 << 20
};

static uint32_t with_implied(uint32_t want)
{
    if (want & PK_WANT_VERIFIED)
        want |= PK_WANT_DICTIONARY;
    if (want & PK_WANT_BLOCKS)
        want |= PK_WANT_LINES;
    if (!(want & PK_WANT_UNPLACED) || want & (PK_WANT_BLOCKS | PK_WANT_ADDRESSES))
        want |= PK_WANT_OFFSETS;
    return want & PK_WANT_DICTIONARY ? want | PK_WANT_NAMES : want;
}

struct pk_error *pk_reader_create_on(struct pk_source *source, uint32_t want,
                                     struct pk_reader **created)
{
    struct pk_reader *reader = *created = calloc(1, sizeof *reader);
    if (!reader)
        return pk_error_no_memory();
    reader->want = reader->segment.want = with_implied(want);
    reader->framing.source = source;
    reader->framing.damage = &reader->run_damage;
    reader->framing.verify_all = want & PK_WANT_VERIFIED;
    if (want & (PK_WANT_LAZY | PK_WANT_SKIMMED) && !(want & PK_WANT_VERIFIED) && source &&
        source->seekable)
        reader->segment.skimmed = source;
    pk_segment_reset(&reader->segment);
    return NULL;
}

struct pk_error *pk_reader_create(int fd, uint32_t want, struct pk_reader **reader)
{
    struct pk_error *error = pk_reader_create_on(NULL, want, reader);
    if (!*reader)
        return error;
    pk_source_init(&(*reader)->own_source, fd);
    (*reader)->framing.source = &(*reader)->own_source;
    return NULL;
}

void pk_reader_destroy(struct pk_reader *reader)
{
    if (!reader)
        return;
    pk_source_deinit(&reader->own_source);
    pk_decoder_deinit(&reader->decoder);
    pk_error_free(reader->run_damage.first);
    pk_error_free(reader->earlier_damage.first);
    pk_error_free(reader->ended_run_damage);
    pk_held_chunks_clear(&reader->ahead);
    pk_run_store_deinit(&reader->run);
    pk_segment_deinit(&reader->segment);
    pk_batch_store_deinit(&reader->records);
    free(reader);
}

/* ---- Damage ---- */

static void lose_chunk(struct pk_reader *reader, struct pk_error *cause,
                       const struct pk_chunk *chunk)
{
    pk_damage_add(&reader->run_damage, cause, chunk ? chunk->header_size + chunk->stored_size : 0,
                  chunk ? pk_chunk_record_count(chunk) : 0);
}

/* A loss that damage already counted would explain; failing that, a fault of its own. */
static void lose_in_consequence(struct pk_reader *reader, const char *what, uint64_t offset,
                                const struct pk_chunk *chunk)
{
    lose_chunk(reader, reader->run_damage.first ? NULL : pk_fail_damaged(offset, "%s", what),
               chunk);
}

struct pk_error *pk_reader_absorb(struct pk_reader *reader, struct pk_error *error,
                                  const struct pk_chunk *chunk)
{
    if (!error || error->status != PK_DAMAGED)
        return error;
    lose_chunk(reader, error, chunk);
    return NULL;
}

struct pk_error *pk_reader_damage(const struct pk_reader *reader)
{
    const struct pk_damage *run = &reader->run_damage;
    struct pk_damage all = reader->earlier_damage;
    all.first = all.first ? all.first : run->first;
    all.places += run->places;
    all.bytes_lost += run->bytes_lost;
    all.records_lost += run->records_lost;
    return pk_damage_error(&all);
}

const char *pk_reader_run_damage(const struct pk_reader *reader)
{
    return reader->ended_run_damage ? reader->ended_run_damage->message : NULL;
}

/* ---- Fetching chunks ---- */

static struct pk_error *take_from_ahead(struct pk_reader *reader)
{
    assert(reader->next_ahead < reader->ahead.count);
    struct pk_held_chunk held = reader->ahead.items[reader->next_ahead++];
    reader->chunk = &reader->held_chunk;
    PK_TRY(pk_chunk_parse(reader->chunk, held.bytes, held.offset));
    assert(reader->bytes_ahead >= reader->chunk->header_size + reader->chunk->stored_size);
    reader->bytes_ahead -= reader->chunk->header_size + reader->chunk->stored_size;
    return NULL;
}

static struct pk_error *fetch(struct pk_reader *reader)
{
    reader->chunk_is_new = true;
    if (reader->next_ahead)
        free(PK_TAKE(reader->ahead.items[reader->next_ahead - 1].bytes));
    if (reader->next_ahead < reader->ahead.count)
        return take_from_ahead(reader);
    reader->ahead.count = reader->next_ahead = 0;
    reader->ahead_is_closed = false;
    PK_TRY(pk_framing_next(&reader->framing));
    reader->chunk = reader->framing.state == PK_FRAMING_NO_CHUNK ? NULL : &reader->framing.chunk;
    return NULL;
}

struct pk_error *pk_reader_load(struct pk_reader *reader, const struct pk_chunk **chunk)
{
    if (reader->chunk == &reader->framing.chunk) {
        PK_TRY(pk_framing_load(&reader->framing));
        if (reader->framing.state != PK_FRAMING_LOADED)
            reader->chunk = NULL;
    }
    *chunk = reader->chunk;
    return NULL;
}

static bool continues_run(const struct pk_chunk_numbers *last, const struct pk_chunk *chunk)
{
    return chunk && chunk->numbers.run_tag == last->run_tag &&
           chunk->numbers.sequence > last->sequence;
}

bool pk_chunk_continues_segment(const struct pk_chunk_numbers *last, const struct pk_chunk *chunk)
{
    return continues_run(last, chunk) && chunk->numbers.segment == last->segment &&
           chunk->kind != PK_CHUNK_END;
}

/* Accepts a loaded DEFINITIONS chunk if it is the next one. */
static struct pk_error *offer_definitions(struct pk_reader *reader, const struct pk_chunk *chunk)
{
    struct pk_segment *segment = &reader->segment;
    if (segment->broken || chunk->numbers.definitions != pk_segment_accepted(segment))
        return NULL;
    return pk_reader_absorb(reader, pk_segment_accept(segment, &reader->decoder, chunk), NULL);
}

static struct pk_error *hold_ahead(struct pk_reader *reader, const struct pk_chunk *chunk)
{
    reader->bytes_ahead += chunk->header_size + chunk->stored_size;
    return pk_chunk_hold(chunk, &reader->ahead) ? NULL : pk_error_no_memory();
}

static struct pk_error *read_ahead(struct pk_reader *reader)
{
    struct pk_framing *framing = &reader->framing;
    PK_TRY(pk_framing_next(framing));
    bool found = framing->state == PK_FRAMING_HEADER;
    reader->ahead_is_closed =
        !found || !pk_chunk_continues_segment(&reader->numbers, &framing->chunk);
    PK_TRY(pk_framing_load(framing));
    if (framing->state != PK_FRAMING_LOADED)
        return NULL;
    if (!reader->ahead_is_closed && framing->chunk.kind == PK_CHUNK_DEFINITIONS)
        PK_TRY(offer_definitions(reader, &framing->chunk));
    return hold_ahead(reader, &framing->chunk);
}

struct pk_error *pk_reader_settle(struct pk_reader *reader)
{
    while (!pk_segment_is_settled(&reader->segment, reader->chunk->numbers.definitions) &&
           !reader->segment.broken && !reader->ahead_is_closed &&
           reader->bytes_ahead < MOST_BYTES_AHEAD) {
        if (reader->chunk == &reader->framing.chunk) {
            const struct pk_chunk *chunk;
            PK_TRY(pk_reader_load(reader, &chunk));
            if (!chunk)
                return NULL;
            PK_TRY(hold_ahead(reader, chunk));
            PK_TRY(take_from_ahead(reader));
        }
        PK_TRY(read_ahead(reader));
    }
    return NULL;
}

/* ---- Items ---- */

static void end_run(struct pk_reader *reader, struct pk_item *item)
{
    assert(reader->in_run && !reader->in_segment);
    item->kind = PK_ITEM_RUN_END;
    item->complete = !reader->run_damage.first;
    reader->in_run = false;
    pk_error_free(reader->ended_run_damage);
    reader->ended_run_damage = pk_damage_error(&reader->run_damage);
    pk_damage_move(&reader->earlier_damage, &reader->run_damage);
}

static void take_end(struct pk_reader *reader, const struct pk_chunk *chunk, struct pk_item *item)
{
    const char *why = pk_run_fact(&reader->run.run, PK_FACT_DAMAGE);
    bool inherited = chunk->flags & PK_CHUNK_INCOMPLETE && !reader->run_damage.first;
    if (inherited)
        lose_chunk(reader,
                   pk_fail_damaged(PK_NO_OFFSET,
                                   "the recording was incomplete when it was written: %s",
                                   why ? why : "no reason is given"),
                   NULL);
    end_run(reader, item);
    /* Passed on again, the run keeps its first reason. */
    if (inherited && why) {
        pk_error_free(reader->ended_run_damage);
        reader->ended_run_damage = pk_fail_damaged(PK_NO_OFFSET, "%s", why);
    }
}

static struct pk_error *take_description(struct pk_reader *reader, const struct pk_chunk *chunk,
                                         struct pk_item *item, bool *taken)
{
    PK_CLEANUP(pk_run_store_deinit) struct pk_run_store store = {0};
    struct pk_error *error = pk_reader_decode_run(&reader->decoder, chunk, &store);
    if (!error && reader->in_run && store.events.count < reader->run.events.count)
        error = pk_fail_damaged(chunk->offset, "a run loses events in the chunk");
    if (error)
        return pk_reader_absorb(reader, error, chunk);
    struct pk_run_store old = reader->run;
    reader->run = store;
    store = old;
    item->kind = reader->in_run ? PK_ITEM_RUN_UPDATE : PK_ITEM_RUN_BEGIN;
    reader->in_run = *taken = true;
    return NULL;
}

static struct pk_error *take_content(struct pk_reader *reader, const struct pk_chunk *chunk,
                                     struct pk_item *item, bool *taken)
{
    assert(reader->in_run);
    bool defines = chunk->kind == PK_CHUNK_DEFINITIONS;
    if (!reader->in_segment)
        reader->segment_offset = chunk->offset;
    reader->in_segment = true;
    bool in_turn = chunk->numbers.definitions == reader->definitions_passed;
    if (defines && in_turn)
        PK_TRY(offer_definitions(reader, chunk));
    if (!in_turn || chunk->numbers.definitions + defines > pk_segment_accepted(&reader->segment)) {
        lose_in_consequence(reader, "definitions are missing for the chunk", chunk->offset, chunk);
        return NULL;
    }
    reader->definitions_passed += defines;
    item->kind = defines                           ? PK_ITEM_DEFINITIONS
                 : chunk->kind == PK_CHUNK_RECORDS ? PK_ITEM_RECORDS
                                                   : PK_ITEM_UNKNOWN;
    item->extent = pk_chunk_extent(chunk);
    reader->met_unknown |= item->kind == PK_ITEM_UNKNOWN || chunk->has_unknown_columns;
    *taken = true;
    return NULL;
}

static bool can_stay_unloaded(const struct pk_reader *reader, const struct pk_chunk *chunk)
{
    const struct pk_segment *segment = &reader->segment;
    if (chunk->kind != PK_CHUNK_DEFINITIONS)
        return chunk->kind == PK_CHUNK_RECORDS;
    return !pk_segment_needs_payloads(segment) ||
           (segment->decoding && pk_segment_has_ahead(segment, chunk));
}

static struct pk_error *take_chunk(struct pk_reader *reader, struct pk_item *item, bool *taken)
{
    const struct pk_chunk *chunk = reader->chunk;
    assert(chunk && reader->chunk_is_new);
    reader->chunk_is_new = false;
    if (chunk->numbers.sequence != (reader->in_run ? reader->numbers.sequence + 1 : 0))
        lose_in_consequence(reader, "chunks are missing before the one", chunk->offset, NULL);
    reader->numbers = chunk->numbers;
    if (!can_stay_unloaded(reader, chunk))
        PK_TRY(pk_reader_load(reader, &chunk));
    if (!chunk)
        return NULL;
    if (chunk->kind == PK_CHUNK_RUN)
        return take_description(reader, chunk, item, taken);
    if (!reader->in_run) {
        lose_in_consequence(reader, "no run is described before the chunk", chunk->offset, chunk);
        return NULL;
    }
    if (chunk->kind != PK_CHUNK_END)
        return take_content(reader, chunk, item, taken);
    take_end(reader, chunk, item);
    *taken = true;
    return NULL;
}

/* Ends whatever the fetched chunk, or the end of the stream, does not continue. */
static bool take_boundary(struct pk_reader *reader, struct pk_item *item)
{
    const struct pk_chunk *chunk = reader->chunk;
    if (reader->in_segment && !pk_chunk_continues_segment(&reader->numbers, chunk)) {
        item->kind = PK_ITEM_SEGMENT_END;
        reader->in_segment = false;
        reader->segment_lapsed = true;
        reader->definitions_passed = 0;
    } else if (reader->in_run && !continues_run(&reader->numbers, chunk)) {
        uint64_t offset = chunk ? chunk->offset : reader->framing.source->offset;
        reader->is_unfinished = !chunk && reader->framing.source->is_growing;
        if (!reader->framing.cut && !reader->is_unfinished)
            lose_chunk(reader,
                       pk_fail_damaged(offset, "the recording is cut short, with no end chunk,"),
                       NULL);
        end_run(reader, item);
    } else if (!chunk) {
        item->kind = PK_ITEM_STREAM_END;
    } else {
        return false;
    }
    return true;
}

struct pk_error *pk_reader_next(struct pk_reader *reader, struct pk_item *item)
{
    *item = (struct pk_item){.run = &reader->run.run, .dictionary = &reader->segment.dictionary};
    if (reader->segment_lapsed)
        pk_segment_reset(&reader->segment);
    reader->segment_lapsed = false;
    for (bool taken = false; !taken;) {
        if (!reader->chunk_is_new)
            PK_TRY(fetch(reader));
        taken = take_boundary(reader, item);
        if (!taken)
            PK_TRY(take_chunk(reader, item, &taken));
    }
    if (item->kind == PK_ITEM_SEGMENT_END && reader->want & PK_WANT_VERIFIED)
        return pk_reader_absorb(reader, pk_segment_decode(&reader->segment, &reader->decoder),
                                NULL);
    if (item->kind != PK_ITEM_STREAM_END)
        return NULL;
    /* What comes next is the caller's result, which can have this memory. */
    pk_segment_deinit(&reader->segment);
    pk_segment_reset(&reader->segment);
    pk_batch_store_deinit(&reader->records);
    const struct pk_source *source = reader->framing.source;
    reader->is_unfinished |= source->is_growing && !source->offset;
    return source->offset || source->is_growing ? NULL : pk_fail("the input is empty");
}

bool pk_reader_is_unfinished(const struct pk_reader *reader)
{
    return reader->is_unfinished;
}

bool pk_reader_met_unknown(const struct pk_reader *reader)
{
    return reader->met_unknown;
}

bool pk_reader_has_unknown_columns(const struct pk_reader *reader)
{
    return reader->chunk && reader->chunk->has_unknown_columns;
}
