/* A loop with a division on every other turn. It stops itself for a tracer to single-step it. */
#include <signal.h>

static volatile unsigned sink;

static unsigned divide(unsigned value)
{ /* entry */
    return 1000000 / value;
} /* return */

int main(void)
{
    raise(SIGTRAP);
    for (unsigned i = 1; i < 100000; i++) { /* loop */
        if (i % 2)                          /* test */
            sink = divide(i);               /* call */
        sink += i;                          /* sum */
    }
    return 0;
}
