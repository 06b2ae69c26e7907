/*
 * thirds ms|steps FIRST SECOND INLINED [THREADS]
 *
 * Three functions, each of which works for so many milliseconds of its thread's CPU time, or for
 * so many million steps. The third is inlined into the second. They take turns, as the parts of a
 * real program do.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define INLINED static inline __attribute__((always_inline))

enum {
    TURNS = 7,
    STEPS_A_ROUND = 100000,
    MAX_THREADS = 8,
};

struct plan {
    bool by_time;
    double amounts[3];
};

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* A macro, so that the work belongs to the function that uses it. */
#define WORK(plan, part)                                                                    \
    do {                                                                                    \
        double amount = (plan)->amounts[part] / TURNS, start = cpu_ms();                    \
        uint64_t state = (part) + 1;                                                        \
        for (double steps = 0; ((plan)->by_time ? cpu_ms() - start : steps / 1e6) < amount; \
             steps += STEPS_A_ROUND) {                                                      \
            for (int step = 0; step < STEPS_A_ROUND; step++) {                              \
                state = state * 6364136223846793005U + 1;                                   \
                __asm__ volatile("" : "+r"(state));                                         \
            }                                                                               \
        }                                                                                   \
    } while (0)

INLINED void inlined_part(const struct plan *plan)
{
    WORK(plan, 2);
}

__attribute__((noipa)) static void first_part(const struct plan *plan)
{
    WORK(plan, 0);
}

__attribute__((noipa)) static void second_part(const struct plan *plan)
{
    WORK(plan, 1);
    inlined_part(plan);
}

__attribute__((noipa)) static void *take_turns(void *plan)
{
    for (int turn = 0; turn < TURNS; turn++) {
        first_part(plan);
        second_part(plan);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return 2;
    struct plan plan = {strcmp(argv[1], "ms") == 0,
                        {strtod(argv[2], NULL), strtod(argv[3], NULL), strtod(argv[4], NULL)}};
    long helpers = argc > 5 ? strtol(argv[5], NULL, 10) - 1 : 0;
    pthread_t threads[MAX_THREADS];
    if (helpers > MAX_THREADS)
        return 2;
    for (long i = 0; i < helpers; i++)
        if (pthread_create(&threads[i], NULL, take_turns, &plan))
            return 1;
    take_turns(&plan);
    for (long i = 0; i < helpers; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
