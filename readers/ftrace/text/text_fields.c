#include "readers/ftrace/text/text_fields.h"

enum {
    MAX_INNER_TEXT = 64, /* a task's name is 16 bytes, each perhaps written as \xNN */
    MAX_ERRNO = 4095,
    MINOR_BITS = 20,
    POINTER_DIGITS = 16,
};

static const struct pk_integer_type SIGNED = {8, true}, UNSIGNED = {8, false};

/* ---- Values, read in place: a copy would load them wider than they were stored ---- */

/* All of `text` as a number in `base`, or in hexadecimal after 0x; else as text. */
static inline void read_in_base(struct pk_field_value *value, struct pk_bytes text, unsigned base)
{
    struct pk_scanner scanner = pk_scanner_over(text);
    bool negative = pk_scanner_take(&scanner, "-");
    uint64_t number;
    *value = (struct pk_field_value){.kind = PK_VALUE_TEXT, .bytes = text};
    if (!pk_scanner_digits(&scanner, pk_scanner_take(&scanner, "0x") ? 16 : base, &number) ||
        scanner.at != scanner.end || (negative && number > (uint64_t)INT64_MAX + 1))
        return;
    value->kind = PK_VALUE_NUMBER;
    value->type = negative ? SIGNED : UNSIGNED;
    value->number = negative ? -number : number;
}

/* "8,0" or "8:0", with the number that it has in the kernel. */
static void read_device(struct pk_field_value *value, struct pk_bytes text)
{
    read_in_base(value, text, 10);
    struct pk_scanner parts = pk_scanner_over(text);
    uint64_t major, minor;
    if (pk_scanner_digits(&parts, 10, &major) &&
        (pk_scanner_take(&parts, ",") || pk_scanner_take(&parts, ":")) &&
        pk_scanner_digits(&parts, 10, &minor) && parts.at == parts.end) {
        value->type = UNSIGNED;
        value->number = major << MINOR_BITS | minor;
    }
}

/* A pointer is printed as 16 digits without 0x. A task or a file may be named 7. */
static void guess_value(struct pk_field_value *value, struct pk_bytes name, struct pk_bytes text)
{
    if (pk_text_ends(name, "comm") || pk_text_is(name, "name") || pk_text_is(name, "filename")) {
        *value = pk_text_value(text);
    } else if (pk_text_is(name, "dev")) {
        read_device(value, text);
    } else if (text.size > 1 && text.data[0] == '"' && text.data[text.size - 1] == '"') {
        *value = pk_text_value((struct pk_bytes){text.data + 1, text.size - 2});
    } else {
        read_in_base(value, text, 10);
        if (text.size == POINTER_DIGITS && (value->kind == PK_VALUE_TEXT || *text.data == '0'))
            read_in_base(value, text, 16);
    }
}

/* "S", "D|K" or "R+", with the number that it has had since Linux 4.14. */
static void read_task_state(struct pk_field_value *value, struct pk_bytes text)
{
    static const uint16_t bits[UINT8_MAX + 1] = {
        ['S'] = 0x01, ['D'] = 0x02, ['T'] = 0x04, ['t'] = 0x08, ['X'] = 0x10, ['Z'] = 0x20,
        ['P'] = 0x40, ['x'] = 0x40, ['I'] = 0x80, ['W'] = 0x80, ['K'] = 0x80, ['+'] = 0x100};
    read_in_base(value, text, 10);
    value->type = SIGNED;
    for (size_t i = 0; value->kind == PK_VALUE_TEXT && i < text.size; i++)
        value->number |= bits[(uint8_t)text.data[i]];
}

static void make_signed(struct pk_field_value *result, bool may_be_narrow)
{
    /* Text does not say how wide a long is. This is how a 32-bit kernel prints an error. */
    if (may_be_narrow && result->number <= UINT32_MAX && result->number > UINT32_MAX - MAX_ERRNO)
        result->number = (uint64_t)(int64_t)(int32_t)result->number;
    result->type = SIGNED;
}

