/* The recorder's own threads. */
#pragma once

#include <stdint.h>

/*
 * Where it is allowed, keeps a busy machine from starving the calling thread. Threads that it
 * starts later have no such favour.
 */
void pk_favor_this_thread(void);

/* The same, and has it wake on time as far as any user may ask for that. */
void pk_make_this_thread_punctual(void);

/* Keeps it, and the threads that it starts, on this CPU if that is allowed. */
void pk_pin_this_thread(uint32_t cpu);

/* The CPU time of the calling thread. */
uint64_t pk_thread_cpu_ns(void);
