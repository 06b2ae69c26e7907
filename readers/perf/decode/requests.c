#include "readers/perf/decode/requests.h"

#include <assert.h>

/* A request that is merged into another, or whose completion is lost, is never heard of again. */
#define LONGEST_LIFE_NS UINT64_C(30000000000)

enum {
    LEAST_SWEEP_COUNT = 4096
};

static uint64_t key_of(struct pk_perf_extent extent)
{
    return pk_hash_u64(extent.device) ^ extent.sector;
}

static void link_last(struct pk_perf_requests *requests, struct pk_perf_request *request)
{
    struct pk_perf_request *last = pk_map_get_pointer(&requests->by_start, key_of(request->extent));
    while (last && last->next)
        last = last->next;
    request->next = NULL;
    if (last)
        last->next = request;
    else
        pk_map_put_pointer(&requests->by_start, key_of(request->extent), request);
}

static void unlink_request(struct pk_perf_requests *requests, const struct pk_perf_request *request)
{
    uint64_t key = key_of(request->extent);
    struct pk_perf_request *before = pk_map_get_pointer(&requests->by_start, key);
    if (before == request && request->next) {
        pk_map_put_pointer(&requests->by_start, key, request->next);
    } else if (before == request) {
        pk_map_remove(&requests->by_start, key);
    } else {
        while (before && before->next != request)
            before = before->next;
        assert(before);
        before->next = request->next;
    }
}

static void retire(struct pk_perf_requests *requests, struct pk_perf_request *request)
{
    request->next = requests->spare;
    requests->spare = request;
}

void pk_perf_requests_forget_before(struct pk_perf_requests *requests, uint64_t time_ns)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map all = requests->by_start;
    requests->by_start = (struct pk_map){0};
    for (size_t i = 0; i < all.capacity; i++)
        for (struct pk_perf_request *next = (void *)(uintptr_t)all.slots[i].value; next;) {
            struct pk_perf_request *request = next;
            next = request->next;
            if (request->time_ns < time_ns)
                retire(requests, request);
            else
                link_last(requests, request);
        }
    requests->sweep_count = 2 * requests->by_start.count;
}

void pk_perf_requests_deinit(struct pk_perf_requests *requests)
{
    pk_perf_requests_forget_before(requests, UINT64_MAX);
    pk_map_deinit(&requests->by_start);
    while (requests->spare) {
        struct pk_perf_request *request = requests->spare;
        requests->spare = request->next;
        pk_vec_free(&request->chain.links);
        free(request);
    }
}

struct pk_perf_request *pk_perf_requests_add(struct pk_perf_requests *requests,
                                             struct pk_perf_extent extent,
                                             struct pk_perf_owner owner, uint64_t time_ns)
{
    if (requests->by_start.count > requests->sweep_count + LEAST_SWEEP_COUNT)
        pk_perf_requests_forget_before(requests, time_ns - PK_MIN(time_ns, LONGEST_LIFE_NS));
    /* Its own earlier one was merged away. One flush serves all who wait for it: the target's. */
    struct pk_perf_request *request = pk_perf_requests_find(requests, extent, false, owner.tid);
    bool is_flush = extent.sector == PK_FLUSH_SECTOR;
    if (request && is_flush && request->owner.is_target && !owner.is_target)
        return request;
    if (!request || (request->owner.tid != owner.tid && !is_flush)) {
        request = requests->spare ?: PK_NEW(struct pk_perf_request);
        requests->spare = request->next;
        request->issued = false;
        request->extent = extent;
        link_last(requests, request);
    }
    request->owner = owner;
    request->time_ns = time_ns;
    request->chain.links.count = 0;
    return request;
}

struct pk_perf_request *pk_perf_requests_find(const struct pk_perf_requests *requests,
                                              struct pk_perf_extent extent, bool issued,
                                              int32_t tid)
{
    struct pk_perf_request *oldest = NULL;
    for (struct pk_perf_request *request = pk_map_get_pointer(&requests->by_start, key_of(extent));
         request; request = request->next) {
        if (request->issued != issued)
            continue;
        if (request->owner.tid == tid)
            return request;
        oldest = oldest ?: request;
    }
    return oldest;
}

void pk_perf_requests_complete(struct pk_perf_requests *requests, struct pk_perf_request *request,
                               uint64_t sectors)
{
    unlink_request(requests, request);
    if (!sectors || sectors >= request->extent.sectors) {
        retire(requests, request);
        return;
    }
    request->extent.sector += sectors;
    request->extent.sectors -= sectors;
    link_last(requests, request);
}
