#include "format/command/jobs.h"

#include <assert.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "format/command/thread.h"
#include "format/support/memory.h"

enum {
    MOST_CORES = 64,
    /* Waking a CPU takes longer than many jobs do, so a thread looks this often before it sleeps.
     */
    SPINS = 40000,
};

enum state {
    IDLE,
    QUEUED,
    RUNNING,
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_jobs, has_run;
    struct pk_job *first, **end;
    _Atomic size_t queued;
    size_t cores, threads, free_threads;
} pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER,
          .end = &pool.first};

static void count_cores(void)
{
    const char *given = getenv("PK_THREADS");
    long count = given ? strtol(given, NULL, 10) : 0;
    cpu_set_t cpus;
    /* The call fails when the set is too small for the machine. */
    if (count < 1)
        count = sched_getaffinity(0, sizeof cpus, &cpus) ? MOST_CORES : CPU_COUNT(&cpus);
    pool.cores = (size_t)PK_MIN(count, MOST_CORES);
}

size_t pk_cores(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, count_cores);
    return pool.cores;
}

void *pk_alloc_for_cores(size_t size)
{
    struct line {
        PK_THREAD_ALIGNED char byte;
    };
    assert(size % sizeof(struct line) == 0);
    void *items = aligned_alloc(sizeof(struct line), pk_cores() * size);
    pk_must(items);
    return memset(items, 0, pk_cores() * size);
}

/* ---- With the lock held ---- */

static struct pk_job *unqueue(struct pk_job **link)
{
    struct pk_job *job = *link;
    assert(job->state == QUEUED);
    *link = job->next;
    if (!job->next)
        pool.end = link;
    pool.queued--;
    return job;
}

static void run(struct pk_job *job, size_t core)
{
    job->state = RUNNING;
    pthread_mutex_unlock(&pool.lock);
    job->run(job, core);
    pthread_mutex_lock(&pool.lock);
    job->state = IDLE;
    pthread_cond_broadcast(&pool.has_run);
}

static void await_jobs(void)
{
    if (pool.first)
        return;
    pthread_mutex_unlock(&pool.lock);
    for (int i = 0; i < SPINS && !pool.queued; i++)
        continue;
    pthread_mutex_lock(&pool.lock);
    while (!pool.first)
        pthread_cond_wait(&pool.has_jobs, &pool.lock);
}

static void await_end(const struct pk_job *job)
{
    pthread_mutex_unlock(&pool.lock);
    for (int i = 0; i < SPINS && job->state == RUNNING; i++)
        continue;
    pthread_mutex_lock(&pool.lock);
    while (job->state == RUNNING)
        pthread_cond_wait(&pool.has_run, &pool.lock);
}

static struct pk_job **link_to(const struct pk_job *job)
{
    struct pk_job **link = &pool.first;
    while (*link != job)
        link = &(*link)->next;
    return link;
}

static struct pk_job **link_to_own_job(void)
{
    struct pk_job **link = &pool.first;
    while (*link && !pthread_equal((*link)->owner, pthread_self()))
        link = &(*link)->next;
    return link;
}

/* ---- The pool ---- */

static void *serve(void *core)
{
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        await_jobs();
        pool.free_threads--;
        run(unqueue(&pool.first), (uintptr_t)core);
        pool.free_threads++;
    }
    return NULL;
}

/* Without a thread, a job is run by whoever waits for it. */
void pk_job_submit(struct pk_job *job)
{
    size_t cores = pk_cores();
    PK_LOCKED(&pool.lock);
    assert(job->state == IDLE);
    job->state = QUEUED;
    job->owner = pthread_self();
    job->next = NULL;
    *pool.end = job;
    pool.end = &job->next;
    if (++pool.queued > pool.free_threads && pool.threads + 1 < cores &&
        !pk_start_detached(serve, (void *)(uintptr_t)(pool.threads + 1))) {
        pool.threads++;
        pool.free_threads++;
    }
    pthread_cond_signal(&pool.has_jobs);
}

void pk_job_wait(struct pk_job *job)
{
    PK_LOCKED(&pool.lock);
    while (job->state != IDLE) {
        struct pk_job **link = job->state == QUEUED ? link_to(job) : link_to_own_job();
        if (*link)
            run(unqueue(link), 0);
        else
            await_end(job);
    }
}

void pk_job_cancel(struct pk_job *job)
{
    PK_LOCKED(&pool.lock);
    if (job->state == QUEUED)
        unqueue(link_to(job))->state = IDLE;
    else if (job->state == RUNNING)
        await_end(job);
}

/* ---- Loops ---- */

struct loop {
    pk_indexed_work *work;
    void *context;
    size_t count;
    _Atomic size_t next;
};

struct loop_job {
    struct pk_job job;
    struct loop *loop;
};

static void take_turns(struct loop *loop, size_t core)
{
    for (size_t index; (index = loop->next++) < loop->count;)
        loop->work(loop->context, index, core);
}

static void help_loop(struct pk_job *job, size_t core)
{
    take_turns(((struct loop_job *)job)->loop, core);
}

void pk_for_each(size_t count, pk_indexed_work *work, void *context)
{
    struct loop loop = {work, context, count, 0};
    struct loop_job helpers[MOST_CORES];
    size_t threads = count > 1 ? PK_MIN(count, pk_cores()) : 1;
    for (size_t i = 1; i < threads; i++) {
        helpers[i] = (struct loop_job){{.run = help_loop}, &loop};
        pk_job_submit(&helpers[i].job);
    }
    take_turns(&loop, 0);
    for (size_t i = 1; i < threads; i++)
        pk_job_cancel(&helpers[i].job);
}
