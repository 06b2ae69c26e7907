/* What people read under a span's row. */
#include <inttypes.h>

#include "filters/spans/runtime_code.h"
#include "reporters/view/latency/worst_table.h"
#include "reporters/view/table/cell.h"

enum {
    LINE_WIDTH = 88,      /* a list goes on in the next line rather than pass it */
    MOST_THREADS = 5,     /* that ran instead */
    LOWEST_HEX = 1 << 24, /* an argument this large is more likely an address than a count */
};

struct details {
    struct pk_table *table;
    const struct pk_spans *spans;
    pk_text_vec lines;
    struct pk_output line, item;
    bool is_in_interrupt; /* the stack in hand; the code that it came over had no part in it */
};

static void details_deinit(struct details *details)
{
    pk_vec_free(&details->lines);
    pk_output_deinit(&details->line);
    pk_output_deinit(&details->item);
}

static void end_line(struct details *details)
{
    if (details->line.text.count)
        pk_vec_push(&details->lines,
                    pk_arena_strdup(&details->table->arena, pk_output_string(&details->line)));
    details->line.text.count = 0;
}

/* Moves `item` to the line, after `separator`. */
static void end_item(struct details *details, const char *separator)
{
    if (details->line.text.count + strlen(separator) + details->item.text.count > LINE_WIDTH) {
        end_line(details);
        pk_output_text(&details->line, "     ");
    }
    pk_output_text(&details->line, separator);
    pk_output_take(&details->line, &details->item);
}

/* ---- Fields ---- */

static void write_number(struct pk_output *out, struct pk_field_value value, bool is_register)
{
    /* A register holds an int in its low half, or extended. */
    if (pk_value_is_negative(&value) || (is_register && value.number > -(uint64_t)LOWEST_HEX))
        pk_output_signed(out, (int64_t)value.number, 0);
    else
        pk_output_printf(out, is_register && value.number >= LOWEST_HEX ? "0x%" PRIx64 : "%" PRIu64,
                         value.number);
}

static void write_field(struct pk_output *out, const struct pk_field_entry *field, bool is_register)
{
    const struct pk_field_value *value = &field->value;
    pk_output_printf(out, "%.*s=", (int)field->name.size, field->name.data);
    if (value->kind == PK_VALUE_NUMBER) {
        write_number(out, *value, is_register);
    } else if (value->kind == PK_VALUE_TEXT) {
        pk_output_printf(out, "\"%.*s\"", (int)value->bytes.size, value->bytes.data);
    } else {
        pk_output_char(out, '[');
        for (size_t i = 0; i < pk_value_length(value); i++) {
            pk_output_text(out, i ? ", " : "");
            write_number(out, pk_value_element(value, i), is_register);
        }
        pk_output_char(out, ']');
    }
}

static void add_fields(struct details *details, const struct pk_kept_span *kept)
{
    /* The scheduler's own say nothing that the row does not. */
    if (!kept->fields.count || PK_SPAN_BIT(kept->span.kind) & PK_THREAD_STATE_SPANS)
        return;
    pk_output_text(&details->line, "Fields:");
    pk_vec_each(field, &kept->fields) {
        write_field(&details->item, field, kept->span.kind != PK_SPAN_IO);
        end_item(details, " ");
    }
    end_line(details);
}

/* ---- Stacks ---- */

static bool is_kernel(const struct pk_span_frame *frame)
{
    return frame->kind == PK_OBJECT_KERNEL || frame->kind == PK_OBJECT_MODULE;
}

/* The kernel's frames share a line, without those that every such stack has. */
static uint32_t add_kernel_frames(struct details *details, uint32_t stack)
{
    static const char *const plumbing[] = {"perf_*",
                                           "__traceiter_*",
                                           "trace_event_raw_event_*",
                                           "__schedule",
                                           "schedule",
                                           "try_to_wake_up",
                                           "*_sys_call",
                                           "do_syscall_*",
                                           "entry_SYSCALL*",
                                           "el0*",
                                           "do_el0_svc",
                                           "invoke_syscall",
                                           "asm_*",
                                           "syscall_trace_enter",
                                           "trace_syscall_enter",
                                           NULL};
    static const char *const interrupt_entries[] = {"asm_common_interrupt", "asm_sysvec_*",
                                                    "el[01][th]_64_irq", NULL};
    const char *separator = NULL;
    for (struct pk_span_frame frame; stack; stack = frame.caller) {
        frame = pk_spans_frame(details->spans, stack);
        const char *name = pk_spans_known_text(details->spans, frame.symbol);
        if (!is_kernel(&frame))
            break;
        if (details->is_in_interrupt && pk_matches_any(name, interrupt_entries))
            frame.caller = 0;
        if (!name || pk_matches_any(name, plumbing))
            continue;
        pk_output_text(&details->line, separator ? "" : "  [kernel]");
        pk_output_text(&details->item, name);
        end_item(details, separator ?: " ");
        separator = " < ";
    }
    end_line(details);
    return stack;
}

