/* Makes one call at a time on a helper thread, while the caller goes on. */
#pragma once

#include "format/command/thread.h"
#include "format/support/error.h"

typedef struct pk_error *pk_work(void *context);

/* A zeroed task is idle. It must not move once it has been started. */
struct pk_task {
    struct pk_thread_state thread;
    pk_work *work; /* NULL when idle */
    void *context;
    struct pk_error *outcome;
};

/* The task must be idle. Returns false, without the call, when no thread can be started. */
bool pk_task_try_start(struct pk_task *task, pk_work *work, void *context);

/* The same, but without a thread the call is made at once. */
void pk_task_start(struct pk_task *task, pk_work *work, void *context);

/* Waits for the call, if there is one, and returns its failure. The task is then idle. */
struct pk_error *pk_task_await(struct pk_task *task);

/* Calls `work`, which cannot fail, on both at the same time. */
void pk_task_share(struct pk_task *task, pk_work *work, void *own, void *other);

void pk_task_deinit(struct pk_task *task);
