/* A call stack as addresses. */
#pragma once

#include "format/support/vec.h"
#include "readers/symbols/namer.h"

/* Whose address it is. */
enum pk_perf_side {
    PK_SIDE_USER,
    PK_SIDE_KERNEL,
    PK_SIDE_OTHER, /* a guest's or the hypervisor's */
};

struct pk_perf_link {
    uint64_t address;
    enum pk_perf_side side;
    enum pk_frame_role role;
};

struct pk_perf_chain {
    PK_VEC(struct pk_perf_link) links; /* leaf first */
    bool truncated;
};

static inline void pk_perf_chain_copy(struct pk_perf_chain *to, const struct pk_perf_chain *from)
{
    to->links.count = 0;
    to->truncated = from->truncated;
    pk_vec_append(&to->links, from->links.items, from->links.count);
}
