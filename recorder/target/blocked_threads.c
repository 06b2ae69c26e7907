#include "recorder/target/blocked_threads.h"

#include <sys/uio.h>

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

static bool read_thread(void *buffer, int32_t pid, int32_t tid, struct pk_perf_blocked *blocked)
{
    if (!read_registers(pid, tid, blocked))
        return false;
    struct iovec here = {buffer, STACK_BYTES};
    struct iovec there = {(void *)(uintptr_t)blocked->sp, STACK_BYTES};
    ssize_t size = process_vm_readv(tid, &here, 1, &there, 1, 0);
    blocked->stack = (struct pk_bytes){buffer, (size_t)PK_MAX(size, 0)};
    blocked->time_ns = pk_monotonic_ns();
    return true;
}

void pk_read_blocked_threads(struct pk_perf_decoder *decoder, uint64_t decoded_ns)
{
    char buffer[STACK_BYTES];
    pk_perf_decoder_read_blocked(decoder, decoded_ns, read_thread, buffer);
}
