/* One function under one event, on its way into a table. Private to this folder. */
#pragma once

#include "reporters/view/annotate/annotation_table.h"
#include "reporters/view/annotate/source_files.h"

/* Blocks count at their last instruction. */
struct pk_code_cost {
    uint64_t samples, period;
    uint64_t cycles, executions;
    uint64_t runs;              /* this and the rest are of the instruction that ran most */
    struct pk_insn_flow branch; /* a conditional one */
    struct pk_loop loop;
};

static inline void pk_code_cost_add(struct pk_code_cost *sum, struct pk_code_cost cost)
{
    sum->samples += cost.samples;
    sum->period += cost.period;
    sum->cycles += cost.cycles;
    sum->executions += cost.executions;
    sum->runs = PK_MAX(sum->runs, cost.runs);
    if (cost.branch.executions > sum->branch.executions)
        sum->branch = cost.branch;
    if (cost.loop.iterations > sum->loop.iterations)
        sum->loop = cost.loop;
}

/* Positive when `first` is the dearer: by period, then by what branch records say. */
static inline int pk_code_cost_compare(struct pk_code_cost first, struct pk_code_cost second)
{
    if (first.period != second.period)
        return PK_COMPARE(first.period, second.period);
    return first.cycles != second.cycles ? PK_COMPARE(first.cycles, second.cycles)
                                         : PK_COMPARE(first.executions, second.executions);
}

struct pk_function_view {
    const struct pk_annotation *annotation;
    const struct pk_annotation_options *options;
    const struct pk_annotated_function *function;
    size_t event;
    struct pk_code_cost *costs; /* for each instruction of the listing */
    struct pk_code_cost total;
    struct pk_code_cost wanted; /* in a host, of the inlined function; else the total */

    struct pk_source_files *sources;
    struct pk_table *table;
    struct pk_section *section; /* being filled */
};

typedef PK_VEC(struct pk_function_view) pk_function_view_vec;

/* Adds a view for each function under this event, with its costs. */
void pk_function_views_add(pk_function_view_vec *views, const struct pk_annotation *annotation,
                           const struct pk_annotation_options *options, size_t event);
void pk_function_views_deinit(pk_function_view_vec *views);

/* A row of this kind at this source position, with these costs and all else unknown. */
struct pk_annotation_row pk_function_view_row(const struct pk_function_view *view, const char *kind,
                                              struct pk_location location,
                                              struct pk_code_cost cost);

/* An inlined function's short name, in text that lasts as long as the table. */
const char *pk_function_view_short_name(const struct pk_function_view *view, uint32_t text);

/* Adds a caption and returns it, or NULL when the table is data. */
struct pk_row *pk_function_view_add_caption(const struct pk_function_view *view, const char *text);

/* Adds a row. A limit that keeps it also keeps `caption`, which may be NULL. */
void pk_function_view_add_row(const struct pk_function_view *view,
                              const struct pk_annotation_row *row, struct pk_row *caption);

void pk_function_view_add_lines(const struct pk_function_view *view);
void pk_function_view_add_instructions(const struct pk_function_view *view);
