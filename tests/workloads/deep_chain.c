/* Computes for a second of CPU time under 120 calls, so each sample has a long chain of frames. */
#include <time.h>

static __attribute__((noinline, noclone)) void descend(int frames)
{
    if (frames)
        descend(frames - 1);
    while (!frames && clock() < CLOCKS_PER_SEC)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    __asm__ volatile("" : : : "memory");
}

int main(void)
{
    descend(120);
    return 0;
}
