#include "readers/text/script_layout.h"

#include "readers/text/line_reader.h"

enum {
    FRAME_COLUMN_END = 17,  /* a tab and an address */
    SPACED_COLUMN_END = 24, /* where the tab became eight spaces */
    LINES_SURVEYED = 4096,
};

bool pk_script_is_message(const struct pk_script_heading *heading)
{
    return pk_text_starts(pk_text_trim(heading->rest), "PERF_RECORD_");
}

bool pk_script_is_frame_line(struct pk_bytes line)
{
    struct pk_text_frame frame;
    return line.size && pk_is_blank(*line.data) && pk_script_parse_frame(line, &frame);
}

/* Where the line's first word ends. */
static size_t first_column_end(struct pk_bytes line)
{
    struct pk_bytes rest = line;
    pk_text_take_field(&rest);
    return line.size - rest.size;
}

bool pk_script_is_aligned_frame(struct pk_bytes line)
{
    return pk_script_is_frame_line(line) && first_column_end(line) >= FRAME_COLUMN_END;
}

bool pk_script_is_unindented_frame(struct pk_bytes line)
{
    struct pk_text_frame frame;
    struct pk_script_heading heading;
    return line.size && !pk_is_blank(*line.data) && pk_script_parse_frame(line, &frame) &&
           !pk_text_ends(line, ":") && pk_script_address_column(line) == line.size &&
           !(pk_script_parse_heading(line, &heading) && heading.fields & PK_FIELD_TIME);
}

bool pk_script_is_source_line(struct pk_bytes line)
{
    struct pk_bytes file;
    uint32_t number;
    uint64_t tid;
    pk_script_take_inlined(&line);
    struct pk_bytes rest = line;
    return pk_script_parse_source_line(line, &file, &number) && !pk_text_ends(line, ":") &&
           !pk_text_decimal(pk_text_take_last_field(&rest), &tid);
}

/* What stands beside a heading that has a stack is a data address, or the like. */
static bool parse_above_stack(struct pk_bytes line, struct pk_script_heading *heading)
{
    return pk_script_parse_flat_sample(line, heading) ||
           pk_script_parse_bare_heading(line, heading);
}

bool pk_script_heading_in(const struct pk_script_layout *layout, struct pk_bytes line,
                          struct pk_script_heading *heading)
{
    switch (layout->form) {
    case PK_SCRIPT_FULL:
        return pk_script_parse_heading(line, heading);
    case PK_SCRIPT_FLAT:
        return pk_script_parse_flat_sample(line, heading) || pk_script_parse_heading(line, heading);
    case PK_SCRIPT_BARE:
        return !pk_script_is_source_line(line) && parse_above_stack(line, heading) &&
               (!layout->numbered || heading->fields & PK_FIELD_TID) &&
               (!layout->has_events || heading->event.size);
    default:
        return false;
    }
}

/* A frame without its indentation must show more than an address to be told from prose. */
static bool is_sure_unindented_frame(struct pk_bytes line)
{
    struct pk_text_frame frame;
    return pk_script_is_unindented_frame(line) && pk_script_parse_frame(line, &frame) &&
           (frame.offset || pk_text_starts(frame.path, "/") || pk_text_starts(frame.path, "[") ||
            pk_text_is(frame.path, "inlined"));
}

/* Folded stacks may have their counts in a column as wide. */
static bool is_flat_sample(struct pk_bytes line)
{
    struct pk_script_heading heading;
    uint64_t count;
    if (!pk_script_parse_flat_sample(line, &heading) || pk_text_has(heading.comm, ';'))
        return false;
    return pk_is_blank(*line.data) || heading.event.size || !heading.comm.size ||
           !pk_text_decimal(pk_text_trim(heading.rest), &count);
}

/* ftrace's text has a time and an event too, but joins the tid to the name with a dash. */
static bool is_full_heading(struct pk_bytes line, bool above_frame)
{
    struct pk_script_heading heading;
    if (!pk_script_parse_heading(line, &heading))
        return false;
    bool has_frame = pk_text_ends(heading.rest, ")") && pk_script_find_frame(heading.rest).size;
    return (heading.fields & PK_FIELD_TIME && heading.fields & PK_FIELD_TID) || has_frame ||
           above_frame;
}

