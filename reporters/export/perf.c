/*
 * A perf.data in file mode, which every reader of that format takes. Its header states the size of
 * the records, so they wait in a temporary file.
 */
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>

#include "format/command/file_facts.h"
#include "format/writer/copier.h"
#include "readers/perf/file/own_records.h"
#include "reporters/export/export.h"
#include "reporters/export/perf_file.h"
#include "reporters/export/perf_modes.h"

enum {
    LONGEST_RECORD = UINT16_MAX & ~7,
    ANY_EVENT_ID = 1, /* records other than samples end alike for every event */
    BRANCH_OUTCOME_BITS = 4,
    BRANCH_TYPE_SHIFT = 20,
    NS_PER_SECOND = 1000000000,
};

/* Of named_tids. perf 6.12 forgets a name at the exit, which is before the thread's last switch. */
enum {
    NAMED = 1,
    FORGOTTEN
};

struct writer {
    struct pk_perf_file file;
    struct pk_output data;
    uint64_t data_size;
    struct pk_output record;
    uint64_t stamp_fields; /* the PERF_SAMPLE_* bits of who, when and where */
    pk_u64_vec event_ids;  /* for the events of the open run; 0 until one has a sample */
    pk_u64_vec chain;
    const struct pk_dictionary *dictionary;
    struct pk_perf_modes modes;
    char *host;

    /* perf.data has one timeline, so a run that begins before the last has ended is moved. */
    bool run_placed;
    uint64_t shift_ns, untimed_ns, latest_ns;

    bool no_stacks;
    bool may_drop_stacks, drops_stacks; /* for perf2bolt's sake */
    bool has_mappings;
    bool may_lack_sideband;     /* the run may be a later part of a recording */
    struct pk_map named_tids;   /* by its sideband */
    struct pk_map stated_names; /* of threads without a process: by tid, the segment's row */
    uint64_t oversized, unsampled, unwritten_traces;
};

struct stamp {
    uint64_t time_ns;
    uint32_t cpu, thread;
};

static void writer_deinit(struct writer *writer)
{
    pk_perf_file_deinit(&writer->file);
    pk_close_at(&writer->data.fd);
    pk_output_deinit(&writer->data);
    pk_output_deinit(&writer->record);
    pk_vec_free(&writer->event_ids);
    pk_vec_free(&writer->chain);
    pk_map_deinit(&writer->stated_names);
    pk_map_deinit(&writer->named_tids);
    pk_perf_modes_deinit(&writer->modes);
    free(writer->host);
}

static void end_record(struct writer *writer, uint32_t type, unsigned misc)
{
    size_t size = sizeof(struct perf_event_header) + writer->record.text.count;
    struct perf_event_header header = {type, (uint16_t)misc, (uint16_t)size};
    if (size <= LONGEST_RECORD) {
        pk_output_bytes(&writer->data, &header, sizeof header);
        pk_output_bytes(&writer->data, pk_output_string(&writer->record), size - sizeof header);
        writer->data_size += size;
    } else {
        writer->oversized++;
    }
    writer->record.text.count = 0;
}

static void put_thread(struct writer *writer, uint32_t thread)
{
    const struct pk_thread *row = &writer->dictionary->threads[thread];
    pk_put_u32(&writer->record, (uint32_t)(row->pid == PK_NO_PID ? row->tid : row->pid));
    pk_put_u32(&writer->record, (uint32_t)row->tid);
}

static void put_time(struct writer *writer, uint64_t time_ns)
{
    time_ns = time_ns && time_ns != PK_NO_TIME ? time_ns + writer->shift_ns : writer->untimed_ns;
    writer->latest_ns = PK_MAX(writer->latest_ns, time_ns);
    pk_put_u64(&writer->record, time_ns);
}

static void put_thread_and_time(struct writer *writer, struct stamp stamp)
{
    put_thread(writer, stamp.thread);
    if (writer->stamp_fields & PERF_SAMPLE_TIME)
        put_time(writer, stamp.time_ns);
}

static void put_cpu(struct writer *writer, uint32_t cpu)
{
    if (writer->stamp_fields & PERF_SAMPLE_CPU)
        pk_put_u64(&writer->record, cpu);
}

