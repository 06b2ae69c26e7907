#include "recorder/threads.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    FAVORED_NICENESS = -10
};

void pk_favor_this_thread(void)
{
    struct sched_param parameters;
    if (setpriority(PRIO_PROCESS, (id_t)gettid(), FAVORED_NICENESS) == 0 &&
        sched_getparam(0, &parameters) == 0)
        sched_setscheduler(0, sched_getscheduler(0) | SCHED_RESET_ON_FORK, &parameters);
}
