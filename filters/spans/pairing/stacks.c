/* Names and stacks that outlast their segment, and the call that a wait's stack blocked in. */
#include <assert.h>

#include "filters/spans/blocking_call.h"
#include "filters/spans/pairing/pairer.h"
#include "format/support/scanner.h"
#include "readers/elf/demangle.h"

uint32_t pk_pairer_new_string(struct pk_spans *spans, uint32_t string)
{
    pk_vec_extend(&spans->text_of_string, (size_t)string + 1);
    return spans->text_of_string.items[string] =
               string ? pk_pairer_intern(spans, spans->dictionary->strings[string]) : 0;
}

static const struct pk_object *object_of(const struct pk_dictionary *dictionary, uint32_t frame)
{
    return &dictionary->objects[dictionary->symbols[dictionary->frames[frame].symbol].object];
}

/* "" for a marker, and for code that no mapping held. */
static const char *dso_of(const struct pk_dictionary *dictionary, uint32_t frame)
{
    const struct pk_object *object = object_of(dictionary, frame);
    return object->path && object->kind != PK_OBJECT_MARKER
               ? pk_object_name(dictionary, (uint32_t)(object - dictionary->objects))
               : "";
}

/* ---- Stacks ---- */

static uint32_t add_frame(struct pk_spans *spans, uint32_t thread, uint32_t frame, uint32_t caller)
{
    const struct pk_dictionary *dictionary = spans->dictionary;
    struct pk_span_frame row = {
        .address = pk_frame_address(dictionary, thread, frame),
        .dso = pk_strings_intern_text(&spans->texts, dso_of(dictionary, frame)),
        .caller = caller,
        .kind = (uint8_t)object_of(dictionary, frame)->kind,
        .language = (uint8_t)pk_frame_language(dictionary, frame),
        .is_approximate = dictionary->frames[frame].flags & PK_FRAME_APPROXIMATE};
    struct pk_frame_level level = pk_frame_first_level(dictionary, frame, true);
    do
        pk_vec_push(&spans->levels, level);
    while (pk_frame_next_level(dictionary, frame, &level));
    while (spans->levels.count) {
        level = spans->levels.items[--spans->levels.count];
        row.symbol = pk_pairer_string(spans, level.function);
        row.file = pk_pairer_string(spans, level.file);
        row.line = level.line;
        row.is_inlined = level.inlined;
        row.caller = pk_rows_intern(&spans->stacks, &row, sizeof row);
    }
    return row.caller;
}

uint32_t pk_spans_stack(struct pk_spans *spans, struct pk_stack_ref stack)
{
    if (!stack.id || stack.thread == PK_LASTING_STACK)
        return stack.id;
    const struct pk_dictionary *dictionary = spans->dictionary;
    assert(dictionary && !spans->path.count);
    uint32_t space = dictionary->threads[stack.thread].space, at = stack.id, lasting = 0;
    for (; at && !(lasting = (uint32_t)pk_map_get(&spans->lasting_stacks, pk_pair(space, at)));
         at = dictionary->stacks[at].caller)
        pk_vec_push(&spans->path, at);
    while (spans->path.count) {
        at = spans->path.items[--spans->path.count];
        lasting = add_frame(spans, stack.thread, dictionary->stacks[at].frame, lasting);
        pk_map_put(&spans->lasting_stacks, pk_pair(space, at), lasting);
    }
    return lasting;
}

struct pk_span_frame pk_spans_frame(const struct pk_spans *spans, uint32_t stack)
{
    assert(stack && stack < spans->stacks.count);
    return ((const struct pk_span_frame *)spans->stacks.items)[stack];
}

void pk_pairer_keep_stack(struct pk_spans *spans, struct pk_stack_ref *stack)
{
    *stack = (struct pk_stack_ref){pk_spans_stack(spans, *stack), PK_LASTING_STACK};
}

/* ---- A tracer's stacks ---- */

