#include "recorder/rings/early.h"

#include <assert.h>
#include <stdatomic.h>

#include "format/command/command.h"
#include "format/command/thread.h"
#include "recorder/rings/layout.h"

enum {
    /* A record this large may have had its stack copy shortened to fit. */
    FULL_RECORD_SIZE = UINT16_MAX & ~7,
    MOST_KNOWN_RULES = 1 << 19,
    MOST_WAITING_RULES = 1 << 15,
    PID_CLASSES = 1024,
};

/* Stacks whose `frames` are not set yet, and those frames back to back. */
struct news {
    PK_VEC(struct pk_stack_rules) stacks;
    pk_rule_at_vec frames;
};

struct pk_early_unwinder {
    pthread_mutex_t lock; /* for `heard` */
    struct news heard, taken;
    atomic_bool has_heard;

    struct pk_map by_pid; /* struct pk_known_rules */
    size_t rule_count;
    /*
     * When the drain last saw mappings change. The decoder has seen that too by the time of any
     * later sample. Processes that share an entry only lose some time by it.
     */
    uint64_t changed_ns[PID_CLASSES];
};

struct pk_early_unwinder *pk_early_create(void)
{
    return PK_NEW(struct pk_early_unwinder);
}

static void destroy_known(struct pk_early_unwinder *early, struct pk_known_rules *known)
{
    if (!known)
        return;
    early->rule_count -= pk_known_rules_count(known);
    pk_known_rules_deinit(known);
    free(known);
}

static void drop_rules(struct pk_early_unwinder *early)
{
    for (size_t i = 0; i < early->by_pid.capacity; i++)
        destroy_known(early, (void *)(uintptr_t)early->by_pid.slots[i].value);
    pk_map_clear(&early->by_pid);
    assert(!early->rule_count);
}

static void news_deinit(struct news *news)
{
    pk_vec_free(&news->stacks);
    pk_vec_free(&news->frames);
}

void pk_early_destroy(struct pk_early_unwinder *early)
{
    if (!early)
        return;
    drop_rules(early);
    pk_map_deinit(&early->by_pid);
    news_deinit(&early->heard);
    news_deinit(&early->taken);
    free(early);
}

/* ---- Forgetting ---- */

static void forget(struct pk_early_unwinder *early, int32_t pid)
{
    early->changed_ns[(uint32_t)pid % PID_CLASSES] = pk_monotonic_ns();
    destroy_known(early, pk_map_get_pointer(&early->by_pid, (uint32_t)pid));
    pk_map_remove(&early->by_pid, (uint32_t)pid);
}

void pk_early_forget_all(struct pk_early_unwinder *early)
{
    uint64_t now_ns = pk_monotonic_ns();
    for (size_t i = 0; i < PID_CLASSES; i++)
        early->changed_ns[i] = now_ns;
    drop_rules(early);
}

void pk_early_note(struct pk_early_unwinder *early, const struct perf_event_header *record)
{
    /* The first four of these all begin with the pid. */
    const struct pk_task_record *task = (const void *)record;
    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2 ||
        (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) ||
        ((record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) &&
         task->pid == task->tid))
        forget(early, task->pid);
    else if (record->type == PERF_RECORD_LOST)
        pk_early_forget_all(early);
}

static bool is_current(const struct pk_early_unwinder *early, int32_t pid, uint64_t time_ns)
{
    return time_ns > early->changed_ns[(uint32_t)pid % PID_CLASSES];
}

/* ---- Learning ---- */

/* A rule that finds no room is told again with the next sample that needs it. */
static void hear(void *context, const struct pk_stack_rules *rules)
{
    struct pk_early_unwinder *early = context;
    PK_LOCKED(&early->lock);
    if (early->heard.frames.count >= MOST_WAITING_RULES)
        return;
    pk_vec_push(&early->heard.stacks, *rules);
    pk_vec_append(&early->heard.frames, rules->frames, rules->count);
    early->has_heard = true;
}

bool pk_early_has_news(const struct pk_early_unwinder *early)
{
    return early->has_heard;
}

struct pk_rule_listener pk_early_listener(struct pk_early_unwinder *early)
{
    return (struct pk_rule_listener){hear, early};
}

static void learn(struct pk_early_unwinder *early, const struct pk_stack_rules *rules)
{
    if (early->rule_count >= MOST_KNOWN_RULES)
        drop_rules(early);
    struct pk_known_rules *known = pk_map_get_pointer(&early->by_pid, (uint32_t)rules->pid);
    if (!known) {
        known = PK_NEW(struct pk_known_rules);
        pk_map_put_pointer(&early->by_pid, (uint32_t)rules->pid, known);
    }
    early->rule_count -= pk_known_rules_count(known);
    pk_known_rules_add(known, rules);
    early->rule_count += pk_known_rules_count(known);
}

void pk_early_learn(struct pk_early_unwinder *early)
{
    struct news *taken = &early->taken, spent = *taken;
    spent.stacks.count = spent.frames.count = 0;
    pthread_mutex_lock(&early->lock);
    *taken = early->heard;
    early->heard = spent;
    early->has_heard = false;
    pthread_mutex_unlock(&early->lock);
    size_t first = 0;
    pk_vec_each(rules, &taken->stacks) {
        rules->frames = taken->frames.items + first;
        first += rules->count;
        if (is_current(early, rules->pid, rules->time_ns))
            learn(early, rules);
    }
}

/* ---- Unwinding ---- */

bool pk_sample_find_copy(const struct perf_event_header *sample,
                         const struct pk_stack_copies *copies, struct pk_sample_copy *copy)
{
    size_t span = 2 * sizeof(uint64_t) + copies->size + copies->after_size;
    if (!copies->size || sample->size <= span || sample->size >= FULL_RECORD_SIZE)
        return false;
    copy->size_field = (const uint64_t *)((const char *)sample + sample->size - span);
    copy->used_field = copy->size_field + 1 + copies->size / sizeof(uint64_t);
    return *copy->size_field == copies->size;
}

enum pk_unwound_part pk_early_unwind(const struct pk_early_unwinder *early,
                                     const struct perf_event_header *sample,
                                     struct pk_sample_copy copy, pk_unwound_vec *frames,
                                     struct pk_copy_end *end)
{
    const struct pk_sample_head *head = (const void *)sample;
    const struct pk_known_rules *known = pk_map_get_pointer(&early->by_pid, (uint32_t)head->pid);
    if (!known || !is_current(early, head->pid, head->time_ns))
        return PK_UNWOUND_NONE;
    /* The registers come just before the copy, after a word that says how wide they are. */
    uint64_t mask = pk_unwind_register_mask(PK_HOST_MACHINE);
    const uint64_t *registers = copy.size_field - __builtin_popcountll(mask);
    struct pk_user_state state = {PK_HOST_MACHINE, mask, registers,
                                  .stack = pk_sample_copy_bytes(copy)};
    return registers > head->words && registers[-1] == PERF_SAMPLE_REGS_ABI_64
               ? pk_known_rules_unwind(known, &state, frames, end)
               : PK_UNWOUND_NONE;
}
