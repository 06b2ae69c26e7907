#include "readers/perf/file/header.h"

#include <inttypes.h>
#include <stddef.h>

#include "readers/perf/file/features.h"

enum {
    MAGIC_SIZE = 8,
    FEATURELESS_HEADER_SIZE = 72,
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    EVENT_TYPE_SIZE = 72,
    FEATURE_WORDS = 4,
};

struct section {
    uint64_t offset, size;
};

struct file_header {
    uint64_t attr_size;
    struct section attrs, data, event_types;
    uint64_t features[FEATURE_WORDS];
};

void pk_perf_header_deinit(struct pk_perf_header *header)
{
    pk_vec_free(&header->events);
    pk_vec_free(&header->event_names);
    pk_vec_free(&header->ids);
    pk_vec_free(&header->build_ids);
    pk_vec_free(&header->symbols);
    pk_vec_free(&header->facts);
    pk_trace_catalog_destroy(header->catalog);
    pk_error_free(header->damage);
    pk_arena_deinit(&header->arena);
}

void pk_perf_header_add_fact(struct pk_perf_header *header, const char *key, const char *value)
{
    if (*value)
        pk_vec_push(&header->facts, (struct pk_fact){key, pk_arena_strdup(&header->arena, value)});
}

void pk_perf_header_add_damage(struct pk_perf_header *header, struct pk_error *error)
{
    header->damage = pk_error_worst(header->damage, error);
}

const char *pk_perf_header_text(struct pk_perf_header *header, struct pk_cursor *input,
                                uint64_t size)
{
    const char *text = pk_cursor_take(input, size);
    return text ? pk_arena_copy(&header->arena, text, strnlen(text, size)) : "";
}

bool pk_perf_header_identify(struct pk_perf_header *header, struct pk_bytes head)
{
    struct pk_cursor input = pk_cursor_over(head.data, head.size, 0);
    const char *magic = pk_cursor_take(&input, MAGIC_SIZE);
    uint64_t size = pk_cursor_u64(&input);
    if (!magic)
        return false;
    /* The first magic is text, the same in both byte orders; the second is a number. */
    bool first_version = !memcmp(magic, "PERFFILE", MAGIC_SIZE);
    header->swap = first_version ? size > UINT32_MAX : !memcmp(magic, "2ELIFREP", MAGIC_SIZE);
    header->pipe = (header->swap ? __builtin_bswap64(size) : size) == PK_PERF_PIPE_HEADER_SIZE;
    return first_version || header->swap || !memcmp(magic, "PERFILE2", MAGIC_SIZE);
}

/* ---- Events ---- */

/* Attribute fields by width. The flags are bit fields, which run from the other end. */
static void swap_attr(struct perf_event_attr *attr)
{
    uint8_t *flags = (uint8_t *)attr + offsetof(struct perf_event_attr, read_format) + 8;
    for (size_t i = 0; i < sizeof(uint64_t); i++) {
        unsigned reversed = 0;
        for (unsigned bit = 0; bit < 8; bit++)
            reversed |= ((unsigned)flags[i] >> bit & 1U) << (7 - bit);
        flags[i] = (uint8_t)reversed;
    }
    __u64 *words[] = {&attr->config,      &attr->sample_period,      &attr->sample_type,
                      &attr->read_format, &attr->branch_sample_type, &attr->sample_regs_user};
    for (size_t i = 0; i < PK_COUNT(words); i++)
        *words[i] = __builtin_bswap64(*words[i]);
    attr->type = __builtin_bswap32(attr->type);
    attr->clockid = (int32_t)__builtin_bswap32((uint32_t)attr->clockid);
    attr->sample_max_stack = __builtin_bswap16(attr->sample_max_stack);
    unsigned precise = attr->precise_ip;
    attr->precise_ip = (precise >> 1 | precise << 1) & 3U;
}

