/* Command lines described by tables, which also give --help. */
#pragma once

#include "format/support/scanner.h"
#include "format/support/vec.h"

/* Stores what `text` means in `field`. `text` is NULL for an option without an argument. */
typedef struct pk_error *pk_option_parser(const char *text, void *field);

struct pk_option {
    const char *name;     /* the long name; NULL ends a table */
    char letter;          /* or 0 */
    const char *argument; /* as --help shows it; NULL for none, "[X]" when optional */
    const char *help;     /* one line; NULL hides an alias */
    pk_option_parser *parse;
    size_t offset; /* of the field in the group's target */
};

struct pk_option_group {
    const char *title;               /* NULL continues the one before */
    const struct pk_option *options; /* NULL ends a list of groups */
    void *target;
};

struct pk_command {
    const char *usage;    /* after the command's name: "[OPTION]... [FILE]" */
    const char *summary;  /* what it does, in a sentence or two */
    const char *examples; /* lines, each with its newline */
    bool stop_at_operand; /* the first operand ends the options, as a workload's name does */
};

struct pk_operands {
    char **items; /* NULL-terminated, in argv */
    size_t count;
};

/*
 * The start of every main(). Exits after --help, --version or wrong usage. Where two groups have
 * an option of one name or letter, the first has it.
 */
struct pk_operands pk_options_parse(const struct pk_command *command,
                                    const struct pk_option_group *groups, int argc, char **argv);

/* A number with up to nine decimals. */
bool pk_scan_billionths(struct pk_scanner *text, __uint128_t *billionths);

/* Such a number of seconds, or of the unit that follows it: ns, us, ms, s, m or h. */
bool pk_scan_duration(struct pk_scanner *text, __uint128_t *ns);

pk_option_parser pk_parse_flag;    /* bool, set */
pk_option_parser pk_parse_unflag;  /* bool, cleared */
pk_option_parser pk_parse_text;    /* const char * */
pk_option_parser pk_parse_texts;   /* pk_text_vec, one item each time */
pk_option_parser pk_parse_u64;     /* uint64_t, decimal */
pk_option_parser pk_parse_percent; /* double, 0 or more, with or without a % */

struct pk_range {
    uint64_t first, last;
};
typedef PK_VEC(struct pk_range) pk_range_vec;

pk_option_parser pk_parse_cpus; /* pk_range_vec, added to: "0,2-3" */
pk_option_parser pk_parse_ids;  /* pk_u32_vec, added to: "12,13" */

bool pk_ranges_contain(const pk_range_vec *ranges, uint64_t value);

/* The index of `text` among the NULL-terminated `names`, or an error that lists them. */
struct pk_error *pk_parse_choice(const char *text, const char *const *names, int *index);
