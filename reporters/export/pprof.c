/* pprof's profile.proto, gzipped. Each mapping starts at 0, so an address is a file offset. */
#define ZLIB_CONST
#include <stdio.h>
#include <zlib.h>

#include "pprof.pb-c.h"
#include "reporters/export/export.h"
#include "reporters/export/protobuf.h"
#include "reporters/profile/code_class.h"
#include "reporters/profile/profile.h"
#include "reporters/table/header.h"

enum {
    MAX_LABELS = 5,
    GZIP_WINDOW_BITS = 15 + 16,
    GZIP_MEMORY_LEVEL = 8,
    GZIP_BLOCK_SIZE = 64 << 10,
};

struct mapping {
    uint32_t path, build_id; /* texts of the places */
};

struct function {
    uint32_t name, file; /* strings */
};

/* A location's innermost line, and the chain of those that it was inlined into. */
struct chain {
    uint32_t place, outer;
    uint32_t used; /* keeps even an unknown place from being the row of zeros */
};

/* How a node reads as pprof's stack. */
struct step {
    uint32_t chain;
    uint32_t caller; /* the node of the next location, or the root */
};

struct writer {
    const struct pk_export *job;
    const struct pk_summary *summary;
    struct pk_profile profile;
    struct pk_output body; /* not yet compressed */
    z_stream gzip;
    struct pk_strings strings;
    struct pk_rows mappings, functions, chains;
    pk_u8_vec written_chains;
    PK_VEC(struct step) steps;
    pk_u32_vec column_of_event; /* of its sample count; its period follows */
    PK_VEC(int64_t) values;
    pk_u64_vec locations;
};

static void writer_deinit(struct writer *writer)
{
    pk_profile_deinit(&writer->profile);
    pk_output_deinit(&writer->body);
    deflateEnd(&writer->gzip);
    pk_strings_deinit(&writer->strings);
    pk_rows_deinit(&writer->mappings);
    pk_rows_deinit(&writer->functions);
    pk_rows_deinit(&writer->chains);
    pk_vec_free(&writer->written_chains);
    pk_vec_free(&writer->steps);
    pk_vec_free(&writer->column_of_event);
    pk_vec_free(&writer->values);
    pk_vec_free(&writer->locations);
}

static void compress_body(struct writer *writer, struct pk_output *out, int flush)
{
    z_stream *gzip = &writer->gzip;
    gzip->next_in = (const Bytef *)writer->body.text.items;
    gzip->avail_in = (uInt)writer->body.text.count;
    do {
        gzip->next_out = (Bytef *)pk_output_claim(out, GZIP_BLOCK_SIZE);
        gzip->avail_out = GZIP_BLOCK_SIZE;
        deflate(gzip, flush);
        out->text.count -= gzip->avail_out;
    } while (!gzip->avail_out);
    writer->body.text.count = 0;
}

/* Writes a profile that holds just these fields. */
#define WRITE_PART(writer, ...) \
    pk_protobuf_write(          \
        &(writer)->body,        \
        &(Pprof__Profile){PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor), __VA_ARGS__}.base)

static uint32_t string_of(struct writer *writer, const char *text)
{
    return text ? pk_strings_intern_text(&writer->strings, text) : 0;
}

static uint32_t string_of_text(struct writer *writer, uint32_t text)
{
    return string_of(writer, pk_places_text(&writer->profile.tree.places, text));
}

static uint32_t mapping_of(struct writer *writer, const struct pk_place *place)
{
    size_t known = PK_MAX(writer->mappings.count, 1U);
    struct mapping row = {place->path, place->build_id};
    uint32_t id = pk_rows_intern(&writer->mappings, &row, sizeof row);
    if (id < known)
        return id;
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = id;
    mapping.memory_limit = UINT64_MAX;
    mapping.filename = string_of_text(writer, row.path);
    mapping.build_id = string_of_text(writer, row.build_id);
    /* Otherwise pprof looks for the file and names its addresses again. */
    mapping.has_functions = mapping.has_filenames = true;
    mapping.has_line_numbers = mapping.has_inline_frames = true;
    WRITE_PART(writer, .n_mapping = 1, .mapping = (Pprof__Mapping *[]){&mapping});
    return id;
}

static uint32_t function_of(struct writer *writer, uint32_t place)
{
    const struct pk_places *places = &writer->profile.tree.places;
    PK_CLEANUP(pk_output_deinit) struct pk_output label = PK_OUTPUT_IN_MEMORY;
    pk_places_label(places, place, &label);
    struct function row = {string_of(writer, pk_output_string(&label)),
                           string_of_text(writer, pk_places_get(places, place).file)};
    size_t known = PK_MAX(writer->functions.count, 1U);
    uint32_t id = pk_rows_intern(&writer->functions, &row, sizeof row);
    if (id < known)
        return id;
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = id;
    function.name = row.name;
    function.filename = row.file;
    WRITE_PART(writer, .n_function = 1, .function = (Pprof__Function *[]){&function});
    return id;
}

