/* The thread that decodes the queue, interleaves the trace, and writes the run. */
#pragma once

#include "format/command/thread.h"
#include "readers/perf/decode/decoder.h"
#include "recorder/python/interpreters.h"
#include "recorder/rings/queue.h"
#include "recorder/run/ending.h"
#include "recorder/run/output.h"
#include "recorder/tracing/tracing.h"

/* These are the thread's to use from its start until it is joined. */
struct pk_decode_thread {
    struct pk_queue *queue;
    struct pk_writer *writer;
    struct pk_recording_output *output;
    struct pk_namer *namer;
    struct pk_perf_decoder *decoder;
    struct pk_interpreters *interpreters; /* or NULL */
    pk_u32_vec events;                    /* the decoder's number for each request of the plan */
    uint32_t clock_event;                 /* in the run, for unsampled time */
    struct pk_tracing *tracing;           /* or NULL */
    bool traces;                          /* with ftrace or traced events */
    bool launched;                        /* the trace begins at a command's exec */

    const _Atomic uint64_t *flush_ns; /* the records up to then are wanted without delay */

    struct pk_ending ending; /* to be set before the queue is closed */

    int done_fd; /* readable once the thread has ended the run, or has failed */
    struct pk_worker worker;
    uint64_t pauses;
    bool has_opened; /* the window has */
    uint64_t flushed_ns;
    uint64_t served_flush_ns;
    uint64_t written_ns;             /* the records up to this time have been decoded */
    pk_unsampled_time_vec unsampled; /* that waits for its turn */
};

struct pk_error *pk_decode_thread_start(struct pk_decode_thread *decoding);

/* Waits for the thread, and returns its failure. */
struct pk_error *pk_decode_thread_join(struct pk_decode_thread *decoding);
