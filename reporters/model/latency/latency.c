#include "reporters/model/latency/latency.h"

#include "format/command/wall_clock.h"

static struct pk_error *parse_kinds(const char *text, void *field)
{
    const char *names[PK_SPAN_KINDS + 1] = {0};
    memcpy(names, pk_span_kind_names, sizeof pk_span_kind_names);
    PK_AUTO_FREE char *list = pk_strdup(text);
    for (char *rest = list; rest;) {
        int kind;
        PK_TRY(pk_parse_choice(strsep(&rest, ","), names, &kind));
        *(uint32_t *)field |= PK_SPAN_BIT(kind);
    }
    return NULL;
}

const struct pk_option pk_span_choice_option_table[] = {
    {"kind", 'k', "LIST", "only these spans: runqueue, wait, syscall, io, call or region",
     parse_kinds, offsetof(struct pk_span_choice, kinds)},
    {"between", 0, "BEGIN,END[,FIELD]", "make regions of two events, paired by thread or by FIELD",
     pk_parse_texts, offsetof(struct pk_span_choice, between)},
    {0},
};

static void end_epoch(struct pk_group_epoch *epoch)
{
    pk_span_sums_deinit(&epoch->sums);
    pk_worst_deinit(&epoch->worst);
}

void pk_latency_destroy(struct pk_latency *latency)
{
    if (!latency)
        return;
    pk_vec_each(group, &latency->groups) {
        pk_vec_each(epoch, &group->epochs)
            end_epoch(epoch);
        pk_vec_free(&group->epochs);
    }
    pk_vec_free(&latency->groups);
    pk_span_groups_deinit(&latency->grouping);
    pk_span_selector_deinit(&latency->selector);
    pk_spans_destroy(latency->spans);
    pk_scan_close(latency->scan);
    free(latency);
}

static struct pk_group_epoch *current_epoch(struct pk_latency *latency, const struct pk_span *span)
{
    uint32_t id = pk_span_groups_find(&latency->grouping, span);
    pk_vec_extend(&latency->groups, (size_t)id + 1);
    struct pk_span_group *group = &latency->groups.items[id];
    if (!group->epochs.capacity) {
        /* There may be a great many groups, and most reports have one epoch. */
        group->epochs.items = PK_NEW(struct pk_group_epoch);
        group->epochs.capacity = 1;
        group->kind = span->kind;
    }
    if (!group->epochs.count ||
        group->epochs.items[group->epochs.count - 1].epoch != latency->epoch)
        pk_vec_push(&group->epochs, {.epoch = latency->epoch});
    return &group->epochs.items[group->epochs.count - 1];
}

static void take_span(void *context, const struct pk_span *span)
{
    struct pk_latency *latency = context;
    const struct pk_latency_options *options = &latency->options;
    latency->paired[span->kind]++;
    if (!pk_span_selector_accepts(&latency->selector, span))
        return;
    struct pk_group_epoch *epoch = current_epoch(latency, span);
    struct pk_span_sums *sums = &epoch->sums;
    if (span->is_partial) {
        sums->partial++;
        sums->longest_partial_ns = PK_MAX(sums->longest_partial_ns, span->duration_ns);
    } else {
        pk_durations_add(&sums->durations, span->duration_ns);
        sums->errors += span->error != 0;
        latency->longest_ns[span->kind] =
            PK_MAX(latency->longest_ns[span->kind], span->duration_ns);
    }
    if (span->is_partial == options->keeps_partial &&
        pk_worst_admits(&epoch->worst, options->worst_count, span))
        pk_worst_add(&epoch->worst, options->worst_count, latency->spans, span,
                     latency->grouping.reader.record.run,
                     latency->grouping.reader.record.run_number);
}

static uint32_t details_needed(const struct pk_latency *latency,
                               const struct pk_selection *selection)
{
    struct pk_keys keys = latency->options.keys;
    if (!(latency->kinds & PK_SPAN_BIT(PK_SPAN_WAIT)))
        keys.count -= latency->options.wait_key_count;
    return latency->options.worst_count
               ? PK_ALL_DETAILS
               : pk_span_keys_details(&keys) | pk_selection_span_details(selection);
}

