/* Prints the records of a batch, on every core where that pays. */
#pragma once

#include "format/codec/batch_iter.h"
#include "reporters/view/table/split.h"

/* One core's means of printing. It begins the caller's own struct, which `print` is given. */
struct pk_record_printer {
    PK_THREAD_ALIGNED struct pk_output *out; /* where `print` writes; the caller sets it */
    struct pk_batch_iter at;
};

typedef void pk_print_record(void *printer, const struct pk_batch *batch,
                             const struct pk_batch_iter *at);

struct pk_batch_printer {
    pk_print_record *print;
    char *printers;
    size_t printer_size;
    const struct pk_batch *batch;
    struct pk_split split;
};

/*
 * `printers` has one for each core, and stays the caller's. The first one's output is the real one.
 * The batch printer must not move afterwards.
 */
void pk_batch_printer_init(struct pk_batch_printer *printer, pk_print_record *print, void *printers,
                           size_t printer_size);
void pk_batch_printer_deinit(struct pk_batch_printer *printer);

/* How many of the printers a batch would need: one, or all. */
size_t pk_batch_printer_cores(const struct pk_batch_printer *printer, const struct pk_batch *batch);

/* With `in_turn`, by the first printer, so a record's text may depend on those before it. */
void pk_batch_printer_print(struct pk_batch_printer *printer, const struct pk_batch *batch,
                            bool in_turn);
