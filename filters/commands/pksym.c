#include "filters/commands/strip.h"
#include "format/command/command.h"

static const struct pk_command command = {
    .usage = "[OPTION]... [FILE]",
    .summary = "Add the names and source lines that this machine can find to a recording, or\n"
               "strip it of what should not be shared.",
    .examples = "  pksym --symfs build/ run.pkd -o named.pkd\n"
                "  pksym --code run.pkd > annotatable.pkd\n"
                "  pksym --strip run.pkd > public.pkd\n",
};

struct settings {
    struct pk_input_options input;
    struct pk_destination destination;
    bool strip;
};

static const struct pk_option options[] = {
    {"code", 0, NULL, "embed the instructions of the sampled functions too", pk_parse_flag,
     offsetof(struct settings, input.naming.code)},
    {"strip", 0, NULL, "remove paths, command lines, host names and trace payloads", pk_parse_flag,
     offsetof(struct settings, strip)},
    {0},
};

static struct pk_error *run(struct settings *settings, struct pk_operands operands)
{
    PK_TRY(pk_input_take_operand(&settings->input, operands));
    PK_TRY(pk_destination_open(&settings->destination, PK_CONTENT_RECORDING));
    if (settings->strip)
        return pk_strip(&settings->input, settings->destination.fd);
    settings->input.naming.rename = true;
    return pk_input_convert(&settings->input, settings->destination.fd);
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    const struct pk_option_group groups[] = {
        {"What to change", options, &settings},
        {"Input and output", pk_input_option_table, &settings.input},
        {"Input and output", pk_destination_options, &settings.destination},
        {0},
    };
    struct pk_operands operands = pk_options_parse(&command, groups, argc, argv);
    return pk_command_status(pk_destination_close(&settings.destination, run(&settings, operands)));
}
