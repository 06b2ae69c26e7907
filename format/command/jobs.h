/*
 * The one way to use every core. A thread cuts its work into jobs, submits them, and takes their
 * results in its own order, so the outcome is the same on any number of cores. The jobs of the
 * whole process share one pool, which starts a thread only when a job is waiting for one.
 */
#pragma once

#include <pthread.h>
#include <stddef.h>

/* Align what each thread writes to so, or they fight over the cache lines between them. */
#define PK_THREAD_ALIGNED _Alignas(128)

/* How many jobs can run at once: the CPUs that the process may use, or PK_THREADS. */
size_t pk_cores(void);

/* Zeroed, with the alignment of PK_THREAD_ALIGNED: an item for each core. For free(). */
void *pk_alloc_for_cores(size_t size);

/*
 * Set `run` and zero the rest. A job only computes: it waits for no pipe and no other job. `core`
 * is below pk_cores(), and picks its scratch memory: no two jobs from one thread have the same at
 * once. It is 0 on the thread that submitted the job.
 */
struct pk_job {
    void (*run)(struct pk_job *job, size_t core);

    _Atomic int state;
    pthread_t owner;
    struct pk_job *next;
};

/* The job must be idle, and must stay in place until it is again. */
void pk_job_submit(struct pk_job *job);

/* Runs this thread's jobs until that one has run. It is then idle. */
void pk_job_wait(struct pk_job *job);

/* Makes a job idle, whether or not it has run. */
void pk_job_cancel(struct pk_job *job);

/* Calls `work` for each index below `count`, as jobs, and waits for them all. */
typedef void pk_indexed_work(void *context, size_t index, size_t core);
void pk_for_each(size_t count, pk_indexed_work *work, void *context);
