#include "readers/perf/decode/bpf_waits.h"
#include "readers/perf/decode/state.h"
#include "readers/process/sweep.h"

enum {
    UNTIMED_LIMIT = 1 << 20,
    BYTES_BETWEEN_FLUSHES = 24 << 20,
    MOST_BYTES_KEPT = 512, /* of a record; the rest is mostly a stack copy, which is dropped */
};

struct pk_perf_decoder *pk_perf_decoder_create(struct pk_writer *writer, struct pk_namer *namer,
                                               const struct pk_perf_options *options)
{
    struct pk_perf_decoder *decoder = PK_NEW(struct pk_perf_decoder);
    decoder->writer = writer;
    decoder->namer = namer;
    decoder->options = *options;
    decoder->generation = pk_writer_generation(writer);
    decoder->queue = pk_perf_queue_create(PK_PERF_QUEUE_MEMORY);
    decoder->earliest_ns = PK_NO_TIME;
    decoder->off_cpu_event = PK_NO_EVENT;
    decoder->pieces_due_ns = PK_NO_TIME;
    decoder->tasks.own_size = sizeof(struct pk_perf_wait);
    decoder->tasks.deinit_own = pk_perf_wait_deinit;
    decoder->lost_mappings =
        (struct pk_lost_mappings){namer, pk_perf_add_found_mapping, .context = decoder};
    decoder->full_rings.due_ns = PK_NO_TIME;
    decoder->chains.runtimes = pk_runtimes_create(writer, namer, options->runtimes, options->live);
    decoder->chains.namer = namer;
    decoder->chains.options = &decoder->options;
    pk_resolver_init(&decoder->resolver, writer, namer, options->machine);
    return decoder;
}

void pk_perf_decoder_destroy(struct pk_perf_decoder *decoder)
{
    if (!decoder)
        return;
    pk_perf_events_deinit(&decoder->events);
    pk_perf_queue_destroy(decoder->queue);
    pk_vec_free(&decoder->untimed);
    pk_processes_deinit(&decoder->tasks);
    pk_perf_chain_reader_deinit(&decoder->chains);
    pk_perf_deferred_deinit(&decoder->deferred);
    pk_resolver_deinit(&decoder->resolver);
    pk_perf_traced_deinit(&decoder->traced);
    pk_vec_free(&decoder->branches);
    pk_map_deinit(&decoder->counter_values);
    pk_strings_deinit(&decoder->id_texts);
    pk_map_deinit(&decoder->build_ids);
    pk_vec_free(&decoder->edges);
    pk_vec_free(&decoder->waiting);
    pk_map_deinit(&decoder->muted_cpus);
    pk_map_deinit(&decoder->only_threads);
    pk_vec_free(&decoder->cpu_seen_ns);
    pk_lost_mappings_deinit(&decoder->lost_mappings);
    pk_vec_free(&decoder->full_rings.found);
    pk_vec_free(&decoder->undecoded);
    pk_error_free(decoder->damage);
    free(decoder);
}

uint32_t pk_perf_decoder_event(struct pk_perf_decoder *decoder, const struct pk_perf_event *event)
{
    if (decoder->options.live || event->attr.sample_type & PERF_SAMPLE_STACK_USER)
        pk_perf_queue_avoid_disk(decoder->queue);
    if (event->traced)
        pk_perf_waits_add_event(decoder);
    uint32_t index =
        pk_perf_events_add(&decoder->events, decoder->writer, event, decoder->options.only_leaves);
    struct pk_perf_event_state *list = decoder->events.list.items;
    if (event->traced)
        list[index].traced = pk_perf_traced_describe(event, decoder->options.catalog);
    if (event->stack_only)
        list[event->stacks_for].traced.stacks_from = index;
    return index;
}

void pk_perf_decoder_id(struct pk_perf_decoder *decoder, uint64_t id, uint32_t event)
{
    pk_map_put(&decoder->events.by_id, id, event + (uint64_t)1);
}

void pk_perf_decoder_window(struct pk_perf_decoder *decoder, uint64_t time_ns, bool open)
{
    pk_vec_push(&decoder->edges, (struct pk_perf_window_edge){time_ns, open});
}

void pk_perf_decoder_mute_cpu(struct pk_perf_decoder *decoder, uint32_t cpu)
{
    pk_map_put(&decoder->muted_cpus, cpu, true);
}

void pk_perf_decoder_only_thread(struct pk_perf_decoder *decoder, int32_t tid)
{
    pk_map_put(&decoder->only_threads, (uint32_t)tid, true);
}

uint64_t pk_perf_decoder_urgent_ns(const struct pk_perf_decoder *decoder)
{
    return pk_runtimes_urgent_ns(decoder->chains.runtimes);
}

