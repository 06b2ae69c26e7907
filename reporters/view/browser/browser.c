#include "reporters/view/browser/browser.h"

#include <errno.h>
#include <stdarg.h>

#include "format/command/command.h"
#include "reporters/view/browser/session.h"

void pk_browser_push(struct pk_browser *browser, struct pk_page *page)
{
    page->height = (size_t)LINES;
    pk_page_arrange(page);
    pk_vec_push(&browser->pages, page);
}

void pk_browser_pop(struct pk_browser *browser)
{
    if (browser->pages.count == 1)
        browser->leaving = true;
    else
        pk_page_destroy(browser->pages.items[--browser->pages.count]);
}

void pk_browser_say(struct pk_browser *browser, const char *format, ...)
{
    free(browser->message);
    va_list arguments;
    va_start(arguments, format);
    pk_must(vasprintf(&browser->message, format, arguments) >= 0);
    va_end(arguments);
}

struct pk_error *pk_browser_open(const struct pk_browser_options *options,
                                 struct pk_browser **browser)
{
    struct pk_terminal *terminal;
    /* Ctrl-C on a live pipeline ends the recorder, and the last table stays up. */
    PK_TRY(pk_terminal_open(!options->scan, &terminal));
    *browser = PK_NEW(struct pk_browser);
    **browser = (struct pk_browser){
        .options = *options, .terminal = terminal, .prompt.answer = PK_OUTPUT_IN_MEMORY};
    struct pk_page *report = pk_page_create(options->list_spans ? PK_PAGE_LATENCY : PK_PAGE_REPORT);
    (*browser)->table = report->table;
    report->percent_limit = options->percent_limit;
    pk_browser_push(*browser, report);
    return NULL;
}

void pk_browser_close(struct pk_browser *browser)
{
    if (!browser)
        return;
    pk_terminal_close(browser->terminal);
    pk_vec_each(page, &browser->pages)
        pk_page_destroy(*page);
    pk_vec_free(&browser->pages);
    pk_thread_zoom_destroy(browser->zoom);
    pk_table_deinit(&browser->remade);
    pk_output_deinit(&browser->prompt.answer);
    free(browser->message);
    free(browser);
}

void pk_browser_show(struct pk_browser *browser, const struct pk_table *table)
{
    browser->table = table;
    pk_page_replace_table(browser->pages.items[0], table);
    pk_browser_draw(browser);
}

struct pk_error *pk_browser_serve(struct pk_browser *browser, int fd, int timeout_ms)
{
    uint64_t deadline_ns =
        timeout_ms < 0 ? UINT64_MAX : pk_monotonic_ns() + (uint64_t)timeout_ms * 1000000;
    while (!browser->leaving) {
        int key = pk_terminal_key(browser->terminal, fd, deadline_ns);
        if (key == PK_KEY_NONE)
            return NULL;
        if (key == PK_KEY_HANGUP)
            break;
        pk_browser_press(browser, key);
        pk_browser_draw(browser);
    }
    return pk_fail_errno(EPIPE, "the browser was closed");
}

struct pk_error *pk_browse(const struct pk_browser_options *options, const struct pk_table *table)
{
    PK_CLEANUP(pk_browser_close_at) struct pk_browser *browser = NULL;
    PK_TRY(pk_browser_open(options, &browser));
    pk_browser_show(browser, table);
    pk_error_free(pk_browser_serve(browser, -1, -1));
    return NULL;
}
