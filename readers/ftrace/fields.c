#include "readers/ftrace/fields.h"

#include "readers/ftrace/scanner.h"

enum {
    MAX_FIELDS = 1024,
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
        if (pk_slice_is(pk_scanner_rest(&name), types[i].name))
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
        said_signed |= pk_slice_is(word, "signed");
        said_unsigned |= pk_slice_is(word, "unsigned");
        if (type.size == SIZE_OF_LONG && pk_slice_is(word, "long"))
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

static uint64_t attribute(struct pk_scanner line, const char *label)
{
    uint64_t value;
    return pk_scanner_find(&line, label) && pk_scanner_digits(&line, 10, &value) ? value
                                                                                 : UINT64_MAX;
}

/* "unsigned long caller[8]" has the type "unsigned long" and the bounds "8]". */
struct declaration {
    struct pk_bytes type, name, bounds;
};

static struct declaration split_declaration(struct pk_bytes text)
{
    struct declaration declaration = {0};
    const char *end = text.data + text.size;
    const char *bracket = text.size && end[-1] == ']' ? memrchr(text.data, '[', text.size) : NULL;
    if (bracket) {
        declaration.bounds = pk_text_between(bracket + 1, end);
        end = bracket;
    }
    const char *name = end;
    while (name > text.data && pk_is_word_character(name[-1]))
        name--;
    declaration.name = pk_text_between(name, end);
    declaration.type = pk_text_between(text.data, name);
    return declaration;
}

static enum pk_field_shape shape_of(const struct declaration *declaration, uint32_t size)
{
    struct pk_scanner type = pk_scanner_over(declaration->type);
    if (pk_scanner_sees(&type, "__data_loc"))
        return PK_SHAPE_DYNAMIC;
    if (pk_scanner_sees(&type, "__rel_loc"))
        return PK_SHAPE_RELATIVE;
    return declaration->bounds.size || !is_integer_size(size) ? PK_SHAPE_ARRAY : PK_SHAPE_SCALAR;
}

static uint8_t element_size(const struct declaration *declaration, uint32_t size,
                            struct pk_trace_abi abi)
{
    uint8_t named = pk_integer_type_named(declaration->type, abi).size;
    if (named)
        return named;
    struct pk_scanner bounds = pk_scanner_over(declaration->bounds);
    uint64_t count;
    bool counted = pk_scanner_digits(&bounds, 10, &count) && count;
    return (uint8_t)(counted && is_integer_size(size / count) ? size / count : 1);
}

/* `line` follows "field:", and reads "char comm[16]; offset:8; size:16; signed:0;". */
static void parse_field(pk_event_field_vec *fields, struct pk_scanner line, struct pk_trace_abi abi,
                        struct pk_arena *arena)
{
    const char *start = line.at;
    if (!pk_scanner_find(&line, ";"))
        return;
    struct declaration declaration =
        split_declaration(pk_slice_trim(pk_text_between(start, line.at - 1)));
    uint64_t offset = attribute(line, "offset:"), size = attribute(line, "size:");
    if (offset > MAX_EXTENT || size > MAX_EXTENT || !declaration.name.size)
        return;
    struct pk_event_field field = {
        .name = pk_arena_copy(arena, declaration.name.data, declaration.name.size),
        .offset = (uint32_t)offset,
        .size = (uint32_t)size,
        .shape = shape_of(&declaration, (uint32_t)size),
        .type = {(uint8_t)size, attribute(line, "signed:") == 1},
    };
    if (field.shape != PK_SHAPE_SCALAR) {
        struct pk_scanner type = pk_scanner_over(declaration.type);
        field.type.size = element_size(&declaration, field.size, abi);
        field.is_text = field.type.size == 1 && pk_scanner_find(&type, "char");
    }
    pk_vec_push(fields, field);
}

void pk_fields_parse(pk_event_field_vec *fields, struct pk_bytes format, struct pk_trace_abi abi,
                     struct pk_arena *arena)
{
    struct pk_scanner lines = pk_scanner_over(format);
    while (lines.at < lines.end && fields->count < MAX_FIELDS) {
        struct pk_scanner line = pk_scanner_over(pk_slice_trim(pk_scanner_line(&lines)));
        if (pk_scanner_take(&line, "field:") || pk_scanner_take(&line, "field special:"))
            parse_field(fields, line, abi, arena);
    }
}

const struct pk_event_field *pk_fields_find(const pk_event_field_vec *fields, struct pk_bytes name)
{
    pk_vec_each(field, fields)
        if (pk_slice_is(name, field->name))
            return field;
    return NULL;
}
