/* A call stack as addresses. */
#pragma once

#include "format/support/vec.h"
#include "readers/symbols/namer.h"

/* Whose address it is. */
enum pk_address_side {
    PK_SIDE_USER,
    PK_SIDE_KERNEL,
    PK_SIDE_OTHER,   /* a guest's or the hypervisor's */
    PK_SIDE_RUNTIME, /* no address: it points at an interned struct pk_runtime_frame */
};

struct pk_callchain_link {
    uint64_t address;
    enum pk_address_side side;
    enum pk_frame_role role;
};

struct pk_callchain {
    PK_VEC(struct pk_callchain_link) links; /* leaf first */
    uint32_t truncated;                     /* the flags that say so in a sample, and why; or 0 */
};

static inline uint32_t pk_truncated_by(enum pk_truncation reason)
{
    return PK_SAMPLE_TRUNCATED | (uint32_t)reason << PK_TRUNCATION_SHIFT;
}

static inline void pk_callchain_copy(struct pk_callchain *to, const struct pk_callchain *from)
{
    to->links.count = 0;
    to->truncated = from->truncated;
    pk_vec_append(&to->links, from->links.items, from->links.count);
}
