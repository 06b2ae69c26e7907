#include <linux/perf_event.h>
#include <stddef.h>

#include "format/writer/copier.h"
#include "reporters/view/script/printer.h"
#include "reporters/view/table/batch_printer.h"

static struct pk_error *parse_format(const char *text, void *field)
{
    static const char *const names[] = {"text", "csv", "jsonl", "json", NULL};
    int index;
    PK_TRY(pk_parse_choice(text, names, &index));
    *(enum pk_script_format *)field = (enum pk_script_format)PK_MIN(index, PK_SCRIPT_JSONL);
    return NULL;
}

#define FIELD(name) offsetof(struct pk_script_options, name)

const struct pk_option pk_script_option_table[] = {
    {"format", 0, "FORMAT", "text (as perf script), csv or jsonl", parse_format, FIELD(format)},
    {"fields", 'F', "LIST", "fields of the text: comm,tid,ip,sym or +pid,-period",
     pk_parse_script_fields, FIELD(fields)},
    {"show-mmap-events", 0, NULL, "print mappings too", pk_parse_flag, FIELD(show_mmaps)},
    {"show-task-events", 0, NULL, "print forks, exits and names too", pk_parse_flag,
     FIELD(show_tasks)},
    {"show-switch-events", 0, NULL, "print context switches too", pk_parse_flag,
     FIELD(show_switches)},
    {"show-lost-events", 0, NULL, "print losses too", pk_parse_flag, FIELD(show_losses)},
    {"header", 0, NULL, "print each run's facts before its records", pk_parse_flag, FIELD(header)},
    {"ns", 0, NULL, "print times to the nanosecond", pk_parse_flag, FIELD(nanoseconds)},
    {"reltime", 0, NULL, "print times since the first record", pk_parse_flag, FIELD(relative_time)},
    {"deltatime", 0, NULL, "print times since the record before", pk_parse_flag, FIELD(delta_time)},
    {"wall", 0, NULL, "print times by the wall clock", pk_parse_flag, FIELD(wall_clock)},
    {"hide-call-graph", 'G', NULL, "print only the sampled frame", pk_parse_flag,
     FIELD(hide_stacks)},
    {"max-stack", 0, "N", "print at most N frames of a stack", pk_parse_u64, FIELD(max_stack)},
    {"inline", 0, NULL, "print inlined functions in every stack", pk_parse_flag,
     FIELD(force_inline)},
    {"no-inline", 0, NULL, "print no inlined functions", pk_parse_flag, FIELD(no_inline)},
    {"full-source-path", 0, NULL, "print whole paths in srcline", pk_parse_flag, FIELD(full_paths)},
    {"raw", 0, NULL, "in CSV, put no ' before text that looks like a formula", pk_parse_flag,
     FIELD(raw)},
    {0},
};

static uint32_t wanted_lines(const struct pk_script_options *options)
{
    bool inlines = !options->no_inline && !options->hide_stacks;
    if (options->format != PK_SCRIPT_TEXT || (inlines && options->force_inline) ||
        pk_script_fields_named(&options->fields) & PK_SHOW_SRCLINE)
        return PK_WANT_LINES | PK_WANT_SETTLED;
    return inlines ? PK_WANT_UNWOUND_LINES : 0;
}

struct pk_error *pk_script_want(const struct pk_script_options *options, uint32_t *want)
{
    if (options->fields.given && options->format != PK_SCRIPT_TEXT)
        return pk_fail_usage("-F picks fields of the text; csv and jsonl always have them all");
    if (options->relative_time && options->delta_time)
        return pk_fail_usage("give --reltime or --deltatime, not both");
    if (options->wall_clock && (options->relative_time || options->delta_time))
        return pk_fail_usage("--wall replaces the time; to have both, give -F +tod");
    *want = PK_WANT_RECORDS | PK_WANT_ADDRESSES | PK_TRACE_DECODER_WANTS | wanted_lines(options);
    if (options->format == PK_SCRIPT_TEXT &&
        !(pk_script_fields_named(&options->fields) & PK_SHOW_BRANCHES))
        *want &= ~(uint32_t)PK_WANT_BRANCHES;
    return NULL;
}

