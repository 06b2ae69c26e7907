#include "format/command/task.h"

#include "format/support/memory.h"

/* Returns false when the thread is to end. */
static bool wait_for_work(struct pk_task *task)
{
    PK_LOCKED(&task->thread.lock);
    while (!task->work && !task->thread.stopping)
        pthread_cond_wait(&task->thread.changed, &task->thread.lock);
    return task->work;
}

static void set_work(struct pk_task *task, pk_work *work)
{
    pthread_mutex_lock(&task->thread.lock);
    task->work = work;
    pthread_mutex_unlock(&task->thread.lock);
    pthread_cond_broadcast(&task->thread.changed);
}

static void *serve(void *context)
{
    struct pk_task *task = context;
    while (wait_for_work(task)) {
        task->outcome = task->work(task->context);
        set_work(task, NULL);
    }
    return NULL;
}

bool pk_task_try_start(struct pk_task *task, pk_work *work, void *context)
{
    task->context = context;
    if (!task->thread.running) {
        task->thread = PK_THREAD_STATE_INIT;
        pk_thread_start(&task->thread, serve, task);
    }
    if (task->thread.running)
        set_work(task, work);
    return task->thread.running;
}

void pk_task_start(struct pk_task *task, pk_work *work, void *context)
{
    if (!pk_task_try_start(task, work, context))
        task->outcome = work(context);
}

struct pk_error *pk_task_await(struct pk_task *task)
{
    if (task->thread.running) {
        PK_LOCKED(&task->thread.lock);
        while (task->work)
            pthread_cond_wait(&task->thread.changed, &task->thread.lock);
    }
    return PK_TAKE(task->outcome);
}

void pk_task_share(struct pk_task *task, pk_work *work, void *own, void *other)
{
    pk_task_start(task, work, other);
    pk_error_free(work(own));
    pk_error_free(pk_task_await(task));
}

void pk_task_deinit(struct pk_task *task)
{
    pk_error_free(pk_task_await(task));
    if (task->thread.running)
        pk_thread_stop(&task->thread);
}
