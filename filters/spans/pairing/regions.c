/* Regions: between systrace's marks, and between two events that the user names. */
#include "filters/spans/pairing/pairer.h"
#include "format/support/hash.h"
#include "format/support/scanner.h"

enum {
    MOST_BETWEENS = 32
};

static uint64_t hash_of(struct pk_bytes text)
{
    return XXH3_64bits(text.data, text.size);
}

static void begin_region(struct pk_spans *spans, uint64_t key, uint32_t name,
                         struct pk_paired_thread *owner, const struct pk_trace_event *event)
{
    /* A thread's regions nest, but a value that is used again has been given up. */
    struct pk_open_span *open = owner ? NULL : pk_open_spans_find(spans, key);
    if (open)
        pk_open_spans_abandon(spans, open);
    open = pk_open_spans_begin(spans, key, owner, event);
    open->kind = PK_SPAN_REGION;
    open->name = name;
}

/* `thread` is NULL for a region that may have begun on another. */
static void end_region(struct pk_spans *spans, uint64_t key, uint32_t name,
                       struct pk_paired_thread *thread, const struct pk_trace_event *event)
{
    struct pk_open_span *open = pk_open_spans_find(spans, key);
    if (open) {
        pk_open_spans_end(spans, open, event, 0);
    } else {
        bool is_first = thread && !thread->has_ended_region;
        struct pk_span span = {.kind = PK_SPAN_REGION,
                               .name = name ?: pk_strings_intern_text(&spans->texts, "[unknown]"),
                               .start_ns =
                                   is_first ? pk_pairer_unseen_start(spans, thread, event->time_ns)
                                            : event->time_ns};
        pk_pairer_deliver_unbegun(spans, span, event);
    }
    if (thread)
        thread->has_ended_region = true;
}

/* ---- Marks: "B|pid|name" and "E" nest; "S|pid|name|cookie" and "F|pid|name|cookie" do not ---- */

static void add_async_mark(struct pk_spans *spans, const struct pk_trace_event *event,
                           struct pk_bytes mark)
{
    char sort = *mark.data;
    mark = pk_text_after(mark, strlen("S|"));
    uint64_t key = pk_open_span_key(PK_SPAN_REGION, 0, 0, hash_of(mark));
    pk_text_take_until(&mark, '|');
    const char *last_bar = mark.size ? memrchr(mark.data, '|', mark.size) : NULL;
    if (!last_bar)
        return;
    uint32_t name = pk_pairer_intern(spans, pk_text_between(mark.data, last_bar));
    if (sort == 'S')
        begin_region(spans, key, name, NULL, event);
    else
        end_region(spans, key, name, NULL, event);
}

static void add_mark(struct pk_spans *spans, struct pk_bound_event *bound,
                     const struct pk_trace_event *event)
{
    struct pk_field_value text = pk_bound_value(spans, bound, event, 0);
    if (text.kind != PK_VALUE_TEXT)
        return;
    struct pk_bytes mark = pk_text_trim(pk_text_chomped(text.bytes));
    if (pk_text_starts(mark, "S|") || pk_text_starts(mark, "F|"))
        add_async_mark(spans, event, mark);
    bool begins = pk_text_starts(mark, "B|");
    struct pk_paired_thread *thread = begins || pk_text_is(mark, "E") || pk_text_starts(mark, "E|")
                                          ? pk_pairer_own_thread(spans, event->thread)
                                          : NULL;
    if (!thread)
        return;
    uint64_t key = pk_open_span_key(PK_SPAN_REGION, 0, (uint32_t)thread->id.tid, 0);
    pk_text_take_until(&mark, '|');
    pk_text_take_until(&mark, '|');
    if (begins)
        begin_region(spans, key, pk_pairer_intern(spans, mark), thread, event);
    else
        end_region(spans, key, 0, thread, event);
}

const struct pk_event_role pk_region_roles[] = {
    {"tracing_mark_write", PK_SPAN_BIT(PK_SPAN_REGION), add_mark, .fields = {"buf"}},
    {"print", PK_SPAN_BIT(PK_SPAN_REGION), add_mark, .fields = {"buf"}},
    {0},
};

/* ---- --between ---- */

