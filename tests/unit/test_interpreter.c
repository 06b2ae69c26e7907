/* The interpreter and its copies of pages, on this process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <wchar.h>

#ifdef __x86_64__

#include "recorder/branches/x86/interpreter.h"
#include "recorder/system/system_files.h"

static struct pk_pages pages;

static uint8_t *map_page(int protection, int flags, int fd)
{
    uint8_t *page = mmap(NULL, (size_t)getpagesize(), protection, flags, fd, 0);
    assert_ptr_not_equal(page, MAP_FAILED);
    return page;
}

static enum pk_burst_end touch(const void *address, uint8_t *byte, enum pk_right right)
{
    return pk_pages_access(&pages, (uintptr_t)address, byte, 1, right);
}

/* With a state, the regions come from a plain file's text, as they do before Linux 6.11. */
static void open_pages(void *const *state)
{
    pk_pages_open(&pages, getpid());
    if (!*state)
        return;
    PK_AUTO_FREE char *text = pk_system_text("/proc/self/maps");
    PK_AUTO_CLOSE int fd = memfd_create("maps", 0);
    assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
    dup2(fd, pages.regions.fd);
}

static void copies_are_private_and_keep_their_rights(void **state)
{
    uint8_t *open = map_page(PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1), byte = 2;
    uint8_t *guarded = map_page(PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    *open = *guarded = 1;
    mprotect(guarded, 1, PROT_READ);
    open_pages(state);
    assert_int_equal(touch(open, &byte, PK_MAY_WRITE), PK_BURST_GOES_ON);
    assert_int_equal(touch(guarded, &byte, PK_MAY_WRITE), PK_BURST_FAULT);
    assert_int_equal(touch(open, &byte, PK_MAY_EXECUTE), PK_BURST_FAULT);
    assert_int_equal(touch(NULL, &byte, PK_MAY_READ), PK_BURST_FAULT);
    assert_int_equal(touch(guarded, &byte, PK_MAY_READ), PK_BURST_GOES_ON);
    assert_int_equal(byte, 1);
    assert_int_equal(touch(open, &byte, PK_MAY_READ), PK_BURST_GOES_ON);
    assert_int_equal(byte, 2);
    assert_int_equal(*open, 1);
    pk_pages_close(&pages);
}

static void an_absent_page_is_not_brought_in(void **state)
{
    uint8_t *page = map_page(PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1), byte;
    open_pages(state);
    assert_int_equal(touch(page, &byte, PK_MAY_READ), PK_BURST_ABSENT_PAGE);
    assert_int_equal(mincore(page, 1, &byte), 0);
    assert_int_equal(byte & 1, 0);
    pk_pages_close(&pages);
}

static void a_page_that_is_mapped_twice_is_one_page(void **state)
{
    PK_AUTO_CLOSE int fd = memfd_create("ring", 0);
    assert_int_equal(ftruncate(fd, getpagesize()), 0);
    uint8_t *first = map_page(PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd), byte = 7;
    uint8_t *second = map_page(PROT_READ, MAP_SHARED | MAP_POPULATE, fd), seen = 0;
    open_pages(state);
    assert_int_equal(touch(first, &byte, PK_MAY_WRITE), PK_BURST_GOES_ON);
    assert_int_equal(touch(second, &seen, PK_MAY_READ), PK_BURST_GOES_ON);
    assert_int_equal(seen, 7);
    assert_int_equal(*second, 0);
    pk_pages_close(&pages);
}

static struct pk_x86_decoder decoder;
static struct pk_x86_interpreter *interpreter;

enum {
    TEXT_SIZE = 3 * PK_PAGE_SIZE,
    RETURN_ADDRESS = 1,
};

/* glibc's own tests list the variants of a function with this. */
struct variant {
    const char *name;
    void *function;
    bool usable;
};

static uint64_t interpret(const struct variant *variant, const uint64_t arguments[3])
{
    static _Alignas(16) uint64_t stack[512];
    struct pk_x86_machine *machine = &interpreter->machine;
    uint64_t *registers = machine->registers, *top = &stack[PK_COUNT(stack) - 1];
    memset(stack, 0, sizeof stack);
    *top = RETURN_ADDRESS;
    registers[PK_RSP] = (uintptr_t)top;
    registers[PK_RIP] = (uintptr_t)variant->function;
    registers[PK_RDI] = arguments[0];
    registers[PK_RSI] = arguments[1];
    registers[PK_RDX] = arguments[2];
    __asm__("mov %%fs:0, %0" : "=r"(registers[PK_FS_BASE]));
    for (uint32_t budget = 1000000; budget && registers[PK_RIP] != RETURN_ADDRESS;) {
        pk_x86_run(interpreter, &budget);
        if (machine->end)
            fail_msg("%s ends with %d at %s", variant->name, machine->end,
                     decoder.ZydisMnemonicGetString(interpreter->last_mnemonic));
    }
    return registers[PK_RAX];
}

/* A shape has a letter for each argument: a text, a number or a character. */
static void check_call(const char *name, const char *shape, const struct variant *variant,
                       size_t length)
{
    static _Alignas(PK_PAGE_SIZE) char texts[2][TEXT_SIZE], copy[TEXT_SIZE];
    size_t unit = *name == 'w' ? sizeof(wchar_t) : 1;
    memset(texts, 0, sizeof texts);
    /* Both cross into another page, at different places. */
    char *starts[] = {texts[0] + PK_PAGE_SIZE - length % 37 * unit,
                      texts[1] + PK_PAGE_SIZE - length % 53 * unit};
    for (size_t i = 0; i < length; i++)
        starts[0][i * unit] = starts[1][i * unit] = (char)('a' + i % 23);
    if (length)
        starts[length % 2][length * 2 / 3 * unit] = 'z';
    uint64_t arguments[3] = {(uintptr_t)starts[0]};
    for (size_t i = 1; shape[i]; i++)
        arguments[i] = shape[i] == 't' ? (uintptr_t)starts[1] : shape[i] == 'n' ? length : 'z';

    pk_pages_open(&interpreter->pages, getpid());
    uint64_t result = interpret(variant, arguments);
    pk_pages_access(&interpreter->pages, (uintptr_t)texts[0], copy, sizeof copy, PK_MAY_READ);
    pk_pages_close(&interpreter->pages);
    uint64_t (*real)(uint64_t, uint64_t, uint64_t) = dlsym(dlopen("libc.so.6", RTLD_LAZY), name);
    uint64_t expected = real(arguments[0], arguments[1], arguments[2]);
    bool agrees = strstr(name, "cmp") ? PK_COMPARE((int)result, 0) == PK_COMPARE((int)expected, 0)
                                      : result == expected;
    if (!agrees || memcmp(copy, texts[0], sizeof copy) != 0)
        fail_msg("%s is wrong for %zu characters", variant->name, length);
}

__attribute__((no_sanitize("address"))) static int bring_in_libc(struct dl_phdr_info *object,
                                                                 size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (size_t i = 0; strstr(object->dlpi_name, "/libc.so") && i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        for (uintptr_t at = start; segment->p_type == PT_LOAD && at < start + segment->p_memsz;
             at = (at | (PK_PAGE_SIZE - 1)) + 1)
            (void)*(volatile char *)at;
    }
    return 0;
}

/* The stubs are of SSE, so AVX-512 can be interpreted where the CPU lacks it. */
static void pretend_avx512(void)
{
    for (int set = ZYDIS_ISA_SET_AVX512BW_128; set <= ZYDIS_ISA_SET_AVX512F_SCALAR; set++)
        decoder.cpu_has[set] = true;
    decoder.cpu_has[ZYDIS_ISA_SET_RTM] = true;
}

static void every_variant_of_the_string_functions_runs(void **state)
{
    (void)state;
    static const char *const functions[][2] = {
        {"strlen", "t"},    {"strnlen", "tn"},    {"strchr", "tc"},   {"strchrnul", "tc"},
        {"strrchr", "tc"},  {"memchr", "tcn"},    {"memrchr", "tcn"}, {"strcmp", "tt"},
        {"strncmp", "ttn"}, {"strcasecmp", "tt"}, {"memcmp", "ttn"},  {"strcpy", "tt"},
        {"stpcpy", "tt"},   {"strncpy", "ttn"},   {"strcat", "tt"},   {"strncat", "ttn"},
        {"memmove", "ttn"}, {"mempcpy", "ttn"},   {"memset", "tcn"},  {"strstr", "tt"},
        {"strcspn", "tt"},  {"wcslen", "t"},      {"wcscmp", "tt"},   {"wcschr", "tc"},
        {"wcsrchr", "tc"},  {"wmemcmp", "ttn"},   {"wmemchr", "tcn"}, {"wmemset", "tcn"}};
    static const size_t lengths[] = {0, 1, 3, 8, 15, 17, 31, 32, 50, 65, 127, 200, 257, 600, 1000};
    size_t (*list)(const char *, struct variant *, size_t) =
        dlsym(RTLD_DEFAULT, "__libc_ifunc_impl_list");
    assert_non_null(list);
    assert_null(pk_x86_decoder_init(&decoder));
    dl_iterate_phdr(bring_in_libc, NULL);
    bool runs_all = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
    if (runs_all)
        pretend_avx512();
    interpreter = pk_x86_interpreter_create(&decoder);
    for (size_t i = 0; i < PK_COUNT(functions); i++) {
        struct variant variants[32];
        size_t count = list(functions[i][0], variants, PK_COUNT(variants));
        assert_true(count > 0);
        for (const struct variant *variant = variants; variant < variants + count; variant++) {
            /* In glibc 2.41, which never chooses it, this one gives up at the end of a page. */
            bool runs =
                (runs_all || variant->usable) && strcmp(variant->name, "__wcschr_evex512") != 0;
            for (size_t j = 0; runs && j < PK_COUNT(lengths); j++)
                check_call(functions[i][0], functions[i][1], variant, lengths[j]);
        }
    }
    pk_x86_interpreter_destroy(interpreter);
}

#define BOTH_WAYS(test) cmocka_unit_test(test), cmocka_unit_test_prestate(test, &pages)

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH_WAYS(copies_are_private_and_keep_their_rights),
        BOTH_WAYS(an_absent_page_is_not_brought_in),
        BOTH_WAYS(a_page_that_is_mapped_twice_is_one_page),
        cmocka_unit_test(every_variant_of_the_string_functions_runs),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    pk_pages_deinit(&pages);
    return failed;
}

#else

int main(void)
{
    return 0;
}

#endif
