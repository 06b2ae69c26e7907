/* Judges the records of a batch. spec/man/pkfilter.md states these rules for users. */
#include "filters/select/selector.h"
#include "format/codec/coding.h"

static bool on_cpu(const struct pk_selector *selector, uint32_t cpu)
{
    if (cpu < selector->cpus.count)
        return selector->cpus.items[cpu];
    return !selector->cpus.count || (cpu == PK_NO_CPU && selector->takes_every_cpu);
}

static bool overlaps_times(const struct pk_selector *selector, uint64_t first_ns, uint64_t last_ns)
{
    pk_vec_each(range, &selector->times)
        if (range->first <= last_ns && range->last >= first_ns)
            return true;
    return !selector->time_ranges.count;
}

bool pk_selector_has_time(const struct pk_selector *selector, uint64_t time_ns)
{
    return overlaps_times(selector, time_ns, time_ns);
}

static bool cuts_waits(const struct pk_selector *selector)
{
    return selector->time_ranges.count && selector->waits.longest_ns;
}

static bool selects_code(const struct pk_selector *selector)
{
    return selector->selection->dsos.count || selector->selection->symbols.count;
}

/* Whether only what has a stack can be selected. */
static bool needs_stack(const struct pk_selector *selector)
{
    return selects_code(selector) || selector->selection->focus.count;
}

/* Whether a process is known to be selected only once one of its records is. */
static bool needs_survivors(const struct pk_selector *selector)
{
    return selector->selection->tids.count || selector->selection->comms.count ||
           needs_stack(selector) || selector->selection->where_is_private;
}

static unsigned thread_match(const struct pk_selector *selector, uint32_t thread)
{
    return pk_selection_is_private(selector->selection) ? selector->matcher.threads.items[thread]
                                                        : PK_MATCH_THREAD;
}

static enum pk_truth where_of(const struct pk_selector *selector,
                              const struct pk_dictionary *dictionary, uint32_t thread, uint32_t cpu)
{
    return selector->where ? pk_where_judge_thread(selector->where, dictionary, thread, cpu)
                           : PK_TRUE;
}

bool pk_selector_has_thread(const struct pk_selector *selector,
                            const struct pk_dictionary *dictionary, uint32_t thread)
{
    return thread_match(selector, thread) == PK_MATCH_THREAD &&
           where_of(selector, dictionary, thread, PK_NO_CPU) != PK_FALSE;
}

static void survive(struct pk_selector *selector, const struct pk_dictionary *dictionary,
                    uint32_t thread)
{
    uint64_t key = pk_process_key(&dictionary->threads[thread]);
    if (pk_map_get(&selector->survivors, key))
        return;
    pk_map_put(&selector->survivors, key, true);
    pk_vec_push(&selector->new_survivors, key);
}

/* ---- Samples, a column at a time ---- */

enum {
    MASK_BITS = 32
};

PK_VECTORISED static void narrow_by_mask(uint8_t *restrict keep, const uint32_t *values,
                                         size_t count, uint32_t mask)
{
    for (size_t i = 0; i < count; i++)
        keep[i] &= (uint8_t)((values[i] < MASK_BITS) & mask >> values[i] % MASK_BITS);
}

/* Keeps the rows whose value's verdict has all of `bits`; a value past the verdicts has none. */
static void narrow(uint8_t *restrict keep, const uint32_t *values, size_t count, pk_u8_vec verdicts,
                   unsigned bits)
{
    if (verdicts.count <= MASK_BITS) {
        uint32_t mask = 0;
        for (size_t value = 0; value < verdicts.count; value++)
            mask |= (uint32_t)((verdicts.items[value] & bits) == bits) << value;
        narrow_by_mask(keep, values, count, mask);
        return;
    }
    for (size_t i = 0; i < count; i++)
        keep[i] &= values[i] < verdicts.count && (verdicts.items[values[i]] & bits) == bits;
}

PK_VECTORISED static void narrow_by_marks(uint8_t *restrict keep, const uint8_t *marks,
                                          size_t count)
{
    for (size_t i = 0; i < count; i++)
        keep[i] &= marks[i];
}

static void mark_times(uint8_t *restrict keep, const uint64_t *times_ns, size_t count,
                       const pk_range_vec *ranges)
{
    memset(keep, false, count);
    pk_vec_each(range, ranges) {
        struct pk_range times = *range;
        for (size_t i = 0; i < count; i++)
            keep[i] |= times_ns[i] - times.first <= times.last - times.first;
    }
}