bool pk_perf_decoder_is_crowded(const struct pk_perf_decoder *decoder)
{
    return pk_perf_queue_is_crowded(decoder->queue);
}

uint64_t pk_perf_decoder_earliest(const struct pk_perf_decoder *decoder)
{
    return decoder->earliest_ns;
}

uint64_t pk_perf_decoder_latest(const struct pk_perf_decoder *decoder)
{
    return decoder->latest_ns;
}

bool pk_perf_decoder_saw_exec(const struct pk_perf_decoder *decoder)
{
    return decoder->saw_exec;
}

void pk_perf_malformed(struct pk_perf_decoder *decoder, const struct pk_perf_record *record)
{
    pk_perf_decoder_undecoded(decoder, "malformed records", 1);
    if (!decoder->damage)
        decoder->damage = pk_fail_damaged(pk_cursor_offset(&record->body),
                                          "a perf record of type %u is malformed", record->type);
}

/* ---- Queueing ---- */

static inline struct pk_error *push(struct pk_perf_decoder *decoder, struct pk_perf_queued head,
                                    const char *bytes)
{
    struct pk_perf_queued *queued;
    struct pk_bytes input = decoder->options.input;
    head.is_in_input = head.offset < input.size && bytes == input.data + head.offset;
    PK_TRY(
        pk_perf_queue_add(decoder->queue, head.time_ns, head.is_in_input ? 0 : head.size, &queued));
    *queued = head;
    if (!head.is_in_input)
        memcpy(queued + 1, bytes, head.size);
    return NULL;
}

static struct pk_error *queue_untimed(struct pk_perf_decoder *decoder, uint64_t time_ns)
{
    for (size_t at = 0; at < decoder->untimed.count;) {
        struct pk_perf_queued head;
        memcpy(&head, decoder->untimed.items + at, sizeof head);
        head.time_ns = time_ns;
        PK_TRY(push(decoder, head, (char *)decoder->untimed.items + at + sizeof head));
        at += sizeof head + head.size;
    }
    decoder->untimed.count = 0;
    return NULL;
}

/*
 * Without sample_id_all only samples have times. Another record goes just before the sample that
 * follows it, which is most likely from the same ring.
 */
static struct pk_error *hold_untimed(struct pk_perf_decoder *decoder, uint64_t offset,
                                     uint32_t event, bool is_sample, struct pk_bytes record)
{
    struct pk_perf_queued head = {PK_NO_TIME, offset, event, (uint16_t)record.size,
                                  .is_sample = is_sample};
    pk_vec_append(&decoder->untimed, &head, sizeof head);
    pk_vec_append(&decoder->untimed, record.data, record.size);
    return decoder->untimed.count > UNTIMED_LIMIT ? queue_untimed(decoder, decoder->latest_ns)
                                                  : NULL;
}

/* Frames the record anew. Handing on the caller's copy would keep that out of registers. */
static void notice_deferred(struct pk_perf_decoder *decoder, const struct perf_event_attr *attr,
                            uint64_t offset, struct pk_bytes bytes, bool swap)
{
    struct pk_cursor input = pk_cursor_over(bytes.data, bytes.size, offset);
    input.swap = swap;
    pk_perf_deferred_notice(&decoder->deferred, pk_perf_record_take(&input), attr);
}

static inline struct pk_error *queue_record(struct pk_perf_decoder *decoder,
                                            const struct pk_perf_record *record, uint64_t offset,
                                            struct pk_bytes bytes)
{
    if (!decoder->events.list.count)
        return pk_fail_damaged(offset, "a perf record comes before any event is described");
    uint32_t event = pk_perf_events_of(&decoder->events, record);
    if (event == PK_NO_EVENT) {
        pk_perf_decoder_undecoded(decoder, "samples of unknown events", 1);
        return NULL;
    }
    const struct pk_perf_event_state *state = &decoder->events.list.items[event];
    if (state->defers)
        notice_deferred(decoder, &state->attr, offset, bytes, record->body.swap);
    struct pk_perf_field_offset time = state->time;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (!(is_sample ? time.in_sample : time.in_stamp))
        return hold_untimed(decoder, offset, event, is_sample, bytes);
    uint64_t time_ns = pk_perf_field(record, time);
    if (time_ns == PK_NO_TIME)
        time_ns = 0;
    if (time_ns && time_ns < PK_PERF_DUMMY_TIME_NS) {
        decoder->earliest_ns = PK_MIN(decoder->earliest_ns, time_ns);
        decoder->latest_ns = PK_MAX(decoder->latest_ns, time_ns);
        if (!decoder->options.live)
            pk_perf_full_rings_follow(&decoder->full_rings, record->type, time_ns, bytes.size);
    } else if (record->type == PERF_RECORD_LOST_SAMPLES) { /* perf's totals, as it exits */
        decoder->full_rings.reported_ns = UINT64_MAX;
    }
    if (decoder->untimed.count)
        PK_TRY(queue_untimed(decoder, time_ns));
    /* Copied, since gcc would test both fields with one load, which stalls behind their stores. */
    uint16_t misc = record->misc;
    /* The kernel stamps it a little later than the record that it precedes. */
    if (record->type == PERF_RECORD_LOST && !misc)
        return hold_untimed(decoder, offset, event, false, bytes);
    return push(decoder,
                (struct pk_perf_queued){time_ns, offset, event, (uint16_t)bytes.size,
                                        .is_sample = is_sample},
                bytes.data);
}

