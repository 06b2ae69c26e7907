/* Sample records. */
#include "readers/perf/decode/bpf_waits.h"
#include "readers/perf/decode/state.h"

enum {
    BRANCH_CYCLES_SHIFT = 4,
    BRANCH_TYPE_SHIFT = 20,
    BRANCH_OUTCOME_MASK = 0xf,
    BRANCH_TYPE_MASK = 0x1fff, /* type, speculation, extended type and privilege */
};

static void add_branches(struct pk_perf_decoder *decoder, const struct pk_perf_sample *parsed,
                         struct pk_space *space, struct pk_sample *sample)
{
    size_t count = parsed->branches.count / PK_PERF_BRANCH_WORDS;
    pk_vec_reserve(&decoder->branches, count);
    for (size_t i = 0; i < count; i++) {
        size_t entry = i * PK_PERF_BRANCH_WORDS;
        uint64_t from = pk_perf_word(parsed->branches, entry + PK_PERF_BRANCH_FROM, parsed->swap);
        uint64_t to = pk_perf_word(parsed->branches, entry + PK_PERF_BRANCH_TO, parsed->swap);
        uint64_t flags = pk_perf_branch_flags(parsed, i);
        uint32_t type = flags >> BRANCH_TYPE_SHIFT & BRANCH_TYPE_MASK;
        decoder->branches.items[i] = (struct pk_branch){
            .jump = pk_resolver_jump(&decoder->resolver, space, from, to, sample->time_ns),
            .cycles = (uint16_t)(flags >> BRANCH_CYCLES_SHIFT),
            .flags = (flags & BRANCH_OUTCOME_MASK) | type << BRANCH_CYCLES_SHIFT,
        };
    }
    sample->branches = decoder->branches.items;
    sample->branch_count = (uint32_t)count;
}

/* How far a counter has moved since its last sample. */
static uint64_t counter_step(struct pk_perf_decoder *decoder, const struct perf_event_attr *attr,
                             struct pk_perf_counter counter, int32_t tid)
{
    /* Inherited counters share an id, and each thread counts for itself. */
    uint64_t key = attr->inherit && attr->sample_type & PERF_SAMPLE_TID
                       ? counter.id ^ (uint64_t)tid << 40
                       : counter.id;
    uint64_t before = pk_map_get(&decoder->counter_values, key);
    if (counter.value)
        pk_map_put(&decoder->counter_values, key, counter.value);
    return counter.value >= before ? counter.value - before : counter.value;
}

/* A sample that read counters is a sample of each one that has moved. */
static struct pk_error *write_counters(struct pk_perf_decoder *decoder,
                                       const struct pk_perf_sample *parsed,
                                       const struct perf_event_attr *attr, struct pk_sample *sample)
{
    struct pk_perf_counter counter;
    for (size_t i = 0; pk_perf_sample_counter(parsed, attr, i, &counter); i++) {
        uint32_t event = pk_perf_events_by_id(&decoder->events, counter.id);
        sample->period = counter_step(decoder, attr, counter, parsed->stamp.tid);
        if (event == PK_NO_EVENT || decoder->events.list.items[event].blocking) {
            pk_perf_decoder_undecoded(decoder, "counters of unknown events", 1);
        } else if (sample->period) {
            sample->event = decoder->events.list.items[event].in_run;
            PK_TRY(pk_writer_sample(decoder->writer, sample));
            sample->flags |= PK_SAMPLE_COMPANION;
            sample->branch_count = 0;
            sample->payload = (struct pk_bytes){0};
        }
    }
    return NULL;
}

/* Fills in what the head says. */
static inline void begin_sample(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                                const struct pk_perf_event_state *event,
                                const struct pk_perf_sample *parsed, struct pk_sample *sample)
{
    sample->time_ns = parsed->stamp.time_ns;
    sample->period = event->attr.sample_type & PERF_SAMPLE_PERIOD ? parsed->period : event->period;
    sample->cpu = parsed->stamp.cpu;
    sample->thread = pk_perf_row(decoder, task);
    sample->event = event->in_run;
    sample->data_address = parsed->data_address;
}

