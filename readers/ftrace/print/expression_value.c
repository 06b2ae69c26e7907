/* Evaluating expressions against an event, whose bytes are never trusted. */
#include "readers/ftrace/print/expression.h"

static uint64_t operand(const struct pk_expression *expression, size_t index,
                        const struct pk_raw_event *event)
{
    return pk_expression_number(expression->operands[index], event);
}

static uint64_t divide(uint64_t dividend, uint64_t divisor, bool is_signed)
{
    if (!divisor)
        return 0;
    if (!is_signed)
        return dividend / divisor;
    return divisor == UINT64_MAX ? -dividend : (uint64_t)((int64_t)dividend / (int64_t)divisor);
}

static uint64_t combine(enum pk_operation operation, uint64_t a, uint64_t b, bool is_signed)
{
    int order = is_signed ? PK_COMPARE((int64_t)a, (int64_t)b) : PK_COMPARE(a, b);
    switch (operation) {
    case PK_OP_OR:
        return a || b;
    case PK_OP_AND:
        return a && b;
    case PK_OP_EQUAL:
        return order == 0;
    case PK_OP_UNEQUAL:
        return order != 0;
    case PK_OP_LESS:
        return order < 0;
    case PK_OP_AT_MOST:
        return order <= 0;
    case PK_OP_GREATER:
        return order > 0;
    case PK_OP_AT_LEAST:
        return order >= 0;
    case PK_OP_BIT_OR:
        return a | b;
    case PK_OP_BIT_XOR:
        return a ^ b;
    case PK_OP_BIT_AND:
        return a & b;
    case PK_OP_SHIFT_LEFT:
        return a << (b & 63);
    case PK_OP_SHIFT_RIGHT:
        return is_signed ? (uint64_t)((int64_t)a >> (b & 63)) : a >> (b & 63);
    case PK_OP_ADD:
        return a + b;
    case PK_OP_SUBTRACT:
        return a - b;
    case PK_OP_MULTIPLY:
        return a * b;
    case PK_OP_DIVIDE:
        return divide(a, b, is_signed);
    default:
        return a - divide(a, b, is_signed) * b;
    }
}

static uint64_t element(const struct pk_expression *expression, const struct pk_raw_event *event)
{
    struct pk_cursor array =
        pk_event_cursor(pk_expression_bytes(expression->operands[0], event), event->abi);
    pk_cursor_array(&array, operand(expression, 1, event), expression->type.size);
    return pk_cursor_integer(&array, expression->type);
}

static const struct pk_expression *chosen(const struct pk_expression *expression,
                                          const struct pk_raw_event *event)
{
    while (expression->operation == PK_OP_CHOICE)
        expression = expression->operands[operand(expression, 0, event) ? 1 : 2];
    return expression;
}

static uint64_t compute(const struct pk_expression *expression, const struct pk_raw_event *event)
{
    switch (expression->operation) {
    case PK_OP_LENGTH:
        return pk_raw_bytes(event, expression->field).size;
    case PK_OP_INDEX:
        return element(expression, event);
    case PK_OP_CAST:
        return operand(expression, 0, event);
    case PK_OP_SWAP_BYTES:
        return __builtin_bswap64(operand(expression, 0, event)) >> (64 - 8 * expression->type.size);
    case PK_OP_CHOICE:
        return pk_expression_number(chosen(expression, event), event);
    case PK_OP_OR ... PK_OP_REMAINDER:
        return combine(expression->operation, operand(expression, 0, event),
                       operand(expression, 1, event), expression->operands[0]->type.is_signed);
    default:
        return 1; /* text, whose address is only ever tested */
    }
}

uint64_t pk_expression_compute(const struct pk_expression *expression,
                               const struct pk_raw_event *event)
{
    return pk_integer_convert(compute(expression, event), expression->type);
}

struct pk_bytes pk_expression_bytes(const struct pk_expression *expression,
                                    const struct pk_raw_event *event)
{
    expression = chosen(expression, event);
    if (expression->operation == PK_OP_CAST)
        return pk_expression_bytes(expression->operands[0], event);
    return expression->operation == PK_OP_FIELD ? pk_raw_bytes(event, expression->field)
                                                : pk_text_of("");
}

static void write_prefixed_hex(struct pk_output *out, uint64_t value)
{
    pk_output_text(out, "0x");
    pk_output_hex(out, value, 0, ' ');
}

static void write_flags(struct pk_output *out, const struct pk_expression *call,
                        const struct pk_raw_event *event)
{
    uint64_t flags = pk_integer_convert(operand(call, 0, event), call->type);
    const struct pk_expression *between = call->operands[1];
    const char *delimiter = between->operation == PK_OP_STRING ? between->string.data : "";
    const char *before = "";
    for (const struct pk_named_value *flag = call->names; flag && flags; flag = flag->next) {
        uint64_t mask = pk_integer_convert(flag->value, call->type);
        if ((flags & mask) != mask)
            continue;
        flags &= ~mask;
        pk_output_text(out, before);
        pk_output_text(out, flag->name);
        before = delimiter;
    }
    if (flags) {
        pk_output_text(out, before);
        write_prefixed_hex(out, flags);
    }
}

