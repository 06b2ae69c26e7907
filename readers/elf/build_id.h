/* Build IDs as perf records them: cut to 20 bytes, or padded to 20 with zeros. */
#pragma once

#include "format/support/memory.h"

enum {
    PK_BUILD_ID_MAX = 64
};

/* Zeroed, it is no ID. Bytes past `size` are zero. */
struct pk_build_id {
    uint8_t bytes[PK_BUILD_ID_MAX];
    size_t size;
};

struct pk_build_id_text {
    char text[2 * PK_BUILD_ID_MAX + 1];
};

/* Drops the padding. */
struct pk_build_id pk_build_id_of(const void *bytes, size_t size);

/* No ID unless `hex` is one. */
struct pk_build_id pk_build_id_parse(const char *hex);

/* The running kernel's, if it says. */
struct pk_build_id pk_build_id_of_this_kernel(void);
struct pk_build_id pk_build_id_of_loaded_module(const char *name);

/* False when either is no ID. */
bool pk_build_id_equal(const struct pk_build_id *a, const struct pk_build_id *b);

struct pk_build_id_text pk_build_id_text(const struct pk_build_id *id);

/* The form that perf files it under when it has lost the size. */
struct pk_build_id pk_build_id_padded(const struct pk_build_id *id);
