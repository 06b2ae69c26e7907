/*
 * As in the kernel, a name is the event's own field where it has one, and else a dimension. Records
 * are judged in blocks: first each term, into a column of its own, and then the whole.
 */
#include "filters/select/where.h"

#include <assert.h>
#include <ctype.h>

#include "filters/fields/dimensions.h"
#include "format/codec/coding.h"
#include "format/support/map.h"
#include "format/support/scanner.h"
#include "readers/elf/demangle.h"
#include "readers/ftrace/events/values.h"

enum {
    BLOCK_ROWS = 1024,
    ABSENT = PK_TRUE + 1, /* in a column: the record has no such field */
    MAX_KNOWN_LABELS = 1 << 16,
    SURVEYED_RECORDS = 16, /* of each event, for the names of its fields */
    MOST_FIELDS_SHOWN = 200,
};

struct bound_term {
    const struct pk_term *term;
    const char *field_name;
    uint32_t field;
    const struct pk_dimension *dimension; /* or NULL */

    pk_u8_vec known;      /* the dimension's truth plus 1, by the one id that it depends on */
    struct pk_map labels; /* by number: the event, and its label's truth plus 1 */

    bool exists;
    bool was_compared;
    enum pk_value_kind misfit; /* of a value that it could not compare */
};

struct pk_where {
    const struct pk_condition *condition;
    const struct pk_waits *waits;
    PK_VEC(struct bound_term) terms;
    uint32_t parts;
    uint8_t *truths; /* BLOCK_ROWS for each term */
    pk_u8_vec marks;

    struct pk_trace_decoder *decoder;
    struct pk_record record;
    bool samples_have_fields; /* in this run */

    bool saw_records;
    struct pk_strings field_names; /* gathered while a name is sought */
    pk_u8_vec surveyed;            /* records, by event plus 1 */
};

/* ---- Names ---- */

/* The kernel's COMM and CPU mean the dimension even where a field has its name; so do the rest. */
static const struct pk_dimension *dimension_named(const char *name)
{
    if (!strcmp(name, "common_pid"))
        name = "tid";
    struct pk_scanner rest = pk_scanner_over(pk_text_of(name));
    pk_scanner_take(&rest, "common_");
    PK_AUTO_FREE char *lower = pk_strdup(rest.at);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    const struct pk_dimension *dimension = pk_dimension_find(pk_text_of(lower), PK_USE_SELECT);
    return dimension && dimension->read ? dimension : NULL;
}

static const char *field_named(const char *name)
{
    return pk_slice_starts(pk_text_of(name), PK_FIELD_PREFIX) ? name + strlen(PK_FIELD_PREFIX)
                                                              : name;
}

