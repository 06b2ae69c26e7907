#include "reporters/model/profile/blocking_call.h"

#include "filters/spans/blocking_call.h"

static void meet(struct pk_wait_walk *walk, const struct pk_named_frames *named_frames,
                 pk_u8_vec *roles, uint32_t id)
{
    struct pk_named_frame frame = pk_named_frames_get(named_frames, id);
    const char *name = pk_named_frames_text(named_frames, frame.symbol);
    pk_vec_extend(roles, id + 1);
    if (!roles->items[id])
        roles->items[id] = (uint8_t)pk_code_role_of(
            frame.kind, pk_named_frames_text(named_frames, frame.dso), name);
    pk_wait_walk_meet(walk, roles->items[id], id,
                      frame.flags & PK_NAMED_FRAME_NAMELESS ? NULL : name);
}

static const char *name_call(const struct pk_wait_walk *walk, enum pk_wait_state state)
{
    if (state == PK_WAIT_RUNNABLE || (state == PK_WAIT_EITHER && walk->was_preempted))
        return "[waiting for a CPU]";
    return pk_wait_walk_call(walk) ?: state == PK_WAIT_SLEEPING ? "[sleeping]" : "[waiting]";
}

/* Without a stack, the thread's name is all that tells whose wait it was. */
static uint32_t named_frame_of_thread(struct pk_named_frames *named_frames, const char *comm)
{
    PK_AUTO_FREE char *name = pk_format(PK_MARKER_NO_STACK "%s%s", comm ? " " : "", comm ?: "");
    struct pk_named_frame named_frame = {
        .kind = PK_OBJECT_MARKER, .symbol = pk_strings_intern_text(&named_frames->texts, name)};
    return pk_named_frames_intern(named_frames, &named_frame);
}

struct pk_blocking_call pk_blocking_call_of(struct pk_named_frames *named_frames, pk_u8_vec *roles,
                                            const struct pk_dictionary *dictionary, uint32_t stack,
                                            enum pk_wait_state state, const char *comm)
{
    struct pk_wait_walk walk = {0};
    for (; stack && !walk.program; stack = dictionary->stacks[stack].caller) {
        struct pk_chain chain =
            pk_named_frames_of_frame(named_frames, dictionary, dictionary->stacks[stack].frame);
        for (uint32_t i = chain.count; i-- && !walk.program;)
            meet(&walk, named_frames, roles, chain.named_frames[i]);
    }
    uint32_t named_frame = walk.program ?: walk.user ?: walk.kernel;
    return (struct pk_blocking_call){
        .call = pk_strings_intern_text(&named_frames->texts, name_call(&walk, state)),
        .named_frame = named_frame ?: named_frame_of_thread(named_frames, comm),
    };
}
