#include "readers/files/pins.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "format/command/command.h"
#include "format/command/thread.h"
#include "format/support/hash.h"
#include "readers/files/proc.h"
#include "readers/files/symbol_copy.h"

enum {
    MAX_COPY_BYTES = 8 << 20,
    MAX_ALL_COPIES_BYTES = 32 << 20,
    MAX_UNCLAIMED_MAPPINGS = 1 << 16,
    MAX_RECENT_MAPPINGS = 1 << 13,
};

struct pin {
    uint64_t key;
    int fd;
    struct stat status;
    size_t copied_bytes;
    enum pk_naming naming;
    uint64_t used_ns;
};

struct pk_pins {
    pthread_mutex_t lock;
    PK_VEC(struct pin) held;
    size_t capacity, copied_bytes;
    struct pk_map unclaimed; /* for files without a build ID: the key, by mapping */
    struct pk_map added_ns;  /* when a mapping was last added, by pid and address */
};

struct pk_pins *pk_pins_create(size_t capacity)
{
    struct pk_pins *pins = PK_NEW(struct pk_pins);
    *pins = (struct pk_pins){PTHREAD_MUTEX_INITIALIZER, .capacity = capacity};
    return pins;
}

void pk_pins_destroy(struct pk_pins *pins)
{
    if (!pins)
        return;
    pk_vec_each(pin, &pins->held)
        close(pin->fd);
    pk_vec_free(&pins->held);
    pk_map_deinit(&pins->unclaimed);
    pk_map_deinit(&pins->added_ns);
    free(pins);
}

/* ---- Reaching the file ---- */

static uint64_t key_of_id(const struct pk_build_id *id)
{
    return id->size ? XXH3_64bits(id->bytes, id->size) | 1 : 0;
}

static uint64_t build_id_key(const struct pk_mapped_file *file)
{
    struct pk_build_id id = pk_build_id_of(file->build_id.data, file->build_id.size);
    return key_of_id(&id);
}

/*
 * Never 0, and the same whether or not the mapping told of the build ID, as those in /proc do not.
 * An inode number alone will not do: it is soon reused, and cp keeps it. `cp -p` can keep the
 * modification time too, but nothing keeps the change time.
 */
static uint64_t contents_key(const struct pk_elf_file *file)
{
    const struct stat *status = &file->status;
    const uint64_t fields[] = {status->st_dev, status->st_ino, (uint64_t)status->st_size,
                               (uint64_t)status->st_ctim.tv_sec, (uint64_t)status->st_ctim.tv_nsec};
    return key_of_id(&file->build_id) ?: XXH3_64bits(fields, sizeof fields) | 1;
}

static bool is_the_mapped_file(const struct pk_elf_file *candidate,
                               const struct pk_mapped_file *file, enum pk_route route)
{
    struct pk_build_id id = pk_build_id_of(file->build_id.data, file->build_id.size);
    if (id.size)
        return pk_build_id_equal(&id, &candidate->build_id);
    /* Overlay file systems keep the layer in an inode number's high bits. */
    return file->inode ? (uint32_t)file->inode == (uint32_t)candidate->status.st_ino
                       : route != PK_ROUTE_PROGRAM;
}

/*
 * Without a build ID, only the change time shows that `cp` has rewritten a file since it was
 * mapped. Deleting it moves that time too. A program cannot be written while it runs.
 */
static bool changed_since_mapped(const struct pk_elf_file *candidate,
                                 const struct pk_mapped_file *file, enum pk_route route)
{
    const struct stat *status = &candidate->status;
    return !file->build_id.size && file->time_ns && route != PK_ROUTE_PROGRAM &&
           pk_stamp_to_monotonic_ns(status->st_nlink ? status->st_ctim : status->st_mtim) >
               file->time_ns;
}

struct pk_found pk_reach_mapped_file(const struct pk_mapped_file *file, enum pk_file_access access)
{
    const char *problem = "it was gone before it could be opened";
    for (enum pk_route route = 0; route < PK_ROUTE_COUNT; route++) {
        PK_AUTO_FREE char *path = pk_route_path(file, route);
        int fd = pk_open_regular(path);
        if (fd < 0 && route == PK_ROUTE_PATH && errno != ENOENT)
            return (struct pk_found){.problem = pk_format("cannot open it: %s", strerror(errno))};
        struct pk_elf_file *candidate = pk_elf_file_adopt(fd, file->path, access);
        bool is_same_file = candidate && is_the_mapped_file(candidate, file, route);
        if (is_same_file && !changed_since_mapped(candidate, file, route)) {
            bool sure = route != PK_ROUTE_PATH || build_id_key(file);
            return (struct pk_found){candidate, sure ? PK_NAMING_VERIFIED : PK_NAMING_UNVERIFIED,
                                     NULL};
        }
        if (is_same_file)
            problem = "it was rewritten before it could be read";
        else if (fd >= 0 && (route == PK_ROUTE_ROOT || route == PK_ROUTE_PATH))
            problem = candidate ? "it was replaced before it could be opened"
                                : "the file at its path is not an ELF file";
        pk_elf_file_close(candidate);
    }
    return (struct pk_found){.problem = pk_strdup(problem)};
}

