/*
 * Takes the steps that its arguments name, so that a trace of it has known contents:
 *
 *   getpgid:N  getsid:N   make that system call N times
 *   spin:MS               compute for that much CPU time
 *   hop:N                 move between CPUs 0 and 1, with N calls of sched_setaffinity
 *   name:TEXT             rename the thread
 *   tid:FILE              create the file, holding the thread's id
 *   await:FILE            sleep until the file exists
 *   child                 take the remaining steps in a child, and wait for it
 *   thread                take them in a new thread, while this one calls getpgid until killed
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void repeat_call(long number, long count)
{
    while (count--)
        syscall(number, 0);
}

static __attribute__((noinline)) void spin(long ms)
{
    for (clock_t end = clock() + ms * CLOCKS_PER_SEC / 1000; clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static void hop(long count)
{
    while (count--) {
        unsigned long other_cpu = sched_getcpu() ? 1 : 2;
        if (syscall(SYS_sched_setaffinity, 0, sizeof other_cpu, &other_cpu))
            exit(1);
    }
}

static void write_tid(const char *path)
{
    FILE *file = fopen(path, "w");
    if (!file || fprintf(file, "%d\n", gettid()) < 0 || fclose(file))
        exit(1);
}

static void *take_steps(void *first);

static void stay_busy_beside(char **steps)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, take_steps, steps))
        exit(1);
    for (;;) {
        repeat_call(SYS_getpgid, 10);
        usleep(2000);
    }
}

static void take_step(const char *verb, const char *argument)
{
    long number = strtol(argument, NULL, 10);
    if (!strcmp(verb, "getpgid"))
        repeat_call(SYS_getpgid, number);
    else if (!strcmp(verb, "getsid"))
        repeat_call(SYS_getsid, number);
    else if (!strcmp(verb, "spin"))
        spin(number);
    else if (!strcmp(verb, "hop"))
        hop(number);
    else if (!strcmp(verb, "name"))
        prctl(PR_SET_NAME, argument);
    else if (!strcmp(verb, "tid"))
        write_tid(argument);
    else if (!strcmp(verb, "await"))
        while (access(argument, F_OK))
            usleep(10000);
    else
        exit(2);
}

static void *take_steps(void *first)
{
    for (char **step = first; *step; step++) {
        char *argument = *step;
        const char *verb = strsep(&argument, ":");
        if (argument) {
            take_step(verb, argument);
        } else if (!strcmp(verb, "thread")) {
            stay_busy_beside(step + 1);
        } else if (fork()) {
            wait(NULL);
            break;
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    (void)argc;
    take_steps(argv + 1);
    return 0;
}
