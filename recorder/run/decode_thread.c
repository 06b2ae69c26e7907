#include "recorder/run/decode_thread.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "format/command/command.h"
#include "format/command/facts.h"
#include "format/stream.h"
#include "recorder/proc/blocked_threads.h"
#include "recorder/run/facts.h"
#include "recorder/system/threads.h"

enum {
    /* How long a record waits for earlier ones: less when stack copies pile up. */
    REORDER_NS = 100000000,
    HURRIED_REORDER_NS = 4000000,
    LEAST_REORDER_NS = 1000000,
    LEAST_TRACED_REORDER_NS = 25000000, /* the trace buffers are drained on their own schedule */
    /* Loads come up to two rounds apart, so this makes at least one flush a second. */
    FLUSH_NS = 1000000000 - 2 * PK_ROUND_INTERVAL_MS * 1000000,
};

static struct pk_error *advance_decoder(void *decoder, uint64_t until_ns)
{
    return pk_perf_decoder_advance(decoder, until_ns);
}

static uint32_t decoder_thread(void *decoder, int32_t tid)
{
    return pk_perf_decoder_thread(decoder, tid);
}

static bool decoder_saw_exec(void *decoder)
{
    return pk_perf_decoder_saw_exec(decoder);
}

static struct pk_error *write_trace(const struct pk_decode_thread *decoding, uint64_t until_ns)
{
    if (!decoding->tracing)
        return NULL;
    struct pk_tracing_peer peer = {.advance = advance_decoder,
                                   .thread = decoder_thread,
                                   .launched = decoding->launched ? decoder_saw_exec : NULL,
                                   .context = decoding->decoder};
    return pk_tracing_write(decoding->tracing, decoding->writer, &peer, until_ns);
}

static struct pk_error *write_records(struct pk_decode_thread *decoding, uint64_t until_ns)
{
    decoding->written_ns = PK_MAX(decoding->written_ns, until_ns);
    PK_TRY(write_trace(decoding, decoding->written_ns));
    return pk_perf_decoder_advance(decoding->decoder, decoding->written_ns);
}

static struct pk_error *write_unsampled(struct pk_decode_thread *decoding,
                                        const struct pk_unsampled_time *unsampled)
{
    struct pk_writer *writer = decoding->writer;
    struct pk_thread thread = {.pid = unsampled->pid,
                               .tid = unsampled->tid,
                               .comm = pk_writer_string(writer, unsampled->comm)};
    struct pk_sample sample = {
        .time_ns = decoding->written_ns,
        .period = (uint64_t)unsampled->ns,
        .cpu = PK_NO_CPU,
        .thread = pk_writer_thread(writer, &thread),
        .event = decoding->clock_event,
        .stack = pk_writer_stack(writer, pk_writer_marker(writer, PK_MARKER_UNSAMPLED), 0),
        .flags = PK_SAMPLE_UNSAMPLED,
    };
    return pk_writer_sample(writer, &sample);
}

static struct pk_error *write_unsampled_until(struct pk_decode_thread *decoding, uint64_t until_ns)
{
    pk_unsampled_time_vec *waiting = &decoding->unsampled;
    size_t kept = 0;
    pk_vec_each(unsampled, waiting) {
        if (unsampled->time_ns > until_ns) {
            waiting->items[kept++] = *unsampled;
            continue;
        }
        PK_TRY(write_records(decoding, unsampled->time_ns));
        PK_TRY(write_unsampled(decoding, unsampled));
    }
    waiting->count = kept;
    return NULL;
}

static struct pk_error *decode_round(struct pk_decode_thread *decoding,
                                     const struct pk_round *round)
{
    uint64_t round_ns = round->time_ns;
    uint64_t least_ns = decoding->tracing ? LEAST_TRACED_REORDER_NS : LEAST_REORDER_NS;
    uint64_t urgent_ns = pk_perf_decoder_urgent_ns(decoding->decoder);
    if (urgent_ns)
        pk_queue_hurry(decoding->queue, urgent_ns);
    uint64_t most_ns = pk_queue_is_hurried(decoding->queue, round_ns)
                           ? PK_MAX(least_ns, HURRIED_REORDER_NS)
                           : REORDER_NS;
    /* Samples wait in their rings for the rules of these, which are old enough by now. */
    if (round->waited_ns >= HURRIED_REORDER_NS)
        most_ns = least_ns;
    for (uint64_t wait_ns = most_ns; wait_ns >= least_ns; wait_ns /= 2) {
        PK_TRY(write_unsampled_until(decoding, round_ns - wait_ns));
        PK_TRY(write_records(decoding, round_ns - wait_ns));
        if (!pk_perf_decoder_is_crowded(decoding->decoder))
            break;
    }
    return NULL;
}