uint32_t pk_where_parts(const struct pk_condition *condition)
{
    uint32_t parts = 0;
    pk_vec_each(term, &condition->terms) {
        const struct pk_dimension *dimension = dimension_named(term->name);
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
    where->truths = pk_alloc(condition->terms.count, BLOCK_ROWS);
    where->decoder = pk_trace_decoder_create();
    pk_vec_each(term, &condition->terms) {
        const char *name = field_named(term->name);
        pk_vec_push(&where->terms, {.term = term,
                                    .field_name = name,
                                    .field = pk_trace_field(where->decoder, name),
                                    .dimension = dimension_named(term->name)});
    }
    return where;
}

void pk_where_forget(struct pk_where *where)
{
    pk_trace_decoder_forget(where->decoder);
    pk_vec_free(&where->surveyed);
    pk_vec_each(bound, &where->terms) {
        pk_vec_free(&bound->known);
        pk_map_deinit(&bound->labels);
    }
}

void pk_where_destroy(struct pk_where *where)
{
    if (!where)
        return;
    pk_where_forget(where);
    pk_trace_decoder_destroy(where->decoder);
    pk_strings_deinit(&where->field_names);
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

static void survey_event(struct pk_where *where, const struct pk_trace_event *event)
{
    uint32_t slot = event->event + 1; /* PK_NO_EVENT has the first */
    pk_vec_extend(&where->surveyed, (size_t)slot + 1);
    if (event->form == PK_PAYLOAD_NONE || where->surveyed.items[slot] == SURVEYED_RECORDS ||
        where->field_names.rows.count > PK_MAX_EVENTS)
        return;
    where->surveyed.items[slot]++;
    pk_trace_list_fields(where->decoder, event, &where->field_names);
}

/* A format counts even when filters have left none of its events. */
static void survey(struct pk_where *where, const struct pk_batch *batch)
{
    const struct pk_run *run = where->record.run;
    pk_trace_list_declared_fields(where->decoder, &where->field_names);
    pk_vec_each(bound, &where->terms)
        for (uint32_t id = 1; id < where->field_names.rows.count; id++)
            bound->exists |=
                pk_slice_is(pk_strings_get(&where->field_names, id), bound->field_name);
    for (size_t row = 0; batch->samples.payload && row < batch->samples.count; row++) {
        struct pk_trace_event event = pk_event_of_payload(run, &batch->samples, row);
        survey_event(where, &event);
    }
    for (size_t row = 0; row < batch->trace_count; row++) {
        struct pk_trace_event event = pk_event_of_trace(run, &batch->traces[row]);
        survey_event(where, &event);
    }
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static struct pk_error *fail_unknown(const struct pk_where *where, const char *input,
                                     const struct bound_term *bound)
{
    PK_CLEANUP(pk_vec_free) pk_text_vec names = {0};
    for (uint32_t id = 1; id < where->field_names.rows.count; id++)
        pk_vec_push(&names, pk_strings_get(&where->field_names, id).data);
    pk_vec_sort(&names, compare_names);
    PK_CLEANUP(pk_output_deinit) struct pk_output list = PK_OUTPUT_IN_MEMORY;
    pk_output_text(&list, names.count ? "its fields are " : "its events have no fields");
    for (size_t i = 0; i < names.count && i < MOST_FIELDS_SHOWN; i++)
        pk_output_printf(&list, "%s%s", i ? ", " : "", names.items[i]);
    if (names.count > MOST_FIELDS_SHOWN)
        pk_output_printf(&list, " and %zu more", names.count - MOST_FIELDS_SHOWN);
    if (!bound->dimension) {
        pk_output_text(&list, "; the dimensions are ");
        pk_dimensions_list(PK_USE_SELECT, &list);
    }
    return pk_fail("--where: no event of %s has the field %s; %s", input, bound->field_name,
                   pk_output_string(&list));
}

struct pk_error *pk_where_check(const struct pk_where *where, const char *input)
{
    static const char *const misfits[] = {
        [PK_VALUE_NUMBER] = "a number; compare it with one, without quotes",
        [PK_VALUE_TEXT] = "text; compare it with ==, != or ~",
        [PK_VALUE_ARRAY] = "an array; add the index of an element, such as [0]",
    };
    pk_vec_each(bound, &where->terms) {
        if (!bound->exists && where->saw_records)
            return fail_unknown(where, input, bound);
        if (bound->misfit && !bound->was_compared)
            return pk_fail("--where: in %s, %s is %s", input, bound->field_name,
                           misfits[bound->misfit]);
    }
    return NULL;
}

static enum pk_truth note(struct bound_term *bound, enum pk_value_kind kind, enum pk_truth truth)
{
    if (truth != PK_NEITHER)
        bound->was_compared = true;
    else if (kind)
        bound->misfit = kind;
    return truth;
}

/* ---- Fields ---- */

/* Text compared with a raw number is compared with the word that the event prints for it. */
static enum pk_truth test_label(struct pk_where *where, struct bound_term *bound,
                                const struct pk_trace_event *event, uint64_t number)
{
    uint64_t known = pk_map_get(&bound->labels, number);
    if (known && known >> 32 == event->event)
        return (enum pk_truth)((uint32_t)known - 1);
    struct pk_field_value label =
        pk_text_value(pk_trace_label(where->decoder, event, bound->field));
    enum pk_truth truth = label.bytes.size ? pk_term_test(bound->term, &label) : PK_NEITHER;
    if (bound->labels.count < MAX_KNOWN_LABELS)
        pk_map_put(&bound->labels, number, pk_pair(event->event, truth + 1));
    return truth;
}

static inline void test_fields(struct pk_where *where, const struct pk_trace_event *event,
                               uint8_t *truth, size_t stride)
{
    pk_vec_each(bound, &where->terms) {
        struct pk_field_value value = pk_trace_value(where->decoder, event, bound->field);
        if (value.kind) {
            bool by_label = value.kind == PK_VALUE_NUMBER && event->form == PK_PAYLOAD_RAW &&
                            bound->term->operand.kind == PK_VALUE_TEXT;
            bound->exists = true;
            *truth = (uint8_t)note(bound, value.kind,
                                   by_label ? test_label(where, bound, event, value.number)
                                            : pk_term_test(bound->term, &value));
        }
        truth += stride;
    }
}

/* ---- Dimensions ---- */

/* An event is named with or without its system, which text may lack; a function as for --symbol. */
static enum pk_truth test_name(const struct pk_term *term, uint32_t parts,
                               const struct pk_field_value *value)
{
    if (parts == PK_PART_FUNCTION && term->relation == PK_IS_EQUAL)
        return pk_term_truth(term, pk_name_matches(value->bytes.data, term->operand.bytes.data));
    enum pk_truth truth = pk_term_test(term, value);
    if (parts != PK_PART_EVENT || truth != pk_term_truth(term, false))
        return truth;
    struct pk_term brief = *term;
    const char *name = pk_event_short_name(value->bytes.data);
    if (name == value->bytes.data)
        pk_term_set_text(&brief, pk_event_short_name(term->operand.bytes.data));
    struct pk_field_value short_name = pk_text_value(pk_text_of(name));
    bool names_all = brief.operand.bytes.size < term->operand.bytes.size && !brief.plain_size;
    return names_all ? truth : pk_term_test(&brief, &short_name);
}

static enum pk_truth test_dimension(struct pk_where *where, struct bound_term *bound)
{
    struct pk_field_value value = pk_dimension_read(bound->dimension, &where->record);
    return note(bound, value.kind,
                value.kind == PK_VALUE_TEXT
                    ? test_name(bound->term, bound->dimension->parts, &value)
                    : pk_term_test(bound->term, &value));
}

/* The sample's column that alone decides the dimension, or NULL. */
static const uint32_t *deciding_ids(uint32_t parts, const struct pk_samples *samples)
{
    return parts == PK_PART_THREAD                ? samples->thread
           : parts == PK_PART_CPU                 ? samples->cpu
           : parts == PK_PART_EVENT || !parts     ? samples->event
           : (parts & PK_PARTS_OF_FRAME) == parts ? samples->stack
                                                  : NULL;
}

static void load_sample(struct pk_where *where, const struct pk_samples *samples, size_t row)
{
    struct pk_record *record = &where->record;
    record->event = samples->event[row];
    record->period = samples->period[row];
    record->thread = samples->thread ? samples->thread[row] : 0;
    record->cpu = samples->cpu ? samples->cpu[row] : PK_NO_CPU;
    record->stack = samples->stack ? samples->stack[row] : 0;
    record->wait_state = !where->waits->is_wait.items[record->event] ? PK_NOT_A_WAIT
                         : samples->flags[row] & PK_SAMPLE_RUNNABLE  ? PK_WAIT_RUNNABLE
                         : where->waits->has_states                  ? PK_WAIT_SLEEPING
                                                                     : PK_WAIT_EITHER;
}

/* `id` is what decides it for the record in hand; PK_NO_CPU and PK_NO_EVENT are not kept. */
static enum pk_truth test_once(struct pk_where *where, struct bound_term *bound, uint32_t id)
{
    if (id == UINT32_MAX)
        return test_dimension(where, bound);
    pk_vec_extend(&bound->known, (size_t)id + 1);
    if (!bound->known.items[id])
        bound->known.items[id] = (uint8_t)(test_dimension(where, bound) + 1);
    return (enum pk_truth)(bound->known.items[id] - 1);
}

static void test_samples(struct pk_where *where, struct bound_term *bound,
                         const struct pk_samples *samples, struct pk_range rows, uint8_t *truth)
{
    const uint32_t *ids = deciding_ids(bound->dimension->parts, samples);
    for (size_t row = rows.first; row <= rows.last; row++, truth++) {
        if (*truth != ABSENT)
            continue;
        uint32_t id = ids ? ids[row] : UINT32_MAX;
        if (id < bound->known.count && bound->known.items[id]) {
            *truth = bound->known.items[id] - 1;
        } else {
            load_sample(where, samples, row);
            *truth = (uint8_t)test_once(where, bound, id);
        }
    }
}

/* For a record that is no sample. What depends on more than `parts` is unknown. */
static enum pk_truth test_record(struct pk_where *where, struct bound_term *bound, uint32_t parts)
{
    struct pk_record *record = &where->record;
    if (!bound->dimension || bound->dimension->parts & ~parts)
        return PK_NEITHER;
    struct pk_samples row = {
        .thread = &record->thread, .cpu = &record->cpu, .event = &record->event};
    const uint32_t *id = deciding_ids(bound->dimension->parts, &row);
    return test_once(where, bound, id ? *id : UINT32_MAX);
}

/* ---- Records ---- */

PK_VECTORISED static void judge_block(struct pk_where *where, size_t count, uint8_t *restrict keep)
{
    uint8_t *restrict truths = where->truths;
    for (size_t i = 0, all = where->terms.count * count; i < all; i++)
        truths[i] = truths[i] == ABSENT ? PK_NEITHER : truths[i];
    pk_condition_combine(where->condition, truths, count);
    for (size_t i = 0; i < count; i++)
        keep[i] = truths[i] == PK_TRUE;
}

static void judge_samples(struct pk_where *where, const struct pk_samples *samples, size_t first,
                          size_t count, uint8_t *keep)
{
    memset(where->truths, ABSENT, where->terms.count * count);
    for (size_t i = 0; where->samples_have_fields && i < count; i++) {
        struct pk_trace_event event = pk_event_of_payload(where->record.run, samples, first + i);
        if (event.form != PK_PAYLOAD_NONE)
            test_fields(where, &event, where->truths + i, count);
    }
    for (size_t i = 0; i < where->terms.count; i++)
        if (where->terms.items[i].dimension)
            test_samples(where, &where->terms.items[i], samples,
                         (struct pk_range){first, first + count - 1}, where->truths + i * count);
    judge_block(where, count, keep);
}

static void judge_traces(struct pk_where *where, const struct pk_trace *traces, size_t count,
                         uint8_t *keep)
{
    memset(where->truths, ABSENT, where->terms.count * count);
    for (size_t i = 0; i < count; i++) {
        struct pk_trace_event event = pk_event_of_trace(where->record.run, &traces[i]);
        test_fields(where, &event, where->truths + i, count);
    }
    uint8_t *truth = where->truths;
    pk_vec_each(bound, &where->terms) {
        for (size_t i = 0; bound->dimension && i < count; i++) {
            where->record.event = traces[i].event;
            where->record.thread = traces[i].thread;
            where->record.cpu = traces[i].cpu;
            if (truth[i] == ABSENT)
                truth[i] = (uint8_t)test_record(where, bound,
                                                PK_PART_EVENT | PK_PART_THREAD | PK_PART_CPU);
        }
        truth += count;
    }
    judge_block(where, count, keep);
}

struct pk_where_marks pk_where_judge(struct pk_where *where, const struct pk_dictionary *dictionary,
                                     const struct pk_batch *batch)
{
    assert(!batch->samples.count || batch->samples.event);
    where->record.dictionary = dictionary;
    pk_trace_decoder_update(where->decoder, dictionary);
    pk_vec_extend(&where->marks, batch->samples.count + batch->trace_count + 1);
    uint8_t *samples = where->marks.items, *traces = samples + batch->samples.count;
    for (size_t row = 0; row < batch->samples.count; row += BLOCK_ROWS)
        judge_samples(where, &batch->samples, row, PK_MIN(batch->samples.count - row, BLOCK_ROWS),
                      samples + row);
    for (size_t row = 0; row < batch->trace_count; row += BLOCK_ROWS)
        judge_traces(where, batch->traces + row, PK_MIN(batch->trace_count - row, BLOCK_ROWS),
                     traces + row);

    where->saw_records |= batch->samples.count;
    for (size_t row = 0; !where->saw_records && row < batch->trace_count; row++)
        where->saw_records = !(batch->traces[row].flags & PK_TRACE_COMMENT);
    pk_vec_each(bound, &where->terms)
        bound->exists |= bound->dimension && !(where->record.run->lacks & bound->dimension->needs);
    if (pk_where_is_searching(where))
        survey(where, batch);
    return (struct pk_where_marks){samples, traces};
}

enum pk_truth pk_where_judge_thread(struct pk_where *where, const struct pk_dictionary *dictionary,
                                    uint32_t thread, uint32_t cpu)
{
    where->record.dictionary = dictionary;
    where->record.event = PK_NO_EVENT;
    where->record.thread = thread;
    where->record.cpu = cpu;
    for (size_t i = 0; i < where->terms.count; i++)
        where->truths[i] =
            (uint8_t)test_record(where, &where->terms.items[i], PK_PART_THREAD | PK_PART_CPU);
    pk_condition_combine(where->condition, where->truths, 1);
    return where->truths[0];
}
