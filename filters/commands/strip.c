/*
 * The copier takes only the rows that records use, so it is shown records without payloads and a
 * dictionary whose strings have lost their folders, and whose kernel has moved.
 */
#include "filters/commands/strip.h"

#include "filters/commands/kernel_addresses.h"
#include "filters/commands/strip_text.h"
#include "format/command/facts.h"
#include "format/command/notes.h"
#include "format/command/wall_clock.h"
#include "format/support/arena.h"
#include "format/writer/copier.h"

struct stripper {
    struct pk_input *input;
    struct pk_writer *writer;
    struct pk_copier *copier;
    PK_VEC(struct pk_bytes) strings;
    struct pk_dictionary shown; /* has `strings`; its counts say which rows have been seen */
    struct pk_moved_tables moved;
    struct pk_arena arena;
    pk_u8_vec kept_traces;
};

static void stripper_deinit(struct stripper *stripper)
{
    pk_copier_destroy(stripper->copier);
    pk_writer_destroy(stripper->writer);
    pk_input_close(stripper->input);
    pk_vec_free(&stripper->strings);
    pk_moved_tables_deinit(&stripper->moved);
    pk_vec_free(&stripper->kept_traces);
    pk_arena_deinit(&stripper->arena);
}

/* ---- Text ---- */

static void strip_text(struct stripper *stripper, uint32_t string)
{
    struct pk_bytes *bytes = &stripper->strings.items[string];
    const char *text = pk_strip_text(&stripper->arena, bytes->data);
    if (text != bytes->data)
        *bytes = (struct pk_bytes){text, strlen(text)};
}

static void strip_path(struct stripper *stripper, uint32_t string)
{
    struct pk_bytes *bytes = &stripper->strings.items[string];
    const char *name = basename(bytes->data);
    if (strcmp(bytes->data, "//anon") != 0)
        *bytes = (struct pk_bytes){name, strlen(name)};
}

static void strip_new_rows(struct stripper *stripper, const struct pk_dictionary *dictionary)
{
    const struct pk_dictionary seen = stripper->shown;
    pk_vec_append(&stripper->strings, dictionary->strings + seen.string_count,
                  dictionary->string_count - seen.string_count);
    for (uint32_t id = seen.object_count; id < dictionary->object_count; id++) {
        strip_path(stripper, dictionary->objects[id].path);
        strip_text(stripper, dictionary->objects[id].problem);
    }
    for (uint32_t id = seen.symbol_count; id < dictionary->symbol_count; id++) {
        strip_text(stripper, dictionary->symbols[id].name);
        strip_text(stripper, dictionary->symbols[id].linkage);
    }
    for (uint32_t id = seen.location_count; id < dictionary->location_count; id++) {
        strip_path(stripper, dictionary->locations[id].file);
        strip_text(stripper, dictionary->locations[id].function);
    }
    for (uint32_t id = seen.attachment_count; id < dictionary->attachment_count; id++)
        strip_text(stripper, pk_attachment_alias(dictionary, id).name);
    stripper->shown = *dictionary;
    stripper->shown.strings = stripper->strings.items;
    pk_move_kernel_rows(&stripper->moved, &stripper->shown);
}

/* ---- Records ---- */

static void drop_payloads(struct stripper *stripper, struct pk_batch *batch)
{
    static const struct pk_bytes none = {"", 0};
    for (size_t i = 0; batch->samples.payload && i < batch->samples.count; i++)
        batch->samples.payload[i] = none;
    stripper->kept_traces.count = 0;
    for (size_t i = 0; i < batch->trace_count; i++) {
        struct pk_trace *trace = &batch->traces[i];
        pk_vec_push(&stripper->kept_traces, !(trace->flags & PK_TRACE_COMMENT));
        trace->payload = none;
        trace->flags &= ~(uint32_t)PK_TRACE_RAW;
    }
    const uint8_t *keep[PK_RECORD_TYPES] = {[PK_RECORD_TRACE] = stripper->kept_traces.items};
    pk_batch_keep(batch, keep);
}

static struct pk_error *copy_records(struct stripper *stripper, const struct pk_item *item)
{
    struct pk_batch *batch;
    PK_TRY(pk_reader_batch(pk_input_reader(stripper->input), PK_WANT_RECORDS, &batch));
    strip_new_rows(stripper, item->dictionary);
    for (size_t i = 0; i < batch->sideband_count; i++)
        strip_path(stripper, batch->sideband[i].path);
    drop_payloads(stripper, batch);
    pk_move_kernel_records(batch);
    PK_TRY(pk_copier_batch(stripper->copier, &stripper->shown, batch));
    return pk_writer_flush(stripper->writer);
}

