#include "reporters/view/annotate/annotation_table.h"
#include "reporters/view/table/print.h"

struct options {
    struct pk_annotation_options annotation;
    struct pk_table_options table;
    struct pk_input_options input;
    struct pk_selection selection;
    struct pk_destination destination;
};

static const struct pk_command command = {
    .usage = "[OPTION]... SYMBOL [FILE]",
    .summary = "Show a function's source lines and instructions, each with its cost.",
    .examples = "  pkrec -- ./cmd | pkannotate main\n"
                "  pkannotate --no-asm --percent-limit 1 main run.pkd\n"
                "  pkannotate --no-source --format csv main perf.data\n",
};

#define FIELD(member) offsetof(struct pk_annotation_options, member)

static const struct pk_option own_options[] = {
    {"no-asm", 0, NULL, "show only the source lines", pk_parse_flag, FIELD(no_instructions)},
    {"no-source", 0, NULL, "show only the instructions", pk_parse_flag, FIELD(no_lines)},
    {"source-dir", 0, "DIR", "look for source files in DIR first", pk_parse_text,
     FIELD(source_dir)},
    {"newer-source", 0, NULL, "show source files even if they are newer than the binary",
     pk_parse_flag, FIELD(newer_source)},
    {0},
};

static bool names_recording(const char *word)
{
    const char *suffix = strrchr(word, '.');
    return suffix && (strcmp(suffix, ".pkd") == 0 || strcmp(suffix, ".data") == 0) &&
           access(word, F_OK) == 0;
}

static struct pk_error *check_usage(struct options *options, struct pk_operands operands)
{
    if (!operands.count || names_recording(operands.items[0]))
        return pk_fail_usage(
            "name a function, as in `pkannotate main run.pkd`; pkreport lists them");
    if (options->annotation.no_lines && options->annotation.no_instructions)
        return pk_fail_usage("--no-asm and --no-source leave nothing to show; drop one");
    return pk_input_take_operand(&options->input,
                                 (struct pk_operands){operands.items + 1, operands.count - 1});
}

/* Damage or a selection may be why the function was not found. Takes `absence`. */
static struct pk_error *explain_absence(struct pk_error *absence, struct pk_scan *scan)
{
    struct pk_error *damage = pk_scan_finish(scan);
    if (!damage)
        return absence;
    pk_note("%s", absence->message);
    pk_error_free(absence);
    return damage;
}

static struct pk_error *run(struct options *options, struct pk_operands operands)
{
    PK_TRY(check_usage(options, operands));
    PK_CLEANUP(pk_annotation_deinit) struct pk_annotation annotation = {.name = operands.items[0]};
    PK_TRY(pk_annotation_read(&annotation, &(struct pk_scan_options){
                                               .input = options->input,
                                               .selection = &options->selection,
                                           }));
    enum pk_table_format format = options->table.format;
    options->annotation.symfs = options->input.naming.symfs;
    options->annotation.as_data =
        format == PK_FORMAT_CSV || format == PK_FORMAT_JSON || options->table.sort;
    options->annotation.full_names = options->table.full_names;
    PK_CLEANUP(pk_table_deinit)
    struct pk_table table = {.percent_limit = options->table.percent_limit};
    struct pk_error *error = pk_annotation_tabulate(&annotation, &options->annotation, &table);
    if (error)
        return explain_absence(error, annotation.scan);
    PK_TRY(pk_table_sort_by(&table, options->table.sort));
    PK_TRY(pk_table_print(&table, &options->table, &options->destination));
    return pk_scan_finish(annotation.scan);
}

int main(int argc, char **argv)
{
    struct options options = {0};
    const struct pk_option_group groups[] = {
        {"Annotation", own_options, &options.annotation},
        {"Table", pk_table_option_table, &options.table},
        {"Input", pk_input_option_table, &options.input},
        {"Output", pk_destination_options, &options.destination},
        {"Selection", pk_selection_option_table, &options.selection},
        {0},
    };
    struct pk_error *error = run(&options, pk_options_parse(&command, groups, argc, argv));
    pk_selection_deinit(&options.selection);
    return pk_command_status(error);
}
