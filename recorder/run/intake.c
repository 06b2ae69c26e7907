#include "recorder/run/intake.h"

#include "format/command/command.h"
#include "readers/perf/decode/decoder.h"
#include "readers/perf/records/record.h"
#include "readers/runtimes/hotspot/hotspot.h"
#include "recorder/rings/layout.h"
#include "recorder/rings/overflow.h"

enum {
    BATCH = 32,
    SHORTENED_COPY_BYTES = 4096,
    MOST_EIGHTHS_WAITING = 3, /* of a ring */
    MOST_EIGHTHS_WAITING_A_ROUND = 6,
};

/* A record in its ring. */
struct arrival {
    const struct perf_event_header *record;
    bool has_copy;
    struct pk_sample_copy copy;
    enum pk_unwound_part unwound;
    size_t frame_count;
    struct pk_copy_end end;
};

static bool add_without_copy(struct pk_intake *intake, const struct perf_event_header *record,
                             const struct pk_sample_head *head, enum pk_priority priority)
{
    size_t head_size = PK_MIN(sizeof *head, record->size);
    const struct pk_bytes parts[] = {{(const char *)head, head_size},
                                     {(const char *)record + head_size, record->size - head_size}};
    return pk_queue_add(intake->setup.queue, priority, parts, PK_COUNT(parts));
}

/* Puts `stack` in the place of the sample's copy. */
static bool add_with_stack(struct pk_intake *intake, const struct arrival *sample,
                           struct pk_sample_head head, struct pk_bytes stack,
                           enum pk_priority priority)
{
    const struct pk_stack_copies *copies = &intake->setup.copies;
    const char *bytes = (const char *)sample->record;
    size_t before_size = (size_t)((const char *)sample->copy.size_field - bytes);
    size_t head_size = PK_MIN(sizeof head, before_size);
    /* At least a word stays, since a copy of size 0 has no field for its use. */
    size_t end_size = sample->unwound == PK_UNWOUND_COPY ? sizeof sample->end : 0;
    uint64_t used = stack.size + end_size,
             size = PK_MAX((used + 7) & ~UINT64_C(7), sizeof(uint64_t));
    head.header.size -= (uint16_t)(copies->size - size);
    const struct pk_bytes parts[] = {
        {(const char *)&head, head_size},
        {bytes + head_size, before_size - head_size},
        {(const char *)&size, sizeof size},
        {stack.data, size - end_size},
        {(const char *)&sample->end, end_size},
        {(const char *)&used, sizeof used},
        {(const char *)(sample->copy.used_field + 1), copies->after_size},
    };
    return pk_queue_add(intake->setup.queue, priority, parts, PK_COUNT(parts));
}

static bool add_sample(struct pk_intake *intake, const struct arrival *sample,
                       struct pk_sample_head *head, const struct pk_unwound *frames,
                       enum pk_priority priority)
{
    if (!sample->has_copy)
        return add_without_copy(intake, sample->record, head, priority);
    struct pk_bytes stack = pk_sample_copy_bytes(sample->copy);
    if (sample->unwound) {
        head->header.misc |= (uint16_t)(sample->unwound << PK_PERF_MISC_UNWOUND_SHIFT);
        stack = (struct pk_bytes){(const char *)frames, sample->frame_count * sizeof *frames};
    }
    if (add_with_stack(intake, sample, *head, stack, priority))
        return true;
    /* Its innermost frames are better than no sample. */
    bool is_cut = !sample->unwound && stack.size > SHORTENED_COPY_BYTES;
    stack.size = is_cut ? SHORTENED_COPY_BYTES : stack.size;
    bool is_added = priority == PK_PRIORITY_SAMPLE &&
                    add_with_stack(intake, sample, *head, stack, PK_PRIORITY_SHORTENED);
    intake->counts.cut_stacks += is_added && is_cut;
    return is_added;
}

