#include "reporters/view/info/objects.h"

/* What makes objects of different segments and runs the same. */
struct identity {
    uint32_t name, path, build_id, problem; /* texts */
    uint32_t naming;
};

struct segment_use {
    uint64_t samples;
    bool is_used;
};

void pk_object_census_deinit(struct pk_object_census *census)
{
    pk_vec_free(&census->objects);
    pk_strings_deinit(&census->texts);
    pk_rows_deinit(&census->identities);
    pk_vec_free(&census->samples_of_stack);
    pk_vec_free(&census->jump_is_used);
}

static void count_batch(struct pk_object_census *census, const struct pk_step *step)
{
    const struct pk_batch *batch = step->batch;
    pk_vec_extend(&census->samples_of_stack, step->dictionary->stack_count);
    pk_vec_extend(&census->jump_is_used, step->dictionary->jump_count);
    for (size_t i = 0; i < batch->samples.count; i++)
        census->samples_of_stack.items[batch->samples.stack[i]] +=
            !(batch->samples.flags[i] & PK_SAMPLE_CONTINUED);
    for (size_t i = 0; i < batch->branches.count; i++)
        census->jump_is_used.items[batch->branches.jump[i]] = true;
}

static void use_frame(struct segment_use *uses, const struct pk_dictionary *dictionary,
                      uint32_t frame, uint64_t samples)
{
    struct segment_use *use = &uses[dictionary->symbols[dictionary->frames[frame].symbol].object];
    use->samples += samples;
    use->is_used = true;
}

static void find_uses(const struct pk_object_census *census, const struct pk_dictionary *dictionary,
                      struct segment_use *uses)
{
    const pk_u64_vec *samples = &census->samples_of_stack;
    PK_AUTO_FREE bool *is_caller = pk_alloc(samples->count, sizeof *is_caller);
    for (size_t stack = samples->count; stack-- > 1;) {
        if (!samples->items[stack] && !is_caller[stack])
            continue;
        use_frame(uses, dictionary, dictionary->stacks[stack].frame, samples->items[stack]);
        is_caller[dictionary->stacks[stack].caller] = true;
    }
    for (size_t jump = 1; jump < census->jump_is_used.count; jump++) {
        if (!census->jump_is_used.items[jump])
            continue;
        use_frame(uses, dictionary, dictionary->jumps[jump].from, 0);
        use_frame(uses, dictionary, dictionary->jumps[jump].to, 0);
    }
}

static const char *text_or_null(const struct pk_strings *texts, uint32_t text)
{
    return text ? pk_strings_get(texts, text).data : NULL;
}

static void add_object(struct pk_object_census *census, const struct pk_dictionary *dictionary,
                       uint32_t id, uint64_t samples)
{
    const struct pk_object *object = &dictionary->objects[id];
    struct pk_strings *texts = &census->texts;
    struct identity identity = {.naming = object->naming};
    identity.name = pk_strings_intern_text(texts, pk_object_name(dictionary, id));
    identity.path = pk_strings_intern_text(texts, pk_string(dictionary, object->path));
    identity.build_id = pk_strings_intern_text(texts, pk_string(dictionary, object->build_id));
    identity.problem = pk_strings_intern_text(texts, pk_string(dictionary, object->problem));
    uint32_t number = pk_rows_intern(&census->identities, &identity, sizeof identity);
    if (number > census->objects.count)
        pk_vec_push(&census->objects, (struct pk_object_use){
                                          .name = pk_strings_get(texts, identity.name).data,
                                          .path = text_or_null(texts, identity.path),
                                          .build_id = text_or_null(texts, identity.build_id),
                                          .problem = text_or_null(texts, identity.problem),
                                          .naming = (enum pk_naming)object->naming,
                                      });
    census->objects.items[number - 1].samples += samples;
}

static void end_segment(struct pk_object_census *census, const struct pk_dictionary *dictionary)
{
    PK_AUTO_FREE struct segment_use *uses = pk_alloc(dictionary->object_count, sizeof *uses);
    find_uses(census, dictionary, uses);
    for (uint32_t id = 1; id < dictionary->object_count; id++)
        if (uses[id].is_used && dictionary->objects[id].kind != PK_OBJECT_MARKER)
            add_object(census, dictionary, id, uses[id].samples);
    census->samples_of_stack.count = census->jump_is_used.count = 0;
}

static int compare_objects(const void *first, const void *second)
{
    const struct pk_object_use *a = first, *b = second;
    int order = PK_COMPARE(b->samples, a->samples);
    order = order ? order : strcmp(a->path ? a->path : "", b->path ? b->path : "");
    order = order ? order : strcmp(a->build_id ? a->build_id : "", b->build_id ? b->build_id : "");
    return order ? order : PK_COMPARE(a->naming, b->naming);
}

void pk_object_census_add(struct pk_object_census *census, const struct pk_step *step)
{
    if (step->kind == PK_STEP_BATCH)
        count_batch(census, step);
    else if (step->kind == PK_STEP_SEGMENT_END)
        end_segment(census, step->dictionary);
    else if (step->kind == PK_STEP_END)
        pk_vec_sort(&census->objects, compare_objects);
}
