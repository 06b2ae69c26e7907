/* The dimensions and fields of spans, for --where and --sort. */
#pragma once

#include "filters/fields/dimensions.h"
#include "filters/fields/field_names.h"
#include "filters/spans/spans.h"
#include "format/support/map.h"

/* What an option names: a dimension that spans have, or else a field. */
struct pk_span_key {
    const struct pk_dimension *dimension; /* NULL for a field */
    const char *field_name;
    uint32_t field;
    bool was_seen; /* some span had it */
};

/* Zeroed but for `spans`, it has no keys. */
struct pk_span_reader {
    struct pk_spans *spans;
    struct pk_record record; /* the caller keeps its `run` and `run_number` up to date */
    PK_VEC(struct pk_span_key) keys;

    pk_u32_vec own_frames;       /* by stack, once it is known */
    struct pk_map listed;        /* spans whose fields are in `names`, by kind and name */
    struct pk_field_names names; /* gathered while a field is sought */
};

void pk_span_reader_deinit(struct pk_span_reader *reader);

/* The enum pk_span_detail that the key of this name needs. */
uint32_t pk_span_key_details(const char *name);

/* Keys are numbered from 0, in the order of these calls. `name` stays the caller's. */
void pk_span_reader_add(struct pk_span_reader *reader, const char *name);

/* These three are for a span's handler. A value is PK_VALUE_NONE when the span has none. */
struct pk_field_value pk_span_read(struct pk_span_reader *reader, const struct pk_span *span,
                                   size_t key);

/* A number that is cheap to get, and decides the dimension's value. */
uint64_t pk_span_identify(struct pk_span_reader *reader, const struct pk_span *span,
                          enum pk_span_dimension dimension);

/* The span's stack from the program's own innermost function outwards; 0 if it has no such one. */
uint32_t pk_span_own_frame(struct pk_span_reader *reader, const struct pk_span *span);

/* Fails if spans were read and none had one of the fields. The message lists those they had. */
struct pk_error *pk_span_reader_check(const struct pk_span_reader *reader, const char *option,
                                      const char *input);
