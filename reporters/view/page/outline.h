/* The frames of a still picture: one event, merged by function, without those too thin to see. */
#pragma once

#include "reporters/view/page/flame.h"

struct pk_flame_box {
    uint32_t function, depth;
    uint32_t topmost;                 /* the function at depth 1 that it is or lies under */
    double start, width;              /* fractions of the whole */
    double thin_end;                  /* of its last child that is too thin to have a box; or 0 */
    double costs[PK_FLAME_MAX_SIDES]; /* in a comparison the mean of a run, or a percentage */
};

/* The root comes first, and a parent before its children. */
typedef PK_VEC(struct pk_flame_box) pk_flame_box_vec;

void pk_flame_outline(const struct pk_flame *flame, double thinnest, pk_flame_box_vec *boxes);
