#include "recorder/events/print.h"
#include "recorder/rings/sizes.h"
#include "recorder/run/recording.h"

static const struct pk_command command = {
    .usage = "[OPTION]... [-- COMMAND [ARGUMENT]...]",
    .summary = "Records a command, processes, threads or CPUs, with whole stacks and names.\n"
               "The recording goes to standard output, or from a terminal to ./run.pkd.",
    .examples = "  pkrec -- ./cmd                        then: pkreport\n"
                "  pkrec --delay 500 -- ./cmd > run.pkd  skip the start-up\n"
                "  pkrec --repeat 5 -o new.pkd -- ./cmd  five runs, for pkdiff\n"
                "  pkrec -p 1234 --off-cpu --duration 2000 | pkreport\n"
                "  pkrec -a | pkreport                   the whole machine, until Ctrl-C\n"
                "  pkrec --ftrace-event 'sched:*' -- make | pktrace\n",
    .stop_at_operand = true,
};

static struct pk_error *list_events(const char *pattern)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output out = {.fd = STDOUT_FILENO};
    pk_print_events(&out, pattern);
    return pk_output_flush(&out);
}

static struct pk_error *print_plan(struct pk_recording *recording)
{
    struct pk_plan *plan = &recording->plan;
    size_t ring_bytes = recording->options->ring_bytes;
    size_t cpu_count = recording->target.online_cpus.count;
    pk_plan_fit_stacks(plan, pk_ring_sizes_choose(plan, cpu_count, ring_bytes).samples);
    PK_CLEANUP(pk_output_deinit) struct pk_output out = {.fd = STDOUT_FILENO};
    pk_print_plan(&out, plan);
    const struct pk_branch_options *branches = &recording->options->branches;
    struct pk_request bursts = {.name = PK_BURST_EVENT, .attr = pk_bursts_attr(branches)};
    if (branches->filter)
        pk_print_plan(&out, &(struct pk_plan){.requests = {.items = &bursts, .count = 1}});
    return pk_output_flush(&out);
}

static int record(struct pk_record_options *options)
{
    PK_CLEANUP(pk_recording_deinit) struct pk_recording recording = {0};
    int earlier_status = 0;
    struct pk_error *error = pk_recording_init(&recording, options);
    if (!error)
        error = options->dry_run ? print_plan(&recording)
                                 : pk_recording_run(&recording, &earlier_status);
    int own_status = pk_command_status(error);
    int status = pk_recording_await_workload(&recording);
    if (!own_status || recording.workload.never_ran)
        return earlier_status ? earlier_status : status;
    return options->command && own_status != PK_USAGE ? PK_EXIT_OWN_FAILURE : own_status;
}

/* Exhausted memory unwinds nothing, so its handler has to find the output here. */
static const struct pk_recording_output *output_at_exit;

/* It must not pass for the workload's own status of 1. */
static void exit_as_own_failure(void)
{
    pk_recording_output_abandon(output_at_exit);
    _exit(PK_EXIT_OWN_FAILURE);
}

int main(int argc, char **argv)
{
    PK_CLEANUP(pk_record_options_deinit) struct pk_record_options options = {.own_argv = argv};
    output_at_exit = &options.output;
    at_quick_exit(exit_as_own_failure);
    const struct pk_option_group groups[] = {
        {"What to record", pk_target_option_table, &options.target},
        {"Sampling", pk_event_option_table, &options.events},
        {"Branch records", pk_branch_option_table, &options.branches},
        {"Waits and calls, for pklatency", pk_span_option_table, &options.events},
        {"Tracing", pk_tracing_option_table, &options.tracing},
        {"When and how", pk_record_option_table, &options},
        {"Output", pk_destination_options, &options.output.destination},
        {0},
    };
    struct pk_operands operands = pk_options_parse(&command, groups, argc, argv);
    if (options.list)
        return pk_command_status(list_events(operands.items[0]));
    options.command = operands.count ? operands.items : NULL;
    return record(&options);
}
