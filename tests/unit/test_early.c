/* Made-up rules and samples: a leaf that its caller has called, in one process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/command/command.h"
#include "recorder/rings/early.h"
#include "recorder/rings/layout.h"

enum {
    PID = 7,
    LEAF = 0x1010,
    CALLER = 0x2020,
    SP = 0x70000,
    COPY_WORDS = 64,
    SLOT = 5, /* of the return address */
};

static void teach(struct pk_early_unwinder *early, uint64_t time_ns, uint64_t version,
                  uint64_t leaf, int32_t slot)
{
    const struct pk_architecture *architecture = pk_architecture_of(PK_HOST_MACHINE);
    struct pk_rule_at frames[] = {
        {leaf, .rule = {.kind = PK_RULE_OFFSETS,
                        .cfa_register = architecture->sp,
                        .cfa_offset = 8 * slot + 8}},
        {CALLER, .rule = {.kind = PK_RULE_OUTERMOST}},
    };
    frames->rule.saved_at[architecture->saved_count - 1] = -8;
    struct pk_rule_listener listener = pk_early_listener(early);
    listener.hear(listener.context,
                  &(struct pk_stack_rules){PID, time_ns, version, UINT32_MAX, frames, 2});
    assert_true(pk_early_has_news(early));
    pk_early_learn(early);
    assert_false(pk_early_has_news(early));
}

static uint64_t later_ns(void)
{
    return pk_monotonic_ns() + 1;
}

/* The frames must be the true ones, if there are any. */
static bool unwinds(const struct pk_early_unwinder *early, int32_t pid, uint64_t time_ns,
                    uint64_t used_words)
{
    const struct pk_architecture *architecture = pk_architecture_of(PK_HOST_MACHINE);
    union {
        struct pk_sample_head head;
        uint64_t words[2 * COPY_WORDS];
    } sample = {.words = {0}};
    sample.head =
        (struct pk_sample_head){{.type = PERF_RECORD_SAMPLE}, .pid = pid, .time_ns = time_ns};
    size_t count = sizeof sample.head / 8;
    sample.words[count++] = PERF_SAMPLE_REGS_ABI_64;
    for (uint64_t left = architecture->perf_mask; left; left &= left - 1) {
        unsigned number = architecture->of_perf[__builtin_ctzll(left)];
        sample.words[count++] = number == architecture->pc   ? LEAF
                                : number == architecture->sp ? SP
                                                             : 0;
    }
    sample.words[count++] = UINT64_C(8) * COPY_WORDS;
    for (size_t i = 0; i < COPY_WORDS; i++)
        sample.words[count++] = i == SLOT ? CALLER : i + 1;
    sample.words[count++] = 8 * used_words;
    sample.head.header.size = (uint16_t)(8 * count);

    struct pk_sample_copy copy;
    assert_true(pk_sample_find_copy(&sample.head.header,
                                    &(struct pk_stack_copies){.size = 8 * COPY_WORDS}, &copy));
    pk_unwound_vec frames = {0};
    struct pk_copy_end end;
    bool is_whole =
        pk_early_unwind(early, &sample.head.header, copy, &frames, &end) == PK_UNWOUND_WHOLE;
    assert_int_equal(frames.count, is_whole ? 2 : 0);
    if (is_whole) {
        assert_true(frames.items[0].address == LEAF && frames.items[0].role == PK_ROLE_LEAF);
        assert_true(frames.items[1].address == CALLER && frames.items[1].role == PK_ROLE_RETURN);
        assert_int_equal(frames.items[1].sp, SP + 8 * SLOT + 8);
    }
    pk_vec_free(&frames);
    return is_whole;
}

static void only_a_whole_stack_of_known_rules_is_unwound(void **state)
{
    (void)state;
    struct pk_early_unwinder *early = pk_early_create();
    teach(early, later_ns(), 1, LEAF + 1, SLOT);
    assert_false(unwinds(early, PID, later_ns(), COPY_WORDS));
    teach(early, later_ns(), 1, LEAF, SLOT);
    assert_true(unwinds(early, PID, later_ns(), COPY_WORDS));
    assert_false(unwinds(early, PID + 1, later_ns(), COPY_WORDS));
    assert_false(unwinds(early, PID, later_ns(), SLOT));
    teach(early, later_ns(), 2, LEAF + 1, SLOT);
    assert_false(unwinds(early, PID, later_ns(), COPY_WORDS));
    teach(early, later_ns(), 3, LEAF, SLOT + 1);
    assert_false(unwinds(early, PID, later_ns(), COPY_WORDS));
    pk_early_destroy(early);
}

static void rules_lapse_with_the_mappings_that_they_came_from(void **state)
{
    (void)state;
    static const struct {
        struct pk_task_record record;
        bool lapses;
    } changes[] = {
        {{{.type = PERF_RECORD_MMAP2}, .pid = PID}, true},
        {{{.type = PERF_RECORD_MMAP2}, .pid = PID + 1}, false},
        {{{.type = PERF_RECORD_COMM, .misc = PERF_RECORD_MISC_COMM_EXEC}, .pid = PID}, true},
        {{{.type = PERF_RECORD_COMM}, .pid = PID}, false},
        {{{.type = PERF_RECORD_FORK}, .pid = PID, .tid = PID}, true},
        {{{.type = PERF_RECORD_FORK}, .pid = PID, .tid = PID + 1}, false},
        {{{.type = PERF_RECORD_EXIT}, .pid = PID, .tid = PID}, true},
        {{{.type = PERF_RECORD_LOST}, .pid = 0}, true},
    };
    for (size_t i = 0; i < PK_COUNT(changes); i++) {
        struct pk_early_unwinder *early = pk_early_create();
        uint64_t before_ns = pk_monotonic_ns();
        teach(early, before_ns, 1, LEAF, SLOT);
        pk_early_note(early, &changes[i].record.header);
        /* The decoder is behind, and still tells of the old mappings. */
        teach(early, before_ns, 1, LEAF, SLOT);
        assert_int_equal(unwinds(early, PID, later_ns(), COPY_WORDS), !changes[i].lapses);
        teach(early, later_ns(), 2, LEAF, SLOT);
        assert_true(unwinds(early, PID, later_ns(), COPY_WORDS));
        assert_int_equal(unwinds(early, PID, before_ns, COPY_WORDS), !changes[i].lapses);
        pk_early_destroy(early);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_whole_stack_of_known_rules_is_unwound),
        cmocka_unit_test(rules_lapse_with_the_mappings_that_they_came_from),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
