#include "readers/text/script_line.h"

#include "readers/perf/decode/bpf_waits.h"

#define NS_PER_SECOND UINT64_C(1000000000)

enum {
    ADDRESS_WIDTH = 16,
    PERIOD_WIDTH = 10,
    TID_WIDTH = 5,
    LONGEST_COMM = 15,
    WORDS_BEFORE_EVENT = 24, /* more than a thread's name and the numbers after it can make */
};

static bool parse_time(struct pk_bytes word, uint64_t *time_ns)
{
    uint64_t seconds;
    uint64_t fraction;
    if (!pk_text_ends(word, ":") || !pk_text_has(word, '.') ||
        !pk_text_fixed_point(pk_text_before(word, word.size - 1), &seconds, &fraction) ||
        seconds >= UINT64_MAX / NS_PER_SECOND)
        return false;
    bool made_up = seconds >= PK_PERF_DUMMY_TIME_NS / NS_PER_SECOND;
    *time_ns = made_up ? PK_NO_TIME : seconds * NS_PER_SECOND + fraction;
    return true;
}

static bool parse_id(struct pk_bytes word, int32_t *id)
{
    uint64_t value = 0;
    if (!pk_text_is(word, "-1") && (!pk_text_decimal(word, &value) || value > INT32_MAX))
        return false;
    *id = *word.data == '-' ? PK_NO_PID : (int32_t)value;
    return true;
}

static bool parse_task(struct pk_bytes word, struct pk_script_heading *heading)
{
    bool both = pk_text_has(word, '/');
    int32_t pid = PK_NO_PID;
    if ((both && !parse_id(pk_text_take_until(&word, '/'), &pid)) || !parse_id(word, &heading->tid))
        return false;
    heading->pid = pid;
    heading->fields |= PK_FIELD_TID | (both ? PK_FIELD_PID : 0U);
    return true;
}

static bool parse_cpu(struct pk_bytes word, struct pk_script_heading *heading)
{
    uint64_t cpu = PK_NO_CPU;
    if (!pk_text_starts(word, "[") || !pk_text_ends(word, "]") ||
        !(pk_text_is(word, "[-01]") ||
          pk_text_decimal((struct pk_bytes){word.data + 1, word.size - 2}, &cpu)))
        return false;
    heading->cpu = cpu < PK_MAX_CPUS ? (uint32_t)cpu : PK_NO_CPU;
    heading->fields |= PK_FIELD_CPU;
    return true;
}

static bool parse_mode(struct pk_bytes word, struct pk_script_heading *heading)
{
    (void)heading;
    return word.size == 1 && pk_text_has((struct pk_bytes){"KUHGg", 5}, *word.data);
}

/* Takes the last word off `text` if it parses. */
static bool take_last(struct pk_bytes *text, struct pk_script_heading *heading,
                      bool (*parse)(struct pk_bytes, struct pk_script_heading *))
{
    struct pk_bytes rest = *text;
    if (!parse(pk_text_take_last_field(&rest), heading))
        return false;
    *text = rest;
    return true;
}

/* "2027-01-02 11:50:00.123456", which the field tod puts before the time. */
static void take_time_of_day(struct pk_bytes *text)
{
    struct pk_bytes rest = *text;
    struct pk_bytes time = pk_text_take_last_field(&rest);
    if (time.size < strlen("00:00:00.0") || time.data[2] != ':' || time.data[5] != ':')
        return;
    struct pk_bytes date = pk_text_take_last_field(&rest);
    if (date.size == strlen("2000-01-01") && date.data[4] == '-' && date.data[7] == '-')
        *text = rest;
}

