#include "format/command/thread.h"

#include <assert.h>
#include <signal.h>

#include "format/support/memory.h"

static int create_thread(pthread_t *thread, void *(*work)(void *), void *context)
{
    static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < PK_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int errnum = pthread_create(thread, NULL, work, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return errnum;
}

int pk_start_detached(void *(*work)(void *), void *context)
{
    pthread_t thread;
    return create_thread(&thread, work, context) ?: pthread_detach(thread);
}

/* Returns false when the thread is to end. */
static bool wait_for_work(struct pk_worker *worker)
{
    PK_LOCKED(&worker->lock);
    while (!worker->work && !worker->stopping)
        pthread_cond_wait(&worker->changed, &worker->lock);
    return worker->work;
}

static void set_work(struct pk_worker *worker, pk_work *work)
{
    pthread_mutex_lock(&worker->lock);
    assert(!work != !worker->work);
    worker->work = work;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_broadcast(&worker->changed);
}

static void *serve(void *context)
{
    struct pk_worker *worker = context;
    do {
        worker->outcome = worker->work(worker->context);
        set_work(worker, NULL);
    } while (wait_for_work(worker));
    return NULL;
}

int pk_worker_start(struct pk_worker *worker, pk_work *work, void *context)
{
    assert(!worker->outcome && !worker->stopping);
    worker->context = context;
    if (worker->has_thread) {
        set_work(worker, work);
        return 0;
    }
    worker->work = work;
    int errnum = create_thread(&worker->thread, serve, worker);
    worker->has_thread = !errnum;
    if (errnum)
        worker->work = NULL;
    return errnum;
}

void pk_worker_run(struct pk_worker *worker, pk_work *work, void *context)
{
    if (pk_worker_start(worker, work, context) != 0)
        worker->outcome = work(context);
}

struct pk_error *pk_worker_wait(struct pk_worker *worker)
{
    PK_LOCKED(&worker->lock);
    while (worker->work)
        pthread_cond_wait(&worker->changed, &worker->lock);
    return PK_TAKE(worker->outcome);
}

void pk_worker_stop(struct pk_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    bool has_thread = worker->has_thread;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_broadcast(&worker->changed);
    if (has_thread)
        pthread_join(worker->thread, NULL);
    worker->has_thread = false;
    pk_error_free(PK_TAKE(worker->outcome));
}
