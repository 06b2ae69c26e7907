/* The source files that an annotation shows, each read once. */
#pragma once

#include "filters/select/summary.h"
#include "format/support/intern.h"

struct pk_source_file {
    const char *problem; /* a sentence that says why it has no lines, or NULL */
    pk_text_vec lines;   /* without their endings, and with tabs as blanks */
};

/* Zeroed but for its options, it is empty. */
struct pk_source_files {
    const char *folder; /* where to look first, for any tail of a path; or NULL */
    const char *symfs;  /* where to look next, for the whole path; or NULL */
    uint64_t built_ns;  /* Unix time; a file changed later is not shown */

    struct pk_strings paths;
    PK_VEC(struct pk_source_file) files; /* by id of path, in order of first use */
    struct pk_arena arena;
};

void pk_source_files_deinit(struct pk_source_files *files);

/* Line `number` of the file that the compiler called `path`, or NULL. */
const char *pk_source_files_line(struct pk_source_files *files, const char *path, uint32_t number);

/* When a file was last changed, in Unix time; UINT64_MAX when it is not there. */
uint64_t pk_file_changed_ns(const char *path);

/* When a run ended, in Unix time; UINT64_MAX when that is not known. */
static inline uint64_t pk_run_wall_end_ns(const struct pk_run_summary *run)
{
    bool is_known = run->run.wall_ns && run->last_ns != PK_NO_TIME;
    return is_known ? run->run.wall_ns + (run->last_ns - run->run.start_ns) : UINT64_MAX;
}
