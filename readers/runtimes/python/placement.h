/* Finds the native frame that runs each of a sample's Python frames, or that they do not fit. */
#pragma once

#include "readers/runtimes/python/capture.h"
#include "readers/unwind/unwind.h"

enum pk_native_kind {
    PK_NATIVE_OTHER = 1,
    PK_NATIVE_INTERPRETER,
    PK_NATIVE_LOOP, /* the interpreter's function that runs Python's frames */
};

struct pk_python_sample {
    const struct pk_python_stack *stack;
    const pk_unwound_vec *frames;
    const uint8_t *kinds; /* enum pk_native_kind of each */
    size_t loops;         /* how many are PK_NATIVE_LOOP */
    bool whole;
    bool has_anchors;     /* as from 3.11 */
    bool is_first_thread; /* of its process */
};

struct pk_placed_entry {
    struct pk_python_entry entry;
    uint32_t native; /* its index; or their count, beyond a truncated stack. It never falls. */
};
typedef PK_VEC(struct pk_placed_entry) pk_placed_entry_vec;

/* Fills `placed`, innermost first. False when the two stacks do not confirm each other. */
bool pk_python_place(const struct pk_python_sample *sample, pk_placed_entry_vec *placed);
