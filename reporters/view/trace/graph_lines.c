#include "reporters/view/trace/graph_lines.h"

#include "readers/ftrace/raw/fields.h"

enum {
    /* An entry waits for its exit while other CPUs add this many lines, or this much time. */
    MAX_WAIT_LINES = 4096,
    MAX_WAIT_NS = 1000000000,
    LINES_BETWEEN_WRITES = 512,
};

struct line {
    size_t start, size;   /* in the held text */
    uint32_t waiting_cpu; /* index, plus one, of the CPU whose entry will go here; else 0 */
};

struct cpu {
    bool waiting;
    uint64_t line_number;
    struct pk_trace_event entry;
    char header[sizeof(struct pk_event_header)]; /* all of its payload that is needed */
    struct pk_function_event call;

    uint32_t depth;           /* at which a comment goes */
    pk_u64_vec open_by_depth; /* an exit names its function unless that was the last entered */
};

struct pk_graph_lines {
    struct pk_trace_decoder *decoder;
    struct pk_output *out;
    PK_VEC(struct cpu) cpus;
    pk_u32_vec cpu_of_thread; /* the index of the one that had its last record */
    PK_VEC(struct line) held;
    struct pk_output text, spare_text;
    uint64_t first_number; /* of the held lines */
    uint64_t last_ns;
};

struct pk_graph_lines *pk_graph_lines_create(struct pk_trace_decoder *decoder,
                                             struct pk_output *out)
{
    struct pk_graph_lines *lines = PK_NEW(struct pk_graph_lines);
    lines->decoder = decoder;
    lines->out = out;
    lines->text = lines->spare_text = PK_OUTPUT_IN_MEMORY;
    return lines;
}

void pk_graph_lines_destroy(struct pk_graph_lines *lines)
{
    if (!lines)
        return;
    pk_vec_each(cpu, &lines->cpus)
        pk_vec_free(&cpu->open_by_depth);
    pk_vec_free(&lines->cpus);
    pk_vec_free(&lines->cpu_of_thread);
    pk_vec_free(&lines->held);
    pk_output_deinit(&lines->text);
    pk_output_deinit(&lines->spare_text);
    free(lines);
}

static struct line render(struct pk_graph_lines *lines, const struct pk_trace_event *event,
                          const struct pk_function_event *call)
{
    size_t start = lines->text.text.count;
    pk_trace_print_graph_line(lines->decoder, event, call, &lines->text);
    pk_output_char(&lines->text, '\n');
    return (struct line){.start = start, .size = lines->text.text.count - start};
}

static void settle(struct pk_graph_lines *lines, struct cpu *cpu)
{
    cpu->waiting = false;
    cpu->entry.payload.data = cpu->header;
    lines->held.items[cpu->line_number - lines->first_number] =
        render(lines, &cpu->entry, &cpu->call);
}

static bool has_waited_enough(const struct pk_graph_lines *lines, const struct cpu *cpu)
{
    return lines->first_number + lines->held.count - cpu->line_number > MAX_WAIT_LINES ||
           (lines->last_ns > cpu->entry.time_ns &&
            lines->last_ns - cpu->entry.time_ns > MAX_WAIT_NS);
}

/* Drops the first `count` lines, and the text that only they need. */
static void forget_written(struct pk_graph_lines *lines, size_t count)
{
    struct pk_output old_text = lines->text;
    lines->text = lines->spare_text;
    lines->text.text.count = 0;
    lines->spare_text = old_text;
    for (size_t i = count; i < lines->held.count; i++) {
        struct line line = lines->held.items[i];
        if (line.size)
            pk_output_bytes(&lines->text, old_text.text.items + line.start, line.size);
        line.start = lines->text.text.count - line.size;
        lines->held.items[i - count] = line;
    }
    lines->held.count -= count;
    lines->first_number += count;
}

static void write_lines(struct pk_graph_lines *lines, bool all)
{
    size_t count = 0;
    for (; count < lines->held.count; count++) {
        const struct line *line = &lines->held.items[count];
        struct cpu *cpu = line->waiting_cpu ? &lines->cpus.items[line->waiting_cpu - 1] : NULL;
        if (cpu && !all && !has_waited_enough(lines, cpu))
            break;
        if (cpu)
            settle(lines, cpu);
        pk_output_bytes(lines->out, lines->text.text.items + line->start, line->size);
    }
    if (count)
        forget_written(lines, count);
}

