/*
 * The one decoder of kernel perf records, for live rings and perf.data alike. It orders them,
 * follows threads and mappings, unwinds, names, and writes .pkd records.
 */
#pragma once

#include <linux/perf_event.h>

#include "format/support/cursor.h"
#include "readers/ftrace/print/catalog.h"
#include "readers/runtimes/runtime.h"

struct pk_perf_options {
    uint16_t machine;     /* ELF e_machine of the recorded host */
    bool flushes_details; /* waits for the namer's details now and then, so that readers need hold
                             little */
    bool live; /* nothing that waits for its turn goes to a disk, with stack copies or without */
    bool swap; /* the records are big-endian */
    bool only_leaves;      /* as in pk_naming_options */
    struct pk_bytes input; /* all of it, if it is in memory. Records in there are not copied */

    /*
     * Adds the event "off-cpu": a sample for each wait between switch records, at its end, with
     * the stack of the `blocking` event's sample before it, or else [no stack]. A long wait is
     * written, and flushed, in pieces as it goes on.
     */
    bool off_cpu;
    bool no_inherit; /* new threads have no switch records, and so no waits */

    /* For `traced` events. */
    bool launched;   /* the target begins with an exec */
    bool outsiders;  /* the target is only the threads that the decoder is told of */
    bool neighbours; /* all switches on the target's CPUs are wanted, and only its own wake-ups */

    uint32_t branch_depth;            /* entries that the hardware holds, or 0 when unknown */
    struct pk_trace_catalog *catalog; /* the caller's formats for tracepoint samples, or NULL */
    struct pk_runtime_options runtimes;
};

/* Replaces the payload of a traced event, in order of time; or returns false to drop the sample. */
struct pk_payload_rewriter {
    bool (*rewrite)(void *context, int32_t pid, struct pk_bytes *payload); /* or NULL */
    void *context;
};

struct pk_perf_event {
    const char *name;
    struct perf_event_attr attr;
    bool tracking;
    bool blocking; /* its samples give off-cpu its stacks, and unless traced do nothing else */

    /* See traced.h. */
    bool traced;
    bool unwritten;  /* it is only there for the decoder */
    bool has_stacks; /* which a later event takes for it */
    bool stack_only; /* this is such an event, for the one at the index `stacks_for` */
    uint32_t stacks_for;
    struct pk_payload_rewriter rewriter;
};

/*
 * The kernel tells of a loss only with the ring's next record. Until then, two LOST records with
 * these values in `misc` can bound the time in which a ring was full. They count as no loss.
 */
enum {
    PK_PERF_MISC_RING_FILLED = 1 << 8,
    PK_PERF_MISC_RING_EMPTIED = 1 << 9,
};

/*
 * In a SWITCH record, this says that the recorder held the thread, until the time that is the
 * record's body. A switch out in that time is a preemption.
 */
enum {
    PK_PERF_MISC_STOP = 1 << 8
};

struct pk_perf_decoder;

/* The writer must have an open run. It and the namer stay the caller's. */
struct pk_perf_decoder *pk_perf_decoder_create(struct pk_writer *writer, struct pk_namer *namer,
                                               const struct pk_perf_options *options);
void pk_perf_decoder_destroy(struct pk_perf_decoder *decoder);
PK_DEFINE_CLEANUP(struct pk_perf_decoder, pk_perf_decoder_destroy)

/* Adds the event to the run too, if it is to be written. Returns the decoder's index for it. */
uint32_t pk_perf_decoder_event(struct pk_perf_decoder *decoder, const struct pk_perf_event *event);

/* Says which event the records with this kernel id belong to. */
void pk_perf_decoder_id(struct pk_perf_decoder *decoder, uint64_t id, uint32_t event);

/* The build ID of the files at `path` whose mapping records have none. Copies both. */
void pk_perf_decoder_build_id(struct pk_perf_decoder *decoder, const char *path,
                              struct pk_bytes build_id);

/* Counts something that was passed over, for a PK_LOSS_UNDECODED record. `what` must last. */
void pk_perf_decoder_undecoded(struct pk_perf_decoder *decoder, const char *what, uint64_t count);

/*
 * Queues whole records, back to back, in any order; copies them. `offset` is where they lie in
 * the input, for errors.
 */
struct pk_error *pk_perf_decoder_push(struct pk_perf_decoder *decoder, const void *records,
                                      size_t size, uint64_t offset);

/* The same for the whole kernel records that `input` begins with, which it passes. */
struct pk_error *pk_perf_decoder_push_leading(struct pk_perf_decoder *decoder,
                                              struct pk_cursor *input);

/* Whether so much is queued that the caller should advance sooner than it would. */
bool pk_perf_decoder_is_crowded(const struct pk_perf_decoder *decoder);

/* As pk_runtimes_urgent_ns(). */
uint64_t pk_perf_decoder_urgent_ns(const struct pk_perf_decoder *decoder);

/* The earliest and latest times pushed so far. With none, PK_NO_TIME and 0. */
uint64_t pk_perf_decoder_earliest(const struct pk_perf_decoder *decoder);
uint64_t pk_perf_decoder_latest(const struct pk_perf_decoder *decoder);

/* Says that perf has copied every ring once more. */
void pk_perf_decoder_end_round(struct pk_perf_decoder *decoder);

/* `until_ns`, or less while a sample before it awaits its deferred call chain. */
uint64_t pk_perf_decoder_ready(struct pk_perf_decoder *decoder, uint64_t until_ns);

/*
 * Decodes the queued records up to and including `until_ns`, in time order, and ends segments as
 * they fall due. A record pushed after its time has passed is kept, and flagged late.
 */
struct pk_error *pk_perf_decoder_advance(struct pk_perf_decoder *decoder, uint64_t until_ns);

/*
 * Decodes all that is queued, closes the waits still open at `end_ns`, and writes the counts of
 * what was not decoded. Gives a PK_DAMAGED error if a malformed record had to be passed over.
 */
struct pk_error *pk_perf_decoder_finish(struct pk_perf_decoder *decoder, uint64_t end_ns);

/*
 * Samples and off-CPU time count only while the window is open, as it is from the start. Calls
 * come in time order, before the decoder advances past them.
 */
void pk_perf_decoder_window(struct pk_perf_decoder *decoder, uint64_t time_ns, bool open);

/* Discards samples taken on this CPU, or, once one thread is listed, in any thread not listed. */
void pk_perf_decoder_mute_cpu(struct pk_perf_decoder *decoder, uint32_t cpu);
void pk_perf_decoder_only_thread(struct pk_perf_decoder *decoder, int32_t tid);

/*
 * A thread, or a mapping, that existed before the recording. Each writes its sideband record. The
 * thread, unless it is `running`, counts as waiting until it is seen running.
 */
struct pk_error *pk_perf_decoder_existing_thread(struct pk_perf_decoder *decoder, int32_t pid,
                                                 int32_t tid, const char *comm, bool running,
                                                 uint64_t time_ns);
struct pk_error *pk_perf_decoder_existing_mapping(struct pk_perf_decoder *decoder,
                                                  const struct pk_mapped_file *file,
                                                  uint64_t time_ns);

/* The writer's thread id for `tid` as the decoder knows it now, for trace records. */
uint32_t pk_perf_decoder_thread(struct pk_perf_decoder *decoder, int32_t tid);

/* Whether an exec has been decoded. */
bool pk_perf_decoder_saw_exec(const struct pk_perf_decoder *decoder);

/* Reads an MMAP or MMAP2 record of this machine, for pk_namer_pin(). False for any other. */
bool pk_perf_mapped_file(const struct perf_event_header *record, struct pk_mapped_file *file);
