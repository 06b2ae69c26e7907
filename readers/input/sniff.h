/* Finds out what an input is, from its first bytes. */
#pragma once

#include "readers/foreign/convert.h"
#include "readers/foreign/decompress.h"

struct pk_sniffed {
    struct pk_source raw;
    struct pk_decompressor *decompressor; /* or NULL */
    struct pk_source *source;             /* the plain bytes, at their start */
    const struct pk_format *format;       /* NULL for a .pkd */
};

/* `fd` stays the caller's. Call the deinit after a failure too. */
struct pk_error *pk_sniff(struct pk_sniffed *sniffed, int fd);
void pk_sniffed_deinit(struct pk_sniffed *sniffed);

/*
 * Copies a stream to a file, which is in memory if it may hold stack copies. Fails at once, as
 * pk_sniff() would, on bytes that are neither a recording nor compressed.
 */
struct pk_error *pk_sniff_and_spool(struct pk_source *source, int *fd);
