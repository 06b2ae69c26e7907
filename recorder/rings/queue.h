/* The bounded hand-over from the thread that drains the rings to the one that decodes. */
#pragma once

#include <pthread.h>

#include "format/support/vec.h"

/* What the rings held by `time_ns` lies in a load's first `size` bytes, or in an earlier load. */
struct pk_round {
    size_t size;
    uint64_t time_ns;
    uint64_t waited_ns; /* since then, if the round has left samples to wait for the decoder */
};

struct pk_window_change {
    uint64_t time_ns;
    bool open;
};

/* An event that was opened after decoding began. */
struct pk_late_event {
    uint64_t id;
    uint32_t request; /* index in the plan */
};

enum {
    PK_COMM_SIZE = 16
};

/* CPU time that no sample stands for. Where it is several tasks', an id is PK_NO_PID. */
struct pk_unsampled_time {
    uint64_t time_ns;
    int64_t ns;
    int32_t pid, tid;
    char comm[PK_COMM_SIZE];
};

typedef PK_VEC(struct pk_unsampled_time) pk_unsampled_time_vec;

/* All that was queued between two takes. A zeroed one is empty. */
struct pk_load {
    pk_u8_vec records;
    PK_VEC(struct pk_round) rounds; /* records of an unfinished round may follow the last */
    PK_VEC(struct pk_window_change) changes;
    PK_VEC(struct pk_late_event) events;
    pk_unsampled_time_vec unsampled;
    bool last;
};

void pk_load_deinit(struct pk_load *load);

struct pk_queue {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct pk_load load;
    size_t limit_bytes;
    bool ready;
    uint64_t ready_ns; /* when the taker was last woken */
    uint64_t hurried_until_ns;
    uint64_t backlog_ns; /* when a load last needed much room */
};

enum {
    PK_ROUND_INTERVAL_MS = 50, /* rounds come at least this often */
    PK_HURRIED_INTERVAL_MS = 8,
};

void pk_queue_init(struct pk_queue *queue, size_t limit_bytes);
void pk_queue_deinit(struct pk_queue *queue);

/* How hard a record is to do without, which decides how full a queue still takes it. */
enum pk_priority {
    PK_PRIORITY_STACK,     /* up to half the limit */
    PK_PRIORITY_SAMPLE,    /* up to the limit */
    PK_PRIORITY_SHORTENED, /* a sample with little of its stack copy: an eighth past it */
    PK_PRIORITY_SIDEBAND,  /* a quarter past it */
    PK_PRIORITY_FINAL,     /* always */
};

/* Adds one record, made of `count` parts, or returns false. */
bool pk_queue_add(struct pk_queue *queue, enum pk_priority priority, const struct pk_bytes *parts,
                  size_t count);

/* Of the records that have not been taken. */
size_t pk_queue_size(struct pk_queue *queue);

/*
 * For the second after `time_ns`, records are to be decoded soon after they are taken, since that
 * reads memory which is changing. Both are safe on any thread.
 */
void pk_queue_hurry(struct pk_queue *queue, uint64_t time_ns);
bool pk_queue_is_hurried(struct pk_queue *queue, uint64_t time_ns);

/* Ends a round of draining that has taken all that was written by `time_ns`. */
void pk_queue_end_round(struct pk_queue *queue, uint64_t time_ns, uint64_t waited_ns);

/* Makes what it holds the last load. */
void pk_queue_close(struct pk_queue *queue);

/* Notes that the window opens or closes now, and returns the time. Safe on any thread. */
uint64_t pk_queue_change_window(struct pk_queue *queue, bool open);

/* Call it before the event is turned on. Safe on any thread. */
void pk_queue_add_event(struct pk_queue *queue, struct pk_late_event event);

/* Gives each the time `time_ns`, which must not fall from call to call. Safe on any thread. */
void pk_queue_add_unsampled(struct pk_queue *queue, const pk_unsampled_time_vec *unsampled,
                            uint64_t time_ns);

/* Waits until a load is worth decoding, and exchanges it for the spent one in `load`. */
void pk_queue_take(struct pk_queue *queue, struct pk_load *load);
