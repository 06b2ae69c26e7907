#include "recorder/events/request.h"

void pk_requests_deinit(pk_request_vec *requests)
{
    pk_vec_each(request, requests) {
        free(request->name);
        free(request->made_filter);
        pk_vec_free(&request->cpus);
    }
    pk_vec_free(requests);
}

struct pk_request *pk_requests_add(pk_request_vec *requests, const struct pk_request *model,
                                   char *name)
{
    struct pk_request copy = *model;
    copy.name = name;
    copy.made_filter = NULL;
    copy.cpus = (pk_range_vec){0};
    pk_vec_append(&copy.cpus, model->cpus.items, model->cpus.count);
    pk_vec_push(requests, copy);
    return &requests->items[requests->count - 1];
}

struct pk_request *pk_requests_add_plain(pk_request_vec *requests, const char *name, uint32_t type,
                                         uint64_t config)
{
    struct pk_request model = {.attr = {.type = type, .config = config}};
    return pk_requests_add(requests, &model, pk_strdup(name));
}

bool pk_request_is_software(const struct pk_request *request, uint64_t config)
{
    return request->attr.type == PERF_TYPE_SOFTWARE && request->attr.config == config;
}

bool pk_requests_share_cpus(const struct pk_request *first, const struct pk_request *second)
{
    /* Kinds of core do not overlap, so one CPU tells. */
    return !first->cpus.count || !second->cpus.count ||
           pk_ranges_contain(&first->cpus, second->cpus.items[0].first);
}
