#include "filters/spans/calls.h"

#include "filters/spans/call_stack.h"
#include "filters/spans/traced_calls.h"

struct task {
    struct pk_call_stack stack;
    uint32_t last_cpu;
    uint64_t losses_seen;
};

struct pk_calls {
    struct pk_call_sink sink;
    struct pk_trace_decoder *decoder;
    struct pk_strings comms;

    /* Of the segment. */
    struct pk_map function_of_address;
    pk_text_vec comm_of_thread;

    /* Of the run. */
    struct pk_traced_tasks task_numbers;
    PK_VEC(struct task *) tasks;
    struct pk_map last_loss_on_cpu; /* counted from 1; under PK_NO_CPU for all of them */
    uint64_t loss_count;
    bool has_tracer; /* it has described an event of a function tracer */

    /* Of the window of time that the trace is in: the whole run, unless a selection cut it. */
    bool in_window;
    uint64_t first_ns, last_ns; /* of its records */
    uint64_t window_end_ns;
};

struct pk_calls *pk_calls_create(pk_call_handler *handler, void *context)
{
    struct pk_calls *calls = PK_NEW(struct pk_calls);
    calls->sink.handler = handler;
    calls->sink.context = context;
    calls->sink.unknown = pk_strings_intern_text(&calls->sink.functions, "[unknown]");
    calls->decoder = pk_trace_decoder_create();
    return calls;
}

static void forget_run(struct pk_calls *calls)
{
    pk_vec_each(task, &calls->tasks) {
        pk_vec_free(&(*task)->stack.frames);
        free(*task);
    }
    pk_vec_free(&calls->tasks);
    pk_traced_tasks_deinit(&calls->task_numbers);
    pk_map_deinit(&calls->last_loss_on_cpu);
    calls->loss_count = 0;
    calls->has_tracer = false;
}

void pk_calls_end_segment(struct pk_calls *calls)
{
    pk_trace_decoder_forget(calls->decoder);
    pk_map_deinit(&calls->function_of_address);
    pk_vec_free(&calls->comm_of_thread);
}

void pk_calls_destroy(struct pk_calls *calls)
{
    if (!calls)
        return;
    forget_run(calls);
    pk_calls_end_segment(calls);
    pk_trace_decoder_destroy(calls->decoder);
    pk_strings_deinit(&calls->sink.functions);
    pk_strings_deinit(&calls->comms);
    pk_rows_deinit(&calls->sink.paths);
    free(calls);
}

const char *pk_calls_function(const struct pk_calls *calls, uint32_t function)
{
    return pk_strings_get(&calls->sink.functions, function).data;
}

struct pk_call_path pk_calls_path(const struct pk_calls *calls, uint32_t path)
{
    return path ? ((const struct pk_call_path *)calls->sink.paths.items)[path]
                : (struct pk_call_path){0};
}

/* ---- Threads ---- */

static const char *lasting_comm(struct pk_calls *calls, struct pk_bytes comm)
{
    return pk_strings_get(&calls->comms, pk_strings_intern(&calls->comms, comm.data, comm.size))
        .data;
}

static struct task *task_of_record(struct pk_calls *calls, const struct pk_dictionary *dictionary,
                                   const struct pk_trace *trace)
{
    struct pk_bytes switched_to = {0};
    size_t number = pk_traced_task_of(&calls->task_numbers, dictionary, trace, &switched_to);
    while (calls->tasks.count < calls->task_numbers.tids.count) {
        struct task *added = PK_NEW(struct task);
        added->stack = (struct pk_call_stack){.sink = &calls->sink, .pid = PK_NO_PID, .comm = ""};
        pk_vec_push(&calls->tasks, added);
    }
    struct task *task = calls->tasks.items[number];
    task->stack.tid = calls->task_numbers.tids.items[number];
    const struct pk_thread *thread = &dictionary->threads[trace->thread];
    if (switched_to.data)
        task->stack.comm = lasting_comm(calls, switched_to);
    if (thread->tid == PK_NO_PID && !(trace->flags & PK_TRACE_RAW))
        return task;
    pk_vec_extend(&calls->comm_of_thread, (size_t)trace->thread + 1);
    const char **comm = &calls->comm_of_thread.items[trace->thread];
    if (!*comm)
        *comm = lasting_comm(calls, dictionary->strings[thread->comm]);
    task->stack.pid = thread->pid;
    task->stack.comm = *comm;
    return task;
}

/* Whether records were lost, since the thread's last, where it was then or where it is now. */
static bool may_have_lost(const struct pk_calls *calls, const struct task *task, uint32_t cpu)
{
    const struct pk_map *losses = &calls->last_loss_on_cpu;
    return task->losses_seen != calls->loss_count &&
           (pk_map_get(losses, cpu) > task->losses_seen ||
            pk_map_get(losses, task->last_cpu) > task->losses_seen ||
            pk_map_get(losses, PK_NO_CPU) > task->losses_seen);
}

/* ---- Windows ---- */

/* These calls never return, and their thread is gone after its last record. */
static bool is_exiting(const struct pk_calls *calls, const struct task *task)
{
    pk_vec_each(frame, &task->stack.frames) {
        const char *name = frame->function ? pk_calls_function(calls, frame->function) : "";
        if (strstr(name, "sys_exit") || strcmp(name, "do_exit") == 0 ||
            strcmp(name, "do_group_exit") == 0 || strcmp(name, "do_task_dead") == 0)
            return true;
    }
    return false;
}

