#include "format/command/command.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>

#include "format/codec/chunk.h"
#include "format/command/file_guard.h"
#include "format/stream.h"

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
    if (fd >= 0 && content == PK_CONTENT_TEXT)
        fchmod(fd, exists ? status.st_mode & 0777 : default_mode());
    return fd;
}

static struct pk_error *fail_to_write(const struct pk_destination *destination)
{
    return pk_fail_errno(errno, "cannot write %s", destination->path);
}

static const char *name_of(const struct pk_destination *destination)
{
    return is_standard_output(destination) ? "standard output" : destination->path;
}

static bool holds_recording(const char *path)
{
    char head[PK_CHUNK_PREFIX_SIZE];
    PK_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return read(fd, head, sizeof head) == sizeof head &&
           pk_looks_like_pkd((struct pk_bytes){head, sizeof head});
}

/* For a draft. The file that it will replace, if there is one, is held until the end. */
static struct pk_error *guard_old_file(struct pk_destination *destination, enum pk_content content)
{
    int fd = open(destination->final_path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat old;
    if (fd <= 0)
        return NULL;
    destination->old_fd = fd;
    if (content == PK_CONTENT_RECORDING)
        return pk_guard_lock(fd, destination->path);
    PK_TRY(pk_guard_check_unlocked(fd, destination->path));
    /* It may be the input of an earlier stage of the pipeline. */
    if (holds_recording(destination->final_path))
        return pk_fail_usage("%s is a recording, and is left as it was; write to another file",
                             destination->path);
    return fstat(fd, &old) == 0 ? pk_guard_output(&old, destination->path) : NULL;
}

/* Text may be going to a log that others write and read, whose mode is not ours to change. */
static bool is_log(const struct stat *file)
{
    struct stat errors;
    return file->st_size || (fstat(STDERR_FILENO, &errors) == 0 && errors.st_dev == file->st_dev &&
                             errors.st_ino == file->st_ino);
}

static struct pk_error *guard(struct pk_destination *destination, enum pk_content content)
{
    const char *name = name_of(destination);
    struct stat file;
    if (fstat(destination->fd, &file) < 0 || S_ISCHR(file.st_mode))
        return NULL;
    PK_TRY(destination->final_path ? guard_old_file(destination, content)
                                   : pk_guard_output(&file, name));
    PK_TRY(content == PK_CONTENT_RECORDING ? pk_guard_lock(destination->fd, name)
                                           : pk_guard_check_unlocked(destination->fd, name));
    bool is_private =
        content == PK_CONTENT_PRIVATE_TEXT ? !is_log(&file) : content != PK_CONTENT_TEXT;
    if (is_private && S_ISREG(file.st_mode))
        fchmod(destination->fd, file.st_mode & S_IRWXU);
    return NULL;
}

struct pk_error *pk_destination_open(struct pk_destination *destination, enum pk_content content)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    destination->fd =
        is_standard_output(destination) ? STDOUT_FILENO : open_file(destination, content);
    if (destination->fd < 0)
        return pk_destination_close(destination, fail_to_write(destination));
    if ((content == PK_CONTENT_BINARY || content == PK_CONTENT_RECORDING) &&
        isatty(destination->fd))
        return pk_fail_usage("the output is binary and this is a terminal; add `-o FILE`, "
                             "`> FILE` or a pipe such as `| pkreport`");
    /* Only a pipe takes this; a larger one lets two stages work at once. */
    fcntl(destination->fd, F_SETPIPE_SZ, PIPE_SIZE);
    struct pk_error *refusal = guard(destination, content);
    return refusal ? pk_destination_close(destination, refusal) : NULL;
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
    /* A recorder may have taken the place meanwhile. */
    PK_AUTO_CLOSE int current = open(destination->final_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    PK_TRY(pk_guard_check_unlocked(current, destination->path));
    pk_exit_defer();
    bool is_placed = (destination->draft_path || name_draft(destination)) &&
                     rename(destination->draft_path, destination->final_path) == 0;
    pk_exit_allow();
    if (!is_placed)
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
    if (destination->old_fd)
        close(destination->old_fd);
    destination->old_fd = 0;
    free(PK_TAKE(destination->final_path));
    free(PK_TAKE(destination->draft_path));
    return outcome;
}
