/*
 * Finds each record's context: its event, and its values for the keys that do not belong to frames.
 * Dimensions are read once for each distinct thread, CPU and so on, not for each record.
 */
#pragma once

#include "filters/fields/field_reader.h"
#include "filters/select/scan.h"
#include "reporters/model/profile/call_samples.h"
#include "reporters/model/profile/key_values.h"
#include "reporters/model/profile/keys.h"

/* The circumstances of a record. */
struct pk_context {
    uint32_t event;  /* index in the summary's events; 0 for calls */
    uint32_t calls;  /* enum pk_call_event */
    uint32_t values; /* in the grouping's `values`; 0 when there are no such keys */
    uint32_t run;    /* index in the summary's runs; 0 unless runs are kept apart */
    uint32_t epoch;  /* the grouping's when the record was added; never 0 */
};

/* Numbers a context's event among the summary's events and, after them, those of calls. */
static inline size_t pk_context_event(struct pk_context context, const struct pk_summary *summary)
{
    return context.calls ? summary->events.count + context.calls : context.event;
}

/* All that a record's context follows from. What the keys do not depend on may be 0. */
struct pk_context_source {
    uint32_t event, thread, cpu; /* as the record has them */
    uint32_t wait_state;         /* enum pk_wait_state */
    uint32_t fields;             /* in the grouping's `field_values` */
    uint32_t is_trace;
    uint32_t waker; /* a ticket of the step's `wakers` */
};

/* Records of one context, or of one as soon as the call that blocked is known. */
struct pk_group {
    struct pk_context context;
    struct pk_context_source source; /* of its first record */
    bool awaits_call;                /* these are waits of one state and thread name */
};

struct pk_grouping {
    PK_VEC(struct pk_key) keys; /* by slot */
    uint32_t parts;             /* enum pk_record_part, for samples */
    bool by_run;
    uint32_t epoch;           /* from 1; a live report raises it as time passes */
    struct pk_strings values; /* packed, as key_values.h has it */
    struct pk_field_reader fields;
    struct pk_output packed;
    bool awaits_wakers; /* some values have the number of an open ticket for the waker */

    /* Until pk_grouping_clear(). */
    PK_VEC(struct pk_group) groups; /* from 1 */
    struct pk_rows identities;      /* of the groups */
    struct pk_rows sources;         /* each with an epoch */
    pk_u32_vec group_of_source;
    struct pk_strings field_values; /* of all the keys that are fields, with labels */
    struct pk_strings unlabelled;   /* the same as records have them, after the event's index */
    pk_u32_vec labelled;            /* for each of `unlabelled`, its id in `field_values` */
    pk_u32_vec group_of_row;
};

void pk_grouping_init(struct pk_grouping *grouping, const struct pk_keys *keys, bool by_run);
void pk_grouping_deinit(struct pk_grouping *grouping);

uint32_t pk_grouping_find(struct pk_grouping *grouping, const struct pk_step *step,
                          struct pk_context_source source);

/* The one group of these samples, if that is plain to see and none is a wait; else 0. */
uint32_t pk_grouping_find_only(struct pk_grouping *grouping, const struct pk_step *step,
                               const struct pk_samples *samples);

/* The group of each sample, or of each of the step's `traces`. They last until the next call. */
const uint32_t *pk_grouping_find_all(struct pk_grouping *grouping, const struct pk_step *step,
                                     const struct pk_samples *samples);

/* The context of a group that awaits the call that blocked. */
struct pk_context pk_grouping_with_call(struct pk_grouping *grouping, const struct pk_step *step,
                                        uint32_t group, const char *call);

/* The context of the calls that have one origin in the step's run. */
struct pk_context pk_grouping_of_calls(struct pk_grouping *grouping, const struct pk_step *step,
                                       const struct pk_call_origin *origin);

/* Forgets the groups. Call it before ids lapse, and then pk_grouping_end_segment(). */
void pk_grouping_clear(struct pk_grouping *grouping);

static inline void pk_grouping_end_segment(struct pk_grouping *grouping)
{
    pk_field_reader_forget(&grouping->fields);
}

/* A context of `grouping`, with its values in another table. */
static inline struct pk_context pk_context_copy(struct pk_context context,
                                                const struct pk_grouping *grouping,
                                                struct pk_strings *values)
{
    struct pk_bytes packed = pk_strings_get(&grouping->values, context.values);
    context.values = pk_strings_intern(values, packed.data, packed.size);
    return context;
}

/* As pk_context_copy(), but with the names of the wakers that have become known. */
struct pk_context pk_context_copy_with_waker(struct pk_context context,
                                             const struct pk_grouping *grouping,
                                             const struct pk_wakers *wakers,
                                             struct pk_grouping *other);

/* A context's value for the key of this name; unknown without that key. Text is the grouping's. */
struct pk_key_value pk_context_value(struct pk_context context, const struct pk_grouping *grouping,
                                     const char *key);
