/* The inside of the namer, for the unwinder and for renaming. */
#pragma once

#include "format/command/output.h"
#include "readers/symbols/binaries.h"
#include "readers/symbols/namer.h"

/* The ids that one instance of a binary has in the open segment. */
struct pk_binary_ids {
    struct pk_known_frames frames;
    struct pk_map symbols; /* by function */
    uint32_t instance;
    uint32_t object; /* 0 until it is needed */
    struct pk_binary *binary;
    struct pk_binary_ids *next; /* of the same binary */
};

/* A kernel frame that has its id, and waits for its row. */
struct pk_deferred_frame {
    struct pk_mapped_ip ip;
    uint32_t frame;
};

struct pk_namer {
    struct pk_writer *writer;
    struct pk_naming_options options;
    struct pk_details *details;
    struct pk_binaries binaries;
    uint32_t generation, newest_jit_frame;
    size_t module_changes; /* that its frames allow for */
    PK_VEC(struct pk_binary_ids *) views;
    PK_VEC(struct pk_deferred_frame) deferred;
    struct pk_map symbols_with_code;
    struct pk_map unwanted_symbols; /* whose names are not that of `code_for` */
    struct pk_map runtime_frames;   /* their ids, by address */
    struct pk_output scratch;
};

/* The writer's symbol for what was resolved, in its `object`. */
uint32_t pk_namer_symbol(struct pk_namer *namer, const struct pk_resolution *found,
                         uint32_t object);

/* Appends the function's name as it is shown. Returns whether it was mangled. */
bool pk_spell_function(const struct pk_resolution *found, struct pk_output *out);

/* aliases.c: writes the other names of the function found, which is `symbol`. */
void pk_namer_write_aliases(struct pk_namer *namer, const struct pk_resolution *found,
                            uint32_t symbol);

/* Whether a user who types `wanted` means the function found, by any of its names. */
bool pk_namer_is_called(struct pk_namer *namer, const struct pk_resolution *found,
                        const char *wanted);

/* The address's frame in `symbol`, which starts at `symbol_offset`. `found` may be NULL. */
uint32_t pk_write_frame(struct pk_writer *writer, const struct pk_mapped_ip *ip,
                        const struct pk_resolution *found, uint32_t symbol, uint64_t symbol_offset);

/* Requests the detail of a new `frame`, whose instruction is at `offset`. */
void pk_namer_describe(struct pk_namer *namer, const struct pk_resolution *found, uint32_t frame,
                       uint64_t offset, enum pk_frame_role role);

/* Embeds the code of the function found, which is `symbol`, once in a segment. */
void pk_namer_embed_code(struct pk_namer *namer, const struct pk_resolution *found,
                         uint32_t symbol);

/* Does so if the options ask for it, given that a frame lies at `offset`. */
void pk_namer_offer_code(struct pk_namer *namer, const struct pk_resolution *found, uint32_t symbol,
                         uint64_t offset, enum pk_frame_role role);

/* Forgets the ids of a segment that has ended. */
void pk_namer_follow_writer(struct pk_namer *namer);
