#include "filters/commands/neighbours.h"

#include "filters/spans/runtime_code.h"
#include "readers/ftrace/text/text_line.h"

#define NO_NAME "<...>"

enum role {
    NAMES_NOBODY,
    NAMES_THREADS,
    CHANGES_STATE, /* of the thread that it names last */
};

/* The decoder's numbers, in the order in which they are first asked for. */
enum field {
    PREVIOUS_TID,
    PREVIOUS_COMM,
    NEXT_TID,
    NEXT_COMM,
    TID,
    COMM,
    OWN_TID,
    FIELDS,
};

static const char *const FIELD_NAMES[FIELDS] = {"prev_pid", "prev_comm", "next_pid",  "next_comm",
                                                "pid",      "comm",      "common_pid"};

void pk_neighbours_deinit(struct pk_neighbours *neighbours)
{
    pk_trace_decoder_destroy(neighbours->decoder);
    pk_vec_free(&neighbours->roles);
    pk_map_deinit(&neighbours->ids_of_tid);
    pk_arena_deinit(&neighbours->payloads);
}

static enum role role_of(const char *event)
{
    static const char *const changes[] = {"sched_switch", "sched_wak*", "sched_migrate_task", NULL};
    static const char *const others[] = {"sched_stat_*", "sched_pi_setprio", NULL};
    event = pk_event_short_name(event);
    return pk_matches_any(event, changes)  ? CHANGES_STATE
           : pk_matches_any(event, others) ? NAMES_THREADS
                                           : NAMES_NOBODY;
}

/* Whether it leaves whole threads for whole stretches of time, which is what pairing needs. */
static bool is_by_thread_alone(const struct pk_selection *selection)
{
    struct pk_selection rest = *selection;
    rest.pids.count = rest.tids.count = rest.comms.count = 0;
    return !pk_selection_is_private(&rest) && !rest.cpus.count && !rest.events.count &&
           !rest.where.terms.count;
}

void pk_neighbours_describe(struct pk_neighbours *neighbours, const struct pk_run *run,
                            struct pk_writer *writer)
{
    if (!neighbours->decoder) {
        neighbours->decoder = pk_trace_decoder_create();
        for (size_t i = 0; i < FIELDS; i++)
            pk_trace_field(neighbours->decoder, FIELD_NAMES[i]);
    }
    bool has_switches = neighbours->has_events = false;
    neighbours->roles.count = 0;
    for (size_t i = 0; i < run->event_count; i++) {
        pk_vec_push(&neighbours->roles, (uint8_t)role_of(run->events[i].name));
        neighbours->has_events |= neighbours->roles.items[i];
        has_switches |= !strcmp(pk_event_short_name(run->events[i].name), "sched_switch");
    }
    struct pk_gaps earlier = {0};
    pk_gaps_find(&earlier, run, &(pk_text_vec){0}, NULL);
    pk_vec_free(&earlier.windows);
    neighbours->keeps_others = has_switches && !earlier.is_by_thread &&
                               is_by_thread_alone(neighbours->selector->selection);
    if (!neighbours->keeps_others)
        return;
    const struct pk_run *written = pk_writer_run(writer);
    size_t filters = 0;
    for (size_t i = 0; i < written->fact_count; i++)
        filters += !strcmp(written->facts[i].key, PK_FACT_FILTER);
    pk_writer_number_fact(writer, PK_FACT_NEIGHBOURS, filters);
}

void pk_neighbours_end_segment(struct pk_neighbours *neighbours)
{
    if (neighbours->decoder)
        pk_trace_decoder_forget(neighbours->decoder);
    neighbours->known_threads = 0;
}

/* ---- Who is selected ---- */

static void learn(struct pk_neighbours *neighbours, int32_t tid, const struct pk_thread *thread)
{
    if (tid > 0 && thread->tid > 0)
        pk_map_put(&neighbours->ids_of_tid, (uint32_t)tid,
                   pk_pair((uint32_t)thread->pid, (uint32_t)thread->tid));
}

