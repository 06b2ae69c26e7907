/*
 * Calls pwrite with known outcomes. As "post man" it writes 1 to 40 bytes, and fails 7 times with
 * EBADF. As "reader" it fails 3 times with EINVAL, and sleeps.
 */
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(void)
{
    static const char bytes[40];
    int null = open("/dev/null", O_WRONLY), failed = 0;
    prctl(PR_SET_NAME, "post man");
    for (size_t size = 1; size <= sizeof bytes; size++)
        failed += pwrite(null, bytes, size, 0) < 0;
    for (int i = 0; i < 7; i++)
        failed += pwrite(99, bytes, 1, 0) < 0;
    prctl(PR_SET_NAME, "reader");
    for (int i = 0; i < 3; i++)
        failed += pwrite(null, bytes, 1, -1) < 0;
    for (int i = 0; i < 3; i++)
        usleep(20000);
    return failed != 10;
}
