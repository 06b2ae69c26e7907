/* What a recording says of its files, and what the user asks to have done with them. */
#pragma once

#include <string.h>

#include "format/pkd.h"

struct pk_naming_options {
    const char *symfs;     /* or NULL */
    const char *kallsyms;  /* or NULL */
    bool lines;            /* find files, lines and inline chains */
    bool lines_if_unwound; /* the same, but only if stacks are not the kernel's call chains */
    bool blocks;           /* find the basic blocks of leaf frames */
    bool code;             /* embed the bytes of sampled functions; not when live */
    const char *code_for;  /* or NULL: only of functions that have this name or inline it */
    bool only_functions;   /* one frame may stand for all of a function that has no details */
    bool only_leaves;      /* samples other than waits and tracepoints may go without callers */
    bool linkage;          /* keep mangled names too */
    bool rename;           /* a .pkd too is searched for what it leaves unnamed */
    bool offline;          /* debuginfod is not asked */
    bool beside;           /* details are found on a thread; the writer must have late_details */
    bool live;             /* the processes run here and now; implies `beside` */
};

/* Where and when a foreign recording was made, which decides the files that may name it. */
struct pk_origin {
    const char *host;       /* or NULL */
    const char *kernel;     /* release, or NULL */
    uint64_t ended_unix_ns; /* a file changed later is not the recorded one; 0 if unknown */
};

#define PK_KERNEL_PATH "[kernel.kallsyms]"

/* The kernel's mapping has the name of a reference symbol after that path. */
static inline bool pk_is_kernel_path(const char *path)
{
    return strncmp(path, PK_KERNEL_PATH, strlen(PK_KERNEL_PATH)) == 0;
}

/* What a mapping record says of its file. */
struct pk_mapped_file {
    const char *path; /* as recorded: "/bin/sh", "[vdso]", "//anon", "[kernel.kallsyms]_text" */
    struct pk_bytes build_id; /* raw bytes; empty when none was recorded */
    uint64_t device, inode;   /* 0 when not recorded */
    uint64_t address, length, file_offset;
    uint64_t time_ns; /* of the mapping, on the recording's clock; 0 if it was there before */
    int32_t pid;
    bool kernel;
    bool deleted; /* the path was marked so; the namer sets it as it takes the mark off */
};
