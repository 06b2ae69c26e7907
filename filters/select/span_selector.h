/*
 * A selection at work on spans. Selecting their records by thread, CPU, stack or field would part
 * starts from ends, so those options wait until the spans are paired.
 */
#pragma once

#include "filters/select/matcher.h"
#include "filters/select/patterns.h"
#include "filters/where/span_condition.h"

/* The options that come before the pairing. The result borrows from `selection`. */
struct pk_selection pk_selection_before_spans(const struct pk_selection *selection);

/* The enum pk_span_detail that the other options need. */
uint32_t pk_selection_span_details(const struct pk_selection *selection);

struct pk_span_selector {
    const struct pk_selection *selection;
    struct pk_span_condition where; /* describe each run to it */
    struct pk_patterns focus, ignore;
    bool by_thread, by_code, takes_all;

    struct pk_rows threads, sites; /* that have been judged */
    pk_u8_vec thread_matches, site_matches;
};

/* `selection` and `spans` stay the caller's. Call the deinit after a failure too. */
struct pk_error *pk_span_selector_init(struct pk_span_selector *selector,
                                       const struct pk_selection *selection,
                                       struct pk_spans *spans);
void pk_span_selector_deinit(struct pk_span_selector *selector);

/* By --pid, --tid and --comm alone. */
bool pk_span_selector_has_thread(struct pk_span_selector *selector, struct pk_span_thread thread);

/* The slow half of the function below. */
bool pk_span_selector_judge(struct pk_span_selector *selector, const struct pk_span *span);

/* For a span's handler. */
static inline bool pk_span_selector_accepts(struct pk_span_selector *selector,
                                            const struct pk_span *span)
{
    return selector->takes_all || pk_span_selector_judge(selector, span);
}
