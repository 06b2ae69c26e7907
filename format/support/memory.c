#include "format/support/memory.h"

#include <errno.h>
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

void pk_out_of_memory(void)
{
    fprintf(stderr, "%s: out of memory; raise the limit, or select less of the input\n",
            program_invocation_short_name);
    quick_exit(PK_FAILED);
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
