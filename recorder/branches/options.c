#include "recorder/branches/options.h"

#include "format/command/notes.h"
#include "recorder/events/hardware.h"
#include "recorder/stops/registers.h"

enum {
    CLOCK_HZ = 499, /* half the usual, to make room for what the bursts cost */
    LOWEST_RATE = 1000,
    HIGHEST_RATE = 10000000,
    HARDWARE_ONLY = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_IN_TX |
                    PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_HW_INDEX,
};

static struct pk_error *parse_source(const char *text, void *field)
{
    static const char *const names[] = {"hardware", "software", NULL};
    int index;
    PK_TRY(pk_parse_choice(text, names, &index));
    *(enum pk_branch_source *)field = (enum pk_branch_source)(PK_BRANCHES_HARDWARE + index);
    return NULL;
}

static struct pk_error *parse_rate(const char *text, void *field)
{
    PK_TRY(pk_parse_u64(text, field));
    uint64_t rate = *(uint64_t *)field;
    return rate >= LOWEST_RATE && rate <= HIGHEST_RATE
               ? NULL
               : pk_fail_usage("give a number from %d to %d", LOWEST_RATE, HIGHEST_RATE);
}

#define FIELD(member) offsetof(struct pk_branch_options, member)

const struct pk_option pk_branch_option_table[] = {
    {"branch-source", 0, "SOURCE", "hardware or software (default: hardware if there is any)",
     parse_source, FIELD(source)},
    {"branch-rate", 0, "N", "in software, about N branches for each second of CPU time", parse_rate,
     FIELD(rate)},
    {0},
};

/* What software cannot do of this, or NULL. */
static const char *find_obstacle(uint64_t filter, bool cpu_wide)
{
    if (!PK_CAN_STOP)
        return "only on x86-64; leave out -b and -j, and pkblocks finds the blocks from samples";
    if (cpu_wide)
        return "by stopping threads, which is not safe for whole CPUs or cgroups; give a command, "
               "--pid or --tid";
    if (filter & PERF_SAMPLE_BRANCH_PLM_ALL && !(filter & PERF_SAMPLE_BRANCH_USER))
        return "only in user space; leave k and hv out of -j";
    return filter & HARDWARE_ONLY
               ? "without stack, in_tx, abort_tx and hw_index; leave them out of -j"
               : NULL;
}

struct pk_error *pk_branch_source_choose(struct pk_branch_options *options,
                                         struct pk_event_options *events, bool cpu_wide,
                                         bool dry_run)
{
    if (!events->branch_filter)
        return options->source || options->rate
                   ? pk_fail_usage("--branch-source and --branch-rate need -b or -j")
                   : NULL;
    const char *because = options->source ? "" : "this machine has no branch records (LBR), and ";
    if (!options->source && pk_cpu_has_branch_records())
        options->source = PK_BRANCHES_HARDWARE;
    if (options->source == PK_BRANCHES_HARDWARE)
        return options->rate ? pk_fail_usage("--branch-rate is for --branch-source software; the "
                                             "hardware follows -F and -c")
                             : NULL;
    if (dry_run && !options->source) {
        pk_note("this machine has no branch records (LBR); for what a recording would do instead, "
                "add --branch-source software");
        return NULL;
    }
    const char *obstacle = find_obstacle(events->branch_filter, cpu_wide);
    if (obstacle)
        return pk_fail("%ssoftware takes branch records %s", because, obstacle);
    options->filter = events->branch_filter;
    events->branch_filter = 0;
    if (!events->choices.count && !events->frequency_hz && !events->period)
        events->frequency_hz = CLOCK_HZ;
    return NULL;
}
