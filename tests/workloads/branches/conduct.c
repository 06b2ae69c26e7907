/*
 * conduct MODE: works until its input ends, then prints what it has noticed. Each figure but
 * `rounds` is 0 for a program that is left alone. It first prints its pid.
 *
 *   events    lives in epoll_wait, signals, fork and exec, with SIGCHLD ignored by default
 *   sleeper   spins, while another thread is in epoll_wait
 *   forker    the same, and forks
 *   waiter    spins, while another thread is in sigtimedwait
 *   spinner   spins and signals itself
 *   blocked   spins with every signal blocked
 *   worker    the same, in a second thread
 *   exec CMD  spins and then execs CMD, in one child after another; counts those that fail
 *
 * `conduct relay N` execs itself N times from a second thread, beside a busy and a sleeping one.
 * `conduct privileged` is a CMD for `exec`. It fails unless it runs as root.
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    PIPE_BYTES = 200000,
    CHILD_STATUS = 7,
    FAR_TOO_LATE_MS = 1500,
};

static atomic_long rounds, interrupted, mistimed, cut_short, stray, unanswered, wrong;
static atomic_bool done;
static int children;

/* The two sums are equal unless a register or a word of memory changes under them. */
__attribute__((noipa)) static void spin(unsigned count)
{
    static _Thread_local volatile unsigned long in_memory;
    unsigned long in_register = in_memory = 0;
    for (unsigned i = 0; i < count; i++) {
        in_register += i;
        in_memory += i;
    }
    wrong += in_register != in_memory;
}

static bool goes_on(void)
{
    rounds++;
    done = poll(&(struct pollfd){.events = POLLIN}, 1, 0) > 0;
    return !done;
}

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void wait_in_epoll(int fd, int timeout_ms)
{
    double start_ms = now_ms();
    if (epoll_wait(fd, &(struct epoll_event){0}, 1, timeout_ms) < 0)
        interrupted++;
    else
        mistimed +=
            now_ms() - start_ms < timeout_ms || now_ms() - start_ms > timeout_ms + FAR_TOO_LATE_MS;
}

static void count_signal(int number)
{
    if (number == SIGUSR1)
        unanswered--;
    else
        stray++;
}

/*
 * From 2.41, glibc's fork() blocks every signal for a moment. An ignored one then breaks another
 * thread's epoll_wait, with no tracer about. So the child waits until fork() has returned.
 */
static void start_child(void)
{
    int ends[2];
    if (pipe(ends) < 0)
        exit(1);
    children++;
    if (fork() == 0) {
        close(ends[1]);
        if (read(ends[0], &(char){0}, 1) == 0)
            spin(100000);
        execl("/proc/self/exe", "conduct", NULL);
        _exit(1);
    }
    close(ends[0]);
    close(ends[1]);
}

static void reap(int flags)
{
    for (int status; waitpid(-1, &status, flags) > 0; children--)
        wrong += status != CHILD_STATUS << 8;
}

static void spin_and_signal(void)
{
    signal(SIGUSR1, count_signal);
    signal(SIGURG, count_signal);
    for (int i = 0; i < 20; i++) {
        spin((unsigned)rand() % 30000);
        unanswered++;
        raise(SIGUSR1);
    }
}

/* A write to a full pipe returns early if it is woken, as by a SIGCHLD in the midst of a stop. */
static void live_in_events(void)
{
    static char bytes[PIPE_BYTES];
    int ends[2], epoll_fd = epoll_create1(0);
    if (pipe(ends) < 0)
        exit(1);
    if (fork() == 0) {
        close(ends[1]);
        while (read(ends[0], bytes, sizeof bytes) > 0)
            continue;
        _exit(CHILD_STATUS);
    }
    while (goes_on()) {
        spin_and_signal();
        reap(WNOHANG);
        if (rounds % 4 == 0)
            start_child();
        wait_in_epoll(epoll_fd, 1);
        spin((unsigned)rand() % 30000);
        cut_short += write(ends[1], bytes, sizeof bytes) != sizeof bytes;
    }
    close(ends[1]);
}

static void *sleep_in_epoll(void *unused)
{
    for (int fd = epoll_create1(0), i = 0; !done; i++)
        wait_in_epoll(fd, i % 8);
    return unused;
}

static void *wait_for_signal(void *unused)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    while (!done)
        interrupted += sigtimedwait(&set, NULL, &(struct timespec){.tv_nsec = 300000000}) < 0 &&
                       errno == EINTR;
    return unused;
}

/* Once it has printed its pid, it is out of pthread_create(), which blocks signals too. */
static void spin_beside(void *(*sleeper)(void *), bool forks)
{
    pthread_t thread;
    pthread_create(&thread, NULL, sleeper, NULL);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    while (goes_on()) {
        if (forks && !children)
            start_child();
        spin(1000000);
        reap(WNOHANG);
    }
    pthread_join(thread, NULL);
}

static void *spin_blocked(void *unused)
{
    sigset_t set;
    sigfillset(&set);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    while (goes_on())
        spin(1000000);
    sigpending(&set);
    stray += !sigisemptyset(&set);
    return unused;
}

static void exec_repeatedly(char **command)
{
    while (goes_on()) {
        unsigned count = 200000 + (unsigned)rand() % 400000;
        if (fork() == 0) {
            spin(count);
            execv(command[0], command);
            _exit(1);
        }
        reap(0);
    }
}

static void *relay(void *count)
{
    char next[16];
    snprintf(next, sizeof next, "%d", atoi(count) - 1);
    usleep(5000 + (unsigned)atoi(count) % 50 * 37);
    execl("/proc/self/exe", "conduct", "relay", next, NULL);
    exit(1);
}

static int be_relayed(char *count)
{
    pthread_t thread;
    if (atoi(count) == 0)
        return CHILD_STATUS;
    pthread_create(&thread, NULL, sleep_in_epoll, NULL);
    pthread_create(&thread, NULL, relay, count);
    for (;;)
        spin(1000);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return CHILD_STATUS;
    if (strcmp(argv[1], "privileged") == 0)
        return geteuid() == 0 ? CHILD_STATUS : 1;
    if (strcmp(argv[1], "relay") == 0)
        return be_relayed(argv[2]);
    bool forks = strcmp(argv[1], "forker") == 0, waits = strcmp(argv[1], "waiter") == 0;
    bool has_sleeper = forks || waits || strcmp(argv[1], "sleeper") == 0;
    if (!has_sleeper)
        dprintf(STDOUT_FILENO, "%d\n", getpid());
    pthread_t thread;
    if (has_sleeper)
        spin_beside(waits ? wait_for_signal : sleep_in_epoll, forks);
    else if (strcmp(argv[1], "events") == 0)
        live_in_events();
    else if (strcmp(argv[1], "spinner") == 0)
        while (goes_on())
            spin_and_signal();
    else if (strcmp(argv[1], "blocked") == 0)
        spin_blocked(NULL);
    else if (strcmp(argv[1], "exec") == 0)
        exec_repeatedly(argv + 2);
    else if (pthread_create(&thread, NULL, spin_blocked, NULL) == 0)
        pthread_join(thread, NULL);
    reap(0);
    printf("rounds %ld interrupted %ld mistimed %ld cut_short %ld stray %ld unanswered %ld wrong "
           "%ld\n",
           rounds, interrupted, mistimed, cut_short, stray, unanswered, wrong);
    return 0;
}
