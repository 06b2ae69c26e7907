/* How a command's heap is laid out. libpkd leaves that to its caller. */
#pragma once

/* Call it once, before any thread starts. */
void pk_heap_init(void);

/* For a command that runs for days: what it frees goes back to the system. */
void pk_heap_keep_small(void);