static struct pk_error *write_round(struct pk_decode_thread *decoding, const struct pk_round *round)
{
    PK_TRY(pk_recording_output_check(decoding->output));
    pk_follow_wall_clock(decoding->writer);
    PK_TRY(decode_round(decoding, round));
    pk_read_blocked_threads(decoding->decoder, decoding->written_ns, decoding->interpreters);
    pk_interpreters_expire(decoding->interpreters, decoding->written_ns);
    pk_namer_flush(decoding->namer, false);
    uint64_t now_ns = pk_monotonic_ns(), asked_ns = *decoding->flush_ns;
    if (asked_ns != decoding->served_flush_ns && decoding->written_ns >= asked_ns) {
        decoding->served_flush_ns = asked_ns;
        /* The next stage may hold records back until they have their details. */
        pk_namer_flush(decoding->namer, true);
    } else if (now_ns - decoding->flushed_ns < FLUSH_NS) {
        return NULL;
    }
    decoding->flushed_ns = now_ns;
    return pk_recording_output_flush(decoding->output, decoding->writer);
}

static struct pk_error *push(const struct pk_decode_thread *decoding, const struct pk_load *load,
                             size_t from, size_t to)
{
    return from == to ? NULL
                      : pk_perf_decoder_push(decoding->decoder, load->records.items + from,
                                             to - from, PK_NO_OFFSET);
}

/* A pause is stated before the records that follow it, so that no call is paired across it. */
static void change_window(struct pk_decode_thread *decoding, uint64_t time_ns, bool open)
{
    pk_perf_decoder_window(decoding->decoder, time_ns, open);
    enum {
        MOST_TIMED_PAUSES = 1000 /* as each repeats the run's description */
    };
    if (open && decoding->has_opened && decoding->traces)
        pk_writer_number_fact(decoding->writer, PK_FACT_PAUSED,
                              ++decoding->pauses <= MOST_TIMED_PAUSES ? time_ns : 1);
    decoding->has_opened |= open;
}

/* A round at a time, so that the decoder never holds much more than its window. */
static struct pk_error *decode_load(struct pk_decode_thread *decoding, const struct pk_load *load)
{
    pk_vec_each(event, &load->events)
        pk_perf_decoder_id(decoding->decoder, event->id, decoding->events.items[event->request]);
    pk_vec_each(change, &load->changes)
        change_window(decoding, change->time_ns, change->open);
    pk_vec_append(&decoding->unsampled, load->unsampled.items, load->unsampled.count);
    size_t pushed = 0;
    pk_vec_each(round, &load->rounds) {
        PK_TRY(push(decoding, load, pushed, round->size));
        pushed = round->size;
        PK_TRY(write_round(decoding, round));
    }
    return push(decoding, load, pushed, load->records.count);
}

static struct pk_error *end_run(struct pk_decode_thread *decoding)
{
    const struct pk_ending *ending = &decoding->ending;
    PK_TRY(write_unsampled_until(decoding, UINT64_MAX));
    PK_TRY(write_trace(decoding, UINT64_MAX));
    PK_TRY(pk_perf_decoder_finish(decoding->decoder, ending->time_ns));
    pk_interpreters_explain(decoding->interpreters, decoding->writer);
    pk_ending_write(ending, decoding->writer);
    pk_namer_flush(decoding->namer, true);
    PK_TRY(pk_writer_end_run(decoding->writer, NULL));
    return pk_recording_output_flush(decoding->output, decoding->writer);
}

static struct pk_error *decode(struct pk_decode_thread *decoding)
{
    PK_CLEANUP(pk_load_deinit) struct pk_load load = {0};
    while (!load.last) {
        pk_queue_take(decoding->queue, &load);
        PK_TRY(decode_load(decoding, &load));
    }
    return end_run(decoding);
}

static struct pk_error *run_thread(void *context)
{
    struct pk_decode_thread *decoding = context;
    pk_favor_this_thread();
    struct pk_error *error = decode(decoding);
    eventfd_write(decoding->done_fd, 1);
    return error;
}

struct pk_error *pk_decode_thread_start(struct pk_decode_thread *decoding)
{
    decoding->flushed_ns = pk_monotonic_ns();
    decoding->done_fd = eventfd(0, EFD_CLOEXEC);
    int errnum =
        decoding->done_fd < 0 ? errno : pk_worker_start(&decoding->worker, run_thread, decoding);
    if (!errnum)
        return NULL;
    pk_close_at(&decoding->done_fd);
    return pk_fail_errno(errnum, "cannot start to decode");
}

struct pk_error *pk_decode_thread_join(struct pk_decode_thread *decoding)
{
    struct pk_error *error = pk_worker_wait(&decoding->worker);
    pk_worker_stop(&decoding->worker);
    close(decoding->done_fd);
    pk_vec_free(&decoding->unsampled);
    return error;
}
