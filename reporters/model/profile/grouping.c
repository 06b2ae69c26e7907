#include "reporters/model/profile/grouping.h"

#include <assert.h>

enum {
    KNOWN_GROUPS = 512
};

static const struct pk_bytes no_label;

void pk_grouping_init(struct pk_grouping *grouping, const struct pk_keys *keys, bool by_run)
{
    *grouping = (struct pk_grouping){
        .parts = pk_keys_parts(keys), .by_run = by_run, .epoch = 1, .packed = PK_OUTPUT_IN_MEMORY};
    for (const struct pk_key *key = keys->list; key < keys->list + keys->count; key++) {
        if (pk_key_is_of_frame(key))
            continue;
        size_t slot = pk_keys_slot(keys, key);
        pk_vec_extend(&grouping->keys, slot + 1);
        grouping->keys.items[slot] = *key;
        if (pk_key_field(key))
            pk_field_reader_add(&grouping->fields, pk_key_field(key));
    }
}

void pk_grouping_deinit(struct pk_grouping *grouping)
{
    void *vectors[] = {&grouping->keys, &grouping->groups, &grouping->group_of_source,
                       &grouping->labelled, &grouping->group_of_row};
    for (size_t i = 0; i < PK_COUNT(vectors); i++)
        pk_vec_free(vectors[i]);
    pk_strings_deinit(&grouping->values);
    pk_strings_deinit(&grouping->field_values);
    pk_strings_deinit(&grouping->unlabelled);
    pk_rows_deinit(&grouping->identities);
    pk_rows_deinit(&grouping->sources);
    pk_field_reader_deinit(&grouping->fields);
    pk_output_deinit(&grouping->packed);
}

void pk_grouping_clear(struct pk_grouping *grouping)
{
    grouping->groups.count = grouping->group_of_source.count = grouping->labelled.count = 0;
    pk_rows_clear(&grouping->identities);
    pk_rows_clear(&grouping->sources);
    pk_strings_clear(&grouping->field_values);
    pk_strings_clear(&grouping->unlabelled);
}

/* Interns what has been packed, and begins anew. */
static uint32_t take_packed(struct pk_grouping *grouping, struct pk_strings *table)
{
    size_t size = grouping->packed.text.count;
    grouping->packed.text.count = 0;
    return size ? pk_strings_intern(table, grouping->packed.text.items, size) : 0;
}

static struct pk_field_value waker_value(struct pk_grouping *grouping,
                                         const struct pk_wakers *wakers, uint32_t ticket,
                                         const struct pk_dimension *dimension)
{
    if (!pk_wakers_is_open(wakers, ticket))
        return dimension->read(&(struct pk_record){.waker = pk_wakers_name(wakers, ticket)});
    grouping->awaits_wakers = true;
    return pk_number_value(ticket, (struct pk_integer_type){sizeof ticket, false});
}

static struct pk_context read_context(struct pk_grouping *grouping, const struct pk_step *step,
                                      const struct pk_context_source *source, const char *call)
{
    struct pk_record record = {.run = step->run,
                               .run_number = step->run_number,
                               .dictionary = step->dictionary,
                               .event = source->event,
                               .thread = source->thread,
                               .cpu = source->cpu,
                               .wait_state = source->wait_state,
                               .blocking_call = call};
    struct pk_bytes fields = pk_strings_get(&grouping->field_values, source->fields);
    pk_vec_each(key, &grouping->keys) {
        /* Fields are one dimension, so their slots are adjacent. */
        if (pk_key_field(key) && source->fields) {
            pk_output_bytes(&grouping->packed, fields.data, fields.size);
            fields.size = 0;
            continue;
        }
        struct pk_field_value value = {0};
        if (source->waker && key->dimension->parts & PK_PART_WAKER)
            value = waker_value(grouping, step->wakers, source->waker, key->dimension);
        else if (!pk_key_field(key) && (source->is_trace || !key->only_traces))
            value = pk_dimension_read(key->dimension, &record);
        pk_key_value_pack(&grouping->packed, &value, no_label);
    }
    return (struct pk_context){.event = step->events[source->event],
                               .values = take_packed(grouping, &grouping->values),
                               .run = grouping->by_run ? (uint32_t)step->run_index : 0,
                               .epoch = grouping->epoch};
}

static uint32_t add_group(struct pk_grouping *grouping, const struct pk_step *step,
                          const struct pk_context_source *source)
{
    bool awaits_call = source->wait_state && grouping->parts & PK_PART_BLOCKING_CALL;
    struct {
        struct pk_context context;
        uint32_t wait_state, comm;
    } identity = {
        .context = read_context(grouping, step, source, NULL),
        .wait_state = awaits_call ? source->wait_state : 0,
        .comm = awaits_call ? step->dictionary->threads[source->thread].comm : 0,
    };
    uint32_t group = pk_rows_intern(&grouping->identities, &identity, sizeof identity);
    if (group >= grouping->groups.count) {
        pk_vec_extend(&grouping->groups, group + 1);
        grouping->groups.items[group] = (struct pk_group){identity.context, *source, awaits_call};
    }
    return group;
}