static void end_stamped(struct writer *writer, struct stamp stamp, uint32_t type, unsigned misc)
{
    put_thread_and_time(writer, stamp);
    put_cpu(writer, stamp.cpu);
    pk_put_u64(&writer->record, ANY_EVENT_ID);
    end_record(writer, type, misc);
}

static void write_comm(struct writer *writer, struct stamp stamp, bool is_exec)
{
    uint32_t comm = writer->dictionary->threads[stamp.thread].comm;
    put_thread(writer, stamp.thread);
    pk_put_padded(&writer->record, pk_string(writer->dictionary, comm));
    end_stamped(writer, stamp, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
}

/* No sideband names the threads of a trace, or those outside the target. */
static void state_name(struct writer *writer, struct stamp stamp)
{
    const struct pk_thread *row = &writer->dictionary->threads[stamp.thread];
    if (row->pid != PK_NO_PID || row->tid <= 0 || !row->comm ||
        pk_map_get(&writer->stated_names, (uint32_t)row->tid) == stamp.thread)
        return;
    pk_map_put(&writer->stated_names, (uint32_t)row->tid, stamp.thread);
    write_comm(writer, stamp, false);
}

/* ---- Samples ---- */

static uint64_t id_of_event(struct writer *writer, const struct pk_run *run, uint32_t event)
{
    pk_vec_extend(&writer->event_ids, run->event_count);
    uint64_t *id = &writer->event_ids.items[event];
    if (*id)
        return *id;
    struct pk_event described = run->events[event];
    if (described.type == PERF_TYPE_TRACEPOINT && !described.sample_type) /* of trace records */
        described.sample_type = PERF_SAMPLE_RAW;
    /* pkrec -b takes stacks unasked, and one call chain makes perf2bolt give up on the file. */
    if (described.flags & PK_EVENT_STACKS && writer->may_drop_stacks &&
        pk_run_fact(run, PK_FACT_BRANCH_SOURCE))
        writer->drops_stacks = true;
    if (writer->no_stacks || writer->drops_stacks)
        described.flags &= ~(uint32_t)PK_EVENT_STACKS;
    *id = pk_perf_file_add_event(&writer->file, &described, writer->stamp_fields);
    return *id;
}

/* Markers such as [truncated] have no address, and perf no way to show them. */
static void put_chain(struct writer *writer, const struct pk_sample *sample)
{
    const struct pk_dictionary *dictionary = writer->dictionary;
    uint64_t context = 0;
    writer->chain.count = 0;
    for (uint32_t stack = sample->stack; stack; stack = dictionary->stacks[stack].caller) {
        uint32_t frame = dictionary->stacks[stack].frame;
        if (pk_frame_kind(dictionary, frame) == PK_OBJECT_MARKER)
            continue;
        bool kernel = context != (uint64_t)PERF_CONTEXT_USER &&
                      pk_perf_modes_in_kernel(&writer->modes, dictionary, sample->thread, frame);
        uint64_t side = kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
        if (side != context)
            pk_vec_push(&writer->chain, context = side);
        pk_vec_push(&writer->chain, pk_frame_address(dictionary, sample->thread, frame));
    }
    /* Half a record is far more than perf shows, and leaves room for the other fields. */
    size_t count = PK_MIN(writer->chain.count, LONGEST_RECORD / 2 / sizeof(uint64_t));
    pk_put_u64(&writer->record, count);
    for (size_t i = 0; i < count; i++)
        pk_put_u64(&writer->record, writer->chain.items[i]);
}

static void put_payload(struct pk_output *out, struct pk_bytes payload)
{
    size_t padding = -(sizeof(uint32_t) + payload.size) % sizeof(uint64_t);
    pk_put_u32(out, (uint32_t)(payload.size + padding));
    pk_output_bytes(out, payload.size ? payload.data : "", payload.size);
    pk_output_repeat(out, '\0', padding);
}

static void put_branches(struct writer *writer, const struct pk_batch *batch,
                         const struct pk_batch_iter *at, uint32_t thread)
{
    const struct pk_branches *branches = &batch->branches;
    size_t count = batch->samples.branch_count[at->rows[PK_RECORD_SAMPLE]];
    pk_put_u64(&writer->record, count);
    for (size_t i = at->branch; i < at->branch + count; i++) {
        struct pk_jump jump = writer->dictionary->jumps[branches->jump[i]];
        uint64_t flags = branches->flags[i], cycles = PK_MIN(branches->cycles[i], UINT16_MAX);
        pk_put_u64(&writer->record, pk_frame_address(writer->dictionary, thread, jump.from));
        pk_put_u64(&writer->record, pk_frame_address(writer->dictionary, thread, jump.to));
        pk_put_u64(&writer->record, flags % (1U << BRANCH_OUTCOME_BITS) |
                                        cycles << BRANCH_OUTCOME_BITS |
                                        flags >> BRANCH_OUTCOME_BITS << BRANCH_TYPE_SHIFT);
    }
}

/* `at` is NULL for one that stands for a trace record. */
static void write_sample(struct writer *writer, const struct pk_step *step,
                         const struct pk_batch_iter *at, struct pk_sample sample)
{
    struct pk_output *out = &writer->record;
    uint64_t id = id_of_event(writer, step->run, sample.event);
    uint64_t fields = writer->file.events.items[id - 1].attr.sample_type;
    uint32_t leaf = writer->dictionary->stacks[sample.stack].frame;
    struct stamp stamp = {sample.time_ns, sample.cpu, sample.thread};
    if (sample.flags & PK_SAMPLE_UNSAMPLED) {
        writer->unsampled++;
        /* All such time that several tasks share has the thread -1, whatever their name. */
        if (writer->dictionary->threads[sample.thread].tid == PK_NO_PID)
            write_comm(writer, stamp, false);
    }
    state_name(writer, stamp);
    pk_put_u64(out, id);
    pk_put_u64(out, pk_frame_address(writer->dictionary, sample.thread, leaf));
    put_thread_and_time(writer, stamp);
    if (fields & PERF_SAMPLE_ADDR)
        pk_put_u64(out, sample.data_address);
    put_cpu(writer, sample.cpu);
    pk_put_u64(out, sample.period);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        put_chain(writer, &sample);
    if (fields & PERF_SAMPLE_RAW)
        put_payload(out, sample.payload);
    if (fields & PERF_SAMPLE_BRANCH_STACK && !at)
        pk_put_u64(out, 0);
    else if (fields & PERF_SAMPLE_BRANCH_STACK)
        put_branches(writer, step->batch, at, sample.thread);
    if (fields & PERF_SAMPLE_WEIGHT_TYPE)
        pk_put_u64(out, sample.weight);
    if (fields & PERF_SAMPLE_DATA_SRC)
        pk_put_u64(out, sample.data_source);
    bool kernel =
        !at || pk_perf_modes_in_kernel(&writer->modes, writer->dictionary, sample.thread, leaf);
    end_record(writer, PERF_RECORD_SAMPLE,
               kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
}

/* A raw event is a sample of its tracepoint. Text and the tracers' own records have no such form.
 */
static void write_trace(struct writer *writer, const struct pk_step *step,
                        const struct pk_trace *trace)
{
    if (trace->flags & PK_TRACE_COMMENT)
        return;
    if (!(trace->flags & PK_TRACE_RAW) || !trace->payload.size || trace->event == PK_NO_EVENT ||
        strncmp(step->run->events[trace->event].name, "ftrace:", strlen("ftrace:")) == 0) {
        writer->unwritten_traces++;
        return;
    }
    uint32_t tid = (uint32_t)writer->dictionary->threads[trace->thread].tid;
    if (pk_map_get(&writer->named_tids, tid) == FORGOTTEN) {
        pk_map_put(&writer->named_tids, tid, NAMED);
        write_comm(writer, (struct stamp){trace->time_ns, trace->cpu, trace->thread}, false);
    }
    write_sample(writer, step, NULL,
                 (struct pk_sample){trace->time_ns, 1, trace->cpu, trace->thread, trace->event,
                                    .payload = trace->payload});
}

/* ---- Sideband and losses ---- */

static struct stamp stamp_of(const struct pk_sideband *record)
{
    return (struct stamp){record->time_ns, record->cpu, record->thread};
}

static void write_mmap(struct writer *writer, const struct pk_sideband *record)
{
    struct pk_output *out = &writer->record;
    struct pk_perf_file_binary binary = {pk_string(writer->dictionary, record->path),
                                         pk_string(writer->dictionary, record->build_id),
                                         record->flags & PK_SIDEBAND_KERNEL};
    if (strlen(binary.path) >= PATH_MAX) {
        writer->oversized++;
        return;
    }
    pk_perf_file_add_binary(&writer->file, binary);
    writer->has_mappings = true;
    if (binary.kernel)
        pk_put_u64(out, UINT32_MAX); /* pid -1, tid 0 */
    else
        put_thread(writer, record->thread);
    pk_put_u64(out, record->address);
    pk_put_u64(out, record->length);
    pk_put_u64(out, record->file_offset);

    struct {
        uint8_t size, reserved[3], bytes[PK_LONGEST_BUILD_ID];
    } build_id = {0};
    build_id.size = (uint8_t)pk_build_id_bytes(binary.build_id, build_id.bytes);
    pk_output_bytes(out, &build_id, sizeof build_id);
    pk_put_u32(out, record->protection);
    pk_put_u32(out, record->map_flags);
    pk_put_padded(out, binary.path);
    end_stamped(writer, stamp_of(record), PERF_RECORD_MMAP2,
                (binary.kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
                    (build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0U) |
                    (record->protection & PROT_EXEC ? 0U : PERF_RECORD_MISC_MMAP_DATA));
}

static void write_task(struct writer *writer, const struct pk_sideband *record, uint32_t type)
{
    const struct pk_thread *thread = &writer->dictionary->threads[record->thread];
    int32_t ids[] = {thread->pid, record->other_pid, thread->tid, record->other_tid};
    pk_output_bytes(&writer->record, ids, sizeof ids);
    put_time(writer, record->time_ns);
    end_stamped(writer, stamp_of(record), type, 0);
}

static void write_switch(struct writer *writer, const struct pk_sideband *record)
{
    bool cpu_wide = record->flags & PK_SIDEBAND_CPU_WIDE;
    if (cpu_wide) {
        pk_put_u32(&writer->record, (uint32_t)record->other_pid);
        pk_put_u32(&writer->record, (uint32_t)record->other_tid);
    }
    end_stamped(
        writer, stamp_of(record), cpu_wide ? PERF_RECORD_SWITCH_CPU_WIDE : PERF_RECORD_SWITCH,
        (record->flags & PK_SIDEBAND_OUT ? PERF_RECORD_MISC_SWITCH_OUT : 0U) |
            (record->flags & PK_SIDEBAND_PREEMPT ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0U));
}

static void write_sideband(struct writer *writer, const struct pk_sideband *record)
{
    pk_perf_modes_follow(&writer->modes, writer->dictionary, record);
    uint32_t tid = (uint32_t)writer->dictionary->threads[record->thread].tid;
    if (record->type == PK_SIDEBAND_COMM || record->type == PK_SIDEBAND_FORK)
        pk_map_put(&writer->named_tids, tid, NAMED);
    if (record->type == PK_SIDEBAND_EXIT && pk_map_get(&writer->named_tids, tid))
        pk_map_put(&writer->named_tids, tid, FORGOTTEN);
    if (record->type == PK_SIDEBAND_MMAP)
        write_mmap(writer, record);
    else if (record->type == PK_SIDEBAND_COMM)
        write_comm(writer, stamp_of(record), record->flags & PK_SIDEBAND_EXEC);
    else if (record->type == PK_SIDEBAND_FORK)
        write_task(writer, record, PERF_RECORD_FORK);
    else if (record->type == PK_SIDEBAND_EXIT)
        write_task(writer, record, PERF_RECORD_EXIT);
    else if (record->type == PK_SIDEBAND_SWITCH)
        write_switch(writer, record);
}

static void restate_mapping(struct writer *writer, struct pk_sideband record, uint32_t frame)
{
    if (pk_perf_modes_infer(&writer->modes, writer->dictionary, frame, &record))
        write_sideband(writer, &record);
}

/* Writes the thread's name and the mappings that perf needs for a sample, and has not been told. */
static void restate_sideband(struct writer *writer, const struct pk_batch *batch,
                             const struct pk_batch_iter *at)
{
    const struct pk_dictionary *dictionary = writer->dictionary;
    struct pk_sample sample = pk_batch_sample(batch, at->rows[PK_RECORD_SAMPLE]);
    struct pk_sideband record = {.time_ns = sample.time_ns,
                                 .type = PK_SIDEBAND_COMM,
                                 .cpu = sample.cpu,
                                 .thread = sample.thread};
    const struct pk_thread *thread = &dictionary->threads[sample.thread];
    if (thread->pid > 0 && thread->comm && !pk_map_get(&writer->named_tids, (uint32_t)thread->tid))
        write_sideband(writer, &record);
    for (uint32_t stack = sample.stack; stack; stack = dictionary->stacks[stack].caller)
        restate_mapping(writer, record, dictionary->stacks[stack].frame);
    for (size_t i = 0; i < batch->samples.branch_count[at->rows[PK_RECORD_SAMPLE]]; i++) {
        struct pk_jump jump = dictionary->jumps[batch->branches.jump[at->branch + i]];
        restate_mapping(writer, record, jump.from);
        restate_mapping(writer, record, jump.to);
    }
}

static void write_loss(struct writer *writer, const struct pk_loss *loss)
{
    struct stamp stamp = {.time_ns = loss->time_ns, .cpu = loss->cpu};
    if (loss->kind == PK_LOSS_RECORDS || loss->kind == PK_LOSS_TRACE) {
        pk_put_u64(&writer->record, ANY_EVENT_ID);
        pk_put_u64(&writer->record, loss->count);
        end_stamped(writer, stamp, PERF_RECORD_LOST, 0);
    } else if (loss->kind == PK_LOSS_SAMPLES) {
        pk_put_u64(&writer->record, loss->count);
        end_stamped(writer, stamp, PERF_RECORD_LOST_SAMPLES, 0);
    } else if (loss->kind == PK_LOSS_THROTTLE) {
        put_time(writer, loss->time_ns);
        pk_put_u64(&writer->record, ANY_EVENT_ID);
        pk_put_u64(&writer->record, ANY_EVENT_ID); /* the stream's */
        end_stamped(writer, stamp, PERF_RECORD_THROTTLE, 0);
    }
}

/* ---- The stream ---- */

/* Waits for the first records, because a converted run's start is final only then. */
static void put_run(struct writer *writer, const struct pk_step *step,
                    const struct pk_summary *summary)
{
    uint64_t start_ns = step->run->start_ns;
    writer->run_placed = true;
    writer->shift_ns = 0;
    writer->untimed_ns = writer->latest_ns;
    if (start_ns >= writer->latest_ns || step->run->lacks & PK_FIELD_TIME)
        return;
    uint64_t seconds = (writer->latest_ns - start_ns) / NS_PER_SECOND + 1;
    writer->shift_ns = seconds * NS_PER_SECOND;
    pk_note("moved run %" PRIu64 " later by %" PRIu64 " s, to follow the one before it; "
            "export it alone, with --run, to keep its times",
            summary->runs.items[step->run_index].number, seconds);
}

static void write_batch(struct writer *writer, const struct pk_step *step)
{
    const struct pk_batch *batch = step->batch;
    writer->dictionary = step->dictionary;
    for (struct pk_batch_iter at = {0}; at.order < batch->order_count;
         pk_batch_iter_advance(&at, batch)) {
        enum pk_record_type type = pk_batch_iter_type(&at, batch);
        if (type == PK_RECORD_SAMPLE && writer->may_lack_sideband)
            restate_sideband(writer, batch, &at);
        if (type == PK_RECORD_SAMPLE)
            write_sample(writer, step, &at, pk_batch_sample(batch, at.rows[type]));
        else if (type == PK_RECORD_TRACE)
            write_trace(writer, step, &batch->traces[at.rows[type]]);
        else if (type == PK_RECORD_SIDEBAND)
            write_sideband(writer, &batch->sideband[at.rows[type]]);
        else if (type == PK_RECORD_LOSS)
            write_loss(writer, &batch->losses[at.rows[type]]);
    }
    /* Without rounds, perf holds the whole file in memory to sort it. */
    end_record(writer, PK_PERF_ROUND_END, 0);
}

static struct pk_error *begin_run(struct writer *writer, const struct pk_step *step)
{
    writer->event_ids.count = 0;
    writer->run_placed = false;
    /* Read as a folder, pkkeep's files no longer say that they follow others. */
    writer->may_lack_sideband = pk_run_fact(step->run, PK_FACT_FOLLOWS) ||
                                !strcmp(pk_run_fact(step->run, PK_FACT_SOURCE) ?: "", "pkrec");
    pk_map_clear(&writer->named_tids);
    if (!writer->stamp_fields)
        writer->stamp_fields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID |
                               (step->run->lacks & PK_FIELD_TIME ? 0U : PERF_SAMPLE_TIME) |
                               (step->run->lacks & PK_FIELD_CPU ? 0U : PERF_SAMPLE_CPU);
    return pk_export_check_host(step, &writer->host);
}

static void end_segment(struct writer *writer, const struct pk_dictionary *dictionary)
{
    pk_perf_file_add_formats(&writer->file, dictionary);
    pk_map_clear(&writer->stated_names);
}

static struct pk_error *write_records(struct writer *writer, struct pk_scan *scan)
{
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(scan, &step));
        if (step.kind == PK_STEP_BATCH && !writer->run_placed)
            put_run(writer, &step, pk_scan_summary(scan));
        if (step.kind == PK_STEP_RUN_BEGIN)
            PK_TRY(begin_run(writer, &step));
        else if (step.kind == PK_STEP_BATCH)
            write_batch(writer, &step);
        else if (step.kind == PK_STEP_SEGMENT_END)
            end_segment(writer, step.dictionary);
        PK_TRY(pk_error_wrap(pk_output_flush(&writer->data), "in TMPDIR"));
    } while (step.kind != PK_STEP_END);
    return NULL;
}

static void tell_of_gaps(const struct writer *writer)
{
    uint64_t fields = 0;
    pk_vec_each(event, &writer->file.events)
        fields |= event->attr.sample_type;
    if (fields & PERF_SAMPLE_BRANCH_STACK && fields & PERF_SAMPLE_CALLCHAIN)
        pk_note("perf2bolt reads no samples from a file with call chains; for it, add --no-stacks");
    if (writer->drops_stacks)
        pk_note("left out the callers, as perf2bolt needs for branch records; name an event with "
                "--event to keep them");
    if (!writer->has_mappings)
        pk_note("the input has no mappings, so perf cannot name its addresses");
    if (writer->unwritten_traces)
        pk_note("left out %zu trace records that are text or of a tracer, which perf.data does not "
                "hold",
                (size_t)writer->unwritten_traces);
    if (writer->unsampled)
        pk_note("wrote the unsampled time as %zu samples at address 0, so that perf's "
                "totals include it",
                (size_t)writer->unsampled);
    if (writer->oversized)
        pk_note("left out %zu records that are too large for perf.data", (size_t)writer->oversized);
}

struct pk_error *pk_export_perf(struct pk_export *job)
{
    PK_CLEANUP(writer_deinit)
    struct writer writer = {.data = PK_OUTPUT_IN_MEMORY,
                            .record = PK_OUTPUT_IN_MEMORY,
                            .no_stacks = job->options.no_stacks,
                            .may_drop_stacks = !job->options.no_stacks &&
                                               !job->scan_options.selection->events.count};
    PK_TRY(
        pk_export_open(job, PK_WANT_RECORDS | PK_WANT_NAMES | PK_WANT_ADDRESSES | PK_WANT_FORMATS));
    PK_TRY(pk_temporary_file(&writer.data.fd));
    PK_TRY(write_records(&writer, job->scan));
    if (!writer.file.events.count)
        return pk_export_nothing(job, "samples");
    const struct pk_summary *summary = pk_scan_summary(job->scan);
    tell_of_gaps(&writer);
    return pk_perf_file_write(&writer.file, summary, writer.data.fd, writer.data_size, &job->out);
}
