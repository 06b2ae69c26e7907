/*
 * Which threads may be traced. Linux drops a signal that a process ignores, unless the thread that
 * it is addressed to is traced. Then it wakes that thread or, while that is stopped, any other.
 * Most system calls go on unnoticed after that, but a *fragile* one, such as epoll_wait, fails with
 * EINTR. No tracer can always mend that, so a thread is not traced where it could happen.
 */
#pragma once

#include "recorder/stops/thread_status.h"

/* Whether tracing this thread now would expose its process so. */
bool pk_thread_is_exposed(int32_t tid, const struct pk_thread_status *status);

/* Whether it sleeps in a fragile call. */
bool pk_thread_is_in_fragile_call(int32_t tid);