/* Returns the new field's value, to be filled. */
static inline struct pk_field_value *append(struct pk_text_fields *fields, struct pk_bytes name)
{
    pk_vec_push(&fields->values, {.name = name});
    return &fields->values.items[fields->values.count - 1].value;
}

static bool admits(const struct pk_text_fields *fields, struct pk_bytes name)
{
    pk_vec_each(known, &fields->values)
        if (known->name.size == name.size && !memcmp(known->name.data, name.data, name.size))
            return false;
    return fields->values.count < PK_MAX_TEXT_FIELDS;
}

/* ---- Any event: "a=1 b=two", "a: 1, b: 2", "a = 1, b = 2" or "a 1 b 2" ---- */

/* Takes a name and its "=", or a colon if that may be one; else gives an empty name. */
static struct pk_bytes take_name(struct pk_scanner *text, bool takes_colon)
{
    struct pk_scanner ahead = *text;
    struct pk_bytes name = pk_scanner_word(&ahead);
    if (!name.size || pk_is_digit(*name.data) ||
        !(pk_scanner_take(&ahead, "=") || pk_scanner_take(&ahead, " = ") ||
          (takes_colon && pk_scanner_take(&ahead, ": "))))
        return (struct pk_bytes){0};
    *text = ahead;
    return name;
}

static bool is_separator(char character)
{
    return character == ',' || pk_is_blank(character) || character == '\xc2';
}

static bool is_no_separator(char character)
{
    return !is_separator(character);
}

/*
 * Takes text up to the next field, and that field's name. A value may hold spaces, as a task's name
 * does, so it ends only there.
 */
static struct pk_bytes take_until_name(struct pk_scanner *text, struct pk_bytes *name)
{
    const char *start = text->at;
    *name = (struct pk_bytes){0};
    for (;;) {
        if (pk_scanner_take(text, "\""))
            pk_scanner_find(text, "\"");
        pk_scanner_while(text, is_no_separator);
        struct pk_bytes value = pk_text_between(start, text->at);
        bool after_comma = pk_scanner_take(text, ",");
        if (pk_scanner_blanks(text) || after_comma) {
            pk_scanner_take(text, "==> ");
            pk_scanner_take(text, "[");
            *name = take_name(text, after_comma);
        } else if (text->at < text->end) {
            text->at++;
            continue;
        }
        if (name->size || text->at == text->end)
            return value;
    }
}

/* Without the unit in "12 [ns]", or the bracket that ends "[action=TIMER]". */
static struct pk_bytes bare_value(struct pk_bytes text)
{
    if (pk_text_ends(text, " [ns]"))
        text.size -= strlen(" [ns]");
    else if (pk_text_ends(text, "]") && !pk_text_has(text, '['))
        text.size--;
    return text;
}

static void parse_named(struct pk_text_fields *fields, struct pk_scanner text, bool in_hex)
{
    struct pk_bytes name = take_name(&text, true), next;
    if (!name.size)
        take_until_name(&text, &name);
    for (; name.size; name = next) {
        struct pk_bytes value = bare_value(take_until_name(&text, &next));
        if (!admits(fields, name))
            continue;
        /* Newer kernels show what a call's argument points at after it. */
        if (in_hex)
            read_in_base(append(fields, name), pk_text_take_field(&value), 16);
        else
            guess_value(append(fields, name), name, value);
    }
}

/* File systems write "dev 8,13 ino 12 mode 0x81a0". Prose is told from that by its first value. */
static void parse_alternating(struct pk_text_fields *fields, struct pk_bytes text)
{
    for (;;) {
        struct pk_bytes name = pk_text_take_field(&text), value = pk_text_take_field(&text);
        struct pk_scanner word = pk_scanner_over(name);
        if (!value.size || pk_scanner_word(&word).size != name.size || pk_is_digit(*name.data) ||
            (!fields->values.count && !pk_is_digit(*value.data)))
            return;
        value.size -= pk_text_ends(value, ",");
        if (admits(fields, name))
            guess_value(append(fields, name), name, value);
    }
}

/* ---- Events with a pattern of their own ---- */

