/* The selection that pkfilter and every reporter take. Lists are unions; options intersect. */
#pragma once

#include "filters/during/span_rules.h"
#include "format/command/options.h"
#include "format/support/arena.h"

struct pk_selection {
    pk_range_vec cpus;
    pk_u32_vec pids, tids, runs;
    pk_text_vec comms, events, dsos, symbols, hosts; /* each item is a list with commas */
    pk_text_vec focus, ignore, hide;                 /* regular expressions */
    const char *time;                                /* one specification for each input, by ':' */
    struct pk_condition where;
    bool where_is_private;       /* it names a thread's or a frame's dimension */
    pk_span_rule_vec span_rules; /* --during and --outside */
};

/* For a group whose target is a struct pk_selection. */
extern const struct pk_option pk_selection_option_table[];
void pk_selection_deinit(struct pk_selection *selection);

bool pk_selection_is_empty(const struct pk_selection *selection);

/* Whether it picks processes, threads or names, and so must not leak the others. */
bool pk_selection_is_private(const struct pk_selection *selection);

/* Whether it has --focus, --ignore or --hide. */
bool pk_selection_has_patterns(const struct pk_selection *selection);

/* Whether `accepts(name, wanted)` holds for an entry of the lists, or they are empty. */
bool pk_lists_accept(const pk_text_vec *lists, const char *name,
                     bool (*accepts)(const char *name, const char *wanted));

/* The part of --time that is for input `index` of `count`; "" when there is none. */
struct pk_error *pk_selection_time(const struct pk_selection *selection, size_t index, size_t count,
                                   const char **time);

/*
 * Adds each option in force, as "--cpu 0,1", but for those by spans, whose stage states them in the
 * run. `time` is the input's part of --time.
 */
void pk_selection_describe(const struct pk_selection *selection, const char *time,
                           struct pk_arena *arena, pk_text_vec *filters);
