#include "filters/keep/store.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <time.h>

#include "filters/keep/survey.h"
#include "format/command/file_guard.h"
#include "format/command/notes.h"
#include "format/support/scanner.h"

#define SECOND_NS 1000000000U

enum {
    PRIVATE = S_IRUSR | S_IWUSR,
    AWAITS_EXEC = S_IXUSR, /* gzip and xz refuse a file with the sticky or a set-id bit */
    FILE_FLAGS = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
    USUAL_BLOCK_SIZE = 4096,
};

static struct pk_kept_name_text name_of(const struct pk_kept_file *file)
{
    return pk_kept_name_text(&file->name);
}

char *pk_store_path(const struct pk_store *store, const struct pk_kept_file *file)
{
    const char *folder = store->options.path;
    return pk_format("%s%s%s%s", *folder == '-' ? "./" : "", folder,
                     pk_text_ends(pk_text_of(folder), "/") ? "" : "/", name_of(file).text);
}

static struct pk_error *fail_on(const struct pk_store *store, const struct pk_kept_file *file,
                                int errnum, const char *verb)
{
    PK_AUTO_FREE char *path = pk_store_path(store, file);
    return pk_fail_errno(errnum, "cannot %s %s", verb, path);
}

static uint64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

static uint64_t in_blocks(const struct pk_store *store, uint64_t size)
{
    return (size + store->block_size - 1) / store->block_size * store->block_size;
}

int pk_store_read(const struct pk_store *store, const struct pk_kept_file *file)
{
    return openat(store->folder_fd, name_of(file).text, O_RDONLY | FILE_FLAGS);
}

struct pk_kept_file *pk_store_find(struct pk_store *store, uint64_t number)
{
    pk_vec_each(file, &store->files)
        if (file->name.number == number)
            return file;
    return NULL;
}

/* ---- Taking the folder over ---- */

static int compare_files(const void *first, const void *second)
{
    return strcmp(((const struct pk_kept_file *)first)->name.stem,
                  ((const struct pk_kept_file *)second)->name.stem);
}

static uint64_t expiry_of(const struct pk_store *store, const struct stat *status)
{
    uint64_t written_ns =
        (uint64_t)PK_MAX(status->st_mtim.tv_sec, 0) * SECOND_NS + (uint64_t)status->st_mtim.tv_nsec;
    uint64_t wall_ns = now_ns(CLOCK_REALTIME);
    uint64_t age_ns = wall_ns - PK_MIN(written_ns, wall_ns);
    uint64_t max_age_ns = store->options.max_age_ns;
    return now_ns(CLOCK_BOOTTIME) + max_age_ns - PK_MIN(age_ns, max_age_ns);
}

/* A name proves little, so the file must also be this user's and state its own number. */
static void consider(struct pk_store *store, const char *name)
{
    struct pk_kept_file file = {0};
    if (!pk_kept_name_parse(name, &file.name))
        return;
    store->next_number = PK_MAX(store->next_number, file.name.number + 1);
    PK_AUTO_CLOSE int fd = pk_store_read(store, &file);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid() ||
        !(pk_survey_is_file(fd, file.name.number) ||
          (file.name.is_open && pk_survey_is_stub(fd)))) {
        PK_AUTO_FREE char *path = pk_store_path(store, &file);
        pk_note("%s is not a file that this user's pkkeep made; it stays, and is not counted",
                path);
        return;
    }
    file.size = (uint64_t)status.st_size;
    file.expires_ns = expiry_of(store, &status);
    file.awaits_exec = status.st_mode & AWAITS_EXEC;
    store->used += in_blocks(store, file.size);
    pk_vec_push(&store->files, file);
}

