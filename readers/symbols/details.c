#include "readers/symbols/details.h"

#include "format/command/command.h"
#include "format/command/thread.h"

enum {
    JOBS_A_TURN = 64,
    /* Beside a workload, the thread finds its tables gone from the caches each time it wakes. */
    LIVE_JOBS_A_WAKE = 1024,
    WAKE_INTERVAL_NS = 250000000,
};

struct job {
    struct pk_detail_request request;
    struct pk_late_name late; /* unless its `jit` is NULL */
    const struct pk_source_link *source, *block_start, *block_end;
    struct pk_block_bounds bounds;
    bool has_block;
};
typedef PK_VEC(struct job) job_vec;

struct pk_details {
    struct pk_writer *writer;
    bool on_thread;
    size_t jobs_a_wake;
    struct pk_instruction_cache instructions; /* of whichever thread runs the jobs */
    struct pk_worker worker;                  /* its lock guards what follows */
    job_vec waiting;
    size_t first_waiting;
    size_t running_count;
    uint64_t woken_ns;
    job_vec finished;
};

static void find(struct pk_details *details, struct job *job)
{
    const struct pk_detail_request *request = &job->request;
    struct pk_program *program = request->program;
    if (!program)
        return;
    PK_LOCKED(&program->inspecting);
    if (request->lines)
        job->source = pk_inspect_source(program, request->address);
    job->has_block =
        request->block && pk_inspect_block(program, &details->instructions, &request->function,
                                           request->address, &job->bounds);
    if (job->has_block && request->lines) {
        job->block_start = pk_inspect_source(program, request->function.start + job->bounds.first);
        job->block_end = pk_inspect_source(program, request->function.start + job->bounds.last);
    }
}

uint32_t pk_write_source(struct pk_writer *writer, const struct pk_source_link *link)
{
    if (!link)
        return 0;
    struct pk_location location = {.line = link->line,
                                   .caller = pk_write_source(writer, link->caller)};
    location.function = pk_writer_string(writer, link->function);
    location.file = pk_writer_string(writer, link->file);
    return pk_writer_location(writer, &location);
}

void pk_write_detail(struct pk_writer *writer, uint32_t frame, const struct pk_detail *detail)
{
    uint32_t next = PK_MAX(pk_writer_dictionary(writer)->detail_count, 1U);
    for (; next <= frame; next++)
        pk_writer_detail(writer, next == frame ? detail : &(struct pk_detail){0});
}

static void write_job(struct pk_writer *writer, const struct job *job)
{
    struct pk_detail detail = {.location = pk_write_source(writer, job->source)};
    if (job->has_block) {
        struct pk_block block = {job->bounds.first, job->bounds.last - job->bounds.first,
                                 .start_location = pk_write_source(writer, job->block_start)};
        block.end_location = pk_write_source(writer, job->block_end);
        detail.block = pk_writer_block(writer, &block);
    }
    pk_write_detail(writer, job->request.frame, &detail);
    if (job->request.program)
        job->request.program->pending_details--;
}

/* Called with the lock held, which it gives up while it works. */
static void run_turn(struct pk_details *details)
{
    struct job jobs[JOBS_A_TURN];
    size_t count = PK_MIN(details->waiting.count - details->first_waiting, PK_COUNT(jobs));
    memcpy(jobs, details->waiting.items + details->first_waiting, count * sizeof *jobs);
    details->first_waiting += count;
    if (details->first_waiting == details->waiting.count)
        details->first_waiting = details->waiting.count = 0;
    details->running_count = count;
    pthread_mutex_unlock(&details->worker.lock);
    for (size_t i = 0; i < count; i++)
        find(details, &jobs[i]);
    pthread_mutex_lock(&details->worker.lock);
    pk_vec_append(&details->finished, jobs, count);
    details->running_count = 0;
    pthread_cond_broadcast(&details->worker.changed);
}

static struct pk_error *work(void *context)
{
    struct pk_details *details = context;
    PK_LOCKED(&details->worker.lock);
    while (!details->worker.stopping) {
        if (details->waiting.count)
            run_turn(details);
        else
            pthread_cond_wait(&details->worker.changed, &details->worker.lock);
    }
    return NULL;
}

