/* A function's source lines with their cost, then those of each function inlined into it. */
#include <inttypes.h>

#include "readers/elf/demangle.h"
#include "reporters/view/annotate/function_view.h"

enum {
    LEADING_LINES = 2,  /* shown before a function's first code, to take in its head */
    MAX_GAP_LINES = 10, /* a longer stretch without code is left out */
};

/* A line costs what its own instructions and the calls inlined there cost. */
struct line {
    struct pk_location location; /* without a caller */
    struct pk_code_cost cost;
    uint32_t callee;     /* text: what is inlined at its dearest instruction, or else at any */
    size_t dearest;      /* instruction, from 1 */
    size_t last_counted; /* instruction, from 1: inlined recursion must not count one twice */
};

typedef PK_VEC(struct line) line_vec;

/* The lines of one function in one file. */
struct passage {
    const struct line *lines;
    size_t count;
    struct pk_code_cost cost;
};

static void count_instruction(const struct pk_function_view *view, struct line *line, size_t index,
                              uint32_t callee)
{
    if (line->last_counted == index + 1)
        return;
    line->last_counted = index + 1;
    struct pk_code_cost cost = view->costs[index];
    pk_code_cost_add(&line->cost, cost);
    bool is_dearest =
        !line->dearest || pk_code_cost_compare(cost, view->costs[line->dearest - 1]) > 0;
    if (is_dearest)
        line->dearest = index + 1;
    if (callee && (is_dearest || !line->callee))
        line->callee = callee;
}

static int compare_lines(const void *first, const void *second)
{
    const struct pk_location *a = &((const struct line *)first)->location;
    const struct pk_location *b = &((const struct line *)second)->location;
    if (a->function != b->function)
        return PK_COMPARE(a->function, b->function);
    return PK_COMPARE(pk_pair(a->file, a->line), pk_pair(b->file, b->line));
}

static struct line *find_line(line_vec *lines, struct pk_rows *seen, struct pk_location location)
{
    size_t index = pk_rows_intern(seen, &location, sizeof location) - 1;
    if (index >= lines->count)
        pk_vec_push(lines, {.location = location});
    return &lines->items[index];
}

static void collect_lines(const struct pk_function_view *view, line_vec *lines)
{
    PK_CLEANUP(pk_rows_deinit) struct pk_rows seen = {0};
    const pk_listing *listing = &view->function->listing;
    for (size_t i = 0; i < listing->count; i++) {
        uint32_t callee = 0;
        for (uint32_t next = listing->items[i].location; next;) {
            struct pk_location link = pk_annotation_location(view->annotation, next);
            next = link.caller;
            link.caller = 0;
            if (link.file && link.line)
                count_instruction(view, find_line(lines, &seen, link), i, callee);
            callee = link.function;
        }
    }
    pk_vec_sort(lines, compare_lines);
}

static struct pk_annotation_row make_row(const struct pk_function_view *view,
                                         struct pk_location location, struct pk_code_cost cost)
{
    struct pk_annotation_row row = pk_function_view_row(view, "line", location, cost);
    row.where = pk_table_text(view->table, "%5" PRIu32, location.line);
    row.code = row.source;
    return row;
}

/* The lines without code that come before `location`, back to the line `previous` or 0. */
static void add_context(const struct pk_function_view *view, struct pk_location location,
                        uint32_t previous)
{
    uint32_t end = location.line;
    uint32_t first = previous + 1;
    if (!previous || end - first > MAX_GAP_LINES)
        first = end > LEADING_LINES ? end - LEADING_LINES : 1;
    const char *path = pk_annotation_text(view->annotation, location.file);
    if (view->options->as_data || !pk_source_files_line(view->sources, path, end))
        return;
    if (previous && first > previous + 1)
        pk_function_view_add_caption(view, "...");
    for (location.line = first; location.line < end; location.line++) {
        struct pk_annotation_row row = make_row(view, location, (struct pk_code_cost){0});
        pk_function_view_add_row(view, &row, NULL);
    }
}

static struct pk_annotation_row make_line_row(const struct pk_function_view *view,
                                              const struct line *line)
{
    struct pk_annotation_row row = make_row(view, line->location, line->cost);
    row.offset = view->function->listing.items[line->dearest - 1].offset;
    row.callee = pk_annotation_text(view->annotation, line->callee);
    row.is_wanted = !view->function->is_host ||
                    (row.inlined && pk_name_matches(row.inlined, view->annotation->name));
    if (!row.code)
        row.code = pk_table_text(view->table, "%s:%" PRIu64, basename(row.file), row.line);
    if (row.callee)
        row.code = pk_table_text(view->table, "%s  [inlines %s]", row.code,
                                 pk_function_view_short_name(view, line->callee));
    return row;
}

static void add_passage(const struct pk_function_view *view, const struct passage *passage)
{
    struct pk_location start = passage->lines[0].location;
    const char *file = pk_annotation_text(view->annotation, start.file);
    const char *title = start.function
                            ? pk_table_text(view->table, "%s, inlined, in %s",
                                            pk_function_view_short_name(view, start.function), file)
                            : file;
    if (view->section->rows.count)
        pk_function_view_add_caption(view, NULL);
    struct pk_row *caption = pk_function_view_add_caption(view, title);
    for (size_t i = 0; i < passage->count; i++) {
        const struct line *line = &passage->lines[i];
        add_context(view, line->location, i ? line[-1].location.line : 0);
        struct pk_annotation_row row = make_line_row(view, line);
        pk_function_view_add_row(view, &row, caption);
    }
}

/* The function's own lines come first, then the dearest. */
static int compare_passages(const void *first, const void *second)
{
    const struct passage *a = first;
    const struct passage *b = second;
    int order = PK_COMPARE(!!a->lines->location.function, !!b->lines->location.function);
    if (!order)
        order = pk_code_cost_compare(b->cost, a->cost);
    return order ? order : PK_COMPARE(a->lines, b->lines);
}

void pk_function_view_add_lines(const struct pk_function_view *view)
{
    PK_CLEANUP(pk_vec_free) line_vec lines = {0};
    PK_CLEANUP(pk_vec_free) PK_VEC(struct passage) passages = {0};
    collect_lines(view, &lines);
    pk_vec_each(line, &lines) {
        if (!passages.count || line->location.function != line[-1].location.function ||
            line->location.file != line[-1].location.file)
            pk_vec_push(&passages, {.lines = line});
        passages.items[passages.count - 1].count++;
        pk_code_cost_add(&passages.items[passages.count - 1].cost, line->cost);
    }
    pk_vec_sort(&passages, compare_passages);
    pk_vec_each(passage, &passages)
        if (!passage->lines->location.function || passage->cost.samples || passage->cost.executions)
            add_passage(view, passage);
}
