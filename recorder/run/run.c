#include "recorder/run/run.h"
#include "recorder/events/hardware.h"

#include <inttypes.h>

#include "format/command/facts.h"
#include "format/stream.h"
#include "readers/perf/decode/traced.h"
#include "recorder/events/traced.h"
#include "recorder/proc/existing.h"
#include "recorder/rings/sizes.h"
#include "recorder/run/decode_thread.h"
#include "recorder/run/drain.h"
#include "recorder/run/facts.h"
#include "recorder/run/supervisor.h"

struct run {
    struct pk_recording *recording;
    struct pk_counters counters;
    struct pk_queue queue;
    struct pk_meter *meter;
    struct pk_early_unwinder *early;
    struct pk_drain *drain;
    struct pk_bursts *bursts;
    struct pk_decode_thread decoding; /* the run owns its namer, decoder and tracing */
    struct pk_window window;
};

static void run_deinit(struct run *run)
{
    pk_bursts_destroy(run->bursts);
    pk_drain_finish(run->drain);
    pk_interpreters_destroy(run->decoding.interpreters);
    pk_meter_destroy(run->meter);
    pk_ending_deinit(&run->decoding.ending);
    pk_tracing_destroy(run->decoding.tracing);
    pk_perf_decoder_destroy(run->decoding.decoder);
    pk_early_destroy(run->early);
    pk_vec_free(&run->decoding.events);
    pk_namer_destroy(run->decoding.namer);
    pk_counters_deinit(&run->counters);
    pk_queue_deinit(&run->queue);
    pk_workload_abandon(&run->recording->workload);
}

/* ---- Setting up ---- */

static struct pk_error *create_tracing(struct run *run)
{
    const struct pk_recording *recording = run->recording;
    const struct pk_target *target = &recording->target;
    struct pk_tracing_options rest = recording->options->tracing;
    if (recording->plan.replaces_ftrace_events)
        rest.events.count = 0;
    if (!pk_tracing_requested(&rest))
        return NULL;
    PK_CLEANUP(pk_vec_free) pk_text_vec taken = {0};
    pk_vec_each(request, &recording->plan.requests)
        if (request->from_ftrace)
            pk_vec_push(&taken, request->name);
    PK_CLEANUP(pk_vec_free) pk_u32_vec tids = {0};
    if (target->kind == PK_TARGET_COMMAND)
        pk_vec_push(&tids, (uint32_t)recording->workload.pid);
    if (target->kind == PK_TARGET_PROCESSES)
        pk_target_find_threads(target, &tids);
    pk_vec_append(&tids, target->threads.items, target->threads.count);
    if (!tids.count && target->kind != PK_TARGET_CPUS)
        return pk_fail("the process has already exited");
    struct pk_tracing_target traced = {
        .tids = &tids,
        .follow_children =
            tids.count && !target->threads.count && !recording->options->events.no_inherit,
        .cpus = &target->options->cpus,
        .taken_events = &taken,
    };
    return pk_tracing_create(&recording->options->tracing, &traced, &run->decoding.tracing);
}

static struct pk_error *create_bursts(struct run *run)
{
    const struct pk_recording *recording = run->recording;
    struct pk_bursts_setup setup = {.options = &recording->options->branches,
                                    .target = &recording->target,
                                    .queue = &run->queue,
                                    .command_pid = recording->workload.pid,
                                    .no_inherit = recording->options->events.no_inherit};
    PK_TRY(pk_bursts_create(&setup, &run->bursts));
    run->window.bursts = run->bursts;
    return NULL;
}

/* A block request is issued with the stack that made it. */
static bool has_stack_event(const struct pk_plan *plan, const struct pk_request *request)
{
    if (strcmp(request->name, PK_TRACEPOINT_REQUEST_ISSUED) == 0 && request->trace)
        request = pk_plan_find_traced(plan, PK_TRACEPOINT_REQUEST_MADE);
    pk_vec_each(other, &plan->requests)
        if (other->trace == PK_TRACE_STACK_ONLY &&
            plan->requests.items + other->stacks_for == request)
            return true;
    return false;
}

