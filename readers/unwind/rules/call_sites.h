/* Finds x86 call instructions by their bytes. Addresses are link-time ones. */
#pragma once

#include "readers/symbols/program.h"

struct pk_call_instruction {
    bool exists;
    uint64_t target; /* 0 if it is indirect */
};

/* The call that returns to `address`. */
struct pk_call_instruction pk_call_before(struct pk_program *program, uint64_t address);

/* Adds where the direct calls in a range return that go to `start`, or to a stub called `name`. */
void pk_find_call_sites(struct pk_program *program, uint64_t from, uint64_t size, uint64_t start,
                        const char *name, pk_u64_vec *returns);

static inline bool pk_is_stub_for(struct pk_function stub, const char *name)
{
    return stub.is_stub && stub.name && name && strcmp(stub.name, name) == 0;
}
