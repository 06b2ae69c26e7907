#include "readers/unwind/outer_stacks.h"

#include <elf.h>

#include "format/command/command.h"
#include "format/support/hash.h"
#include "readers/unwind/calls.h"

enum {
    FIRST_WINDOW_BYTES = 128 << 10,
    MOST_WINDOW_BYTES = 8 << 20,
    MOST_PLACES = 1024,
    MOST_CALLERS = 4096,
    CHANGING_FRAMES = 8, /* the innermost, which need not last until the reading */
    READING_INTERVAL_NS = 1000000,
    TIME_SHARE = 20,      /* reading takes one part in so many, */
    BURST_NS = 200000000, /* over this long */
};

static void forget(struct pk_outer_stacks *stacks)
{
    pk_vec_each(known, &stacks->known)
        pk_vec_free(&known->callers);
    stacks->known.count = 0;
    pk_map_clear(&stacks->by_place);
}

void pk_outer_stacks_deinit(struct pk_outer_stacks *stacks)
{
    forget(stacks);
    pk_map_deinit(&stacks->by_place);
    pk_vec_free(&stacks->known);
    pk_vec_free(&stacks->window);
    pk_vec_free(&stacks->read);
}

/* ---- Reading ---- */

/* In a deep stack, the outer end of the copy must not have changed since. */
static bool is_as_copied(struct pk_memory *memory, const struct pk_walk_end *end,
                         const pk_unwound_vec *frames)
{
    size_t last = end->last_in_copy, size = pk_stack_word_size(&end->walk.stack);
    for (size_t i = last; i > CHANGING_FRAMES && last - i < CHANGING_FRAMES; i--) {
        const struct pk_unwound *frame = &frames->items[i];
        uint64_t address = 0;
        if (frame->role == PK_ROLE_RETURN &&
            (!pk_memory_read(memory, frame->sp - size, &address, size) ||
             address != frame->address))
            return false;
    }
    return true;
}

/* Generated code cannot be checked. */
static bool follows_calls(const struct pk_walk *walk, const pk_unwound_vec *frames)
{
    pk_vec_each(frame, frames)
        if (!pk_walk_locate(walk, pk_unwound_inside(frame)).program)
            return false;
    return pk_count_sound_frames(walk, frames->items, frames->count) == frames->count;
}

/* Leaves the last frame of the copy, and its callers, in `read`. */
static bool read_callers(struct pk_outer_stacks *stacks, struct pk_memory *memory,
                         const struct pk_walk *from)
{
    struct pk_walk_end end = {.left_copy = true};
    size_t got = 0;
    for (size_t size = FIRST_WINDOW_BYTES; end.left_copy && size <= MOST_WINDOW_BYTES; size *= 8) {
        pk_vec_reserve(&stacks->window, size);
        got += pk_memory_read_some(memory, pk_walk_sp(from) + got, stacks->window.items + got,
                                   size - got);
        struct pk_walk walk = *from;
        walk.stack.address = pk_walk_sp(from);
        walk.stack.bytes = (struct pk_bytes){stacks->window.items, got};
        walk.chain = (struct pk_frame_chain){0};
        stacks->read.count = 0;
        pk_unwind_from(&walk, &(struct pk_unwind_guide){0}, &stacks->read, &end);
        if (got < size)
            break;
    }
    /* Only x86 code is checked. */
    return end.whole && stacks->read.count <= MOST_CALLERS &&
           from->architecture->link == PK_NO_REGISTER && follows_calls(from, &stacks->read);
}

static bool begins_with(const pk_unwound_vec *callers, const struct pk_unwound *others,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (i == callers->count || callers->items[i].address != others[i].address)
            return false;
    return true;
}

static void refresh(struct pk_outer_stacks *stacks, struct pk_outer_stack *known,
                    struct pk_memory *memory, const struct pk_walk_end *end,
                    const pk_unwound_vec *frames)
{
    uint64_t now_ns = pk_monotonic_ns();
    if (now_ns < known->tried_ns + READING_INTERVAL_NS || now_ns < stacks->busy_until_ns)
        return;
    known->tried_ns = now_ns;
    if (is_as_copied(memory, end, frames) && read_callers(stacks, memory, &end->walk)) {
        const struct pk_unwound *callers = stacks->read.items + 1;
        size_t count = stacks->read.count - 1;
        if (!known->confirmed_ns)
            pk_vec_append(&known->callers, callers, count);
        known->varies = !begins_with(&known->callers, callers, count);
        known->confirmed_ns = now_ns;
    }
    stacks->busy_until_ns = PK_MAX(stacks->busy_until_ns, now_ns - BURST_NS) +
                            (pk_monotonic_ns() - now_ns) * TIME_SHARE;
}

/* ---- Completing ---- */

static struct pk_outer_stack *known_at(struct pk_outer_stacks *stacks, const struct pk_walk *walk)
{
    struct pk_code_site site = pk_walk_locate(walk, pk_walk_pc(walk) - !walk->interrupted);
    uint64_t start = site.program ? pk_program_function(site.program, site.address).start : 0;
    const uint64_t place[] = {walk->space->number, pk_walk_sp(walk),
                              start ? start + site.bias : pk_walk_pc(walk)};
    uint64_t key = XXH3_64bits(place, sizeof place);
    if (!pk_map_get(&stacks->by_place, key)) {
        if (stacks->known.count == MOST_PLACES)
            forget(stacks);
        pk_vec_push(&stacks->known, (struct pk_outer_stack){0});
        pk_map_put(&stacks->by_place, key, stacks->known.count);
    }
    return &stacks->known.items[pk_map_get(&stacks->by_place, key) - 1];
}

bool pk_outer_stacks_complete(struct pk_outer_stacks *stacks, struct pk_memory *memory,
                              uint64_t time_ns, const struct pk_walk_end *end,
                              pk_unwound_vec *frames)
{
    struct pk_outer_stack *known = known_at(stacks, &end->walk);
    if (!known->varies)
        refresh(stacks, known, memory, end, frames);
    /* Frame pointers may have given some of the callers already, as of the sample itself. */
    size_t kept = end->last_in_copy + 1;
    known->varies |= known->confirmed_ns &&
                     !begins_with(&known->callers, frames->items + kept, frames->count - kept);
    if (known->varies || known->confirmed_ns < time_ns)
        return false;
    frames->count = kept;
    pk_vec_append(frames, known->callers.items, known->callers.count);
    return true;
}
