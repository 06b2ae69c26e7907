/* The screen, from the top: a title bar, notes, column titles, rows, and a status line. */
#include <errno.h>

#include "format/command/escape.h"
#include "readers/elf/short_name.h"
#include "reporters/view/annotate/annotation_table.h"
#include "reporters/view/blocks/shares.h"
#include "reporters/view/browser/layout.h"
#include "reporters/view/browser/session.h"
#include "reporters/view/table/cell.h"
#include "reporters/view/table/header.h"

enum {
    NOTES_SHARE = 5 /* notes take at most one line in this many */
};

#define WARM_PERCENT 0.5

static void begin_line(int y, attr_t attributes)
{
    attrset((int)attributes);
    mvhline(y, 0, ' ' | attributes, COLS);
}

/* Draws escaped text. The start of a C++ name says little, so it loses its lists before its end. */
static void draw_names(int y, int x, int width, const char *text)
{
    bool fits = pk_text_width(text, strlen(text)) <= (size_t)width;
    PK_AUTO_FREE char *shortened = fits ? NULL : pk_name_without_lists(text);
    pk_terminal_draw(y, x, width, fits ? text : shortened);
}

/* Escapes users' text and draws it. Returns its width. */
static int draw_text(int y, int x, int width, const char *text)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output safe = PK_OUTPUT_IN_MEMORY;
    pk_escape_plain(&safe, text, strlen(text));
    draw_names(y, x, width, pk_output_string(&safe));
    return (int)PK_MIN(pk_text_width(safe.text.items, safe.text.count), (size_t)COLS);
}

/* A bar across the screen. `right` is our own ASCII text, and has its place first. */
static void draw_bar(int y, const char *left, const char *right)
{
    int right_x = PK_MAX(COLS - 1 - (int)strlen(right), 0);
    begin_line(y, A_REVERSE);
    draw_text(y, 1, right_x - (*right ? 3 : 1), left);
    draw_text(y, right_x, COLS, right);
}

static void draw_title(const struct pk_page *page)
{
    const struct pk_section *section = pk_page_section(page);
    size_t count = page->table->sections.count;
    PK_AUTO_FREE char *tab = count > 1 && page->kind != PK_PAGE_ANNOTATION
                                 ? pk_format("Tab: %zu/%zu", page->section + 1, count)
                                 : NULL;
    draw_bar(0, section->notes.count ? section->notes.items[0] : program_invocation_short_name,
             tab ? tab : "");
}

static void describe_choices(struct pk_output *out, const struct pk_browser *browser)
{
    const struct pk_page *page = pk_browser_page(browser);
    if (browser->zoom && page->kind != PK_PAGE_TEXT)
        pk_output_printf(out, "Thread: %s  ", browser->zoom->label);
    if (page->dso)
        pk_output_printf(out, "Object: %s  ", page->dso);
    if (page->search)
        pk_output_printf(out, "Search: %s  ", page->search);
    if (page->percent_limit > 0)
        pk_output_printf(out, "Limit: %g%%  ", page->percent_limit);
    if (pk_page_order(page))
        pk_output_printf(out, "Sorted by %s%s", pk_page_order(page)->title,
                         page->reversed ? ", reversed" : "");
}

