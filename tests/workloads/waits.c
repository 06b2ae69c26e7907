/*
 * Waits whose causes are known.
 *   stall MS    prints the time, sleeps in stall(), and prints the time again
 *   mixed       for 1.5 s, on one CPU: a lock's holder, its victim, a reader, and two spinners
 *   idle COUNT  that many threads sleep for two seconds
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool stopped;
static volatile long work; /* also keeps calls from becoming jumps */
static int channel[2];

static void print_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%lld\n", now.tv_sec * 1000000000LL + now.tv_nsec);
    fflush(stdout);
}

KEPT void *stall(void *ms)
{
    usleep((useconds_t)(size_t)ms * 1000);
    work++;
    return NULL;
}

KEPT void *take_lock(void *unused)
{
    pthread_setname_np(pthread_self(), "victim");
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

KEPT void *read_pipe(void *unused)
{
    char byte;
    pthread_setname_np(pthread_self(), "reader");
    work += read(channel[0], &byte, 1);
    return unused;
}

KEPT void *spin(void *unused)
{
    pthread_setname_np(pthread_self(), "spinner");
    while (!stopped)
        work++;
    return unused;
}

static int mixed(void)
{
    void *(*const parts[])(void *) = {take_lock, read_pipe, spin, spin};
    pthread_t threads[4];
    cpu_set_t one = {0};
    CPU_SET((size_t)sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) || pipe(channel))
        return 1;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, parts[i], NULL);
    stall((void *)1500);
    stopped = 1;
    pthread_mutex_unlock(&lock);
    close(channel[1]);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return mixed();
    size_t number = strtoul(argv[2], NULL, 10);
    for (size_t i = 0; strcmp(argv[1], "idle") == 0 && i < number; i++)
        if (pthread_create(&(pthread_t){0}, NULL, stall, (void *)60000))
            return 1;
    print_time();
    stall((void *)(strcmp(argv[1], "idle") == 0 ? 2000 : number));
    print_time();
    return 0;
}
