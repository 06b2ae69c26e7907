#include "reporters/model/calls/function_profile.h"

void pk_function_profile_deinit(struct pk_function_profile *profile)
{
    pk_vec_free(&profile->functions);
    pk_spans_destroy(PK_TAKE(profile->spans));
}

static void count_call(void *context, const struct pk_span *span)
{
    struct pk_function_profile *profile = context;
    if (span->name >= profile->functions.count)
        pk_vec_extend(&profile->functions, (size_t)span->name + 1);
    struct pk_function_cost *cost = &profile->functions.items[span->name];
    if (!cost->name)
        cost->name = pk_spans_text(profile->spans, span->name);
    if (span->is_partial) {
        bool is_untimed = span->call && span->call->kind == PK_CALL_UNTIMED;
        cost->calls += is_untimed;
        cost->partial_calls += !is_untimed;
        return;
    }
    uint64_t selected_ns = pk_call_span_selected_ns(span);
    cost->calls++;
    cost->timed_calls++;
    cost->total_ns += span->outer_ns;
    cost->self_ns += span->self_ns;
    cost->summed_ns += selected_ns;
    cost->max_ns = PK_MAX(cost->max_ns, selected_ns);
}

void pk_function_profile_step(struct pk_function_profile *profile, const struct pk_step *step)
{
    if (!profile->spans)
        profile->spans = pk_spans_create(&(struct pk_spans_options){
            .kinds = PK_SPAN_BIT(PK_SPAN_CALL), .handler = count_call, .context = profile});
    pk_spans_step(profile->spans, step);
}

void pk_function_profile_reset(struct pk_function_profile *profile)
{
    pk_vec_each(cost, &profile->functions)
        *cost = (struct pk_function_cost){.name = cost->name};
}