static void narrow_by_code(struct pk_selector *selector, const struct pk_dictionary *dictionary,
                           const struct pk_samples *samples, uint8_t *keep)
{
    struct pk_matcher *matcher = &selector->matcher;
    pk_matcher_judge_stacks(matcher, dictionary, samples);
    if (!selector->waits.longest_ns) {
        narrow(keep, samples->stack, samples->count, matcher->stacks, PK_MATCHES);
        return;
    }
    for (size_t i = 0; i < samples->count; i++)
        keep[i] &= selector->waits.is_wait.items[samples->event[i]]
                       ? pk_matcher_accepts_wait(matcher, dictionary, samples->stack[i])
                       : matcher->stacks.items[samples->stack[i]] == PK_MATCHES;
}

static void mark_samples(struct pk_selector *selector, const struct pk_dictionary *dictionary,
                         const struct pk_samples *samples, const uint8_t *holds, uint8_t *keep)
{
    const struct pk_selection *selection = selector->selection;
    const struct pk_matcher *matcher = &selector->matcher;
    size_t count = samples->count;
    if (selector->time_ranges.count)
        mark_times(keep, samples->time_ns, count, &selector->times);
    if (cuts_waits(selector))
        pk_wait_cutter_mark(&selector->cutter, &selector->waits, samples, keep);
    for (size_t i = 0; selector->takes_every_cpu && i < count; i++)
        keep[i] &= on_cpu(selector, samples->cpu[i]);
    if (selection->cpus.count && !selector->takes_every_cpu)
        narrow(keep, samples->cpu, count, selector->cpus, true);
    if (selection->events.count)
        narrow(keep, samples->event, count, matcher->events, true);
    if (selection->pids.count || selection->tids.count)
        narrow(keep, samples->thread, count, matcher->threads, PK_MATCH_PID | PK_MATCH_TID);
    if (holds)
        narrow_by_marks(keep, holds, count);
    bool by_stack = selection->focus.count || selection->ignore.count;
    if (selection->comms.count || selects_code(selector) || by_stack)
        pk_vec_append(&selector->before_names, keep, count);
    for (size_t i = 0; by_stack && i < count; i++)
        keep[i] &= !(samples->flags[i] & PK_RECORD_EXCLUDED);
    if (selection->comms.count)
        narrow(keep, samples->thread, count, matcher->threads, PK_MATCH_COMM);
    if (selects_code(selector))
        narrow_by_code(selector, dictionary, samples, keep);

    uint32_t last_thread = UINT32_MAX;
    for (size_t i = 0; needs_survivors(selector) && i < count; i++)
        if (keep[i] && samples->thread[i] != last_thread)
            survive(selector, dictionary, last_thread = samples->thread[i]);
}

/* ---- The other records ---- */

static bool keeps_trace(struct pk_selector *selector, const struct pk_dictionary *dictionary,
                        const struct pk_trace *trace)
{
    const pk_u8_vec *events = &selector->matcher.events;
    bool keep =
        on_cpu(selector, trace->cpu) && overlaps_times(selector, trace->time_ns, trace->time_ns) &&
        thread_match(selector, trace->thread) == PK_MATCH_THREAD && !selects_code(selector) &&
        (trace->event == PK_NO_EVENT ? !selector->selection->events.count
                                     : events->items[trace->event]);
    if (pk_trace_is_set_aside(trace))
        return keep && pk_focus_may_pair(&selector->focus);
    if (keep && needs_survivors(selector))
        survive(selector, dictionary, trace->thread);
    selector->matched |= keep;
    return keep;
}

/* Comments always stay. A chunk's header counts them, but they are no records. */
static void mark_traces(struct pk_selector *selector, const struct pk_dictionary *dictionary,
                        const struct pk_batch *batch, const uint8_t *holds, uint8_t *keep)
{
    for (size_t i = 0; i < batch->trace_count; i++) {
        if (batch->traces[i].flags & PK_TRACE_COMMENT)
            selector->records_seen--;
        else
            keep[i] = (!holds || holds[i]) && keeps_trace(selector, dictionary, &batch->traces[i]);
    }
}

static bool keeps_loss(const struct pk_selector *selector, const struct pk_loss *loss)
{
    uint64_t since_ns = loss->since_ns == PK_NO_TIME ? 0 : PK_MIN(loss->since_ns, loss->time_ns);
    return (loss->cpu == PK_NO_CPU || on_cpu(selector, loss->cpu)) &&
           overlaps_times(selector, since_ns, loss->time_ns);
}

enum fate {
    DROP,
    KEEP,
    IF_PROCESS_SURVIVES
};