enum {
    FETCHED_TOGETHER = 64
};

/* One core's means of printing. */
struct lister {
    struct pk_record_printer records;
    struct pk_printer printer;
    const struct pk_script_dialect *dialect;
    PK_VEC(struct pk_branch) branches;
};

struct script {
    struct lister *listers; /* for each core; all but the first only help with long batches */
    struct pk_batch_printer batches;
    const char *input_name;
    size_t runs_begun;
    bool run_checked;
};

static void lister_deinit(struct lister *lister)
{
    struct pk_printer *printer = &lister->printer;
    pk_vec_each(style, &printer->styles) {
        pk_phrases_deinit(&style->threads);
        pk_phrases_deinit(&style->frames);
    }
    pk_vec_free(&printer->styles);
    pk_vec_free(&printer->style_of_event);
    pk_phrases_deinit(&printer->events);
    pk_phrases_deinit(&printer->cpus);
    pk_phrases_deinit(&printer->objects);
    pk_phrases_deinit(&printer->jumps);
    pk_phrases_deinit(&printer->names);
    pk_output_deinit(&printer->out);
    pk_output_deinit(&printer->scratch);
    pk_trace_decoder_destroy(printer->traces);
    pk_vec_free(&lister->branches);
}

static void script_deinit(struct script *script)
{
    pk_batch_printer_deinit(&script->batches);
    for (size_t core = 0; core < pk_cores(); core++)
        lister_deinit(&script->listers[core]);
    free(script->listers);
}

/* Events that print alike share a style, and with it their phrases. */
static uint32_t style_for(struct pk_printer *printer, const struct pk_event *event)
{
    const struct pk_script_options *options = printer->options;
    struct pk_event_style wanted = {.fields = pk_script_fields_of(&options->fields, event)};
    if (options->format == PK_SCRIPT_TEXT) {
        wanted.stacks =
            event->flags & PK_EVENT_STACKS && wanted.fields & PK_SHOW_IP && !options->hide_stacks;
        wanted.unwound = wanted.stacks && event->sample_type & PERF_SAMPLE_STACK_USER;
        /* perf expands inlined functions in the stacks that it unwinds, not in the kernel's. */
        bool from_kernel = event->sample_type & PERF_SAMPLE_CALLCHAIN && !wanted.unwound;
        wanted.inlines =
            wanted.stacks && !options->no_inline && (!from_kernel || options->force_inline);
    }
    pk_vec_each(style, &printer->styles)
        if (style->fields == wanted.fields && style->stacks == wanted.stacks &&
            style->unwound == wanted.unwound && style->inlines == wanted.inlines)
            return (uint32_t)(style - printer->styles.items);
    pk_vec_push(&printer->styles, wanted);
    return (uint32_t)printer->styles.count - 1;
}

static void follow_run(struct pk_printer *printer, const struct pk_run *run)
{
    printer->run = run;
    printer->wall_clock = (struct pk_wall_clock){.run = run};
    if (printer->style_of_event.count < run->event_count)
        pk_phrases_clear(&printer->events);
    for (size_t event = printer->style_of_event.count; event < run->event_count; event++) {
        pk_vec_push(&printer->style_of_event, style_for(printer, &run->events[event]));
        printer->event_width = PK_MAX(printer->event_width, strlen(run->events[event].name));
    }
    pk_printer_use_style(printer, PK_NO_EVENT);
}

static void forget_segment(struct pk_printer *printer)
{
    pk_vec_each(style, &printer->styles) {
        pk_phrases_clear(&style->threads);
        pk_phrases_clear(&style->frames);
    }
    pk_phrases_clear(&printer->objects);
    pk_phrases_clear(&printer->jumps);
    pk_phrases_clear(&printer->names);
    pk_trace_decoder_forget(printer->traces);
}

