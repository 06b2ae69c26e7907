#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <capstone/capstone.h>
#include <cmocka.h>
#include <dwarf.h>
#include <elf.h>
#include <sys/mman.h>

#include "format/stream.h"
#include "readers/code/instruction_cache.h"
#include "readers/elf/demangle.h"
#include "readers/jit/jit_log.h"
#include "readers/symbols/kernel.h"
#include "readers/symbols/namer.h"
#include "readers/unwind/rules/expression.h"

#define BYTES(literal) ((struct pk_bytes){literal, sizeof(literal) - 1})

static void assert_demangles(const char *linkage, const char *expected)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output out = PK_OUTPUT_IN_MEMORY;
    assert_int_equal(pk_demangle(linkage, &out), *expected != '\0');
    assert_string_equal(pk_output_string(&out), expected);
}

static void test_demangling(void **state)
{
    (void)state;
    assert_demangles("_ZN2ns1fEi.isra.0", "ns::f(int) [clone .isra.0]");
    assert_demangles("_Z1fIiEvT_", "f<int>(int)");
    assert_demangles("_Znwm@@GLIBCXX_3.4", "operator new(unsigned long)");
    assert_demangles("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write");
    assert_demangles("_RNvCs1234_5crate4main", "crate::main");
    assert_demangles("_D4shop__T5tallyTiZQjFNbNiiZv", "shop.tally!(int).tally(int)");
    assert_demangles("_D4shop3sumFiZv.part.0", "shop.sum(int) [clone .part.0]");
    assert_demangles("_Dmain", "D main");
    assert_demangles("_DYNAMIC", "");
    assert_demangles("camlStdlib__List__map_482", "Stdlib.List.map_482");
    assert_demangles("camlWork.$3e$3e$3d_271", "Work.>>=_271");
    assert_demangles("caml_call_gc", "");
    assert_demangles("camlCase", "");
    assert_demangles("main", "");
    assert_demangles("_ZN3cut", "");
}

