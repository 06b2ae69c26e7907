/* Which key does what on which page. The help is made from the same table. */
#include <limits.h>
#include <wchar.h>

#include "reporters/view/browser/session.h"

#define CONTROL(letter) ((letter)&0x1f)

enum {
    MAX_ANSWER_BYTES = 1000,
    REPORTS = PK_PAGE_REPORT | PK_PAGE_TREE,
    FUNCTIONS = REPORTS | PK_PAGE_FUNCTIONS,
    TREES = PK_PAGE_TREE | PK_PAGE_FUNCTIONS,
    LISTS = PK_PAGE_REPORT | PK_PAGE_THREADS | PK_PAGE_LATENCY | PK_PAGE_SPANS,
    TABLES = LISTS | TREES | PK_PAGE_ANNOTATION,
    ALL = TABLES | PK_PAGE_TEXT,
};

struct binding {
    const char *label, *help;
    uint32_t pages; /* enum pk_page_kind */
    pk_browser_action *action;
    int keys[12]; /* ended by PK_KEY_NONE */
};

static pk_browser_action show_help, undo, go_back, redraw;

static const struct binding bindings[] = {
    {"Up Down PgUp PgDn",
     "Move; also Space, Home and End",
     ALL,
     pk_browser_move,
     {PK_KEY(KEY_UP), PK_KEY(KEY_DOWN), PK_KEY(KEY_PPAGE), PK_KEY(KEY_NPAGE), ' ', PK_KEY(KEY_HOME),
      PK_KEY(KEY_END)}},
    {"Left Right",
     "Scroll sideways, to read long names",
     ALL,
     pk_browser_scroll,
     {PK_KEY(KEY_LEFT), PK_KEY(KEY_RIGHT)}},
    {"Enter a", "Annotate the row's function", FUNCTIONS, pk_browser_annotate, {'\n', 'a'}},
    {"Enter", "List the row's worst spans", PK_PAGE_LATENCY, pk_browser_list_spans, {'\n'}},
    {"Enter", "Show the span's fields and stacks", PK_PAGE_SPANS, pk_browser_show_details, {'\n'}},
    {"Enter t", "Zoom to this thread", PK_PAGE_THREADS, pk_browser_pick_thread, {'\n', 't'}},
    {"Enter",
     "Follow a jump or call; from a line, go to its code",
     PK_PAGE_ANNOTATION,
     pk_browser_follow,
     {'\n'}},
    {"s",
     "Switch between instructions and source lines",
     PK_PAGE_ANNOTATION,
     pk_browser_toggle_source,
     {'s'}},
    {"H Tab Shift-Tab",
     "Go to the hottest row, the next, the one before",
     PK_PAGE_ANNOTATION,
     pk_browser_hottest,
     {'H', '\t', PK_KEY(KEY_BTAB)}},
    {"f",
     "Show the next function of this name",
     PK_PAGE_ANNOTATION,
     pk_browser_next_function,
     {'f'}},
    {"+ e", "Fold or unfold the row", TREES, pk_browser_fold, {'+', 'e'}},
    {"C E", "Collapse all, expand all", PK_PAGE_TREE, pk_browser_fold_all, {'C', 'E', '-'}},
    {"- E", "Collapse all, expand all", PK_PAGE_FUNCTIONS, pk_browser_fold_all, {'-', 'E'}},
    {"c", "Show the function's callers", FUNCTIONS, pk_browser_neighbours, {'c'}},
    {"C", "Show the function's callees", FUNCTIONS & ~PK_PAGE_TREE, pk_browser_neighbours, {'C'}},
    {"t", "Zoom to a thread, or out again", REPORTS, pk_browser_zoom_thread, {'t'}},
    {"d k",
     "Zoom to the row's object or the kernel, or out again",
     FUNCTIONS,
     pk_browser_zoom_dso,
     {'d', 'k'}},
    {"b",
     "Split the blocks by their starts, or join them again",
     PK_PAGE_REPORT,
     pk_browser_split_blocks,
     {'b'}},
    {"Tab Shift-Tab", "Switch event", REPORTS, pk_browser_switch_section, {'\t', PK_KEY(KEY_BTAB)}},
    {"Tab Shift-Tab",
     "Switch kind",
     PK_PAGE_LATENCY,
     pk_browser_switch_section,
     {'\t', PK_KEY(KEY_BTAB)}},
    {"/", "Search", ALL, pk_browser_search, {'/'}},
    {"n N", "Go to the next match, the one before", ALL, pk_browser_find, {'n', 'N'}},
    {"s < >",
     "Sort by the next column, or the one before",
     LISTS,
     pk_browser_sort,
     {'s', '<', '>'}},
    {"1-9 0 r",
     "Sort by that column, as at first, in reverse",
     LISTS,
     pk_browser_sort,
     {'0', '1', '2', '3', '4', '5', '6', '7', '8', '9', 'r'}},
    {"L", "Change the percent limit", TABLES, pk_browser_limit, {'L'}},
    {"i", "Show the whole header", TABLES, pk_browser_show_header, {'i'}},
    {"? h F1", "Show this help", TABLES, show_help, {'?', 'h', PK_KEY(KEY_F(1))}},
    {"Esc", "Undo a search or zoom, or go back", ALL, undo, {PK_KEY_ESCAPE}},
    {"q", "Go back, or quit", ALL, go_back, {'q'}},
    {NULL, NULL, ALL, redraw, {CONTROL('L')}},
};

