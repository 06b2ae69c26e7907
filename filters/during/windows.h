/*
 * The times of each thread that --during and --outside select. It learns of spans ahead of the
 * records, and is then moved along with them.
 */
#pragma once

#include "filters/spans/spans.h"

enum pk_span_use {
    PK_DURING,
    PK_OUTSIDE,
    PK_SPAN_USES,
};

/* A thread enters or leaves the selection, or a span of --during begins. */
struct pk_window_edge {
    uint64_t time_ns;
    struct pk_span_thread thread;
    uint32_t cpu; /* where the thread is known to be running, or is told apart by; else PK_NO_CPU */
    bool is_selected; /* from here on */
    bool is_partial;
    uint64_t span_ns; /* of a span that begins here and in no other, at least 1; else 0 */
};

struct pk_windows;

/* For one run. `starts_selected` is how an earlier selection has a thread until it says otherwise.
 */
struct pk_windows *pk_windows_create(bool has_during, bool starts_selected);
void pk_windows_destroy(struct pk_windows *windows);

/* Times are forgotten once they lie further back than a wait of this length, and some more. */
void pk_windows_allow_for(struct pk_windows *windows, uint64_t longest_wait_ns);

/* In any order. What lies before the time that has been reached is left out. */
void pk_windows_add(struct pk_windows *windows, enum pk_span_use use, const struct pk_span *span);

/*
 * Moves on towards the records of `time_ns`, and stops at each edge before them. A span includes
 * both its ends. PK_NO_TIME passes all edges.
 */
bool pk_windows_next_edge(struct pk_windows *windows, uint64_t time_ns,
                          struct pk_window_edge *edge);

/* Takes in an earlier selection's edge. Returns whether the thread is now selected by both. */
bool pk_windows_follow_earlier(struct pk_windows *windows, uint64_t thread_key, bool is_selected);

/* Whether any thread may be selected at the time that has been reached. */
bool pk_windows_any_open(const struct pk_windows *windows);

/* These two take a pk_window_key(), and times up to the one that has been reached. */
bool pk_windows_select(const struct pk_windows *windows, uint64_t thread_key, uint64_t time_ns);

/* The selected parts of a stretch, in order and apart. They last until the next call. */
const pk_range_vec *pk_windows_cut(struct pk_windows *windows, uint64_t thread_key,
                                   struct pk_range stretch);

/* ---- For graph_text.h ---- */

struct pk_traced_start {
    uint64_t time_ns;
    uint32_t cpu, name;
};
typedef PK_VEC(struct pk_traced_start) pk_traced_start_vec;

bool pk_windows_have_during(const struct pk_windows *windows);

/* The traced calls among the spans that began last. */
const pk_traced_start_vec *pk_windows_traced_starts(const struct pk_windows *windows,
                                                    enum pk_span_use use);

/* Whether the time is in a span of a thread that has had others than traced calls. */
bool pk_windows_hold_untraced(const struct pk_windows *windows, enum pk_span_use use,
                              uint64_t thread_key, uint64_t time_ns);
