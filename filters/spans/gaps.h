/* Where pauses and selections, this command's and earlier ones, leave out a thread's records. */
#pragma once

#include "format/command/facts.h"
#include "format/command/options.h"
#include "format/pkd.h"

/* Zeroed, there are none. Free `windows` when done. */
struct pk_gaps {
    bool is_cut;          /* by time */
    pk_range_vec windows; /* then the times that are left, in order and apart */
    bool has_unplaced;    /* there may be others, at unknown times, as under --cpu */
    bool may_hide_pairs;  /* and they may hold one span's end with the next one's start */
    bool is_by_code;      /* samples were selected by their stacks, which parts ends from starts */
    bool is_by_thread;    /* other threads' records are gone, such as their wake-ups of these */
    bool has_blanks;      /* of other threads there are only such records, without their ids */
};

/* When a pause ended: PK_NO_TIME for another fact, and 0 if this one does not say. */
static inline uint64_t pk_fact_resumed_ns(const struct pk_fact *fact)
{
    if (strcmp(fact->key, PK_FACT_PAUSED) != 0)
        return PK_NO_TIME;
    uint64_t time_ns = strtoull(fact->value, NULL, 10);
    return time_ns > 1 ? time_ns : 0;
}

/* The last instant that no gap parts from `time_ns`. */
static inline uint64_t pk_gaps_window_end(const struct pk_gaps *gaps, uint64_t time_ns)
{
    uint64_t end_ns = gaps->is_cut ? time_ns : PK_NO_TIME;
    /* Windows that end and start a nanosecond apart leave nothing out. */
    pk_vec_each(window, &gaps->windows)
        if (gaps->is_cut && window->first <= end_ns + 1)
            end_ns = PK_MAX(end_ns, window->last);
    return end_ns;
}