static void write_location(struct writer *writer, uint32_t id)
{
    const struct pk_places *places = &writer->profile.tree.places;
    const struct chain *chains = writer->chains.items;
    PK_CLEANUP(pk_vec_free) PK_VEC(Pprof__Line) lines = {0};
    PK_CLEANUP(pk_vec_free) PK_VEC(Pprof__Line *) pointers = {0};
    for (uint32_t link = id; link; link = chains[link].outer) {
        Pprof__Line line = PPROF__LINE__INIT;
        line.function_id = function_of(writer, chains[link].place);
        line.line = pk_places_get(places, chains[link].place).line;
        pk_vec_push(&lines, line);
    }
    pk_vec_each(line, &lines)
        pk_vec_push(&pointers, line);

    struct pk_place place = pk_places_get(places, chains[id].place);
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping_id = mapping_of(writer, &place);
    location.address = place.offset;
    location.n_line = pointers.count;
    location.line = pointers.items;
    WRITE_PART(writer, .n_location = 1, .location = (Pprof__Location *[]){&location});
}

static void find_steps(struct writer *writer)
{
    const struct pk_call_tree *tree = &writer->profile.tree;
    pk_vec_extend(&writer->steps, pk_call_tree_count(tree));
    for (uint32_t id = 1; id < writer->steps.count; id++) {
        struct pk_node node = pk_call_tree_node(tree, id);
        if (!node.parent)
            continue;
        bool inlined = pk_places_get(&tree->places, node.place).flags & PK_PLACE_INLINED;
        struct step outer =
            inlined ? writer->steps.items[node.parent] : (struct step){.caller = node.parent};
        struct chain chain = {node.place, outer.chain, true};
        writer->steps.items[id] =
            (struct step){pk_rows_intern(&writer->chains, &chain, sizeof chain), outer.caller};
    }
    pk_vec_extend(&writer->written_chains, writer->chains.count);
}

/* Lists the locations of a node's stack, and returns its root. */
static uint32_t list_locations(struct writer *writer, uint32_t node)
{
    writer->locations.count = 0;
    for (; writer->steps.items[node].chain; node = writer->steps.items[node].caller) {
        uint32_t chain = writer->steps.items[node].chain;
        if (!writer->written_chains.items[chain])
            write_location(writer, chain);
        writer->written_chains.items[chain] = true;
        pk_vec_push(&writer->locations, chain);
    }
    return node;
}

struct labels {
    Pprof__Label items[MAX_LABELS], *pointers[MAX_LABELS];
    size_t count;
};

static void add_label(struct writer *writer, struct labels *labels, const char *key, uint32_t value)
{
    if (!value)
        return;
    Pprof__Label *label = &labels->items[labels->count];
    pprof__label__init(label);
    label->key = string_of(writer, key);
    label->str = value;
    labels->pointers[labels->count++] = label;
}

/* Ids are text, since pprof would scale a number and drop a 0. */
static uint32_t string_of_id(struct writer *writer, int32_t id)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%d", id);
    return id == PK_NO_PID ? 0 : string_of(writer, digits);
}

static void write_sample(struct writer *writer, uint32_t node)
{
    struct pk_context context = pk_profile_context(&writer->profile, list_locations(writer, node));
    struct labels labels = {0};
    add_label(writer, &labels, "comm", string_of_text(writer, context.comm));
    add_label(writer, &labels, "pid", string_of_id(writer, context.pid));
    add_label(writer, &labels, "tid", string_of_id(writer, context.tid));
    add_label(writer, &labels, "host", string_of_text(writer, context.host));
    add_label(writer, &labels, "label", string_of(writer, writer->job->options.label));

    int64_t *values = writer->values.items + writer->column_of_event.items[context.event];
    values[0] = (int64_t)writer->profile.self.items[node].samples;
    values[1] = (int64_t)writer->profile.self.items[node].period;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_id = writer->locations.count;
    sample.location_id = writer->locations.items;
    sample.n_value = writer->values.count;
    sample.value = writer->values.items;
    sample.n_label = labels.count;
    sample.label = labels.pointers;
    WRITE_PART(writer, .n_sample = 1, .sample = (Pprof__Sample *[]){&sample});
    values[0] = values[1] = 0;
}

