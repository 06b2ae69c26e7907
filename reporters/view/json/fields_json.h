/* An event's fields in JSON. */
#pragma once

#include "format/command/output.h"
#include "readers/ftrace/raw/field_value.h"

/* A number, a string or an array of numbers. */
void pk_json_field_value(struct pk_output *out, const struct pk_field_value *value);

/* An object of those. */
void pk_json_fields(struct pk_output *out, const pk_field_entry_vec *fields);
