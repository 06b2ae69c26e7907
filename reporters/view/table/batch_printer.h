/* Prints the records of a batch, on two threads where that pays. */
#pragma once

#include "format/codec/batch_iter.h"
#include "format/command/split.h"

/* One thread's means of printing. The caller sets the first three fields. */
struct pk_record_printer {
    void (*print)(void *context, const struct pk_batch *batch, const struct pk_batch_iter *at);
    void *context;
    struct pk_output *out; /* where `print` writes */

    const struct pk_batch *batch;
    struct pk_batch_iter at;
};

struct pk_batch_printer {
    struct pk_record_printer own, other;
    struct pk_split split;
    bool has_spare_core;
};

/* `other` writes to memory. The printer must not move afterwards. */
void pk_batch_printer_init(struct pk_batch_printer *printer, struct pk_record_printer own,
                           struct pk_record_printer other);
void pk_batch_printer_deinit(struct pk_batch_printer *printer);

/* Whether the batch is long enough to repay a thread, and a core is free for it. */
bool pk_batch_printer_should_split(const struct pk_batch_printer *printer,
                                   const struct pk_batch *batch);

/* Into the output of `own`. In a split, no record's text may depend on the records before it. */
void pk_batch_printer_print(struct pk_batch_printer *printer, const struct pk_batch *batch,
                            bool split);
