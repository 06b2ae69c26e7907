#include "filters/where/condition.h"

#include "filters/fields/dimensions.h"
#include "format/support/scanner.h"

enum {
    CONTEXT_BYTES = 40 /* shown on each side of a mistake */
};

struct parser {
    struct pk_condition *condition;
    const char *start;
    struct pk_scanner text;
    unsigned depth;
};

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static struct pk_error *fail_at(const struct parser *parser, const char *at, const char *problem)
{
    size_t column = 1;
    for (const char *byte = parser->start; byte < at; byte++)
        column += !continues_character(*byte);
    const char *from = at - PK_MIN(at - parser->start, CONTEXT_BYTES);
    const char *to = at + PK_MIN(parser->text.end - at, CONTEXT_BYTES);
    while (from > parser->start && continues_character(*from))
        from--;
    while (continues_character(*to))
        to++;
    return pk_fail_usage("%s at column %zu: %s%.*s[HERE]%.*s%s", problem, column,
                         from > parser->start ? "..." : "", (int)(at - from), from, (int)(to - at),
                         at, to < parser->text.end ? "..." : "");
}

static struct pk_error *fail(const struct parser *parser, const char *problem)
{
    return fail_at(parser, parser->text.at, problem);
}

static bool take(struct parser *parser, const char *token)
{
    pk_scanner_blanks(&parser->text);
    return pk_scanner_take(&parser->text, token);
}

static struct pk_bytes keep(struct parser *parser, struct pk_bytes text)
{
    return (struct pk_bytes){pk_arena_copy(&parser->condition->arena, text.data, text.size),
                             text.size};
}

static struct pk_error *parse_name(struct parser *parser, struct pk_term *term)
{
    struct pk_scanner *text = &parser->text;
    const char *start = text->at;
    pk_scanner_take(text, PK_FIELD_PREFIX);
    if (pk_is_digit(pk_scanner_peek(text)) || !pk_scanner_word(text).size)
        return fail(parser, "expected the name of a field");
    uint64_t index;
    if (pk_scanner_take(text, "[") &&
        !(pk_scanner_digits(text, 10, &index) && pk_scanner_take(text, "]")))
        return fail(parser, "expected an index such as [0]");
    term->name = keep(parser, pk_text_between(start, text->at)).data;
    if (pk_scanner_sees(text, ".ustring"))
        return fail(parser, "a recording has no user memory to read a string from");
    term->as_function = pk_scanner_take(text, ".function");
    return NULL;
}

static struct pk_error *parse_relation(struct parser *parser, struct pk_term *term)
{
    static const struct {
        const char *token;
        enum pk_relation relation;
        bool is_opposite;
    } operators[] = {
        {"==", PK_IS_EQUAL, false}, {"!=", PK_IS_EQUAL, true},  {"<=", PK_IS_GREATER, true},
        {">=", PK_IS_LESS, true},   {"<", PK_IS_LESS, false},   {">", PK_IS_GREATER, false},
        {"&", PK_HAS_BITS, false},  {"~", PK_FITS_GLOB, false},
    };
    pk_scanner_blanks(&parser->text);
    for (size_t i = 0; i < PK_COUNT(operators) && !pk_scanner_sees(&parser->text, "&&"); i++) {
        if (pk_scanner_take(&parser->text, operators[i].token)) {
            term->relation = operators[i].relation;
            term->is_opposite = operators[i].is_opposite;
            return NULL;
        }
    }
    return fail(parser, "expected one of == != < <= > >= & ~");
}

static struct pk_error *parse_cpus(struct parser *parser, struct pk_term *term)
{
    const char *start = parser->text.at;
    if (term->relation != PK_HAS_BITS && term->relation != PK_IS_EQUAL)
        return fail(parser, "CPUS{} goes with &, == or !=");
    if (!pk_scanner_find(&parser->text, "}"))
        return fail_at(parser, start - 1, "this { is not closed");
    term->relation = PK_IS_AMONG_CPUS;
    term->operand.bytes = keep(parser, pk_text_between(start, parser->text.at - 1));
    struct pk_error *error = pk_parse_cpus(term->operand.bytes.data, &term->cpus);
    bool failed = error;
    pk_error_free(error);
    return failed ? fail_at(parser, start, "expected CPUs such as 0,2-3") : NULL;
}

/* As in C: hexadecimal after 0x, and octal after 0. */
static bool read_number(struct pk_field_value *operand)
{
    struct pk_scanner text = pk_scanner_over(operand->bytes);
    bool negative = pk_scanner_take(&text, "-");
    unsigned base = pk_scanner_take(&text, "0x") || pk_scanner_take(&text, "0X") ? 16
                    : pk_scanner_sees(&text, "0")                                ? 8
                                                                                 : 10;
    uint64_t magnitude;
    if (!pk_scanner_digits(&text, base, &magnitude) || text.at != text.end ||
        (negative && magnitude > (uint64_t)INT64_MAX + 1))
        return false;
    operand->kind = PK_VALUE_NUMBER;
    operand->type = (struct pk_integer_type){sizeof magnitude, negative};
    operand->number = negative ? -magnitude : magnitude;
    return true;
}