static bool add_sideband(const struct pk_intake *intake, const struct perf_event_header *record)
{
    struct pk_mapped_file file;
    if (intake->setup.namer && pk_perf_mapped_file(record, &file)) {
        file.time_ns = pk_record_trailer(record)->time_ns;
        pk_namer_pin(intake->setup.namer, &file);
        /* A JVM may be gone before its first sample would be decoded. */
        if (intake->setup.copies.size && pk_is_jvm_library(file.path))
            pk_queue_hurry(intake->setup.queue, file.time_ns);
    }
    return pk_queue_add(intake->setup.queue, PK_PRIORITY_SIDEBAND,
                        &(struct pk_bytes){(const char *)record, record->size}, 1);
}

static void take_sample(struct pk_intake *intake, struct pk_ring *ring,
                        const struct arrival *sample, const struct pk_unwound *frames)
{
    struct pk_sample_head head = {0};
    memcpy(&head, sample->record, PK_MIN(sizeof head, sample->record->size));
    ring->last_sample_ns = head.time_ns;
    if (ring->use == PK_RING_STACKS) {
        intake->counts.lost_stacks += !add_sample(intake, sample, &head, frames, PK_PRIORITY_STACK);
        return;
    }
    bool is_replaced = pk_interpreters_replace(intake->setup.interpreters, &head);
    intake->counts.samples += is_replaced;
    if (intake->setup.meter && !pk_meter_take_sample(intake->setup.meter, &head, is_replaced))
        return;
    intake->counts.samples++;
    ring->dropped += !add_sample(intake, sample, &head, frames, PK_PRIORITY_SAMPLE);
}

static void take_record(struct pk_intake *intake, struct pk_ring *ring,
                        const struct arrival *arrival, const struct pk_unwound *frames)
{
    const struct perf_event_header *record = arrival->record;
    struct pk_meter *meter = intake->setup.meter;
    if (ring->use == PK_RING_TRACKING)
        pk_early_note(intake->setup.early, record);
    if (!pk_dedup_keep(intake->setup.dedup, record))
        return;
    if (record->type == PERF_RECORD_SAMPLE) {
        take_sample(intake, ring, arrival, frames);
        return;
    }
    if (ring->use == PK_RING_STACKS) /* its losses are read at the end */
        return;
    if (meter && !pk_meter_take_sideband(meter, ring, record))
        return;
    pk_interpreters_note(intake->setup.interpreters, record);
    bool queued = add_sideband(intake, record);
    if (record->type != PERF_RECORD_LOST) {
        ring->dropped += !queued;
        return;
    }
    uint64_t count = ((const struct pk_lost_record *)record)->count;
    ring->reported_lost += count;
    *(queued ? &intake->counts.lost : &ring->dropped) += count;
}

static void report_dropped(struct pk_intake *intake, struct pk_ring *ring,
                           enum pk_priority priority)
{
    struct pk_lost_record record = {
        .header = {.type = PERF_RECORD_LOST, .size = sizeof record},
        .id = ring->event_id,
        .count = ring->dropped,
        .trailer = {.time_ns = pk_monotonic_ns(), .cpu = ring->cpu, .id = ring->event_id},
    };
    if (pk_queue_add(intake->setup.queue, priority,
                     &(struct pk_bytes){(const char *)&record, sizeof record}, 1)) {
        intake->counts.lost += ring->dropped;
        ring->dropped = 0;
    }
}

/*
 * The kernel tells of an overflow with the next record, and there will be none. Its count also
 * holds samples that were never taken, such as late ticks of a timer: all of it, if the ring never
 * filled, or if a strobe filled it with samples that were spare.
 */
static void count_untold_losses(struct pk_intake *intake, struct pk_ring *ring)
{
    const struct pk_meter *meter = intake->setup.meter;
    bool overflowed = ring->was_crowded && !(meter && pk_meter_strobes_into(meter, ring));
    if (ring->use == PK_RING_STACKS)
        intake->counts.lost_stacks += ring->kernel_lost;
    else if (ring->kernel_lost > ring->reported_lost)
        *(overflowed ? &ring->dropped : &intake->counts.missed) +=
            ring->kernel_lost - ring->reported_lost;
}

