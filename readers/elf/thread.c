#include "readers/elf/thread.h"

#include <signal.h>

bool pk_thread_start(struct pk_thread_state *thread, void *(*work)(void *), void *context)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    thread->running = pthread_create(&thread->handle, NULL, work, context) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return thread->running;
}

void pk_thread_stop(struct pk_thread_state *thread)
{
    pthread_mutex_lock(&thread->lock);
    thread->stopping = true;
    pthread_cond_broadcast(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
    if (thread->running)
        pthread_join(thread->handle, NULL);
}
