/* A track for each thread, or for each CPU where no one thread ran, and what is drawn on it. */
#include "reporters/export/perfetto/perfetto.h"

enum track_kind {
    TRACK_PROCESS = 1,
    TRACK_THREAD,
    TRACK_CPU,
};

struct slice {
    uint64_t start_ns, end_ns;
    uint32_t node;
    bool is_partial;
};

/* A slice's beginning or end. */
struct edge {
    uint64_t time_ns;
    uint32_t node; /* 0 for an end */
    bool is_partial;
};

/* The calls of one track that have returned while their outermost caller has not. */
struct pending {
    PK_VEC(struct slice) slices; /* callees before their callers */
    uint64_t latest_ns;          /* of the edges written */
};

struct pk_perfetto_tracks {
    struct pk_output *out;
    const struct pk_timeline *timeline;
    pk_u8_vec introduced;  /* by task */
    struct pk_map pending; /* by track */
    struct pk_map named;   /* the tracks of processes and CPUs */
    PK_VEC(struct edge) edges;
    PK_VEC(struct slice) open;
    struct pk_arena arena; /* for one packet */
};

struct pk_perfetto_tracks *pk_perfetto_tracks_create(struct pk_output *out,
                                                     const struct pk_timeline *timeline)
{
    struct pk_perfetto_tracks *tracks = PK_NEW(struct pk_perfetto_tracks);
    tracks->out = out;
    tracks->timeline = timeline;
    return tracks;
}

void pk_perfetto_tracks_destroy(struct pk_perfetto_tracks *tracks)
{
    for (size_t i = 0; i < tracks->pending.capacity; i++) {
        struct pending *pending = (struct pending *)(uintptr_t)tracks->pending.slots[i].value;
        if (pending)
            pk_vec_free(&pending->slices);
        free(pending);
    }
    pk_vec_free(&tracks->introduced);
    pk_map_deinit(&tracks->pending);
    pk_map_deinit(&tracks->named);
    pk_vec_free(&tracks->edges);
    pk_vec_free(&tracks->open);
    pk_arena_deinit(&tracks->arena);
    free(tracks);
}

static char *packet_text(struct pk_perfetto_tracks *tracks, const char *text)
{
    return text ? pk_protobuf_text(&tracks->arena, text, strlen(text)) : NULL;
}

void pk_perfetto_describe(struct pk_perfetto_tracks *tracks, uint64_t uuid,
                          Perfetto__TrackDescriptor *descriptor)
{
    PK_SET(descriptor, uuid, uuid);
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.track_descriptor = descriptor;
    pk_perfetto_write_packet(tracks->out, &packet, PK_PERFETTO_PLAIN_SEQUENCE, PK_NO_TIME);
    pk_arena_clear(&tracks->arena);
}

static void describe_process(struct pk_perfetto_tracks *tracks, int32_t pid, const char *name)
{
    Perfetto__ProcessDescriptor process = PERFETTO__PROCESS_DESCRIPTOR__INIT;
    PK_SET(&process, pid, pid);
    process.process_name = packet_text(tracks, name);
    Perfetto__TrackDescriptor descriptor = PERFETTO__TRACK_DESCRIPTOR__INIT;
    descriptor.process = &process;
    uint64_t uuid = pk_pair(TRACK_PROCESS, (uint32_t)pid);
    pk_map_put(&tracks->named, uuid, true);
    pk_perfetto_describe(tracks, uuid, &descriptor);
}

static int32_t process_of(struct pk_timeline_thread task)
{
    return task.pid > 0 ? task.pid : task.tid;
}

/* Perfetto refuses a track whose process changes, so both ids make up a thread's. */
static uint64_t thread_track(struct pk_timeline_thread task)
{
    return pk_pair((uint32_t)process_of(task) << 2 | TRACK_THREAD, (uint32_t)task.tid);
}

