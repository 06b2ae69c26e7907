#include "readers/ftrace/print/directive.h"

#include "format/command/escape.h"

enum {
    MAX_WIDTH = 4096
};

static void parse_flags(struct pk_scanner *format, struct pk_directive *directive)
{
    for (;; format->at++) {
        char flag = pk_scanner_peek(format);
        if (flag == '-')
            directive->left = true;
        else if (flag == '0')
            directive->zeros = true;
        else if (flag == '#')
            directive->alternate = true;
        else if (flag == '+' || flag == ' ')
            directive->positive_sign = flag;
        else
            return;
    }
}

static int parse_amount(struct pk_scanner *format, int when_absent)
{
    uint64_t amount;
    if (pk_scanner_take(format, "*"))
        return PK_FROM_ARGUMENT;
    return pk_scanner_digits(format, 10, &amount) ? (int)PK_MIN(amount, MAX_WIDTH) : when_absent;
}

static uint8_t parse_size(struct pk_scanner *format, struct pk_trace_abi abi)
{
    if (pk_scanner_take(format, "ll") || pk_scanner_take(format, "L"))
        return 8;
    if (pk_scanner_take(format, "l") || pk_scanner_take(format, "z") ||
        pk_scanner_take(format, "Z") || pk_scanner_take(format, "t"))
        return abi.long_size;
    return pk_scanner_take(format, "hh") ? 1 : pk_scanner_take(format, "h") ? 2 : 4;
}

static bool is_alphanumeric(char character)
{
    return character != '_' && pk_is_word_character(character);
}

static enum pk_directive_kind parse_pointer(struct pk_scanner *format,
                                            struct pk_directive *directive, struct pk_trace_abi abi)
{
    struct pk_bytes extension = pk_scanner_while(format, is_alphanumeric);
    memcpy(directive->extension, extension.data,
           PK_MIN(extension.size, sizeof directive->extension - 1));
    directive->type = (struct pk_integer_type){.size = abi.long_size};
    if (extension.size && strchr("sSfFB", extension.data[0]))
        return PK_DIRECTIVE_SYMBOL;
    if (extension.size && !strchr("xKe", extension.data[0]))
        return PK_DIRECTIVE_POINTED;
    if (directive->width == PK_NOT_GIVEN) {
        directive->width = 2 * abi.long_size;
        directive->zeros = true;
    }
    return PK_DIRECTIVE_INTEGER;
}

struct pk_directive pk_directive_parse(struct pk_scanner *format, struct pk_trace_abi abi)
{
    struct pk_directive directive = {0};
    parse_flags(format, &directive);
    directive.width = parse_amount(format, PK_NOT_GIVEN);
    directive.precision = pk_scanner_take(format, ".") ? parse_amount(format, 0) : PK_NOT_GIVEN;
    directive.type.size = parse_size(format, abi);
    directive.letter = pk_scanner_peek(format);
    if (!directive.letter)
        return directive;
    format->at++;
    directive.type.is_signed = directive.letter == 'd' || directive.letter == 'i';
    if (directive.letter == 'c')
        directive.type.size = 1;
    if (directive.letter == 'p')
        directive.kind = parse_pointer(format, &directive, abi);
    else if (directive.letter == 's')
        directive.kind = PK_DIRECTIVE_STRING;
    else if (directive.letter == '%')
        directive.kind = PK_DIRECTIVE_PERCENT;
    else if (strchr("diuxXoc", directive.letter))
        directive.kind = PK_DIRECTIVE_INTEGER;
    return directive;
}

void pk_directive_set_width(struct pk_directive *directive, int32_t width)
{
    directive->left |= width < 0;
    directive->width = (int)PK_MIN(llabs(width), MAX_WIDTH);
}

void pk_directive_set_precision(struct pk_directive *directive, int32_t precision)
{
    directive->precision = PK_MIN(PK_MAX(precision, 0), MAX_WIDTH);
}

static size_t shortfall(int wanted, size_t size)
{
    return wanted > 0 && (size_t)wanted > size ? (size_t)wanted - size : 0;
}

void pk_directive_write_string(struct pk_output *out, const struct pk_directive *directive,
                               struct pk_bytes text)
{
    if (directive->precision >= 0)
        text.size = PK_MIN(text.size, (size_t)directive->precision);
    size_t padding = shortfall(directive->width, text.size);
    if (padding && !directive->left)
        pk_output_repeat(out, ' ', padding);
    pk_escape_plain(out, text.data, text.size);
    if (padding && directive->left)
        pk_output_repeat(out, ' ', padding);
}

