/* Recognises a file that holds CPython, and finds the layout of its version. */
#pragma once

#include "readers/elf/elf_file.h"
#include "readers/runtimes/python/capture.h"

/* Addresses are link-time ones. */
struct pk_python_build {
    const char *problem; /* why its frames cannot be read, or NULL */
    struct pk_python_process process;
    uint64_t loop_start, loop_size; /* of _PyEval_EvalFrameDefault() */
    uint64_t link_bias;             /* the loop's address minus its offset in the file */
};

/* Whether the file is worth opening: any program may hold CPython, but only one library. */
bool pk_python_may_be_in(const char *path);

/* Whether a file of this name holds nothing but CPython. */
bool pk_python_is_all_of(const char *path);

bool pk_python_build_find(const struct pk_elf_file *file, struct pk_python_build *build);

/* For a process in which the build's addresses lie `bias` higher. Its serial is 0. */
struct pk_python_process pk_python_build_place(const struct pk_python_build *build, uint64_t bias);

/* Of 3.`minor`, or NULL. From 3.13 the file has a say in some offsets, which are 0 here. */
const struct pk_python_layout *pk_python_layout_of(unsigned minor);
