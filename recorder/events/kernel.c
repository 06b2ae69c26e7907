#include "recorder/events/kernel.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "recorder/events/hardware.h"
#include "recorder/system/system_files.h"

int pk_event_open(const struct perf_event_attr *attr, struct pk_scope scope, int group)
{
    /* The kernel writes to an attr that it finds too large. */
    struct perf_event_attr copy = *attr;
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (scope.cgroup ? PERF_FLAG_PID_CGROUP : 0);
    return (int)syscall(SYS_perf_event_open, &copy, scope.pid, scope.cpu, group, flags);
}

struct perf_event_attr pk_dummy_attr(void)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

static bool opens(const struct perf_event_attr *attr, struct pk_scope scope)
{
    PK_AUTO_CLOSE int fd = pk_event_open(attr, scope, -1);
    return fd >= 0;
}

bool pk_kernel_takes(const struct perf_event_attr *attr)
{
    return opens(attr, (struct pk_scope){.pid = 0, .cpu = -1});
}

int pk_tracepoint_run_program(uint64_t tracepoint, int program_fd)
{
    struct perf_event_attr attr = pk_dummy_attr();
    attr.type = PERF_TYPE_TRACEPOINT;
    attr.config = tracepoint;
    int fd = pk_event_open(&attr, (struct pk_scope){.pid = getpid(), .cpu = -1}, -1);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) == 0)
        return fd;
    close(fd);
    return -1;
}

bool pk_may_sample_kernel(void)
{
    struct perf_event_attr attr = pk_dummy_attr();
    attr.exclude_kernel = 0;
    return pk_kernel_takes(&attr);
}

bool pk_may_watch_cpus(void)
{
    struct perf_event_attr attr = pk_dummy_attr();
    return opens(&attr, (struct pk_scope){.pid = -1, .cpu = sched_getcpu()});
}

static struct pk_error *explain_denial(const struct pk_request *request, struct pk_scope scope)
{
    bool cpu_wide = scope.pid == -1 || scope.cgroup;
    bool in_kernel = !request->attr.exclude_kernel ||
                     request->attr.branch_sample_type & PERF_SAMPLE_BRANCH_KERNEL;
    bool raw = request->attr.type == PERF_TYPE_TRACEPOINT;
    int64_t needed = raw ? -1 : cpu_wide ? 0 : in_kernel ? 1 : 2;
    int64_t paranoid = pk_kernel_setting("perf_event_paranoid", needed);
    if (paranoid > needed && !pk_may_watch_cpus()) {
        const char *what = cpu_wide ? "whole CPUs" : needed < 2 ? request->name : "anything";
        return pk_fail("kernel.perf_event_paranoid is %" PRId64 ", which does not let this user "
                       "record %s; run as root or with CAP_PERFMON, or "
                       "`sudo sysctl kernel.perf_event_paranoid=%" PRId64 "`",
                       paranoid, what, needed);
    }
    struct perf_event_attr dummy = pk_dummy_attr();
    if (!pk_kernel_takes(&dummy))
        return pk_fail("perf_event_open is forbidden here; in a container, add CAP_PERFMON or "
                       "allow the call in its seccomp profile");
    if (!opens(&dummy, scope))
        return pk_fail("this user may not watch thread %d; run as its owner, as root or with "
                       "CAP_PERFMON",
                       scope.pid);
    return pk_fail("the kernel does not permit sampling %s", request->name);
}

static struct pk_error *explain_unsupported(const struct pk_request *request, int errnum)
{
    const struct perf_event_attr *attr = &request->attr;
    if (attr->branch_sample_type)
        return pk_explain_branch_refusal(request);
    if (errnum == ENOENT)
        return pk_fail("this machine cannot count %s, as is usual for hardware events in a virtual "
                       "machine; use cpu-clock, or see `pkrec --list`",
                       request->name);
    const char *remedy = request->reads_group ? "before Linux 6.12, :S needs -a or --no-inherit"
                         : request->member    ? "try it outside its group"
                         : attr->precise_ip
                             ? "try it without the modifier p"
                             : "its PMU does not know it, or can only count it; use another event";
    return pk_fail("the kernel cannot sample %s (%s); %s", request->name, strerror(errnum), remedy);
}

struct pk_error *pk_explain_refusal(const struct pk_request *request, struct pk_scope scope,
                                    int errnum)
{
    switch (errnum) {
    case EACCES:
    case EPERM:
        return explain_denial(request, scope);
    case ENOENT:
    case EINVAL:
    case EOPNOTSUPP:
        return explain_unsupported(request, errnum);
    case EMFILE:
        return pk_fail("out of descriptors: each event takes one for each thread and CPU; raise "
                       "`ulimit -Hn`, or record with -a and select afterwards");
    case ENOSPC:
    case EBUSY:
        return pk_fail("no counter is free for %s; use fewer events, or stop the other profiler",
                       request->name);
    case ENOSYS:
        return pk_fail("this kernel has no perf_event_open; it needs CONFIG_PERF_EVENTS");
    default:
        return pk_fail_errno(errnum, "cannot open the event %s", request->name);
    }
}
