/* A process that cleans up after this one if this one dies, even by SIGKILL. */
#pragma once

#include <sys/types.h>

#include "format/support/error.h"

/* Zeroed, there is none. */
struct pk_guardian {
    pid_t pid;
    int lifeline; /* a pipe that closes when this process ends */
};

/* `clean_up` runs in a copy of this process that has no descriptors and takes no signals. */
struct pk_error *pk_guardian_start(struct pk_guardian *guardian, void (*clean_up)(const char *name),
                                   const char *name);

void pk_guardian_dismiss(struct pk_guardian *guardian);
