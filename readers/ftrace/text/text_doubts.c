#include "readers/ftrace/text/text_doubts.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    TIME_DECIMALS = 6,
    DURATION_DECIMALS = 3,
};

static bool is_not_digit(char character)
{
    return !pk_is_digit(character);
}

static bool take_microseconds(struct pk_scanner *scanner)
{
    pk_scanner_blanks(scanner);
    return pk_scanner_take(scanner, "us") || pk_scanner_take(scanner, "US") ||
           pk_scanner_take(scanner, "Us") || pk_scanner_take(scanner, "µs");
}

/* "5.250000:", "0.250 us" or the latency format's "5us+:", however the rest is spelled. */
static bool has_time(struct pk_scanner line)
{
    while (line.at < line.end) {
        struct pk_bytes before = pk_scanner_while(&line, is_not_digit);
        size_t digits = pk_scanner_while(&line, pk_is_digit).size;
        bool is_fraction = pk_text_is(before, ".") || pk_text_is(before, ",");
        struct pk_scanner after = line;
        bool has_unit = take_microseconds(&after);
        if (has_unit)
            pk_scanner_delay_mark(&after);
        pk_scanner_blanks(&after);
        bool ends_columns = pk_scanner_sees(&after, ":") || pk_scanner_sees(&after, "：");
        if (has_unit ? ends_columns || (is_fraction && digits == DURATION_DECIMALS)
                     : ends_columns && is_fraction && digits >= TIME_DECIMALS)
            return true;
    }
    return false;
}

static bool looks_like_record(struct pk_bytes line, bool in_graph)
{
    line = pk_text_trim(line);
    if (pk_text_starts(line, "#"))
        return false;
    bool ends_as_call =
        pk_text_ends(line, "{") || pk_text_ends(line, "}") || pk_text_ends(line, ");");
    return (in_graph && ends_as_call) || has_time(pk_scanner_over(line));
}

static bool is_not_alphanumeric(char character)
{
    return !isalnum((unsigned char)character);
}

static bool is_not_small_letter(char character)
{
    return !islower((unsigned char)character);
}

static bool is_in_capitals(struct pk_scanner message)
{
    pk_scanner_while(&message, is_not_alphanumeric);
    if (!isupper((unsigned char)pk_scanner_peek(&message)))
        return false;
    pk_scanner_while(&message, is_not_small_letter);
    return message.at == message.end;
}

/* Whether the columns or the message are such as no kernel prints. */
static bool is_garbled(const struct pk_text_line *record)
{
    struct pk_scanner message = pk_scanner_over(record->message);
    if (record->comm.size > PK_COMM_COLUMNS || is_in_capitals(message))
        return true;
    if (record->in_graph || pk_scanner_sees(&message, "funcgraph_"))
        return !pk_text_line_function(record).kind && !pk_scanner_find(&message, "/*");
    return record->message.size && !isgraph((unsigned char)*message.at);
}

void pk_text_doubts_add(struct pk_text_doubts *doubts, const struct pk_text_piece *piece)
{
    const char *message = piece->line.kind == PK_LINE_RECORD ? piece->line.message.data : NULL;
    for (struct pk_scanner lines = pk_scanner_over(piece->text); lines.at < lines.end;) {
        struct pk_bytes line = pk_scanner_line(&lines);
        doubts->lines_seen++;
        bool is_record = message && message >= line.data && message < lines.at;
        if (!(is_record ? is_garbled(&piece->line) : looks_like_record(line, doubts->in_graph)))
            continue;
        if (!doubts->count++)
            doubts->first_line = doubts->lines_seen;
    }
}

void pk_text_doubts_report(const struct pk_text_doubts *doubts, struct pk_writer *writer)
{
    if (!doubts->count)
        return;
    PK_AUTO_FREE char *warning = pk_format(
        "line %" PRIu64 " looks like a trace record that was retyped, coloured or cut (such lines: "
        "%" PRIu64 "), so counts and selections may miss it; use the text as the kernel wrote it",
        doubts->first_line, doubts->count);
    pk_writer_fact(writer, PK_FACT_WARNING, warning);
}

void pk_warn_of_ticks(struct pk_writer *writer)
{
    pk_writer_fact(writer, PK_FACT_WARNING,
                   "the trace's clock counts ticks at an unknown rate, and each is shown as a "
                   "nanosecond; for true times, trace with the local or mono clock");
}
