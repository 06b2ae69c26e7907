/* Named frames cut down to what the sort keys show. */
#pragma once

#include "reporters/model/profile/keys.h"
#include "reporters/model/profile/named_frames.h"

struct pk_projection {
    struct pk_rows named_frames; /* their texts are those of the source */
    pk_u32_vec of_named_frame;
    pk_u8_vec stands_alone; /* for each of `named_frames`: not all that it stands for was inlined */
    pk_u8_vec is_shared;    /* likewise: other functions were folded into it */
};

void pk_projection_init(struct pk_projection *projection, const struct pk_keys *keys,
                        struct pk_named_frames *source);
void pk_projection_deinit(struct pk_projection *projection);
