/* The decoder's state, and the parts of it that live in other files. */
#pragma once

#include "readers/perf/decode/chain.h"
#include "readers/perf/records/deferred.h"
#include "readers/perf/records/full_rings.h"
#include "readers/perf/records/queue.h"
#include "readers/process/lost_mappings.h"
#include "readers/process/processes.h"

enum pk_perf_wait_state {
    PK_WAIT_NONE,
    PK_WAIT_ASSUMED, /* the thread has not been seen running yet */
    PK_WAIT_SEEN,
};

/* All that the decoder keeps for a task. */
struct pk_perf_wait {
    bool outside; /* it is tracked, but is no part of the target */
    enum pk_perf_wait_state state;
    uint32_t cpu;      /* that it left */
    bool runnable;     /* it waits for nothing but a CPU */
    bool continued;    /* a piece has been written, up to `since_ns` */
    uint64_t since_ns; /* of the part that is not written yet */
    uint64_t began_ns;
    uint64_t held_until_ns;           /* by the recorder's latest stop */
    uint32_t stack, stack_generation; /* the chain's id in the writer, and what that is good for */
    struct pk_callchain chain;

    /* See blocked.h. The time is 0 before a try, and PK_NO_TIME when there is no chain to use. */
    struct pk_callchain read_chain;
    uint64_t read_ns;
};

static inline struct pk_perf_wait *pk_perf_wait_of(struct pk_process_task *task)
{
    return (struct pk_perf_wait *)task->own;
}

struct pk_perf_window_edge {
    uint64_t time_ns;
    bool open;
};

struct pk_perf_tally {
    const char *what;
    uint64_t count;
};

/* A record whose event is known, split from its stamp. */
struct pk_perf_notice {
    struct pk_perf_record record;
    struct pk_perf_stamp stamp;
    const struct pk_perf_event_state *event;
};

/* A sample that awaits its stack. What its head does not say stays zero. */
struct pk_perf_plain_sample {
    struct pk_sample sample;
    struct pk_resolved_ip resolved_ip;
};

struct pk_perf_decoder {
    struct pk_writer *writer;
    struct pk_namer *namer;
    struct pk_perf_options options;
    uint64_t bytes_unflushed; /* of records decoded since the namer was last flushed */
    uint32_t generation;      /* the writer's, as of the last record */

    struct pk_perf_events events;
    struct pk_perf_queue *queue;
    pk_u8_vec untimed; /* records that wait for the time of the next sample, as queued */
    uint64_t earliest_ns, latest_ns;

    struct pk_processes tasks;
    struct pk_perf_chain_reader chains;
    struct pk_perf_deferred deferred;
    struct pk_resolver resolver;
    struct pk_perf_plain_sample plains[PK_PERF_BATCH];
    PK_VEC(struct pk_branch) branches;
    struct pk_map counter_values; /* the last value read of each counter */
    struct pk_strings id_texts;   /* paths and their build IDs */
    struct pk_map build_ids;      /* from one of id_texts to another */
    bool saw_exec;
    struct pk_perf_traced traced;

    PK_VEC(struct pk_perf_window_edge) edges;
    size_t edges_passed;
    bool window_closed;
    uint64_t window_opened_ns;
    struct pk_map muted_cpus, only_threads;
    uint32_t off_cpu_event; /* in the run, or PK_NO_EVENT until it is added */
    uint64_t pieces_due_ns; /* when open waits are next written; PK_NO_TIME before the first */
    PK_VEC(struct pk_process_task *) waiting;

    pk_u64_vec cpu_seen_ns;    /* each CPU's last sample, which bounds a loss */
    uint64_t lost, lost_total; /* by LOST records, and by perf's count at its exit */
    struct pk_lost_mappings lost_mappings;
    struct pk_perf_full_rings full_rings; /* unless live */
    PK_VEC(struct pk_perf_tally) undecoded;
    struct pk_error *damage; /* the first malformed record */
};

static inline bool pk_perf_wants_thread(const struct pk_perf_decoder *decoder, int32_t tid)
{
    return !decoder->only_threads.count || pk_map_get(&decoder->only_threads, (uint32_t)tid);
}

