/* Makes of a stopped thread the sample that the kernel would have taken at that instant. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>

#include "recorder/stops/stop.h"

enum {
    PK_STOP_SAMPLE_BYTES = UINT16_MAX & ~7
};

struct pk_stop_sample {
    const struct perf_event_attr *attr; /* of the clock, which copies stacks */
    uint64_t id, period_ns;
    uint64_t stack_top; /* the copy need not pass this; or 0 */
};

/* Writes the record into `buffer`, of PK_STOP_SAMPLE_BYTES, and returns its size. */
size_t pk_stop_sample_write(const struct pk_stop_sample *sample, const struct pk_stop *stop,
                            uint64_t *buffer);
