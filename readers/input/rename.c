/* Copies a recording, adding the names, lines, blocks and code that can be found here. */
#include "format/command/notes.h"
#include "format/writer/copier.h"
#include "readers/elf/demangle.h"
#include "readers/foreign/convert.h"
#include "readers/symbols/namer_state.h"

enum embedded_code {
    NO_CODE,
    CODE_ONLY,
    CODE_WITH_LINES
};

struct passing_name {
    uint32_t frame;
    uint64_t replaced_ns;
};

struct renamer {
    const struct pk_conversion *conversion;
    struct pk_reader *reader;
    struct pk_copier *copier;
    struct pk_namer *namer; /* of the open run */
    uint64_t time_ns;       /* of the record being copied */

    /* Of the input's segment. */
    struct pk_map binaries; /* by object */
    struct pk_map code;     /* enum embedded_code, by symbol */
    struct pk_map symbols;  /* the writer's ids of those that this machine knows too */
    uint32_t code_rows_seen;
    PK_VEC(struct passing_name) passing; /* frames of JIT code that other code will replace */
    uint64_t next_replaced_ns;           /* the earliest of their times */
};

static void forget_segment(struct renamer *renamer)
{
    pk_map_deinit(&renamer->binaries);
    pk_map_deinit(&renamer->code);
    pk_map_deinit(&renamer->symbols);
    renamer->code_rows_seen = 0;
    pk_vec_free(&renamer->passing);
}

static void renamer_deinit(struct renamer *renamer)
{
    forget_segment(renamer);
    pk_namer_destroy(renamer->namer);
    pk_copier_destroy(renamer->copier);
    pk_reader_destroy(renamer->reader);
}

/* ---- Objects ---- */

static struct pk_binary *binary_for(struct renamer *renamer, const struct pk_dictionary *dictionary,
                                    const struct pk_object *object)
{
    struct pk_build_id id = pk_build_id_parse(pk_string(dictionary, object->build_id));
    struct pk_mapped_file file = {
        .path = pk_string(dictionary, object->path),
        .build_id = {(const char *)id.bytes, id.size},
        .kernel = object->kind == PK_OBJECT_KERNEL || object->kind == PK_OBJECT_MODULE,
    };
    if (object->kind == PK_OBJECT_JIT) {
        const char *number = strrchr(file.path, '-');
        file.pid = number ? (int32_t)strtol(number + 1, NULL, 10) : PK_NO_PID;
        file.path = "//anon";
    }
    /* The recording has no inode numbers, but what they once ruled out stays ruled out. */
    if (pk_problem_rules_out_path(pk_string(dictionary, object->problem)))
        file.inode = UINT64_MAX;
    return pk_binaries_get(&renamer->namer->binaries, &file);
}

static bool holds_code(const struct pk_object *object)
{
    return object->kind != PK_OBJECT_UNKNOWN && object->kind != PK_OBJECT_MARKER;
}

static void rename_object(void *context, struct pk_object *object)
{
    struct renamer *renamer = context;
    struct pk_writer *writer = renamer->conversion->writer;
    if (object->naming != PK_NAMING_NONE || !holds_code(object))
        return;
    struct pk_binary *binary = binary_for(renamer, pk_writer_dictionary(writer), object);
    pk_binaries_load(&renamer->namer->binaries, binary);
    if (binary->naming == PK_NAMING_NONE)
        return;
    object->naming = binary->naming;
    object->problem = 0;
    object->link_bias = binary->link_bias;
    object->machine = binary->machine ?: object->machine;
    object->build_id = pk_writer_string(writer, pk_build_id_text(&binary->build_id).text);
}

/* ---- Frames ---- */

static struct pk_resolution resolve(struct renamer *renamer, const struct pk_dictionary *dictionary,
                                    uint32_t object, uint64_t offset)
{
    struct pk_binary *binary = pk_map_get_pointer(&renamer->binaries, object);
    if (!binary) {
        binary = binary_for(renamer, dictionary, &dictionary->objects[object]);
        pk_map_put_pointer(&renamer->binaries, object, binary);
    }
    return pk_binaries_resolve(&renamer->namer->binaries, binary, offset, renamer->time_ns);
}

static enum embedded_code code_of(struct renamer *renamer, const struct pk_dictionary *dictionary,
                                  uint32_t symbol)
{
    while (renamer->code_rows_seen + 1 < dictionary->code_count) {
        const struct pk_code *row = &dictionary->code[++renamer->code_rows_seen];
        if (row->location || !pk_map_get(&renamer->code, row->symbol))
            pk_map_put(&renamer->code, row->symbol, row->location ? CODE_WITH_LINES : CODE_ONLY);
    }
    return (enum embedded_code)pk_map_get(&renamer->code, symbol);
}