/* Read from the right, since a name may hold anything. */
static void parse_thread(struct pk_bytes text, struct pk_script_heading *heading)
{
    if (pk_text_has(text, ':'))
        take_time_of_day(&text);
    take_last(&text, heading, parse_mode);
    take_last(&text, heading, parse_cpu);
    heading->comm_and_tid = pk_text_trim(text);
    take_last(&text, heading, parse_task);
    heading->comm = pk_text_trim(text);
    heading->fields |= heading->comm.size ? PK_FIELD_COMM : 0U;
    /* perf calls a thread whose name it does not know ":TID". */
    int32_t tid;
    if (pk_text_starts(heading->comm, ":") && parse_id(pk_text_after(heading->comm, 1), &tid))
        heading->comm.size = 0;
}

/* With no time between them, only its wider column tells a period from a tid. */
static void parse_untimed(struct pk_bytes text, struct pk_script_heading *heading)
{
    text = pk_text_trim_end(text);
    struct pk_bytes rest = text;
    heading->has_period = pk_text_decimal(pk_text_take_last_field(&rest), &heading->period) &&
                          text.size - rest.size >= PERIOD_WIDTH;
    parse_thread(heading->has_period ? rest : text, heading);
}

static void parse_after_time(struct pk_bytes text, struct pk_script_heading *heading)
{
    struct pk_bytes rest = text;
    struct pk_bytes word = pk_text_take_field(&rest);
    /* An address that happens to be decimal ends further out. */
    heading->has_period =
        pk_text_decimal(word, &heading->period) &&
        (text.size - rest.size <= ADDRESS_WIDTH || pk_text_has(rest, ':') || !rest.size);
    if (heading->has_period) {
        text = rest;
        word = pk_text_take_field(&rest);
    }
    bool named = pk_text_ends(word, ":") && !pk_text_starts(word, "PERF_RECORD_");
    if (named)
        heading->event = pk_text_before(word, word.size - 1);
    heading->rest = named ? rest : text;
}

static struct pk_script_heading empty_heading(void)
{
    return (struct pk_script_heading){.comm = {"", 0},
                                      .comm_and_tid = {"", 0},
                                      .event = {"", 0},
                                      .rest = {"", 0},
                                      .time_ns = PK_NO_TIME,
                                      .cpu = PK_NO_CPU,
                                      .pid = PK_NO_PID,
                                      .tid = PK_NO_PID};
}

/* Without `needs_number` any word that ends in a colon is the event. */
static bool parse_at_event(struct pk_bytes line, bool needs_number,
                           struct pk_script_heading *heading)
{
    struct pk_bytes rest = line;
    for (size_t i = 0; i < WORDS_BEFORE_EVENT && rest.size; i++) {
        struct pk_bytes word = pk_text_take_field(&rest);
        if (word.size < 2 || !pk_text_ends(word, ":"))
            continue;
        *heading = empty_heading();
        parse_untimed(pk_text_before(line, (size_t)(word.data - line.data)), heading);
        heading->event = pk_text_before(word, word.size - 1);
        heading->rest = rest;
        if (!needs_number || heading->has_period || heading->fields & (PK_FIELD_TID | PK_FIELD_CPU))
            return true;
    }
    return false;
}

bool pk_script_parse_heading(struct pk_bytes line, struct pk_script_heading *heading)
{
    *heading = empty_heading();
    struct pk_bytes rest = line;
    for (size_t i = 0; i < WORDS_BEFORE_EVENT && rest.size; i++) {
        struct pk_bytes word = pk_text_take_field(&rest);
        if (parse_time(word, &heading->time_ns)) {
            parse_thread(pk_text_before(line, (size_t)(word.data - line.data)), heading);
            heading->fields |= PK_FIELD_TIME;
            if (heading->time_ns == PK_NO_TIME)
                heading->cpu = PK_NO_CPU;
            parse_after_time(rest, heading);
            return true;
        }
    }
    return parse_at_event(line, true, heading);
}

bool pk_script_parse_bare_heading(struct pk_bytes line, struct pk_script_heading *heading)
{
    if (pk_script_parse_heading(line, heading) || parse_at_event(line, false, heading))
        return true;
    *heading = empty_heading();
    parse_untimed(line, heading);
    return heading->fields & PK_FIELD_TID || heading->comm.size <= LONGEST_COMM;
}

