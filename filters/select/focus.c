#include "filters/select/focus.h"

enum content {
    JUDGED = 1U << 0,
    HAS_FOCUSED = 1U << 1,
    HAS_IGNORED = 1U << 2,
};

struct pk_error *pk_focus_init(struct pk_focus *focus, const struct pk_selection *selection)
{
    *focus = (struct pk_focus){0};
    PK_TRY(pk_patterns_init(&focus->focus, &selection->focus));
    PK_TRY(pk_patterns_init(&focus->ignore, &selection->ignore));
    PK_TRY(pk_patterns_init(&focus->hide, &selection->hide));
    if (pk_selection_has_patterns(selection))
        focus->calls = pk_call_marker_create(&focus->focus, &focus->ignore, &focus->hide);
    if (focus->hide.count)
        focus->hider = pk_hider_create(&focus->hide);
    return NULL;
}

void pk_focus_deinit(struct pk_focus *focus)
{
    pk_call_marker_destroy(focus->calls);
    pk_hider_destroy(focus->hider);
    pk_patterns_deinit(&focus->focus);
    pk_patterns_deinit(&focus->ignore);
    pk_patterns_deinit(&focus->hide);
    pk_vec_free(&focus->stacks);
    pk_vec_free(&focus->path);
}

static bool went_through_patterns(const struct pk_run *run)
{
    for (size_t i = 0; i < run->fact_count; i++) {
        const char *value = run->facts[i].value;
        if (strcmp(run->facts[i].key, PK_FACT_FILTER) == 0 &&
            (strstr(value, "--focus ") || strstr(value, "--ignore ") || strstr(value, "--hide ")))
            return true;
    }
    return false;
}

static void hide(struct pk_focus *focus, struct pk_batch *batch)
{
    pk_patterns_update(&focus->hide, focus->item.dictionary);
    pk_hider_apply(focus->hider, focus->item.dictionary, batch);
}

static void forget_segment(struct pk_focus *focus)
{
    pk_patterns_forget(&focus->focus);
    pk_patterns_forget(&focus->ignore);
    pk_patterns_forget(&focus->hide);
    pk_call_marker_end_segment(focus->calls);
    if (focus->hider)
        pk_hider_forget(focus->hider);
    focus->stacks.count = 0;
}

void pk_focus_follow(struct pk_focus *focus, struct pk_item *item)
{
    if (item->kind == PK_ITEM_RUN_BEGIN || item->kind == PK_ITEM_RUN_UPDATE)
        focus->flags_calls = focus->calls || went_through_patterns(item->run);
    if (!focus->calls)
        return;
    /* The ids last until the caller has dealt with the segment's end. */
    if (focus->item.kind == PK_ITEM_SEGMENT_END)
        forget_segment(focus);
    focus->item = *item;
    if (item->kind == PK_ITEM_RUN_END)
        pk_call_marker_end_run(focus->calls);
    if (focus->hider && item->kind == PK_ITEM_SEGMENT_END)
        hide(focus, NULL);
    if (focus->hider)
        item->dictionary = pk_hider_dictionary(focus->hider);
}

static unsigned add_frame(struct pk_focus *focus, unsigned content, uint32_t frame)
{
    if (!(content & HAS_FOCUSED) &&
        pk_patterns_match_frame(&focus->focus, focus->item.dictionary, frame))
        content |= HAS_FOCUSED;
    if (!(content & HAS_IGNORED) &&
        pk_patterns_match_frame(&focus->ignore, focus->item.dictionary, frame))
        content |= HAS_IGNORED;
    return content | JUDGED;
}

/* From the root down, without recursion: a stack may be very deep. */
static void judge_stack(struct pk_focus *focus, uint32_t stack)
{
    const struct pk_stack *stacks = focus->item.dictionary->stacks;
    uint8_t *contents = focus->stacks.items;
    if (!stack)
        contents[0] = (uint8_t)add_frame(focus, 0, 0);
    for (; stack && !contents[stack]; stack = stacks[stack].caller)
        pk_vec_push(&focus->path, stack);
    unsigned content = stack ? contents[stack] : 0;
    while (focus->path.count) {
        stack = focus->path.items[--focus->path.count];
        content = add_frame(focus, content, stacks[stack].frame);
        contents[stack] = (uint8_t)content;
    }
}

static void flag_samples(struct pk_focus *focus, struct pk_samples *samples)
{
    pk_patterns_update(&focus->focus, focus->item.dictionary);
    pk_patterns_update(&focus->ignore, focus->item.dictionary);
    pk_vec_extend(&focus->stacks, focus->item.dictionary->stack_count);
    const uint8_t *contents = focus->stacks.items;
    unsigned wanted = JUDGED | (focus->focus.count ? HAS_FOCUSED : 0);
    for (size_t i = 0; i < samples->count; i++) {
        if (!contents[samples->stack[i]])
            judge_stack(focus, samples->stack[i]);
        if (contents[samples->stack[i]] != wanted)
            samples->flags[i] |= PK_RECORD_EXCLUDED;
    }
}

void pk_focus_apply(struct pk_focus *focus, struct pk_batch *batch)
{
    if (!focus->calls)
        return;
    if ((focus->focus.count || focus->ignore.count) && batch->samples.stack)
        flag_samples(focus, &batch->samples);
    if (batch->trace_count || batch->loss_count)
        pk_call_marker_apply(focus->calls, &focus->item, batch);
    if (focus->hider)
        hide(focus, batch);
}
