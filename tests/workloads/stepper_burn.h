/* Spending a known time in the calling function. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t read_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A macro, so that the samples fall in the caller under its own name. */
#define BURN(clock, milliseconds)                                                 \
    for (int64_t end_ns = read_clock_ns(clock) + (int64_t)(milliseconds)*1000000; \
         read_clock_ns(clock) < end_ns;)                                          \
        for (int turn = 0; turn < 400000; turn++)                                 \
    __asm__ volatile("")
