/* The lines of a text file as people save it: with CRLF, a BOM, a title or prompts around it. */
#pragma once

#include "format/support/scanner.h"
#include "readers/foreign/convert.h"

enum {
    PK_TEXT_LINE_LIMIT = 16 << 20,
    PK_TEXT_TITLE_LIMIT = 40, /* lines that may come before the data */
};

/* Zeroed but for `source`, it is at the start. */
struct pk_line_reader {
    struct pk_source *source;
    uint64_t number, offset; /* of the last line read */
    bool after_blank;        /* a blank line came just before it */
    bool unterminated;       /* the input ended within that line */
    struct pk_bytes pending; /* further lines that only a CR parts from it */

    uint64_t bad_count, first_bad_number, first_bad_offset;
};

/* The next line that is not blank, without its trailing blanks. Empty at the end. */
struct pk_error *pk_line_reader_next(struct pk_line_reader *lines, struct pk_bytes *line);

/* Whether the last line read ends after this offset. */
static inline bool pk_line_reader_passed(const struct pk_line_reader *lines, uint64_t offset)
{
    return lines->source->offset - lines->pending.size > offset;
}

/* As pk_line_reader_next(), over the start of an input. A last line counts only if `whole`. */
struct pk_bytes pk_line_reader_take(struct pk_bytes *head, bool whole);

/* Whether a person, a shell or perf wrote the line beside the data. */
bool pk_line_is_remark(struct pk_bytes line);

/* Notes that the last line read is neither data nor a remark. */
void pk_line_reader_reject(struct pk_line_reader *lines);

/* NULL, or a PK_DAMAGED error about the rejected lines, which are not `what`. */
struct pk_error *pk_line_reader_damage(const struct pk_line_reader *lines, const char *what);