/* ---- Runs ---- */

/* What is left of a fact, or NULL. One that is not known to be harmless goes. */
static const char *shareable(struct pk_arena *arena, const struct pk_fact *fact)
{
    static const char *const harmless[] = {
        PK_FACT_SOURCE,     PK_FACT_KERNEL,          PK_FACT_ARCH,
        PK_FACT_CPU,        PK_FACT_CPU_COUNT,       PK_FACT_DELAY,
        PK_FACT_EXIT,       PK_FACT_REMOVED,         PK_FACT_WARNING,
        PK_FACT_DAMAGE,     PK_FACT_DURATION,        PK_FACT_WAIT_PIECE,
        PK_FACT_ENDED_BY,   PK_FACT_SIGNAL,          PK_FACT_CPU_TIME,
        PK_FACT_FILTER,     PK_FACT_WINDOWS,         PK_FACT_PAUSED,
        PK_FACT_OUTSIDERS,  PK_FACT_MISSED,          PK_FACT_BRANCH_SOURCE,
        PK_FACT_BURST_ENDS, PK_FACT_BURST_UNHANDLED, PK_FACT_FOLLOWED,
        PK_FACT_WALL_STEP,  PK_FACT_NEIGHBOURS,      PK_FACT_SPAN_EVENT,
    };
    if (strcmp(fact->key, PK_FACT_FILTER) == 0 && strncmp(fact->value, "--host", 6) == 0)
        return "--host";
    for (size_t i = 0; i < PK_COUNT(harmless); i++)
        if (strcmp(fact->key, harmless[i]) == 0)
            return pk_strip_text(arena, fact->value);
    return NULL;
}

static void describe(struct stripper *stripper, const struct pk_run *input)
{
    PK_CLEANUP(pk_arena_deinit) struct pk_arena arena = {0};
    PK_CLEANUP(pk_vec_free) PK_VEC(struct pk_event) events = {0};
    pk_vec_append(&events, input->events, input->event_count);
    pk_vec_each(event, &events)
        event->name = pk_strip_text(&arena, event->name);
    struct pk_run run = *input;
    run.host = "";
    run.events = events.items;
    run.fact_count = 0;
    pk_writer_describe(stripper->writer, &run);
    pk_writer_fact(stripper->writer, PK_FACT_STRIPPED, "1");
    for (size_t i = 0; i < input->fact_count; i++) {
        const char *value = shareable(&arena, &input->facts[i]);
        if (value)
            pk_writer_fact(stripper->writer, input->facts[i].key, value);
    }
}

static struct pk_error *end_run(struct stripper *stripper)
{
    const char *damage = pk_reader_run_damage(pk_input_reader(stripper->input));
    return pk_writer_end_run(stripper->writer,
                             damage ? pk_strip_text(&stripper->arena, damage) : NULL);
}

static struct pk_error *take_item(struct stripper *stripper, const struct pk_item *item)
{
    switch (item->kind) {
    case PK_ITEM_RUN_BEGIN:
    case PK_ITEM_RUN_UPDATE:
        describe(stripper, item->run);
        return NULL;
    case PK_ITEM_RECORDS:
        return copy_records(stripper, item);
    case PK_ITEM_SEGMENT_END:
        pk_copier_forget(stripper->copier);
        pk_arena_clear(&stripper->arena);
        stripper->strings.count = 0;
        pk_moved_tables_deinit(&stripper->moved);
        stripper->shown = (struct pk_dictionary){0};
        return pk_writer_end_segment(stripper->writer);
    case PK_ITEM_RUN_END:
        return end_run(stripper);
    default:
        return NULL;
    }
}

struct pk_error *pk_strip(const struct pk_input_options *options, int fd)
{
    PK_CLEANUP(stripper_deinit) struct stripper stripper = {0};
    PK_TRY(pk_input_open(options, PK_COPIER_WANTS, &stripper.input));
    PK_TRY(pk_writer_create(fd, NULL, &stripper.writer));
    stripper.copier = pk_copier_create(stripper.writer, NULL);
    for (struct pk_item item = {0}; item.kind != PK_ITEM_STREAM_END;) {
        PK_TRY(pk_input_next(stripper.input, &item));
        PK_TRY(take_item(&stripper, &item));
    }
    if (pk_reader_met_unknown(pk_input_reader(stripper.input)))
        pk_note_dropped_unknown();
    struct pk_error *damage = pk_input_damage(stripper.input);
    return pk_error_worst(
        damage, pk_writer_end_stream(stripper.writer, damage ? "the input was damaged" : NULL));
}