uint32_t pk_grouping_find(struct pk_grouping *grouping, const struct pk_step *step,
                          struct pk_context_source source)
{
    struct {
        struct pk_context_source source;
        uint32_t epoch;
    } row = {source, grouping->epoch};
    uint32_t id = pk_rows_intern(&grouping->sources, &row, sizeof row);
    if (id >= grouping->group_of_source.count) {
        pk_vec_extend(&grouping->group_of_source, id + 1);
        grouping->group_of_source.items[id] = add_group(grouping, step, &source);
    }
    return grouping->group_of_source.items[id];
}

uint32_t pk_grouping_find_only(struct pk_grouping *grouping, const struct pk_step *step,
                               const struct pk_samples *samples)
{
    bool is_plain = !step->waits->longest_ns &&
                    !(grouping->parts & (PK_PART_THREAD | PK_PART_CPU | PK_PART_PAYLOAD)) &&
                    PK_ALL_EQUAL(samples->event, samples->count);
    return is_plain ? pk_grouping_find(grouping, step,
                                       (struct pk_context_source){.event = samples->event[0]})
                    : 0;
}

static void pack_fields(struct pk_grouping *grouping, const struct pk_trace_event *event,
                        bool with_labels)
{
    struct pk_field_reader *reader = &grouping->fields;
    for (size_t i = 0; i < reader->fields.count; i++) {
        struct pk_field_value value = pk_field_reader_value(reader, event, i);
        struct pk_bytes label = no_label;
        if (with_labels && value.kind == PK_VALUE_NUMBER)
            label = pk_trace_label(reader->decoder, event, reader->fields.items[i].id);
        pk_key_value_pack(&grouping->packed, &value, label);
    }
}

/* Labels are slow to find, so that is done only for values that are new to their event. */
static uint32_t read_fields(struct pk_grouping *grouping, const struct pk_trace_event *event)
{
    pk_output_bytes(&grouping->packed, &event->event, sizeof event->event);
    pack_fields(grouping, event, false);
    uint32_t id = take_packed(grouping, &grouping->unlabelled);
    if (id >= grouping->labelled.count) {
        pk_vec_extend(&grouping->labelled, id + 1);
        pack_fields(grouping, event, true);
        grouping->labelled.items[id] = take_packed(grouping, &grouping->field_values);
    }
    return grouping->labelled.items[id];
}

struct known_group {
    uint32_t event, thread, cpu, wait_state, fields;
    uint32_t group; /* 0 for none */
};

/*
 * A batch has few contexts at a time, so a small cache answers for nearly every record. Callers
 * give `parts` as a constant where they can, which takes the other tests out of the loop.
 */
static inline __attribute__((always_inline)) void find_groups(struct pk_grouping *grouping,
                                                              const struct pk_step *step,
                                                              const struct pk_samples samples,
                                                              uint32_t parts, bool is_trace)
{
    bool by_wait = parts & PK_PART_WAIT_STATE, by_field = parts & PK_PART_PAYLOAD;
    const uint32_t *threads =
        is_trace || by_wait || grouping->parts & PK_PART_THREAD ? samples.thread : NULL;
    const uint32_t *cpus = grouping->parts & PK_PART_CPU ? samples.cpu : NULL;
    uint32_t *groups = grouping->group_of_row.items;
    struct known_group cache[KNOWN_GROUPS] = {0};
    for (size_t i = 0; i < samples.count; i++) {
        uint32_t event = samples.event[i], thread = threads ? threads[i] : 0;
        uint32_t cpu = cpus ? cpus[i] : 0, fields = 0;
        uint32_t state = by_wait ? pk_waits_state(step->waits, event, samples.flags[i]) : 0;
        if (by_field) {
            struct pk_trace_event traced = pk_event_of_row(step->run, &samples, i, is_trace);
            fields = read_fields(grouping, &traced);
        }
        struct known_group *known =
            &cache[(event * 131 + thread * 17 + cpu + state * 59 + fields * 29) % KNOWN_GROUPS];
        if (!known->group || known->event != event || known->thread != thread ||
            known->cpu != cpu || (by_wait && known->wait_state != state) ||
            (by_field && known->fields != fields)) {
            struct pk_context_source source = {.event = event,
                                               .thread = thread,
                                               .cpu = cpu,
                                               .wait_state = state,
                                               .fields = fields,
                                               .is_trace = is_trace};
            *known = (struct known_group){event, thread, cpu,
                                          state, fields, pk_grouping_find(grouping, step, source)};
        }
        groups[i] = known->group;
    }
}

