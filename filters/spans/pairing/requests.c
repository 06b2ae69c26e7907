/* Block requests. One completes in any thread, so it is known by its device, sector and sort. */
#include "filters/spans/pairing/pairer.h"

enum {
    DEVICE,
    SECTOR,
    SECTOR_COUNT,
    OPERATION,
    ERROR,
};

enum {
    MINOR_BITS = 20
};

struct request {
    uint32_t name, device;
    uint64_t sector, sector_count;
};

/* Of rwbs: an F for a flush before the data, the operation, and then its modifiers. */
static const char *operation_of(struct pk_bytes letters)
{
    static const char *const names[UINT8_MAX + 1] = {
        ['R'] = "read", ['W'] = "write", ['D'] = "discard", ['E'] = "erase", ['N'] = "other"};
    if (!letters.size)
        return "other";
    if (*letters.data != 'F')
        return names[(uint8_t)*letters.data] ?: "other";
    return (letters.size > 1 ? names[(uint8_t)letters.data[1]] : NULL) ?: "flush";
}

static bool read_request(struct pk_spans *spans, const struct pk_bound_event *bound,
                         const struct pk_trace_event *event, struct request *request)
{
    uint64_t device;
    if (!pk_bound_number(spans, bound, event, DEVICE, &device) ||
        !pk_bound_number(spans, bound, event, SECTOR, &request->sector) ||
        !pk_bound_number(spans, bound, event, SECTOR_COUNT, &request->sector_count))
        return false;
    request->device = (uint32_t)device;
    /* A request without data has no sector, which kernels write as 0 or -1. */
    if (!request->sector_count)
        request->sector = UINT64_MAX;
    const char *operation = operation_of(pk_bound_value(spans, bound, event, OPERATION).bytes);
    uint64_t key = pk_pair((uint8_t)*operation, request->device);
    if (!(request->name = (uint32_t)pk_map_get(&spans->request_names, key))) {
        PK_AUTO_FREE char *name = pk_format("%s %u,%u", operation, request->device >> MINOR_BITS,
                                            request->device & ((1U << MINOR_BITS) - 1));
        request->name = pk_strings_intern_text(&spans->texts, name);
        pk_map_put(&spans->request_names, key, request->name);
    }
    return true;
}

static uint64_t key_of(struct request request)
{
    return pk_open_span_key(PK_SPAN_IO, request.name, 0, request.sector);
}

static void issue(struct pk_spans *spans, struct pk_bound_event *bound,
                  const struct pk_trace_event *event)
{
    struct request request;
    if (!read_request(spans, bound, event, &request))
        return;
    struct pk_open_span *same = pk_open_spans_find(spans, key_of(request));
    /* pkrec leaves out the requeue, but gives both issues to one thread and misses no completion.
     */
    bool is_repeat = same && same->thread.tid == spans->dictionary->threads[event->thread].tid;
    if (same && (same->newer->is_requeued ||
                 (is_repeat && spans->sees_completions && same->losses == spans->losses))) {
        same->newer->is_requeued = false;
        return;
    }
    /* Several threads may read one block at once. If one thread does, a completion is missing. */
    if (same && (same->losses != spans->losses || is_repeat))
        pk_open_spans_abandon(spans, same);
    struct pk_open_span *open = pk_open_spans_begin(spans, key_of(request), NULL, event);
    open->kind = PK_SPAN_IO;
    open->name = request.name;
    open->number = request.sector_count;
    pk_map_put(&spans->losses_of_device, request.device, spans->losses + 1);
}

static void requeue(struct pk_spans *spans, struct pk_bound_event *bound,
                    const struct pk_trace_event *event)
{
    struct request request;
    struct pk_open_span *same;
    if (read_request(spans, bound, event, &request) &&
        (same = pk_open_spans_find(spans, key_of(request))))
        same->newer->is_requeued = true;
}

static void complete(struct pk_spans *spans, struct pk_bound_event *bound,
                     const struct pk_trace_event *event)
{
    struct request request;
    uint64_t result;
    if (!read_request(spans, bound, event, &request))
        return;
    uint32_t error = pk_bound_number(spans, bound, event, ERROR, &result) && (int32_t)result < 0
                         ? -(uint32_t)result
                         : 0;
    struct pk_open_span *newest = pk_open_spans_find(spans, key_of(request));
    struct pk_open_span *open = newest ? newest->newer : NULL;
    if (open && !error && request.sector_count < open->number) {
        open->number -= request.sector_count;
        request.sector += request.sector_count;
        pk_open_spans_rekey(spans, open, key_of(request));
    } else if (open) {
        pk_open_spans_end(spans, open, event, error);
    } else if (request.sector_count &&
               pk_map_get(&spans->losses_of_device, request.device) != spans->losses + 1) {
        /* It was issued before the records began, or among lost ones. Any later is a stranger's. */
        struct pk_span span = {
            .kind = PK_SPAN_IO, .name = request.name, .start_ns = event->time_ns, .error = error};
        pk_pairer_deliver_unbegun(spans, span, event);
    }
}

#define FIELDS                               \
    .fields = {[DEVICE] = "dev",             \
               [SECTOR] = "sector",          \
               [SECTOR_COUNT] = "nr_sector", \
               [OPERATION] = "rwbs",         \
               [ERROR] = "error"}

const struct pk_event_role pk_request_roles[] = {
    {"block_rq_issue", PK_SPAN_BIT(PK_SPAN_IO), issue, FIELDS},
    {"block_rq_requeue", PK_SPAN_BIT(PK_SPAN_IO), requeue, FIELDS},
    {"block_rq_complete", PK_SPAN_BIT(PK_SPAN_IO), complete, FIELDS},
    {0},
};
