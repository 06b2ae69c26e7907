/* pkdiff: what changed. */
#include <errno.h>

#include "format/support/scanner.h"
#include "reporters/model/latency/latency.h"
#include "reporters/view/browser/browser.h"
#include "reporters/view/diff/diff.h"
#include "reporters/view/table/print.h"

#define PREVIOUS_RECORDING "run.pkd.old"

struct settings {
    struct pk_diff_options diff;
    struct pk_input_options input;
    struct pk_selection selection;
    struct pk_table_options table;
    struct pk_destination destination;
    struct pk_span_choice spans;
    bool latency;
    bool force; /* for perf's sake: we never refuse a file for its owner */
    pk_input_options_vec inputs;
};

static struct pk_error *parse_compute(const char *text, void *field)
{
    static const char *const names[] = {"change",      "delta",  "delta-abs", "ratio",
                                        "wdiff:W1,W2", "cycles", NULL};
    struct pk_diff_formula *formula = field;
    struct pk_scanner rest = pk_scanner_over(pk_text_of(text));
    if (pk_scanner_take(&rest, "wdiff")) {
        formula->compute = PK_COMPUTE_WDIFF;
        bool is_valid = pk_scanner_take(&rest, ":") &&
                        pk_scanner_digits(&rest, 10, &formula->base_weight) &&
                        pk_scanner_take(&rest, ",") &&
                        pk_text_decimal(pk_scanner_rest(&rest), &formula->new_weight);
        return is_valid ? NULL : pk_fail_usage("wdiff takes two whole weights, as in wdiff:1,2");
    }
    int index;
    PK_TRY(pk_parse_choice(text, names, &index));
    formula->compute = (enum pk_diff_compute)index;
    return NULL;
}

#define FIELD(member) offsetof(struct settings, member)

static const struct pk_option diff_options[] = {
    {"compute", 'c', "WHAT", "change (default), delta, delta-abs, ratio, wdiff:W1,W2 or cycles",
     parse_compute, FIELD(diff.formula)},
    {"sort", 's', "KEYS",
     "a row for each: dso symbol srcline offset comm pid tid cpu field:NAME ...", pk_parse_text,
     FIELD(diff.sort)},
    {"children", 0, NULL, "compare totals, with what each function calls", pk_parse_flag,
     FIELD(diff.children)},
    {"no-inline", 0, NULL, "count inlined code as the function that holds it", pk_parse_flag,
     FIELD(diff.no_inline)},
    {"percentage", 0, "BASIS", "absolute (default), or relative to the selection",
     pk_parse_percentage, FIELD(diff.absolute)},
    {"profile", 0, NULL, "compare traced calls and their time rather than samples", pk_parse_flag,
     FIELD(diff.calls)},
    {"latency", 0, NULL, "compare the mean and p99 of spans, as pklatency has them", pk_parse_flag,
     FIELD(latency)},
    {"fail-above", 0, "PCT", "exit with 4 when something is surely more than PCT% slower",
     pk_parse_percent, FIELD(diff.fail_above)},
    {"force", 'f', NULL, NULL, pk_parse_flag, FIELD(force)},
    {0},
};

static const struct pk_command command = {
    .usage = "[OPTION]... BASE [NEW]...",
    .summary = "Show what changed from BASE to each NEW, and whether it is more than noise.\n"
               "Without NEW, read standard input.",
    .examples = "  pkdiff base.pkd run.pkd\n"
                "  pkrec --repeat 5 -- ./cmd | pkdiff --fail-above 5 --format markdown base.pkd\n"
                "  pkfilter --cpu 0,1 < run.pkd | pkdiff base.pkd\n"
                "  pkdiff --latency --kind call --fail-above 10 base.pkd run.pkd\n"
                "  pkdiff -c cycles old.data new.data\n",
};

static struct pk_error *check_latency(const struct settings *settings)
{
    const struct pk_diff_options *diff = &settings->diff;
    if (!settings->latency && (settings->spans.kinds || settings->spans.between.count))
        return pk_fail_usage("--kind and --between need --latency");
    const char *other = diff->calls             ? "--profile"
                        : diff->children        ? "--children"
                        : diff->weight          ? "--weight"
                        : diff->formula.compute ? "--compute"
                                                : NULL;
    return settings->latency && other
               ? pk_fail_usage("--latency compares spans; leave out %s", other)
               : NULL;
}

static struct pk_error *check_options(const struct settings *settings)
{
    const struct pk_diff_options *diff = &settings->diff;
    if (diff->weight && diff->calls)
        return pk_fail_usage("--profile compares the time of calls; leave out --weight");
    if (diff->formula.compute != PK_COMPUTE_CYCLES)
        return NULL;
    const char *other = diff->calls                         ? "--profile"
                        : diff->children                    ? "--children"
                        : diff->weight                      ? "--weight"
                        : !isnan(settings->diff.fail_above) ? "--fail-above"
                                                            : NULL;
    return other ? pk_fail_usage("-c cycles compares blocks; leave out %s", other) : NULL;
}

