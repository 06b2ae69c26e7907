#include "readers/text/line_reader.h"

#include <inttypes.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    SEARCH_STEP = 1024
};

/* Joined files have a mark at the start of each. */
static struct pk_bytes tidy(struct pk_bytes line)
{
    if (pk_text_starts(line, BYTE_ORDER_MARK))
        line = pk_text_after(line, strlen(BYTE_ORDER_MARK));
    return pk_text_trim_end(line);
}

/* Takes a line with its ending, which is LF, CRLF or a lone CR. */
static struct pk_bytes take_line(struct pk_bytes *text)
{
    size_t size = 0;
    /* In steps, or text with one kind of ending would be searched whole for the other. */
    for (size_t plain = SEARCH_STEP; plain == SEARCH_STEP; size += plain) {
        struct pk_bytes part = {text->data + size, PK_MIN(text->size - size, (size_t)SEARCH_STEP)};
        part = pk_text_take_until(&part, '\n');
        plain = pk_text_take_until(&part, '\r').size;
    }
    size += pk_text_starts(pk_text_after(*text, size), "\r\n") ? 2 : size < text->size;
    struct pk_bytes line = pk_text_before(*text, size);
    *text = pk_text_after(*text, size);
    return line;
}

static bool is_terminated(struct pk_bytes line)
{
    return pk_text_ends(line, "\n") || pk_text_ends(line, "\r");
}

struct pk_error *pk_line_reader_next(struct pk_line_reader *lines, struct pk_bytes *line)
{
    uint64_t previous = lines->number;
    for (*line = (struct pk_bytes){"", 0}; !line->size; *line = tidy(*line)) {
        if (!lines->pending.size)
            PK_TRY(pk_source_line(lines->source, PK_TEXT_LINE_LIMIT, &lines->pending));
        if (!lines->pending.size)
            break;
        lines->after_blank = lines->number++ > previous;
        lines->offset = lines->source->offset - lines->pending.size;
        *line = take_line(&lines->pending);
        lines->unterminated = !is_terminated(*line);
    }
    return NULL;
}

struct pk_bytes pk_line_reader_take(struct pk_bytes *head, bool whole)
{
    struct pk_bytes line = {"", 0};
    while (!line.size && head->size) {
        line = take_line(head);
        line = whole || is_terminated(line) ? tidy(line) : pk_text_before(line, 0);
    }
    return line;
}

bool pk_line_is_remark(struct pk_bytes line)
{
    if (pk_text_starts(line, "[ perf record:") || pk_text_starts(line, "```"))
        return true;
    if (pk_is_blank(*line.data))
        return false;
    /* "$ ", "# ", "me@host:~$ " and "[me@host dir]$ " */
    struct pk_bytes first = pk_text_take_field(&line);
    bool has_host = pk_text_has(first, '@') && !pk_text_has(first, ';');
    if (has_host && *first.data == '[' && !pk_text_has(first, ']'))
        first = pk_text_take_field(&line);
    return first.size && (first.size == 1 || has_host) &&
           pk_text_has((struct pk_bytes){"$#%>", 4}, first.data[first.size - 1]);
}

void pk_line_reader_reject(struct pk_line_reader *lines)
{
    if (lines->bad_count++)
        return;
    lines->first_bad_number = lines->number;
    lines->first_bad_offset = lines->offset;
}

struct pk_error *pk_line_reader_damage(const struct pk_line_reader *lines, const char *what)
{
    if (!lines->bad_count)
        return NULL;
    if (lines->bad_count == 1)
        return pk_fail_damaged(lines->first_bad_offset,
                               "skipped line %" PRIu64 ", which is not %s,",
                               lines->first_bad_number, what);
    return pk_fail_damaged(lines->first_bad_offset,
                           "skipped %" PRIu64 " lines that are not %s; the first is line %" PRIu64,
                           lines->bad_count, what, lines->first_bad_number);
}
