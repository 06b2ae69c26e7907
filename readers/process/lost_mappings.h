/*
 * Lost records may have said that other code took a mapping's place. A running process is asked
 * what it maps. Otherwise there is only evidence to go by: whether it was loading code as the loss
 * began, and whether its next samples fit the code that it is thought to run.
 */
#pragma once

#include "format/support/arena.h"
#include "readers/code/instruction_cache.h"
#include "readers/process/processes.h"

struct pk_lost_stretch {
    uint64_t since_ns, until_ns;
};

/* Maps a file that /proc shows and no record told of. */
typedef struct pk_error *pk_found_mapping_fn(void *context, struct pk_process_task *task,
                                             const struct pk_mapped_file *file, uint64_t time_ns);

/* Zeroed but for the first three, it knows of no loss. */
struct pk_lost_mappings {
    struct pk_namer *namer;
    pk_found_mapping_fn *add_found;
    void *context;

    uint64_t lost_ns;                         /* when the last loss ended */
    uint32_t full_rings;                      /* that may be losing records now */
    PK_VEC(struct pk_lost_stretch) stretches; /* both times rise */
    struct pk_map byte_roles;                 /* of the functions checked; in `arena` */
    struct pk_arena arena;
    struct pk_instruction_cache instructions;
};

void pk_lost_mappings_deinit(struct pk_lost_mappings *lost);

/* Records of this stretch were lost. Calls come in the order of `until_ns`. */
void pk_lost_mappings_add(struct pk_lost_mappings *lost, struct pk_lost_stretch stretch);

/* Whether records that changed its mappings may have been lost since they were checked. */
static inline bool pk_lost_mappings_concern(const struct pk_lost_mappings *lost,
                                            const struct pk_process *process)
{
    return process->activity.checked_ns < lost->lost_ns || process->activity.unheard;
}

/* Allows for such losses, if there were any. Call it before each use of the task's mappings. */
struct pk_error *pk_lost_mappings_check(struct pk_lost_mappings *lost, struct pk_process_task *task,
                                        uint64_t time_ns);

/* A process that is on probation was sampled at a user address. Forgets what that contradicts. */
void pk_lost_mappings_check_sample(struct pk_lost_mappings *lost, struct pk_process *process,
                                   uint64_t address);
