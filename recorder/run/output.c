#include "recorder/run/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define DEFAULT_PATH "run.pkd"

/* A device, such as /dev/null, keeps nothing that another writer could spoil. */
static bool is_shared_with(const struct pk_recording_output *output, int fd)
{
    struct stat ours, other;
    return fstat(output->destination.fd, &ours) == 0 && fstat(fd, &other) == 0 &&
           ours.st_dev == other.st_dev && ours.st_ino == other.st_ino && !S_ISCHR(ours.st_mode);
}

/* Makes a file where there is none, so that two recorders that start together meet at its lock. */
static bool reserve(const char *path)
{
    if (!path || strcmp(path, "-") == 0)
        return false;
    PK_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0;
}

struct pk_error *pk_recording_output_open(struct pk_recording_output *output)
{
    output->by_default = !output->destination.path && isatty(STDOUT_FILENO);
    if (output->by_default)
        output->destination.path = DEFAULT_PATH;
    output->is_open = true;
    bool reserved = reserve(output->destination.path);
    PK_TRY(pk_destination_open(&output->destination, PK_CONTENT_RECORDING));
    output->is_new = reserved;
    if (is_shared_with(output, STDERR_FILENO))
        return pk_fail_usage("standard error goes where the recording does, and its text would "
                             "damage it; give the recording its own file with `-o FILE`, "
                             "or leave out `2>&1`");
    return NULL;
}

bool pk_recording_output_is_stdout(const struct pk_recording_output *output)
{
    return output->destination.fd == STDOUT_FILENO || is_shared_with(output, STDOUT_FILENO);
}

struct pk_error *pk_recording_output_commit(struct pk_recording_output *output)
{
    return output->is_new ? pk_destination_commit(&output->destination) : NULL;
}

static struct pk_error *replace_old_file(struct pk_recording_output *output)
{
    struct pk_destination *destination = &output->destination;
    if (!destination->final_path)
        return NULL;
    if (output->by_default && rename(destination->final_path, DEFAULT_PATH ".old") < 0 &&
        errno != ENOENT)
        return pk_fail_errno(errno, "cannot keep the last recording as " DEFAULT_PATH ".old");
    return pk_destination_commit(destination);
}

/* 0 for anything but a regular file. */
static off_t size_of(const struct pk_recording_output *output)
{
    struct stat file;
    return fstat(output->destination.fd, &file) == 0 && S_ISREG(file.st_mode) ? file.st_size : 0;
}

struct pk_error *pk_recording_output_check(struct pk_recording_output *output)
{
    off_t size = size_of(output);
    if (size < output->size)
        return pk_fail("another program has emptied the recording's file, as a shell's `>` does; "
                       "give each recorder its own file");
    output->size = size;
    return NULL;
}

struct pk_error *pk_recording_output_flush(struct pk_recording_output *output,
                                           struct pk_writer *writer)
{
    PK_TRY(pk_writer_flush(writer));
    PK_TRY(pk_recording_output_check(output));
    return replace_old_file(output);
}

void pk_recording_output_abandon(const struct pk_recording_output *output)
{
    if (output->is_open && output->is_new && !size_of(output))
        unlink(output->destination.path);
}

struct pk_error *pk_recording_output_close(struct pk_recording_output *output,
                                           struct pk_error *outcome)
{
    if (!output->is_open)
        return outcome;
    if (outcome)
        pk_recording_output_abandon(output);
    output->is_open = false;
    bool is_stdout = pk_recording_output_is_stdout(output);
    outcome = pk_destination_close(&output->destination, outcome);
    if (is_stdout && close(STDOUT_FILENO) < 0)
        outcome = pk_error_worst(outcome, pk_fail_errno(errno, "cannot write the recording"));
    if (!outcome && output->by_default)
        pk_note("wrote " DEFAULT_PATH "; `pkreport` shows it");
    return outcome;
}
