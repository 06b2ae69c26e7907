#include "format/command/thread.h"

#include "format/command/command.h"

bool pk_thread_start(struct pk_thread_state *thread, void *(*work)(void *), void *context)
{
    thread->running = pk_command_start_thread(&thread->handle, work, context) == 0;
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
