/* A selection at work on one input: which runs, chunks and records it keeps. */
#pragma once

#include "filters/select/focus.h"
#include "filters/select/gaps.h"
#include "filters/select/matcher.h"
#include "filters/select/time_ranges.h"
#include "filters/spans/waits.h"
#include "filters/where/where.h"
#include "format/support/intern.h"
#include "format/support/map.h"
#include "readers/input/input.h"

enum pk_coverage {
    PK_COVERS_NONE,
    PK_COVERS_SOME,
    PK_COVERS_ALL,
};

struct pk_selector {
    const struct pk_selection *selection;
    struct pk_input *input;
    struct pk_during *during; /* the stage that gives that input, or NULL */
    struct pk_matcher matcher;
    struct pk_focus focus;  /* give it each batch before pk_selector_mark() */
    struct pk_where *where; /* or NULL */
    struct pk_arena arena;
    pk_text_vec filters; /* the options in force, as text */

    pk_u8_vec cpus;       /* by CPU number, up to the highest selected */
    bool takes_every_cpu; /* of the run's machine, and so also what has no CPU */
    pk_time_ranges time_ranges;
    pk_range_vec spans;                     /* of each run, when the ranges need them */
    pk_range_vec wall_limits;               /* for a folder */
    struct pk_kept_folder *folder;          /* if it was listed here */
    const struct pk_folder_end *folder_end; /* or NULL */

    uint64_t run_number;
    bool run_is_selected;
    pk_range_vec times;      /* for this run */
    struct pk_map survivors; /* processes with a selected record, by pk_process_key() */

    struct pk_gaps gaps;
    struct pk_waits waits;
    struct pk_wait_cutter cutter;

    /* What pk_selector_mark() found. */
    pk_u8_vec marks[PK_RECORD_TYPES];
    const uint8_t *keep[PK_RECORD_TYPES]; /* for pk_batch_keep() */
    pk_u8_vec before_names;               /* samples, before --comm, --dso and --symbol; or empty */
    pk_u32_vec undecided;                 /* sideband to keep if its process survives later */
    pk_u64_vec new_survivors;

    /* For the remark on a selection that matches nothing. */
    uint64_t records_seen;
    bool matched;
    bool left_out_untimed; /* waits, which no window holds */
    struct pk_range span_seen, wall_span_seen;
    uint64_t start_ns;            /* of the last selected run */
    struct pk_strings names_seen; /* of events and hosts, when those are selected */
    pk_u8_vec cpus_seen;          /* bitmap */
};

/*
 * Opens the input, with what the selection needs added to `want`. `selection` may be NULL. `index`
 * and `count` place the input among several. Call the deinit after a failure too.
 */
struct pk_error *pk_selector_open(struct pk_selector *selector,
                                  const struct pk_selection *selection,
                                  const struct pk_input_options *input, uint32_t want, size_t index,
                                  size_t count);
void pk_selector_deinit(struct pk_selector *selector);

/* The next item of a selected run. */
struct pk_error *pk_selector_next(struct pk_selector *selector, struct pk_item *item);

/* Fails if the run lacks what `selection` selects by. */
struct pk_error *pk_selector_check_fields(const struct pk_selector *selector,
                                          const struct pk_selection *selection,
                                          const struct pk_run *run);

/* How many of a chunk's samples and trace records are selected, as far as its header tells. */
enum pk_coverage pk_selector_coverage(const struct pk_selector *selector,
                                      const struct pk_extent *extent);

/* The columns that pk_selector_mark() needs for a chunk that is covered in part. */
uint32_t pk_selector_wants(const struct pk_selector *selector);

/*
 * Cuts the waits of the reader's batch to --time, which may add `cutter.added` samples, and marks
 * the records that are selected. Returns whether all are, as they were.
 */
bool pk_selector_mark(struct pk_selector *selector, const struct pk_item *item,
                      enum pk_coverage coverage, struct pk_batch *batch);

bool pk_selector_has_time(const struct pk_selector *selector, uint64_t time_ns);

/* Whether the thread's name may be passed on. Call it after pk_selector_mark(). */
bool pk_selector_has_thread(const struct pk_selector *selector,
                            const struct pk_dictionary *dictionary, uint32_t thread);

static inline uint64_t pk_process_key(const struct pk_thread *thread)
{
    return pk_pair((uint32_t)thread->pid, thread->space);
}

/* Says so when the selection has matched nothing, and what the input holds; or left waits out. */
void pk_selector_remark(const struct pk_selector *selector);

/* ---- during.c ---- */

/*
 * Takes `*input`, of which nothing has been read, and puts one in its place that has the selected
 * records. `index` and `count` place it among several inputs, or are 0. The rules stay the
 * caller's.
 */
struct pk_error *pk_during_start(const pk_span_rule_vec *rules, size_t index, size_t count,
                                 struct pk_input **input, struct pk_during **during);

/* After the input that it gave has been closed. */
void pk_during_destroy(struct pk_during *during);

/* After that input's end: says which rules matched no span. Returns whether any --during did not.
 */
bool pk_during_remark(const struct pk_during *during);
