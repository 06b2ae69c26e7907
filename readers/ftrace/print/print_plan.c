#include "readers/ftrace/print/print_plan.h"

static bool is_plain_text(char character)
{
    return character != '%';
}

static const struct pk_expression *next_argument(struct pk_expression_parser *parser)
{
    parser->failed |= !pk_expression_accept(parser, ",");
    return pk_expression_parse(parser);
}

static struct pk_bytes escaped_copy(struct pk_bytes text, struct pk_arena *arena)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output escaped = PK_OUTPUT_IN_MEMORY;
    pk_write_format_text(&escaped, text);
    return pk_text_of(pk_arena_strdup(arena, pk_output_string(&escaped)));
}

static bool compile_directive(struct pk_print_step *step, struct pk_expression_parser *parser)
{
    const struct pk_directive *directive = &step->directive;
    if (directive->kind == PK_DIRECTIVE_PERCENT)
        return true;
    if (directive->width == PK_FROM_ARGUMENT)
        step->width = next_argument(parser);
    if (directive->precision == PK_FROM_ARGUMENT)
        step->precision = next_argument(parser);
    step->value = next_argument(parser);
    step->consults_kernel =
        directive->kind == PK_DIRECTIVE_SYMBOL ||
        (directive->kind == PK_DIRECTIVE_STRING && pk_expression_is_pointer(step->value));
    step->is_bare_decimal = strchr("diu", directive->letter) && !directive->positive_sign &&
                            directive->width == PK_NOT_GIVEN &&
                            directive->precision == PK_NOT_GIVEN;
    /* An address worked out from a kernel variable, as a page's is, hides no field. */
    bool is_address = directive->letter == 'p' && directive->kind == PK_DIRECTIVE_INTEGER;
    return directive->kind != PK_DIRECTIVE_INVALID && !parser->failed &&
           (step->value->operation != PK_OP_UNKNOWN || is_address);
}

bool pk_print_plan_compile(struct pk_print_plan *plan, struct pk_expression_parser *parser)
{
    pk_scanner_blanks(&parser->text);
    if (!pk_scanner_sees(&parser->text, "\""))
        return false;
    struct pk_scanner format =
        pk_scanner_over(pk_text_chomped(pk_string_literal(&parser->text, parser->arena)));
    while (format.at < format.end) {
        struct pk_print_step step = {
            .text = escaped_copy(pk_scanner_while(&format, is_plain_text), parser->arena)};
        if (pk_scanner_take(&format, "%")) {
            step.directive = pk_directive_parse(&format, parser->abi);
            if (!compile_directive(&step, parser))
                return false;
        }
        plan->consults_kernel |= step.consults_kernel;
        pk_vec_push(&plan->steps, step);
    }
    pk_scanner_blanks(&parser->text);
    return parser->text.at == parser->text.end;
}

void pk_print_plan_deinit(struct pk_print_plan *plan)
{
    pk_vec_free(&plan->steps);
}

static void write_value(struct pk_output *out, const struct pk_directive *directive,
                        const struct pk_expression *value, const struct pk_raw_event *event)
{
    if (value->operation == PK_OP_UNKNOWN)
        pk_output_char(out, '?');
    else if (directive->kind == PK_DIRECTIVE_INTEGER)
        pk_directive_write_integer(out, directive, pk_expression_number(value, event));
    else if (directive->kind == PK_DIRECTIVE_SYMBOL)
        pk_directive_write_symbol(out, directive, pk_expression_number(value, event), event);
    else if (directive->kind == PK_DIRECTIVE_POINTED)
        pk_directive_write_pointed(out, directive, pk_expression_bytes(value, event), event);
    else
        pk_directive_write_string(out, directive,
                                  pk_text_chomped(pk_expression_text(value, event)));
}