static bool is_installed(const struct pk_elf_file *file)
{
    static const char *const folders[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib/",
                                          "/lib64/",  "/bin/",     "/sbin/",     "/nix/"};
    for (size_t i = 0; i < PK_COUNT(folders); i++)
        if (strncmp(file->path, folders[i], strlen(folders[i])) == 0)
            return true;
    return false;
}

static int copy_if_small(const struct pk_elf_file *file)
{
    off_t size = file->status.st_size;
    int copy = size <= MAX_COPY_BYTES ? memfd_create("pk-copy", MFD_CLOEXEC) : -1;
    off_t from = 0;
    if (copy < 0 ||
        (sendfile(copy, file->fd, &from, (size_t)size) == size && !pk_elf_file_was_rewritten(file)))
        return copy;
    close(copy);
    return -1;
}

/* ---- The held files. These need the lock. ---- */

/* A copy if there is one. The original is held beside it, for when copies must make room. */
static struct pin *find(struct pk_pins *pins, uint64_t key)
{
    struct pin *found = NULL;
    pk_vec_each(pin, &pins->held) {
        if (pin->key != key)
            continue;
        pin->used_ns = pk_monotonic_ns();
        if (!found || pin->copied_bytes)
            found = pin;
    }
    return found;
}

/* Returns its descriptor, for the caller to close. */
static int remove_pin(struct pk_pins *pins, struct pin *pin)
{
    int fd = pin->fd;
    pins->copied_bytes -= pin->copied_bytes;
    *pin = pins->held.items[--pins->held.count];
    return fd;
}

static void release_oldest(struct pk_pins *pins, bool of_copies)
{
    struct pin *oldest = NULL;
    pk_vec_each(pin, &pins->held)
        if ((pin->copied_bytes || !of_copies) && (!oldest || pin->used_ns < oldest->used_ns))
            oldest = pin;
    if (oldest)
        close(remove_pin(pins, oldest));
}

static void add_pin(struct pk_pins *pins, struct pin pin)
{
    if (pins->held.count >= pins->capacity)
        release_oldest(pins, false);
    if (pin.copied_bytes)
        fstat(pin.fd, &pin.status);
    pin.used_ns = pk_monotonic_ns();
    pins->copied_bytes += pin.copied_bytes;
    pk_vec_push(&pins->held, pin);
    while (pins->copied_bytes > MAX_ALL_COPIES_BYTES)
        release_oldest(pins, true);
}

/* The keys of whole files are odd. */
static uint64_t symbols_key(uint64_t key)
{
    return key - 1;
}

static void hold_symbols(struct pk_pins *pins, uint64_t key, const struct pk_found *found)
{
    struct pin pin = {symbols_key(key), .naming = found->naming};
    if (!find(pins, pin.key) &&
        (pin.fd = pk_symbol_copy(found->file, MAX_COPY_BYTES, &pin.copied_bytes)) >= 0)
        add_pin(pins, pin);
}

/*
 * A descriptor does not help against `cp new old`, which rewrites the file itself. That happens to
 * programs in the making, so they are copied at once: whole if they are small, else their symbols.
 * It hardly happens to installed ones, whose symbols are copied only once they are needed.
 */
static void hold(struct pk_pins *pins, uint64_t key, const struct pk_found *found, bool may_copy)
{
    const struct pk_elf_file *file = found->file;
    bool is_at_risk = may_copy && !is_installed(file);
    struct pin copy = {key, is_at_risk ? copy_if_small(file) : -1,
                       .copied_bytes = (size_t)file->status.st_size, .naming = found->naming};
    struct pin original = {key, fcntl(file->fd, F_DUPFD_CLOEXEC, 0), file->status,
                           .naming = found->naming};
    if (original.fd >= 0)
        add_pin(pins, original);
    if (copy.fd >= 0)
        add_pin(pins, copy);
    else if (is_at_risk)
        hold_symbols(pins, key, found);
}

