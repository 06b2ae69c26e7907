/* The -F option: which fields the text has, spelled as perf script spells them. */
#pragma once

#include "format/command/options.h"

enum pk_script_field {
    PK_SHOW_COMM = 1U << 0,
    PK_SHOW_PID = 1U << 1,
    PK_SHOW_TID = 1U << 2,
    PK_SHOW_CPU = 1U << 3,
    PK_SHOW_MISC = 1U << 4,
    PK_SHOW_TIME = 1U << 5,
    PK_SHOW_PERIOD = 1U << 6,
    PK_SHOW_EVENT = 1U << 7,
    PK_SHOW_TRACE = 1U << 8,
    PK_SHOW_ADDR = 1U << 9,
    PK_SHOW_DATA_SRC = 1U << 10,
    PK_SHOW_WEIGHT = 1U << 11,
    PK_SHOW_INS_LAT = 1U << 12,
    PK_SHOW_IP = 1U << 13,
    PK_SHOW_SYM = 1U << 14,
    PK_SHOW_SYMOFF = 1U << 15,
    PK_SHOW_DSO = 1U << 16,
    PK_SHOW_DSOFF = 1U << 17,
    PK_SHOW_SRCLINE = 1U << 18,
    PK_SHOW_BRSTACK = 1U << 19,
    PK_SHOW_BRSTACKSYM = 1U << 20,
    PK_SHOW_BRSTACKOFF = 1U << 21,
    PK_SHOW_TOD = 1U << 22,

    PK_SHOW_BRANCHES = PK_SHOW_BRSTACK | PK_SHOW_BRSTACKSYM | PK_SHOW_BRSTACKOFF,
};

enum {
    PK_SCRIPT_EVENT_TYPES = 4 /* hw, sw, trace and raw */
};

/* Zeroed, it gives every event its default fields. */
struct pk_script_fields {
    bool given;
    struct pk_script_field_choice {
        bool replaces; /* the defaults */
        uint32_t added, removed;
    } by_type[PK_SCRIPT_EVENT_TYPES];
};

pk_option_parser pk_parse_script_fields; /* struct pk_script_fields */

uint32_t pk_script_fields_of(const struct pk_script_fields *fields, const struct pk_event *event);

/* Those that the user named for some type of event. */
uint32_t pk_script_fields_named(const struct pk_script_fields *fields);

/* Fails when a field was asked for that no event of the run has. */
struct pk_error *pk_script_fields_check(const struct pk_script_fields *fields,
                                        const struct pk_run *run);
