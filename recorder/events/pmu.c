#include "recorder/events/pmu.h"

#include <dirent.h>
#include <errno.h>

#include "recorder/system/system_files.h"

#define DEVICES "/sys/bus/event_source/devices"

/* Leaves out "." and "..", and the files that annotate an event, such as NAME.unit. */
static int has_no_dot(const struct dirent *entry)
{
    return !strchr(entry->d_name, '.');
}

static void list_folder(const char *path, struct pk_arena *arena, pk_text_vec *names)
{
    PK_AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(path, &entries, has_no_dot, alphasort);
    pk_must(count >= 0 || errno != ENOMEM);
    for (int i = 0; i < count; i++) {
        pk_vec_push(names, pk_arena_strdup(arena, entries[i]->d_name));
        free(entries[i]);
    }
}

void pk_pmu_names(struct pk_arena *arena, pk_text_vec *names)
{
    list_folder(DEVICES, arena, names);
}

void pk_pmu_event_names(const char *pmu, struct pk_arena *arena, pk_text_vec *names)
{
    PK_AUTO_FREE char *path = pk_format(DEVICES "/%s/events", pmu);
    list_folder(path, arena, names);
}

bool pk_pmu_add(const char *pmu, const char *name, pk_request_vec *requests)
{
    PK_AUTO_FREE char *type = pk_system_text(DEVICES "/%s/type", pmu);
    if (!type)
        return false;
    struct pk_request *request =
        pk_requests_add_plain(requests, name, (uint32_t)strtoul(type, NULL, 10), 0);
    PK_AUTO_FREE char *cpus = pk_system_text(DEVICES "/%s/cpus", pmu);
    if (cpus)
        pk_error_free(pk_parse_cpus(cpus, &request->cpus));
    return true;
}

char *pk_pmu_event_terms(const char *pmu, const char *name)
{
    return pk_system_text(DEVICES "/%s/events/%s", pmu, name);
}

char *pk_pmu_capability(const char *pmu, const char *name)
{
    return pk_system_text(DEVICES "/%s/caps/%s", pmu, name);
}

__u64 *pk_config_named(struct perf_event_attr *attr, const char *name)
{
    return strcmp(name, "config") == 0    ? &attr->config
           : strcmp(name, "config1") == 0 ? &attr->config1
           : strcmp(name, "config2") == 0 ? &attr->config2
                                          : NULL;
}

struct pk_error *pk_pmu_set_field(const char *pmu, const char *field, uint64_t value,
                                  struct perf_event_attr *attr)
{
    /* Such as "config:0-7,32-35". The bits are listed as CPUs are, and filled lowest first. */
    PK_AUTO_FREE char *format = pk_system_text(DEVICES "/%s/format/%s", pmu, field);
    if (!format)
        return pk_fail("the PMU %s has no event or field '%s'; see `pkrec --list`", pmu, field);
    char *bit_list = format;
    __u64 *config = pk_config_named(attr, strsep(&bit_list, ":"));
    if (!config || !bit_list)
        return pk_fail("the field '%s' lies in %s, which pkrec cannot set", field, format);
    PK_CLEANUP(pk_vec_free) pk_range_vec bits = {0};
    PK_TRY(pk_parse_cpus(bit_list, &bits));
    for (unsigned bit = 0; bit < 64; bit++)
        if (pk_ranges_contain(&bits, bit)) {
            *config = (*config & ~(1ULL << bit)) | (value & 1) << bit;
            value >>= 1;
        }
    return value ? pk_fail_usage("the value of '%s' does not fit bits %s", field, bit_list) : NULL;
}

static bool needs_a_core(const struct pk_request *request)
{
    uint32_t type = request->attr.type;
    return !request->cpus.count &&
           (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW);
}

/* A PMU that lists its CPUs serves one kind of core. */
static void find_cores(pk_request_vec *cores)
{
    PK_CLEANUP(pk_arena_deinit) struct pk_arena arena = {0};
    PK_CLEANUP(pk_vec_free) pk_text_vec pmus = {0};
    pk_pmu_names(&arena, &pmus);
    pk_vec_each(pmu, &pmus) {
        PK_AUTO_FREE char *cpus = pk_system_text(DEVICES "/%s/cpus", *pmu);
        if (cpus && *cpus)
            pk_pmu_add(*pmu, *pmu, cores);
    }
}

void pk_pmu_keep_to_own_cores(struct pk_request *request)
{
    PK_CLEANUP(pk_requests_deinit) pk_request_vec cores = {0};
    find_cores(&cores);
    pk_vec_each(core, &cores)
        if (core->attr.type == request->attr.type)
            pk_vec_append(&request->cpus, core->cpus.items, core->cpus.count);
}

static void add_for_core(pk_request_vec *requests, struct pk_request event,
                         const struct pk_request *core)
{
    bool on_core = needs_a_core(&event);
    if (on_core && event.attr.type == PERF_TYPE_RAW)
        event.attr.type = core->attr.type;
    else if (on_core)
        event.attr.config |= (uint64_t)core->attr.type << PERF_PMU_TYPE_SHIFT;
    event.cpus = core->cpus;
    pk_requests_add(requests, &event,
                    on_core ? pk_format("%s/%s/", core->name, event.name) : pk_strdup(event.name));
}

/* A name that several PMUs know is in the group once for each. */
static bool can_run(const pk_request_vec *group, const struct pk_request *core)
{
    pk_vec_each(event, group) {
        bool has_it = false;
        pk_vec_each(namesake, group)
            has_it |=
                strcmp(namesake->name, event->name) == 0 && pk_requests_share_cpus(namesake, core);
        if (!has_it)
            return false;
    }
    return true;
}

struct pk_error *pk_pmu_split_hybrid(pk_request_vec *requests, size_t first)
{
    PK_CLEANUP(pk_requests_deinit) pk_request_vec cores = {0};
    for (size_t i = first; i < requests->count && !cores.count; i++)
        if (needs_a_core(&requests->items[i]))
            find_cores(&cores);
    if (cores.count < 2)
        return NULL;
    PK_CLEANUP(pk_requests_deinit) pk_request_vec group = {0};
    pk_vec_append(&group, requests->items + first, requests->count - first);
    requests->count = first;
    pk_vec_each(core, &cores) {
        if (!can_run(&group, core))
            continue;
        size_t leader = requests->count;
        pk_vec_each(event, &group) {
            event->member = requests->count > leader;
            if (pk_requests_share_cpus(event, core))
                add_for_core(requests, *event, core);
        }
    }
    return requests->count > first
               ? NULL
               : pk_fail_usage("a group cannot span kinds of core; make one for each kind");
}
