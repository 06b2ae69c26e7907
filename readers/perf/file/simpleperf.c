#include "readers/perf/file/simpleperf.h"

enum file_type {
    FILE_KERNEL,
    FILE_MODULE,
    FILE_ELF,
    FILE_DEX,
};

/*
 * A file's symbols are at link-time addresses, and `lowest_address` lies at `lowest_offset`: in the
 * file, or for a module in its mapping.
 */
struct file {
    const char *path;
    uint64_t type;
    uint64_t lowest_address, lowest_offset;
    bool has_offset;
    size_t first_symbol;
};

/* Lines of "name,type,config", in the order of the attributes. */
static void read_event_names(struct pk_perf_header *header, const char *lines)
{
    header->event_names.count = 0;
    while (*lines && header->event_names.count < PK_MAX_EVENTS) {
        pk_vec_push(&header->event_names,
                    pk_arena_copy(&header->arena, lines, strcspn(lines, ",\n")));
        lines += strcspn(lines, "\n");
        lines += *lines == '\n';
    }
}

void pk_simpleperf_read_facts(struct pk_perf_header *header, struct pk_cursor *input)
{
    while (pk_cursor_left(input) && *input->at) {
        const char *key = pk_cursor_text(input);
        const char *value = pk_cursor_text(input);
        if (!strcmp(key, "event_type_info"))
            read_event_names(header, value);
        else if (!strcmp(key, "simpleperf_version"))
            pk_perf_header_add_fact(header, "simpleperf_version", value);
        else if (!strcmp(key, "product_props"))
            pk_perf_header_add_fact(header, "device", value);
    }
}

/* Gives the symbols read since the file began its path, and file offsets. */
static void finish_file(struct pk_perf_header *header, const struct file *file)
{
    if (file->type == FILE_MODULE && !file->has_offset)
        header->symbols.count = file->first_symbol;
    for (size_t i = file->first_symbol; i < header->symbols.count; i++) {
        struct pk_perf_symbol *symbol = &header->symbols.items[i];
        symbol->path = file->type == FILE_KERNEL ? PK_KERNEL_PATH : file->path;
        if (file->type == FILE_ELF || file->type == FILE_MODULE)
            symbol->offset += file->lowest_offset - file->lowest_address;
    }
}

static void read_file(struct pk_perf_header *header, struct pk_cursor *input)
{
    struct file file = {.first_symbol = header->symbols.count};
    file.path = pk_arena_strdup(&header->arena, pk_cursor_text(input));
    file.type = pk_cursor_u32(input);
    file.lowest_address = pk_cursor_u64(input);
    for (uint32_t left = pk_cursor_u32(input); left && !input->failed; left--) {
        struct pk_perf_symbol symbol = {.offset = pk_cursor_u64(input)};
        symbol.size = pk_cursor_u32(input);
        symbol.name = pk_arena_strdup(&header->arena, pk_cursor_text(input));
        pk_vec_push(&header->symbols, symbol);
    }
    /* Older versions leave the offset out. */
    file.has_offset = file.type != FILE_DEX && pk_cursor_left(input) >= sizeof(uint64_t);
    if (file.has_offset)
        file.lowest_offset = pk_cursor_u64(input);
    finish_file(header, &file);
}

static void read_each(struct pk_perf_header *header, struct pk_cursor *input,
                      void (*read_one)(struct pk_perf_header *, struct pk_cursor *))
{
    while (pk_cursor_left(input)) {
        struct pk_cursor entry = pk_cursor_split(input, pk_cursor_u32(input));
        read_one(header, &entry);
        if (entry.failed)
            pk_cursor_fail(input);
    }
}

void pk_simpleperf_read_files(struct pk_perf_header *header, struct pk_cursor *input)
{
    read_each(header, input, read_file);
}

/* ---- The same as protocol buffers, whose fields are all numbers, text or messages ---- */

struct field {
    uint64_t number, value;
    struct pk_cursor content;
};

static bool next_field(struct pk_cursor *message, struct field *field)
{
    enum {
        VARINT = 0,
        DELIMITED = 2
    };
    if (!pk_cursor_left(message))
        return false;
    uint64_t tag = pk_cursor_varint(message);
    field->number = tag >> 3;
    field->value = pk_cursor_varint(message);
    field->content = pk_cursor_split(message, (tag & 7) == DELIMITED ? field->value : 0);
    if ((tag & 7) != VARINT && (tag & 7) != DELIMITED)
        pk_cursor_fail(message);
    return !message->failed;
}

static const char *field_text(struct pk_perf_header *header, struct field *field)
{
    return pk_perf_header_text(header, &field->content, pk_cursor_left(&field->content));
}

static void read_symbol_message(struct pk_perf_header *header, struct pk_cursor *message)
{
    enum {
        ADDRESS = 1,
        SIZE,
        NAME
    };
    struct pk_perf_symbol symbol = {.name = ""};
    for (struct field field; next_field(message, &field);) {
        if (field.number == ADDRESS)
            symbol.offset = field.value;
        else if (field.number == SIZE)
            symbol.size = field.value;
        else if (field.number == NAME)
            symbol.name = field_text(header, &field);
    }
    if (*symbol.name)
        pk_vec_push(&header->symbols, symbol);
}

static void read_file_message(struct pk_perf_header *header, struct pk_cursor *message)
{
    enum {
        PATH = 1,
        TYPE,
        LOWEST_ADDRESS,
        SYMBOL,
        ELF_DETAILS = 6,
        MODULE_DETAILS
    };
    struct file file = {.path = "", .has_offset = true, .first_symbol = header->symbols.count};
    for (struct field field, inner; next_field(message, &field);) {
        if (field.number == PATH)
            file.path = field_text(header, &field);
        else if (field.number == TYPE)
            file.type = field.value;
        else if (field.number == LOWEST_ADDRESS)
            file.lowest_address = field.value;
        else if (field.number == SYMBOL)
            read_symbol_message(header, &field.content);
        else if ((field.number == ELF_DETAILS || field.number == MODULE_DETAILS) &&
                 next_field(&field.content, &inner))
            file.lowest_offset = inner.value;
    }
    finish_file(header, &file);
}

void pk_simpleperf_read_file_messages(struct pk_perf_header *header, struct pk_cursor *input)
{
    read_each(header, input, read_file_message);
}

/* ---- Records ---- */

void pk_simpleperf_read_kallsyms(struct pk_perf_header *header, struct pk_cursor *input)
{
    char *text = (char *)pk_perf_header_text(header, input, pk_cursor_u32(input));
    if (input->failed)
        return;
    pk_trace_catalog_add_symbols(header->catalog, (struct pk_bytes){text, strlen(text)});
    for (char *line; (line = strsep(&text, "\n"));) {
        uint64_t address = strtoull(line, &line, 16);
        if (!address || strnlen(line, 4) < 4 || !strchr("tTwW", line[1]))
            continue;
        line += 3;
        pk_vec_push(&header->symbols,
                    (struct pk_perf_symbol){PK_KERNEL_PATH, strsep(&line, "\t "), address, 0});
    }
}

void pk_simpleperf_read_event_ids(struct pk_perf_header *header, struct pk_cursor *input)
{
    for (uint64_t left = pk_cursor_u64(input); left && !input->failed; left--) {
        uint64_t event = pk_cursor_u64(input);
        uint64_t id = pk_cursor_u64(input);
        if (event < header->events.count && header->ids.count < PK_PERF_ID_LIMIT)
            pk_vec_push(&header->ids, (struct pk_perf_id){id, (uint32_t)event});
    }
}
