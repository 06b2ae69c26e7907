#include "readers/ftrace/dat/dat_file.h"

#include "format/support/scanner.h"

enum option_id {
    OPTION_DONE = 0,
    OPTION_DATE = 1,
    OPTION_CPU_STATISTICS = 2,
    OPTION_BUFFER = 3,
    OPTION_CLOCK = 4,
    OPTION_UNAME = 5,
    OPTION_OFFSET = 7,
    OPTION_CPU_COUNT = 8,
    OPTION_TSC_TO_NS = 14,
    OPTION_FIRST_SECTION = 16, /* then one for each enum pk_tracing_section */
    OPTION_TEXT_BUFFER = 22,
};

enum {
    FIRST_READ_BYTES = 1 << 20,
    SECTION_HEADER_BYTES = 16,
    SECTION_COMPRESSED = 1,
    LABEL_BYTES = 10, /* of "flyrecord" and its kin */
    MIN_PAGE_BYTES = 64,
    MAX_PAGE_BYTES = 1 << 20,
    MAX_STREAMS = 16384,
    MAX_BUFFERS = 1024,
};

void pk_dat_file_deinit(struct pk_dat_file *file)
{
    pk_vec_free(&file->streams);
    ZSTD_freeDCtx(file->zstd);
    pk_vec_free(&file->packed);
    pk_vec_free(&file->head);
    for (size_t i = 0; i < PK_TRACING_SECTIONS; i++)
        pk_vec_free(&file->sections[i]);
    pk_arena_deinit(&file->arena);
}

static struct pk_scanner text_in(struct pk_cursor option)
{
    return pk_scanner_over(
        pk_text_until_nul((struct pk_bytes){(const char *)option.at, pk_cursor_left(&option)}));
}

/* The list of clocks has the one in use in brackets. */
static void note_clock(struct pk_dat_file *file, struct pk_scanner clocks)
{
    if (!pk_scanner_find(&clocks, "["))
        return;
    const char *start = clocks.at;
    if (pk_scanner_find(&clocks, "]"))
        file->clock = pk_arena_copy(&file->arena, start, (size_t)(clocks.at - 1 - start));
}

/* The options that both versions have. */
static void note_option(struct pk_dat_file *file, uint16_t id, struct pk_cursor option)
{
    struct pk_scanner text = text_in(option);
    int64_t number;
    if ((id == OPTION_DATE || id == OPTION_OFFSET) && pk_scanner_integer(&text, &number)) {
        file->time_offset_ns += (uint64_t)number * (id == OPTION_DATE ? 1000 : 1);
    } else if (id == OPTION_CPU_STATISTICS && pk_scanner_find(&text, "dropped events: ") &&
               pk_scanner_integer(&text, &number)) {
        file->dropped += (uint64_t)number;
    } else if (id == OPTION_CLOCK) {
        note_clock(file, text);
    } else if (id == OPTION_UNAME) {
        file->uname = pk_arena_copy(&file->arena, text.at, pk_scanner_rest(&text).size);
    } else if (id == OPTION_CPU_COUNT) {
        file->cpu_count = pk_cursor_u32(&option);
    } else if (id == OPTION_TSC_TO_NS) {
        file->tsc_multiplier = pk_cursor_u32(&option);
        file->tsc_shift = pk_cursor_u32(&option) & 63;
    }
}

/* Takes the offset and size of `stream` from `table`. */
static struct pk_error *add_stream(struct pk_dat_file *file, struct pk_cursor *table,
                                   struct pk_dat_stream stream)
{
    stream.offset = pk_cursor_u64(table);
    stream.size = pk_cursor_u64(table);
    if (stream.cpu >= PK_MAX_CPUS || stream.page_size < MIN_PAGE_BYTES ||
        stream.page_size > MAX_PAGE_BYTES)
        pk_cursor_fail(table);
    PK_TRY(pk_cursor_check(table, "the table of CPU buffers"));
    if (file->streams.count == MAX_STREAMS)
        return pk_fail("the trace.dat has more than the limit of %d CPU buffers", MAX_STREAMS);
    if (stream.size)
        pk_vec_push(&file->streams, stream);
    return NULL;
}

static void hold_text(struct pk_dat_file *file, uint64_t offset, uint64_t size, bool compressed)
{
    file->holds_text = true;
    file->streams.count = 0;
    pk_vec_push(&file->streams,
                (struct pk_dat_stream){
                    .page_size = 1, .offset = offset, .size = size, .compressed = compressed});
}

/* ---- Version 6: one series of parts, whose length only reading it tells. ---- */

static bool take_label(struct pk_cursor *cursor, const char label[LABEL_BYTES])
{
    struct pk_cursor ahead = *cursor;
    const void *bytes = pk_cursor_take(&ahead, LABEL_BYTES);
    bool found = bytes && !memcmp(bytes, label, LABEL_BYTES);
    if (found || !bytes)
        *cursor = ahead;
    return found;
}

