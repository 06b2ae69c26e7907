#include "recorder/proc/blocked_threads.h"

#include "format/command/command.h"
#include "readers/perf/decode/blocked.h"
#include "recorder/system/system_files.h"

enum {
    STACK_BYTES = 32 << 10
};

/* The file has "running", or the call's number and arguments and then these two. */
static bool read_registers(int32_t pid, int32_t tid, struct pk_perf_blocked *blocked)
{
    PK_AUTO_FREE char *line = pk_system_text("/proc/%d/task/%d/syscall", pid, tid);
    uint64_t *const registers[] = {&blocked->pc, &blocked->sp};
    for (size_t i = 0; i < PK_COUNT(registers); i++) {
        char *blank = line ? strrchr(line, ' ') : NULL;
        if (!blank)
            return false;
        *registers[i] = strtoull(blank + 1, NULL, 16);
        *blank = '\0';
    }
    return blocked->pc != 0; /* a kernel thread has none */
}

struct reading {
    struct pk_interpreters *interpreters;
    char stack[STACK_BYTES];
};

static bool read_thread(void *context, int32_t pid, int32_t tid, struct pk_perf_blocked *blocked)
{
    struct reading *reading = context;
    if (!read_registers(pid, tid, blocked))
        return false;
    struct pk_memory memory = pk_memory_of_process(tid, STACK_BYTES);
    blocked->stack = (struct pk_bytes){
        reading->stack, pk_memory_read_some(&memory, blocked->sp, reading->stack, STACK_BYTES)};
    blocked->captured_ns = pk_monotonic_ns();
    pk_interpreters_read_blocked(
        reading->interpreters, pid,
        (struct pk_python_thread){tid, blocked->captured_ns, blocked->sp, blocked->pc});
    blocked->time_ns = pk_monotonic_ns();
    return true;
}

void pk_read_blocked_threads(struct pk_perf_decoder *decoder, uint64_t decoded_ns,
                             struct pk_interpreters *interpreters)
{
    struct reading reading;
    reading.interpreters = interpreters;
    pk_perf_decoder_read_blocked(decoder, decoded_ns, read_thread, &reading);
}
