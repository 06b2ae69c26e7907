/* The selection that pkfilter and every reporter take. Lists are unions; options intersect. */
#pragma once

#include "format/support/options.h"

struct pk_selection {
    pk_range_vec cpus;
    pk_u32_vec pids, tids, runs;
    pk_text_vec comms, events, dsos, symbols, hosts; /* each item is a list with commas */
    const char *time;                                /* one specification for each input, by ':' */
};

/* For a group whose target is a struct pk_selection. */
extern const struct pk_option pk_selection_option_table[];
void pk_selection_deinit(struct pk_selection *selection);

bool pk_selection_is_empty(const struct pk_selection *selection);
