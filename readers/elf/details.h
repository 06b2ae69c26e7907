/* Finds frames' details and gives them to the writer in order, at once or through a thread. */
#pragma once

#include "readers/elf/inspection.h"

struct pk_detail_request {
    uint32_t frame;
    bool lines, block;          /* what to find */
    struct pk_program *program; /* must last until the request is settled */
    struct pk_function function;
    uint64_t address; /* link-time, as the function's start is */
};

struct pk_details;

struct pk_details *pk_details_create(struct pk_writer *writer, bool on_thread);
void pk_details_destroy(struct pk_details *details);

/* Frames come in rising order. One that is passed over gets an empty detail. */
void pk_details_request(struct pk_details *details, const struct pk_detail_request *request);

/* Writes those that are ready; with `wait`, all, and then the thread is idle. */
void pk_details_settle(struct pk_details *details, bool wait);

/* Gives `frame` its detail unless it has one, and an empty one to earlier frames that lack theirs. */
void pk_write_detail(struct pk_writer *writer, uint32_t frame, const struct pk_detail *detail);

/* The writer's id for a chain, or 0 for NULL. */
uint32_t pk_write_source(struct pk_writer *writer, const struct pk_source_link *link);
