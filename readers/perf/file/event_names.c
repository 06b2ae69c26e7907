/* Names for events that a recording leaves nameless, spelled as perf's command line takes them. */
#include <inttypes.h>

#include "format/command/output.h"
#include "readers/perf/file/header.h"

static const char *const hardware[] = {
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
};

static const char *const software[] = {
    "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
    "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches",
};

static bool write_cache_event(struct pk_output *out, uint64_t config)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const outcomes[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
    uint8_t cache = (uint8_t)config;
    uint8_t operation = (uint8_t)(config >> 8);
    uint8_t result = (uint8_t)(config >> 16);
    if (cache >= PK_COUNT(caches) || operation >= PK_COUNT(outcomes) || result > 1)
        return false;
    pk_output_printf(out, "%s-%s", caches[cache], outcomes[operation][result]);
    return true;
}

static void write_base_name(struct pk_output *out, const struct perf_event_attr *attr)
{
    uint64_t config = attr->config;
    if (attr->type == PERF_TYPE_HARDWARE && (uint32_t)config < PK_COUNT(hardware))
        pk_output_text(out, hardware[(uint32_t)config]);
    else if (attr->type == PERF_TYPE_SOFTWARE && config < PK_COUNT(software))
        pk_output_text(out, software[config]);
    else if (attr->type == PERF_TYPE_RAW)
        pk_output_printf(out, "r%" PRIx64, config);
    else if (attr->type != PERF_TYPE_HW_CACHE || !write_cache_event(out, config))
        pk_output_printf(out, "type%" PRIu32 "/config=%#" PRIx64 "/", attr->type, config);
}

static void write_modifiers(struct pk_output *out, const struct perf_event_attr *attr)
{
    bool one_side = attr->exclude_kernel != attr->exclude_user;
    if (one_side || attr->precise_ip)
        pk_output_char(out, ':');
    if (one_side)
        pk_output_char(out, attr->exclude_kernel ? 'u' : 'k');
    pk_output_repeat(out, 'p', attr->precise_ip);
}

const char *pk_perf_event_name(struct pk_perf_header *header, size_t event)
{
    const struct perf_event_attr *attr = &header->events.items[event].attr;
    const char *recorded[] = {
        header->events.items[event].name,
        event < header->event_names.count ? header->event_names.items[event] : NULL,
        attr->type == PERF_TYPE_TRACEPOINT
            ? pk_trace_catalog_event_name(header->catalog, attr->config)
            : NULL,
    };
    for (size_t i = 0; i < PK_COUNT(recorded); i++)
        if (recorded[i] && *recorded[i])
            return recorded[i];
    PK_CLEANUP(pk_output_deinit) struct pk_output name = PK_OUTPUT_IN_MEMORY;
    write_base_name(&name, attr);
    write_modifiers(&name, attr);
    return pk_arena_strdup(&header->arena, pk_output_string(&name));
}
