/*
 * The writer's side of raw trace events: all that is known of one kernel's event formats, symbols
 * and constant strings, of which a recording embeds only what its events use.
 */
#pragma once

#include "readers/ftrace/raw/fields.h"

struct pk_event_format;
struct pk_kernel_symbol;
struct pk_trace_catalog;

/* Empty, for a kernel with this machine's word size and byte order. */
struct pk_trace_catalog *pk_trace_catalog_create(void);
void pk_trace_catalog_destroy(struct pk_trace_catalog *catalog);
PK_DEFINE_CLEANUP(struct pk_trace_catalog, pk_trace_catalog_destroy)

void pk_trace_catalog_set_abi(struct pk_trace_catalog *catalog, struct pk_trace_abi abi);

/* Adds all of perf.data's tracing data, which lies at `offset` in the input. Copies it. */
struct pk_error *pk_trace_catalog_read(struct pk_trace_catalog *catalog, struct pk_bytes bytes,
                                       uint64_t offset);

/* Each copies the text of a file: an event's format, printk_formats, or /proc/kallsyms. */
void pk_trace_catalog_add_format(struct pk_trace_catalog *catalog, const char *system,
                                 struct pk_bytes format);
void pk_trace_catalog_add_strings(struct pk_trace_catalog *catalog, struct pk_bytes printk_formats);
void pk_trace_catalog_add_symbols(struct pk_trace_catalog *catalog, struct pk_bytes kallsyms);

/* Names a kallsyms file of the recorded kernel, to be read if an event needs a symbol. */
void pk_trace_catalog_set_kallsyms(struct pk_trace_catalog *catalog, const char *path);

typedef bool pk_kernel_lookup(void *context, uint64_t address, struct pk_kernel_symbol *symbol);

/* The same, for a caller that knows more of the recorded kernel than a file's name. */
void pk_trace_catalog_set_lookup(struct pk_trace_catalog *catalog, pk_kernel_lookup *lookup,
                                 void *context);

/* "system:name" of the event with this id, a tracepoint's perf_event_attr.config; or NULL. */
const char *pk_trace_catalog_event_name(const struct pk_trace_catalog *catalog, uint64_t id);

/*
 * Attaches what it takes to print this raw event, unless the writer's open segment has it. Call it
 * just before writing each record with such a payload. Usually one look-up.
 */
void pk_trace_catalog_embed(struct pk_trace_catalog *catalog, struct pk_writer *writer,
                            struct pk_bytes payload);

/* Embeds likewise, fills in the record's event and flags, and writes it. For one run only. */
struct pk_error *pk_trace_catalog_write(struct pk_trace_catalog *catalog, struct pk_writer *writer,
                                        struct pk_trace *trace);

/* The parsed format of the event with this id, or NULL. */
const struct pk_event_format *pk_trace_catalog_format(struct pk_trace_catalog *catalog,
                                                      uint64_t id);