struct pk_error *pk_spans_between(struct pk_spans *spans, const char *text)
{
    struct pk_bytes rest = pk_text_of(text);
    struct pk_bytes begin = pk_text_take_until(&rest, ','), end = pk_text_take_until(&rest, ',');
    if (!begin.size || !end.size || pk_text_has(rest, ',') || pk_text_ends(pk_text_of(text), ","))
        return pk_fail_usage("--between takes BEGIN,END or BEGIN,END,FIELD, not '%s'", text);
    if (spans->betweens.count == MOST_BETWEENS)
        return pk_fail_usage("--between can be given at most %d times", MOST_BETWEENS);
    struct pk_between between = {.begin = pk_pairer_intern(spans, begin),
                                 .end = pk_pairer_intern(spans, end),
                                 .field_name = rest.size ? pk_pairer_intern(spans, rest) : 0};
    between.field = pk_trace_field(spans->decoder, pk_spans_text(spans, between.field_name));
    pk_vec_push(&spans->betweens, between);
    return NULL;
}

/* Either may lack its system: the user's for short, and the event's if it came as text. */
static bool names_event(const char *given, const char *event)
{
    return !strcmp(given, event) || !strcmp(given, pk_event_short_name(event)) ||
           !strcmp(pk_event_short_name(given), event);
}

void pk_regions_bind(struct pk_spans *spans, struct pk_bound_event *bound, const char *event)
{
    for (size_t i = 0; i < spans->betweens.count; i++) {
        struct pk_between *between = &spans->betweens.items[i];
        bool begins = names_event(pk_spans_text(spans, between->begin), event);
        bool ends = names_event(pk_spans_text(spans, between->end), event);
        between->has_begin |= begins;
        between->has_end |= ends;
        if (pk_pairer_wants(spans, PK_SPAN_REGION)) {
            bound->begins |= (uint32_t)begins << i;
            bound->ends |= (uint32_t)ends << i;
        }
    }
}

/* False if the event has nothing to pair by. */
static bool find_key(struct pk_spans *spans, struct pk_between *between,
                     const struct pk_trace_event *event, struct pk_paired_thread **thread,
                     uint64_t *value)
{
    *thread = NULL;
    if (!between->field_name) {
        /* Each CPU has an idle thread of its own. */
        *thread = pk_pairer_own_thread(spans, event->thread);
        *value = *thread ? (uint64_t)(*thread)->id.tid : pk_pair(event->cpu, 0);
        return true;
    }
    struct pk_field_value field = pk_trace_value(spans->decoder, event, between->field);
    *value = field.kind == PK_VALUE_NUMBER ? field.number : hash_of(field.bytes);
    return field.kind != PK_VALUE_NONE;
}

void pk_regions_add_between(struct pk_spans *spans, const struct pk_bound_event *bound,
                            const struct pk_trace_event *event)
{
    for (uint32_t i = 0; i < spans->betweens.count; i++) {
        struct pk_between *between = &spans->betweens.items[i];
        bool begins = bound->begins >> i & 1, ends = bound->ends >> i & 1;
        struct pk_paired_thread *thread;
        uint64_t value;
        if (!begins && !ends)
            continue;
        bool has_key = find_key(spans, between, event, &thread, &value);
        between->saw_key[ends] |= has_key;
        between->missed_key[ends] |= !has_key;
        if (!has_key)
            continue;
        uint64_t key = pk_open_span_key(PK_SPAN_REGION, between->begin, i, value);
        if (ends && (!begins || pk_open_spans_find(spans, key)))
            end_region(spans, key, between->begin, thread, event);
        /* The one before may be an outer one, or one whose end never comes, as after an error. */
        struct pk_open_span *earlier = begins && thread ? pk_open_spans_find(spans, key) : NULL;
        if (earlier && earlier->owner)
            pk_open_spans_leave(earlier);
        if (begins)
            begin_region(spans, key, between->begin, thread, event);
    }
}

struct pk_error *pk_spans_check(const struct pk_spans *spans, const char *input)
{
    pk_vec_each(between, &spans->betweens) {
        const char *events[] = {pk_spans_text(spans, between->begin),
                                pk_spans_text(spans, between->end)};
        if (!between->has_begin || !between->has_end)
            return pk_fail("%s has no event %s, which --between needs; pkinfo lists its events",
                           input, events[between->has_begin]);
        for (size_t i = 0; i < PK_COUNT(events); i++)
            if (between->missed_key[i] && !between->saw_key[i])
                return pk_fail("the event %s has no field %s for --between to pair by; "
                               "pkscript shows its fields",
                               events[i], pk_spans_text(spans, between->field_name));
    }
    return NULL;
}
