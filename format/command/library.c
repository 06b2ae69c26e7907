#include "format/command/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

struct pk_error *pk_library_import(const char *soname, const struct pk_import *imports)
{
    void *library = PK_CHECK_MEMORY(dlopen(soname, RTLD_LAZY | RTLD_LOCAL));
    for (; imports->name; imports++) {
        void *function = library ? dlsym(library, imports->name) : NULL;
        if (!function)
            return pk_fail("%s; install the package that provides %s", dlerror(), soname);
        memcpy(imports->variable, &function, sizeof function);
    }
    return NULL;
}

static _Thread_local volatile sig_atomic_t is_inside;
static struct sigaction earlier_on_abort, earlier_on_fault;

/* Any other crash happens again on return, and meets the earlier handler. */
static void on_crash(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (is_inside && errno == ENOMEM)
        pk_out_of_memory();
    sigaction(number, number == SIGABRT ? &earlier_on_abort : &earlier_on_fault, NULL);
    if (info->si_code <= 0) /* it was sent, not caused */
        raise(number);
}

static void catch_crashes(void)
{
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGABRT, &action, &earlier_on_abort);
    sigaction(SIGSEGV, &action, &earlier_on_fault);
}

bool pk_library_enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_crashes);
    bool was_inside = is_inside;
    is_inside = true;
    errno = 0;
    return was_inside;
}

void pk_library_leave(const bool *was_inside)
{
    is_inside = *was_inside;
}
