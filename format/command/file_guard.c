#include "format/command/file_guard.h"

#include <errno.h>
#include <fcntl.h>

#include "format/command/thread.h"
#include "format/support/vec.h"

/* ---- Inputs ---- */

struct identity {
    dev_t device;
    ino_t inode;
};

/* The process has one output, which may be opened before or after its inputs. */
static struct {
    pthread_mutex_t lock;
    PK_VEC(struct identity) inputs;
    struct identity output;
    const char *output_name;
} files = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool is_same(struct identity known, const struct stat *file)
{
    return known.device == file->st_dev && known.inode == file->st_ino;
}

static struct pk_error *refuse_output(const struct stat *file)
{
    return pk_fail_usage("%s is also an input%s; write to another file", files.output_name,
                         file->st_size ? ", and is left as it was" : ", which `>` has emptied");
}

struct pk_error *pk_guard_input(const struct stat *file)
{
    if (!S_ISREG(file->st_mode))
        return NULL;
    PK_LOCKED(&files.lock);
    pk_vec_push(&files.inputs, {file->st_dev, file->st_ino});
    return files.output_name && is_same(files.output, file) ? refuse_output(file) : NULL;
}

struct pk_error *pk_guard_output(const struct stat *file, const char *name)
{
    PK_LOCKED(&files.lock);
    files.output = (struct identity){file->st_dev, file->st_ino};
    files.output_name = name;
    pk_vec_each(input, &files.inputs)
        if (is_same(*input, file))
            return refuse_output(file);
    return NULL;
}

void pk_guard_forget(void)
{
    PK_LOCKED(&files.lock);
    pk_vec_free(&files.inputs);
    files.output_name = NULL;
}

/* ---- Other writers ---- */

/*
 * A record lock belongs to a process, so it also parts two that share one redirection. Its odd
 * place tells it from other programs' locks.
 */
static const struct flock writer_lock = {.l_type = F_WRLCK, .l_start = 0x706b64, .l_len = 1};

static bool find_lock(int fd, struct flock *held)
{
    *held = writer_lock;
    return fcntl(fd, F_GETLK, held) == 0 && held->l_type != F_UNLCK &&
           held->l_start == writer_lock.l_start;
}

bool pk_guard_is_locked(int fd)
{
    struct flock held;
    return find_lock(fd, &held);
}

struct pk_error *pk_guard_check_unlocked(int fd, const char *name)
{
    struct flock held;
    if (!find_lock(fd, &held))
        return NULL;
    return pk_fail("process %d is writing a recording to %s; wait for it, or write to another "
                   "file and join the two with pkmerge",
                   held.l_pid, name);
}

struct pk_error *pk_guard_lock(int fd, const char *name)
{
    if (fcntl(fd, F_SETLK, &writer_lock) == 0 || (errno != EAGAIN && errno != EACCES))
        return NULL;
    PK_TRY(pk_guard_check_unlocked(fd, name));
    /* The holder has just finished, or is another program. */
    return fcntl(fd, F_SETLK, &writer_lock) == 0 ? NULL : pk_guard_check_unlocked(fd, name);
}
