#include "format/command/options.h"

#include <math.h>

#include "format/command/output.h"
#include "format/support/scanner.h"

#define BILLION 1000000000ULL

bool pk_scan_billionths(struct pk_scanner *text, __uint128_t *billionths)
{
    uint64_t whole = 0;
    bool has_whole = pk_scanner_digits(text, 10, &whole);
    bool has_point = pk_scanner_take(text, ".");
    if (!has_whole && !(has_point && pk_is_digit(pk_scanner_peek(text))))
        return false;
    *billionths = (__uint128_t)whole * BILLION + (has_point ? pk_scanner_fraction(text) : 0);
    return true;
}

bool pk_scan_duration(struct pk_scanner *text, __uint128_t *ns)
{
    __uint128_t billionths;
    if (!pk_scan_billionths(text, &billionths))
        return false;
    uint64_t unit_ns = pk_scanner_take(text, "s")    ? BILLION
                       : pk_scanner_take(text, "ms") ? 1000000
                       : pk_scanner_take(text, "us") ? 1000
                       : pk_scanner_take(text, "ns") ? 1
                       : pk_scanner_take(text, "m")  ? 60 * BILLION
                       : pk_scanner_take(text, "h")  ? 3600 * BILLION
                                                     : BILLION;
    *ns = billionths / BILLION * unit_ns + billionths % BILLION * unit_ns / BILLION;
    return true;
}

struct pk_error *pk_parse_flag(const char *text, void *field)
{
    (void)text;
    *(bool *)field = true;
    return NULL;
}

struct pk_error *pk_parse_unflag(const char *text, void *field)
{
    (void)text;
    *(bool *)field = false;
    return NULL;
}

struct pk_error *pk_parse_text(const char *text, void *field)
{
    *(const char **)field = text;
    return NULL;
}

struct pk_error *pk_parse_texts(const char *text, void *field)
{
    pk_vec_push((pk_text_vec *)field, text);
    return NULL;
}

struct pk_error *pk_parse_u64(const char *text, void *field)
{
    if (!pk_text_decimal(pk_text_of(text), field))
        return pk_fail_usage("'%s' is not a whole number", text);
    return NULL;
}

struct pk_error *pk_parse_percent(const char *text, void *field)
{
    char *end;
    double percent = strtod(text, &end);
    if (end == text || end[*end == '%'] || !isfinite(percent) || percent < 0)
        return pk_fail_usage("'%s' is not a percentage; give a number such as 0.5", text);
    *(double *)field = percent;
    return NULL;
}

/* Reads "N" or "N-M", and the comma after it. */
static bool scan_range(struct pk_scanner *list, uint64_t limit, struct pk_range *range)
{
    pk_scanner_blanks(list);
    if (!pk_scanner_digits(list, 10, &range->first))
        return false;
    range->last = range->first;
    if (pk_scanner_take(list, "-") && !pk_scanner_digits(list, 10, &range->last))
        return false;
    bool has_comma = pk_scanner_take(list, ",");
    bool ends_well = has_comma == (list->at < list->end);
    return ends_well && range->first <= range->last && range->last <= limit;
}

struct pk_error *pk_parse_cpus(const char *text, void *field)
{
    struct pk_scanner list = pk_scanner_over(pk_text_of(text));
    do {
        struct pk_range range;
        if (!scan_range(&list, PK_MAX_CPUS - 1, &range))
            return pk_fail_usage("'%s' is not a CPU list; give numbers below %u and rising "
                                 "ranges, such as 0,2-3",
                                 text, PK_MAX_CPUS);
        pk_vec_push((pk_range_vec *)field, range);
    } while (list.at < list.end);
    return NULL;
}

struct pk_error *pk_parse_ids(const char *text, void *field)
{
    struct pk_scanner list = pk_scanner_over(pk_text_of(text));
    do {
        struct pk_range range;
        if (!scan_range(&list, INT32_MAX, &range) || range.first != range.last)
            return pk_fail_usage("'%s' is not a list of ids, such as 1234,1240", text);
        pk_vec_push((pk_u32_vec *)field, (uint32_t)range.first);
    } while (list.at < list.end);
    return NULL;
}

bool pk_ranges_contain(const pk_range_vec *ranges, uint64_t value)
{
    pk_vec_each(range, ranges)
        if (value >= range->first && value <= range->last)
            return true;
    return false;
}

struct pk_error *pk_parse_choice(const char *text, const char *const *names, int *index)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output list = PK_OUTPUT_IN_MEMORY;
    for (int i = 0; names[i]; i++) {
        if (strcmp(names[i], text) == 0) {
            *index = i;
            return NULL;
        }
        pk_output_printf(&list, "%s%s", i ? ", " : "", names[i]);
    }
    return pk_fail_usage("'%s' is not one of %s", text, pk_output_string(&list));
}
