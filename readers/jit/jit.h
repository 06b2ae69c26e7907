/*
 * The names of JIT code, by process. Live, a thread follows each perf map as it grows, which dates
 * its lines. Every function but the last is safe on any thread.
 */
#pragma once

#include "readers/files/finder.h"
#include "readers/jit/code_history.h"

/* Whether a mapping's path stands for anonymous memory. */
bool pk_is_anonymous(const char *path);

/* Whether it is the jitdump that a runtime maps so that profilers learn of it. */
bool pk_is_jitdump(const char *path);

struct pk_jit;

struct pk_jit *pk_jit_create(const struct pk_finder *finder);
void pk_jit_destroy(struct pk_jit *jit);

/* Takes note of a mapping of either kind. */
void pk_jit_notice(struct pk_jit *jit, const struct pk_mapped_file *file);

/* Whether the process has a list of its functions, or is to write one as it exits. */
bool pk_jit_has_names(struct pk_jit *jit, int32_t pid);

/* Catches up with the process's list, and says whether more may be added to it. */
bool pk_jit_may_name_later(struct pk_jit *jit, int32_t pid);

/* As pk_code_history_certain(). It lasts until the next sweep. */
const struct pk_code_version *pk_jit_find(struct pk_jit *jit, int32_t pid, uint64_t address,
                                          uint64_t time_ns, uint64_t *until_ns);

/* The function there if it has a table or is a Python trampoline; else NULL. It lasts as long. */
const struct pk_code_version *pk_jit_find_to_unwind(struct pk_jit *jit, int32_t pid,
                                                    uint64_t address, uint64_t time_ns);

/* Forgets the processes that had ended by the sweep before. */
void pk_jit_sweep(struct pk_jit *jit);