/* Writes backwards from `end`, and returns the start. */
static char *spell_digits(char *end, uint64_t value, char letter)
{
    const char *digits = letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    unsigned base = letter == 'o' ? 8 : strchr("xXp", letter) ? 16 : 10;
    do
        *--end = digits[value % base];
    while (value /= base);
    return end;
}

static const char *prefix_of(const struct pk_directive *directive, uint64_t value)
{
    if (directive->type.is_signed && (int64_t)value < 0)
        return "-";
    if (directive->type.is_signed && directive->positive_sign)
        return directive->positive_sign == '+' ? "+" : " ";
    if (!directive->alternate)
        return "";
    /* Unlike C's printf, the kernel's puts 0x before a zero too. */
    return directive->letter == 'x'            ? "0x"
           : directive->letter == 'X'          ? "0X"
           : directive->letter == 'o' && value ? "0"
                                               : "";
}

static void write_any_integer(struct pk_output *out, const struct pk_directive *directive,
                              uint64_t value)
{
    const char *prefix = prefix_of(directive, value);
    char buffer[24], *end = buffer + sizeof buffer;
    struct pk_bytes digits =
        pk_text_between(spell_digits(end, *prefix == '-' ? -value : value, directive->letter), end);
    size_t zeros = shortfall(directive->precision, digits.size);
    size_t padding = shortfall(directive->width, strlen(prefix) + zeros + digits.size);
    bool pads_with_zeros = directive->zeros && !directive->left;
    pk_output_repeat(out, ' ', directive->left || pads_with_zeros ? 0 : padding);
    pk_output_text(out, prefix);
    pk_output_repeat(out, '0', zeros + (pads_with_zeros ? padding : 0));
    pk_output_bytes(out, digits.data, digits.size);
    pk_output_repeat(out, ' ', directive->left ? padding : 0);
}

void pk_directive_write_integer(struct pk_output *out, const struct pk_directive *directive,
                                uint64_t value)
{
    value = pk_integer_convert(value, directive->type);
    char letter = directive->letter, pad = directive->zeros ? '0' : ' ';
    unsigned width = (unsigned)PK_MAX(directive->width, 0);
    bool plain = !directive->left && !directive->alternate && !directive->positive_sign &&
                 directive->precision == PK_NOT_GIVEN;
    if (plain && (letter == 'u' || (directive->type.is_signed && (int64_t)value >= 0)))
        pk_output_decimal(out, value, width, pad);
    else if (plain && (letter == 'x' || letter == 'p'))
        pk_output_hex(out, value, width, pad);
    else if (letter == 'c')
        pk_directive_write_string(out, directive, (struct pk_bytes){&(char){(char)value}, !!value});
    else
        write_any_integer(out, directive, value);
}

void pk_directive_write_symbol(struct pk_output *out, const struct pk_directive *directive,
                               uint64_t address, const struct pk_raw_event *event)
{
    struct pk_output *text = pk_raw_scratch(event);
    struct pk_traced_symbol symbol;
    if (!event->kernel->symbol(event->kernel->context, address, &symbol)) {
        pk_output_text(text, "0x");
        pk_output_hex(text, address, 0, ' ');
        pk_directive_write_string(out, directive, pk_raw_scratch_text(event));
        return;
    }
    pk_output_text(text, symbol.name);
    if (directive->extension[0] != 's' && directive->extension[0] != 'f') {
        pk_output_text(text, "+0x");
        pk_output_hex(text, address - symbol.start, 0, ' ');
        pk_output_text(text, "/0x");
        pk_output_hex(text, symbol.size, 0, ' ');
    }
    if (*symbol.module)
        pk_output_printf(text, " [%s]", symbol.module);
    pk_directive_write_string(out, directive, pk_raw_scratch_text(event));
}

static bool needs_no_care(char character)
{
    return character != '\n' && character != '\t';
}

void pk_write_format_text(struct pk_output *out, struct pk_bytes text)
{
    for (struct pk_scanner rest = pk_scanner_over(text); rest.at < rest.end;) {
        struct pk_bytes run = pk_scanner_while(&rest, needs_no_care);
        pk_escape_plain(out, run.data, run.size);
        if (rest.at < rest.end)
            pk_output_char(out, *rest.at++);
    }
}
