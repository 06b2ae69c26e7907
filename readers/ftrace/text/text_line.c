/* The columns of a line. text_message.c reads what follows them. */
#include "readers/ftrace/text/text_line.h"

enum {
    LATENCY_COMM_COLUMNS = 8,
    MAX_TASK_COLUMNS = 96, /* with the instance that trace-cmd puts first */
    MAX_GRAPH_TASK_COLUMNS = 32,
};

/* Digits, with a fraction if there is one, as a count of 10^-decimals. */
static bool take_fixed(struct pk_scanner *scanner, unsigned decimals, uint64_t *value)
{
    struct pk_scanner ahead = *scanner;
    uint64_t number;
    if (!pk_scanner_digits(&ahead, 10, &number))
        return false;
    struct pk_bytes fraction = {0};
    if (pk_scanner_take(&ahead, "."))
        fraction = pk_scanner_while(&ahead, pk_is_digit);
    for (size_t i = 0; i < decimals; i++) {
        if (number > (UINT64_MAX - 10) / 10)
            return false;
        number = number * 10 + (i < fraction.size ? (uint64_t)(fraction.data[i] - '0') : 0);
    }
    *scanner = ahead;
    *value = number;
    return true;
}

static bool take_spaced(struct pk_scanner *scanner, const char *expected)
{
    pk_scanner_blanks(scanner);
    return pk_scanner_take(scanner, expected);
}

static bool take_id(struct pk_scanner *scanner, int32_t *id)
{
    uint64_t value;
    if (!pk_scanner_digits(scanner, 10, &value) || value > INT32_MAX)
        return false;
    *id = (int32_t)value;
    return true;
}

static bool take_cpu(struct pk_scanner *scanner, uint32_t *cpu)
{
    uint64_t value;
    pk_scanner_blanks(scanner);
    if (!pk_scanner_digits(scanner, 10, &value) || value >= PK_MAX_CPUS)
        return false;
    *cpu = (uint32_t)value;
    return true;
}

static bool is_flag(char character)
{
    return character == '.' || pk_is_word_character(character);
}

/* "d.h2." */
static bool take_flags(struct pk_scanner *scanner)
{
    return !pk_is_digit(pk_scanner_peek(scanner)) && pk_scanner_while(scanner, is_flag).size;
}

void pk_scanner_delay_mark(struct pk_scanner *scanner)
{
    char next = pk_scanner_peek(scanner);
    scanner->at += next && strchr("+!#*@$", next);
}

/* Seconds with a fraction, microseconds with "us", or the bare count of a counter clock. */
static bool take_time(struct pk_scanner *scanner, uint64_t *time_ns, bool *is_ticks)
{
    pk_scanner_blanks(scanner);
    struct pk_scanner ahead = *scanner;
    pk_scanner_while(&ahead, pk_is_digit);
    if (pk_scanner_sees(&ahead, "."))
        return take_fixed(scanner, 9, time_ns);
    *is_ticks = !take_spaced(&ahead, "us");
    if (*is_ticks)
        return take_fixed(scanner, 0, time_ns);
    bool taken = take_fixed(scanner, 3, time_ns);
    *scanner = ahead;
    pk_scanner_delay_mark(scanner);
    return taken;
}

static bool is_dash(char character)
{
    return character == '-';
}

/* "( 1234)", or "(-----)" when the kernel did not know. */
static bool take_any_tgid(struct pk_scanner *scanner, struct pk_text_line *line)
{
    line->pid = PK_NO_PID;
    line->has_pid_column = take_spaced(scanner, "(");
    if (!line->has_pid_column)
        return true;
    pk_scanner_blanks(scanner);
    return (take_id(scanner, &line->pid) || pk_scanner_while(scanner, is_dash).size) &&
           pk_scanner_take(scanner, ")");
}

/* All between a task's name and the message: "-7 (7) [001] d..2 5.250000: " or "-7 1d..2 5us : ".
 */
static bool parse_flat_columns(struct pk_scanner scanner, struct pk_text_line *line)
{
    if (!pk_scanner_take(&scanner, "-") || !take_id(&scanner, &line->tid) ||
        !take_any_tgid(&scanner, line))
        return false;
    if (take_spaced(&scanner, "[")) {
        if (!take_cpu(&scanner, &line->cpu) || !pk_scanner_take(&scanner, "]"))
            return false;
        pk_scanner_blanks(&scanner);
        take_flags(&scanner);
    } else if (!take_cpu(&scanner, &line->cpu) || !take_flags(&scanner)) {
        return false;
    }
    if (!take_time(&scanner, &line->time_ns, &line->has_ticks) || !take_spaced(&scanner, ":"))
        return false;
    pk_scanner_blanks(&scanner);
    line->message = pk_scanner_rest(&scanner);
    return true;
}

