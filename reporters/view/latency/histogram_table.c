#include "reporters/view/latency/histogram_table.h"

#include <inttypes.h>

#include "reporters/view/table/cell.h"

enum {
    BAR_WIDTH = 40
};

struct row {
    struct pk_row row;
    uint64_t from_ns, below_ns, calls;
    double percent;
    const char *bar;
};

static void add_columns(struct pk_table *table, const char *noun)
{
    const struct pk_column columns[] = {
        {"from_ns", "From", PK_CELL(struct row, from_ns), .style = PK_STYLE_NS},
        {"below_ns", "Below", PK_CELL(struct row, below_ns), .style = PK_STYLE_NS},
        {"calls", strcmp(noun, "calls") == 0 ? "Calls" : "Count", PK_CELL(struct row, calls)},
        {"percent", "Share", PK_CELL(struct row, percent), .style = PK_STYLE_PERCENT},
        {NULL, "Distribution", PK_CELL(struct row, bar)},
    };
    pk_table_add_columns(table, columns, PK_COUNT(columns));
}

static const char *as_time(struct pk_table *table, uint64_t ns)
{
    return pk_table_number(table, (double)ns, PK_STYLE_NS, NULL);
}

struct pk_section *pk_table_add_histogram(struct pk_table *table, const char *event,
                                          const char *name, const char *noun,
                                          const struct pk_durations *durations)
{
    static const char bar[BAR_WIDTH + 1] = {[0 ... BAR_WIDTH - 1] = '#'};
    if (!table->columns.count)
        add_columns(table, noun);
    struct pk_section *section = pk_table_add_section(table, event, NULL);
    pk_section_note(table, section, "%s: %" PRIu64 " %s; least %s, mean %s, most %s", name,
                    durations->count, noun, as_time(table, durations->least_ns),
                    as_time(table, pk_durations_mean(durations)),
                    as_time(table, durations->most_ns));
    uint64_t counts[PK_DOUBLINGS] = {0}, tallest = 1;
    pk_durations_count_doublings(durations, counts);
    for (size_t i = 0; i < PK_DOUBLINGS; i++)
        tallest = PK_MAX(tallest, counts[i]);
    for (unsigned i = pk_doubling_of(durations->least_ns); i <= pk_doubling_of(durations->most_ns);
         i++) {
        struct row row = {
            .from_ns = (1ULL << i) / 2,
            .below_ns = 1ULL << i,
            .calls = counts[i],
            .percent = pk_percent((double)counts[i], (double)durations->count),
            .bar = bar + BAR_WIDTH - (counts[i] * BAR_WIDTH + tallest - 1) / tallest,
        };
        row.row.share = row.percent;
        pk_section_add(table, section, &row, sizeof row);
    }
    return section;
}