void pk_graph_lines_write_finished(struct pk_graph_lines *lines)
{
    write_lines(lines, false);
}

void pk_graph_lines_write_all(struct pk_graph_lines *lines)
{
    write_lines(lines, true);
    pk_vec_each(cpu, &lines->cpus)
        cpu->open_by_depth.count = 0;
}

/* Settles the entry that waits on this CPU, and says whether `call` went into its line. */
static bool fold(struct pk_graph_lines *lines, struct cpu *cpu, const struct pk_trace_event *event,
                 const struct pk_function_event *call)
{
    bool folds = call->kind == PK_FUNCTION_EXIT && call->address == cpu->call.address &&
                 call->depth == cpu->call.depth && event->thread == cpu->entry.thread &&
                 !has_waited_enough(lines, cpu);
    if (folds) {
        cpu->call.kind = PK_FUNCTION_LEAF;
        cpu->call.duration_ns = call->duration_ns;
    }
    settle(lines, cpu);
    return folds;
}

/* The next exit on the CPU that a thread has left belongs to a later call, made elsewhere. */
static void follow_migration(struct pk_graph_lines *lines, const struct pk_trace_event *event,
                             uint32_t index)
{
    pk_vec_extend(&lines->cpu_of_thread, (size_t)event->thread + 1);
    uint32_t *last = &lines->cpu_of_thread.items[event->thread];
    struct cpu *left = &lines->cpus.items[*last];
    bool is_idle = !pk_event_header(event->payload, PK_NATIVE_TRACE_ABI).tid; /* one on each CPU */
    if (*last != index && left->waiting && left->entry.thread == event->thread && !is_idle)
        settle(lines, left);
    *last = index;
}

static void follow_depth(struct cpu *cpu, struct pk_function_event *call)
{
    if (call->kind < PK_FUNCTION_ENTRY) {
        call->depth = cpu->depth;
        return;
    }
    bool enters = call->kind == PK_FUNCTION_ENTRY;
    pk_vec_extend(&cpu->open_by_depth, (size_t)call->depth + 1);
    uint64_t *open = &cpu->open_by_depth.items[call->depth];
    if (!enters && *open == call->address)
        call->address = 0;
    *open = enters ? call->address : 0;
    cpu->depth = call->depth + enters;
}

static void hold_entry(struct pk_graph_lines *lines, struct cpu *cpu,
                       const struct pk_trace_event *event, const struct pk_function_event *call)
{
    cpu->waiting = true;
    cpu->line_number = lines->first_number + lines->held.count;
    cpu->entry = *event;
    cpu->entry.payload.size = PK_MIN(event->payload.size, sizeof cpu->header);
    memcpy(cpu->header, event->payload.data, cpu->entry.payload.size);
    cpu->call = *call;
    pk_vec_push(&lines->held,
                (struct line){.waiting_cpu = (uint32_t)(cpu - lines->cpus.items) + 1});
}

void pk_graph_lines_add(struct pk_graph_lines *lines, const struct pk_trace_event *event)
{
    uint32_t index = event->cpu < PK_MAX_CPUS ? event->cpu : 0;
    pk_vec_extend(&lines->cpus, (size_t)index + 1);
    follow_migration(lines, event, index);
    struct cpu *cpu = &lines->cpus.items[index];
    struct pk_function_event call = pk_trace_function(lines->decoder, event);
    bool folded = cpu->waiting && fold(lines, cpu, event, &call);
    follow_depth(cpu, &call);
    lines->last_ns = event->time_ns;
    if (folded)
        return;
    if (call.kind == PK_FUNCTION_ENTRY)
        hold_entry(lines, cpu, event, &call);
    else
        pk_vec_push(&lines->held, render(lines, event, &call));
    if (lines->held.count % LINES_BETWEEN_WRITES == 0)
        write_lines(lines, false);
}
