#include "recorder/stops/thread_status.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "format/support/memory.h"

enum {
    STATUS_SIZE = 16384, /* the list of groups comes before the signals */
    /*
     * glibc, musl and Go keep this signal for themselves, and glibc lets nobody block it. Their
     * handlers return at once unless the library itself has asked for something.
     */
    LIBC_SIGNAL = 33,
    /* Where a real-time signal cannot be queued, the kernel sends SIGIO, which kills. */
    LEAST_QUEUE_ROOM = 256,
};

static uint64_t signal_bit(int number)
{
    return 1ULL << (number - 1);
}

int pk_thread_status_open(int32_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/status", tid, tid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* Reads the number after the next `key`. `*at` moves past it, or becomes NULL. */
static uint64_t next_number(char **at, const char *key, int base)
{
    *at = *at ? strstr(*at, key) : NULL;
    return *at ? strtoull(*at + strlen(key), at, base) : 0;
}

bool pk_thread_status_read(int fd, struct pk_thread_status *status)
{
    static const char state_key[] = "\nState:\t";
    char text[STATUS_SIZE];
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
    text[PK_MAX(size, 0)] = '\0';
    char *at = strstr(text, state_key);
    if (!at)
        return false;
    status->state = at[strlen(state_key)];
    status->pid = (int32_t)next_number(&at, "\nTgid:", 10);
    status->tracer = (int32_t)next_number(&at, "\nTracerPid:", 10);
    status->thread_count = next_number(&at, "\nThreads:", 10);
    uint64_t queued = next_number(&at, "\nSigQ:", 10), limit = next_number(&at, "/", 10);
    status->queue_room = limit > queued ? limit - queued : 0;
    status->pending = next_number(&at, "\nSigPnd:", 16);
    status->pending |= next_number(&at, "\nShdPnd:", 16);
    status->blocked = next_number(&at, "\nSigBlk:", 16);
    status->ignored = next_number(&at, "\nSigIgn:", 16);
    status->caught = next_number(&at, "\nSigCgt:", 16);
    status->sleeps = next_number(&at, "\nvoluntary_ctxt_switches:", 10);
    return at;
}

static uint64_t ignored_signals(const struct pk_thread_status *status)
{
    uint64_t by_default =
        signal_bit(SIGURG) | signal_bit(SIGWINCH) | signal_bit(SIGCHLD) | signal_bit(SIGCONT);
    return status->ignored | (by_default & ~status->caught);
}

bool pk_thread_ignores(const struct pk_thread_status *status, int number)
{
    return ignored_signals(status) & signal_bit(number);
}

bool pk_thread_ignores_any(const struct pk_thread_status *status)
{
    return ignored_signals(status) & ~signal_bit(SIGCONT);
}

bool pk_program_blocks_signals(const struct pk_thread_status *status)
{
    return status->blocked & signal_bit(SIGURG) && !(status->blocked & signal_bit(LIBC_SIGNAL));
}

int pk_harmless_signal(const struct pk_thread_status *status, uint64_t avoided)
{
    static const int candidates[] = {SIGURG, SIGWINCH, SIGXFSZ, SIGPIPE, SIGCHLD};
    avoided |= status->blocked | status->pending;
    for (size_t i = 0; i < PK_COUNT(candidates); i++)
        if (pk_thread_ignores(status, candidates[i]) && !(avoided & signal_bit(candidates[i])))
            return candidates[i];
    bool usable = status->caught & ~avoided & signal_bit(LIBC_SIGNAL);
    return usable && status->queue_room >= LEAST_QUEUE_ROOM ? LIBC_SIGNAL : 0;
}
