/*
 * Which named frames of two builds are the same code: across renamed binaries, library versions,
 * the processes of a JIT and the suffixes that compilers add.
 */
#pragma once

#include "reporters/model/profile/named_frames.h"

struct pk_pairing {
    /*
     * What the two sides have in common, under the new side's object names. These named frames have
     * no path, build ID or flags, so a function has one named frame whether or not it was inlined.
     */
    struct pk_named_frames named_frames;
    pk_u32_vec of_base, of_new; /* for each named frame of that side, its id in `named_frames` */
};

void pk_pairing_init(struct pk_pairing *pairing, const struct pk_named_frames *base,
                     const struct pk_named_frames *newer);
void pk_pairing_deinit(struct pk_pairing *pairing);
