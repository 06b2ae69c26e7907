/* The calls of the kernel's function tracers, which calls.h pairs, as spans. */
#include "filters/spans/pairing/pairer.h"

/* Its function under the calls that are open around it. A path's caller has a lower id. */
static struct pk_stack_ref stack_of(struct pk_spans *spans, const struct pk_call *call)
{
    pk_u32_vec *stacks = &spans->traced_names.stack_of_path;
    if (!(spans->options.details & PK_DETAIL_STACKS))
        return (struct pk_stack_ref){0};
    pk_vec_extend(stacks, 1);
    while (call->path >= stacks->count) {
        struct pk_call_path path = pk_calls_path(spans->calls, (uint32_t)stacks->count);
        struct pk_span_frame frame = {
            .symbol = pk_strings_intern_text(&spans->texts,
                                             pk_calls_function(spans->calls, path.function)),
            .caller = stacks->items[path.caller],
            .kind = PK_OBJECT_KERNEL};
        pk_vec_push(stacks, pk_rows_intern(&spans->stacks, &frame, sizeof frame));
    }
    return (struct pk_stack_ref){stacks->items[call->path], PK_LASTING_STACK};
}

static inline struct pk_span span_of(struct pk_spans *spans, const struct pk_call *call)
{
    struct pk_traced_names *names = &spans->traced_names;
    while (call->function >= names->text_of_function.count) {
        const char *name = pk_calls_function(spans->calls, (uint32_t)names->text_of_function.count);
        pk_vec_push(&names->text_of_function, pk_strings_intern_text(&spans->texts, name));
    }
    if (call->comm != names->comm) {
        names->comm = call->comm;
        names->comm_text = pk_strings_intern_text(&spans->texts, call->comm);
    }
    return (struct pk_span){.kind = PK_SPAN_CALL,
                            .name = names->text_of_function.items[call->function],
                            .thread = {call->pid, call->tid, names->comm_text},
                            .cpu = call->cpu,
                            .start_ns = call->start_ns,
                            .duration_ns = call->duration_ns,
                            .self_ns = call->self_ns,
                            .outer_ns = call->outer_ns,
                            .is_partial = call->kind != PK_CALL_WHOLE,
                            .lacks_start = call->lacks_entry,
                            .stack = stack_of(spans, call),
                            .call = call};
}

void pk_traced_deliver(void *context, const struct pk_call *call)
{
    struct pk_span span = span_of(context, call);
    pk_pairer_deliver(context, &span);
}

struct audience {
    struct pk_spans *spans;
    pk_span_handler *handler;
    void *context;
};

static void show(void *context, const struct pk_call *call)
{
    const struct audience *to = context;
    struct pk_span span = span_of(to->spans, call);
    to->handler(to->context, &span);
}

void pk_traced_each_open(struct pk_spans *spans, pk_span_handler *handler, void *context)
{
    pk_calls_each_open(spans->calls, show, &(struct audience){spans, handler, context});
}
