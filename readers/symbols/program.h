/* An executable or library together with its debug files: the functions at its addresses. */
#pragma once

#include <pthread.h>

#include "format/support/map.h"
#include "readers/elf/go_table.h"
#include "readers/files/finder.h"

struct pk_program {
    struct pk_elf_file *file;
    struct pk_elf_file *debug, *mini_debug, *supplement, *package; /* each may be NULL */
    const struct pk_elf_file *with_dwarf;                          /* `file`, `debug` or NULL */
    struct pk_go_table *go;                                        /* or NULL */
    struct pk_symbols symbols, stubs;
    pk_interval_vec stub_sections, unwind_ranges;
    struct pk_map rust_instances; /* by path: the hash of its one instance, or a mark for many */
    struct pk_map unlinked_functions; /* of a kernel module; see relocatable.h */
    bool is_stripped, has_stubs, has_unwind_ranges;

    /* The unwinder's, made on first use, and its functions for them. */
    struct pk_frame_rules *rules;
    size_t (*shrink_rules)(const struct pk_frame_rules *rules);
    void (*destroy_rules)(struct pk_frame_rules *rules);
    struct pk_map go_rules;   /* by address */
    struct pk_map code_facts; /* what has been read from its code, by the hash of the question */

    struct pk_inspection *inspection; /* of the thread that finds details, likewise */
    pthread_mutex_t inspecting;       /* held by that thread while it works on this program */
    size_t inspection_bytes;          /* when last it could be asked */
    size_t pending_details;           /* requested and not yet written; it must outlive them */
    bool had_details;
};

/* Takes `file`, which `mapped` describes. */
struct pk_program *pk_program_create(const struct pk_finder *finder, struct pk_elf_file *file,
                                     const struct pk_mapped_file *mapped);
void pk_program_destroy(struct pk_program *program);

static inline bool pk_program_has_lines(const struct pk_program *program)
{
    return program->with_dwarf || program->go;
}

/* Whether a file that its names come from has been rewritten. Then they must not be used. */
bool pk_program_is_stale(const struct pk_program *program);

/* Live: gives back the pages that can be read again, and returns about how many bytes it holds. */
size_t pk_program_shrink(struct pk_program *program);

/* Addresses are link-time ones. */
struct pk_function pk_program_function(struct pk_program *program, uint64_t address);

/* Whether all addresses of a range, one of which has been looked up, give the same function. */
bool pk_program_is_uniform(const struct pk_program *program, uint64_t start, uint32_t size);

/* Whether another of its functions has the legacy Rust name `linkage` but for the hash. */
bool pk_program_has_other_instance(struct pk_program *program, const char *linkage);

/* Whether `address` is in the code that a process starts with, to which no unwind entry applies. */
bool pk_program_is_entry(struct pk_program *program, uint64_t address);