static void describe_events(struct pk_decode_thread *decoding, const struct pk_counters *counters)
{
    struct pk_perf_decoder *decoder = decoding->decoder;
    pk_vec_each(request, &counters->plan->requests) {
        if (request == counters->plan->clock)
            decoding->clock_event = (uint32_t)decoding->events.count;
        if (request == counters->plan->free_clock) {
            pk_vec_push(&decoding->events, decoding->clock_event);
            continue;
        }
        struct pk_perf_event event = {.name = request->name,
                                      .attr = request->attr,
                                      .tracking = request->tracking,
                                      .blocking = request->duty == PK_DUTY_BLOCKING,
                                      .traced = request->trace,
                                      .unwritten = request->unwritten,
                                      .rewriter = request->rewriter,
                                      .has_stacks = has_stack_event(counters->plan, request),
                                      .stack_only = request->trace == PK_TRACE_STACK_ONLY};
        if (event.stack_only)
            event.stacks_for = decoding->events.items[request->stacks_for];
        uint32_t index = pk_perf_decoder_event(decoder, &event);
        pk_vec_push(&decoding->events, index);
        uint64_t id = pk_syscall_rings_id(counters->syscalls, request);
        if (id)
            pk_perf_decoder_id(decoder, id, index);
    }
    pk_vec_each(counter, &counters->open)
        pk_perf_decoder_id(decoder, counter->id, decoding->events.items[counter->request]);
}

/* Events that are always on sample more than was asked for. */
static void describe_bounds(struct pk_perf_decoder *decoder, const struct pk_target *target)
{
    pk_perf_decoder_window(decoder, 0, false);
    pk_vec_each(cpu, &target->possible_cpus)
        if (!pk_target_samples_cpu(target, *cpu))
            pk_perf_decoder_mute_cpu(decoder, *cpu);
    pk_vec_each(tid, &target->threads)
        pk_perf_decoder_only_thread(decoder, (int32_t)*tid);
}

/* Without --sched, which watches every CPU, a target's switches are seen from its own side. */
static void describe_followed(const struct pk_recording *recording)
{
    const char *followed = recording->options->tracing.events.count ? "involved" : NULL;
    pk_vec_each(request, &recording->plan.requests)
        if (!request->from_ftrace && !request->unwritten &&
            strcmp(request->name, "sched:sched_switch") == 0)
            followed = "own";
    if (followed)
        pk_writer_fact(recording->writer, PK_FACT_FOLLOWED, followed);
}

static struct pk_error *create_decoder(struct run *run)
{
    const struct pk_recording *recording = run->recording;
    const struct pk_record_options *options = recording->options;
    struct pk_decode_thread *decoding = &run->decoding;
    bool launched = recording->target.kind == PK_TARGET_COMMAND;
    PK_TRY(pk_begin_run(recording->writer, launched ? options->command : options->own_argv));
    if (options->schedule.delay_ns && options->schedule.delay_ns != PK_NEVER)
        pk_writer_number_fact(recording->writer, PK_FACT_DELAY, options->schedule.delay_ns);
    if (run->bursts || options->events.branch_filter)
        pk_writer_fact(recording->writer, PK_FACT_BRANCH_SOURCE,
                       run->bursts ? "software" : "hardware");