static bool applies(const struct pk_browser *browser, enum pk_page_kind kind,
                    const struct binding *binding)
{
    return binding->pages & kind &&
           (binding->action != pk_browser_split_blocks || browser->options.by_start);
}

static struct pk_error *show_help(struct pk_browser *browser, int key)
{
    (void)key;
    enum pk_page_kind kind = pk_browser_page(browser)->kind;
    struct pk_page *help = pk_browser_push_text(browser, "Help: the keys of this page");
    for (size_t i = 0; i < PK_COUNT(bindings); i++)
        if (bindings[i].label && applies(browser, kind, &bindings[i]))
            pk_text_page_add(help, bindings[i].label, bindings[i].help);
    pk_page_arrange(help);
    return NULL;
}

static struct pk_error *undo(struct pk_browser *browser, int key)
{
    struct pk_page *page = pk_browser_page(browser);
    if (page->search || page->dso) {
        free(page->search ? PK_TAKE(page->search) : PK_TAKE(page->dso));
        pk_page_arrange(page);
    } else if (browser->pages.count > 1) {
        pk_browser_pop(browser);
    } else if (browser->zoom) {
        return pk_browser_zoom_thread(browser, key);
    } else {
        pk_browser_say(browser, "Press q to quit");
    }
    return NULL;
}

static struct pk_error *go_back(struct pk_browser *browser, int key)
{
    (void)key;
    pk_browser_pop(browser);
    return NULL;
}

static struct pk_error *redraw(struct pk_browser *browser, int key)
{
    (void)browser;
    (void)key;
    clearok(curscr, TRUE);
    return NULL;
}

static void erase_character(struct pk_output *text)
{
    bool is_continuation = true;
    while (text->text.count && is_continuation)
        is_continuation = (text->text.items[--text->text.count] & 0xc0) == 0x80;
}

static void type_character(struct pk_output *text, int key)
{
    char bytes[MB_LEN_MAX];
    size_t size = wcrtomb(bytes, (wchar_t)key, &(mbstate_t){0});
    if (size <= sizeof bytes && text->text.count < MAX_ANSWER_BYTES)
        pk_output_bytes(text, bytes, size);
}

static void edit_answer(struct pk_browser *browser, int key)
{
    struct pk_prompt *prompt = &browser->prompt;
    if (key == '\n' || key == PK_KEY_ESCAPE)
        prompt->label = NULL;
    if (key == '\n')
        prompt->accept(browser, pk_output_string(&prompt->answer));
    if (!prompt->label || key == CONTROL('U'))
        prompt->answer.text.count = 0;
    else if (key == PK_KEY(KEY_BACKSPACE))
        erase_character(&prompt->answer);
    else if (key >= ' ')
        type_character(&prompt->answer, key);
}

static const struct binding *find_binding(const struct pk_browser *browser, int key)
{
    for (size_t i = 0; i < PK_COUNT(bindings); i++)
        for (const int *bound = bindings[i].keys; *bound != PK_KEY_NONE; bound++)
            if (*bound == key && applies(browser, pk_browser_page(browser)->kind, &bindings[i]))
                return &bindings[i];
    return NULL;
}

void pk_browser_press(struct pk_browser *browser, int key)
{
    if (key == PK_KEY(KEY_RESIZE))
        return;
    free(PK_TAKE(browser->message));
    if (browser->prompt.label) {
        edit_answer(browser, key);
        return;
    }
    const struct binding *binding = find_binding(browser, key);
    struct pk_error *error = binding ? binding->action(browser, key) : NULL;
    if (error)
        pk_browser_say(browser, "%s", error->message);
    pk_error_free(error);
}
