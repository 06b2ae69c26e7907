#include "recorder/python/stop_sample.h"

#include <string.h>

#include "format/support/map.h"
#include "readers/process/memory.h"
#include "recorder/stops/registers.h"

enum {
    MOST_WORDS_AFTER_STACK = 3
};

static uint64_t *put_if(uint64_t *at, bool wanted, uint64_t word)
{
    *at = word;
    return at + wanted;
}

/* Its size, its bytes, and how many of them are real. */
static uint64_t *put_stack(uint64_t *at, size_t room, const struct pk_stop_sample *sample,
                           const struct pk_stop *stop)
{
    uint64_t sp = pk_registers_sp(&stop->registers);
    size_t size = PK_MIN(room, (size_t)sample->attr->sample_stack_user);
    if (sample->stack_top > sp)
        size = PK_MIN(size, sample->stack_top - sp);
    struct pk_memory memory = pk_memory_of_process(stop->tid, PK_STOP_SAMPLE_BYTES);
    size = pk_memory_read_some(&memory, sp, at + 1, size) / sizeof *at * sizeof *at;
    *at = size;
    return put_if(at + 1 + size / sizeof *at, size, size);
}

size_t pk_stop_sample_write(const struct pk_stop_sample *sample, const struct pk_stop *stop,
                            uint64_t *buffer)
{
    uint64_t type = sample->attr->sample_type;
    uint64_t *at = buffer + 1;
    *at++ = sample->id;
    *at++ = pk_registers_pc(&stop->registers);
    *at++ = pk_pair((uint32_t)stop->tid, (uint32_t)stop->pid);
    *at++ = stop->time_ns;
    at = put_if(at, type & PERF_SAMPLE_ADDR, 0);
    *at++ = stop->cpu;
    at = put_if(at, type & PERF_SAMPLE_PERIOD, sample->period_ns);
    at = put_if(at, type & PERF_SAMPLE_CALLCHAIN, 0);
    *at++ = PERF_SAMPLE_REGS_ABI_64;
    at += pk_registers_as_perf(&stop->registers, sample->attr->sample_regs_user, at);
    size_t used = (size_t)(at + 1 - buffer + MOST_WORDS_AFTER_STACK) * sizeof *at;
    at = put_stack(at, PK_STOP_SAMPLE_BYTES - used, sample, stop);
    at = put_if(at, type & PERF_SAMPLE_WEIGHT, 0);
    at = put_if(at, type & PERF_SAMPLE_DATA_SRC, 0);
    struct perf_event_header header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                                       (uint16_t)((size_t)(at - buffer) * sizeof *at)};
    memcpy(buffer, &header, sizeof header);
    return header.size;
}
