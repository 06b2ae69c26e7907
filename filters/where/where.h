/* --where at work on one input: binds a condition's names to fields and dimensions. */
#pragma once

#include "filters/spans/waits.h"
#include "filters/where/condition.h"

struct pk_where;

/* The dimension that a name in an expression may mean, or NULL; and the field that it may mean. */
const struct pk_dimension *pk_where_dimension(const char *name, enum pk_dimension_use use);
const char *pk_where_field(const char *name);

/* For a message: what a value of this kind is, and how to compare it. */
const char *pk_where_misfit(enum pk_value_kind kind);

/* The enum pk_record_part that the condition may read, the payload included. */
uint32_t pk_where_parts(const struct pk_condition *condition);

/* NULL for a condition with no terms. It and `waits` stay the caller's. */
struct pk_where *pk_where_create(const struct pk_condition *condition,
                                 const struct pk_waits *waits);
void pk_where_destroy(struct pk_where *where);

/* Call with each description of a run, and at each segment's end. */
void pk_where_describe(struct pk_where *where, const struct pk_run *run, uint64_t run_number);
void pk_where_forget(struct pk_where *where);

/* The columns that it needs in this run. */
uint32_t pk_where_wants(const struct pk_where *where);

/* Whether a name has yet to turn up. Until then it must see every record, selected or not. */
bool pk_where_is_searching(const struct pk_where *where);

/* Whether the condition holds, for each row of a batch. It lasts until the next batch. */
struct pk_where_marks {
    const uint8_t *samples, *traces;
};

struct pk_where_marks pk_where_judge(struct pk_where *where, const struct pk_dictionary *dictionary,
                                     const struct pk_batch *batch);

/* The condition as far as the run, the thread and the CPU decide it. `cpu` may be PK_NO_CPU. */
enum pk_truth pk_where_judge_thread(struct pk_where *where, const struct pk_dictionary *dictionary,
                                    uint32_t thread, uint32_t cpu);

/* At the input's end: fails for a name that it never had, or a comparison that never made sense. */
struct pk_error *pk_where_check(const struct pk_where *where, const char *input);
