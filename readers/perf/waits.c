/* Off-CPU time: each stretch between a thread's switch out and its switch in becomes a sample. */
#include "readers/perf/state.h"

void pk_perf_wait_begin(struct pk_perf_decoder *decoder, struct pk_perf_task *task,
                        enum pk_perf_wait_state state, const struct pk_perf_stamp *stamp)
{
    /* The idle thread does not wait, and nor does one that has ended. */
    if (!decoder->options.off_cpu || task->tid <= 0 || task->exited)
        return;
    task->wait.state = state;
    task->wait.cpu = stamp->cpu;
    task->wait.since_ns = stamp->time_ns;
}

static uint32_t blocking_stack(struct pk_perf_decoder *decoder, struct pk_perf_task *task)
{
    struct pk_writer *writer = decoder->writer;
    if (!task->wait.chain.links.count)
        return pk_writer_stack(writer, pk_writer_marker(writer, PK_MARKER_NO_STACK), 0);
    return pk_perf_resolver_stack(&decoder->resolver, &task->process->space, &task->trail,
                                  &task->wait.chain, task->wait.since_ns);
}

/* Writes the part of the wait that lies in the window and before `time_ns`. */
static struct pk_error *write_wait(struct pk_perf_decoder *decoder, struct pk_perf_task *task,
                                   uint64_t time_ns)
{
    struct pk_perf_wait *wait = &task->wait;
    uint64_t since_ns = PK_MAX(wait->since_ns, decoder->window_opened_ns);
    bool cpu_unsure = wait->cpu == PK_NO_CPU && decoder->muted_cpus.count;
    if (!decoder->options.off_cpu || wait->state == PK_WAIT_NONE || time_ns == PK_NO_TIME ||
        time_ns <= since_ns || cpu_unsure || !pk_perf_wants(decoder, task->tid, wait->cpu))
        return NULL;
    PK_TRY(pk_perf_begin_record(decoder));
    struct pk_sample sample = {
        .time_ns = time_ns,
        .period = time_ns - since_ns,
        .cpu = wait->cpu,
        .thread = pk_perf_row(decoder, task),
        .event = decoder->off_cpu_event,
        .stack = blocking_stack(decoder, task),
        .flags = wait->chain.truncated ? PK_SAMPLE_TRUNCATED : 0,
    };
    wait->since_ns = time_ns;
    return pk_writer_sample(decoder->writer, &sample);
}

struct pk_error *pk_perf_wait_end(struct pk_perf_decoder *decoder, struct pk_perf_task *task,
                                  const struct pk_perf_stamp *stamp)
{
    if (task->wait.cpu == PK_NO_CPU)
        task->wait.cpu = stamp->cpu;
    PK_TRY(write_wait(decoder, task, stamp->time_ns));
    task->wait.state = PK_WAIT_NONE;
    task->wait.chain.links.count = 0;
    task->wait.chain.truncated = false;
    return NULL;
}

struct pk_error *pk_perf_waits_settle(struct pk_perf_decoder *decoder, uint64_t time_ns)
{
    const struct pk_map *tasks = &decoder->tasks.by_tid;
    for (size_t i = 0; decoder->options.off_cpu && i < tasks->capacity; i++) {
        struct pk_perf_task *task = (struct pk_perf_task *)(uintptr_t)tasks->slots[i].value;
        if (task)
            PK_TRY(write_wait(decoder, task, time_ns));
    }
    return NULL;
}
