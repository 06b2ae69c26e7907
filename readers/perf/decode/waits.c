/*
 * Off-CPU time: each stretch between a thread's switch out and its switch in becomes a sample, or
 * several if it is long.
 */
#include "format/stream.h"
#include "readers/perf/decode/state.h"

enum {
    LONGEST_PIECE_NS = 1000000000,
    /* With the time that records take to get here, these keep the output within a second of now. */
    PIECE_INTERVAL_NS = 500000000,
    SHORTEST_CUT_NS = 300000000, /* a wait is left whole until it is this old */
};

void pk_perf_wait_deinit(void *wait)
{
    pk_vec_free(&((struct pk_perf_wait *)wait)->chain.links);
    pk_vec_free(&((struct pk_perf_wait *)wait)->read_chain.links);
}

/* It follows the sampled events, the first of which reports lead with, and precedes the traced. */
void pk_perf_waits_add_event(struct pk_perf_decoder *decoder)
{
    if (!decoder->options.off_cpu || decoder->off_cpu_event != PK_NO_EVENT)
        return;
    struct pk_event off_cpu = {.name = PK_EVENT_OFF_CPU, .unit = "ns", .flags = PK_EVENT_STACKS};
    decoder->off_cpu_event = pk_writer_event(decoder->writer, &off_cpu);
    pk_writer_number_fact(decoder->writer, PK_FACT_WAIT_PIECE, LONGEST_PIECE_NS);
}

void pk_perf_wait_begin(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                        enum pk_perf_wait_state state, bool runnable,
                        const struct pk_perf_stamp *stamp)
{
    /* The idle thread does not wait, and nor does one that has ended. */
    if (!decoder->options.off_cpu || task->tid <= 0 || task->exited)
        return;
    struct pk_perf_wait *wait = pk_perf_wait_of(task);
    *wait = (struct pk_perf_wait){.outside = wait->outside,
                                  .held_until_ns = wait->held_until_ns,
                                  .state = state,
                                  .cpu = stamp->cpu,
                                  .runnable = runnable,
                                  .since_ns = stamp->time_ns,
                                  .began_ns = stamp->time_ns,
                                  .chain = wait->chain,
                                  .read_chain = wait->read_chain};
    if (decoder->pieces_due_ns == PK_NO_TIME && stamp->time_ns != PK_NO_TIME)
        decoder->pieces_due_ns = stamp->time_ns + PIECE_INTERVAL_NS;
}

static uint32_t resolve_stack(struct pk_perf_decoder *decoder, struct pk_process_task *task)
{
    struct pk_writer *writer = decoder->writer;
    if (!pk_perf_wait_of(task)->chain.links.count)
        return pk_writer_stack(writer, pk_writer_marker(writer, PK_MARKER_NO_STACK), 0);
    return pk_resolver_stack(&decoder->resolver, &task->process->space, &task->last_stack,
                             &pk_perf_wait_of(task)->chain, pk_perf_wait_of(task)->began_ns);
}

static struct pk_error *write_piece(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                                    uint64_t time_ns)
{
    struct pk_perf_wait *wait = pk_perf_wait_of(task);
    PK_TRY(pk_perf_begin_record(decoder));
    if (wait->read_ns && wait->read_ns <= time_ns) {
        pk_callchain_copy(&wait->chain, &wait->read_chain);
        wait->read_ns = PK_NO_TIME;
        wait->stack_generation = 0;
        wait->continued = false; /* the pieces of a wait have one stack */
    }
    if (wait->stack_generation != decoder->generation) {
        wait->stack = resolve_stack(decoder, task);
        wait->stack_generation = decoder->generation;
    }
    struct pk_sample sample = {
        .time_ns = time_ns,
        .period = time_ns - wait->since_ns,
        .cpu = wait->cpu,
        .thread = pk_perf_row(decoder, task),
        .event = decoder->off_cpu_event,
        .stack = wait->stack,
        .flags = wait->chain.truncated | (wait->runnable ? PK_SAMPLE_RUNNABLE : 0U) |
                 (wait->continued ? PK_SAMPLE_CONTINUED : 0U),
    };
    wait->since_ns = time_ns;
    wait->continued = true;
    return pk_writer_sample(decoder->writer, &sample);
}

static bool is_recorded(const struct pk_perf_decoder *decoder, struct pk_process_task *task)
{
    bool cpu_unsure = pk_perf_wait_of(task)->cpu == PK_NO_CPU && decoder->muted_cpus.count;
    return decoder->options.off_cpu && pk_perf_wait_of(task)->state != PK_WAIT_NONE &&
           !cpu_unsure && pk_perf_wants(decoder, task->tid, pk_perf_wait_of(task)->cpu);
}

/* Writes the part of the wait that lies in the window and before `time_ns`. */
static struct pk_error *write_wait(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                                   uint64_t time_ns)
{
    struct pk_perf_wait *wait = pk_perf_wait_of(task);
    if (wait->since_ns < decoder->window_opened_ns) {
        wait->since_ns = decoder->window_opened_ns;
        wait->continued = false;
    }
    while (time_ns != PK_NO_TIME && wait->since_ns < time_ns)
        PK_TRY(write_piece(decoder, task, PK_MIN(time_ns, wait->since_ns + LONGEST_PIECE_NS)));
    return NULL;
}

struct pk_error *pk_perf_wait_end(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                                  const struct pk_perf_stamp *stamp)
{
    struct pk_perf_wait *wait = pk_perf_wait_of(task);
    /* A wait has one CPU, or a selection by CPU would keep a piece without its start. */
    if (wait->cpu == PK_NO_CPU && !wait->continued)
        wait->cpu = stamp->cpu;
    if (is_recorded(decoder, task))
        PK_TRY(write_wait(decoder, task, stamp->time_ns));
    wait->state = PK_WAIT_NONE;
    wait->chain.links.count = 0;
    wait->chain.truncated = 0;
    return NULL;
}

static int by_tid(const void *left, const void *right)
{
    return PK_COMPARE((*(struct pk_process_task *const *)left)->tid,
                      (*(struct pk_process_task *const *)right)->tid);
}

/* Writes, up to `time_ns`, the waits that were open at `open_ns`. */
static struct pk_error *write_open(struct pk_perf_decoder *decoder, uint64_t open_ns,
                                   uint64_t time_ns)
{
    const struct pk_map *tasks = &decoder->tasks.by_tid;
    decoder->waiting.count = 0;
    for (size_t i = 0; decoder->options.off_cpu && i < tasks->capacity; i++) {
        struct pk_process_task *task = (struct pk_process_task *)(uintptr_t)tasks->slots[i].value;
        if (task && is_recorded(decoder, task) && pk_perf_wait_of(task)->since_ns <= open_ns)
            pk_vec_push(&decoder->waiting, task);
    }
    /* In this order the rows of a pool of idle threads compress to almost nothing. */
    pk_vec_sort(&decoder->waiting, by_tid);
    pk_vec_each(task, &decoder->waiting)
        PK_TRY(write_wait(decoder, *task, time_ns));
    return NULL;
}

struct pk_error *pk_perf_waits_flush(struct pk_perf_decoder *decoder, uint64_t time_ns)
{
    return write_open(decoder, time_ns, time_ns);
}

struct pk_error *pk_perf_waits_write_due(struct pk_perf_decoder *decoder)
{
    uint64_t due_ns = decoder->pieces_due_ns;
    decoder->pieces_due_ns += PIECE_INTERVAL_NS;
    PK_TRY(write_open(decoder, due_ns - SHORTEST_CUT_NS, due_ns));
    return decoder->waiting.count ? pk_writer_flush(decoder->writer) : NULL;
}