/* Returns the key of the contents. That of a file out of reach is one that nothing held has. */
static uint64_t pin_file(struct pk_pins *pins, const struct pk_mapped_file *file, bool may_copy)
{
    uint64_t key = build_id_key(file);
    if (key && find(pins, key))
        return key;
    struct pk_found found = pk_reach_mapped_file(file, PK_FILE_GLANCED);
    if (!key)
        key = found.file ? contents_key(found.file) : pk_hash_u64(file->inode) | 1;
    if (found.file && !find(pins, key))
        hold(pins, key, &found, may_copy);
    pk_elf_file_close(found.file);
    free(found.problem);
    return key;
}

static uint64_t mapping_key(const struct pk_mapped_file *file)
{
    const uint64_t fields[] = {(uint32_t)file->pid, file->address, file->inode, file->time_ns};
    return XXH3_64bits(fields, sizeof fields);
}

static uint64_t address_key(const struct pk_mapped_file *file)
{
    return pk_hash_u64(file->address) + (uint32_t)file->pid;
}

void pk_pins_add(struct pk_pins *pins, const struct pk_mapped_file *file)
{
    PK_LOCKED(&pins->lock);
    uint64_t key = pin_file(pins, file, true);
    if (pins->unclaimed.count == MAX_UNCLAIMED_MAPPINGS)
        pk_map_clear(&pins->unclaimed);
    if (!build_id_key(file))
        pk_map_put(&pins->unclaimed, mapping_key(file), key);
    if (pins->added_ns.count == MAX_RECENT_MAPPINGS)
        pk_map_clear(&pins->added_ns);
    pk_map_put(&pins->added_ns, address_key(file), pk_monotonic_ns());
}

uint64_t pk_pins_added_ns(struct pk_pins *pins, const struct pk_mapped_file *file)
{
    PK_LOCKED(&pins->lock);
    return pk_map_get(&pins->added_ns, address_key(file));
}

uint64_t pk_pins_identify(struct pk_pins *pins, const struct pk_mapped_file *file)
{
    PK_LOCKED(&pins->lock);
    uint64_t key = build_id_key(file) ?: pk_map_get(&pins->unclaimed, mapping_key(file));
    pk_map_remove(&pins->unclaimed, mapping_key(file));
    return key ?: pin_file(pins, file, false);
}

void pk_pins_release(struct pk_pins *pins, const struct pk_map *wanted, uint64_t before_ns)
{
    PK_CLEANUP(pk_vec_free) PK_VEC(int) released = {0};
    pthread_mutex_lock(&pins->lock);
    for (size_t i = pins->held.count; i--;) {
        struct pin *pin = &pins->held.items[i];
        if (pin->used_ns < before_ns && !pk_map_get(wanted, pin->key | 1))
            pk_vec_push(&released, remove_pin(pins, pin));
    }
    pthread_mutex_unlock(&pins->lock);
    /* The last close of a deleted file takes long. */
    pk_vec_each(fd, &released)
        close(*fd);
}

static struct pk_found open_held(struct pk_pins *pins, uint64_t key, const char *path)
{
    PK_LOCKED(&pins->lock);
    const struct pin *pin = find(pins, key);
    if (!pin)
        return (struct pk_found){0};
    enum pk_file_access access = pin->copied_bytes ? PK_FILE_MAPPED : PK_FILE_WATCHED;
    struct pk_elf_file *file = pk_elf_file_adopt(fcntl(pin->fd, F_DUPFD_CLOEXEC, 0), path, access);
    if (file)
        file->status = pin->status;
    if (file && !pk_elf_file_was_rewritten(file))
        return (struct pk_found){file, pin->naming, NULL};
    pk_elf_file_close(file);
    return (struct pk_found){0};
}

static struct pk_found open_whole(struct pk_pins *pins, uint64_t key,
                                  const struct pk_mapped_file *file)
{
    struct pk_found found = open_held(pins, key, file->path);
    if (found.file)
        return found;
    found = pk_reach_mapped_file(file, PK_FILE_WATCHED);
    if (!found.file || build_id_key(file) || contents_key(found.file) == key)
        return found;
    pk_elf_file_close(found.file);
    return (struct pk_found){.problem = pk_strdup("it was rewritten before it could be read")};
}

struct pk_found pk_pins_open(struct pk_pins *pins, uint64_t key, const struct pk_mapped_file *file)
{
    struct pk_found found = open_whole(pins, key, file);
    if (found.file && found.file->access == PK_FILE_WATCHED) {
        PK_LOCKED(&pins->lock);
        hold_symbols(pins, key, &found);
    }
    if (found.file)
        return found;
    struct pk_found symbols = open_held(pins, symbols_key(key), file->path);
    if (!symbols.file)
        return found;
    free(found.problem);
    return symbols;
}
