/* The strings, mappings, functions and locations of a pprof profile, each written on first use. */
#pragma once

#include "pprof.pb-c.h"
#include "reporters/export/protobuf.h"
#include "reporters/model/profile/call_tree.h"

/* Appends a message of the given type that holds just these fields. */
#define PK_PPROF_WRITE(out, type, descriptor, ...) \
    pk_protobuf_write(out, &(type){PROTOBUF_C_MESSAGE_INIT(&(descriptor)), __VA_ARGS__}.base)
#define PK_PPROF_WRITE_PROFILE(out, ...) \
    PK_PPROF_WRITE(out, Pprof__Profile, pprof__profile__descriptor, __VA_ARGS__)

/* How a node reads as pprof's stack. */
struct pk_pprof_step {
    uint32_t location;
    uint32_t caller; /* the node of the next location, or the root */
};

struct pk_pprof_tables {
    const struct pk_call_tree *tree;
    struct pk_output *out;
    struct pk_strings strings;
    struct pk_rows mappings, functions, chains;
    pk_u32_vec lone_chains;         /* by named frame: its chain without inlining, or 0 */
    struct pk_map function_of_name; /* by the texts of a symbol and a file */
    PK_VEC(Pprof__Line) lines;
    PK_VEC(Pprof__Line *) line_pointers;
    pk_u8_vec written_chains;
    PK_VEC(struct pk_pprof_step) steps;
};

/* The tree must not grow any more. */
void pk_pprof_tables_init(struct pk_pprof_tables *tables, const struct pk_call_tree *tree,
                          struct pk_output *out);
void pk_pprof_tables_deinit(struct pk_pprof_tables *tables);

/* 0 for NULL. */
uint32_t pk_pprof_string(struct pk_pprof_tables *tables, const char *text);

/* Each mapping starts at 0, so an address is a file offset. */
uint32_t pk_pprof_mapping(struct pk_pprof_tables *tables, const struct pk_named_frame *named_frame);

/* Replaces `locations` with those of a node's stack, leaf first. */
void pk_pprof_stack(struct pk_pprof_tables *tables, uint32_t node, pk_u64_vec *locations);

/* Call it last. */
void pk_pprof_write_strings(const struct pk_pprof_tables *tables);
