#include "readers/ftrace/print/columns.h"

#include "format/command/escape.h"
#include "format/support/scanner.h"

enum {
    COMM_WIDTH = 16,
    TID_WIDTH = 7,
    GRAPH_TASK_WIDTH = 22, /* the kernel's 14 would cut names at 7 characters */
    DURATION_WIDTH = 8,
};

/* Of an event's common_flags. */
enum {
    IRQS_OFF = 0x01,
    NEED_RESCHED = 0x04,
    IN_HARDIRQ = 0x08,
    IN_SOFTIRQ = 0x10,
    PREEMPT_RESCHED = 0x20,
    IN_NMI = 0x40,
    BOTTOM_HALVES_OFF = 0x80,
    LAZY_RESCHED = 0x02,
};

static struct pk_bytes task_name(const struct pk_trace_columns *columns)
{
    if (!columns->header.tid)
        return pk_text_of("<idle>");
    return columns->comm.size ? columns->comm : pk_text_of("<...>");
}

static size_t digit_count(uint64_t value)
{
    size_t count = 1;
    while (value /= 10)
        count++;
    return count;
}

static void pad(struct pk_output *out, size_t used, size_t width)
{
    pk_output_repeat(out, ' ', width - PK_MIN(used, width));
}

static void print_task(struct pk_output *out, struct pk_bytes name, uint32_t tid)
{
    pk_escape_plain(out, name.data, name.size);
    pk_output_char(out, '-');
    pk_output_u64(out, tid);
}

/* The bits of `flags` that are named, as a number from 0 to 7. */
static unsigned pick(unsigned flags, unsigned first, unsigned second, unsigned third)
{
    return (flags & first ? 1U : 0) | (flags & second ? 2U : 0) | (flags & third ? 4U : 0);
}

static void print_flags(struct pk_output *out, struct pk_event_header header)
{
    char *at = pk_output_claim(out, 5);
    at[0] = ".dbD"[pick(header.flags, IRQS_OFF, BOTTOM_HALVES_OFF, 0)];
    at[1] = ".npNlLbB"[pick(header.flags, NEED_RESCHED, PREEMPT_RESCHED, LAZY_RESCHED)];
    at[2] = ".hsHzZzZ"[pick(header.flags, IN_HARDIRQ, IN_SOFTIRQ, IN_NMI)];
    at[3] = ".123456789abcdef"[header.preempt_count & 15];
    at[4] = ".123456789abcdef"[header.preempt_count >> 4];
}

static void print_time(struct pk_output *out, const struct pk_trace_columns *columns,
                       uint64_t rounding_ns)
{
    bool nanoseconds = columns->nanoseconds;
    if (columns->wall_clock) {
        pk_wall_clock_write(columns->wall_clock, columns->time_ns,
                            nanoseconds ? PK_WALL_NANOSECONDS : 0, out);
        return;
    }
    uint64_t time_ns = columns->time_ns + (nanoseconds ? 0 : rounding_ns);
    pk_output_decimal(out, time_ns / 1000000000, 5, ' ');
    pk_output_char(out, '.');
    if (nanoseconds)
        pk_output_decimal(out, time_ns % 1000000000, 9, '0');
    else
        pk_output_decimal(out, time_ns % 1000000000 / 1000, 6, '0');
}

static void print_flat_task(struct pk_output *out, const struct pk_trace_columns *columns)
{
    struct pk_bytes name = task_name(columns);
    uint32_t tid = (uint32_t)columns->header.tid;
    pad(out, name.size, COMM_WIDTH);
    print_task(out, name, tid);
    pad(out, digit_count(tid), TID_WIDTH);
    pk_output_char(out, ' ');
}

static void print_flat_cpu(struct pk_output *out, uint32_t cpu)
{
    pk_output_char(out, '[');
    pk_output_decimal(out, cpu, 3, '0');
    pk_output_text(out, "] ");
}

static void print_flat_label(struct pk_output *out, const struct pk_trace_columns *columns)
{
    print_flat_task(out, columns);
    print_flat_cpu(out, columns->cpu);
}

/* The kernel rounds to microseconds here, and truncates in a graph. */
static void print_flat_time(struct pk_output *out, const struct pk_trace_columns *columns)
{
    print_time(out, columns, 500);
    pk_output_text(out, ": ");
}

