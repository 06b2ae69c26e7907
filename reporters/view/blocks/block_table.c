#include "reporters/view/blocks/tables.h"
#include "reporters/view/table/cell.h"

struct block_row {
    struct pk_row row;
    const char *start, *end, *range, *source, *unit, *period_event;
    uint64_t start_offset, range_start_offset, end_offset;
    uint64_t cost, average, executions, samples, period;
    double cost_percent, average_percent, executions_percent, period_percent;
};

#define CELL(member) PK_CELL(struct block_row, member)

/* What the columns of cost are called, for a unit. */
struct titles {
    const char *unit;
    const char *cost_percent, *cost, *average_percent, *average;
};

#define TITLES(unit, noun)                                                       \
    {                                                                            \
        unit, "Sampled " noun "%", "Sampled " noun, "Avg " noun "%", "Avg " noun \
    }

static const struct titles *titles_for(const char *unit)
{
    static const struct titles known[] = {TITLES("cycles", "Cycles"), TITLES("ns", "Time"),
                                          TITLES("events", "Events")};
    static const struct titles other = TITLES(NULL, "Period");
    for (size_t i = 0; i < PK_COUNT(known); i++)
        if (strcmp(unit, known[i].unit) == 0)
            return &known[i];
    return &other;
}

/* What the table's events have between them, which decides the columns that people see. */
struct contents {
    const char *unit;        /* NULL without costs; "" when the events differ */
    const char *period_unit; /* likewise, of the samples beside counts */
    bool has_counts;
    bool only_cycles;
};

static void add_columns(struct pk_table *table, struct contents contents)
{
    static const struct titles hidden;
    const struct titles *titles = contents.unit ? titles_for(contents.unit) : &hidden;
    const struct titles *beside = contents.period_unit ? titles_for(contents.period_unit) : &hidden;
    const struct pk_column columns[] = {
        {"event", NULL, CELL(row.event)},
        {NULL, beside->cost_percent, CELL(period_percent), .style = PK_STYLE_PERCENT,
         .flags = PK_COLUMN_OPTIONAL},
        {NULL, beside->cost, CELL(period), .style = PK_STYLE_PERIOD, .flags = PK_COLUMN_OPTIONAL},
        {"sampled_cycles_percent", titles->cost_percent, CELL(cost_percent),
         .style = PK_STYLE_PERCENT},
        {"sampled_cycles", titles->cost, CELL(cost), .style = PK_STYLE_PERIOD},
        {"avg_cycles_percent", titles->average_percent, CELL(average_percent),
         .style = PK_STYLE_PERCENT},
        {"avg_cycles", titles->average, CELL(average)},
        {"count_percent", contents.has_counts ? "Executions%" : NULL, CELL(executions_percent),
         .style = PK_STYLE_PERCENT},
        {"count", contents.has_counts ? "Executions" : NULL, CELL(executions),
         .style = PK_STYLE_SCALED},
        {NULL, "[Program Block Range]", CELL(range)},
        {"dso", "Shared Object", CELL(row.dso), .flags = PK_COLUMN_NAME},
        /* Blocks from cycles have perf's columns and no others. */
        {"symbol", contents.only_cycles ? NULL : "Symbol", CELL(row.symbol),
         .flags = PK_COLUMN_NAME | PK_COLUMN_SPARE},
        {"start_offset", NULL, CELL(start_offset)},
        {"end_offset", NULL, CELL(end_offset)},
        {"start", NULL, CELL(start)},
        {"end", NULL, CELL(end)},
        {"samples", NULL, CELL(samples)},
        {"unit", NULL, CELL(unit)},
        {"source", NULL, CELL(source)},
        {"range_start_offset", NULL, CELL(range_start_offset)},
        {"period_percent", NULL, CELL(period_percent)},
        {"period", NULL, CELL(period)},
        {"period_event", NULL, CELL(period_event)},
    };
    pk_table_add_columns(table, columns, PK_COUNT(columns));
}

const char *pk_named_insn_cell(struct pk_table *table, const struct pk_named_insn *insn)
{
    if (insn->offset == PK_NO_OFFSET)
        return NULL;
    PK_AUTO_FREE char *text = pk_named_insn_format(insn);
    return pk_arena_strdup(&table->arena, text);
}

const char *pk_block_range_cell(struct pk_table *table, const struct pk_block_cost *block)
{
    PK_AUTO_FREE char *text = pk_block_format_range(block);
    return pk_arena_strdup(&table->arena, text);
}

