#include "filters/keep/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "format/command/command.h"
#include "format/support/scanner.h"

#define FIRST_PAUSE_NS UINT64_C(250000000)

enum {
    MOST_DOUBLINGS = 8 /* make 64 s */
};

/* Returns 0 or an errno. The command must not read the recording from standard input. */
static int spawn(const char *command, char *path, pid_t *pid)
{
    struct pk_bytes trimmed = pk_text_trim_end(pk_text_of(command));
    PK_AUTO_FREE char *script = pk_format("%.*s \"$@\"", (int)trimmed.size, trimmed.data);
    char *argv[] = {"sh", "-c", script, "sh", path, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t defaults;
    sigemptyset(&defaults);
    sigaddset(&defaults, SIGPIPE);
    sigaddset(&defaults, SIGXFSZ);
    pk_must(!posix_spawn_file_actions_init(&actions) && !posix_spawnattr_init(&attributes) &&
            !posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0));
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
    int errnum = posix_spawn(pid, "/bin/sh", &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return errnum;
}

static void note_failure(struct pk_exec *exec, const struct pk_store *store,
                         const struct pk_kept_file *file, const char *how)
{
    PK_AUTO_FREE char *path = pk_store_path(store, file);
    pk_note("--exec failed on %s: %s", path, how);
    exec->retry_ns =
        pk_monotonic_ns() + (FIRST_PAUSE_NS << PK_MIN(exec->failures, (unsigned)MOST_DOUBLINGS));
    exec->failures++;
}

static void collect(struct pk_exec *exec, struct pk_store *store)
{
    struct pk_kept_file *file = pk_store_find(store, exec->number);
    int status;
    if (waitpid(exec->pid, &status, WNOHANG) <= 0) {
        /* It would hold back every later file, and the evicted one's space. */
        if (!file)
            kill(-exec->pid, SIGKILL);
        return;
    }
    exec->pid = 0;
    if (!file)
        return;
    if (status) {
        PK_AUTO_FREE char *how = WIFEXITED(status)
                                     ? pk_format("exit status %d", WEXITSTATUS(status))
                                     : pk_format("signal %d", WTERMSIG(status));
        note_failure(exec, store, file, how);
    } else {
        exec->retry_ns = exec->failures = 0;
    }
    pk_store_after_exec(store, file, !status);
}

static void start_next(struct pk_exec *exec, struct pk_store *store)
{
    struct pk_kept_file *next = NULL;
    pk_vec_each(file, &store->files)
        if (file->awaits_exec && (!next || file->last_try < next->last_try))
            next = file;
    if (!next || (next->last_try && pk_monotonic_ns() < exec->retry_ns))
        return;
    next->last_try = ++exec->tries;
    exec->number = next->name.number;
    PK_AUTO_FREE char *path = pk_store_path(store, next);
    int errnum = spawn(store->options.exec, path, &exec->pid);
    if (errnum) {
        exec->pid = 0;
        note_failure(exec, store, next, strerror(errnum));
    }
}

void pk_exec_tend(struct pk_exec *exec, struct pk_store *store)
{
    if (exec->pid)
        collect(exec, store);
    if (!exec->pid && store->options.exec)
        start_next(exec, store);
}

size_t pk_exec_backlog(const struct pk_store *store, size_t *untried)
{
    size_t count = *untried = 0;
    pk_vec_each(file, &store->files) {
        bool awaits = file->awaits_exec && store->options.exec;
        count += awaits;
        *untried += awaits && !file->last_try;
    }
    return count;
}

void pk_exec_stop(struct pk_exec *exec)
{
    if (!exec->pid)
        return;
    kill(-exec->pid, SIGKILL);
    while (waitpid(exec->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    exec->pid = 0;
}
