/* One frame for a range of offsets, against the function's bounds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "readers/symbols/known_frames.h"
#include "readers/symbols/program.h"

enum {
    FRAME = 7,
    SPAN = 3 * PK_KNOWN_PAGE_BYTES,
};

static void a_range_is_whole_blocks_of_the_function_around_the_offset(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < 300; i++) {
        uint64_t start = pk_hash_u64(i) % SPAN;
        uint32_t size = 1 + (uint32_t)(pk_hash_u64(~i) % (i % 2 ? 60 : SPAN));
        uint64_t offset = start + pk_hash_u64(i << 20) % size;
        PK_CLEANUP(pk_known_frames_deinit) struct pk_known_frames known = {0};
        struct pk_known_range range = pk_known_range_at(offset, start, size);
        if (range.size)
            pk_known_frames_fill(&known, range, FRAME);
        uint64_t block = offset - offset % PK_KNOWN_BLOCK_BYTES;
        bool is_whole = block >= start && block + PK_KNOWN_BLOCK_BYTES <= start + size;
        assert_int_equal(pk_known_frame(&known, offset, false), is_whole ? FRAME : 0);
        for (uint64_t other = 0; other < 2 * SPAN; other++)
            if (other - start >= size && pk_known_frame(&known, other, false))
                fail();
    }
}

static void a_function_with_another_inside_is_not_uniform(void **state)
{
    (void)state;
    struct pk_program program = {0};
    pk_symbols_add(&program.symbols, 0x100, 0x200, (struct pk_symbol_entry){.name = "outer"});
    pk_symbols_add(&program.symbols, 0x140, 0x160, (struct pk_symbol_entry){.name = "inner"});
    assert_true(pk_program_is_uniform(&program, 0x100, 0x40));
    assert_true(pk_program_is_uniform(&program, 0x140, 0x20));
    assert_true(pk_program_is_uniform(&program, 0x160, 0xa0));
    assert_false(pk_program_is_uniform(&program, 0x100, 0x41));
    assert_false(pk_program_is_uniform(&program, 0x15f, 0x10));
    pk_symbols_deinit(&program.symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_is_whole_blocks_of_the_function_around_the_offset),
        cmocka_unit_test(a_function_with_another_inside_is_not_uniform),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
