#include "readers/ftrace/raw/fields.h"

#include <event-parse.h>

#include "format/command/library.h"
#include "format/command/output.h"
#include "format/command/thread.h"
#include "format/support/scanner.h"

enum {
    MAX_FIELD_LINES_BYTES = 32 << 10, /* libtraceevent's time grows with the square of this */
    MAX_EXTENT = 1 << 20,
    SIZE_OF_LONG = UINT8_MAX, /* stands for the ABI's */
};

struct pk_bytes pk_field_bytes(const struct pk_event_field *field, struct pk_bytes event,
                               struct pk_trace_abi abi)
{
    size_t offset = field->offset;
    size_t size = field->size ? field->size : event.size;
    if (field->shape == PK_SHAPE_DYNAMIC || field->shape == PK_SHAPE_RELATIVE) {
        struct pk_event_field locator = {.offset = field->offset, .type.size = 4};
        uint64_t location = pk_field_number(&locator, event, abi);
        offset = (location & 0xffff) + (field->shape == PK_SHAPE_RELATIVE ? offset + 4 : 0);
        size = location >> 16;
    }
    if (offset >= event.size)
        return pk_text_of("");
    return (struct pk_bytes){event.data + offset, PK_MIN(size, event.size - offset)};
}

static struct pk_integer_type type_of_word(struct pk_bytes word)
{
    static const struct {
        const char *name;
        struct pk_integer_type type;
    } types[] = {
        {"char", {1, false}},
        {"bool", {1, false}},
        {"u8", {1, false}},
        {"s8", {1, true}},
        {"uint8_t", {1, false}},
        {"short", {2, true}},
        {"u16", {2, false}},
        {"s16", {2, true}},
        {"be16", {2, false}},
        {"uint16_t", {2, false}},
        {"int", {4, true}},
        {"uint", {4, false}},
        {"u32", {4, false}},
        {"s32", {4, true}},
        {"be32", {4, false}},
        {"uint32_t", {4, false}},
        {"pid_t", {4, true}},
        {"gfp_t", {4, false}},
        {"dev_t", {4, false}},
        {"u64", {8, false}},
        {"s64", {8, true}},
        {"uint64_t", {8, false}},
        {"loff_t", {8, true}},
        {"long", {SIZE_OF_LONG, true}},
        {"size_t", {SIZE_OF_LONG, false}},
    };
    struct pk_scanner name = pk_scanner_over(word);
    pk_scanner_take(&name, "__");
    for (size_t i = 0; i < PK_COUNT(types); i++)
        if (pk_text_is(pk_scanner_rest(&name), types[i].name))
            return types[i].type;
    return (struct pk_integer_type){0};
}

struct pk_integer_type pk_integer_type_named(struct pk_bytes name, struct pk_trace_abi abi)
{
    if (memchr(name.data, '*', name.size))
        return (struct pk_integer_type){.size = abi.long_size};
    struct pk_integer_type type = {0};
    bool said_signed = false, said_unsigned = false;
    struct pk_scanner words = pk_scanner_over(name);
    for (;;) {
        pk_scanner_blanks(&words);
        struct pk_bytes word = pk_scanner_word(&words);
        if (!word.size)
            break;
        said_signed |= pk_text_is(word, "signed");
        said_unsigned |= pk_text_is(word, "unsigned");
        if (type.size == SIZE_OF_LONG && pk_text_is(word, "long"))
            type.size = 8;
        else if (!type.size)
            type = type_of_word(word);
    }
    if (type.size == SIZE_OF_LONG)
        type.size = abi.long_size;
    if (said_signed || said_unsigned)
        type = (struct pk_integer_type){type.size ? type.size : 4, said_signed};
    return type;
}

