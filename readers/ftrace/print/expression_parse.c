/* A precedence-climbing parser that folds constants, and gives every node its C type. */
#include "readers/ftrace/print/expression.h"

enum {
    MAX_NESTING = 200, /* of the parser's calls, and of the tree that evaluation walks */
};

typedef const struct pk_expression *node;

static const struct pk_integer_type INT = {4, true};
static const struct pk_expression UNKNOWN = {.operation = PK_OP_UNKNOWN, .type = {8, false}};

bool pk_expression_accept(struct pk_expression_parser *parser, const char *token)
{
    pk_scanner_blanks(&parser->text);
    return pk_scanner_take(&parser->text, token);
}

static node fail(struct pk_expression_parser *parser)
{
    parser->failed = true;
    parser->text.at = parser->text.end;
    return &UNKNOWN;
}

static void expect(struct pk_expression_parser *parser, const char *token)
{
    if (!pk_expression_accept(parser, token))
        fail(parser);
}

static node add(struct pk_expression_parser *parser, struct pk_expression draft)
{
    bool constant = draft.operands[0] && draft.operation < PK_OP_FLAGS;
    for (size_t i = 0; i < PK_COUNT(draft.operands) && draft.operands[i]; i++) {
        if (draft.operands[i]->operation == PK_OP_UNKNOWN)
            return &UNKNOWN;
        constant &= draft.operands[i]->operation == PK_OP_NUMBER;
        draft.height = (uint16_t)PK_MAX(draft.height, draft.operands[i]->height + 1);
    }
    if (draft.height > MAX_NESTING)
        return fail(parser);
    if (constant) {
        uint64_t value = pk_expression_number(&draft, &(struct pk_raw_event){0});
        draft = (struct pk_expression){PK_OP_NUMBER, draft.type, .number = value};
    }
    return memcpy(pk_arena_alloc(parser->arena, sizeof draft), &draft, sizeof draft);
}

static node number(struct pk_expression_parser *parser, uint64_t value, struct pk_integer_type type)
{
    return add(parser, (struct pk_expression){PK_OP_NUMBER, type, .number = value});
}

/* C's usual arithmetic conversions. */
static struct pk_integer_type common_type(struct pk_integer_type a, struct pk_integer_type b)
{
    a = a.size < INT.size ? INT : a;
    b = b.size < INT.size ? INT : b;
    if (a.size != b.size)
        return a.size > b.size ? a : b;
    return a.is_signed ? b : a;
}

static node cast(struct pk_expression_parser *parser, node operand, struct pk_integer_type type)
{
    bool is_array = operand->operation == PK_OP_STRING ||
                    (operand->operation == PK_OP_FIELD && operand->field->shape != PK_SHAPE_SCALAR);
    bool same = type.size == operand->type.size && type.is_signed == operand->type.is_signed;
    if (!type.size || is_array || same)
        return operand;
    return add(parser, (struct pk_expression){PK_OP_CAST, type, .operands = {operand}});
}

static node binary(struct pk_expression_parser *parser, enum pk_operation operation, node left,
                   node right)
{
    bool shifts = operation == PK_OP_SHIFT_LEFT || operation == PK_OP_SHIFT_RIGHT;
    struct pk_integer_type type = common_type(left->type, shifts ? INT : right->type);
    return add(parser, (struct pk_expression){
                           operation, operation <= PK_OP_LAST_TEST ? INT : type,
                           .operands = {cast(parser, left, type), cast(parser, right, type)}});
}

static char take_character(struct pk_scanner *text)
{
    char character = pk_scanner_peek(text);
    text->at += text->at < text->end;
    if (character != '\\' || text->at == text->end)
        return character;
    static const char letters[] = "ntr0", meanings[] = "\n\t\r";
    const char *letter = strchr(letters, *text->at);
    text->at++;
    return *(letter && *letter ? &meanings[letter - letters] : text->at - 1);
}

struct pk_bytes pk_string_literal(struct pk_scanner *text, struct pk_arena *arena)
{
    PK_CLEANUP(pk_vec_free) PK_VEC(char) characters = {0};
    pk_vec_reserve(&characters, 1);
    while (pk_scanner_take(text, "\"")) {
        while (text->at < text->end && !pk_scanner_take(text, "\""))
            pk_vec_push(&characters, take_character(text));
        pk_scanner_blanks(text);
    }
    return pk_text_of(pk_arena_copy(arena, characters.items, characters.count));
}

