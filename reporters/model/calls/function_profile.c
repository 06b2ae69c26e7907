#include "reporters/model/calls/function_profile.h"

void pk_function_profile_deinit(struct pk_function_profile *profile)
{
    pk_vec_free(&profile->functions);
    pk_calls_destroy(PK_TAKE(profile->calls));
}

static void count_call(void *context, const struct pk_call *call)
{
    struct pk_function_profile *profile = context;
    pk_vec_extend(&profile->functions, (size_t)call->function + 1);
    struct pk_function_cost *cost = &profile->functions.items[call->function];
    cost->name = pk_calls_function(profile->calls, call->function);
    cost->partial_calls += call->kind == PK_CALL_PARTIAL;
    cost->calls += call->kind != PK_CALL_PARTIAL;
    if (call->kind != PK_CALL_WHOLE)
        return;
    cost->timed_calls++;
    cost->total_ns += call->outer_ns;
    cost->self_ns += call->self_ns;
    cost->summed_ns += call->selected_ns;
    cost->max_ns = PK_MAX(cost->max_ns, call->selected_ns);
}

void pk_function_profile_step(struct pk_function_profile *profile, const struct pk_step *step)
{
    if (!profile->calls)
        profile->calls = pk_calls_create(count_call, profile);
    pk_calls_step(profile->calls, step);
}

void pk_function_profile_reset(struct pk_function_profile *profile)
{
    pk_vec_each(cost, &profile->functions)
        *cost = (struct pk_function_cost){.name = cost->name};
}