static struct pk_error *list_files(struct pk_store *store)
{
    struct dirent **entries;
    int count = scandirat(store->folder_fd, ".", &entries, NULL, NULL);
    if (count < 0)
        return pk_fail_errno(errno, "cannot list %s", store->options.path);
    for (int i = 0; i < count; i++) {
        consider(store, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    pk_vec_sort(&store->files, compare_files);
    return NULL;
}

struct pk_error *pk_store_open(struct pk_store *store, const struct pk_keep_options *options)
{
    const char *path = options->path;
    store->options = *options;
    store->next_number = 1;
    if (mkdir(path, S_IRWXU) < 0 && errno != EEXIST)
        return pk_fail_errno(errno, "cannot make the folder %s", path);
    store->folder_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statvfs disk;
    if (store->folder_fd < 0 || fstatvfs(store->folder_fd, &disk) < 0)
        return pk_fail_errno(errno, "cannot open the folder %s", path);
    if (faccessat(store->folder_fd, ".", W_OK, AT_EACCESS) < 0)
        return pk_fail_errno(errno, "cannot write in %s", path);
    if (flock(store->folder_fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK
                   ? pk_fail("another pkkeep is writing to %s; stop it, or give another folder",
                             path)
                   : pk_fail_errno(errno, "cannot lock %s", path);
    /* Some file systems give the size of a transfer here, which files do not round up to. */
    store->block_size = PK_MAX(PK_MIN(disk.f_frsize, (uint64_t)USUAL_BLOCK_SIZE), 1U);
    return list_files(store);
}

void pk_store_deinit(struct pk_store *store)
{
    pk_close_at(&store->fd);
    pk_close_at(&store->folder_fd);
    pk_vec_free(&store->files);
}

/* ---- Making room ---- */

static void forget(struct pk_store *store, struct pk_kept_file *file)
{
    assert(store->used >= in_blocks(store, file->size));
    store->used -= in_blocks(store, file->size);
    store->files.count--;
    memmove(file, file + 1,
            (size_t)(store->files.items + store->files.count - file) * sizeof *file);
}

static struct pk_error *delete_file(struct pk_store *store, const struct pk_kept_file *file)
{
    if (unlinkat(store->folder_fd, name_of(file).text, 0) < 0)
        return errno == ENOENT ? NULL : fail_on(store, file, errno, "delete");
    if (file->awaits_exec && file->size && store->options.exec) {
        PK_AUTO_FREE char *path = pk_store_path(store, file);
        pk_note("%s was evicted before --exec had succeeded on it", path);
    }
    return NULL;
}

static struct pk_error *evict_oldest(struct pk_store *store)
{
    assert(store->files.count);
    PK_TRY(delete_file(store, store->files.items));
    forget(store, store->files.items);
    return NULL;
}

/* The cap covers the folder's own blocks too, and the one that a new name may add. */
static uint64_t cap_on_files(const struct pk_store *store)
{
    struct stat status = {0};
    uint64_t cap = store->options.max_size;
    if (!cap)
        return UINT64_MAX;
    fstat(store->folder_fd, &status);
    uint64_t own = in_blocks(store, (uint64_t)status.st_size) + 2 * store->block_size;
    return cap - PK_MIN(own, cap);
}

uint64_t pk_store_capacity(const struct pk_store *store)
{
    struct statvfs disk;
    uint64_t cap = cap_on_files(store);
    /* A file system without a size states no blocks. */
    if (fstatvfs(store->folder_fd, &disk) < 0 || !disk.f_blocks)
        return cap;
    return PK_MIN(cap, store->used + disk.f_bavail * disk.f_frsize);
}

static struct pk_error *make_room(struct pk_store *store, uint64_t more)
{
    uint64_t cap = cap_on_files(store);
    while (store->used + more > cap && store->files.count)
        PK_TRY(evict_oldest(store));
    return more && store->used + more > cap ? fail_on(store, &store->open, ENOSPC, "write") : NULL;
}

struct pk_error *pk_store_trim(struct pk_store *store, uint64_t latest_ns)
{
    uint64_t max_age_ns = store->options.max_age_ns, boot_ns = now_ns(CLOCK_BOOTTIME);
    size_t expired = 0;
    for (size_t i = 0; max_age_ns && i < store->files.count; i++) {
        const struct pk_kept_file *file = &store->files.items[i];
        if ((expired == i && file->expires_ns <= boot_ns) ||
            (file->last_ns && latest_ns > file->last_ns && latest_ns - file->last_ns > max_age_ns))
            expired = i + 1;
    }
    while (expired--)
        PK_TRY(evict_oldest(store));
    return make_room(store, 0);
}

static bool is_full(int errnum)
{
    return errnum == ENOSPC || errnum == EDQUOT;
}

bool pk_store_lacks_room(const struct pk_error *error)
{
    return error && is_full(error->errnum);
}

/* After a call on the open file has failed. NULL means that it is worth another try. */
static struct pk_error *yield_room(struct pk_store *store, int errnum, const char *verb)
{
    if (errnum == EINTR)
        return NULL;
    if (is_full(errnum) && !store->was_full)
        pk_note("the disk of %s is full; the oldest files make room", store->options.path);
    store->was_full |= is_full(errnum);
    return is_full(errnum) && store->files.count ? evict_oldest(store)
                                                 : fail_on(store, &store->open, errnum, verb);
}

/* ---- The open file ---- */

struct pk_error *pk_store_create(struct pk_store *store, uint64_t wall_ns)
{
    assert(store->fd < 0);
    if (store->next_number > PK_KEPT_LAST_NUMBER)
        return pk_fail("the files of %s have used the last number; give another folder",
                       store->options.path);
    struct pk_kept_file *file = &store->open;
    *file = (struct pk_kept_file){
        pk_kept_name_make(store->next_number, wall_ns ?: now_ns(CLOCK_REALTIME)),
        .awaits_exec = store->options.exec};
    mode_t mode = PRIVATE | (file->awaits_exec ? AWAITS_EXEC : 0);
    while ((store->fd = openat(store->folder_fd, name_of(file).text,
                               O_RDWR | O_CREAT | O_EXCL | FILE_FLAGS, mode)) < 0)
        PK_TRY(yield_room(store, errno, "make"));
    fchmod(store->fd, mode); /* whatever the umask */
    store->next_number++;
    return pk_guard_lock(store->fd, name_of(file).text);
}

struct pk_error *pk_store_reopen(struct pk_store *store, struct pk_kept_file *file)
{
    assert(store->fd < 0 && file->name.is_open);
    store->open = *file;
    store->fd = openat(store->folder_fd, name_of(file).text, O_RDWR | FILE_FLAGS);
    if (store->fd < 0)
        return fail_on(store, file, errno, "open");
    forget(store, file);
    store->used += in_blocks(store, store->open.size);
    return NULL;
}

static void resize(struct pk_store *store, uint64_t size)
{
    store->used += in_blocks(store, size) - in_blocks(store, store->open.size);
    store->open.size = size;
}

struct pk_error *pk_store_truncate(struct pk_store *store, uint64_t size)
{
    assert(size <= store->open.size);
    if (ftruncate(store->fd, (off_t)size) < 0)
        return fail_on(store, &store->open, errno, "shorten");
    resize(store, size);
    return NULL;
}

struct pk_error *pk_store_append(struct pk_store *store, const pk_u8_vec *bytes)
{
    assert(store->fd >= 0);
    uint64_t size = store->open.size;
    PK_TRY(make_room(store, in_blocks(store, size + bytes->count) - in_blocks(store, size)));
    for (size_t done = 0; done < bytes->count;) {
        ssize_t written =
            pwrite(store->fd, bytes->items + done, bytes->count - done, (off_t)(size + done));
        struct pk_error *error = written < 0 ? yield_room(store, errno, "write") : NULL;
        if (error)
            return pk_error_worst(pk_store_truncate(store, size), error);
        done += (size_t)PK_MAX(written, 0);
    }
    resize(store, size + bytes->count);
    return NULL;
}

static void close_file(struct pk_store *store)
{
    close(store->fd);
    store->fd = -1;
}

struct pk_error *pk_store_finish(struct pk_store *store, uint64_t last_ns)
{
    struct pk_kept_file *file = &store->open;
    struct pk_kept_name finished = file->name;
    finished.is_open = false;
    /* So that a final name never outlives a power cut that the bytes do not. */
    if (fdatasync(store->fd) < 0)
        return fail_on(store, file, errno, "sync");
    while (renameat(store->folder_fd, name_of(file).text, store->folder_fd,
                    pk_kept_name_text(&finished).text) < 0) {
        if (errno == ENOENT)
            return pk_store_discard(store); /* somebody has deleted it */
        PK_TRY(yield_room(store, errno, "rename"));
    }
    close_file(store);
    file->name = finished;
    file->last_ns = last_ns;
    file->expires_ns = file->expires_ns ?: now_ns(CLOCK_BOOTTIME) + store->options.max_age_ns;
    pk_vec_push(&store->files, *file);
    pk_vec_sort(&store->files, compare_files);
    return NULL;
}

struct pk_error *pk_store_discard(struct pk_store *store)
{
    struct pk_error *error = delete_file(store, &store->open);
    /* Numbers have gaps only where records are missing. */
    if (!store->open.size && store->open.name.number + 1 == store->next_number)
        store->next_number--;
    resize(store, 0);
    close_file(store);
    return error;
}

void pk_store_after_exec(struct pk_store *store, struct pk_kept_file *file, bool succeeded)
{
    PK_AUTO_CLOSE int fd = pk_store_read(store, file);
    if (fd < 0 && errno == ENOENT) {
        forget(store, file);
    } else if (succeeded) {
        file->awaits_exec = false;
        fchmod(fd, PRIVATE);
    }
}
