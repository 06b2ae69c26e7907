#include "reporters/view/blocks/tables.h"
#include "reporters/view/browser/browser.h"
#include "reporters/view/table/print.h"

struct options {
    bool total_cycles; /* perf's name for what is the default here */
    bool branches, from_samples, by_start;
    struct pk_table_options table;
    struct pk_scan_options scan;
    struct pk_selection selection;
    struct pk_destination destination;
};

static const struct pk_command command = {
    .usage = "[OPTION]... [FILE]",
    .summary =
        "List the hottest program blocks: from branch records where the recording has them,\n"
        "else from its samples.",
    .examples = "  pkblocks --total-cycles --percent-limit 1\n"
                "  pkrec -- ./cmd | pkblocks --percent-limit 1\n"
                "  pkblocks --branches --sort mispredicted perf.data\n",
};

#define FIELD(member) offsetof(struct options, member)

static const struct pk_option own_options[] = {
    {"total-cycles", 0, NULL, "rank blocks by their total cost (the default)", pk_parse_flag,
     FIELD(total_cycles)},
    {"by-start", 0, NULL, "give each start of a block its own row", pk_parse_flag, FIELD(by_start)},
    {"branches", 0, NULL, "list branches: how often taken and mispredicted, and loops' trips",
     pk_parse_flag, FIELD(branches)},
    {"from-samples", 0, NULL, "make blocks from samples, even where there are branch records",
     pk_parse_flag, FIELD(from_samples)},
    {0},
};

/* What a table refers to. */
struct model {
    struct pk_scan *scan;
    struct pk_blocks blocks;
    struct pk_branch_profile branches;
};

static void destroy_model(void *object)
{
    struct model *model = object;
    pk_scan_close(model->scan);
    pk_blocks_deinit(&model->blocks);
    pk_branch_profile_deinit(&model->branches);
    free(model);
}

static bool uses_fields(const struct pk_table_options *table)
{
    return table->format == PK_FORMAT_CSV || table->format == PK_FORMAT_JSON || table->sort;
}

static struct pk_error *tabulate_branches(const struct options *options, struct model *model,
                                          struct pk_table *table)
{
    PK_TRY(pk_branch_profile_read(model->scan, &model->branches));
    const struct pk_summary *summary = pk_scan_summary(model->scan);
    if (summary->samples && !summary->branches)
        return pk_fail("%s has no branch records; record with `pkrec -b`, or drop --branches",
                       summary->name);
    /* Data has each branch once, and so has a table in the user's own order. */
    pk_branches_tabulate(&model->branches, summary, !uses_fields(&options->table), table);
    return NULL;
}

static struct pk_error *tabulate_blocks(const struct options *options, struct model *model,
                                        struct pk_table *table)
{
    model->blocks.ignore_branches = options->from_samples;
    model->blocks.by_start = options->by_start;
    model->blocks.with_time = true;
    model->blocks.with_time_beside_cycles = uses_fields(&options->table);
    PK_TRY(pk_blocks_read(model->scan, &model->blocks));
    pk_blocks_tabulate(&model->blocks, pk_scan_summary(model->scan), table);
    return NULL;
}

/* The table owns the scan. */
static struct pk_error *make_table(const struct options *options,
                                   const struct pk_selection *selection, struct pk_table *table,
                                   struct pk_scan **scan)
{
    struct model *model = PK_NEW(struct model);
    pk_table_keep(table, model, destroy_model);
    struct pk_scan_options wanting = options->scan;
    wanting.selection = selection;
    wanting.want = PK_BLOCKS_WANT | (options->branches ? PK_WANT_BLOCKS : PK_BLOCKS_WANT_SAMPLES);
    wanting.input.naming.code = options->branches;
    PK_TRY(pk_scan_open(&wanting, &model->scan));
    *scan = model->scan;
    PK_TRY((options->branches ? tabulate_branches : tabulate_blocks)(options, model, table));
    table->percent_limit = options->table.percent_limit;
    return pk_table_sort_by(table, options->table.sort);
}

static struct pk_error *rebuild(void *options, const struct pk_selection *selection,
                                struct pk_table *table)
{
    struct pk_scan *scan;
    return make_table(options, selection, table, &scan);
}

static struct pk_error *run(struct options *options, struct pk_operands operands)
{
    PK_TRY(pk_table_check_options(&options->table, &options->destination));
    PK_TRY(pk_input_take_operand(&options->scan.input, operands));
    if (options->branches && (options->from_samples || options->total_cycles || options->by_start))
        return pk_fail_usage("--branches lists no blocks; drop it, or %s",
                             options->from_samples ? "--from-samples"
                             : options->by_start   ? "--by-start"
                                                   : "--total-cycles");
    bool browse = pk_table_wants_browser(&options->table, &options->destination);
    if (browse)
        PK_TRY(pk_input_pin(&options->scan.input));
    PK_CLEANUP(pk_table_deinit) struct pk_table table = {0};
    struct pk_scan *scan;
    PK_TRY(make_table(options, &options->selection, &table, &scan));
    struct pk_browser_options browser = {.scan = &options->scan,
                                         .percent_limit = table.percent_limit,
                                         .rebuild = rebuild,
                                         .context = options,
                                         .by_start = options->branches ? NULL : &options->by_start};
    PK_TRY(browse ? pk_browse(&browser, &table)
                  : pk_table_print(&table, &options->table, &options->destination));
    return pk_scan_finish(scan);
}

int main(int argc, char **argv)
{
    struct options options = {.scan.selection = &options.selection};
    const struct pk_option_group groups[] = {
        {"Blocks", own_options, &options},
        {"Table", pk_table_option_table, &options.table},
        {"Browser", pk_browser_option_table, &options.table},
        {"Input", pk_input_option_table, &options.scan.input},
        {"Output", pk_destination_options, &options.destination},
        {"Selection", pk_selection_option_table, &options.selection},
        {0},
    };
    struct pk_error *error = run(&options, pk_options_parse(&command, groups, argc, argv));
    pk_input_unpin(&options.scan.input);
    pk_selection_deinit(&options.selection);
    return pk_command_status(error);
}
