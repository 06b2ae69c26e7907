/* How every command talks to its user: messages, progress, exit status and the output file. */
#pragma once

#include "format/command/notes.h"
#include "format/command/options.h"

/* From here on, notes and progress go to standard error. pk_options_parse() calls it. */
void pk_command_begin(void);

/* Takes `error`, prints it and returns the exit status. A closed pipe ends quietly with 0. */
int pk_command_status(struct pk_error *error);

/* Lets a stage that reads a pipe outlive the first SIGINT. */
void pk_command_defer_interrupt(void);
bool pk_command_was_interrupted(void);

/* Whether `fd` is a terminal and NO_COLOR is unset. */
bool pk_command_use_color(int fd);

uint64_t pk_monotonic_ns(void);

/* Standard output, or the file of -o. */
struct pk_destination {
    const char *path; /* NULL or "-" for standard output */
    int fd;
    char *final_path; /* until the file is in its place */
    char *draft_path; /* where the file is meanwhile, if it has a name */
    int old_fd;       /* the file that it replaces, or 0 */
};

/* -o FILE, for a group whose target is a struct pk_destination. */
extern const struct pk_option pk_destination_options[];

enum pk_content {
    PK_CONTENT_TEXT,
    PK_CONTENT_PRIVATE_TEXT, /* may hold kernel addresses or a command line: for its owner alone */
    PK_CONTENT_BINARY,       /* private too, and refused on a terminal */
    PK_CONTENT_RECORDING,    /* binary, with one writer at a time; -o may name an input */
};

/*
 * A file is written beside its place, so a failure destroys nothing. Refuses a file that another
 * command is recording to, and one whose loss would be that of an input or a recording.
 */
struct pk_error *pk_destination_open(struct pk_destination *destination, enum pk_content content);

/* Puts the file in its place now, for output that is worth keeping however the command ends. */
struct pk_error *pk_destination_commit(struct pk_destination *destination);

/*
 * Puts the file in its place unless `outcome` is a failure other than damage. Takes `outcome` and
 * returns it, or its own failure. Does nothing to a destination that was not opened.
 */
struct pk_error *pk_destination_close(struct pk_destination *destination, struct pk_error *outcome);
