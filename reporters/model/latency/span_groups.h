/* Finds each span's group: its values for some keys. They are read once for each distinct set. */
#pragma once

#include "filters/where/span_reader.h"
#include "reporters/model/profile/key_values.h"
#include "reporters/model/profile/keys.h"

struct pk_span_groups {
    struct pk_keys keys;
    size_t wait_key_count; /* the last so many keys are unknown for all but waits */
    bool is_by_name;       /* the others are no more than kind and name */
    struct pk_span_reader reader;
    struct pk_strings values; /* by group, packed as key_values.h has it, in the order of keys */

    struct pk_rows sources; /* for each key, a number that decides its value */
    pk_u32_vec group_of_source;
    pk_u32_vec latest_sources; /* by name and kind */
    struct pk_strings field_values;
    struct pk_output packed;
};

/* The enum pk_span_detail that the keys need. */
uint32_t pk_span_keys_details(const struct pk_keys *keys);

/* It must not move afterwards. */
void pk_span_groups_init(struct pk_span_groups *groups, const struct pk_keys *keys,
                         size_t wait_key_count, struct pk_spans *spans);
void pk_span_groups_deinit(struct pk_span_groups *groups);

/* For a span's handler. Groups are numbered densely; without keys there is only group 0. */
uint32_t pk_span_groups_find(struct pk_span_groups *groups, const struct pk_span *span);
