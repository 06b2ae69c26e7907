#include "filters/where/span_condition.h"

#include "filters/where/where.h"
#include "readers/elf/demangle.h"

enum {
    WAS_COMPARED = UINT8_MAX /* among the misfits */
};

uint32_t pk_span_condition_details(const struct pk_condition *condition)
{
    uint32_t details = 0;
    pk_vec_each(term, &condition->terms)
        details |= pk_span_key_details(term->name);
    return details;
}

void pk_span_condition_init(struct pk_span_condition *bound, const struct pk_condition *condition,
                            struct pk_spans *spans)
{
    *bound = (struct pk_span_condition){.condition = condition, .reader.spans = spans};
    pk_vec_each(term, &condition->terms)
        pk_span_reader_add(&bound->reader, term->name);
    pk_vec_extend(&bound->truths, condition->terms.count);
    pk_vec_extend(&bound->misfits, condition->terms.count);
}

void pk_span_condition_deinit(struct pk_span_condition *bound)
{
    pk_span_reader_deinit(&bound->reader);
    pk_vec_free(&bound->truths);
    pk_vec_free(&bound->misfits);
}

static enum pk_truth test_at_least(const struct pk_term *term, const struct pk_field_value *least)
{
    if (term->relation != PK_IS_LESS && term->relation != PK_IS_GREATER)
        return PK_NEITHER;
    enum pk_truth truth = pk_term_test(term, least);
    return truth == pk_term_test_number(term, UINT64_MAX, least->type) ? truth : PK_NEITHER;
}

static enum pk_truth test_term(struct pk_span_condition *bound, const struct pk_span *span,
                               size_t index)
{
    const struct pk_term *term = &bound->condition->terms.items[index];
    const struct pk_dimension *dimension = bound->reader.keys.items[index].dimension;
    enum pk_span_dimension which = dimension ? dimension->of_span : PK_OF_NO_SPAN;
    struct pk_field_value value = pk_span_read(&bound->reader, span, index);
    if (!value.kind)
        return PK_NEITHER;
    bool is_function =
        which == PK_OF_SPAN_FUNCTION || (which == PK_OF_SPAN_NAME && span->kind == PK_SPAN_CALL);
    enum pk_truth truth =
        is_function && term->relation == PK_IS_EQUAL
            ? pk_term_truth(term, pk_name_matches(value.bytes.data, term->operand.bytes.data))
            : pk_term_test(term, &value);
    uint8_t *misfit = &bound->misfits.items[index];
    if (*misfit != WAS_COMPARED)
        *misfit = truth == PK_NEITHER ? (uint8_t)value.kind : WAS_COMPARED;
    return which == PK_OF_SPAN_DURATION && span->is_partial ? test_at_least(term, &value) : truth;
}

enum pk_truth pk_span_condition_test(struct pk_span_condition *bound, const struct pk_span *span)
{
    if (!bound->truths.count)
        return PK_TRUE;
    for (size_t i = 0; i < bound->truths.count; i++)
        bound->truths.items[i] = (uint8_t)test_term(bound, span, i);
    pk_condition_combine(bound->condition, bound->truths.items, 1);
    return bound->truths.items[0];
}

struct pk_error *pk_span_condition_check(const struct pk_span_condition *bound, const char *option,
                                         const char *input)
{
    PK_TRY(pk_span_reader_check(&bound->reader, option, input));
    for (size_t i = 0; i < bound->misfits.count; i++)
        if (bound->misfits.items[i] && bound->misfits.items[i] != WAS_COMPARED)
            return pk_fail("%s: in %s, %s is %s", option, input,
                           bound->reader.keys.items[i].field_name,
                           pk_where_misfit(bound->misfits.items[i]));
    return NULL;
}
