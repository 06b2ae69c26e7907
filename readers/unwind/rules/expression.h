/* The DWARF expressions that unwind tables use, in the form that libdw gives them. */
#pragma once

#include <elfutils/libdw.h>

#include "readers/unwind/rules/registers.h"

struct pk_expression_context {
    const struct pk_registers *registers;
    const struct pk_stack_copy *stack;
    uint64_t cfa;
};

/* False for an operation that is not known, or that needs what was not copied. */
bool pk_expression_value(const struct pk_expression_context *context, const Dwarf_Op *ops,
                         size_t count, uint64_t *value);

/* The contents of the place that the expression describes. */
bool pk_expression_load(const struct pk_expression_context *context, const Dwarf_Op *ops,
                        size_t count, uint64_t *value);
