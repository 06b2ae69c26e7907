#include "readers/text/lines.h"

#include <inttypes.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Joined files have a mark at the start of each. */
static struct pk_bytes tidy(struct pk_bytes line)
{
    if (pk_slice_starts(line, BYTE_ORDER_MARK))
        line = pk_slice_after(line, strlen(BYTE_ORDER_MARK));
    return pk_slice_trim_end(line);
}

struct pk_error *pk_lines_next(struct pk_lines *lines, struct pk_bytes *line)
{
    for (;;) {
        uint64_t offset = lines->source->offset;
        PK_TRY(pk_source_line(lines->source, PK_TEXT_LINE_LIMIT, line));
        if (!line->size)
            return NULL;
        lines->number++;
        lines->offset = offset;
        *line = tidy(*line);
        if (line->size)
            return NULL;
    }
}

struct pk_bytes pk_lines_take(struct pk_bytes *head, bool whole)
{
    struct pk_bytes line = {"", 0};
    while (!line.size && head->size && (whole || pk_slice_has(*head, '\n')))
        line = tidy(pk_slice_take_until(head, '\n'));
    return line;
}

bool pk_line_is_remark(struct pk_bytes line)
{
    if (pk_slice_starts(line, "[ perf record:") || pk_slice_starts(line, "```"))
        return true;
    if (pk_is_blank(*line.data))
        return false;
    /* "$ ", "# ", "me@host:~$ " and "[me@host dir]$ " */
    struct pk_bytes first = pk_slice_take_word(&line);
    bool has_host = pk_slice_has(first, '@') && !pk_slice_has(first, ';');
    if (has_host && *first.data == '[' && !pk_slice_has(first, ']'))
        first = pk_slice_take_word(&line);
    return first.size && (first.size == 1 || has_host) &&
           pk_slice_has((struct pk_bytes){"$#%>", 4}, first.data[first.size - 1]);
}

void pk_lines_reject(struct pk_lines *lines)
{
    if (lines->bad_count++)
        return;
    lines->first_bad_number = lines->number;
    lines->first_bad_offset = lines->offset;
}

struct pk_error *pk_lines_damage(const struct pk_lines *lines, const char *what)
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
