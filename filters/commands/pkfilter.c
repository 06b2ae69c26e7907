#include "filters/commands/filter.h"
#include "format/command/command.h"

static const struct pk_command command = {
    .usage = "[OPTION]... [FILE]",
    .summary = "Keep the part of a recording that the selection matches, as .pkd.\n"
               "Lists are unions, and different options intersect.",
    .examples = "  pkfilter --cpu 0,1 < run.pkd | pkdiff base.pkd\n"
                "  pkfilter --time +500ms,+2s --comm worker run.pkd -o part.pkd\n"
                "  pkfilter damaged.pkd > salvaged.pkd\n",
};

struct settings {
    struct pk_input_options input;
    struct pk_selection selection;
    struct pk_destination destination;
};

static struct pk_error *run(struct settings *settings, struct pk_operands operands)
{
    PK_TRY(pk_input_take_operand(&settings->input, operands));
    PK_TRY(pk_destination_open(&settings->destination, PK_CONTENT_RECORDING));
    return pk_filter(&settings->input, &settings->selection, settings->destination.fd);
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    const struct pk_option_group groups[] = {
        {"Selection", pk_selection_option_table, &settings.selection},
        {"Input and output", pk_input_option_table, &settings.input},
        {"Input and output", pk_destination_options, &settings.destination},
        {0},
    };
    struct pk_error *outcome = run(&settings, pk_options_parse(&command, groups, argc, argv));
    pk_selection_deinit(&settings.selection);
    return pk_command_status(pk_destination_close(&settings.destination, outcome));
}
