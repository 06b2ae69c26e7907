/*
 * Stops threads of the workload at a timer of their CPU time, shows each to a client, and lets it
 * go on unchanged. Each CPU has a thread here, a lane, which stops what runs on that CPU. It does
 * so as hold.h says or, for a client that wants more and where that is safe, as tracer.h does.
 */
#pragma once

#include "format/support/vec.h"
#include "recorder/stops/hold.h"

struct pk_stops_client {
    uint64_t period_ns;     /* of a thread's time in user code */
    const pk_u32_vec *cpus; /* on which threads are stopped; it must outlast the stops */
    bool inherit;           /* new threads and children are stopped too */
    bool end_at_exec;       /* but not once they run another program; needs Linux 5.13 */
    bool wants_tracees;     /* and, of held threads, the thread pointer */

    /*
     * These are called on the lanes, several at once. The first may use process_vm_readv and, on a
     * tracee, ptrace to read more registers. If it returns false, the next stop stands for this one
     * too. The second comes once for each process and cause, with a clause such as "it is being
     * debugged"; a pid of 0 means any. Later attempts may succeed.
     */
    bool (*visit)(void *context, const struct pk_stop *stop);
    void (*refused)(void *context, int32_t pid, const char *cause);
    void *context;

    /*
     * A task that runs for less than a period would never be stopped. With this above 1, clocks
     * tick that many times a period, and each CPU stops whoever makes about every such tick.
     */
    uint32_t ticks_a_period;
};

struct pk_stops;

/* It starts turned on, and costs nothing until a thread is added. */
struct pk_stops *pk_stops_create(const struct pk_stops_client *client);

/* No call to the client is made after this. Takes NULL. */
void pk_stops_destroy(struct pk_stops *stops);

/*
 * These three are safe on any thread. Adding what is already followed does no harm, and neither
 * does adding what has exited.
 */
struct pk_error *pk_stops_add_thread(struct pk_stops *stops, int32_t tid);
struct pk_error *pk_stops_add_process(struct pk_stops *stops, int32_t pid);
void pk_stops_turn(struct pk_stops *stops, bool on);
