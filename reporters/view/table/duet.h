/* Prints a batch on two threads, with the bytes that one would give. */
#pragma once

#include "format/codec/batch_iter.h"
#include "format/command/output.h"
#include "format/command/task.h"

/* One thread's printer. */
struct pk_voice {
    void (*print)(void *printer, const struct pk_batch *batch, const struct pk_batch_iter *at);
    void *printer;
    struct pk_output *out; /* where `print` writes */
};

struct pk_duet {
    struct pk_voice first, second;
    struct pk_task task;
    bool has_core;
    size_t turn; /* records that each prints at a time */
};

/* Align each printer so, or the threads fight over the cache lines between them. */
#define PK_VOICE_ALIGNED _Alignas(128)

/* The second voice writes to memory. */
void pk_duet_init(struct pk_duet *duet, struct pk_voice first, struct pk_voice second);
void pk_duet_deinit(struct pk_duet *duet);

/* Whether the batch is long enough to repay a thread, and a core is free for it. */
bool pk_duet_suits(const struct pk_duet *duet, const struct pk_batch *batch);

/* Into the first voice's output. No record's text may depend on the records before it. */
void pk_duet_print(struct pk_duet *duet, const struct pk_batch *batch);

/* With the first voice only. */
void pk_duet_print_alone(struct pk_duet *duet, const struct pk_batch *batch);
