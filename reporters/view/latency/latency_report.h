/* pklatency's tables. */
#pragma once

#include "reporters/model/latency/latency.h"
#include "reporters/view/table/table.h"

struct pk_latency_view {
    struct pk_span_choice choice;
    const char *sort;     /* or NULL */
    uint64_t worst_count; /* list so many spans in place of their sums; or 0 */
    bool lists_partial;   /* and let those be the partial ones */
    bool wall_clock;
    const char *histogram; /* a name or a kind; or NULL */
    uint64_t max_rows;     /* of each kind, or 0 */
    double percent_limit;
    bool is_browsed; /* each row keeps its worst spans */
};

/* What to gather for the view, which must outlive the options. */
struct pk_error *pk_latency_view_options(const struct pk_latency_view *view,
                                         struct pk_latency_options *options);

/* Fills a zeroed table, which stays as it is when more spans come. `latency` must outlive it. */
void pk_latency_tabulate(const struct pk_latency *latency, const struct pk_latency_view *view,
                         struct pk_table *table);

/* Fills a zeroed table with the worst spans that a row of sums has by now. */
void pk_latency_list_spans(const struct pk_row *row, struct pk_table *table);

/* Why the table is empty and what to do about it, for the caller to free; NULL if it has spans. */
char *pk_latency_explain_empty(const struct pk_latency *latency);

/* Without them, a wait includes the delay that follows it. */
bool pk_latency_has_wakeups(const struct pk_latency *latency);

/* Adds a note for each sort of span that the input's recording could not show. */
void pk_latency_note_limits(const struct pk_latency *latency, struct pk_table *table);

/* Adds a column for each key from `first` on. The rows have their values in the keys' order. */
void pk_span_keys_add_columns(const struct pk_latency_options *options, size_t first,
                              struct pk_table *table);

enum {
    PK_KIND_KEY,
    PK_NAME_KEY,
};

/* The keys `kind` and `name`, and then those of --sort. `orders` is as for pk_keys_parse(). */
struct pk_error *pk_span_keys_parse(struct pk_keys *keys, const char *sort,
                                    const char *const *orders);

/* The kinds in the order that tables have them, with what they are in a few words. */
struct pk_kind_title {
    enum pk_span_kind kind;
    const char *title, *noun;
    const char *remedy; /* what records them */
};
extern const struct pk_kind_title pk_kind_titles[PK_SPAN_KINDS];