struct pk_details *pk_details_create(struct pk_writer *writer,
                                     const struct pk_naming_options *options)
{
    struct pk_details *details = PK_NEW(struct pk_details);
    *details = (struct pk_details){.writer = writer,
                                   .on_thread = options->live || options->beside,
                                   .jobs_a_wake = options->live ? LIVE_JOBS_A_WAKE : JOBS_A_TURN};
    return details;
}

void pk_details_destroy(struct pk_details *details)
{
    if (!details)
        return;
    pk_worker_stop(&details->worker);
    pk_instruction_cache_deinit(&details->instructions);
    pk_vec_free(&details->waiting);
    pk_vec_free(&details->finished);
    free(details);
}

static void submit(struct pk_details *details, struct job *job)
{
    /* A program's first job may have to read its debug data, which had better start at once. */
    struct pk_program *program = job->request.program;
    bool is_urgent = program && !program->had_details;
    if (program) {
        program->pending_details++;
        program->had_details = true;
    }
    PK_LOCKED(&details->worker.lock);
    if (details->on_thread && !details->worker.has_thread)
        details->on_thread = !pk_worker_start(&details->worker, work, details);
    if (details->on_thread) {
        pk_vec_push(&details->waiting, *job);
        if (is_urgent || details->waiting.count % details->jobs_a_wake == 0)
            pthread_cond_broadcast(&details->worker.changed);
    } else {
        find(details, job);
        write_job(details->writer, job);
    }
}

void pk_details_request(struct pk_details *details, const struct pk_detail_request *request)
{
    submit(details, &(struct job){.request = *request});
}

void pk_details_give_source(struct pk_details *details, uint32_t frame,
                            const struct pk_source_link *source)
{
    submit(details, &(struct job){.request.frame = frame, .source = source});
}

void pk_details_request_name(struct pk_details *details, const struct pk_late_name *late)
{
    submit(details, &(struct job){.request.frame = late->frame, .late = *late});
}

/* Returns false to be asked again. */
static bool write_late_name(struct pk_writer *writer, const struct pk_late_name *late,
                            bool last_try)
{
    bool may_grow = pk_jit_may_name_later(late->jit, late->pid);
    const struct pk_code_version *version =
        pk_jit_find(late->jit, late->pid, late->address, late->time_ns, &(uint64_t){0});
    const char *name = version->function.name;
    if (!name)
        return last_try || !may_grow;
    /* A link of zeros would be no link at all. */
    struct pk_source_link outermost = {.file = "[jit]"};
    const struct pk_source_link *source = pk_code_version_source(version, late->address);
    struct pk_source_link link = {name, source ? source->file : NULL, source ? source->line : 0,
                                  &outermost};
    pk_write_detail(writer, late->frame, &(struct pk_detail){pk_write_source(writer, &link), 0});
    return true;
}

static void write_finished(struct pk_details *details, bool last_try)
{
    job_vec *finished = &details->finished;
    size_t done = 0;
    for (; done < finished->count; done++) {
        const struct job *job = &finished->items[done];
        if (!job->late.jit)
            write_job(details->writer, job);
        else if (!write_late_name(details->writer, &job->late, last_try))
            break;
    }
    finished->count -= done;
    if (done)
        memmove(finished->items, finished->items + done, finished->count * sizeof(struct job));
}

void pk_details_flush(struct pk_details *details, bool wait)
{
    PK_LOCKED(&details->worker.lock);
    uint64_t now_ns = pk_monotonic_ns();
    if (details->waiting.count && (wait || now_ns > details->woken_ns + WAKE_INTERVAL_NS)) {
        details->woken_ns = now_ns;
        pthread_cond_broadcast(&details->worker.changed);
    }
    while (wait && (details->waiting.count || details->running_count))
        pthread_cond_wait(&details->worker.changed, &details->worker.lock);
    write_finished(details, wait);
    if (details->waiting.count || details->running_count || details->finished.count)
        return;
    /* Frames with nothing to find, such as markers, must not keep readers waiting. */
    uint32_t count = pk_writer_dictionary(details->writer)->frame_count;
    pk_write_detail(details->writer, count ? count - 1 : 0, &(struct pk_detail){0});
}
