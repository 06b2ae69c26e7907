/*
 * What is kept of a thread from stop to stop: above all its timer, which fires only in user code,
 * and sends it a signal that it would not notice.
 */
#pragma once

#include <signal.h>

#include "recorder/stops/stop.h"
#include "recorder/stops/thread_status.h"

struct pk_tracee {
    int32_t tid;
    int status_fd;
    int timer_fd, timer_signal;
    uint64_t avoided;     /* signals that it has lately been seen to block */
    unsigned avoided_for; /* this many more attempts */
    unsigned spared_for;  /* this many more stops must be holds */
    unsigned last_wait;   /* how many that was when it was last found exposed */
    unsigned near_misses; /* times that it has been traced into a fragile call */
    unsigned failures;    /* attempts in a row that the kernel refused */
};

/* False if there is no such thread. */
bool pk_tracee_init(struct pk_tracee *tracee, int32_t tid);
void pk_tracee_deinit(struct pk_tracee *tracee);
bool pk_tracee_exists(const struct pk_tracee *tracee);

/* Gives it a timer, which is off. If not, it is spared, or `*refusal` may say why. */
bool pk_tracee_prepare(struct pk_tracee *tracee, const struct pk_thread_status *status,
                       enum pk_stop_refusal *refusal);

/* Leaves it untraced for its next stops. */
void pk_tracee_spare(struct pk_tracee *tracee);

/* The same, but for fewer the first times: new threads have yet to show what they do. */
void pk_tracee_put_off(struct pk_tracee *tracee);

/* The same, for one that was traced into a fragile call: much longer each time. */
void pk_tracee_shun(struct pk_tracee *tracee);
void pk_tracee_spare_for_good(struct pk_tracee *tracee);

/* For one firing. */
void pk_tracee_arm(const struct pk_tracee *tracee);

/* A timer that was armed and has not fired must be closed, or it would fire twice the next time. */
void pk_tracee_close_timer(struct pk_tracee *tracee);

bool pk_tracee_timer_sent(const struct pk_tracee *tracee, const siginfo_t *info);

/* Notes how an attempt to attach to it went: 0 or an errno. Returns any reason to tell. */
enum pk_stop_refusal pk_tracee_judge(struct pk_tracee *tracee, int errnum);