static void write_symbolic(struct pk_output *out, const struct pk_expression *call,
                           const struct pk_raw_event *event)
{
    uint64_t value = pk_integer_convert(operand(call, 0, event), call->type);
    const struct pk_named_value *symbol = call->names;
    while (symbol && pk_integer_convert(symbol->value, call->type) != value)
        symbol = symbol->next;
    if (symbol)
        pk_output_text(out, symbol->name);
    else
        write_prefixed_hex(out, value);
}

static void write_hex(struct pk_output *out, const struct pk_expression *call,
                      const struct pk_raw_event *event)
{
    struct pk_bytes bytes = pk_expression_bytes(call->operands[0], event);
    uint64_t count = operand(call, 1, event);
    for (size_t i = 0; i < PK_MIN(count, bytes.size); i++) {
        if (i && call->operation == PK_OP_HEX)
            pk_output_char(out, ' ');
        pk_output_hex(out, (uint8_t)bytes.data[i], 2, '0');
    }
}

static void write_array(struct pk_output *out, const struct pk_expression *call,
                        const struct pk_raw_event *event)
{
    bool counted = call->operation == PK_OP_ARRAY;
    uint64_t count = counted ? operand(call, 1, event) : UINT64_MAX;
    uint64_t size = operand(call, counted ? 2 : 1, event);
    struct pk_integer_type type = {.size = size == 2 || size == 4 || size == 8 ? (uint8_t)size : 1};
    struct pk_cursor array =
        pk_event_cursor(pk_expression_bytes(call->operands[0], event), event->abi);
    pk_output_char(out, '{');
    for (uint64_t i = 0; i < count && pk_cursor_left(&array) >= type.size; i++) {
        pk_output_text(out, i ? "," : "");
        write_prefixed_hex(out, pk_cursor_integer(&array, type));
    }
    pk_output_char(out, '}');
}

/* Groups of 32 bits, the highest first. */
static void write_bitmask(struct pk_output *out, const struct pk_expression *call,
                          const struct pk_raw_event *event)
{
    struct pk_bytes mask = pk_expression_bytes(call->operands[0], event);
    size_t word_size = event->abi.long_size;
    size_t reversal = event->abi.big_endian ? word_size - 1 : 0;
    for (size_t byte = mask.size - mask.size % word_size; byte--;) {
        pk_output_hex(out, (uint8_t)mask.data[byte ^ reversal], 2, '0');
        if (byte && byte % 4 == 0)
            pk_output_char(out, ',');
    }
}

static void write_pointed_string(struct pk_output *out, const struct pk_expression *pointer,
                                 const struct pk_raw_event *event)
{
    uint64_t address = pk_expression_number(pointer, event);
    const char *text = address ? event->kernel->string(event->kernel->context, address) : "(null)";
    if (text)
        pk_output_text(out, text);
    else
        pk_output_hex(out, address, 0, ' ');
}

static bool holds_text(const struct pk_expression *expression)
{
    return expression->operation == PK_OP_FIELD && expression->field->shape != PK_SHAPE_SCALAR;
}

struct pk_bytes pk_expression_text(const struct pk_expression *expression,
                                   const struct pk_raw_event *event)
{
    expression = chosen(expression, event);
    if (holds_text(expression))
        return pk_text_until_nul(pk_raw_bytes(event, expression->field));
    switch (expression->operation) {
    case PK_OP_STRING:
        return expression->string;
    case PK_OP_FLAGS:
        write_flags(pk_raw_scratch(event), expression, event);
        break;
    case PK_OP_SYMBOLIC:
        write_symbolic(pk_raw_scratch(event), expression, event);
        break;
    case PK_OP_HEX:
    case PK_OP_HEX_STRING:
        write_hex(pk_raw_scratch(event), expression, event);
        break;
    case PK_OP_ARRAY:
    case PK_OP_DYNAMIC_ARRAY:
        write_array(pk_raw_scratch(event), expression, event);
        break;
    case PK_OP_BITMASK:
        write_bitmask(pk_raw_scratch(event), expression, event);
        break;
    default:
        write_pointed_string(pk_raw_scratch(event), expression, event);
    }
    return pk_raw_scratch_text(event);
}

bool pk_expression_is_pointer(const struct pk_expression *expression)
{
    if (expression->operation == PK_OP_CHOICE)
        return pk_expression_is_pointer(expression->operands[1]) ||
               pk_expression_is_pointer(expression->operands[2]);
    return expression->operation != PK_OP_STRING && expression->operation < PK_OP_FLAGS &&
           !holds_text(expression);
}
