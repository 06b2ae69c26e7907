/*
 * Spends its time in NAME, two inlined calls deep. The argument is milliseconds of CPU time. Built
 * with -DLIBRARY it has no main; with -DNO_WORK it has nothing else.
 */
#include <stdlib.h>
#include <time.h>

#ifndef NAME
#define NAME alpha
#endif
#define INLINED static inline __attribute__((always_inline))

void work(long milliseconds);

#ifndef NO_WORK
INLINED unsigned long scramble(unsigned long value)
{
    return value * 6364136223846793005UL / (value % 7 + 3) + 1; /* line: scramble */
}

INLINED unsigned long mix(unsigned long value)
{
    for (int turn = 0; turn < 200000; turn++)
        value = scramble(value); /* line: mix */
    return value;
}

static __attribute__((noinline)) unsigned long NAME(unsigned long value)
{
    return mix(value) + 1; /* line: hot */
}

void work(long milliseconds)
{
    volatile unsigned long value = 1;
    while (clock() / (CLOCKS_PER_SEC / 1000) < milliseconds)
        value = NAME(value);
}
#endif

#ifndef LIBRARY
int main(int argc, char **argv)
{
    work(argc > 1 ? strtol(argv[1], NULL, 10) : 100);
    return 0;
}
#endif
