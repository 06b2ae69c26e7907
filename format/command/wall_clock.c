#include "format/command/wall_clock.h"

#include <time.h>

#define BILLION 1000000000ULL

enum {
    FIRST_YEAR = 1970,
    LAST_YEAR = 2500, /* its nanoseconds still fit in 64 bits */
};

/* `before`, then a number of just that many digits, up to `most`. Takes all of it or nothing. */
static bool scan_part(struct pk_scanner *text, const char *before, int digits, int most, int *value)
{
    struct pk_scanner ahead = *text;
    int number = 0;
    if (!pk_scanner_take(&ahead, before))
        return false;
    for (int i = 0; i < digits; i++) {
        if (!pk_is_digit(pk_scanner_peek(&ahead)))
            return false;
        number = number * 10 + (*ahead.at++ - '0');
    }
    if (number > most)
        return false;
    *text = ahead;
    *value = number;
    return true;
}

static struct tm date_of(const struct pk_wall_time *time)
{
    return (struct tm){
        .tm_year = time->year - 1900, .tm_mon = time->month - 1, .tm_mday = time->day};
}

static bool scan_date(struct pk_scanner *text, struct pk_wall_time *time)
{
    if (!scan_part(text, "-", 2, 12, &time->month) || !scan_part(text, "-", 2, 31, &time->day))
        return false;
    /* A day that the month lacks is carried into another. */
    struct tm date = date_of(time);
    timegm(&date);
    return time->year >= FIRST_YEAR && date.tm_mon == time->month - 1;
}

static void scan_zone(struct pk_scanner *text, struct pk_wall_time *time)
{
    int hours = 0, minutes = 0;
    bool is_west = scan_part(text, "-", 2, 23, &hours);
    bool has_offset = is_west || scan_part(text, "+", 2, 23, &hours);
    if (has_offset && !scan_part(text, ":", 2, 59, &minutes))
        scan_part(text, "", 2, 59, &minutes);
    time->has_zone = has_offset || pk_scanner_take(text, "Z");
    time->zone_minutes = (is_west ? -1 : 1) * (hours * 60 + minutes);
}

bool pk_wall_scan(struct pk_scanner *text, struct pk_wall_time *time)
{
    *time = (struct pk_wall_time){0};
    time->has_date = scan_part(text, "", 4, LAST_YEAR, &time->year);
    if (time->has_date && !scan_date(text, time))
        return false;
    if (time->has_date && !pk_scanner_take(text, "T"))
        return true;
    if (!scan_part(text, "", 2, 23, &time->hour) && !scan_part(text, "", 1, 9, &time->hour))
        return false;
    if (!scan_part(text, ":", 2, 59, &time->minute))
        return false;
    /* Seconds of 60 and more are a mistake, and not the start of another input's range. */
    if (scan_part(text, ":", 2, 99, &time->second) && pk_scanner_take(text, "."))
        time->fraction_ns = (uint32_t)pk_scanner_fraction(text);
    scan_zone(text, time);
    return time->second < 60;
}

uint64_t pk_wall_unix_ns(const struct pk_wall_time *time, uint64_t near_ns, int days)
{
    time_t zone_s = (time_t)time->zone_minutes * 60;
    struct tm parts = date_of(time);
    if (!time->has_date) {
        time_t near_s = (time_t)(near_ns / BILLION) + zone_s;
        tzset();
        (time->has_zone ? gmtime_r : localtime_r)(&near_s, &parts);
        parts.tm_mday += days;
    }
    parts.tm_hour = time->hour;
    parts.tm_min = time->minute;
    parts.tm_sec = time->second;
    parts.tm_isdst = -1;
    time_t unix_s = time->has_zone ? timegm(&parts) - zone_s : mktime(&parts);
    return unix_s < 0 ? 0 : (uint64_t)unix_s * BILLION + time->fraction_ns;
}

struct pk_wall_text pk_wall_text(uint64_t unix_ns)
{
    struct pk_wall_text result;
    time_t unix_s = (time_t)(unix_ns / BILLION);
    struct tm parts;
    tzset();
    strftime(result.text, sizeof result.text, "%FT%T%z", localtime_r(&unix_s, &parts));
    return result;
}