/*
 * In a pattern, {NAME:TYPE} is a field and all else stands for itself. A field with no name is
 * passed over. Text may go on after the pattern. The types:
 *
 *   d  a decimal number        x  a hexadecimal one       w  a word, up to a blank
 *   s  a task's state          v  a device                t  any text, up to what follows
 *   r  a call's result         o  an offset or an error   a  a list of hexadecimal arguments
 */
struct pk_text_syntax {
    const char *event; /* ending in _, the start of its name */
    const char *patterns[4];
};

#define BRIEF_TASK(prefix) "{" prefix "comm:t}:{" prefix "pid:d} [{" prefix "prio:d}]"
#define WAKEUP "comm={comm:t} pid={pid:d} prio={prio:d} target_cpu={target_cpu:d}"
#define BRIEF_WAKEUP BRIEF_TASK("") "{:t} CPU:{target_cpu:d}"
#define BRIEF_OLD_WAKEUP BRIEF_TASK("") " success={success:d} CPU:{target_cpu:d}"
#define PREVIOUS                                                             \
    "prev_comm={prev_comm:t} prev_pid={prev_pid:d} prev_prio={prev_prio:d} " \
    "prev_state={prev_state:s}"
#define NEXT "next_comm={next_comm:t} next_pid={next_pid:d} next_prio={next_prio:d}"
#define SECTORS "{sector:d} + {nr_sector:d}{:t} ["
#define REQUEST "{dev:v} {rwbs:w} {bytes:d} ({cmd:t}) " SECTORS "{comm:t}]"
#define COMPLETION "{dev:v} {rwbs:w} ({cmd:t}) " SECTORS "{error:d}]"

/* The kernel's forms come first, and then those of trace-cmd and perf script. */
static const struct pk_text_syntax SYNTAXES[] = {
    {"sched_switch",
     {PREVIOUS " ==> " NEXT, PREVIOUS " " NEXT,
      BRIEF_TASK("prev_") " {prev_state:s} ==> " BRIEF_TASK("next_")}},
    {"sched_waking", {WAKEUP}},
    {"sched_wakeup", {WAKEUP, BRIEF_OLD_WAKEUP, BRIEF_WAKEUP}},
    {"sched_wakeup_new", {WAKEUP, BRIEF_OLD_WAKEUP, BRIEF_WAKEUP}},
    {"sched_process_fork",
     {"comm={parent_comm:t} pid={parent_pid:d} child_comm={child_comm:t} child_pid={child_pid:d}"}},
    {"task_newtask",
     {"pid={pid:d} comm={comm:t} clone_flags={clone_flags:x} oom_score_adj={oom_score_adj:d}"}},
    {"signal_generate",
     {"sig={sig:d} errno={errno:d} code={code:d} comm={comm:t} pid={pid:d} grp={group:d} "
      "res={result:d}"}},
    {"signal_deliver",
     {"sig={sig:d} errno={errno:d} code={code:d} sa_handler={sa_handler:x} sa_flags={sa_flags:x}"}},
    {"sys_enter", {"NR {id:d} ({args:a})"}},
    {"sys_exit", {"NR {id:d} = {ret:d}"}},
    {"sys_exit_lseek", {"{ret:o}", "{:t}ret={ret:o}"}},
    {"sys_exit_", {"{ret:r}", "{:t}ret={ret:r}"}},
    {"block_rq_insert", {REQUEST}},
    {"block_rq_issue", {REQUEST}},
    {"block_rq_merge", {REQUEST}},
    {"block_io_start", {REQUEST}},
    {"block_io_done", {REQUEST}},
    {"block_rq_complete", {COMPLETION}},
    {"block_rq_requeue", {COMPLETION}},
    {"block_rq_error", {COMPLETION}},
    {"block_bio_queue", {"{dev:v} {rwbs:w} " SECTORS "{comm:t}]"}},
    {"block_getrq", {"{dev:v} {rwbs:w} " SECTORS "{comm:t}]"}},
    {"function", {"{ip:w}{:t} <-{parent_ip:w}", "{ip:w}"}},
    {"print", {"{ip:w}: {buf:t}"}},
    {"tracing_mark_write", {"{buf:t}"}},
};

