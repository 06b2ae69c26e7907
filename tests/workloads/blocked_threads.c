/* Threads that block for good, in frames of several shapes. It prints its pid. */
#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))

static int never[2];
static volatile size_t size = 100;

FUNCTION void plain(void)
{
    char byte;
    size += (size_t)read(never[0], &byte, 1);
}

FUNCTION void dynamic(void)
{
    size += (size_t)read(never[0], alloca(size), 1);
}

FUNCTION void *indirect(void *unused)
{
    size += (size_t)pause();
    return unused;
}

FUNCTION void *worker(void *is_dynamic)
{
    if (is_dynamic)
        dynamic();
    else
        plain();
    return NULL;
}

int main(void)
{
    pthread_t thread;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for Yama */
    if (pipe(never) < 0)
        return 1;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_create(&thread, NULL, worker, &thread);
    pthread_create(&thread, NULL, indirect, NULL);
    dprintf(1, "%d\n", getpid());
    plain();
    return 0;
}