/* A call that is open lasts to the end of the trace, unless its return may have gone unseen. */
static void end_window(struct pk_calls *calls)
{
    pk_vec_each(item, &calls->tasks) {
        struct task *task = *item;
        task->stack.tid = calls->task_numbers.tids.items[item - calls->tasks.items];
        bool lasts = !calls->sink.has_gaps && task->losses_seen == calls->loss_count &&
                     !is_exiting(calls, task);
        pk_call_stack_abandon(&task->stack, lasts ? calls->last_ns : task->stack.last_ns);
    }
    pk_map_clear(&calls->task_numbers.on_cpu);
    calls->in_window = false;
}

static void follow_window(struct pk_calls *calls, const struct pk_gaps *gaps, uint64_t time_ns)
{
    if (calls->in_window && time_ns > calls->window_end_ns)
        end_window(calls);
    if (!calls->in_window) {
        calls->in_window = true;
        calls->first_ns = calls->last_ns = time_ns;
        calls->window_end_ns = pk_gaps_window_end(gaps, time_ns);
    }
    calls->last_ns = PK_MAX(calls->last_ns, time_ns);
}

/* ---- Records ---- */

/* What a batch's records are read with. */
struct source {
    const struct pk_run *run;
    const struct pk_dictionary *dictionary;
    const struct pk_gaps *gaps;
};

static void add_record(struct pk_calls *calls, const struct source *source,
                       const struct pk_trace *trace)
{
    if (trace->flags & PK_TRACE_COMMENT)
        return;
    follow_window(calls, source->gaps, trace->time_ns);
    if (!calls->has_tracer && trace->event != PK_NO_EVENT)
        return;
    struct task *task = task_of_record(calls, source->dictionary, trace);
    struct pk_trace_event traced = pk_event_of_trace(source->run, trace);
    struct pk_function_event event = pk_trace_function(calls->decoder, &traced);
    if (event.kind == PK_FUNCTION_NONE)
        return;
    if (may_have_lost(calls, task, trace->cpu))
        pk_call_stack_abandon(&task->stack, task->stack.last_ns);
    if (!task->stack.frames.count) {
        bool saw_all = !calls->sink.has_gaps && !calls->loss_count;
        pk_call_stack_begin(&task->stack, saw_all ? calls->first_ns : trace->time_ns);
    }
    uint32_t function = pk_traced_function_of(&calls->sink.functions, &calls->function_of_address,
                                              calls->decoder, trace, &event);
    pk_call_stack_add(&task->stack, trace, &event, function);
    calls->last_ns = PK_MAX(calls->last_ns, task->stack.last_ns);
    task->losses_seen = calls->loss_count;
    task->last_cpu = trace->cpu;
}

static void add_loss(struct pk_calls *calls, const struct pk_loss *loss)
{
    if (loss->kind == PK_LOSS_TRACE)
        pk_map_put(&calls->last_loss_on_cpu, loss->cpu, ++calls->loss_count);
}

void pk_calls_add(struct pk_calls *calls, const struct pk_run *run,
                  const struct pk_dictionary *dictionary, const struct pk_gaps *gaps,
                  const struct pk_batch *batch)
{
    const struct source *source = &(struct source){run, dictionary, gaps};
    calls->sink.has_gaps = gaps->has_unplaced;
    const struct pk_trace *trace = batch->traces;
    const struct pk_loss *loss = batch->losses;
    if (batch->trace_count)
        pk_trace_decoder_update(calls->decoder, dictionary);
    for (size_t i = 0; batch->trace_count && !calls->has_tracer && i < run->event_count; i++)
        calls->has_tracer = pk_event_is_call(&run->events[i]);
    if (!batch->order) {
        for (size_t i = 0; i < batch->trace_count; i++)
            add_record(calls, source, trace++);
        for (size_t i = 0; i < batch->loss_count; i++)
            add_loss(calls, loss++);
        return;
    }
    for (size_t i = 0; i < batch->order_count; i++) {
        if (batch->order[i] == PK_RECORD_TRACE)
            add_record(calls, source, trace++);
        else if (batch->order[i] == PK_RECORD_LOSS)
            add_loss(calls, loss++);
    }
}

void pk_calls_end_run(struct pk_calls *calls)
{
    end_window(calls);
    forget_run(calls);
}

void pk_calls_each_open(const struct pk_calls *calls, pk_call_handler *handler, void *context)
{
    pk_vec_each(task, &calls->tasks) {
        const struct pk_call_stack *stack = &(*task)->stack;
        for (size_t i = 1; i < stack->frames.count; i++) {
            const struct pk_open_call *open = &stack->frames.items[i];
            struct pk_call call = {.kind = PK_CALL_PARTIAL,
                                   .function = open->function,
                                   .path = open->path,
                                   .cpu = open->cpu,
                                   .pid = stack->pid,
                                   .tid = stack->tid,
                                   .comm = stack->comm,
                                   .start_ns = open->start_ns,
                                   .duration_ns =
                                       calls->last_ns - PK_MIN(open->start_ns, calls->last_ns)};
            handler(context, &call);
        }
    }
}
