/* What a stopped thread may do with each part of its address space. */
#pragma once

#include "format/support/vec.h"

enum pk_right {
    PK_MAY_READ = 1,
    PK_MAY_WRITE = 2,
    PK_MAY_EXECUTE = 4,
};

struct pk_region {
    uint64_t start, end;
    uint64_t device, inode, file_offset;
    unsigned rights;
    bool shared;
    bool is_clock; /* the kernel's pages for the vDSO */
};

/* Zeroed, it is closed. */
struct pk_regions {
    int fd;
    bool listed;                    /* `known` has them all */
    PK_VEC(struct pk_region) known; /* since it was opened */
    PK_VEC(char) text;
};

/* Each stop opens and closes it, since mappings change. Memory is kept for the next. */
void pk_regions_open(struct pk_regions *regions, int32_t tid);
void pk_regions_close(struct pk_regions *regions);
void pk_regions_deinit(struct pk_regions *regions);

/* NULL where nothing is mapped. Valid until the next call. */
const struct pk_region *pk_regions_find(struct pk_regions *regions, uint64_t address);
