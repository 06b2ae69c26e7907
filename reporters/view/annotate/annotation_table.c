#include "reporters/view/annotate/annotation_table.h"

#include <inttypes.h>

#include "reporters/view/annotate/function_view.h"
#include "reporters/view/blocks/shares.h"
#include "reporters/view/table/cell.h"

enum {
    MAX_SOURCE_NOTES = 3 /* for one function */
};

#define CELL(member) PK_CELL(struct pk_annotation_row, member)

static void add_columns(struct pk_table *table, struct pk_code_cost total)
{
    const struct pk_column columns[] = {
        {"event", NULL, CELL(row.event)},
        {"dso", NULL, CELL(row.dso)},
        {"symbol", NULL, CELL(row.symbol)},
        {"kind", NULL, CELL(kind)},
        {"percent", "Percent", CELL(percent), .style = PK_STYLE_PERCENT},
        {"samples", "Samples", CELL(samples), .flags = PK_COLUMN_SPARE},
        {"period", NULL, CELL(period)},
        {"cycles_percent", total.cycles ? "Block Cycles%" : NULL, CELL(cycles_percent),
         .style = PK_STYLE_PERCENT},
        {"cycles", NULL, CELL(cycles)},
        {"avg_cycles", total.cycles ? "Avg Cycles" : NULL, CELL(average_cycles)},
        {"count", total.cycles || (total.executions && !total.runs) ? "Count" : NULL,
         CELL(executions), .style = PK_STYLE_SCALED, .flags = PK_COLUMN_SPARE},
        {NULL, total.runs && !total.cycles ? "Executions" : NULL, CELL(runs),
         .style = PK_STYLE_SCALED, .flags = PK_COLUMN_SPARE},
        {NULL, total.branch.executions ? "Taken" : NULL, CELL(taken_rate),
         .style = PK_STYLE_PERCENT},
        {NULL, total.runs ? "Trips" : NULL, CELL(trips), .flags = PK_COLUMN_OPTIONAL},
        {NULL, "Where", CELL(where)},
        {NULL, "Code", CELL(code)},
        {"file", NULL, CELL(file)},
        {"line", NULL, CELL(line)},
        {"source", NULL, CELL(source)},
        {"inlined", NULL, CELL(inlined)},
        {"offset", NULL, CELL(offset)},
        {"address", NULL, CELL(address), .style = PK_STYLE_HEX},
        {"instruction", NULL, CELL(instruction)},
        {"target_offset", NULL, CELL(target_offset)},
        {"callee", NULL, CELL(callee)},
        {"jump_target", NULL, CELL(is_target)},
        {"executions", NULL, CELL(runs)},
        {"taken_rate", NULL, CELL(taken_rate)},
        {"trips", NULL, CELL(trips)},
    };
    pk_table_add_columns(table, columns, PK_COUNT(columns));
}

/* The binary on disk may be a later build, but the recorded one was built before the run ended. */
static uint64_t latest_build_ns(const struct pk_function_view *view)
{
    const struct pk_annotation_options *options = view->options;
    if (options->newer_source)
        return UINT64_MAX;
    PK_AUTO_FREE char *path =
        pk_format("%s%s", options->symfs ? options->symfs : "", view->function->path);
    uint64_t built_ns = pk_file_changed_ns(path);
    const struct pk_run_summary *run =
        &pk_scan_summary(view->annotation->scan)->runs.items[view->function->run_index];
    return PK_MIN(built_ns, pk_run_wall_end_ns(run));
}

static void begin_section(struct pk_function_view *view, const char *what)
{
    struct pk_table *table = view->table;
    const struct pk_event_summary *recorded =
        &pk_scan_summary(view->annotation->scan)->events.items[view->event];
    const struct pk_named_insn *entry = &view->function->entry;
    view->section = pk_table_add_section(table, recorded->event.name, recorded->event.unit);
    pk_section_note(table, view->section, "%s of %s in %s: %s, %.2f%% of %s", what, entry->symbol,
                    entry->dso, pk_samples_text(table, view->total.samples),
                    pk_share_of(view->total.period, PK_MAX(recorded->period, 1U)),
                    recorded->event.name);
    if (view->function->is_host)
        pk_section_note(table, view->section, "%s is inlined here, with %" PRIu64 " of them",
                        view->annotation->name, view->wanted.samples);
}

static bool has_lines(const struct pk_function_view *view)
{
    pk_vec_each(instruction, &view->function->listing)
        if (pk_annotation_location(view->annotation, instruction->location).line)
            return true;
    return false;
}

static const char *why_no_code(const struct pk_annotated_function *function)
{
    if (function->problem)
        return function->problem;
    return function->is_file ? "the recorded binary is gone or was rebuilt; see --symfs"
                             : "the code is in no file that could be read";
}

