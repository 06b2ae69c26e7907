/* The description of a kernel's tracing that begins a trace.dat, and that perf.data embeds. */
#pragma once

#include "readers/ftrace/print/catalog.h"
#include "readers/ftrace/raw/fields.h"

#define PK_TRACING_MAGIC "\x17\x08\x44tracing"

/* In the order in which a version 6 file has them. */
enum pk_tracing_section {
    PK_TRACING_HEADERS,
    PK_TRACING_FTRACE_FORMATS,
    PK_TRACING_EVENT_FORMATS,
    PK_TRACING_KALLSYMS,
    PK_TRACING_PRINTK_FORMATS,
    PK_TRACING_TASK_NAMES,
    PK_TRACING_SECTIONS,
};

/* It points into the input. */
struct pk_tracing_data {
    const char *version;
    struct pk_trace_abi abi;
    uint32_t page_size;
    struct pk_bytes sections[PK_TRACING_SECTIONS];
};

/* Reads from the magic to the page size, and sets the cursor's byte order. */
void pk_tracing_data_begin(struct pk_tracing_data *data, struct pk_cursor *cursor);

/* Notes where the section that is next in `cursor` lies, and moves past it. */
void pk_tracing_data_locate(struct pk_tracing_data *data, enum pk_tracing_section section,
                            struct pk_cursor *cursor);

/* Copies the formats, symbols and strings. */
void pk_tracing_data_load(const struct pk_tracing_data *data, struct pk_trace_catalog *catalog);
