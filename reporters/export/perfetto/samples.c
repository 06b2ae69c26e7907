/* Samples. Interned data belongs to a sequence, so each event sends its own. Ids are ours plus 1.
 */
#include "reporters/export/export.h"
#include "reporters/export/perfetto/perfetto.h"
#include "reporters/model/profile/code_class.h"

struct sequence {
    uint32_t id; /* 0 until it has begun */
    pk_u8_vec sent_named_frames, sent_nodes;
    struct pk_map mappings; /* by path and build ID */
    pk_u64_vec counts;      /* the event's running total on each CPU */
};

struct pk_perfetto_samples {
    struct pk_output *out;
    const struct pk_timeline *timeline;
    PK_VEC(struct sequence) sequences;
    pk_u64_vec frames;
    struct pk_output label;
    struct pk_arena arena; /* for one packet */
};

struct pk_perfetto_samples *pk_perfetto_samples_create(struct pk_output *out,
                                                       const struct pk_timeline *timeline)
{
    struct pk_perfetto_samples *samples = PK_NEW(struct pk_perfetto_samples);
    *samples = (struct pk_perfetto_samples){
        .out = out, .timeline = timeline, .label = PK_OUTPUT_IN_MEMORY};
    return samples;
}

void pk_perfetto_samples_destroy(struct pk_perfetto_samples *samples)
{
    pk_vec_each(sequence, &samples->sequences) {
        pk_vec_free(&sequence->sent_named_frames);
        pk_vec_free(&sequence->sent_nodes);
        pk_map_deinit(&sequence->mappings);
        pk_vec_free(&sequence->counts);
    }
    pk_vec_free(&samples->sequences);
    pk_vec_free(&samples->frames);
    pk_output_deinit(&samples->label);
    pk_arena_deinit(&samples->arena);
    free(samples);
}

static void send(struct pk_perfetto_samples *samples, const struct sequence *sequence,
                 Perfetto__TracePacket *packet, uint64_t time_ns)
{
    if (!packet->has_sequence_flags)
        PK_SET(packet, sequence_flags,
               PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__SEQ_NEEDS_INCREMENTAL_STATE);
    pk_perfetto_write_packet(samples->out, packet, sequence->id, time_ns);
    pk_arena_clear(&samples->arena);
}

static void send_interned(struct pk_perfetto_samples *samples, const struct sequence *sequence,
                          Perfetto__InternedData *data)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.interned_data = data;
    send(samples, sequence, &packet, PK_NO_TIME);
}

static void begin_sequence(struct pk_perfetto_samples *samples, struct sequence *sequence,
                           const char *event_name)
{
    sequence->id = PK_PERFETTO_PLAIN_SEQUENCE + 1 + (uint32_t)(sequence - samples->sequences.items);
    Perfetto__Timebase timebase = PERFETTO__TIMEBASE__INIT;
    timebase.name = pk_protobuf_text(&samples->arena, event_name, strlen(event_name));
    Perfetto__PerfSampleDefaults sample_defaults = PERFETTO__PERF_SAMPLE_DEFAULTS__INIT;
    sample_defaults.timebase = &timebase;
    Perfetto__TracePacketDefaults defaults = PERFETTO__TRACE_PACKET_DEFAULTS__INIT;
    defaults.perf_sample_defaults = &sample_defaults;
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.trace_packet_defaults = &defaults;
    PK_SET(&packet, sequence_flags,
           PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__SEQ_INCREMENTAL_STATE_CLEARED);
    send(samples, sequence, &packet, PK_NO_TIME);
}

static Perfetto__InternedString interned_bytes(uint64_t id, uint8_t *data, size_t size)
{
    Perfetto__InternedString string = PERFETTO__INTERNED_STRING__INIT;
    PK_SET(&string, iid, id);
    PK_SET(&string, str, ((ProtobufCBinaryData){size, data}));
    return string;
}

static Perfetto__InternedString interned_text(struct pk_perfetto_samples *samples, uint64_t id,
                                              const char *text)
{
    char *copy = pk_protobuf_text(&samples->arena, text, strlen(text));
    return interned_bytes(id, (uint8_t *)copy, strlen(copy));
}

static uint64_t send_mapping(struct pk_perfetto_samples *samples, struct sequence *sequence,
                             const struct pk_named_frame *named_frame)
{
    uint64_t key = pk_pair(named_frame->path, named_frame->build_id),
             id = pk_map_get(&sequence->mappings, key);
    if (id)
        return id;
    id = sequence->mappings.count + 1;
    pk_map_put(&sequence->mappings, key, id);

    const struct pk_strings *texts = &samples->timeline->tree.named_frames.texts;
    const char *path = pk_strings_get(texts, named_frame->path).data;
    /* Perfetto puts a slash before each part of a path. */
    Perfetto__InternedString path_string = interned_text(samples, id, path + (*path == '/'));
    uint8_t bytes[PK_LONGEST_BUILD_ID];
    size_t size = pk_build_id_bytes(pk_strings_get(texts, named_frame->build_id).data, bytes);
    Perfetto__InternedString build_id = interned_bytes(id, bytes, size);
    Perfetto__Mapping mapping = PERFETTO__MAPPING__INIT;
    PK_SET(&mapping, iid, id);
    PK_SET(&mapping, build_id, id);
    PK_SET_ONE(&mapping, path_string_ids, id);

    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    PK_SET_ONE(&data, mapping_paths, &path_string);
    PK_SET_ONE(&data, build_ids, &build_id);
    PK_SET_ONE(&data, mappings, &mapping);
    send_interned(samples, sequence, &data);
    return id;
}

