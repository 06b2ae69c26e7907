#include "readers/process/maps.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "format/command/library.h"
#include "readers/process/remapped.h"

/* One line of the list. Zeroed, it is no mapping. */
struct listed {
    char *line;
    size_t capacity;
    struct pk_mapped_file file; /* its path points into the line */
    bool is_code;
};

static void read_listed(FILE *maps, int32_t pid, struct listed *listed)
{
    struct pk_mapped_file file = {.pid = pid};
    uint64_t end;
    char access[5];
    unsigned major, minor;
    int path_at = 0;
    listed->file = file;
    listed->is_code = false;
    if (!PK_CHECK_MEMORY(getline(&listed->line, &listed->capacity, maps) > 0))
        return;
    char *line = listed->line;
    line[strcspn(line, "\n")] = '\0';
    sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &file.address,
           &end, access, &file.file_offset, &major, &minor, &file.inode, &path_at);
    if (!path_at)
        return;
    file.length = end - file.address;
    file.device = makedev(major, minor);
    file.path = line[path_at] ? line + path_at : "//anon";
    listed->file = file;
    listed->is_code = access[2] == 'x';
}

static bool restore_from(struct pk_mapped_file *file, const struct listed *neighbour)
{
    const char *path = neighbour->file.path;
    return path && *path == '/' && !pk_may_hold_copy(path) &&
           pk_remapped_restore(file, &neighbour->file);
}

struct pk_error *pk_maps_visit_code(int32_t pid, int32_t tid, pk_mapped_file_visitor *visit,
                                    void *context)
{
    PK_AUTO_FREE char *path = pk_format("/proc/%d/task/%d/maps", pid, tid);
    FILE *maps = PK_CHECK_MEMORY(fopen(path, "re"));
    if (!maps)
        return NULL;
    struct listed before = {0}, current = {0}, after = {0};
    struct pk_error *error = NULL;
    for (read_listed(maps, pid, &current); !error && current.file.path;) {
        read_listed(maps, pid, &after);
        struct pk_mapped_file file = current.file;
        if (current.is_code && pk_may_hold_copy(file.path) && !restore_from(&file, &before))
            restore_from(&file, &after);
        if (current.is_code)
            error = visit(context, &file);
        struct listed spare = before;
        before = current;
        current = after;
        after = spare;
    }
    free(before.line);
    free(current.line);
    free(after.line);
    fclose(maps);
    return error;
}
