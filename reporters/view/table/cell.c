#include "reporters/view/table/cell.h"

#include <locale.h>
#include <pthread.h>
#include <wchar.h>

#include "format/command/escape.h"
#include "format/command/library.h"
#include "reporters/model/summary/events.h"

#define VALUE(type, column, row) (*(typeof(type) const *)((const char *)(row) + (column)->offset))

/* A field with so large a value is hardly a count or a size. */
#define LOWEST_ADDRESS (UINT64_C(1) << 46)

enum {
    MAX_INDENT_LEVELS = 64
};

bool pk_cell_is_known(const struct pk_column *column, const struct pk_row *row)
{
    switch (column->type) {
    case PK_CELL_TEXT:
        return pk_cell_text(column, row) != NULL;
    case PK_CELL_U64:
        return VALUE(uint64_t, column, row) != PK_UNKNOWN_U64;
    case PK_CELL_I64:
        return VALUE(int64_t, column, row) != PK_UNKNOWN_I64;
    case PK_CELL_REAL:
        return isfinite(VALUE(double, column, row));
    case PK_CELL_KEY:
        return pk_cell_key(column, row) != NULL;
    default:
        return true;
    }
}

const char *pk_cell_text(const struct pk_column *column, const struct pk_row *row)
{
    if (column->type != PK_CELL_KEY)
        return VALUE(const char *, column, row);
    const struct pk_key_value *value = pk_cell_key(column, row);
    return value ? value->text : NULL;
}

static double key_number(const struct pk_key_value *value)
{
    return value->kind == PK_KEY_VALUE_TEXT       ? NAN
           : value->kind == PK_KEY_VALUE_NEGATIVE ? (double)(int64_t)value->number
                                                  : (double)value->number;
}

double pk_cell_number(const struct pk_column *column, const struct pk_row *row)
{
    if (!pk_cell_is_known(column, row))
        return NAN;
    switch (column->type) {
    case PK_CELL_U64:
        return (double)VALUE(uint64_t, column, row);
    case PK_CELL_I64:
        return (double)VALUE(int64_t, column, row);
    case PK_CELL_REAL:
        return VALUE(double, column, row);
    case PK_CELL_KEY:
        return key_number(pk_cell_key(column, row));
    default:
        return VALUE(bool, column, row);
    }
}

void pk_show_fixed(struct pk_output *out, double value, unsigned decimals)
{
    uint64_t scale = 1;
    for (unsigned i = 0; i < decimals; i++)
        scale *= 10;
    double scaled = fabs(value) * (double)scale;
    uint64_t whole = scaled < 0x1p52 ? (uint64_t)scaled : 0;
    double rest = scaled - (double)whole;
    /* Scaling may have rounded a value onto a tie; printf decides from the exact one. */
    if (!(rest < 1) || (rest == 0.5 && whole)) {
        pk_output_printf(out, "%.*f", (int)decimals, value);
        return;
    }
    whole += rest > 0.5;
    if (value < 0 && whole)
        pk_output_char(out, '-');
    pk_output_u64(out, whole / scale);
    if (decimals) {
        pk_output_decimal(out, whole % scale, decimals + 1, '0');
        out->text.items[out->text.count - decimals - 1] = '.';
    }
}

/* With as few decimals as the value needs, up to `decimals`. */
static void show_trimmed(struct pk_output *out, double value, unsigned decimals)
{
    pk_show_fixed(out, value, decimals);
    /* The point and the decimals were claimed in one piece, so they are still in the buffer. */
    for (; decimals && out->text.items[out->text.count - 1] == '0'; decimals--)
        out->text.count--;
    if (!decimals)
        out->text.count--;
}

static void show_with_suffix(struct pk_output *out, double value, unsigned decimals,
                             const char *suffix)
{
    pk_show_fixed(out, value, decimals);
    pk_output_text(out, suffix);
}

static void show_scaled(struct pk_output *out, double value)
{
    static const char *const suffixes[] = {"", "K", "M", "G", "T"};
    size_t step = 0;
    double divisor = 1;
    for (; step + 1 < PK_COUNT(suffixes) && fabs(value) >= divisor * 1000; step++)
        divisor *= 1000;
    bool is_whole = !step && value == (double)(int64_t)value;
    show_with_suffix(out, value / divisor, is_whole ? 0 : 1, suffixes[step]);
}

static void show_duration(struct pk_output *out, double ns)
{
    static const char *const suffixes[] = {" ns", " us", " ms", " s"};
    size_t step = 0;
    for (; step + 1 < PK_COUNT(suffixes) && fabs(ns) >= 1000; step++)
        ns /= 1000;
    show_with_suffix(out, ns, step ? 2 : 0, suffixes[step]);
}

void pk_show_number(struct pk_output *out, double value, enum pk_cell_style style, const char *unit)
{
    if (style == PK_STYLE_PERCENT)
        show_with_suffix(out, value, 2, "%");
    else if (style == PK_STYLE_NS ||
             (style == PK_STYLE_PERIOD && unit && strcmp(unit, PK_UNIT_DURATION) == 0))
        show_duration(out, value);
    else if (style == PK_STYLE_PERIOD && unit && strcmp(unit, "ns") == 0)
        show_with_suffix(out, value / 1e6, 2, " ms");
    else if (style == PK_STYLE_PERIOD || style == PK_STYLE_SCALED)
        show_scaled(out, value);
    else
        pk_show_fixed(out, value, 3);
}

