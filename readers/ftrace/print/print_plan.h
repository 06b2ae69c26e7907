/* The "print fmt:" line of an event's format, compiled once into steps. */
#pragma once

#include "readers/ftrace/print/directive.h"
#include "readers/ftrace/print/expression.h"

struct pk_print_step {
    struct pk_bytes text; /* escaped; it comes before the directive */
    struct pk_directive directive;
    const struct pk_expression *width, *precision, *value; /* NULL where there is none */
    bool consults_kernel;
    bool is_bare_decimal; /* the commonest directive, which takes a short cut */
};

/* Zeroed, it is empty. */
struct pk_print_plan {
    PK_VEC(struct pk_print_step) steps;
    bool consults_kernel;
};

/* False when the format needs more than the kernel's helpers, such as a function of its own. */
bool pk_print_plan_compile(struct pk_print_plan *plan, struct pk_expression_parser *parser);
void pk_print_plan_deinit(struct pk_print_plan *plan);

void pk_print_plan_run(const struct pk_print_plan *plan, const struct pk_raw_event *event,
                       struct pk_output *out);

/* Asks the event's kernel view for all that running the plan would. */
void pk_print_plan_consult(const struct pk_print_plan *plan, const struct pk_raw_event *event);

/* Prints a trace_printk() message from its format and its packed arguments. */
void pk_print_packed(const char *format, struct pk_bytes arguments,
                     const struct pk_raw_event *event, struct pk_output *out);
