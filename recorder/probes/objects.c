#include "recorder/probes/objects.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "format/command/output.h"
#include "format/support/scanner.h"
#include "readers/process/maps.h"
#include "recorder/events/plan.h"
#include "recorder/system/command_path.h"
#include "recorder/system/system_files.h"

/* NULL when there is no such file. */
static struct pk_probe_object *add_object(struct pk_probe_objects *objects, const char *path,
                                          const char *route, int32_t pid)
{
    struct stat status;
    if (stat(route, &status) < 0)
        return NULL;
    pk_vec_each(known, &objects->all)
        if ((*known)->device == status.st_dev && (*known)->inode == status.st_ino)
            return *known;
    struct pk_probe_object *object = PK_NEW(struct pk_probe_object);
    *object = (struct pk_probe_object){pk_strdup(path), pk_strdup(route), pid,
                                       status.st_dev,   status.st_ino,    .fd = -1};
    pk_vec_push(&objects->all, object);
    return object;
}

static bool lists(const pk_probe_object_vec *list, const struct pk_probe_object *object)
{
    pk_vec_each(listed, list)
        if (*listed == object)
            return true;
    return false;
}

static void list_once(pk_probe_object_vec *list, struct pk_probe_object *object)
{
    if (object && !lists(list, object))
        pk_vec_push(list, object);
}

/* ---- Of a command ---- */

/* What `LOADER --list PROGRAM` prints, which runs none of the program; or NULL. */
static char *ask_loader(char *loader, char *program)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    posix_spawn_file_actions_t actions;
    pk_must(!posix_spawn_file_actions_init(&actions) &&
            !posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) &&
            !posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0));
    pid_t pid;
    int errnum = posix_spawn(&pid, loader, &actions, NULL,
                             (char *[]){loader, "--list", program, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    PK_CLEANUP(pk_output_deinit) struct pk_output text = PK_OUTPUT_IN_MEMORY;
    char block[PIPE_BUF];
    for (ssize_t size; (size = read(ends[0], block, sizeof block)) > 0;)
        pk_output_bytes(&text, block, (size_t)size);
    close(ends[0]);
    if (!errnum)
        waitpid(pid, NULL, 0);
    return pk_strdup(pk_output_string(&text));
}

/* Each line reads: libc.so.6 => /lib/libc.so.6 (0x7f...), or only the part after the arrow. */
static void add_linked_libraries(struct pk_probe_objects *objects, struct pk_probe_object *program)
{
    struct pk_elf_section section;
    if (!program->program || !pk_elf_file_section(program->program->file, ".interp", &section))
        return;
    struct pk_bytes name = pk_section_bytes(&section);
    PK_AUTO_FREE char *loader = pk_format("%.*s", (int)name.size, name.data);
    PK_AUTO_FREE char *real_path = realpath(program->route, NULL); /* for $ORIGIN */
    PK_AUTO_FREE char *text = real_path ? ask_loader(loader, real_path) : NULL;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
        const char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t ");
        if (!address || address <= path)
            continue;
        address[-1] = '\0';
        list_once(&objects->libraries, add_object(objects, path, path, 0));
    }
}

/* ---- Of running processes ---- */

struct mapping_search {
    struct pk_probe_objects *objects;
    struct stat program;
};

static struct pk_error *add_mapping(void *context, const struct pk_mapped_file *file)
{
    const struct mapping_search *search = context;
    struct pk_probe_object *object = NULL;
    for (enum pk_route way = PK_ROUTE_MAPPING;
         *file->path == '/' && !object && way <= PK_ROUTE_ROOT; way++) {
        PK_AUTO_FREE char *route = pk_route_path(file, way);
        object = add_object(search->objects, file->path, route, file->pid);
    }
    bool is_program = object && object->device == search->program.st_dev &&
                      object->inode == search->program.st_ino;
    list_once(is_program ? &search->objects->programs : &search->objects->libraries, object);
    return NULL;
}

static void add_process(struct pk_probe_objects *objects, uint32_t pid)
{
    PK_CLEANUP(pk_vec_free) pk_u32_vec tids = {0};
    pk_system_ids(&tids, "/proc/%u/task", pid);
    struct mapping_search search = {.objects = objects};
    /* A thread that has exited shows nothing, even the first. */
    pk_vec_each(tid, &tids) {
        PK_AUTO_FREE char *program = pk_format("/proc/%u/exe", *tid);
        if (stat(program, &search.program) == 0) {
            pk_error_free(pk_maps_visit_code((int32_t)*tid, (int32_t)*tid, add_mapping, &search));
            return;
        }
    }
}

/* ---- Either ---- */

