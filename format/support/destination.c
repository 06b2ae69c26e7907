#include "format/support/command.h"

#include <errno.h>
#include <fcntl.h>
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

static int open_file(struct pk_destination *destination, enum pk_content content)
{
    const char *path = destination->path;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && (!S_ISREG(status.st_mode) || strncmp(path, "/dev/fd/", 8) == 0 ||
                   strcmp(path, "/dev/stdout") == 0))
        return open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (exists && access(path, W_OK) < 0)
        return -1;
    destination->final_path = exists ? realpath(path, NULL) : pk_strdup(path);
    if (!destination->final_path)
        return -1;
    destination->draft_path = pk_format("%s.part-XXXXXX", destination->final_path);
    int fd = mkostemp(destination->draft_path, O_CLOEXEC);
    if (fd >= 0 && content != PK_CONTENT_RECORDING)
        fchmod(fd, exists ? status.st_mode & 0777 : default_mode());
    return fd;
}

struct pk_error *pk_destination_open(struct pk_destination *destination, enum pk_content content)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    destination->fd =
        is_standard_output(destination) ? STDOUT_FILENO : open_file(destination, content);
    if (destination->fd < 0)
        return pk_fail_errno(errno, "cannot write %s", destination->path);
    if (content != PK_CONTENT_TEXT && isatty(destination->fd))
        return pk_fail_usage("the output is binary and this is a terminal; add `-o FILE`, "
                             "`> FILE` or a pipe such as `| pkreport`");
    /* Only a pipe takes this; a larger one lets two stages work at once. */
    fcntl(destination->fd, F_SETPIPE_SZ, PIPE_SIZE);
    return NULL;
}

struct pk_error *pk_destination_close(struct pk_destination *destination, struct pk_error *outcome)
{
    PK_AUTO_FREE char *final_path = PK_TAKE(destination->final_path);
    PK_AUTO_FREE char *draft_path = PK_TAKE(destination->draft_path);
    if (is_standard_output(destination) || destination->fd <= 0)
        return outcome;
    bool keep = !outcome || outcome->status == PK_DAMAGED;
    if (close(destination->fd) < 0 || (keep && draft_path && rename(draft_path, final_path) < 0)) {
        outcome =
            pk_error_worst(outcome, pk_fail_errno(errno, "cannot write %s", destination->path));
        keep = false;
    }
    destination->fd = -1;
    if (!keep && draft_path)
        unlink(draft_path);
    return outcome;
}
