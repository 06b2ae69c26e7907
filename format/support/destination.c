#include "format/support/command.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    PIPE_SIZE = 1 << 20
};

const struct pk_option pk_destination_options[] = {
    {"output", 'o', "FILE", "write FILE instead of standard output", pk_parse_text,
     offsetof(struct pk_destination, path)},
    {0},
};

static bool is_standard_output(const struct pk_destination *destination)
{
    return !destination->path || strcmp(destination->path, "-") == 0;
}

static mode_t default_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* A file without a name leaves nothing behind, however the command ends. */
static int open_nameless_draft(const char *final_path)
{
    PK_AUTO_FREE char *copy = pk_strdup(final_path);
    return access("/proc/self/fd", X_OK) == 0
               ? open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)
               : -1;
}

static int open_draft(struct pk_destination *destination)
{
    int fd = open_nameless_draft(destination->final_path);
    if (fd >= 0)
        return fd;
    /* NFS, among others, has no nameless files. */
    destination->draft_path = pk_format("%s.part-XXXXXX", destination->final_path);
    return mkostemp(destination->draft_path, O_CLOEXEC);
}

static int open_file(struct pk_destination *destination, enum pk_content content)
{
    const char *path = destination->path;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && (!S_ISREG(status.st_mode) || strncmp(path, "/dev/fd/", 8) == 0 ||
                   strcmp(path, "/dev/stdout") == 0))
        return open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (exists ? access(path, W_OK) < 0 : errno != ENOENT || !*path)
        return -1;
    destination->final_path = exists ? realpath(path, NULL) : pk_strdup(path);
    if (!destination->final_path)
        return -1;
    int fd = open_draft(destination);
    if (fd >= 0 && content != PK_CONTENT_RECORDING)
        fchmod(fd, exists ? status.st_mode & 0777 : default_mode());
    return fd;
}

static struct pk_error *fail_to_write(const struct pk_destination *destination)
{
    return pk_fail_errno(errno, "cannot write %s", destination->path);
}

struct pk_error *pk_destination_open(struct pk_destination *destination, enum pk_content content)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    destination->fd =
        is_standard_output(destination) ? STDOUT_FILENO : open_file(destination, content);
    if (destination->fd < 0)
        return pk_destination_close(destination, fail_to_write(destination));
    if (content != PK_CONTENT_TEXT && isatty(destination->fd))
        return pk_fail_usage("the output is binary and this is a terminal; add `-o FILE`, "
                             "`> FILE` or a pipe such as `| pkreport`");
    /* Only a pipe takes this; a larger one lets two stages work at once. */
    fcntl(destination->fd, F_SETPIPE_SZ, PIPE_SIZE);
    return NULL;
}

/* A link cannot replace a file, so a nameless draft first gets a name beside its place. */
static bool name_draft(struct pk_destination *destination)
{
    char descriptor[32];
    snprintf(descriptor, sizeof descriptor, "/proc/self/fd/%d", destination->fd);
    PK_AUTO_FREE char *copy = pk_strdup(destination->final_path);
    PK_AUTO_FREE char *name =
        pk_format("%s/.pk-%d-%" PRIx64, dirname(copy), getpid(), pk_monotonic_ns());
    if (linkat(AT_FDCWD, descriptor, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0)
        destination->draft_path = PK_TAKE(name);
    return destination->draft_path;
}

struct pk_error *pk_destination_commit(struct pk_destination *destination)
{
    if (!destination->final_path)
        return NULL;
    if ((!destination->draft_path && !name_draft(destination)) ||
        rename(destination->draft_path, destination->final_path) < 0)
        return fail_to_write(destination);
    free(PK_TAKE(destination->draft_path));
    free(PK_TAKE(destination->final_path));
    return NULL;
}

static struct pk_error *close_file(struct pk_destination *destination, struct pk_error *outcome)
{
    /* A network file system reports a failed write when any descriptor of the file is closed. */
    if (close(dup(destination->fd)) < 0)
        outcome = pk_error_worst(outcome, fail_to_write(destination));
    if (!outcome || outcome->status == PK_DAMAGED)
        outcome = pk_error_worst(outcome, pk_destination_commit(destination));
    if (destination->draft_path)
        unlink(destination->draft_path);
    close(destination->fd);
    destination->fd = -1;
    return outcome;
}

struct pk_error *pk_destination_close(struct pk_destination *destination, struct pk_error *outcome)
{
    if (!is_standard_output(destination) && destination->fd > 0)
        outcome = close_file(destination, outcome);
    free(PK_TAKE(destination->final_path));
    free(PK_TAKE(destination->draft_path));
    return outcome;
}
