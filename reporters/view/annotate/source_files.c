#include "reporters/view/annotate/source_files.h"

#include <errno.h>
#include <sys/stat.h>

#include "format/command/library.h"
#include "format/command/output.h"
#include "format/support/source.h"
#include "readers/elf/elf_file.h"

enum {
    MAX_FILE_BYTES = 64 << 20,
    MAX_SHOWN_BYTES = 1000, /* of a line */
    TAB_WIDTH = 8,
};

void pk_source_files_deinit(struct pk_source_files *files)
{
    pk_vec_each(file, &files->files)
        pk_vec_free(&file->lines);
    pk_vec_free(&files->files);
    pk_strings_deinit(&files->paths);
    pk_arena_deinit(&files->arena);
}

uint64_t pk_file_changed_ns(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return UINT64_MAX;
    if (status.st_mtim.tv_sec < 0)
        return 0;
    return (uint64_t)status.st_mtim.tv_sec * 1000000000U + (uint64_t)status.st_mtim.tv_nsec;
}

/* The path comes from a recording, so it may name a FIFO, a device or an endless file in /proc. */
static bool is_source(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
           status.st_size <= MAX_FILE_BYTES;
}

/* NULL when there is none. The caller frees it. */
static char *find(const struct pk_source_files *files, const char *path)
{
    for (const char *tail = path; files->folder && tail; tail = strchr(tail + 1, '/')) {
        PK_AUTO_FREE char *moved = pk_format("%s/%s", files->folder, tail + (*tail == '/'));
        if (is_source(moved))
            return PK_TAKE(moved);
    }
    PK_AUTO_FREE char *rooted = files->symfs ? pk_format("%s/%s", files->symfs, path) : NULL;
    if (rooted && is_source(rooted))
        return PK_TAKE(rooted);
    return is_source(path) ? pk_strdup(path) : NULL;
}

static const char *keep_line(struct pk_source_files *files, struct pk_bytes line, bool is_first)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t at = is_first && line.size >= 3 && memcmp(line.data, byte_order_mark, 3) == 0 ? 3 : 0;
    char shown[MAX_SHOWN_BYTES + TAB_WIDTH];
    size_t size = 0;
    for (; at < line.size && size < MAX_SHOWN_BYTES; at++) {
        size_t count = line.data[at] == '\t' ? TAB_WIDTH - size % TAB_WIDTH : 1;
        memset(shown + size, strchr("\t\r\n", line.data[at]) ? ' ' : line.data[at], count);
        size += count;
    }
    while (size && shown[size - 1] == ' ')
        size--;
    return pk_arena_copy(&files->arena, shown, size);
}

static struct pk_error *read_lines(struct pk_source_files *files, const char *path,
                                   pk_text_vec *lines)
{
    PK_AUTO_CLOSE int fd = pk_open_regular(path);
    if (fd < 0)
        return pk_fail_errno(errno, "Source file %s cannot be read", path);
    PK_CLEANUP(pk_source_deinit) struct pk_source source;
    pk_source_init(&source, fd);
    while (source.offset < MAX_FILE_BYTES) {
        struct pk_bytes line;
        PK_TRY(pk_error_wrap(pk_source_line(&source, MAX_FILE_BYTES, &line), "Source %s", path));
        if (!line.size)
            break;
        pk_vec_push(lines, keep_line(files, line, !lines->count));
    }
    return NULL;
}

static struct pk_error *load(struct pk_source_files *files, const char *path, pk_text_vec *lines)
{
    PK_AUTO_FREE char *found = find(files, path);
    if (!found)
        return pk_fail("Source file %s is missing; see %s --source-dir", path,
                       program_invocation_short_name);
    if (pk_file_changed_ns(found) > files->built_ns)
        return pk_fail("Source file %s is newer than the binary, so it is left out; "
                       "see %s --newer-source",
                       found, program_invocation_short_name);
    return read_lines(files, found, lines);
}

const char *pk_source_files_line(struct pk_source_files *files, const char *path, uint32_t number)
{
    if (!path || !*path || !number)
        return NULL;
    uint32_t id = pk_strings_intern_text(&files->paths, path);
    bool is_new = id >= files->files.count;
    pk_vec_extend(&files->files, (size_t)id + 1);
    struct pk_source_file *file = &files->files.items[id];
    struct pk_error *error = is_new ? load(files, path, &file->lines) : NULL;
    if (error)
        file->problem = pk_arena_strdup(&files->arena, error->message);
    pk_error_ignore(error);
    return number <= file->lines.count ? file->lines.items[number - 1] : NULL;
}
