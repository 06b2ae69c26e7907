/* What a live recording keeps of processes that have ended, and of kernel code that has gone. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glob.h>

#include "format/command/command.h"
#include "format/stream.h"
#include "readers/process/sweep.h"
#include "readers/symbols/namer_state.h"

#define SECOND_NS UINT64_C(1000000000)

enum {
    NO_SUCH_PID = 1 << 23, /* the kernel's end at 2^22 */
    CHURN = 20,
};

struct machine {
    struct pk_namer *namer;
    struct pk_processes tasks;
    struct pk_resolver resolver;
};

static size_t count_descriptors(void)
{
    glob_t found;
    assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &found), 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static struct pk_binary *map(struct machine *machine, int32_t pid, const char *path,
                             uint64_t address)
{
    struct pk_mapped_file file = {path, .address = address, .length = 4096, .pid = pid};
    struct pk_mapping mapping = pk_mapping_at(address, file.length);
    pk_namer_pin(machine->namer, &file);
    mapping.binary = pk_namer_binary(machine->namer, &file, &mapping.bias);
    pk_processes_map(&machine->tasks, pk_processes_get(&machine->tasks, pid, pid), &mapping, path);
    return mapping.binary;
}

/* The process maps an ELF file of its own, which is then deleted. */
static struct pk_binary *map_new_file(struct machine *machine, int32_t pid)
{
    char path[] = "/tmp/pk-sweep-XXXXXX";
    PK_AUTO_CLOSE int fd = mkstemp(path);
    Elf64_Ehdr header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         ET_DYN,
                         EM_X86_64,
                         EV_CURRENT,
                         .e_ehsize = sizeof header};
    assert_int_equal(write(fd, &header, sizeof header), sizeof header);
    /* An inode's number and time may both come again. */
    assert_int_equal(ftruncate(fd, 4096 + (off_t)machine->tasks.by_tid.count), 0);
    struct pk_binary *binary = map(machine, pid, path, 0x10000);
    unlink(path);
    return binary;
}

static void test_only_what_still_runs_is_kept(void **state)
{
    (void)state;
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    assert_null(pk_writer_create(-1, NULL, &writer));
    pk_writer_describe(writer, &(struct pk_run){0});
    struct machine machine = {
        .namer = pk_namer_create(writer, &(struct pk_naming_options){.live = true}, NULL)};
    const struct pk_binaries *binaries = &machine.namer->binaries;
    pk_resolver_init(&machine.resolver, writer, machine.namer, EM_X86_64);
    struct pk_binary *running = map_new_file(&machine, getpid());
    size_t descriptors = count_descriptors(), binary_count = binaries->by_key.count;

    for (int32_t pid = NO_SUCH_PID; pid < NO_SUCH_PID + CHURN; pid++) {
        map_new_file(&machine, pid);
        map(&machine, pid, "//anon", 0x20000);
        if (pid % 2) /* the exits of the others are lost */
            pk_processes_exit(&machine.tasks, pk_processes_find(&machine.tasks, pid));
    }
    /* A decoder that lags has yet to come to their samples. */
    uint64_t now_ns = pk_monotonic_ns();
    for (uint64_t ago = 6; ago; ago -= 2)
        pk_processes_sweep(&machine.tasks, &machine.resolver, now_ns - ago * SECOND_NS);
    assert_int_equal(machine.tasks.by_tid.count, 1 + CHURN);
    assert_int_equal(binaries->by_key.count, binary_count + 2 * (size_t)CHURN);
    assert_int_equal(count_descriptors(), descriptors + 2 * (size_t)CHURN); /* files and copies */

    pk_processes_sweep(&machine.tasks, &machine.resolver, pk_monotonic_ns() + 60 * SECOND_NS);
    assert_int_equal(machine.tasks.by_tid.count, 1);
    assert_int_equal(machine.tasks.by_pid.count, 1);
    assert_int_equal(binaries->by_key.count, binary_count);
    assert_int_equal(count_descriptors(), descriptors);
    assert_non_null(pk_binaries_load(&machine.namer->binaries, running));

    pk_processes_deinit(&machine.tasks);
    pk_resolver_deinit(&machine.resolver);
    pk_namer_destroy(machine.namer);
}

static void test_declared_code_comes_and_goes(void **state)
{
    (void)state;
    PK_CLEANUP(pk_declared_code_deinit) pk_declared_code code = {0};
    pk_declared_code_set(&code, 0x300, 0x100, "c");
    pk_declared_code_set(&code, 0x100, 0x100, "a");
    pk_declared_code_set(&code, 0x200, 0x100, "b");
    assert_null(pk_declared_code_find(&code, 0xff).name);
    assert_string_equal(pk_declared_code_find(&code, 0x1ff).name, "a");
    assert_string_equal(pk_declared_code_find(&code, 0x200).name, "b");
    assert_null(pk_declared_code_find(&code, 0x400).name);
    pk_declared_code_set(&code, 0x180, 0x100, "over");
    assert_null(pk_declared_code_find(&code, 0x100).name);
    assert_string_equal(pk_declared_code_find(&code, 0x200).name, "over");
    pk_declared_code_set(&code, 0x180, 0x100, NULL);
    assert_null(pk_declared_code_find(&code, 0x200).name);
    assert_int_equal(code.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_only_what_still_runs_is_kept),
                                       cmocka_unit_test(test_declared_code_comes_and_goes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
