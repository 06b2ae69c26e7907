/* A gzip stream that is compressed on another core while its writer goes on. */
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "format/command/jobs.h"
#include "format/command/output.h"

/* It must not move. */
struct pk_gzip {
    struct pk_job job;
    z_stream stream;
    int flush;
    struct pk_output plain, packed; /* the job's */
    uint32_t crc, size;
};

void pk_gzip_init(struct pk_gzip *gzip);
void pk_gzip_deinit(struct pk_gzip *gzip);

/* Takes what the in-memory `plain` holds, once that is worth a job. */
void pk_gzip_add(struct pk_gzip *gzip, struct pk_output *plain, struct pk_output *out);
void pk_gzip_finish(struct pk_gzip *gzip, struct pk_output *plain, struct pk_output *out);
