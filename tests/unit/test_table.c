/* Numbers as tables show them, and the order of rows. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "reporters/view/table/cell.h"

static void fixed_numbers_equal_printf(void **state)
{
    (void)state;
    unsigned short seed[3] = {4, 5, 6};
    PK_CLEANUP(pk_output_deinit) struct pk_output out = PK_OUTPUT_IN_MEMORY;
    for (unsigned i = 0; i < 100000; i++) {
        /* Thousandths are often ties at fewer decimals. */
        double value = i % 2 ? (double)(nrand48(seed) % 100000) / 1000
                             : erand48(seed) * pow(10, (double)(nrand48(seed) % 24) - 4);
        unsigned decimals = (unsigned)nrand48(seed) % 10;
        char expected[64];
        snprintf(expected, sizeof expected, "%.*f", (int)decimals, value);
        out.text.count = 0;
        pk_show_fixed(&out, value, decimals);
        assert_string_equal(pk_output_string(&out), expected);
    }
}

static void numbers_get_their_units(void **state)
{
    (void)state;
    PK_CLEANUP(pk_table_deinit) struct pk_table table = {0};
    assert_string_equal(pk_table_number(&table, 999, PK_STYLE_SCALED, NULL), "999");
    assert_string_equal(pk_table_number(&table, 145612, PK_STYLE_SCALED, NULL), "145.6K");
    assert_string_equal(pk_table_number(&table, -2.8e6, PK_STYLE_SCALED, NULL), "-2.8M");
    assert_string_equal(pk_table_number(&table, 12340, PK_STYLE_NS, NULL), "12.34 us");
    assert_string_equal(pk_table_number(&table, -0.001, PK_STYLE_PERCENT, NULL), "0.00%");
    assert_string_equal(pk_table_period(&table, 1.25e9, "ns"), "1250.00 ms");
    assert_string_equal(pk_table_period(&table, 1.5e9, "cycles"), "1.5G cycles");
}

static void wide_and_combining_characters_have_their_width(void **state)
{
    (void)state;
    const char text[] = "a\u95a2\u6570e\u0301";
    assert_int_equal(pk_text_width(text, strlen(text)), 6);
}

struct example {
    struct pk_row row;
    uint64_t calls;
};

static void sorting_takes_fields_in_turn_and_puts_the_unknown_last(void **state)
{
    (void)state;
    static const struct pk_column columns[] = {
        {"symbol", "Symbol", PK_CELL(struct example, row.symbol)},
        {"calls", "Calls", PK_CELL(struct example, calls)},
    };
    static const struct example rows[] = {
        {{.symbol = "d"}, PK_UNKNOWN_U64},
        {{.symbol = "c"}, 1},
        {{.symbol = "b"}, 1},
        {{.symbol = "e"}, 2},
    };
    PK_CLEANUP(pk_table_deinit) struct pk_table table = {0};
    pk_table_add_columns(&table, columns, PK_COUNT(columns));
    struct pk_section *section = pk_table_add_section(&table, NULL, NULL);
    for (size_t i = 0; i < PK_COUNT(rows); i++)
        pk_section_add(&table, section, &rows[i], sizeof rows[i]);
    assert_null(pk_table_sort_by(&table, "calls,symbol"));
    for (size_t i = 0; i < PK_COUNT(rows); i++)
        assert_int_equal(section->rows.items[i]->symbol[0], "ebcd"[i]);

    struct pk_error *error = pk_table_sort_by(&table, "cost");
    assert_string_equal(error->message,
                        "--sort: there is no field 'cost'; use one of symbol, calls");
    pk_error_free(error);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fixed_numbers_equal_printf),
        cmocka_unit_test(numbers_get_their_units),
        cmocka_unit_test(wide_and_combining_characters_have_their_width),
        cmocka_unit_test(sorting_takes_fields_in_turn_and_puts_the_unknown_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
