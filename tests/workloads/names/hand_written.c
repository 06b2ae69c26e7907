/* Calls the function of hand_written.s that its argument names, directly and through a pointer. */
#include <string.h>
#include <time.h>

#define FUNCTION static __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("" : : : "memory")

typedef void counter(long turns);
counter in_scratch_register, in_red_zone, widely_aligned, undescribed, overlooked_push;

enum {
    TURNS = 1000000
};

FUNCTION counter *directly(const char *name)
{
#define TRY(function)                   \
    if (strcmp(name, #function) == 0) { \
        function(TURNS);                \
        return function;                \
    }
    TRY(in_scratch_register)
    TRY(in_red_zone)
    TRY(widely_aligned)
    TRY(undescribed)
    overlooked_push(TURNS);
    return overlooked_push;
}

/* Leaves return addresses of calls through a pointer, which lead back to its caller. */
static counter litter, *volatile litterer = litter;

static void litter(long depth)
{
    if (depth)
        litterer(depth - 1);
    KEEP_FRAME();
}

FUNCTION void through_pointer(counter *function)
{
    if (function == widely_aligned)
        litterer(200);
    function(TURNS);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    while (argc > 1 && clock() < CLOCKS_PER_SEC / 1000 * 150)
        through_pointer(directly(argv[1]));
    return 0;
}
