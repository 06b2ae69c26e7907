/*
 * Samples added up by slice of time, track and stack. Slices widen as a recording grows, which
 * bounds the page, and stay round numbers, so that a range of them is an exact --time.
 */
#pragma once

#include "format/support/intern.h"
#include "reporters/model/profile/tally.h"

struct pk_flame_cell {
    uint64_t period;
    uint32_t slice; /* from the start of the run */
    uint32_t track, node;
    uint32_t samples; /* 0 for unsampled time, and for a call's time before it returns */
};

/*
 * The waits that lie in one slice, or that fill each of `span` slices from end to end. The
 * stretches in which a traced call ran its own code are kept as waits too.
 */
struct pk_flame_wait_cell {
    uint32_t slice, span, track, node;
    uint64_t period;
    uint64_t begun;    /* waits that begin in it */
    uint64_t entering; /* waits that were going on before, at the start of each of its slices */
};

struct pk_flame_wait_cells {
    struct pk_rows keys; /* the first four members; cell N has key N + 1 */
    PK_VEC(struct pk_flame_wait_cell) list;
};

/* Two cells may have the same slice, track and node. */
struct pk_flame_cells {
    PK_VEC(struct pk_flame_cell) list;
    struct pk_flame_wait_cells waits;
    uint64_t slice_ns;
    uint64_t first_ns, last_ns;
    size_t crowded_count; /* this many cells are worth a loss of detail */
    size_t slice_start;   /* the cells from here on have one slice */
    uint32_t *recent;     /* by hash, the index of a cell that may be the one wanted */
};

void pk_flame_cells_init(struct pk_flame_cells *cells);
void pk_flame_cells_deinit(struct pk_flame_cells *cells);

void pk_flame_cells_add(struct pk_flame_cells *cells, uint64_t elapsed_ns, uint32_t track,
                        uint32_t node, struct pk_cost cost);

/* Adds a whole wait, which ends at `elapsed_ns`, to each slice that it crosses. */
void pk_flame_cells_add_wait(struct pk_flame_cells *cells, uint64_t elapsed_ns, uint32_t track,
                             uint32_t node, uint64_t length_ns);

/* Gives both the wider of their two slices. */
void pk_flame_cells_align(struct pk_flame_cells *one, struct pk_flame_cells *other);
