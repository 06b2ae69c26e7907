/* pkinfo: what is inside a recording, and how good it is. */
#include "format/command/command.h"
#include "reporters/view/info/info.h"

enum format {
    TEXT,
    CSV,
    JSON,
};

struct settings {
    struct pk_scan_options scan;
    struct pk_selection selection;
    struct pk_destination destination;
    int format; /* enum format */
    bool check, verbose, raw;
};

static struct pk_error *parse_format(const char *text, void *field)
{
    static const char *const names[] = {"text", "csv", "json", NULL};
    return pk_parse_choice(text, names, field);
}

#define FIELD(member) offsetof(struct settings, member)

static const struct pk_option info_options[] = {
    {"check", 0, NULL, "verify every byte; exit with 3 if any is damaged", pk_parse_flag,
     FIELD(check)},
    {"verbose", 'v', NULL, "list every run and object, with build IDs", pk_parse_flag,
     FIELD(verbose)},
    {"format", 0, "FORMAT", "text, csv or json", parse_format, FIELD(format)},
    {"raw", 0, NULL, "in CSV, put no ' before text that looks like a formula", pk_parse_flag,
     FIELD(raw)},
    {0},
};

static const struct pk_command command = {
    .usage = "[OPTION]... [FILE]",
    .summary = "Show what is inside a recording and how good it is.",
    .examples = "  pkinfo run.pkd\n"
                "  pkinfo --check run.pkd\n"
                "  pkinfo --format json perf.data\n",
};

static struct pk_error *print(const struct settings *settings, const struct pk_info *info)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output out = {.fd = settings->destination.fd};
    if (settings->format == JSON)
        pk_info_write_json(&out, info);
    else if (settings->format == CSV)
        pk_info_write_csv(&out, info, settings->raw);
    else
        pk_info_write_text(&out, info);
    return pk_output_flush(&out);
}

static struct pk_error *run(struct settings *settings, struct pk_operands operands)
{
    PK_TRY(pk_input_take_operand(&settings->scan.input, operands));
    PK_TRY(pk_destination_open(&settings->destination, PK_CONTENT_PRIVATE_TEXT));
    settings->scan.input.naming.offline = true;
    settings->scan.want =
        PK_OBJECT_CENSUS_WANTS | PK_WANT_TRACES | (settings->check ? PK_WANT_VERIFIED : 0);
    PK_CLEANUP(pk_scan_close_at) struct pk_scan *scan = NULL;
    PK_TRY(pk_scan_open(&settings->scan, &scan));
    PK_CLEANUP(pk_object_census_deinit) struct pk_object_census census = {0};
    for (struct pk_step step = {0}; step.kind != PK_STEP_END;) {
        PK_TRY(pk_scan_next(scan, &step));
        pk_object_census_add(&census, &step);
    }
    struct pk_info info = {pk_scan_summary(scan), &census, settings->check, settings->verbose};
    PK_TRY(print(settings, &info));
    return pk_scan_finish(scan);
}

int main(int argc, char **argv)
{
    struct settings settings = {.scan.selection = &settings.selection};
    const struct pk_option_group groups[] = {
        {"Options", info_options, &settings},
        {"Options", pk_destination_options, &settings.destination},
        {"Selection", pk_selection_option_table, &settings.selection},
        {"Input", pk_input_option_table, &settings.scan.input},
        {0},
    };
    struct pk_error *error = run(&settings, pk_options_parse(&command, groups, argc, argv));
    pk_selection_deinit(&settings.selection);
    return pk_command_status(pk_destination_close(&settings.destination, error));
}
