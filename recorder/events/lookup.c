#include "recorder/events/lookup.h"

#include <linux/hw_breakpoint.h>

#include "recorder/events/generic.h"
#include "recorder/events/libpfm.h"
#include "recorder/events/pmu.h"
#include "recorder/events/terms.h"
#include "recorder/system/tracepoints.h"

static uint32_t breakpoint_type(const char *access)
{
    return (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
           (strchr(access, 'w') ? HW_BREAKPOINT_W : 0) |
           (strchr(access, 'x') ? HW_BREAKPOINT_X : 0);
}

static struct pk_error *add_breakpoint(pk_request_vec *requests, const char *name)
{
    const char *digits = name + strlen("mem:");
    char *at;
    uint64_t address = strtoull(digits, &at, 0);
    bool has_address = at != digits;
    uint64_t length = *at == '/' ? strtoull(at + 1, &at, 0) : 0;
    const char *access = *at == ':' ? at + 1 : "rw";
    if (!has_address || (*at && *at != ':') || !*access || access[strspn(access, "rwx")])
        return pk_fail_usage("a breakpoint is mem:ADDRESS[/LENGTH][:rwx]");
    struct perf_event_attr *attr =
        &pk_requests_add_plain(requests, name, PERF_TYPE_BREAKPOINT, 0)->attr;
    attr->bp_addr = address;
    attr->bp_type = breakpoint_type(access);
    attr->bp_len = length                             ? length
                   : attr->bp_type == HW_BREAKPOINT_X ? sizeof(long)
                                                      : HW_BREAKPOINT_LEN_4;
    return NULL;
}

static bool add_raw(pk_request_vec *requests, const char *name)
{
    size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    if (!digits || digits > 16 || name[1 + digits])
        return false;
    pk_requests_add_plain(requests, name, PERF_TYPE_RAW, strtoull(name + 1, NULL, 16));
    return true;
}

static struct pk_error *add_named_by_pmus(pk_request_vec *requests, const char *name)
{
    PK_CLEANUP(pk_arena_deinit) struct pk_arena arena = {0};
    PK_CLEANUP(pk_vec_free) pk_text_vec pmus = {0};
    pk_pmu_names(&arena, &pmus);
    pk_vec_each(pmu, &pmus) {
        PK_AUTO_FREE char *terms = pk_pmu_event_terms(*pmu, name);
        if (terms && pk_pmu_add(*pmu, name, requests))
            PK_TRY(pk_request_apply_terms(&requests->items[requests->count - 1], *pmu, terms));
    }
    return NULL;
}

static struct pk_error *add_tracepoints(pk_request_vec *requests, struct pk_trace_catalog *catalog,
                                        const char *pattern)
{
    PK_CLEANUP(pk_tracepoints_deinit) struct pk_tracepoints tracepoints = {0};
    PK_TRY(pk_tracepoints_find(&tracepoints, pattern));
    pk_vec_each(tracepoint, &tracepoints.found) {
        uint64_t id;
        PK_TRY(pk_tracepoint_load(tracepoint, catalog, &id));
        PK_AUTO_FREE char *name = pk_format("%s:%s", tracepoint->system, tracepoint->name);
        pk_requests_add_plain(requests, name, PERF_TYPE_TRACEPOINT, id);
    }
    return NULL;
}

static bool add_vendor_event(pk_request_vec *requests, const char *name)
{
    struct pk_vendor_event event;
    if (!pk_libpfm_encode(name, &event))
        return false;
    struct pk_request *request = pk_requests_add_plain(requests, name, event.type, event.config);
    request->attr.config1 = event.config1;
    request->attr.config2 = event.config2;
    request->attr.exclude_user = event.exclude_user;
    request->attr.exclude_kernel = event.exclude_kernel;
    request->levels_chosen = event.exclude_user || event.exclude_kernel;
    /* Its code means something else on another kind of core. */
    pk_pmu_keep_to_own_cores(request);
    return true;
}

struct pk_error *pk_requests_look_up(pk_request_vec *requests, struct pk_trace_catalog *catalog,
                                     const char *name)
{
    if (pk_names_breakpoint(name))
        return add_breakpoint(requests, name);
    if (pk_generic_find(name, requests) || add_raw(requests, name))
        return NULL;
    size_t before = requests->count;
    PK_TRY(add_named_by_pmus(requests, name));
    if (requests->count > before)
        return NULL;
    /* libpfm4's names have colons too. */
    struct pk_error *error =
        strchr(name, ':') ? add_tracepoints(requests, catalog, name)
                          : pk_fail("no event is called '%s' here; see `pkrec --list`", name);
    if (!error || !add_vendor_event(requests, name))
        return error;
    pk_error_free(error);
    return NULL;
}