struct pk_error *pk_perf_decoder_push_leading(struct pk_perf_decoder *decoder,
                                              struct pk_cursor *input)
{
    for (struct pk_cursor ahead = *input;; input->at = ahead.at) {
        const uint8_t *start = ahead.at;
        uint64_t offset = pk_cursor_offset(&ahead);
        struct pk_perf_record record = pk_perf_record_take(&ahead);
        if (!pk_perf_is_kernel_record(&record))
            return NULL;
        struct pk_bytes bytes = {(const char *)start, (size_t)(ahead.at - start)};
        PK_TRY(queue_record(decoder, &record, offset, bytes));
    }
}

struct pk_error *pk_perf_decoder_push(struct pk_perf_decoder *decoder, const void *records,
                                      size_t size, uint64_t offset)
{
    struct pk_cursor input = pk_cursor_over(records, size, offset);
    input.swap = decoder->options.swap;
    PK_TRY(pk_perf_decoder_push_leading(decoder, &input));
    return pk_cursor_left(&input)
               ? pk_fail_damaged(pk_cursor_offset(&input), "a perf record is impossible")
               : NULL;
}

/* ---- Decoding ---- */

/* Another producer may share the writer, and may have ended the segment. */
static void follow_writer(struct pk_perf_decoder *decoder)
{
    uint32_t generation = pk_writer_generation(decoder->writer);
    if (generation != decoder->generation)
        pk_resolver_new_segment(&decoder->resolver);
    decoder->generation = generation;
}

struct pk_error *pk_perf_begin_record(struct pk_perf_decoder *decoder)
{
    if (pk_writer_segment_due(decoder->writer)) {
        pk_namer_flush(decoder->namer, true);
        PK_TRY(pk_writer_end_segment(decoder->writer));
    }
    follow_writer(decoder);
    return NULL;
}

uint32_t pk_perf_decoder_thread(struct pk_perf_decoder *decoder, int32_t tid)
{
    struct pk_process_task *task =
        tid ? pk_processes_find(&decoder->tasks, tid) : pk_processes_get(&decoder->tasks, 0, 0);
    if (!task)
        return pk_writer_thread(decoder->writer, &(struct pk_thread){.pid = PK_NO_PID, .tid = tid});
    follow_writer(decoder);
    return pk_perf_row(decoder, task);
}

static struct pk_error *pass_window_edges(struct pk_perf_decoder *decoder, uint64_t until_ns)
{
    for (; decoder->edges_passed < decoder->edges.count; decoder->edges_passed++) {
        struct pk_perf_window_edge edge = decoder->edges.items[decoder->edges_passed];
        if (edge.time_ns > until_ns)
            break;
        if (edge.open && decoder->window_closed)
            decoder->window_opened_ns = edge.time_ns;
        if (edge.open) /* their completions may have gone unseen */
            pk_perf_requests_forget_before(&decoder->traced.requests, edge.time_ns);
        else
            PK_TRY(pk_perf_waits_flush(decoder, edge.time_ns));
        decoder->window_closed = !edge.open;
    }
    return NULL;
}

/* Passes the window's edges, and the times at which pieces of waits are due, in order. */
static struct pk_error *pass_time(struct pk_perf_decoder *decoder, uint64_t until_ns)
{
    while (decoder->full_rings.due_ns <= until_ns && until_ns != PK_NO_TIME)
        pk_perf_pass_full_ring(decoder);
    while (decoder->pieces_due_ns <= until_ns && until_ns != PK_NO_TIME) {
        PK_TRY(pass_window_edges(decoder, decoder->pieces_due_ns));
        PK_TRY(pk_perf_waits_write_due(decoder));
    }
    return pass_window_edges(decoder, until_ns);
}

