#include "recorder/system/threads.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "readers/files/proc.h"

enum {
    FAVORED_NICENESS = -10,
    SHORTEST_SLICE_NS = 100000,
};

void pk_favor_this_thread(void)
{
    struct sched_param parameters;
    id_t tid = (id_t)gettid();
    if (getpriority(PRIO_PROCESS, tid) > FAVORED_NICENESS &&
        setpriority(PRIO_PROCESS, tid, FAVORED_NICENESS) == 0 &&
        sched_getparam(0, &parameters) == 0)
        sched_setscheduler(0, sched_getscheduler(0) | SCHED_RESET_ON_FORK, &parameters);
}

/* The kernel's struct sched_attr, which libc declares only from 2.41. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t niceness;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
};

void pk_make_this_thread_punctual(void)
{
    pk_favor_this_thread();
    prctl(PR_SET_TIMERSLACK, 1UL);
    /* From Linux 6.12, a thread that asks for a short slice preempts others as it wakes. */
    struct scheduling scheduling;
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) < 0)
        return;
    scheduling.runtime_ns = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

void pk_pin_this_thread(uint32_t cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

uint64_t pk_thread_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return pk_timespec_ns(time);
}
