#include "reporters/view/latency/latency_report.h"

#include <inttypes.h>

#include "readers/elf/demangle.h"
#include "reporters/view/latency/histogram_table.h"
#include "reporters/view/latency/worst_table.h"
#include "reporters/view/table/cell.h"
#include "reporters/view/table/header.h"

enum {
    BROWSED_SPANS = 20, /* of each row */
};

/* ---- Keys ---- */

/* `kind` and `name` are there already. */
static void add_keys(struct pk_keys *keys, const struct pk_keys *more)
{
    for (size_t i = 0; !more->is_default && i < more->count; i++)
        if (!pk_keys_have(keys, more->list[i].name))
            pk_keys_put_last(keys, more->list[i].name);
}

struct pk_error *pk_span_keys_parse(struct pk_keys *keys, const char *sort,
                                    const char *const *orders)
{
    struct pk_keys given;
    PK_TRY(pk_keys_parse(&given, sort, PK_USE_GROUP_SPANS, orders));
    if (given.count > PK_MOST_KEYS - 2)
        return pk_fail_usage("--sort: give at most %d keys", PK_MOST_KEYS - 2);
    *keys = (struct pk_keys){.is_default = given.is_default, .order = given.order};
    pk_keys_put_last(keys, "kind");
    pk_keys_put_last(keys, "name");
    add_keys(keys, &given);
    return NULL;
}

struct pk_error *pk_latency_view_options(const struct pk_latency_view *view,
                                         struct pk_latency_options *options)
{
    static const char *const span_orders[] = {"duration_ns", "start_ns", NULL};
    static const char *const orders[] = {"count",  "total_ns", "mean_ns", "p50_ns",  "p90_ns",
                                         "p99_ns", "max_ns",   "errors",  "partial", NULL};
    /* The same call blocks for quite different reasons in different places. */
    static const char *const wait_keys[] = {"state", "comm", "symbol"};
    struct pk_keys *keys = &options->keys;
    *options = (struct pk_latency_options){.choice = &view->choice,
                                           .worst_count = view->worst_count,
                                           .needs_wall_clock = view->wall_clock,
                                           .keeps_partial = view->lists_partial};
    if (view->worst_count) {
        PK_TRY(pk_keys_parse(keys, view->sort, PK_USE_GROUP_SPANS, span_orders));
        keys->count = keys->is_default ? 0 : keys->count;
        return NULL;
    }
    PK_TRY(pk_span_keys_parse(keys, view->sort, orders));
    if (view->histogram)
        return NULL;
    options->worst_count = view->is_browsed ? BROWSED_SPANS : 0;
    options->wait_key_count = keys->is_default ? PK_COUNT(wait_keys) : 0;
    for (size_t i = 0; options->wait_key_count && i < PK_COUNT(wait_keys); i++)
        pk_keys_put_last(keys, wait_keys[i]);
    return NULL;
}

static bool has_text(const struct pk_table *table, size_t key)
{
    pk_vec_each(section, &table->sections)
        pk_vec_each(row, &(*section)->rows)
            if ((*row)->values[key].text)
                return true;
    return false;
}

void pk_span_keys_add_columns(const struct pk_latency_options *options, size_t first,
                              struct pk_table *table)
{
    for (size_t i = first; i < options->keys.count; i++) {
        const struct pk_key *key = &options->keys.list[i];
        const char *name = pk_arena_strdup(&table->arena, key->name);
        bool is_text = pk_key_field(key) ? has_text(table, i) : key->dimension->is_text;
        struct pk_column column = {
            .field = name,
            .title = key->dimension->title ?: name + strlen(PK_FIELD_PREFIX),
            .type = PK_CELL_KEY,
            .offset = i,
            .flags =
                (is_text ? PK_COLUMN_WORDS : 0U) |
                (key->dimension->of_span == PK_OF_SPAN_NAME ? PK_COLUMN_NAME : PK_COLUMN_OPTIONAL),
        };
        if (!pk_table_column(table, name))
            pk_vec_push(&table->columns, column);
    }
}

