/* System calls, from raw_syscalls:* or else syscalls:*. A thread is in at most one. */
#include <inttypes.h>

#include "filters/spans/pairing/pairer.h"
#include "filters/spans/runtime_code.h"
#include "format/command/notes.h"
#include "format/support/scanner.h"

enum {
    MAX_ERRNO = 4095,
    FIRST_KERNEL_ERRNO = 512,
    X86_64_EXECVE = 59,
    I386_EXECVE = 11,
};

enum {
    NUMBER,
    RESULT,
};

#define NO_NUMBER UINT64_MAX

const char *pk_errno_name(uint32_t error)
{
    /* A tracer sees these, though a program does not. */
    static const char *const kernels[] = {"ERESTARTSYS",
                                          "ERESTARTNOINTR",
                                          "ERESTARTNOHAND",
                                          "ENOIOCTLCMD",
                                          "ERESTART_RESTARTBLOCK",
                                          "EPROBE_DEFER",
                                          "EOPENSTALE",
                                          "ENOPARAM",
                                          NULL,
                                          "EBADHANDLE",
                                          "ENOTSYNC",
                                          "EBADCOOKIE",
                                          "ENOTSUPP",
                                          "ETOOSMALL",
                                          "ESERVERFAULT",
                                          "EBADTYPE",
                                          "EJUKEBOX",
                                          "EIOCBQUEUED",
                                          "ERECALLCONFLICT"};
    if (error - FIRST_KERNEL_ERRNO < PK_COUNT(kernels))
        return kernels[error - FIRST_KERNEL_ERRNO];
    return error && error <= MAX_ERRNO ? strerrorname_np((int)error) : NULL;
}

/* ---- Names ---- */

static uint64_t process_key(struct pk_span_thread id)
{
    return (uint32_t)(id.pid == PK_NO_PID ? id.tid : id.pid);
}

void pk_syscalls_set_compat(struct pk_spans *spans, struct pk_span_thread id, bool is_compat)
{
    if (is_compat)
        pk_map_put(&spans->compat_processes, process_key(id), true);
    else
        pk_map_remove(&spans->compat_processes, process_key(id));
}

bool pk_syscalls_is_compat(const struct pk_spans *spans, struct pk_span_thread id)
{
    return pk_map_get(&spans->compat_processes, process_key(id));
}

static uint32_t add_name(struct pk_spans *spans, bool is_compat, uint64_t number)
{
    enum pk_call_abi abi = spans->abi;
    if (is_compat && abi != PK_CALLS_I386)
        abi = abi == PK_CALLS_X86_64 ? PK_CALLS_I386 : PK_CALLS_UNKNOWN;
    if (spans->guesses_abi && pk_pairer_wants(spans, PK_SPAN_SYSCALL))
        pk_note("warning: the recording does not name its architecture, so system calls are "
                "named as on this machine");
    spans->guesses_abi = false;
    struct pk_bytes name = pk_system_call_name(abi, (int32_t)number);
    PK_AUTO_FREE char *nameless = pk_format("syscall_%#" PRIx32, (uint32_t)number);
    return pk_pairer_intern(spans, name.size ? name : pk_text_of(nameless));
}

static inline uint32_t name_of(struct pk_spans *spans, struct pk_span_thread id, uint64_t number)
{
    bool is_compat = spans->compat_processes.count && pk_syscalls_is_compat(spans, id);
    uint64_t key = pk_pair(is_compat, (uint32_t)number);
    uint64_t name = pk_map_get(&spans->syscall_names, key);
    if (!name)
        pk_map_put(&spans->syscall_names, key, name = add_name(spans, is_compat, number));
    return (uint32_t)name;
}

static bool is_one_of(const struct pk_spans *spans, uint32_t name, const char *const *names)
{
    return pk_matches_any(pk_spans_text(spans, name), names);
}

/* ---- Pairing ---- */

void pk_syscalls_cut(struct pk_spans *spans, struct pk_paired_thread *thread, uint64_t end_ns)
{
    static const char *const final_calls[] = {"exit", "exit_group", NULL};
    if (thread->in_syscall && pk_pairer_wants(spans, PK_SPAN_SYSCALL) &&
        !is_one_of(spans, thread->syscall.name, final_calls))
        pk_open_span_deliver(spans, &thread->syscall, NULL, end_ns, 0);
    thread->in_syscall = false;
}

static void enter(struct pk_spans *spans, struct pk_bound_event *bound,
                  const struct pk_trace_event *event)
{
    struct pk_paired_thread *thread = pk_pairer_own_thread(spans, event->thread);
    uint64_t number = NO_NUMBER;
    if (!thread || (!bound->name && !pk_bound_number(spans, bound, event, NUMBER, &number)))
        return;
    struct pk_open_span *call = &thread->syscall;
    if (thread->in_syscall)
        pk_syscalls_cut(spans, thread, call->start_ns);
    pk_open_span_init(spans, call, event);
    call->kind = PK_SPAN_SYSCALL;
    call->name = bound->name ?: name_of(spans, thread->id, number);
    call->number = number;
    thread->in_syscall = thread->has_made_syscall = true;
}

