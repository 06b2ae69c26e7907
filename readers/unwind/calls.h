/*
 * What x86 code says of a return address: the check on every caller that no table vouches for.
 * Addresses are link-time ones.
 */
#pragma once

#include "readers/symbols/program.h"
#include "readers/unwind/walk.h"

struct pk_call_instruction {
    bool exists;
    uint64_t target; /* 0 if it is indirect */
};

/* The call that returns to `address`. */
struct pk_call_instruction pk_call_before(struct pk_program *program, uint64_t address);

enum pk_call_match {
    PK_CALL_ELSEWHERE = 1, /* also: there is no call */
    PK_CALL_UNCERTAIN,     /* through a pointer, or to a function that jumps away */
    PK_CALL_LEADS,
};

/* Whether the call before a return address of the process can have entered `callee`'s function. */
enum pk_call_match pk_call_match(const struct pk_walk *walk, uint64_t return_address,
                                 const struct pk_code_site *callee);

/* Adds where the direct calls in a range return that go to `start`, or to a stub called `name`. */
void pk_find_call_sites(struct pk_program *program, uint64_t from, uint64_t size, uint64_t start,
                        const char *name, pk_u64_vec *returns);

/* How many of the first `count` frames follow one another, as far as the calls in files can tell.
 */
size_t pk_count_sound_frames(const struct pk_walk *walk, const struct pk_unwound *frames,
                             size_t count);
