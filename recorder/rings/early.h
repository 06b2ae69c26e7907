/*
 * Unwinds a sample while it is still in its ring, so that its stack copy is never copied again and
 * only frames wait to be put in order.
 *
 * The decoder stays the one that knows mappings, files and runtimes. It tells of the rules by which
 * it has unwound a stack, and they serve that process's next samples until its mappings change. A
 * sample that needs anything else is queued with its copy.
 */
#pragma once

#include <linux/perf_event.h>

#include "readers/unwind/known_rules.h"
#include "recorder/events/plan.h"

struct pk_early_unwinder;

struct pk_early_unwinder *pk_early_create(void);
void pk_early_destroy(struct pk_early_unwinder *early);

/* For the decoder, which calls it on its own thread. */
struct pk_rule_listener pk_early_listener(struct pk_early_unwinder *early);

/* ---- For the drain, while it unwinds nothing ---- */

/* Each record of the tracking rings, before any sample that was written later is unwound. */
void pk_early_note(struct pk_early_unwinder *early, const struct perf_event_header *record);

/* Some of those have been lost. */
void pk_early_forget_all(struct pk_early_unwinder *early);

/* Takes up the rules that the decoder has told of. */
void pk_early_learn(struct pk_early_unwinder *early);

/* ---- For any number of threads at once ---- */

/* Whether pk_early_learn() has rules to take up. */
bool pk_early_has_news(const struct pk_early_unwinder *early);

/* Where a sample has its copy: a word for its size, that many bytes, and a word for those used. */
struct pk_sample_copy {
    const uint64_t *size_field, *used_field;
};

static inline struct pk_bytes pk_sample_copy_bytes(struct pk_sample_copy copy)
{
    return (struct pk_bytes){(const char *)(copy.size_field + 1),
                             PK_MIN(*copy.used_field, *copy.size_field)};
}

/* False if it has none, or one that the kernel has shortened to fit a record. */
bool pk_sample_find_copy(const struct perf_event_header *sample,
                         const struct pk_stack_copies *copies, struct pk_sample_copy *copy);

/* As pk_known_rules_unwind(). */
enum pk_unwound_part pk_early_unwind(const struct pk_early_unwinder *early,
                                     const struct perf_event_header *sample,
                                     struct pk_sample_copy copy, pk_unwound_vec *frames,
                                     struct pk_copy_end *end);
