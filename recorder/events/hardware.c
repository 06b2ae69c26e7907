#include "recorder/events/hardware.h"

#include "recorder/events/kernel.h"
#include "recorder/events/pmu.h"
#include "recorder/events/terms.h"

#define LOADS_AUXILIARY "mem-loads-aux"

enum {
    BRS_CONFIG = 0xc4,
    LOADS_CONFIG = 0x01cd, /* event and umask */
    LOADS_AUXILIARY_CONFIG = 0x8203,
    EVENT_AND_UMASK = 0xffff,
};

static const char *const CORE_PMUS[] = {"cpu", "cpu_core", "cpu_atom"};

bool pk_cpu_has_brs(void)
{
    PK_AUTO_FREE char *terms = pk_pmu_event_terms("cpu", PK_BRS_EVENT);
    return terms;
}

/* The simplest request for branch records, or that with `filter`. */
static bool takes_branches(uint64_t filter)
{
    struct perf_event_attr attr = pk_dummy_attr();
    bool is_brs = pk_cpu_has_brs();
    attr.type = is_brs ? PERF_TYPE_RAW : PERF_TYPE_HARDWARE;
    attr.config = is_brs ? BRS_CONFIG : PERF_COUNT_HW_CPU_CYCLES;
    attr.sample_period = PK_BRS_PERIOD;
    attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
    attr.branch_sample_type =
        (filter & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL) | PERF_SAMPLE_BRANCH_USER;
    return pk_kernel_takes(&attr);
}

bool pk_cpu_has_branch_records(void)
{
    return takes_branches(PERF_SAMPLE_BRANCH_ANY);
}

uint32_t pk_cpu_branch_depth(void)
{
    uint32_t least = 0;
    for (size_t i = 0; i < PK_COUNT(CORE_PMUS); i++) {
        PK_AUTO_FREE char *text = pk_pmu_capability(CORE_PMUS[i], "branches");
        uint32_t depth = text ? (uint32_t)strtoul(text, NULL, 10) : 0;
        least = depth && (!least || depth < least) ? depth : least;
    }
    return least;
}

/* ---- Loads on Sapphire Rapids, and on the large cores from Alder Lake on ---- */

static bool is_raw(const struct pk_request *request, uint64_t config)
{
    return request->attr.type == PERF_TYPE_RAW &&
           (request->attr.config & EVENT_AND_UMASK) == config;
}

static struct pk_error *insert_auxiliary(pk_request_vec *requests, size_t leader)
{
    for (size_t i = 0; i < PK_COUNT(CORE_PMUS); i++) {
        PK_AUTO_FREE char *terms = pk_pmu_event_terms(CORE_PMUS[i], LOADS_AUXILIARY);
        if (!terms || !pk_pmu_add(CORE_PMUS[i], LOADS_AUXILIARY, requests))
            continue;
        struct pk_request *items = requests->items, auxiliary = items[requests->count - 1];
        memmove(&items[leader + 1], &items[leader], (requests->count - 1 - leader) * sizeof *items);
        auxiliary.only_counts = auxiliary.unwritten = true;
        items[leader] = auxiliary;
        items[leader + 1].member = true;
        return pk_request_apply_terms(&items[leader], CORE_PMUS[i], terms);
    }
    return NULL;
}

struct pk_error *pk_requests_add_auxiliaries(pk_request_vec *requests)
{
    size_t leader = 0;
    bool has_auxiliary = false;
    for (size_t i = 0; i < requests->count; i++) {
        const struct pk_request *request = &requests->items[i];
        leader = request->member ? leader : i;
        has_auxiliary =
            (request->member && has_auxiliary) || is_raw(request, LOADS_AUXILIARY_CONFIG);
        if (has_auxiliary || !is_raw(request, LOADS_CONFIG))
            continue;
        size_t before = requests->count;
        PK_TRY(insert_auxiliary(requests, leader));
        i += requests->count - before;
        has_auxiliary = true;
    }
    return NULL;
}

/* ---- Refusals ---- */

static bool takes_without_precision(struct perf_event_attr attr)
{
    attr.precise_ip = attr.inherit = attr.enable_on_exec = 0;
    attr.disabled = 1;
    return pk_kernel_takes(&attr);
}

struct pk_error *pk_explain_branch_refusal(const struct pk_request *request)
{
    const struct perf_event_attr *attr = &request->attr;
    bool is_brs = pk_cpu_has_brs(), has_records = is_brs || pk_cpu_has_branch_records();
    if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK &&
        !takes_branches(attr->branch_sample_type))
        return pk_fail("this machine has no LBR call stacks for %s; leave out --call-graph lbr, "
                       "and pkrec unwinds whole stacks itself",
                       request->name);
    if (attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT ||
        attr->type == PERF_TYPE_BREAKPOINT)
        return pk_fail(
            "%s is a software event, and the CPU gives branch records only with its own; "
            "use %s--branch-source software",
            request->name, has_records ? "a hardware event, or " : "");
    if (!has_records)
        return pk_fail("this machine has no branch records (LBR) for %s, as is usual in a virtual "
                       "machine; use --branch-source software",
                       request->name);
    if (is_brs)
        return pk_fail("this CPU gives branch records only for the event " PK_BRS_EVENT
                       ", with -b and a period over 16; leave out -e, -F and -j");
    if (attr->precise_ip && takes_without_precision(*attr))
        return pk_fail(
            "this CPU has no branch records for precise events; leave out the modifier p "
            "of %s",
            request->name);
    if (!takes_branches(attr->branch_sample_type))
        return pk_fail(
            "this CPU cannot filter its branch records so; use -b, or other words for -j");
    return pk_fail("this CPU has branch records, but not for %s; use cycles", request->name);
}