    struct pk_naming_options naming = {.lines = true, .blocks = true, .live = true};
    struct pk_perf_options perf = {.machine = PK_HOST_MACHINE,
                                   .live = true,
                                   .branch_depth = options->events.stacks.method == PK_STACKS_LBR ||
                                                           options->events.choices.count
                                                       ? pk_cpu_branch_depth()
                                                       : 0,
                                   .off_cpu = pk_wants_waits(&options->events),
                                   .launched = launched,
                                   .outsiders = recording->target.kind != PK_TARGET_CPUS,
                                   .neighbours = recording->plan.traces_scheduler,
                                   .no_inherit = options->events.no_inherit &&
                                                 recording->target.kind != PK_TARGET_CPUS,
                                   .catalog = recording->plan.catalog};
    if (perf.outsiders && perf.neighbours)
        pk_writer_fact(recording->writer, PK_FACT_OUTSIDERS, "1");
    pk_vec_each(request, &recording->plan.requests)
        if (request->is_static && !request->unwritten && !request->from_ftrace)
            pk_writer_fact(recording->writer, PK_FACT_SPAN_EVENT, request->name);
    if (perf.outsiders && !recording->options->events.sched)
        describe_followed(recording);
    perf.runtimes = (struct pk_runtime_options){
        options->events.no_runtimes, options->events.runtime_frames,
        pk_interpreters_captures(decoding->interpreters), pk_early_listener(run->early)};
    decoding->launched = launched;
    decoding->traces = decoding->tracing || pk_plan_traces(&recording->plan);
    decoding->namer = pk_namer_create(recording->writer, &naming, &(struct pk_origin){0});
    decoding->decoder = pk_perf_decoder_create(recording->writer, decoding->namer, &perf);
    describe_events(decoding, &run->counters);
    pk_bursts_describe(run->bursts, decoding->decoder);
    describe_bounds(decoding->decoder, &recording->target);
    return NULL;
}

static struct pk_error *start_drain(struct run *run)
{
    struct pk_drain_setup setup = {.rings = &run->counters.rings,
                                   .syscalls = run->counters.syscalls,
                                   .queue = &run->queue,
                                   .dedup = &run->counters.dedup,
                                   .early = run->early,
                                   .meter = run->meter,
                                   .namer = run->decoding.namer,
                                   .interpreters = run->decoding.interpreters,
                                   .copies = pk_plan_stack_copies(run->counters.plan)};
    setup.least_fill_ns =
        pk_plan_least_fill_ns(run->counters.plan, run->counters.ring_sizes.samples);
    return pk_drain_start(&setup, &run->drain);
}

/* Tracking comes on first, so that nothing falls between what /proc shows and what it tells. */
static struct pk_error *start_tracking(struct run *run)
{
    const struct pk_decode_thread *decoding = &run->decoding;
    if (!decoding->launched) {
        pk_counters_turn(&run->counters, PK_DUTY_TRACKING, true);
        pk_counters_turn(&run->counters, PK_DUTY_BLOCKING, true);
    }
    uint64_t start_ns = pk_writer_run(decoding->writer)->start_ns;
    if (run->recording->plan.kernel_allowed)
        PK_TRY(pk_describe_kernel_mapping(decoding->decoder, start_ns));
    return pk_describe_existing(&run->recording->target, decoding->decoder, decoding->namer,
                                decoding->interpreters, start_ns);
}

/* Writes nothing, so a start that fails leaves the output as it was. */
static struct pk_error *start(struct run *run)
{
    struct pk_recording *recording = run->recording;
    const struct pk_record_options *options = recording->options;
    if (options->command)
        PK_TRY(pk_workload_fork(&recording->workload, &recording->launch));
    PK_TRY(create_tracing(run));
    PK_TRY(pk_counters_open(&run->counters, recording->workload.pid, options->ring_bytes));
    run->window.meter = run->meter =
        pk_meter_create(&run->counters, &run->queue, recording->workload.pid);
    run->window.interpreters = run->decoding.interpreters =
        pk_interpreters_create(&run->counters, &run->queue, run->meter, recording->workload.pid);
    if (options->command)
        pk_interpreters_expect(run->decoding.interpreters, options->command);
    PK_TRY(create_bursts(run));
    PK_TRY(create_decoder(run));
    PK_TRY(start_drain(run));
    PK_TRY(start_tracking(run));
    run->window.tracing = run->decoding.tracing;
    PK_TRY(pk_window_begin(&run->window, run->decoding.launched));
    if (options->command)
        PK_TRY(pk_workload_release(&recording->workload));
    pk_window_count_down(&run->window);
    PK_TRY(pk_recording_output_commit(&recording->options->output));
    return pk_decode_thread_start(&run->decoding);
}

/* ---- Ending ---- */

static const char *cause_of_end(const struct pk_recording *recording)
{
    if (recording->signals.interrupted_ns)
        return "signal";
    if (recording->workload.ended)
        return "command";
    if (!recording->stopped)
        return "duration";
    return pk_target_is_attached(&recording->target) && !recording->target.living.count ? "target"
                                                                                        : "control";
}

