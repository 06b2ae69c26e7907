/* The threads and mappings that were there before the kernel began to tell of them. */
#pragma once

#include "readers/perf/decode/decoder.h"
#include "recorder/python/interpreters.h"
#include "recorder/target/target.h"

/* Gives the decoder those of the target, from /proc. Call it once tracking is on. */
struct pk_error *pk_describe_existing(const struct pk_target *target,
                                      struct pk_perf_decoder *decoder, struct pk_namer *namer,
                                      struct pk_interpreters *interpreters, uint64_t time_ns);

/* Where the kernel lies, if it tells this user. perf needs that to name an exported recording. */
struct pk_error *pk_describe_kernel_mapping(struct pk_perf_decoder *decoder, uint64_t time_ns);
