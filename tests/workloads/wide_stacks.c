/*
 * wide_stacks FRAMES FRAME_BYTES
 *
 * Sorts random numbers for ever, below so many calls of descend(). Prints a line once it is there.
 * What lies above the stack, such as a large environment, fills the rest of a copy.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP(buffer) __asm__ volatile("" : : "r"(buffer) : "memory")

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static __attribute__((noinline, noclone)) void sort_numbers(void)
{
    static int numbers[2000];
    puts("sorting");
    while (fflush(stdout) == 0) {
        for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
            numbers[i] = (int)(random() % 1000000);
        qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
    }
}

static __attribute__((noinline, noclone)) void descend(int frames, size_t frame_bytes)
{
    char buffer[frame_bytes];
    memset(buffer, frames, frame_bytes);
    KEEP(buffer);
    if (frames > 1)
        descend(frames - 1, frame_bytes);
    else
        sort_numbers();
    KEEP(buffer);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    descend(atoi(argv[1]), (size_t)atoi(argv[2]));
    return 1;
}
