/*
 * Samples added up by slice of time, track and stack. Slices widen as a recording grows, which
 * bounds the page, and stay round numbers, so that a range of them is an exact --time.
 */
#pragma once

#include "format/support/intern.h"
#include "reporters/model/profile/tally.h"

#define PK_SLICE_BITS 44

struct pk_flame_cell {
    uint64_t period;
    uint64_t slice : PK_SLICE_BITS; /* from the start of the run */
    uint64_t samples : 64 -
        PK_SLICE_BITS; /* 0 for unsampled time, and a call's before it returns */
    uint32_t track, node;
};

/*
 * The waits that lie in one slice, or that fill each of `span` slices from end to end. The
 * stretches in which a traced call ran its own code are kept as waits too.
 */
struct pk_flame_wait_cell {
    uint64_t slice, span;
    uint32_t track, node;
    uint64_t period;
    uint64_t begun;    /* waits that begin in its first slice */
    uint64_t entering; /* waits that were going on at the start of that */
};

struct pk_flame_wait_cells {
    struct pk_rows keys; /* the first four members; cell N has key N + 1 */
    PK_VEC(struct pk_flame_wait_cell) list;
};

/* A wait, or a call's own time, that may yet go on. */
struct pk_flame_stretch {
    uint64_t end_ns, length_ns;
    uint32_t node;
    bool begins; /* else it is the rest of something that has been counted */
};

/* Two cells may have the same slice, track and node. */
struct pk_flame_cells {
    PK_VEC(struct pk_flame_cell) list;
    struct pk_flame_wait_cells waits;
    PK_VEC(struct pk_flame_stretch) latest_of_track; /* not in a cell yet */
    uint64_t slice_ns, most_slices;
    bool is_refined;
    uint64_t first_ns, last_ns;
    struct {
        uint64_t slice, start_ns, length_ns;
    } current;            /* the latest sample's slice, which saves a division; or of no length */
    size_t crowded_count; /* this many cells are worth a loss of detail */
    size_t slice_start;   /* the cells from here on have one slice */
    uint32_t *recent;     /* by hash, the index of a cell that may be the one wanted */
};

void pk_flame_cells_init(struct pk_flame_cells *cells);
void pk_flame_cells_deinit(struct pk_flame_cells *cells);

/* Keeps each nanosecond apart for as long as there is room, so that a range can be one span. */
void pk_flame_cells_refine(struct pk_flame_cells *cells);

void pk_flame_cells_add(struct pk_flame_cells *cells, uint64_t elapsed_ns, uint32_t track,
                        uint32_t node, struct pk_cost cost);

/* Adds a stretch to each slice that it crosses. */
void pk_flame_cells_add_stretch(struct pk_flame_cells *cells, uint32_t track,
                                struct pk_flame_stretch stretch);

/* After the last of them. Unless `stays_fine`, it undoes pk_flame_cells_refine(). */
void pk_flame_cells_finish(struct pk_flame_cells *cells, bool stays_fine);

/* Gives both the wider of their two slices. */
void pk_flame_cells_align(struct pk_flame_cells *one, struct pk_flame_cells *other);
