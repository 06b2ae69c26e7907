#include "reporters/view/page/sections.h"

#include "reporters/view/json/json.h"

void pk_section_begin_json(struct pk_output *out, const char *name)
{
    pk_output_printf(out, "<script type=\"application/json\" data-section=\"%s\">", name);
}

void pk_section_begin_table(struct pk_output *out, const char *name, size_t side, size_t rows)
{
    pk_output_printf(out, "<script type=\"text/plain\" data-section=\"%s%s\" data-rows=\"%zu\">",
                     side ? "base-" : "", name, rows);
}

void pk_section_end(struct pk_output *out)
{
    pk_output_text(out, "</script>\n");
}

static bool is_printable_ascii(char byte)
{
    return byte >= ' ' && byte <= '~';
}

static bool is_shown_as_it_is(const char *text)
{
    while (is_printable_ascii(*text))
        text++;
    if (!*text)
        return true;
    PK_CLEANUP(pk_output_deinit) struct pk_output shown = PK_OUTPUT_IN_MEMORY;
    pk_escape_plain(&shown, text, strlen(text));
    return strcmp(pk_output_string(&shown), text) == 0;
}

void pk_section_shown(struct pk_output *out, const char *text)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output shown = PK_OUTPUT_IN_MEMORY;
    if (text && !is_shown_as_it_is(text)) {
        pk_escape_plain(&shown, text, strlen(text));
        text = pk_output_string(&shown);
    }
    pk_json_text(out, text);
}

void pk_section_raw(struct pk_output *out, const char *text)
{
    if (!text || is_shown_as_it_is(text)) {
        pk_json_text(out, text);
        return;
    }
    pk_output_char(out, '"');
    for (; *text; text++)
        pk_output_printf(out, is_printable_ascii(*text) ? "\\u00%02x" : "\\udc%02x",
                         (unsigned char)*text);
    pk_output_char(out, '"');
}

void pk_section_name(struct pk_output *out, const char *text)
{
    pk_section_shown(out, text);
    if (text && !is_shown_as_it_is(text))
        pk_section_raw(pk_json_key(out, "raw"), text);
}

void pk_section_all_shown(struct pk_output *out, const pk_text_vec *texts)
{
    PK_JSON_ARRAY(out, ", ", texts->count, i, pk_section_shown(out, texts->items[i]));
}

struct pk_section_column pk_section_column_begin(struct pk_output *out, const char *name,
                                                 enum pk_section_coding coding)
{
    pk_output_printf(out, "%s %s ", name, coding == PK_SECTION_STEPS ? "steps" : "plain");
    return (struct pk_section_column){.out = out, .coding = coding};
}

void pk_section_column_end(struct pk_section_column column)
{
    pk_section_write_repeats(&column);
    pk_output_char(column.out, '\n');
}