static void print_graph_label(struct pk_output *out, const struct pk_trace_columns *columns)
{
    pk_output_text(out, " | ");
    pk_output_decimal(out, columns->cpu, 3, ' ');
    pk_output_text(out, ") ");
    struct pk_bytes name = task_name(columns);
    uint32_t tid = (uint32_t)columns->header.tid;
    size_t size = name.size + 1 + digit_count(tid);
    size_t spare = GRAPH_TASK_WIDTH - PK_MIN(size, (size_t)GRAPH_TASK_WIDTH);
    pk_output_repeat(out, ' ', spare / 2);
    print_task(out, name, tid);
    pk_output_repeat(out, ' ', spare - spare / 2);
    pk_output_text(out, " | ");
}

static void print_label(struct pk_output *out, const struct pk_trace_columns *columns,
                        bool for_graph)
{
    struct pk_task_labels *labels = columns->labels;
    struct pk_task_label *label =
        &labels->slots[(columns->thread * 17 + columns->cpu) % PK_COUNT(labels->slots)];
    if (label->size && label->thread == columns->thread && label->cpu == columns->cpu &&
        label->tid == columns->header.tid && label->for_graph == for_graph) {
        pk_output_bytes(out, label->text, label->size);
        return;
    }
    struct pk_output *fresh = columns->scratch;
    fresh->text.count = 0;
    (for_graph ? print_graph_label : print_flat_label)(fresh, columns);
    pk_output_bytes(out, fresh->text.items, fresh->text.count);
    if (fresh->text.count > sizeof label->text)
        return;
    *label = (struct pk_task_label){.thread = columns->thread,
                                    .cpu = columns->cpu,
                                    .tid = columns->header.tid,
                                    .for_graph = for_graph,
                                    .size = (uint8_t)fresh->text.count};
    memcpy(label->text, fresh->text.items, label->size);
}

void pk_print_flat_columns(struct pk_output *out, const struct pk_trace_columns *columns)
{
    print_label(out, columns, false);
    print_flags(out, columns->header);
    pk_output_char(out, ' ');
    print_flat_time(out, columns);
}

void pk_print_known_columns(struct pk_output *out, const struct pk_trace_columns *columns)
{
    if (columns->thread && columns->header.tid != PK_NO_PID)
        print_flat_task(out, columns);
    if (columns->cpu != PK_NO_CPU)
        print_flat_cpu(out, columns->cpu);
    if (columns->time_ns != PK_NO_TIME)
        print_flat_time(out, columns);
}

void pk_print_graph_columns(struct pk_output *out, const struct pk_trace_columns *columns)
{
    print_time(out, columns, 0);
    print_label(out, columns, true);
}

static char mark_of(uint64_t duration_ns)
{
    const char *mark = " +!#*@$";
    for (uint64_t threshold_ns = 10000; mark[1] && duration_ns > threshold_ns; threshold_ns *= 10)
        mark++;
    return *mark;
}

/* Microseconds, with as many of three decimals as make seven digits. */
static void print_duration(struct pk_output *out, uint64_t duration_ns)
{
    pk_output_char(out, mark_of(duration_ns));
    pk_output_char(out, ' ');
    pk_output_u64(out, duration_ns / 1000);
    size_t used = digit_count(duration_ns / 1000);
    if (used < DURATION_WIDTH - 1) {
        unsigned decimals = (unsigned)PK_MIN(DURATION_WIDTH - 1 - used, 3U);
        pk_output_char(out, '.');
        pk_output_decimal(out, duration_ns % 1000 / (unsigned[]){100, 10, 1}[decimals - 1],
                          decimals, '0');
        used += 1 + decimals;
    }
    pk_output_text(out, " us ");
    pad(out, used, DURATION_WIDTH);
}

void pk_print_duration_column(struct pk_output *out, uint64_t duration_ns, uint32_t depth)
{
    if (duration_ns == PK_NO_TIME)
        pad(out, 0, strlen("+  us ") + DURATION_WIDTH);
    else
        print_duration(out, duration_ns);
    pk_output_char(out, '|');
    pk_output_repeat(out, ' ', 2 + 2 * depth);
}
