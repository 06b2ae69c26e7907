#include "filters/select/call_marks.h"

#include "filters/spans/traced_calls.h"

enum verdict {
    JUDGED = 1U << 0,
    FOCUSED = 1U << 1,
    IGNORED = 1U << 2,
    HIDDEN = 1U << 3,
    INHERITED = FOCUSED | IGNORED, /* by all that a call calls */
};

struct open_call {
    uint32_t depth, function; /* the function is an id of `names` */
    uint32_t verdict;
};

struct task {
    PK_VEC(struct open_call) calls;
    uint32_t cpu; /* of its last record */
};

struct pk_call_marker {
    const struct pk_patterns *focus, *ignore, *hide;
    struct pk_trace_decoder *decoder;
    struct pk_strings names;
    pk_u8_vec verdicts;            /* by name */
    struct pk_map name_of_address; /* in the segment */

    /* Of the run. */
    struct pk_traced_tasks task_numbers;
    PK_VEC(struct task) tasks;
    bool saw_calls;
};

struct pk_call_marker *pk_call_marker_create(const struct pk_patterns *focus,
                                             const struct pk_patterns *ignore,
                                             const struct pk_patterns *hide)
{
    struct pk_call_marker *marker = PK_NEW(struct pk_call_marker);
    *marker = (struct pk_call_marker){focus, ignore, hide, .decoder = pk_trace_decoder_create()};
    return marker;
}

void pk_call_marker_end_segment(struct pk_call_marker *marker)
{
    pk_trace_decoder_forget(marker->decoder);
    pk_map_deinit(&marker->name_of_address);
}

void pk_call_marker_end_run(struct pk_call_marker *marker)
{
    pk_vec_each(task, &marker->tasks)
        pk_vec_free(&task->calls);
    pk_vec_free(&marker->tasks);
    pk_traced_tasks_deinit(&marker->task_numbers);
    marker->saw_calls = false;
}

void pk_call_marker_destroy(struct pk_call_marker *marker)
{
    if (!marker)
        return;
    pk_call_marker_end_segment(marker);
    pk_call_marker_end_run(marker);
    pk_trace_decoder_destroy(marker->decoder);
    pk_strings_deinit(&marker->names);
    pk_vec_free(&marker->verdicts);
    free(marker);
}

bool pk_call_marker_saw_calls(const struct pk_call_marker *marker)
{
    return marker->saw_calls;
}

/* ---- Tasks ---- */

static struct task *task_of(struct pk_call_marker *marker, const struct pk_dictionary *dictionary,
                            const struct pk_trace *trace)
{
    struct pk_bytes comm;
    size_t number = pk_traced_task_of(&marker->task_numbers, dictionary, trace, &comm);
    pk_vec_extend(&marker->tasks, number + 1);
    marker->tasks.items[number].cpu = trace->cpu;
    return &marker->tasks.items[number];
}

/* The open calls may have returned among the lost records. */
static void take_loss(struct pk_call_marker *marker, const struct pk_loss *loss)
{
    pk_vec_each(task, &marker->tasks)
        if (loss->kind == PK_LOSS_TRACE && (loss->cpu == PK_NO_CPU || loss->cpu == task->cpu))
            task->calls.count = 0;
}

/* ---- Functions ---- */

static uint32_t verdict_of(struct pk_call_marker *marker, const struct pk_trace *trace,
                           uint32_t function)
{
    /* To a later selection, a function that an earlier one hid is not there. */
    if (!function || trace->flags & PK_TRACE_HIDDEN)
        return 0;
    pk_vec_extend(&marker->verdicts, (size_t)function + 1);
    uint8_t *verdict = &marker->verdicts.items[function];
    if (!*verdict) {
        const char *name = pk_strings_get(&marker->names, function).data;
        *verdict = (uint8_t)(JUDGED | (pk_patterns_match(marker->focus, name) ? FOCUSED : 0) |
                             (pk_patterns_match(marker->ignore, name) ? IGNORED : 0) |
                             (pk_patterns_match(marker->hide, name) ? HIDDEN : 0));
    }
    return *verdict;
}

/* ---- Calls ---- */

/* How many of the open calls are shallower than `depth`. */
static size_t count_above(const struct task *task, uint32_t depth)
{
    size_t count = task->calls.count;
    while (count && task->calls.items[count - 1].depth >= depth)
        count--;
    return count;
}

static uint32_t inherited(const struct task *task, size_t count)
{
    return count ? task->calls.items[count - 1].verdict & INHERITED : 0;
}

/* An interrupt may show at the depth of a call that has yet to return, so one such stays open. */
static void enter(struct task *task, struct open_call call)
{
    task->calls.count =
        PK_MIN(count_above(task, call.depth + 1), count_above(task, call.depth) + 1);
    pk_vec_push(&task->calls, call);
}

/* Returns the verdict of the entry, or the exit's own if that was not seen. */
static uint32_t leave(struct task *task, struct open_call exit)
{
    size_t above = count_above(task, exit.depth);
    for (size_t at = count_above(task, exit.depth + 1); at-- > above;) {
        if (!exit.function || task->calls.items[at].function == exit.function) {
            task->calls.count = at;
            return task->calls.items[at].verdict;
        }
    }
    task->calls.count = above;
    return exit.verdict;
}

static uint32_t judge(struct pk_call_marker *marker, struct task *task, const struct pk_run *run,
                      const struct pk_trace *trace)
{
    struct pk_trace_event traced = pk_event_of_trace(run, trace);
    struct pk_function_event event = pk_trace_function(marker->decoder, &traced);
    if (event.kind == PK_FUNCTION_NONE)
        return inherited(task, task->calls.count);
    marker->saw_calls = true;
    struct open_call call = {
        .depth = event.kind == PK_FUNCTION_HIT ? PK_MAX_CALL_DEPTH + 1 : event.depth,
        .function = pk_traced_function_of(&marker->names, &marker->name_of_address, marker->decoder,
                                          trace, &event)};
    call.verdict =
        verdict_of(marker, trace, call.function) | inherited(task, count_above(task, call.depth));
    if (event.kind == PK_FUNCTION_EXIT)
        return leave(task, call);
    enter(task, call);
    if (event.kind != PK_FUNCTION_ENTRY)
        task->calls.count--;
    return call.verdict;
}

static void take_trace(struct pk_call_marker *marker, const struct pk_item *item,
                       struct pk_trace *trace)
{
    if (trace->flags & PK_TRACE_COMMENT)
        return;
    uint32_t verdict = judge(marker, task_of(marker, item->dictionary, trace), item->run, trace);
    if (verdict & IGNORED || (marker->focus->count && !(verdict & FOCUSED)))
        trace->flags |= PK_RECORD_EXCLUDED;
    if (verdict & HIDDEN)
        trace->flags |= PK_TRACE_HIDDEN;
}

void pk_call_marker_apply(struct pk_call_marker *marker, const struct pk_item *item,
                          struct pk_batch *batch)
{
    struct pk_trace *trace = batch->traces;
    const struct pk_loss *loss = batch->losses;
    pk_trace_decoder_update(marker->decoder, item->dictionary);
    for (size_t i = 0; i < batch->order_count; i++) {
        if (batch->order[i] == PK_RECORD_TRACE)
            take_trace(marker, item, trace++);
        else if (batch->order[i] == PK_RECORD_LOSS)
            take_loss(marker, loss++);
    }
}
