#include "recorder/events/generic.h"

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

static const struct {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
} named_events[] = {
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK)},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES)},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS)},
    {"dummy", NULL, SOFTWARE(DUMMY)},
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS)},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
};

static const char *const caches[] = {
    [PERF_COUNT_HW_CACHE_L1D] = "L1-dcache", [PERF_COUNT_HW_CACHE_L1I] = "L1-icache",
    [PERF_COUNT_HW_CACHE_LL] = "LLC",        [PERF_COUNT_HW_CACHE_DTLB] = "dTLB",
    [PERF_COUNT_HW_CACHE_ITLB] = "iTLB",     [PERF_COUNT_HW_CACHE_BPU] = "branch",
    [PERF_COUNT_HW_CACHE_NODE] = "node",
};

/* By operation, then by result: an access or a miss. */
static const char *const cache_counts[][2] = {
    [PERF_COUNT_HW_CACHE_OP_READ] = {"loads", "load-misses"},
    [PERF_COUNT_HW_CACHE_OP_WRITE] = {"stores", "store-misses"},
    [PERF_COUNT_HW_CACHE_OP_PREFETCH] = {"prefetches", "prefetch-misses"},
};

void pk_generic_events(pk_request_vec *requests)
{
    for (size_t i = 0; i < PK_COUNT(named_events); i++)
        pk_requests_add_plain(requests, named_events[i].name, named_events[i].type,
                              named_events[i].config);
    for (uint64_t cache = 0; cache < PK_COUNT(caches); cache++)
        for (uint64_t operation = 0; operation < PK_COUNT(cache_counts); operation++)
            for (uint64_t result = 0; result < 2; result++) {
                PK_AUTO_FREE char *name =
                    pk_format("%s-%s", caches[cache], cache_counts[operation][result]);
                pk_requests_add_plain(requests, name, PERF_TYPE_HW_CACHE,
                                      cache | operation << 8 | result << 16);
            }
}

static const char *main_name(const char *name)
{
    for (size_t i = 0; i < PK_COUNT(named_events); i++)
        if (named_events[i].alias && strcmp(named_events[i].alias, name) == 0)
            return named_events[i].name;
    return name;
}

bool pk_generic_find(const char *name, pk_request_vec *requests)
{
    PK_CLEANUP(pk_requests_deinit) pk_request_vec known = {0};
    pk_generic_events(&known);
    const char *wanted = main_name(name);
    pk_vec_each(event, &known)
        if (strcasecmp(event->name, wanted) == 0) {
            pk_requests_add(requests, event, pk_strdup(name));
            return true;
        }
    return false;
}
