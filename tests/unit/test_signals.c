#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>

#include "format/support/memory.h"
#include "recorder/system/signals.h"

static void a_mapped_file_that_is_cut_short_reads_as_zeros(void **state)
{
    (void)state;
    PK_CLEANUP(pk_signals_deinit) struct pk_signals signals;
    assert_null(pk_signals_init(&signals));
    PK_AUTO_CLOSE int fd = memfd_create("program", 0);
    assert_int_equal(write(fd, "x", 1), 1);
    const volatile char *mapped = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    assert_int_equal(*mapped, 'x');
    assert_int_equal(ftruncate(fd, 0), 0);
    assert_int_equal(*mapped, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mapped_file_that_is_cut_short_reads_as_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
