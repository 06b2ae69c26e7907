/* As in the kernel, a name is the event's own field where it has one, and else a dimension. */
#include <ctype.h>

#include "filters/where/where_state.h"
#include "format/support/scanner.h"

/* ---- Names ---- */

/* The kernel's COMM and CPU mean the dimension even where a field has its name; so do the rest. */
const struct pk_dimension *pk_where_dimension(const char *name, enum pk_dimension_use use)
{
    if (!strcmp(name, "common_pid"))
        name = "tid";
    struct pk_scanner rest = pk_scanner_over(pk_text_of(name));
    pk_scanner_take(&rest, "common_");
    PK_AUTO_FREE char *lower = pk_strdup(rest.at);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return pk_dimension_find(pk_text_of(lower), use);
}

const char *pk_where_field(const char *name)
{
    return pk_text_starts(pk_text_of(name), PK_FIELD_PREFIX) ? name + strlen(PK_FIELD_PREFIX)
                                                             : name;
}

uint32_t pk_where_parts(const struct pk_condition *condition)
{
    uint32_t parts = 0;
    pk_vec_each(term, &condition->terms) {
        const struct pk_dimension *dimension = pk_where_dimension(term->name, PK_USE_SELECT);
        parts |= PK_PART_PAYLOAD | (dimension ? dimension->parts : 0);
    }
    return parts;
}

struct pk_where *pk_where_create(const struct pk_condition *condition, const struct pk_waits *waits)
{
    if (!condition->terms.count)
        return NULL;
    struct pk_where *where = PK_NEW(struct pk_where);
    where->condition = condition;
    where->waits = waits;
    where->parts = pk_where_parts(condition);
    where->truths = pk_alloc(condition->terms.count, PK_WHERE_BLOCK);
    where->decoder = pk_trace_decoder_create();
    pk_vec_each(term, &condition->terms) {
        const char *name = pk_where_field(term->name);
        pk_vec_push(&where->terms, {.term = term,
                                    .field_name = name,
                                    .field = pk_trace_field(where->decoder, name),
                                    .dimension = pk_where_dimension(term->name, PK_USE_SELECT)});
    }
    return where;
}

void pk_where_forget(struct pk_where *where)
{
    pk_trace_decoder_forget(where->decoder);
    where->field_names.listed.count = 0;
    pk_vec_each(bound, &where->terms) {
        pk_vec_free(&bound->known);
        pk_vec_free(&bound->locations);
        pk_map_deinit(&bound->labels);
    }
}

void pk_where_destroy(struct pk_where *where)
{
    if (!where)
        return;
    pk_where_forget(where);
    pk_trace_decoder_destroy(where->decoder);
    pk_field_names_deinit(&where->field_names);
    pk_vec_free(&where->terms);
    pk_vec_free(&where->marks);
    free(where->truths);
    free(where);
}

void pk_where_describe(struct pk_where *where, const struct pk_run *run, uint64_t run_number)
{
    where->record.run = run;
    where->record.run_number = run_number;
    where->samples_have_fields = false;
    for (size_t i = 0; i < run->event_count; i++)
        where->samples_have_fields |= run->events[i].type == PERF_TYPE_TRACEPOINT;
    pk_vec_each(bound, &where->terms)
        bound->known.count = 0;
}

uint32_t pk_where_wants(const struct pk_where *where)
{
    uint32_t unused = where->samples_have_fields ? 0 : PK_PART_PAYLOAD;
    return pk_record_parts_want(where->parts & ~unused) & PK_WANT_RECORDS;
}

/* ---- Names that the input lacks ---- */

bool pk_where_is_searching(const struct pk_where *where)
{
    pk_vec_each(bound, &where->terms)
        if (!bound->exists)
            return true;
    return false;
}

/* A format counts even when filters have left none of its events. */
static void list_fields(struct pk_where *where, const struct pk_batch *batch)
{
    const struct pk_run *run = where->record.run;
    struct pk_strings *names = &where->field_names.names;
    pk_trace_list_declared_fields(where->decoder, names);
    pk_vec_each(bound, &where->terms)
        for (uint32_t id = 1; id < names->rows.count; id++)
            bound->exists |= pk_text_is(pk_strings_get(names, id), bound->field_name);
    for (size_t row = 0; where->samples_have_fields && row < batch->samples.count; row++) {
        struct pk_trace_event event = pk_event_of_payload(run, &batch->samples, row);
        pk_field_names_add(&where->field_names, where->decoder, &event);
    }
    for (size_t row = 0; row < batch->trace_count; row++) {
        struct pk_trace_event event = pk_event_of_trace(run, &batch->traces[row]);
        pk_field_names_add(&where->field_names, where->decoder, &event);
    }
}

void pk_where_survey(struct pk_where *where, const struct pk_batch *batch)
{
    where->saw_records |= batch->samples.count;
    for (size_t row = 0; !where->saw_records && row < batch->trace_count; row++)
        where->saw_records = !(batch->traces[row].flags & PK_TRACE_COMMENT);
    pk_vec_each(bound, &where->terms)
        bound->exists |= bound->dimension && !(where->record.run->lacks & bound->dimension->needs);
    if (pk_where_is_searching(where))
        list_fields(where, batch);
}

static struct pk_error *fail_unknown(const struct pk_where *where, const char *input,
                                     const struct pk_bound_term *bound)
{
    if (bound->dimension)
        return pk_fail("%s has no %s field, which --where needs", input, bound->dimension->name);
    PK_CLEANUP(pk_output_deinit) struct pk_output list = PK_OUTPUT_IN_MEMORY;
    pk_field_names_print(&where->field_names, &list);
    pk_output_text(&list, "; the dimensions are ");
    pk_dimensions_list(PK_USE_SELECT, &list);
    return pk_fail("--where: no event of %s has the field '%s'; %s", input, bound->field_name,
                   pk_output_string(&list));
}

const char *pk_where_misfit(enum pk_value_kind kind)
{
    static const char *const misfits[] = {
        [PK_VALUE_NUMBER] = "a number; compare it with one, without quotes",
        [PK_VALUE_TEXT] = "text; compare it with ==, != or ~",
        [PK_VALUE_ARRAY] = "an array; add the index of an element, such as [0]",
    };
    return misfits[kind];
}

struct pk_error *pk_where_check(const struct pk_where *where, const char *input)
{
    pk_vec_each(bound, &where->terms) {
        if (!bound->exists && where->saw_records)
            return fail_unknown(where, input, bound);
        if (bound->misfit && !bound->was_compared)
            return pk_fail("--where: in %s, %s is %s", input, bound->field_name,
                           pk_where_misfit(bound->misfit));
    }
    return NULL;
}