/* Returns the first line below them. */
static int draw_notes(const struct pk_browser *browser)
{
    const struct pk_page *page = pk_browser_page(browser);
    const struct pk_section *section = pk_page_section(page);
    PK_CLEANUP(pk_header_deinit) struct pk_header header = {0};
    for (size_t i = 1; i < section->notes.count; i++)
        pk_vec_push(&header.lines, section->notes.items[i]);
    if (browser->pages.count == 1)
        pk_header_add_table(&header, page->table);
    else
        pk_vec_append(&header.lines, page->table->notes.items, page->table->notes.count);
    size_t room = (size_t)LINES / NOTES_SHARE;
    int y = 1;
    for (size_t i = 0; i < PK_MIN(room, header.lines.count); i++, y++) {
        const char *more = i + 1 == room && header.lines.count > room ? "  (i: more)" : "";
        begin_line(y, A_NORMAL);
        draw_text(y, 1, COLS - 1 - (int)strlen(more), header.lines.items[i]);
        draw_text(y, COLS - (int)strlen(more), COLS, more);
    }
    PK_CLEANUP(pk_output_deinit) struct pk_output choices = PK_OUTPUT_IN_MEMORY;
    describe_choices(&choices, browser);
    begin_line(y, pk_terminal_ink(browser->terminal, PK_INK_CYAN));
    draw_text(y, 1, COLS - 1, pk_output_string(&choices));
    return y + 1;
}

/* `text` is escaped already. */
static void draw_cell(int y, const struct pk_page *page, const struct pk_placed_column *placed,
                      const char *text)
{
    int padding = pk_column_is_text(placed->column)
                      ? 0
                      : placed->width - (int)pk_text_width(text, strlen(text));
    padding = PK_MAX(padding, 0);
    bool is_code = page->kind == PK_PAGE_ANNOTATION;
    (is_code ? pk_terminal_draw : draw_names)(y, placed->x + padding - page->left,
                                              placed->width - padding, text);
}

static void draw_column_titles(int y, const struct pk_page *page, const struct pk_layout *layout)
{
    for (int line = 0; line < layout->title_lines; line++) {
        bool is_last = line + 1 == layout->title_lines;
        begin_line(y + line, is_last ? A_BOLD | A_UNDERLINE : A_BOLD);
        pk_vec_each(placed, &layout->columns) {
            const char *title = placed->column->title;
            size_t split = placed->title_split;
            const char *part = is_last && split ? title + split + 1 : title;
            PK_CLEANUP(pk_output_deinit) struct pk_output safe = PK_OUTPUT_IN_MEMORY;
            pk_escape_plain(&safe, part, is_last ? strlen(part) : split);
            draw_cell(y + line, page, placed, pk_output_string(&safe));
        }
    }
}

static enum pk_ink row_ink(const struct pk_page *page, const struct pk_row *row)
{
    if (page->kind == PK_PAGE_ANNOTATION && !((const struct pk_annotation_row *)row)->kind)
        return PK_INK_CYAN;
    if (row->tone == PK_TONE_PLAIN)
        return PK_INK_PLAIN;
    return row->tone == PK_TONE_BAD ? PK_INK_RED : PK_INK_GREEN;
}

/* As in perf, a large share is red and a fair one green. In a diff, colours are verdicts. */
static enum pk_ink cell_ink(const struct pk_page *page, const struct pk_column *column,
                            const struct pk_row *row)
{
    if (column->style != PK_STYLE_PERCENT || page->table->inputs.count > 1)
        return row_ink(page, row);
    double percent = pk_cell_number(column, row);
    if (percent >= PK_HOT_PERCENT)
        return PK_INK_RED;
    return percent >= WARM_PERCENT ? PK_INK_GREEN : PK_INK_PLAIN;
}

static const char *row_mark(const struct pk_page *page, const struct pk_row *row)
{
    if (pk_map_get(&page->folded, (uintptr_t)row) && page->kind != PK_PAGE_FUNCTIONS)
        return "+";
    if (page->kind != PK_PAGE_ANNOTATION)
        return "";
    const struct pk_annotation_row *line = (const struct pk_annotation_row *)row;
    bool in_block =
        line->address != PK_UNKNOWN_U64 && line->offset - page->block_start < page->block_size;
    return in_block ? "|" : "";
}

/* Most rows of such a tree are folded, and the mark reads best in the indent before the name. */
static void mark_fold(const struct pk_page *page, const struct pk_row *row, struct pk_output *cell)
{
    size_t indent = strspn(pk_output_string(cell), " ");
    if (page->kind == PK_PAGE_FUNCTIONS && indent >= 2 && pk_map_get(&page->folded, (uintptr_t)row))
        cell->text.items[indent - 2] = '+';
}