/* The next dash from `at` on within the first `columns` of `text`, or NULL. */
static const char *find_dash(struct pk_scanner text, size_t columns, const char *at)
{
    const char *end = text.at + PK_MIN(pk_scanner_rest(&text).size, columns);
    return at < end ? memchr(at, '-', (size_t)(end - at)) : NULL;
}

static bool parse_flat_from(struct pk_scanner text, size_t dash, struct pk_text_line *line)
{
    if (dash >= pk_scanner_rest(&text).size ||
        !parse_flat_columns((struct pk_scanner){text.at + dash, text.end}, line))
        return false;
    struct pk_scanner comm = {text.at, text.at + dash};
    pk_scanner_blanks(&comm);
    if (pk_scanner_rest(&comm).size > PK_COMM_COLUMNS && pk_scanner_find(&comm, ": "))
        pk_scanner_blanks(&comm);
    line->comm = pk_scanner_rest(&comm);
    return true;
}

/* A name may itself look like columns, so the places where a name is known to end come first. */
static bool parse_flat(struct pk_scanner text, struct pk_text_line *line)
{
    if (parse_flat_from(text, PK_COMM_COLUMNS, line) ||
        parse_flat_from(text, LATENCY_COMM_COLUMNS, line))
        return true;
    pk_scanner_blanks(&text);
    if (pk_scanner_sees(&text, "#"))
        return false;
    for (const char *dash = text.at; (dash = find_dash(text, MAX_TASK_COLUMNS, dash)); dash++)
        if (parse_flat_from(text, (size_t)(dash - text.at), line))
            return true;
    return false;
}

/* "  sh-12  ", and then `terminator`; an empty one stands for the end of the line. */
static bool take_graph_task(struct pk_scanner *scanner, const char *terminator,
                            struct pk_bytes *comm, int32_t *tid)
{
    struct pk_scanner name = *scanner;
    pk_scanner_blanks(&name);
    for (const char *dash = name.at; (dash = find_dash(name, MAX_GRAPH_TASK_COLUMNS, dash));
         dash++) {
        struct pk_scanner ahead = {dash + 1, scanner->end};
        int32_t id;
        if (!take_id(&ahead, &id) || !take_spaced(&ahead, terminator) ||
            (!*terminator && ahead.at != ahead.end))
            continue;
        *comm = pk_text_trim_end(pk_text_between(name.at, dash));
        *tid = id;
        *scanner = ahead;
        return true;
    }
    return false;
}

bool pk_scanner_duration(struct pk_scanner *scanner, uint64_t *duration_ns)
{
    struct pk_scanner ahead = *scanner;
    uint64_t duration = PK_NO_TIME;
    pk_scanner_blanks(&ahead);
    pk_scanner_delay_mark(&ahead);
    pk_scanner_blanks(&ahead);
    if (take_fixed(&ahead, 3, &duration) && !take_spaced(&ahead, "us"))
        return false;
    if (!take_spaced(&ahead, "|"))
        return false;
    *scanner = ahead;
    *duration_ns = duration;
    return true;
}

/* Takes the optional columns that come before the duration, and says whether there were any. */
static bool take_graph_columns(struct pk_scanner *scanner, struct pk_text_line *line)
{
    const char *start = scanner->at;
    struct pk_scanner ahead = *scanner;
    uint64_t time_ns;
    uint32_t cpu;
    bool is_ticks = false;
    if (take_time(&ahead, &time_ns, &is_ticks) && take_spaced(&ahead, "|")) {
        line->has_ticks = is_ticks;
        line->time_ns = time_ns;
        *scanner = ahead;
    }
    ahead = *scanner;
    if (take_cpu(&ahead, &cpu) && pk_scanner_take(&ahead, ")")) {
        line->cpu = cpu;
        *scanner = ahead;
    }
    take_graph_task(scanner, "|", &line->comm, &line->tid);
    ahead = *scanner;
    pk_scanner_blanks(&ahead);
    if (take_flags(&ahead) && take_spaced(&ahead, "|"))
        *scanner = ahead;
    return scanner->at != start;
}

static enum pk_line_kind parse_graph(struct pk_bytes text, struct pk_text_line *line)
{
    struct pk_scanner scanner = pk_scanner_over(text);
    bool has_columns = take_graph_columns(&scanner, line);
    line->in_graph = true;
    line->message = pk_scanner_rest(&scanner);
    uint64_t duration_ns;
    bool has_duration = pk_scanner_duration(&scanner, &duration_ns);
    if (!has_duration && !has_columns)
        return PK_LINE_OTHER;
    /* Any word before a bar passes for flags, as in a title. */
    bool is_placed =
        line->time_ns != PK_NO_TIME || line->cpu != PK_NO_CPU || line->tid != PK_NO_PID;
    if ((has_duration && is_placed) || take_spaced(&scanner, "/*") ||
        pk_text_line_function(line).kind)
        return PK_LINE_RECORD;
    if (pk_scanner_take(&scanner, "==========>"))
        return PK_LINE_LEAD;
    struct pk_bytes previous_comm;
    return take_graph_task(&scanner, "=>", &previous_comm, &line->previous_tid) &&
                   take_graph_task(&scanner, "", &line->comm, &line->tid)
               ? PK_LINE_SWITCH
               : PK_LINE_OTHER;
}

