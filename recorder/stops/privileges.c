#include "recorder/stops/privileges.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "format/support/vec.h"
#include "recorder/stops/registers.h"

enum {
    VDSO_SIZE = 8192,
    MOST_AUXILIARY_ENTRIES = 64,
};

bool pk_exec_lost_privileges(int32_t pid)
{
    PK_AUTO_FREE char *path = pk_format("/proc/%d/exe", pid);
    struct stat file;
    if (geteuid() == 0 || stat(path, &file) < 0)
        return false;
    return (file.st_mode & S_ISUID && file.st_uid != geteuid()) ||
           (file.st_mode & S_ISGID && file.st_gid != getegid()) ||
           getxattr(path, "security.capability", NULL, 0) > 0;
}

static int open_in_proc(int32_t pid, const char *name)
{
    PK_AUTO_FREE char *path = pk_format("/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static uint64_t auxiliary_value(int32_t pid, uint64_t type)
{
    PK_AUTO_CLOSE int fd = open_in_proc(pid, "auxv");
    Elf64_auxv_t entries[MOST_AUXILIARY_ENTRIES] = {0};
    if (read(fd, entries, sizeof entries) < 0)
        return 0;
    for (size_t i = 0; i < PK_COUNT(entries); i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

/* The vDSO falls back on system calls, so it has the instruction. Returns 0 if not. */
static uint64_t find_system_call(int32_t pid, int memory_fd)
{
    char code[VDSO_SIZE];
    uint64_t vdso = auxiliary_value(pid, AT_SYSINFO_EHDR);
    ssize_t size = pread(memory_fd, code, sizeof code, (off_t)vdso);
    const char *found = size > 0 ? memmem(code, (size_t)size, "\x0f\x05", 2) : NULL;
    return found ? vdso + (uint64_t)(found - code) : 0;
}

/* Not so for a script, or for a descriptor that the exec has closed. */
static bool names_its_program(int32_t pid, int memory_fd, uint64_t address)
{
    char name[PATH_MAX] = {0};
    if (pread(memory_fd, name, sizeof name - 1, (off_t)address) <= 0)
        return false;
    PK_AUTO_FREE char *named =
        pk_format("/proc/%d/%s/%s", pid, *name == '/' ? "root" : "cwd", name);
    PK_AUTO_FREE char *running = pk_format("/proc/%d/exe", pid);
    struct stat first, second;
    return stat(named, &first) == 0 && stat(running, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool pk_exec_repeat(int32_t pid)
{
    struct user_regs_struct registers;
    if (!pk_registers_get(pid, &registers) || !pk_registers_are_64_bit(&registers))
        return false;
    PK_AUTO_CLOSE int memory_fd = open_in_proc(pid, "mem");
    uint64_t address = find_system_call(pid, memory_fd), path = auxiliary_value(pid, AT_EXECFN);
    /* A new stack holds argc, then argv and envp, each ending in NULL. */
    uint64_t sp = pk_registers_sp(&registers), argc, argv = sp + sizeof argc;
    return address && names_its_program(pid, memory_fd, path) &&
           pread(memory_fd, &argc, sizeof argc, (off_t)sp) == sizeof argc &&
           pk_registers_call_exec(pid, address, path, argv, argv + (argc + 1) * sizeof argc);
}
