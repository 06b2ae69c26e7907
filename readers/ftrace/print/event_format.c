#include "readers/ftrace/print/event_format.h"

#include "format/command/escape.h"

bool pk_event_format_identify(struct pk_bytes text, struct pk_bytes *name, uint64_t *id)
{
    struct pk_scanner scanner = pk_scanner_over(text);
    if (!pk_scanner_take(&scanner, "name: "))
        return false;
    *name = pk_scanner_word(&scanner);
    pk_scanner_line(&scanner);
    return name->size && pk_scanner_take(&scanner, "ID: ") && pk_scanner_digits(&scanner, 10, id);
}

#define NEEDS(member, field_name)                            \
    {                                                        \
        offsetof(struct pk_event_format, member), field_name \
    }

static const struct role {
    const char *event;
    enum pk_format_role role;
    struct need {
        size_t offset;
        const char *field;
    } needs[4];
} ROLES[] = {
    {"function", PK_TRACED_FUNCTION, {NEEDS(function, "ip"), NEEDS(parent, "parent_ip")}},
    {"funcgraph_entry", PK_TRACED_GRAPH_ENTRY, {NEEDS(function, "func"), NEEDS(depth, "depth")}},
    {"fgraph_retaddr_entry",
     PK_TRACED_GRAPH_ENTRY,
     {NEEDS(function, "func"), NEEDS(depth, "depth")}},
    {"funcgraph_exit",
     PK_TRACED_GRAPH_EXIT,
     {NEEDS(function, "func"), NEEDS(depth, "depth"), NEEDS(call_time, "calltime"),
      NEEDS(return_time, "rettime")}},
    {"print", PK_TRACED_MESSAGE, {NEEDS(function, "ip"), NEEDS(items, "buf")}},
    {"bputs", PK_TRACED_MESSAGE, {NEEDS(function, "ip"), NEEDS(message_format, "str")}},
    {"bprint",
     PK_TRACED_PACKED_MESSAGE,
     {NEEDS(function, "ip"), NEEDS(message_format, "fmt"), NEEDS(items, "buf")}},
    {"kernel_stack", PK_TRACED_KERNEL_STACK, {NEEDS(depth, "size"), NEEDS(items, "caller")}},
    {"user_stack", PK_TRACED_USER_STACK, {NEEDS(items, "caller")}},
};

static bool bind_fields(struct pk_event_format *format, const struct role *role)
{
    for (size_t i = 0; i < PK_COUNT(role->needs) && role->needs[i].field; i++) {
        const struct pk_event_field **member = (void *)((char *)format + role->needs[i].offset);
        *member = pk_fields_find(&format->fields, pk_text_of(role->needs[i].field));
        if (!*member)
            return false;
    }
    return true;
}

static enum pk_format_role find_role(struct pk_event_format *format)
{
    for (size_t i = 0; i < PK_COUNT(ROLES); i++)
        if (!strcmp(format->name, ROLES[i].event) && bind_fields(format, &ROLES[i]))
            return ROLES[i].role;
    return PK_TRACED_ORDINARY;
}

struct pk_event_format *pk_event_format_create(const char *system, struct pk_bytes text,
                                               struct pk_trace_abi abi)
{
    struct pk_event_format *format = PK_NEW(struct pk_event_format);
    text.size = PK_MIN(text.size, PK_MAX_FORMAT_BYTES);
    struct pk_bytes name;
    uint64_t id;
    format->name = pk_event_format_identify(text, &name, &id)
                       ? pk_arena_copy(&format->arena, name.data, name.size)
                       : "unknown";
    pk_fields_parse(&format->fields, text, abi, &format->arena);
    if (!strcmp(system, "ftrace"))
        format->role = find_role(format);
    struct pk_expression_parser parser = {.text = pk_scanner_over(text),
                                          .fields = &format->fields,
                                          .abi = abi,
                                          .arena = &format->arena};
    format->has_plan = pk_scanner_find(&parser.text, "\nprint fmt:") &&
                       pk_print_plan_compile(&format->plan, &parser);
    return format;
}

void pk_event_format_destroy(struct pk_event_format *format)
{
    if (!format)
        return;
    pk_vec_free(&format->fields);
    pk_print_plan_deinit(&format->plan);
    pk_arena_deinit(&format->arena);
    free(format);
}

void pk_print_function(struct pk_output *out, const struct pk_kernel_view *kernel, uint64_t address)
{
    struct pk_traced_symbol symbol;
    if (kernel->symbol(kernel->context, address, &symbol)) {
        pk_escape_plain(out, symbol.name, strlen(symbol.name));
    } else {
        pk_output_text(out, "0x");
        pk_output_hex(out, address, 0, ' ');
    }
}

/* Numbers too large to be counts are addresses, which read better in hexadecimal. */
static void print_number(struct pk_output *out, uint64_t value, struct pk_integer_type type)
{
    if (type.is_signed) {
        pk_output_signed(out, (int64_t)value, 0);
    } else if (value > UINT32_MAX) {
        pk_output_text(out, "0x");
        pk_output_hex(out, value, 0, ' ');
    } else {
        pk_output_u64(out, value);
    }
}