static struct pk_error *decode_notice(struct pk_perf_decoder *decoder,
                                      const struct pk_perf_queued *queued)
{
    const struct pk_perf_event_state *event = &decoder->events.list.items[queued->event];
    struct pk_perf_notice notice = {.record = pk_perf_unpack(decoder, queued), .event = event};
    notice.stamp = pk_perf_take_stamp(&notice.record, &event->attr);
    switch (notice.record.type) {
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
    case PERF_RECORD_THROTTLE:
        return pk_perf_decode_loss(decoder, &notice);
    case PK_PERF_RECORD_DEFERRED:
        pk_perf_deferred_release(&decoder->deferred, notice.record.body);
        return NULL;
    case PERF_RECORD_UNTHROTTLE:
    case PERF_RECORD_BPF_EVENT: /* the program's name comes in a KSYMBOL record */
        return NULL;
    default:
        return pk_perf_decode_sideband(decoder, &notice);
    }
}

/* How many of the records, from the first on, are samples before pass_time() has work. */
static size_t count_samples(const struct pk_perf_decoder *decoder,
                            const struct pk_perf_queued *const *records, size_t count)
{
    uint64_t edge_ns = decoder->edges_passed < decoder->edges.count
                           ? decoder->edges.items[decoder->edges_passed].time_ns
                           : PK_NO_TIME;
    edge_ns = PK_MIN(edge_ns, decoder->pieces_due_ns);
    edge_ns = PK_MIN(edge_ns, decoder->full_rings.due_ns);
    size_t samples = 0;
    while (samples < count && records[samples]->time_ns < edge_ns && records[samples]->is_sample)
        samples++;
    return samples;
}

static void flush_details_if_due(struct pk_perf_decoder *decoder,
                                 const struct pk_perf_queued *const *records, size_t count)
{
    for (size_t i = 0; i < count; i++)
        decoder->bytes_unflushed += PK_MIN(records[i]->size, (uint16_t)MOST_BYTES_KEPT);
    if (decoder->bytes_unflushed < BYTES_BETWEEN_FLUSHES)
        return;
    pk_namer_flush(decoder->namer, true);
    decoder->bytes_unflushed = 0;
}

static struct pk_error *decode(void *context, const struct pk_perf_queued *const *records,
                               size_t count)
{
    struct pk_perf_decoder *decoder = context;
    if (decoder->options.flushes_details)
        flush_details_if_due(decoder, records, count);
    for (size_t done = 0; done < count;) {
        PK_TRY(pass_time(decoder, records[done]->time_ns));
        PK_TRY(pk_perf_begin_record(decoder));
        size_t samples = count_samples(decoder, records + done, count - done);
        PK_TRY(samples ? pk_perf_decode_samples(decoder, records + done, samples)
                       : decode_notice(decoder, records[done]));
        done += samples ?: 1;
    }
    return NULL;
}

static struct pk_error *drain(struct pk_perf_decoder *decoder, uint64_t until_ns)
{
    pk_perf_waits_add_event(decoder);
    PK_TRY(queue_untimed(decoder, decoder->latest_ns));
    return pk_perf_queue_drain(decoder->queue, until_ns, decode, decoder);
}

void pk_perf_decoder_end_round(struct pk_perf_decoder *decoder)
{
    pk_perf_full_rings_end_run(&decoder->full_rings);
}

uint64_t pk_perf_decoder_ready(struct pk_perf_decoder *decoder, uint64_t until_ns)
{
    return pk_perf_deferred_hold(&decoder->deferred, until_ns);
}

struct pk_error *pk_perf_decoder_advance(struct pk_perf_decoder *decoder, uint64_t until_ns)
{
    PK_TRY(drain(decoder, until_ns));
    if (pk_namer_follow_modules(decoder->namer))
        pk_resolver_kernel_changed(&decoder->resolver);
    PK_TRY(pass_time(decoder, until_ns));
    if (decoder->options.live && until_ns != PK_NO_TIME)
        pk_processes_sweep(&decoder->tasks, &decoder->resolver, until_ns);
    /* Another producer's records may have filled the segment, with none of ours among them. */
    return pk_perf_begin_record(decoder);
}

struct pk_error *pk_perf_decoder_finish(struct pk_perf_decoder *decoder, uint64_t end_ns)
{
    pk_perf_decoder_end_round(decoder);
    PK_TRY(pk_perf_decoder_advance(decoder, end_ns));
    PK_TRY(pk_perf_waits_flush(decoder, end_ns));
    decoder->options.off_cpu = false;
    PK_TRY(drain(decoder, UINT64_MAX));
    PK_TRY(pk_perf_write_last_losses(decoder));
    pk_namer_flush(decoder->namer, true);
    return PK_TAKE(decoder->damage);
}
