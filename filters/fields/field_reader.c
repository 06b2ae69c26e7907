#include "filters/fields/field_reader.h"

void pk_field_reader_deinit(struct pk_field_reader *reader)
{
    pk_trace_decoder_destroy(reader->decoder);
    pk_vec_each(field, &reader->fields)
        free(field->name);
    pk_vec_free(&reader->fields);
    pk_field_names_deinit(&reader->names);
}

void pk_field_reader_add(struct pk_field_reader *reader, const char *name)
{
    if (!reader->decoder)
        reader->decoder = pk_trace_decoder_create();
    pk_vec_push(&reader->fields,
                {.name = pk_strdup(name), .id = pk_trace_field(reader->decoder, name)});
}

void pk_field_reader_update(struct pk_field_reader *reader, const struct pk_dictionary *dictionary)
{
    if (reader->decoder)
        pk_trace_decoder_update(reader->decoder, dictionary);
}

void pk_field_reader_forget(struct pk_field_reader *reader)
{
    if (reader->decoder)
        pk_trace_decoder_forget(reader->decoder);
    reader->names.listed.count = 0;
}

static void list_fields(struct pk_field_reader *reader, const struct pk_trace_event *event)
{
    reader->was_missed = true;
    pk_field_names_add(&reader->names, reader->decoder, event);
}

struct pk_field_value pk_field_reader_value(struct pk_field_reader *reader,
                                            const struct pk_trace_event *event, size_t field)
{
    struct pk_read_field *read = &reader->fields.items[field];
    struct pk_field_value value = pk_trace_value(reader->decoder, event, read->id);
    if (value.kind)
        read->was_seen = true;
    else if (!read->was_seen)
        list_fields(reader, event);
    return value;
}

struct pk_error *pk_field_reader_check(const struct pk_field_reader *reader, const char *input)
{
    pk_vec_each(field, &reader->fields) {
        if (field->was_seen || !reader->was_missed)
            continue;
        PK_CLEANUP(pk_output_deinit) struct pk_output list = PK_OUTPUT_IN_MEMORY;
        pk_field_names_print(&reader->names, &list);
        return pk_fail("no selected event of %s has the field '%s'; %s", input, field->name,
                       pk_output_string(&list));
    }
    return NULL;
}