static const struct pk_key_value *values_of(const struct pk_latency *latency, uint32_t group,
                                            struct pk_table *table)
{
    return pk_key_values_unpack(pk_strings_get(&latency->grouping.values, group), &table->arena);
}

/* ---- Sums ---- */

struct sums_row {
    struct pk_row row;
    const struct pk_latency *latency;
    uint32_t group;
    const char *kind;
    uint64_t count, errors, partial;
    uint64_t total_ns, mean_ns, min_ns, p50_ns, p90_ns, p99_ns, max_ns;
    uint64_t shown_errors, shown_partial; /* unknown for 0 */
};

#define CELL(member) PK_CELL(struct sums_row, member)
#define TIME .style = PK_STYLE_NS

static const struct pk_column sums_columns[] = {
    {"kind", NULL, CELL(kind)},
    {"count", "Count", CELL(count)},
    {"total_ns", "Total", CELL(total_ns), TIME},
    {"mean_ns", "Mean", CELL(mean_ns), TIME, .flags = PK_COLUMN_SPARE},
    {"min_ns", NULL, CELL(min_ns)},
    {"p50_ns", "p50", CELL(p50_ns), TIME, .flags = PK_COLUMN_SPARE},
    {"p90_ns", NULL, CELL(p90_ns)},
    {"p99_ns", "p99", CELL(p99_ns), TIME},
    {"max_ns", "Max", CELL(max_ns), TIME},
    {"errors", NULL, CELL(errors)},
    {"partial", NULL, CELL(partial)},
    {NULL, "Errors", CELL(shown_errors), .flags = PK_COLUMN_OPTIONAL},
    {NULL, "Partial", CELL(shown_partial), .flags = PK_COLUMN_OPTIONAL | PK_COLUMN_SPARE},
};

static struct sums_row make_row(const struct pk_latency *latency, uint32_t group,
                                struct pk_table *table)
{
    PK_CLEANUP(pk_span_sums_deinit) struct pk_span_sums sums = {0};
    pk_span_group_sum(&latency->groups.items[group], &sums);
    struct pk_durations *durations = &sums.durations;
    const struct pk_key_value *values = values_of(latency, group, table);
    struct sums_row row = {
        .row = {.values = values, .symbol = values[PK_NAME_KEY].text},
        .latency = latency,
        .group = group,
        .kind = values[PK_KIND_KEY].text,
        .count = durations->count,
        .total_ns = durations->total_ns,
        .errors = sums.errors,
        .partial = sums.partial,
        .shown_errors = sums.errors ?: PK_UNKNOWN_U64,
        .shown_partial = sums.partial ?: PK_UNKNOWN_U64,
    };
    row.mean_ns = row.min_ns = row.p50_ns = row.p90_ns = row.p99_ns = row.max_ns = PK_UNKNOWN_U64;
    if (row.count) {
        row.mean_ns = pk_durations_mean(durations);
        row.min_ns = durations->least_ns;
        row.p50_ns = pk_durations_percentile(durations, 50);
        row.p90_ns = pk_durations_percentile(durations, 90);
        row.p99_ns = pk_durations_percentile(durations, 99);
        row.max_ns = durations->most_ns;
    }
    return row;
}

static int compare_rows(const void *first, const void *second)
{
    const struct sums_row *a = *(void *const *)first, *b = *(void *const *)second;
    int order = PK_COMPARE(b->total_ns, a->total_ns);
    return order ? order : pk_key_values_compare(a->row.values, b->row.values);
}