static node parse_number(struct pk_expression_parser *parser)
{
    struct pk_scanner *text = &parser->text;
    unsigned base = pk_scanner_take(text, "0x") || pk_scanner_take(text, "0X") ? 16
                    : pk_scanner_sees(text, "0")                               ? 8
                                                                               : 10;
    uint64_t value;
    if (!pk_scanner_digits(text, base, &value))
        return fail(parser);
    struct pk_integer_type type = INT;
    struct pk_bytes suffix = pk_scanner_word(text);
    for (size_t i = 0, longs = 0; i < suffix.size; i++) {
        if ((suffix.data[i] | 0x20) == 'u')
            type.is_signed = false;
        else
            type.size = longs++ ? 8 : parser->abi.long_size;
    }
    if (value > (base == 10 && type.is_signed ? INT32_MAX : UINT32_MAX))
        type.size = 8;
    type.is_signed &= value <= (type.size == 8 ? (uint64_t)INT64_MAX : INT32_MAX);
    return number(parser, value, type);
}

static node parse_field(struct pk_expression_parser *parser, enum pk_operation operation)
{
    pk_scanner_blanks(&parser->text);
    const struct pk_event_field *field =
        pk_fields_find(parser->fields, pk_scanner_word(&parser->text));
    if (!field)
        return fail(parser);
    struct pk_integer_type type = operation == PK_OP_LENGTH ? INT : field->type;
    return add(parser, (struct pk_expression){operation, type, .field = field});
}

/* The ", { value, "name" }, ..." of __print_flags and __print_symbolic. */
static const struct pk_named_value *parse_names(struct pk_expression_parser *parser)
{
    const struct pk_named_value *first = NULL, **link = &first;
    while (pk_expression_accept(parser, ",") && pk_expression_accept(parser, "{")) {
        if (pk_expression_accept(parser, "}"))
            continue;
        node value = pk_expression_parse(parser);
        expect(parser, ",");
        node name = pk_expression_parse(parser);
        expect(parser, "}");
        if (value->operation != PK_OP_NUMBER || name->operation != PK_OP_STRING)
            continue;
        struct pk_named_value *entry = pk_arena_alloc(parser->arena, sizeof *entry);
        *entry = (struct pk_named_value){.value = value->number, .name = name->string.data};
        *link = entry;
        link = &entry->next;
    }
    return first;
}

static const struct helper {
    const char *name;
    enum pk_operation operation;
    bool names_field;      /* its first argument is a bare field name */
    uint8_t operand_count; /* with that one */
    uint8_t result_size;   /* 0 for the first operand's */
} HELPERS[] = {
    {"__get_str", PK_OP_FIELD, true, 1, 0},
    {"__get_rel_str", PK_OP_FIELD, true, 1, 0},
    {"__get_dynamic_array", PK_OP_FIELD, true, 1, 0},
    {"__get_rel_dynamic_array", PK_OP_FIELD, true, 1, 0},
    {"__get_sockaddr", PK_OP_FIELD, true, 1, 0},
    {"__get_dynamic_array_len", PK_OP_LENGTH, true, 1, 0},
    {"__get_rel_dynamic_array_len", PK_OP_LENGTH, true, 1, 0},
    {"__get_bitmask", PK_OP_BITMASK, true, 1, 0},
    {"__get_rel_bitmask", PK_OP_BITMASK, true, 1, 0},
    {"__get_cpumask", PK_OP_BITMASK, true, 1, 0},
    {"__print_dynamic_array", PK_OP_DYNAMIC_ARRAY, true, 2, 0},
    {"__print_flags", PK_OP_FLAGS, false, 2, 0},
    {"__print_flags_u64", PK_OP_FLAGS, false, 2, 8},
    {"__print_symbolic", PK_OP_SYMBOLIC, false, 1, 0},
    {"__print_symbolic_u64", PK_OP_SYMBOLIC, false, 1, 8},
    {"__print_hex", PK_OP_HEX, false, 2, 0},
    {"__print_hex_str", PK_OP_HEX_STRING, false, 2, 0},
    {"__print_array", PK_OP_ARRAY, false, 3, 0},
    {"__builtin_expect", PK_OP_CAST, false, 2, 0},
    {"__builtin_bswap16", PK_OP_SWAP_BYTES, false, 1, 2},
    {"__builtin_bswap32", PK_OP_SWAP_BYTES, false, 1, 4},
    {"__builtin_bswap64", PK_OP_SWAP_BYTES, false, 1, 8},
};

