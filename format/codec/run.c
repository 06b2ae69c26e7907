#include "format/codec/run.h"

#include "format/stream.h"
#include "format/support/hash.h"

const char *pk_run_fact(const struct pk_run *run, const char *key)
{
    for (size_t i = run->fact_count; i--;)
        if (strcmp(run->facts[i].key, key) == 0)
            return run->facts[i].value;
    return NULL;
}

uint64_t pk_run_removed(const struct pk_run *run)
{
    const char *removed = pk_run_fact(run, PK_FACT_REMOVED);
    /* A filter that was cut off before it could tell must be taken to have removed some. */
    if (!removed)
        return pk_run_fact(run, PK_FACT_FILTER) ? 1 : 0;
    return strtoull(removed, NULL, 10);
}

void pk_run_store_deinit(struct pk_run_store *store)
{
    pk_vec_free(&store->events);
    pk_vec_free(&store->facts);
    pk_arena_deinit(&store->arena);
    pk_rows_deinit(&store->fact_hashes);
    *store = (struct pk_run_store){0};
}

void pk_run_store_publish(struct pk_run_store *store)
{
    store->run.events = store->events.items;
    store->run.event_count = store->events.count;
    store->run.facts = store->facts.items;
    store->run.fact_count = store->facts.count;
}

static bool own(struct pk_run_store *store, const char **text)
{
    *text = *text ? pk_arena_try_copy(&store->arena, *text, strlen(*text)) : "";
    return *text;
}

bool pk_run_store_add_event(struct pk_run_store *store, const struct pk_event *event)
{
    struct pk_event copy = *event;
    bool added =
        own(store, &copy.name) && own(store, &copy.unit) && pk_vec_try_push(&store->events, copy);
    pk_run_store_publish(store);
    return added;
}

static bool append_fact(struct pk_run_store *store, struct pk_fact fact)
{
    bool added =
        own(store, &fact.key) && own(store, &fact.value) && pk_vec_try_push(&store->facts, fact);
    pk_run_store_publish(store);
    return added;
}

static uint32_t hash_fact(struct pk_run_store *store, struct pk_fact fact)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(fact.value, strlen(fact.value),
                                               XXH3_64bits(fact.key, strlen(fact.key)));
    return pk_rows_try_intern(&store->fact_hashes, &hash, sizeof hash);
}

bool pk_run_store_add_fact(struct pk_run_store *store, const char *key, const char *value)
{
    for (; store->facts_hashed < store->facts.count; store->facts_hashed++)
        if (hash_fact(store, store->facts.items[store->facts_hashed]) == PK_INTERN_FAILED)
            return false;
    struct pk_fact fact = {key ? key : "", value ? value : ""};
    size_t known = PK_MAX(store->fact_hashes.count, 1U);
    uint32_t id = hash_fact(store, fact);
    return id != PK_INTERN_FAILED && (id < known || append_fact(store, fact));
}

bool pk_run_store_set(struct pk_run_store *store, const struct pk_run *run)
{
    /* `run` may point into the store, so the old contents go last. */
    struct pk_run_store copy = {.run = *run};
    pk_run_store_publish(&copy);
    bool copied = own(&copy, &copy.run.host) && own(&copy, &copy.run.clock);
    for (size_t i = 0; copied && i < run->event_count; i++)
        copied = pk_run_store_add_event(&copy, &run->events[i]);
    for (size_t i = 0; copied && i < run->fact_count; i++)
        copied = append_fact(&copy, run->facts[i]);
    pk_run_store_deinit(copied ? store : &copy);
    if (copied)
        *store = copy;
    return copied;
}
