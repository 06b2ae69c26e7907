#include "reporters/export/export.h"

static const struct format {
    const char *name;
    pk_exporter *write;
    enum pk_content content;
    bool takes_weight;
} formats[] = {
    {"folded", pk_export_folded, PK_CONTENT_TEXT, true},
    {"pprof", pk_export_pprof, PK_CONTENT_BINARY, true},
    {"firefox", pk_export_firefox, PK_CONTENT_PRIVATE_TEXT, true},
    {"perfetto", pk_export_perfetto, PK_CONTENT_BINARY, false},
    {"perf", pk_export_perf, PK_CONTENT_BINARY, false},
    {"autofdo", pk_export_autofdo, PK_CONTENT_TEXT, false},
    {"llvm", pk_export_llvm, PK_CONTENT_TEXT, false},
    {"bolt", pk_export_bolt, PK_CONTENT_TEXT, false},
    {"csv", pk_export_csv, PK_CONTENT_PRIVATE_TEXT, true},
};

struct settings {
    struct pk_export job;
    struct pk_selection selection;
    struct pk_destination destination;
    int format; /* index in `formats` */
};

static struct pk_error *parse_format(const char *text, void *field)
{
    const char *names[PK_COUNT(formats) + 1] = {0};
    for (size_t i = 0; i < PK_COUNT(formats); i++)
        names[i] = formats[i].name;
    return pk_parse_choice(text, names, field);
}

#define OPTION(member) offsetof(struct settings, job.options.member)

static const struct pk_option own_options[] = {
    {"format", 0, "FORMAT",
     "by default the first: folded, pprof, firefox, perfetto, perf, autofdo, llvm, bolt, csv",
     parse_format, offsetof(struct settings, format)},
    {"no-inline", 0, NULL, "count inlined functions as part of their callers", pk_parse_flag,
     OPTION(no_inline)},
    {"no-stacks", 0, NULL, "leave out each sample's callers, as perf2bolt needs", pk_parse_flag,
     OPTION(no_stacks)},
    {"samples", 0, NULL, "folded: weigh a stack by its samples, not its period", pk_parse_flag,
     OPTION(count_samples)},
    {"no-comm", 0, NULL, "folded: leave out the thread's name before each stack", pk_parse_flag,
     OPTION(no_comm)},
    {"raw", 0, NULL, "csv: no ' before text that looks like a formula, for databases",
     pk_parse_flag, OPTION(raw)},
    {"label", 0, "TEXT", "csv, pprof: mark every sample, for instance with a release",
     pk_parse_text, OPTION(label)},
    {"binary", 0, "NAME", "autofdo, llvm, bolt: the binary; by default, that with most branches",
     pk_parse_text, OPTION(binary)},
    {0},
};

static const struct pk_command command = {
    .usage = "[--format FORMAT] [OPTION]... [FILE]",
    .summary = "Writes a recording in the format of another tool.",
    .examples = "  pkexport --format folded run.pkd > run.folded\n"
                "  pkexport --format pprof run.pkd -o run.pb.gz\n"
                "  pkexport --format perf --time +1,+2 run.pkd -o part.data\n",
};

static struct pk_error *run(struct settings *settings, struct pk_operands operands)
{
    const struct format *format = &formats[settings->format];
    struct pk_export *job = &settings->job;
    if (job->scan_options.weight && !format->takes_weight)
        return pk_fail_usage("--format %s has no weights; leave out --weight", format->name);
    PK_TRY(pk_input_take_operand(&job->scan_options.input, operands));
    PK_TRY(pk_destination_open(&settings->destination, format->content));
    job->scan_options.selection = &settings->selection;
    job->out.fd = settings->destination.fd;
    PK_TRY(format->write(job));
    PK_TRY(pk_output_flush(&job->out));
    return pk_scan_finish(job->scan);
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    const struct pk_option_group groups[] = {
        {"Export", own_options, &settings},
        {NULL, pk_weight_option_table, &settings.job.scan_options.weight},
        {"Input", pk_input_option_table, &settings.job.scan_options.input},
        {"Output", pk_destination_options, &settings.destination},
        {"Selection", pk_selection_option_table, &settings.selection},
        {0},
    };
    struct pk_error *error = run(&settings, pk_options_parse(&command, groups, argc, argv));
    pk_scan_close(settings.job.scan);
    pk_output_deinit(&settings.job.out);
    pk_selection_deinit(&settings.selection);
    return pk_command_status(pk_destination_close(&settings.destination, error));
}
