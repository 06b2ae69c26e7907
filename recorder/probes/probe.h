/* A probe: one event of the recording, and the places in the code that give it. */
#pragma once

#include "format/support/arena.h"
#include "format/support/map.h"
#include "readers/elf/intervals.h"
#include "readers/ftrace/raw/fields.h"

enum {
    PK_CALL_ARGUMENTS = 6,
    PK_MOST_PROBE_VALUES = 12, /* what a USDT probe may have */
};

enum pk_probe_kind {
    PK_PROBE_ENTRY,
    PK_PROBE_RETURN,
    PK_PROBE_JUMP, /* tail jumps, which have no result; and the ways back to an entry */
    PK_PROBE_STATIC,
    PK_PROBE_KERNEL_ENTRY,
    PK_PROBE_KERNEL_RETURN,
};

enum pk_site_role {
    PK_SITE_PLAIN,
    PK_SITE_REJOIN,     /* jumps to an entry of its own function, which is then no new call */
    PK_SITE_INNER_CALL, /* calls a part that the compiler split off; likewise */
    PK_SITE_INDIRECT,   /* the operand is where it jumps to, which decides what it is */
};

/* When a conditional jump is taken, judging by the site's operand. */
struct pk_jump_condition {
    enum pk_jump_test {
        PK_JUMP_ALWAYS,
        PK_JUMP_X86_FLAGS, /* `value` is the instruction's condition code */
        PK_JUMP_ARM64_FLAGS,
        PK_JUMP_IF_ZERO, /* `value` is the mask of the bits tested */
        PK_JUMP_UNLESS_ZERO,
    } test;
    uint64_t value;
};

/* The code of a function in one file, at link-time addresses. */
struct pk_probed_code {
    pk_u64_vec entries; /* its own and its clones' */
    /* Its own parts, and after them the code that it jumps on to. */
    pk_interval_vec parts;
    size_t own_part_count;
    bool is_go;
};

/* How the kernel gets a value, and how much of the 64 bits that it gets is the value. */
struct pk_probe_value {
    const char *fetch; /* in the kernel's syntax, as "+8(%sp)"; NULL gives 0 */
    struct pk_integer_type type;
};

struct pk_probe_site {
    int fd; /* of the file */
    uint64_t address, offset;
    uint64_t semaphore_offset; /* or 0 */
    const char *kernel_symbol; /* in place of all those, for a kprobe */
    struct pk_probe_value values[PK_MOST_PROBE_VALUES];

    /* Of a function's sites. */
    const struct pk_probed_code *code;
    enum pk_site_role role;
    struct pk_jump_condition condition;
    const char *operand; /* a fetch, or NULL */
    bool is_shared;      /* other functions' calls come this way too */
};

struct pk_probe {
    enum pk_probe_kind kind;
    const char *system, *name; /* in the recording */
    PK_VEC(struct pk_probe_site) sites;
    unsigned value_count;
    uint32_t unsigned_values; /* a bit for each that may be a pointer */
    uint32_t unread_values;   /* likewise, for those that some site cannot give */
    struct pk_map *calls;     /* what a function's probes know of its calls in progress */
    pk_u8_vec record;         /* the latest one made */
};

/* Zeroed, it is empty. */
struct pk_probe_list {
    PK_VEC(struct pk_probe *) all;
    PK_VEC(struct pk_probed_code *) codes;
    struct pk_arena arena;
};

void pk_probe_list_deinit(struct pk_probe_list *list);

/* The probe of this kind and name, or NULL. */
struct pk_probe *pk_probe_list_find(const struct pk_probe_list *list, enum pk_probe_kind kind,
                                    const char *system, const char *name);

/* Likewise, but adds one without sites if there is none. Copies the names. */
struct pk_probe *pk_probe_list_get(struct pk_probe_list *list, enum pk_probe_kind kind,
                                   const char *system, const char *name);

/* Does nothing if the probe has a site there. */
void pk_probe_add_site(struct pk_probe *probe, const struct pk_probe_site *site);

/* The part that holds `address`, or NULL. */
const struct pk_interval *pk_probed_code_part(const struct pk_probed_code *code, uint64_t address);
bool pk_probed_code_is_entry(const struct pk_probed_code *code, uint64_t address);
