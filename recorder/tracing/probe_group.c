#include "recorder/tracing/probe_group.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "format/command/command.h"
#include "format/support/scanner.h"

/* A group is pkrec_PID_STAMP: pids alone repeat. */
#define EVENTS "events/"
#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define ANY_GROUP "pkrec_[0-9]*_" HEX4 HEX4 HEX4

enum {
    RETRY_US = 10000,
    RETRIES = 3000,
};

static const char *list_of(bool in_kernel)
{
    return in_kernel ? "kprobe_events" : "uprobe_events";
}

/* Returns 0 or an errno. Opened in any other way, the file would lose everybody's probes. */
static int append(const struct pk_tracefs *tracefs, const char *file, const char *line)
{
    PK_AUTO_CLOSE int fd = openat(tracefs->fd, file, O_WRONLY | O_APPEND | O_CLOEXEC);
    return fd < 0 || write(fd, line, strlen(line)) < 0 ? errno : 0;
}

/* Returns false to be tried again: an event stays until the files of a dead process have closed. */
static bool remove_group(const struct pk_tracefs *tracefs, const char *name)
{
    PK_CLEANUP(globfree) glob_t events = {0};
    PK_AUTO_FREE char *pattern = pk_format(EVENTS "%s/e[0-9]*", name);
    pk_tracefs_glob(tracefs, pattern, &events);
    bool is_busy = false;
    for (size_t i = 0; i < events.gl_pathc; i++) {
        PK_AUTO_FREE char *line = pk_format("-:%s\n", events.gl_pathv[i] + strlen(EVENTS));
        is_busy |= append(tracefs, "dynamic_events", line) == EBUSY;
    }
    return !is_busy;
}

static void remove_when_closed(const struct pk_tracefs *tracefs, const char *name)
{
    for (unsigned i = 0; i < RETRIES && !remove_group(tracefs, name); i++)
        usleep(RETRY_US);
}

static void clean_up_after_owner(const char *name)
{
    PK_CLEANUP(pk_tracefs_close) struct pk_tracefs tracefs = {0};
    pk_error_free(pk_tracefs_open(&tracefs));
    if (tracefs.top)
        remove_when_closed(&tracefs, name);
}

void pk_probe_groups_remove_abandoned(const struct pk_tracefs *tracefs)
{
    /* This list is short, and the folder of events is not. */
    PK_AUTO_FREE char *defined = pk_tracefs_read(tracefs->top, "dynamic_events");
    if (!strstr(defined, ":pkrec_"))
        return;
    pk_tracefs_remove_unlocked(tracefs, EVENTS ANY_GROUP, remove_group);
}

static struct pk_error *refuse_user(void)
{
    return pk_fail("--probe takes root, as only root may put probes in the kernel's list; run "
                   "`sudo pkrec`, which can also attach to your process with -p");
}

struct pk_error *pk_probe_group_begin(struct pk_probe_group *group)
{
    group->owner_lock = -1;
    struct pk_error *error = pk_tracefs_open(&group->tracefs);
    if (error && geteuid()) {
        pk_error_free(error);
        return refuse_user();
    }
    PK_TRY(error);
    snprintf(group->name, sizeof group->name, "pkrec_%d_%012" PRIx64, getpid(),
             pk_monotonic_ns() & 0xffffffffffff);
    return pk_guardian_start(&group->guardian, clean_up_after_owner, group->name);
}

void pk_probe_group_end(struct pk_probe_group *group)
{
    if (!group->tracefs.top)
        return;
    remove_when_closed(&group->tracefs, group->name);
    pk_close_at(&group->owner_lock);
    pk_guardian_dismiss(&group->guardian);
    pk_tracefs_close(&group->tracefs);
}

struct pk_error *pk_probe_group_check(const struct pk_probe_group *group, bool in_kernel)
{
    if (faccessat(group->tracefs.fd, list_of(in_kernel), W_OK, AT_EACCESS) == 0)
        return NULL;
    if (errno != ENOENT)
        return geteuid() ? refuse_user() : pk_fail_errno(errno, "cannot write tracefs's probes");
    return in_kernel ? pk_fail("this kernel has no kprobes (CONFIG_KPROBE_EVENTS); try a "
                               "tracepoint from `pkrec --list`, or --syscalls")
                     : pk_fail("this kernel has no uprobes (CONFIG_UPROBE_EVENTS)");
}

/* The kernel logs why it refused, and on the next line the command. */
static struct pk_error *explain_refusal(const struct pk_probe_group *group, int errnum)
{
    PK_AUTO_FREE char *log = pk_tracefs_read(group->tracefs.top, "error_log");
    const char *reason = NULL, *latest = NULL;
    for (char *rest = log, *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, group->name))
            reason = latest;
        latest = strstr(line, "error: ");
    }
    return pk_fail("the kernel refuses (%s)",
                   reason ? reason + strlen("error: ") : strerror(errnum));
}

struct pk_error *pk_probe_group_define(struct pk_probe_group *group, bool in_kernel,
                                       const char *type, size_t event, const char *place)
{
    /* Without it, the new group might be found before its owner has locked it. */
    PK_AUTO_CLOSE __attribute__((unused)) int setup_lock =
        group->owner_lock < 0 ? pk_tracefs_lock_setup(&group->tracefs, 0) : -1;
    PK_AUTO_FREE char *line = pk_format("%s:%s/e%zu %s\n", type, group->name, event, place);
    int errnum = append(&group->tracefs, list_of(in_kernel), line);
    if (errnum)
        return explain_refusal(group, errnum);
    PK_AUTO_FREE char *folder = pk_format(EVENTS "%s", group->name);
    if (group->owner_lock < 0)
        group->owner_lock = pk_tracefs_lock(&group->tracefs, folder, LOCK_NB);
    return group->owner_lock < 0 ? pk_fail_errno(errno, "cannot lock %s in tracefs", folder) : NULL;
}

struct pk_error *pk_probe_group_event_id(const struct pk_probe_group *group, size_t event,
                                         uint64_t *id)
{
    PK_AUTO_FREE char *file = pk_format(EVENTS "%s/e%zu/id", group->name, event);
    PK_AUTO_FREE char *text = pk_tracefs_read(group->tracefs.top, file);
    return pk_text_decimal(pk_text_chomped(pk_text_of(text)), id)
               ? NULL
               : pk_fail("cannot read %s in tracefs", file);
}
