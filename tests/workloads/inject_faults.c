/*
 * A library to preload, which fails one allocation, mapping, write or thread of a command.
 *
 * A site is such a call together with its nearest callers, in pk or in a library. With FAULT_LIST,
 * each site is appended to that file when it is first met. With FAULT_SITE, that site fails once.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

enum {
    SITE_DEPTH = 7, /* counting this library's two frames */
    SEEN_SLOTS = 1 << 16,
    PAGE_MASK = 0xfff,
};

/* glibc's own names for its allocator. */
void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");

static int list_fd = -1;
static _Atomic uint64_t doomed_site;
static _Atomic uint64_t seen[SEEN_SLOTS];

__attribute__((constructor)) static void read_orders(void)
{
    const char *list = getenv("FAULT_LIST"), *site = getenv("FAULT_SITE");
    if (list)
        list_fd = open(list, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    if (site)
        doomed_site = strtoull(site, NULL, 16);
    unsetenv("LD_PRELOAD");
}

struct walk {
    uint64_t site;
    int depth;
};

/* An offset within a page is the same wherever the code is loaded. */
static _Unwind_Reason_Code add_caller(struct _Unwind_Context *frame, void *context)
{
    struct walk *walk = context;
    walk->site = (walk->site + (_Unwind_GetIP(frame) & PAGE_MASK) + 1) * 0x9e3779b97f4a7c15U;
    return ++walk->depth < SITE_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void list_site(uint64_t site, const char *call)
{
    if (atomic_exchange(&seen[(site >> 32) % SEEN_SLOTS], site) == site)
        return;
    char line[64];
    syscall(SYS_write, list_fd, line, snprintf(line, sizeof line, "%s %" PRIx64 "\n", call, site));
}

__attribute__((noinline)) static bool fails(const char *call, int errnum)
{
    if (list_fd < 0 && !doomed_site)
        return false;
    struct walk walk = {0};
    _Unwind_Backtrace(add_caller, &walk);
    if (list_fd >= 0)
        list_site(walk.site, call);
    if (!atomic_compare_exchange_strong(&doomed_site, &walk.site, 0))
        return false;
    errno = errnum;
    return true;
}

void *malloc(size_t size)
{
    return fails("allocate", ENOMEM) ? NULL : real_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails("allocate", ENOMEM) ? NULL : real_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return size && fails("allocate", ENOMEM) ? NULL : real_realloc(memory, size);
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return fails("map", ENOMEM)
               ? MAP_FAILED
               : (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

ssize_t write(int fd, const void *data, size_t size)
{
    return fd != STDERR_FILENO && fails("write", ENOSPC) ? -1 : syscall(SYS_write, fd, data, size);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    return fails("write", ENOSPC) ? -1 : syscall(SYS_pwrite64, fd, data, size, offset);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *),
                   void *context)
{
    typeof(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    return fails("thread", EAGAIN) ? EAGAIN : create(thread, attributes, work, context);
}
