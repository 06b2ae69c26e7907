#include "filters/during/span_rules.h"

#include <ctype.h>

static bool is_blank(char c)
{
    return isspace((unsigned char)c);
}

/* The word "if", or the end of the text. */
static const char *find_if(const char *text)
{
    const char *at = text;
    for (; *at; at++)
        if ((at == text || is_blank(at[-1])) && at[0] == 'i' && at[1] == 'f' &&
            (!at[2] || is_blank(at[2]) || at[2] == '(' || at[2] == '!'))
            break;
    return at;
}

static struct pk_error *parse_rule(const char *text, enum pk_span_use use, pk_span_rule_vec *rules)
{
    const char *name = text;
    while (is_blank(*name))
        name++;
    const char *keyword = find_if(name), *end = keyword;
    while (end > name && is_blank(end[-1]))
        end--;
    if (end == name)
        return pk_fail_usage("give the name of a span, or * for any, as in 'handle if duration_ns "
                             "> 5000000'; pklatency lists the names");
    pk_vec_push(rules,
                {.use = use, .text = text, .name = pk_format("%.*s", (int)(end - name), name)});
    if (!*keyword)
        return NULL;
    const char *expression = keyword + strlen("if");
    while (is_blank(*expression))
        expression++;
    return pk_parse_condition(expression, &rules->items[rules->count - 1].condition);
}

struct pk_error *pk_parse_during(const char *text, void *field)
{
    return parse_rule(text, PK_DURING, field);
}

struct pk_error *pk_parse_outside(const char *text, void *field)
{
    return parse_rule(text, PK_OUTSIDE, field);
}

void pk_span_rules_deinit(pk_span_rule_vec *rules)
{
    pk_vec_each(rule, rules) {
        free(rule->name);
        pk_condition_deinit(&rule->condition);
    }
    pk_vec_free(rules);
}

size_t pk_span_rules_count(const pk_span_rule_vec *rules, enum pk_span_use use)
{
    size_t count = 0;
    pk_vec_each(rule, rules)
        count += rule->use == use;
    return count;
}
