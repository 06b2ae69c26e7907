#include "reporters/model/calls/calls.h"

#include <inttypes.h>

#include "format/support/intern.h"
#include "format/support/map.h"
#include "readers/ftrace/text/text_line.h"
#include "reporters/model/calls/call_stack.h"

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
    PK_VEC(struct task *) tasks;
    struct pk_map task_of_key;
    struct pk_map task_on_cpu;      /* for text that has no task column */
    struct pk_map last_loss_on_cpu; /* counted from 1; under PK_NO_CPU for all of them */
    uint64_t loss_count;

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
    pk_map_deinit(&calls->task_of_key);
    pk_map_deinit(&calls->task_on_cpu);
    pk_map_deinit(&calls->last_loss_on_cpu);
    calls->loss_count = 0;
}

static void forget_segment(struct pk_calls *calls)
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
    forget_segment(calls);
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

/* Every CPU has an idle thread with tid 0, and perhaps one that the trace does not name. */
static uint64_t task_key(int32_t tid, uint32_t cpu)
{
    return pk_pair(tid > 0 ? 0 : cpu, (uint32_t)tid);
}

static struct task *task_of(struct pk_calls *calls, int32_t tid, uint32_t cpu)
{
    struct task *task = pk_map_get_pointer(&calls->task_of_key, task_key(tid, cpu));
    if (!task) {
        task = PK_NEW(struct task);
        *task = (struct task){
            .stack = {.sink = &calls->sink, .pid = PK_NO_PID, .tid = tid, .comm = ""}};
        pk_vec_push(&calls->tasks, task);
        pk_map_put_pointer(&calls->task_of_key, task_key(tid, cpu), task);
    }
    return task;
}

static const char *lasting_comm(struct pk_calls *calls, struct pk_bytes comm)
{
    return pk_strings_get(&calls->comms, pk_strings_intern(&calls->comms, comm.data, comm.size))
        .data;
}

/* Without a task column, only the ornament at each switch says who runs, and who ran until then. */
static struct task *task_by_switches(struct pk_calls *calls, const struct pk_trace *trace)
{
    struct task *task = pk_map_get_pointer(&calls->task_on_cpu, trace->cpu);
    if (!task)
        task = task_of(calls, PK_NO_PID, trace->cpu);
    struct pk_text_line line;
    if (!pk_text_record_switch(trace->payload, &line))
        return task;
    uint64_t previous = task_key(line.previous_tid, trace->cpu);
    if (task->stack.tid == PK_NO_PID && !pk_map_get(&calls->task_of_key, previous)) {
        task->stack.tid = line.previous_tid;
        pk_map_put_pointer(&calls->task_of_key, previous, task);
    }
    task = task_of(calls, line.tid, trace->cpu);
    task->stack.comm = lasting_comm(calls, line.comm);
    pk_map_put_pointer(&calls->task_on_cpu, trace->cpu, task);
    return task;
}

static struct task *task_of_record(struct pk_calls *calls, const struct pk_dictionary *dictionary,
                                   const struct pk_trace *trace)
{
    const struct pk_thread *thread = &dictionary->threads[trace->thread];
    if (thread->tid == PK_NO_PID && !(trace->flags & PK_TRACE_RAW))
        return task_by_switches(calls, trace);
    pk_vec_extend(&calls->comm_of_thread, (size_t)trace->thread + 1);
    const char **comm = &calls->comm_of_thread.items[trace->thread];
    if (!*comm)
        *comm = lasting_comm(calls, dictionary->strings[thread->comm]);
    struct task *task = task_of(calls, thread->tid, trace->cpu);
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
        bool lasts = !calls->sink.has_gaps && task->losses_seen == calls->loss_count &&
                     !is_exiting(calls, task);
        pk_call_stack_abandon(&task->stack, lasts ? calls->last_ns : task->stack.last_ns);
    }
    pk_map_clear(&calls->task_on_cpu);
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

static uint32_t function_of(struct pk_calls *calls, const struct pk_trace *trace,
                            const struct pk_function_event *event)
{
    if (!(trace->flags & PK_TRACE_RAW))
        return event->name.size
                   ? pk_strings_intern(&calls->sink.functions, event->name.data, event->name.size)
                   : 0;
    uint32_t function = (uint32_t)pk_map_get(&calls->function_of_address, event->address);
    if (!function) {
        PK_AUTO_FREE char *address = pk_format("0x%" PRIx64, event->address);
        const char *name = pk_trace_symbol(calls->decoder, event->address);
        function = pk_strings_intern_text(&calls->sink.functions, name && *name ? name : address);
        pk_map_put(&calls->function_of_address, event->address, function);
    }
    return function;
}

static void add_record(struct pk_calls *calls, const struct pk_step *step,
                       const struct pk_trace *trace)
{
    if (trace->flags & PK_TRACE_COMMENT)
        return;
    follow_window(calls, step->gaps, trace->time_ns);
    struct task *task = task_of_record(calls, step->dictionary, trace);
    struct pk_trace_event traced = pk_event_of_trace(step->run, trace);
    struct pk_function_event event = pk_trace_function(calls->decoder, &traced);
    if (event.kind == PK_FUNCTION_NONE)
        return;
    if (may_have_lost(calls, task, trace->cpu))
        pk_call_stack_abandon(&task->stack, task->stack.last_ns);
    if (!task->stack.frames.count) {
        bool saw_all = !calls->sink.has_gaps && !calls->loss_count;
        pk_call_stack_begin(&task->stack, saw_all ? calls->first_ns : trace->time_ns);
    }
    pk_call_stack_add(&task->stack, trace, &event, function_of(calls, trace, &event));
    calls->last_ns = PK_MAX(calls->last_ns, task->stack.last_ns);
    task->losses_seen = calls->loss_count;
    task->last_cpu = trace->cpu;
}

static void add_batch(struct pk_calls *calls, const struct pk_step *step)
{
    const struct pk_batch *batch = step->batch;
    const struct pk_trace *trace = batch->traces;
    const struct pk_loss *loss = batch->losses;
    pk_trace_decoder_update(calls->decoder, step->dictionary);
    for (size_t i = 0; i < batch->order_count; i++) {
        if (batch->order[i] == PK_RECORD_TRACE) {
            add_record(calls, step, trace++);
        } else if (batch->order[i] == PK_RECORD_LOSS) {
            if (loss->kind == PK_LOSS_TRACE)
                pk_map_put(&calls->last_loss_on_cpu, loss->cpu, ++calls->loss_count);
            loss++;
        }
    }
}

void pk_calls_step(struct pk_calls *calls, const struct pk_step *step)
{
    calls->sink.has_gaps = step->gaps->has_unplaced;
    if (step->kind == PK_STEP_BATCH) {
        add_batch(calls, step);
    } else if (step->kind == PK_STEP_SEGMENT_END) {
        forget_segment(calls);
    } else if (step->kind == PK_STEP_RUN_END) {
        end_window(calls);
        forget_run(calls);
    }
}