static struct pk_error *write_sample(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                                     const struct pk_perf_event_state *event,
                                     const struct pk_perf_sample *parsed)
{
    struct pk_space *space = &task->process->space;
    const struct pk_callchain *chain = pk_perf_chain_read(&decoder->chains, event, parsed, task);
    /* The callers have still been read, since reports count the stacks that are truncated. */
    if (event->only_leaves)
        decoder->chains.chain.links.count = 1;
    struct pk_sample sample = {
        .flags = chain->truncated,
        .weight = parsed->weight,
        .data_source = parsed->data_source,
    };
    begin_sample(decoder, task, event, parsed, &sample);
    if (event->bpf_wait && !parsed->ip)
        sample.stack = pk_writer_stack(decoder->writer,
                                       pk_writer_marker(decoder->writer, PK_MARKER_NO_STACK), 0);
    else
        sample.stack =
            pk_resolver_stack(&decoder->resolver, space, &task->last_stack, chain, sample.time_ns);
    if (parsed->branches.count && event->callers != PK_CALLERS_BRANCHES)
        add_branches(decoder, parsed, space, &sample);
    if (parsed->raw.size && event->attr.type == PERF_TYPE_TRACEPOINT) {
        sample.payload = parsed->raw;
        if (decoder->options.catalog)
            pk_trace_catalog_embed(decoder->options.catalog, decoder->writer, sample.payload);
    } else if (parsed->raw.size > sizeof(uint32_t)) { /* the kernel's filler where it has none */
        pk_perf_decoder_undecoded(decoder, "raw sample payloads", 1);
    }
    if (parsed->counters.count && event->attr.read_format & PERF_FORMAT_ID)
        return write_counters(decoder, parsed, &event->attr, &sample);
    return pk_writer_sample(decoder->writer, &sample);
}

/* Addresses, not ids: the wait may outlast the segment. */
static void keep_blocking_stack(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                                const struct pk_perf_event_state *event,
                                const struct pk_perf_sample *parsed)
{
    const struct pk_callchain *chain = pk_perf_chain_read(&decoder->chains, event, parsed, task);
    pk_callchain_copy(&pk_perf_wait_of(task)->chain, chain);
}

/* A counter moves outside the window too, and that must not fall to the next sample inside. */
static void discard_sample(struct pk_perf_decoder *decoder, const struct perf_event_attr *attr,
                           const struct pk_perf_sample *parsed)
{
    struct pk_perf_counter counter;
    for (size_t i = 0; pk_perf_sample_counter(parsed, attr, i, &counter); i++)
        counter_step(decoder, attr, counter, parsed->stamp.tid);
}

static inline struct pk_process_task *running_task(struct pk_perf_decoder *decoder,
                                                   const struct pk_perf_sample *parsed)
{
    struct pk_process_task *task =
        pk_processes_get(&decoder->tasks, parsed->stamp.pid, parsed->stamp.tid);
    pk_perf_seen_running(task);
    if (parsed->mode == PERF_RECORD_MISC_USER) {
        /* Its switch back in may have been lost. A stop's own sample comes before that switch. */
        if (parsed->stamp.time_ns > pk_perf_wait_of(task)->held_until_ns)
            pk_perf_wait_of(task)->state = PK_WAIT_NONE;
        /* An exec that gains privileges ends the task's records, its mappings among them. */
        if (task->exited && task->process->space.has_stale) {
            task->exited = false;
            task->process->activity.unheard = true;
        }
        pk_processes_end_exec(&decoder->tasks, task);
    }
    if (parsed->stamp.cpu != PK_NO_CPU) {
        pk_vec_extend(&decoder->cpu_seen_ns, parsed->stamp.cpu + (size_t)1);
        decoder->cpu_seen_ns.items[parsed->stamp.cpu] = parsed->stamp.time_ns;
    }
    return task;
}

static inline void note_sample(struct pk_perf_decoder *decoder, struct pk_process *process,
                               const struct pk_perf_sample *parsed)
{
    process->activity.sampled_ns = parsed->stamp.time_ns;
    if (process->activity.on_probation && parsed->mode == PERF_RECORD_MISC_USER && parsed->ip)
        pk_lost_mappings_check_sample(&decoder->lost_mappings, process, parsed->ip);
}

struct pk_error *pk_perf_sampled_task(struct pk_perf_decoder *decoder,
                                      const struct pk_perf_sample *sample,
                                      struct pk_process_task **task)
{
    *task = running_task(decoder, sample);
    PK_TRY(pk_lost_mappings_check(&decoder->lost_mappings, *task, sample->stamp.time_ns));
    note_sample(decoder, (*task)->process, sample);
    return NULL;
}