void pk_probe_objects_init(struct pk_probe_objects *objects, const char *command,
                           const pk_u32_vec *pids)
{
    *objects = (struct pk_probe_objects){.command = command, .pids = pids};
    pk_finder_init(&objects->finder, &(struct pk_naming_options){.live = true}, NULL);
    pk_vec_each(pid, pids)
        add_process(objects, *pid);
    objects->has_libraries = pids->count;
    PK_AUTO_FREE char *program = command && !pids->count ? pk_find_program(command) : NULL;
    if (program)
        list_once(&objects->programs, add_object(objects, program, program, 0));
}

void pk_probe_objects_trim(struct pk_probe_objects *objects)
{
    pk_vec_each(object, &objects->all)
        pk_program_destroy(PK_TAKE((*object)->program));
}

void pk_probe_objects_deinit(struct pk_probe_objects *objects)
{
    pk_probe_objects_trim(objects);
    pk_vec_each(object, &objects->all) {
        pk_close_at(&(*object)->fd);
        free((*object)->path);
        free((*object)->route);
        free(*object);
    }
    pk_vec_free(&objects->all);
    pk_vec_free(&objects->programs);
    pk_vec_free(&objects->libraries);
    pk_finder_deinit(&objects->finder);
}

const pk_probe_object_vec *pk_probe_objects_libraries(struct pk_probe_objects *objects)
{
    if (!objects->has_libraries)
        pk_vec_each(program, &objects->programs) {
            pk_error_free(pk_probe_object_open(objects, *program));
            add_linked_libraries(objects, *program);
        }
    objects->has_libraries = true;
    return &objects->libraries;
}

/* "libc" is libc.so.6 and libc-2.31.so, but not libcrypt.so.1. */
static void list_by_base_name(const pk_probe_object_vec *among, const char *name,
                              pk_probe_object_vec *found)
{
    pk_vec_each(object, among) {
        struct pk_scanner base = pk_scanner_over(pk_text_of(basename((*object)->path)));
        if (pk_scanner_take(&base, name) &&
            (base.at == base.end || pk_scanner_take(&base, ".") || pk_scanner_take(&base, " (") ||
             (pk_scanner_take(&base, "-") && pk_is_digit(pk_scanner_peek(&base)))))
            list_once(found, *object);
    }
}

struct pk_error *pk_probe_objects_named(struct pk_probe_objects *objects, const char *name,
                                        pk_probe_object_vec *found)
{
    if (strchr(name, '/')) {
        /* A process may have an older file of that name, or one in its container. */
        pk_vec_each(object, &objects->all) {
            struct pk_scanner path = pk_scanner_over(pk_text_of((*object)->path));
            if ((*object)->pid && pk_scanner_take(&path, name) &&
                (path.at == path.end || pk_scanner_take(&path, " (deleted)")))
                list_once(found, *object);
        }
    } else {
        list_by_base_name(&objects->programs, name, found);
        if (!found->count)
            list_by_base_name(pk_probe_objects_libraries(objects), name, found);
    }
    if (!found->count)
        list_once(found, add_object(objects, name, name, 0));
    PK_AUTO_FREE char *program = found->count ? NULL : pk_find_in_path(name);
    if (program)
        list_once(found, add_object(objects, program, program, 0));
    return found->count ? NULL
                        : pk_fail("%s is not a file, a program in PATH or one of the target's "
                                  "libraries; give its path",
                                  name);
}

struct pk_error *pk_probe_object_open(struct pk_probe_objects *objects,
                                      struct pk_probe_object *object)
{
    if (object->program)
        return NULL;
    int fd = pk_open_regular(object->route);
    if (fd < 0)
        return pk_fail_errno(errno, "cannot read %s", object->path);
    PK_CLEANUP(pk_elf_file_close_at)
    struct pk_elf_file *file = pk_elf_file_adopt(fd, object->path, PK_FILE_MAPPED);
    if (!file || file->lacks_code)
        return pk_fail("%s is not a program or a library", object->path);
    if (file->header.e_machine != PK_HOST_MACHINE || file->header.e_ident[EI_CLASS] != ELFCLASS64)
        return pk_fail("%s is not this machine's 64-bit code, which is all that can be probed",
                       object->path);
    object->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    if (object->fd < 0)
        return pk_fail_errno(errno, "cannot keep %s open", object->path);
    PK_AUTO_FREE char *real_path = object->pid ? NULL : realpath(object->route, NULL);
    struct pk_mapped_file mapped = {.path = real_path ? real_path : object->path,
                                    .pid = object->pid ? object->pid : getpid()};
    object->program = pk_program_create(&objects->finder, PK_TAKE(file), &mapped);
    return NULL;
}

bool pk_probe_site_locate(struct pk_probe_site *site, const struct pk_probe_object *object,
                          uint64_t address)
{
    site->fd = object->fd;
    site->address = address;
    return pk_elf_file_offset(object->program->file, address, &site->offset);
}