struct pk_error *pk_perf_header_add_event(struct pk_perf_header *header, struct pk_cursor *input,
                                          uint64_t size)
{
    uint64_t offset = pk_cursor_offset(input);
    const void *bytes = pk_cursor_take(input, size);
    if (!bytes || size < PERF_ATTR_SIZE_VER0)
        return pk_fail_damaged(offset, "an event's attributes have an impossible size");
    if (header->events.count == PK_MAX_EVENTS)
        return pk_fail("the recording has more than the limit of %u events", PK_MAX_EVENTS);
    struct pk_perf_described_event event = {0};
    memcpy(&event.attr, bytes, PK_MIN(size, sizeof event.attr));
    if (header->swap)
        swap_attr(&event.attr);
    pk_vec_push(&header->events, event);
    return NULL;
}

struct pk_error *pk_perf_header_add_ids(struct pk_perf_header *header, uint32_t event,
                                        struct pk_cursor *input)
{
    if (header->ids.count + pk_cursor_left(input) / sizeof(uint64_t) > PK_PERF_ID_LIMIT)
        return pk_fail("the recording has more than the limit of %d event ids", PK_PERF_ID_LIMIT);
    while (pk_cursor_left(input) >= sizeof(uint64_t))
        pk_vec_push(&header->ids, (struct pk_perf_id){pk_cursor_u64(input), event});
    return NULL;
}

void pk_perf_header_add_event_type(struct pk_perf_header *header, struct pk_cursor *entry)
{
    uint64_t config = pk_cursor_u64(entry);
    const char *name = pk_perf_header_text(header, entry, pk_cursor_left(entry));
    /* The table leaves out the type, and only a tracepoint's name cannot be worked out. */
    pk_vec_each(event, &header->events)
        if (!event->name && event->attr.type == PERF_TYPE_TRACEPOINT &&
            event->attr.config == config)
            event->name = name;
}

/* ---- The file ---- */

static struct section take_section(struct pk_cursor *input)
{
    uint64_t offset = pk_cursor_u64(input);
    return (struct section){offset, pk_cursor_u64(input)};
}

/* The cursor lasts until the source's next peek. */
static struct pk_error *load(const struct pk_perf_header *header, struct pk_source *source,
                             struct section section, const char *what, struct pk_cursor *content)
{
    struct pk_bytes bytes = {0};
    *content = pk_cursor_over(NULL, 0, section.offset);
    if (section.size && section.offset <= source->size &&
        section.size <= source->size - section.offset) {
        if (section.size > PK_PERF_SECTION_LIMIT)
            return pk_fail_damaged(section.offset, "%s is larger than the limit of %d bytes", what,
                                   PK_PERF_SECTION_LIMIT);
        pk_source_seek(source, section.offset);
        PK_TRY(pk_source_peek(source, section.size, &bytes));
    }
    if (bytes.size < section.size)
        return pk_fail_damaged(source->size, "the file ends before %s does", what);
    *content = pk_cursor_over(bytes.data, section.size, section.offset);
    content->swap = header->swap;
    return NULL;
}

/* The bitmap is of longs. If a big-endian one's were 32 bits wide, its halves are now swapped. */
static void mend_feature_bits(uint64_t features[FEATURE_WORDS])
{
    if (features[0] & 1U << PK_FEATURE_HOSTNAME || !(features[0] >> 32 & 1U << PK_FEATURE_HOSTNAME))
        return;
    for (size_t i = 0; i < FEATURE_WORDS; i++)
        features[i] = features[i] << 32 | features[i] >> 32;
}