/* An exit whose number or name is not that of the thread's open call. Returns the call's thread. */
static struct pk_paired_thread *match_odd_exit(struct pk_spans *spans,
                                               struct pk_paired_thread *thread, uint32_t name,
                                               const struct pk_trace_event *event, uint64_t number)
{
    static const char *const execs[] = {"execve", "execveat", NULL};
    /* A return from a signal handler, and a call that seccomp refuses, leave as number -1. */
    if (!name)
        return thread->in_syscall ? thread : NULL;
    bool was_exec = thread->in_syscall && is_one_of(spans, thread->syscall.name, execs);
    /* On x86 every exec leaves as the execve of the new program's kind. */
    if (was_exec && spans->abi == PK_CALLS_X86_64 &&
        (number == X86_64_EXECVE || number == I386_EXECVE)) {
        pk_syscalls_set_compat(spans, thread->id, number == I386_EXECVE);
        return thread;
    }
    if (!is_one_of(spans, name, execs))
        return NULL;
    if (!was_exec)
        thread = pk_pairer_exec(spans, thread, event->time_ns);
    return thread->in_syscall && is_one_of(spans, thread->syscall.name, execs) ? thread : NULL;
}

static void leave_unentered(struct pk_spans *spans, struct pk_span span, uint64_t result,
                            const struct pk_trace_event *event)
{
    static const char *const forks[] = {"clone", "clone3", "fork", "vfork", NULL};
    struct pk_paired_thread *thread = pk_pairer_own_thread(spans, event->thread);
    span.start_ns = thread->has_made_syscall
                        ? event->time_ns
                        : pk_pairer_unseen_start(spans, thread, event->time_ns);
    pk_syscalls_cut(spans, thread, thread->syscall.start_ns);
    thread->has_made_syscall = true;
    /* A child returns from a call that only its parent made. */
    if (span.name && pk_pairer_wants(spans, PK_SPAN_SYSCALL) &&
        (result || !is_one_of(spans, span.name, forks)))
        pk_pairer_deliver_unbegun(spans, span, event);
}

static void leave(struct pk_spans *spans, struct pk_bound_event *bound,
                  const struct pk_trace_event *event)
{
    struct pk_paired_thread *thread = pk_pairer_own_thread(spans, event->thread);
    uint64_t number = NO_NUMBER, result;
    if (!thread || (!bound->name && !pk_bound_number(spans, bound, event, NUMBER, &number)) ||
        !pk_bound_number(spans, bound, event, RESULT, &result))
        return;
    /* A 32-bit program's result may come without its sign. */
    if (spans->compat_processes.count && pk_syscalls_is_compat(spans, thread->id))
        result = (uint64_t)(int64_t)(int32_t)result;
    uint32_t error = -result <= MAX_ERRNO ? (uint32_t)-result : 0;
    if (!thread->in_syscall ||
        (bound->name ? bound->name != thread->syscall.name : number != thread->syscall.number)) {
        uint32_t name = bound->name ?: (int32_t)number < 0 ? 0 : name_of(spans, thread->id, number);
        if (!(thread = match_odd_exit(spans, thread, name, event, number))) {
            struct pk_span span = {.kind = PK_SPAN_SYSCALL, .name = name, .error = error};
            leave_unentered(spans, span, result, event);
            return;
        }
    }
    thread->in_syscall = false;
    if (pk_pairer_wants(spans, PK_SPAN_SYSCALL))
        pk_open_span_deliver(spans, &thread->syscall, event, event->time_ns, error);
}

/* Where a run has both sorts of event, each call is there twice. */
static bool name_after_event(struct pk_spans *spans, const char *event, uint32_t *name)
{
    const char *handler = strchr(pk_event_short_name(event) + strlen("sys_"), '_') + 1;
    if (pk_pairer_has_event(spans, "sys_enter") && pk_pairer_has_event(spans, "sys_exit"))
        return false;
    *name = pk_strings_intern_text(&spans->texts, pk_system_call_of_handler(handler));
    return true;
}

/* A wait without a stack is named after its system call. */
#define KINDS (PK_SPAN_BIT(PK_SPAN_SYSCALL) | PK_SPAN_BIT(PK_SPAN_WAIT))

const struct pk_event_role pk_syscall_roles[] = {
    {"sys_enter", KINDS, enter, .fields = {[NUMBER] = "id"}},
    {"sys_exit", KINDS, leave, .fields = {[NUMBER] = "id", [RESULT] = "ret"}},
    {"sys_enter_?*", KINDS, enter, .accepts = name_after_event},
    {"sys_exit_?*", KINDS, leave, {[RESULT] = "ret"}, name_after_event},
    {0},
};
