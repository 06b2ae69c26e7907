/* Copies a run's records that lie in the windows, with the marks that later pairing needs. */
#pragma once

#include "filters/during/graph_text.h"
#include "filters/spans/waits.h"
#include "format/support/map.h"
#include "format/writer/copier.h"

/* Zeroed but for the first four, it is ready. */
struct pk_span_cutter {
    struct pk_writer *writer;
    struct pk_copier *copier;
    const struct pk_spans *spans; /* which has the names of the windows' threads */
    bool has_during;

    struct pk_windows *windows; /* the run's */
    struct pk_graph_text graph;
    struct pk_waits waits;
    pk_u8_vec needs;      /* by event: when a record that is left out must stay */
    struct pk_map spaces; /* by tid: the address space plus 1 */
    uint32_t last_thread; /* of the batch */
    uint64_t removed;     /* samples and trace records of the run */
};

void pk_span_cutter_deinit(struct pk_span_cutter *cutter);

/* Call it with each description of a run. */
void pk_span_cutter_describe(struct pk_span_cutter *cutter, const struct pk_run *run);

/* Call it with each batch, before its marks and records. */
void pk_span_cutter_begin(struct pk_span_cutter *cutter, const struct pk_dictionary *dictionary);

/* Takes a record, and may change it. The windows must know every span that starts by its time. */
struct pk_error *pk_span_cutter_take(struct pk_span_cutter *cutter, const struct pk_item *item,
                                     struct pk_batch *batch, const struct pk_batch_iter *at);

/* Writes the marks that come before the records of `time_ns`. */
struct pk_error *pk_span_cutter_reach(struct pk_span_cutter *cutter, uint64_t time_ns);
