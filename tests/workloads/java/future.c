/* Makes the JVM that loads it claim to be version 99. */
#include <dlfcn.h>
#include <string.h>

struct entry {
    const char *type, *field, *field_type;
    long is_static, offset;
    int *address;
};

static __attribute__((constructor)) void change_version(void)
{
    struct entry **table = dlsym(dlopen("libjvm.so", RTLD_NOW | RTLD_NOLOAD), "gHotSpotVMStructs");
    for (struct entry *entry = *table; entry->type; entry++)
        if (strcmp(entry->field, "_vm_major_version") == 0)
            *entry->address = 99;
}
