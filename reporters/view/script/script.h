/* Prints every record of an input, in order, as it arrives. */
#pragma once

#include "filters/select/scan.h"
#include "reporters/view/script/fields.h"

enum pk_script_format {
    PK_SCRIPT_TEXT,
    PK_SCRIPT_CSV,
    PK_SCRIPT_JSONL,
};

struct pk_script_options {
    enum pk_script_format format;
    struct pk_script_fields fields;
    bool show_mmaps, show_tasks, show_switches, show_losses;
    bool header, nanoseconds, relative_time, delta_time, wall_clock;
    bool hide_stacks, no_inline, force_inline, full_paths;
    bool raw;
    uint64_t max_stack; /* 0 for no limit */
};

/* For a group whose target is a struct pk_script_options. */
extern const struct pk_option pk_script_option_table[];

/* What the scan must be opened for, or a usage error. */
struct pk_error *pk_script_want(const struct pk_script_options *options, uint32_t *want);

struct pk_error *pk_script_print(const struct pk_script_options *options, struct pk_scan *scan,
                                 int fd);