const struct pk_text_syntax *pk_text_syntax_of(const char *event)
{
    static const struct pk_text_syntax any;
    struct pk_bytes name = pk_text_of(event);
    for (const struct pk_text_syntax *at = SYNTAXES; at < SYNTAXES + PK_COUNT(SYNTAXES); at++)
        if (pk_text_ends(pk_text_of(at->event), "_") ? pk_text_starts(name, at->event)
                                                     : pk_text_is(name, at->event))
            return at;
    return &any;
}

_Static_assert(PK_COUNT(SYNTAXES) < 64, "each has a bit of `implied_by`");

struct pk_text_field_name pk_text_field_name(struct pk_bytes text)
{
    /* Any line of function_graph may give "func". */
    struct pk_text_field_name name = {text, pk_text_is(text, "func") ? UINT64_MAX : 0};
    PK_AUTO_FREE char *field = pk_format("{%.*s:", (int)text.size, text.data);
    for (size_t i = 0; i < PK_COUNT(SYNTAXES); i++)
        for (size_t k = 0; k < PK_COUNT(SYNTAXES->patterns) && SYNTAXES[i].patterns[k]; k++)
            name.implied_by |= strstr(SYNTAXES[i].patterns[k], field) ? 1ULL << i : 0;
    return name;
}

bool pk_text_may_have(const struct pk_text_syntax *syntax, struct pk_bytes text,
                      const struct pk_text_field_name *name)
{
    size_t index = syntax->event ? (size_t)(syntax - SYNTAXES) : PK_COUNT(SYNTAXES);
    if (name->implied_by >> index & 1)
        return true;
    /* On text this short, memmem() spends most of its time setting up. */
    const char *end = text.data + text.size;
    size_t last = PK_MAX(name->text.size, (size_t)1) - 1;
    for (const char *at = text.data; (at = memchr(at, *name->text.data, (size_t)(end - at))); at++)
        if ((size_t)(end - at) > last && at[last] == name->text.data[last] &&
            !memcmp(at, name->text.data, last))
            return true;
    return false;
}

static bool is_in_number(char character)
{
    return pk_is_word_character(character) || character == '-';
}

static struct pk_field_value take_arguments(struct pk_text_fields *fields, struct pk_scanner *text)
{
    size_t count = 0;
    do {
        pk_scanner_take(text, "0x");
        count += pk_scanner_digits(text, 16, &fields->elements[count]);
    } while (count < PK_COUNT(fields->elements) && pk_scanner_take(text, ", "));
    return (struct pk_field_value){
        .kind = PK_VALUE_ARRAY,
        .type = UNSIGNED,
        .bytes = {(const char *)fields->elements, count * sizeof *fields->elements}};
}

/* A field whose end shows in itself, or is at `next`. False when it is not there. */
static inline bool take_typed(struct pk_text_fields *fields, struct pk_field_value *value,
                              char type, char next, struct pk_scanner *text)
{
    if (type == 'a') {
        *value = take_arguments(fields, text);
        return true;
    }
    if (type == 'w' || type == 's' || type == 'v') {
        const char *start = text->at;
        while (text->at < text->end && *text->at != next && *text->at != '\xc2' &&
               !pk_is_blank(*text->at))
            text->at++;
        struct pk_bytes word = pk_text_between(start, text->at);
        if (type == 's')
            read_task_state(value, word);
        else if (type == 'v')
            read_device(value, word);
        else
            read_in_base(value, word, 10);
        return true;
    }
    read_in_base(value, pk_scanner_while(text, is_in_number), type == 'x' ? 16 : 10);
    if (type == 'r' || type == 'o')
        make_signed(value, type == 'r');
    return value->kind == PK_VALUE_NUMBER;
}

static inline void keep_text(struct pk_text_fields *fields, struct pk_bytes name,
                             struct pk_bytes text)
{
    if (name.size)
        *append(fields, name) = (struct pk_field_value){.kind = PK_VALUE_TEXT, .bytes = text};
}

static bool match(struct pk_text_fields *fields, const char *pattern, struct pk_scanner text);

