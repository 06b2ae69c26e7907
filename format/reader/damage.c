#include "format/reader/damage.h"

#include <inttypes.h>
#include <stdio.h>

void pk_damage_add(struct pk_damage *damage, struct pk_error *cause, uint64_t bytes,
                   uint64_t records)
{
    damage->places += cause != NULL;
    damage->bytes_lost += bytes;
    damage->records_lost += records;
    if (damage->first)
        pk_error_free(cause);
    else
        damage->first = cause;
}

struct pk_error *pk_damage_error(const struct pk_damage *damage)
{
    if (!damage->first)
        return NULL;
    char others[64] = "";
    char bytes[64] = "";
    char records[64] = "";
    if (damage->places > 1)
        snprintf(others, sizeof others, ", the first of %" PRIu64 " faults", damage->places);
    if (damage->bytes_lost)
        snprintf(bytes, sizeof bytes, "; %" PRIu64 " bytes are lost", damage->bytes_lost);
    if (damage->records_lost)
        snprintf(records, sizeof records, ", with at least %" PRIu64 " records",
                 damage->records_lost);
    struct pk_error *error =
        pk_fail_damaged(PK_NO_OFFSET, "%s%s%s%s", damage->first->message, others, bytes, records);
    if (error->status == PK_DAMAGED)
        error->offset = damage->first->offset;
    return error;
}

void pk_damage_move(struct pk_damage *whole, struct pk_damage *part)
{
    uint64_t places = whole->places + part->places;
    pk_damage_add(whole, part->first, part->bytes_lost, part->records_lost);
    whole->places = places;
    *part = (struct pk_damage){0};
}
