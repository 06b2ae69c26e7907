/*
 * In a command, an allocation that fails anywhere ends it with a message. libelf, libdw, libiberty
 * and zstd would otherwise pass it off as a missing file, a nameless function or damage, or crash.
 * Only the commands link this, and they still use whichever allocator is preloaded.
 */
#include <dlfcn.h>

#include "format/support/memory.h"

/* Looked up on first use, which comes before any constructor. */
#define NEXT(function)                                              \
    ({                                                              \
        static typeof(function) *_Atomic next;                      \
        if (!next)                                                  \
            next = (typeof(function) *)dlsym(RTLD_NEXT, #function); \
        (typeof(function) *)next;                                   \
    })

static void *granted(void *memory, bool wanted)
{
    pk_must(memory || !wanted);
    return memory;
}

void *malloc(size_t size)
{
    return granted(NEXT(malloc)(size), size);
}

void *calloc(size_t count, size_t size)
{
    return granted(NEXT(calloc)(count, size), count && size);
}

void *realloc(void *memory, size_t size)
{
    return granted(NEXT(realloc)(memory, size), size);
}