static void print_field(struct pk_output *out, const struct pk_event_field *field,
                        const struct pk_raw_event *event)
{
    struct pk_bytes bytes = pk_raw_bytes(event, field);
    if (field->shape == PK_SHAPE_SCALAR) {
        print_number(out, pk_raw_number(event, field), field->type);
    } else if (field->is_text) {
        pk_escape_plain(out, bytes.data, pk_text_until_nul(bytes).size);
    } else {
        struct pk_cursor array = pk_event_cursor(bytes, event->abi);
        pk_output_char(out, '{');
        for (size_t i = 0; i < bytes.size / field->type.size; i++) {
            pk_output_text(out, i ? "," : "");
            print_number(out, pk_cursor_integer(&array, field->type), field->type);
        }
        pk_output_char(out, '}');
    }
}

static void print_each_field(const struct pk_event_format *format, const struct pk_raw_event *event,
                             struct pk_output *out)
{
    const char *before = "";
    pk_vec_each(field, &format->fields) {
        if (!strncmp(field->name, "common_", strlen("common_")))
            continue;
        pk_output_text(out, before);
        pk_output_text(out, field->name);
        pk_output_char(out, '=');
        print_field(out, field, event);
        before = " ";
    }
}

/* A trailing array runs to the event's end, whatever size its format claims. */
static struct pk_bytes trailing_items(const struct pk_event_format *format,
                                      const struct pk_raw_event *event)
{
    return pk_raw_bytes(event, &(struct pk_event_field){.offset = format->items->offset});
}

static void print_stack(const struct pk_event_format *format, const struct pk_raw_event *event,
                        struct pk_output *out)
{
    bool in_kernel = format->role == PK_TRACED_KERNEL_STACK;
    struct pk_integer_type word = {.size = event->abi.long_size};
    struct pk_cursor callers = pk_event_cursor(trailing_items(format, event), event->abi);
    pk_output_text(out, in_kernel ? "<stack trace>" : "<user stack trace>");
    for (uint64_t left = in_kernel ? pk_raw_number(event, format->depth) : UINT64_MAX; left--;) {
        uint64_t address = pk_cursor_integer(&callers, word);
        if (!address || address == pk_integer_convert(UINT64_MAX, word))
            return;
        pk_output_text(out, "\n => ");
        if (in_kernel) {
            pk_print_function(out, event->kernel, address);
        } else {
            pk_output_text(out, " <");
            pk_output_hex(out, address, 2U * word.size, '0');
            pk_output_char(out, '>');
        }
    }
}

static void print_message(const struct pk_event_format *format, const struct pk_raw_event *event,
                          struct pk_output *out)
{
    pk_print_function(out, event->kernel, pk_raw_number(event, format->function));
    pk_output_text(out, ": ");
    if (!format->message_format) {
        struct pk_bytes text = pk_text_chomped(pk_text_until_nul(trailing_items(format, event)));
        pk_escape_plain(out, text.data, text.size);
        return;
    }
    uint64_t address = pk_raw_number(event, format->message_format);
    const char *text = event->kernel->string(event->kernel->context, address);
    if (!text)
        pk_output_printf(out, "(no format at 0x%llx)", (unsigned long long)address);
    else if (format->role == PK_TRACED_PACKED_MESSAGE)
        pk_print_packed(text, trailing_items(format, event), event, out);
    else
        pk_write_format_text(out, pk_text_chomped(pk_text_of(text)));
}

static void print_call(const struct pk_event_format *format, const struct pk_raw_event *event,
                       struct pk_output *out)
{
    pk_print_function(out, event->kernel, pk_raw_number(event, format->function));
    uint64_t parent = format->parent ? pk_raw_number(event, format->parent) : 0;
    if (parent) {
        pk_output_text(out, " <-");
        pk_print_function(out, event->kernel, parent);
    }
}

void pk_event_format_print(const struct pk_event_format *format, const struct pk_raw_event *event,
                           struct pk_output *out)
{
    switch (format->role) {
    case PK_TRACED_ORDINARY:
        if (format->has_plan)
            pk_print_plan_run(&format->plan, event, out);
        else
            print_each_field(format, event, out);
        break;
    case PK_TRACED_FUNCTION:
    case PK_TRACED_GRAPH_ENTRY:
    case PK_TRACED_GRAPH_EXIT:
        print_call(format, event, out);
        break;
    case PK_TRACED_MESSAGE:
    case PK_TRACED_PACKED_MESSAGE:
        print_message(format, event, out);
        break;
    case PK_TRACED_KERNEL_STACK:
    case PK_TRACED_USER_STACK:
        print_stack(format, event, out);
    }
}

static void consult_symbol(const struct pk_raw_event *event, const struct pk_event_field *field)
{
    struct pk_traced_symbol symbol;
    if (field)
        event->kernel->symbol(event->kernel->context, pk_raw_number(event, field), &symbol);
}

void pk_event_format_consult(const struct pk_event_format *format, const struct pk_raw_event *event,
                             struct pk_output *waste)
{
    if (format->role == PK_TRACED_ORDINARY) {
        if (format->has_plan && format->plan.consults_kernel)
            pk_print_plan_consult(&format->plan, event);
    } else if (format->role < PK_TRACED_MESSAGE) {
        consult_symbol(event, format->function);
        consult_symbol(event, format->parent);
    } else {
        waste->text.count = 0;
        pk_event_format_print(format, event, waste);
    }
}
