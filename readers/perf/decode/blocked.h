/*
 * Stacks for the waits that the kernel gives none for: all those of an ordinary user, and those
 * that began before an attach. A blocked thread's stack holds still, so it can be read from
 * outside.
 */
#pragma once

#include "readers/perf/decode/decoder.h"

struct pk_perf_blocked {
    uint64_t sp, pc;
    struct pk_bytes stack; /* from `sp` up */
    uint64_t captured_ns;  /* the time that its runtime's frames were given */
    uint64_t time_ns;      /* when all of it had been read */
};

/* Reads a live thread. False if it is running, has gone, or may not be read. */
typedef bool pk_perf_blocked_reader(void *context, int32_t pid, int32_t tid,
                                    struct pk_perf_blocked *blocked);

/*
 * Reads, once each, the threads that have been in such a wait for a while at `decoded_ns`, the time
 * that the decoder has reached. A stack is used only if the records show that its wait went on.
 */
void pk_perf_decoder_read_blocked(struct pk_perf_decoder *decoder, uint64_t decoded_ns,
                                  pk_perf_blocked_reader *read, void *context);
