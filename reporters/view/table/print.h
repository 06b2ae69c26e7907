/* Writing a table out, and the options that every command with a table takes. */
#pragma once

#include "format/command/command.h"
#include "format/command/output.h"
#include "reporters/view/table/table.h"

enum pk_table_format {
    PK_FORMAT_TEXT,
    PK_FORMAT_CSV,
    PK_FORMAT_JSON,
    PK_FORMAT_MARKDOWN,
};

struct pk_table_options {
    enum pk_table_format format;
    const char *sort;     /* or NULL; for pk_table_sort_by(), unless the command has sort keys */
    double percent_limit; /* for the command to put in its table */
    bool raw, full_names, stdio, tui;
    enum pk_content content; /* of the output; the command's choice */
};

/* For groups whose target is a struct pk_table_options. */
extern const struct pk_option pk_table_option_table[];   /* --format, --sort and the like */
extern const struct pk_option pk_browser_option_table[]; /* --stdio --tui */

/* "relative" or "absolute", into a bool that is true for the latter. */
pk_option_parser pk_parse_percentage;

/* Refuses --tui together with an option that asks for printed output. */
struct pk_error *pk_table_check_options(const struct pk_table_options *options,
                                        const struct pk_destination *destination);

/* Whether these options and this destination ask for the browser rather than pk_table_print(). */
bool pk_table_wants_browser(const struct pk_table_options *options,
                            const struct pk_destination *destination);

/* Writes the header and the rows that the limit shows. CSV's notes go to standard error. */
void pk_table_write(struct pk_output *out, const struct pk_table *table,
                    const struct pk_table_options *options);

/* Opens the destination, writes the table and closes it. */
struct pk_error *pk_table_print(const struct pk_table *table,
                                const struct pk_table_options *options,
                                struct pk_destination *destination);