/* Whether what happens now, in this thread and on this CPU, is part of the recording. */
static inline bool pk_perf_wants(const struct pk_perf_decoder *decoder, int32_t tid, uint32_t cpu)
{
    return !decoder->window_closed && !pk_map_get(&decoder->muted_cpus, cpu) &&
           pk_perf_wants_thread(decoder, tid);
}

static inline uint32_t pk_perf_row(struct pk_perf_decoder *decoder, struct pk_process_task *task)
{
    return pk_process_task_row(task, decoder->writer, decoder->generation);
}

static inline const char *pk_perf_bytes_of(const struct pk_perf_decoder *decoder,
                                           const struct pk_perf_queued *queued)
{
    return queued->is_in_input ? decoder->options.input.data + queued->offset
                               : (const char *)(queued + 1);
}

static inline __attribute__((always_inline)) struct pk_perf_record
pk_perf_unpack(const struct pk_perf_decoder *decoder, const struct pk_perf_queued *queued)
{
    struct pk_cursor input =
        pk_cursor_over(pk_perf_bytes_of(decoder, queued), queued->size, queued->offset);
    input.swap = decoder->options.swap;
    return pk_perf_record_take(&input);
}

/* Ends the segment if it is due. Call it before making the ids of a record. */
struct pk_error *pk_perf_begin_record(struct pk_perf_decoder *decoder);

/* Notes that the record being read is shorter than its type demands. */
void pk_perf_malformed(struct pk_perf_decoder *decoder, const struct pk_perf_record *record);

/* samples.c: the records are all samples, and no window edge lies between them. */
struct pk_error *pk_perf_decode_samples(struct pk_perf_decoder *decoder,
                                        const struct pk_perf_queued *const *records, size_t count);

/* Finds the thread that the sample was taken in, and brings it up to date. */
struct pk_error *pk_perf_sampled_task(struct pk_perf_decoder *decoder,
                                      const struct pk_perf_sample *sample,
                                      struct pk_process_task **task);

/* An ending thread keeps its user registers for longer than the memory that they point into. */
static inline bool pk_perf_has_outlived_its_stack(const struct pk_process_task *task,
                                                  const struct pk_perf_sample *sample)
{
    return task->exited && sample->mode == PERF_RECORD_MISC_KERNEL && !sample->stack.size;
}

/* traced.c */
struct pk_error *pk_perf_decode_traced(struct pk_perf_decoder *decoder,
                                       const struct pk_perf_queued *queued,
                                       struct pk_perf_sample *sample);

/* The task is in its exec: writes the entry of that call, if it was held back. */
struct pk_error *pk_perf_write_exec_call(struct pk_perf_decoder *decoder,
                                         struct pk_process_task *task);

/* sideband.c */
struct pk_error *pk_perf_decode_sideband(struct pk_perf_decoder *decoder,
                                         struct pk_perf_notice *notice);

/* Its context is the decoder. Does not begin a record. */
pk_found_mapping_fn pk_perf_add_found_mapping;

/* losses.c */
void pk_perf_pass_full_ring(struct pk_perf_decoder *decoder);
struct pk_error *pk_perf_decode_loss(struct pk_perf_decoder *decoder,
                                     struct pk_perf_notice *notice);
struct pk_error *pk_perf_write_last_losses(struct pk_perf_decoder *decoder);

/* waits.c */
void pk_perf_wait_deinit(void *wait);
void pk_perf_waits_add_event(struct pk_perf_decoder *decoder);
void pk_perf_wait_begin(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                        enum pk_perf_wait_state state, bool runnable,
                        const struct pk_perf_stamp *stamp);
struct pk_error *pk_perf_wait_end(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                                  const struct pk_perf_stamp *stamp);

/* Writes every open wait's time up to `time_ns`. The waits go on. */
struct pk_error *pk_perf_waits_flush(struct pk_perf_decoder *decoder, uint64_t time_ns);

/* Time has reached `pieces_due_ns`: writes and flushes a piece of each long wait. */
struct pk_error *pk_perf_waits_write_due(struct pk_perf_decoder *decoder);

/* The thread ran, so it was not waiting, whatever was assumed. */
static inline void pk_perf_seen_running(struct pk_process_task *task)
{
    if (pk_perf_wait_of(task)->state == PK_WAIT_ASSUMED)
        pk_perf_wait_of(task)->state = PK_WAIT_NONE;
}
