#include "recorder/run/recording.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>

#include "format/command/heap.h"
#include "recorder/run/run.h"
#include "recorder/target/descendants.h"

enum {
    ARENAS = 8, /* more than there are threads */
};

static void raise_limit(unsigned resource, struct rlimit *found)
{
    getrlimit(resource, found);
    setrlimit(resource, &(struct rlimit){found->rlim_max, found->rlim_max});
}

/*
 * Unlike a report, a recording lasts: a backlog's memory must go back to the system. And the thread
 * that drains the rings must never wait for an arena that a starved thread has locked.
 */
static void tune_heap(void)
{
    pk_heap_keep_small();
    mallopt(M_ARENA_MAX, ARENAS);
}

struct pk_error *pk_recording_init(struct pk_recording *recording,
                                   struct pk_record_options *options)
{
    *recording =
        (struct pk_recording){.options = options,
                              .signals.fd = -1,
                              .target.cgroup_fd = -1,
                              .control = {-1, -1},
                              .launch = {options->command, .signals = &recording->signals}};
    raise_limit(RLIMIT_MEMLOCK, &recording->launch.lock_limit);
    PK_TRY(pk_record_options_check(options));
    PK_TRY(
        pk_target_init(&recording->target, &options->target, options->command || options->dry_run));
    pk_target_add_descendants(&recording->target);
    pk_target_note_children(&recording->target);
    enum pk_target_kind kind = recording->target.kind;
    PK_TRY(pk_branch_source_choose(&options->branches, &options->events, kind == PK_TARGET_CPUS,
                                   options->dry_run));
    struct pk_plan_setting setting = {.on_exec = kind == PK_TARGET_COMMAND,
                                      .delayed = options->schedule.delay_ns,
                                      .cpu_wide = kind == PK_TARGET_CPUS,
                                      .listed_threads = kind == PK_TARGET_THREADS};
    if (!options->tracing.text)
        setting.ftrace_events = options->tracing.events;
    struct pk_probe_scope scope = {options->command ? options->command[0] : NULL,
                                   &recording->target.processes};
    PK_TRY(pk_probes_create(&options->events.probes, scope, &recording->probes));
    setting.probes = pk_probes_requests(recording->probes);
    PK_TRY(pk_plan_init(&recording->plan, &options->events, &setting));
    pk_probes_describe(recording->probes, recording->plan.catalog);
    return NULL;
}

void pk_recording_deinit(struct pk_recording *recording)
{
    pk_writer_destroy(recording->writer);
    pk_control_deinit(&recording->control);
    pk_plan_deinit(&recording->plan);
    pk_probes_destroy(recording->probes);
    pk_target_deinit(&recording->target);
    pk_signals_deinit(&recording->signals);
}

static struct pk_error *prepare(struct pk_recording *recording)
{
    struct pk_recording_output *output = &recording->options->output;
    PK_TRY(pk_control_init(&recording->control, recording->options->control));
    PK_TRY(pk_signals_init(&recording->signals));
    /* Events take a descriptor for each thread and CPU, and the namer one for each mapped file. */
    raise_limit(RLIMIT_NOFILE, &recording->launch.descriptor_limit);
    tune_heap();
    /* A core dump would put stack copies on a disk. */
    recording->launch.dumpable = prctl(PR_GET_DUMPABLE) == 1;
    prctl(PR_SET_DUMPABLE, 0L);
    pk_tracing_sweep();
    /* Opening a FIFO waits for its reader, and Ctrl-C has to end that wait. */
    PK_TRY(pk_recording_output_open(output));
    pk_signals_claim(&recording->signals);
    recording->launch.divert_output = pk_recording_output_is_stdout(output);
    struct pk_writer_options writing = {.size = sizeof writing, .late_details = true};
    return pk_writer_create(output->destination.fd, &writing, &recording->writer);
}

static struct pk_error *record_runs(struct pk_recording *recording, int *failed_status)
{
    PK_TRY(prepare(recording));
    PK_TRY(pk_record_run(recording, true));
    for (uint64_t run = 1; run < recording->options->repeats && !recording->stopped; run++) {
        int status = pk_recording_await_workload(recording);
        if (!*failed_status)
            *failed_status = status;
        if (recording->signals.interrupted_ns)
            break;
        PK_TRY(pk_record_run(recording, false));
    }
    return NULL;
}

struct pk_error *pk_recording_run(struct pk_recording *recording, int *failed_status)
{
    struct pk_error *error = record_runs(recording, failed_status);
    /* Others end quietly when their reader goes, but a recording cannot be made again. */
    if (error && error->errnum == EPIPE) {
        pk_error_free(error);
        error = pk_fail("the recording ends early: its reader has closed the pipe");
    }
    return pk_recording_output_close(&recording->options->output, error);
}

int pk_recording_await_workload(struct pk_recording *recording)
{
    struct pk_workload *workload = &recording->workload;
    while (workload->pid && !pk_workload_poll(workload)) {
        poll(&(struct pollfd){.fd = recording->signals.fd, .events = POLLIN}, 1, -1);
        pk_signals_take(&recording->signals, workload->pid);
    }
    return workload->status;
}
