/*
 * Work whose CPU time an inherited clock misses. The first word chooses it:
 *
 * - threads COUNT A B C: threads in turn, each about A, B and C microseconds in three functions.
 * - inline COUNT A B C: the same without threads.
 * - named: a thread "reader" in the kernel beside a thread "adder" in user space.
 * - hoard MEGABYTES: fills memory, and leaves the kernel to free it.
 * - unreaped COUNT MICROSECONDS: children in turn, with SIGCHLD ignored. Prints the nanoseconds
 *   that all of their clocks and its own have shown.
 * - usage FILE COMMAND...: runs COMMAND, and writes the nanoseconds that getrusage gives both.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static long steps[3];

static long cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

/* Each step waits for the last, so all take equally long, and shares are those of the steps. */
OWN_FRAME static void burn(long count)
{
    for (unsigned long value = 1; count > 0; count--) {
        value *= value + 2;
        __asm__ volatile("" : "+r"(value));
    }
}

OWN_FRAME static void parse(void)
{
    burn(steps[0]);
    NO_TAIL_CALL();
}

OWN_FRAME static void lookup(void)
{
    burn(steps[1]);
    NO_TAIL_CALL();
}

OWN_FRAME static void render(void)
{
    burn(steps[2]);
    NO_TAIL_CALL();
}

static void *serve(void *unused)
{
    parse();
    lookup();
    render();
    return unused;
}

/* By the quickest of a few trials, since the others were interrupted. */
static long steps_per_us(void)
{
    const long count = 100000;
    long least_ns = LONG_MAX;
    for (int trial = 0; trial < 8; trial++) {
        long start_ns = cpu_ns();
        burn(count);
        long taken_ns = cpu_ns() - start_ns;
        least_ns = taken_ns < least_ns ? taken_ns : least_ns;
    }
    return 1000 * count / least_ns;
}

static void serve_requests(char **words, int threaded)
{
    long pace = steps_per_us();
    for (int i = 0; i < 3; i++)
        steps[i] = atol(words[1 + i]) * pace;
    for (long left = atol(words[0]); left > 0; left--) {
        pthread_t thread;
        if (!threaded)
            serve(NULL);
        else if (pthread_create(&thread, NULL, serve, NULL) || pthread_join(thread, NULL))
            abort();
    }
}

static void *work_under_name(void *name)
{
    static char buffer[1 << 20];
    prctl(PR_SET_NAME, name);
    int zeros = open("/dev/zero", O_RDONLY);
    while (cpu_ns() < 500000000)
        if (strcmp(name, "adder") == 0)
            burn(100000);
        else if (read(zeros, buffer, sizeof buffer) < 0)
            abort();
    return NULL;
}

static void work_under_names(void)
{
    pthread_t reader, adder;
    pthread_create(&reader, NULL, work_under_name, "reader");
    pthread_create(&adder, NULL, work_under_name, "adder");
    pthread_join(reader, NULL);
    pthread_join(adder, NULL);
}

static void hoard(size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < size; i += 4096)
        memory[i] = 1;
}

static void fork_unreaped(long count, long length_ns)
{
    long *sum_ns = mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    signal(SIGCHLD, SIG_IGN);
    for (; count > 0; count--) {
        if (fork() == 0) {
            while (cpu_ns() < length_ns)
                burn(10000);
            *sum_ns += cpu_ns();
            _exit(0);
        }
        wait(NULL); /* fails, once the child is gone */
    }
    printf("%ld\n", *sum_ns + cpu_ns());
}

static long usage_ns(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000L +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

static int measure(const char *path, char **command)
{
    int status = 0;
    if (fork() == 0)
        _exit(execvp(command[0], command));
    wait(&status);
    FILE *file = fopen(path, "w");
    fprintf(file, "%ld\n", usage_ns(RUSAGE_SELF) + usage_ns(RUSAGE_CHILDREN));
    return fclose(file) || status;
}

int main(int argc, char **argv)
{
    if (argc > 3 && strcmp(argv[1], "usage") == 0)
        return measure(argv[2], argv + 3);
    if (argc == 6)
        serve_requests(argv + 2, strcmp(argv[1], "threads") == 0);
    else if (argc == 4)
        fork_unreaped(atol(argv[2]), atol(argv[3]) * 1000);
    else if (argc == 3)
        hoard((size_t)atol(argv[2]) << 20);
    else
        work_under_names();
    return 0;
}
