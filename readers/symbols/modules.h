/* The running kernel's modules, which come and go after its symbols have been listed. */
#pragma once

#include "readers/symbols/kallsyms.h"

struct pk_module_list {
    struct pk_kallsyms *symbols;
    uint64_t read_ns;
};

/* Zeroed, it follows nothing. */
struct pk_modules {
    const char *proc;   /* the folder with the files "modules" and "kallsyms" */
    uint64_t signature; /* of which modules lay where when they were last listed */
    uint64_t checked_ns;
    size_t changes;
    PK_VEC(struct pk_module_list) lists; /* one for each recent change */
};

/* Call it before the kernel's whole list is read. `proc` must last. */
void pk_modules_follow(struct pk_modules *modules, const char *proc);
void pk_modules_deinit(struct pk_modules *modules);

/* Lists the modules' symbols anew if they have changed. Most calls return at once. */
void pk_modules_refresh(struct pk_modules *modules, uint64_t now_ns);

/* The list that says what is at an address outside the kernel proper. `first` is the whole list. */
struct pk_kallsyms *pk_modules_list(const struct pk_modules *modules, struct pk_kallsyms *first,
                                    uint64_t address);
