/*
 * Holds what was captured of Python threads until their samples are decoded. Any thread may add to
 * it; all else is for the one that decodes.
 */
#pragma once

#include "readers/runtimes/python/capture.h"
#include "readers/symbols/runtime_frames.h"

struct pk_python_captures;

struct pk_python_captures *pk_python_captures_create(void);
void pk_python_captures_destroy(struct pk_python_captures *captures);

/* Copies a stack or a description of `size` bytes. False if it is malformed, or there is no room.
 */
bool pk_python_captures_add(struct pk_python_captures *captures,
                            const struct pk_python_capture *capture, size_t size);

/*
 * Says why the frames of a process, or with 0 of any, are not captured. `reason` ends a sentence,
 * and is copied; NULL takes it back.
 */
void pk_python_captures_refuse(struct pk_python_captures *captures, int32_t pid,
                               const char *reason);

/* Or NULL. */
const char *pk_python_captures_refusal(struct pk_python_captures *captures, int32_t pid);

/* The stack of the instant at which the thread had these registers, or NULL. */
const struct pk_python_stack *pk_python_captures_stack(struct pk_python_captures *captures,
                                                       int32_t tid, uint64_t time_ns, uint64_t sp,
                                                       uint64_t pc);

/* The frame of an entry of a stack, or NULL if its code was not described. */
const struct pk_runtime_frame *pk_python_captures_frame(struct pk_python_captures *captures,
                                                        const struct pk_python_stack *stack,
                                                        struct pk_python_entry entry,
                                                        struct pk_runtime_frames *frames);

/* No sample before this time remains to be decoded. */
void pk_python_captures_expire(struct pk_python_captures *captures, uint64_t time_ns);

/* Samples in Python code, and those of them whose frames could not all be confirmed. */
struct pk_python_tally {
    uint64_t samples, unconfirmed;
    _Atomic uint64_t from_ns; /* when the recording began, or 0; any thread may set it */
};

struct pk_python_tally *pk_python_captures_tally(struct pk_python_captures *captures);
