/* An annotation as a table, for pkannotate and the browser. */
#pragma once

#include "reporters/model/blocks/annotation.h"
#include "reporters/view/table/table.h"

struct pk_annotation_options {
    const char *event;      /* the only one to show, or NULL */
    const char *source_dir; /* or NULL */
    const char *symfs;      /* or NULL */
    bool newer_source;      /* show source files that changed after the build */
    bool no_lines, no_instructions;
    bool as_data; /* no captions, no lines without code, and 0 rather than a blank */
    bool full_names;
};

/* A source line, an instruction, or a caption. What does not apply is unknown. */
struct pk_annotation_row {
    struct pk_row row;
    const char *kind;         /* "line" or "instruction"; NULL for a caption */
    const char *where, *code; /* as people see them */

    double percent; /* of the function's period */
    uint64_t samples, period;
    double cycles_percent; /* these four are of the blocks that end here */
    uint64_t cycles, average_cycles, executions;
    uint64_t runs;
    double taken_rate, trips;

    const char *file, *source;
    const char *inlined; /* the inlined function that the line is in */
    uint64_t line;

    uint64_t offset; /* for a line, of its dearest instruction */
    uint64_t address, target_offset;
    const char *instruction, *callee;
    bool is_target;
    bool is_wanted; /* part of the function that was asked for, not merely of its host */
};

/*
 * For each event and function, dearest first: a section of source lines, where any are known, and
 * one of instructions. The table refers to the annotation. Fails when it would be empty.
 */
struct pk_error *pk_annotation_tabulate(const struct pk_annotation *annotation,
                                        const struct pk_annotation_options *options,
                                        struct pk_table *table);
