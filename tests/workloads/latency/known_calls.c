/*
 * System calls of every awkward sort, in numbers that do not depend on timing: failures, a signal
 * handler, a restart, threads, a fork, and an exec by a thread that is not its process's first.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

static void take_signal(int number)
{
    (void)number;
    getppid();
}

static void *start_again(void *program)
{
    execl("/no/such/program", "none", NULL);
    execl(program, program, "again", NULL);
    return NULL;
}

static void fail_and_succeed(int times)
{
    struct stat status;
    struct utsname names;
    for (int i = 0; i < times; i++) {
        close(open(i % 3 ? "/dev/null" : "/no/such/file", O_RDONLY));
        syscall(SYS_fstat, i % 2 ? 0 : 999, &status);
        uname(&names);
    }
}

int main(int argc, char **argv)
{
    fail_and_succeed(30);
    if (argc > 1)
        return 0;

    sigset_t user, none;
    sigemptyset(&none);
    sigemptyset(&user);
    sigaddset(&user, SIGUSR1);
    sigprocmask(SIG_BLOCK, &user, NULL);
    signal(SIGUSR1, take_signal);
    for (int i = 0; i < 7; i++) {
        raise(SIGUSR1);
        sigsuspend(&none);
    }

    if (fork() == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, start_again, argv[0]);
        for (;;)
            continue;
    }
    return wait(NULL) < 0;
}
