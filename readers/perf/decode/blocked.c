#include "readers/perf/decode/blocked.h"

#include "readers/perf/decode/state.h"

enum {
    LEAST_AGE_NS = 50000000, /* most waits younger than this have ended by the time they are read */
    MOST_AT_ONCE = 1024,     /* so that a pool of idle threads does not hold up the records */
};

static bool wants_stack(const struct pk_perf_decoder *decoder, struct pk_process_task *task,
                        uint64_t decoded_ns)
{
    const struct pk_perf_wait *wait = pk_perf_wait_of(task);
    return wait->state != PK_WAIT_NONE && !wait->runnable && !wait->chain.links.count &&
           !wait->read_ns && wait->began_ns + LEAST_AGE_NS <= decoded_ns &&
           pk_perf_wants_thread(decoder, task->tid);
}

static void read_stack(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                       pk_perf_blocked_reader *read, void *context)
{
    struct pk_perf_wait *wait = pk_perf_wait_of(task);
    struct pk_perf_blocked blocked;
    wait->read_ns = PK_NO_TIME;
    if (!read(context, task->process->pid, task->tid, &blocked))
        return;
    pk_callchain_copy(&wait->read_chain,
                      pk_perf_chain_unwind(&decoder->chains, blocked.sp, blocked.pc, blocked.stack,
                                           task, blocked.captured_ns));
    if (wait->read_chain.links.count)
        wait->read_ns = blocked.time_ns;
}

void pk_perf_decoder_read_blocked(struct pk_perf_decoder *decoder, uint64_t decoded_ns,
                                  pk_perf_blocked_reader *read, void *context)
{
    const struct pk_map *tasks = &decoder->tasks.by_tid;
    size_t left = decoder->options.off_cpu ? MOST_AT_ONCE : 0;
    for (size_t i = 0; left && i < tasks->capacity; i++) {
        struct pk_process_task *task = (struct pk_process_task *)(uintptr_t)tasks->slots[i].value;
        if (task && wants_stack(decoder, task, decoded_ns)) {
            read_stack(decoder, task, read, context);
            left--;
        }
    }
}