/* Moves each sleep to the group that also has its waker. */
static void add_wakers(struct pk_grouping *grouping, const struct pk_step *step,
                       const struct pk_samples *samples)
{
    for (size_t i = 0; i < samples->count; i++) {
        if (pk_waits_state(step->waits, samples->event[i], samples->flags[i]) != PK_WAIT_SLEEPING)
            continue;
        uint32_t *group = &grouping->group_of_row.items[i];
        struct pk_context_source source = grouping->groups.items[*group].source;
        source.waker = pk_wakers_find(
            step->wakers, step->dictionary->threads[samples->thread[i]].tid, samples->time_ns[i]);
        *group = pk_grouping_find(grouping, step, source);
    }
}

const uint32_t *pk_grouping_find_all(struct pk_grouping *grouping, const struct pk_step *step,
                                     const struct pk_samples *samples)
{
    bool is_trace = samples == step->traces;
    bool has_waits = !is_trace && step->waits->longest_ns;
    uint32_t parts = grouping->parts & (PK_PART_PAYLOAD | (has_waits ? PK_PART_WAIT_STATE : 0U));
    pk_vec_reserve(&grouping->group_of_row, samples->count);
    pk_field_reader_update(&grouping->fields, step->dictionary);
    if (is_trace || parts & PK_PART_PAYLOAD)
        find_groups(grouping, step, *samples, parts, is_trace);
    else if (parts)
        find_groups(grouping, step, *samples, PK_PART_WAIT_STATE, false);
    else
        find_groups(grouping, step, *samples, 0, false);
    if (has_waits && grouping->parts & PK_PART_WAKER)
        add_wakers(grouping, step, samples);
    return grouping->group_of_row.items;
}

struct pk_context pk_grouping_with_call(struct pk_grouping *grouping, const struct pk_step *step,
                                        uint32_t group, const char *call)
{
    const struct pk_group *waits = &grouping->groups.items[group];
    assert(waits->awaits_call);
    struct pk_context context = waits->context;
    context.values = read_context(grouping, step, &waits->source, call).values;
    return context;
}

struct pk_context pk_grouping_of_calls(struct pk_grouping *grouping, const struct pk_step *step,
                                       const struct pk_call_origin *origin)
{
    /* A call outlasts its segment, so dimensions read it from a dictionary of its own. */
    struct pk_bytes strings[] = {{"", 0}, {origin->comm, strlen(origin->comm)}};
    struct pk_thread threads[] = {{0}, {.pid = origin->pid, .tid = origin->tid, .comm = 1}};
    struct pk_dictionary dictionary = {.strings = strings,
                                       .string_count = PK_COUNT(strings),
                                       .threads = threads,
                                       .thread_count = PK_COUNT(threads)};
    struct pk_run run = *step->run;
    run.events = &pk_call_events[origin->event];
    run.event_count = 1;
    /* Text without a task column still names the threads at each switch. */
    run.lacks &= ~(uint32_t)(PK_FIELD_COMM | PK_FIELD_TID);
    struct pk_step own = {.run = &run,
                          .run_index = step->run_index,
                          .run_number = step->run_number,
                          .events = (const uint32_t[]){0},
                          .dictionary = &dictionary};
    struct pk_context context = read_context(
        grouping, &own, &(struct pk_context_source){.thread = 1, .cpu = origin->cpu}, NULL);
    context.calls = origin->event;
    return context;
}

struct pk_context pk_context_copy_with_waker(struct pk_context context,
                                             const struct pk_grouping *grouping,
                                             const struct pk_wakers *wakers,
                                             struct pk_grouping *other)
{
    struct pk_bytes rest = pk_strings_get(&grouping->values, context.values);
    pk_vec_each(key, &grouping->keys) {
        const char *start = rest.data;
        struct pk_key_value value = pk_key_value_take(&rest);
        if (key->dimension->parts & PK_PART_WAKER && value.kind == PK_KEY_VALUE_NUMBER) {
            struct pk_field_value waker =
                waker_value(other, wakers, (uint32_t)value.number, key->dimension);
            pk_key_value_pack(&other->packed, &waker, no_label);
        } else {
            pk_output_bytes(&other->packed, start, (size_t)(rest.data - start));
        }
    }
    context.values = take_packed(other, &other->values);
    return context;
}

struct pk_key_value pk_context_value(struct pk_context context, const struct pk_grouping *grouping,
                                     const char *key)
{
    struct pk_bytes packed = pk_strings_get(&grouping->values, context.values);
    pk_vec_each(candidate, &grouping->keys) {
        struct pk_key_value value = pk_key_value_take(&packed);
        if (strcmp(candidate->name, key) == 0)
            return value;
    }
    return (struct pk_key_value){.kind = PK_KEY_VALUE_UNKNOWN};
}
