/* One row for each value of the keys. */
#include "reporters/view/report/rows.h"
#include "reporters/view/table/row_order.h"

/* Adds up the sums of roots that differ only in epoch. A sum's `root` becomes its context. */
static void merge_sums(const struct pk_report_rows *rows, pk_sum_vec *sums)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map named_frame_of_sum = {0};
    bool has_epochs = rows->contexts.count != rows->context_of_tag.count;
    size_t kept = 0;
    pk_vec_each(sum, sums) {
        sum->root = pk_report_context(rows, sum->root);
        uint64_t earlier = pk_map_get(&named_frame_of_sum, pk_pair(sum->root, sum->key));
        if (earlier) {
            pk_cost_add(&sums->items[earlier - 1].self, sum->self);
            pk_cost_add(&sums->items[earlier - 1].total, sum->total);
            continue;
        }
        sums->items[kept++] = *sum;
        if (has_epochs)
            pk_map_put(&named_frame_of_sum, pk_pair(sum->root, sum->key), kept);
    }
    sums->count = kept;
}

static int compare_values(const void *first, const void *second)
{
    return pk_key_values_compare(*(void *const *)first, *(void *const *)second);
}

/* Maps each list of values that a row may have to its place in their order, from 1. */
static void rank_values(const struct pk_report_rows *rows, struct pk_map *ranks)
{
    PK_CLEANUP(pk_vec_free) PK_VEC(const struct pk_key_value *) lists = {0};
    pk_vec_append(&lists, rows->source.values,
                  PK_MAX(rows->report->profile.grouping.values.rows.count, 1U));
    pk_vec_sort(&lists, compare_values);
    for (size_t i = 0, rank = 1; i < lists.count; i++) {
        rank += i && pk_key_values_compare(lists.items[i - 1], lists.items[i]);
        pk_map_put(ranks, (uintptr_t)lists.items[i], rank);
    }
}

/* The start of pk_report_row_compare(). `ranks` is empty where self is not the total. */
static struct pk_row_key key_of_row(const struct pk_row *row, const void *ranks)
{
    struct pk_cost total = ((const struct pk_report_row *)row)->total;
    return (struct pk_row_key){~total.period,
                               total.samples >= UINT32_MAX
                                   ? 0
                                   : pk_pair(~(uint32_t)total.samples,
                                             (uint32_t)pk_map_get(ranks, (uintptr_t)row->values))};
}

static int compare_rows(const struct pk_row *first, const struct pk_row *second,
                        const void *context)
{
    (void)context;
    return pk_report_row_compare((const void *)first, (const void *)second);
}

void pk_report_add_flat_rows(const struct pk_report_rows *rows)
{
    PK_CLEANUP(pk_vec_free) pk_sum_vec sums = {0};
    pk_profile_sum(&rows->report->profile, &rows->projection.of_named_frame, &sums);
    merge_sums(rows, &sums);
    pk_vec_each(sum, &sums) {
        struct pk_report_row row = pk_report_row_make(rows, sum->root, sum->key);
        row.self = sum->self;
        row.total = sum->total;
        pk_report_rows_add(rows, sum->root, &row);
    }
    pk_vec_free(&sums);
    PK_CLEANUP(pk_map_deinit) struct pk_map ranks = {0};
    if (rows->report->profile.tree.leaves_only)
        rank_values(rows, &ranks);
    pk_vec_each(section, &rows->source.table->sections)
        pk_section_sort(*section, &(struct pk_row_order){key_of_row, compare_rows, &ranks});
}