/* As "5ms" or "1.5s", in nanoseconds. Without a unit, "1.5" is not taken for seconds. */
static bool read_duration(struct pk_field_value *operand)
{
    struct pk_scanner text = pk_scanner_over(operand->bytes);
    __uint128_t ns;
    if (!pk_text_ends(operand->bytes, "s") || !pk_scan_duration(&text, &ns) ||
        text.at != text.end || ns > UINT64_MAX)
        return false;
    operand->kind = PK_VALUE_NUMBER;
    operand->type = (struct pk_integer_type){sizeof operand->number, false};
    operand->number = (uint64_t)ns;
    return true;
}

static bool is_in_bare_word(char character)
{
    return !pk_is_blank(character) && !strchr("()&|<>=!~\"'", character);
}

static struct pk_error *parse_operand(struct parser *parser, struct pk_term *term)
{
    struct pk_scanner *text = &parser->text;
    if (take(parser, "CPUS{"))
        return parse_cpus(parser, term);
    const char *start = text->at;
    const char quote[] = {pk_scanner_peek(text), '\0'};
    bool is_quoted = *quote == '"' || *quote == '\'';
    text->at += is_quoted;
    if (is_quoted && !pk_scanner_find(text, quote))
        return fail_at(parser, start, "this quote is not closed");
    if (!is_quoted && !pk_scanner_while(text, is_in_bare_word).size)
        return fail(parser, "expected a number or a string");
    struct pk_bytes word = pk_text_between(start + is_quoted, text->at - is_quoted);
    if (term->relation == PK_FITS_GLOB && pk_text_starts(word, "!")) {
        term->is_opposite = true;
        word = pk_text_after(word, 1);
    }
    pk_term_set_text(term, keep(parser, word).data);
    if (term->relation == PK_FITS_GLOB)
        return NULL;
    bool looks_numeric = !is_quoted && (pk_is_digit(*start) || *start == '-');
    if (looks_numeric && !read_number(&term->operand) && !read_duration(&term->operand))
        return fail_at(
            parser, start,
            "expected a whole number of 64 bits, a time such as 5ms, or text in quotes,");
    if (!looks_numeric && term->relation != PK_IS_EQUAL)
        return fail_at(parser, start, "text goes with ==, != or ~; expected a number");
    return NULL;
}

static struct pk_error *parse_term(struct parser *parser)
{
    struct pk_condition *condition = parser->condition;
    pk_vec_push(&condition->terms, {0});
    pk_vec_push(&condition->steps, PK_PUSH_TERM);
    struct pk_term *term = &condition->terms.items[condition->terms.count - 1];
    PK_TRY(parse_name(parser, term));
    PK_TRY(parse_relation(parser, term));
    return parse_operand(parser, term);
}

static struct pk_error *parse_any_of(struct parser *parser);

static struct pk_error *parse_factor(struct parser *parser)
{
    bool denies = take(parser, "!");
    if (!denies && !take(parser, "("))
        return parse_term(parser);
    const char *opening = parser->text.at - 1;
    _Static_assert(PK_MAX_CONDITION_DEPTH == 64, "the message states the limit");
    if (++parser->depth > PK_MAX_CONDITION_DEPTH)
        return fail_at(parser, opening, "nested past the limit of 64 levels");
    PK_TRY(denies ? parse_factor(parser) : parse_any_of(parser));
    parser->depth--;
    if (denies)
        pk_vec_push(&parser->condition->steps, PK_APPLY_NOT);
    else if (!take(parser, ")"))
        return parser->text.at == parser->text.end
                   ? fail_at(parser, opening, "this ( is not closed")
                   : fail(parser, "expected &&, || or )");
    return NULL;
}

static struct pk_error *parse_all_of(struct parser *parser)
{
    PK_TRY(parse_factor(parser));
    while (take(parser, "&&")) {
        PK_TRY(parse_factor(parser));
        pk_vec_push(&parser->condition->steps, PK_APPLY_AND);
    }
    return NULL;
}

static struct pk_error *parse_any_of(struct parser *parser)
{
    PK_TRY(parse_all_of(parser));
    while (take(parser, "||")) {
        PK_TRY(parse_all_of(parser));
        pk_vec_push(&parser->condition->steps, PK_APPLY_OR);
    }
    return NULL;
}

struct pk_error *pk_parse_condition(const char *text, void *field)
{
    struct pk_condition *condition = field;
    struct parser parser = {condition, text, pk_scanner_over(pk_text_of(text)), 0};
    PK_TRY(parse_any_of(&parser));
    if (parser.text.at != parser.text.end)
        return fail(&parser,
                    *parser.text.at == ')' ? "this ) closes nothing" : "expected && or ||");
    if (condition->texts.count)
        pk_vec_push(&condition->steps, PK_APPLY_AND);
    pk_vec_push(&condition->texts, text);
    return NULL;
}

void pk_condition_deinit(struct pk_condition *condition)
{
    pk_vec_each(term, &condition->terms)
        pk_vec_free(&term->cpus);
    pk_vec_free(&condition->terms);
    pk_vec_free(&condition->texts);
    pk_vec_free(&condition->steps);
    pk_arena_deinit(&condition->arena);
}
