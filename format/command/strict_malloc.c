/*
 * In a command, an allocation that fails anywhere ends it with a message. libelf, libdw, libiberty
 * and zstd would otherwise pass it off as a missing file, a nameless function or damage, or crash.
 * Only the commands link this, and they still use whichever allocator is preloaded.
 */
#include <dlfcn.h>

#include "format/command/ration.h"
#include "format/support/memory.h"

#ifdef PK_ON_SANITIZER
#define NEXT(function)                                    \
    ({                                                    \
        extern typeof(function) __interceptor_##function; \
        __interceptor_##function;                         \
    })
#else
/* Looked up on first use, which comes before any constructor. */
#define NEXT(function)                                              \
    ({                                                              \
        static typeof(function) *_Atomic next;                      \
        if (!next)                                                  \
            next = (typeof(function) *)dlsym(RTLD_NEXT, #function); \
        (typeof(function) *)next;                                   \
    })
#endif

static bool is_within_ration(size_t size)
{
    struct pk_ration *ration = pk_ration;
    if (!ration || size < ration->least)
        return true;
    if (size > PK_MIN(ration->largest, ration->left))
        return false;
    ration->left -= size;
    return true;
}

static void *granted(void *memory, bool wanted)
{
    pk_must(memory || !wanted);
    return memory;
}

void *malloc(size_t size)
{
    return is_within_ration(size) ? granted(NEXT(malloc)(size), size) : NULL;
}

void *calloc(size_t count, size_t size)
{
    return is_within_ration(count * size) ? granted(NEXT(calloc)(count, size), count && size)
                                          : NULL;
}

void *realloc(void *memory, size_t size)
{
    return is_within_ration(size) ? granted(NEXT(realloc)(memory, size), size) : NULL;
}
