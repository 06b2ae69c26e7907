/* One row for each value of the keys. */
#include "reporters/view/report/rows.h"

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

static int compare_rows(const void *first, const void *second)
{
    return pk_report_row_compare(*(void *const *)first, *(void *const *)second);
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
    pk_vec_each(section, &rows->source.table->sections)
        pk_vec_sort(&(*section)->rows, compare_rows);
}
