/* The library that stepper.c loads. */
#include "tests/workloads/stepper_burn.h"

void library_work(long milliseconds)
{
    BURN(CLOCK_THREAD_CPUTIME_ID, milliseconds);
}
