/* Threads that block for good, in frames of several shapes. It prints its pid. */
#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))

static int never[2];
static volatile size_t size;

FUNCTION void plain(void)
{
    char byte;
    size += (size_t)read(never[0], &byte, 1);
}

FUNCTION void dynamic(size_t bytes)
{
    size += (size_t)read(never[0], alloca(bytes), 1);
}

FUNCTION void *indirect(void *unused)
{
    size += (size_t)pause();
    return unused;
}

FUNCTION void *worker(void *bytes)
{
    if (bytes)
        dynamic((size_t)bytes);
    else
        plain();
    return NULL;
}

/* Leaves a return address where one of the dynamic frames will end. */
FUNCTION void *earlier(void *unused)
{
    volatile char room[96];
    pid_t (*volatile function)(void) = getpid;
    room[0] = (char)function();
    return room[0] ? unused : NULL;
}

FUNCTION void *in_turn(void *bytes)
{
    void *(*volatile steps[])(void *) = {earlier, worker};
    for (size_t i = 0; i < 2; i++)
        steps[i](bytes);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for Yama */
    if (pipe(never) < 0)
        return 1;
    pthread_create(&thread, NULL, worker, NULL);
    for (size_t bytes = 16; bytes <= 160; bytes += 16)
        pthread_create(&thread, NULL, in_turn, (void *)bytes);
    pthread_create(&thread, NULL, indirect, NULL);
    dprintf(1, "%d\n", getpid());
    plain();
    return 0;
}
