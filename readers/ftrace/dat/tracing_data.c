#include "readers/ftrace/dat/tracing_data.h"

#include "format/support/scanner.h"

static struct pk_bytes take_bytes(struct pk_cursor *cursor, uint64_t size)
{
    const char *data = pk_cursor_take(cursor, size);
    return data ? (struct pk_bytes){data, size} : pk_text_of("");
}

void pk_tracing_data_begin(struct pk_tracing_data *data, struct pk_cursor *cursor)
{
    *data = (struct pk_tracing_data){0};
    if (!pk_text_is(take_bytes(cursor, strlen(PK_TRACING_MAGIC)), PK_TRACING_MAGIC))
        pk_cursor_fail(cursor);
    data->version = pk_cursor_text(cursor);
    data->abi.big_endian = cursor->swap = pk_cursor_u8(cursor);
    data->abi.long_size = pk_cursor_u8(cursor) == 4 ? 4 : 8;
    data->page_size = pk_cursor_u32(cursor);
}

static struct pk_bytes take_header(struct pk_cursor *cursor, const char *name)
{
    if (strcmp(pk_cursor_text(cursor), name) != 0)
        pk_cursor_fail(cursor);
    return take_bytes(cursor, pk_cursor_u64(cursor));
}

/* The file's own word size is its writer's, which may be a 32-bit program on a 64-bit kernel. */
static void learn_word_size(struct pk_trace_abi *abi, struct pk_bytes page_header)
{
    PK_CLEANUP(pk_arena_deinit) struct pk_arena arena = {0};
    PK_CLEANUP(pk_vec_free) pk_event_field_vec fields = {0};
    pk_fields_parse(&fields, page_header, *abi, &arena);
    const struct pk_event_field *commit = pk_fields_find(&fields, pk_text_of("commit"));
    if (commit && (commit->size == 4 || commit->size == 8))
        abi->long_size = (uint8_t)commit->size;
}

/* With no catalog these two only pass over the formats. */
static void take_system(struct pk_cursor *cursor, const char *system,
                        struct pk_trace_catalog *catalog)
{
    for (uint32_t left = pk_cursor_u32(cursor); left && !cursor->failed; left--) {
        struct pk_bytes format = take_bytes(cursor, pk_cursor_u64(cursor));
        if (catalog)
            pk_trace_catalog_add_format(catalog, system, format);
    }
}

static void take_systems(struct pk_cursor *cursor, struct pk_trace_catalog *catalog)
{
    for (uint32_t left = pk_cursor_u32(cursor); left && !cursor->failed; left--)
        take_system(cursor, pk_cursor_text(cursor), catalog);
}

void pk_tracing_data_locate(struct pk_tracing_data *data, enum pk_tracing_section section,
                            struct pk_cursor *cursor)
{
    const char *start = (const char *)cursor->at;
    struct pk_bytes *found = &data->sections[section];
    if (section == PK_TRACING_HEADERS) {
        *found = take_header(cursor, "header_page");
        take_header(cursor, "header_event");
        learn_word_size(&data->abi, *found);
    } else if (section == PK_TRACING_FTRACE_FORMATS) {
        take_system(cursor, "ftrace", NULL);
        *found = pk_text_between(start, (const char *)cursor->at);
    } else if (section == PK_TRACING_EVENT_FORMATS) {
        take_systems(cursor, NULL);
        *found = pk_text_between(start, (const char *)cursor->at);
    } else {
        *found = take_bytes(cursor, section == PK_TRACING_TASK_NAMES ? pk_cursor_u64(cursor)
                                                                     : pk_cursor_u32(cursor));
    }
}

void pk_tracing_data_load(const struct pk_tracing_data *data, struct pk_trace_catalog *catalog)
{
    pk_trace_catalog_set_abi(catalog, data->abi);
    struct pk_cursor cursor = pk_event_cursor(data->sections[PK_TRACING_FTRACE_FORMATS], data->abi);
    take_system(&cursor, "ftrace", catalog);
    cursor = pk_event_cursor(data->sections[PK_TRACING_EVENT_FORMATS], data->abi);
    take_systems(&cursor, catalog);
    pk_trace_catalog_add_symbols(catalog, data->sections[PK_TRACING_KALLSYMS]);
    pk_trace_catalog_add_strings(catalog, data->sections[PK_TRACING_PRINTK_FORMATS]);
}

struct pk_error *pk_trace_catalog_read(struct pk_trace_catalog *catalog, struct pk_bytes bytes,
                                       uint64_t offset)
{
    struct pk_cursor cursor = pk_cursor_over(bytes.data, bytes.size, offset);
    struct pk_tracing_data data;
    pk_tracing_data_begin(&data, &cursor);
    /* Task names, which old versions of perf leave out, are in perf.data's own records too. */
    for (enum pk_tracing_section section = 0; section < PK_TRACING_TASK_NAMES; section++)
        pk_tracing_data_locate(&data, section, &cursor);
    pk_tracing_data_load(&data, catalog);
    return pk_cursor_check(&cursor, "the tracing data");
}
