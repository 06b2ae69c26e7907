#include "readers/files/prefetch.h"

#include "format/command/thread.h"

enum {
    MOST_THREADS = 16
};

struct wanted_file {
    const char *path;
    struct pk_build_id id;
};

struct pk_prefetch {
    struct pk_finder finder; /* a shallow copy that asks ahead */
    struct pk_worker workers[MOST_THREADS];
    size_t thread_count;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    PK_VEC(struct wanted_file) files;
    size_t taken;
    bool stopping;
};

struct pk_prefetch *pk_prefetch_create(const struct pk_finder *finder)
{
    struct pk_prefetch *prefetch = PK_NEW(struct pk_prefetch);
    *prefetch = (struct pk_prefetch){*finder, .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER};
    prefetch->finder.ahead = true;
    return prefetch;
}

void pk_prefetch_destroy(struct pk_prefetch *prefetch)
{
    if (!prefetch)
        return;
    {
        PK_LOCKED(&prefetch->lock);
        prefetch->stopping = true;
        pthread_cond_broadcast(&prefetch->changed);
    }
    pk_debuginfod_cancel(prefetch->finder.debuginfod);
    for (size_t i = 0; i < prefetch->thread_count; i++)
        pk_worker_stop(&prefetch->workers[i]);
    pk_vec_free(&prefetch->files);
    free(prefetch);
}

void pk_prefetch_add(struct pk_prefetch *prefetch, const struct pk_mapped_file *file)
{
    PK_LOCKED(&prefetch->lock);
    pk_vec_push(&prefetch->files,
                {file->path, pk_build_id_of(file->build_id.data, file->build_id.size)});
}

static bool take_file(struct pk_prefetch *prefetch, struct wanted_file *file)
{
    PK_LOCKED(&prefetch->lock);
    while (!prefetch->stopping && prefetch->taken == prefetch->files.count)
        pthread_cond_wait(&prefetch->changed, &prefetch->lock);
    if (!prefetch->stopping)
        *file = prefetch->files.items[prefetch->taken++];
    return !prefetch->stopping;
}

static struct pk_error *fetch_files(void *context)
{
    struct pk_prefetch *prefetch = context;
    for (struct wanted_file wanted; take_file(prefetch, &wanted);) {
        struct pk_mapped_file mapped = {
            .path = wanted.path, .build_id = {(const char *)wanted.id.bytes, wanted.id.size}};
        struct pk_found found = pk_finder_file(&prefetch->finder, &mapped);
        if (found.file && !pk_elf_file_has_dwarf(found.file, "info"))
            pk_elf_file_close(pk_finder_debug_file(&prefetch->finder, found.file, wanted.path, 0));
        pk_elf_file_close(found.file);
        free(found.problem);
    }
    return NULL;
}

void pk_prefetch_start(struct pk_prefetch *prefetch)
{
    PK_LOCKED(&prefetch->lock);
    size_t wanted = PK_MIN(prefetch->files.count, (size_t)MOST_THREADS);
    while (prefetch->thread_count < wanted &&
           !pk_worker_start(&prefetch->workers[prefetch->thread_count], fetch_files, prefetch))
        prefetch->thread_count++;
    pthread_cond_broadcast(&prefetch->changed);
}