static void add_kind(const struct pk_latency *latency, const struct pk_kind_title *of,
                     struct pk_table *table)
{
    struct pk_section *section = NULL;
    uint64_t count = 0;
    double total_ns = 0;
    for (uint32_t group = 0; group < latency->groups.count; group++) {
        if (!latency->groups.items[group].epochs.count ||
            latency->groups.items[group].kind != of->kind)
            continue;
        section = section ?: pk_table_add_section(table, NULL, NULL);
        struct sums_row row = make_row(latency, group, table);
        pk_section_add(table, section, &row, sizeof row);
        count += row.count;
        total_ns += (double)row.total_ns;
    }
    if (!section)
        return;
    pk_vec_each(row, &section->rows)
        (*row)->share = pk_percent((double)((struct sums_row *)*row)->total_ns, total_ns);
    pk_vec_sort(&section->rows, compare_rows);
    pk_section_note(table, section, "%s: %s. %" PRIu64 " %s%s, %s in all",
                    pk_span_kind_names[of->kind], of->title, count, of->noun, count == 1 ? "" : "s",
                    pk_table_number(table, total_ns, PK_STYLE_NS, NULL));
}

static void add_sums(const struct pk_latency *latency, const struct pk_latency_view *view,
                     struct pk_table *table)
{
    for (size_t i = 0; i < PK_SPAN_KINDS; i++)
        add_kind(latency, &pk_kind_titles[i], table);
    pk_table_add_columns(table, sums_columns, PK_COUNT(sums_columns));
    pk_span_keys_add_columns(&latency->options, PK_NAME_KEY, table);
    if (latency->options.keys.order)
        pk_table_sort(table, pk_table_column(table, latency->options.keys.order), false);
    pk_vec_each(section, &table->sections)
        if (view->max_rows)
            (*section)->rows.count = PK_MIN((*section)->rows.count, view->max_rows);
}

void pk_latency_list_spans(const struct pk_row *row, struct pk_table *table)
{
    const struct sums_row *sums = (const struct sums_row *)row;
    PK_CLEANUP(pk_vec_free) pk_kept_span_vec spans = {0};
    pk_latency_list_worst(sums->latency, sums->group, &spans);
    struct pk_section *section = pk_table_add_section(table, NULL, NULL);
    pk_section_note(table, section, "The worst of %s %s; Enter shows a span's details", sums->kind,
                    row->symbol ?: PK_UNKNOWN_NAME);
    pk_worst_add_rows(table, section, sums->latency, &spans, NULL);
    pk_worst_add_columns(table);
}

/* ---- The worst spans ---- */

/* Long sleeps would hide the delays, and a span that never ended may be the worst of all. */
static void note_unlisted(const struct pk_latency *latency, uint32_t listed_kinds,
                          struct pk_table *table)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output others = PK_OUTPUT_IN_MEMORY;
    for (size_t i = 0; i < PK_SPAN_KINDS; i++) {
        enum pk_span_kind kind = pk_kind_titles[i].kind;
        if (listed_kinds & PK_SPAN_BIT(kind) || !latency->longest_ns[kind])
            continue;
        pk_output_printf(&others, "%s%s ", others.text.count ? ", " : "", pk_span_kind_names[kind]);
        pk_show_number(&others, (double)latency->longest_ns[kind], PK_STYLE_NS, NULL);
    }
    if (others.text.count)
        pk_table_note(
            table, "The longest of other kinds: %s. --kind picks one, and --sort kind lists each",
            pk_output_string(&others));
    PK_CLEANUP(pk_span_sums_deinit) struct pk_span_sums sums = {0};
    pk_vec_each(group, &latency->groups)
        pk_span_group_sum(group, &sums);
    if (sums.partial && !sums.longest_partial_ns)
        pk_table_note(table, "Partial spans are left out: %" PRIu64 ". --partial lists them",
                      sums.partial);
    else if (sums.partial)
        pk_table_note(table,
                      "Partial spans are left out: %" PRIu64
                      ", the longest at least %s. --partial lists them",
                      sums.partial,
                      pk_table_number(table, (double)sums.longest_partial_ns, PK_STYLE_NS, NULL));
}

