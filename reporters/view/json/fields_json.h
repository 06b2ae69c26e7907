/* An event's fields in JSON. */
#pragma once

#include "format/command/output.h"
#include "readers/ftrace/raw/field_value.h"

/* An object of numbers, strings and arrays of numbers. */
void pk_json_fields(struct pk_output *out, const pk_field_entry_vec *fields);