static struct pk_error *read_file_header(struct pk_perf_header *header, struct pk_source *source,
                                         struct file_header *file)
{
    struct pk_cursor input;
    PK_TRY(load(header, source, (struct section){0, FILE_HEADER_SIZE}, "its header", &input));
    pk_cursor_take(&input, MAGIC_SIZE);
    uint64_t size = pk_cursor_u64(&input);
    if (size != FEATURELESS_HEADER_SIZE && size < FILE_HEADER_SIZE)
        return pk_fail_damaged(MAGIC_SIZE, "the header has the impossible size %" PRIu64, size);
    file->attr_size = pk_cursor_u64(&input);
    file->attrs = take_section(&input);
    file->data = take_section(&input);
    file->event_types = take_section(&input);
    for (size_t i = 0; i < FEATURE_WORDS; i++)
        file->features[i] = size >= FILE_HEADER_SIZE ? pk_cursor_u64(&input) : 0;
    if (header->swap)
        mend_feature_bits(file->features);
    if (file->attr_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || file->attrs.size < file->attr_size)
        return pk_fail_damaged(PK_PERF_PIPE_HEADER_SIZE, "the header describes no event");
    return NULL;
}

static struct pk_error *read_events(struct pk_perf_header *header, struct pk_source *source,
                                    const struct file_header *file)
{
    PK_CLEANUP(pk_vec_free) PK_VEC(struct section) id_lists = {0};
    struct pk_cursor input;
    PK_TRY(load(header, source, file->attrs, "the table of events", &input));
    while (pk_cursor_left(&input) >= file->attr_size) {
        PK_TRY(pk_perf_header_add_event(header, &input, file->attr_size - SECTION_SIZE));
        pk_vec_push(&id_lists, take_section(&input));
    }
    for (uint32_t event = 0; event < id_lists.count; event++) {
        PK_TRY(load(header, source, id_lists.items[event], "a list of event ids", &input));
        PK_TRY(pk_perf_header_add_ids(header, event, &input));
    }
    return NULL;
}

static struct pk_error *read_event_types(struct pk_perf_header *header, struct pk_source *source,
                                         struct section table)
{
    struct pk_cursor input;
    PK_TRY(load(header, source, table, "the table of event names", &input));
    for (size_t i = 0; i < header->events.count && pk_cursor_left(&input) >= EVENT_TYPE_SIZE; i++) {
        struct pk_cursor entry = pk_cursor_split(&input, EVENT_TYPE_SIZE);
        pk_perf_header_add_event_type(header, &entry);
    }
    return NULL;
}

static struct pk_error *read_feature(struct pk_perf_header *header, struct pk_source *source,
                                     unsigned feature, uint64_t entry_offset)
{
    struct pk_cursor input;
    struct section entry = {entry_offset, SECTION_SIZE};
    PK_TRY(load(header, source, entry, "the list of header sections", &input));
    struct section section = take_section(&input);
    /* An unread section must still be whole: its last byte shows that. */
    if (!pk_perf_feature_is_read(feature) && section.size)
        section = (struct section){section.offset + section.size - 1, 1};
    PK_TRY(load(header, source, section, "a header section", &input));
    return pk_perf_feature_read(header, feature, &input);
}

static void read_features(struct pk_perf_header *header, struct pk_source *source,
                          const struct file_header *file)
{
    uint64_t entry_offset = file->data.offset + file->data.size;
    for (unsigned feature = 0; feature < 64 * FEATURE_WORDS; feature++) {
        if (!(file->features[feature / 64] >> feature % 64 & 1))
            continue;
        pk_perf_header_add_damage(header, read_feature(header, source, feature, entry_offset));
        entry_offset += SECTION_SIZE;
    }
}

struct pk_error *pk_perf_header_read(struct pk_perf_header *header, struct pk_source *source)
{
    struct file_header file = {0};
    PK_TRY(read_file_header(header, source, &file));
    PK_TRY(read_events(header, source, &file));
    header->data_offset = file.data.offset;
    header->data_size = file.data.size;
    header->unfinished = !file.data.size;
    header->has_parts = file.features[0] >> PK_FEATURE_DIRECTORY & 1;
    if (!header->unfinished)
        read_features(header, source, &file);
    pk_perf_header_add_damage(header, read_event_types(header, source, file.event_types));
    return NULL;
}
