/*
 * requests setup|inline|threads|crash|sleep|big-frame
 *
 * Builds of one server, for a gate to tell apart. Each sets up for 50 ms of CPU time. Then
 * `inline` serves 500 requests of 0.4 ms, `threads` serves them in a thread of 0.8 ms each, and
 * `big-frame` is `inline` below a frame that no stack copy holds.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    REQUESTS = 500
};

static long cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

__attribute__((noipa)) static void work(long us)
{
    for (long end = cpu_us() + us; cpu_us() < end;)
        for (int step = 0; step < 20000; step++)
            __asm__ volatile("");
}

static void *serve_slowly(void *unused)
{
    work(800);
    return unused;
}

__attribute__((noipa)) static void serve_below_big_frame(void)
{
    char buffer[128 << 10];
    memset(buffer, 1, sizeof buffer);
    work(400L * REQUESTS);
    __asm__ volatile("" : : "r"(buffer) : "memory");
}

int main(int argc, char **argv)
{
    const char *way = argv[argc - 1];
    work(50000);
    if (strcmp(way, "crash") == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        abort();
    }
    if (strcmp(way, "sleep") == 0)
        sleep(2);
    if (strcmp(way, "inline") == 0)
        work(400L * REQUESTS);
    if (strcmp(way, "big-frame") == 0)
        serve_below_big_frame();
    for (int i = 0; strcmp(way, "threads") == 0 && i < REQUESTS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, serve_slowly, NULL) || pthread_join(thread, NULL))
            return 1;
    }
    return 0;
}
