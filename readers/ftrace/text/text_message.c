/* What follows the columns of a line: which event it is, or a function's call. */
#include "readers/ftrace/text/text_line.h"

static bool is_symbol_character(char character)
{
    return pk_is_word_character(character) || character == '.' || character == '$';
}

static struct pk_scanner first_line(const struct pk_text_line *line)
{
    struct pk_scanner lines = pk_scanner_over(line->message);
    return pk_scanner_over(pk_text_chomped(pk_scanner_line(&lines)));
}

/* Passes the module, or the offset and address, that options add to a function's name. */
static struct pk_bytes take_function(struct pk_scanner *scanner)
{
    struct pk_bytes name = pk_scanner_while(scanner, is_symbol_character);
    if (pk_scanner_take(scanner, "+0x")) {
        pk_scanner_word(scanner);
        pk_scanner_take(scanner, "/");
        pk_scanner_word(scanner);
    }
    if (pk_scanner_sees(scanner, " ["))
        pk_scanner_find(scanner, "]");
    if (pk_scanner_sees(scanner, " <") && !pk_scanner_sees(scanner, " <-"))
        pk_scanner_find(scanner, ">");
    return name;
}

static struct pk_function_event parse_graph_call(struct pk_scanner scanner)
{
    struct pk_function_event call = {.duration_ns = PK_NO_TIME};
    pk_scanner_duration(&scanner, &call.duration_ns);
    size_t indentation = 0;
    while (pk_scanner_take_space(&scanner))
        indentation++;
    call.depth = (uint32_t)PK_MIN(indentation / 2, PK_MAX_CALL_DEPTH);
    if (pk_scanner_take(&scanner, "}")) {
        call.kind = PK_FUNCTION_EXIT;
        call.name = pk_scanner_take(&scanner, " /* ") ? take_function(&scanner) : call.name;
        if (pk_scanner_sees(&scanner, "=")) /* "ret=0x0", with no name before it */
            call.name.size = 0;
        return call;
    }
    call.name = take_function(&scanner);
    if (!call.name.size || !pk_scanner_take(&scanner, "("))
        return call;
    if (pk_scanner_find(&scanner, ") {"))
        call.kind = PK_FUNCTION_ENTRY;
    else if (pk_scanner_find(&scanner, ");"))
        call.kind = PK_FUNCTION_LEAF;
    return call;
}

/* "vfs_read <-ksys_read", perhaps with arguments, or with no parent. */
static struct pk_function_event parse_hit(struct pk_scanner scanner)
{
    struct pk_function_event call = {.name = take_function(&scanner), .duration_ns = PK_NO_TIME};
    bool has_parent = pk_scanner_sees(&scanner, "(") ? pk_scanner_find(&scanner, ") <-")
                                                     : pk_scanner_sees(&scanner, " <-");
    pk_scanner_blanks(&scanner);
    if (call.name.size && (has_parent || scanner.at == scanner.end))
        call.kind = PK_FUNCTION_HIT;
    return call;
}

struct pk_function_event pk_text_line_function(const struct pk_text_line *line)
{
    struct pk_scanner scanner = first_line(line);
    if (line->in_graph || pk_scanner_take(&scanner, "funcgraph_entry:") ||
        pk_scanner_take(&scanner, "funcgraph_exit:"))
        return parse_graph_call(scanner);
    if (pk_scanner_take(&scanner, "function:"))
        pk_scanner_blanks(&scanner);
    return parse_hit(scanner);
}

static struct pk_event_name tracer_event(const char *name)
{
    return (struct pk_event_name){"ftrace:", pk_text_of(name)};
}

struct pk_event_name pk_text_line_event(const struct pk_text_line *line)
{
    enum pk_function_kind kind = pk_text_line_function(line).kind;
    if (kind != PK_FUNCTION_NONE)
        return tracer_event(kind == PK_FUNCTION_HIT    ? "function"
                            : kind == PK_FUNCTION_EXIT ? "funcgraph_exit"
                                                       : "funcgraph_entry");
    struct pk_scanner scanner = first_line(line);
    if (line->in_graph)
        pk_scanner_find(&scanner, "/* ");
    if (pk_scanner_sees(&scanner, "<stack trace>"))
        return tracer_event("kernel_stack");
    if (pk_scanner_sees(&scanner, "<user stack trace>"))
        return tracer_event("user_stack");
    struct pk_bytes word = pk_scanner_word(&scanner);
    if (pk_scanner_sees(&scanner, ":"))
        return (struct pk_event_name){"", word};
    struct pk_scanner call = pk_scanner_over(word);
    bool enters = pk_scanner_sees(&scanner, "(");
    if (pk_scanner_take(&call, "sys_") && (enters || pk_scanner_sees(&scanner, " -> ")))
        return (struct pk_event_name){enters ? "syscalls:sys_enter_" : "syscalls:sys_exit_",
                                      pk_scanner_rest(&call)};
    return (struct pk_event_name){"", pk_text_of("")};
}
