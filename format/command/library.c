#include "format/command/library.h"

#include <dlfcn.h>
#include <string.h>

struct pk_error *pk_library_import(const char *soname, const struct pk_import *imports)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    for (; imports->name; imports++) {
        void *function = library ? dlsym(library, imports->name) : NULL;
        if (!function)
            return pk_fail("%s; install the package that provides %s", dlerror(), soname);
        memcpy(imports->variable, &function, sizeof function);
    }
    return NULL;
}
