#include "recorder/tracing/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "format/command/command.h"
#include "recorder/tracing/journal.h"
#include "recorder/tracing/tracing.h"

/* An instance is pkrec-PID-STAMP: pids alone repeat. Its journal has this suffix too. */
#define INSTANCES "instances/"
#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define ANY_LEASE "pkrec-[0-9]*-" HEX4 HEX4 HEX4
#define JOURNAL_SUFFIX "-journal"

enum {
    RETRY_US = 10000,
    RETRIES = 3000,
};

/* A locked descriptor of the folder, or -1. */
static int lock_folder(const struct pk_tracefs *tracefs, const char *folder, int flags)
{
    int fd = openat(tracefs->fd, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | flags) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Returns false to be tried again: the files of a dead process take a moment to close. */
static bool remove_lease(const struct pk_tracefs *tracefs, const char *name)
{
    PK_AUTO_FREE char *journal_name = pk_format("%s" JOURNAL_SUFFIX, name);
    PK_CLEANUP(tracefs_instance_free_at)
    struct tracefs_instance *instance = tracefs_instance_alloc(tracefs->path, name);
    PK_CLEANUP(tracefs_instance_free_at)
    struct tracefs_instance *journal = tracefs_instance_alloc(tracefs->path, journal_name);
    if (!instance)
        return true;
    pk_tracefs_write(instance, "tracing_on", "0");
    if (journal) {
        /* The top level's filters are about to go, and this tracer would then see everything. */
        pk_tracefs_write(instance, "current_tracer", "nop");
        if (!pk_journal_restore(journal, tracefs->top) || tracefs_instance_destroy(journal) < 0)
            return false;
    }
    return tracefs_instance_destroy(instance) == 0;
}

/* Needs the set-up lock, without which a lease might be found before its owner has locked it. */
static void remove_abandoned(const struct pk_tracefs *tracefs)
{
    PK_CLEANUP(globfree) glob_t leases = {0};
    pk_tracefs_glob(tracefs, INSTANCES ANY_LEASE, &leases);
    for (size_t i = 0; i < leases.gl_pathc; i++) {
        PK_AUTO_CLOSE int lock = lock_folder(tracefs, leases.gl_pathv[i], LOCK_NB);
        if (lock >= 0)
            remove_lease(tracefs, leases.gl_pathv[i] + strlen(INSTANCES));
    }
}

static void sweep(const struct pk_tracefs *tracefs)
{
    PK_AUTO_CLOSE int lock = lock_folder(tracefs, INSTANCES, LOCK_NB);
    if (lock >= 0)
        remove_abandoned(tracefs);
}

static void sweep_until_gone(const struct pk_tracefs *tracefs, const char *name)
{
    PK_AUTO_FREE char *folder = pk_format(INSTANCES "%s", name);
    for (unsigned i = 0; i < RETRIES && faccessat(tracefs->fd, folder, F_OK, 0) == 0; i++) {
        usleep(i ? RETRY_US : 0);
        sweep(tracefs);
    }
}

void pk_tracing_sweep(void)
{
    if (geteuid())
        return;
    PK_CLEANUP(pk_tracefs_close) struct pk_tracefs tracefs = {0};
    pk_error_free(pk_tracefs_open(&tracefs));
    if (tracefs.top)
        sweep(&tracefs);
}

static void clean_up_after_owner(const char *name)
{
    PK_CLEANUP(pk_tracefs_close) struct pk_tracefs tracefs = {0};
    pk_error_free(pk_tracefs_open(&tracefs));
    if (tracefs.top)
        sweep_until_gone(&tracefs, name);
}

static struct tracefs_instance *create_instance(struct pk_tracefs *tracefs, const char *name)
{
    pk_must(tracefs_set_tracing_dir(tracefs->path) == 0);
    struct tracefs_instance *instance = tracefs_instance_create(name);
    int errnum = errno;
    tracefs_set_tracing_dir(NULL);
    errno = errnum;
    return instance;
}

struct pk_error *pk_lease_begin(struct pk_lease *lease)
{
    lease->setup_lock = lease->owner_lock = -1;
    PK_TRY(pk_tracefs_open(&lease->tracefs));
    snprintf(lease->name, sizeof lease->name, "pkrec-%d-%012" PRIx64, getpid(),
             pk_monotonic_ns() & 0xffffffffffff);
    PK_TRY(pk_guardian_start(&lease->guardian, clean_up_after_owner, lease->name));
    lease->setup_lock = lock_folder(&lease->tracefs, INSTANCES, 0);
    if (lease->setup_lock < 0)
        return pk_fail_errno(errno, "tracing takes root: cannot lock tracefs's instances");
    remove_abandoned(&lease->tracefs);
    lease->instance = create_instance(&lease->tracefs, lease->name);
    if (!lease->instance)
        return pk_fail_errno(errno, "the kernel refuses a new tracing instance");
    PK_AUTO_FREE char *folder = pk_format(INSTANCES "%s", lease->name);
    lease->owner_lock = lock_folder(&lease->tracefs, folder, LOCK_NB);
    return lease->owner_lock < 0 ? pk_fail_errno(errno, "cannot lock %s in tracefs", folder) : NULL;
}

void pk_lease_settle(struct pk_lease *lease)
{
    pk_close_at(&lease->setup_lock);
    lease->setup_lock = -1;
}

void pk_lease_end(struct pk_lease *lease)
{
    if (!lease->tracefs.top)
        return;
    pk_lease_settle(lease);
    pk_close_at(&lease->owner_lock);
    tracefs_instance_free(lease->instance);
    tracefs_instance_free(lease->journal);
    sweep_until_gone(&lease->tracefs, lease->name);
    pk_guardian_dismiss(&lease->guardian);
    pk_tracefs_close(&lease->tracefs);
}

bool pk_lease_top_is_taken(const struct pk_lease *lease)
{
    PK_CLEANUP(globfree) glob_t journals = {0};
    pk_tracefs_glob(&lease->tracefs, INSTANCES ANY_LEASE JOURNAL_SUFFIX, &journals);
    return journals.gl_pathc > (lease->journal ? 1 : 0);
}

bool pk_lease_tracer_is_used(const struct pk_lease *lease, const char *tracer)
{
    PK_CLEANUP(globfree) glob_t files = {0};
    pk_tracefs_glob(&lease->tracefs, "current_tracer", &files);
    pk_tracefs_glob(&lease->tracefs, INSTANCES "*/current_tracer", &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        PK_AUTO_FREE char *current = pk_tracefs_read(lease->tracefs.top, files.gl_pathv[i]);
        *strchrnul(current, '\n') = '\0';
        if (!strcmp(current, tracer))
            return true;
    }
    return false;
}

static int note_old_value(struct pk_lease *lease, const char *file)
{
    if (!lease->journal) {
        PK_AUTO_FREE char *name = pk_format("%s" JOURNAL_SUFFIX, lease->name);
        lease->journal = create_instance(&lease->tracefs, name);
        int errnum = lease->journal ? pk_journal_prepare(lease->journal) : errno;
        if (errnum)
            return errnum;
    }
    return pk_journal_note(lease->journal, lease->tracefs.top, file);
}

int pk_lease_set(struct pk_lease *lease, struct tracefs_instance *instance, const char *file,
                 const char *lines)
{
    int errnum = instance == lease->tracefs.top ? note_old_value(lease, file) : 0;
    return errnum ? errnum : pk_tracefs_write(instance, file, lines);
}
