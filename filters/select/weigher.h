/* What each selected record costs: its period, 1 for a trace record, or the field of --weight. */
#pragma once

#include "filters/fields/field_reader.h"
#include "filters/select/summary.h"
#include "format/command/options.h"

/* Whether trace records are counted, as samples without a stack. */
enum pk_trace_counting {
    PK_TRACES_UNCOUNTED,
    PK_TRACES_IF_ALONE, /* until a sample is selected, which takes back those counted */
    PK_TRACES_COUNTED,
};

/* For a group whose target is a `const char *`: the field's name, or NULL for the period. */
extern const struct pk_option pk_weight_option_table[];

struct pk_weigher {
    enum pk_trace_counting counting;
    struct pk_field_reader reader; /* of the one field, if there is one */
    bool has_number;               /* some record had a number there */
    bool skips_calls;              /* the records of the function tracers do not count */
    pk_u8_vec keep;                /* by sample; for trace records, by event */

    /* The trace records of the last batch that count. */
    struct pk_samples traces;
    pk_u64_vec periods, times;
    pk_u32_vec numbers; /* the other columns, one after another */
    PK_VEC(struct pk_bytes) payloads;
};

void pk_weigher_init(struct pk_weigher *weigher, const char *field,
                     enum pk_trace_counting counting);
void pk_weigher_deinit(struct pk_weigher *weigher);

/* The enum pk_want bits that it needs of the next batch. */
uint32_t pk_weigher_wants(const struct pk_weigher *weigher);

/* Makes the field each sample's period: 0 where it is negative or missing. */
void pk_weigher_set_periods(struct pk_weigher *weigher, const struct pk_item *item,
                            struct pk_samples *samples);

/*
 * The same for a selected batch, which loses the samples that lack the field. Fills `traces`, and
 * adds those to the summary. Fails when a sum does not fit.
 */
struct pk_error *pk_weigher_weigh(struct pk_weigher *weigher, const struct pk_item *item,
                                  struct pk_batch *batch, struct pk_summary *summary);

/* At the input's end: fails if there were records and none had a number in the field. */
struct pk_error *pk_weigher_check(const struct pk_weigher *weigher,
                                  const struct pk_summary *summary);
