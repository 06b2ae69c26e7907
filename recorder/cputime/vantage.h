/*
 * Where the strobe's thread should run. Each time that it sleeps, its CPU picks a task anew. While
 * tasks queue for CPUs that favours newborn ones, so the strobe then sees only the other CPUs
 * fairly, and its thread visits each CPU in turn so that all are seen equally often.
 */
#pragma once

#include <sched.h>
#include <stdint.h>

struct pk_vantage {
    uint32_t blind_cpu; /* whose samples do not count, or PK_NO_CPU */
    double weight;      /* of the others', to make up for that */

    int load_fd;
    cpu_set_t allowed;
    double cpu_count, runnable; /* on the machine; the latter is an average */
    uint64_t stays_until_ns;
};

/* All three are for the strobe's thread. */
void pk_vantage_init(struct pk_vantage *vantage, size_t cpu_count);
void pk_vantage_deinit(struct pk_vantage *vantage);

/* Call it between strobes. */
void pk_vantage_update(struct pk_vantage *vantage);
