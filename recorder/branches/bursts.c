#include "recorder/branches/bursts.h"

#include <inttypes.h>

#include "format/command/command.h"
#include "format/command/facts.h"
#include "format/command/notes.h"
#include "format/command/thread.h"
#include "recorder/branches/burst.h"
#include "recorder/rings/layout.h"
#include "recorder/stops/notice.h"
#include "recorder/stops/registers.h"
#include "recorder/stops/stops.h"
#include "recorder/system/system_files.h"

enum {
    /* Most of the cost is for the stop and its pages, so bursts are long. perf.data has room for
     * 2,728. */
    BURST_BRANCHES = 2048,
    DEFAULT_RATE = 64000,
    TICK_NS = 8000000,
    MOST_NAMED_INSTRUCTIONS = 5,
    /* A burst that ends within this many instructions leaves its code all but uncounted. */
    STUNTED_INSTRUCTIONS = 1000,
    FEWEST_STUNTED_TO_WARN = 5,
    LEAST_STUNTED_PERCENT = 5,
};

#define EVENT_ID (UINT64_MAX - 'b') /* the kernel counts its own from 1 */

static const char *const END_NAMES[PK_BURST_END_COUNT] = {
    [PK_BURST_FULL] = "full",
    [PK_BURST_LONG] = "long",
    [PK_BURST_SYSTEM_CALL] = "system_call",
    [PK_BURST_CLOCK] = "clock",
    [PK_BURST_ABSENT_PAGE] = "absent_page",
    [PK_BURST_DEVICE] = "device",
    [PK_BURST_FAULT] = "fault",
    [PK_BURST_UNHANDLED] = "unhandled",
    [PK_BURST_UNKNOWN] = "unknown_register",
    [PK_BURST_RESUMED] = "resumed",
};

struct burst_record {
    struct perf_event_header header;
    uint64_t id, address;
    int32_t pid, tid;
    uint64_t time_ns;
    uint32_t cpu, reserved;
    uint64_t period_ns, count;
    struct perf_branch_entry branches[BURST_BRANCHES];
};

struct tally {
    const char *name;
    uint64_t count;
};

typedef PK_VEC(struct tally) tally_vec;

struct pk_bursts {
    struct pk_bursts_setup setup;
    pk_u32_vec cpus;
    struct pk_burst_taker *taker;
    struct pk_stops *stops;

    pthread_mutex_t lock;
    uint64_t ends[PK_BURST_END_COUNT], lost;
    uint64_t count, stunted; /* the second for want of a register */
    char *skew_warning;
    tally_vec unhandled;
    PK_VEC(struct refusal {
        char *cause;
        char *warning;
    }) refusals;
};

struct perf_event_attr pk_bursts_attr(const struct pk_branch_options *options)
{
    uint64_t kinds = options->filter & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL;
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = BURST_BRANCHES * 1000000000ULL / (options->rate ?: DEFAULT_RATE),
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_BRANCH_STACK,
        .branch_sample_type = kinds | PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_NO_FLAGS |
                              PERF_SAMPLE_BRANCH_NO_CYCLES,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .sample_id_all = 1};
}

/* ---- On the lanes ---- */

/* Only the first process is named for each cause. */
static void refuse(void *context, int32_t pid, const char *cause)
{
    struct pk_bursts *bursts = context;
    PK_LOCKED(&bursts->lock);
    pk_vec_each(refusal, &bursts->refusals)
        if (strcmp(refusal->cause, cause) == 0)
            return;
    struct pk_proc_stat task;
    char *warning =
        pk_proc_stat_read((uint32_t)pid, (uint32_t)pid, &task)
            ? pk_format("branch records of %s (pid %d) are missing: %s", task.comm, pid, cause)
            : pk_format("some branch records are missing: %s", cause);
    pk_vec_push(&bursts->refusals, {pk_strdup(cause), warning});
    pk_note("%s", warning);
}

