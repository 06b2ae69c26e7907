#include "filters/where/span_reader.h"

#include <inttypes.h>
#include <stdio.h>

#include "filters/spans/runtime_code.h"
#include "filters/spans/sample_wakers.h"
#include "filters/where/where.h"
#include "format/support/scanner.h"

enum {
    LISTED_SPANS = 4, /* of each name; a partial one lacks some fields */
    MOST_LISTED_NAMES = 1 << 16,
};

#define NO_OWN_FRAME UINT32_MAX

void pk_span_reader_deinit(struct pk_span_reader *reader)
{
    pk_vec_free(&reader->keys);
    pk_vec_free(&reader->own_frames);
    pk_map_deinit(&reader->listed);
    pk_field_names_deinit(&reader->names);
}

uint32_t pk_span_key_details(const char *name)
{
    const struct pk_dimension *dimension = pk_where_dimension(name, PK_USE_SELECT_SPANS);
    return !dimension                               ? PK_DETAIL_FIELDS
           : dimension->parts & PK_PARTS_OF_FRAME   ? PK_DETAIL_STACKS
           : dimension->of_span == PK_OF_SPAN_WAKER ? PK_DETAIL_WAKERS
                                                    : 0;
}

void pk_span_reader_add(struct pk_span_reader *reader, const char *name)
{
    struct pk_span_key key = {.dimension = pk_where_dimension(name, PK_USE_SELECT_SPANS),
                              .field_name = pk_where_field(name)};
    if (!key.dimension)
        key.field = pk_spans_field(reader->spans, key.field_name);
    pk_vec_push(&reader->keys, key);
}

/* ---- Dimensions ---- */

static uint32_t find_own_frame(const struct pk_spans *spans, uint32_t stack)
{
    for (struct pk_span_frame frame; stack; stack = frame.caller) {
        frame = pk_spans_frame(spans, stack);
        if (frame.kind != PK_OBJECT_KERNEL && frame.kind != PK_OBJECT_MODULE &&
            frame.kind != PK_OBJECT_MARKER &&
            !pk_is_runtime_code(pk_spans_text(spans, frame.dso),
                                pk_spans_text(spans, frame.symbol)))
            return stack;
    }
    return NO_OWN_FRAME;
}

uint32_t pk_span_own_frame(struct pk_span_reader *reader, const struct pk_span *span)
{
    uint32_t stack = pk_spans_stack(reader->spans, span->stack);
    /* A call's stack ends in the function that it is named after, which tells nothing. */
    if (stack && span->kind == PK_SPAN_CALL)
        stack = pk_spans_frame(reader->spans, stack).caller;
    /* A trace of the kernel's functions has no others. */
    if (span->call)
        return stack;
    pk_vec_extend(&reader->own_frames, (size_t)stack + 1);
    uint32_t *known = &reader->own_frames.items[stack];
    if (!*known)
        *known = find_own_frame(reader->spans, stack);
    return *known == NO_OWN_FRAME ? 0 : *known;
}

static uint64_t identify_frame(struct pk_span_reader *reader, const struct pk_span *span,
                               enum pk_span_dimension dimension)
{
    uint32_t stack = pk_span_own_frame(reader, span);
    if (!stack)
        return 0;
    struct pk_span_frame frame = pk_spans_frame(reader->spans, stack);
    return dimension == PK_OF_SPAN_OBJECT     ? frame.dso
           : dimension == PK_OF_SPAN_FUNCTION ? frame.symbol
           : frame.file && frame.line         ? pk_pair(frame.file, frame.line)
                                              : 0;
}

/* A text's id, or a number plus 1. So 0 is unknown. */
uint64_t pk_span_identify(struct pk_span_reader *reader, const struct pk_span *span,
                          enum pk_span_dimension dimension)
{
    switch (dimension) {
    case PK_OF_SPAN_RUN:
        return reader->record.run_number;
    case PK_OF_SPAN_KIND:
        return span->kind + 1U;
    case PK_OF_SPAN_NAME:
        return span->name;
    case PK_OF_SPAN_COMM:
        return span->thread.comm;
    case PK_OF_SPAN_PID:
        return (uint32_t)span->thread.pid + 1U;
    case PK_OF_SPAN_TID:
        return (uint32_t)span->thread.tid + 1U;
    case PK_OF_SPAN_CPU:
        return span->cpu + 1U;
    case PK_OF_SPAN_STATE:
        return span->state;
    case PK_OF_SPAN_WAKER:
        return !span->waker ? 0
                            : pk_pair(span->waker->interrupt,
                                      span->waker->interrupt ? 0 : span->waker->thread.comm);
    case PK_OF_SPAN_ERROR:
        return (uint64_t)span->error + 1;
    case PK_OF_SPAN_START:
        return span->start_ns + 1;
    case PK_OF_SPAN_DURATION:
        return span->duration_ns + 1;
    default:
        return identify_frame(reader, span, dimension);
    }
}

