/* Reads blocked threads through /proc, which neither stops nor wakes them. */
#pragma once

#include "readers/perf/decode/decoder.h"
#include "recorder/python/interpreters.h"

/* Gives the decoder stacks for its long waits that have none. It has reached `decoded_ns`. */
void pk_read_blocked_threads(struct pk_perf_decoder *decoder, uint64_t decoded_ns,
                             struct pk_interpreters *interpreters);
