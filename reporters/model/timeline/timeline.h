/*
 * A profile's samples before they are added up: one at a time, with their times and named stacks.
 * Traced calls are among them, and so are the trace records that the scan counts.
 */
#pragma once

#include "reporters/model/profile/call_samples.h"
#include "reporters/model/timeline/process_roots.h"

/* Events are those of enum pk_call_event, then the summary's. Only track 0 has event 0. */
#define PK_TIMELINE_SAMPLED_EVENTS PK_CALL_EVENT_COUNT

/* One thread of one run, under one name. */
struct pk_timeline_thread {
    uint32_t run;  /* index in the summary's runs */
    uint32_t comm; /* text of the tree's named frames */
    int32_t pid, tid;
};

/* Where something happened, and what counted it. */
struct pk_track {
    uint32_t event, task, cpu;
};

struct pk_timeline_sample {
    uint64_t time_ns; /* of a call, when it returned; or PK_NO_TIME */
    struct pk_cost cost;
    uint32_t track;
    uint32_t node;              /* the innermost function, or the mark of a partial call in it */
    uint32_t thread, stack;     /* of a sample, in the step's dictionary */
    uint32_t flags;             /* of a sample: enum pk_record_flag */
    bool is_wait;               /* it covers the period that ends at its time, which is known */
    const struct pk_call *call; /* NULL for a sample */
};

typedef void pk_timeline_handler(void *context, const struct pk_step *step,
                                 const struct pk_timeline_sample *sample);

struct pk_timeline_options {
    uint32_t granularity; /* enum pk_granularity */
    bool calls;           /* those of the function tracers too */
    bool leaves_only;     /* each sample's innermost function, without its callers */
    bool by_process;      /* stacks lie under a node that names their process */
    pk_timeline_handler *handler;
    void *context;
};

/* It must not move. Ids of tasks, tracks and nodes are dense, and last as long as it does. */
struct pk_timeline {
    struct pk_timeline_options options;
    struct pk_call_tree tree;
    uint32_t root; /* of every stack */
    struct pk_rows tasks, tracks;
    struct pk_process_roots process_roots;
    pk_u32_vec root_of_track, record_node_of_track; /* 0 until they are needed */

    struct pk_calls *calls;
    const struct pk_step *step;
    uint32_t paths_met;
    struct pk_call_origin last_origin; /* of a call in this step */
    uint32_t last_track;

    /* For the open segment. */
    pk_u32_vec task_of_thread;  /* plus 1 */
    pk_u32_vec track_of_thread; /* of its latest sample */
};

void pk_timeline_init(struct pk_timeline *timeline, const struct pk_timeline_options *options);
void pk_timeline_deinit(struct pk_timeline *timeline);

/* What to ask the scan for. */
uint32_t pk_timeline_wants(uint32_t granularity, bool calls);

/* Takes every step of a scan. */
void pk_timeline_step(struct pk_timeline *timeline, const struct pk_step *step);

/* Takes every step up to END. */
struct pk_error *pk_timeline_read(struct pk_timeline *timeline, struct pk_scan *scan);

/* The task that a thread of the step's dictionary is. */
uint32_t pk_timeline_task_of_thread(struct pk_timeline *timeline, const struct pk_step *step,
                                    uint32_t thread);

uint32_t pk_timeline_task_named(struct pk_timeline *timeline, uint32_t run, int32_t pid,
                                int32_t tid, const char *comm);

static inline struct pk_timeline_thread pk_timeline_task(const struct pk_timeline *timeline,
                                                         uint32_t task)
{
    return ((const struct pk_timeline_thread *)timeline->tasks.items)[task];
}

static inline struct pk_track pk_timeline_track(const struct pk_timeline *timeline, uint32_t track)
{
    return ((const struct pk_track *)timeline->tracks.items)[track];
}

/* NULL when unknown. */
static inline const char *pk_timeline_comm(const struct pk_timeline *timeline, uint32_t task)
{
    return pk_named_frames_text(&timeline->tree.named_frames,
                                pk_timeline_task(timeline, task).comm);
}

const struct pk_event *pk_timeline_event(const struct pk_summary *summary, uint32_t event);

/* Nanoseconds since the start of the step's run; 0 for what is earlier or has no time. */
static inline uint64_t pk_timeline_elapsed_ns(const struct pk_step *step,
                                              const struct pk_timeline_sample *sample)
{
    bool placed = sample->time_ns != PK_NO_TIME && sample->time_ns > step->run->start_ns;
    return placed ? sample->time_ns - step->run->start_ns : 0;
}

/* The next of 1, 2, 10, 20, 100..., each of which divides those after it. */
static inline uint64_t pk_next_round_ns(uint64_t round_ns)
{
    uint64_t leading_digit = round_ns;
    while (leading_digit >= 10)
        leading_digit /= 10;
    return round_ns * (leading_digit == 1 ? 2 : 5);
}
