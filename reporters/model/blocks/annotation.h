/* What a recording says of the functions of one name: their instructions, and what each cost. */
#pragma once

#include "reporters/model/blocks/blocks.h"
#include "reporters/model/blocks/listing.h"

/* A function of that name, or one that it was inlined into. */
struct pk_annotated_function {
    struct pk_named_insn entry; /* its first instruction */
    const char *path;           /* of the binary */
    uint64_t address;           /* at link time */
    size_t run_index;           /* the first run that has it */
    bool is_file;               /* rather than the kernel or generated code */
    bool is_runtimes_own;       /* such as Python's: it has lines, and no instructions */
    bool is_host;               /* the name was inlined into it */
    bool has_code;              /* else the listing has only the addresses that were recorded */
    const char *problem;        /* why there is no code, when that is known */
    pk_listing listing;         /* its locations are the annotation's */
};

/* Of one event, by instruction. */
typedef PK_VEC(struct pk_frame_tally) pk_sample_costs;

/* Zeroed but for `name` and `dso`, it is empty. */
struct pk_annotation {
    const char *name; /* as pk_name_matches() takes it */
    const char *dso;  /* a base name; NULL for any */

    PK_VEC(struct pk_annotated_function) functions;
    PK_VEC(pk_sample_costs) events; /* one for each event of the scan's summary */
    struct pk_blocks blocks;  /* from branch records; its instructions and texts serve all here */
    struct pk_rows locations; /* struct pk_location, whose strings are such texts */
    struct pk_arena arena;
    struct pk_scan *scan; /* at its end */

    /* While reading. */
    struct pk_map
        function_numbers; /* a instruction's function to its index in `functions`, from 1 */
    pk_u32_vec location_of_insn;
    PK_VEC(struct pk_block_tally) tallies;
    pk_u32_vec kept_locations; /* for each location of the open segment */
};

void pk_annotation_deinit(struct pk_annotation *annotation);

/* Scans the input, asking it for the code as well. */
struct pk_error *pk_annotation_read(struct pk_annotation *annotation,
                                    const struct pk_scan_options *options);

static inline struct pk_location pk_annotation_location(const struct pk_annotation *annotation,
                                                        uint32_t id)
{
    return id ? ((const struct pk_location *)annotation->locations.items)[id]
              : (struct pk_location){0};
}

/* NULL for 0. */
static inline const char *pk_annotation_text(const struct pk_annotation *annotation, uint32_t text)
{
    return pk_named_frames_text(&annotation->blocks.insns.named_frames, text);
}

/* Whether the location lies in an inlined copy of the function that was asked for. */
bool pk_annotation_is_inlined_at(const struct pk_annotation *annotation, uint32_t location);
