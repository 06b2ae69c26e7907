#include "format/command/command.h"
#include "readers/input/input.h"

static const struct pk_command command = {
    .usage = "[OPTION]... [FILE]",
    .summary = "Convert perf.data, trace.dat, ftrace text, `perf script` text or folded stacks to\n"
               ".pkd, with the names and source lines that can be found embedded.",
    .examples = "  pkread perf.data > run.pkd\n"
                "  pkread --symfs rootfs/ perf.data.zst -o run.pkd\n"
                "  perf record -o - -- ./cmd | pkread | pkreport\n",
};

static struct pk_error *run(struct pk_input_options *input, struct pk_destination *destination,
                            struct pk_operands operands)
{
    PK_TRY(pk_input_take_operand(input, operands));
    PK_TRY(pk_destination_open(destination, PK_CONTENT_RECORDING));
    return pk_input_convert(input, destination->fd);
}

int main(int argc, char **argv)
{
    struct pk_input_options input = {0};
    struct pk_destination destination = {0};
    const struct pk_option_group groups[] = {
        {"Input and output", pk_input_option_table, &input},
        {"Input and output", pk_destination_options, &destination},
        {0},
    };
    struct pk_operands operands = pk_options_parse(&command, groups, argc, argv);
    return pk_command_status(
        pk_destination_close(&destination, run(&input, &destination, operands)));
}
