#include "readers/unwind/rules/expression.h"

#include <dwarf.h>

struct operands {
    uint64_t items[16];
    size_t count;
};

static bool push(struct operands *operands, uint64_t value)
{
    if (operands->count == PK_COUNT(operands->items))
        return false;
    operands->items[operands->count++] = value;
    return true;
}

/* The value that an operation without operands pushes. */
static bool produce(const struct pk_expression_context *context, const Dwarf_Op *op,
                    uint64_t *value)
{
    uint64_t base = 0;
    bool known = true;
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        *value = op->atom - DW_OP_lit0;
        break;
    case DW_OP_const1u ... DW_OP_consts:
        *value = op->number;
        break;
    case DW_OP_call_frame_cfa:
        *value = context->cfa;
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        known = pk_register_get(context->registers, op->atom - DW_OP_breg0, &base);
        *value = base + op->number;
        break;
    case DW_OP_bregx:
    case DW_OP_regx:
        known = pk_register_get(context->registers, op->number, &base);
        *value = base + (op->atom == DW_OP_bregx ? op->number2 : 0);
        break;
    default:
        known = false;
    }
    return known;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_or:
        *left |= right;
        return true;
    case DW_OP_shl:
        *left <<= right % 64;
        return true;
    case DW_OP_shr:
        *left >>= right % 64;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    case DW_OP_lt:
        *left = (int64_t)*left < (int64_t)right;
        return true;
    default:
        return false;
    }
}

static bool apply(const struct pk_expression_context *context, const Dwarf_Op *op,
                  struct operands *operands)
{
    uint64_t value;
    if (produce(context, op, &value))
        return push(operands, value);
    if (!operands->count)
        return false;
    uint64_t *top = &operands->items[operands->count - 1];
    switch (op->atom) {
    case DW_OP_stack_value:
        return true;
    case DW_OP_plus_uconst:
        *top += op->number;
        return true;
    case DW_OP_deref:
        return pk_stack_read(context->stack, *top, top);
    case DW_OP_dup:
        return push(operands, *top);
    case DW_OP_drop:
        operands->count--;
        return true;
    default:
        return --operands->count && combine(op->atom, top - 1, *top);
    }
}

bool pk_expression_value(const struct pk_expression_context *context, const Dwarf_Op *ops,
                         size_t count, uint64_t *value)
{
    struct operands operands = {.count = 0};
    for (size_t i = 0; i < count; i++)
        if (!apply(context, &ops[i], &operands))
            return false;
    *value = operands.count ? operands.items[operands.count - 1] : 0;
    return operands.count;
}

bool pk_expression_load(const struct pk_expression_context *context, const Dwarf_Op *ops,
                        size_t count, uint64_t *value)
{
    if (!pk_expression_value(context, ops, count, value))
        return false;
    uint8_t last = ops[count - 1].atom;
    return last == DW_OP_stack_value || last == DW_OP_regx ||
           pk_stack_read(context->stack, *value, value);
}
