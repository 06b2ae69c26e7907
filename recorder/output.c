#include "recorder/output.h"

#include <errno.h>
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

struct pk_error *pk_recording_output_open(struct pk_recording_output *output)
{
    output->by_default = !output->destination.path && isatty(STDOUT_FILENO);
    if (output->by_default)
        output->destination.path = DEFAULT_PATH;
    output->is_open = true;
    PK_TRY(pk_destination_open(&output->destination, PK_CONTENT_RECORDING));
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
    struct pk_destination *destination = &output->destination;
    if (!destination->final_path)
        return NULL;
    if (output->by_default && rename(destination->final_path, DEFAULT_PATH ".old") < 0 &&
        errno != ENOENT)
        return pk_fail_errno(errno, "cannot keep the last recording as " DEFAULT_PATH ".old");
    return pk_destination_commit(destination);
}

struct pk_error *pk_recording_output_close(struct pk_recording_output *output,
                                           struct pk_error *outcome)
{
    if (!output->is_open)
        return outcome;
    output->is_open = false;
    bool is_stdout = pk_recording_output_is_stdout(output);
    outcome = pk_destination_close(&output->destination, outcome);
    if (is_stdout && close(STDOUT_FILENO) < 0)
        outcome = pk_error_worst(outcome, pk_fail_errno(errno, "cannot write the recording"));
    if (!outcome && output->by_default)
        pk_command_say("wrote " DEFAULT_PATH "; `pkreport` shows it");
    return outcome;
}
