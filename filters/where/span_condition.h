/* An expression at work on spans. A name is a dimension where spans have one, and else a field. */
#pragma once

#include "filters/where/condition.h"
#include "filters/where/span_reader.h"

struct pk_span_condition {
    const struct pk_condition *condition;
    struct pk_span_reader reader; /* a key for each term */
    pk_u8_vec truths;             /* by term */
    pk_u8_vec misfits; /* by term: the enum pk_value_kind of what it could not compare, so far */
};

/* The enum pk_span_detail that the spans need. */
uint32_t pk_span_condition_details(const struct pk_condition *condition);

/* `condition` may have no terms, and then always holds. It and `spans` stay the caller's. */
void pk_span_condition_init(struct pk_span_condition *bound, const struct pk_condition *condition,
                            struct pk_spans *spans);
void pk_span_condition_deinit(struct pk_span_condition *bound);

/* Call it before each batch is paired. */
static inline void pk_span_condition_describe(struct pk_span_condition *bound,
                                              const struct pk_run *run, uint64_t run_number)
{
    bound->reader.record.run = run;
    bound->reader.record.run_number = run_number;
}

/*
 * For a span's handler. A partial span lasted at least its duration_ns, so a comparison with that
 * is true or false only if it would be so for any longer span too.
 */
enum pk_truth pk_span_condition_test(struct pk_span_condition *bound, const struct pk_span *span);

/* At the input's end: fails for a name that no span had, or a comparison that never made sense. */
struct pk_error *pk_span_condition_check(const struct pk_span_condition *bound, const char *option,
                                         const char *input);
