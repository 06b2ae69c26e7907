#include "readers/input/folder_files.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "format/command/file_guard.h"
#include "format/command/wall_clock.h"
#include "format/stream.h"

#define SECOND_NS 1000000000ULL

/* ---- Listing ---- */

static int by_number(const void *left, const void *right)
{
    const struct pk_folder_file *a = left, *b = right;
    return PK_COMPARE(a->name.number, b->name.number)
               ?: PK_COMPARE(a->name.is_open, b->name.is_open);
}

static void add_entries(struct pk_kept_folder *folder, DIR *directory)
{
    rewinddir(directory);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct pk_folder_file file;
        struct stat status;
        if (!pk_kept_name_parse(entry->d_name, &file.name))
            continue;
        /* If it has just been renamed, it is finished. */
        file.name.is_open =
            file.name.is_open && fstatat(folder->fd, entry->d_name, &status, 0) == 0;
        file.open_size = file.name.is_open ? (uint64_t)status.st_size : 0;
        pk_vec_push(&folder->files, file);
    }
    pk_vec_sort(&folder->files, by_number);
    size_t kept = 0;
    pk_vec_each(file, &folder->files)
        if (!kept || strcmp(file->name.stem, folder->files.items[kept - 1].name.stem) != 0)
            folder->files.items[kept++] = *file;
    folder->files.count = kept;
}

struct pk_error *pk_kept_list(int fd, struct pk_kept_folder **listed)
{
    PK_CLEANUP(pk_kept_destroy_at) struct pk_kept_folder *folder = PK_NEW(struct pk_kept_folder);
    *listed = NULL;
    folder->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    int own_fd = folder->fd < 0 ? -1 : openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = own_fd < 0 ? NULL : fdopendir(own_fd);
    if (!directory) {
        struct pk_error *error = pk_fail_errno(errno, "cannot list the folder");
        pk_close_at(&own_fd);
        return error;
    }
    add_entries(folder, directory);
    /* A file that is renamed meanwhile can be missed under both names. */
    const struct pk_folder_file *files = folder->files.items;
    size_t count = folder->files.count;
    if (!count || files[count - 1].name.number - files[0].name.number >= count)
        add_entries(folder, directory);
    closedir(directory);
    if (folder->files.count)
        *listed = PK_TAKE(folder);
    return NULL;
}

void pk_kept_destroy(struct pk_kept_folder *folder)
{
    if (!folder)
        return;
    pk_close_at(&folder->fd);
    pk_vec_free(&folder->files);
    free(folder);
}

/* ---- Opening ---- */

static int open_as(const struct pk_kept_folder *folder, struct pk_kept_name name, bool is_open)
{
    name.is_open = is_open;
    return openat(folder->fd, pk_kept_name_text(&name).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

struct pk_error *pk_kept_open(const struct pk_kept_folder *folder,
                              const struct pk_folder_file *file, int *fd)
{
    *fd = file->name.is_open ? open_as(folder, file->name, true) : -1;
    if (*fd < 0 && (!file->name.is_open || errno == ENOENT))
        *fd = open_as(folder, file->name, false);
    struct stat status;
    if (*fd < 0 || fstat(*fd, &status) < 0)
        return errno == ENOENT ? NULL : pk_fail_errno(errno, "cannot read %s", file->name.stem);
    return S_ISREG(status.st_mode) ? pk_guard_input(&status)
                                   : pk_fail("%s is not a regular file", file->name.stem);
}

bool pk_kept_source(const struct pk_folder_file *file, int fd, struct pk_source *source)
{
    pk_source_init(source, fd);
    source->is_growing = file->name.is_open;
    bool has_grown = file->name.is_open && source->size > file->open_size;
    if (has_grown)
        source->size = file->open_size;
    return has_grown;
}

/* ---- Times ---- */

bool pk_kept_may_hold(const struct pk_kept_folder *folder, const struct pk_folder_file *file,
                      const pk_range_vec *limits)
{
    const uint64_t longest_wait_piece_ns = SECOND_NS, longest_file_ns = 61 * SECOND_NS;
    assert(folder->has_end);
    bool is_last = file + 1 == folder->files.items + folder->files.count;
    uint64_t own_ns = pk_kept_name_unix_ns(&file->name);
    uint64_t next_ns = is_last ? folder->end.wall_span.last : pk_kept_name_unix_ns(&file[1].name);
    /* The clock may have been set either way, within the file or after it. */
    uint64_t first_ns = PK_MIN(own_ns, next_ns - PK_MIN(next_ns, longest_file_ns));
    uint64_t last_ns = is_last ? UINT64_MAX : PK_MAX(own_ns + longest_file_ns, next_ns) + SECOND_NS;
    first_ns -= PK_MIN(first_ns, longest_wait_piece_ns);
    pk_vec_each(limit, limits)
        if (limit->first <= last_ns && limit->last >= first_ns)
            return true;
    return false;
}

static struct pk_folder_end end_at(const struct pk_run *run, uint64_t time_ns)
{
    struct pk_folder_end end = {.wall_span.last = pk_run_unix_ns(run, time_ns),
                                .run_id = {run->id[0], run->id[1]},
                                .steady_ns = run->wall_ns + time_ns - run->start_ns};
    for (struct pk_wall_stretch stretch = {0}; pk_wall_next_stretch(run, &stretch);) {
        __int128_t ahead_ns = stretch.offset_ns + run->start_ns - run->wall_ns;
        end.most_ahead_ns = (uint64_t)PK_MAX((__int128_t)end.most_ahead_ns, ahead_ns);
        end.most_back_ns = (uint64_t)PK_MAX((__int128_t)end.most_back_ns, -ahead_ns);
    }
    return end;
}

/* Does nothing if the file has no timed record. */
static struct pk_error *find_end_in(struct pk_kept_folder *folder,
                                    const struct pk_folder_file *file)
{
    PK_AUTO_CLOSE int fd = -1;
    PK_TRY(pk_kept_open(folder, file, &fd));
    PK_CLEANUP(pk_source_deinit) struct pk_source source;
    pk_kept_source(file, fd, &source);
    PK_CLEANUP(pk_reader_destroy_at) struct pk_reader *reader = NULL;
    PK_TRY(pk_reader_create_on(&source, 0, &reader));
    for (struct pk_item item = {0}; source.size && item.kind != PK_ITEM_STREAM_END;) {
        PK_TRY(pk_error_wrap(pk_reader_next(reader, &item), "%s", file->name.stem));
        if (item.kind != PK_ITEM_RECORDS || item.extent.last_ns == PK_NO_TIME)
            continue;
        folder->has_end = true;
        if (item.run->wall_ns)
            folder->end = end_at(item.run, item.extent.last_ns);
    }
    return NULL;
}

struct pk_error *pk_kept_find_end(struct pk_kept_folder *folder)
{
    for (size_t i = folder->files.count; i && !folder->has_end; i--)
        PK_TRY(find_end_in(folder, &folder->files.items[i - 1]));
    folder->has_end = true;
    struct pk_range *span = &folder->end.wall_span;
    span->first = PK_MIN(pk_kept_name_unix_ns(&folder->files.items->name), span->last);
    return NULL;
}