size_t pk_script_address_column(struct pk_bytes line)
{
    struct pk_bytes rest = line;
    for (size_t i = 0; i < WORDS_BEFORE_EVENT && rest.size; i++) {
        size_t start = line.size - rest.size;
        struct pk_bytes word = pk_text_take_field(&rest);
        size_t width = line.size - rest.size - start;
        uint64_t address;
        /* A name is as wide as a data address that leads its line, and may be "dd". */
        bool leads = !start && width == ADDRESS_WIDTH && word.size < ADDRESS_WIDTH &&
                     (word.size > 8 || pk_text_is(word, "0"));
        /* Two blanks lead the column, and the padding of flags or a mode may add more. */
        bool fits = width > ADDRESS_WIDTH &&
                    (width <= ADDRESS_WIDTH + 2 || word.size > 8 || pk_text_ends(line, ")"));
        if ((leads || fits) && pk_text_hex(word, &address))
            return start;
    }
    return line.size;
}

bool pk_script_parse_flat_sample(struct pk_bytes line, struct pk_script_heading *heading)
{
    size_t column = pk_script_address_column(line);
    if (column == line.size || !pk_script_parse_bare_heading(pk_text_before(line, column), heading))
        return false;
    size_t end = heading->rest.size ? (size_t)(heading->rest.data - line.data) : column;
    heading->rest = pk_text_after(line, end);
    return true;
}

void pk_script_number_is_name(struct pk_script_heading *heading)
{
    size_t width = heading->comm_and_tid.size - heading->comm.size;
    if ((heading->fields & (PK_FIELD_TID | PK_FIELD_PID)) != PK_FIELD_TID ||
        heading->comm_and_tid.size > LONGEST_COMM || (heading->comm.size && width > TID_WIDTH))
        return;
    heading->comm = heading->comm_and_tid;
    heading->tid = PK_NO_PID;
    heading->fields = (heading->fields & ~(uint32_t)PK_FIELD_TID) | PK_FIELD_COMM;
}

bool pk_script_is_tracepoint(struct pk_bytes event)
{
    struct pk_bytes system = pk_text_take_until(&event, ':');
    if (pk_text_has(system, '/') || pk_text_is(system, "mem") || pk_text_has(event, '='))
        return false;
    for (size_t i = 0; i < event.size; i++)
        if (!strchr("ukhpPGHSDIWeb:", event.data[i]))
            return true;
    return false;
}

/* The last parentheses that balance, if they are a word of their own. */
static struct pk_bytes take_path(struct pk_bytes *text)
{
    size_t depth = 0;
    for (size_t at = pk_text_ends(*text, ")") ? text->size : 0; at--;) {
        depth += text->data[at] == ')';
        if (text->data[at] != '(' || --depth)
            continue;
        if (at && !pk_is_blank(text->data[at - 1]))
            break;
        struct pk_bytes path = {text->data + at + 1, text->size - at - 2};
        *text = pk_text_trim_end(pk_text_before(*text, at));
        return path;
    }
    return (struct pk_bytes){"", 0};
}

static uint64_t take_offset(struct pk_bytes *text)
{
    const char *plus = text->size ? memrchr(text->data, '+', text->size) : NULL;
    size_t at = plus ? (size_t)(plus - text->data) : text->size;
    struct pk_bytes suffix = pk_text_after(*text, at);
    uint64_t offset = 0;
    if (pk_text_starts(suffix, "+0x") && pk_text_hex(pk_text_after(suffix, 3), &offset))
        text->size = at;
    return offset;
}

bool pk_script_parse_frame(struct pk_bytes line, struct pk_text_frame *frame)
{
    *frame = (struct pk_text_frame){0};
    if (!pk_text_hex(pk_text_take_field(&line), &frame->address))
        return false;
    frame->function = pk_text_trim(line);
    frame->path = take_path(&frame->function);
    take_offset(&frame->path);
    if (pk_text_ends(frame->path, " (deleted)"))
        frame->path.size -= strlen(" (deleted)");
    frame->offset = take_offset(&frame->function);
    return true;
}