static bool is_selected(struct pk_neighbours *neighbours, int32_t tid, struct pk_bytes comm)
{
    const struct pk_selection *selection = neighbours->selector->selection;
    uint64_t ids = pk_map_get(&neighbours->ids_of_tid, (uint32_t)tid)
                       ?: pk_pair((uint32_t)PK_NO_PID, (uint32_t)tid);
    const char *name = pk_arena_copy(&neighbours->payloads, comm.data ?: "", comm.size);
    return tid > 0 && !selection->where_is_private &&
           pk_selection_match_thread(selection, (int32_t)(ids >> 32), (int32_t)ids, name) ==
               PK_MATCH_THREAD;
}

/* ---- Blanking ---- */

static void splice(struct pk_neighbours *neighbours, struct pk_bytes *payload, struct pk_bytes old,
                   const char *text)
{
    size_t before = (size_t)(old.data - payload->data), size = strlen(text);
    size_t after = payload->size - before - old.size;
    char *copy = pk_arena_alloc(&neighbours->payloads, before + size + after + 1);
    char *end = mempcpy(mempcpy(copy, payload->data, before), text, size);
    *(char *)mempcpy(end, old.data + old.size, after) = '\0';
    *payload = (struct pk_bytes){copy, before + size + after};
}

/* A number becomes -1. A raw event's payload is already a copy. */
static void blank(struct pk_neighbours *neighbours, struct pk_trace_event *event, enum field field)
{
    struct pk_field_value value = pk_trace_value(neighbours->decoder, event, field);
    if (event->form != PK_PAYLOAD_RAW) {
        if (value.bytes.size)
            splice(neighbours, &event->payload, value.bytes, field % 2 ? NO_NAME : "-1");
        return;
    }
    struct pk_field_location at = pk_trace_locate(neighbours->decoder, event, field);
    char *bytes = (char *)event->payload.data;
    if (value.kind == PK_VALUE_NUMBER) {
        memset(bytes + at.offset, UINT8_MAX, value.type.size);
    } else if (value.kind == PK_VALUE_TEXT) {
        /* What follows the NUL may be left from an earlier name. */
        size_t start = (size_t)(value.bytes.data - bytes);
        size_t size = PK_MIN(at.text_size ?: value.bytes.size, event->payload.size - start);
        strncpy(bytes + start, size >= strlen(NO_NAME) ? NO_NAME : "", size);
    }
}

/* The thread that the event happened in. Returns false if the line's columns hide it too well. */
static bool blank_own(struct pk_neighbours *neighbours, struct pk_trace_event *event)
{
    if (event->form == PK_PAYLOAD_RAW)
        blank(neighbours, event, OWN_TID);
    if (event->form != PK_PAYLOAD_LINE)
        return true;
    struct pk_text_line line;
    pk_text_line_parse(event->payload, &line);
    if (line.kind != PK_LINE_RECORD || line.in_graph)
        return false;
    const char *start = event->payload.data;
    const char *cpu = memrchr(start, '[', (size_t)(line.message.data - start));
    if (cpu)
        splice(neighbours, &event->payload, pk_text_between(start, cpu), "           <...>-0 ");
    return cpu;
}

struct named {
    int32_t tid; /* 0 if the event has no such field */
    bool is_selected;
};

static struct named read_named(struct pk_neighbours *neighbours, const struct pk_trace_event *event,
                               enum field field)
{
    int32_t tid = (int32_t)pk_trace_value(neighbours->decoder, event, field).number;
    struct pk_bytes comm = pk_trace_value(neighbours->decoder, event, field + 1).bytes;
    return (struct named){tid, is_selected(neighbours, tid, comm)};
}

