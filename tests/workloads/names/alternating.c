/* Two callers take turns, 3 to 1, to call a function whose frame is larger than any stack copy. */
#include <string.h>
#include <time.h>

#ifndef ARRAY_SIZE
#define ARRAY_SIZE (128 << 10)
#endif
#define FUNCTION static __attribute__((noinline))
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define SPIN(turns)                            \
    for (int turn = 0; turn < (turns); turn++) \
    USE(0)

FUNCTION void for_first(void)
{
    SPIN(3000000);
}

FUNCTION void for_second(void)
{
    SPIN(1000000);
}

FUNCTION void huge_array(void (*work)(void))
{
    char array[ARRAY_SIZE];
    memset(array, 1, sizeof array);
    USE(array);
    work();
    USE(array);
}

FUNCTION void first(void)
{
    huge_array(for_first);
    USE(0);
}

FUNCTION void second(void)
{
    huge_array(for_second);
    USE(0);
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC) {
        first();
        second();
    }
    return 0;
}