static void add_input(struct settings *settings, const char *path)
{
    struct pk_input_options input = settings->input;
    input.path = path;
    pk_vec_push(&settings->inputs, input);
}

static struct pk_error *list_inputs(struct settings *settings, struct pk_operands operands)
{
    if (!operands.count && access(PREVIOUS_RECORDING, F_OK) != 0)
        return pk_fail_usage("name the baseline, as in: pkdiff base.pkd run.pkd");
    if (!operands.count) {
        pk_note("the baseline is ./" PREVIOUS_RECORDING);
        add_input(settings, PREVIOUS_RECORDING);
    }
    for (size_t i = 0; i < operands.count; i++)
        add_input(settings, operands.items[i]);
    if (settings->input.path || settings->inputs.count == 1)
        add_input(settings, settings->input.path);
    size_t piped_count = 0;
    pk_vec_each(input, &settings->inputs)
        piped_count += !input->path || strcmp(input->path, "-") == 0;
    return piped_count > 1 ? pk_fail_usage("only one input can be standard input; name a file")
                           : NULL;
}

static struct pk_error *rebuild(void *context, const struct pk_selection *selection,
                                struct pk_table *table)
{
    const struct settings *settings = context;
    PK_CLEANUP(pk_diff_deinit)
    struct pk_diff diff = {.options = &settings->diff,
                           .inputs = &settings->inputs,
                           .selection = selection,
                           .table = table};
    return pk_diff_make(&diff);
}

static struct pk_error *browse(struct settings *settings, const struct pk_table *table)
{
    struct pk_scan_options newer = {.input = settings->inputs.items[1],
                                    .selection = &settings->selection,
                                    .input_index = 1,
                                    .input_count = settings->inputs.count,
                                    .weight = settings->diff.weight};
    return pk_browse(&(struct pk_browser_options){.scan = &newer,
                                                  .percent_limit = table->percent_limit,
                                                  .rebuild = rebuild,
                                                  .context = settings},
                     table);
}

/* The gate holds even when nobody read the whole table. */
static struct pk_error *finish(const struct settings *settings, const struct pk_diff *diff,
                               struct pk_error *shown)
{
    if (shown && shown->errnum != EPIPE)
        return shown;
    pk_error_free(shown);
    struct pk_error *damage = NULL;
    pk_vec_each(scan, &diff->scans)
        damage = pk_error_worst(damage, pk_scan_finish(*scan));
    return damage || isnan(settings->diff.fail_above) ? damage : pk_diff_gate(diff);
}

static struct pk_error *run(struct settings *settings, struct pk_operands operands)
{
    PK_TRY(pk_table_check_options(&settings->table, &settings->destination));
    PK_TRY(check_latency(settings));
    PK_TRY(check_options(settings));
    settings->diff.spans = settings->latency ? &settings->spans : NULL;
    PK_TRY(list_inputs(settings, operands));
    settings->diff.percent_limit = settings->table.percent_limit;
    /* A gate is for scripts, which must not wait for a key. */
    settings->table.stdio |= !isnan(settings->diff.fail_above);
    bool in_browser = pk_table_wants_browser(&settings->table, &settings->destination);
    for (size_t i = 0; in_browser && i < settings->inputs.count; i++)
        PK_TRY(pk_input_pin(&settings->inputs.items[i]));

    PK_CLEANUP(pk_table_deinit) struct pk_table table = {0};
    PK_CLEANUP(pk_diff_deinit)
    struct pk_diff diff = {.options = &settings->diff,
                           .inputs = &settings->inputs,
                           .selection = &settings->selection,
                           .table = &table};
    PK_TRY(pk_diff_make(&diff));
    return finish(settings, &diff,
                  in_browser ? browse(settings, &table)
                             : pk_table_print(&table, &settings->table, &settings->destination));
}

int main(int argc, char **argv)
{
    struct settings settings = {.diff = {.absolute = true, .fail_above = NAN}};
    const struct pk_option_group groups[] = {
        {"Comparison", diff_options, &settings},
        {NULL, pk_weight_option_table, &settings.diff.weight},
        {"With --latency", pk_span_choice_option_table, &settings.spans},
        {"Output", pk_table_option_table, &settings.table},
        {"Output", pk_browser_option_table, &settings.table},
        {"Output", pk_destination_options, &settings.destination},
        {"Selection, for every input", pk_selection_option_table, &settings.selection},
        {"Input", pk_input_option_table, &settings.input},
        {0},
    };
    struct pk_error *error = run(&settings, pk_options_parse(&command, groups, argc, argv));
    pk_vec_each(input, &settings.inputs)
        pk_input_unpin(input);
    pk_vec_free(&settings.inputs);
    pk_vec_free(&settings.spans.between);
    pk_selection_deinit(&settings.selection);
    return pk_command_status(error);
}
