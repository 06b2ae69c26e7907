#include "recorder/tracing/guardian.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A pipe that it held would keep the next stage of a pipeline waiting. */
static void await_death(int lifeline)
{
    prctl(PR_SET_NAME, "pk-guardian"); /* `pkill pkrec` is not meant for it */
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    char byte;
    while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
        continue;
}

struct pk_error *pk_guardian_start(struct pk_guardian *guardian, void (*clean_up)(const char *name),
                                   const char *name)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return pk_fail_errno(errno, "cannot make a pipe");
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (!pid) {
        await_death(ends[0]);
        clean_up(name);
        _exit(0);
    }
    int errnum = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(ends[0]);
    if (pid < 0) {
        close(ends[1]);
        return pk_fail_errno(errnum, "cannot start the process that guards tracefs");
    }
    setpgid(pid, pid); /* out of reach of a signal to the whole job */
    *guardian = (struct pk_guardian){pid, ends[1]};
    return NULL;
}

void pk_guardian_dismiss(struct pk_guardian *guardian)
{
    if (!guardian->pid)
        return;
    kill(guardian->pid, SIGKILL);
    while (waitpid(guardian->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(guardian->lifeline);
    guardian->pid = 0;
}