/* Stops everything that makes records, and says how the run went. */
static struct pk_error *stop(struct run *run, struct pk_ending *ending)
{
    const struct pk_recording *recording = run->recording;
    const struct pk_workload *workload = &recording->workload;
    struct pk_tracing *tracing = run->decoding.tracing;
    pk_meter_stop(run->meter);
    pk_interpreters_turn(run->decoding.interpreters, false);
    uint64_t lost_bursts = pk_bursts_stop(run->bursts);
    pk_counters_stop(&run->counters);
    ending->time_ns = pk_monotonic_ns();
    struct pk_error *error = tracing ? pk_tracing_stop(tracing) : NULL;
    ending->counts = pk_drain_finish(PK_TAKE(run->drain));
    ending->counts.lost += lost_bursts;
    ending->bursts = run->bursts;
    ending->meter =
        pk_meter_finish(run->meter, run->decoding.launched ? workload->cpu_ns : 0, ending->time_ns);
    ending->open_ns = pk_window_open_ns(&run->window, ending->time_ns);
    ending->ended_by = cause_of_end(recording);
    ending->exit_status = workload->ended ? workload->status : -1;
    ending->signal = recording->signals.interrupted_ns ? 0 : workload->signal;
    pk_ending_explain(ending, &run->window);
    return error;
}

static void note_losses(const struct pk_drain_counts *counts, bool rings_may_grow)
{
    const char *larger_rings = rings_may_grow ? "raise -m, " : "";
    if (counts->lost)
        pk_note("%" PRIu64 " records were lost, and the recording says so; lower -F, %sor read "
                "the output faster",
                counts->lost, larger_rings);
    if (counts->cut_stacks)
        pk_note("%" PRIu64 " stacks came faster than they were unwound, and may be marked "
                "[truncated]; lower -F, or read the output faster",
                counts->cut_stacks);
    if (counts->lost_stacks)
        pk_note("%" PRIu64 " stacks came too fast to be copied; their events are kept, and marked "
                "[truncated]. To keep them, %suse --call-graph fp, or use dwarf,8192",
                counts->lost_stacks, larger_rings);
}

static struct pk_error *finish(struct run *run)
{
    struct pk_decode_thread *decoding = &run->decoding;
    const struct pk_ending *ending = &decoding->ending;
    struct pk_error *error = stop(run, &decoding->ending);
    pk_queue_close(&run->queue);
    pk_supervise_until_readable(run->recording, decoding->done_fd);
    error = pk_error_worst(error, pk_decode_thread_join(decoding));
    pk_vec_each(warning, &ending->warnings)
        pk_note("%s", *warning);
    if (!error)
        note_losses(&ending->counts, run->counters.ring_sizes.may_grow);
    return error;
}

struct pk_error *pk_record_run(struct pk_recording *recording, bool first)
{
    PK_CLEANUP(run_deinit)
    struct run run = {
        .recording = recording,
        .early = pk_early_create(),
        .counters = {.plan = &recording->plan, .target = &recording->target},
        .decoding = {.queue = &run.queue,
                     .writer = recording->writer,
                     .flush_ns = &recording->signals.flush_ns,
                     .output = &recording->options->output},
        .window = {recording->options->schedule, &run.counters, .queue = &run.queue},
    };
    run.window.early = run.early;
    pk_queue_init(&run.queue,
                  pk_queue_size_wanted(&recording->plan, recording->target.online_cpus.count));
    PK_TRY(start(&run));
    if (first && run.bursts)
        pk_note("taking branch records in software%s: user space only, without cycles or "
                "mispredictions",
                recording->options->branches.source ? "" : ", as this machine has no LBR");
    if (first && !recording->plan.kernel_allowed)
        pk_note("kernel time is left out; to include it, run as root or `sudo sysctl "
                "kernel.perf_event_paranoid=1`");
    struct pk_error *error = pk_supervise(recording, &run.window, run.decoding.done_fd);
    return pk_error_worst(error, finish(&run));
}
