/* An address space: which binary lies at each address. */
#pragma once

#include "format/support/vec.h"
#include "readers/symbols/namer.h"

struct pk_mapping {
    uint64_t first, last; /* both included */
    uint64_t bias;        /* address minus offset */
    struct pk_binary *binary;
    bool executable;
    bool stale;          /* of the program that an exec is replacing */
    bool doubted;        /* the record of what replaced it may have been lost */
    uint8_t checks_left; /* how many more of its samples are held against its code */

    /* The resolver's, good for the epoch and space of `placed_for`. */
    bool names_vary;
    uint32_t instance;
    uint64_t placed_for;
    const struct pk_known_frames *frames;
};

/* A length of 0 reaches to the end of the addresses. */
static inline struct pk_mapping pk_mapping_at(uint64_t address, uint64_t length)
{
    return (struct pk_mapping){address, .last = address + PK_MIN(length - 1, UINT64_MAX - address)};
}

/* Zeroed, it is empty. */
struct pk_space {
    PK_VEC(struct pk_mapping) mappings; /* ascending, without overlap */
    uint32_t number;                    /* for pk_thread.space */
    uint32_t changes;                   /* counts them */
    bool has_stale;
    size_t recent; /* the mapping found last, if it is still there */
};

void pk_space_deinit(struct pk_space *space);

/* Gives an empty space the mappings of its parent. */
void pk_space_inherit(struct pk_space *space, const struct pk_space *parent);

/* A new mapping replaces the parts of others that it covers. */
void pk_space_map(struct pk_space *space, const struct pk_mapping *mapping);

/* Removes the mapping at this index. */
void pk_space_remove(struct pk_space *space, size_t index);

struct pk_mapping *pk_space_search(struct pk_space *space, uint64_t address);

/* The mapping that holds `address`, or NULL. Valid until the space changes. */
static inline struct pk_mapping *pk_space_find(struct pk_space *space, uint64_t address)
{
    struct pk_mapping *all = space->mappings.items;
    size_t recent = space->recent;
    if (recent < space->mappings.count &&
        address - all[recent].first <= all[recent].last - all[recent].first)
        return &all[recent];
    return pk_space_search(space, address);
}

/*
 * The kernel reports an exec as it begins, and until it returns samples still carry the old
 * program's registers. So the old mappings stay until the end, which begins space `number`.
 */
void pk_space_begin_exec(struct pk_space *space);
void pk_space_end_exec(struct pk_space *space, uint32_t number);