static void note_gaps(const struct pk_function_view *view)
{
    const struct pk_annotated_function *function = view->function;
    struct pk_table *table = view->table;
    if (!function->has_code && !function->is_runtimes_own)
        pk_table_note_once(table, pk_table_text(table, "Only the recorded addresses are listed: %s",
                                                why_no_code(function)));
    else if (function->is_file && !has_lines(view))
        pk_table_note_once(
            table, pk_table_text(
                       table, "%s has no line table; build it with -g, or install its debug data",
                       function->entry.dso));
    size_t problems = 0;
    pk_vec_each(file, &view->sources->files)
        if (file->problem && ++problems <= MAX_SOURCE_NOTES)
            pk_table_note_once(table, pk_table_text(table, "%s", file->problem));
    if (problems > MAX_SOURCE_NOTES)
        pk_table_note_once(table, "More source files are missing or newer than the binary");
}

static void add_sections(struct pk_function_view view, struct pk_table *table)
{
    PK_CLEANUP(pk_source_files_deinit)
    struct pk_source_files sources = {.folder = view.options->source_dir,
                                      .symfs = view.options->symfs,
                                      .built_ns = latest_build_ns(&view)};
    view.sources = &sources;
    view.table = table;
    bool has_instructions = !view.function->is_runtimes_own || !has_lines(&view);
    if ((!view.options->no_lines || !has_instructions) && has_lines(&view)) {
        begin_section(&view, "Source");
        pk_function_view_add_lines(&view);
    }
    if (!view.options->no_instructions && has_instructions) {
        begin_section(&view, "Instructions");
        pk_function_view_add_instructions(&view);
    }
    note_gaps(&view);
}

static bool has_exact_name(const struct pk_function_view *view)
{
    return strcmp(view->function->entry.symbol, view->annotation->name) == 0;
}

static int compare_function_views(const void *first, const void *second)
{
    const struct pk_function_view *a = first;
    const struct pk_function_view *b = second;
    int order = PK_COMPARE(a->event, b->event);
    if (!order)
        order = PK_COMPARE(has_exact_name(b), has_exact_name(a));
    if (!order)
        order = pk_code_cost_compare(b->wanted, a->wanted);
    return order ? order : pk_named_insn_compare(&a->function->entry, &b->function->entry);
}

static bool has_cost(const struct pk_function_view *view)
{
    return view->wanted.samples || view->wanted.executions;
}

static void add_function_views(const struct pk_annotation *annotation,
                               const struct pk_annotation_options *options,
                               pk_function_view_vec *views)
{
    const struct pk_summary *summary = pk_scan_summary(annotation->scan);
    for (size_t event = 0; event < annotation->events.count; event++) {
        const struct pk_event_summary *recorded = &summary->events.items[event];
        /* Software branch records are shown with the samples beside them. */
        size_t time_event = annotation->blocks.events.items[event].time_event;
        if (!recorded->samples || (time_event != event && time_event != SIZE_MAX))
            continue;
        const char *branch_event =
            summary->events.items[pk_blocks_branch_event(&annotation->blocks, event)].event.name;
        if (!options->event || strcmp(options->event, recorded->event.name) == 0 ||
            strcmp(options->event, branch_event) == 0)
            pk_function_views_add(views, annotation, options, event);
    }
    pk_vec_sort(views, compare_function_views);
}

/* Offers the shortest sampled name that holds what the user typed. */
static struct pk_error *no_such_function(const struct pk_annotation *annotation)
{
    const char *similar = NULL;
    pk_vec_each(insn, &annotation->blocks.insns.insns)
        if (insn->symbol && strcasestr(insn->symbol, annotation->name) &&
            strcmp(insn->symbol, annotation->name) != 0 &&
            (!similar || strlen(insn->symbol) < strlen(similar)))
            similar = insn->symbol;
    return pk_fail("no sample of %s is in a function called %s; pkreport lists the names%s%s",
                   pk_scan_summary(annotation->scan)->name, annotation->name,
                   similar ? ", such as " : "", similar ? similar : "");
}

struct pk_error *pk_annotation_tabulate(const struct pk_annotation *annotation,
                                        const struct pk_annotation_options *options,
                                        struct pk_table *table)
{
    PK_CLEANUP(pk_function_views_deinit) pk_function_view_vec views = {0};
    add_function_views(annotation, options, &views);
    if (!views.count)
        return no_such_function(annotation);
    struct pk_code_cost total = {0};
    pk_vec_each(view, &views)
        pk_code_cost_add(&total, view->wanted);
    bool is_idle = !total.samples && !total.executions;
    if (is_idle)
        pk_table_note(table, "%s has no samples of its own", annotation->name);
    pk_table_add_input(table, NULL, pk_scan_summary(annotation->scan));
    add_columns(table, total);
    pk_vec_each(view, &views)
        if (is_idle ? view == views.items : has_cost(view))
            add_sections(*view, table);
    return NULL;
}
