#include "filters/fields/field_reader.h"

void pk_field_reader_deinit(struct pk_field_reader *reader)
{
    pk_trace_decoder_destroy(reader->decoder);
    pk_vec_each(field, &reader->fields)
        free(field->name);
    pk_vec_free(&reader->fields);
    pk_strings_deinit(&reader->names);
    pk_vec_free(&reader->is_listed);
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
    reader->is_listed.count = 0;
}

static void list_fields(struct pk_field_reader *reader, const struct pk_trace_event *event)
{
    reader->was_missed = true;
    if (event->event == PK_NO_EVENT)
        return;
    pk_vec_extend(&reader->is_listed, (size_t)event->event + 1);
    if (!reader->is_listed.items[event->event])
        pk_trace_list_fields(reader->decoder, event, &reader->names);
    reader->is_listed.items[event->event] = true;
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
        for (uint32_t id = 1; id < reader->names.rows.count; id++)
            pk_output_printf(&list, "%s%s", id > 1 ? ", " : "the fields are ",
                             pk_strings_get(&reader->names, id).data);
        return pk_fail("no selected event of %s has the field '%s'; %s", input, field->name,
                       list.text.count ? pk_output_string(&list)
                                       : "only tracepoints and probes have fields");
    }
    return NULL;
}
