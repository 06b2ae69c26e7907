/* Records are judged in blocks: first each term, into a column of its own, and then the whole. */
#include <assert.h>

#include "filters/where/where_state.h"
#include "format/codec/coding.h"
#include "format/support/scanner.h"
#include "readers/elf/demangle.h"

enum {
    ABSENT = PK_TRUE + 1, /* in a column: the record has no such field */
    UNTESTED,
    MAX_KNOWN_LABELS = 1 << 16,
};

static enum pk_truth note(struct pk_bound_term *bound, enum pk_value_kind kind, enum pk_truth truth)
{
    if (truth != PK_NEITHER)
        bound->was_compared = true;
    else if (kind)
        bound->misfit = kind;
    return truth;
}

/* ---- Fields ---- */

/* Text compared with a raw number is compared with the word that the event prints for it. */
static enum pk_truth test_label(struct pk_where *where, struct pk_bound_term *bound,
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

/* Later records of the event can take the short way, if this is a plain number or is missing. */
static void locate(struct pk_where *where, struct pk_bound_term *bound,
                   const struct pk_trace_event *event)
{
    pk_vec_extend(&bound->locations, (size_t)event->event + 1);
    struct pk_field_location location = pk_trace_locate(where->decoder, event, bound->field);
    location.is_scalar &= bound->term->operand.kind != PK_VALUE_TEXT;
    bound->locations.items[event->event] = location;
}

static uint8_t test_field(struct pk_where *where, struct pk_bound_term *bound,
                          const struct pk_trace_event *event)
{
    bool is_raw = event->form == PK_PAYLOAD_RAW;
    if (is_raw && event->event != PK_NO_EVENT &&
        (event->event >= bound->locations.count || !bound->locations.items[event->event].is_known))
        locate(where, bound, event);
    struct pk_field_value value = pk_trace_value(where->decoder, event, bound->field);
    if (!value.kind)
        return ABSENT;
    bound->exists = true;
    bool by_label =
        is_raw && value.kind == PK_VALUE_NUMBER && bound->term->operand.kind == PK_VALUE_TEXT;
    return (uint8_t)note(bound, value.kind,
                         by_label ? test_label(where, bound, event, value.number)
                                  : pk_term_test(bound->term, &value));
}

/* The two columns of samples or of trace records that say what their fields are. */
struct payloads {
    const char *events, *bytes;
    size_t event_stride, bytes_stride;
};

/* The short way. Returns whether it has left any row UNTESTED. */
static bool test_located(const struct pk_bound_term *bound, struct payloads rows, size_t count,
                         uint8_t *restrict truth)
{
    const struct pk_term term = *bound->term;
    const struct pk_field_location *locations = bound->locations.items;
    size_t known = bound->locations.count;
    for (size_t i = 0; i < count; i++) {
        uint32_t event = *(const uint32_t *)(const void *)(rows.events + i * rows.event_stride);
        const struct pk_bytes *payload = (const void *)(rows.bytes + i * rows.bytes_stride);
        truth[i] = UNTESTED;
        if (event >= known)
            continue;
        const struct pk_field_location *at = &locations[event];
        if (at->is_absent)
            truth[i] = ABSENT;
        else if (at->is_scalar && at->offset + at->type.size <= payload->size)
            truth[i] = (uint8_t)pk_term_test_number(
                &term, pk_integer_load(payload->data + at->offset, at->type, at->big_endian),
                at->type);
    }
    return memchr(truth, UNTESTED, count);
}

static bool test_all_located(struct pk_where *where, struct payloads rows, size_t count)
{
    bool some_left = false;
    for (size_t i = 0; i < where->terms.count; i++)
        some_left |= test_located(&where->terms.items[i], rows, count, where->truths + i * count);
    return !some_left;
}

/* A record's terms are tested together, so that its text is read once. */
static inline void test_the_rest(struct pk_where *where, const struct pk_trace_event *event,
                                 uint8_t *truth, size_t stride)
{
    pk_vec_each(bound, &where->terms) {
        if (*truth == UNTESTED)
            *truth = event->form == PK_PAYLOAD_NONE ? ABSENT : test_field(where, bound, event);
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

static enum pk_truth test_dimension(struct pk_where *where, struct pk_bound_term *bound)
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
    record->wait_state = pk_waits_state(where->waits, record->event, samples->flags[row]);
}

/* `id` is what decides it for the record in hand; PK_NO_CPU and PK_NO_EVENT are not kept. */
static enum pk_truth test_once(struct pk_where *where, struct pk_bound_term *bound, uint32_t id)
{
    if (id == UINT32_MAX)
        return test_dimension(where, bound);
    pk_vec_extend(&bound->known, (size_t)id + 1);
    if (!bound->known.items[id])
        bound->known.items[id] = (uint8_t)(test_dimension(where, bound) + 1);
    return (enum pk_truth)(bound->known.items[id] - 1);
}

static void test_samples(struct pk_where *where, struct pk_bound_term *bound,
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
static enum pk_truth test_record(struct pk_where *where, struct pk_bound_term *bound,
                                 uint32_t parts)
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
    if (!where->samples_have_fields) {
        memset(where->truths, ABSENT, where->terms.count * count);
    } else if (!test_all_located(where,
                                 (struct payloads){(const char *)(samples->event + first),
                                                   (const char *)(samples->payload + first),
                                                   sizeof *samples->event,
                                                   sizeof *samples->payload},
                                 count)) {
        for (size_t i = 0; i < count; i++) {
            struct pk_trace_event event =
                pk_event_of_payload(where->record.run, samples, first + i);
            test_the_rest(where, &event, where->truths + i, count);
        }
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
    struct payloads rows = {(const char *)&traces->event, (const char *)&traces->payload,
                            sizeof *traces, sizeof *traces};
    bool is_done = test_all_located(where, rows, count);
    for (size_t i = 0; !is_done && i < count; i++) {
        struct pk_trace_event event = pk_event_of_trace(where->record.run, &traces[i]);
        test_the_rest(where, &event, where->truths + i, count);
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
    for (size_t row = 0; row < batch->samples.count; row += PK_WHERE_BLOCK)
        judge_samples(where, &batch->samples, row,
                      PK_MIN(batch->samples.count - row, PK_WHERE_BLOCK), samples + row);
    for (size_t row = 0; row < batch->trace_count; row += PK_WHERE_BLOCK)
        judge_traces(where, batch->traces + row, PK_MIN(batch->trace_count - row, PK_WHERE_BLOCK),
                     traces + row);
    pk_where_survey(where, batch);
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