void pk_perfetto_introduce(struct pk_perfetto_tracks *tracks, uint32_t id)
{
    pk_vec_extend(&tracks->introduced, id + 1);
    if (tracks->introduced.items[id])
        return;
    tracks->introduced.items[id] = true;
    struct pk_timeline_thread task = pk_timeline_task(tracks->timeline, id);
    if (task.tid <= 0)
        return;
    int32_t pid = process_of(task);
    if (pid == task.tid || !pk_map_get(&tracks->named, pk_pair(TRACK_PROCESS, (uint32_t)pid)))
        describe_process(tracks, pid, pk_timeline_comm(tracks->timeline, id));

    Perfetto__ThreadDescriptor thread = PERFETTO__THREAD_DESCRIPTOR__INIT;
    PK_SET(&thread, pid, pid);
    PK_SET(&thread, tid, task.tid);
    thread.thread_name = packet_text(tracks, pk_timeline_comm(tracks->timeline, id));
    Perfetto__TrackDescriptor descriptor = PERFETTO__TRACK_DESCRIPTOR__INIT;
    descriptor.thread = &thread;
    pk_perfetto_describe(tracks, thread_track(task), &descriptor);
}

uint64_t pk_perfetto_track_of(struct pk_perfetto_tracks *tracks, struct pk_track track)
{
    struct pk_timeline_thread task = pk_timeline_task(tracks->timeline, track.task);
    if (task.tid > 0) {
        pk_perfetto_introduce(tracks, track.task);
        return thread_track(task);
    }
    uint64_t uuid = pk_pair(TRACK_CPU, track.cpu);
    if (!pk_map_get(&tracks->named, uuid)) {
        PK_AUTO_FREE char *name =
            track.cpu == PK_NO_CPU ? pk_strdup("Trace") : pk_format("CPU %u", track.cpu);
        Perfetto__TrackDescriptor descriptor = PERFETTO__TRACK_DESCRIPTOR__INIT;
        descriptor.name = name;
        pk_map_put(&tracks->named, uuid, true);
        pk_perfetto_describe(tracks, uuid, &descriptor);
    }
    return uuid;
}

void pk_perfetto_write_event(struct pk_perfetto_tracks *tracks, uint64_t uuid, uint64_t time_ns,
                             Perfetto__TrackEvent *event)
{
    PK_SET(event, track_uuid, uuid);
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.track_event = event;
    pk_perfetto_write_packet(tracks->out, &packet, PK_PERFETTO_PLAIN_SEQUENCE, time_ns);
    pk_arena_clear(&tracks->arena);
}

static char *node_name(struct pk_perfetto_tracks *tracks, uint32_t node)
{
    const struct pk_call_tree *tree = &tracks->timeline->tree;
    struct pk_named_frame named_frame =
        pk_named_frames_get(&tree->named_frames, pk_call_tree_node(tree, node).named_frame);
    return packet_text(tracks, pk_named_frames_text(&tree->named_frames, named_frame.symbol));
}

static void write_edge(struct pk_perfetto_tracks *tracks, uint64_t uuid, struct edge edge)
{
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    PK_SET(&event, type,
           edge.node ? PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN
                     : PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_END);
    event.name = node_name(tracks, edge.node);
    Perfetto__DebugAnnotation mark = PERFETTO__DEBUG_ANNOTATION__INIT;
    Perfetto__DebugAnnotation *marks = &mark;
    if (edge.is_partial) {
        mark.name = packet_text(tracks, "partial");
        mark.string_value = packet_text(tracks, "the trace holds only a part of this call");
        event.debug_annotations = &marks;
        event.n_debug_annotations = 1;
    }
    pk_perfetto_write_event(tracks, uuid, edge.time_ns, &event);
}

/* Begins the open slices, innermost first, until `caller` is the innermost. */
static void begin_slices(struct pk_perfetto_tracks *tracks, uint32_t caller)
{
    while (tracks->open.count && tracks->open.items[tracks->open.count - 1].node != caller) {
        struct slice slice = tracks->open.items[--tracks->open.count];
        pk_vec_push(&tracks->edges, (struct edge){slice.start_ns, slice.node, slice.is_partial});
    }
}