/* The shortest text after which the rest of the pattern matches. Its limit bounds the search. */
static bool match_text(struct pk_text_fields *fields, struct pk_bytes name, const char *rest,
                       struct pk_scanner text)
{
    size_t count = fields->values.count, size = pk_scanner_rest(&text).size;
    if (!*rest) {
        keep_text(fields, name, pk_scanner_rest(&text));
        return true;
    }
    for (size_t taken = 0; taken < size && taken <= MAX_INNER_TEXT; taken++) {
        if (text.at[taken] != *rest && text.at[taken] != '\xc2')
            continue;
        keep_text(fields, name, (struct pk_bytes){text.at, taken});
        if (match(fields, rest, (struct pk_scanner){text.at + taken, text.end}))
            return true;
        fields->values.count = count;
    }
    return false;
}

static bool match(struct pk_text_fields *fields, const char *pattern, struct pk_scanner text)
{
    while (*pattern) {
        if (*pattern != '{') {
            if (text.at < text.end && *text.at == *pattern)
                text.at++;
            else if (*pattern != ' ' || !pk_scanner_take_space(&text))
                return false;
            pattern++;
            continue;
        }
        const char *colon = pattern;
        while (*colon != ':')
            colon++;
        struct pk_bytes name = pk_text_between(pattern + 1, colon);
        char type = colon[1];
        pattern = colon + strlen(":t}");
        if (type == 't')
            return match_text(fields, name, pattern, text);
        if (!take_typed(fields, append(fields, name), type, *pattern, &text))
            return false;
        fields->values.count -= !name.size;
    }
    return true;
}

void pk_text_fields_parse(struct pk_text_fields *fields, const struct pk_text_syntax *syntax,
                          struct pk_bytes text)
{
    text = pk_text_trim(text);
    for (size_t i = 0; i < PK_COUNT(syntax->patterns) && syntax->patterns[i]; i++) {
        fields->values.count = 0;
        if (match(fields, syntax->patterns[i], pk_scanner_over(text)))
            return;
    }
    fields->values.count = 0;
    parse_named(fields, pk_scanner_over(text), false);
    if (!fields->values.count)
        parse_alternating(fields, text);
}

/* The record's first line, without function_graph's comment marks or systrace's line ending. */
static struct pk_scanner message_of(const struct pk_text_line *line)
{
    struct pk_scanner lines = pk_scanner_over(line->message);
    struct pk_bytes text = pk_text_trim_end(pk_scanner_line(&lines));
    const char *ending = line->in_graph ? "*/" : "\\n\\";
    text.size -= pk_text_ends(text, ending) ? strlen(ending) : 0;
    struct pk_scanner message = pk_scanner_over(pk_text_trim_end(text));
    if (line->in_graph)
        pk_scanner_find(&message, "/* ");
    return message;
}

void pk_text_fields_of_line(struct pk_text_fields *fields, const struct pk_text_syntax *syntax,
                            const struct pk_text_line *line)
{
    fields->values.count = 0;
    struct pk_scanner message = message_of(line), rest = message;
    struct pk_bytes word = pk_scanner_word(&rest);
    if (line->in_graph || pk_text_starts(word, "funcgraph_")) {
        struct pk_function_event call = pk_text_line_function(line);
        if (call.kind > PK_FUNCTION_HIT && call.name.size)
            keep_text(fields, pk_text_of("func"), call.name);
        if (call.kind > PK_FUNCTION_HIT)
            return;
    }
    /* The kernel writes a system call as "sys_read(fd: 3, count: 400)" and "sys_read -> 0x1". */
    bool is_call = pk_text_starts(word, "sys_");
    if (is_call && rest.at < rest.end && rest.end[-1] == ')' && pk_scanner_take(&rest, "(")) {
        rest.end--;
        parse_named(fields, rest, true);
    } else if (pk_scanner_take(&rest, ":") || (is_call && pk_scanner_take(&rest, " -> "))) {
        pk_text_fields_parse(fields, syntax, pk_scanner_rest(&rest));
    } else if (syntax->event) {
        pk_text_fields_parse(fields, syntax, pk_scanner_rest(&message));
    }
}
