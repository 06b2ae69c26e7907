#include "reporters/model/profile/keys.h"

#include <assert.h>

#include "format/support/scanner.h"
#include "reporters/model/profile/named_frames.h"

void pk_keys_put_last(struct pk_keys *keys, const char *name)
{
    struct pk_key key = {
        .dimension = pk_dimension_find(pk_text_of(name), PK_USE_GROUP | PK_USE_GROUP_SPANS)};
    assert(key.dimension && strlen(name) < sizeof key.name);
    stpcpy(key.name, pk_key_field(&key) ? name : key.dimension->name);
    size_t kept = 0;
    for (size_t i = 0; i < keys->count; i++)
        if (strcmp(keys->list[i].name, key.name) != 0)
            keys->list[kept++] = keys->list[i];
    assert(kept < PK_MOST_KEYS);
    keys->list[kept] = key;
    keys->count = kept + 1;
}

static struct pk_error *no_such_key(const char *word, enum pk_dimension_use use,
                                    const char *const *orders)
{
    if (use == PK_USE_COMPARE && pk_dimension_find(pk_text_of(word), PK_USE_GROUP))
        return pk_fail_usage("a diff takes the mean over runs; pick some with --run");
    PK_CLEANUP(pk_output_deinit) struct pk_output list = PK_OUTPUT_IN_MEMORY;
    pk_dimensions_list(use, &list);
    for (; *orders; orders++)
        pk_output_printf(&list, ", %s", *orders);
    return pk_fail_usage("'%s' is not one of %s", word, pk_output_string(&list));
}

static struct pk_error *parse_key(struct pk_keys *keys, const char *word, enum pk_dimension_use use,
                                  const char *const *orders)
{
    for (const char *const *order = orders; *order; order++) {
        if (strcmp(*order, word) != 0)
            continue;
        if (keys->order)
            return pk_fail_usage("rows have one order; give %s or %s", keys->order, word);
        keys->order = *order;
        return NULL;
    }
    if (!pk_dimension_find(pk_text_of(word), use))
        return no_such_key(word, use, orders);
    if (strlen(word) >= PK_KEY_NAME_SIZE)
        return pk_fail_usage("a key has at most %d characters", PK_KEY_NAME_SIZE - 1);
    /* A tree adds the key `symbol`. */
    if (keys->count == PK_MOST_KEYS - 1)
        return pk_fail_usage("give at most %d keys", PK_MOST_KEYS - 1);
    pk_keys_put_last(keys, word);
    return NULL;
}

static void put_default_last(struct pk_keys *keys)
{
    pk_keys_put_last(keys, "dso");
    pk_keys_put_last(keys, "symbol");
}

struct pk_error *pk_keys_parse(struct pk_keys *keys, const char *text, enum pk_dimension_use use,
                               const char *const *orders)
{
    *keys = (struct pk_keys){0};
    PK_AUTO_FREE char *list = text ? pk_strdup(text) : NULL;
    for (char *rest = list; rest;)
        PK_TRY(pk_error_wrap(parse_key(keys, strsep(&rest, ","), use, orders), "--sort"));
    keys->is_default = !keys->count;
    if (keys->is_default)
        put_default_last(keys);
    return NULL;
}

void pk_keys_widen_default(struct pk_keys *keys, bool with_wait)
{
    if (!keys->is_default)
        return;
    pk_keys_put_last(keys, "comm");
    keys->list[keys->count - 1].only_traces = true;
    if (with_wait)
        pk_keys_put_last(keys, "wait");
    put_default_last(keys);
}

enum pk_trace_counting pk_keys_trace_counting(const struct pk_keys *keys, const char *weight)
{
    bool counts = weight;
    for (size_t i = 0; !keys->is_default && i < keys->count; i++)
        counts |= !(keys->list[i].dimension->parts & (PK_PARTS_OF_FRAME | PK_PART_WAIT_STATE));
    return counts ? PK_TRACES_COUNTED : PK_TRACES_IF_ALONE;
}

bool pk_keys_have(const struct pk_keys *keys, const char *name)
{
    for (size_t i = 0; i < keys->count; i++)
        if (!keys->list[i].only_traces && strcmp(keys->list[i].name, name) == 0)
            return true;
    return false;
}

uint32_t pk_keys_parts(const struct pk_keys *keys)
{
    uint32_t parts = 0;
    for (size_t i = 0; i < keys->count; i++)
        parts |= keys->list[i].only_traces ? 0 : keys->list[i].dimension->parts;
    return parts;
}

size_t pk_keys_slot(const struct pk_keys *keys, const struct pk_key *key)
{
    assert(!pk_key_is_of_frame(key));
    size_t slot = 0;
    for (const struct pk_key *other = keys->list; other < keys->list + keys->count; other++)
        slot +=
            !pk_key_is_of_frame(other) &&
            (other->dimension == key->dimension ? other < key : other->dimension < key->dimension);
    return slot;
}

uint32_t pk_keys_granularity(const struct pk_keys *keys, bool inlines)
{
    uint32_t parts = pk_keys_parts(keys);
    return (inlines && parts & (PK_PART_FUNCTION | PK_PART_LINE) ? PK_GRANULARITY_INLINES : 0U) |
           (parts & PK_PART_LINE ? PK_GRANULARITY_LINES : 0U) |
           (parts & PK_PART_OFFSET ? PK_GRANULARITY_ADDRESSES : 0U);
}
