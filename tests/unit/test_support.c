/* The support code: the hash table, number formatting and escaping. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>
#include <stdio.h>

#include "format/command/escape.h"
#include "format/support/map.h"

static void the_map_agrees_with_an_array(void **state)
{
    (void)state;
    PK_CLEANUP(pk_map_deinit) struct pk_map map = {0};
    uint64_t expected[300] = {0};
    for (uint64_t step = 1; step < 20000; step++) {
        uint64_t key = pk_hash_u64(step) % PK_COUNT(expected);
        expected[key] = pk_hash_u64(~step) % 3 ? step : 0;
        if (expected[key])
            pk_map_put(&map, key, step);
        else
            pk_map_remove(&map, key);
        for (key = 0; step % 50 == 0 && key < PK_COUNT(expected); key++)
            assert_int_equal(pk_map_get(&map, key), expected[key]);
    }
}

static void numbers_print_as_printf_prints_them(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < 2000; i++) {
        uint64_t value = i ? pk_hash_u64(i) >> i % 64 : 0;
        PK_CLEANUP(pk_output_deinit) struct pk_output out = PK_OUTPUT_IN_MEMORY;
        PK_AUTO_FREE char *expected =
            pk_format("%09" PRIu64 "%8" PRIx64 "%7" PRId64 "%0*" PRIx64, value, value,
                      (int64_t)-value, (int)(i % 40), value);
        pk_output_decimal(&out, value, 9, '0');
        pk_output_hex(&out, value, 8, ' ');
        pk_output_signed(&out, (int64_t)-value, 7);
        pk_output_hex(&out, value, (unsigned)(i % 40), '0');
        assert_string_equal(pk_output_string(&out), expected);
    }
}

static void escape_csv(struct pk_output *out, const char *text, size_t size)
{
    pk_escape_csv(out, text, size, false);
}

static void users_text_stays_text(void **state)
{
    (void)state;
    static const struct {
        void (*escape)(struct pk_output *out, const char *text, size_t size);
        const char *text, *expected;
    } cases[] = {
        {pk_escape_plain, "a\033[31m\n\xc3\xa9", "a\\x1b[31m\\x0a\xc3\xa9"},
        {pk_escape_plain, "\xc2\x9b|\xff|\xed\xa0\x80|\xe2\x82",
         "\\xc2\\x9b|\\xff|\\xed\\xa0\\x80|\\xe2\\x82"},
        {pk_escape_json, "</script>\"\\\n\x01\xff", "\"\\u003c/script>\\\"\\\\\\n\\u0001\\\\xff\""},
        {pk_escape_markup, "<a b='&'>", "&lt;a b=&#39;&amp;&#39;&gt;"},
        {escape_csv, "=1+1", "'=1+1"},
        {escape_csv, "@a,\"b\"\n", "\"'@a,\"\"b\"\"\n\""},
    };
    for (size_t i = 0; i < PK_COUNT(cases); i++) {
        PK_CLEANUP(pk_output_deinit) struct pk_output out = PK_OUTPUT_IN_MEMORY;
        cases[i].escape(&out, cases[i].text, strlen(cases[i].text));
        assert_string_equal(pk_output_string(&out), cases[i].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_map_agrees_with_an_array),
        cmocka_unit_test(numbers_print_as_printf_prints_them),
        cmocka_unit_test(users_text_stays_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
