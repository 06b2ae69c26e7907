/*
 * Spends equal CPU time in three places: `alone`, `shared` under `left`, and `shared` under `right`
 * in a second thread. The argument is the milliseconds of each. `mix` is inlined into all three.
 */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static volatile unsigned sink;

static long used_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void mix(long ms, unsigned factor)
{
    for (long end = used_ms() + ms; used_ms() < end;)
        for (unsigned i = 0; i < 200000; i++)
            sink = sink * factor + i;
}

__attribute__((noinline)) static void alone(long ms)
{
    mix(ms, 31);
}

__attribute__((noinline)) static void shared(long ms)
{
    mix(ms, 33);
}

__attribute__((noinline)) static void left(long ms)
{
    shared(ms);
    sink++;
}

static void *right(void *ms)
{
    shared(*(long *)ms);
    return NULL;
}

int main(int argc, char **argv)
{
    long ms = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    pthread_t thread;
    pthread_create(&thread, NULL, right, &ms);
    alone(ms);
    left(ms);
    return pthread_join(thread, NULL);
}
