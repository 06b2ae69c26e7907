/* What the reader of a foreign format provides, so that input.h can open it by its magic. */
#pragma once

#include "format/stream.h"
#include "readers/symbols/namer.h"

struct pk_conversion {
    const char *path;         /* NULL for a pipe; for a folder, `source` is its main file */
    struct pk_source *source; /* at its start and decompressed; its on_idle flushes the writer */
    struct pk_writer *writer; /* with no open run */
    struct pk_naming_options naming;
};

enum {
    PK_SNIFF_SIZE = 256 << 10
};

struct pk_format {
    const char *name;

    /*
     * Whether `head` begins this format. It is asked again as more arrives, up to PK_SNIFF_SIZE,
     * so it says yes only when sure; `whole` means that no more will be offered.
     */
    bool (*matches)(struct pk_bytes head, bool whole);

    /*
     * Describes a run, with an id of zeros, and writes its records, ending segments when they are
     * due. The caller ends the run: as incomplete after a PK_DAMAGED error. Remarks become
     * PK_FACT_WARNING facts. May run on its own thread.
     */
    struct pk_error *(*convert)(const struct pk_conversion *conversion);
};

extern const struct pk_format pk_perf_data_format;   /* readers/perf */
extern const struct pk_format pk_trace_dat_format;   /* readers/ftrace */
extern const struct pk_format pk_ftrace_text_format; /* readers/ftrace */
extern const struct pk_format pk_perf_script_format; /* readers/text */
extern const struct pk_format pk_folded_format;      /* readers/text */

/* Copies a .pkd, naming what it leaves unnamed. Unlike a format's convert, it ends its runs. */
struct pk_error *pk_rename_recording(const struct pk_conversion *conversion);

/* False only if the start of this perf.data shows that it has no stack copies. Consumes nothing. */
struct pk_error *pk_perf_data_may_copy_stacks(struct pk_source *source, bool *may);
