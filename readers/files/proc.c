#include "readers/files/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "format/command/command.h"
#include "format/support/memory.h"

enum {
    TEXT_BYTES = 8192,
    START_TIME_FIELD = 22, /* of /proc/PID/stat, in which the command's name is field 2 */
    ROUNDING_SECONDS = 2,
};

static void read_text(int32_t pid, const char *name, char text[TEXT_BYTES])
{
    PK_AUTO_FREE char *path = pk_format("/proc/%d/%s", pid, name);
    PK_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, TEXT_BYTES - 1);
    text[PK_MAX(size, 0)] = '\0';
}

/* The last number on the line that starts with `label`. */
static long last_number(const char *text, const char *label, long otherwise)
{
    const char *line = strstr(text, label);
    const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n")) : NULL;
    return tab ? strtol(tab, NULL, 10) : otherwise;
}

static bool has_word_with(int32_t pid, const char *name, const char *text)
{
    PK_AUTO_FREE char *path = pk_format("/proc/%d/%s", pid, name);
    FILE *words = fopen(path, "re");
    if (!words)
        return false;
    PK_AUTO_FREE char *word = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getdelim(&word, &capacity, '\0', words) > 0)
        found = strstr(word, text);
    fclose(words);
    return found;
}

bool pk_proc_was_given(int32_t pid, const char *text)
{
    return has_word_with(pid, "cmdline", text) || has_word_with(pid, "environ", text);
}

uint64_t pk_stamp_to_monotonic_ns(struct timespec stamp)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    uint64_t now_ns = pk_monotonic_ns();
    uint64_t age_ns = pk_timespec_ns(wall) - PK_MIN(pk_timespec_ns(stamp), pk_timespec_ns(wall));
    return now_ns - PK_MIN(age_ns, now_ns);
}

uint64_t pk_boot_unix(void)
{
    struct timespec up;
    clock_gettime(CLOCK_BOOTTIME, &up);
    return (uint64_t)(time(NULL) - up.tv_sec);
}

static uint64_t started_unix(int32_t pid)
{
    char text[TEXT_BYTES];
    read_text(pid, "stat", text);
    const char *field = strrchr(text, ')');
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    if (!field)
        return (uint64_t)time(NULL) - 60;
    return pk_boot_unix() + strtoull(field, NULL, 10) / (uint64_t)sysconf(_SC_CLK_TCK) -
           ROUNDING_SECONDS;
}

struct pk_proc_identity pk_proc_identify(int32_t pid)
{
    char status[TEXT_BYTES];
    read_text(pid, "status", status);
    return (struct pk_proc_identity){(int32_t)last_number(status, "\nNSpid:", pid),
                                     (uid_t)last_number(status, "\nUid:", 0), started_unix(pid)};
}

bool pk_proc_runs(int32_t pid)
{
    return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
}

char *pk_route_path(const struct pk_mapped_file *file, enum pk_route route)
{
    if (route == PK_ROUTE_MAPPING)
        return pk_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, file->pid, file->address,
                         file->address + file->length);
    if (route == PK_ROUTE_ROOT)
        return pk_format("/proc/%d/root%s", file->pid, file->path);
    return route == PK_ROUTE_PROGRAM ? pk_format("/proc/%d/exe", file->pid) : pk_strdup(file->path);
}