static node parse_arguments(struct pk_expression_parser *parser, const struct helper *helper)
{
    if (helper->operation == PK_OP_FIELD || helper->operation == PK_OP_LENGTH)
        return parse_field(parser, helper->operation);
    node first =
        helper->names_field ? parse_field(parser, PK_OP_FIELD) : pk_expression_parse(parser);
    struct pk_expression call = {helper->operation, first->type, .operands = {first}};
    for (size_t i = 1; i < helper->operand_count; i++) {
        expect(parser, ",");
        call.operands[i] = pk_expression_parse(parser);
    }
    if (helper->operation == PK_OP_FLAGS || helper->operation == PK_OP_SYMBOLIC) {
        call.type = (struct pk_integer_type){.size = parser->abi.long_size};
        call.names = parse_names(parser);
    }
    if (helper->result_size)
        call.type = (struct pk_integer_type){.size = helper->result_size};
    return add(parser, call);
}

static node parse_call(struct pk_expression_parser *parser, struct pk_bytes name)
{
    for (size_t i = 0; i < PK_COUNT(HELPERS); i++) {
        if (pk_text_is(name, HELPERS[i].name)) {
            node call = parse_arguments(parser, &HELPERS[i]);
            expect(parser, ")");
            return call;
        }
    }
    return fail(parser);
}

static bool is_type_character(char character)
{
    return pk_is_word_character(character) || character == ' ' || character == '*';
}

static node parse_sizeof(struct pk_expression_parser *parser)
{
    expect(parser, "(");
    struct pk_bytes name = pk_scanner_while(&parser->text, is_type_character);
    uint8_t size = pk_integer_type_named(name, parser->abi).size;
    expect(parser, ")");
    return size ? number(parser, size, (struct pk_integer_type){.size = parser->abi.long_size})
                : &UNKNOWN;
}

/* Kernels before 4.1 leave the names of enumerators in their formats. These are the common ones. */
static node enumerator(struct pk_expression_parser *parser, struct pk_bytes name)
{
    static const char *const softirqs[] = {
        "HI_SOFTIRQ",      "TIMER_SOFTIRQ",        "NET_TX_SOFTIRQ",  "NET_RX_SOFTIRQ",
        "BLOCK_SOFTIRQ",   "BLOCK_IOPOLL_SOFTIRQ", "TASKLET_SOFTIRQ", "SCHED_SOFTIRQ",
        "HRTIMER_SOFTIRQ", "RCU_SOFTIRQ"};
    for (size_t i = 0; i < PK_COUNT(softirqs); i++)
        if (pk_text_is(name, softirqs[i]))
            return number(parser, i, INT);
    return &UNKNOWN;
}

static node parse_name(struct pk_expression_parser *parser)
{
    struct pk_bytes name = pk_scanner_word(&parser->text);
    if (!name.size)
        return fail(parser);
    if (pk_text_is(name, "REC")) {
        expect(parser, "->");
        return parse_field(parser, PK_OP_FIELD);
    }
    if (pk_text_is(name, "sizeof"))
        return parse_sizeof(parser);
    if (pk_text_is(name, "true") || pk_text_is(name, "false"))
        return number(parser, pk_text_is(name, "true"), INT);
    return pk_expression_accept(parser, "(") ? parse_call(parser, name) : enumerator(parser, name);
}

static node parse_primary(struct pk_expression_parser *parser)
{
    node primary;
    if (pk_expression_accept(parser, "(REC)->"))
        return parse_field(parser, PK_OP_FIELD);
    if (pk_expression_accept(parser, "(")) {
        primary = pk_expression_parse(parser);
        expect(parser, ")");
    } else if (pk_expression_accept(parser, "'")) {
        primary = number(parser, (uint8_t)take_character(&parser->text), INT);
        expect(parser, "'");
    } else if (pk_scanner_sees(&parser->text, "\"")) {
        struct pk_bytes string = pk_string_literal(&parser->text, parser->arena);
        primary = add(parser, (struct pk_expression){PK_OP_STRING, INT, .string = string});
    } else {
        primary =
            pk_is_digit(pk_scanner_peek(&parser->text)) ? parse_number(parser) : parse_name(parser);
    }
    return primary;
}

static node parse_postfix(struct pk_expression_parser *parser)
{
    node array = parse_primary(parser);
    if (!pk_expression_accept(parser, "["))
        return array;
    node index = pk_expression_parse(parser);
    expect(parser, "]");
    if (array->operation != PK_OP_FIELD)
        return fail(parser);
    return add(parser,
               (struct pk_expression){PK_OP_INDEX, array->type, .operands = {array, index}});
}

