#include "recorder/events/libpfm.h"

#include <perfmon/pfmlib_perf_event.h>

#include "format/command/library.h"
#include "format/command/notes.h"

struct libpfm {
    PK_IMPORTED(pfm_initialize);
    PK_IMPORTED(pfm_get_os_event_encoding);
    PK_IMPORTED(pfm_get_pmu_info);
    PK_IMPORTED(pfm_get_event_next);
    PK_IMPORTED(pfm_get_event_info);
    PK_IMPORTED(pfm_get_event_attr_info);
};

/* On demand, since relocating its tables takes a fifth of a brief recording's time. */
static bool load(struct libpfm *libpfm)
{
    const struct pk_import imports[] = {
        PK_IMPORT(libpfm, pfm_initialize),
        PK_IMPORT(libpfm, pfm_get_os_event_encoding),
        PK_IMPORT(libpfm, pfm_get_pmu_info),
        PK_IMPORT(libpfm, pfm_get_event_next),
        PK_IMPORT(libpfm, pfm_get_event_info),
        PK_IMPORT(libpfm, pfm_get_event_attr_info),
        {0},
    };
    struct pk_error *error = pk_library_import(PK_SONAME_pfm, imports);
    if (!error)
        return libpfm->pfm_initialize() == PFM_SUCCESS;
    pk_note("warning: the CPU vendor's event names are not known: %s", error->message);
    pk_error_free(error);
    return false;
}

bool pk_libpfm_encode(const char *name, struct pk_vendor_event *event)
{
    struct libpfm libpfm;
    if (!load(&libpfm))
        return false;
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t encoding = {.attr = &attr, .size = sizeof encoding};
    if (libpfm.pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding) !=
        PFM_SUCCESS)
        return false;
    *event = (struct pk_vendor_event){.type = attr.type,
                                      .config = attr.config,
                                      .config1 = attr.config1,
                                      .config2 = attr.config2,
                                      .exclude_user = attr.exclude_user,
                                      .exclude_kernel = attr.exclude_kernel};
    return true;
}

static void visit_event(const struct libpfm *libpfm, const pfm_pmu_info_t *pmu, int index,
                        void (*visit)(void *, const char *, const char *), void *context)
{
    pfm_event_info_t event = {.size = sizeof event};
    if (libpfm->pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
        return;
    PK_AUTO_FREE char *name = pk_format("%s::%s", pmu->name, event.name);
    visit(context, name, event.desc);
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (libpfm->pfm_get_event_attr_info(index, i, PFM_OS_PERF_EVENT, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        PK_AUTO_FREE char *masked = pk_format("%s:%s", name, mask.name);
        visit(context, masked, mask.desc);
    }
}

void pk_libpfm_each(void (*visit)(void *context, const char *name, const char *description),
                    void *context)
{
    struct libpfm libpfm;
    if (!load(&libpfm))
        return;
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (libpfm.pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type != PFM_PMU_TYPE_CORE)
            continue;
        for (int index = pmu.first_event; index != -1; index = libpfm.pfm_get_event_next(index))
            visit_event(&libpfm, &pmu, index, visit, context);
    }
}
