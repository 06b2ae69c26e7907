#include "readers/ftrace/events/decoder.h"

#include <assert.h>

#include "format/command/escape.h"
#include "readers/ftrace/events/decoder_state.h"

struct pk_trace_decoder *pk_trace_decoder_create(void)
{
    struct pk_trace_decoder *decoder = PK_NEW(struct pk_trace_decoder);
    decoder->scratch = decoder->printed = PK_OUTPUT_IN_MEMORY;
    return decoder;
}

void pk_trace_decoder_destroy(struct pk_trace_decoder *decoder)
{
    if (!decoder)
        return;
    pk_trace_decoder_forget(decoder);
    pk_vec_each(wanted, &decoder->wanted)
        free(wanted->name);
    pk_vec_free(&decoder->wanted);
    pk_vec_free(&decoder->fields.values);
    pk_output_deinit(&decoder->scratch);
    pk_output_deinit(&decoder->printed);
    free(decoder);
}

void pk_trace_decoder_show_times(struct pk_trace_decoder *decoder, bool nanoseconds,
                                 struct pk_wall_clock *wall_clock)
{
    decoder->nanoseconds = nanoseconds;
    decoder->wall_clock = wall_clock;
}

void pk_trace_decoder_update(struct pk_trace_decoder *decoder,
                             const struct pk_dictionary *dictionary)
{
    pk_attachments_update(&decoder->attachments, dictionary);
    decoder->parsed = (struct pk_bytes){0};
}

void pk_trace_decoder_forget(struct pk_trace_decoder *decoder)
{
    memset(&decoder->labels, 0, sizeof decoder->labels);
    pk_vec_each(binding, &decoder->bindings)
        pk_vec_free(&binding->fields);
    pk_vec_free(&decoder->bindings);
    pk_vec_free(&decoder->syntaxes);
    pk_attachments_deinit(&decoder->attachments);
}

static struct pk_raw_event raw_event(struct pk_trace_decoder *decoder, struct pk_bytes payload)
{
    return (struct pk_raw_event){payload, decoder->attachments.abi, &decoder->attachments.kernel,
                                 &decoder->scratch};
}

static inline void print_in_format(struct pk_trace_decoder *decoder,
                                   const struct pk_event_format *format, struct pk_bytes payload,
                                   bool with_name, struct pk_output *out)
{
    struct pk_raw_event event = raw_event(decoder, payload);
    if (!format) {
        pk_output_printf(out, "Unknown type %u", pk_event_header(payload, event.abi).id);
        return;
    }
    if (with_name && format->role == PK_TRACED_ORDINARY) {
        pk_output_text(out, format->name);
        pk_output_text(out, ": ");
    }
    pk_event_format_print(format, &event, out);
}

static void print_event(struct pk_trace_decoder *decoder, struct pk_bytes payload, bool with_name,
                        struct pk_output *out)
{
    print_in_format(decoder, pk_attachments_format(&decoder->attachments, payload), payload,
                    with_name, out);
}

void pk_trace_print_fields(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                           struct pk_output *out)
{
    assert(event->form != PK_PAYLOAD_LINE);
    if (event->form == PK_PAYLOAD_RAW)
        print_event(decoder, event->payload, false, out);
    else if (event->form == PK_PAYLOAD_FIELDS)
        pk_escape_plain(out, event->payload.data, event->payload.size);
}

static struct pk_function_event raw_function(struct pk_trace_decoder *decoder,
                                             struct pk_bytes payload)
{
    const struct pk_event_format *format = pk_attachments_format(&decoder->attachments, payload);
    struct pk_function_event call = {.duration_ns = PK_NO_TIME};
    if (!format || format->role == PK_TRACED_ORDINARY || format->role > PK_TRACED_GRAPH_EXIT)
        return call;
    struct pk_raw_event event = raw_event(decoder, payload);
    call.kind = PK_FUNCTION_HIT;
    call.address = pk_raw_number(&event, format->function);
    if (format->role == PK_TRACED_FUNCTION)
        return call;
    int64_t depth = (int64_t)pk_raw_number(&event, format->depth);
    call.depth = (uint32_t)PK_MIN(PK_MAX(depth, 0), PK_MAX_CALL_DEPTH);
    call.kind = format->role == PK_TRACED_GRAPH_ENTRY ? PK_FUNCTION_ENTRY : PK_FUNCTION_EXIT;
    if (call.kind == PK_FUNCTION_EXIT) {
        /* A thread that has migrated can read an earlier time from the other CPU's clock. */
        uint64_t called = pk_raw_number(&event, format->call_time);
        uint64_t returned = pk_raw_number(&event, format->return_time);
        call.duration_ns = returned > called ? returned - called : 0;
    }
    return call;
}

struct pk_function_event pk_trace_function(struct pk_trace_decoder *decoder,
                                           const struct pk_trace_event *event)
{
    if (event->form == PK_PAYLOAD_RAW)
        return raw_function(decoder, event->payload);
    if (event->form != PK_PAYLOAD_LINE)
        return (struct pk_function_event){0};
    struct pk_text_line line;
    pk_text_record_parse(event->payload, &line);
    return line.kind == PK_LINE_RECORD ? pk_text_line_function(&line)
                                       : (struct pk_function_event){0};
}

