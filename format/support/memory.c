#include "format/support/memory.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* since Linux 5.14 */
#endif

enum {
    WORTH_PREFAULTING = 32 << 10
};

static pthread_mutex_t exiting = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void pk_out_of_memory(void)
{
    pk_exit_defer();
    quick_exit(PK_FAILED);
}

void pk_exit_defer(void)
{
    pthread_mutex_lock(&exiting);
}

void pk_exit_allow(void)
{
    pthread_mutex_unlock(&exiting);
}

void pk_prefault(void *memory, size_t size)
{
    if (size < WORTH_PREFAULTING)
        return;
    size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
    madvise((char *)memory - into_page, size + into_page, MADV_POPULATE_WRITE);
}

void pk_zero(void *memory, size_t size)
{
    pk_prefault(memory, size);
    memset(memory, 0, size);
}

void *pk_alloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    pk_must(memory);
    return memory;
}

char *pk_strdup(const char *text)
{
    char *copy = strdup(text);
    pk_must(copy);
    return copy;
}

char *pk_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    pk_must(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    return text;
}
