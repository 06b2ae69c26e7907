/* Where a sampled memory access was served, in perf script's words. */
#pragma once

#include "format/command/output.h"

/* "|OP LOAD|LVL L1 hit|SNP None|TLB L2 miss|LCK No|BLK  N/A", from a perf_mem_data_src. */
void pk_write_data_source(uint64_t data_source, struct pk_output *out);
