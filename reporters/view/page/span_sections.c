/* The spans, as sections of the page. web/spans.js reads them. */
#include "reporters/view/json/json.h"
#include "reporters/view/page/flame.h"
#include "reporters/view/page/sections.h"

/* Numbers the ids that the page uses from 1, in order of first use. 0 stays 0. */
struct numbering {
    pk_u32_vec number_of_id;
    pk_u32_vec ids; /* by number */
};

struct writer {
    struct pk_output *out;
    const struct pk_span_lanes *lanes;
    struct numbering traits, stacks, texts;
};

static void writer_deinit(struct writer *writer)
{
    struct numbering *all[] = {&writer->traits, &writer->stacks, &writer->texts};
    for (size_t i = 0; i < PK_COUNT(all); i++) {
        pk_vec_free(&all[i]->number_of_id);
        pk_vec_free(&all[i]->ids);
    }
}

static uint32_t number(struct numbering *numbering, uint32_t id)
{
    pk_vec_extend(&numbering->number_of_id, (size_t)id + 1);
    pk_vec_extend(&numbering->ids, 1);
    uint32_t *known = &numbering->number_of_id.items[id];
    if (id && !*known) {
        *known = (uint32_t)numbering->ids.count;
        pk_vec_push(&numbering->ids, id);
    }
    return *known;
}

static bool is_kernel(struct pk_span_frame frame)
{
    return frame.kind == PK_OBJECT_KERNEL || frame.kind == PK_OBJECT_MODULE;
}

/* The id that is numbered is twice the stack's, plus 1 for the part that is in the kernel. */
static uint32_t number_stack(struct writer *writer, uint32_t stack, bool kernel_only)
{
    if (!stack || (kernel_only && !is_kernel(pk_spans_frame(writer->lanes->source.spans, stack))))
        return number(&writer->stacks, 0);
    return number(&writer->stacks, 2 * stack + kernel_only);
}

static struct pk_span_frame frame_at(const struct writer *writer, size_t row)
{
    return row ? pk_spans_frame(writer->lanes->source.spans, writer->stacks.ids.items[row] / 2)
               : (struct pk_span_frame){0};
}

static uint32_t number_caller(struct writer *writer, size_t row)
{
    return number_stack(writer, frame_at(writer, row).caller, writer->stacks.ids.items[row] % 2);
}

/* From the end of the span before, whichever lane that is in: twice a rise, or a fall's less 1. */
static uint64_t gap_code(const struct pk_placed_span *spans, size_t i)
{
    int64_t before_ns = i ? spans[i - 1].start_ns + (int64_t)spans[i - 1].duration_ns : 0;
    int64_t gap_ns = spans[i].start_ns - before_ns;
    return gap_ns < 0 ? 2 * (uint64_t)-gap_ns - 1 : 2 * (uint64_t)gap_ns;
}

#define COLUMN(name, value) PK_SECTION_COLUMN(writer->out, name, PK_SECTION_PLAIN, count, i, value)

static void write_lanes(struct writer *writer)
{
    const struct pk_lane *lanes = writer->lanes->lanes.items;
    size_t count = writer->lanes->lanes.count;
    pk_section_begin_table(writer->out, "lanes", 0, count);
    COLUMN("depth", lanes[i].depth);
    COLUMN("spans", lanes[i].count);
    pk_section_end(writer->out);
}

static void write_spans(struct writer *writer)
{
    const struct pk_placed_span *spans = writer->lanes->spans.items;
    size_t count = writer->lanes->spans.count;
    pk_section_begin_table(writer->out, "spans", 0, count);
    COLUMN("gap", gap_code(spans, i));
    COLUMN("duration", spans[i].duration_ns);
    COLUMN("traits", number(&writer->traits, spans[i].traits));
    pk_section_end(writer->out);
}

static void write_traits(struct writer *writer)
{
#define TRAITS pk_span_traits(writer->lanes, writer->traits.ids.items[i])
    size_t count = writer->traits.ids.count;
    pk_section_begin_table(writer->out, "spanTraits", 0, count);
    COLUMN("kind", TRAITS->kind);
    COLUMN("state", TRAITS->state);
    COLUMN("partial", TRAITS->is_partial);
    COLUMN("error", TRAITS->error);
    COLUMN("cpu", TRAITS->cpu == PK_NO_CPU ? 0 : TRAITS->cpu + 1);
    COLUMN("name", number(&writer->texts, TRAITS->name));
    COLUMN("interrupt", number(&writer->texts, TRAITS->interrupt));
    COLUMN("stack", number_stack(writer, TRAITS->stack, false));
    COLUMN("wakerStack", number_stack(writer, TRAITS->waker_stack, TRAITS->hides_waker));
    COLUMN("task", TRAITS->task);
    COLUMN("waker", TRAITS->waker);
    COLUMN("ranInstead", TRAITS->ran_instead);
    pk_section_end(writer->out);
}

static void write_frames(struct writer *writer)
{
    for (size_t i = 0; i < writer->stacks.ids.count; i++)
        number_caller(writer, i);
    size_t count = writer->stacks.ids.count;
    pk_section_begin_table(writer->out, "spanFrames", 0, count);
    COLUMN("caller", number_caller(writer, i));
    COLUMN("symbol", number(&writer->texts, frame_at(writer, i).symbol));
    COLUMN("dso", number(&writer->texts, frame_at(writer, i).dso));
    COLUMN("file", number(&writer->texts, frame_at(writer, i).file));
    COLUMN("line", frame_at(writer, i).line);
    COLUMN("kernel", is_kernel(frame_at(writer, i)));
    pk_section_end(writer->out);
}

static void write_errors(const struct writer *writer)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map written = {0};
    pk_output_char(pk_json_key(writer->out, "errors"), '[');
    pk_vec_each(id, &writer->traits.ids) {
        uint32_t error = pk_span_traits(writer->lanes, *id)->error;
        if (!error || pk_map_get(&written, error))
            continue;
        pk_output_u64(pk_json_begin_item(writer->out, !written.count, "number"), error);
        pk_json_text_member(writer->out, "name", pk_errno_name(error));
        pk_output_char(writer->out, '}');
        pk_map_put(&written, error, true);
    }
    pk_output_char(writer->out, ']');
}

static void write_names(const struct writer *writer)
{
    struct pk_output *out = writer->out;
    const struct pk_spans *spans = writer->lanes->source.spans;
    pk_section_begin_json(out, "spanNames");
    pk_json_begin_item(out, true, "texts");
    pk_output_char(out, '[');
    pk_vec_each(id, &writer->texts.ids) {
        pk_section_name(pk_json_begin_item(out, !*id, "text"), pk_spans_text(spans, *id));
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
    PK_JSON_COLUMN(out, "kinds", PK_SPAN_KINDS, i, pk_json_word(out, pk_span_kind_names[i]));
    PK_JSON_COLUMN(out, "states", PK_SPAN_STATES, i, pk_json_word(out, pk_span_state_names[i]));
    write_errors(writer);
    pk_json_u64_member(out, "joinedNs", writer->lanes->joined_ns);
    pk_json_flag_member(out, "marksInterrupts", !(pk_spans_shortfalls(spans) & PK_LACKS_CONTEXT));
    pk_output_char(out, '}');
    pk_section_end(out);
}

void pk_flame_write_spans(const struct pk_flame *flame, struct pk_output *out)
{
    PK_CLEANUP(writer_deinit) struct writer writer = {out, .lanes = &flame->spans};
    if (!flame->spans.spans.count)
        return;
    write_lanes(&writer);
    write_spans(&writer);
    write_traits(&writer);
    write_frames(&writer);
    write_names(&writer);
}