static void fill_costs(struct block_row *row, const struct pk_event_blocks *event,
                       const struct pk_block_cost *block)
{
    bool timed = event->basis == PK_BASIS_CYCLES;
    bool sampled = event->basis == PK_BASIS_SAMPLES;
    bool counted = event->basis == PK_BASIS_COUNTS;
    double percent = pk_share_of(block->cost, event->total_cost);
    row->row.share = pk_share_as_shown(percent);
    row->source = sampled ? "samples" : "branches";
    row->cost = counted ? PK_UNKNOWN_U64 : block->cost;
    row->cost_percent = counted ? NAN : percent;
    row->average = timed ? pk_block_average(block) : PK_UNKNOWN_U64;
    uint64_t own_average = block->is_kernel_time ? 0 : row->average;
    row->average_percent = timed ? pk_share_of(own_average, event->total_average) : NAN;
    row->executions = sampled ? PK_UNKNOWN_U64 : block->count;
    row->executions_percent = counted ? percent : NAN;
    row->samples = sampled ? block->count : PK_UNKNOWN_U64;
}

/* `timing` is the event whose samples are beside the branch records; else it has no name. */
static void fill_time(struct block_row *row, const struct pk_event_blocks *event,
                      const struct pk_block_cost *block, const struct pk_event *timing)
{
    row->period_event = timing->name;
    row->period = timing->name ? (uint64_t)fmin(round(block->period), 0x1p63) : PK_UNKNOWN_U64;
    row->period_percent =
        timing->name ? pk_percent(block->period, (double)event->total_period) : NAN;
    if (event->is_ranked_by_time)
        row->row.share = pk_share_as_shown(row->period_percent);
    if (!block->count) {
        row->source = "samples";
        row->executions = PK_UNKNOWN_U64;
        row->executions_percent = NAN;
    }
}

static void add_row(struct pk_table *table, struct pk_section *section,
                    const struct pk_event_blocks *event, const struct pk_block_cost *block,
                    const struct pk_event *timing)
{
    struct block_row row = {
        .row = {.dso = block->end.dso, .symbol = block->end.symbol},
        .start = pk_named_insn_cell(table, &block->start),
        .end = pk_named_insn_cell(table, &block->end),
        .range = pk_block_range_cell(table, block),
        .unit = event->basis == PK_BASIS_COUNTS ? NULL : section->unit,
        .start_offset = block->lowest_start,
        .range_start_offset = block->start.offset,
        .end_offset = block->end.offset,
    };
    fill_costs(&row, event, block);
    fill_time(&row, event, block, timing);
    pk_section_add(table, section, &row, sizeof row);
}

static void describe_samples(struct pk_table *table, struct pk_section *section,
                             const struct pk_event_blocks *event)
{
    pk_section_note(table, section, "%s: %s in %s", section->event,
                    pk_table_period(table, (double)event->total_cost, section->unit),
                    pk_samples_text(table, event->samples));
    pk_section_note(table, section,
                    "Made from samples, not branch cycles, so the averages are unknown.");
    uint64_t uncut = 0;
    pk_vec_each(block, &event->blocks)
        uncut += block->end.offset == PK_NO_OFFSET ? block->cost : 0;
    if (uncut)
        pk_section_note(table, section,
                        "Code that could not be read (%.2f%%) is shown as [all of FUNCTION].",
                        pk_share_of(uncut, event->total_cost));
}

static void note_kernel_time(struct pk_table *table, struct pk_section *section,
                             const struct pk_event_blocks *event)
{
    uint64_t cycles = 0;
    pk_vec_each(block, &event->blocks)
        cycles += block->is_kernel_time ? block->cost : 0;
    if (cycles)
        pk_section_note(table, section,
                        "Returns from the kernel (%.2f%%) hold whole interrupts and system calls, "
                        "and have no share of the averages.",
                        pk_share_of(cycles, event->total_cost));
}

static void describe_time(struct pk_table *table, struct pk_section *section,
                          const struct pk_event_blocks *event, const struct pk_event *timing)
{
    pk_section_note(table, section,
                    "The branch records have no cycles, so the cost is from the samples of %s: %s.",
                    timing->name,
                    pk_table_period(table, (double)event->total_period, timing->unit));
    if (event->unrecorded_period)
        pk_section_note(table, section, "%.2f%% of it is in code that no branch record covers, %s.",
                        pk_share_of(event->unrecorded_period, event->total_period),
                        event->is_ranked_by_time ? "whose executions are unknown"
                                                 : "which has no row");
}