static void test_a_name_that_expands_without_bound_stays_mangled(void **state)
{
    (void)state;
    PK_CLEANUP(pk_output_deinit) struct pk_output linkage = PK_OUTPUT_IN_MEMORY;
    pk_output_text(&linkage, "_Z1f1AIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
        pk_output_printf(&linkage, "S_IS%c_S%c_E", *digit, *digit);
    assert_demangles(pk_output_string(&linkage), "");
    /* Each parameter is an associative array from the one before to the one before. */
    linkage.text.count = 0;
    pk_output_text(&linkage, "_D1fFHPiPi");
    for (int i = 0; i < 60; i++)
        pk_output_text(&linkage, "HQgQi");
    pk_output_text(&linkage, "Zv");
    assert_demangles(pk_output_string(&linkage), "");
}

static void test_what_a_user_may_leave_off_a_name(void **state)
{
    (void)state;
    assert_true(pk_name_matches("ns::f(void (*)(int)) const [clone .cold]", "ns::f"));
    assert_true(pk_name_matches("malloc@@GLIBC_2.2.5", "malloc"));
    assert_true(pk_name_matches("a::f::h0123456789abcdef", "a::f"));
    assert_true(pk_name_matches("std::map<int, std::less<int> >::at(int const&)", "std::map::at"));
    assert_true(pk_name_matches("f[abi:cxx11]<int>(int)", "f"));
    assert_true(pk_name_matches("a::f::<u32>", "a::f"));
    assert_true(pk_name_matches("f.part.0.cold", "f"));
    assert_false(pk_name_matches("f<int>(int)", "f<long>"));
    assert_false(pk_name_matches("main.coldStart", "main"));
    assert_false(pk_name_matches("malloc@plt", "malloc"));
    assert_false(pk_name_matches("f(int)::{lambda()#1}::operator()() const", "f"));
    assert_false(pk_name_matches("fill", "f"));
    assert_true(pk_name_matches("free", "free@@GLIBC_2.2.5"));
    assert_false(pk_name_matches("free", "free@plt"));

    assert_true(pk_name_matches("main.hashAll", "hashAll"));
    assert_true(pk_name_matches("example.com/x/pkg.(*W).hashAll", "pkg.(*W).hashAll"));
    assert_true(pk_name_matches("(anonymous namespace)::W<a::b>::run(int)", "W::run"));
    assert_false(pk_name_matches("main.rehashAll", "hashAll"));
    assert_false(pk_name_matches("f(ns::g)", "g"));
    assert_false(pk_name_matches("f.cold", "cold"));
    assert_false(pk_name_matches("JS:*hot app.js:2:13", "13"));

    assert_true(pk_name_matches("sqlite3VdbeExec", "sqlite3*"));
    assert_true(pk_name_matches("ns::W::push(int) const", "*::push"));
    assert_true(pk_name_matches("std::vector<int>::at(long)", "std::vector<*>::at"));
    assert_true(pk_name_matches("work2", "work[12]"));
    assert_false(pk_name_matches("f(char const*)", "f(char*)"));
    assert_false(pk_name_matches("W::operator+(int)", "W::operator*"));
    assert_false(pk_name_matches("JS:~hot app.js:2:13", "JS:*hot app.js:2:13"));
    assert_false(pk_name_matches("z", "[libz+0x10]"));
}

static void test_nested_and_unsized_symbols(void **state)
{
    (void)state;
    PK_CLEANUP(pk_symbols_deinit) struct pk_symbols symbols = {0};
    pk_symbols_add(&symbols, 0x30000, 0x30010, (struct pk_symbol_entry){.name = "last"});
    pk_symbols_add(&symbols, 0x120, 0x130, (struct pk_symbol_entry){.name = "inner"});
    pk_symbols_add(&symbols, 0x100, 0x200, (struct pk_symbol_entry){.name = "outer"});
    pk_symbols_add(&symbols, 0x150, 0x40000,
                   (struct pk_symbol_entry){"label", .is_unsized = true, .is_label = true});
    pk_symbols_add(&symbols, 0x2000, 0x40000, (struct pk_symbol_entry){"open", .is_unsized = true});
    assert_int_equal(pk_symbols_find(&symbols, 0xff).size, 0);
    assert_string_equal(pk_symbols_find(&symbols, 0x12f).name, "inner");
    assert_string_equal(pk_symbols_find(&symbols, 0x130).name, "outer");
    assert_string_equal(pk_symbols_find(&symbols, 0x160).name, "outer");
    assert_int_equal(pk_symbols_find(&symbols, 0x2fff).size, 0x2e000);
    assert_int_equal(pk_symbols_find(&symbols, 0x30010).size, 0);
}

static void test_history_gives_the_function_of_the_time(void **state)
{
    (void)state;
    PK_CLEANUP(pk_code_history_deinit) struct pk_code_history history = {0};
    pk_code_history_add(&history, 0x1ff0, 0x20, BYTES("small"), 100);
    pk_code_history_add(&history, 0x1000, 8 << 20, BYTES("large"), 200);
    pk_code_history_add(&history, 0x2000, 0x8, BYTES("late"), 300);
    assert_string_equal(pk_code_history_find(&history, 0x2000, 0).name, "small");
    assert_string_equal(pk_code_history_find(&history, 0x2000, 299).name, "large");
    assert_string_equal(pk_code_history_find(&history, 0x2000, 300).name, "late");
    assert_string_equal(pk_code_history_find(&history, 0x2008, 300).name, "large");
    assert_null(pk_code_history_find(&history, 0xfff, 300).name);
}

/* Its function has two lines, the first at `first_line`, and is loaded and then moved. */
static void check_jitdump(uint64_t first_line)
{
    const uint64_t header[] = {0x14a695444, 40, 0, 0, 0};
    const uint64_t lines[] = {UINT64_C(74) << 32 | 2, 9, 0x1000, 2, first_line, 3,
                              0x736a2e62622f61};
    const uint64_t second_line[] = {first_line + 4, 7};
    const uint64_t load[] = {UINT64_C(72) << 32, 10, 0, 0x1000, 0x1000, 8, 0, 'f', 0x90};
    const uint64_t move[] = {UINT64_C(64) << 32 | 1, 20, 0, 0x5000, 0x1000, 0x5000, 8, 0};
    PK_CLEANUP(pk_vec_free) pk_u8_vec dump = {0};
    pk_vec_append(&dump, header, sizeof header);
    pk_vec_append(&dump, lines, sizeof lines);
    pk_vec_append(&dump, second_line, sizeof second_line);
    pk_vec_append(&dump, "\xff", 2); /* the same file again */
    pk_vec_append(&dump, load, sizeof load);
    pk_vec_append(&dump, move, sizeof move);

    PK_AUTO_CLOSE int fd = memfd_create("dump", 0);
    struct pk_jit_log log = {.fd = fd};
    PK_CLEANUP(pk_code_history_deinit) struct pk_code_history history = {0};
    pk_vec_each(byte, &dump) {
        assert_int_equal(write(fd, byte, 1), 1);
        pk_jitdump_read(&log, &history);
    }
    assert_int_equal(log.offset, dump.count);
    for (uint64_t start = 0x1000; start <= 0x5000; start += 0x4000) {
        const struct pk_code_version *version = pk_code_history_version(&history, start + 7, 20);
        assert_string_equal(version->function.name, "f");
        assert_int_equal(pk_code_version_source(version, start + 3)->line, 3);
        assert_int_equal(pk_code_version_source(version, start + 4)->line, 7);
        assert_string_equal(pk_code_version_source(version, start + 4)->file, "a/bb.js");
    }
}

static void test_a_jitdump_that_arrives_a_byte_at_a_time(void **state)
{
    (void)state;
    check_jitdump(0x1000);
    check_jitdump(0x1040); /* as V8 writes it */
}

static void test_the_expression_of_a_lazy_plt(void **state)
{
    (void)state;
    const Dwarf_Op ops[] = {
        {.atom = DW_OP_breg7, .number = 8},
        {.atom = DW_OP_breg16},
        {.atom = DW_OP_lit15},
        {.atom = DW_OP_and},
        {.atom = DW_OP_lit11},
        {.atom = DW_OP_ge},
        {.atom = DW_OP_lit3},
        {.atom = DW_OP_shl},
        {.atom = DW_OP_plus},
    };
    struct pk_registers registers = {0};
    struct pk_expression_context context = {&registers, &(struct pk_stack_copy){0}, 0};
    uint64_t cfa;
    pk_register_set(&registers, 7, 0x1000);
    assert_false(pk_expression_value(&context, ops, PK_COUNT(ops), &cfa));
    for (uint64_t pc = 0x40; pc < 0x50; pc++) {
        pk_register_set(&registers, 16, pc);
        assert_true(pk_expression_value(&context, ops, PK_COUNT(ops), &cfa));
        assert_int_equal(cfa, pc < 0x4b ? 0x1008 : 0x1010);
    }
    assert_false(pk_expression_value(&context, ops + 2, 2, &cfa));
}

static void assert_decodes(uint16_t machine, struct pk_bytes code, enum pk_instruction_kind kind,
                           const char *expected)
{
    PK_CLEANUP(pk_disassembler_destroy_at) struct pk_disassembler *disassembler = NULL;
    assert_null(pk_disassembler_create(machine, &disassembler));
    char text[PK_INSTRUCTION_TEXT_SIZE];
    pk_disassembler_text(disassembler, code, 0x1000, text);
    assert_string_equal(text, expected);
    struct pk_instruction instruction = pk_disassembler_decode(disassembler, code, 0x1000);
    assert_int_equal(instruction.kind, kind);
    assert_int_equal(instruction.length, code.size);
    if (instruction.has_target)
        assert_int_equal(instruction.target, strtoull(strrchr(text, ' '), NULL, 16));
}

/* Random bytes hold every prefix and encoding. Few different ones make them come again. */
static void test_cached_instructions_equal_the_disassemblers(void **state)
{
    (void)state;
    const uint16_t machines[] = {EM_X86_64, EM_386, EM_AARCH64};
    PK_CLEANUP(pk_instruction_cache_deinit) struct pk_instruction_cache cache = {0};
    static char code[20000];
    for (size_t round = 0; round < 30; round++) {
        uint16_t machine = machines[round % PK_COUNT(machines)];
        PK_CLEANUP(pk_disassembler_destroy_at) struct pk_disassembler *disassembler = NULL;
        assert_null(pk_disassembler_create(machine, &disassembler));
        pk_instruction_cache_select(&cache, machine);
        for (size_t at = 0; at < sizeof code; at++)
            code[at] = (char)pk_hash_u64(pk_hash_u64(at) % 32 + 32 * round);
        for (size_t at = 0; at < sizeof code; at++) {
            struct pk_bytes rest = {code + at, sizeof code - at};
            struct pk_instruction cached =
                pk_instruction_cache_decode(&cache, disassembler, rest, at);
            struct pk_instruction truth = pk_disassembler_decode(disassembler, rest, at);
            assert_int_equal(cached.length, truth.length);
            assert_int_equal(cached.kind, truth.kind);
            assert_int_equal(cached.has_target, truth.has_target);
            assert_true(!truth.has_target || cached.target == truth.target);
        }
    }
}

static void test_instructions(void **state)
{
    (void)state;
    assert_decodes(EM_X86_64, BYTES("\x75\xfb"), PK_INSTRUCTION_CONDITIONAL, "jnz 0xffd");
    assert_decodes(EM_X86_64, BYTES("\xe8\x0b\0\0\0"), PK_INSTRUCTION_CALL, "call 0x1010");
    assert_decodes(EM_X86_64, BYTES("\x0f"), PK_INSTRUCTION_INVALID, ".byte 0x0f");
    assert_decodes(EM_AARCH64, BYTES("\xe0\xff\x17\x36"), PK_INSTRUCTION_CONDITIONAL,
                   "tbz w0, #2, 0xffc");
    assert_decodes(EM_AARCH64, BYTES("\xff\x0b\x5f\xd6"), PK_INSTRUCTION_RETURN,
                   CS_API_MAJOR < 5 ? ".inst 0xd65f0bff" : "retaa");
}

/* Names `address` of a kernel whose _text was at `text`, from a list in which it is at 0xf000. */
static const char *kernel_name(struct pk_writer *writer, uint64_t text, uint64_t address)
{
    static const char list[] = "f000 T _text\nf100 T schedule\nf200 T _etext\nf900 t hook [nat]\n";
    PK_AUTO_CLOSE int fd = memfd_create("kallsyms", 0);
    assert_int_equal(write(fd, list, strlen(list)), strlen(list));
    PK_AUTO_FREE char *path = pk_format("/proc/self/fd/%d", fd);
    PK_CLEANUP(pk_namer_destroy_at)
    struct pk_namer *namer =
        pk_namer_create(writer, &(struct pk_naming_options){.kallsyms = path}, NULL);
    struct pk_mapped_file kernel = {PK_KERNEL_PATH "_text", .file_offset = text, .kernel = true};
    uint64_t bias;
    struct pk_mapped_ip ip = {pk_namer_binary(namer, &kernel, &bias), .offset = address};
    pk_namer_kernel_symbol(namer, 0x5000, 0x10, "bpf_prog_old");
    pk_namer_frame(namer, &ip, 0);
    pk_namer_kernel_symbol(namer, 0x5000, 0x10, "bpf_prog_new");
    uint32_t frame = pk_namer_frame(namer, &ip, 0);
    const struct pk_dictionary *dictionary = pk_writer_dictionary(writer);
    assert_int_equal(pk_frame_offset(dictionary, frame), address);
    return pk_string(dictionary, dictionary->symbols[dictionary->frames[frame].symbol].name);
}

static void test_a_kernel_of_another_boot_and_bpf(void **state)
{
    (void)state;
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    assert_null(pk_writer_create(-1, NULL, &writer));
    pk_writer_describe(writer, &(struct pk_run){0});
    assert_string_equal(kernel_name(writer, 0xf000, 0xf910), "hook");
    assert_string_equal(kernel_name(writer, 0xa000, 0xa110), "schedule");
    assert_string_equal(kernel_name(writer, 0xa000, 0xa910), "");
    assert_string_equal(kernel_name(writer, 0xf000, 0x5008), "bpf_prog_new");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_demangling),
        cmocka_unit_test(test_a_name_that_expands_without_bound_stays_mangled),
        cmocka_unit_test(test_what_a_user_may_leave_off_a_name),
        cmocka_unit_test(test_nested_and_unsized_symbols),
        cmocka_unit_test(test_history_gives_the_function_of_the_time),
        cmocka_unit_test(test_a_jitdump_that_arrives_a_byte_at_a_time),
        cmocka_unit_test(test_the_expression_of_a_lazy_plt),
        cmocka_unit_test(test_instructions),
        cmocka_unit_test(test_cached_instructions_equal_the_disassemblers),
        cmocka_unit_test(test_a_kernel_of_another_boot_and_bpf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
