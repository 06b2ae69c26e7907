/* Runs a format's reader: into a descriptor, or on a thread into a pipe. */
#pragma once

#include "format/command/thread.h"
#include "readers/input/sniff.h"

struct pk_converter {
    struct pk_source *raw;    /* the one that it may have to wait for */
    struct pk_sniffed *input; /* NULL for a stage, which takes the place of a format */
    struct pk_error *(*stage)(void *context, struct pk_writer *writer);
    void *stage_context;
    const char *path; /* or NULL */
    struct pk_naming_options naming;
    bool fast;       /* the bytes are read once and not kept */
    uint32_t unused; /* enum pk_want: sample columns to leave out */

    int fd;
    struct pk_writer *writer;
    uint64_t flushed_ns;
    bool threaded;
    struct pk_worker worker;
    struct pk_error *outcome;
};

/* Whether a .pkd must be rewritten to serve these options. */
bool pk_conversion_renames(const struct pk_naming_options *naming);

/* Each needs the first group of fields set. */
struct pk_error *pk_converter_run(struct pk_converter *converter, int fd);
struct pk_error *pk_converter_start(struct pk_converter *converter, int *read_fd);

/* Waits for the thread, once its pipe is drained or closed. `outcome` is then the caller's. */
void pk_converter_join(struct pk_converter *converter);
