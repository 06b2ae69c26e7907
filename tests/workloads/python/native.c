/* Native functions for Python to call. */
#include <time.h>

static inline __attribute__((always_inline)) void spin(long ns)
{
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do
        clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < ns);
}

int native_left(void)
{
    spin(20000);
    return 1;
}

int native_right(void)
{
    spin(20000);
    return 2;
}

int native_bridge(int (*callback)(void))
{
    return callback() + 1;
}