/* Reads up to the label of the data, and returns the options. */
static struct pk_cursor locate_v6_parts(struct pk_dat_file *file, struct pk_cursor *cursor)
{
    pk_tracing_data_begin(&file->data, cursor);
    for (enum pk_tracing_section section = 0; section < PK_TRACING_SECTIONS; section++)
        pk_tracing_data_locate(&file->data, section, cursor);
    file->cpu_count = pk_cursor_u32(cursor);
    if (!take_label(cursor, "options  "))
        return (struct pk_cursor){0};
    struct pk_cursor options = *cursor;
    while (pk_cursor_u16(cursor) != OPTION_DONE)
        pk_cursor_take(cursor, pk_cursor_u32(cursor));
    return options;
}

/* Older files give the clock's option no text, and put that after the table. */
static struct pk_error *read_v6_clock(struct pk_dat_file *file, uint64_t offset)
{
    struct pk_cursor cursor;
    PK_TRY(pk_dat_read(file, offset, 8, &file->packed, &cursor));
    PK_TRY(pk_dat_read(file, offset + 8, pk_cursor_u64(&cursor), &file->packed, &cursor));
    note_clock(file, text_in(cursor));
    return NULL;
}

static struct pk_error *read_v6_buffer(struct pk_dat_file *file, uint64_t offset, bool has_clock)
{
    struct pk_cursor table;
    PK_TRY(pk_dat_read(file, offset, LABEL_BYTES, &file->packed, &table));
    offset += LABEL_BYTES;
    if (take_label(&table, "latency  ")) {
        hold_text(file, offset, file->source->size - offset, false);
        return NULL;
    }
    if (!take_label(&table, "flyrecord") || file->cpu_count > PK_MAX_CPUS)
        return pk_fail_damaged(offset, "the table of CPU buffers is malformed");
    PK_TRY(pk_dat_read(file, offset, file->cpu_count * 16ULL, &file->packed, &table));
    for (uint32_t cpu = 0; cpu < file->cpu_count; cpu++)
        PK_TRY(add_stream(file, &table,
                          (struct pk_dat_stream){.cpu = cpu, .page_size = file->data.page_size}));
    return has_clock && !file->clock ? read_v6_clock(file, pk_cursor_offset(&table)) : NULL;
}

static struct pk_error *read_v6_buffers(struct pk_dat_file *file, struct pk_cursor options,
                                        uint64_t top_offset)
{
    PK_CLEANUP(pk_vec_free) pk_u64_vec instances = {0};
    bool has_clock = false;
    for (uint16_t id; options.at && (id = pk_cursor_u16(&options)) != OPTION_DONE;) {
        struct pk_cursor option = pk_cursor_split(&options, pk_cursor_u32(&options));
        has_clock |= id == OPTION_CLOCK;
        if (id == OPTION_BUFFER)
            pk_vec_push(&instances, pk_cursor_u64(&option));
        else
            note_option(file, id, option);
    }
    if (instances.count > MAX_BUFFERS)
        return pk_fail("the trace.dat has more than the limit of %d instances", MAX_BUFFERS);
    PK_TRY(read_v6_buffer(file, top_offset, has_clock));
    pk_vec_each(offset, &instances)
        PK_TRY(read_v6_buffer(file, *offset, false));
    return NULL;
}

static struct pk_error *read_v6(struct pk_dat_file *file)
{
    for (size_t size = FIRST_READ_BYTES;; size *= 4) {
        PK_TRY(pk_dat_read_some(file, 0, size, &file->head));
        struct pk_cursor cursor = pk_cursor_over(file->head.items, file->head.count, 0);
        struct pk_cursor options = locate_v6_parts(file, &cursor);
        if (!cursor.failed)
            return read_v6_buffers(file, options, pk_cursor_offset(&cursor));
        if (file->head.count < size || size >= PK_DAT_MAX_SECTION_BYTES)
            return pk_cursor_check(&cursor, "the trace.dat is cut, or its header");
    }
}

/* ---- Version 7: sections, which options point at. ---- */

struct section {
    uint64_t offset, size; /* of its content */
    bool compressed;
};

static struct pk_error *locate_section(struct pk_dat_file *file, uint64_t offset,
                                       struct section *section)
{
    struct pk_cursor header;
    PK_TRY(pk_dat_read(file, offset, SECTION_HEADER_BYTES, &file->packed, &header));
    pk_cursor_u16(&header); /* id */
    section->compressed = pk_cursor_u16(&header) & SECTION_COMPRESSED;
    pk_cursor_u32(&header); /* description */
    section->size = pk_cursor_u64(&header);
    section->offset = pk_cursor_offset(&header);
    return NULL;
}