static enum fate fate_of(const struct pk_selector *selector, const struct pk_dictionary *dictionary,
                         const struct pk_sideband *record)
{
    unsigned match = thread_match(selector, record->thread);
    if (record->type == PK_SIDEBAND_SWITCH)
        return match == PK_MATCH_THREAD && !needs_stack(selector) &&
                       on_cpu(selector, record->cpu) &&
                       overlaps_times(selector, record->time_ns, record->time_ns) &&
                       where_of(selector, dictionary, record->thread, record->cpu) == PK_TRUE
                   ? KEEP
                   : DROP;
    /* What came earlier, on any CPU, explains the selected records. */
    if (record->time_ns != PK_NO_TIME && !overlaps_times(selector, record->time_ns, PK_NO_TIME))
        return DROP;
    bool maps = record->type == PK_SIDEBAND_MMAP;
    if (maps && record->flags & PK_SIDEBAND_KERNEL)
        return KEEP;
    if (maps && selector->selection->dsos.count &&
        !pk_matcher_accepts_path(&selector->matcher, pk_string(dictionary, record->path)))
        return DROP;
    enum pk_truth truth = selector->selection->where_is_private
                              ? where_of(selector, dictionary, record->thread, PK_NO_CPU)
                              : PK_TRUE;
    if (match == PK_MATCH_THREAD && truth != PK_FALSE)
        return needs_stack(selector) || truth == PK_NEITHER ? IF_PROCESS_SURVIVES : KEEP;
    return maps && match & PK_MATCH_PID ? IF_PROCESS_SURVIVES : DROP;
}

static void mark_sideband(struct pk_selector *selector, const struct pk_dictionary *dictionary,
                          const struct pk_batch *batch, uint8_t *keep)
{
    for (size_t i = 0; i < batch->sideband_count; i++) {
        const struct pk_sideband *record = &batch->sideband[i];
        keep[i] = (uint8_t)fate_of(selector, dictionary, record);
        if (keep[i] == KEEP && needs_survivors(selector) && !(record->flags & PK_SIDEBAND_KERNEL))
            survive(selector, dictionary, record->thread);
    }
    for (uint32_t i = 0; i < batch->sideband_count; i++) {
        if (keep[i] != IF_PROCESS_SURVIVES)
            continue;
        uint64_t key = pk_process_key(&dictionary->threads[batch->sideband[i].thread]);
        keep[i] = pk_map_get(&selector->survivors, key) != 0;
        if (!keep[i])
            pk_vec_push(&selector->undecided, i);
    }
}

static uint8_t *start_marks(struct pk_selector *selector, enum pk_record_type type, size_t count,
                            bool keep)
{
    pk_u8_vec *marks = &selector->marks[type];
    pk_vec_reserve(marks, count + 1);
    marks->count = count;
    selector->keep[type] = count ? marks->items : NULL;
    return memset(marks->items, keep, count);
}

bool pk_selector_mark(struct pk_selector *selector, const struct pk_item *item,
                      enum pk_coverage coverage, struct pk_batch *batch)
{
    const struct pk_dictionary *dictionary = item->dictionary;
    selector->before_names.count = selector->undecided.count = selector->new_survivors.count = 0;
    if (pk_selection_is_private(selector->selection))
        pk_matcher_judge_threads(&selector->matcher, dictionary);
    selector->cutter.added = 0;
    selector->cutter.changed = false;
    if (coverage == PK_COVERS_SOME && cuts_waits(selector))
        pk_wait_cutter_cut(&selector->cutter, &selector->waits, pk_input_reader(selector->input),
                           batch);

    struct pk_where_marks holds = {0};
    if (coverage == PK_COVERS_SOME && selector->where)
        holds = pk_where_judge(selector->where, dictionary, batch);

    size_t samples = coverage == PK_COVERS_ALL ? 0 : batch->samples.count;
    uint8_t *keep = start_marks(selector, PK_RECORD_SAMPLE, samples, coverage != PK_COVERS_NONE);
    if (coverage == PK_COVERS_SOME && samples)
        mark_samples(selector, dictionary, &batch->samples, holds.samples, keep);
    if (coverage == PK_COVERS_ALL)
        selector->matched |= item->extent.first_ns != PK_NO_TIME || item->extent.some_lack_time;
    else
        selector->matched |= memchr(keep, true, samples) != NULL;

    keep = start_marks(selector, PK_RECORD_TRACE, batch->trace_count, true);
    if (coverage != PK_COVERS_ALL)
        mark_traces(selector, dictionary, batch, holds.traces, keep);
    keep = start_marks(selector, PK_RECORD_LOSS, batch->loss_count, true);
    for (size_t i = 0; i < batch->loss_count; i++)
        keep[i] = keeps_loss(selector, &batch->losses[i]);
    mark_sideband(selector, dictionary, batch,
                  start_marks(selector, PK_RECORD_SIDEBAND, batch->sideband_count, true));

    for (size_t type = 0; type < PK_RECORD_TYPES; type++)
        if (memchr(selector->marks[type].items, false, selector->marks[type].count))
            return false;
    return !selector->cutter.changed;
}
