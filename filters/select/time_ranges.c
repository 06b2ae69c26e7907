#include "filters/select/time_ranges.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "format/support/scanner.h"

#define BILLION 1000000000ULL
#define WHOLE_SHARE (100 * BILLION)
#define LATEST_NS (PK_NO_TIME - 1)
#define HALF_DAY_NS (BILLION * 12 * 3600)

struct pk_seconds pk_seconds(uint64_t time_ns)
{
    struct pk_seconds seconds;
    snprintf(seconds.text, sizeof seconds.text, "%" PRIu64 ".%09" PRIu64,
             (uint64_t)(time_ns / BILLION), (uint64_t)(time_ns % BILLION));
    return seconds;
}

static bool at_separator(const struct pk_scanner *text)
{
    return text->at == text->end || strchr(" ,:", *text->at);
}

static bool scan_wall_time(struct pk_scanner *text, struct pk_time_bound *bound)
{
    if (!pk_wall_scan(text, &bound->time_of_day))
        return false;
    bound->kind = bound->time_of_day.has_date ? PK_BOUND_WALL : PK_BOUND_TIME_OF_DAY;
    /* Any day will do to tell which of two times of day comes first. */
    bound->value = pk_wall_unix_ns(&bound->time_of_day, 0, 2);
    return true;
}

static bool scan_time(struct pk_scanner *text, struct pk_time_bound *bound)
{
    *bound = (struct pk_time_bound){.kind = PK_BOUND_OPEN};
    if (at_separator(text))
        return true;
    if (pk_scanner_take(text, "@"))
        return scan_wall_time(text, bound);
    bound->kind = pk_scanner_take(text, "+")   ? PK_BOUND_RELATIVE
                  : pk_scanner_take(text, "-") ? PK_BOUND_FROM_END
                                               : PK_BOUND_ABSOLUTE;
    __uint128_t time_ns;
    if (!pk_scan_duration(text, &time_ns))
        return false;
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
    if (!pk_scan_billionths(text, &start) || !pk_scanner_take(text, "%") || start > WHOLE_SHARE)
        return false;
    if (pk_scanner_take(text, "-")) {
        if (!pk_scan_billionths(text, &stop) || !pk_scanner_take(text, "%"))
            return false;
    } else {
        if (pk_scanner_take(text, "/") && (!pk_scanner_digits(text, 10, &slice) || !slice))
            return false;
        stop = start * slice;
        start = stop - start;
    }
    *range = (struct pk_time_range){{.kind = PK_BOUND_SHARE, .value = (uint64_t)start},
                                    {.kind = PK_BOUND_SHARE, .value = (uint64_t)stop}};
    bool separated = at_separator(text);
    pk_scanner_take(text, ",");
    return separated && stop <= WHOLE_SHARE;
}

size_t pk_time_part_length(const char *text)
{
    struct pk_scanner rest = pk_scanner_over(pk_text_of(text));
    struct pk_wall_time passed;
    while (rest.at < rest.end && *rest.at != ':')
        if (*rest.at++ == '@' && !pk_wall_scan(&rest, &passed))
            rest.at += strcspn(rest.at, " ,");
    return (size_t)(rest.at - text);
}

/* Times of day may reach across midnight, by less than half a day. */
static bool is_reversed(const struct pk_time_range *range)
{
    uint64_t start = range->start.value, stop = range->stop.value;
    if (range->start.kind != range->stop.kind)
        return false;
    if (range->start.kind == PK_BOUND_FROM_END)
        return start < stop;
    return start > stop &&
           (range->start.kind != PK_BOUND_TIME_OF_DAY || start - stop < HALF_DAY_NS);
}

struct pk_error *pk_time_parse(const char *text, pk_time_ranges *ranges)
{
    struct pk_scanner list = {text, text + pk_time_part_length(text)};
    for (pk_scanner_blanks(&list); list.at < list.end; pk_scanner_blanks(&list)) {
        const char *word = list.at;
        int length = (int)PK_MIN(strcspn(word, " "), (size_t)(list.end - word));
        struct pk_time_range range = {0};
        bool shares = memchr(word, '%', (size_t)length);
        if (!(shares ? scan_shares(&list, &range) : scan_times(&list, &range)))
            return pk_fail_usage("'%.*s' is not a time range; give seconds with up to nine "
                                 "decimals (12.5,13), times from the start (+500ms,+2s) or "
                                 "the end (-5m,-30s), the wall clock (@14:02:10,@14:03 or "
                                 "@2027-01-02T14:02:10Z,) or "
                                 "shares up to 100%% (10%%/2 or 0%%-10%%)",
                                 length, word);
        if (is_reversed(&range))
            return pk_fail_usage("the range '%.*s' is reversed; give its start first", length,
                                 word);
        pk_vec_push(ranges, range);
    }
    return NULL;
}

static bool has_kind(const pk_time_ranges *ranges, unsigned kind)
{
    pk_vec_each(range, ranges)
        if (range->start.kind == kind || range->stop.kind == kind)
            return true;
    return false;
}

bool pk_time_needs_span(const pk_time_ranges *ranges)
{
    return has_kind(ranges, PK_BOUND_SHARE) || has_kind(ranges, PK_BOUND_FROM_END) ||
           has_kind(ranges, PK_BOUND_TIME_OF_DAY);
}

/* ---- The wall clock ---- */

bool pk_time_uses_wall_clock(const pk_time_ranges *ranges)
{
    return has_kind(ranges, PK_BOUND_WALL) || has_kind(ranges, PK_BOUND_TIME_OF_DAY);
}

static struct pk_time_bound wall_bound(uint64_t unix_ns)
{
    return (struct pk_time_bound){.kind = PK_BOUND_WALL, .value = unix_ns};
}

