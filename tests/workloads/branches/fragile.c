/*
 * Enters sigtimedwait whenever it finds itself traced. Ends once it has gone 0.15 s of CPU time
 * without that, or after 60 times, and prints how many there were.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static bool awaits_tracer(int status_fd)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC * 15 / 100; clock() < end;) {
        for (volatile int i = 0; i < 3000; i++)
            continue;
        char text[512] = "";
        if (pread(status_fd, text, sizeof text - 1, 0) > 0 && !strstr(text, "TracerPid:\t0"))
            return true;
    }
    return false;
}

int main(void)
{
    sigset_t none;
    sigemptyset(&none);
    int count = 0;
    for (int fd = open("/proc/self/status", O_RDONLY); count < 60 && awaits_tracer(fd); count++)
        sigtimedwait(&none, NULL, &(struct timespec){.tv_nsec = 20000000});
    printf("%d\n", count);
}