static void describe(struct pk_table *table, struct pk_section *section,
                     const struct pk_event_blocks *event, const struct pk_event_summary *recorded,
                     const struct pk_event *timing)
{
    if (event->basis == PK_BASIS_SAMPLES) {
        describe_samples(table, section, event);
        if (recorded->unsampled_ns)
            pk_section_note(table, section, "Left out: %s of unsampled time",
                            pk_table_period(table, (double)recorded->unsampled_ns, "ns"));
        return;
    }
    bool timed = event->basis == PK_BASIS_CYCLES;
    pk_section_note(
        table, section, "%s: %s in the branch records of %s", section->event,
        pk_table_period(table, (double)event->total_cost, timed ? "cycles" : "executions"),
        pk_samples_text(table, event->samples));
    if (timed)
        note_kernel_time(table, section, event);
    else if (timing->name)
        describe_time(table, section, event, timing);
    else
        pk_section_note(table, section,
                        "The branch records have no cycles; --from-samples shows the cost.");
    if (event->samples < recorded->samples)
        pk_section_note(table, section, "Left out: %s without branch %s",
                        pk_samples_text(table, recorded->samples - event->samples),
                        timed ? "cycles" : "records");
    if (!(recorded->event.flags & PK_EVENT_ALL_BRANCHES))
        pk_section_note(table, section,
                        "Only some branch types were recorded, so the starts are unknown.");
}

/* Of the objects that could not be named, the one with the dearest block, if that matters. */
static void note_unnamed_object(struct pk_table *table, const struct pk_event_blocks *event)
{
    pk_vec_each(block, &event->blocks) {
        if ((event->is_ranked_by_time ? pk_percent(block->period, (double)event->total_period)
                                      : pk_share_of(block->cost, event->total_cost)) < 1)
            return;
        if (block->end.problem) {
            pk_table_note_once(table, pk_table_text(table, "No names in %s: %s", block->end.dso,
                                                    block->end.problem));
            return;
        }
    }
}

/* NULL for executions alone. */
static const char *unit_of(const struct pk_event_blocks *event, const struct pk_event *recorded,
                           const struct pk_event *timing)
{
    if (event->basis == PK_BASIS_SAMPLES)
        return recorded->unit;
    return event->basis == PK_BASIS_CYCLES ? "cycles" : timing->unit;
}

static void join_units(const char **joined, const char *unit)
{
    if (unit)
        *joined = !*joined || strcmp(*joined, unit) == 0 ? unit : "";
}

static void add_to_contents(struct contents *contents, enum pk_block_basis basis, const char *unit)
{
    contents->has_counts |= basis == PK_BASIS_COUNTS;
    contents->only_cycles &= basis == PK_BASIS_CYCLES;
    join_units(basis == PK_BASIS_COUNTS ? &contents->period_unit : &contents->unit, unit);
}

/* Software records and the samples beside them make one table. */
static bool has_own_table(const struct pk_blocks *blocks, size_t index)
{
    const struct pk_event_blocks *event = &blocks->events.items[index];
    if (blocks->ignore_branches)
        return event->time_event == index || event->time_event == SIZE_MAX;
    size_t joined = pk_blocks_branch_event(blocks, index);
    return joined == index || !blocks->events.items[joined].is_ranked_by_time;
}

void pk_blocks_tabulate(const struct pk_blocks *blocks, const struct pk_summary *summary,
                        struct pk_table *table)
{
    struct contents contents = {.only_cycles = true};
    pk_table_add_input(table, NULL, summary);
    for (size_t i = 0; i < blocks->events.count; i++) {
        const struct pk_event_blocks *event = &blocks->events.items[i];
        const struct pk_event_summary *recorded = &summary->events.items[i];
        if (!event->blocks.count || !has_own_table(blocks, i))
            continue;
        struct pk_event timing = {0};
        if (event->is_ranked_by_time || event->total_period > event->unrecorded_period)
            timing = summary->events.items[event->time_event].event;
        const char *unit = unit_of(event, &recorded->event, &timing);
        struct pk_section *section = pk_table_add_section(table, recorded->event.name, unit);
        add_to_contents(&contents, event->basis, unit);
        describe(table, section, event, recorded, &timing);
        note_unnamed_object(table, event);
        pk_vec_each(block, &event->blocks)
            add_row(table, section, event, block, &timing);
    }
    if (blocks->by_start)
        pk_table_note(table, "Each start of a block has its own row.");
    if (!table->sections.count)
        pk_table_note(table, "There are no samples to make blocks from.");
    add_columns(table, contents);
}
