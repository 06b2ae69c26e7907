/* The functions of a flame graph: named frames without their lines, in name order. */
#pragma once

#include "reporters/model/profile/code_class.h"

/* What a frame's colour says: its language if it has one, or else where its code is. */
enum pk_flame_style {
    PK_STYLE_OF_PYTHON = PK_CODE_OTHER + PK_LANGUAGE_PYTHON,
    PK_STYLE_OF_JAVA = PK_CODE_OTHER + PK_LANGUAGE_JAVA,
    PK_STYLE_OF_GO = PK_CODE_OTHER + PK_LANGUAGE_GO,
    PK_FLAME_STYLE_COUNT,
};

/* By enum pk_code_class, then enum pk_flame_style. Other code has no name, and is grey. */
extern const struct pk_code_style {
    const char *name;
    unsigned hue;
} pk_code_styles[PK_FLAME_STYLE_COUNT];

struct pk_flame_function {
    const char *name;
    const char *dso; /* or NULL */
    unsigned style;  /* in pk_code_styles */
    bool is_marker;  /* it stands for no code, as [truncated] does */
    bool is_process;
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

/* The function of a table's row, either of whose names may be NULL; 0 if there is none. */
uint32_t pk_flame_functions_find(const struct pk_flame_functions *functions, const char *dso,
                                 const char *symbol);

struct pk_flame_color {
    unsigned hue;
    unsigned shade; /* 0 to 8 points of lightness, which set neighbours apart */
};

/* It follows from the name, so that a function has one colour in every picture. */
struct pk_flame_color pk_flame_function_color(const struct pk_flame_function *function);
