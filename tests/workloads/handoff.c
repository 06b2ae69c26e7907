/*
 * Switches and system calls whose number is known.
 *   ping COUNT   one thread wakes another that often, and then prints the sleeper's id and switches
 *   calls COUNT  that many calls of getppid(), then failing calls, a signal's return, and a child
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static volatile long work; /* keeps calls from becoming jumps */
static int channel[2];

KEPT long await_ping(void)
{
    char byte;
    long got = read(channel[0], &byte, 1);
    work++;
    return got;
}

KEPT void *sleeper(void *unused)
{
    struct rusage usage;
    pthread_setname_np(pthread_self(), "sleeper");
    while (await_ping() > 0)
        work++;
    getrusage(RUSAGE_THREAD, &usage);
    printf("%d %ld\n", gettid(), usage.ru_nvcsw);
    return unused;
}

KEPT void send_ping(void)
{
    work += write(channel[1], "x", 1);
}

KEPT int ping(long count)
{
    pthread_t thread;
    if (pipe(channel) || pthread_create(&thread, NULL, sleeper, NULL))
        return 1;
    while (count--) {
        usleep(1000);
        send_ping();
    }
    close(channel[1]);
    return pthread_join(thread, NULL);
}

KEPT void ask_parent(void)
{
    work += getppid();
}

static void count_signal(int number)
{
    work += number;
}

KEPT int calls(long count)
{
    while (count--)
        ask_parent();
    for (int i = 0; i < 7; i++)
        work += access("/no/such/file", F_OK);
    signal(SIGUSR1, count_signal);
    raise(SIGUSR1);
    if (!fork())
        execl("/bin/true", "true", NULL);
    return wait(NULL) < 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    work = (strcmp(argv[1], "ping") == 0 ? ping : calls)(atol(argv[2]));
    return (int)work;
}
