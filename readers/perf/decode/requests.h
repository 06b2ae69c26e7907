/*
 * Whose each block request is. One thread makes it, another may issue it, and it completes in
 * whichever is interrupted. Tracepoints tell requests apart only by their device and sector.
 */
#pragma once

#include "format/support/map.h"
#include "readers/process/callchain.h"

#define PK_FLUSH_SECTOR UINT64_MAX

struct pk_perf_owner {
    int32_t pid, tid;
    bool is_target;
};

struct pk_perf_extent {
    uint64_t device, sector, sectors;
};

struct pk_perf_request {
    struct pk_perf_request *next; /* a later one for the same sector */
    struct pk_perf_extent extent;
    struct pk_perf_owner owner;
    uint64_t time_ns;
    bool issued;
    struct pk_callchain chain; /* that made it */
};

/* Zeroed, it is empty. */
struct pk_perf_requests {
    struct pk_map by_start;
    struct pk_perf_request *spare;
    size_t sweep_count; /* of sectors, at which old requests are next forgotten */
};

void pk_perf_requests_deinit(struct pk_perf_requests *requests);

struct pk_perf_request *pk_perf_requests_add(struct pk_perf_requests *requests,
                                             struct pk_perf_extent extent,
                                             struct pk_perf_owner owner, uint64_t time_ns);

/* The oldest in that state, preferring one of the thread `tid`; or NULL. */
struct pk_perf_request *pk_perf_requests_find(const struct pk_perf_requests *requests,
                                              struct pk_perf_extent extent, bool issued,
                                              int32_t tid);

/* Frees it, unless only some of its sectors are done. */
void pk_perf_requests_complete(struct pk_perf_requests *requests, struct pk_perf_request *request,
                               uint64_t sectors);

void pk_perf_requests_forget_before(struct pk_perf_requests *requests, uint64_t time_ns);