/*
 * Read backwards, calls in order of return give their edges in reverse, properly nested. Times are
 * then kept from going back, as those of text, which are rounded to microseconds, would.
 */
static void write_slices(struct pk_perfetto_tracks *tracks, uint64_t uuid, struct pending *pending)
{
    while (pending->slices.count) {
        struct slice slice = pending->slices.items[--pending->slices.count];
        begin_slices(tracks, pk_call_tree_node(&tracks->timeline->tree, slice.node).parent);
        pk_vec_push(&tracks->edges, (struct edge){.time_ns = slice.end_ns});
        pk_vec_push(&tracks->open, slice);
    }
    begin_slices(tracks, 0);
    while (tracks->edges.count) {
        struct edge edge = tracks->edges.items[--tracks->edges.count];
        edge.time_ns = pending->latest_ns = PK_MAX(pending->latest_ns, edge.time_ns);
        write_edge(tracks, uuid, edge);
    }
}

void pk_perfetto_add_call(struct pk_perfetto_tracks *tracks,
                          const struct pk_timeline_sample *sample)
{
    uint64_t uuid =
        pk_perfetto_track_of(tracks, pk_timeline_track(tracks->timeline, sample->track));
    struct pending *pending = pk_map_get_pointer(&tracks->pending, uuid);
    if (!pending) {
        pending = PK_NEW(struct pending);
        pk_map_put_pointer(&tracks->pending, uuid, pending);
    }
    const struct pk_call_tree *tree = &tracks->timeline->tree;
    uint32_t node = pk_call_is_marked(sample->call) ? pk_call_tree_node(tree, sample->node).parent
                                                    : sample->node;
    pk_vec_push(&pending->slices, (struct slice){sample->call->start_ns, sample->time_ns, node,
                                                 sample->call->kind == PK_CALL_PARTIAL});
    if (pk_call_tree_node(tree, node).parent == tracks->timeline->root)
        write_slices(tracks, uuid, pending);
}

void pk_perfetto_flush_calls(struct pk_perfetto_tracks *tracks)
{
    for (size_t i = 0; i < tracks->pending.capacity; i++) {
        struct pk_map_slot slot = tracks->pending.slots[i];
        if (!slot.value)
            continue;
        struct pending *pending = (struct pending *)(uintptr_t)slot.value;
        write_slices(tracks, slot.key, pending);
        pending->latest_ns = 0;
    }
}

static void write_instant(struct pk_perfetto_tracks *tracks, uint64_t uuid, uint64_t time_ns,
                          char *name, Perfetto__DebugAnnotation *annotation)
{
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    PK_SET(&event, type, PERFETTO__TRACK_EVENT__TYPE__TYPE_INSTANT);
    event.name = name;
    PK_SET_ONE(&event, debug_annotations, annotation);
    pk_perfetto_write_event(tracks, uuid, time_ns, &event);
}

void pk_perfetto_write_instant(struct pk_perfetto_tracks *tracks, struct pk_track track,
                               uint64_t time_ns, const char *name, struct pk_bytes text)
{
    uint64_t uuid = pk_perfetto_track_of(tracks, track);
    Perfetto__DebugAnnotation message = PERFETTO__DEBUG_ANNOTATION__INIT;
    message.name = packet_text(tracks, "message");
    message.string_value = pk_protobuf_text(&tracks->arena, text.data, text.size);
    write_instant(tracks, uuid, time_ns, packet_text(tracks, name), &message);
}

void pk_perfetto_write_unsampled(struct pk_perfetto_tracks *tracks,
                                 const struct pk_timeline_sample *sample)
{
    uint64_t uuid =
        pk_perfetto_track_of(tracks, pk_timeline_track(tracks->timeline, sample->track));
    Perfetto__DebugAnnotation time = PERFETTO__DEBUG_ANNOTATION__INIT;
    time.name = packet_text(tracks, "cpu_ns");
    PK_SET(&time, uint_value, sample->cost.period);
    write_instant(tracks, uuid, sample->time_ns, node_name(tracks, sample->node), &time);
}