/* Returns whether to keep it. The idle thread is nobody's secret. */
static bool blank_event(struct pk_neighbours *neighbours, const struct pk_dictionary *dictionary,
                        struct pk_trace_event *event, bool is_own)
{
    enum role role =
        event->event == PK_NO_EVENT ? NAMES_NOBODY : neighbours->roles.items[event->event];
    if (!role || event->form == PK_PAYLOAD_NONE)
        return is_own;
    if (!is_own && (role != CHANGES_STATE || !neighbours->keeps_others ||
                    !pk_selector_has_time(neighbours->selector, event->time_ns)))
        return false;
    /* In a PID namespace, records and fields have different ids. */
    int32_t own_tid = (int32_t)pk_trace_value(neighbours->decoder, event, OWN_TID).number;
    learn(neighbours, own_tid, &dictionary->threads[event->thread]);
    struct named subject = read_named(neighbours, event, NEXT_TID);
    enum field field = subject.tid ? NEXT_TID : TID;
    if (!subject.tid)
        subject = read_named(neighbours, event, TID);
    bool is_itself = subject.tid == (own_tid ?: dictionary->threads[event->thread].tid);
    if (is_own ? subject.is_selected || subject.tid <= 0 || is_itself : !subject.is_selected)
        return is_own;
    if (event->form == PK_PAYLOAD_RAW)
        event->payload.data =
            pk_arena_copy(&neighbours->payloads, event->payload.data, event->payload.size);
    blank(neighbours, event, is_own ? field : PREVIOUS_TID);
    blank(neighbours, event, is_own ? field + 1 : PREVIOUS_COMM);
    return is_own || blank_own(neighbours, event);
}

static void blank_samples(struct pk_neighbours *neighbours, const struct pk_item *item,
                          struct pk_samples *samples)
{
    pk_u8_vec *marks = &neighbours->selector->marks[PK_RECORD_SAMPLE];
    for (size_t i = 0; i < marks->count; i++) {
        struct pk_trace_event event = pk_event_of_payload(item->run, samples, i);
        event.time_ns = samples->time_ns[i];
        event.thread = samples->thread[i];
        if (!blank_event(neighbours, item->dictionary, &event, marks->items[i]))
            continue;
        samples->payload[i] = event.payload;
        if (!marks->items[i]) {
            samples->thread[i] = samples->stack[i] = 0;
            samples->flags[i] = PK_RECORD_EXCLUDED;
        }
        marks->items[i] = true;
    }
}

static void blank_traces(struct pk_neighbours *neighbours, const struct pk_item *item,
                         struct pk_trace *traces)
{
    pk_u8_vec *marks = &neighbours->selector->marks[PK_RECORD_TRACE];
    for (size_t i = 0; i < marks->count; i++) {
        struct pk_trace_event event = pk_event_of_trace(item->run, &traces[i]);
        if (!blank_event(neighbours, item->dictionary, &event, marks->items[i]))
            continue;
        traces[i].payload = event.payload;
        if (!marks->items[i]) {
            traces[i].thread = 0;
            traces[i].flags |= PK_RECORD_EXCLUDED;
        }
        marks->items[i] = true;
    }
}

void pk_neighbours_blank(struct pk_neighbours *neighbours, const struct pk_item *item,
                         struct pk_batch *batch)
{
    const struct pk_dictionary *dictionary = item->dictionary;
    pk_arena_clear(&neighbours->payloads);
    for (uint32_t row = PK_MAX(neighbours->known_threads, 1U); row < dictionary->thread_count;
         row++)
        learn(neighbours, dictionary->threads[row].tid, &dictionary->threads[row]);
    neighbours->known_threads = dictionary->thread_count;
    for (size_t i = 0; i < batch->sideband_count; i++) {
        struct pk_sideband *record = &batch->sideband[i];
        if (record->type == PK_SIDEBAND_SWITCH && record->other_tid > 0 &&
            !is_selected(neighbours, record->other_tid, pk_text_of("")))
            record->other_pid = record->other_tid = PK_NO_PID;
    }
    if (!neighbours->has_events)
        return;
    pk_trace_decoder_update(neighbours->decoder, dictionary);
    if (batch->samples.payload)
        blank_samples(neighbours, item, &batch->samples);
    blank_traces(neighbours, item, batch->traces);
}
