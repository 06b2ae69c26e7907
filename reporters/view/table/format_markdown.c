/* GitHub-flavoured Markdown, for a pull request. */
#include <ctype.h>

#include "format/command/escape.h"
#include "reporters/view/table/cell.h"
#include "reporters/view/table/formats.h"
#include "reporters/view/table/header.h"

/* Moves the text of `plain` to `out`, with nothing in it that is markup or mentions a user. */
static void write_literal(struct pk_output *out, struct pk_output *plain)
{
    bool is_indent = true;
    pk_vec_each(character, &plain->text) {
        is_indent = is_indent && *character == ' ';
        if (is_indent) {
            pk_output_text(out, "&nbsp;");
        } else if (*character == '<' || *character == '>') {
            pk_output_text(out, *character == '<' ? "&lt;" : "&gt;");
        } else if (*character == '@' || *character == '#') {
            /* GitHub links users and issues despite a backslash, but not across a zero-width space.
             */
            pk_output_text(out, *character == '@' ? "@&#8203;" : "\\#&#8203;");
        } else {
            bool is_in_word = *character == '_' && character > plain->text.items &&
                              isalnum((unsigned char)character[-1]) &&
                              character + 1 < plain->text.items + plain->text.count &&
                              isalnum((unsigned char)character[1]);
            if (!is_in_word && strchr("\\`*_[]|~&$", *character))
                pk_output_char(out, '\\');
            pk_output_char(out, *character);
        }
    }
    plain->text.count = 0;
}

static void write_list(struct pk_output *out, const pk_text_vec *lines)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output plain = PK_OUTPUT_IN_MEMORY;
    pk_vec_each(line, lines) {
        pk_output_text(out, "- ");
        pk_escape_plain(&plain, *line, strlen(*line));
        write_literal(out, &plain);
        pk_output_char(out, '\n');
    }
    pk_output_text(out, lines->count ? "\n" : "");
}

static void write_titles(struct pk_output *out, const struct pk_table *table,
                         const struct pk_section *section)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output plain = PK_OUTPUT_IN_MEMORY;
    pk_vec_each(column, &table->columns) {
        if (!pk_section_shows(section, column))
            continue;
        pk_output_text(out, "| ");
        pk_escape_plain(&plain, column->title, strlen(column->title));
        write_literal(out, &plain);
        pk_output_char(out, ' ');
    }
    pk_output_text(out, table->details_offset ? "| Details |\n" : "|\n");
    pk_vec_each(column, &table->columns)
        if (pk_section_shows(section, column))
            pk_output_text(out, pk_column_is_text(column) ? "|:---" : "|---:");
    pk_output_text(out, table->details_offset ? "|:---|\n" : "|\n");
}

static void write_row(struct pk_output *out, const struct pk_table *table,
                      const struct pk_section *section, const struct pk_row *row,
                      const struct pk_short_names *names, struct pk_output *plain)
{
    pk_vec_each(column, &table->columns) {
        if (!pk_section_shows(section, column))
            continue;
        pk_cell_show(plain, section, column, row);
        pk_short_names_apply(names, row, plain);
        const char *emphasis = row->tone == PK_TONE_BAD && plain->text.count ? "**" : "";
        pk_output_text(out, "| ");
        pk_output_text(out, emphasis);
        write_literal(out, plain);
        pk_output_text(out, emphasis);
        pk_output_char(out, ' ');
    }
    pk_output_text(out, table->details_offset ? "| " : "");
    for (const char *const *line = pk_row_details(table, row); *line; line++) {
        pk_escape_plain(plain, *line, strlen(*line));
        write_literal(out, plain);
        pk_output_text(out, line[1] ? "<br>" : " ");
    }
    pk_output_text(out, "|\n");
}

void pk_table_write_markdown(struct pk_output *out, const struct pk_table *table,
                             const struct pk_short_names *names)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output plain = PK_OUTPUT_IN_MEMORY;
    pk_vec_each(section, &table->sections) {
        write_list(out, &(*section)->notes);
        write_titles(out, table, *section);
        if ((*section)->total)
            write_row(out, table, *section, (*section)->total, names, &plain);
        pk_vec_each(row, &(*section)->rows)
            if (pk_table_shows(table, *row))
                write_row(out, table, *section, *row, names, &plain);
        pk_output_char(out, '\n');
    }
    PK_CLEANUP(pk_header_deinit) struct pk_header header = {0};
    pk_header_add_table(&header, table);
    write_list(out, &header.lines);
}