static struct pk_field_value text(const char *string)
{
    return pk_text_value(pk_text_of(string));
}

static struct pk_field_value number(uint64_t value)
{
    return pk_number_value(value, (struct pk_integer_type){sizeof value, false});
}

/* Both a number and its name, which is empty for 0. */
static struct pk_field_value error_value(uint32_t error)
{
    struct pk_field_value value = number(error);
    const char *name = error ? pk_errno_name(error) : "";
    if (name) {
        value.kind = PK_VALUE_TEXT;
        value.bytes = pk_text_of(name);
    }
    return value;
}

static struct pk_field_value read_dimension(struct pk_span_reader *reader,
                                            const struct pk_span *span,
                                            const struct pk_dimension *dimension)
{
    uint64_t id = pk_span_identify(reader, span, dimension->of_span);
    uint32_t high = (uint32_t)(id >> 32), low = (uint32_t)id;
    char *room = reader->record.text;
    if (!id)
        return (struct pk_field_value){0};
    switch (dimension->of_span) {
    case PK_OF_SPAN_RUN:
        return pk_dimension_read(dimension, &reader->record);
    case PK_OF_SPAN_KIND:
        return text(pk_span_kind_names[span->kind]);
    case PK_OF_SPAN_STATE:
        return text(pk_span_state_names[span->state]);
    case PK_OF_SPAN_ERROR:
        return error_value(span->error);
    case PK_OF_SPAN_WAKER:
        pk_waker_name(reader->spans, span->waker, room, sizeof reader->record.text);
        return text(room);
    case PK_OF_SPAN_LINE:
        snprintf(room, sizeof reader->record.text, "%.*s:%" PRIu32, NAME_MAX,
                 basename(pk_spans_text(reader->spans, high)), low);
        return text(room);
    default:
        break;
    }
    return dimension->is_text ? text(pk_spans_text(reader->spans, low)) : number(id - 1);
}

/* ---- Fields ---- */

static void list_fields(struct pk_span_reader *reader, const struct pk_span *span)
{
    uint64_t key = pk_pair(span->kind, span->name), count = pk_map_get(&reader->listed, key);
    if (count == LISTED_SPANS || reader->listed.count > MOST_LISTED_NAMES)
        return;
    pk_map_put(&reader->listed, key, count + 1);
    const pk_field_entry_vec *fields = pk_span_fields(reader->spans, span);
    pk_vec_each(field, fields)
        pk_strings_intern(&reader->names.names, field->name.data, field->name.size);
}

struct pk_field_value pk_span_read(struct pk_span_reader *reader, const struct pk_span *span,
                                   size_t key)
{
    struct pk_span_key *bound = &reader->keys.items[key];
    if (bound->dimension)
        return read_dimension(reader, span, bound->dimension);
    struct pk_field_value value = pk_span_value(reader->spans, span, bound->field);
    bound->was_seen |= value.kind != PK_VALUE_NONE;
    if (!bound->was_seen && !span->is_partial)
        list_fields(reader, span);
    return value;
}

struct pk_error *pk_span_reader_check(const struct pk_span_reader *reader, const char *option,
                                      const char *input)
{
    pk_vec_each(key, &reader->keys) {
        if (key->dimension || key->was_seen || !reader->listed.count)
            continue;
        PK_CLEANUP(pk_output_deinit) struct pk_output list = PK_OUTPUT_IN_MEMORY;
        pk_field_names_print(&reader->names, &list);
        pk_output_text(&list, "; the dimensions are ");
        pk_dimensions_list(PK_USE_SELECT_SPANS, &list);
        return pk_fail("%s: no span of %s has the field '%s'; %s", option, input, key->field_name,
                       pk_output_string(&list));
    }
    return NULL;
}
