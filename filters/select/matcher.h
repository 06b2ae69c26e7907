/* Whether a thread, stack or event matches the selection. Each id is judged once. */
#pragma once

#include "filters/select/selection.h"

enum pk_thread_match {
    PK_MATCH_PID = 1U << 0,
    PK_MATCH_TID = 1U << 1,
    PK_MATCH_COMM = 1U << 2,
    PK_MATCH_THREAD = PK_MATCH_PID | PK_MATCH_TID | PK_MATCH_COMM,
};

/* The enum pk_thread_match bits. */
uint8_t pk_selection_match_thread(const struct pk_selection *selection, int32_t pid, int32_t tid,
                                  const char *comm);

enum pk_match_result {
    PK_UNJUDGED,
    PK_MATCHES,
    PK_DIFFERS
};

struct pk_matcher {
    const struct pk_selection *selection;
    pk_u8_vec threads;                /* enum pk_thread_match bits, by id */
    pk_u8_vec events;                 /* whether each matches, by index */
    pk_u8_vec stacks, objects, names; /* enum pk_match_result of --dso and --symbol, by id */
    pk_u8_vec wait_stacks;            /* likewise, for the stacks of waits */
    pk_u8_vec aliased;                /* by symbol: --symbol has one of its aliases */
    uint32_t attachments_seen;
};

void pk_matcher_deinit(struct pk_matcher *matcher);

/* Judges the threads added since the last call. */
void pk_matcher_judge_threads(struct pk_matcher *matcher, const struct pk_dictionary *dictionary);

/* Judges the stacks of these samples, and no others: theirs may still lack their inline chains. */
void pk_matcher_judge_stacks(struct pk_matcher *matcher, const struct pk_dictionary *dictionary,
                             const struct pk_samples *samples);

/*
 * Whether --dso and --symbol select a wait, whose batch's stacks have been judged. All waits end in
 * the scheduler, so any frame counts up to the program's function that made the call.
 */
bool pk_matcher_accepts_wait(struct pk_matcher *matcher, const struct pk_dictionary *dictionary,
                             uint32_t stack);

void pk_matcher_forget(struct pk_matcher *matcher);

void pk_matcher_judge_events(struct pk_matcher *matcher, const struct pk_run *run);
bool pk_matcher_accepts_path(const struct pk_matcher *matcher, const char *path);
bool pk_matcher_accepts_run(const struct pk_matcher *matcher, const struct pk_run *run,
                            uint64_t number);
