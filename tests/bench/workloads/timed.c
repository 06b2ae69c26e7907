/* Computes, or makes system calls, and writes how long that took to elapsed.txt. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void compute(void)
{
    static int numbers[20000];
    const size_t count = sizeof numbers / sizeof *numbers;
    for (int round = 0; round < 600; round++) {
        for (size_t i = 0; i < count; i++)
            numbers[i] = (int)(random() % 1000000);
        qsort(numbers, count, sizeof *numbers, compare);
    }
}

int main(int argc, char **argv)
{
    double start = now_seconds();
    if (argc > 2 && strcmp(argv[1], "calls") == 0)
        for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
            getppid();
    else
        compute();
    double elapsed = now_seconds() - start;
    FILE *out = fopen("elapsed.txt", "w");
    return !out || fprintf(out, "%f\n", elapsed) < 0 || fclose(out);
}
