/* All that a flame graph shows, of one recording or of one and its baseline. */
#pragma once

#include "reporters/model/blocks/blocks.h"
#include "reporters/model/timeline/span_lanes.h"
#include "reporters/view/page/functions.h"
#include "reporters/view/page/self_time.h"
#include "reporters/view/page/verdicts.h"
#include "reporters/view/table/header.h"

enum {
    PK_FLAME_NEW,
    PK_FLAME_BASE,
    PK_FLAME_MAX_SIDES,
};

struct pk_flame_side {
    struct pk_scan *scan;
    const char *path; /* NULL for standard input */
    const struct pk_summary *summary;
    struct pk_timeline timeline;
    struct pk_self_times self_times;
    struct pk_flame_cells cells;
    bool has_ranges; /* it is for the page, not a still picture */
    bool timed;      /* some sample or call has a time */
    pk_u32_vec function_of_named_frame;
    pk_u8_vec languages;     /* see pk_find_languages() */
    pk_u8_vec met_events;    /* for each of the timeline's: whether it has a sample or call */
    pk_u32_vec shown_events; /* for each of the timeline's: its index in the flame's plus 1, or 0 */
};

struct pk_flame_event {
    const struct pk_event *event;
    const char *base_name; /* the baseline's name for it */
    bool traced;           /* made of calls, not samples */
    bool is_counted;       /* made of trace records */
    bool is_on_both_sides;
    size_t run_counts[PK_FLAME_MAX_SIDES]; /* of the runs that recorded it */
};

struct pk_flame_options {
    const char *title; /* or NULL */
    bool inverted, no_inline;
    bool is_page;
    bool blocks; /* however many samples there are */
    const struct pk_selection *selection;
    const char *weight; /* a field, or NULL */

    bool source, newer_source;      /* embed source text; even that of files changed since */
    const char *source_dir, *symfs; /* or NULL */
};

/* Zeroed but for `options`, it is empty. It must not move. */
struct pk_flame {
    struct pk_flame_options options;
    struct pk_flame_side sides[PK_FLAME_MAX_SIDES];
    size_t side_count;
    struct pk_span_lanes spans; /* only for a page that is no comparison */
    struct pk_blocks blocks;    /* likewise */
    bool left_out_blocks;       /* as there were too many samples */

    /* Set by pk_flame_prepare(). */
    const char *title;
    struct pk_header notes;
    bool by_share; /* the sides' totals cannot be compared */
    PK_VEC(struct pk_flame_event) events;
    struct pk_flame_functions functions;

    struct pk_flame_verdicts verdicts; /* set by pk_flame_judge() */
};

void pk_flame_deinit(struct pk_flame *flame);

/* Reads the next side: the recording, then its baseline. Sets options->want. */
struct pk_error *pk_flame_read(struct pk_flame *flame, struct pk_scan_options *options);

/* Once the sides are read, finds the events and functions that they have between them. */
struct pk_error *pk_flame_prepare(struct pk_flame *flame);

void pk_flame_write_page(const struct pk_flame *flame, struct pk_output *out);

/* Parts of the page. */
void pk_flame_write_functions(const struct pk_flame *flame, struct pk_output *out);
void pk_flame_write_command(const struct pk_flame *flame, struct pk_output *out);
void pk_flame_write_blocks(const struct pk_flame *flame, struct pk_output *out);
void pk_flame_write_source(const struct pk_flame *flame, struct pk_output *out);
void pk_flame_write_cells(const struct pk_flame *flame, struct pk_output *out);
void pk_flame_write_spans(const struct pk_flame *flame, struct pk_output *out);

/* Draws the first event. */
void pk_flame_write_svg(const struct pk_flame *flame, struct pk_output *out);