/* Of "<stack trace>" and then a line "=> function" for each frame, innermost first. */
static uint32_t read_traced_stack(struct pk_spans *spans, const struct pk_trace *trace)
{
    assert(!spans->path.count);
    struct pk_trace_event event = pk_event_of_trace(spans->run, trace);
    spans->printed.text.count = 0;
    pk_trace_print_message(spans->decoder, &event, &spans->printed);
    for (struct pk_bytes rest = pk_text_of(pk_output_string(&spans->printed)); rest.size;) {
        struct pk_bytes line = pk_text_trim(pk_text_take_until(&rest, '\n'));
        if (!pk_text_is(pk_text_take_field(&line), "=>"))
            continue;
        struct pk_bytes function = pk_text_take_field(&line);
        pk_vec_push(&spans->path, pk_pairer_intern(spans, pk_text_take_until(&function, '+')));
    }
    struct pk_span_frame frame = {.kind = PK_OBJECT_KERNEL};
    while (spans->path.count) {
        frame.symbol = spans->path.items[--spans->path.count];
        frame.caller = pk_rows_intern(&spans->stacks, &frame, sizeof frame);
    }
    return frame.caller;
}

uint32_t pk_pairer_traced_stack(struct pk_spans *spans, const struct pk_batch *batch, size_t row)
{
    enum {
        MOST_BETWEEN = 1024 /* records of other CPUs */
    };
    const struct pk_trace *own = &batch->traces[row];
    const struct pk_trace *end = batch->traces + PK_MIN(batch->trace_count, row + MOST_BETWEEN);
    const struct pk_trace *next = own + 1;
    while (next < end && next->cpu != own->cpu)
        next++;
    return next < end && next->event != PK_NO_EVENT && spans->events.items[next->event].is_stack
               ? read_traced_stack(spans, next)
               : 0;
}

/* ---- Waits ---- */

static void meet(struct pk_spans *spans, struct pk_wait_walk *walk, uint32_t frame,
                 uint32_t function)
{
    const struct pk_dictionary *dictionary = spans->dictionary;
    const char *name = function ? pk_string(dictionary, function) : NULL;
    uint64_t key = pk_pair(dictionary->frames[frame].symbol, function);
    uint64_t role = pk_map_get(&spans->code_roles, key);
    if (!role) {
        role = pk_code_role_of(object_of(dictionary, frame)->kind, dso_of(dictionary, frame), name);
        pk_map_put(&spans->code_roles, key, role);
    }
    /* The walk takes no id of 0, which is the string of a function without a name. */
    pk_wait_walk_meet(walk, (enum pk_code_role)role, function + 1,
                      name && !pk_is_made_up_name(name) ? name : NULL);
}

static struct pk_wait_name name_traced_wait(struct pk_spans *spans)
{
    struct pk_wait_walk walk = {0};
    for (uint32_t at = spans->traced_stack; at; at = pk_spans_frame(spans, at).caller) {
        uint32_t symbol = pk_spans_frame(spans, at).symbol;
        const char *name = pk_spans_text(spans, symbol);
        pk_wait_walk_meet(&walk, pk_code_role_of(PK_OBJECT_KERNEL, NULL, name), symbol + 1, name);
    }
    return (struct pk_wait_name){
        pk_strings_intern_text(&spans->texts, pk_wait_walk_call(&walk) ?: ""), 0};
}

struct pk_wait_name pk_pairer_name_wait(struct pk_spans *spans, uint32_t stack)
{
    if (spans->traced_stack)
        return name_traced_wait(spans);
    const struct pk_dictionary *dictionary = spans->dictionary;
    uint64_t known = pk_map_get(&spans->wait_names, stack);
    if (!known) {
        struct pk_wait_walk walk = {0};
        for (uint32_t at = stack; at && !walk.program; at = dictionary->stacks[at].caller) {
            uint32_t frame = dictionary->stacks[at].frame;
            struct pk_frame_level level = pk_frame_first_level(dictionary, frame, true);
            do
                meet(spans, &walk, frame, level.function);
            while (!walk.program && pk_frame_next_level(dictionary, frame, &level));
        }
        known = 1 + pk_pair(pk_strings_intern_text(&spans->texts, pk_wait_walk_call(&walk) ?: ""),
                            walk.program ? pk_pairer_string(spans, walk.program - 1) : 0);
        pk_map_put(&spans->wait_names, stack, known);
    }
    return (struct pk_wait_name){(uint32_t)((known - 1) >> 32), (uint32_t)(known - 1)};
}
