/* What goes around the records of a perf.data: its header, attributes and feature sections. */
#pragma once

#include <linux/perf_event.h>

#include "filters/select/summary.h"
#include "format/command/output.h"
#include "format/support/intern.h"
#include "format/support/map.h"

/* Its id in records is its index plus 1. */
struct pk_perf_file_event {
    struct perf_event_attr attr;
    const char *name;
};

struct pk_perf_file_binary {
    const char *path, *build_id;
    bool kernel;
};

/* A tracepoint's format file. */
struct pk_perf_file_format {
    const char *system, *text;
};

/* Zeroed, it is empty. */
struct pk_perf_file {
    PK_VEC(struct pk_perf_file_event) events;
    struct pk_strings texts;
    PK_VEC(struct pk_perf_file_binary) binaries;
    PK_VEC(struct pk_perf_file_format) formats;
    struct pk_map listed_paths, listed_formats;
    uint64_t trace_abi; /* as PK_ATTACH_TRACE_ABI; 0 until known */
};

void pk_perf_file_deinit(struct pk_perf_file *file);

/* Each copies its text. The first returns the event's id; `stamp_fields` are PERF_SAMPLE_* bits. */
uint64_t pk_perf_file_add_event(struct pk_perf_file *file, const struct pk_event *recorded,
                                uint64_t stamp_fields);
void pk_perf_file_add_binary(struct pk_perf_file *file, struct pk_perf_file_binary binary);
void pk_perf_file_add_formats(struct pk_perf_file *file, const struct pk_dictionary *dictionary);

/* The whole file, around the `data_size` bytes of records in the file `data_fd`. */
struct pk_error *pk_perf_file_write(const struct pk_perf_file *file,
                                    const struct pk_summary *summary, int data_fd,
                                    uint64_t data_size, struct pk_output *out);

static inline void pk_put_u32(struct pk_output *out, uint32_t value)
{
    pk_output_bytes(out, &value, sizeof value);
}

static inline void pk_put_u64(struct pk_output *out, uint64_t value)
{
    pk_output_bytes(out, &value, sizeof value);
}

/* The size of `text` with its NUL, padded to whole words. */
static inline size_t pk_padded_size(const char *text)
{
    return (strlen(text) + sizeof(uint64_t)) & ~(sizeof(uint64_t) - 1);
}

static inline void pk_put_padded(struct pk_output *out, const char *text)
{
    pk_output_text(out, text);
    pk_output_repeat(out, '\0', pk_padded_size(text) - strlen(text));
}
