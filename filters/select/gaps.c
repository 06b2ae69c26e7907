#include "filters/select/gaps.h"

#include "format/command/output.h"

/* Returns whether the run states its windows. They are written as --time takes them. */
static bool read_windows(const struct pk_run *run, pk_range_vec *windows)
{
    const char *text = pk_run_fact(run, PK_FACT_WINDOWS);
    PK_CLEANUP(pk_vec_free) pk_time_ranges ranges = {0};
    PK_CLEANUP(pk_vec_free) pk_range_vec instants = {0};
    struct pk_error *error = pk_time_parse(text ? text : "", &ranges);
    if (!error)
        error = pk_time_resolve(&ranges, 0, (struct pk_range){0}, &instants, windows);
    bool is_stated = text && !error;
    pk_error_free(error);
    return is_stated;
}

static void intersect(pk_range_vec *windows, const pk_range_vec *others)
{
    PK_CLEANUP(pk_vec_free) pk_range_vec own = *windows;
    *windows = (pk_range_vec){0};
    for (size_t i = 0, k = 0; i < own.count && k < others->count;) {
        struct pk_range a = own.items[i], b = others->items[k];
        struct pk_range common = {PK_MAX(a.first, b.first), PK_MIN(a.last, b.last)};
        if (common.first < common.last)
            pk_vec_push(windows, common);
        i += a.last <= b.last;
        k += b.last <= a.last;
    }
}

/* A thread changes its CPU and its name, and its records differ in event and fields. */
static void add_filter(struct pk_gaps *gaps, const char *filter, bool knows_windows)
{
    gaps->may_hide_pairs |= strstr(filter, "--cpu ") || strstr(filter, "--where ") ||
                            (!knows_windows && strstr(filter, "--time "));
    gaps->has_unplaced |=
        gaps->may_hide_pairs || strstr(filter, "--comm ") || strstr(filter, "--event ");
    gaps->is_by_thread |=
        strstr(filter, "--pid ") || strstr(filter, "--tid ") || strstr(filter, "--comm ");
    gaps->is_by_code |= strstr(filter, "--symbol ") || strstr(filter, "--dso ") ||
                        strstr(filter, "--focus ") || strstr(filter, "--ignore ");
}

void pk_gaps_find(struct pk_gaps *gaps, const struct pk_run *run, const pk_text_vec *filters,
                  const pk_range_vec *windows)
{
    bool was_cut = read_windows(run, &gaps->windows);
    gaps->is_cut = was_cut || windows;
    if (!was_cut) {
        gaps->windows.count = 0;
        pk_vec_push(&gaps->windows, {0, PK_NO_TIME - 1});
    }
    if (windows)
        intersect(&gaps->windows, windows);

    gaps->has_unplaced = pk_run_fact(run, PK_FACT_PAUSED);
    gaps->may_hide_pairs = gaps->is_by_code = gaps->is_by_thread = false;
    for (size_t i = 0; gaps->has_unplaced && i < run->fact_count; i++)
        gaps->may_hide_pairs |= !pk_fact_resumed_ns(&run->facts[i]);
    const char *neighbours = pk_run_fact(run, PK_FACT_NEIGHBOURS);
    gaps->has_blanks = neighbours;
    uint64_t harmless = strtoull(neighbours ?: "0", NULL, 10), count = 0;
    for (size_t i = 0; i < run->fact_count; i++) {
        if (strcmp(run->facts[i].key, PK_FACT_FILTER) != 0)
            continue;
        add_filter(gaps, run->facts[i].value, was_cut);
        gaps->is_by_thread &= ++count > harmless;
    }
    pk_vec_each(filter, filters)
        add_filter(gaps, *filter, true);
}

void pk_gaps_add_part(struct pk_gaps *gaps, const struct pk_run *part)
{
    PK_CLEANUP(pk_vec_free) pk_range_vec windows = {0};
    gaps->is_cut &= read_windows(part, &windows);
    pk_vec_append(&gaps->windows, windows.items, windows.count);
    pk_join_windows(&gaps->windows);
}

void pk_gaps_write(const struct pk_gaps *gaps, struct pk_writer *writer)
{
    if (!gaps->is_cut)
        return;
    PK_CLEANUP(pk_output_deinit) struct pk_output text = PK_OUTPUT_IN_MEMORY;
    pk_vec_each(window, &gaps->windows)
        pk_output_printf(&text, "%s%s,%s", text.text.count ? " " : "",
                         pk_seconds(window->first).text, pk_seconds(window->last).text);
    pk_writer_fact(writer, PK_FACT_WINDOWS, pk_output_string(&text));
}
