/* Regular expressions over the names of functions. Each name of a segment is matched once. */
#pragma once

#include <regex.h>

#include "format/command/options.h"

/* Adds to a pk_text_vec, or says why the text is no regular expression. */
pk_option_parser pk_parse_pattern;

/* A union of patterns. Zeroed, it has none and matches nothing. */
struct pk_patterns {
    regex_t *compiled;
    size_t count;
    pk_u8_vec strings, symbols; /* enum pk_match_result, by id */
    uint32_t attachments_seen;
};

/* Call the deinit after a failure too. */
struct pk_error *pk_patterns_init(struct pk_patterns *patterns, const pk_text_vec *texts);
void pk_patterns_deinit(struct pk_patterns *patterns);

bool pk_patterns_match(const struct pk_patterns *patterns, const char *name);

/* Call with each batch, before the three functions below. */
void pk_patterns_update(struct pk_patterns *patterns, const struct pk_dictionary *dictionary);

bool pk_patterns_match_string(struct pk_patterns *patterns, const struct pk_dictionary *dictionary,
                              uint32_t string);

/* By its name or an alias. A marker matches only as a whole, with or without its brackets. */
bool pk_patterns_match_symbol(struct pk_patterns *patterns, const struct pk_dictionary *dictionary,
                              uint32_t symbol);

/* By its symbol, or a function that is inlined there. */
bool pk_patterns_match_frame(struct pk_patterns *patterns, const struct pk_dictionary *dictionary,
                             uint32_t frame);

/* Call when the segment's ids lapse. */
void pk_patterns_forget(struct pk_patterns *patterns);
