/* Joins the pieces of each wait, for the views that draw it as one stretch. */
#pragma once

#include "reporters/model/timeline/timeline.h"

struct pk_whole_wait {
    uint64_t end_ns, length_ns;
    uint32_t track, node;
    bool runnable;
};

typedef void pk_whole_wait_handler(void *context, const struct pk_whole_wait *wait);

/* Zeroed but for the first two, it is empty. */
struct pk_whole_waits {
    pk_whole_wait_handler *handler; /* gets a thread's waits in order, each once the next begins */
    void *context;
    struct pk_map number_of_thread; /* in `latest`, from 1 */
    PK_VEC(struct pk_whole_wait) latest;
};

void pk_whole_waits_deinit(struct pk_whole_waits *waits);

/* Takes a sample that is a wait. `end_ns` is its time, on whichever clock the caller likes. */
void pk_whole_waits_add(struct pk_whole_waits *waits, const struct pk_timeline *timeline,
                        const struct pk_timeline_sample *sample, uint64_t end_ns);

/* Hands over each thread's last wait. */
void pk_whole_waits_flush(struct pk_whole_waits *waits);

/* A timeline's label for the stretch. */
static inline const char *pk_whole_wait_name(const struct pk_whole_wait *wait)
{
    return wait->runnable ? PK_EVENT_OFF_CPU " (runnable)" : PK_EVENT_OFF_CPU;
}
