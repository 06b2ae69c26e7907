#include "reporters/view/browser/session.h"
#include "reporters/view/table/header.h"

struct text_row {
    struct pk_row row;
    const char *label, *text;
};

struct pk_page *pk_browser_push_text(struct pk_browser *browser, const char *title)
{
    static const struct pk_column columns[] = {
        {NULL, "", PK_CELL(struct text_row, label)},
        {NULL, "", PK_CELL(struct text_row, text)},
    };
    struct pk_page *page = pk_page_create(PK_PAGE_TEXT);
    struct pk_table *table = &page->own_table;
    pk_table_add_columns(table, columns, PK_COUNT(columns));
    struct pk_section *section = pk_table_add_section(table, NULL, NULL);
    pk_section_note(table, section, "%s", title);
    pk_browser_push(browser, page);
    return page;
}

void pk_text_page_add(struct pk_page *page, const char *label, const char *text)
{
    struct pk_table *table = &page->own_table;
    struct text_row row = {.label = label ? pk_arena_strdup(&table->arena, label) : NULL,
                           .text = pk_arena_strdup(&table->arena, text)};
    pk_section_add(table, table->sections.items[0], &row, sizeof row);
}

/* A word that is longer than the room gets a line of its own. */
static size_t first_line_size(const char *text, size_t room)
{
    if (strnlen(text, room + 1) <= room)
        return strlen(text);
    const char *blank = memrchr(text, ' ', room) ?: strchrnul(text + room, ' ');
    return (size_t)(blank - text);
}

/* Breaks at blanks, so that each line fits the screen as it is now. */
static void add_wrapped(struct pk_page *page, const pk_text_vec *sentences)
{
    size_t room = (size_t)PK_MAX(COLS - 6, 1);
    pk_vec_each(sentence, sentences) {
        const char *rest = *sentence;
        for (const char *indent = ""; *rest; indent = "  ") {
            size_t size = first_line_size(rest, room);
            PK_AUTO_FREE char *line = pk_format("%s%.*s", indent, (int)size, rest);
            pk_text_page_add(page, NULL, line);
            rest += size + (rest[size] == ' ');
        }
    }
}

struct pk_error *pk_browser_show_header(struct pk_browser *browser, int key)
{
    (void)key;
    const struct pk_page *shown = pk_browser_page(browser);
    PK_CLEANUP(pk_header_deinit) struct pk_header header = {0};
    pk_header_add_table(&header, shown->table);
    struct pk_page *page = pk_browser_push_text(browser, "Header");
    add_wrapped(page, &header.lines);
    pk_vec_each(input, &shown->table->inputs)
        add_wrapped(page, &input->summary->warnings);
    add_wrapped(page, &pk_page_section(shown)->notes);
    pk_page_arrange(page);
    return NULL;
}

struct pk_error *pk_browser_show_details(struct pk_browser *browser, int key)
{
    (void)key;
    const struct pk_page *shown = pk_browser_page(browser);
    const struct pk_row *row = pk_page_row(shown);
    if (!row || !*pk_row_details(shown->table, row))
        return pk_fail("The recording has no more about this row");
    struct pk_page *page = pk_browser_push_text(browser, "Details");
    for (const char *const *line = pk_row_details(shown->table, row); *line; line++)
        pk_text_page_add(page, NULL, *line);
    pk_page_arrange(page);
    return NULL;
}