const char *pk_table_number(struct pk_table *table, double value, enum pk_cell_style style,
                            const char *unit)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output text = PK_OUTPUT_IN_MEMORY;
    pk_show_number(&text, value, style, unit);
    return pk_arena_strdup(&table->arena, pk_output_string(&text));
}

static void show_period(struct pk_output *out, double period, const char *unit)
{
    pk_show_number(out, period, PK_STYLE_PERIOD, unit);
    if (strcmp(unit, "ns") != 0) {
        pk_output_char(out, ' ');
        pk_escape_plain(out, unit, strlen(unit));
    }
}

void pk_show_samples(struct pk_output *out, uint64_t records, uint64_t period, const char *unit)
{
    uint64_t count = pk_samples_taken(unit, records, period);
    pk_output_u64(out, count);
    pk_output_text(out, count == 1 ? " sample" : " samples");
    if (strcmp(unit, "samples") != 0) {
        pk_output_text(out, ", ");
        show_period(out, (double)period, unit);
    }
}

const char *pk_table_period(struct pk_table *table, double period, const char *unit)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output text = PK_OUTPUT_IN_MEMORY;
    show_period(&text, period, unit);
    return pk_arena_strdup(&table->arena, pk_output_string(&text));
}

void pk_cell_write_value(struct pk_output *out, const struct pk_column *column,
                         const struct pk_row *row)
{
    if (column->type == PK_CELL_KEY) {
        const struct pk_key_value *value = pk_cell_key(column, row);
        if (value->kind == PK_KEY_VALUE_NEGATIVE)
            pk_output_signed(out, (int64_t)value->number, 0);
        else
            pk_output_u64(out, value->number);
    } else if (column->style == PK_STYLE_HEX) {
        pk_output_text(out, "0x");
        pk_output_hex(out, VALUE(uint64_t, column, row), 0, '0');
    } else if (column->type == PK_CELL_U64) {
        pk_output_u64(out, VALUE(uint64_t, column, row));
    } else if (column->type == PK_CELL_I64) {
        pk_output_signed(out, VALUE(int64_t, column, row), 0);
    } else if (column->type == PK_CELL_REAL) {
        double value = VALUE(double, column, row);
        show_trimmed(out, value, fabs(value) < 1e6 ? 9 : 3);
    } else {
        pk_output_text(out, VALUE(bool, column, row) ? "true" : "false");
    }
}

static void show_text(struct pk_output *out, const struct pk_column *column,
                      const struct pk_row *row, bool is_total)
{
    if (column->flags & PK_COLUMN_INDENTED) {
        pk_output_repeat(out, ' ', 2 * PK_MIN(row->depth, MAX_INDENT_LEVELS));
        if (row->depth > MAX_INDENT_LEVELS) {
            pk_output_u64(out, row->depth);
            pk_output_text(out, ": ");
        }
    }
    const char *text = pk_cell_text(column, row);
    if (text)
        pk_escape_plain(out, text, strlen(text));
    else if (column->flags & (is_total ? PK_COLUMN_LABEL : PK_COLUMN_NAME))
        pk_output_text(out, is_total ? PK_TOTAL_NAME : PK_UNKNOWN_NAME);
}

void pk_cell_show(struct pk_output *out, const struct pk_section *section,
                  const struct pk_column *column, const struct pk_row *row)
{
    const struct pk_key_value *key = column->type == PK_CELL_KEY ? pk_cell_key(column, row) : NULL;
    if (key && !key->text && key->kind == PK_KEY_VALUE_NUMBER && key->number >= LOWEST_ADDRESS) {
        pk_output_text(out, "0x");
        pk_output_hex(out, key->number, 0, '0');
        return;
    }
    if (key ? key->text != NULL : pk_column_is_text(column)) {
        show_text(out, column, row, row == section->total);
        return;
    }
    double value = pk_cell_number(column, row);
    if (isnan(value))
        return;
    if ((column->flags & PK_COLUMN_SIGNED) && value > 0)
        pk_output_char(out, '+');
    bool is_exact = column->style == PK_STYLE_HEX ||
                    (column->style == PK_STYLE_PLAIN && column->type != PK_CELL_REAL);
    if (is_exact)
        pk_cell_write_value(out, column, row);
    else
        pk_show_number(out, value, column->style, section->unit);
}

static size_t decoded_width(const char *text, size_t size)
{
    size_t width = 0;
    mbstate_t state = {0};
    for (size_t at = 0; at < size;) {
        wchar_t character;
        size_t length = mbrtowc(&character, text + at, size - at, &state);
        int columns = length && length <= size - at ? wcwidth(character) : -1;
        width += columns < 0 ? 1 : (size_t)columns;
        at += length && length <= size - at ? length : 1;
    }
    return width;
}

/* The output is UTF-8 whatever the user's locale is. Loading one takes system calls. */
static locale_t utf8;

static void load_utf8(void)
{
    utf8 = PK_CHECK_MEMORY(newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0));
}

size_t pk_text_width(const char *text, size_t size)
{
    uint64_t all_bits = 0, word;
    size_t at = 0;
    for (; size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        all_bits |= word;
    }
    for (; at < size; at++)
        all_bits |= (uint8_t)text[at];
    if (!(all_bits & 0x8080808080808080))
        return size;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8);
    if (!utf8)
        return size;
    locale_t previous = uselocale(utf8);
    size_t width = decoded_width(text, size);
    uselocale(previous);
    return width;
}
