/*
 * Libraries that are mapped from inside another file: a zip, jar or apk that stores them without
 * compression, or any file that holds an ELF image at a page boundary. Such a library's path is
 * "/app.apk!/lib/libx.so", or "/bundle!/+0x3000" where only its place is known.
 */
#pragma once

#include "readers/files/finder.h"

#define PK_MEMBER_SEPARATOR "!/"

struct pk_archive_member {
    char *name; /* the caller's; NULL when there is none */
    uint64_t offset, size;
    uint64_t version; /* differs for other contents of the archive */
};

/* The library that a mapping falls in. Sets `*is_plain` if no mapping of this file will have one.
 */
struct pk_archive_member pk_archive_member_at(const struct pk_finder *finder,
                                              const struct pk_mapped_file *mapped, bool *is_plain);

/* A copy of the library with such a path. All is NULL if the path is of another form. */
struct pk_found pk_archive_open_member(const struct pk_finder *finder,
                                       const struct pk_mapped_file *mapped);
