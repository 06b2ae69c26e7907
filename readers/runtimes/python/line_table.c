#include "readers/runtimes/python/line_table.h"

#include "format/support/cursor.h"
#include "readers/runtimes/python/capture.h"

enum {
    NO_LINE_STEP = -128,

    ENTRY_START = 0x80,
    GROUP_BITS = 6,
    GROUP_CONTINUES = 1 << GROUP_BITS,
    FIRST_ONE_LINE_FORM = 10,
    FIRST_LONG_FORM = 13,
    NO_LOCATION_FORM = 15,
};

/* 3.9: pairs of steps, in bytes and in lines, to where the next line starts. */
static uint32_t line_in_lnotab(struct pk_cursor table, uint32_t line, int64_t offset)
{
    bool was_cut = pk_cursor_left(&table) >= PK_PYTHON_LINES_BYTES;
    while (pk_cursor_left(&table) >= 2) {
        offset -= pk_cursor_u8(&table);
        if (offset < 0)
            return line;
        line = (uint32_t)((int64_t)line + (int8_t)pk_cursor_u8(&table));
    }
    return was_cut ? 0 : line;
}

/* 3.10: pairs of a range's length and the step to its line. */
static uint32_t line_in_ranges(struct pk_cursor table, uint32_t line, int64_t offset)
{
    while (pk_cursor_left(&table) >= 2) {
        offset -= pk_cursor_u8(&table);
        int8_t step = (int8_t)pk_cursor_u8(&table);
        line = step == NO_LINE_STEP ? line : (uint32_t)((int64_t)line + step);
        if (offset < 0)
            return step == NO_LINE_STEP ? 0 : line;
    }
    return 0;
}

static uint32_t take_step(struct pk_cursor *table)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += GROUP_BITS) {
        uint32_t group = pk_cursor_u8(table);
        value |= group % GROUP_CONTINUES << shift;
        if (!(group & GROUP_CONTINUES))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: an entry's first byte has its form and its instructions. Columns are passed over. */
static uint32_t line_in_locations(struct pk_cursor table, uint32_t line, int64_t offset)
{
    while (pk_cursor_left(&table)) {
        uint32_t first = pk_cursor_u8(&table);
        uint32_t form = first >> 3 & 15;
        if (!(first & ENTRY_START))
            continue;
        if (form >= FIRST_ONE_LINE_FORM && form < NO_LOCATION_FORM)
            line += form < FIRST_LONG_FORM ? form - FIRST_ONE_LINE_FORM : take_step(&table);
        offset -= 2 * (int64_t)(first % 8 + 1);
        if (offset < 0)
            return form == NO_LOCATION_FORM || table.failed ? 0 : line;
    }
    return 0;
}

uint32_t pk_python_line_at(const struct pk_python_lines *lines, int64_t offset)
{
    struct pk_cursor table = pk_cursor_over(lines->table.data, lines->table.size, 0);
    if (offset < 0)
        return lines->first_line;
    if (lines->minor == 9)
        return line_in_lnotab(table, lines->first_line, offset);
    return lines->minor == 10 ? line_in_ranges(table, lines->first_line, offset)
                              : line_in_locations(table, lines->first_line, offset);
}
