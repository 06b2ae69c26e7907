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

/* The same for the address to which the walk has returned, which a return probe may hide. */
enum pk_call_match pk_return_match(const struct pk_walk *walk, const struct pk_code_site *callee);

/* The rule for the frame of the call at `site`. NULL in Go, which has tables of its own. */
const struct pk_rule *pk_rule_of_call(const struct pk_walk *walk, const struct pk_code_site *site);

/* Steps out of that frame. False unless a table says how. */
bool pk_step_out_of_call(struct pk_walk *walk, const struct pk_code_site *site);

/* Whether it is the page of the kernel's trampoline for return probes. `mapping` may be NULL. */
bool pk_is_return_probe(const struct pk_mapping *mapping);

/* How many of the first `count` frames follow one another, as far as the calls in files can tell.
 */
size_t pk_count_sound_frames(const struct pk_walk *walk, const struct pk_unwound *frames,
                             size_t count);