struct pk_error *pk_latency_create(const struct pk_scan_options *scan_options,
                                   const struct pk_latency_options *options,
                                   struct pk_latency **created)
{
    PK_CLEANUP(pk_latency_destroy_at) struct pk_latency *latency = PK_NEW(struct pk_latency);
    latency->options = *options;
    latency->kinds = options->choice->kinds ?: PK_ALL_SPANS & ~PK_SPAN_BIT(PK_SPAN_RUNNING);
    latency->spans = pk_spans_create(&(struct pk_spans_options){
        .kinds = latency->kinds,
        .details = details_needed(latency, scan_options->selection),
        .handler = take_span,
        .context = latency,
    });
    pk_vec_each(events, &options->choice->between)
        PK_TRY(pk_spans_between(latency->spans, *events));
    PK_TRY(pk_span_selector_init(&latency->selector, scan_options->selection, latency->spans));
    pk_span_groups_init(&latency->grouping, &options->keys, options->wait_key_count,
                        latency->spans);

    struct pk_scan_options pairing = *scan_options;
    pairing.want |= pk_spans_wants(latency->spans);
    pairing.selects_spans = true;
    PK_TRY(pk_scan_open(&pairing, &latency->scan));
    *created = PK_TAKE(latency);
    return NULL;
}

struct pk_error *pk_latency_add(struct pk_latency *latency, const struct pk_step *step)
{
    if (latency->options.needs_wall_clock && step->kind == PK_STEP_BATCH)
        PK_TRY(pk_wall_check(step->run, pk_scan_summary(latency->scan)->name, "--wall"));
    pk_span_condition_describe(&latency->selector.where, step->run, step->run_number);
    latency->grouping.reader.record.run = step->run;
    latency->grouping.reader.record.run_number = step->run_number;
    pk_spans_step(latency->spans, step);
    if (step->kind != PK_STEP_END)
        return NULL;
    const char *input = pk_scan_summary(latency->scan)->name;
    PK_TRY(pk_spans_check(latency->spans, input));
    PK_TRY(pk_span_condition_check(&latency->selector.where, "--where", input));
    return pk_span_reader_check(&latency->grouping.reader, "--sort", input);
}

struct pk_error *pk_latency_read(struct pk_latency *latency, bool by_run)
{
    for (struct pk_step step = {0}; step.kind != PK_STEP_END;) {
        PK_TRY(pk_scan_next(latency->scan, &step));
        latency->epoch += by_run && step.kind == PK_STEP_RUN_BEGIN;
        PK_TRY(pk_latency_add(latency, &step));
    }
    return NULL;
}

bool pk_latency_forget(struct pk_latency *latency, uint32_t epoch)
{
    memset(latency->longest_ns, 0, sizeof latency->longest_ns);
    bool had_any = false;
    pk_vec_each(group, &latency->groups) {
        size_t kept = 0;
        had_any |= group->epochs.count != 0;
        pk_vec_each(own, &group->epochs) {
            if (own->epoch < epoch)
                end_epoch(own);
            else
                group->epochs.items[kept++] = *own;
        }
        group->epochs.count = kept;
    }
    return had_any;
}

void pk_span_group_sum(const struct pk_span_group *group, struct pk_span_sums *sums)
{
    pk_vec_each(epoch, &group->epochs) {
        pk_durations_merge(&sums->durations, &epoch->sums.durations);
        sums->errors += epoch->sums.errors;
        sums->partial += epoch->sums.partial;
        sums->longest_partial_ns = PK_MAX(sums->longest_partial_ns, epoch->sums.longest_partial_ns);
    }
}

void pk_latency_list_worst(const struct pk_latency *latency, uint32_t group,
                           pk_kept_span_vec *spans)
{
    PK_CLEANUP(pk_vec_free) pk_kept_span_vec all = {0};
    pk_vec_each(epoch, &latency->groups.items[group].epochs)
        pk_vec_append(&all, epoch->worst.heap.items, epoch->worst.heap.count);
    pk_kept_spans_sort(&all);
    pk_vec_append(spans, all.items, PK_MIN(all.count, latency->options.worst_count));
}
