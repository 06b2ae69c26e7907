#include "reporters/model/latency/span_groups.h"

uint32_t pk_span_keys_details(const struct pk_keys *keys)
{
    uint32_t details = 0;
    for (size_t i = 0; i < keys->count; i++)
        details |= pk_span_key_details(keys->list[i].name);
    return details;
}

void pk_span_groups_init(struct pk_span_groups *groups, const struct pk_keys *keys,
                         size_t wait_key_count, struct pk_spans *spans)
{
    *groups = (struct pk_span_groups){.keys = *keys,
                                      .wait_key_count = wait_key_count,
                                      .reader.spans = spans,
                                      .packed = PK_OUTPUT_IN_MEMORY};
    for (size_t i = 0; i < keys->count; i++)
        pk_span_reader_add(&groups->reader, groups->keys.list[i].name);
    groups->is_by_name = true;
    for (size_t i = 0; i < keys->count - wait_key_count; i++)
        groups->is_by_name &= keys->list[i].dimension->of_span == PK_OF_SPAN_KIND ||
                              keys->list[i].dimension->of_span == PK_OF_SPAN_NAME;
}

void pk_span_groups_deinit(struct pk_span_groups *groups)
{
    pk_span_reader_deinit(&groups->reader);
    pk_strings_deinit(&groups->values);
    pk_rows_deinit(&groups->sources);
    pk_vec_free(&groups->group_of_source);
    pk_vec_free(&groups->latest_sources);
    pk_strings_deinit(&groups->field_values);
    pk_output_deinit(&groups->packed);
}

/* Packs the values of the keys from `first` up to `end`; from `known` on, they are unknown. */
static uint32_t intern_values(struct pk_span_groups *groups, const struct pk_span *span,
                              struct pk_strings *values, size_t first, size_t known, size_t end)
{
    groups->packed.text.count = 0;
    for (size_t key = first; key < end; key++) {
        struct pk_field_value value =
            key < known ? pk_span_read(&groups->reader, span, key) : (struct pk_field_value){0};
        bool is_blank = value.kind == PK_VALUE_TEXT && !value.bytes.size;
        if (is_blank && groups->reader.keys.items[key].dimension)
            value.kind = PK_VALUE_NONE;
        pk_key_value_pack(&groups->packed, &value, (struct pk_bytes){0});
    }
    return pk_strings_intern(values, groups->packed.text.items, groups->packed.text.count);
}

/* A name mostly comes with the same other values as the last time. */
static uint32_t find_source(struct pk_span_groups *groups, uint32_t *latest, const uint64_t *source,
                            size_t count)
{
    uint64_t differences = !*latest;
    for (size_t key = 0; *latest && key < count; key++)
        differences |=
            ((const uint64_t *)groups->sources.items)[*latest * count + key] ^ source[key];
    if (differences)
        *latest = pk_rows_intern(&groups->sources, source, count * sizeof *source);
    return *latest;
}

uint32_t pk_span_groups_find(struct pk_span_groups *groups, const struct pk_span *span)
{
    size_t count = groups->keys.count;
    size_t known = count - (span->kind == PK_SPAN_WAIT ? 0 : groups->wait_key_count);
    if (!count)
        return 0;
    size_t slot = (size_t)span->name * PK_SPAN_KINDS + span->kind;
    if (slot >= groups->latest_sources.count)
        pk_vec_extend(&groups->latest_sources, slot + 1);
    uint32_t *latest = &groups->latest_sources.items[slot];
    if (*latest && groups->is_by_name && known == count - groups->wait_key_count)
        return groups->group_of_source.items[*latest];
    uint64_t source[PK_MOST_KEYS];
    for (size_t key = 0; key < count; key++) {
        const struct pk_dimension *dimension = groups->reader.keys.items[key].dimension;
        source[key] =
            key >= known ? 0
            : dimension  ? pk_span_identify(&groups->reader, span, dimension->of_span)
                        : intern_values(groups, span, &groups->field_values, key, key + 1, key + 1);
    }
    uint32_t id = find_source(groups, latest, source, count);
    pk_vec_extend(&groups->group_of_source, (size_t)id + 1);
    uint32_t *group = &groups->group_of_source.items[id];
    if (!*group)
        *group = intern_values(groups, span, &groups->values, 0, known, count);
    return *group;
}
