#include "filters/commands/duplicates.h"

#include "format/support/hash.h"

#define HASH(seed, ...) \
    XXH3_64bits_withSeed((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}), seed)

/* What a record is, in terms that every part has in common. */
struct identity {
    uint64_t hash;
    bool roams;
};

static uint64_t hash_bytes(uint64_t seed, struct pk_bytes bytes)
{
    return bytes.size ? XXH3_64bits_withSeed(bytes.data, bytes.size, seed) : seed;
}

static uint64_t task_of(const struct pk_dictionary *dictionary, uint32_t thread)
{
    if (!dictionary)
        return thread;
    return pk_pair((uint32_t)dictionary->threads[thread].pid,
                   (uint32_t)dictionary->threads[thread].tid);
}

static uint64_t hash_stack(uint64_t hash, const struct pk_dictionary *dictionary, uint32_t stack)
{
    if (!dictionary)
        return HASH(hash, stack);
    for (; stack; stack = dictionary->stacks[stack].caller) {
        uint32_t frame = dictionary->stacks[stack].frame;
        hash = hash_bytes(
            HASH(hash, pk_frame_offset(dictionary, frame)),
            dictionary->strings[dictionary->symbols[dictionary->frames[frame].symbol].name]);
    }
    return hash;
}

static struct identity of_sample(const struct pk_dictionary *dictionary, struct pk_sample sample)
{
    uint64_t hash = HASH(PK_RECORD_SAMPLE, sample.time_ns, sample.period,
                         pk_pair(sample.cpu, sample.event), task_of(dictionary, sample.thread));
    /* Without a time, only its stack tells a sample from the next. */
    if (sample.time_ns == PK_NO_TIME)
        hash = hash_stack(hash, dictionary, sample.stack);
    return (struct identity){hash_bytes(hash, sample.payload), sample.flags & PK_RECORD_LATE};
}

static struct identity identify(const struct pk_dictionary *dictionary,
                                const struct pk_batch *batch, const struct pk_batch_iter *at)
{
    enum pk_record_type type = pk_batch_iter_type(at, batch);
    size_t row = at->rows[type];
    if (type == PK_RECORD_SAMPLE)
        return of_sample(dictionary, pk_batch_sample(batch, row));
    if (type == PK_RECORD_TRACE) {
        const struct pk_trace *trace = &batch->traces[row];
        return (struct identity){hash_bytes(HASH(type, trace->time_ns, trace->cpu), trace->payload),
                                 trace->flags & PK_RECORD_LATE};
    }
    if (type == PK_RECORD_SIDEBAND) {
        const struct pk_sideband *record = &batch->sideband[row];
        return (struct identity){HASH(type, record->time_ns, pk_pair(record->type, record->cpu),
                                      task_of(dictionary, record->thread), record->address),
                                 record->type != PK_SIDEBAND_SWITCH ||
                                     record->flags & PK_RECORD_LATE};
    }
    const struct pk_loss *loss = &batch->losses[row];
    uint64_t hash =
        HASH(type, loss->time_ns, loss->since_ns, loss->count, pk_pair(loss->kind, loss->cpu));
    return (struct identity){hash_bytes(hash, (struct pk_bytes){loss->what, strlen(loss->what)}),
                             true};
}

void pk_duplicates_deinit(struct pk_duplicates *duplicates)
{
    pk_map_deinit(&duplicates->of_instant);
    pk_map_deinit(&duplicates->of_run);
}

static struct pk_map *map_of_instant(struct pk_duplicates *duplicates, uint64_t time_ns)
{
    /* Clearing costs the whole capacity, so a map that one crowded instant has grown goes. */
    if (time_ns != duplicates->instant_ns && duplicates->of_instant.capacity > 64)
        pk_map_deinit(&duplicates->of_instant);
    else if (time_ns != duplicates->instant_ns)
        pk_map_clear(&duplicates->of_instant);
    duplicates->instant_ns = time_ns;
    return &duplicates->of_instant;
}

bool pk_duplicates_admit(struct pk_duplicates *duplicates, size_t part,
                         const struct pk_dictionary *dictionary, const struct pk_batch *batch,
                         const struct pk_batch_iter *at, uint64_t others_ns)
{
    uint64_t time_ns = pk_batch_iter_time(at, batch);
    /* Most samples have their instant to themselves. */
    if (time_ns < others_ns && time_ns != duplicates->instant_ns &&
        pk_batch_iter_type(at, batch) == PK_RECORD_SAMPLE &&
        !(batch->samples.flags[at->rows[PK_RECORD_SAMPLE]] & PK_RECORD_LATE))
        return true;
    struct identity identity = identify(dictionary, batch, at);
    struct pk_map *counts = identity.roams || time_ns == PK_NO_TIME
                                ? &duplicates->of_run
                                : map_of_instant(duplicates, time_ns);
    uint64_t in_part = identity.hash + part + 1;
    uint64_t copies = pk_map_get(counts, in_part) + 1;
    pk_map_put(counts, in_part, copies);
    if (copies <= pk_map_get(counts, identity.hash))
        return false;
    pk_map_put(counts, identity.hash, copies);
    return true;
}