static inline __attribute__((always_inline)) void fetch_phrase(const struct pk_phrases *phrases,
                                                               uint32_t id)
{
    if (id < phrases->by_id.count)
        __builtin_prefetch(phrases->text.text.items + phrases->by_id.items[id].offset);
}

/*
 * A sample's text lies behind dependent look-ups in tables that outgrow the caches. In a loop of
 * nothing else, those of many samples overlap. Unless this is inlined, GCC drops the call as having
 * no effect.
 */
static inline __attribute__((always_inline)) void
fetch_ahead(const struct pk_printer *printer, const struct pk_samples *samples, size_t first)
{
    const struct pk_dictionary *dictionary = printer->dictionary;
    for (size_t row = first; row < PK_MIN(first + FETCHED_TOGETHER, samples->count); row++) {
        uint32_t frame = dictionary->stacks[samples->stack[row]].frame;
        fetch_phrase(&printer->style->frames, frame);
        fetch_phrase(&printer->names, pk_frame_function(dictionary, frame));
    }
}

static void print_sample(struct lister *lister, const struct pk_batch *batch,
                         const struct pk_batch_iter *at)
{
    size_t row = at->rows[PK_RECORD_SAMPLE];
    if (row % FETCHED_TOGETHER == 0)
        fetch_ahead(&lister->printer, &batch->samples, row);
    struct pk_sample sample = pk_batch_sample(batch, row);
    const struct pk_branches *all = &batch->branches;
    sample.branch_count = batch->samples.branch_count ? batch->samples.branch_count[row] : 0;
    lister->branches.count = 0;
    for (size_t i = at->branch; i < at->branch + sample.branch_count; i++)
        pk_vec_push(&lister->branches,
                    (struct pk_branch){all->jump[i], all->cycles[i], all->flags[i]});
    sample.branches = lister->branches.items;
    lister->dialect->sample(&lister->printer, &sample);
}

static bool shows_sideband(const struct pk_script_options *options, uint32_t type)
{
    return options->format == PK_SCRIPT_JSONL ||
           (type == PK_SIDEBAND_MMAP     ? options->show_mmaps
            : type == PK_SIDEBAND_SWITCH ? options->show_switches
                                         : options->show_tasks);
}

static void print_record(void *context, const struct pk_batch *batch,
                         const struct pk_batch_iter *at)
{
    struct lister *lister = context;
    struct pk_printer *printer = &lister->printer;
    const struct pk_script_options *options = printer->options;
    enum pk_record_type type = pk_batch_iter_type(at, batch);
    size_t row = at->rows[type];
    if (type == PK_RECORD_SAMPLE)
        print_sample(lister, batch, at);
    else if (type == PK_RECORD_SIDEBAND && shows_sideband(options, batch->sideband[row].type))
        lister->dialect->sideband(printer, &batch->sideband[row]);
    else if (type == PK_RECORD_TRACE && !(batch->traces[row].flags & PK_TRACE_COMMENT))
        lister->dialect->trace(printer, &batch->traces[row]);
    else if (type == PK_RECORD_LOSS && (options->show_losses || options->format == PK_SCRIPT_JSONL))
        lister->dialect->loss(printer, &batch->losses[row]);
}

/* Whether a record's text depends on the records before it. */
static bool has_memory(const struct pk_printer *printer)
{
    pk_vec_each(style, &printer->styles)
        if (style->fields & PK_SHOW_DATA_SRC)
            return true;
    return printer->options->relative_time || printer->options->delta_time;
}

static void prepare(struct lister *lister, const struct pk_step *step)
{
    follow_run(&lister->printer, step->run);
    lister->printer.dictionary = step->dictionary;
    pk_trace_decoder_update(lister->printer.traces, step->dictionary);
}