/* The id that the copier gives, or would give, to this symbol of the input. */
static uint32_t same_symbol(struct renamer *renamer, const struct pk_dictionary *dictionary,
                            struct pk_symbol symbol)
{
    struct pk_writer *writer = renamer->conversion->writer;
    const struct pk_bytes *strings = dictionary->strings;
    symbol.object = pk_copier_object(renamer->copier, dictionary, symbol.object);
    symbol.name = pk_writer_bytes(writer, strings[symbol.name].data, strings[symbol.name].size);
    symbol.linkage =
        pk_writer_bytes(writer, strings[symbol.linkage].data, strings[symbol.linkage].size);
    return pk_writer_symbol(writer, &symbol);
}

/* A frame of the input, and what this machine knows of it. */
struct candidate {
    uint32_t symbol_id;
    struct pk_symbol symbol;
    struct pk_detail detail;
    enum embedded_code code;
    enum pk_frame_role role;
    uint64_t offset, inside; /* the second is in the instruction that names it */
    struct pk_resolution found;
};

static uint32_t write_frame(struct renamer *renamer, const struct candidate *frame, uint32_t symbol,
                            uint64_t symbol_offset)
{
    struct pk_namer *namer = renamer->namer;
    struct pk_mapped_ip ip = {.offset = frame->offset, .role = frame->role};
    uint32_t id = pk_write_frame(namer->writer, &ip, &frame->found, symbol, symbol_offset);
    if (frame->found.source)
        pk_details_give_source(namer->details, id, frame->found.source);
    pk_namer_describe(namer, &frame->found, id, frame->inside, frame->role);
    /* The copier brings the input's code only with the frames that it copies itself. */
    if (frame->code)
        pk_namer_embed_code(namer, &frame->found, symbol);
    else
        pk_namer_offer_code(namer, &frame->found, symbol, frame->inside, frame->role);
    return id;
}

static uint32_t add_details(struct renamer *renamer, const struct pk_dictionary *dictionary,
                            const struct candidate *frame)
{
    const struct pk_resolution *found = &frame->found;
    bool is_same_function =
        found->function.start == frame->symbol.offset && found->function.size == frame->symbol.size;
    if (!found->program || !is_same_function || frame->code == CODE_WITH_LINES ||
        (frame->code && !pk_program_has_lines(found->program)))
        return 0;
    uint32_t symbol = (uint32_t)pk_map_get(&renamer->symbols, frame->symbol_id);
    if (!symbol && (symbol = same_symbol(renamer, dictionary, frame->symbol))) {
        pk_namer_write_aliases(renamer->namer, found, symbol);
        pk_map_put(&renamer->symbols, frame->symbol_id, symbol);
    }
    if (!frame->detail.location && (pk_program_has_lines(found->program) || !frame->detail.block))
        return write_frame(renamer, frame, symbol, frame->symbol.offset);
    if (!frame->code)
        pk_namer_offer_code(renamer->namer, found, symbol, frame->inside, frame->role);
    return 0;
}

static void note_passing(struct renamer *renamer, struct passing_name name)
{
    if (!renamer->passing.count || name.replaced_ns < renamer->next_replaced_ns)
        renamer->next_replaced_ns = name.replaced_ns;
    pk_vec_push(&renamer->passing, name);
}

/* Has the frames whose code has been replaced by now named again. */
static void forget_replaced(struct renamer *renamer)
{
    size_t count = renamer->passing.count;
    if (!count || renamer->time_ns < renamer->next_replaced_ns)
        return;
    renamer->passing.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct passing_name name = renamer->passing.items[i];
        if (name.replaced_ns <= renamer->time_ns)
            pk_copier_forget_frame(renamer->copier, name.frame);
        else
            note_passing(renamer, name);
    }
}

static uint32_t rename_frame(void *context, struct pk_copier *copier,
                             const struct pk_dictionary *dictionary, uint32_t id)
{
    struct renamer *renamer = context;
    const struct pk_frame *row = &dictionary->frames[id];
    bool is_return = row->flags & PK_FRAME_RETURN;
    struct candidate frame = {row->symbol,
                              dictionary->symbols[row->symbol],
                              pk_frame_detail(dictionary, id),
                              code_of(renamer, dictionary, row->symbol),
                              is_return ? PK_ROLE_RETURN : PK_ROLE_LEAF,
                              .offset = pk_frame_offset(dictionary, id)};
    const struct pk_object *object = &dictionary->objects[frame.symbol.object];
    const char *name = pk_string(dictionary, frame.symbol.name);
    bool has_name = *name && !pk_is_made_up_name(name);
    /* Names that came as text have no sizes, and their offsets are not those of any file. */
    if (!holds_code(object) || (*name && !frame.symbol.size) ||
        (has_name && (object->kind == PK_OBJECT_JIT || object->kind == PK_OBJECT_MODULE)))
        return 0;
    frame.inside = frame.offset - is_return;
    frame.found = resolve(renamer, dictionary, frame.symbol.object, frame.inside);
    if (frame.found.replaced_ns)
        note_passing(renamer, (struct passing_name){id, frame.found.replaced_ns});
    if (has_name || !frame.found.function.size || (*name && !frame.found.function.name))
        return add_details(renamer, dictionary, &frame);
    uint32_t symbol = pk_namer_symbol(renamer->namer, &frame.found,
                                      pk_copier_object(copier, dictionary, frame.symbol.object));
    return write_frame(renamer, &frame, symbol, frame.found.function.start);
}

