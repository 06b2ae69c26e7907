/* Decides which file on this machine may name a recorded mapping, and finds its debug data. */
#pragma once

#include "readers/files/debuginfod.h"
#include "readers/files/mapped_file.h"
#include "readers/files/proc.h"

struct pk_finder {
    char *symfs; /* or NULL */
    char *cache; /* perf's build ID cache, or NULL */
    char *kernel_release;
    struct pk_debuginfod *debuginfod; /* or NULL */
    bool ahead;                       /* what it asks debuginfod for is not needed yet */
    bool live;
    bool other_host;  /* the recording names a host, and it is not this one */
    bool same_kernel; /* by host name and release */
    uint64_t ended_unix_ns;
    uint64_t start_ns, start_unix_ns; /* see pk_namer_set_start() */
};

/* `origin` may be NULL. */
void pk_finder_init(struct pk_finder *finder, const struct pk_naming_options *options,
                    const struct pk_origin *origin);
void pk_finder_deinit(struct pk_finder *finder);

/* The outcome of a search. `file` and `problem` are the caller's. */
struct pk_found {
    struct pk_elf_file *file; /* or NULL, and then there is a problem */
    enum pk_naming naming;
    char *problem;
};

/* Whether a problem says that the file at the recorded path was seen to be another one. */
bool pk_problem_rules_out_path(const char *problem);

/* When its contents or attributes last changed. Unlike the modification time, it cannot be set. */
static inline uint64_t pk_changed_unix_ns(const struct stat *status)
{
    return pk_timespec_ns(status->st_ctim);
}

/* Whether a file that last changed at that time may have had other contents when it was mapped. */
bool pk_finder_changed_later(const struct pk_finder *finder, uint64_t changed_unix_ns,
                             const struct pk_mapped_file *mapped);

/* A mapping with a length of 0 is not checked against the file. */
struct pk_found pk_finder_file(const struct pk_finder *finder, const struct pk_mapped_file *mapped);
struct pk_found pk_finder_vdso(const struct pk_finder *finder, const struct pk_mapped_file *mapped);

/* The path of the copy of kallsyms that perf keeps for this kernel, or NULL. */
char *pk_finder_cached_kallsyms(const struct pk_finder *finder, const struct pk_build_id *id);

/* The uncompressed kernel with this ID, or NULL. */
struct pk_elf_file *pk_finder_vmlinux(const struct pk_finder *finder, const struct pk_build_id *id);

/* A module's file with this ID and with DWARF, or NULL. `path` is the recorded one. */
struct pk_elf_file *pk_finder_module(const struct pk_finder *finder, const char *path,
                                     const struct pk_build_id *id);

/* The separate debug file of `file`, which process `pid` mapped from `path`; or NULL. */
struct pk_elf_file *pk_finder_debug_file(const struct pk_finder *finder,
                                         const struct pk_elf_file *file, const char *path,
                                         int32_t pid);

/* The file into which dwz moved what `file` shares with others, or NULL. */
struct pk_elf_file *pk_finder_supplement(const struct pk_finder *finder,
                                         const struct pk_elf_file *file, int32_t pid);

/* The .dwp package for the DWARF in `file`, or NULL. Each of its units says whose it is. */
struct pk_elf_file *pk_finder_package(const struct pk_finder *finder,
                                      const struct pk_elf_file *file, const char *path,
                                      int32_t pid);
