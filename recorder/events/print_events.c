#include <fnmatch.h>

#include "recorder/events/generic.h"
#include "recorder/events/kernel.h"
#include "recorder/events/libpfm.h"
#include "recorder/events/pmu.h"
#include "recorder/events/print.h"
#include "recorder/system/tracepoints.h"

struct listing {
    struct pk_output *out;
    const char *glob;
};

static void list(const struct listing *listing, const char *name, const char *kind,
                 const char *description)
{
    if (fnmatch(listing->glob, name, FNM_CASEFOLD) == 0 ||
        fnmatch(listing->glob, kind, FNM_CASEFOLD) == 0)
        pk_output_printf(listing->out, "%-48s %s%s%s\n", name, kind, description ? ": " : "",
                         description ? description : "");
}

/* Returns whether the machine counts any hardware event. */
static bool list_generic(const struct listing *listing)
{
    PK_CLEANUP(pk_requests_deinit) pk_request_vec events = {0};
    pk_generic_events(&events);
    bool has_hardware = false;
    pk_vec_each(event, &events) {
        struct perf_event_attr attr = pk_dummy_attr();
        attr.type = event->attr.type;
        attr.config = event->attr.config;
        bool software = attr.type == PERF_TYPE_SOFTWARE;
        if (!software && !pk_kernel_takes(&attr))
            continue;
        has_hardware |= !software;
        list(listing, event->name, software ? "software" : "hardware", NULL);
    }
    return has_hardware;
}

static void list_pmus(const struct listing *listing)
{
    PK_CLEANUP(pk_arena_deinit) struct pk_arena arena = {0};
    PK_CLEANUP(pk_vec_free) pk_text_vec pmus = {0};
    pk_pmu_names(&arena, &pmus);
    pk_vec_each(pmu, &pmus) {
        PK_CLEANUP(pk_vec_free) pk_text_vec events = {0};
        pk_pmu_event_names(*pmu, &arena, &events);
        pk_vec_each(event, &events) {
            PK_AUTO_FREE char *name = pk_format("%s/%s/", *pmu, *event);
            list(listing, name, "PMU", NULL);
        }
    }
}

static void list_vendor_event(void *listing, const char *name, const char *description)
{
    list(listing, name, "libpfm4", description);
}

static void list_tracepoints(const struct listing *listing)
{
    PK_CLEANUP(pk_tracepoints_deinit) struct pk_tracepoints tracepoints = {0};
    /* A user who may not read them cannot record them either. */
    pk_error_free(pk_tracepoints_find(&tracepoints, "*:*"));
    pk_vec_each(tracepoint, &tracepoints.found) {
        PK_AUTO_FREE char *name = pk_format("%s:%s", tracepoint->system, tracepoint->name);
        list(listing, name, "tracepoint", NULL);
    }
}

void pk_print_events(struct pk_output *out, const char *pattern)
{
    PK_AUTO_FREE char *glob = pk_format("*%s*", pattern ? pattern : "");
    struct listing listing = {out, glob};
    bool has_hardware = list_generic(&listing);
    list_pmus(&listing);
    if (has_hardware)
        pk_libpfm_each(list_vendor_event, &listing);
    list_tracepoints(&listing);
}
