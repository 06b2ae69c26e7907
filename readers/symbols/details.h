/* Finds frames' details and gives them to the writer in order, at once or through a thread. */
#pragma once

#include "readers/jit/jit.h"
#include "readers/symbols/inspection.h"

struct pk_detail_request {
    uint32_t frame;
    bool lines, block;          /* what to find */
    struct pk_program *program; /* must last until the request is written */
    struct pk_function function;
    uint64_t address; /* link-time, as the function's start is */
};

/* A frame in JIT code that its runtime has not listed yet, as the list is still in a buffer. */
struct pk_late_name {
    uint32_t frame;
    int32_t pid;
    struct pk_jit *jit;
    uint64_t address, time_ns;
};

struct pk_details;

struct pk_details *pk_details_create(struct pk_writer *writer,
                                     const struct pk_naming_options *options);
void pk_details_destroy(struct pk_details *details);

/* Frames come in rising order. One that is passed over gets an empty detail. */
void pk_details_request(struct pk_details *details, const struct pk_detail_request *request);

/* For a frame whose source is known already. That must last until it is written. */
void pk_details_give_source(struct pk_details *details, uint32_t frame,
                            const struct pk_source_link *source);

/*
 * The frame's symbol is written already, so the name goes into its location. Later
 * frames' details wait until the name is there, the process has ended, or all must be written.
 */
void pk_details_request_name(struct pk_details *details, const struct pk_late_name *late);

/* Writes those that are ready; with `wait`, all, and then the thread is idle. */
void pk_details_flush(struct pk_details *details, bool wait);

/* Gives `frame` its detail unless it has one, and empty ones to earlier frames that lack one. */
void pk_write_detail(struct pk_writer *writer, uint32_t frame, const struct pk_detail *detail);

/* The writer's id for a chain, or 0 for NULL. */
uint32_t pk_write_source(struct pk_writer *writer, const struct pk_source_link *link);