static void write_event(struct writer *writer, const struct pk_event_summary *event)
{
    const struct pk_event *about = &event->event;
    bool first = !writer->values.count;
    PK_AUTO_FREE char *count_name = pk_format("%s-samples", about->name);
    Pprof__ValueType count = PPROF__VALUE_TYPE__INIT, period = PPROF__VALUE_TYPE__INIT;
    /* Each name must be its own, and the one event of folded stacks is called "samples". */
    count.type =
        string_of(writer, first && strcmp(about->name, "samples") != 0 ? "samples" : count_name);
    count.unit = string_of(writer, "count");
    period.type = string_of(writer, about->name);
    period.unit = string_of(writer, strcmp(about->unit, "ns") == 0 ? "nanoseconds" : "count");
    WRITE_PART(writer, .n_sample_type = 2, .sample_type = (Pprof__ValueType *[]){&count, &period});
    if (first)
        WRITE_PART(writer, .default_sample_type = period.type, .period_type = &period,
                   .period = (int64_t)(event->period / PK_MAX(event->samples, 1U)));
    pk_vec_extend(&writer->values, writer->values.count + 2);
}

static void write_events(struct writer *writer)
{
    pk_vec_each(event, &writer->summary->events) {
        pk_vec_push(&writer->column_of_event, (uint32_t)writer->values.count);
        if (event->samples)
            write_event(writer, event);
    }
    if (!writer->values.count)
        write_event(writer, &(struct pk_event_summary){.event = {.name = "none", .unit = ""}});
}

static void write_origin(struct writer *writer)
{
    uint64_t duration_ns = 0;
    pk_vec_each(run, &writer->summary->runs)
        duration_ns += run->first_ns == PK_NO_TIME ? 0 : run->last_ns - run->first_ns;
    uint64_t wall_ns = writer->summary->runs.count ? writer->summary->runs.items[0].run.wall_ns : 0;
    WRITE_PART(writer, .time_nanos = (int64_t)wall_ns, .duration_nanos = (int64_t)duration_ns);

    PK_CLEANUP(pk_header_deinit) struct pk_header header = {0};
    pk_header_add_caveats(&header, writer->summary);
    pk_vec_each(line, &header.lines)
        WRITE_PART(writer, .n_comment = 1, .comment = (int64_t[]){string_of(writer, *line)});
}

/* pprof calls a profile after its first mapping. */
static void write_main_mapping(struct writer *writer)
{
    const struct pk_call_tree *tree = &writer->profile.tree;
    struct pk_place hottest = {0};
    uint64_t most = 0;
    for (uint32_t node = 1; node < writer->profile.self.count; node++) {
        if (writer->profile.self.items[node].samples <= most)
            continue;
        uint32_t place = pk_call_tree_node(tree, node).place;
        if (pk_code_class_of(&tree->places, place) == PK_CODE_PROGRAM) {
            hottest = pk_places_get(&tree->places, place);
            most = writer->profile.self.items[node].samples;
        }
    }
    mapping_of(writer, &hottest);
}

static void write_strings(struct writer *writer)
{
    PK_CLEANUP(pk_arena_deinit) struct pk_arena arena = {0};
    for (uint32_t id = 0; id < writer->strings.rows.count; id++) {
        struct pk_bytes string = pk_strings_get(&writer->strings, id);
        WRITE_PART(writer, .n_string_table = 1,
                   .string_table = (char *[]){pk_protobuf_text(&arena, string.data, string.size)});
    }
}

struct pk_error *pk_export_pprof(struct pk_export *job)
{
    struct pk_profile_options options = {
        .split = PK_SPLIT_COMM | PK_SPLIT_PID | PK_SPLIT_TID | PK_SPLIT_HOST,
        .grain = pk_export_grain(job, PK_GRAIN_LINES | PK_GRAIN_ADDRESSES),
        .stacks = true};
    PK_CLEANUP(writer_deinit) struct writer writer = {.job = job, .body = PK_OUTPUT_IN_MEMORY};
    pk_profile_init(&writer.profile, &options);
    PK_TRY(pk_export_open(job, pk_profile_wants(&options)));
    PK_TRY(pk_profile_read(&writer.profile, job->scan));
    PK_TRY(pk_export_refuse_traces(job));
    writer.summary = pk_scan_summary(job->scan);

    pk_must(deflateInit2(&writer.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                         GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK);
    write_events(&writer);
    write_origin(&writer);
    write_main_mapping(&writer);
    find_steps(&writer);
    for (uint32_t node = 1; node < writer.profile.self.count; node++) {
        if (writer.profile.self.items[node].samples)
            write_sample(&writer, node);
        if (writer.body.text.count >= GZIP_BLOCK_SIZE)
            compress_body(&writer, &job->out, Z_NO_FLUSH);
    }
    write_strings(&writer);
    compress_body(&writer, &job->out, Z_FINISH);
    return NULL;
}
