/*
 * A library to preload, which makes a PMU out of cpu-clock. As Apple's does, it refuses events that
 * might count in a guest. Its branch records are synthetic: two entries, made of six registers.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SIX_REGISTERS = 0x3f, /* they follow their ABI's number, which is 2 */
    ARGUMENTS = 6,
};

long syscall(long number, ...)
{
    long words[ARGUMENTS];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < ARGUMENTS; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    struct perf_event_attr attr;
    if (number == SYS_perf_event_open &&
        (attr = *(struct perf_event_attr *)words[0]).type == PERF_TYPE_HARDWARE) {
        if (!attr.exclude_guest && !attr.branch_sample_type) {
            errno = EOPNOTSUPP;
            return -1;
        }
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_CPU_CLOCK;
        attr.precise_ip = 0;
        if (attr.branch_sample_type) {
            attr.sample_type ^= PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER;
            attr.sample_regs_user = attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX
                                        ? 2 * SIX_REGISTERS + 1
                                        : SIX_REGISTERS;
            attr.branch_sample_type = 0;
        }
        words[0] = (long)&attr;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
