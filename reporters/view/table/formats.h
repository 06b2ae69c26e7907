/* The writers behind pk_table_write(). */
#pragma once

#include "format/command/output.h"
#include "reporters/view/table/short_names.h"

void pk_table_write_text(struct pk_output *out, const struct pk_table *table,
                         const struct pk_short_names *names, bool color);
void pk_table_write_markdown(struct pk_output *out, const struct pk_table *table,
                             const struct pk_short_names *names);
void pk_table_write_csv(struct pk_output *out, const struct pk_table *table, bool raw);
void pk_table_write_json(struct pk_output *out, const struct pk_table *table);
