/* The files in which a probe may be sought: the target's programs, and their libraries. */
#pragma once

#include "readers/symbols/program.h"
#include "recorder/probes/probe.h"

struct pk_probe_object {
    char *path;   /* as its process knows it */
    char *route;  /* by which it is opened here */
    int32_t pid;  /* that has it mapped, or 0 */
    dev_t device; /* these tell one file under two names */
    ino_t inode;
    int fd;                     /* -1 until it is opened; then open as long as the list */
    struct pk_program *program; /* likewise NULL; and NULL again after pk_probe_objects_trim() */
};
typedef PK_VEC(struct pk_probe_object *) pk_probe_object_vec;

struct pk_probe_objects {
    const char *command;    /* the first word of the one that is launched, or NULL */
    const pk_u32_vec *pids; /* of the processes attached to; they win over `command` */
    struct pk_finder finder;
    pk_probe_object_vec all, programs, libraries;
    bool has_libraries;
};

void pk_probe_objects_init(struct pk_probe_objects *objects, const char *command,
                           const pk_u32_vec *pids);
void pk_probe_objects_deinit(struct pk_probe_objects *objects);

/* Frees the symbols, which are not needed once the probes are known. */
void pk_probe_objects_trim(struct pk_probe_objects *objects);

/* Finding a command's libraries runs its loader, so it waits until they are wanted. */
const pk_probe_object_vec *pk_probe_objects_libraries(struct pk_probe_objects *objects);

/* Adds what `name` means: a path, a file of the target such as "libc", or a program in PATH. */
struct pk_error *pk_probe_objects_named(struct pk_probe_objects *objects, const char *name,
                                        pk_probe_object_vec *found);

/* Gives it its `fd` and `program`, unless it is no ELF file of this machine. */
struct pk_error *pk_probe_object_open(struct pk_probe_objects *objects,
                                      struct pk_probe_object *object);

/* Fills in where the site is. False if the file has no bytes at `address`. */
bool pk_probe_site_locate(struct pk_probe_site *site, const struct pk_probe_object *object,
                          uint64_t address);