/* A name alone is a heading only right above its frames; further off it is a title. */
static bool is_bare_heading(struct pk_bytes line, struct pk_bytes next,
                            struct pk_script_layout *layout)
{
    struct pk_script_heading heading;
    if (!parse_above_stack(line, &heading))
        return false;
    struct pk_bytes between = {line.data + line.size, (size_t)(next.data - line.data) - line.size};
    pk_text_take_until(&between, pk_text_has(between, '\n') ? '\n' : '\r');
    pk_script_number_is_name(&heading);
    layout->numbered = heading.fields & PK_FIELD_TID;
    layout->has_events = heading.event.size;
    return !between.size || layout->has_events || layout->numbered;
}

/* A frame in perf's column, with spaces for its tab. */
static bool is_spaced_frame(struct pk_bytes line)
{
    size_t end = first_column_end(line);
    return pk_script_is_frame_line(line) && end > FRAME_COLUMN_END + 1 && end <= SPACED_COLUMN_END;
}

static bool begins_stack(struct pk_bytes line, struct pk_bytes next)
{
    if (*line.data == '\t')
        return pk_script_is_aligned_frame(line);
    return is_spaced_frame(line) && (is_spaced_frame(next) || pk_script_is_source_line(next));
}

/* Whether the data begins at `line`. */
static bool find_form(struct pk_bytes line, struct pk_bytes next, bool is_last,
                      struct pk_script_layout *layout)
{
    struct pk_script_heading heading;
    bool aligned = pk_script_is_aligned_frame(line);
    bool above_tab = pk_text_starts(next, "\t");
    bool next_flat = next.size && !above_tab && is_flat_sample(next);
    bool above_indented = pk_script_is_frame_line(next) && !pk_script_parse_heading(next, &heading);
    layout->unindented = is_sure_unindented_frame(next);
    if (begins_stack(line, next) || (layout->unindented && is_sure_unindented_frame(line)))
        layout->form = PK_SCRIPT_NO_HEADINGS;
    else if (is_full_heading(line, above_indented || layout->unindented) && !aligned)
        layout->form = PK_SCRIPT_FULL;
    else if (is_flat_sample(line) &&
             (is_last || next_flat || pk_script_is_source_line(next) || pk_text_starts(next, "|")))
        layout->form = PK_SCRIPT_FLAT;
    else if ((layout->unindented || (above_indented && above_tab) || (is_spaced_frame(next))) &&
             is_bare_heading(line, next, layout))
        layout->form = PK_SCRIPT_BARE;
    else
        return false;
    return true;
}

struct pk_script_layout pk_script_layout_of(struct pk_bytes head, bool whole)
{
    struct pk_script_layout layout = {.title_size = head.size};
    struct pk_bytes rest = head;
    struct pk_bytes line = pk_line_reader_take(&rest, whole);
    for (size_t count = 0; line.size && count <= PK_TEXT_TITLE_LIMIT;) {
        struct pk_bytes next = pk_line_reader_take(&rest, whole);
        bool remark = pk_line_is_remark(line);
        if (pk_text_has(line, '\0'))
            break;
        if (!remark && find_form(line, next, whole && !next.size, &layout)) {
            layout.title_size = (size_t)(line.data - head.data);
            break;
        }
        count += !remark;
        line = next;
    }
    return layout;
}

bool pk_script_lacks_tids(struct pk_bytes head, const struct pk_script_layout *layout)
{
    struct pk_bytes rest = pk_text_after(head, layout->title_size);
    bool timed = false;
    for (size_t i = 0; i < LINES_SURVEYED && rest.size; i++) {
        struct pk_bytes line = pk_line_reader_take(&rest, false);
        struct pk_script_heading heading;
        if (!line.size || *line.data == '\t' || pk_line_is_remark(line) ||
            !pk_script_heading_in(layout, line, &heading))
            continue;
        timed |= heading.fields & PK_FIELD_TIME;
        if (timed && !(heading.fields & PK_FIELD_TIME))
            continue;
        if (!(heading.fields & PK_FIELD_TID) && heading.comm.size &&
            (heading.event.size || timed || layout->form == PK_SCRIPT_FLAT ||
             pk_text_starts(rest, "\t")))
            return true;
    }
    return false;
}
