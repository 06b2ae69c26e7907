/* The page of a function's annotation, and the ways to move about in it. */
#include "reporters/view/annotate/annotation_table.h"
#include "reporters/view/browser/session.h"
#include "reporters/view/table/cell.h"

static void destroy_annotation(void *annotation)
{
    pk_annotation_deinit(annotation);
    free(annotation);
}

static const struct pk_annotation_row *row_at(const struct pk_page *page, size_t index)
{
    return (const struct pk_annotation_row *)page->rows.items[index];
}

/* A function's section of lines, if it has one, comes right before its instructions. */
static bool lists_instructions(const struct pk_table *table, size_t section)
{
    const struct pk_section *listed = table->sections.items[section];
    pk_vec_each(row, &listed->rows)
        if (((const struct pk_annotation_row *)*row)->address != PK_UNKNOWN_U64)
            return true;
    return false;
}

static void show_section(struct pk_page *page, size_t section)
{
    page->section = section;
    pk_page_arrange(page);
}

/* Whether row `first` comes before `second` in the order of heat. */
static bool is_hotter(const struct pk_page *page, size_t first, size_t second)
{
    const struct pk_annotation_row *a = row_at(page, first);
    const struct pk_annotation_row *b = row_at(page, second);
    if (a->is_wanted != b->is_wanted)
        return a->is_wanted;
    return a->row.share != b->row.share ? a->row.share > b->row.share : first < second;
}

/* Goes to the hottest row for a `step` of 0, the next cooler for 1, the next hotter for -1. */
static bool focus_by_heat(struct pk_page *page, int step)
{
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < page->rows.count; i++) {
        if (!row_at(page, i)->kind || !(row_at(page, i)->row.share > 0))
            continue;
        if (step && (i == page->cursor || is_hotter(page, i, page->cursor) != (step < 0)))
            continue;
        if (best == SIZE_MAX || is_hotter(page, i, best) == (step >= 0))
            best = i;
    }
    if (best != SIZE_MAX)
        pk_page_focus(page, best);
    return best != SIZE_MAX;
}

/* Of a page of instructions. */
static void focus_offset(struct pk_page *page, uint64_t offset)
{
    for (size_t i = 0; i < page->rows.count; i++)
        if (row_at(page, i)->offset <= offset)
            pk_page_focus(page, i);
}

static void show_instructions_from(struct pk_page *page, size_t section)
{
    section %= page->table->sections.count;
    show_section(page, section + !lists_instructions(page->table, section));
    focus_by_heat(page, 0);
}

/* `dso` and `event` may be NULL. */
static struct pk_error *open_annotation(struct pk_browser *browser, const char *name,
                                        const char *dso, const char *event)
{
    struct pk_scan_options scan;
    PK_TRY(pk_browser_begin_scan(browser, &scan));
    PK_CLEANUP(pk_page_destroy_at) struct pk_page *page = pk_page_create(PK_PAGE_ANNOTATION);
    struct pk_annotation *annotation = PK_NEW(struct pk_annotation);
    pk_table_keep(&page->own_table, annotation, destroy_annotation);
    annotation->name = name;
    annotation->dso = dso;
    PK_TRY(pk_annotation_read(annotation, &scan));
    struct pk_annotation_options options = {.event = event, .symfs = scan.input.naming.symfs};
    PK_TRY(pk_annotation_tabulate(annotation, &options, &page->own_table));
    pk_browser_push(browser, PK_TAKE(page));
    show_instructions_from(pk_browser_page(browser), 0);
    return NULL;
}

/* NAN when the row has no such field, or it is unknown. */
static double number_in(const struct pk_page *page, const char *field)
{
    const struct pk_column *column = pk_table_column(page->table, field);
    return column ? pk_cell_number(column, pk_page_row(page)) : NAN;
}

struct pk_error *pk_browser_annotate(struct pk_browser *browser, int key)
{
    (void)key;
    struct pk_page *page = pk_browser_page(browser);
    const struct pk_row *row = pk_page_row(page);
    if (!row || !row->symbol)
        return pk_fail("This row names no function to annotate");
    /* A block or a branch has its place in the function. */
    double end = fmax(number_in(page, "end_offset"), number_in(page, "from_offset"));
    double start = fmin(number_in(page, "range_start_offset"), end);
    PK_TRY(open_annotation(browser, row->symbol, row->dso, row->event));
    if (start >= 0 && end <= UINT32_MAX) {
        page = pk_browser_page(browser);
        page->block_start = (uint64_t)start;
        page->block_size = (uint64_t)(end - start) + 1;
        focus_offset(page, page->block_start);
    }
    return NULL;
}

/* The row under the cursor, or the one that it captions; NULL when there is none. */
static const struct pk_annotation_row *current_code(const struct pk_page *page)
{
    for (size_t i = page->cursor; i < page->rows.count; i++)
        if (row_at(page, i)->offset != PK_UNKNOWN_U64)
            return row_at(page, i);
    return NULL;
}

static void focus_line(struct pk_page *page, const struct pk_annotation_row *instruction)
{
    for (size_t i = 0; i < page->rows.count; i++) {
        const struct pk_annotation_row *line = row_at(page, i);
        if (line->kind && line->line == instruction->line && line->file == instruction->file &&
            line->inlined == instruction->inlined)
            pk_page_focus(page, i);
    }
}

struct pk_error *pk_browser_toggle_source(struct pk_browser *browser, int key)
{
    (void)key;
    struct pk_page *page = pk_browser_page(browser);
    const struct pk_annotation_row *code = current_code(page);
    if (!lists_instructions(page->table, page->section)) {
        show_section(page, page->section + 1);
        focus_offset(page, code ? code->offset : 0);
        return NULL;
    }
    if (!page->section || lists_instructions(page->table, page->section - 1))
        return pk_fail("No source lines are known for this function");
    show_section(page, page->section - 1);
    if (code)
        focus_line(page, code);
    return NULL;
}

struct pk_error *pk_browser_follow(struct pk_browser *browser, int key)
{
    struct pk_page *page = pk_browser_page(browser);
    const struct pk_annotation_row *code = current_code(page);
    if (!lists_instructions(page->table, page->section))
        return pk_browser_toggle_source(browser, key);
    if (code && code->callee)
        return open_annotation(browser, code->callee, code->row.dso, code->row.event);
    if (!code || code->target_offset == PK_UNKNOWN_U64)
        return pk_fail("This is no jump or call with a known target");
    focus_offset(page, code->target_offset);
    return NULL;
}

struct pk_error *pk_browser_hottest(struct pk_browser *browser, int key)
{
    struct pk_page *page = pk_browser_page(browser);
    bool moved = key != 'H' && focus_by_heat(page, key == '\t' ? 1 : -1);
    return moved || focus_by_heat(page, 0) ? NULL : pk_fail("No row has samples");
}

struct pk_error *pk_browser_next_function(struct pk_browser *browser, int key)
{
    (void)key;
    struct pk_page *page = pk_browser_page(browser);
    size_t instructions = page->section + !lists_instructions(page->table, page->section);
    page->block_size = 0;
    show_instructions_from(page, instructions + 1);
    return page->section == instructions ? pk_fail("There is no other function of this name")
                                         : NULL;
}
