/* The binaries of a run: which mappings share one, what may name it, and which are kept open. */
#pragma once

#include "format/support/intern.h"
#include "readers/files/pins.h"
#include "readers/files/prefetch.h"
#include "readers/jit/jit.h"
#include "readers/symbols/details.h"
#include "readers/symbols/kernel.h"

struct pk_binary {
    struct pk_binary_ids *views; /* the namer's, for the open segment */
    enum pk_object_kind kind;
    bool in_kernel;
    struct pk_mapped_file mapped; /* one of its mappings; points into this binary */
    struct pk_build_id build_id;
    uint64_t pin;
    uint64_t offset_in_archive;  /* or 0 */
    struct pk_symbols *recorded; /* or NULL */

    bool tried; /* the rest is known */
    enum pk_naming naming;
    char *problem;
    uint16_t machine;
    uint64_t link_bias;
    struct pk_program *program; /* NULL when there is none, or it has been closed */
    bool lacks_dwarf;           /* it is a module, whose file was not found */
    uint64_t last_use;
    size_t table_bytes; /* as of the last trim, as is the next */
    uint64_t idle_ns;

    struct pk_map trampolines; /* the unwinder's: a set, by address */
    uint64_t number;           /* unlike its address, no later binary has it */
    uint8_t runtime;           /* for runtimes.c, and 0 until that has looked */
    bool is_kept;              /* a runtime may point to it after it is unmapped */
    bool is_marked;            /* see pk_binaries_release_unmarked() */
    bool is_unmapped;
    char path[];
};

struct pk_binaries {
    struct pk_finder finder;
    struct pk_kernel kernel;
    struct pk_jit *jit;
    struct pk_rows jit_rules;     /* the unwinder's */
    struct pk_map jit_rule_ids;   /* plus 1, by a hash of the table and the offset */
    struct pk_pins *pins;         /* live only */
    struct pk_prefetch *prefetch; /* only if debuginfod may be asked */
    struct pk_details *details;   /* may be reading the programs */
    struct pk_map by_key;
    struct pk_map changed_unix_ns; /* of files without a recorded build ID, by the hash of a path */
    struct pk_map recorded;        /* struct pk_symbols, by the hash of a path */
    struct pk_map plain_files;     /* those that are no archives, by the hash of a path and inode */
    struct pk_arena names;
    PK_VEC(struct pk_binary *) open;
    size_t most_open;
    uint64_t made_count;
    uint64_t clock; /* counts uses */
    uint64_t trimmed_at, trimmed_ns;
};

void pk_binaries_init(struct pk_binaries *binaries, struct pk_details *details,
                      const struct pk_naming_options *options, const struct pk_origin *origin);
void pk_binaries_deinit(struct pk_binaries *binaries);

void pk_binary_destroy(struct pk_binary *binary);

/* As the namer's functions of these names. */
void pk_binaries_pin(struct pk_binaries *binaries, const struct pk_mapped_file *file);
struct pk_binary *pk_binaries_get(struct pk_binaries *binaries, const struct pk_mapped_file *file);
struct pk_binary *pk_binaries_get_archived(struct pk_binaries *binaries,
                                           const struct pk_mapped_file *file);
struct pk_binary *pk_binaries_unmapped(struct pk_binaries *binaries, bool kernel);
void pk_binaries_record_symbol(struct pk_binaries *binaries, const char *path, uint64_t offset,
                               uint64_t size, const char *name);

/* The binary of one piece of kernel code that is in no file. */
struct pk_binary *pk_binaries_declared(struct pk_binaries *binaries, const char *name);

/*
 * Finds out what names the binary, and returns its program or NULL. The program may be closed
 * when another binary is loaded.
 */
struct pk_program *pk_binaries_load(struct pk_binaries *binaries, struct pk_binary *binary);

/* Closes its program, which is opened again when it is needed. */
void pk_binaries_close(struct pk_binaries *binaries, struct pk_binary *binary);

/* Closes the program that has gone unused the longest, if too many are open. */
void pk_binaries_make_room(struct pk_binaries *binaries);

/* Live, now and then: gives memory back, and past a budget closes programs not used of late. */
void pk_binaries_trim(struct pk_binaries *binaries);

/*
 * Live: lets go of the files of the binaries that are not marked and were last mapped well before
 * `time_ns`, and frees those of them that are not in use. Clears the marks.
 */
void pk_binaries_release_unmarked(struct pk_binaries *binaries, uint64_t time_ns);

/* Between segments: forgets ended JIT compilers, and live, past the budget, closes programs. */
void pk_binaries_sweep(struct pk_binaries *binaries);

/* What is at an offset of a binary. */
struct pk_resolution {
    struct pk_binary *owner;     /* differs from the binary asked for some of the kernel's code */
    struct pk_function function; /* its start is an offset */
    struct pk_program *program;  /* or NULL */
    uint64_t link_bias;          /* the link-time address minus the offset */
    const struct pk_source_link *source; /* of JIT code, when its compiler gave one; or NULL */
    uint64_t replaced_ns;                /* when other JIT code takes the address; or 0 */
};

struct pk_resolution pk_binaries_resolve(struct pk_binaries *binaries, struct pk_binary *binary,
                                         uint64_t offset, uint64_t time_ns);
