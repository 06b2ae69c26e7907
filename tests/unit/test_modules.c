/* Modules that come and go, in a synthetic stand-in for /proc. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "readers/symbols/modules.h"

#define PROPER "ffffffff81000000 T _stext\nffffffff81000100 T _etext\n"

static const uint64_t module_address = 0xffffffffc0000010, second_ns = 1000000000;

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static const char *name_at(struct pk_modules *modules, struct pk_kallsyms *first, uint64_t now_ns)
{
    struct pk_kernel_symbol symbol;
    pk_modules_refresh(modules, now_ns);
    struct pk_kallsyms *list = pk_modules_list(modules, first, module_address);
    return pk_kallsyms_find(list, module_address, &symbol) ? symbol.name : "none";
}

static void test_modules_take_turns_at_an_address(void **state)
{
    (void)state;
    char folder[] = "/tmp/pk-modules-XXXXXX";
    assert_int_equal(chdir(mkdtemp(folder)), 0);
    write_file("modules", "");
    PK_CLEANUP(pk_modules_deinit) struct pk_modules modules;
    pk_modules_follow(&modules, ".");
    PK_CLEANUP(pk_kallsyms_destroy_at)
    struct pk_kallsyms *first = pk_kallsyms_parse((struct pk_bytes){PROPER, strlen(PROPER)});
    assert_string_equal(name_at(&modules, first, second_ns), "none");

    write_file("kallsyms", PROPER "ffffffffc0000000 t in_a\t[a]\n");
    write_file("modules", "a 4096 0 - Live 0xffffffffc0000000\n");
    assert_string_equal(name_at(&modules, first, 2 * second_ns), "in_a");
    write_file("modules", "a 4096 1 c, Live 0xffffffffc0000000\n");
    assert_string_equal(name_at(&modules, first, 3 * second_ns), "in_a");
    assert_int_equal(modules.lists.count, 1);

    write_file("kallsyms", PROPER "ffffffffc0000000 t in_b\t[b]\n");
    write_file("modules", "b 4096 0 - Live 0xffffffffc0000000\n");
    assert_string_equal(name_at(&modules, first, 4 * second_ns), "in_b");

    write_file("kallsyms", PROPER);
    write_file("modules", "");
    assert_string_equal(name_at(&modules, first, 5 * second_ns), "in_b");
    assert_string_equal(name_at(&modules, first, 8 * second_ns), "none");
    assert_string_equal(name_at(&modules, first, 60 * second_ns), "none");
    assert_int_equal(modules.lists.count, 1);
    unlink("kallsyms");
    unlink("modules");
    rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_modules_take_turns_at_an_address)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