static void add_frame(struct details *details, const struct pk_span_frame *frame)
{
    const struct pk_spans *spans = details->spans;
    struct pk_output *line = &details->line;
    if (frame->symbol)
        pk_output_printf(line, "  %s", pk_spans_text(spans, frame->symbol));
    else
        pk_output_printf(line, "  0x%" PRIx64, frame->address);
    if (frame->file && frame->line)
        pk_output_printf(line, "  %s:%" PRIu32, basename(pk_spans_text(spans, frame->file)),
                         frame->line);
    else if (frame->dso && frame->kind != PK_OBJECT_MARKER)
        pk_output_printf(line, "  %s", basename(pk_spans_text(spans, frame->dso)));
    pk_output_text(line, frame->is_inlined ? " (inlined)" : "");
    end_line(details);
}

/* Ends the line in hand: with `lead` if there are frames to follow it. */
static void add_stack(struct details *details, const char *lead, uint32_t stack)
{
    size_t heading = details->lines.count;
    PK_AUTO_FREE char *text = pk_format("%s%s", pk_output_string(&details->line), lead);
    details->line.text.count = 0;
    pk_vec_push(&details->lines, pk_arena_strdup(&details->table->arena, text));
    while ((stack = add_kernel_frames(details, stack))) {
        struct pk_span_frame frame = pk_spans_frame(details->spans, stack);
        if (strcmp(pk_spans_text(details->spans, frame.symbol), PK_MARKER_NO_STACK) != 0)
            add_frame(details, &frame);
        stack = frame.caller;
    }
    if (details->lines.count > heading + 1)
        return;
    details->lines.count = heading;
    pk_output_bytes(&details->line, text, strlen(text) - strlen(lead));
    end_line(details);
}

/* ---- Other threads ---- */

static void write_thread(struct pk_output *out, const struct pk_spans *spans,
                         struct pk_span_thread thread)
{
    if (thread.tid <= 0)
        pk_output_text(out, thread.tid ? PK_UNKNOWN_NAME : "[idle]");
    else
        pk_output_printf(out, "%s (tid %" PRId32 ")",
                         pk_spans_known_text(spans, thread.comm) ?: PK_UNKNOWN_NAME, thread.tid);
}

static void add_ran_instead(struct details *details, const pk_cpu_share_vec *shares)
{
    if (!shares->count)
        return;
    pk_output_text(&details->line, "Ran instead:");
    for (size_t i = 0; i < PK_MIN(shares->count, (size_t)MOST_THREADS); i++) {
        write_thread(&details->item, details->spans, shares->items[i].thread);
        pk_output_text(&details->item, " for ");
        pk_show_number(&details->item, (double)shares->items[i].ns, PK_STYLE_NS, NULL);
        pk_output_text(&details->item, i + 1 < shares->count ? "," : "");
        end_item(details, " ");
    }
    if (shares->count > MOST_THREADS)
        pk_output_printf(&details->line, " and %zu more", shares->count - MOST_THREADS);
    end_line(details);
}

static void add_waker(struct details *details, const struct pk_kept_span *kept)
{
    if (!kept->has_waker)
        return;
    pk_output_text(&details->line, "Woken by ");
    const char *interrupt = pk_spans_text(details->spans, kept->waker.interrupt);
    if (strcmp(interrupt, "interrupt") == 0)
        pk_output_text(&details->line, "an interrupt");
    else if (*interrupt)
        pk_output_printf(&details->line, "an interrupt (%s)", interrupt);
    else
        write_thread(&details->line, details->spans, kept->waker.thread);
    details->is_in_interrupt = kept->waker.interrupt && kept->waker.thread.tid == PK_NO_PID;
    add_stack(details, ", from:", kept->waker_stack);
}

const char *const *pk_span_details(struct pk_table *table, const struct pk_spans *spans,
                                   const struct pk_kept_span *kept)
{
    PK_CLEANUP(details_deinit)
    struct details details = {table, spans, .line = PK_OUTPUT_IN_MEMORY,
                              .item = PK_OUTPUT_IN_MEMORY};
    add_ran_instead(&details, &kept->ran_instead);
    add_fields(&details, kept);
    add_stack(&details, "Stack:", kept->stack);
    add_waker(&details, kept);
    pk_vec_push(&details.lines, NULL);
    size_t size = details.lines.count * sizeof *details.lines.items;
    return memcpy(pk_arena_alloc(&table->arena, size), details.lines.items, size);
}
