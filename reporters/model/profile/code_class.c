#include "reporters/model/profile/code_class.h"

enum pk_code_class pk_code_class_of(const struct pk_places *places, uint32_t place)
{
    struct pk_place row = pk_places_get(places, place);
    const char *dso = pk_places_text(places, row.dso);
    switch (row.kind) {
    case PK_OBJECT_FILE:
        return dso && strstr(dso, ".so") ? PK_CODE_LIBRARY : PK_CODE_PROGRAM;
    case PK_OBJECT_VDSO:
        return PK_CODE_LIBRARY;
    case PK_OBJECT_KERNEL:
    case PK_OBJECT_MODULE:
        return PK_CODE_KERNEL;
    case PK_OBJECT_JIT:
        return PK_CODE_JIT;
    case PK_OBJECT_UNKNOWN: /* folded stacks have names and no objects */
        return row.symbol ? PK_CODE_PROGRAM : PK_CODE_OTHER;
    default:
        return PK_CODE_OTHER;
    }
}
