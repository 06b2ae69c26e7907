/*
 * Two real-time programs for one CPU. `late_tick tick` wakes each millisecond until its input ends,
 * and prints the lateness and time of each tick that was over 2 ms late. `late_tick hog MS...`
 * outranks it, and takes the CPU once for each MS. Status 77: real-time priority is refused.
 */
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L
#define SECOND (1000 * MS)

static long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void become(const char *name, int priority)
{
    cpu_set_t allowed, first;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&first);
    for (int cpu = 0; !CPU_COUNT(&first); cpu++)
        if (CPU_ISSET(cpu, &allowed))
            CPU_SET(cpu, &first);
    if (sched_setaffinity(0, sizeof first, &first) ||
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority}))
        exit(77);
    prctl(PR_SET_NAME, name);
}

static void tick(void)
{
    become("ticker", 80);
    fputs("ready\n", stderr);
    for (long due_ns = now_ns() + MS; !poll(&(struct pollfd){0, POLLIN, 0}, 1, 0); due_ns += MS) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){due_ns / SECOND, due_ns % SECOND}, NULL);
        long woke_ns = now_ns();
        if (woke_ns - due_ns > 2 * MS)
            fprintf(stderr, "late %ld %ld\n", woke_ns - due_ns, woke_ns);
        if (woke_ns - due_ns > MS / 2)
            due_ns = now_ns();
    }
}

/* Below the ticker while it waits for its turn, so that it never starts amid a tick. */
static void hog(char **lengths_ms)
{
    become("hog", 70);
    for (; *lengths_ms; lengths_ms++) {
        usleep(30000);
        sched_setparam(0, &(struct sched_param){90});
        for (long end_ns = now_ns() + atol(*lengths_ms) * MS; now_ns() < end_ns;)
            continue;
        sched_setparam(0, &(struct sched_param){70});
    }
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "hog") == 0)
        hog(argv + 2);
    else
        tick();
    return 0;
}