static bool is_integer_size(uint64_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

/* libtraceevent leaks a declaration of one token, and reads "..._PR_FMT" as a string. */
static bool is_fit_to_parse(struct pk_scanner line)
{
    pk_scanner_blanks(&line);
    if (!pk_scanner_take(&line, "field:"))
        return false;
    pk_scanner_blanks(&line);
    pk_scanner_word(&line);
    pk_scanner_blanks(&line);
    char next = pk_scanner_peek(&line);
    return (pk_is_word_character(next) || next == '*') && !pk_scanner_find(&line, "_PR_FMT");
}

static bool is_plain(char character)
{
    return pk_is_word_character(character) || (character && strchr("*[]:;", character));
}

/*
 * The field lines of `format` as a format that prints nothing, and with no characters but those of
 * a plain declaration: libtraceevent crashes on some others, and leaks on an __attribute__(()).
 */
static void write_bare_format(struct pk_output *out, struct pk_bytes format)
{
    pk_output_text(out, "name: fields\nID: 0\nformat:\n");
    for (struct pk_scanner lines = pk_scanner_over(format); lines.at < lines.end;) {
        struct pk_bytes line = pk_text_chomped(pk_scanner_line(&lines));
        if (out->text.count + line.size > MAX_FIELD_LINES_BYTES ||
            !is_fit_to_parse(pk_scanner_over(line)))
            continue;
        for (const char *at = line.data; at < line.data + line.size; at++)
            pk_output_bytes(out, is_plain(*at) ? at : " ", 1);
        pk_output_char(out, '\n');
    }
    pk_output_text(out, "\n\nprint fmt: \"\"\n");
}

static enum pk_field_shape shape_of(const struct tep_format_field *declared)
{
    if (declared->flags & TEP_FIELD_IS_RELATIVE)
        return PK_SHAPE_RELATIVE;
    if (declared->flags & TEP_FIELD_IS_DYNAMIC)
        return PK_SHAPE_DYNAMIC;
    bool is_array = declared->flags & TEP_FIELD_IS_ARRAY;
    return is_array || !is_integer_size((uint32_t)declared->size) ? PK_SHAPE_ARRAY
                                                                  : PK_SHAPE_SCALAR;
}

/* The library knows the elements of only the arrays whose length is a plain number. */
static uint8_t element_size(const struct tep_format_field *declared, struct pk_trace_abi abi)
{
    uint8_t named = pk_integer_type_named(pk_text_of(declared->type), abi).size;
    if (named)
        return named;
    bool counted = declared->arraylen && is_integer_size(declared->elementsize);
    return counted ? (uint8_t)declared->elementsize : 1;
}

static void add_field(pk_event_field_vec *fields, const struct tep_format_field *declared,
                      struct pk_trace_abi abi, struct pk_arena *arena)
{
    struct pk_event_field field = {
        .name = pk_arena_strdup(arena, declared->name),
        .offset = (uint32_t)declared->offset,
        .size = (uint32_t)declared->size,
        .shape = shape_of(declared),
        .type = {(uint8_t)declared->size, declared->flags & TEP_FIELD_IS_SIGNED},
    };
    if (field.shape != PK_SHAPE_SCALAR) {
        field.type.size = element_size(declared, abi);
        field.is_text = field.type.size == 1 && strstr(declared->type, "char");
    }
    if (field.offset <= MAX_EXTENT && field.size <= MAX_EXTENT)
        pk_vec_push(fields, field);
}

static struct tep_handle *parse_bare_format(const struct pk_output *bare)
{
    PK_EXPECT_UNCHECKED_ALLOCATIONS();
    struct tep_handle *library = tep_alloc();
    pk_must(library && tep_parse_event(library, bare->text.items, bare->text.count, "") == 0);
    return library;
}

void pk_fields_parse(pk_event_field_vec *fields, struct pk_bytes format, struct pk_trace_abi abi,
                     struct pk_arena *arena)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output bare = PK_OUTPUT_IN_MEMORY;
    write_bare_format(&bare, format);
    /* Older versions of the library keep their place in the text in globals. */
    static pthread_mutex_t parsing = PTHREAD_MUTEX_INITIALIZER;
    PK_LOCKED(&parsing);
    struct tep_handle *library = parse_bare_format(&bare);
    /* It passes over some failed allocations. One that malloc() got round does not recur. */
    if (errno == ENOMEM) {
        tep_free(library);
        library = parse_bare_format(&bare);
        pk_must(errno != ENOMEM);
    }
    /* With no blank line among them, all count as common fields. */
    const struct tep_format_field *declared = tep_get_first_event(library)->format.common_fields;
    for (; declared; declared = declared->next)
        add_field(fields, declared, abi, arena);
    tep_free(library);
}

const struct pk_event_field *pk_fields_find(const pk_event_field_vec *fields, struct pk_bytes name)
{
    pk_vec_each(field, fields)
        if (pk_text_is(name, field->name))
            return field;
    return NULL;
}
