/* The account of what damage has cost a stream. */
#pragma once

#include "format/support/error.h"

struct pk_damage {
    struct pk_error *first; /* its cause and offset */
    uint64_t places;
    uint64_t bytes_lost;   /* that were passed over */
    uint64_t records_lost; /* as far as intact headers tell */
};

/* Takes `cause`, which may be NULL where an earlier place explains the loss. */
void pk_damage_add(struct pk_damage *damage, struct pk_error *cause, uint64_t bytes,
                   uint64_t records);

/* NULL when there is none. */
struct pk_error *pk_damage_error(const struct pk_damage *damage);

/* Adds `part` to `whole`, and empties it. */
void pk_damage_move(struct pk_damage *whole, struct pk_damage *part);
