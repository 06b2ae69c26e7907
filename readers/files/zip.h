/* The files that a zip archive stores without compression. */
#pragma once

#include <stdint.h>

/* Zeroed when there is none. */
struct pk_zip_entry {
    char *name;            /* the caller's */
    uint64_t offset, size; /* of its contents */
};

struct pk_zip_entry pk_zip_entry_at(int fd, uint64_t offset);
struct pk_zip_entry pk_zip_entry_named(int fd, const char *name);