struct listed_group {
    const struct pk_key_value *values;
    pk_kept_span_vec spans;
};

static int compare_groups(const void *first, const void *second)
{
    const struct listed_group *a = first, *b = second;
    int order =
        PK_COMPARE(b->spans.items[0]->span.duration_ns, a->spans.items[0]->span.duration_ns);
    return order ? order : pk_key_values_compare(a->values, b->values);
}

static void add_worst(const struct pk_latency *latency, struct pk_table *table)
{
    const struct pk_latency_options *options = &latency->options;
    PK_CLEANUP(pk_vec_free) PK_VEC(struct listed_group) groups = {0};
    for (uint32_t group = 0; group < latency->groups.count; group++) {
        pk_kept_span_vec spans = {0};
        pk_latency_list_worst(latency, group, &spans);
        if (spans.count)
            pk_vec_push(&groups, {values_of(latency, group, table), spans});
    }
    pk_vec_sort(&groups, compare_groups);
    struct pk_section *section = pk_table_add_section(table, NULL, NULL);
    pk_section_note(table, section, "The longest %sspans%s",
                    options->keeps_partial ? "partial " : "",
                    options->keys.count ? " of each group" : "");
    uint32_t listed_kinds = 0;
    pk_vec_each(group, &groups) {
        pk_worst_add_rows(table, section, latency, &group->spans, group->values);
        pk_vec_each(kept, &group->spans)
            listed_kinds |= PK_SPAN_BIT((*kept)->span.kind);
        pk_vec_free(&group->spans);
    }
    pk_worst_add_columns(table);
    pk_span_keys_add_columns(options, 0, table);
    if (options->keys.order)
        pk_table_sort(table, pk_table_column(table, options->keys.order),
                      strcmp(options->keys.order, "start_ns") == 0);
    if (!options->keeps_partial)
        note_unlisted(latency, listed_kinds, table);
}

/* ---- Histograms ---- */

static void add_histogram(const struct pk_latency *latency, const char *name,
                          const struct pk_kind_title *of, struct pk_table *table)
{
    const char *kind = pk_span_kind_names[of->kind];
    bool takes_all = strcmp(name, kind) == 0;
    PK_CLEANUP(pk_span_sums_deinit) struct pk_span_sums sums = {0};
    for (uint32_t group = 0; group < latency->groups.count; group++) {
        const struct pk_span_group *spans = &latency->groups.items[group];
        if (spans->epochs.count && spans->kind == of->kind &&
            (takes_all ||
             pk_name_matches(values_of(latency, group, table)[PK_NAME_KEY].text ?: "", name)))
            pk_span_group_sum(spans, &sums);
    }
    const char *title = takes_all ? kind : pk_table_text(table, "%s %s", kind, name);
    if (sums.durations.count)
        pk_table_add_histogram(table, kind, title, pk_table_text(table, "%ss", of->noun),
                               &sums.durations);
    if (sums.partial)
        pk_table_note(table, "Partial spans of %s are left out: %" PRIu64, title, sums.partial);
}

static void add_histograms(const struct pk_latency *latency, const char *name,
                           struct pk_table *table)
{
    for (size_t i = 0; i < PK_SPAN_KINDS; i++)
        add_histogram(latency, name, &pk_kind_titles[i], table);
    if (table->sections.count)
        pk_vec_push(&table->columns,
                    (struct pk_column){"kind", NULL, PK_CELL(struct pk_row, event)});
}

void pk_latency_tabulate(const struct pk_latency *latency, const struct pk_latency_view *view,
                         struct pk_table *table)
{
    pk_table_add_input(table, NULL, pk_scan_summary(latency->scan));
    table->is_for_spans = true;
    table->percent_limit = view->percent_limit;
    pk_latency_note_limits(latency, table);
    if (view->worst_count)
        add_worst(latency, table);
    else if (view->histogram)
        add_histograms(latency, view->histogram, table);
    else
        add_sums(latency, view, table);
}
