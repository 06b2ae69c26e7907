/* One function with two loops, whose costs are 3 to 1. Runs for a second of its own CPU time. */
#include <stdint.h>
#include <time.h>

enum {
    STEPS = 200000
};

uint64_t two_loops(uint64_t state, unsigned steps);
uint64_t host(uint64_t state, unsigned steps);

static inline __attribute__((always_inline)) uint64_t mix(uint64_t state)
{
    return (state ^ state >> 29U) * 0x9e3779b97f4a7c15U; /* mixing */
}

__attribute__((noinline)) uint64_t two_loops(uint64_t state, unsigned steps)
{
    for (unsigned i = 0; i < 3 * steps; i++)                  /* long loop */
        state = (state ^ state >> 31U) * 0xbf58476d1ce4e5b9U; /* long body */
    for (unsigned i = 0; i < steps; i++)                      /* short loop */
        state = (state ^ state >> 27U) * 0x94d049bb133111ebU; /* short body */
    return state;
}

__attribute__((noinline)) uint64_t host(uint64_t state, unsigned steps)
{
    for (unsigned i = 0; i < steps; i++)
        state = mix(state); /* inlined call */
    return state;
}

int main(void)
{
    uint64_t state = 1;
    while (clock() < CLOCKS_PER_SEC)
        state = host(two_loops(state, STEPS), STEPS);
    return state == 0;
}
