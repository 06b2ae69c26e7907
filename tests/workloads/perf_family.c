/* A process, a thread of it and a forked child, each of which computes for 20 ms and sleeps. */
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void spin(void)
{
    for (int i = 0; i < 200000; i++)
        sink = sink + 1;
}

__attribute__((noinline)) static void *work(void *unused)
{
    struct timespec used = {0};
    while (!used.tv_sec && used.tv_nsec < 20000000) {
        spin();
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    usleep(1000);
    return unused;
}

int main(void)
{
    pid_t child = fork();
    if (!child) {
        work(NULL);
        _exit(0);
    }
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    work(NULL);
    pthread_join(thread, NULL);
    waitpid(child, NULL, 0);
    return 0;
}
