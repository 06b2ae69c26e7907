#include "readers/runtimes/python/placement.h"

#define NOWHERE UINT32_MAX

enum {
    LEAST_STACK_BYTES = 120 << 10 /* another thread's frames lie farther off than this */
};

/* A stack that was cut before any call of the loop may be that of a thread with no Python in it. */
static bool is_own_stack(const struct pk_python_sample *sample, uint64_t address)
{
    const struct pk_python_stack *stack = sample->stack;
    if (sample->loops)
        return true;
    if (!stack->stack_top)
        return sample->is_first_thread;
    return PK_MIN(address, stack->stack_top) - stack->sp < LEAST_STACK_BYTES;
}

static uint32_t next_loop(const struct pk_python_sample *sample, uint32_t native)
{
    while (native < sample->frames->count && sample->kinds[native] != PK_NATIVE_LOOP)
        native++;
    return native;
}

/* The native frame that holds an anchor, from `first` on. */
static uint32_t holder_of(const struct pk_python_sample *sample, uint64_t anchor, uint32_t first)
{
    const pk_unwound_vec *frames = sample->frames;
    uint32_t above = first;
    while (above < frames->count && frames->items[above].sp <= anchor)
        above++;
    if (above > first && above == frames->count && sample->kinds[above - 1] == PK_NATIVE_LOOP)
        return above - 1;
    if (above == frames->count)
        return !sample->whole && is_own_stack(sample, anchor) ? above : NOWHERE;
    return above > first && sample->kinds[above - 1] != PK_NATIVE_OTHER ? above - 1 : NOWHERE;
}

static bool place_by_anchors(const struct pk_python_sample *sample, pk_placed_entry_vec *placed)
{
    const struct pk_python_stack *stack = sample->stack;
    uint32_t first = 0;
    for (uint32_t start = 0, end; start < stack->count; start = end + 1) {
        for (end = start; end < stack->count && stack->entries[end].offset != PK_PYTHON_ANCHOR;)
            end++;
        if (end == start)
            continue;
        uint32_t native = NOWHERE;
        if (end < stack->count)
            native = holder_of(sample, stack->entries[end].key, first);
        else if (stack->head.kind == PK_PYTHON_DEEP_STACK && sample->loops)
            native = next_loop(sample, first);
        if (native == NOWHERE)
            return false;
        for (uint32_t i = start; i < end; i++)
            pk_vec_push(placed, {stack->entries[i], native});
        first = native + (native < sample->frames->count);
    }
    return true;
}

/* Each frame has a call of the loop, of which the innermost may not have begun its own yet. */
static bool place_by_count(const struct pk_python_sample *sample, pk_placed_entry_vec *placed)
{
    const struct pk_python_stack *stack = sample->stack;
    if (sample->loops > stack->count + (size_t)1 ||
        (sample->whole ? sample->loops < stack->count : !is_own_stack(sample, UINT64_MAX)))
        return false;
    uint32_t first = sample->loops > stack->count ? next_loop(sample, 0) + 1 : 0;
    for (uint32_t i = 0; i < stack->count; i++) {
        uint32_t native = next_loop(sample, first);
        pk_vec_push(placed, {stack->entries[i], native});
        first = native + (native < sample->frames->count);
    }
    return true;
}

/* Whether calls of the loop run frames that were not captured, as a subinterpreter's do. */
static bool misses_inner_frames(const struct pk_python_sample *sample,
                                const pk_placed_entry_vec *placed)
{
    size_t end = placed->count ? placed->items->native : sample->frames->count;
    size_t loops = 0;
    for (size_t i = 0; i < end; i++)
        loops += sample->kinds[i] == PK_NATIVE_LOOP;
    return loops > 1; /* one may be just beginning or ending */
}

bool pk_python_place(const struct pk_python_sample *sample, pk_placed_entry_vec *placed)
{
    placed->count = 0;
    uint64_t kind = sample->stack ? sample->stack->head.kind : PK_PYTHON_BROKEN_STACK;
    if (kind == PK_PYTHON_BROKEN_STACK ||
        (kind == PK_PYTHON_OUTER_STACK && sample->kinds[0] != PK_NATIVE_LOOP))
        return false;
    return (sample->has_anchors ? place_by_anchors : place_by_count)(sample, placed) &&
           !misses_inner_frames(sample, placed);
}
