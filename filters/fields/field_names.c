#include "filters/fields/field_names.h"

enum {
    LISTED_RECORDS = 16, /* in text, the records of one event may differ in their fields */
    MOST_NAMES = 1 << 16,
    MOST_NAMES_SHOWN = 200,
};

void pk_field_names_deinit(struct pk_field_names *names)
{
    pk_strings_deinit(&names->names);
    pk_vec_free(&names->listed);
}

void pk_field_names_add(struct pk_field_names *names, struct pk_trace_decoder *decoder,
                        const struct pk_trace_event *event)
{
    uint32_t slot = event->event + 1; /* PK_NO_EVENT has the first */
    pk_vec_extend(&names->listed, (size_t)slot + 1);
    if (event->form == PK_PAYLOAD_NONE || names->listed.items[slot] == LISTED_RECORDS ||
        names->names.rows.count > MOST_NAMES)
        return;
    names->listed.items[slot]++;
    pk_trace_list_fields(decoder, event, &names->names);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void pk_field_names_print(const struct pk_field_names *names, struct pk_output *out)
{
    PK_CLEANUP(pk_vec_free) pk_text_vec sorted = {0};
    for (uint32_t id = 1; id < names->names.rows.count; id++)
        pk_vec_push(&sorted, pk_strings_get(&names->names, id).data);
    pk_vec_sort(&sorted, compare_names);
    pk_output_text(out,
                   sorted.count ? "the fields are " : "only tracepoints and probes have fields");
    for (size_t i = 0; i < sorted.count && i < MOST_NAMES_SHOWN; i++)
        pk_output_printf(out, "%s%s", i ? ", " : "", sorted.items[i]);
    if (sorted.count > MOST_NAMES_SHOWN)
        pk_output_printf(out, " and %zu more", sorted.count - MOST_NAMES_SHOWN);
}