/* The kernel's "CPU:1 [LOST 20 EVENTS]" or trace-cmd's "CPU:1 [20 EVENTS DROPPED]". */
static bool parse_loss(struct pk_scanner scanner, struct pk_text_line *line)
{
    if (!pk_scanner_take(&scanner, "CPU:") || !take_cpu(&scanner, &line->cpu) ||
        !take_spaced(&scanner, "["))
        return false;
    pk_scanner_take(&scanner, "LOST ");
    pk_scanner_digits(&scanner, 10, &line->lost);
    return take_spaced(&scanner, "EVENTS");
}

/* The header counts the events that were overwritten before the buffer was read. */
static bool parse_overwritten(struct pk_scanner scanner, struct pk_text_line *line)
{
    uint64_t kept = 0, written = 0;
    if (!pk_scanner_take(&scanner, "# entries-in-buffer/entries-written: ") ||
        !pk_scanner_digits(&scanner, 10, &kept) || !pk_scanner_take(&scanner, "/") ||
        !pk_scanner_digits(&scanner, 10, &written) || written <= kept)
        return false;
    line->lost = written - kept;
    return true;
}

static void clear(struct pk_text_line *line)
{
    *line = (struct pk_text_line){.time_ns = PK_NO_TIME,
                                  .cpu = PK_NO_CPU,
                                  .pid = PK_NO_PID,
                                  .tid = PK_NO_PID,
                                  .comm = {"", 0},
                                  .message = {"", 0}};
}

static enum pk_line_kind classify(struct pk_bytes text, struct pk_text_line *line)
{
    struct pk_scanner content = pk_scanner_over(text);
    pk_scanner_blanks(&content);
    if (content.at == content.end)
        return PK_LINE_BLANK;
    if (parse_flat(pk_scanner_over(text), line))
        return PK_LINE_RECORD;
    clear(line);
    enum pk_line_kind kind = parse_graph(text, line);
    if (kind != PK_LINE_OTHER)
        return kind;
    clear(line);
    if (parse_loss(content, line) || parse_overwritten(content, line))
        return PK_LINE_LOSS;
    if (pk_scanner_sees(&content, "#") || pk_scanner_sees(&content, "</"))
        return PK_LINE_COMMENT;
    return pk_scanner_sees(&content, "----------") ? PK_LINE_LEAD : PK_LINE_OTHER;
}

void pk_text_line_parse(struct pk_bytes text, struct pk_text_line *line)
{
    struct pk_scanner scanner = pk_scanner_over(pk_text_chomped(text));
    pk_scanner_take(&scanner, "\xef\xbb\xbf");
    clear(line);
    line->kind = classify(pk_scanner_rest(&scanner), line);
}

/* Stops at the first line of that kind, or at the record's own. */
static void find_line(struct pk_bytes payload, enum pk_line_kind kind, struct pk_text_line *line)
{
    struct pk_scanner lines = pk_scanner_over(payload);
    do
        pk_text_line_parse(pk_scanner_line(&lines), line);
    while (line->kind != kind && line->kind != PK_LINE_RECORD && lines.at < lines.end);
}

/* Most records have a time such as "14.413776: " past the task's name, and need no more reading. */
static bool find_flat_message(struct pk_bytes payload, struct pk_text_line *line)
{
    if (payload.size <= PK_COMM_COLUMNS || payload.data[PK_COMM_COLUMNS] != '-')
        return false;
    const char *dash = payload.data + PK_COMM_COLUMNS, *end = payload.data + payload.size;
    const char *colon = memchr(dash, ':', (size_t)(end - dash));
    if (!colon)
        return false;
    struct pk_bytes columns = pk_text_between(dash, colon);
    const char *point = colon - 1;
    while (pk_is_digit(*point))
        point--;
    if (*point != '.' || !pk_text_has(columns, ']') || pk_text_has(columns, '|') ||
        pk_text_has(columns, '\n'))
        return false;
    struct pk_scanner message = {colon + 1, end};
    while (pk_scanner_take_space(&message))
        continue;
    *line = (struct pk_text_line){.kind = PK_LINE_RECORD, .message = pk_scanner_rest(&message)};
    return true;
}

void pk_text_record_parse(struct pk_bytes payload, struct pk_text_line *line)
{
    if (!find_flat_message(payload, line))
        find_line(payload, PK_LINE_RECORD, line);
    const char *start = line->kind == PK_LINE_RECORD ? line->message.data : payload.data;
    line->message = pk_text_chomped(pk_text_between(start, payload.data + payload.size));
}

bool pk_text_record_switch(struct pk_bytes payload, struct pk_text_line *line)
{
    find_line(payload, PK_LINE_SWITCH, line);
    return line->kind == PK_LINE_SWITCH;
}
