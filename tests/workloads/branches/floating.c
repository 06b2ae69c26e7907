/*
 * floating MODE: two threads run a loop that branches on floating-point registers, until each has
 * had 0.3 s of CPU time. With `epoll` or `socket` the process has such a descriptor, and with
 * `writer` the second thread first writes.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static atomic_int unfinished = 2;
static pthread_barrier_t ready;

__attribute__((noipa)) static double grow(double value, double factor, double limit)
{
    while (value < limit)
        value *= factor;
    return value;
}

static void compute(void)
{
    pthread_barrier_wait(&ready);
    for (struct timespec used = {0}; !used.tv_sec && used.tv_nsec < 300000000;) {
        grow(1, 1.000001, 2);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    for (unfinished--; unfinished;)
        grow(1, 1.000001, 2);
}

static void *work(void *mode)
{
    if (strcmp(mode, "writer") == 0 && write(STDERR_FILENO, "\n", 1) < 0)
        _exit(1);
    compute();
    for (;;)
        grow(1, 1.000001, 2);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc != 2 || (strcmp(argv[1], "epoll") == 0 && epoll_create1(0) < 0) ||
        (strcmp(argv[1], "socket") == 0 && socket(AF_UNIX, SOCK_STREAM, 0) < 0))
        return 1;
    pthread_barrier_init(&ready, NULL, 2);
    pthread_create(&thread, NULL, work, argv[1]);
    compute();
    return 0;
}
