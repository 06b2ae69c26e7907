#include "recorder/system/signals.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

#include "format/command/command.h"

enum {
    /* timeout(1) and others signal both the process and its group. */
    REPEAT_NS = 1000000000
};

/* Those whose disposition pkrec changes or has to know. */
static const int of_interest[] = {SIGCHLD, SIGPIPE, SIGXFSZ, SIGHUP, SIGINT, SIGBUS};

/*
 * Programs are read through mappings, and one may be cut short at any time. Its lost pages then
 * read as zeros, and the namer throws away what it made of them.
 */
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
    (void)context;
    uintptr_t page_size = (uintptr_t)getpagesize();
    void *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_size;
    if (info->si_code == BUS_ADRERR &&
        mmap(page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
            MAP_FAILED)
        return;
    signal(number, SIG_DFL);
    raise(number);
}

struct pk_error *pk_signals_init(struct pk_signals *signals)
{
    *signals = (struct pk_signals){0};
    sigemptyset(&signals->inherited_ignored);
    for (size_t i = 0; i < PK_COUNT(of_interest); i++) {
        struct sigaction action;
        if (sigaction(of_interest[i], NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&signals->inherited_ignored, of_interest[i]);
    }
    /* Were it ignored, the workload's status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    sigaction(SIGBUS,
              &(struct sigaction){.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO}, NULL);

    sigset_t *taken = &signals->taken;
    sigemptyset(taken);
    sigaddset(taken, SIGCHLD);
    sigaddset(taken, SIGTERM);
    sigaddset(taken, SIGUSR2);
    /* A shell's `&` ignores SIGINT, yet scripts stop recorders with it. nohup is meant. */
    sigaddset(taken, SIGINT);
    if (!sigismember(&signals->inherited_ignored, SIGHUP))
        sigaddset(taken, SIGHUP);
    signals->fd = signalfd(-1, taken, SFD_CLOEXEC | SFD_NONBLOCK);
    return signals->fd < 0 ? pk_fail_errno(errno, "cannot wait for signals") : NULL;
}

void pk_signals_claim(struct pk_signals *signals)
{
    sigprocmask(SIG_BLOCK, &signals->taken, &signals->inherited_mask);
}

void pk_signals_deinit(struct pk_signals *signals)
{
    pk_close_at(&signals->fd);
}

void pk_signals_restore(const struct pk_signals *signals)
{
    for (size_t i = 0; i < PK_COUNT(of_interest); i++)
        signal(of_interest[i],
               sigismember(&signals->inherited_ignored, of_interest[i]) ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &signals->inherited_mask, NULL);
}

static void die_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
}

/* A terminal's keys signal the whole group, but its hang-up only the session's leader. */
static bool reached_group(const struct signalfd_siginfo *info)
{
    return info->ssi_code == SI_KERNEL && !(info->ssi_signo == SIGHUP && getsid(0) == getpid());
}

static void pass_on(const struct pk_signals *signals, const struct signalfd_siginfo *info,
                    pid_t workload)
{
    int number = (int)info->ssi_signo;
    if (!reached_group(info))
        kill(workload, sigismember(&signals->inherited_ignored, number) ? SIGTERM : number);
}

void pk_signals_take(struct pk_signals *signals, pid_t workload)
{
    for (struct signalfd_siginfo info; read(signals->fd, &info, sizeof info) == sizeof info;) {
        if (info.ssi_signo == SIGCHLD)
            continue;
        uint64_t now_ns = pk_monotonic_ns();
        if (info.ssi_signo == SIGUSR2) {
            signals->flush_ns = now_ns;
            continue;
        }
        bool first = !signals->interrupted_ns;
        if (first)
            signals->interrupted_ns = now_ns;
        bool insistent = now_ns - signals->interrupted_ns >= REPEAT_NS;
        if (workload && (first || insistent))
            pass_on(signals, &info, workload);
        if (insistent)
            die_of((int)info.ssi_signo);
    }
}