/* ---- A run's wall clock ---- */

static bool parse_step(const struct pk_fact *fact, uint64_t *time_ns, uint64_t *unix_ns)
{
    /* An export asks for each sample, and few keys begin alike. */
    if (fact->key[0] != PK_FACT_WALL_STEP[0] || strcmp(fact->key, PK_FACT_WALL_STEP) != 0)
        return false;
    struct pk_scanner text = pk_scanner_over(pk_text_of(fact->value));
    return pk_scanner_digits(&text, 10, time_ns) && pk_scanner_take(&text, " ") &&
           pk_scanner_digits(&text, 10, unix_ns);
}

bool pk_wall_next_stretch(const struct pk_run *run, struct pk_wall_stretch *stretch)
{
    if (stretch->until_ns == PK_NO_TIME)
        return false;
    uint64_t time_ns = run->start_ns, unix_ns = run->wall_ns;
    if (stretch->next_fact)
        parse_step(&run->facts[stretch->next_fact - 1], &time_ns, &unix_ns);
    stretch->offset_ns = (__int128_t)unix_ns - time_ns;
    stretch->first_ns = stretch->until_ns;
    stretch->until_ns = PK_NO_TIME;
    while (stretch->until_ns == PK_NO_TIME && stretch->next_fact < run->fact_count)
        if (parse_step(&run->facts[stretch->next_fact++], &time_ns, &unix_ns) &&
            time_ns > stretch->first_ns)
            stretch->until_ns = time_ns;
    return true;
}

struct pk_wall_stretch pk_wall_stretch_at(const struct pk_run *run, uint64_t time_ns)
{
    struct pk_wall_stretch stretch = {0};
    while (stretch.until_ns <= time_ns && pk_wall_next_stretch(run, &stretch))
        continue;
    return stretch;
}

struct pk_error *pk_wall_check(const struct pk_run *run, const char *name, const char *option)
{
    return run->wall_ns ? NULL
                        : pk_fail("%s does not say what the wall clock showed, which %s needs; "
                                  "record with pkrec or perf record -k mono",
                                  name, option);
}

uint64_t pk_wall_clock_unix_ns(struct pk_wall_clock *clock, uint64_t time_ns)
{
    if (time_ns == PK_NO_TIME)
        return PK_NO_TIME;
    if (time_ns < clock->stretch.first_ns || time_ns >= clock->stretch.until_ns)
        clock->stretch = pk_wall_stretch_at(clock->run, time_ns);
    return time_ns + (uint64_t)clock->stretch.offset_ns;
}

static void write_with_fraction(const struct pk_wall_text *second, uint64_t unix_ns, unsigned style,
                                struct pk_output *out)
{
    const size_t date_size = strlen("2027-01-02"), time_size = strlen("14:02:10");
    const char *time_of_day = second->text + date_size + 1;
    bool is_exact = style & PK_WALL_NANOSECONDS;
    pk_output_bytes(out, second->text, date_size);
    pk_output_char(out, style & PK_WALL_AS_PERF ? ' ' : 'T');
    pk_output_bytes(out, time_of_day, time_size);
    pk_output_char(out, '.');
    pk_output_decimal(out, unix_ns % BILLION / (is_exact ? 1 : 1000), is_exact ? 9 : 6, '0');
    pk_output_text(out, style & PK_WALL_AS_PERF ? "" : time_of_day + time_size);
}

void pk_wall_clock_write(struct pk_wall_clock *clock, uint64_t time_ns, unsigned style,
                         struct pk_output *out)
{
    uint64_t unix_ns =
        pk_wall_clock_unix_ns(clock, time_ns == PK_NO_TIME ? clock->run->start_ns : time_ns);
    if (!*clock->second.text || clock->unix_s != unix_ns / BILLION) {
        clock->unix_s = unix_ns / BILLION;
        clock->second = pk_wall_text(unix_ns);
    }
    write_with_fraction(&clock->second, unix_ns, style, out);
}

void pk_wall_write(uint64_t unix_ns, unsigned style, struct pk_output *out)
{
    struct pk_wall_text second = pk_wall_text(unix_ns);
    write_with_fraction(&second, unix_ns, style, out);
}