const char *pk_trace_symbol(struct pk_trace_decoder *decoder, uint64_t address)
{
    const struct pk_kernel_view *kernel = &decoder->attachments.kernel;
    struct pk_traced_symbol symbol;
    return kernel->symbol(kernel->context, address, &symbol) ? symbol.name : NULL;
}

static struct pk_trace_columns columns_of(struct pk_trace_decoder *decoder,
                                          const struct pk_trace_event *event)
{
    const struct pk_dictionary *dictionary = decoder->attachments.dictionary;
    return (struct pk_trace_columns){
        .labels = &decoder->labels,
        .scratch = &decoder->scratch,
        .thread = event->thread,
        .comm = dictionary->strings[dictionary->threads[event->thread].comm],
        .header = pk_event_header(event->payload, decoder->attachments.abi),
        .cpu = event->cpu,
        .time_ns = event->time_ns,
        .nanoseconds = decoder->nanoseconds,
        .wall_clock = decoder->wall_clock,
    };
}

static void print_call(const struct pk_trace_decoder *decoder, const struct pk_function_event *call,
                       struct pk_output *out)
{
    pk_print_duration_column(out, call->duration_ns, call->depth);
    if (call->kind != PK_FUNCTION_EXIT) {
        pk_print_function(out, &decoder->attachments.kernel, call->address);
        pk_output_text(out, call->kind == PK_FUNCTION_LEAF ? "();" : "() {");
    } else if (call->address) {
        pk_output_text(out, "} /* ");
        pk_print_function(out, &decoder->attachments.kernel, call->address);
        pk_output_text(out, " */");
    } else {
        pk_output_char(out, '}');
    }
}

void pk_trace_print_graph_line(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                               const struct pk_function_event *call, struct pk_output *out)
{
    struct pk_trace_columns columns = columns_of(decoder, event);
    pk_print_graph_columns(out, &columns);
    if (call->kind >= PK_FUNCTION_ENTRY) {
        print_call(decoder, call, out);
        return;
    }
    pk_print_duration_column(out, PK_NO_TIME, call->depth);
    pk_output_text(out, "/* ");
    print_event(decoder, event->payload, true, out);
    pk_output_text(out, " */");
}

/* "sched_wakeup: " and then the fields, of an event that has neither a format nor its own line. */
static void print_bare_message(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                               struct pk_output *out)
{
    if (*event->name) {
        const char *name = pk_event_short_name(event->name);
        pk_escape_plain(out, name, strlen(name));
        pk_output_text(out, ": ");
    }
    if (event->form == PK_PAYLOAD_NONE)
        pk_output_text(out, "[stripped]");
    else
        pk_trace_print_fields(decoder, event, out);
}

static void print_raw_record(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                             struct pk_output *out)
{
    const struct pk_event_format *format =
        pk_attachments_format(&decoder->attachments, event->payload);
    if (format && format->role != PK_TRACED_ORDINARY) {
        struct pk_function_event call = raw_function(decoder, event->payload);
        if (call.kind >= PK_FUNCTION_ENTRY) {
            pk_trace_print_graph_line(decoder, event, &call, out);
            return;
        }
    }
    struct pk_trace_columns columns = columns_of(decoder, event);
    pk_print_flat_columns(out, &columns);
    print_in_format(decoder, format, event->payload, true, out);
}

void pk_trace_print_record(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                           struct pk_output *out)
{
    if (event->form == PK_PAYLOAD_RAW) {
        print_raw_record(decoder, event, out);
    } else if (event->form == PK_PAYLOAD_LINE) {
        pk_output_bytes(out, event->payload.data, pk_text_chomped(event->payload).size);
    } else {
        struct pk_trace_columns columns = columns_of(decoder, event);
        columns.header.tid = decoder->attachments.dictionary->threads[event->thread].tid;
        pk_print_known_columns(out, &columns);
        print_bare_message(decoder, event, out);
    }
}

void pk_trace_print_message(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                            struct pk_output *out)
{
    if (event->form == PK_PAYLOAD_RAW) {
        struct pk_function_event call = raw_function(decoder, event->payload);
        if (call.kind >= PK_FUNCTION_ENTRY)
            print_call(decoder, &call, out);
        else
            print_event(decoder, event->payload, true, out);
    } else if (event->form == PK_PAYLOAD_LINE) {
        struct pk_text_line line;
        pk_text_record_parse(event->payload, &line);
        pk_output_bytes(out, line.message.data, line.message.size);
    } else {
        print_bare_message(decoder, event, out);
    }
}

bool pk_trace_is_printable(struct pk_trace_decoder *decoder, const struct pk_trace_event *event)
{
    return event->form != PK_PAYLOAD_RAW ||
           pk_attachments_format(&decoder->attachments, event->payload);
}