static void write_sized_value(struct pk_output *out, const struct pk_print_step *step,
                              const struct pk_raw_event *event)
{
    struct pk_directive sized = step->directive;
    if (step->width)
        pk_directive_set_width(&sized, (int32_t)pk_expression_number(step->width, event));
    if (step->precision)
        pk_directive_set_precision(&sized, (int32_t)pk_expression_number(step->precision, event));
    write_value(out, &sized, step->value, event);
}

static void write_decimal(struct pk_output *out, struct pk_integer_type type, uint64_t value)
{
    value = pk_integer_convert(value, type);
    if (type.is_signed && (int64_t)value < 0)
        pk_output_signed(out, (int64_t)value, 0);
    else
        pk_output_u64(out, value);
}

void pk_print_plan_run(const struct pk_print_plan *plan, const struct pk_raw_event *event,
                       struct pk_output *out)
{
    pk_vec_each(step, &plan->steps) {
        pk_output_bytes(out, step->text.data, step->text.size);
        if (step->is_bare_decimal)
            write_decimal(out, step->directive.type, pk_expression_number(step->value, event));
        else if (step->width || step->precision)
            write_sized_value(out, step, event);
        else if (step->value)
            write_value(out, &step->directive, step->value, event);
        else if (step->directive.kind == PK_DIRECTIVE_PERCENT)
            pk_output_char(out, '%');
    }
}

void pk_print_plan_consult(const struct pk_print_plan *plan, const struct pk_raw_event *event)
{
    const struct pk_kernel_view *kernel = event->kernel;
    pk_vec_each(step, &plan->steps) {
        struct pk_traced_symbol symbol;
        if (step->directive.kind == PK_DIRECTIVE_SYMBOL)
            kernel->symbol(kernel->context, pk_expression_number(step->value, event), &symbol);
        else if (step->consults_kernel)
            pk_expression_text(step->value, event);
    }
}

/* vbin_printf() aligns a number to its size, but to no more than 4 bytes. */
static uint64_t unpack_number(struct pk_cursor *arguments, struct pk_integer_type type)
{
    pk_cursor_take(arguments, -pk_cursor_offset(arguments) % PK_MIN(type.size, 4U));
    return pk_cursor_integer(arguments, type);
}

static void write_packed_value(struct pk_output *out, struct pk_directive *directive,
                               struct pk_cursor *arguments, const struct pk_raw_event *event)
{
    const struct pk_integer_type amount = {4, true};
    if (directive->width == PK_FROM_ARGUMENT)
        pk_directive_set_width(directive, (int32_t)unpack_number(arguments, amount));
    if (directive->precision == PK_FROM_ARGUMENT)
        pk_directive_set_precision(directive, (int32_t)unpack_number(arguments, amount));
    if (directive->kind == PK_DIRECTIVE_INTEGER)
        pk_directive_write_integer(out, directive, unpack_number(arguments, directive->type));
    else if (directive->kind == PK_DIRECTIVE_SYMBOL)
        pk_directive_write_symbol(out, directive, unpack_number(arguments, directive->type), event);
    else if (directive->kind == PK_DIRECTIVE_PERCENT)
        pk_output_char(out, '%');
    else /* The kernel has already turned what a pointer points at into a string. */
        pk_directive_write_string(out, directive, pk_text_of(pk_cursor_text(arguments)));
}

void pk_print_packed(const char *format, struct pk_bytes arguments,
                     const struct pk_raw_event *event, struct pk_output *out)
{
    struct pk_cursor packed = pk_event_cursor(arguments, event->abi);
    struct pk_scanner rest = pk_scanner_over(pk_text_chomped(pk_text_of(format)));
    while (!packed.failed) {
        pk_write_format_text(out, pk_scanner_while(&rest, is_plain_text));
        if (!pk_scanner_take(&rest, "%"))
            return;
        struct pk_directive directive = pk_directive_parse(&rest, event->abi);
        if (directive.kind == PK_DIRECTIVE_INVALID)
            return;
        write_packed_value(out, &directive, &packed, event);
    }
}
