#include "reporters/view/table/print.h"
#include "reporters/view/trace/views.h"

struct options {
    struct pk_scan_options scan;
    struct pk_selection selection;
    struct pk_table_options table;
    struct pk_destination destination;
    struct pk_listing_options listing;
    bool profile;
    const char *histogram;
};

static const struct pk_command COMMAND = {
    .usage = "[OPTION]... [FILE]",
    .summary = "Prints trace records as the kernel does, or sums up the calls that they show.",
    .examples = "  pkrec --ftrace-event 'sched:*' -- make | pktrace\n"
                "  pktrace --comm kworker/0:1 trace.dat\n"
                "  pkrec --ftrace function_graph -- ./cmd | pktrace --profile\n"
                "  pktrace --histogram vfs_read run.pkd\n",
};

static const struct pk_option OPTIONS[] = {
    {"profile", 0, NULL, "give calls and time for each function", pk_parse_flag,
     offsetof(struct options, profile)},
    {"histogram", 0, "FUNCTION", "show how long its calls took", pk_parse_text,
     offsetof(struct options, histogram)},
    {"ns", 0, NULL, "print the times of raw records to the nanosecond", pk_parse_flag,
     offsetof(struct options, listing.nanoseconds)},
    {"wall", 0, NULL, "print times by the wall clock", pk_parse_flag,
     offsetof(struct options, listing.wall_clock)},
    {0},
};

static struct pk_error *check(const struct options *options)
{
    if (options->profile && options->histogram)
        return pk_fail_usage("give --profile or --histogram, not both");
    const struct pk_table_options *table = &options->table;
    if (!options->profile && !options->histogram &&
        (table->format != PK_FORMAT_TEXT || table->sort || table->percent_limit > 0))
        return pk_fail_usage("table options need --profile or --histogram; "
                             "pkscript --format jsonl gives records as JSON");
    return NULL;
}

static struct pk_error *print_table(struct options *options, struct pk_scan *scan)
{
    PK_CLEANUP(pk_table_deinit)
    struct pk_table table = {.percent_limit = options->table.percent_limit};
    PK_TRY(options->histogram ? pk_trace_histogram_table(scan, options->histogram, &table)
                              : pk_trace_profile_table(scan, &table));
    pk_table_add_input(&table, NULL, pk_scan_summary(scan));
    PK_TRY(pk_table_sort_by(&table, options->table.sort));
    return pk_table_print(&table, &options->table, &options->destination);
}

static struct pk_error *print_records(struct options *options, struct pk_scan *scan)
{
    struct pk_destination *destination = &options->destination;
    PK_TRY(pk_destination_open(destination, PK_CONTENT_PRIVATE_TEXT));
    return pk_destination_close(destination,
                                pk_trace_list(scan, options->listing, destination->fd));
}

static struct pk_error *run(struct options *options, struct pk_operands operands)
{
    PK_TRY(check(options));
    PK_TRY(pk_input_take_operand(&options->scan.input, operands));
    bool as_table = options->profile || options->histogram;
    options->scan.selection = &options->selection;
    options->scan.want = as_table ? PK_CALL_SPAN_WANTS : PK_LISTING_WANTS;
    PK_CLEANUP(pk_scan_close_at) struct pk_scan *scan = NULL;
    PK_TRY(pk_scan_open(&options->scan, &scan));
    PK_TRY(as_table ? print_table(options, scan) : print_records(options, scan));
    return pk_scan_finish(scan);
}

int main(int argc, char **argv)
{
    struct options options = {0};
    const struct pk_option_group groups[] = {
        {"Views", OPTIONS, &options},
        {"Tables", pk_table_option_table, &options.table},
        {"Selection", pk_selection_option_table, &options.selection},
        {"Input", pk_input_option_table, &options.scan.input},
        {"Output", pk_destination_options, &options.destination},
        {0},
    };
    struct pk_operands operands = pk_options_parse(&COMMAND, groups, argc, argv);
    int status = pk_command_status(run(&options, operands));
    pk_selection_deinit(&options.selection);
    return status;
}
