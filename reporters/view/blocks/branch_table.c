#include <inttypes.h>

#include "reporters/view/blocks/tables.h"

struct branch_row {
    struct pk_row row;
    const char *from, *to, *range, *to_dso, *to_symbol;
    uint64_t from_offset, to_offset;
    uint64_t taken, mispredicted, not_taken, loop_iterations, loop_entries;
    double taken_percent, mispredicted_percent, miss_rate, taken_rate, trips;
};

#define CELL(member) PK_CELL(struct branch_row, member)

static const struct pk_column columns[] = {
    {"event", NULL, CELL(row.event)},
    {"count_percent", "Taken%", CELL(taken_percent), .style = PK_STYLE_PERCENT},
    {"count", "Taken", CELL(taken), .style = PK_STYLE_SCALED},
    {"mispredicted_percent", "Misses%", CELL(mispredicted_percent), .style = PK_STYLE_PERCENT,
     .flags = PK_COLUMN_OPTIONAL},
    {"mispredicted", "Misses", CELL(mispredicted), .style = PK_STYLE_SCALED,
     .flags = PK_COLUMN_OPTIONAL},
    {"miss_rate", "Miss Rate", CELL(miss_rate), .style = PK_STYLE_PERCENT,
     .flags = PK_COLUMN_OPTIONAL},
    {NULL, "Not Taken", CELL(not_taken), .style = PK_STYLE_SCALED,
     .flags = PK_COLUMN_OPTIONAL | PK_COLUMN_SPARE},
    {NULL, "Taken Rate", CELL(taken_rate), .style = PK_STYLE_PERCENT, .flags = PK_COLUMN_OPTIONAL},
    {NULL, "Trips", CELL(trips), .flags = PK_COLUMN_OPTIONAL},
    {NULL, "Entries", CELL(loop_entries), .style = PK_STYLE_SCALED,
     .flags = PK_COLUMN_OPTIONAL | PK_COLUMN_SPARE},
    {NULL, "[Branch -> Target]", CELL(range)},
    {"dso", "Shared Object", CELL(row.dso), .flags = PK_COLUMN_NAME},
    {"symbol", "Symbol", CELL(row.symbol), .flags = PK_COLUMN_NAME | PK_COLUMN_SPARE},
    {"from_offset", NULL, CELL(from_offset)},
    {"from", NULL, CELL(from)},
    {"to_dso", NULL, CELL(to_dso)},
    {"to_symbol", NULL, CELL(to_symbol)},
    {"to_offset", NULL, CELL(to_offset)},
    {"to", NULL, CELL(to)},
    {"not_taken", NULL, CELL(not_taken)},
    {"taken_rate", NULL, CELL(taken_rate)},
    {"trips", NULL, CELL(trips)},
    {"loop_iterations", NULL, CELL(loop_iterations)},
    {"loop_entries", NULL, CELL(loop_entries)},
};

static struct branch_row make_row(struct pk_table *table, const struct pk_branch_cost *branch,
                                  struct pk_branch_counts total)
{
    struct pk_branch_counts counts = branch->counts;
    struct pk_insn_flow flow = branch->flow;
    uint64_t not_taken = flow.is_conditional ? flow.executions - flow.taken : 0;
    struct branch_row row = {
        .row = {.dso = branch->from.dso, .symbol = branch->from.symbol},
        .from = pk_named_insn_cell(table, &branch->from),
        .to = pk_named_insn_cell(table, &branch->to),
        .to_dso = branch->to.dso,
        .to_symbol = branch->to.symbol,
        .from_offset = branch->from.offset,
        .to_offset = branch->to.offset,
        .taken = counts.taken,
        .taken_percent = pk_share_of(counts.taken, total.taken),
        .mispredicted = counts.judged ? counts.mispredicted : PK_UNKNOWN_U64,
        .mispredicted_percent = pk_share_of(counts.mispredicted, total.mispredicted),
        .miss_rate = pk_share_of(counts.mispredicted, counts.judged),
        .not_taken = flow.is_conditional ? not_taken : PK_UNKNOWN_U64,
        .taken_rate = pk_taken_rate(flow),
        .trips = pk_loop_trips(flow.loop),
        .loop_iterations = flow.loop.iterations ?: PK_UNKNOWN_U64,
        .loop_entries = flow.loop.iterations ? flow.loop.entries : PK_UNKNOWN_U64,
    };
    row.row.share = pk_share_as_shown(row.taken_percent);
    row.range =
        pk_table_text(table, "[%s -> %s]", row.from ? row.from : "?", row.to ? row.to : "?");
    return row;
}

static struct pk_section *add_hottest(struct pk_table *table, const char *name,
                                      const struct pk_event_branches *event)
{
    struct pk_section *section = pk_table_add_section(table, name, NULL);
    pk_section_note(table, section, "%s: the hottest branches, of %" PRIu64 " recorded", name,
                    event->total.taken);
    if (!event->total.judged)
        pk_section_note(table, section, "The records do not say which were mispredicted.");
    uint64_t without_code = 0;
    bool has_ranges = false;
    pk_vec_each(branch, &event->branches) {
        struct branch_row row = make_row(table, branch, event->total);
        pk_section_add(table, section, &row, sizeof row);
        without_code += branch->has_code ? 0 : branch->counts.taken;
        has_ranges |= branch->flow.executions != 0;
    }
    double missing = pk_share_of(without_code, event->total.taken);
    if (!has_ranges)
        pk_section_note(table, section,
                        "Taken rates and trips need records of every kind of branch.");
    else if (missing >= 1)
        pk_section_note(table, section,
                        "Where the code could not be read (%.2f%%), only branches that often went "
                        "both ways have a taken rate.",
                        missing);
    return section;
}

static int compare_misses(const void *first, const void *second)
{
    const struct branch_row *a = *(struct branch_row *const *)first;
    const struct branch_row *b = *(struct branch_row *const *)second;
    if (a->mispredicted != b->mispredicted)
        return PK_COMPARE(b->mispredicted, a->mispredicted);
    return a->taken != b->taken ? PK_COMPARE(b->taken, a->taken) : strcmp(a->range, b->range);
}

static void add_most_missed(struct pk_table *table, const struct pk_section *hottest,
                            uint64_t total)
{
    struct pk_section *section = pk_table_add_section(table, hottest->event, NULL);
    pk_section_note(table, section, "%s: the most mispredicted branches, of %" PRIu64 " misses",
                    hottest->event, total);
    pk_vec_each(hot, &hottest->rows) {
        struct branch_row row = *(struct branch_row *)*hot;
        row.row.share = pk_share_as_shown(row.mispredicted_percent);
        if (row.mispredicted_percent > 0)
            pk_section_add(table, section, &row, sizeof row);
    }
    pk_vec_sort(&section->rows, compare_misses);
}

void pk_branches_tabulate(const struct pk_branch_profile *profile, const struct pk_summary *summary,
                          bool rank_misses, struct pk_table *table)
{
    pk_table_add_input(table, NULL, summary);
    pk_table_add_columns(table, columns, PK_COUNT(columns));
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct pk_event_branches *event = &profile->events.items[i];
        if (!event->branches.count)
            continue;
        struct pk_section *hottest = add_hottest(table, summary->events.items[i].event.name, event);
        if (rank_misses && event->total.mispredicted)
            add_most_missed(table, hottest, event->total.mispredicted);
    }
}
