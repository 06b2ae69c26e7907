/*
 * Does what its arguments say, in order, so that a test can script a workload: for example
 * `hello line first=100 thread second=50 end join`. The table `steps` lists the words.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/stepper_burn.h"

#define STEP __attribute__((noinline)) static void

enum {
    MOST_THREADS = 1024,
    PAGE_SIZE = 4096,
    PAGES_AT_ONCE = 256
};

struct step {
    const char *text; /* after the = */
    long number;
    char **next;
};

static pthread_t threads[MOST_THREADS];
static int thread_count;
static sem_t go;
static void (*library_work)(long milliseconds);
volatile long watched;

static void *run_steps(void *words);

STEP first(struct step *step)
{
    BURN(CLOCK_THREAD_CPUTIME_ID, step->number);
}

STEP second(struct step *step)
{
    BURN(CLOCK_THREAD_CPUTIME_ID, step->number);
    watched = 0; /* keeps the compiler from folding this function into first() */
}

STEP start_up(struct step *step)
{
    BURN(CLOCK_MONOTONIC, step->number);
}

STEP nap(struct step *step)
{
    if (usleep((useconds_t)step->number * 1000) != 0)
        abort();
}

STEP load(struct step *step)
{
    library_work = (void (*)(long))dlsym(dlopen(step->text, RTLD_NOW), "library_work");
}

STEP library(struct step *step)
{
    library_work(step->number);
}

/* Takes exactly `number` page faults. */
STEP touch_pages(struct step *step)
{
    size_t size = (size_t)PAGES_AT_ONCE * PAGE_SIZE;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, size, MADV_NOHUGEPAGE);
    for (long page = 0; page < step->number; page++) {
        if (page % PAGES_AT_ONCE == 0)
            madvise(pages, size, MADV_DONTNEED);
        ((volatile char *)pages)[page % PAGES_AT_ONCE * PAGE_SIZE] = 1;
    }
}

STEP write_watched(struct step *step)
{
    for (long i = 0; i < step->number; i++)
        watched = i;
}

STEP get_parent(struct step *step)
{
    for (long i = 0; i < step->number; i++)
        syscall(SYS_getppid);
}

STEP hello(struct step *step)
{
    (void)step;
    dprintf(STDOUT_FILENO, "%d\n", gettid());
}

STEP tell_time(struct step *step)
{
    (void)step;
    dprintf(STDOUT_FILENO, "%lld\n", (long long)read_clock_ns(CLOCK_MONOTONIC));
}

/* Waits for a byte of standard input, and exits at its end. */
STEP line(struct step *step)
{
    (void)step;
    char byte;
    if (read(STDIN_FILENO, &byte, 1) != 1)
        exit(0);
}

STEP rename_thread(struct step *step)
{
    prctl(PR_SET_NAME, step->text);
}

STEP move_to_cpu(struct step *step)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)step->number, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) != 0)
        abort();
}

STEP split(struct step *step)
{
    (void)step;
    if (fork() < 0)
        abort();
}

/* Starts `number` threads, or one, that run the words up to `end`. */
STEP start_threads(struct step *step)
{
    for (long i = 0; i == 0 || i < step->number; i++) {
        if (pthread_create(&threads[thread_count++], NULL, run_steps, step->next) != 0)
            abort();
        usleep(100);
    }
    while (strcmp(*step->next++, "end") != 0)
        continue;
}

STEP join(struct step *step)
{
    (void)step;
    while (thread_count)
        pthread_join(threads[--thread_count], NULL);
}

STEP post(struct step *step)
{
    for (long i = 0; i == 0 || i < step->number; i++)
        sem_post(&go);
}

STEP await(struct step *step)
{
    (void)step;
    if (sem_wait(&go) != 0)
        abort();
}

STEP leave(struct step *step)
{
    (void)step;
    syscall(SYS_exit, 0);
}

static const struct {
    const char *word;
    void (*take)(struct step *step);
} steps[] = {
    {"first", first},        {"second", second},
    {"start_up", start_up},  {"nap", nap},
    {"load", load},          {"library", library},
    {"faults", touch_pages}, {"writes", write_watched},
    {"getppid", get_parent}, {"hello", hello},
    {"time", tell_time},     {"line", line},
    {"name", rename_thread}, {"cpu", move_to_cpu},
    {"fork", split},         {"thread", start_threads},
    {"join", join},          {"post", post},
    {"await", await},        {"leave", leave},
};

static void take_step(struct step *step)
{
    const char *word = *step->next++;
    size_t length = strcspn(word, "=");
    step->text = word + length + (word[length] == '=');
    step->number = strtol(step->text, NULL, 10);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        if (strncmp(steps[i].word, word, length) == 0 && !steps[i].word[length]) {
            steps[i].take(step);
            return;
        }
    abort();
}

static void *run_steps(void *words)
{
    struct step step = {.next = words};
    while (*step.next && strcmp(*step.next, "end") != 0)
        take_step(&step);
    return NULL;
}

int main(int argc, char **argv)
{
    (void)argc;
    sem_init(&go, 0, 0);
    run_steps(argv + 1);
    while (wait(NULL) > 0)
        continue;
    return 0;
}