static void draw_row(const struct pk_browser *browser, const struct pk_layout *layout, int y,
                     size_t index)
{
    const struct pk_page *page = pk_browser_page(browser);
    const struct pk_row *row = page->rows.items[index];
    bool is_current = index == page->cursor;
    PK_CLEANUP(pk_output_deinit) struct pk_output cell = PK_OUTPUT_IN_MEMORY;
    begin_line(y, is_current ? A_REVERSE : A_NORMAL);
    pk_terminal_draw(y, -page->left, 1, row_mark(page, row));
    pk_vec_each(placed, &layout->columns) {
        cell.text.count = 0;
        pk_cell_show(&cell, pk_page_section(page), placed->column, row);
        if (placed->column->flags & PK_COLUMN_INDENTED)
            mark_fold(page, row, &cell);
        if (!is_current)
            attrset((int)pk_terminal_ink(browser->terminal, cell_ink(page, placed->column, row)));
        draw_cell(y, page, placed, pk_output_string(&cell));
    }
}

static void scroll_to_cursor(struct pk_page *page)
{
    size_t last_top = page->rows.count - PK_MIN(page->rows.count, page->height);
    page->top = PK_MIN(page->top, PK_MIN(page->cursor, last_top));
    if (page->cursor >= page->top + page->height)
        page->top = page->cursor - page->height + 1;
}

static void draw_table(struct pk_browser *browser, int y)
{
    struct pk_page *page = pk_browser_page(browser);
    PK_CLEANUP(pk_layout_deinit) struct pk_layout layout;
    pk_layout_init(&layout, page, COLS);
    page->left = PK_MAX(PK_MIN(page->left, layout.width - COLS), 0);
    draw_column_titles(y, page, &layout);
    y += layout.title_lines;
    page->height = (size_t)PK_MAX(LINES - 1 - y, 1);
    scroll_to_cursor(page);
    for (size_t i = 0; i < page->height && page->top + i < page->rows.count; i++)
        draw_row(browser, &layout, y + (int)i, page->top + i);
    if (!page->rows.count) {
        begin_line(y, A_NORMAL);
        draw_text(y, 1, COLS - 1,
                  pk_page_section(page)->rows.count ? "No row is left by the choices above."
                                                    : "No rows.");
    }
}

static void draw_status(const struct pk_browser *browser)
{
    const struct pk_page *page = pk_browser_page(browser);
    const struct pk_row *row = pk_page_row(page);
    if (browser->message) {
        draw_bar(LINES - 1, browser->message, "");
        return;
    }
    PK_AUTO_FREE char *iter =
        pk_format("%zu/%zu  ?: help  q: %s", row ? page->cursor + 1 : 0, page->rows.count,
                  browser->pages.count > 1 ? "back" : "quit");
    draw_bar(LINES - 1, row && row->symbol ? row->symbol : "", iter);
}

static void draw_prompt(struct pk_prompt *prompt)
{
    PK_AUTO_FREE char *text = pk_format("%s: %s", prompt->label, pk_output_string(&prompt->answer));
    begin_line(LINES - 1, A_NORMAL);
    int width = draw_text(LINES - 1, 1, COLS - 2, text);
    move(LINES - 1, PK_MIN(1 + width, COLS - 1));
}

void pk_browser_draw(struct pk_browser *browser)
{
    erase();
    draw_title(pk_browser_page(browser));
    draw_table(browser, draw_notes(browser));
    if (browser->prompt.label) {
        draw_prompt(&browser->prompt);
    } else {
        draw_status(browser);
        /* Where a scan's progress is written. */
        move(LINES - 1, 0);
    }
    curs_set(browser->prompt.label != NULL);
    refresh();
}
