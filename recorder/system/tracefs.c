#include "recorder/system/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/statfs.h>

#include "format/command/library.h"
#include "format/support/scanner.h"

#define USUAL_MOUNT "/sys/kernel/tracing"

static int mount_detached(void)
{
    PK_AUTO_CLOSE int context = fsopen("tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, 0);
}

/* Kernels before 5.2 have no detached mounts, and a user in tracefs's group may mount nothing. */
static int open_mounted(void)
{
    struct statfs mounted;
    if (statfs(USUAL_MOUNT, &mounted) < 0 || mounted.f_type != TRACEFS_MAGIC)
        return -1;
    return open(USUAL_MOUNT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

struct pk_error *pk_tracefs_open(struct pk_tracefs *tracefs)
{
    tracefs->fd = mount_detached();
    int errnum = errno;
    if (tracefs->fd < 0)
        tracefs->fd = open_mounted();
    if (tracefs->fd < 0)
        return pk_fail_errno(errnum, errnum == ENODEV ? "this kernel was built without tracing"
                                                      : "tracing takes root: cannot open tracefs");
    snprintf(tracefs->path, sizeof tracefs->path, "/proc/self/fd/%d", tracefs->fd);
    tracefs->top = tracefs_instance_alloc(tracefs->path, NULL);
    if (tracefs->top)
        return NULL;
    errnum = errno;
    close(tracefs->fd);
    return pk_fail_errno(errnum, "cannot reach tracefs through /proc");
}

void pk_tracefs_close(struct pk_tracefs *tracefs)
{
    if (!tracefs->top)
        return;
    tracefs_instance_free(PK_TAKE(tracefs->top));
    close(tracefs->fd);
}

int pk_tracefs_lock(const struct pk_tracefs *tracefs, const char *folder, int flags)
{
    int fd = openat(tracefs->fd, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | flags) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

int pk_tracefs_lock_setup(const struct pk_tracefs *tracefs, int flags)
{
    return pk_tracefs_lock(tracefs, "instances", flags);
}

void pk_tracefs_glob(const struct pk_tracefs *tracefs, const char *pattern, glob_t *found)
{
    PK_AUTO_FREE char *path = pk_format("%s/%s", tracefs->path, pattern);
    size_t known = found->gl_pathc, root_size = strlen(tracefs->path) + 1;
    pk_must(glob(path, found->gl_pathv ? GLOB_APPEND : 0, NULL, found) != GLOB_NOSPACE);
    for (char **match = found->gl_pathv; known < found->gl_pathc; known++)
        memmove(match[known], match[known] + root_size, strlen(match[known] + root_size) + 1);
}

char *pk_tracefs_read(struct tracefs_instance *instance, const char *file)
{
    char *text = PK_CHECK_MEMORY(tracefs_instance_file_read(instance, file, NULL));
    return text ? text : pk_strdup("");
}

/* The kernel takes one item a write, and reports a bad one only if a newline ends it. */
int pk_tracefs_write(struct tracefs_instance *instance, const char *file, const char *lines)
{
    PK_AUTO_CLOSE int fd =
        tracefs_instance_file_open(instance, file, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (fd < 0)
        return errno;
    for (struct pk_scanner rest = pk_scanner_over(pk_text_of(lines)); rest.at < rest.end;) {
        struct pk_bytes item = pk_text_chomped(pk_scanner_line(&rest));
        PK_AUTO_FREE char *line = pk_format("%.*s\n", (int)item.size, item.data);
        if (write(fd, line, item.size + 1) < 0)
            return errno;
    }
    return 0;
}

void pk_tracefs_remove_unlocked(const struct pk_tracefs *tracefs, const char *pattern,
                                bool (*remove)(const struct pk_tracefs *tracefs, const char *name))
{
    PK_CLEANUP(globfree) glob_t folders = {0};
    pk_tracefs_glob(tracefs, pattern, &folders);
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        PK_AUTO_CLOSE int lock = pk_tracefs_lock(tracefs, folders.gl_pathv[i], LOCK_NB);
        if (lock >= 0)
            remove(tracefs, strrchr(folders.gl_pathv[i], '/') + 1);
    }
}
