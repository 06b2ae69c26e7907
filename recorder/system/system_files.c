#include "recorder/system/system_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "format/command/library.h"
#include "format/support/scanner.h"

enum {
    READ_SIZE = 4096,
    LONGEST_COMM = 15,
    /* Among a task's flags. */
    EXITING = 0x4,
    WORKQUEUE_WORKER = 0x20,
};

#define FORMAT_PATH(path, format)                         \
    do {                                                  \
        va_list arguments;                                \
        va_start(arguments, format);                      \
        vsnprintf(path, sizeof(path), format, arguments); \
        va_end(arguments);                                \
    } while (0)

char *pk_system_text(const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, format);
    PK_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    PK_CLEANUP(pk_vec_free) PK_VEC(char) text = {0};
    for (ssize_t got = 1; got; text.count += (size_t)got) {
        pk_vec_reserve(&text, text.count + READ_SIZE);
        got = read(fd, text.items + text.count, text.capacity - text.count);
        if (got < 0)
            return NULL;
    }
    text.items[text.count - (text.count && text.items[text.count - 1] == '\n')] = '\0';
    return PK_TAKE(text.items);
}

int64_t pk_kernel_setting(const char *name, int64_t otherwise)
{
    PK_AUTO_FREE char *text = pk_system_text("/proc/sys/kernel/%s", name);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

void pk_system_ids(pk_u32_vec *ids, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, format);
    DIR *folder = PK_CHECK_MEMORY(opendir(path));
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint64_t id;
        if (pk_text_decimal(pk_text_of(entry->d_name), &id))
            pk_vec_push(ids, (uint32_t)id);
    }
    closedir(folder);
}

char *pk_system_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, length) != 0)
            continue;
        const char *value = line + length + strspn(line + length, " \t");
        if (*value++ != ':')
            continue;
        value += strspn(value, " \t");
        return pk_format("%.*s", (int)strcspn(value, "\n"), value);
    }
    return NULL;
}

/* `state` is the third field of a stat file. */
static uint64_t stat_field(const char *state, int number)
{
    for (int i = 3; i < number && *state; i++)
        state = strchrnul(state + 1, ' ');
    return strtoull(state, NULL, 10);
}

/* /proc lengthens the names of kernel threads, as to "kworker/0:1-events". Their records do not. */
static int comm_length(const char *name, const char *name_end, uint64_t flags)
{
    static const char rescuer[] = "kworker/R-";
    size_t length = PK_MIN((size_t)(name_end - name), (size_t)LONGEST_COMM);
    if (flags & WORKQUEUE_WORKER && strncmp(name, rescuer, sizeof rescuer - 1) != 0)
        length = PK_MIN(length, strcspn(name, "-+"));
    return (int)length;
}

int64_t pk_proc_stat_cpu(int fd)
{
    char stat[1024];
    ssize_t size = pread(fd, stat, sizeof stat - 1, 0);
    stat[PK_MAX(size, 0)] = '\0';
    const char *name_end = strrchr(stat, ')');
    return name_end && name_end[1] ? (int64_t)stat_field(name_end + 2, 39) : -1;
}

bool pk_proc_stat_read(uint32_t pid, uint32_t tid, struct pk_proc_stat *task)
{
    PK_AUTO_FREE char *stat = pk_system_text("/proc/%u/task/%u/stat", pid, tid);
    /* The name may itself hold brackets. */
    const char *name = stat ? strchr(stat, '(') : NULL;
    const char *name_end = name ? strrchr(name, ')') : NULL;
    if (!name_end || !name_end[1])
        return false;
    const char *state = name_end + 2;
    *task = (struct pk_proc_stat){.ended = *state == 'Z' || *state == 'X',
                                  .running = *state == 'R',
                                  .busy = *state == 'R' || *state == 'D',
                                  .exiting = stat_field(state, 9) & EXITING,
                                  .ignores_children = stat_field(state, 33) >> (SIGCHLD - 1) & 1,
                                  .reaped_ns =
                                      pk_ticks_to_ns(stat_field(state, 16) + stat_field(state, 17)),
                                  .parent_pid = (uint32_t)stat_field(state, 4),
                                  .cpu_ticks = stat_field(state, 14) + stat_field(state, 15),
                                  .user_ticks = stat_field(state, 14),
                                  .thread_count = stat_field(state, 20),
                                  .birth_ticks = stat_field(state, 22)};
    snprintf(task->comm, sizeof task->comm, "%.*s",
             comm_length(name + 1, name_end, stat_field(state, 9)), name + 1);
    return true;
}

bool pk_in_host_pid_namespace(void)
{
    const ino_t first_namespace = 0xeffffffcU;
    struct stat namespace; /* a kernel without namespaces lacks the file */
    return stat("/proc/self/ns/pid", &namespace) < 0 || namespace.st_ino == first_namespace;
}