/* ---- The stream ---- */

/* Mappings say where the kernel was loaded, where a jitdump is, and where a file's code lies. */
static void notice_mapping(struct renamer *renamer, const struct pk_dictionary *dictionary,
                           const struct pk_sideband *record)
{
    struct pk_build_id id = pk_build_id_parse(pk_string(dictionary, record->build_id));
    struct pk_mapped_file file = {
        .path = pk_string(dictionary, record->path),
        .build_id = {(const char *)id.bytes, id.size},
        .address = record->address,
        .length = record->length,
        .file_offset = record->file_offset,
        .pid = dictionary->threads[record->thread].pid,
        .kernel = record->flags & PK_SIDEBAND_KERNEL,
    };
    pk_binaries_get(&renamer->namer->binaries, &file);
}

static struct pk_error *copy_records(struct renamer *renamer, const struct pk_item *item)
{
    const struct pk_run *run = item->run;
    struct pk_batch *batch;
    PK_TRY(pk_reader_batch(renamer->reader, PK_WANT_RECORDS, &batch));
    if (run->wall_ns && item->extent.last_ns != PK_NO_TIME && item->extent.last_ns >= run->start_ns)
        renamer->namer->binaries.finder.ended_unix_ns =
            run->wall_ns + item->extent.last_ns - run->start_ns;
    for (size_t i = 0; i < batch->sideband_count; i++)
        if (batch->sideband[i].type == PK_SIDEBAND_MMAP)
            notice_mapping(renamer, item->dictionary, &batch->sideband[i]);
    for (struct pk_batch_iter at = {0}; at.order < batch->order_count;
         pk_batch_iter_advance(&at, batch)) {
        renamer->time_ns = pk_batch_iter_time(&at, batch);
        forget_replaced(renamer);
        PK_TRY(pk_copier_record(renamer->copier, item->dictionary, batch, &at));
    }
    return NULL;
}

static void begin_run(struct renamer *renamer, const struct pk_run *run)
{
    const struct pk_conversion *conversion = renamer->conversion;
    struct pk_origin origin = {run->host, .kernel = pk_run_fact(run, PK_FACT_KERNEL)};
    pk_namer_destroy(renamer->namer);
    renamer->namer = pk_namer_create(conversion->writer, &conversion->naming, &origin);
}

static struct pk_error *take_item(struct renamer *renamer, const struct pk_item *item)
{
    if (item->kind == PK_ITEM_RECORDS)
        return copy_records(renamer, item);
    /* A newer version's chunk may refer to ids, which change here. */
    if (item->kind == PK_ITEM_DEFINITIONS || item->kind == PK_ITEM_UNKNOWN)
        return NULL;
    PK_TRY(pk_writer_relay(renamer->conversion->writer, renamer->reader, item));
    if (item->kind == PK_ITEM_RUN_BEGIN)
        begin_run(renamer, item->run);
    if (item->kind == PK_ITEM_SEGMENT_END) {
        pk_copier_forget(renamer->copier);
        forget_segment(renamer);
        pk_namer_follow_writer(renamer->namer);
    }
    return NULL;
}

struct pk_error *pk_rename_recording(const struct pk_conversion *conversion)
{
    PK_CLEANUP(renamer_deinit) struct renamer renamer = {.conversion = conversion};
    PK_TRY(pk_reader_create_on(conversion->source, PK_COPIER_WANTS, &renamer.reader));
    renamer.copier =
        pk_copier_create(conversion->writer, &(struct pk_copier_hooks){rename_frame, rename_object,
                                                                       .context = &renamer});
    for (struct pk_item item = {0}; item.kind != PK_ITEM_STREAM_END;) {
        PK_TRY(pk_reader_next(renamer.reader, &item));
        PK_TRY(take_item(&renamer, &item));
    }
    if (pk_reader_met_unknown(renamer.reader))
        pk_note_dropped_unknown();
    return pk_reader_damage(renamer.reader);
}