static void count_burst(struct pk_bursts *bursts, const struct pk_burst *burst, bool lost)
{
    PK_LOCKED(&bursts->lock);
    bursts->ends[burst->end]++;
    bursts->lost += lost;
    bursts->count++;
    bursts->stunted += burst->end == PK_BURST_UNKNOWN && burst->instructions < STUNTED_INSTRUCTIONS;
    if (!burst->unhandled)
        return;
    pk_vec_each(tally, &bursts->unhandled)
        if (tally->name == burst->unhandled) {
            tally->count++;
            return;
        }
    pk_vec_push(&bursts->unhandled, {burst->unhandled, 1});
}

static bool queue_burst(struct pk_queue *queue, const struct pk_stop *stop,
                        const struct pk_burst *burst, struct burst_record *record)
{
    for (uint32_t i = 0, j = burst->count - 1; i < j; i++, j--) {
        struct perf_branch_entry older = record->branches[i];
        record->branches[i] = record->branches[j];
        record->branches[j] = older;
    }
    size_t size = offsetof(struct burst_record, branches) + burst->count * sizeof *burst->branches;
    record->header =
        (struct perf_event_header){PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, (uint16_t)size};
    record->id = EVENT_ID;
    /* Where the time went. Bursts end after a count of branches, and so at branches' targets. */
    record->address = pk_registers_pc(&stop->registers);
    record->pid = stop->pid;
    record->tid = stop->tid;
    record->time_ns = stop->time_ns;
    record->cpu = stop->cpu;
    record->reserved = 0;
    record->period_ns = stop->period_ns;
    record->count = burst->count;
    return pk_queue_add(queue, PK_PRIORITY_SAMPLE, &(struct pk_bytes){(const char *)record, size},
                        1);
}

static bool visit(void *context, const struct pk_stop *stop)
{
    struct pk_bursts *bursts = context;
    struct burst_record record;
    struct pk_burst burst = {.branches = record.branches,
                             .capacity = BURST_BRANCHES,
                             .filter = bursts->setup.options->filter};
    pk_stop_notice_queue(bursts->setup.queue, stop, EVENT_ID);
    if (!pk_registers_are_64_bit(&stop->registers))
        refuse(bursts, stop->pid, "software takes them only from 64-bit programs");
    else if (pk_burst_take(bursts->taker, stop, &burst))
        count_burst(bursts, &burst,
                    burst.count && !queue_burst(bursts->setup.queue, stop, &burst, &record));
    return true;
}

/* ---- Starting and ending ---- */

static struct pk_error *add_target(struct pk_bursts *bursts)
{
    const struct pk_target *target = bursts->setup.target;
    if (target->kind == PK_TARGET_COMMAND)
        return pk_stops_add_thread(bursts->stops, bursts->setup.command_pid);
    pk_vec_each(tid, &target->threads)
        PK_TRY(pk_stops_add_thread(bursts->stops, (int32_t)*tid));
    if (target->kind == PK_TARGET_PROCESSES)
        pk_vec_each(pid, &target->processes)
            PK_TRY(pk_stops_add_process(bursts->stops, (int32_t)*pid));
    return NULL;
}

struct pk_error *pk_bursts_create(const struct pk_bursts_setup *setup, struct pk_bursts **made)
{
    if (!setup->options->filter)
        return NULL;
    struct pk_bursts *bursts = *made = PK_NEW(struct pk_bursts);
    *bursts = (struct pk_bursts){.setup = *setup, .lock = PTHREAD_MUTEX_INITIALIZER};
    pk_vec_each(cpu, &setup->target->online_cpus)
        if (pk_target_samples_cpu(setup->target, *cpu))
            pk_vec_push(&bursts->cpus, *cpu);
    PK_TRY(pk_burst_taker_create(bursts->cpus.count, &bursts->taker));
    uint64_t period_ns = pk_bursts_attr(setup->options).sample_period;
    bursts->stops = pk_stops_create(&(struct pk_stops_client){
        .period_ns = period_ns,
        .ticks_a_period = (uint32_t)(period_ns / TICK_NS),
        .cpus = &bursts->cpus,
        .inherit = !setup->no_inherit && setup->target->kind != PK_TARGET_THREADS,
        .wants_tracees = true,
        .visit = visit,
        .refused = refuse,
        .context = bursts});
    pk_stops_turn(bursts->stops, false);
    return add_target(bursts);
}