/* ---- A ring ---- */

static void unwind(const struct pk_drain_setup *setup, const struct pk_ring *ring,
                   struct arrival *arrival, pk_unwound_vec *frames)
{
    size_t before = frames->count;
    arrival->has_copy = arrival->record->type == PERF_RECORD_SAMPLE &&
                        pk_sample_find_copy(arrival->record, &setup->copies, &arrival->copy);
    /* Other tracking rings may yet tell of mappings that are older than a sample in this one. */
    arrival->unwound =
        arrival->has_copy && ring->use != PK_RING_TRACKING
            ? pk_early_unwind(setup->early, arrival->record, arrival->copy, frames, &arrival->end)
            : PK_UNWOUND_NONE;
    arrival->frame_count = frames->count - before;
}

/*
 * Where rules are missing, as at the start, copies are better left in the ring for a moment: the
 * decoder soon has the rules from the first few. Those that it has told of already serve from the
 * next round on, and each copy would put that off.
 */
static bool must_wait(const struct pk_intake *intake, const struct pk_ring *ring,
                      const struct arrival *arrival, uint64_t position, size_t *copied_bytes)
{
    if (!arrival->has_copy || arrival->unwound || ring->use != PK_RING_SAMPLES)
        return false;
    size_t eighths = pk_early_has_news(intake->setup.early) ? MOST_EIGHTHS_WAITING_A_ROUND
                                                            : MOST_EIGHTHS_WAITING;
    bool has_room = ring->mark - position < ring->size / 8 * eighths;
    bool has_share = *copied_bytes < intake->copy_share;
    *copied_bytes += pk_sample_copy_bytes(arrival->copy).size;
    return has_room && !has_share && !intake->is_last;
}

/* False when the rest is to wait. */
static bool take_batch(struct pk_intake *intake, struct pk_ring *ring,
                       struct pk_intake_scratch *scratch, size_t *copied_bytes)
{
    struct arrival arrivals[BATCH], *end = arrivals;
    size_t first_frame = scratch->frames.count = 0;
    bool waits = false;
    for (uint64_t at = ring->control->data_tail;
         !waits && end < arrivals + BATCH && at != ring->mark; end += !waits) {
        uint64_t position = at;
        end->record = pk_ring_next(ring, &at, &scratch->wrapped);
        unwind(&intake->setup, ring, end, &scratch->frames);
        waits = must_wait(intake, ring, end, position, copied_bytes);
    }
    PK_LOCKED(&intake->lock);
    if (waits)
        intake->taken_ns =
            PK_MIN(intake->taken_ns, ((const struct pk_sample_head *)end->record)->time_ns - 1);
    for (const struct arrival *arrival = arrivals; arrival < end; arrival++) {
        take_record(intake, ring, arrival,
                    arrival->frame_count ? scratch->frames.items + first_frame : NULL);
        first_frame += arrival->frame_count;
        pk_ring_release(ring, ring->control->data_tail + arrival->record->size);
    }
    return !waits;
}

void pk_intake_ring(struct pk_intake *intake, struct pk_ring *ring,
                    struct pk_intake_scratch *scratch)
{
    bool was_full = ring->use != PK_RING_STACKS && pk_report_if_full(ring, intake->setup.queue);
    ring->was_crowded |= pk_ring_is_crowded(ring);
    size_t copied_bytes = 0;
    while (ring->control->data_tail != ring->mark &&
           take_batch(intake, ring, scratch, &copied_bytes))
        continue;
    if (!was_full && !intake->is_last && !ring->dropped)
        return;
    PK_LOCKED(&intake->lock);
    if (intake->is_last)
        count_untold_losses(intake, ring);
    if (ring->dropped)
        report_dropped(intake, ring, intake->is_last ? PK_PRIORITY_FINAL : PK_PRIORITY_SAMPLE);
    if (ring->use == PK_RING_TRACKING)
        pk_early_forget_all(intake->setup.early);
}
