/* The functions of a flame graph: named frames without their lines, in name order, and their
 * colours. */
#pragma once

#include "reporters/model/profile/code_class.h"

/* Other code is grey. */
extern const struct pk_code_style {
    const char *name;
    unsigned hue;
} pk_code_styles[PK_CODE_OTHER];

struct pk_flame_function {
    const char *name;
    const char *dso; /* or NULL */
    enum pk_code_class code_class;
    unsigned hue;
    unsigned shade; /* 0 to 8 points of lightness, which set neighbours apart */
};

/* Function 0 stands for the root. */
struct pk_flame_functions {
    PK_VEC(struct pk_flame_function) list;
    pk_u32_vec of_named_frame;
    struct pk_strings texts;
};

void pk_flame_functions_init(struct pk_flame_functions *functions,
                             const struct pk_named_frames *named_frames);
void pk_flame_functions_deinit(struct pk_flame_functions *functions);
