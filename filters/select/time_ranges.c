#include "filters/select/time_ranges.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/support/scanner.h"

#define BILLION 1000000000ULL
#define WHOLE_SHARE (100 * BILLION)
#define LATEST_NS (PK_NO_TIME - 1)

struct pk_seconds pk_seconds(uint64_t time_ns)
{
    struct pk_seconds seconds;
    snprintf(seconds.text, sizeof seconds.text, "%" PRIu64 ".%09" PRIu64,
             (uint64_t)(time_ns / BILLION), (uint64_t)(time_ns % BILLION));
    return seconds;
}

/* Reads a number with up to nine decimals, in billionths. */
static bool scan_decimal(struct pk_scanner *text, __uint128_t *billionths)
{
    uint64_t whole = 0;
    bool has_whole = pk_scanner_digits(text, 10, &whole);
    bool has_point = pk_scanner_take(text, ".");
    if (!has_whole && !(has_point && pk_is_digit(pk_scanner_peek(text))))
        return false;
    *billionths = (__uint128_t)whole * BILLION + (has_point ? pk_scanner_fraction(text) : 0);
    return true;
}

static bool at_separator(const struct pk_scanner *text)
{
    return text->at == text->end || strchr(" ,:", *text->at);
}

static bool scan_time(struct pk_scanner *text, struct pk_time_bound *bound)
{
    *bound = (struct pk_time_bound){PK_BOUND_OPEN, 0};
    if (at_separator(text))
        return true;
    bound->kind = pk_scanner_take(text, "+") ? PK_BOUND_RELATIVE : PK_BOUND_ABSOLUTE;
    __uint128_t time_ns;
    if (!scan_decimal(text, &time_ns))
        return false;
    if (!pk_scanner_take(text, "s"))
        time_ns /= pk_scanner_take(text, "ms")   ? 1000
                   : pk_scanner_take(text, "us") ? 1000000
                   : pk_scanner_take(text, "ns") ? BILLION
                                                 : 1;
    bound->value = (uint64_t)time_ns;
    return time_ns <= LATEST_NS;
}

/* "START,STOP", or "START" alone. */
static bool scan_times(struct pk_scanner *text, struct pk_time_range *range)
{
    return scan_time(text, &range->start) &&
           (!pk_scanner_take(text, ",") || scan_time(text, &range->stop)) && at_separator(text) &&
           !pk_scanner_sees(text, ",");
}

/* "10%/2", "0%-10%", or "10%" for the first such slice. */
static bool scan_shares(struct pk_scanner *text, struct pk_time_range *range)
{
    __uint128_t start;
    __uint128_t stop;
    uint64_t slice = 1;
    if (!scan_decimal(text, &start) || !pk_scanner_take(text, "%") || start > WHOLE_SHARE)
        return false;
    if (pk_scanner_take(text, "-")) {
        if (!scan_decimal(text, &stop) || !pk_scanner_take(text, "%"))
            return false;
    } else {
        if (pk_scanner_take(text, "/") && (!pk_scanner_digits(text, 10, &slice) || !slice))
            return false;
        stop = start * slice;
        start = stop - start;
    }
    *range =
        (struct pk_time_range){{PK_BOUND_SHARE, (uint64_t)start}, {PK_BOUND_SHARE, (uint64_t)stop}};
    bool separated = at_separator(text);
    pk_scanner_take(text, ",");
    return separated && stop <= WHOLE_SHARE;
}

struct pk_error *pk_time_parse(const char *text, pk_time_ranges *ranges)
{
    struct pk_scanner list = pk_scanner_over(pk_text_of(text));
    for (pk_scanner_blanks(&list); list.at < list.end && *list.at != ':';
         pk_scanner_blanks(&list)) {
        const char *word = list.at;
        int length = (int)strcspn(word, " :");
        struct pk_time_range range = {0};
        bool shares = memchr(word, '%', (size_t)length);
        if (!(shares ? scan_shares(&list, &range) : scan_times(&list, &range)))
            return pk_fail_usage("'%.*s' is not a time range; give seconds with up to nine "
                                 "decimals (12.5,13), times from the start (+500ms,+2s) or "
                                 "shares up to 100%% (10%%/2 or 0%%-10%%)",
                                 length, word);
        if (range.start.kind == range.stop.kind && range.start.value > range.stop.value)
            return pk_fail_usage("the range '%.*s' is reversed; give its start first", length,
                                 word);
        pk_vec_push(ranges, range);
    }
    return NULL;
}

bool pk_time_needs_span(const pk_time_ranges *ranges)
{
    pk_vec_each(range, ranges)
        if (range->start.kind == PK_BOUND_SHARE)
            return true;
    return false;
}

static uint64_t resolve(struct pk_time_bound bound, uint64_t open_ns, uint64_t start_ns,
                        struct pk_range span)
{
    switch (bound.kind) {
    case PK_BOUND_ABSOLUTE:
        return bound.value;
    case PK_BOUND_RELATIVE:
        return (uint64_t)PK_MIN((__uint128_t)start_ns + bound.value, (__uint128_t)LATEST_NS);
    case PK_BOUND_SHARE:
        return span.first +
               (uint64_t)(((__uint128_t)(span.last - span.first) * bound.value + WHOLE_SHARE / 2) /
                          WHOLE_SHARE);
    default:
        return open_ns;
    }
}

static int by_first(const void *left, const void *right)
{
    return PK_COMPARE(((const struct pk_range *)left)->first,
                      ((const struct pk_range *)right)->first);
}

void pk_join_windows(pk_range_vec *windows)
{
    size_t kept = 0;
    pk_vec_sort(windows, by_first);
    pk_vec_each(window, windows) {
        if (kept && window->first <= windows->items[kept - 1].last)
            windows->items[kept - 1].last = PK_MAX(windows->items[kept - 1].last, window->last);
        else
            windows->items[kept++] = *window;
    }
    windows->count = kept;
}

struct pk_error *pk_time_resolve(const pk_time_ranges *ranges, uint64_t start_ns,
                                 struct pk_range span, pk_range_vec *resolved,
                                 pk_range_vec *windows)
{
    resolved->count = windows->count = 0;
    pk_vec_each(range, ranges) {
        struct pk_range times = {resolve(range->start, 0, start_ns, span),
                                 resolve(range->stop, LATEST_NS, start_ns, span)};
        if (times.first > times.last)
            return pk_fail_usage("--time: the range %s,%s is reversed; give its start first",
                                 pk_seconds(times.first).text, pk_seconds(times.last).text);
        if (times.first < times.last)
            pk_vec_push(windows, times);
        /* Neighbouring shares leave their common instant to the later one. */
        if (range->stop.kind == PK_BOUND_SHARE && range->stop.value != WHOLE_SHARE &&
            times.last-- == times.first)
            continue;
        times.last = PK_MIN(times.last, LATEST_NS);
        pk_vec_push(resolved, times);
    }
    pk_join_windows(windows);
    return NULL;
}
