#include "readers/process/maps.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "format/command/library.h"

/* The path then points into `line`. False unless the mapping holds code. */
static bool parse_code_mapping(const char *line, struct pk_mapped_file *file)
{
    uint64_t end;
    char access[5];
    unsigned major, minor;
    int path_at = 0;
    sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &file->address,
           &end, access, &file->file_offset, &major, &minor, &file->inode, &path_at);
    if (!path_at || access[2] != 'x')
        return false;
    file->length = end - file->address;
    file->device = makedev(major, minor);
    file->path = line[path_at] ? line + path_at : "//anon";
    return true;
}

struct pk_error *pk_maps_visit_code(int32_t pid, int32_t tid, pk_mapped_file_visitor *visit,
                                    void *context)
{
    PK_AUTO_FREE char *path = pk_format("/proc/%d/task/%d/maps", pid, tid);
    FILE *maps = PK_CHECK_MEMORY(fopen(path, "re"));
    if (!maps)
        return NULL;
    PK_AUTO_FREE char *line = NULL;
    struct pk_error *error = NULL;
    for (size_t capacity = 0; !error && PK_CHECK_MEMORY(getline(&line, &capacity, maps) > 0);) {
        struct pk_mapped_file file = {.pid = pid};
        line[strcspn(line, "\n")] = '\0';
        if (parse_code_mapping(line, &file))
            error = visit(context, &file);
    }
    fclose(maps);
    return error;
}