static void send_frame(struct pk_perfetto_samples *samples, struct sequence *sequence, uint32_t id)
{
    struct pk_named_frame named_frame =
        pk_named_frames_get(&samples->timeline->tree.named_frames, id);
    Perfetto__Frame frame = PERFETTO__FRAME__INIT;
    PK_SET(&frame, iid, id + 1);
    PK_SET(&frame, function_name_id, id + 1);
    PK_SET(&frame, mapping_id, send_mapping(samples, sequence, &named_frame));
    PK_SET(&frame, rel_pc, 0);

    samples->label.text.count = 0;
    pk_named_frames_label(&samples->timeline->tree.named_frames, id, &samples->label);
    Perfetto__InternedString name =
        interned_text(samples, id + 1, pk_output_string(&samples->label));
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    PK_SET_ONE(&data, function_names, &name);
    PK_SET_ONE(&data, frames, &frame);
    send_interned(samples, sequence, &data);
}

static bool is_first_use(pk_u8_vec *sent, uint32_t id)
{
    pk_vec_extend(sent, id + 1);
    bool first = !sent->items[id];
    sent->items[id] = true;
    return first;
}

static void send_stack(struct pk_perfetto_samples *samples, struct sequence *sequence,
                       uint32_t leaf)
{
    const struct pk_node *nodes = samples->timeline->tree.nodes.items;
    size_t depth = 0;
    for (uint32_t node = leaf; nodes[node].parent; node = nodes[node].parent)
        depth++;
    pk_vec_extend(&samples->frames, depth);
    Perfetto__Callstack stack = PERFETTO__CALLSTACK__INIT;
    PK_SET(&stack, iid, leaf);
    stack.n_frame_ids = depth;
    stack.frame_ids = samples->frames.items;
    for (uint32_t node = leaf; depth; node = nodes[node].parent) {
        if (is_first_use(&sequence->sent_named_frames, nodes[node].named_frame))
            send_frame(samples, sequence, nodes[node].named_frame);
        samples->frames.items[--depth] = nodes[node].named_frame + 1;
    }
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    PK_SET_ONE(&data, callstacks, &stack);
    send_interned(samples, sequence, &data);
}

void pk_perfetto_write_sample(struct pk_perfetto_samples *samples,
                              const struct pk_timeline_sample *sample, const char *event_name)
{
    const struct pk_call_tree *tree = &samples->timeline->tree;
    struct pk_track track = pk_timeline_track(samples->timeline, sample->track);
    pk_vec_extend(&samples->sequences, track.event + 1);
    struct sequence *sequence = &samples->sequences.items[track.event];
    if (!sequence->id)
        begin_sequence(samples, sequence, event_name);
    if (is_first_use(&sequence->sent_nodes, sample->node))
        send_stack(samples, sequence, sample->node);

    uint32_t cpu = track.cpu == PK_NO_CPU ? 0 : track.cpu;
    pk_vec_extend(&sequence->counts, cpu + 1);
    struct pk_timeline_thread task = pk_timeline_task(samples->timeline, track.task);
    bool in_kernel =
        pk_code_class_of(&tree->named_frames, pk_call_tree_node(tree, sample->node).named_frame) ==
        PK_CODE_KERNEL;
    Perfetto__PerfSample perf_sample = PERFETTO__PERF_SAMPLE__INIT;
    PK_SET(&perf_sample, cpu, cpu);
    PK_SET(&perf_sample, pid, (uint32_t)PK_MAX(task.pid < 0 ? task.tid : task.pid, 0));
    PK_SET(&perf_sample, tid, (uint32_t)PK_MAX(task.tid, 0));
    PK_SET(&perf_sample, callstack_iid, sample->node);
    PK_SET(&perf_sample, cpu_mode,
           in_kernel ? PERFETTO__PERF_SAMPLE__CPU_MODE__MODE_KERNEL
                     : PERFETTO__PERF_SAMPLE__CPU_MODE__MODE_USER);
    PK_SET(&perf_sample, timebase_count, sequence->counts.items[cpu] += sample->cost.period);
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.perf_sample = &perf_sample;
    send(samples, sequence, &packet, sample->time_ns);
}

void pk_perfetto_write_loss(struct pk_output *out, const struct pk_loss *loss)
{
    if (loss->kind == PK_LOSS_THROTTLE || loss->kind == PK_LOSS_UNDECODED)
        return;
    Perfetto__PerfSample perf_sample = PERFETTO__PERF_SAMPLE__INIT;
    PK_SET(&perf_sample, cpu, loss->cpu == PK_NO_CPU ? 0 : loss->cpu);
    PK_SET(&perf_sample, kernel_records_lost, PK_MAX(loss->count, 1U));
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.perf_sample = &perf_sample;
    pk_perfetto_write_packet(out, &packet, PK_PERFETTO_PLAIN_SEQUENCE, loss->time_ns);
}
