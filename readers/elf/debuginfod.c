#include "readers/elf/debuginfod.h"

#include <elfutils/debuginfod.h>

#include "readers/elf/library.h"

struct api {
    PK_IMPORTED(debuginfod_begin);
    PK_IMPORTED(debuginfod_end);
    PK_IMPORTED(debuginfod_find_executable);
    PK_IMPORTED(debuginfod_find_debuginfo);
};

static bool load(struct api *api)
{
    const struct pk_import imports[] = {
        PK_IMPORT(api, debuginfod_begin),
        PK_IMPORT(api, debuginfod_end),
        PK_IMPORT(api, debuginfod_find_executable),
        PK_IMPORT(api, debuginfod_find_debuginfo),
        {0},
    };
    struct pk_error *error = pk_library_import(PK_SONAME_debuginfod, imports);
    bool loaded = !error;
    pk_error_free(error);
    return loaded;
}

struct pk_elf_file *pk_debuginfod_fetch(const struct pk_build_id *id, enum pk_download what)
{
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    struct api api;
    if (!id->size || !servers || !servers[strspn(servers, " ")] || !load(&api))
        return NULL;
    debuginfod_client *client = api.debuginfod_begin();
    if (!client)
        return NULL;
    PK_AUTO_FREE char *path = NULL;
    int fd = what == PK_DOWNLOAD_EXECUTABLE
                 ? api.debuginfod_find_executable(client, id->bytes, (int)id->size, &path)
                 : api.debuginfod_find_debuginfo(client, id->bytes, (int)id->size, &path);
    api.debuginfod_end(client);
    PK_CLEANUP(pk_elf_file_close_at)
    struct pk_elf_file *file = pk_elf_file_adopt(fd, path, PK_FILE_MAPPED);
    return file && pk_build_id_equal(&file->build_id, id) ? PK_TAKE(file) : NULL;
}