/* The first time that the clock shows this, from `from_ns` on. */
static uint64_t next_showing(const struct pk_wall_time *time, uint64_t from_ns)
{
    uint64_t unix_ns = pk_wall_unix_ns(time, from_ns, 0);
    return unix_ns >= from_ns ? unix_ns : pk_wall_unix_ns(time, from_ns, 1);
}

/* The latest stretch between two times of day that meets `span`, or else the nearest. */
static struct pk_range best_day(const struct pk_wall_time *from, const struct pk_wall_time *to,
                                struct pk_range span)
{
    struct pk_range best = {0};
    uint64_t least_ns = UINT64_MAX;
    for (int days = 1; days >= -2; days--) {
        struct pk_range times = {.first = pk_wall_unix_ns(from, span.last, days)};
        times.last = next_showing(to, times.first);
        uint64_t apart_ns = times.first > span.last   ? times.first - span.last
                            : times.last < span.first ? span.first - times.last
                                                      : 0;
        if (apart_ns < least_ns) {
            least_ns = apart_ns;
            best = times;
        }
    }
    return best;
}

static void choose_day(struct pk_time_range *range, struct pk_range span)
{
    struct pk_time_bound *start = &range->start, *stop = &range->stop;
    bool starts = start->kind == PK_BOUND_TIME_OF_DAY, stops = stop->kind == PK_BOUND_TIME_OF_DAY;
    if (starts && stop->kind == PK_BOUND_WALL)
        span = (struct pk_range){0, stop->value};
    if (starts)
        *start = wall_bound(
            best_day(&start->time_of_day, &(stops ? stop : start)->time_of_day, span).first);
    if (stops)
        *stop = wall_bound(start->kind == PK_BOUND_WALL
                               ? next_showing(&stop->time_of_day, start->value)
                               : best_day(&stop->time_of_day, &stop->time_of_day, span).first);
}

void pk_time_choose_days(pk_time_ranges *ranges, struct pk_range wall_span)
{
    pk_vec_each(range, ranges)
        choose_day(range, wall_span);
}

static void set_end(struct pk_time_bound *bound, uint64_t end_ns)
{
    if (bound->kind != PK_BOUND_FROM_END)
        return;
    bound->kind = PK_BOUND_STEADY;
    bound->value = end_ns - PK_MIN(bound->value, end_ns);
}

void pk_time_set_end(pk_time_ranges *ranges, const struct pk_folder_end *end)
{
    pk_vec_each(range, ranges) {
        set_end(&range->start, end->steady_ns);
        set_end(&range->stop, end->steady_ns);
    }
}

static bool is_unix_time(const struct pk_time_bound *bound)
{
    return bound->kind == PK_BOUND_WALL || bound->kind == PK_BOUND_STEADY;
}

void pk_time_wall_limits(const pk_time_ranges *ranges, const struct pk_folder_end *end,
                         pk_range_vec *limits)
{
    pk_vec_each(range, ranges) {
        struct pk_range limit = {is_unix_time(&range->start) ? range->start.value : 0,
                                 is_unix_time(&range->stop) ? range->stop.value : LATEST_NS};
        if (range->start.kind == PK_BOUND_STEADY)
            limit.first -= PK_MIN(limit.first, end->most_back_ns);
        if (range->stop.kind == PK_BOUND_STEADY)
            limit.last += PK_MIN(UINT64_MAX - limit.last, end->most_ahead_ns);
        pk_vec_push(limits, limit);
    }
}

/* ---- A run's clock ---- */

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
    case PK_BOUND_FROM_END:
        return span.last - PK_MIN(bound.value, span.last);
    default:
        return open_ns;
    }
}

/* How a run's clock stands to others, for one stretch. */
struct placing {
    const struct pk_run *run;
    struct pk_range span;
    bool is_last_run;
    struct pk_wall_stretch stretch;
};

static __int128_t place(struct pk_time_bound bound, uint64_t open_ns, const struct placing *at)
{
    if (bound.kind == PK_BOUND_STEADY && at->is_last_run)
        return (__int128_t)bound.value - at->run->wall_ns + at->run->start_ns;
    return is_unix_time(&bound) ? bound.value - at->stretch.offset_ns
                                : resolve(bound, open_ns, at->run->start_ns, at->span);
}

/* After a step back, the wall clock shows the same times again. */
static void place_range(const struct pk_time_range *range, struct placing at,
                        pk_time_ranges *placed)
{
    while (pk_wall_next_stretch(at.run, &at.stretch)) {
        __int128_t first = PK_MAX(place(range->start, 0, &at), (__int128_t)at.stretch.first_ns);
        __int128_t last =
            PK_MIN(place(range->stop, LATEST_NS, &at), (__int128_t)at.stretch.until_ns);
        if (first <= last && first < at.stretch.until_ns)
            pk_vec_push(placed, {{.kind = PK_BOUND_ABSOLUTE, .value = (uint64_t)first},
                                 {.kind = PK_BOUND_ABSOLUTE, .value = (uint64_t)last}});
    }
}

void pk_time_place(const pk_time_ranges *ranges, const struct pk_run *run, struct pk_range span,
                   const struct pk_folder_end *end, pk_time_ranges *placed)
{
    assert(!has_kind(ranges, PK_BOUND_TIME_OF_DAY));
    struct placing at = {.run = run,
                         .span = span,
                         .is_last_run = end && memcmp(end->run_id, run->id, sizeof run->id) == 0};
    placed->count = 0;
    pk_vec_each(range, ranges) {
        if (is_unix_time(&range->start) || is_unix_time(&range->stop))
            place_range(range, at, placed);
        else
            pk_vec_push(placed, *range);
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
        if (range->stop.kind == PK_BOUND_FROM_END && range->stop.value > span.last)
            continue;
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
