/* Preloaded, it sets the wall clock an hour ahead while the file "stepped" exists. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME && access("stepped", F_OK) == 0)
        time->tv_sec += 3600;
    return result;
}