static struct pk_error *read_section(struct pk_dat_file *file, uint64_t offset, pk_u8_vec *bytes,
                                     struct pk_cursor *content)
{
    struct section section;
    PK_TRY(locate_section(file, offset, &section));
    if (!section.compressed)
        return pk_dat_read(file, section.offset, section.size, bytes, content);
    PK_TRY(pk_dat_read_chunk(file, &section.offset, PK_DAT_MAX_SECTION_BYTES, bytes));
    *content = pk_cursor_over(bytes->items, bytes->count, offset);
    content->swap = file->data.abi.big_endian;
    return NULL;
}

static struct pk_error *read_v7_buffer(struct pk_dat_file *file, uint16_t id,
                                       struct pk_cursor *option)
{
    struct section section;
    PK_TRY(locate_section(file, pk_cursor_u64(option), &section));
    pk_cursor_text(option); /* the instance's name */
    file->clock = pk_arena_strdup(&file->arena, pk_cursor_text(option));
    if (id == OPTION_TEXT_BUFFER) {
        hold_text(file, section.offset, section.size, section.compressed);
        return NULL;
    }
    struct pk_dat_stream stream = {.page_size = pk_cursor_u32(option),
                                   .compressed = section.compressed};
    for (uint32_t left = pk_cursor_u32(option); left; left--) {
        stream.cpu = pk_cursor_u32(option);
        PK_TRY(add_stream(file, option, stream));
    }
    return NULL;
}

static struct pk_error *read_v7_option(struct pk_dat_file *file, uint16_t id,
                                       struct pk_cursor option)
{
    if (id == OPTION_BUFFER || id == OPTION_TEXT_BUFFER)
        return read_v7_buffer(file, id, &option);
    unsigned section = id - (unsigned)OPTION_FIRST_SECTION;
    if (section >= PK_TRACING_SECTIONS) {
        note_option(file, id, option);
        return NULL;
    }
    if (file->sections[section].items)
        return NULL;
    struct pk_cursor content;
    PK_TRY(read_section(file, pk_cursor_u64(&option), &file->sections[section], &content));
    pk_tracing_data_locate(&file->data, section, &content);
    return pk_cursor_check(&content, "a section of the trace.dat");
}

/* Replaces `*offset` with that of the next section of options, or 0. */
static struct pk_error *read_v7_options(struct pk_dat_file *file, uint64_t *offset)
{
    PK_CLEANUP(pk_vec_free) pk_u8_vec bytes = {0};
    struct pk_cursor options;
    PK_TRY(read_section(file, *offset, &bytes, &options));
    for (;;) {
        uint16_t id = pk_cursor_u16(&options);
        struct pk_cursor option = pk_cursor_split(&options, pk_cursor_u32(&options));
        if (id == OPTION_DONE) {
            uint64_t next = pk_cursor_u64(&option);
            if (next && next <= *offset)
                pk_cursor_fail(&option);
            *offset = next;
            return pk_cursor_check(&option, "the list of options");
        }
        PK_TRY(pk_cursor_check(&option, "an option"));
        PK_TRY(read_v7_option(file, id, option));
    }
}

static struct pk_error *read_v7(struct pk_dat_file *file, struct pk_cursor *cursor)
{
    const char *method = pk_cursor_text(cursor);
    pk_cursor_text(cursor); /* its version */
    uint64_t offset = pk_cursor_u64(cursor);
    PK_TRY(pk_cursor_check(cursor, "the trace.dat is cut, or its header"));
    if (!strcmp(method, "zstd"))
        file->compression = PK_DAT_ZSTD;
    else if (!strcmp(method, "zlib"))
        file->compression = PK_DAT_ZLIB;
    else if (strcmp(method, "none") != 0)
        return pk_fail("the trace.dat is compressed with \"%.20s\"; zstd and zlib can be read",
                       method);
    if (!offset)
        return pk_fail_damaged(PK_NO_OFFSET, "trace-cmd did not finish writing this trace.dat");
    while (offset)
        PK_TRY(read_v7_options(file, &offset));
    return NULL;
}

struct pk_error *pk_dat_file_read(struct pk_dat_file *file)
{
    PK_TRY(pk_dat_read_some(file, 0, 256, &file->head));
    struct pk_cursor cursor = pk_cursor_over(file->head.items, file->head.count, 0);
    pk_tracing_data_begin(&file->data, &cursor);
    PK_TRY(pk_cursor_check(&cursor, "the trace.dat is cut, or its header"));
    if (!strcmp(file->data.version, "6"))
        return read_v6(file);
    if (!strcmp(file->data.version, "7"))
        return read_v7(file, &cursor);
    return pk_fail("this trace.dat has version %.20s; convert it to 6 or 7 with trace-cmd convert",
                   file->data.version);
}