static struct pk_error *decode_sample(struct pk_perf_decoder *decoder,
                                      const struct pk_perf_queued *queued)
{
    const struct pk_perf_event_state *event = &decoder->events.list.items[queued->event];
    struct pk_perf_record record = pk_perf_unpack(decoder, queued);
    struct pk_perf_sample parsed;
    if (!pk_perf_sample_parse_head(&record, &event->attr, event->head_size, &parsed) ||
        !pk_perf_sample_parse_rest(&record, &event->attr, &parsed) ||
        (event->bpf_wait && !pk_perf_bpf_wait_parse(&decoder->tasks, &parsed))) {
        pk_perf_malformed(decoder, &record);
        return NULL;
    }
    if (event->traced.kind)
        return pk_perf_decode_traced(decoder, queued, &parsed);
    if (event->defers)
        pk_perf_deferred_join(&decoder->deferred, &parsed);
    struct pk_process_task *task;
    PK_TRY(pk_perf_sampled_task(decoder, &parsed, &task));
    if (pk_perf_has_outlived_its_stack(task, &parsed))
        parsed.registers = NULL;
    if (!event->blocking && pk_perf_wants(decoder, task->tid, parsed.stamp.cpu))
        return write_sample(decoder, task, event, &parsed);
    if (event->blocking && pk_perf_wants_thread(decoder, task->tid))
        keep_blocking_stack(decoder, task, event, &parsed);
    discard_sample(decoder, &event->attr, &parsed);
    return NULL;
}

/* ---- Plain samples go in two passes, so that their cache misses overlap ---- */

enum plain_outcome {
    PLAIN_DROPPED,
    PLAIN_BEGUN,
    NOT_PLAIN, /* it needs decode_sample() */
};

/* Whether the chain is all there, and too short to have been truncated. */
static inline bool has_short_chain(struct pk_cursor *body, const struct perf_event_attr *attr)
{
    uint64_t count = pk_cursor_u64(body);
    return count < (attr->sample_max_stack ?: (uint64_t)PERF_MAX_STACK_DEPTH) &&
           pk_cursor_array(body, count, sizeof(uint64_t)) && !body->failed;
}

static inline enum plain_outcome begin_plain(struct pk_perf_decoder *decoder,
                                             const struct pk_perf_queued *queued,
                                             struct pk_perf_plain_sample *plain)
{
    const struct pk_perf_event_state *event = &decoder->events.list.items[queued->event];
    struct pk_perf_record record = pk_perf_unpack(decoder, queued);
    struct pk_perf_sample parsed;
    if (!pk_perf_sample_parse_head(&record, &event->attr, event->head_size, &parsed)) {
        pk_perf_malformed(decoder, &record);
        return PLAIN_DROPPED;
    }
    if (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN &&
        !has_short_chain(&record.body, &event->attr))
        return NOT_PLAIN;
    struct pk_process_task *task = running_task(decoder, &parsed);
    if (pk_lost_mappings_concern(&decoder->lost_mappings, task->process))
        return NOT_PLAIN;
    note_sample(decoder, task->process, &parsed);
    if (!pk_perf_wants(decoder, task->tid, parsed.stamp.cpu))
        return PLAIN_DROPPED;
    begin_sample(decoder, task, event, &parsed, &plain->sample);
    pk_resolver_locate(&decoder->resolver, &task->process->space, pk_perf_leaf(&parsed),
                       &plain->resolved_ip);
    return PLAIN_BEGUN;
}

static struct pk_error *write_plain(struct pk_perf_decoder *decoder, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct pk_perf_plain_sample *plain = &decoder->plains[i];
        plain->sample.stack =
            pk_resolver_lone_stack(&decoder->resolver, &plain->resolved_ip, plain->sample.time_ns);
        PK_TRY(pk_writer_sample(decoder->writer, &plain->sample));
    }
    return NULL;
}

struct pk_error *pk_perf_decode_samples(struct pk_perf_decoder *decoder,
                                        const struct pk_perf_queued *const *records, size_t count)
{
    size_t begun = 0;
    for (size_t i = 0; i < count; i++) {
        enum plain_outcome outcome = decoder->events.list.items[records[i]->event].plain
                                         ? begin_plain(decoder, records[i], &decoder->plains[begun])
                                         : NOT_PLAIN;
        begun += outcome == PLAIN_BEGUN;
        if (outcome != NOT_PLAIN)
            continue;
        PK_TRY(write_plain(decoder, begun));
        begun = 0;
        PK_TRY(decode_sample(decoder, records[i]));
    }
    return write_plain(decoder, begun);
}
