/*
 * Which places of two builds are the same code: across renamed binaries, library versions, the
 * processes of a JIT and the suffixes that compilers add.
 */
#pragma once

#include "reporters/model/profile/places.h"

struct pk_pairing {
    /*
     * What the two sides have in common, under the new side's object names. These places have no
     * path, build ID or flags, so a function has one place whether or not it was inlined.
     */
    struct pk_places places;
    pk_u32_vec of_base, of_new; /* for each place of that side, its id in `places` */
};

void pk_pairing_init(struct pk_pairing *pairing, const struct pk_places *base,
                     const struct pk_places *newer);
void pk_pairing_deinit(struct pk_pairing *pairing);
