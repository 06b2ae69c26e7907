/* What where.c, which binds names, shares with where_judge.c, which tests records. */
#pragma once

#include "filters/fields/dimensions.h"
#include "filters/fields/field_names.h"
#include "filters/where/where.h"
#include "format/support/map.h"

#define PK_WHERE_BLOCK 1024U /* records that are judged together */

struct pk_bound_term {
    const struct pk_term *term;
    const char *field_name;
    uint32_t field;
    const struct pk_dimension *dimension; /* or NULL */

    pk_u8_vec known; /* the dimension's truth plus 1, by the one id that it depends on */
    PK_VEC(struct pk_field_location) locations; /* of the field, by event */
    struct pk_map labels; /* by number: the event, and its label's truth plus 1 */

    bool exists;
    bool was_compared;
    enum pk_value_kind misfit; /* of a value that it could not compare */
};

struct pk_where {
    const struct pk_condition *condition;
    const struct pk_waits *waits;
    PK_VEC(struct pk_bound_term) terms;
    uint32_t parts;
    uint8_t *truths; /* PK_WHERE_BLOCK for each term */
    pk_u8_vec marks;

    struct pk_trace_decoder *decoder;
    struct pk_record record;
    bool samples_have_fields; /* in this run */

    bool saw_records;
    struct pk_field_names field_names; /* gathered while a name is sought */
};

/* Notes which names the batch bears out, and while one is sought, the names that there are. */
void pk_where_survey(struct pk_where *where, const struct pk_batch *batch);
