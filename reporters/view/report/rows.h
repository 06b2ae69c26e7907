/* What the flat and the tree views share: the row, and the table that they add it to. */
#pragma once

#include "reporters/model/profile/sums.h"
#include "reporters/view/report/report.h"

struct pk_report_row {
    struct pk_keyed_row keyed;
    struct pk_cost self, total;
    double self_percent, total_percent;
    uint64_t samples_taken; /* of `self`, whose `samples` counts records */
    uint64_t depth;
};

struct pk_report_event {
    struct pk_section *section; /* NULL for an event without samples */
    struct pk_cost cost;
    uint64_t whole_period; /* what 100% stands for */
};

struct pk_report_rows {
    const struct pk_report *report;
    struct pk_row_source source;
    struct pk_projection projection;
    struct pk_rows
        contexts; /* the profile's, with all epochs as one and pk_context_event()'s events */
    pk_u32_vec context_of_tag; /* by a root's tag */
    PK_VEC(struct pk_report_event) events;
};

/* Adds a section for each event that has samples. `rows` must not move afterwards. */
void pk_report_rows_init(struct pk_report_rows *rows, struct pk_report *report,
                         struct pk_table *table);
void pk_report_rows_deinit(struct pk_report_rows *rows);

static inline uint32_t pk_report_context(const struct pk_report_rows *rows, uint32_t root)
{
    return rows->context_of_tag
        .items[pk_call_tree_node(&rows->report->profile.tree, root).named_frame];
}

/* The percentage of its event that a period is. */
double pk_report_share(const struct pk_report_rows *rows, uint32_t context, uint64_t period);

/* A row without costs. `key` is a projected named frame. */
struct pk_report_row pk_report_row_make(const struct pk_report_rows *rows, uint32_t context,
                                        uint32_t key);

/* Works out the row's shares and adds it to its event's section. */
void pk_report_rows_add(const struct pk_report_rows *rows, uint32_t context,
                        struct pk_report_row *row);

/* Dearest first. */
int pk_report_row_compare(const struct pk_report_row *first, const struct pk_report_row *second);

void pk_report_add_flat_rows(const struct pk_report_rows *rows);

/* False when the function whose callers or callees are wanted is in no stack. */
bool pk_report_add_tree_rows(const struct pk_report_rows *rows);
