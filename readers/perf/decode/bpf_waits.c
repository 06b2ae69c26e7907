#include "readers/perf/decode/bpf_waits.h"

#include "readers/foreign/units.h"

bool pk_perf_is_bpf_wait(const struct pk_perf_event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           event->attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
           !strcmp(event->name, PK_PERF_OFF_CPU_EVENT);
}

static bool is_thread_of(const struct pk_processes *tasks, int32_t pid, int32_t tid)
{
    const struct pk_process_task *task = pk_processes_find(tasks, tid);
    return task && task->process->pid == pid;
}

/* The payload has the ids, the wait's length, the user call chain, and a cgroup. */
static bool take_payload(const struct pk_processes *tasks, struct pk_perf_sample *sample)
{
    struct pk_cursor payload = pk_cursor_over(sample->raw.data, sample->raw.size, 0);
    payload.swap = sample->swap;
    int32_t first = (int32_t)pk_cursor_u32(&payload);
    int32_t second = (int32_t)pk_cursor_u32(&payload);
    sample->period = pk_cursor_u64(&payload);
    uint64_t depth = pk_cursor_u64(&payload);
    sample->chain = (struct pk_perf_words){pk_cursor_array(&payload, depth, sizeof depth), depth};
    if (payload.failed)
        return false;
    /* perf's sums have the pid first, and its single waits the tid, though not in all versions. */
    bool pid_first = is_thread_of(tasks, first, second) ||
                     (!is_thread_of(tasks, second, first) && first < second);
    sample->stamp.pid = pid_first ? first : second;
    sample->stamp.tid = pid_first ? second : first;
    sample->ip = depth > 1 ? pk_perf_word(sample->chain, 1, sample->swap) : 0;
    sample->raw.size = 0;
    return true;
}

bool pk_perf_bpf_wait_parse(const struct pk_processes *tasks, struct pk_perf_sample *sample)
{
    /* A single wait's own fields are those of the scheduler, in the thread that made way. */
    sample->mode = PERF_RECORD_MISC_USER;
    if (sample->stamp.time_ns >= PK_PERF_DUMMY_TIME_NS) {
        sample->stamp.time_ns = PK_NO_TIME;
        sample->stamp.cpu = PK_NO_CPU;
    }
    return !sample->raw.size || take_payload(tasks, sample);
}
