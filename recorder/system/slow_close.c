#include "recorder/system/slow_close.h"

#include <linux/io_uring.h>
#include <sys/syscall.h>

/* An io_uring holds the files that are registered with it, and a workqueue takes it apart. */
void pk_close_in_background(const int *fds, size_t count)
{
    if (!count)
        return;
    PK_AUTO_CLOSE int holder = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    syscall(SYS_io_uring_register, holder, IORING_REGISTER_FILES, fds, count);
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
}
