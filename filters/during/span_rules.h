/* The values of --during and --outside: 'NAME' or 'NAME if EXPR'. */
#pragma once

#include "filters/during/windows.h"
#include "filters/where/condition.h"

struct pk_span_rule {
    enum pk_span_use use;
    const char *text; /* the caller's, as it was given */
    char *name;
    struct pk_condition condition; /* may have no terms */
};

typedef PK_VEC(struct pk_span_rule) pk_span_rule_vec;

/* Each adds to a pk_span_rule_vec. */
pk_option_parser pk_parse_during, pk_parse_outside;
void pk_span_rules_deinit(pk_span_rule_vec *rules);

size_t pk_span_rules_count(const pk_span_rule_vec *rules, enum pk_span_use use);

static inline const char *pk_span_rule_option(const struct pk_span_rule *rule)
{
    return rule->use == PK_DURING ? "--during" : "--outside";
}
