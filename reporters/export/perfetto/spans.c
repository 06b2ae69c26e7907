/* Spans as slices, and wake-ups as arrows. */
#include "reporters/export/perfetto/perfetto.h"
#include "reporters/view/json/fields_json.h"

/* Above those of tracks.c, which begin with a pid. */
#define FIRST_LANE_UUID (UINT64_C(1) << 63)

/*
 * A track whose slices never overlap. Spans come as they end and need not nest, so each takes the
 * first lane that is free. Perfetto draws a thread's tracks of one name as one.
 */
struct lane {
    uint64_t uuid, end_ns;
};

struct lane_key {
    uint64_t parent, row;
};

struct pk_perfetto_spans {
    struct pk_perfetto_tracks *tracks;
    struct pk_timeline_spans *source;
    struct pk_rows keys;
    PK_VEC(PK_VEC(struct lane)) lanes; /* by key */
    uint64_t lane_count, flow_count;
    struct pk_output text;
    struct pk_arena arena; /* for one span */
};

struct pk_perfetto_spans *pk_perfetto_spans_create(struct pk_perfetto_tracks *tracks,
                                                   struct pk_timeline_spans *source)
{
    struct pk_perfetto_spans *spans = PK_NEW(struct pk_perfetto_spans);
    *spans =
        (struct pk_perfetto_spans){.tracks = tracks, .source = source, .text = PK_OUTPUT_IN_MEMORY};
    return spans;
}

void pk_perfetto_spans_destroy(struct pk_perfetto_spans *spans)
{
    pk_vec_each(lanes, &spans->lanes)
        pk_vec_free(lanes);
    pk_vec_free(&spans->lanes);
    pk_rows_deinit(&spans->keys);
    pk_output_deinit(&spans->text);
    pk_arena_deinit(&spans->arena);
    free(spans);
}

static char *copy_text(struct pk_perfetto_spans *spans, const char *text)
{
    return pk_protobuf_text(&spans->arena, text, strlen(text));
}

static uint64_t take_lane(struct pk_perfetto_spans *spans, const struct pk_span *span,
                          uint32_t task)
{
    static const char *const names[PK_SPAN_KINDS] = {[PK_SPAN_WAIT] = PK_EVENT_OFF_CPU,
                                                     [PK_SPAN_SYSCALL] = "system calls",
                                                     [PK_SPAN_IO] = "block requests",
                                                     [PK_SPAN_CALL] = "calls",
                                                     [PK_SPAN_REGION] = "regions"};
    struct pk_track track = {.task = task, .cpu = span->cpu};
    struct lane_key key = {pk_perfetto_track_of(spans->tracks, track),
                           span->kind == PK_SPAN_RUNQUEUE ? PK_SPAN_WAIT : span->kind};
    uint32_t id = pk_rows_intern(&spans->keys, &key, sizeof key);
    pk_vec_extend(&spans->lanes, (size_t)id + 1);
    typeof(spans->lanes.items) lanes = &spans->lanes.items[id];
    size_t at = 0;
    while (at < lanes->count && lanes->items[at].end_ns > span->start_ns)
        at++;
    if (at == lanes->count) {
        pk_vec_push(lanes, {.uuid = FIRST_LANE_UUID + spans->lane_count++});
        Perfetto__TrackDescriptor descriptor = PERFETTO__TRACK_DESCRIPTOR__INIT;
        descriptor.name = copy_text(spans, names[key.row]);
        PK_SET(&descriptor, parent_uuid, key.parent);
        pk_perfetto_describe(spans->tracks, lanes->items[at].uuid, &descriptor);
    }
    lanes->items[at].end_ns = span->start_ns + span->duration_ns;
    return lanes->items[at].uuid;
}

static void annotate(struct pk_perfetto_spans *spans, Perfetto__DebugAnnotation *annotation,
                     const struct pk_field_entry *note)
{
    const struct pk_field_value *value = &note->value;
    *annotation = (Perfetto__DebugAnnotation)PERFETTO__DEBUG_ANNOTATION__INIT;
    annotation->name = pk_protobuf_text(&spans->arena, note->name.data, note->name.size);
    if (value->kind == PK_VALUE_NUMBER && pk_value_is_negative(value)) {
        PK_SET(annotation, int_value, (int64_t)value->number);
    } else if (value->kind == PK_VALUE_NUMBER) {
        PK_SET(annotation, uint_value, value->number);
    } else if (value->kind == PK_VALUE_TEXT) {
        annotation->string_value =
            pk_protobuf_text(&spans->arena, value->bytes.data, value->bytes.size);
    } else {
        spans->text.text.count = 0;
        pk_json_field_value(&spans->text, value);
        annotation->string_value = copy_text(spans, pk_output_string(&spans->text));
    }
}

static void add_notes(struct pk_perfetto_spans *spans, Perfetto__TrackEvent *event,
                      const pk_field_entry_vec *notes)
{
    Perfetto__DebugAnnotation *all = pk_arena_alloc(&spans->arena, notes->count * sizeof *all);
    event->debug_annotations = pk_arena_alloc(&spans->arena, notes->count * sizeof(void *));
    event->n_debug_annotations = notes->count;
    for (size_t i = 0; i < notes->count; i++)
        annotate(spans, event->debug_annotations[i] = &all[i], &notes->items[i]);
}

/* An instant on the waker's thread, or for an interrupt on its CPU. */
static void write_wake_up(struct pk_perfetto_spans *spans, const struct pk_span *span,
                          uint64_t flow)
{
    const struct pk_waker *waker = span->waker;
    struct pk_track track = {.task = pk_timeline_spans_task(spans->source, waker->thread),
                             .cpu = waker->cpu};
    spans->text.text.count = 0;
    pk_output_text(&spans->text, "wakes ");
    pk_timeline_spans_name_thread(spans->source, span->thread, &spans->text);
    Perfetto__DebugAnnotation message = PERFETTO__DEBUG_ANNOTATION__INIT;
    message.name = copy_text(spans, "message");
    message.string_value = copy_text(spans, pk_output_string(&spans->text));
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    PK_SET(&event, type, PERFETTO__TRACK_EVENT__TYPE__TYPE_INSTANT);
    event.name = copy_text(spans, "wake-up");
    PK_SET_ONE(&event, debug_annotations, &message);
    PK_SET_ONE(&event, flow_ids, flow);
    pk_perfetto_write_event(spans->tracks, pk_perfetto_track_of(spans->tracks, track),
                            span->start_ns, &event);
}

void pk_perfetto_write_span(struct pk_perfetto_spans *spans, const struct pk_span *span,
                            uint32_t task)
{
    uint64_t lane = take_lane(spans, span, task), flow = 0;
    Perfetto__TrackEvent begin = PERFETTO__TRACK_EVENT__INIT, end = PERFETTO__TRACK_EVENT__INIT;
    if (span->kind == PK_SPAN_RUNQUEUE && span->waker && !span->lacks_start) {
        write_wake_up(spans, span, flow = ++spans->flow_count);
        begin.terminating_flow_ids = &flow;
        begin.n_terminating_flow_ids = 1;
    }
    PK_SET(&begin, type, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN);
    begin.name = copy_text(spans, pk_timeline_span_label(spans->source, span));
    add_notes(spans, &begin, pk_timeline_span_notes(spans->source, span));
    pk_perfetto_write_event(spans->tracks, lane, span->start_ns, &begin);
    PK_SET(&end, type, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_END);
    pk_perfetto_write_event(spans->tracks, lane, span->start_ns + span->duration_ns, &end);
    pk_arena_clear(&spans->arena);
}
