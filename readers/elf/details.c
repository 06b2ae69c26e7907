#include "readers/elf/details.h"

#include "readers/elf/thread.h"

enum {
    JOBS_A_TURN = 64
};

struct job {
    struct pk_detail_request request;
    const struct pk_source_link *source, *block_start, *block_end;
    struct pk_block_bounds bounds;
    bool has_block;
};
typedef PK_VEC(struct job) job_vec;

struct pk_details {
    struct pk_writer *writer;
    bool on_thread;
    struct pk_thread_state thread; /* its lock guards what follows */
    job_vec waiting;
    size_t first_waiting;
    size_t running_count;
    job_vec finished;
};

static void find(struct job *job)
{
    const struct pk_detail_request *request = &job->request;
    struct pk_program *program = request->program;
    if (request->lines)
        job->source = pk_inspect_source(program, request->address);
    job->has_block = request->block &&
                     pk_inspect_block(program, &request->function, request->address, &job->bounds);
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
    pthread_mutex_unlock(&details->thread.lock);
    for (size_t i = 0; i < count; i++)
        find(&jobs[i]);
    pthread_mutex_lock(&details->thread.lock);
    pk_vec_append(&details->finished, jobs, count);
    details->running_count = 0;
    pthread_cond_broadcast(&details->thread.changed);
}

static void *work(void *context)
{
    struct pk_details *details = context;
    PK_LOCKED(&details->thread.lock);
    while (!details->thread.stopping) {
        if (details->waiting.count)
            run_turn(details);
        else
            pthread_cond_wait(&details->thread.changed, &details->thread.lock);
    }
    return NULL;
}

struct pk_details *pk_details_create(struct pk_writer *writer, bool on_thread)
{
    struct pk_details *details = PK_NEW(struct pk_details);
    *details = (struct pk_details){writer, on_thread, .thread = PK_THREAD_STATE_INIT};
    return details;
}

void pk_details_destroy(struct pk_details *details)
{
    if (!details)
        return;
    pk_thread_stop(&details->thread);
    pk_vec_free(&details->waiting);
    pk_vec_free(&details->finished);
    free(details);
}

void pk_details_request(struct pk_details *details, const struct pk_detail_request *request)
{
    struct job job = {.request = *request};
    PK_LOCKED(&details->thread.lock);
    bool is_slow = request->lines || request->block;
    if (details->on_thread && is_slow && !details->thread.running)
        details->on_thread = pk_thread_start(&details->thread, work, details);
    if (details->thread.running) {
        pk_vec_push(&details->waiting, job);
        pthread_cond_broadcast(&details->thread.changed);
    } else {
        find(&job);
        write_job(details->writer, &job);
    }
}

void pk_details_settle(struct pk_details *details, bool wait)
{
    PK_LOCKED(&details->thread.lock);
    while (wait && (details->waiting.count || details->running_count))
        pthread_cond_wait(&details->thread.changed, &details->thread.lock);
    pk_vec_each (job, &details->finished)
        write_job(details->writer, job);
    details->finished.count = 0;
    /* Frames that no request describes, such as markers, must not keep readers waiting. */
    if (!details->waiting.count && !details->running_count) {
        uint32_t count = pk_writer_dictionary(details->writer)->frame_count;
        pk_write_detail(details->writer, count ? count - 1 : 0, &(struct pk_detail){0});
    }
}
