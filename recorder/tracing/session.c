#include "recorder/tracing/session.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "format/command/command.h"
#include "format/command/library.h"
#include "recorder/tracing/journal.h"
#include "recorder/tracing/probe_group.h"
#include "recorder/tracing/tracing.h"

/* An instance is pkrec-PID-STAMP: pids alone repeat. Its journal has this suffix too. */
#define INSTANCES "instances/"
#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define ANY_SESSION "pkrec-[0-9]*-" HEX4 HEX4 HEX4
#define JOURNAL_SUFFIX "-journal"

enum {
    RETRY_US = 10000,
    RETRIES = 3000,
};

/* Returns false to be tried again: the files of a dead process take a moment to close. */
static bool remove_session(const struct pk_tracefs *tracefs, const char *name)
{
    PK_AUTO_FREE char *journal_name = pk_format("%s" JOURNAL_SUFFIX, name);
    PK_CLEANUP(tracefs_instance_free_at)
    struct tracefs_instance *instance =
        PK_CHECK_MEMORY(tracefs_instance_alloc(tracefs->path, name));
    PK_CLEANUP(tracefs_instance_free_at)
    struct tracefs_instance *journal =
        PK_CHECK_MEMORY(tracefs_instance_alloc(tracefs->path, journal_name));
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

/* Needs the set-up lock, without which a session might be found before its owner has locked it. */
static void remove_abandoned(const struct pk_tracefs *tracefs)
{
    pk_probe_groups_remove_abandoned(tracefs);
    pk_tracefs_remove_unlocked(tracefs, INSTANCES ANY_SESSION, remove_session);
}

static void sweep(const struct pk_tracefs *tracefs)
{
    PK_AUTO_CLOSE int lock = pk_tracefs_lock_setup(tracefs, LOCK_NB);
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

struct pk_error *pk_trace_session_begin(struct pk_trace_session *session)
{
    session->setup_lock = session->owner_lock = -1;
    PK_TRY(pk_tracefs_open(&session->tracefs));
    snprintf(session->name, sizeof session->name, "pkrec-%d-%012" PRIx64, getpid(),
             pk_monotonic_ns() & 0xffffffffffff);
    PK_TRY(pk_guardian_start(&session->guardian, clean_up_after_owner, session->name));
    session->setup_lock = pk_tracefs_lock_setup(&session->tracefs, 0);
    if (session->setup_lock < 0)
        return pk_fail_errno(errno, "tracing takes root: cannot lock tracefs's instances");
    remove_abandoned(&session->tracefs);
    session->instance = create_instance(&session->tracefs, session->name);
    if (!session->instance)
        return pk_fail_errno(errno, "the kernel refuses a new tracing instance");
    PK_AUTO_FREE char *folder = pk_format(INSTANCES "%s", session->name);
    session->owner_lock = pk_tracefs_lock(&session->tracefs, folder, LOCK_NB);
    return session->owner_lock < 0 ? pk_fail_errno(errno, "cannot lock %s in tracefs", folder)
                                   : NULL;
}

void pk_trace_session_end_setup(struct pk_trace_session *session)
{
    pk_close_at(&session->setup_lock);
    session->setup_lock = -1;
}

void pk_trace_session_end(struct pk_trace_session *session)
{
    if (!session->tracefs.top)
        return;
    pk_trace_session_end_setup(session);
    pk_close_at(&session->owner_lock);
    tracefs_instance_free(session->instance);
    tracefs_instance_free(session->journal);
    sweep_until_gone(&session->tracefs, session->name);
    pk_guardian_dismiss(&session->guardian);
    pk_tracefs_close(&session->tracefs);
}

bool pk_trace_session_top_is_taken(const struct pk_trace_session *session)
{
    PK_CLEANUP(globfree) glob_t journals = {0};
    pk_tracefs_glob(&session->tracefs, INSTANCES ANY_SESSION JOURNAL_SUFFIX, &journals);
    return journals.gl_pathc > (session->journal ? 1 : 0);
}

bool pk_trace_session_tracer_is_used(const struct pk_trace_session *session, const char *tracer)
{
    PK_CLEANUP(globfree) glob_t files = {0};
    pk_tracefs_glob(&session->tracefs, "current_tracer", &files);
    pk_tracefs_glob(&session->tracefs, INSTANCES "*/current_tracer", &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        PK_AUTO_FREE char *current = pk_tracefs_read(session->tracefs.top, files.gl_pathv[i]);
        *strchrnul(current, '\n') = '\0';
        if (!strcmp(current, tracer))
            return true;
    }
    return false;
}

static int note_old_value(struct pk_trace_session *session, const char *file)
{
    if (!session->journal) {
        PK_AUTO_FREE char *name = pk_format("%s" JOURNAL_SUFFIX, session->name);
        session->journal = create_instance(&session->tracefs, name);
        int errnum = session->journal ? pk_journal_prepare(session->journal) : errno;
        if (errnum)
            return errnum;
    }
    return pk_journal_note(session->journal, session->tracefs.top, file);
}

int pk_trace_session_set(struct pk_trace_session *session, struct tracefs_instance *instance,
                         const char *file, const char *lines)
{
    int errnum = instance == session->tracefs.top ? note_old_value(session, file) : 0;
    return errnum ? errnum : pk_tracefs_write(instance, file, lines);
}
