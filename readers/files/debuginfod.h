/*
 * Files from the servers that DEBUGINFOD_URLS names. Each request is announced. Once the servers
 * have kept the command waiting too long without data, it asks no more.
 */
#pragma once

#include "readers/elf/elf_file.h"

enum pk_download {
    PK_DOWNLOAD_EXECUTABLE,
    PK_DOWNLOAD_DEBUG_DATA,
};

struct pk_debuginfod_request {
    struct pk_build_id id;
    enum pk_download what;
    const char *name; /* for the user */
    bool ahead;       /* it may never be needed, so a large file pauses until it is */
};

struct pk_debuginfod;

/* NULL when the variable is unset. An `offline` one gives only what was downloaded before. */
struct pk_debuginfod *pk_debuginfod_create(bool offline);

/* Ends the requests that other threads are making, and refuses more. */
void pk_debuginfod_cancel(struct pk_debuginfod *debuginfod);
void pk_debuginfod_destroy(struct pk_debuginfod *debuginfod);

/* Waits on the network, or for another thread that has made the same request. */
struct pk_elf_file *pk_debuginfod_fetch(struct pk_debuginfod *debuginfod,
                                        const struct pk_debuginfod_request *request);
