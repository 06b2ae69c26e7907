/*
 * Four threads, each held up in its own way, ROUNDS times. The keeper sleeps with a lock held, the
 * queuer waits for that lock, the reader waits on a pipe, and the two spinners share one CPU.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#define ROUNDS 10
#define APART __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_held, was_taken;
static atomic_bool is_over;
static int ends[2];
static volatile long work;

APART static void hold_for_long(void)
{
    pthread_mutex_lock(&lock);
    sem_post(&is_held);
    usleep(30000);
    pthread_mutex_unlock(&lock);
    work++;
}

APART static void take_lock(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    work++;
}

APART static void send_byte(void)
{
    work += write(ends[1], "x", 1);
}

static void *keeper(void *unused)
{
    pthread_setname_np(pthread_self(), "keeper");
    for (int round = 0; round < ROUNDS; round++) {
        hold_for_long();
        send_byte();
        sem_wait(&was_taken);
    }
    is_over = 1;
    return unused;
}

static void *queuer(void *unused)
{
    pthread_setname_np(pthread_self(), "queuer");
    for (int round = 0; round < ROUNDS; round++) {
        sem_wait(&is_held);
        take_lock();
        sem_post(&was_taken);
    }
    return unused;
}

static void *reader(void *unused)
{
    pthread_setname_np(pthread_self(), "reader");
    char byte;
    for (int round = 0; round < ROUNDS; round++)
        work += read(ends[0], &byte, 1);
    return unused;
}

static void *spinner(void *cpus)
{
    pthread_setname_np(pthread_self(), "spinner");
    sched_setaffinity(0, sizeof(cpu_set_t), cpus);
    while (!is_over)
        continue;
    return NULL;
}

int main(void)
{
    void *(*const starts[])(void *) = {spinner, spinner, reader, queuer, keeper};
    pthread_t threads[5];
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    if (pipe(ends) || sem_init(&is_held, 0, 0) || sem_init(&was_taken, 0, 0))
        return 1;
    for (int i = 0; i < 5; i++)
        pthread_create(&threads[i], NULL, starts[i], &one_cpu);
    for (int i = 0; i < 5; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
