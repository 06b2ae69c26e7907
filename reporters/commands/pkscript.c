#include "format/command/command.h"
#include "reporters/view/script/script.h"

static const struct pk_command command = {
    .usage = "[OPTION]... [FILE]",
    .summary = "Print every record of a recording, as perf script text, CSV or JSON Lines.",
    .examples = "  pkscript run.pkd\n"
                "  pkscript -F comm,pid,tid,time,ip,sym --show-task-events perf.data\n"
                "  pkrec -- ./cmd | pkscript --format jsonl\n",
};

static struct pk_error *run(const struct pk_script_options *options, struct pk_scan_options *input,
                            struct pk_operands operands, struct pk_destination *destination)
{
    PK_TRY(pk_input_take_operand(&input->input, operands));
    PK_TRY(pk_script_want(options, &input->want));
    PK_CLEANUP(pk_scan_close_at) struct pk_scan *scan = NULL;
    PK_TRY(pk_scan_open(input, &scan));
    PK_TRY(pk_destination_open(destination, PK_CONTENT_PRIVATE_TEXT));
    PK_TRY(pk_script_print(options, scan, destination->fd));
    return pk_scan_finish(scan);
}

int main(int argc, char **argv)
{
    PK_CLEANUP(pk_selection_deinit) struct pk_selection selection = {0};
    struct pk_script_options options = {0};
    struct pk_scan_options input = {.selection = &selection};
    struct pk_destination destination = {0};
    const struct pk_option_group groups[] = {
        {"Output", pk_script_option_table, &options},
        {NULL, pk_destination_options, &destination},
        {"Selection", pk_selection_option_table, &selection},
        {"Input", pk_input_option_table, &input.input},
        {0},
    };
    struct pk_operands operands = pk_options_parse(&command, groups, argc, argv);
    struct pk_error *error = run(&options, &input, operands, &destination);
    return pk_command_status(pk_destination_close(&destination, error));
}
