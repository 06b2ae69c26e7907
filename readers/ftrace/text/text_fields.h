/* The fields of an event that is known only as text, under the names that its raw form has. */
#pragma once

#include "readers/ftrace/raw/field_value.h"
#include "readers/ftrace/text/text_line.h"

#define PK_MAX_TEXT_FIELDS 64U /* of one event; further ones are left out */

/* Zeroed, it is empty. Values point into the text, and into this struct. */
struct pk_text_fields {
    pk_field_entry_vec values; /* no name twice */
    uint64_t elements[6];
};

/* How one event is written. */
struct pk_text_syntax;

/* For an event's name, without its system. Never NULL. */
const struct pk_text_syntax *pk_text_syntax_of(const char *event);

/* Each replaces `fields`: with those in `text`, which follows the event's name, or in a record. */
void pk_text_fields_parse(struct pk_text_fields *fields, const struct pk_text_syntax *syntax,
                          struct pk_bytes text);
void pk_text_fields_of_line(struct pk_text_fields *fields, const struct pk_text_syntax *syntax,
                            const struct pk_text_line *line);

/* A field's name, and the syntaxes that supply it without its being written. */
struct pk_text_field_name {
    struct pk_bytes text;
    uint64_t implied_by;
};

struct pk_text_field_name pk_text_field_name(struct pk_bytes text);

/* False if reading `text` cannot give the field. Much quicker than reading it. */
bool pk_text_may_have(const struct pk_text_syntax *syntax, struct pk_bytes text,
                      const struct pk_text_field_name *name);