bool pk_script_parse_source_line(struct pk_bytes line, struct pk_bytes *file, uint32_t *number)
{
    if (!pk_text_starts(line, "  ") || line.size < 3 || pk_is_blank(line.data[2]))
        return false;
    line = pk_text_trim(line);
    const char *colon = memrchr(line.data, ':', line.size);
    size_t at = colon ? (size_t)(colon - line.data) : line.size;
    uint64_t value = 0;
    bool numbered = colon && pk_text_decimal(pk_text_after(line, at + 1), &value);
    *file = pk_text_before(line, numbered && !pk_text_starts(line, "??") ? at : 0);
    *number = (uint32_t)value;
    /* Without a line perf prints "object[address]" or "function+offset". */
    return numbered || !pk_text_has(line, ' ');
}

bool pk_script_take_inlined(struct pk_bytes *line)
{
    bool inlined = pk_text_ends(*line, " (inlined)");
    if (inlined)
        line->size -= strlen(" (inlined)");
    return inlined;
}

/* An entry is "from/to/P/-/-/cycles", perhaps with "/type" after it. */
static bool is_branch(struct pk_bytes word)
{
    return memmem(word.data, word.size, "/-/-/", 5) || memmem(word.data, word.size, "/X/-/", 5) ||
           memmem(word.data, word.size, "/A/", 3);
}

bool pk_script_take_branches(struct pk_bytes *line)
{
    struct pk_bytes rest = *line;
    if (pk_text_ends(*line, ")") || !is_branch(pk_text_take_last_field(&rest)))
        return false;
    rest = *line;
    struct pk_bytes word = pk_text_take_field(&rest);
    while (!is_branch(word))
        word = pk_text_take_field(&rest);
    *line = pk_text_trim_end(pk_text_before(*line, (size_t)(word.data - line->data)));
    return true;
}

static bool is_page_size(struct pk_bytes word)
{
    uint64_t size;
    return pk_text_is(word, "N/A") ||
           (word.size && pk_text_has((struct pk_bytes){"BKMG", 4}, word.data[word.size - 1]) &&
            pk_text_decimal(pk_text_before(word, word.size - 1), &size));
}

/* A number with nothing after it, where the address before it has a name or a file. */
static void take_physical_address(struct pk_bytes *line)
{
    struct pk_bytes rest = *line;
    uint64_t address;
    if (!pk_text_hex(pk_text_take_last_field(&rest), &address) ||
        line->size - rest.size != ADDRESS_WIDTH)
        return;
    struct pk_bytes before = rest;
    if (!pk_text_hex(pk_text_take_last_field(&before), &address) && !pk_text_ends(rest, ":"))
        *line = rest;
}

struct pk_bytes pk_script_without_trailer(struct pk_bytes line)
{
    static const char *const labels[] = {" ABI:", " ilen: ", " insn: ", " IPC: "};
    for (size_t i = 0; pk_text_has(line, ':') && i < PK_COUNT(labels); i++) {
        const char *label = memmem(line.data, line.size, labels[i], strlen(labels[i]));
        if (label)
            line = pk_text_trim_end(pk_text_before(line, (size_t)(label - line.data)));
    }
    if (pk_text_ends(line, ")"))
        return line;
    for (struct pk_bytes rest = line; is_page_size(pk_text_take_last_field(&rest));)
        line = rest;
    take_physical_address(&line);
    return line;
}

struct pk_bytes pk_script_find_frame(struct pk_bytes rest)
{
    struct pk_bytes frame = {"", 0};
    /* Each number has a column of its own, which tells it from a function called "add". */
    for (bool first = true; rest.size; first = false) {
        struct pk_bytes before = rest;
        struct pk_bytes word = pk_text_take_field(&rest);
        uint64_t address;
        if (pk_text_hex(word, &address) && (first || before.size - rest.size >= ADDRESS_WIDTH))
            frame = pk_text_trim(before);
    }
    return frame;
}
