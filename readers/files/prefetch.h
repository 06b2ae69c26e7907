/*
 * Looks for mapped files on other threads before they are needed, so that their downloads run side
 * by side. What it finds stays in debuginfod's cache.
 */
#pragma once

#include "readers/files/finder.h"

struct pk_prefetch;

/* `finder` must have a debuginfod client, and must outlast this. */
struct pk_prefetch *pk_prefetch_create(const struct pk_finder *finder);

/* Cancels the client's requests. Takes NULL. */
void pk_prefetch_destroy(struct pk_prefetch *prefetch);

/* Notes a file with a build ID. Its path must last. */
void pk_prefetch_add(struct pk_prefetch *prefetch, const struct pk_mapped_file *file);

/* Starts on the files noted so far. */
void pk_prefetch_start(struct pk_prefetch *prefetch);
