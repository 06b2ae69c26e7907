#include "recorder/stops/hold.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>

#include "format/command/command.h"
#include "readers/process/memory.h"
#include "recorder/events/kernel.h"
#include "recorder/stops/registers.h"
#include "recorder/system/system_files.h"

enum {
    /* A preemption is prompt within twice the least delay and this, which is for cold caches. */
    DELAY_SLACK_NS = 10000,
    LONGEST_DELAY_NS = 200000,
    LEAST_TRIP_NS = 25000, /* to another CPU, there to run and to leave that too */
    MISSES_TO_REFUSE = 200,
    DENIALS_TO_REFUSE = 3,
    THREAD_ALIGNMENT = 64, /* of glibc's struct pthread */
    THREAD_WORDS = 128,    /* its robust list is within these */
};

void pk_thread_hold_deinit(struct pk_thread_hold *hold)
{
    pk_close_at(&hold->clock_fd);
    pk_close_at(&hold->stat_fd);
    hold->clock_fd = hold->stat_fd = -1;
}

static bool open_files(struct pk_thread_hold *hold, int32_t tid)
{
    struct perf_event_attr attr = pk_dummy_attr();
    attr.config = PERF_COUNT_SW_TASK_CLOCK;
    attr.disabled = 0;
    PK_AUTO_FREE char *path = pk_format("/proc/%d/task/%d/stat", tid, tid);
    hold->clock_fd = pk_event_open(&attr, (struct pk_scope){.pid = tid, .cpu = -1}, -1);
    return hold->clock_fd >= 0 && (hold->stat_fd = open(path, O_RDONLY | O_CLOEXEC)) >= 0;
}

static bool read_clock(const struct pk_thread_hold *hold, uint64_t *cpu_ns)
{
    return read(hold->clock_fd, cpu_ns, sizeof *cpu_ns) == sizeof *cpu_ns;
}

void pk_thread_hold_prepare(struct pk_thread_hold *hold, int32_t tid)
{
    /* A clock that stood through a tick is of an earlier thread with this id. */
    uint64_t last_ns = hold->cpu_ns;
    hold->errnum = 0;
    if (read_clock(hold, &hold->cpu_ns) && hold->cpu_ns != last_ns)
        return;
    pk_thread_hold_deinit(hold);
    if (!open_files(hold, tid) || !read_clock(hold, &hold->cpu_ns))
        hold->errnum = errno;
}

static bool was_preempted_at_once(const struct pk_tick *tick, uint64_t *least_delay_ns)
{
    uint64_t delay_ns = tick->preempted_ns - tick->time_ns;
    if (delay_ns > LONGEST_DELAY_NS)
        return false;
    *least_delay_ns = PK_MIN(*least_delay_ns ?: delay_ns, delay_ns);
    return delay_ns <= 2 * *least_delay_ns + DELAY_SLACK_NS;
}

/* Another CPU's lane may have yet to tell that the thread has run there. */
static bool has_stayed(const struct pk_thread_hold *hold, const struct pk_tick *tick)
{
    return pk_monotonic_ns() - tick->preempted_ns < LEAST_TRIP_NS ||
           pk_proc_stat_cpu(hold->stat_fd) == tick->cpu;
}

static bool has_same_stack(const struct pk_tick *tick)
{
    char stack[sizeof tick->stack];
    struct pk_memory memory = pk_memory_of_process(tick->tid, SIZE_MAX);
    return pk_memory_read(&memory, pk_registers_sp(&tick->registers), stack, tick->stack_size) &&
           memcmp(stack, tick->stack, tick->stack_size) == 0;
}

static bool has_real_time_priority(int32_t tid)
{
    int policy = sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

static enum pk_stop_refusal judge_miss(struct pk_thread_hold *hold, int32_t tid, int errnum)
{
    hold->misses++;
    if (!errnum)
        return hold->misses >= MISSES_TO_REFUSE || has_real_time_priority(tid)
                   ? PK_STOP_NO_TURN
                   : PK_STOP_NOT_REFUSED;
    pk_thread_hold_deinit(hold);
    if (hold->misses < DENIALS_TO_REFUSE)
        return PK_STOP_NOT_REFUSED;
    if (errnum == EPERM || errnum == EACCES)
        return PK_STOP_FORBIDDEN;
    return errnum == EMFILE ? PK_STOP_NO_TIMER : PK_STOP_NOT_REFUSED;
}

bool pk_thread_hold_begin(struct pk_thread_hold *hold, const struct pk_tick *tick,
                          uint64_t *least_delay_ns, struct pk_stop *stop,
                          enum pk_stop_refusal *refusal)
{
    errno = hold->errnum;
    if (errno || tick->cpu != stop->cpu || tick->has_resumed ||
        !was_preempted_at_once(tick, least_delay_ns) || !has_stayed(hold, tick) ||
        !has_same_stack(tick)) {
        *refusal = judge_miss(hold, stop->tid, errno);
        return false;
    }
    hold->misses = 0;
    stop->hold = hold;
    stop->time_ns = tick->time_ns;
    stop->registers = tick->registers;
    return true;
}

bool pk_stop_lasts(const struct pk_stop *stop)
{
    uint64_t cpu_ns;
    return !stop->hold || (read_clock(stop->hold, &cpu_ns) && cpu_ns == stop->hold->cpu_ns);
}

/* glibc tells the kernel of a list in the structure there, which begins with two of its address. */
uint64_t pk_find_thread_pointer(int32_t tid)
{
    uint64_t list = 0, words[THREAD_WORDS];
    size_t size;
    syscall(SYS_get_robust_list, tid, &list, &size);
    uint64_t start = list / THREAD_ALIGNMENT * THREAD_ALIGNMENT - sizeof words;
    struct pk_memory memory = pk_memory_of_process(tid, SIZE_MAX);
    if (!list || !pk_memory_read(&memory, start, words, sizeof words))
        return 0;
    for (size_t i = 0; i < THREAD_WORDS; i += THREAD_ALIGNMENT / sizeof *words)
        if (words[i] == start + i * sizeof *words && words[i + 2] == words[i])
            return words[i];
    return 0;
}
