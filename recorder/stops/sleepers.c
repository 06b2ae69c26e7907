#include "recorder/stops/sleepers.h"

#include <fcntl.h>
#include <stdio.h>

#include "format/command/command.h"
#include "format/command/library.h"
#include "readers/process/maps.h"
#include "recorder/stops/registers.h"
#include "recorder/system/system_files.h"
#include "recorder/system/threads.h"

enum {
    NS_PER_MS = 1000000,
    LEAST_SEARCH_INTERVAL_NS = 5000000,
    SEARCH_SHARE = 100,
};

bool pk_sleeper_observe(struct pk_sleeper *sleeper, struct pk_thread_status *status)
{
    if (!pk_thread_status_read(sleeper->status_fd, status))
        return false;
    if (status->state == 'S' && status->sleeps != sleeper->sleeps) {
        sleeper->sleeps = status->sleeps;
        sleeper->asleep_ns = pk_monotonic_ns();
    }
    return true;
}

/* The number that a file of the thread's begins with, or -1. */
static long first_number(int32_t tid, const char *name)
{
    char text[64], *end;
    snprintf(text, sizeof text, "/proc/%d/task/%d/%s", tid, tid, name);
    PK_AUTO_CLOSE int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(fd, text, sizeof text - 1);
    text[PK_MAX(size, 0)] = '\0';
    long number = strtol(text, &end, 10);
    return end == text ? -1 : number;
}

bool pk_sleeper_is_fragile(const struct pk_sleeper *sleeper)
{
    return pk_system_call_is_fragile(first_number(sleeper->tid, "syscall"));
}

bool pk_thread_has_children(int32_t tid)
{
    return first_number(tid, "children") > 0;
}

/* ---- Restarting ---- */

struct code_search {
    uint64_t address;
    bool is_in_libc;
};

static struct pk_error *check_mapping(void *context, const struct pk_mapped_file *file)
{
    struct code_search *search = context;
    if (search->address - file->address < file->length)
        search->is_in_libc = strstr(file->path, "/libc.so") || strstr(file->path, "/libc-2.") ||
                             strstr(file->path, "/ld-musl-");
    return NULL;
}

/* Other code might count on the timeout's register to keep its value. */
static bool may_shorten(const struct pk_sleeper *sleeper, const struct user_regs_struct *registers)
{
    struct pk_thread_status status;
    /* The stop counts as one more sleep. */
    if (!sleeper->asleep_ns || !pk_thread_status_read(sleeper->status_fd, &status) ||
        status.sleeps != sleeper->sleeps + 1)
        return false;
    struct code_search search = {pk_registers_ip(registers), false};
    pk_error_ignore(pk_maps_visit_code(status.pid, sleeper->tid, check_mapping, &search));
    return search.is_in_libc;
}

void pk_sleeper_restart(const struct pk_sleeper *sleeper)
{
    struct user_regs_struct registers;
    if (!pk_registers_get(sleeper->tid, &registers) || !pk_registers_were_interrupted(&registers))
        return;
    bool shortens = may_shorten(sleeper, &registers);
    pk_registers_restart(sleeper->tid, &registers,
                         shortens ? (pk_monotonic_ns() - sleeper->asleep_ns) / NS_PER_MS : 0);
}

/* ---- Siblings ---- */

static bool is_listed(const struct pk_siblings *siblings, int32_t tid)
{
    pk_vec_each(sleeper, &siblings->list)
        if (sleeper->tid == tid)
            return true;
    return false;
}

void pk_siblings_search(struct pk_siblings *siblings, int32_t tid)
{
    if (pk_monotonic_ns() < siblings->search_at_ns)
        return;
    uint64_t used_ns = pk_thread_cpu_ns();
    PK_CLEANUP(pk_vec_free) pk_u32_vec tids = {0};
    pk_system_ids(&tids, "/proc/%d/task", tid);
    pk_vec_each(other, &tids) {
        struct pk_sleeper found = {.tid = (int32_t)*other};
        if (found.tid == tid || is_listed(siblings, found.tid) || !pk_sleeper_is_fragile(&found))
            continue;
        found.status_fd = pk_thread_status_open(found.tid);
        pk_vec_push(&siblings->list, found);
    }
    size_t kept = 0;
    pk_vec_each(sleeper, &siblings->list) {
        struct pk_thread_status status;
        sleeper->has_children = pk_thread_has_children(sleeper->tid);
        if (pk_sleeper_observe(sleeper, &status))
            siblings->list.items[kept++] = *sleeper;
        else
            pk_close_at(&sleeper->status_fd);
    }
    siblings->list.count = kept;
    used_ns = pk_thread_cpu_ns() - used_ns;
    siblings->search_at_ns =
        pk_monotonic_ns() + PK_MAX(SEARCH_SHARE * used_ns, (uint64_t)LEAST_SEARCH_INTERVAL_NS);
}

void pk_siblings_deinit(struct pk_siblings *siblings)
{
    pk_vec_each(sleeper, &siblings->list)
        pk_close_at(&sleeper->status_fd);
    pk_vec_free(&siblings->list);
}
