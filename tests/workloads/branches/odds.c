/*
 * Branches whose odds are known, in each round: one is taken 1 time in 4, a loop makes 7 trips, and
 * libc calls back. All the time goes to the divisions in slow(), which runs least often.
 * Usage: odds ROUNDS
 */
#include <stdio.h>
#include <stdlib.h>

static volatile unsigned long sink = 1, divisor = 3;
static volatile int trips = 7;

__attribute__((noinline)) void seldom(void)
{
    sink += 3;
}

__attribute__((noinline)) void choose(unsigned long round)
{
    if (round % 4 == 0) /* the choice */
        seldom();
    sink++;
}

__attribute__((noinline)) void loop(void) /* loops */
{
    int left = trips;
    do {
        sink += 5;
    } while (--left); /* the loop */
}

#define FOUR_TIMES(step) step, step, step, step

__attribute__((noinline)) void slow(void)
{
    unsigned long value = sink;
    FOUR_TIMES(FOUR_TIMES(value = ~value / divisor));
    sink = value;
}

int compare(const void *first, const void *second)
{
    return *(const int *)first - *(const int *)second;
}

int main(int argc, char **argv)
{
    unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    for (unsigned long round = 0; round < rounds; round++) {
        int pair[] = {2, 1};
        choose(round);
        loop();
        slow();
        if (round % 8 == 0)
            qsort(pair, 2, sizeof *pair, compare);
    }
    printf("%lu\n", sink);
    return 0;
}
