#include "recorder/target/workload.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "format/support/memory.h"

static _Noreturn void exec_when_told(const struct pk_launch *launch, int gate_fd)
{
    char word;
    if (read(gate_fd, &word, 1) != 1)
        _exit(PK_EXIT_OWN_FAILURE);
    if (launch->divert_output)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    setrlimit(RLIMIT_NOFILE, &launch->descriptor_limit);
    setrlimit(RLIMIT_MEMLOCK, &launch->lock_limit);
    pk_signals_restore(launch->signals);
    execvp(launch->argv[0], launch->argv);
    int errnum = errno;
    send(gate_fd, &errnum, sizeof errnum, MSG_NOSIGNAL);
    _exit(errnum == ENOENT ? PK_EXIT_NOT_FOUND : PK_EXIT_CANNOT_RUN);
}

struct pk_error *pk_workload_fork(struct pk_workload *workload, const struct pk_launch *launch)
{
    int gate[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
        return pk_fail_errno(errno, "cannot start %s", launch->argv[0]);
    /* An ordinary user cannot open events on a child that is not dumpable. */
    prctl(PR_SET_DUMPABLE, (long)launch->dumpable);
    pid_t pid = fork();
    int errnum = errno;
    if (pid)
        prctl(PR_SET_DUMPABLE, 0L);
    close(gate[pid == 0 ? 0 : 1]);
    if (pid == 0)
        exec_when_told(launch, gate[1]);
    if (pid < 0) {
        close(gate[0]);
        return pk_fail_errno(errnum, "cannot start %s", launch->argv[0]);
    }
    *workload =
        (struct pk_workload){.pid = pid, .name = launch->argv[0], .gate_fd = gate[0], .held = true};
    return NULL;
}

static uint64_t in_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_usec * 1000U;
}

/* While another of our threads traces it, its stops are reported here too, and must be left. */
static bool has_exited(pid_t pid, int flags)
{
    siginfo_t report;
    do {
        report.si_pid = 0;
        if (waitid(P_PID, (id_t)pid, &report, WEXITED | WNOWAIT | flags) < 0)
            return false;
    } while (report.si_pid && report.si_code == CLD_TRAPPED && !(flags & WNOHANG));
    return report.si_pid && report.si_code != CLD_TRAPPED;
}

static void reap(struct pk_workload *workload, int flags)
{
    int status;
    struct rusage usage;
    if (!workload->pid || !has_exited(workload->pid, flags) ||
        wait4(workload->pid, &status, 0, &usage) != workload->pid)
        return;
    workload->cpu_ns = in_ns(usage.ru_utime) + in_ns(usage.ru_stime);
    workload->pid = 0;
    workload->ended = true;
    workload->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    workload->status =
        workload->signal ? PK_EXIT_SIGNAL_BASE + workload->signal : WEXITSTATUS(status);
}

struct pk_error *pk_workload_release(struct pk_workload *workload)
{
    PK_AUTO_CLOSE int gate_fd = workload->gate_fd;
    workload->held = false;
    send(gate_fd, "", 1, MSG_NOSIGNAL);
    /* A successful exec closes the other end. */
    int errnum;
    if (read(gate_fd, &errnum, sizeof errnum) != sizeof errnum)
        return NULL;
    workload->never_ran = true;
    reap(workload, 0);
    return pk_fail_errno(errnum, "cannot run %s", workload->name);
}

void pk_workload_abandon(struct pk_workload *workload)
{
    if (!workload->held)
        return;
    workload->held = false;
    shutdown(workload->gate_fd, SHUT_RDWR);
    close(workload->gate_fd);
    reap(workload, 0);
}

bool pk_workload_poll(struct pk_workload *workload)
{
    reap(workload, WNOHANG);
    return workload->ended;
}
