#include "recorder/run/options.h"

#include "format/support/scanner.h"
#include "recorder/rings/sizes.h"

enum {
    NS_PER_MS = 1000000
};

static struct pk_error *parse_milliseconds(const char *text, uint64_t *time_ns)
{
    uint64_t milliseconds;
    if (!pk_text_decimal(pk_text_of(text), &milliseconds) || milliseconds > INT64_MAX / NS_PER_MS)
        return pk_fail_usage("'%s' is not a whole number of milliseconds", text);
    *time_ns = milliseconds * NS_PER_MS;
    return NULL;
}

static struct pk_error *parse_delay(const char *text, void *field)
{
    *(uint64_t *)field = PK_NEVER;
    return strcmp(text, "-1") == 0 ? NULL : parse_milliseconds(text, field);
}

static struct pk_error *parse_duration(const char *text, void *field)
{
    PK_TRY(parse_milliseconds(text, field));
    return *(uint64_t *)field ? NULL : pk_fail_usage("give at least 1 millisecond");
}

#define FIELD(member) offsetof(struct pk_record_options, member)

const struct pk_option pk_record_option_table[] = {
    {"delay", 'D', "MS", "start this long after the workload; -1 waits for --control", parse_delay,
     FIELD(schedule.delay_ns)},
    {"duration", 0, "MS", "finish after recording this long", parse_duration,
     FIELD(schedule.duration_ns)},
    {"control", 0, "fifo:CTL[,ACK]", "obey enable, disable and stop; also fd:N[,M]", pk_parse_text,
     FIELD(control)},
    {"repeat", 0, "N", "record N runs, one after another", pk_parse_positive, FIELD(repeats)},
    {"mmap-pages", 'm', "SIZE", "each CPU's ring, in pages or as in 8M", pk_parse_ring_size,
     FIELD(ring_bytes)},
    {"dry-run", 0, NULL, "print each event's attributes, and record nothing", pk_parse_flag,
     FIELD(dry_run)},
    {"list", 0, NULL, "list this machine's events, or those that match a word", pk_parse_flag,
     FIELD(list)},
    {0},
};

static bool samples_nothing(const struct pk_event_options *events)
{
    pk_vec_each(choice, &events->choices)
        if (strcmp(choice->text, PK_NO_EVENTS) != 0)
            return false;
    return events->choices.count && !pk_wants_waits(events) && !events->syscalls && !events->io &&
           !events->probes.count;
}

struct pk_error *pk_record_options_check(const struct pk_record_options *options)
{
    const struct pk_event_options *events = &options->events;
    bool traces = pk_tracing_requested(&options->tracing);
    if (events->frequency_hz && events->period)
        return pk_fail_usage("give -F or -c, not both");
    if (events->branch_filter && events->stacks.method == PK_STACKS_LBR)
        return pk_fail_usage("-b and -j do not go with --call-graph lbr, which uses the same "
                             "hardware");
    if (samples_nothing(events) && !traces)
        return pk_fail_usage("-e none leaves nothing to record; add --ftrace, --ftrace-event, "
                             "--off-cpu, --sched, --syscalls, --io or --probe");
    if (options->schedule.delay_ns == PK_NEVER && !options->control)
        return pk_fail_usage("--delay -1 waits for `enable`, so it needs --control");
    if (options->repeats && !options->command && !options->schedule.duration_ns)
        return pk_fail_usage("--repeat needs a command, or --duration");
    if (options->target.cgroup && (traces || pk_wants_waits(events) || events->io))
        return pk_fail_usage(
            "--cgroup does not go with tracing, --off-cpu, --sched or --io; use --pid or -a");
    if (options->target.cgroup && events->tracking_event)
        return pk_fail_usage("--cgroup does not go with --tracking-event, as tracking must also "
                             "see processes before they join");
    return NULL;
}

void pk_record_options_deinit(struct pk_record_options *options)
{
    pk_vec_free(&options->events.choices);
    pk_vec_free(&options->events.probes);
    pk_target_options_deinit(&options->target);
    pk_tracing_options_deinit(&options->tracing);
}
