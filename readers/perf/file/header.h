/* What a perf.data says about itself, in its file header or in the first records of a pipe. */
#pragma once

#include "format/support/arena.h"
#include "format/support/source.h"
#include "readers/perf/decode/decoder.h"

enum {
    PK_PERF_PIPE_HEADER_SIZE = 16,

    /* Limits on what a header may declare. */
    PK_PERF_SECTION_LIMIT = 256 << 20,
    PK_PERF_ID_LIMIT = 1 << 22,
};

struct pk_perf_described_event {
    struct perf_event_attr attr;
    const char *name; /* given to this very event, or NULL */
};

struct pk_perf_id {
    uint64_t id;
    uint32_t event;
};

struct pk_perf_build_id {
    const char *path;
    struct pk_bytes id;
};

/* A function that simpleperf named as it recorded. */
struct pk_perf_symbol {
    const char *path, *name;
    uint64_t offset, size;
};

struct pk_perf_header {
    bool swap, pipe;
    bool has_parts;  /* more records lie in the files data.0, data.1, ... beside this one */
    bool unfinished; /* perf died before it could complete the header */
    uint64_t data_offset, data_size;

    PK_VEC(struct pk_perf_described_event) events;
    pk_text_vec event_names; /* by position; a pipe may give them before the events */
    PK_VEC(struct pk_perf_id) ids;
    PK_VEC(struct pk_perf_build_id) build_ids;
    PK_VEC(struct pk_perf_symbol) symbols;
    PK_VEC(struct pk_fact) facts;
    struct pk_trace_catalog *catalog;

    const char *host, *kernel, *arch; /* or NULL */
    uint64_t wall_ns, clock_ns;       /* one moment on both clocks, or 0 */
    uint32_t branch_depth;
    struct pk_error *damage; /* the first that did not stop the reading */
    struct pk_arena arena;
};

void pk_perf_header_deinit(struct pk_perf_header *header);

/* Whether these bytes begin a perf.data. If so, sets `swap` and `pipe`. */
bool pk_perf_header_identify(struct pk_perf_header *header, struct pk_bytes head);

/* Reads all but the data of a file-mode perf.data. The source must be seekable. */
struct pk_error *pk_perf_header_read(struct pk_perf_header *header, struct pk_source *source);

/* Adds an event from an attribute of `size` bytes. */
struct pk_error *pk_perf_header_add_event(struct pk_perf_header *header, struct pk_cursor *input,
                                          uint64_t size);

/* Gives an event all the ids left in `input`. */
struct pk_error *pk_perf_header_add_ids(struct pk_perf_header *header, uint32_t event,
                                        struct pk_cursor *input);

/* Names the nameless events with this config, from an entry of the old event type table. */
void pk_perf_header_add_event_type(struct pk_perf_header *header, struct pk_cursor *entry);

/* Copies the value. */
void pk_perf_header_add_fact(struct pk_perf_header *header, const char *key, const char *value);

/* Takes `error`, and keeps it if it is the first. */
void pk_perf_header_add_damage(struct pk_perf_header *header, struct pk_error *error);

/* A copy of the next `size` bytes, up to their first NUL. */
const char *pk_perf_header_text(struct pk_perf_header *header, struct pk_cursor *input,
                                uint64_t size);

/* The recorded name, or else the one that perf would have given. */
const char *pk_perf_event_name(struct pk_perf_header *header, size_t event);