static void print_batch(struct script *script, const struct pk_step *step)
{
    struct lister *first = &script->listers[0];
    prepare(first, step);
    bool in_turn = has_memory(&first->printer);
    size_t cores = in_turn ? 1 : pk_batch_printer_cores(&script->batches, step->batch);
    for (size_t core = 1; core < cores; core++)
        prepare(&script->listers[core], step);
    pk_batch_printer_print(&script->batches, step->batch, in_turn);
}

/* Waits for the first records, because a converted run's description is final only then. */
static struct pk_error *open_run(struct script *script, const struct pk_run *run)
{
    struct lister *first = &script->listers[0];
    if (script->run_checked)
        return NULL;
    script->run_checked = true;
    follow_run(&first->printer, run);
    const struct pk_script_options *options = first->printer.options;
    PK_TRY(pk_script_fields_check(&options->fields, run));
    if (options->wall_clock || pk_script_fields_named(&options->fields) & PK_SHOW_TOD)
        PK_TRY(pk_wall_check(run, script->input_name, options->wall_clock ? "--wall" : "-F tod"));
    if (first->dialect->begin_run)
        first->dialect->begin_run(&first->printer, !script->runs_begun++);
    return NULL;
}

static void forget_run(struct pk_printer *printer)
{
    printer->style_of_event.count = 0;
    printer->event_width = 0;
    printer->origin_ns = 0;
}

static struct pk_error *flush(void *context)
{
    return pk_output_flush(context);
}

static struct pk_error *take_step(struct script *script, const struct pk_step *step)
{
    struct pk_printer *first = &script->listers[0].printer;
    switch (step->kind) {
    case PK_STEP_RUN_BEGIN:
        for (size_t core = 0; core < pk_cores(); core++)
            forget_run(&script->listers[core].printer);
        script->run_checked = false;
        return NULL;
    case PK_STEP_BATCH:
        PK_TRY(open_run(script, step->run));
        print_batch(script, step);
        return first->out.errnum ? flush(&first->out) : NULL;
    case PK_STEP_SEGMENT_END:
        for (size_t core = 0; core < pk_cores(); core++)
            forget_segment(&script->listers[core].printer);
        return NULL;
    case PK_STEP_RUN_END:
        return open_run(script, step->run);
    default:
        return NULL;
    }
}

static void lister_init(struct lister *lister, const struct pk_script_options *options, int fd)
{
    static const struct pk_script_dialect *const dialects[] = {
        [PK_SCRIPT_TEXT] = &pk_text_dialect,
        [PK_SCRIPT_CSV] = &pk_csv_dialect,
        [PK_SCRIPT_JSONL] = &pk_jsonl_dialect,
    };
    *lister = (struct lister){
        .records.out = &lister->printer.out,
        .printer = {options, .traces = pk_trace_decoder_create(), .out.fd = fd, .scratch.fd = -1},
        .dialect = dialects[options->format],
    };
    lister->printer.depth_limit = options->hide_stacks ? 1 : options->max_stack ?: UINT64_MAX;
    style_for(&lister->printer, &(struct pk_event){.type = PERF_TYPE_TRACEPOINT});
}

struct pk_error *pk_script_print(const struct pk_script_options *options, struct pk_scan *scan,
                                 int fd)
{
    PK_CLEANUP(script_deinit)
    struct script script = {.listers = pk_alloc_for_cores(sizeof *script.listers),
                            .input_name = pk_scan_summary(scan)->name};
    for (size_t core = 0; core < pk_cores(); core++)
        lister_init(&script.listers[core], options, core ? -1 : fd);
    pk_batch_printer_init(&script.batches, print_record, script.listers, sizeof *script.listers);
    struct pk_output *out = &script.listers[0].printer.out;
    pk_input_on_idle(pk_scan_input(scan), flush, out);
    struct pk_error *error = NULL;
    for (struct pk_step step = {0}; !error && step.kind != PK_STEP_END;) {
        error = pk_scan_next(scan, &step);
        if (!error)
            error = take_step(&script, &step);
    }
    pk_input_on_idle(pk_scan_input(scan), NULL, NULL);
    return pk_error_worst(error, flush(out));
}
