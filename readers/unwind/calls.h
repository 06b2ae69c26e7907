/* What x86 code says of a return address: the check on every caller that no table vouches for. */
#pragma once

#include "readers/unwind/rules/call_sites.h"
#include "readers/unwind/walk.h"

enum pk_call_match {
    PK_CALL_ELSEWHERE = 1, /* also: there is no call */
    PK_CALL_UNCERTAIN,     /* through a pointer, or to a function that jumps away */
    PK_CALL_LEADS,
};

/* Whether the call before a return address of the process can have entered `callee`'s function. */
enum pk_call_match pk_call_match(const struct pk_walk *walk, uint64_t return_address,
                                 const struct pk_code_site *callee);

/* How many of the first `count` frames follow one another, as far as the calls in files can tell.
 */
size_t pk_count_sound_frames(const struct pk_walk *walk, const struct pk_unwound *frames,
                             size_t count);