void pk_bursts_destroy(struct pk_bursts *bursts)
{
    if (!bursts)
        return;
    pk_stops_destroy(bursts->stops);
    pk_burst_taker_destroy(bursts->taker);
    pk_vec_each(refusal, &bursts->refusals) {
        free(refusal->cause);
        free(refusal->warning);
    }
    pk_vec_free(&bursts->refusals);
    free(bursts->skew_warning);
    pk_vec_free(&bursts->unhandled);
    pk_vec_free(&bursts->cpus);
    free(bursts);
}

void pk_bursts_describe(const struct pk_bursts *bursts, struct pk_perf_decoder *decoder)
{
    if (!bursts)
        return;
    struct pk_perf_event event = {.name = PK_BURST_EVENT,
                                  .attr = pk_bursts_attr(bursts->setup.options)};
    pk_perf_decoder_id(decoder, EVENT_ID, pk_perf_decoder_event(decoder, &event));
}

void pk_bursts_turn(struct pk_bursts *bursts, bool on)
{
    if (bursts && bursts->stops)
        pk_stops_turn(bursts->stops, on);
}

static int compare_tallies(const void *first, const void *second)
{
    const struct tally *a = first, *b = second;
    return PK_COMPARE(b->count, a->count) ?: strcmp(a->name, b->name);
}

static void warn_of_skew(struct pk_bursts *bursts)
{
    if (bursts->stunted < FEWEST_STUNTED_TO_WARN ||
        100 * bursts->stunted < LEAST_STUNTED_PERCENT * bursts->count)
        return;
    bursts->skew_warning =
        pk_format("floating-point and vector loops have too few executions, or none: %" PRIu64
                  "%% of the bursts needed the vector registers of a thread that is unsafe to "
                  "trace, as it has an event loop, children or threads that do I/O. Times are "
                  "right; for counts, run that code in a thread or program that only computes",
                  100 * bursts->stunted / bursts->count);
    pk_note("%s", bursts->skew_warning);
}

uint64_t pk_bursts_stop(struct pk_bursts *bursts)
{
    if (!bursts)
        return 0;
    pk_stops_destroy(PK_TAKE(bursts->stops));
    warn_of_skew(bursts);
    pk_vec_sort(&bursts->unhandled, compare_tallies);
    struct pk_lost_record record = {.header = {.type = PERF_RECORD_LOST, .size = sizeof record},
                                    .id = EVENT_ID,
                                    .count = bursts->lost,
                                    .trailer = {.time_ns = pk_monotonic_ns(), .id = EVENT_ID}};
    if (bursts->lost)
        pk_queue_add(bursts->setup.queue, PK_PRIORITY_FINAL,
                     &(struct pk_bytes){(const char *)&record, sizeof record}, 1);
    return bursts->lost;
}

static void write_tallies(struct pk_writer *writer, const char *key, const struct tally *tallies,
                          size_t count)
{
    PK_AUTO_FREE char *text = NULL;
    for (size_t i = 0; i < count; i++) {
        PK_AUTO_FREE char *before = text;
        text = pk_format("%s%s%s=%" PRIu64, i ? before : "", i ? " " : "", tallies[i].name,
                         tallies[i].count);
    }
    if (text)
        pk_writer_fact(writer, key, text);
}

void pk_bursts_write_facts(const struct pk_bursts *bursts, struct pk_writer *writer)
{
    if (!bursts)
        return;
    struct tally ends[PK_BURST_END_COUNT];
    size_t count = 0;
    for (size_t end = 0; end < PK_BURST_END_COUNT; end++)
        if (bursts->ends[end])
            ends[count++] = (struct tally){END_NAMES[end], bursts->ends[end]};
    write_tallies(writer, PK_FACT_BURST_ENDS, ends, count);
    write_tallies(writer, PK_FACT_BURST_UNHANDLED, bursts->unhandled.items,
                  PK_MIN(bursts->unhandled.count, MOST_NAMED_INSTRUCTIONS));
    pk_vec_each(refusal, &bursts->refusals)
        pk_writer_fact(writer, PK_FACT_WARNING, refusal->warning);
    if (bursts->skew_warning)
        pk_writer_fact(writer, PK_FACT_WARNING, bursts->skew_warning);
}
