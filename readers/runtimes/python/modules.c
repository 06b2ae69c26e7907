#include "readers/runtimes/python/modules.h"

#include <unistd.h>

enum {
    MOST_FOLDERS = 1 << 16,
    MOST_NESTED = 16,
};

void pk_python_modules_deinit(struct pk_python_modules *modules)
{
    pk_strings_deinit(&modules->folders);
    pk_vec_free(&modules->starts);
}

static bool is_package(const char *root, const char *path, size_t folder_size)
{
    PK_AUTO_FREE char *marker = pk_format("%s%.*s/__init__.py", root, (int)folder_size, path);
    return access(marker, F_OK) == 0;
}

/* Where the name of the outermost package around the file begins in `path`; else the file's own. */
static size_t package_start(int32_t pid, const char *path, size_t folder_size)
{
    PK_AUTO_FREE char *root = pk_format("/proc/%d/root", pid);
    if (access(root, F_OK) != 0) /* it has ended, and most likely had our root */
        *root = '\0';
    for (int i = 0; i < MOST_NESTED && folder_size && is_package(root, path, folder_size); i++)
        folder_size = (size_t)((const char *)memrchr(path, '/', folder_size) - path);
    return folder_size + 1;
}

char *pk_python_object_of(struct pk_python_modules *modules, int32_t pid, const char *path)
{
    if (*path != '/')
        return pk_strdup(path);
    if (modules->starts.count == MOST_FOLDERS) {
        pk_strings_clear(&modules->folders);
        modules->starts.count = 0;
    }
    size_t folder_size = (size_t)(strrchr(path, '/') - path);
    uint32_t folder = pk_strings_intern(&modules->folders, path, folder_size);
    pk_vec_extend(&modules->starts, folder + (size_t)1);
    uint32_t *start = &modules->starts.items[folder];
    *start = *start ?: (uint32_t)package_start(pid, path, folder_size);
    if (*start > folder_size)
        return pk_strdup(path);
    char *name = pk_strdup(path + *start);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    return name;
}
