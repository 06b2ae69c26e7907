#include "recorder/run/transcriber.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "format/command/command.h"
#include "format/stream.h"
#include "recorder/system/threads.h"
#include "recorder/target/blocked_threads.h"

enum {
    /* How long a record waits for earlier ones: less when stack copies pile up. */
    REORDER_NS = 100000000,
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

static struct pk_error *write_trace(const struct pk_transcriber *transcriber, uint64_t until_ns)
{
    if (!transcriber->tracing)
        return NULL;
    struct pk_tracing_peer peer = {.advance = advance_decoder,
                                   .thread = decoder_thread,
                                   .launched = transcriber->launched ? decoder_saw_exec : NULL,
                                   .context = transcriber->decoder};
    return pk_tracing_write(transcriber->tracing, transcriber->writer, &peer, until_ns);
}

static struct pk_error *write_records(struct pk_transcriber *transcriber, uint64_t until_ns)
{
    transcriber->written_ns = PK_MAX(transcriber->written_ns, until_ns);
    PK_TRY(write_trace(transcriber, transcriber->written_ns));
    return pk_perf_decoder_advance(transcriber->decoder, transcriber->written_ns);
}

static struct pk_error *write_unsampled(struct pk_transcriber *transcriber,
                                        const struct pk_unsampled *unsampled)
{
    struct pk_writer *writer = transcriber->writer;
    struct pk_thread thread = {.pid = unsampled->pid,
                               .tid = unsampled->tid,
                               .comm = pk_writer_string(writer, unsampled->comm)};
    struct pk_sample sample = {
        .time_ns = transcriber->written_ns,
        .period = (uint64_t)unsampled->ns,
        .cpu = PK_NO_CPU,
        .thread = pk_writer_thread(writer, &thread),
        .event = transcriber->clock_event,
        .stack = pk_writer_stack(writer, pk_writer_marker(writer, PK_MARKER_UNSAMPLED), 0),
        .flags = PK_SAMPLE_UNSAMPLED,
    };
    return pk_writer_sample(writer, &sample);
}

static struct pk_error *write_unsampled_until(struct pk_transcriber *transcriber, uint64_t until_ns)
{
    pk_unsampled_vec *waiting = &transcriber->unsampled;
    size_t kept = 0;
    pk_vec_each(unsampled, waiting) {
        if (unsampled->time_ns > until_ns) {
            waiting->items[kept++] = *unsampled;
            continue;
        }
        PK_TRY(write_records(transcriber, unsampled->time_ns));
        PK_TRY(write_unsampled(transcriber, unsampled));
    }
    waiting->count = kept;
    return NULL;
}

static struct pk_error *decode_round(struct pk_transcriber *transcriber, uint64_t round_ns)
{
    uint64_t least_ns = transcriber->tracing ? LEAST_TRACED_REORDER_NS : LEAST_REORDER_NS;
    for (uint64_t wait_ns = REORDER_NS; wait_ns >= least_ns; wait_ns /= 2) {
        PK_TRY(write_unsampled_until(transcriber, round_ns - wait_ns));
        PK_TRY(write_records(transcriber, round_ns - wait_ns));
        if (!pk_perf_decoder_is_crowded(transcriber->decoder))
            break;
    }
    return NULL;
}

static struct pk_error *write_round(struct pk_transcriber *transcriber, uint64_t round_ns)
{
    PK_TRY(pk_recording_output_check(transcriber->output));
    PK_TRY(decode_round(transcriber, round_ns));
    pk_read_blocked_threads(transcriber->decoder, transcriber->written_ns);
    pk_namer_settle(transcriber->namer, false);
    uint64_t now_ns = pk_monotonic_ns();
    if (now_ns - transcriber->flushed_ns < FLUSH_NS)
        return NULL;
    transcriber->flushed_ns = now_ns;
    return pk_recording_output_flush(transcriber->output, transcriber->writer);
}

static struct pk_error *push(const struct pk_transcriber *transcriber, const struct pk_load *load,
                             size_t from, size_t to)
{
    return from == to ? NULL
                      : pk_perf_decoder_push(transcriber->decoder, load->records.items + from,
                                             to - from, PK_NO_OFFSET);
}

/* A round at a time, so that the decoder never holds much more than its window. */
static struct pk_error *transcribe_load(struct pk_transcriber *transcriber,
                                        const struct pk_load *load)
{
    pk_vec_each(event, &load->events)
        pk_perf_decoder_id(transcriber->decoder, event->id,
                           transcriber->events.items[event->request]);
    pk_vec_each(change, &load->changes)
        pk_perf_decoder_window(transcriber->decoder, change->time_ns, change->open);
    pk_vec_append(&transcriber->unsampled, load->unsampled.items, load->unsampled.count);
    size_t pushed = 0;
    pk_vec_each(round, &load->rounds) {
        PK_TRY(push(transcriber, load, pushed, round->size));
        pushed = round->size;
        PK_TRY(write_round(transcriber, round->time_ns));
    }
    return push(transcriber, load, pushed, load->records.count);
}

static struct pk_error *end_run(struct pk_transcriber *transcriber)
{
    const struct pk_ending *ending = &transcriber->ending;
    PK_TRY(write_unsampled_until(transcriber, UINT64_MAX));
    PK_TRY(write_trace(transcriber, UINT64_MAX));
    PK_TRY(pk_perf_decoder_finish(transcriber->decoder, ending->time_ns));
    pk_ending_write(ending, transcriber->writer);
    pk_namer_settle(transcriber->namer, true);
    PK_TRY(pk_writer_end_run(transcriber->writer, NULL));
    return pk_recording_output_flush(transcriber->output, transcriber->writer);
}

static struct pk_error *transcribe(struct pk_transcriber *transcriber)
{
    PK_CLEANUP(pk_load_deinit) struct pk_load load = {0};
    while (!load.last) {
        pk_queue_take(transcriber->queue, &load);
        PK_TRY(transcribe_load(transcriber, &load));
    }
    return end_run(transcriber);
}

static void *run_thread(void *context)
{
    struct pk_transcriber *transcriber = context;
    pk_favor_this_thread();
    transcriber->error = transcribe(transcriber);
    eventfd_write(transcriber->done_fd, 1);
    return NULL;
}

struct pk_error *pk_transcriber_start(struct pk_transcriber *transcriber)
{
    transcriber->flushed_ns = pk_monotonic_ns();
    transcriber->done_fd = eventfd(0, EFD_CLOEXEC);
    int errnum = transcriber->done_fd < 0
                     ? errno
                     : pk_command_start_thread(&transcriber->thread, run_thread, transcriber);
    if (!errnum)
        return NULL;
    pk_close_at(&transcriber->done_fd);
    return pk_fail_errno(errnum, "cannot start to decode");
}

struct pk_error *pk_transcriber_join(struct pk_transcriber *transcriber)
{
    pthread_join(transcriber->thread, NULL);
    close(transcriber->done_fd);
    pk_vec_free(&transcriber->unsampled);
    return PK_TAKE(transcriber->error);
}
