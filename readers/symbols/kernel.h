/* The recorded kernel's functions: from the one symbol list or image that may stand for it. */
#pragma once

#include "readers/jit/declared_code.h"
#include "readers/symbols/modules.h"
#include "readers/symbols/program.h"

/* Zeroed but for the first two fields, it knows nothing yet. */
struct pk_kernel {
    const struct pk_finder *finder;
    char *kallsyms_path; /* the user's, or NULL */

    struct pk_build_id build_id;
    char *anchor; /* a symbol, whose recorded address shows where the kernel was loaded */
    uint64_t anchor_address;
    pk_declared_code declared;

    bool begun;
    struct pk_kallsyms *read_ahead;  /* this machine's list, or NULL */
    struct pk_saved_kallsyms *saved; /* or NULL; spares reading most of that */
    struct pk_elf_file *image_file;  /* or NULL */

    bool loaded;
    enum pk_naming naming;
    char *problem;
    struct pk_kallsyms *list;
    uint64_t list_slide; /* an address in the list minus the recorded one */
    bool list_has_modules;
    struct pk_modules modules; /* live only */
    bool ran_in_modules;       /* an address has been outside the kernel proper */
    struct pk_program *image;  /* or NULL */
    uint64_t image_slide;
};

void pk_kernel_deinit(struct pk_kernel *kernel);

/* Takes note of the mapping of the kernel proper, whose path starts with PK_KERNEL_PATH. */
void pk_kernel_describe(struct pk_kernel *kernel, const struct pk_mapped_file *file);

/*
 * Begins to load what names `address`. Returns whether the name is better asked for later: the
 * running kernel may have to list its symbols, which takes tens of milliseconds, and there is no
 * image to give details.
 */
bool pk_kernel_expect(struct pk_kernel *kernel, uint64_t address, bool may_be_in_module);

bool pk_kernel_would_wait(const struct pk_kernel *kernel);

/* Settles `naming`, `problem` and `image`. */
void pk_kernel_load(struct pk_kernel *kernel);

/* A symbol of the list, code or data, at the address that it had in the recording. */
bool pk_kernel_find_listed(struct pk_kernel *kernel, uint64_t address,
                           struct pk_kernel_symbol *symbol);

/* Adds to `names` all those of the listed symbol at `start`. */
void pk_kernel_names(const struct pk_kernel *kernel, uint64_t start, pk_symbol_entry_vec *names);

/* `*module` is "" for the kernel proper. */
struct pk_function pk_kernel_find(struct pk_kernel *kernel, uint64_t address, const char **module);

/* Whether `path`, as "[ext4]" or ".../nf-nat.ko.xz", is that of the module that kallsyms names. */
bool pk_is_module_path(const char *path, const char *module);
