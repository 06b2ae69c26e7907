/* A sample's call stack as addresses, from its call chain, stack copy or branch call stack. */
#pragma once

#include "readers/perf/decode/events.h"
#include "readers/process/callchain.h"
#include "readers/runtimes/runtimes.h"

/* Zeroed but for the first three, it is ready. */
struct pk_perf_chain_reader {
    struct pk_runtimes *runtimes; /* its own */
    const struct pk_perf_options *options;
    struct pk_namer *namer;
    struct pk_callchain chain;
    pk_unwound_vec unwound;
};

void pk_perf_chain_reader_deinit(struct pk_perf_chain_reader *reader);

static inline struct pk_callchain_link pk_perf_leaf(const struct pk_perf_sample *sample)
{
    enum pk_address_side side = sample->mode == PERF_RECORD_MISC_USER     ? PK_SIDE_USER
                                : sample->mode == PERF_RECORD_MISC_KERNEL ? PK_SIDE_KERNEL
                                                                          : PK_SIDE_OTHER;
    return (struct pk_callchain_link){sample->ip, side, PK_ROLE_LEAF};
}

/* Of a thread of which no other register is known. It may be empty, and lasts until the next call.
 */
const struct pk_callchain *pk_perf_chain_unwind(struct pk_perf_chain_reader *reader, uint64_t sp,
                                                uint64_t pc, struct pk_bytes stack,
                                                struct pk_process_task *task, uint64_t time_ns);

/* The chain has at least the sampled address, and lasts until the next call. */
const struct pk_callchain *pk_perf_chain_read(struct pk_perf_chain_reader *reader,
                                              const struct pk_perf_event_state *event,
                                              const struct pk_perf_sample *sample,
                                              struct pk_process_task *task);