/* Takes "(TYPE)" if that is next. A name that is no known type is one if an operand follows. */
static bool accept_cast(struct pk_expression_parser *parser, struct pk_integer_type *type)
{
    struct pk_scanner ahead = parser->text;
    if (!pk_scanner_take(&ahead, "("))
        return false;
    struct pk_bytes name = pk_text_trim(pk_scanner_while(&ahead, is_type_character));
    if (!name.size || pk_is_digit(name.data[0]) || !pk_scanner_take(&ahead, ")"))
        return false;
    pk_scanner_blanks(&ahead);
    *type = pk_integer_type_named(name, parser->abi);
    char next = pk_scanner_peek(&ahead);
    if (!type->size && next != '(' && next != '~' && !pk_is_word_character(next))
        return false;
    parser->text = ahead;
    return true;
}

static node parse_unary(struct pk_expression_parser *parser)
{
    if (++parser->nesting > MAX_NESTING)
        return fail(parser);
    node result;
    struct pk_integer_type type;
    if (pk_expression_accept(parser, "-"))
        result = binary(parser, PK_OP_SUBTRACT, number(parser, 0, INT), parse_unary(parser));
    else if (pk_expression_accept(parser, "~"))
        result =
            binary(parser, PK_OP_BIT_XOR, number(parser, UINT64_MAX, INT), parse_unary(parser));
    else if (pk_expression_accept(parser, "!"))
        result = binary(parser, PK_OP_EQUAL, number(parser, 0, INT), parse_unary(parser));
    else if (pk_expression_accept(parser, "+") || pk_expression_accept(parser, "&"))
        result = parse_unary(parser); /* a field serves as its own address */
    else if (accept_cast(parser, &type))
        result = cast(parser, parse_unary(parser), type);
    else
        result = parse_postfix(parser);
    parser->nesting--;
    return result;
}

static const struct infix {
    const char *token;
    enum pk_operation operation;
    unsigned precedence;
} INFIXES[] = {
    /* Longer tokens come before those that they begin with. */
    {"||", PK_OP_OR, 1},       {"&&", PK_OP_AND, 2},        {"|", PK_OP_BIT_OR, 3},
    {"^", PK_OP_BIT_XOR, 4},   {"&", PK_OP_BIT_AND, 5},     {"==", PK_OP_EQUAL, 6},
    {"!=", PK_OP_UNEQUAL, 6},  {"<<", PK_OP_SHIFT_LEFT, 8}, {">>", PK_OP_SHIFT_RIGHT, 8},
    {"<=", PK_OP_AT_MOST, 7},  {">=", PK_OP_AT_LEAST, 7},   {"<", PK_OP_LESS, 7},
    {">", PK_OP_GREATER, 7},   {"+", PK_OP_ADD, 9},         {"-", PK_OP_SUBTRACT, 9},
    {"*", PK_OP_MULTIPLY, 10}, {"/", PK_OP_DIVIDE, 10},     {"%", PK_OP_REMAINDER, 10},
};

static const struct infix *next_infix(struct pk_expression_parser *parser)
{
    pk_scanner_blanks(&parser->text);
    for (size_t i = 0; i < PK_COUNT(INFIXES); i++)
        if (pk_scanner_sees(&parser->text, INFIXES[i].token))
            return &INFIXES[i];
    return NULL;
}

static node parse_binary(struct pk_expression_parser *parser, unsigned least_precedence)
{
    node left = parse_unary(parser);
    for (;;) {
        const struct infix *infix = next_infix(parser);
        if (!infix || infix->precedence < least_precedence)
            return left;
        expect(parser, infix->token);
        left = binary(parser, infix->operation, left, parse_binary(parser, infix->precedence + 1));
    }
}

node pk_expression_parse(struct pk_expression_parser *parser)
{
    node condition = parse_binary(parser, 1);
    if (!pk_expression_accept(parser, "?"))
        return condition;
    if (++parser->nesting > MAX_NESTING)
        return fail(parser);
    node then = pk_scanner_sees(&parser->text, ":") ? condition : pk_expression_parse(parser);
    expect(parser, ":");
    node otherwise = pk_expression_parse(parser);
    parser->nesting--;
    return add(parser,
               (struct pk_expression){PK_OP_CHOICE, common_type(then->type, otherwise->type),
                                      .operands = {condition, then, otherwise}});
}
